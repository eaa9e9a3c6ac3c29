"""Convolutions, on channel counts and map sizes that fill no tile."""

import pytest

from harness import check, graph, normal, op, uniform, weights


def conv(shape, filters, kernel, group=1, **attributes):
    w = weights(filters, shape[1] // group, *kernel)
    return op("Conv", normal(*shape), w, weights(filters), group=group, **attributes)


def named(**cases):
    return [pytest.param(case, id=name) for name, case in cases.items()]


@pytest.mark.parametrize(
    "case",
    named(
        first_layer=conv((1, 3, 37, 29), 24, (7, 7), strides=[2, 2], pads=[3] * 4),
        patches=conv((1, 3, 20, 28), 19, (4, 4), strides=[4, 4]),
        pointwise=conv((2, 19, 7, 11), 37, (1, 1)),
        pointwise_strided=conv((1, 32, 9, 11), 48, (1, 1), strides=[2, 2]),
        pointwise_padded=conv((1, 5, 3, 4), 17, (1, 1), pads=[1, 2, 0, 1]),
        one_pixel=conv((1, 37, 1, 1), 19, (3, 3), pads=[1] * 4),
        one_filter=conv((1, 17, 9, 11), 1, (3, 3)),
        one_channel=conv((3, 1, 9, 11), 6, (5, 5)),
        unpadded=conv((1, 19, 9, 11), 21, (3, 3)),
        padded=conv((2, 19, 13, 11), 35, (3, 3), pads=[1] * 4),
        whole_vectors=conv((1, 64, 14, 14), 64, (3, 3), pads=[1] * 4),
        uneven_pads=conv((1, 5, 9, 11), 17, (3, 3), pads=[0, 2, 1, 0]),
        pads_wider_than_the_kernel=conv((1, 5, 3, 4), 17, (2, 2), pads=[3] * 4),
        strided=conv((1, 19, 14, 17), 21, (3, 3), strides=[2, 3], pads=[1] * 4),
        dilated=conv((1, 19, 13, 17), 21, (3, 3), dilations=[2, 3], pads=[2, 3, 2, 3]),
        oblong=conv((1, 19, 9, 11), 21, (1, 7), pads=[0, 3, 0, 3]),
        same_upper=conv((1, 5, 10, 11), 17, (3, 4), strides=[2, 2], auto_pad="SAME_UPPER"),
        same_lower=conv((1, 5, 10, 11), 17, (3, 4), strides=[2, 2], auto_pad="SAME_LOWER"),
        valid=conv((1, 5, 10, 11), 17, (3, 4), auto_pad="VALID"),
        line=conv((2, 19, 53), 21, (5,), strides=[2], pads=[2, 1]),
        line_dilated=conv((1, 19, 53), 21, (3,), dilations=[4], pads=[8, 0]),
        volume=conv((1, 5, 5, 7, 9), 17, (3, 2, 3), strides=[1, 2, 1], pads=[1, 0, 1, 1, 1, 1]),
        no_bias=op("Conv", normal(1, 5, 9, 11), weights(17, 5, 3, 3)),
        weights_as_inputs=op("Conv", normal(1, 5, 9, 11), normal(17, 5, 3, 3), normal(17)),
    ),
)
def test_dense(case):
    check(case)


@pytest.mark.parametrize(
    "case",
    named(
        narrow_groups=conv((2, 15, 9, 11), 21, (3, 3), group=3, pads=[1] * 4),
        vector_groups=conv((1, 32, 9, 11), 32, (3, 3), group=4, strides=[2, 2], pads=[1] * 4),
        wide_groups=conv((1, 38, 5, 7), 70, (1, 1), group=2),
        depthwise=conv((2, 19, 13, 11), 19, (3, 3), group=19, pads=[1] * 4),
        depthwise_strided=conv((1, 48, 14, 15), 48, (5, 5), group=48, strides=[2, 2], pads=[2] * 4),
        depthwise_dilated=conv((1, 19, 13, 11), 19, (3, 3), group=19, dilations=[2, 2], pads=[2] * 4),
        depthwise_wider_than_the_map=conv((1, 35, 3, 5), 35, (7, 7), group=35, pads=[3] * 4),
        depthwise_multiplied=conv((1, 7, 9, 11), 21, (3, 3), group=7),
        depthwise_line=conv((1, 19, 53), 19, (9,), group=19, pads=[4, 4]),
        depthwise_volume=conv((1, 11, 4, 5, 7), 11, (3, 3, 3), group=11, pads=[1] * 6),
    ),
)
def test_grouped(case):
    check(case)


@pytest.mark.parametrize("group", [1, 5])
def test_bound_inputs_and_free_sizes(group):
    case = conv((2, 5, 13, 11), 5, (3, 3), group=group, strides=[2, 1], pads=[1] * 4)
    check(case, bind=True, free=[2, 13, 11])


EPILOGUES = {
    "relu": "y = Relu(c)",
    "relu6": "y = Clip(c, zero, six)",
    "silu": "gate = Sigmoid(c)  y = Mul(c, gate)",
    "residual": "s = Add(c, x)  y = Relu(s)",
    "batch_norm": "n = BatchNormalization(c, scale, b, b, variance)  y = HardSwish(n)",
}


@pytest.mark.parametrize("epilogue", EPILOGUES)
@pytest.mark.parametrize("group", [1, 19], ids=["dense", "depthwise"])
def test_epilogues(group, epilogue):
    case = graph(
        f"c = Conv <group = {group}, pads = [1, 1, 1, 1]> (x, w, b)  {EPILOGUES[epilogue]}",
        x=3 * normal(1, 19, 9, 11),
        w=weights(19, 19 // group, 3, 3),
        b=weights(19),
        scale=weights(19),
        variance=uniform(19).tolist(),
        zero=0.0,
        six=6.0,
    )
    check(case)


def test_padding_is_added_after_the_work_before_it():
    """Sigmoid(0) is not 0, so a fused prologue must leave the padding alone."""
    nodes = "s = Sigmoid(x)  y = Conv <pads = [1, 1, 1, 1]> (s, w)"
    check(graph(nodes, x=normal(1, 5, 9, 11), w=weights(17, 5, 3, 3)))


@pytest.mark.parametrize("value", [0.0, 1.5])
def test_an_explicit_pad(value):
    nodes = "p = Pad(x, pads, value)  y = Conv <strides = [2, 2]> (p, w)"
    pads = [0, 0, 0, 1, 0, 0, 1, 2]
    check(graph(nodes, x=normal(1, 5, 10, 11), w=weights(17, 5, 3, 3), pads=pads, value=value))
