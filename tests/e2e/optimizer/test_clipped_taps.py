"""Convolutions that leave out the taps in their padding, against the plain loops."""

import json
from pathlib import Path

import numpy as np

from harness import assert_close, compile_case, constant, graph, integers, normal, op, together, weights

FOUR_LANES = "--target 'llvm -mcpu=x86-64-v2'"


def window(taps, dilations, **attributes):
    pads = [(count - 1) * dilation // 2 for count, dilation in zip(taps, dilations, strict=True)]
    return {"dilations": dilations, "pads": pads * 2} | attributes


def conv(image, filters, taps, dilations, group=1, **attributes):
    w = weights(filters, image[1] // group, *taps)
    return op(
        "Conv", normal(*image), w, weights(filters), group=group, **window(taps, dilations, **attributes)
    )


def integer_conv(image, filters, taps, dilations, zero, group=1):
    x = integers(*image, low=0, high=255).astype(np.uint8)
    w = np.clip(normal(filters, image[1] // group, *taps) * 30, -128, 127).astype(np.int8)
    return op("ConvInteger", x, constant(w), constant(zero, np.uint8), group=group, **window(taps, dilations))


def after_pointwise(image, channels, filters, settings):
    """The first convolution leaves the channels last."""
    return graph(
        f"a = Conv(x, u)  y = Conv <{settings}> (a, w)",
        x=normal(*image),
        u=weights(channels, image[1], 1, 1),
        w=weights(filters, channels, 3, 3),
    )


def test_each_tap_is_clipped_to_the_input():
    case = together(
        conv([2, 67, 19, 17], 35, [3, 3], [12, 9]),
        conv([1, 768, 7, 5], 19, [3, 3], [6, 6]),
        conv([1, 134, 19, 5], 18, [2, 3], [14, 4], group=2, strides=[2, 1]),
        conv([1, 130, 2, 19, 17], 17, [3, 3, 1], [8, 9, 1]),
        after_pointwise([1, 3, 19, 300], 70, 33, "dilations = [13, 2], pads = [13, 0, 14, 5]"),
        op("ConvTranspose", normal(1, 96, 3), weights(96, 70, 8), strides=[2]),
        integer_conv([2, 261, 7, 17], 48, [3, 3], [12, 12], zero=77),
        integer_conv([1, 2560, 5], 34, [3], [6], zero=0, group=2),
    )
    expected = compile_case(case, "-O0", "plain").run(case.inputs)
    for variant, flags in [(case, "--checked"), (case.freed([2, 7, 17, 19]), FOUR_LANES)]:
        pair = compile_case(variant, f"{flags} --disabled-pass winograd --dump-code loop")
        assert Path("model.loop").read_text().count("scratch sources") == 8
        assert_close(pair.run(case.inputs, "--threads 2"), expected, 2e-5, flags)


def test_taps_that_never_lie_inside_have_no_weights():
    compile_case(conv([1, 128, 9, 9], 128, [3, 3], [12, 12]))
    assert json.loads(Path("model.json").read_text())["weight_bytes"] < 2 * 128 * 128 * 4


def test_an_infinite_weight_makes_nan_of_the_padding():
    """As in the specification, whose padding is zeros."""
    cases = []
    for group, dilation in [(1, 12), (32, 12), (32, 1)]:
        w = normal(32, 32 // group, 5, 5)
        w[3, 0, 0, 0] = np.inf
        cases.append(
            op("Conv", normal(1, 32, 5, 5), constant(w), group=group, **window([5, 5], [dilation] * 2))
        )
    case = together(*cases)
    for y in compile_case(case).run(case.inputs).values():
        assert np.isnan(y[0, 3, :2]).all()
        assert np.isfinite(np.delete(y, 3, axis=1)).all()
