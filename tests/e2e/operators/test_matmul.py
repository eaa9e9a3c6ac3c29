"""Matrix products. The sizes fall on, under and over the edges of register tiles."""

import numpy as np
import pytest

from harness import check, graph, integers, normal, op, weights


@pytest.mark.parametrize("right", [weights, normal], ids=["packed", "input"])
@pytest.mark.parametrize(
    ("rows", "depth", "columns"),
    [
        (1, 1, 1),
        (1, 67, 131),
        (5, 3, 1),
        (6, 16, 16),
        (7, 13, 17),
        (13, 1, 33),
        (23, 771, 15),
        (97, 129, 203),
    ],
)
def test_sizes(rows, depth, columns, right):
    check(op("MatMul", normal(rows, depth), right(depth, columns)), free=[rows])


@pytest.mark.parametrize(
    "case",
    [
        op("MatMul", normal(19), normal(19)),
        op("MatMul", normal(19), weights(3, 19, 5)),
        op("MatMul", normal(3, 5, 19), weights(19)),
        op("MatMul", normal(3, 5, 19), weights(19, 21)),
        op("MatMul", weights(5, 19), normal(3, 19, 21)),
        op("MatMul", normal(2, 3, 7, 19), normal(2, 3, 19, 21)),
        op("MatMul", normal(2, 1, 7, 19), normal(3, 19, 21)),
        op("MatMul", normal(5, 0), normal(0, 7)),
        op("MatMul", normal(0, 5), weights(5, 7)),
        op("MatMul", integers(5, 19), integers(19, 21)),
        op("MatMul", normal(5, 19, dtype=np.float64), weights(19, 21, dtype=np.float64)),
    ],
)
def test_ranks_batches_and_types(case):
    check(case, bind=True)


@pytest.mark.parametrize(
    "case",
    [
        op("Gemm", normal(7, 19), weights(19, 21)),
        op("Gemm", normal(7, 19), weights(21, 19), weights(21), transB=1),
        op("Gemm", normal(19, 7), weights(19, 21), normal(7, 1), transA=1, alpha=0.5),
        op("Gemm", normal(19, 7), normal(21, 19), normal(7, 21), transA=1, transB=1, beta=-2.0),
        op("Gemm", normal(1, 19), weights(19, 21), 3.0, alpha=2.0, beta=0.25),
    ],
)
def test_gemm(case):
    check(case)


EPILOGUES = {
    "relu": "y = Relu(s)",
    "tanh": "y = Tanh(s)",
    "gelu": "y = Gelu(s)",
    "silu": "gate = Sigmoid(s)  y = Mul(s, gate)",
    "residual": "y = Add(s, other)",
}


@pytest.mark.parametrize("epilogue", EPILOGUES)
def test_an_epilogue_joins_the_kernel(epilogue):
    case = graph(
        f"p = MatMul(x, w)  s = Add(p, b)  {EPILOGUES[epilogue]}",
        x=normal(13, 29),
        w=weights(29, 37),
        b=weights(37),
        other=normal(13, 37),
    )
    assert check(case, free=[13]).inspect()["kernel_calls"] == 1


def test_the_product_is_an_output_too():
    check(graph("p = MatMul(x, w)  y = Relu(p)", x=normal(13, 29), w=weights(29, 37), outputs=["p", "y"]))


def test_transposes_on_every_side():
    nodes = "a = Transpose(x)  b = Transpose(z)  p = MatMul(a, b)  y = Transpose(p)"
    check(graph(nodes, x=normal(29, 13), z=normal(37, 29)))


def test_one_weight_serves_two_layouts():
    nodes = "hidden = MatMul(x, w)  y = Gemm <transB = 1> (hidden, w)"
    check(graph(nodes, x=normal(13, 29), w=weights(29, 37)))
