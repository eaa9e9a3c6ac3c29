"""Reductions, and softmax."""

import numpy as np
import pytest

from harness import check, graph, integers, normal, op, uniform


@pytest.mark.parametrize(
    "kind", ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]
)
@pytest.mark.parametrize("axis", [1, -1])
def test_each_kind(kind, axis):
    check(op(f"Reduce{kind}", uniform(3, 5, 37), [axis]), bind=axis == 1)


@pytest.mark.parametrize(
    "case",
    [
        op("ReduceSum", normal(3, 5, 37)),
        op("ReduceSum", normal(3, 5, 37), [0, 2], keepdims=0),
        op("ReduceSum", normal(3, 1, 37), [1]),
        op("ReduceSum", normal(3, 0, 5), [1]),
        op("ReduceSum", normal(3, 37), noop_with_empty_axes=1),
        op("ReduceSum", integers(3, 37), [1]),
        op("ReduceMean", normal(2, 19, 7, 5), [2, 3], keepdims=0),
        op("ReduceMean", normal(3, 5, 37), opset=13, axes=[-1]),
        op("ReduceMean", normal(131, 517), [0]),
        op("ReduceMax", -uniform(131, 517), [1]),
    ],
)
def test_axes(case):
    check(case, free=True)


@pytest.mark.parametrize("name", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize(("axis", "last"), [(0, 0), (1, 0), (1, 1)])
def test_position_of_the_extreme_among_ties(name, axis, last):
    x = integers(11, 37, low=0, high=4).astype(np.float32)
    check(op(name, x, axis=axis, select_last_index=last, keepdims=axis))


def test_work_before_and_after_a_reduction():
    mean_pooling = """
        kept = Mul(x, mask)
        total = ReduceSum(kept, axes)
        count = ReduceSum(mask, axes)
        y = Div(total, count)
    """
    check(graph(mean_pooling, x=normal(2, 13, 37), mask=uniform(2, 13, 1), axes=[1]), free=[2, 13])


@pytest.mark.parametrize(
    "case",
    [
        *(op("Softmax", 3 * normal(5, width)) for width in [1, 7, 16, 37, 1001]),
        op("Softmax", normal(2, 5, 19), axis=1),
        op("Softmax", normal(5, 3, 19), axis=0),
        op("Softmax", normal(2, 5, 19), opset=11),  # over all axes from the second on
        op("Softmax", 1000 + normal(5, 37)),
        op("Softmax", normal(5, 37) - 1000),
        op("LogSoftmax", 3 * normal(5, 37)),
    ],
)
def test_softmax(case):
    check(case, free=[5])


@pytest.mark.parametrize("masked", [-np.inf, np.finfo(np.float32).min])
def test_softmax_gives_masked_positions_nothing(masked):
    mask = np.where(np.arange(37) % 3 == 0, masked, 0).astype(np.float32)
    case = graph("s = Add(x, mask)  y = Softmax(s)", x=normal(5, 37), mask=mask)
    assert np.all(check(case).run(case.inputs)["y"][:, ::3] < np.finfo(np.float32).tiny)
