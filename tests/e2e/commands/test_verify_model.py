"""`ingot verify MODEL.onnx`. With no tolerance, the optimised build's rounding stands in for a fault."""

import json
from pathlib import Path

from harness import booleans, graph, ingot, ingot_json, normal, op, refused, save_npz, uniform, weights

EXACTLY = "verify model.onnx -i inputs.npz --rtol 0 --atol 0"


def test_a_model_matches_and_leaves_no_files(small, monkeypatch):
    Path("temporary").mkdir()
    monkeypatch.setenv("TMPDIR", "temporary")
    report = ingot_json("verify model.onnx")
    assert report["match"]
    assert [output["name"] for output in report["outputs"]] == ["y"]
    assert report["first_difference"] is None
    assert {path.name for path in Path().rglob("*")} == {"model.onnx", "inputs.npz", "temporary"}


def test_the_first_tensor_that_differs_is_named():
    nodes = "exact = Neg(x)  summed = MatMul(exact, w)  later = Neg(summed)  y = Abs(later)  z = Abs(x)"
    case = graph(nodes, x=normal(9, 301), w=weights(301, 17))
    case.model.graph.node.reverse()  # first means first computed
    case.save()
    report = json.loads(ingot(f"{EXACTLY} --json", status=3).stdout)
    assert {output["name"]: output["match"] for output in report["outputs"]} == {"y": False, "z": True}
    assert report["first_difference"]["name"] == "summed"
    assert 'first tensor that differs is "summed"' in ingot(EXACTLY, status=3).stdout
    ingot(f"{EXACTLY} -O0")
    ingot("verify model.onnx -i inputs.npz")


def test_a_difference_that_exposing_tensors_hides_is_still_reported():
    """Folding the norm into the weights changes last bits, and is not done if `c` is an output."""
    graph(
        "c = Conv(x, w)  y = BatchNormalization<epsilon=0.0>(c, scale, zero, zero, one)",
        x=uniform(1, 1, 4, 4),
        w=weights(2, 1, 1, 1),
        scale=[0.3, 1.7],
        zero=[0.0, 0.0],
        one=[1.0, 1.0],
    ).save()
    process = ingot(EXACTLY, status=3)
    assert "vanishes" in process.stderr
    assert 'first tensor that differs is "y"' in process.stdout
    ingot(f"{EXACTLY} --disabled-pass fold-batch-norms")


def test_a_model_that_magnifies_rounding_is_not_blamed_on_the_build():
    """Its variance is a small difference of two large sums."""
    graph(
        "m = ReduceMean(x, axes)  q = Mul(x, x)  s = ReduceMean(q, axes)  mm = Mul(m, m)  v = Sub(s, mm)"
        "  y = Reciprocal(v)  z = Neg(x)",
        x=booleans(1, 400, 24) + uniform(24, low=20, high=21),
        axes=[1],
    ).save()
    y, z = ingot_json("verify model.onnx -i inputs.npz")["outputs"]
    assert y["match"]
    assert 1e-3 < y["max_abs_error"] <= 4 * y["rounding_spread"]
    assert z["rounding_spread"] is None
    assert "the rounding of sums alone" in ingot("verify model.onnx -i inputs.npz").stdout
    ingot("verify model.onnx -i inputs.npz --rtol 1e-4", status=3)


def test_a_difference_that_sums_do_not_explain_is_reported():
    """An approximated exponential differs in its last bit, and the model magnifies that a millionfold."""
    graph("e = Exp(x)  big = Mul(e, k)  y = Sin(big)", x=uniform(999), k=1e6).save()
    report = json.loads(ingot("verify model.onnx -i inputs.npz --json", status=3).stdout)
    assert report["outputs"][0]["rounding_spread"] == 0


def test_free_dimensions_come_from_flags_or_inputs():
    case = op("Add", normal(7, 5), normal(5))
    case.freed([7]).save()
    refused("verify model.onnx", "n7", "free")
    ingot("verify model.onnx -i inputs.npz")
    save_npz("bound.npz", {"x1": case.inputs["x1"]})
    ingot("verify model.onnx --dim n7=3 --bind bound.npz")


def test_both_builds_draw_the_same_random_numbers():
    op("RandomUniformLike", normal(5, 7)).save()
    ingot("verify model.onnx")


def test_the_two_forms_do_not_mix(compiled):
    refused("verify model.json", "--expected", status=2)
    refused("verify model.json --expected inputs.npz -O2", "--expected", status=2)
    refused("verify absent.onnx", "absent.onnx")
