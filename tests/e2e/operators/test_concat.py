"""A part of a Concat that is empty need not agree with the others, as in ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from harness import assert_close, check_against, compile_case, graph, normal, op, reference, refused, save_npz


def declared(nodes, **shapes):
    """A graph whose inputs have these sizes, or names for them."""
    case = graph(nodes)
    for name, shape in shapes.items():
        case.model.graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
    return case


def test_parts_that_are_known_to_be_empty():
    x = normal(3, 4)
    twice = np.concatenate([x, x])
    pairs = [(op("Concat", normal(*shape), x, x, axis=0), twice) for shape in [(0, 0), (0, 9), (0,)]]
    pairs += [
        (op("Concat", x, normal(0), axis=-1), x),
        (op("Concat", normal(0, 5), normal(0, 4), axis=0), normal(0, 5)),
    ]
    check_against(pairs, tolerance=0, free=[3])


@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_any_part_may_turn_out_empty(level):
    nodes = "r = Relu(b)  j = Concat <axis = 0> (a, r, c)  y = Neg(j)"
    case = declared(nodes, a=["i", "j"], b=["k", "l"], c=["m", "n"])
    pair = compile_case(case, level)
    for shapes in [
        [(0, 0), (3, 40), (2, 40)],
        [(3, 40), (0, 99), (2, 40)],
        [(3, 40), (2, 40), (0, 1)],
        [(0, 7), (0, 99), (2, 40)],
        [(0, 7), (0, 9), (0, 4)],
    ]:
        fed = case.fed(**{name: normal(*shape) for name, shape in zip("abc", shapes, strict=True)})
        assert_close(pair.run(fed.inputs), reference(fed), 0)


def test_a_fixed_size_stays_fixed():
    case = declared("y = Concat <axis = 0> (past, x)", past=["p", "width"], x=["n", 4])
    pair = compile_case(case)
    x = normal(3, 4)
    assert pair.inspect()["outputs"][0]["shape"][1] == 4
    assert_close(pair.run({"past": normal(0, 0), "x": x}), {"y": x}, 0)


def test_a_part_that_can_only_be_empty():
    case = declared("y = Concat <axis = 0> (e, x, x)", e=["n", 5], x=[3000, 4])
    x = normal(3000, 4)
    assert_close(compile_case(case).run({"e": normal(0, 5), "x": x}), {"y": np.concatenate([x, x])}, 0)


@pytest.mark.parametrize("shape", [(2, 5), (2, 0)])
def test_a_part_with_a_length_must_agree(shape):
    compile_case(declared("y = Concat <axis = 0> (a, b)", a=["i", "j"], b=["k", "l"]))
    save_npz("inputs.npz", {"a": normal(*shape), "b": normal(3, 4)})
    refused("run model.json -i inputs.npz", "Concat:y", f"sizes differ: {shape[1]} and 4")


def test_a_cache_may_start_with_any_sizes():
    case = declared("present = Concat <axis = 1> (past, x)", past=["b", "p", "d"], x=["batch", "n", 4])
    x = normal(2, 3, 4)
    outputs = compile_case(case, "--cache past=present").run({"past": normal(0, 0, 0), "x": x})
    assert_close(outputs, {"present": x}, 0)
