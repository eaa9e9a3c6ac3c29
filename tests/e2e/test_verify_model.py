"""`ingot verify MODEL.onnx`. With no tolerance, the optimised build's rounding stands in for a fault."""

import json
from pathlib import Path

import numpy as np

from harness import constant, graph, ingot, ingot_json, normal, op, refused, save_npz, uniform, weights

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
    """Scaling by powers of two is exact, until folding the norm into the weights makes them overflow."""
    graph(
        "c = Conv(x, w)  y = BatchNormalization<epsilon=0.0>(c, scale, zero, zero, one)",
        x=uniform(1, 1, 4, 4) * np.float32(2.0**-100),
        w=constant(np.full((2, 1, 1, 1), 2.0**100, np.float32)),
        scale=[2.0**30, 1.0],
        zero=[0.0, 0.0],
        one=[1.0, 1.0],
    ).save()
    process = ingot("verify model.onnx -i inputs.npz", status=3)
    assert "vanishes" in process.stderr
    assert 'first tensor that differs is "y"' in process.stdout
    ingot("verify model.onnx -i inputs.npz --disabled-pass fold-batch-norms")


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
