"""Custom operators that are written as tensor expressions."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

from harness import assert_close, check, compile_case, graph, ingot_json, integers, normal, refused, weights
from harness.custom import SAMPLES, check_custom, custom, kernel_file, refuse_custom

SAMPLE = f"--kernels {SAMPLES / 'expressions.ingot'}"


def gelu(x):
    return (0.5 * x * (1 + np.vectorize(math.erf)(x / 2**0.5))).astype(x.dtype)


def rms_norm(x, gain, epsilon):
    scale = 1 / np.sqrt((x * x).mean(-1) + np.float32(epsilon))
    return x * scale[..., None] * gain, scale


@pytest.mark.parametrize("target", ["llvm", "opencl"])
def test_the_samples_fuse_with_their_neighbours(target):
    text = """p = MatMul(x, w)  g = com.acme.Gelu(p)
        r = Add(g, skip)  n, scale = com.acme.RmsNorm<epsilon = 0.25>(skip2, gain)  y = Relu(n)"""
    w, gain = weights(19, 37), weights(40)
    case = graph(text, x=normal(2, 5, 19), w=w, skip=normal(2, 5, 37), skip2=normal(3, 5, 40), gain=gain)
    normed, scale = rms_norm(case.inputs["skip2"], gain.array, 0.25)
    r = gelu(case.inputs["x"] @ w.array) + case.inputs["skip"]
    expected = {"r": r, "scale": scale, "y": np.maximum(normed, 0)}
    pair = check(case, flags=f"{SAMPLE} --target {target}", expected=expected, free=[2, 5])
    assert pair.inspect()["kernel_calls"] == 2


@pytest.mark.parametrize("shape", [(), (0, 3), (7,), (2, 1, 3, 4)])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_one_definition_takes_any_rank_and_its_listed_types(shape, dtype):
    x = normal(*shape, dtype=dtype)
    expected = gelu(np.float64(x)).astype(dtype) if x.size else x
    check(custom(x, name="Gelu"), flags=SAMPLE, expected={"y0": expected}, tolerance=np.finfo(dtype).eps * 8)


def test_constants_fold():
    w = weights(300, 40)
    case = graph("g = com.acme.Gelu(w)  y = MatMul(x, g)", x=normal(3, 300), w=w)
    pair = check(case, flags=SAMPLE, expected={"y": case.inputs["x"] @ gelu(w.array)})
    assert pair.inspect()["kernel_calls"] == 1


def test_a_sum_of_products_takes_the_template():
    body = """
        input a: float32[batch, m, k]
        input b: float32[n, k]
        output y: float32[batch, m, n]
        y[p, i, j] = max(sum(r in k: b[j, r] * a[p, i, r]), 0)"""
    a, b = normal(2, 9, 33), weights(21, 33)
    check_custom(body, [a, b], np.maximum(a @ b.array.T, 0), bind=True, free=[2, 9])
    assert json.loads(Path("optimised.json").read_text())["kernels"] == ["matmul_0"]


def test_windows_conditions_and_reductions_of_every_kind():
    body = """
        input x: float32[n]
        attribute taps: floats
        attribute stride: int = 1
        size m = (n - 3) / stride + 1
        output filtered: float32[m]
        output shifted: float32[n]
        output before: float32[n]
        output spread: float32[]
        output positions: int32[n]

        filtered[i] = sum(k in 3: x[i * stride + k] * taps[k])
        shifted[i] = select(i > 0, x[i - 1], -inf)
        before[i] = sum(k in i: x[k]) + product(k in 2: 1.5)
        gaps[i in n, j in n] = abs(x[i] - x[j])
        spread[] = max(i in n: min(j in n: select(i == j, inf, gaps[i, j])))
        positions[i] = n - i + int32(x[sum(k in 2: k)] * 0)"""
    x = normal(12)
    gaps = np.abs(x[:, None] - x) + np.diag(np.full(12, np.inf, np.float32))
    answers = [
        np.correlate(x, np.float32([1, -2, 0.5]))[::2],
        np.float32([-np.inf, *x[:-1]]),
        np.cumsum(x) - x + 2.25,
        gaps.min(1).max(),
        np.arange(12, 0, -1, dtype=np.int32),
    ]
    check_custom(
        body, [x], *answers, attributes={"taps": [1.0, -2.0, 0.5], "stride": 2}, bind=True, free=[12]
    )


def test_what_is_empty_reads_nothing():
    body = """
        input x: float32[m, n]
        output highest: float32[n]
        output products: float32[m, m]
        output offset: float32[m]
        highest[j] = max(i in m: x[i, j])
        products[i, j] = sum(k in n: x[i, k] * x[j, k]) + 2
        offset[i] = x[i, 0] + sum(k in 3: x[k, 1])"""
    answers = np.full(7, -np.inf, np.float32), normal(0, 0), normal(0)
    check_custom(body, [normal(0, 7)], *answers)
    free = compile_case(custom(normal(3, 7), outputs=3).freed(), kernel_file(body))
    assert_close(free.run({"x0": normal(0, 7)}), dict(zip(["y0", "y1", "y2"], answers, strict=True)))


def test_literals_keep_the_precision_of_what_they_meet():
    body = """
        input x: float64[n]
        output y: float64[n]
        y[i] = x[i] * (0.1 / 3) + select(i < 2, float64(0.1), 0.7)"""
    x = normal(5, dtype=np.float64)
    check_custom(body, [x], x * (0.1 / 3) + [0.1, 0.1, 0.7, 0.7, 0.7], tolerance=1e-15)


def test_an_index_from_data_is_checked_on_each_run():
    body = "input x: float32[n]\ninput at: int64[m]\noutput y: float32[m]\ny[i] = x[at[i]]"
    x, at = normal(9), integers(20, low=0, high=9)
    check_custom(body, [x, at], x[at])
    for wrong in [9, -1, 2**62]:
        custom(x, np.full(20, wrong)).save()
        refused("run optimised.json -i inputs.npz", r'ops.ingot:5:8: an index of "x" is out of range')


def test_an_index_that_overflows_is_caught():
    body = "input x: float32[n]\noutput y: float32[n]\ny[i] = x[min(i * n * n * n * n * n * n, n - 1)]"
    case = custom(normal(1000))
    case.save()
    compile_case(case.freed(), kernel_file(body))
    refused("run model.json -i inputs.npz", "out of range")


def test_sizes_that_must_agree_are_checked_on_each_run():
    body = """
        input a: float32[n]
        input b: float32[2 * n]
        require n > 1, "it needs two elements"
        output y: float32[n]
        y[i] = a[i] + b[2 * i + 1]"""
    compile_case(custom(normal(3), normal(6)).freed(), kernel_file(body))
    for sizes, message in [((3, 5), "declared size"), ((1, 2), "it needs two elements")]:
        custom(*map(normal, sizes)).save()
        refused("run model.json -i inputs.npz", message)


PLAIN = "input x: float32[n]\noutput y: float32[n]\n"


@pytest.mark.parametrize(
    ("body", "message", "culprit"),
    [
        (PLAIN + "y[i] = x[i] + * 2", r"ops.ingot:4:15: expected an expression", "* 2"),
        (PLAIN + "y[i] = x[i] + z[i]", '"z" is not declared', "z[i]"),
        (PLAIN + "y[i] = x[i] + int32(1)", "int32 is given where float32 is needed", "+ int32(1)"),
        (PLAIN + "y[i] = x[i] > 0", "bool is given where float32 is needed", "x[i] > 0"),
        (PLAIN + "y[i] = x[x[i]]", "must be an index", "x[i]]"),
        (PLAIN + "y[i] = x[i, 0]", "rank 1", "x[i, 0]"),
        (PLAIN + "y[i] = x[i + 1]", "reaches n, but its size is n", "x[i + 1]"),
        (PLAIN + "y[i] = x[7]", "reaches 7, but its size is 5", "x[7]"),
        (PLAIN + "y[i] = y[i]", '"y" is not declared', "y[i]"),
        (PLAIN + "t[i] = x[i]", "need extents", "i] = x[i]"),
        (PLAIN + "t[i in n] = x[i]", "no line computes", "y: float32[n]"),
        (PLAIN + "y[r.1.0] = 1", "letters, digits and underscores", "r.1.0"),
        (PLAIN + "y[n] = 1", "already declared", "n] = 1"),
        (PLAIN + "y[i] = " + "(" * 500 + "1", "nested too deeply", "((("),
        (PLAIN + "attribute a: float\ny[i] = a", "lacks this attribute", "a: float"),
        ("input x: int32[n]\noutput y: int32[n]\ny[i] = 0", "is float32 where int32 is needed", "int32[n]"),
        ("input x: float32[n, m]\noutput y: float32[n]\ny[i] = 0", r"shape \[5\]", "[n, m]"),
        ("input x: float32[4]\noutput y: float32[4]\ny[i] = 0", "5.* 4", "4]"),
        ("output y: float32[4]\ny[i] = 0", "has 1 input, but its operator takes 0", "com.acme.Op"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_mistake_is_shown_with_a_caret(body, message, culprit):
    assert refuse_custom(body, [normal(5)], message).startswith(culprit)


def test_a_file_as_windows_saves_it():
    text = (SAMPLES / "expressions.ingot").read_bytes()
    x = normal(5)
    Path("windows.ingot").write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    pair = compile_case(custom(x, name="Gelu"), "--kernels windows.ingot")
    assert_close(pair.run({"x0": x}), {"y0": gelu(x)})
    Path("old.ingot").write_bytes(text.replace(b"\n", b"\r"))
    refused("compile model.onnx -o model --kernels old.ingot", "not in CR alone")


def test_attributes_are_never_ignored_or_misread():
    body = PLAIN + "attribute a: float = 1\ny[i] = a"
    refuse_custom(body, [normal(5)], 'attribute "b", which its operator does not declare', b=1.0)
    refuse_custom(body, [normal(5)], "attribute is of type int", a=1)


def test_an_unknown_operator_is_refused_with_a_hint(small):
    refused("compile model.onnx -o model --kernels missing.ingot", "cannot read missing.ingot")
    refused(f"compile model.onnx -o model {SAMPLE} {SAMPLE}", "already defined")
    custom(normal(3), name="Gelu").save()
    refused("compile model.onnx -o model", r"(?s)com.acme.Gelu.*--kernels FILE")
    assert ingot_json("inspect model.onnx")["unsupported"] == ["com.acme.Gelu"]
    assert ingot_json(f"inspect model.onnx {SAMPLE}")["unsupported"] == []
