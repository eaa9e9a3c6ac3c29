"""--quantize int8: what it makes of each kind of layer, on each kind of target."""

import functools
import json
from pathlib import Path

import numpy as np
import pytest

from harness import check, constant, graph, ingot_json, normal, refused, uniform, weights
from harness.calibration import Subject, convnet, correlated, encoder, matrix, precisions, quantize
from harness.cortex_m import M4
from harness.emulated import run_emulated
from harness.standalone import Archive

CALIBRATED = "--quantize int8 --calibration samples"


def kernels_of(pair):
    names = json.loads(Path(f"{pair.prefix}.json").read_text())["kernels"]
    return [names[step["kernel"]].rsplit("_", 1)[0] for step in pair.usual_steps() if "kernel" in step]


def hadamard(size):
    return functools.reduce(np.kron, [np.float32([[1, 1], [1, -1]])] * (size.bit_length() - 1))


def test_outliers_do_not_spoil_a_transformers_block():
    subject = encoder(is_free=True).save()
    report, pair = quantize(f"{CALIBRATED} --max-error 0.03")
    assert [layer["nodes"] for layer in report["layers"]] == [["query", "key", "value"], ["up"], ["down"]]
    assert set(precisions(report).values()) == {"int8"}
    assert report["layers"][0]["scales"] == "run-time"
    assert all(0.001 < layer["error"] < 0.02 for layer in report["layers"])
    assert (report["seen_samples"], report["held_out_samples"], report["ran_target"]) == (9, 3, True)
    assert report["error"] == pytest.approx(subject.error(pair.run), rel=0.15)
    assert report["error"] < report["outputs"][0]["bound"] < 0.03
    assert report["speedup"] is None
    assert kernels_of(pair).count("matmul") == 3  # Q, K and V are one

    # Without samples, the large channels cannot be told from the others.
    guessed, pair = quantize("--quantize int8")
    assert (guessed["error"], guessed["max_error"], guessed["float_build"]) == (None, None, False)
    assert {layer["scales"] for layer in guessed["layers"]} == {"run-time"}
    assert 2 * report["error"] < subject.error(pair.run) < 0.15


@pytest.mark.parametrize("flags", [f"{CALIBRATED} --max-error 0.05", "--quantize int8"])
def test_convolutions(flags):
    subject = convnet().save()
    report, pair = quantize(flags)
    assert precisions(report)["stem"] == precisions(report)["classifier"] == "int8"
    assert [layer["reason"] for layer in report["layers"] if layer["nodes"] == ["depthwise"]] == ["slower"]
    assert report["layers"][0]["scales"] == ("fixed" if "samples" in flags else "run-time")
    assert 0.002 < subject.error(pair.run) < 0.03


def test_with_run_time_scales_a_row_depends_on_itself_alone():
    w = matrix(192, 256)
    case = graph("y = MatMul(x, w)", x=normal(6, 192), w=w).freed([6])
    case.save()
    pair = quantize("--quantize int8", "llvm")[1]
    x = case.inputs["x"] * np.float32([1, 1e-20, 1e20, 0, 1, 1])[:, None]
    x[4, 9], x[5, 3] = np.nan, np.inf
    y = pair.run({"x": x})["y"]
    exact = np.float64(x[:3]) @ w.array
    assert np.all(np.linalg.norm(y[:3] - exact, axis=1) < 0.02 * np.linalg.norm(exact, axis=1))
    assert np.all(y[3] == 0)
    assert not np.isfinite(y[4:]).any()
    assert pair.run({"x": x[:1]})["y"].tobytes() == y[0].tobytes()
    assert pair.run({"x": x[:0]})["y"].shape == (0, 256)


def test_layers_in_branches_and_loops():
    def branch(name, weight):
        return f"{name} () => (float[20, 128] {name}_y) {{ [{name}] {name}_y = MatMul(x, {weight}) }}"

    case = graph(
        f"""t = If<then_branch = {branch("taken", "w0")}, else_branch = {branch("never", "w1")}>(c)
        y = Loop<body = g (int64 i, bool go, float[20, 128] s) => (bool on, float[20, 128] next) {{
          on = Identity(go)  [round] p = MatMul(s, w2)  next = Tanh(p) }}>(three, c, t)""",
        {name: matrix(128, 128) for name in ("w0", "w1", "w2")},
        x=normal(20, 128),
        c=np.array(True),
        three=3,
    )
    subject = Subject(case, lambda: {"x": normal(20, 128), "c": np.array(True)}).save(6)
    report, pair = quantize(f"{CALIBRATED} --max-error 0.1")
    found = [(layer["precision"], layer["reason"]) for layer in report["layers"]]
    assert found == [("int8", None), ("float", "unreached"), ("int8", None)]
    assert 0.005 < subject.error(pair.run) < 0.05


