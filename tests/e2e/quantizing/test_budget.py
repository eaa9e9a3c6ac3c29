"""--max-error: which layers give way, and what the report says."""

from pathlib import Path

import numpy as np
import pytest

from harness import compile_case, constant, decoders, graph, ingot, integers, normal
from harness.calibration import PLAIN_CPU, Subject, correlated, encoder, matrix, precisions, quantize

CALIBRATED = "--quantize int8 --calibration samples"


def with_one_weak_layer():
    """The output subtracts most of what the weak layer gives, so its errors weigh most."""
    rows, w = correlated(256), matrix(256, 256)
    case = graph(
        """[weak] a = MatMul(x, w)  same = MatMul(x, exact)  most = Mul(same, share)  rest = Sub(a, most)
        t = Tanh(x)  [first] b = MatMul(t, w1)  u = Tanh(b)  [second] c = MatMul(u, w2)  y = Add(rest, c)""",
        x=normal(40, 256),
        w=constant(w.array * 10),
        exact=w.array * 10,
        share=0.95,
        w1=matrix(256, 256),
        w2=matrix(256, 256),
    )
    return Subject(case, lambda: {"x": rows(40), "exact": w.array * 10})


def test_the_layer_that_hurts_most_gives_way_first():
    subject = with_one_weak_layer().save(8)
    everything = quantize(f"{CALIBRATED} --max-error 1")[0]
    report, pair = quantize(CALIBRATED)
    assert report["max_error"] == 0.02 < everything["error"] / 2
    assert precisions(report) == {"weak": "float", "first": "int8", "second": "int8"}
    assert report["layers"][0]["reason"] == "budget"
    assert 0.002 < subject.error(pair.run) < 0.02


def test_activations_get_16_bits_where_that_is_still_faster():
    """No balance helps a huge element that may be in any channel, and an odd depth has no rotation."""

    def draw():
        x = normal(50, 255)
        x[np.arange(50), integers(50, low=0, high=255)] = 60
        return {"x": x}

    subject = Subject(graph("y = MatMul(x, w)", x=normal(50, 255), w=matrix(255, 256)), draw).save(8)
    flags = f"{CALIBRATED} --max-error 0.016 --save-choices choices.json"
    report = quantize(flags, "llvm -mtriple=aarch64-linux-gnu -mcpu=cortex-a76")[0]
    assert [(layer["precision"], layer["scales"]) for layer in report["layers"]] == [("int16", "run-time")]
    assert 0.002 < subject.error(quantize("--choices choices.json")[1].run) < 0.016


@pytest.mark.parametrize("method", ["--quantize int8", "--weights int4"])
def test_if_no_layer_fits_the_result_is_the_float_build(method):
    subject = encoder().save(4)
    compile_case(subject.case, f"--target '{PLAIN_CPU}'", "plain")
    process = ingot(
        f"compile model.onnx -o model {method} --calibration samples --max-error 0", "--target", PLAIN_CPU
    )
    for text in (process.stdout, process.stderr):
        assert "this is the float build: no layer fits the budget" in text
    assert Path("model.so").read_bytes() == Path("plain.so").read_bytes()


def test_a_model_too_small_to_gain_stays_float(small):
    Subject(small, lambda: {"x": normal(3, 5)}).save(4)
    report = quantize(CALIBRATED)[0]
    assert (report["float_build"], report["error"], report["layers"][0]["reason"]) == (True, 0, "slower")


def test_labels_are_held_to_the_share_that_differ():
    encoder("label = ArgMax<axis = -1>(y)").save(16)
    loose = quantize(f"{CALIBRATED} --max-error 0.5")[0]
    (output,) = loose["outputs"]
    differing = output["error"] * output["elements"]
    assert (output["label"], differing) == (True, pytest.approx(round(differing)))
    assert differing > 0

    process = ingot(f"compile model.onnx -o model {CALIBRATED} --max-error 0.001", "--target", PLAIN_CPU)
    assert "differing labels 0.0000" in process.stdout or "this is the float build" in process.stdout
    assert "too few to show a share of 0.001" in process.stderr or "this is the float build" in process.stderr


def test_every_output_is_held_to_the_budget():
    subject = encoder(
        "top = ReduceMax<keepdims = 0>(u)  tiny = Sub(u, top)  e = Exp(tiny)", outputs=["y", "e"]
    )
    subject.save(8)
    report = quantize(f"{CALIBRATED} --max-error 0.015")[0]
    assert not report["float_build"]
    assert [output["name"] for output in report["outputs"]] == ["y", "e"]
    assert all(output["bound"] <= 0.015 for output in report["outputs"])


def test_calibrated_weights_err_less_than_the_nearest_and_get_bits_as_needed():
    subject = encoder().save(24)
    nearest = subject.error(quantize("--weights int4")[1].run)
    report, pair = quantize("--weights int4 --calibration samples --max-error 1")
    assert set(precisions(report).values()) == {"int4-weights"}
    assert report["bits_per_weight"] < 5
    assert subject.error(pair.run) < nearest / 4

    budget = report["error"] * 0.8
    report, pair = quantize(f"--weights int4 --calibration samples --max-error {budget}")
    assert set(precisions(report).values()) == {"int4-weights", "int8-weights"}
    assert subject.error(pair.run) < budget


def test_a_tied_embedding_is_stored_once():
    case = graph(
        "x = Gather(table, ids)  t = Tanh(x)  turned = Transpose(table)  y = MatMul(t, turned)",
        ids=integers(60, low=0, high=1200),
        table=constant(normal(1200, 64)),
    )
    subject = Subject(case, lambda: {"ids": integers(60, low=0, high=1200)}).save(4)
    pair = quantize("--weights int4 --calibration samples --max-error 1")[1]
    assert pair.inspect()["weight_bytes"] < 1200 * 64 * 6 / 8
    assert subject.error(pair.run) < 0.15


def test_a_decoders_samples_may_leave_its_caches_out():
    case = decoders.decoder("exported")
    texts = [integers(1, 5 + number % 4, low=0, high=decoders.VOCABULARY) for number in range(9)]
    prompts = [decoders.step_inputs(text, 0, text.shape[1]) for text in texts]
    Subject(case, iter(prompts).__next__).save(8)
    report, pair = quantize("--weights int8 --calibration samples --cache past.*=present.*")
    assert [output["name"] for output in report["outputs"]] == ["logits"]
    assert "int8-weights" in precisions(report).values()
    actual, wanted = pair.run(prompts[8] | decoders.caches(1, 0)), decoders.whole_answer(texts[8])
    assert np.linalg.norm(actual["logits"] - wanted["logits"]) < 0.02 * np.linalg.norm(wanted["logits"])
