"""Normalisation, as single operators and as exporters spell it out."""

import pytest

from harness import check, constant, graph, normal, op, uniform, weights


def batch_norm(x):
    channels = x.shape[1]
    statistics = [weights(channels), constant(uniform(channels))]
    return op("BatchNormalization", x, weights(channels), weights(channels), *statistics, epsilon=1e-3)


@pytest.mark.parametrize(
    "case",
    [
        *(op("LayerNormalization", normal(5, n), weights(n), weights(n)) for n in [3, 16, 37, 771]),
        op("LayerNormalization", normal(2, 5, 37), normal(37), epsilon=0.1),
        op("LayerNormalization", normal(5, 3, 19), weights(3, 19), weights(3, 19), axis=1),
        op("LayerNormalization", normal(5, 37), weights(37), weights(37), outputs=3),
        batch_norm(normal(5, 19, 3, 7)),
        batch_norm(normal(5, 19)),
        op("InstanceNormalization", normal(5, 3, 7, 9), weights(3), weights(3)),
        op("GroupNormalization", normal(5, 12, 3, 7), weights(12), weights(12), num_groups=3),
        op("LpNormalization", normal(5, 37)),
    ],
)
def test_operators(case):
    check(case, free=[5])


SPELLED_OUT = """
    mean = ReduceMean <axes = [-1]> (x)
    centred = Sub(x, mean)
    squares = Pow(centred, two)
    variance = ReduceMean <axes = [-1]> (squares)
    padded = Add(variance, epsilon)
    deviation = Sqrt(padded)
    unit = Div(centred, deviation)
    scaled = Mul(unit, scale)
    y = Add(scaled, shift)
"""


def spelled_out(x, **options):
    width = x.shape[-1]
    values = {"x": x, "two": 2.0, "epsilon": 1e-12, "scale": weights(width), "shift": weights(width)}
    return graph(SPELLED_OUT, values, opset=13, **options)


def test_layer_norm_spelled_out():
    check(spelled_out(normal(2, 5, 37)), bind=True, free=[2, 5])


def test_layer_norm_whose_parts_are_outputs():
    check(spelled_out(normal(2, 5, 37), outputs=["y", "centred", "variance"]))


def test_a_large_mean_does_not_swamp_the_variance():
    """Rounding the mean costs about 1e-5 here; E[x^2] - E[x]^2 would cost about 1e-3."""
    check(spelled_out(100 + normal(5, 37)), tolerance=1e-4)


def test_residual_sum_is_normalised_and_kept():
    nodes = "s = Add(x, other)  y = LayerNormalization(s, scale, shift)"
    values = {"x": normal(13, 37), "other": normal(13, 37), "scale": weights(37), "shift": weights(37)}
    check(graph(nodes, values, outputs=["s", "y"]))