def test_a_layer_with_an_infinite_weight_or_input_stays_float():
    spoiled = matrix(128, 128).array.copy()
    spoiled[3, 3] = np.inf
    case = graph(
        "[a] a = MatMul(x, w0)  l = Log(x)  [b] b = MatMul(l, w1)  t = Tanh(x)  [c] y = MatMul(t, w2)",
        x=normal(16, 128),
        w0=constant(spoiled),
        w1=matrix(128, 128),
        w2=matrix(128, 128),
    )
    Subject(case, lambda: {"x": normal(16, 128)}).save(4)
    report = quantize(f"{CALIBRATED} --max-error 0.1")[0]
    assert [layer["reason"] for layer in report["layers"]] == ["not-finite", "not-finite", None]


def test_a_float16_model():
    rows = correlated(128)
    case = graph(
        "y = MatMul(x, w)", x=normal(30, 128, dtype=np.float16), w=weights(128, 128, dtype=np.float16)
    )
    subject = Subject(case, lambda: {"x": np.float16(rows(30))}).save(4)
    report, pair = quantize(f"{CALIBRATED} --max-error 0.1")
    assert list(precisions(report).values()) == ["int8"]
    assert 0.002 < subject.error(pair.run) < 0.02


def test_samples_whose_like_named_sizes_differ():
    case = graph("y = MatMul(x, w)  z = MatMul(u, w)", x=normal(9, 128), u=normal(9, 128), w=matrix(128, 128))
    subject = Subject(case.freed([9]), lambda: {"x": normal(20, 128), "u": normal(31, 128)}).save(4)
    report, pair = quantize(f"{CALIBRATED} --max-error 0.1")
    assert len(report["layers"]) == 1
    assert 0.002 < subject.error(pair.run, "z") < 0.02


def test_cross_compiled_and_standalone_builds():
    subject = encoder().save(8)
    report, pair = quantize(
        f"{CALIBRATED} --max-error 0.03", "llvm -mtriple=aarch64-linux-gnu -mcpu=cortex-a76"
    )
    assert (report["ran_target"], report["speedup"], report["float_build"]) == (False, None, False)
    error = subject.error(lambda inputs: run_emulated(pair, inputs, "cortex-a76"), count=2)
    assert error == pytest.approx(report["error"], rel=0.2)

    report = quantize(f"{CALIBRATED} --max-error 0.03 --emit static", prefix="net")[0]
    assert subject.error(Archive("net").run) == pytest.approx(report["error"], rel=0.2)


def test_a_microcontroller_gets_about_a_byte_for_each_weight():
    convnet().save(4)
    report = ingot_json(
        f"compile model.onnx -o net --emit static {CALIBRATED} --max-error 0.1", "--target", M4.target
    )
    assert set(precisions(report["quantization"]).values()) == {"int8"}
    assert report["weight_bytes"] < 1.25 * sum(layer["weights"] for layer in report["quantization"]["layers"])


def test_this_machine_is_timed():
    encoder().save(4)
    report = quantize(f"{CALIBRATED} --max-error 0.1", "llvm")[0]
    assert report["speedup"] > 0 if not report["float_build"] else report["layers"][0]["reason"] == "slower"


def test_a_gpu_is_refused(small):
    refused("compile model.onnx -o m --quantize int8 --target opencl", "take a CPU", "--weights", status=2)


@pytest.mark.parametrize("target", ["llvm", "llvm -mcpu=x86-64"])
def test_a_product_with_a_hadamard_matrix_takes_only_additions(target):
    almost = hadamard(32)
    almost[31, 30] *= -1
    case = graph(
        """s = Mul(x, g)  p = MatMul(s, h128)  y = Relu(p)
        t = Transpose(u)  z = MatMul(t, h16)  v = MatMul(w, almost)""",
        {f"h{size}": constant(hadamard(size)) for size in (16, 128)},
        x=normal(3, 7, 128),
        g=constant(uniform(128)),
        u=normal(16, 21),
        w=normal(21, 32),
        almost=constant(almost),
    )
    pair = check(case, flags=f"--target '{target}'", free=[7])
    assert sorted(kernels_of(pair)) == ["hadamard", "hadamard", "matmul"]
