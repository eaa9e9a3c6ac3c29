"""Pooling windows."""

import numpy as np
import pytest

from harness import check, check_against, normal, op, uniform

WINDOWS = {
    "halving": ((2, 19, 9, 11), {"kernel_shape": [2, 2], "strides": [2, 2]}),
    "padded": ((1, 32, 13, 11), {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}),
    "uneven": ((1, 5, 9, 11), {"kernel_shape": [3, 2], "pads": [2, 0, 1, 1]}),
    "ceil_mode": ((1, 19, 10, 12), {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1}),
    "dilated": ((1, 19, 9, 11), {"kernel_shape": [2, 3], "dilations": [3, 2]}),
    "same": ((1, 5, 10, 11), {"kernel_shape": [3, 4], "strides": [2, 2], "auto_pad": "SAME_UPPER"}),
    "line": ((2, 19, 53), {"kernel_shape": [5], "strides": [3], "pads": [2, 1]}),
    "volume": ((1, 5, 5, 7, 9), {"kernel_shape": [2, 3, 3], "strides": [1, 2, 2], "pads": [0, 1, 1] * 2}),
}


@pytest.mark.parametrize("window", WINDOWS)
def test_max(window):
    shape, attributes = WINDOWS[window]
    # All negative, so that padding taken for zero would win.
    check(op("MaxPool", -uniform(*shape), **attributes), tolerance=0)


@pytest.mark.parametrize("window", WINDOWS)
def test_average(window):
    shape, attributes = WINDOWS[window]
    check(op("AveragePool", normal(*shape), **attributes), tolerance=1e-6)


@pytest.mark.parametrize("window", ["padded", "line"])
def test_average_that_counts_the_padding(window):
    shape, attributes = WINDOWS[window]
    check(op("AveragePool", normal(*shape), count_include_pad=1, **attributes), tolerance=1e-6, bind=True)


def test_average_that_counts_uneven_padding():
    # ONNX Runtime leaves the bottom row of padding out of the count.
    shape, attributes = WINDOWS["uneven"]
    x = normal(*shape)
    padded = np.pad(x, [(0, 0), (0, 0), (2, 1), (0, 1)])
    expected = np.lib.stride_tricks.sliding_window_view(padded, (3, 2), axis=(2, 3)).mean(axis=(-2, -1))
    case = op("AveragePool", x, count_include_pad=1, **attributes)
    check_against([(case, expected)], tolerance=1e-6, bind=True)


@pytest.mark.parametrize("name", ["GlobalAveragePool", "GlobalMaxPool"])
@pytest.mark.parametrize("shape", [(2, 19, 7, 5), (1, 3, 37), (1, 35, 1, 1)], ids=str)
def test_global(name, shape):
    check(op(name, normal(*shape)), free=[2, 7, 5, 37])
