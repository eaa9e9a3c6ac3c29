"""The templates for pooling, resizing and sampling, with sizes that fill several vectors and leave a rest."""

import re
from pathlib import Path

import numpy as np
import pytest

from harness import assert_close, compile_case, graph, integers, normal, op, reference, uniform, weights
from harness.sweeps import side_by_side


def check_template(name, cases, free, answer=reference, tolerance=1e-5):
    """Each of the cases must take the template."""
    case = side_by_side(cases)
    pair = compile_case(case.freed(free), "--dump-code loop")
    assert len(re.findall(rf"^kernel {name}", Path("model.loop").read_text(), re.MULTILINE)) >= len(cases)
    assert_close(pair.run(case.inputs), answer(case), tolerance)


def after_a_convolution(node, image, **operands):
    """`node` reads `c`, which has 19 channels and has them last."""
    return graph(f"c = Conv(x, w)  {node}", x=normal(*image), w=weights(19, image[1], 1, 1), **operands)


@pytest.mark.parametrize("free", [[], [37, 9001]])
def test_pooling(free):
    image = normal(2, 3, 11, 37)
    cases = [
        op("MaxPool", -abs(image), kernel_shape=[5, 11], pads=[4, 5, 1, 2], dilations=[2, 1]),
        op("AveragePool", image, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, ceil_mode=1),
        op("MaxPool", integers(2, 3, 11, 37, dtype=np.int8), kernel_shape=[2, 7], strides=[1, 6]),
        op("AveragePool", normal(1, 1, 9001), kernel_shape=[4], auto_pad="SAME_UPPER"),
        op("MaxPool", normal(1, 2, 4, 5, 37), kernel_shape=[2, 3, 3], pads=[1] * 6),
        # Both rows of this window are padding.
        op(
            "AveragePool",
            image[:, :, :1],
            kernel_shape=[2, 3],
            dilations=[2, 1],
            pads=[1] * 4,
            count_include_pad=1,
        ),
        after_a_convolution("y = MaxPool <kernel_shape = [5, 5], pads = [2, 2, 2, 2]> (c)", [1, 2, 7, 37]),
    ]
    check_template("filter", cases, free)


@pytest.mark.parametrize("free", [[], [37]])
def test_resizing(free):
    image = normal(1, 3, 11, 37)
    cases = [
        op("Resize", image, None, [1.0, 1.0, 2.0, 1.75]),
        op("Resize", image, None, None, [1, 3, 7, 83], mode="cubic"),
        op("Resize", normal(1, 3, 11, 150), None, None, [1, 3, 5, 21], mode="linear", antialias=1),
        op("Resize", normal(1, 11, 37, 3), None, [1.0, 2.0, 1.5, 1.0], mode="linear"),
        op("Resize", normal(1, 5, 37, 19), None, [1.0, 3.0, 3.0, 1.0], mode="cubic"),
    ]
    check_template("filter", cases, free)


def test_a_nan_reaches_only_the_windows_that_hold_it():
    x = normal(1, 2, 9, 37)
    x[0, 0, 4, 15], x[0, 1, 0, 36], x[0, 1, 8, 0] = np.nan, np.inf, -np.inf
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 5), axis=(2, 3))[:, :, :, ::2]
    cases = [op(name, x, kernel_shape=[3, 5], strides=[1, 2]) for name in ["MaxPool", "AveragePool"]]
    expected = {"0.y0": windows.max(axis=(-2, -1)), "1.y0": windows.mean(axis=(-2, -1))}
    check_template("filter", cases, [], answer=lambda _: expected)


@pytest.mark.parametrize("free", [[], [5, 13]])
def test_sampling(free):
    grid, features = uniform(2, 5, 15, 2, low=-1.3, high=1.3), normal(2, 19, 9, 13)
    # Inside, over an edge, wholly outside, far larger than the image, and a point.
    regions = np.float32([[2, 1, 11, 7], [-7, 3, 9, 30], [40, 40, 50, 50], [-31, -23, 50, 70], [4, 4, 4, 4]])
    images = np.array([0, 1, 1, 0, 1])
    bins = {"output_height": 3, "output_width": 7}
    cases = [
        op("GridSample", features, grid),
        op("GridSample", normal(2, 3, 9, 13), grid, mode="nearest", padding_mode="reflection"),
        after_a_convolution(
            "s = GridSample(c, g)  y = Conv(s, v)", [2, 2, 9, 13], g=grid, v=weights(2, 19, 1, 1)
        ),
        op("RoiAlign", features, regions, images, **bins),
        op("RoiAlign", features, regions, images, mode="max", sampling_ratio=1, **bins),
        op("MaxRoiPool", features, np.column_stack([np.float32(images), regions]), pooled_shape=[3, 7]),
    ]
    check_template("sample", cases, free, tolerance=1e-4)


def test_deformable_convolution_whose_groups_differ():
    x, offsets = normal(1, 12, 4, 5), 2 * normal(1, 24, 3, 4)
    case = op("DeformConv", x, weights(4, 6, 2, 2), offsets, group=2, offset_group=3)
    check_template("sample", [case], [])
