"""Shapes, axes, bounds and indices that are inputs of the model.

Each model is run with them fed, with them bound as constants, and with the data's dimensions free.
"""

import itertools

import numpy as np
import pytest

from harness import (
    assert_close,
    booleans,
    check,
    check_against,
    graph,
    integers,
    normal,
    op,
    reference,
    together,
    uniform,
)

FIRST, LAST = np.iinfo(np.int64).min, np.iinfo(np.int64).max
FREE = [5, 7, 11]


def ints(*numbers):
    return np.int64(numbers)


def check_every_way(*cases, tolerance=0):
    return check(together(*cases), tolerance=tolerance, bind=True, free=FREE)


def test_slices():
    x = normal(5, 7, 11)
    check_every_way(
        op("Slice", x, ints(-1), ints(FIRST), ints(2), ints(-1)),
        op("Slice", x, ints(LAST, 100), ints(-100, 1), ints(-1, 0), ints(-3, -2)),
        op("Slice", x, ints(FIRST, 2), ints(LAST, -1)),
        op("Slice", x, ints(-100), ints(FIRST), ints(1), ints(-1)),
        op("Slice", x, ints(LAST), ints(LAST), ints(1)),
        op("Slice", x, ints(2), ints(4), ints(0), ints(-1)),
        op("Slice", x, ints(1), ints(LAST), ints(1), ints(100)),
        op("Slice", x, np.int32([1]), np.int32([-1]), np.int32([-2])),
        op("Slice", normal(0, 7), ints(-1), ints(FIRST), ints(0), ints(-1)),
    )


def test_constant_bounds_suit_a_free_dimension_of_any_size():
    triples = itertools.product([-4, 0, 2], [-2, 1, 9], [[1], [-2]])
    case = together(
        *(op("Slice", normal(5), [start], [end], [0], step) for start, end, step in triples)
    ).freed()
    pair = check(case, tolerance=0)
    for size in [0, 1, 2, 3, 12]:
        resized = case.fed(**{name: normal(size) for name in case.inputs})
        assert_close(pair.run(resized.inputs), reference(resized), 0)


def test_reshapes():
    x = normal(5, 1, 7, 1)
    check_every_way(
        op("Reshape", x, ints(0, -1)),
        op("Reshape", x, ints(-1, 0, 5)),
        op("Reshape", normal(1, 1), ints()),
        op("Reshape", normal(7, 0), ints(0, 4), allowzero=1),
        op("Squeeze", x, ints(-1, 1)),
        op("Squeeze", x, ints(3)),
        op("Unsqueeze", x, ints(5, -6)),
        op("Unsqueeze", normal(), ints(0)),
        op("Expand", x, ints(1, 3, 1, 4)),
        op("Expand", x, ints(0)),
        op("Tile", x, ints(2, 3, 1, 2)),
        op("Tile", x, ints(1, 0, 2, 1)),
        op("Split", x, ints(2, 0, 5), axis=2, outputs=3),
        op("ConstantOfShape", ints(3, 0)),
        op("ConstantOfShape", ints()),
    )


def test_blocks_of_pixels():
    check_every_way(
        op("DepthToSpace", normal(5, 18, 7, 11), blocksize=3),
        op("DepthToSpace", normal(5, 8, 7, 11), blocksize=2, mode="CRD"),
        op("SpaceToDepth", normal(5, 7, 6, 9), blocksize=3),
    )


def test_padding():
    x = normal(5, 7)
    check_every_way(
        *(op("Pad", x, ints(1, 4, 3, 0), mode=mode) for mode in ["constant", "edge", "reflect", "wrap"]),
        *(op("Pad", x, ints(-2, 3), None, ints(-1), mode=mode) for mode in ["constant", "edge", "reflect"]),
        op("Pad", integers(0, 7), ints(1, 0, 1, 1), np.int64(3)),
        op("CenterCropPad", x, ints(8, 4)),
        op("CenterCropPad", x, ints(2, 10), axes=[-1, 0]),
    )


def test_padding_wider_than_the_data():
    pairs = [
        (op("Pad", x, ints(12, 17), mode=mode), np.pad(x, (12, 17), mode))
        for mode in ["reflect", "wrap"]
        for x in [normal(5), normal(1)]
    ]
    check_against(pairs, tolerance=0, bind=True, free=FREE)


@pytest.mark.parametrize("keepdims", [0, 1])
def test_reductions(keepdims):
    kinds = ["Sum", "Mean", "Max", "Prod", "L2", "LogSumExp"]
    check_every_way(
        *(op(f"Reduce{kind}", uniform(5, 7, 11), ints(-1, 0), keepdims=keepdims) for kind in kinds),
        op("ReduceMean", integers(5, 7, dtype=np.int32), ints(1), keepdims=keepdims),
        op("ReduceMin", booleans(5, 2), ints(1), keepdims=keepdims),
        op("ReduceMax", normal(5, 0), ints(1), keepdims=keepdims),
        op("ReduceSum", normal(5, 7), ints(), keepdims=keepdims),
        op("ReduceSum", normal(), keepdims=keepdims),
        tolerance=1e-5,
    )


