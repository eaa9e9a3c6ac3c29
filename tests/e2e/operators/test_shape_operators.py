"""Operators that move elements and compute nothing, so every answer is exact."""

import numpy as np
import pytest
from onnx import numpy_helper

from harness import check, check_against, constant, graph, integers, normal, op, weights

FIRST, LAST = np.iinfo(np.int64).min, np.iinfo(np.int64).max


@pytest.mark.parametrize(
    "case",
    [
        op("Reshape", normal(2, 3, 35), [0, -1, 7]),
        op("Reshape", normal(0, 3), [3, 0], allowzero=1),
        op("Flatten", normal(2, 3, 5, 7), axis=-2),
        op("Flatten", normal(2, 3, 5), axis=0),
        op("Squeeze", normal(1, 3, 1, 5)),
        op("Squeeze", normal(1, 3, 1, 5), [-2]),
        op("Squeeze", normal(1, 3, 1, 5), opset=11, axes=[0]),
        op("Unsqueeze", normal(3, 5), [-1, 0]),
        op("Unsqueeze", normal(), opset=11, axes=[0]),
        op("Transpose", normal(37, 19)),
        op("Transpose", normal(2, 17, 3, 9), perm=[0, 2, 3, 1]),
        op("Transpose", integers(2, 3, 5, 7, 2), perm=[3, 0, 4, 2, 1]),
        op("Expand", normal(3, 1), [2, 1, 19]),
        op("Tile", normal(3, 5), [2, 3]),
    ],
)
def test_rearranging(case):
    check(case, tolerance=0, bind=True)


@pytest.mark.parametrize(
    "case",
    [
        op("Concat", normal(2, 3, 5), normal(2, 17, 5), weights(2, 1, 5), axis=1),
        op("Concat", normal(3, 11), normal(3, 0), normal(3, 19), axis=-1),
        op("Split", normal(3, 37), [5, 13, 19], axis=1, outputs=3),
        op("Split", normal(7, 5), num_outputs=3, outputs=3),
        op("Slice", normal(5, 37), [1, 3], [4, LAST]),
        op("Slice", normal(5, 37), [-30], [-2], [-1], [3]),
        op("Slice", normal(5, 37), [-1], [-LAST], [1], [-2]),
        op("Slice", normal(5, 37), [4], [2], [0]),
        op("Slice", normal(5, 37), opset=9, starts=[1], ends=[99], axes=[1]),
        op("Gather", normal(11, 19), integers(2, 5, low=-11, high=11)),
        op("Gather", normal(3, 11, 5), integers(7, low=0, high=11, dtype=np.int32), axis=1),
        op("Gather", normal(3, 11), -1, axis=-1),
        op("GatherElements", normal(3, 11), integers(3, 19, low=-11, high=11), axis=1),
        op("GatherND", normal(5, 7, 3), integers(4, 2, low=0, high=5)),
    ],
)
def test_joining_and_picking(case):
    check(case, tolerance=0, bind=True)


@pytest.mark.parametrize(
    "case",
    [
        *(op("Pad", normal(2, 5, 19), [0, 1, 3, 0, 2, 4], mode=m) for m in ["constant", "edge", "reflect"]),
        op("Pad", normal(5, 19), [2, 1], 1.5, [-1]),
        op("Pad", normal(5, 19), [-1, 2, 1, -3]),
        op("Pad", normal(5, 19), opset=10, pads=[1, 0, 0, 2], value=-1.0),
    ],
)
def test_padding(case):
    check(case, tolerance=0, bind=True)


@pytest.mark.parametrize(
    "case",
    [
        op("Shape", normal(2, 3, 5), start=-2),
        op("Size", normal(2, 3, 5)),
        op("Constant", value_floats=[1.5, -2.0]),
        op("ConstantOfShape", [3, 5], value=numpy_helper.from_array(np.int32([7]))),
        op("Range", 10, -3, -4),
        op("Trilu", normal(2, 5, 19), 1, upper=0),
    ],
)
def test_generating(case):
    check(case, tolerance=0)


@pytest.mark.parametrize("given", [constant, np.asarray], ids=["constant", "from data"])
def test_slices_with_huge_numbers(given):
    x, far = normal(5, 300), 2**55
    numbers = [
        (1, 9, LAST),
        (3, FIRST, FIRST),
        (-1, -far, -far),
        (0, LAST, 2**47),
        (far, LAST, 1),
        (far, 0, -2),
    ]
    pairs = [
        (op("Slice", x, given([start]), given([end]), [0], given([step])), x[start:end:step])
        for start, end, step in numbers
    ]
    pairs.append((op("Slice", x, np.int64([2]), [9], [0], [LAST]), x[2:3]))
    check_against(pairs, tolerance=0, free=[5])


@pytest.mark.parametrize("given", [constant, np.asarray], ids=["constant", "from data"])
def test_ranges_of_huge_numbers(given):
    numbers = [
        (0, 9, LAST),
        (9, 0, FIRST),
        (FIRST, LAST, 2**62),
        (LAST, FIRST, 1),
        (LAST - 3, LAST, 2),
        (7, 0, -3),
    ]
    check_against([(op("Range", *map(given, three)), np.int64(list(range(*three)))) for three in numbers])


def test_a_reshape_computed_as_exporters_do():
    case = graph(
        """
        shape = Shape(x)
        batch = Gather(shape, zero)
        leading = Unsqueeze(batch, first)
        target = Concat <axis = 0> (leading, rest)
        rows = Reshape(x, target)
        y = Relu(rows)
        """,
        x=normal(3, 5, 7),
        zero=0,
        first=[0],
        rest=[-1],
    )
    assert check(case, tolerance=0, free=True).inspect()["kernel_calls"] == 1


def test_a_split_may_list_more_sizes_than_any_other_operator():
    names = [f"y{part}" for part in range(300)]
    nodes = f"{', '.join(names)} = Split(x, parts)"
    check(graph(nodes, x=normal(301), parts=[2] + [1] * 299, outputs=names[-1:]), tolerance=0)
