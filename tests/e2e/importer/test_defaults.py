"""An initializer that is also an input is that input's default."""

import json
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import ingot as runtime
from harness import check, check_each, compile_case, ingot, ingot_json, normal, parsed, refused, save_npz

SCALED = """g (float[n] w, float[2, 3] x, float b) => (float[2, 3] y, int64[1] size)
    <float[1] w = {2}, float b = {0.5}> { p = Mul(x, w)  y = Add(p, b)  size = Shape(w) }"""


def scaled():
    return parsed(SCALED, x=normal(2, 3))


def with_large_weight():
    case = parsed("g (float[1, 64] x, float[64, 64] w) => (float[1, 64] y) { y = MatMul(x, w) }")
    case.model.graph.initializer.append(numpy_helper.from_array(normal(64, 64), "w"))
    return case.fed(x=normal(1, 64))


@pytest.mark.parametrize("flags", ["", "--target opencl"])
def test_each_default_may_be_overridden_and_with_another_shape(flags):
    check_each(scaled(), {"w": normal(3)}, {"b": normal()}, {"w": normal(1), "b": normal()}, flags=flags)


def test_a_default_of_strings():
    case = parsed(
        "g (string[2] x, string[2] w) => (bool[2] y, string[2] z) { y = Equal(x, w)  z = Identity(w) }"
    )
    case.model.graph.initializer.append(helper.make_tensor("w", TensorProto.STRING, [2], [b"a", b"b"]))
    check_each(case.fed(x=["a", "c"]), {"w": ["d", "c"]})


def test_callers_that_know_only_the_other_inputs_see_no_change():
    case = scaled()
    summary = compile_case(case).inspect()
    for report in (summary, ingot_json("inspect model.onnx")):
        assert [port["name"] for port in report["inputs"]] == ["x"]
        assert [port["name"] for port in report["overridable"]] == ["w", "b"]
    assert summary["version"] == 2
    np.save("x.npy", case.inputs["x"])
    assert "size: int64 [1]\n  1\n" in ingot("run model -i x.npy").stdout
    assert "size: int64 [1]\n  1\n" in ingot("run model --fill-mode zeros").stdout
    assert "size: int64 [1]\n  3\n" in ingot("run model --input-shapes w:[3]").stdout


def test_one_context_goes_back_to_the_default():
    model = runtime.Model(compile_case(scaled()).prefix)
    assert (list(model.inputs), list(model.overridable)) == (["x"], ["w", "b"])
    assert model.overridable["w"].declared_shape == ("n",)
    context, x, w = runtime.Context(model), normal(2, 3), normal(3)
    for more, factor in [({}, 2), ({"w": w}, w), ({"w": None}, 2), ({"w": w[:1]}, w[0]), ({}, 2)]:
        np.testing.assert_allclose(context.run({"x": x} | more)["y"], x * factor + 0.5, atol=1e-6)
    with pytest.raises(runtime.InvalidArgumentError, match='input "b": expected type float32'):
        context.run({"x": x, "b": np.int64(1)})


def test_a_large_default_is_a_constant_and_says_so_when_it_is_passed():
    case = with_large_weight()
    summary = check(case).inspect()
    assert summary["constants"] == [{"name": "w", "dtype": "float32", "shape": [64, 64]}]
    assert summary["version"] == 1
    inputs = case.inputs | {"w": normal(64, 64)}
    save_npz("inputs.npz", inputs)
    refused("run optimised -i inputs.npz", "--overridable w")
    with pytest.raises(runtime.InvalidArgumentError, match="--overridable w"):
        runtime.Context(runtime.Model("optimised")).run(inputs)


def test_a_default_can_be_bound_to_another_value():
    case = scaled().fed(w=normal(3))
    check(case, bind=True)
    assert [port["name"] for port in ingot_json("inspect bound.json")["overridable"]] == ["b"]


def test_old_files_list_all_their_weights_as_inputs():
    case = scaled()
    case.model.ir_version = 3
    compile_case(case)
    interface = json.loads(Path("model.json").read_text())["interface"]
    assert interface["overridable"] == interface["constants"] == []