def test_running_totals():
    options = itertools.product([0, -2, 2], [0, 1], [0, 1])
    check_every_way(
        *(op("CumSum", integers(5, 7, 11), np.int32(axis), exclusive=e, reverse=r) for axis, e, r in options)
    )


def test_running_products_and_log_sums():
    x = uniform(5, 7)
    scores = np.float32([[-np.inf, -np.inf, 1000, 1001, -5, np.inf, np.inf, np.nan, 0]])
    with np.errstate(invalid="ignore"):
        pairs = [
            (op("CumProd", x, np.int64(1), opset=29), np.cumprod(x, 1)),
            (op("LogCumSumExp", x, opset=29), np.logaddexp.accumulate(x)),
            (op("LogCumSumExp", scores, axis=-1, opset=29), np.logaddexp.accumulate(scores, -1)),
        ]
    check_against(pairs, bind=True, free=FREE)


def test_ranges():
    triples = [(0, 11, 1), (10, -3, -4), (3, 3, 1), (5, 0, 2), (-7, 8, 5)]
    types = [np.int16, np.int64, np.float32]
    check_every_way(*(op("Range", *map(dtype, triple)) for dtype in types for triple in triples))


def test_a_range_of_wide_integers():
    start = np.int64(2**62 + 1)
    check_against([(op("Range", start, start + 7, np.int64(3)), start + ints(0, 3, 6))], bind=True)


def test_negative_indices_in_every_gather():
    x = normal(5, 7, 11)
    check_every_way(
        op("Gather", x, integers(2, 3, low=-7, high=7), axis=-2),
        op("Gather", x, np.int32(-5)),
        op("Gather", x, ints(), axis=1),
        op("GatherElements", x, integers(2, 7, 13, low=-11, high=11), axis=-1),
        op("GatherND", x, integers(4, 3, low=-5, high=5)),
        op("GatherND", x, integers(5, 4, 1, low=-7, high=7), batch_dims=1),
        op("OneHot", integers(5, 7), np.int64(6), np.float32([-1, 2]), axis=-2),
        op("Trilu", x, np.int64(-2)),
        op("ReverseSequence", x, ints(7, 1, 3, 2, 6), batch_axis=0, time_axis=1),
    )


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "min", "max"])
def test_negative_and_repeated_indices_in_every_scatter(reduction):
    x = integers(5, 7)
    check_every_way(
        op(
            "ScatterElements", x, integers(3, 9, low=-7, high=7), integers(3, 9), axis=-1, reduction=reduction
        ),
        op("ScatterND", x, integers(9, 1, low=-5, high=5), integers(9, 7), reduction=reduction),
        op("ScatterND", x, integers(3, 4, 2, low=-5, high=5), integers(3, 4), reduction=reduction),
        op("ScatterND", x, integers(0, 2), integers(0), reduction=reduction),
    )


def test_scattered_means():
    x, places, updates = np.int8([100, -4, 9]), ints(0, 0, -2), np.int8([100, 101, 1])
    pairs = [
        (op("ScatterElements", x, places, updates, reduction="mean", opset=29), np.int8([100, -2, 9])),
        (
            op("ScatterND", np.float32(x), places[:, None], np.float32(updates), reduction="mean", opset=29),
            np.float32([301 / 3, -1.5, 9]),
        ),
    ]
    check_against(pairs, bind=True)


@pytest.mark.parametrize("mode", ["linear", "circular"])
def test_updating_a_cache(mode):
    cache, update = normal(2, 5, 7, 11), normal(2, 5, 3, 11)
    starts = ints(4, 0) if mode == "linear" else ints(6, 15)
    expected = cache.copy()
    for batch, start in enumerate(starts):
        expected[batch][:, (start + np.arange(3)) % 7] = update[batch]
    pairs = [(op("TensorScatter", cache, update, starts, mode=mode, opset=24), expected)]
    check_against(pairs, tolerance=0, bind=True, free=FREE)


def test_an_exported_head_split_leaves_only_its_transpose():
    case = graph(
        """
        leading = Shape <end = 2> (x)
        split = Concat <axis = 0> (leading, heads)
        by_head = Reshape(x, split)
        moved = Transpose <perm = [0, 1, 3, 2]> (by_head)
        joined = Concat <axis = 0> (leading, rest)
        y = Reshape(moved, joined)
        """,
        x=normal(5, 7, 12),
        heads=[-1, 4],
        rest=[-1],
    )
    summary = check(case.freed(FREE), tolerance=0).inspect()
    assert summary["outputs"][0]["shape"] == ["n5", "n7", 12]
    assert summary["kernel_calls"] == 1
