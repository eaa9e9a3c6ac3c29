"""Normalisation, as single operators and as exporters spell it out."""

import numpy as np
import pytest

from harness import check, constant, graph, normal, op, uniform, weights
from harness.sweeps import side_by_side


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


def test_other_normalisations():
    x = normal(5, 6, 3, 7)
    cases = [
        op("LpNormalization", x * np.float32([0, 1, 1])[:, None], axis=1, p=1),
        op("MeanVarianceNormalization", x, axes=[1, 3]),
        op("LRN", x, size=5, alpha=0.3, beta=0.6, bias=2.0),
    ]
    check(side_by_side(cases), bind=True, free=[5, 6, 7])
    check(op("RMSNormalization", x, weights(3, 7), axis=2, opset=23), bind=True, free=[5, 7])


def test_halves_keep_their_statistics_in_float32():
    x, scale = 300 * normal(5, 37, dtype=np.float16), weights(37, dtype=np.float16)
    check(op("LayerNormalization", x, scale, scale, outputs=3), tolerance=1e-3, bind=True)


def test_group_norm_had_a_scale_for_each_group():
    check(op("GroupNormalization", normal(5, 12, 7), weights(3), weights(3), num_groups=3, opset=18))


def test_batch_norm_for_each_position():
    parameters = [uniform(3, 7) for _ in range(4)]
    check(op("BatchNormalization", normal(5, 3, 7), *parameters, spatial=0, opset=7))


def test_batch_norm_in_training():
    parameters = [uniform(3) for _ in range(4)]
    case = op("BatchNormalization", normal(5, 3, 7), *parameters, outputs=3, training_mode=1, momentum=0.8)
    check(case, bind=True, free=[5])


@pytest.mark.parametrize(
    "nodes",
    [
        """c = Conv(x, w)  y = BatchNormalization(c, s, b, m, v)
        d = Conv(x, w)  z = BatchNormalization(d, b, s, m, v)""",
        "c = Conv(x, w, b)  y = BatchNormalization(c, s, b, m, v)  z = Relu(c)",
        "c = Conv(x, w)  y = BatchNormalization(c, s, b, m, v)  z = Mul(w, fed)",
        "c = Conv(x, w)  y = BatchNormalization(c, fed, b, m, v)",
        "n = BatchNormalization(x, s, b, m, v)  y = Conv <pads = [1, 1, 1, 1]> (n, w)",
        "c = Conv(x, w)  y, p, q = BatchNormalization <training_mode = 1> (c, s, b, m, v)",
        "c = ConvTranspose <strides = [2, 2]> (x, w)  y = BatchNormalization <epsilon = 0.5> (c, s, b, m, v)",
    ],
    ids=[
        "shared_weight",
        "other_user",
        "weight_used",
        "fed_scale",
        "before_padding",
        "training",
        "transposed",
    ],
)
def test_batch_norm_folds_only_where_it_may(nodes):
    parameters = {"s": weights(3), "b": weights(3), "m": weights(3), "v": constant(uniform(3))}
    check(graph(nodes, parameters, x=normal(2, 3, 5, 7), w=weights(3, 3, 3, 3), fed=normal(3)), bind=True)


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
