"""--only-output compiles just what the named tensors need."""

import json
from pathlib import Path

import numpy as np

from harness import assert_close, compile_case, graph, ingot, normal, refused, weights

TEXT = """
    a = Neg(x)
    b = If(c) <then_branch = t () => (p) { p = Abs(a) }, else_branch = e () => (q) { q = Mul(a, w) }>
    m = MatMul(other, large)  y = com.acme.Warp(b, m)"""
CASE = graph(TEXT, x=normal(3), c=np.bool_(True), other=normal(64), w=weights(3), large=weights(64, 64))
X = CASE.inputs["x"]


def test_any_tensor_may_be_named_and_the_rest_is_not_compiled():
    pair = compile_case(CASE, "--only-output b --only-output a --only-output x --only-output a")
    described = pair.inspect()
    assert [port["name"] for port in described["outputs"]] == ["b", "a", "x"]
    assert [port["name"] for port in described["inputs"]] == ["x", "c"]
    assert described["weight_bytes"] < 1024
    assert_close(pair.run({"x": X, "c": np.bool_(True)}), {"b": abs(X), "a": -X, "x": X})


def test_inputs_that_are_no_longer_needed_may_still_be_given():
    assert_close(compile_case(CASE, "--only-output a --input-shapes other:[64]").run(CASE.inputs), {"a": -X})


def test_it_is_a_key_of_the_config_and_a_flag_of_verify():
    Path("config.json").write_text(json.dumps({"version": 1, "only-output": ["a"]}))
    assert_close(compile_case(CASE, "--config config.json").run({"x": X}), {"a": -X})
    ingot("verify model.onnx --only-output b --fill-mode ones")


def test_a_name_must_be_of_the_main_graph():
    CASE.save()
    refused("compile model.onnx -o model --only-output p", '--only-output names "p"', '"y"')
