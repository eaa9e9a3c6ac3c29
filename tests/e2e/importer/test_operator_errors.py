"""A node that cannot be right is refused when compiling, and bad data stops a run. Both name the node."""

import re

import numpy as np
import pytest

from harness import compile_case, ingot, integers, normal, op, refused, save_npz

X = normal(5, 7)


def ints(*numbers):
    return np.int64(numbers)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (op("Add", X, integers(7)), "types differ"),
        (op("Add", X, normal(5)), "do not broadcast"),
        (op("Sqrt", integers(7)), "does not apply"),
        (op("Sigmoid", integers(7)), "floats are needed"),
        (op("Gelu", X, approximate="fast"), '"fast"'),
        (op("Clip", X, normal(2)), "one element, not 2"),
        (op("Softmax", X, axis=2), "axis 2"),
        (op("ReduceSum", X, [1, -1]), "listed twice"),
        (op("Reshape", X, [-1, -1]), "more than once"),
        (op("Reshape", X, [4, -1]), "element counts"),
        (op("Reshape", X, [5, 7, 0]), "no axis 2"),
        (op("Squeeze", X, [0]), "cannot be squeezed"),
        (op("Transpose", X, perm=[0]), "not an order"),
        (op("Slice", X, [0, 0], [1]), "1 value where 2"),
        (op("Split", X, [2, 2], outputs=2), "sum of the parts"),
        (op("Split", X, num_outputs=4, outputs=4), "too small"),
        (op("Pad", X, [1, 1]), "2 pads where 4"),
        (op("Pad", X, [1, 1, 1, 1], mode="mirror"), '"mirror"'),
        (op("Tile", X, [2]), "1 repeat"),
        (op("Gather", X, 5), "out of range"),
        (op("GatherND", X, integers(4, 3)), "up to 2"),
        (op("ScatterND", X, integers(4, 1), normal(4, 6)), "the updates"),
        (op("TopK", X, [8], outputs=2), "k is 8"),
        (op("Einsum", X, equation="ij->k"), "no input has"),
        (op("Gemm", X, normal(7, 1), normal(5, 3)), "bias"),
        (op("Det", X), "square"),
    ],
)
def test_a_malformed_node(case, message):
    case.save()
    refused("compile model.onnx -o model", f'node "{case.model.graph.node[0].name}"', re.escape(message))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (op("Div", integers(37), np.arange(37) - 30), "divided by zero"),
        (op("Mod", integers(37), np.int64(0)), "divided by zero"),
        (op("Gather", X, ints(0, 2**40)), "out of range"),
        (op("Gather", X, ints(0, np.iinfo(np.int64).min)), "out of range"),
        (op("GatherElements", X, np.full((5, 7), -6)), "out of range"),
        (op("GatherND", X, ints(4, 7)), "out of range"),
        (op("ScatterElements", X, np.full((5, 7), 2**40), X), "out of range"),
        (op("ScatterND", X, ints(-6), X[0]), "out of range"),
        (op("TensorScatter", X, X[:, :2], ints(0, 0, 6, 0, 0), axis=1, opset=24), "does not fit"),
        (op("GroupedMatMul", X, normal(2, 7, 3), np.full((5, 1), 2**40), opset=29), "out of range"),
        (op("ReverseSequence", X, np.full(7, 6)), "out of range"),
        (op("Compress", X, np.ones(9, bool), axis=0), "out of range"),
        (op("Reshape", X, ints(6, 6)), "element counts"),
        (op("Expand", X, ints(5, 6)), "do not broadcast"),
        (op("Slice", X, ints(0), ints(5), ints(0), ints(0)), "step"),
        (op("Slice", X, ints(0), ints(5), ints(2)), "axis 2"),
        (op("Split", X, ints(6, -1), outputs=2), "-1"),
        (op("Pad", X, ints(-5, 0, 1, 0), mode="edge"), "no elements"),
        (op("ConstantOfShape", ints(3, -2)), "-2"),
        (op("Range", *ints(0, 5, 0)), "step"),
        (op("TopK", X, ints(8), outputs=2), "k is 8"),
    ],
)
def test_bad_data(case, message):
    compile_case(case)
    save_npz("inputs.npz", case.inputs)
    refused("run model -i inputs.npz", f'"{case.model.graph.node[0].name}"', re.escape(message))


def test_bad_data_is_no_less_an_error_when_bound():
    op("Div", integers(7), np.arange(7)).save()
    ingot("compile model.onnx -o model --bind inputs.npz")
    refused("run model", '"div"', "divided by zero")
