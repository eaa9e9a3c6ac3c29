"""Operators that sort, or whose outputs have sizes that depend on the data."""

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


def with_ties(*shape):
    return integers(*shape, low=-2, high=3).astype(np.float32)


def test_top_k_keeps_ties_in_order():
    cases = [
        op("TopK", with_ties(5, 37, 7), np.int64([k]), axis=axis, largest=largest, outputs=2)
        for k, axis, largest in [(1, -1, 1), (5, 0, 0), (19, 1, 1), (37, 1, 0), (0, 2, 1)]
    ]
    check(together(*cases, op("TopK", integers(5003), [300], outputs=2)), tolerance=0, bind=True, free=True)


def test_top_k_ranks_nan_above_infinity():
    x = np.float32([1, np.nan, np.inf, -np.inf, np.nan, 2])
    order = np.int64([1, 4, 2, 5, 0, 3])
    check(op("TopK", x, [6], outputs=2), expected={"y0": x[order], "y1": order}, bind=True)


def test_non_zero_and_compress():
    cases = [
        op("NonZero", with_ties(5, 7, 3)),
        op("NonZero", np.zeros((5, 7), bool)),
        op("NonZero", np.float32([0, np.nan, -0.0, np.inf])),
        op("NonZero", normal(0, 7)),
        op("Compress", normal(5, 7), booleans(7), axis=-1),
        op("Compress", normal(5, 7), booleans(3), axis=0),
        op("Compress", integers(5, 7), booleans(19)),
        op("Compress", normal(5, 7), np.zeros(5, bool), axis=0),
    ]
    check(together(*cases), tolerance=0, bind=True, free=True)


def test_a_scalar_has_positions_of_no_indices():
    check_against([(op("NonZero", np.float32(2)), np.zeros((0, 1), np.int64))], bind=True)


@pytest.mark.parametrize("is_sorted", [0, 1])
def test_unique(is_sorted):
    cases = [
        op("Unique", with_ties(5, 7), sorted=is_sorted, outputs=4),
        op("Unique", integers(1001, low=-300, high=300), sorted=is_sorted, outputs=4),
        op("Unique", integers(2, 37, 2, low=0, high=2, dtype=np.int8), axis=-2, sorted=is_sorted, outputs=4),
        op("Unique", normal(1), sorted=is_sorted, outputs=4),
    ]
    check(together(*cases), tolerance=0, bind=True, free=True)


@pytest.mark.parametrize("center_point_box", [0, 1])
def test_non_max_suppression(center_point_box):
    boxes, scores = uniform(2, 61, 4, low=0), uniform(2, 3, 61, low=0, high=1).round(1)
    boxes[:, ::9] = 0
    limits = [
        (np.int64([7]), np.float32([0.3]), np.float32([0.5])),
        (np.int64([np.iinfo(np.int64).max]), np.float32([0.5])),
        (np.int64([7]), np.float32([0.3]), np.float32([2])),
        (np.int64([7]),),
        (),
    ]
    cases = [
        op("NonMaxSuppression", boxes, scores, *more, center_point_box=center_point_box) for more in limits
    ]
    check(together(*cases), tolerance=0, bind=True, free=[2, 3, 61])


def test_work_goes_on_with_what_was_selected():
    case = graph(
        """
        chosen = Greater(scores, zero)
        columns = NonZero(chosen)
        places = Transpose(columns)
        rows = GatherND(x, places)
        y = MatMul(rows, w)
        total = ReduceSum(y)
        """,
        scores=normal(37),
        x=normal(37, 11),
        w=normal(11, 19),
        zero=0.0,
        outputs=["y", "total"],
    )
    pair = check(case)
    for scores in [uniform(37), -uniform(37)]:
        other = case.fed(scores=scores)
        assert_close(pair.run(other.inputs), reference(other))
