"""Depthwise convolutions, and what shares their kernels, against the plain loops."""

import numpy as np

from harness import assert_close, compile_case, constant, graph, integers, normal, op, together, weights
from optimizer.test_fast_paths import FOUR_LANES, TOLERANCE, plain_outputs, templates_called


def depthwise(image, taps, right=weights, **attributes):
    return op("Conv", normal(*image), right(image[1], 1, *taps), group=image[1], **attributes)


def integer_depthwise(image, taps, **attributes):
    x = integers(*image, low=0, high=255).astype(np.uint8)
    w = integers(image[1], 1, *taps, low=-128, high=127).astype(np.int8)
    return op("ConvInteger", x, constant(w), constant(77, np.uint8), group=image[1], **attributes)


def block(image, channels, side, stride, tail, first_side=1):
    """`tail` follows the depthwise convolution's result, d."""
    return graph(
        f"""a = Conv <pads = {[first_side // 2] * 4}> (x, u, b)  s = Sigmoid(a)  e = Mul(a, s)
            d = Conv <group = {channels}, strides = {[stride] * 2}, pads = {[side // 2] * 4}> (e, v)
            {tail}""",
        {"q": weights(5, channels, 1, 1), "r": weights(channels, 5, 1, 1)} if "q" in tail else {},
        x=normal(*image),
        u=weights(channels, image[1], first_side, first_side),
        b=weights(channels),
        v=weights(channels, 1, side, side),
        w=weights(image[1], channels, 1, 1),
    )


def check(case, free, templates):
    expected = plain_outputs(case)
    for variant, flags in [(case, "--checked"), (case.freed(free), FOUR_LANES)]:
        pair = compile_case(variant, flags)
        assert [name for name in templates_called(pair) if name in templates] == templates
        outputs = pair.run(case.inputs, "--threads 3")
        assert_close(outputs, expected, TOLERANCE, flags)
        assert_close(pair.run(case.inputs, "--threads 1"), outputs, 0, flags)


def test_wide_windows_leave_out_their_padding():
    cases = [
        depthwise([2, 19, 7, 7], [7, 7], pads=[3] * 4),
        depthwise([1, 9, 5, 17], [3, 11], strides=[1, 2], pads=[1, 6, 2, 4]),
        depthwise([1, 9, 17], [41], pads=[20, 20]),
        depthwise([2, 75, 17, 7], [3, 3], dilations=[12, 5], pads=[12, 5, 12, 5]),
        depthwise([1, 9, 17], [3], normal, dilations=[9], pads=[9, 9]),
        integer_depthwise([1, 19, 2, 7, 5], [3, 5, 3], pads=[1, 2, 1] * 2),
        integer_depthwise([1, 19, 17], [3], dilations=[9], pads=[9, 9]),
    ]
    check(together(*cases), [2, 7, 17], ["depthwise"] * len(cases))


def test_a_large_block_takes_its_projection_or_its_stem():
    case = together(
        block([2, 5, 53, 55], 19, 3, 1, "p = Conv(d, w)  y = Add(p, x)"),
        block([1, 3, 53, 58], 35, 5, 2, "y = Conv(d, w)", first_side=3),
        graph(
            "d = Conv <group = 9, pads = [0, 1, 2, 1]> (x, v)  r = Relu(d)  y = Conv(r, w)",
            x=normal(1, 9, 53, 55),
            v=weights(9, 1, 3, 3),
            w=weights(27, 9, 1, 1),
        ),
    )
    check(case, [2, 53, 55, 58], ["inverted_residual", "inverted_residual", "separable"])


def test_squeeze_and_excite_reads_the_image_once():
    excite = """m = GlobalAveragePool(d)  h = Conv(m, q)  i = Conv(h, r)  g = Sigmoid(i)  t = Mul(g, d)
                y = Conv(t, w)"""
    case = block([2, 5, 23, 29], 19, 3, 1, excite)
    check(case, [2, 23, 29], ["expanded_depthwise", "reduce", "pointwise", "pointwise", "pointwise"])


def test_silu_is_accurate_over_its_whole_range():
    x = np.concatenate(
        [np.linspace(-20, 20, 4001), [-80, -90, 90, 3e38, -3e38, 1e-30, np.inf, np.nan, -np.nan]]
    )
    case = graph("s = Sigmoid(x)  y = Mul(s, x)", x=x.astype(np.float32))
    x = case.inputs["x"].astype(np.float64)
    expected = x * np.exp(-np.logaddexp(0, -x, where=~np.isnan(x), out=x.copy()))
    np.testing.assert_allclose(compile_case(case).run(case.inputs)["y"], expected, rtol=1e-6, atol=1e-35)
