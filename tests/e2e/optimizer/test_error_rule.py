"""An output's error is bounded by the terms that it depends on, whatever else the tensor holds."""

import json
from pathlib import Path

import numpy as np
import pytest

from harness import (
    assert_close,
    booleans,
    check,
    compile_case,
    constant,
    graph,
    integers,
    normal,
    op,
    reference,
    together,
    uniform,
    weights,
)
from harness.exact import Exact
from optimizer.test_weights import FREE, NBits

on_each_target = pytest.mark.parametrize("target", ["llvm", "opencl"])
SAME = {"pads": [1, 1, 1, 1]}


def kernels():
    return json.loads(Path("model.json").read_text())["kernels"]


def spoiled_images(*shape):
    def with_pixels(value, *places, channel=3):
        x = normal(*shape)
        for y, column in places:
            x[-1, channel, y % shape[2], column % shape[3]] = value
        return x

    hole = uniform(*shape, low=500, high=4500)
    hole[..., 2:9, 1:6] = 0
    lone = np.zeros(shape, np.float32)
    lone[0, 1, 4, 5] = 7e4
    # An outlier at each place within a tile, and in the corners.
    outliers = [with_pixels(1e9, (y, y + 1), (-1 - y, 0)) for y in range(4)]
    non_finite = [with_pixels(value, (3, 4), (-1, -1)) for value in (np.nan, np.inf, 3e38)]
    return [*outliers, *non_finite, with_pixels(3e3, (2, 2)), hole, lone, normal(*shape) * np.float32(1e-33)]


@pytest.mark.parametrize(
    ("shape", "filters", "flags"),
    [
        ((2, 19, 23, 18), 37, ""),
        ((1, 256, 7, 7), 256, ""),  # small tiles, and panels that take turns
        ((1, 32, 30, 30), 32, "--weights f16"),
        ((1, 19, 23, 18), 37, "--target 'llvm -mcpu=x86-64-v2,x86-64-v3'"),
        ((1, 19, 23, 18), 37, "--checked"),
    ],
)
@pytest.mark.parametrize("is_free", [False, True])
def test_winograd_keeps_extreme_pixels_to_their_windows(shape, filters, flags, is_free):
    w = weights(filters, shape[1], 3, 3).array.astype(np.float16).astype(np.float32)
    case = op("Conv", normal(*shape), constant(w), **SAME)
    pair = compile_case(case.freed(shape[2:]) if is_free else case, flags)
    assert "winograd" in kernels()[0]
    for x in spoiled_images(*shape):
        Exact(case.fed(x0=x)).judge(pair.run({"x0": x}))


def test_winograd_weighs_channels_by_their_filters():
    """The first channel is huge and counts for nothing, so it must not hide the outlier of another."""
    w = weights(16, 16, 3, 3).array
    w[:, 0] *= 1e-9
    x = normal(1, 16, 20, 20)
    x[:, 0] *= 1e9
    x[0, 5, 9, 9] = 1e8
    case = op("Conv", x, constant(w), **SAME)
    Exact(case).judge(compile_case(case).run(case.inputs))
    assert "winograd" in kernels()[0]


@pytest.mark.parametrize("zeros", [np.s_[:8, 8:], np.s_[3, :, 2, 1:]], ids=["blocks", "taps"])
def test_filters_with_many_zeros_ignore_what_lies_under_them(zeros):
    w = weights(16, 16, 3, 3).array
    w[zeros] = 0
    x = normal(1, 16, 20, 20) * np.float32(1e3)
    x[:, :8, 5:15, 5:15] = 0
    x[:, :, 1:4, 2:4] = x[:, :, 1:3, 2:5] = 0
    case = op("Conv", x, constant(w), **SAME)
    Exact(case).judge(compile_case(case).run(case.inputs))


@on_each_target
@pytest.mark.parametrize("weight", [1.0, -3.0, 1 / 16])
def test_counts_of_a_mask_are_exact(weight, target):
    case = graph(
        "count = Conv<pads=[1, 1, 1, 1]>(mask, w)  other = Conv(mask, w)  share = Mul(other, factor)",
        mask=booleans(1, 16, 24, 24).astype(np.float32),
        w=constant(np.full((16, 16, 3, 3), weight, np.float32)),
        factor=1 / 144,
    )
    assert_close(compile_case(case, f"--target {target}").run(case.inputs), reference(case), 0)


def test_a_factor_is_not_folded_into_weights_that_it_would_overflow():
    x = uniform(1, 1, 4, 4) * np.float32(1e-30)
    check(graph("c = Conv(x, w)  y = Mul(c, factor)", x=x, w=[[[[1e30]]], [[[0.3]]]], factor=1e9))


def spoiled_rows(rows, depth):
    def with_elements(value, *steps):
        x = normal(1, rows, depth)
        x[0, -1, steps] = value
        return x

    lone = np.zeros((1, rows, depth), np.float32)
    lone[..., 7] = 0.3
    large = [with_elements(1e9, 5), with_elements(-1e6, 33, 34, 36), with_elements(3e4, depth - 1), lone]
    return [*large, with_elements(np.inf, 9), with_elements(np.nan, 9), with_elements(1e37, 2)]


def assert_within_terms(y, x, matrix):
    """A sum that is taken in another order errs by some last bits of the sum of its terms' magnitudes."""
    with np.errstate(invalid="ignore"):
        wanted, terms = x.astype(np.float64) @ matrix, np.abs(x.astype(np.float64)) @ np.abs(matrix)
    is_finite = np.isfinite(wanted)
    np.testing.assert_array_equal(y[~is_finite], wanted[~is_finite])
    np.testing.assert_array_less(np.abs(y[is_finite] - wanted[is_finite]), 6e-6 * terms[is_finite] + 1e-44)


@on_each_target
@pytest.mark.parametrize(
    ("bits", "block", "zeros"), [(4, 32, "none"), (4, 16, "packed"), (2, 32, "packed"), (8, 128, "packed")]
)
def test_quantized_weights_keep_extreme_activations_to_their_terms(bits, block, zeros, target):
    product = NBits(200, 150, bits, block, zeros)
    pair = compile_case(product.case().freed([FREE]), f"--target {target}")
    for rows in [1, 3, 7, 23]:
        for x in spoiled_rows(rows, 200):
            assert_within_terms(pair.run({"x0": x})["y0"], x, product.matrix)


@pytest.mark.parametrize("level", [0, 4])
def test_quantized_weights_keep_tiny_and_infinite_activations(level):
    product = NBits(64, 40, accuracy_level=level)
    product.operands[1] *= np.float32(2.0**120)
    pair = compile_case(product.case().freed([FREE]))
    for rows in [1, 7, 23]:
        x = normal(1, rows, 64) * np.float32(1e-37)
        assert_within_terms(pair.run({"x0": x})["y0"], x, product.matrix * 2.0**120)
        x[..., 3] = -np.inf
        assert_within_terms(pair.run({"x0": x})["y0"], x, product.matrix * 2.0**120)


@on_each_target
@pytest.mark.parametrize("flags", ["-O0", "-O3"])
def test_conv_transpose_multiplies_no_inserted_zeros(flags, target):
    def spotted(*shape):
        x = normal(*shape)
        x.flat[integers(2, low=0, high=x.size)] = [np.inf, np.nan]
        return x

    case = together(
        op("ConvTranspose", spotted(1, 2, 6, 7), weights(2, 9, 3, 3), weights(9), strides=[2, 2]),
        op("ConvTranspose", spotted(2, 4, 6, 7), weights(4, 3, 4, 6), strides=[2, 3], pads=[1, 0, 2, 1]),
        op("ConvTranspose", spotted(1, 4, 19), weights(4, 3, 2), strides=[5], group=2),
        op("ConvTranspose", spotted(1, 2, 5, 6), weights(2, 3, 2, 3), strides=[2, 4], dilations=[3, 2]),
        op("ConvTranspose", normal(1, 2, 5, 6), spotted(2, 5, 4, 4), strides=[2, 2]),
        op("ConvTranspose", normal(1, 2, 5, 6), constant(spotted(2, 5, 3, 3))),
    )
    Exact(case).judge(compile_case(case, f"{flags} --target {target}").run(case.inputs))


def nearly_flat(*shape):
    """Equal terms round the same way each time."""
    return np.where(uniform(*shape) > 1.9, np.float32(0.1), np.float32(0.7))


@on_each_target
@pytest.mark.parametrize("is_free", [False, True])
def test_long_sums_do_not_drift(is_free, target):
    image, column, ones = (
        nearly_flat(1, 1, 515, 513),
        nearly_flat(200_003, 9),
        np.ones((9, 1, 1, 1), np.float32),
    )
    rows, deep = nearly_flat(3, 100_001), np.full((100_001, 2), 0.3, np.float32)
    mean, product = image.mean(dtype=np.float64), rows.astype(np.float64) @ deep
    expectations = [
        (graph("c = Conv(x, w)  y = GlobalAveragePool(c)", x=image, w=constant(ones)), mean),
        (op("ReduceMean", image), mean),
        (op("AveragePool", image, kernel_shape=[515, 513]), mean),
        (op("Conv", image, constant(np.full_like(image, 2.0**-18))), mean * image.size * 2.0**-18),
        (op("ReduceSum", column, [0]), column.sum(0, np.float64, keepdims=True)),
        (op("MatMul", rows, deep), product),
        (op("MatMul", rows, constant(deep)), product),
    ]
    whole = together(*(case for case, _ in expectations))
    pair = compile_case(whole.freed([200_003, 3]) if is_free else whole, f"--target {target}")
    outputs = pair.run(whole.inputs)
    for output, (_, wanted) in zip(whole.model.graph.output, expectations, strict=True):
        np.testing.assert_allclose(outputs[output.name], wanted, 6e-6, err_msg=output.name)


@pytest.mark.parametrize("queries", [1, 40])
def test_attention_over_many_keys_does_not_drift(queries):
    values = nearly_flat(1, 60_001, 8)
    case = graph(
        "t = Transpose<perm=[0, 2, 1]>(k)  s = MatMul(q, t)  p = Softmax(s)  y = MatMul(p, v)",
        q=normal(1, queries, 8),
        k=np.zeros_like(values),
        v=values,
    )
    y = compile_case(case, "--target llvm").run(case.inputs)["y"]
    np.testing.assert_allclose(y, np.broadcast_to(values.mean(1, np.float64), y.shape), 6e-6)


@on_each_target
def test_a_long_sum_keeps_its_infinity(target):
    x = normal(3, 40_000)
    x[0, 5] = x[1, 5] = np.inf
    x[1, 30_000] = -np.inf
    check(op("ReduceSum", x, [1]), flags=f"--target {target}")


@on_each_target
def test_instance_norm_of_a_large_image(target):
    x = nearly_flat(1, 1, 1024, 1024) + np.float32(20)
    case = graph(
        "c = Conv(x, w)  y = InstanceNormalization(c, one, zero)",
        x=x,
        w=constant(np.ones((8, 1, 1, 1), np.float32)),
        one=[1.0] * 8,
        zero=[0.0] * 8,
    )
    wanted = (x - x.mean(dtype=np.float64)) / np.sqrt(x.var(dtype=np.float64) + 1e-5)
    y = compile_case(case, f"--target {target}").run(case.inputs)["y"]
    np.testing.assert_allclose(y, np.broadcast_to(wanted, y.shape), 3e-6)


@on_each_target
@pytest.mark.parametrize("flags", ["-O0", "-O3"])
def test_the_norm_of_a_flat_row_is_zero(flags, target):
    def flat(length):
        return np.repeat(uniform(50, 1, low=-1000, high=1000), length, 1)

    spelled_out = (
        "m = ReduceMean(x, last)  d = Sub(x, m)  q = Pow(d, two)  v = ReduceMean(q, last)"
        "  e = Add(v, epsilon)  s = Sqrt(e)  again = Sub(x, m)  y = Div(again, s)"
    )
    case = together(
        *(op("LayerNormalization", flat(n), weights(n), epsilon=1e-12) for n in [7, 384, 1001]),
        op("InstanceNormalization", flat(91).reshape(5, 10, 7, 13), weights(10), [0.0] * 10, epsilon=1e-12),
        graph(spelled_out, x=flat(301), last=[-1], two=2.0, epsilon=1e-12),
    )
    for y in compile_case(case, f"{flags} --target {target}").run(case.inputs).values():
        np.testing.assert_array_equal(y, 0)


def test_a_difference_from_an_infinite_mean_keeps_its_sign():
    x = normal(3, 40)
    x[1, 4] = np.inf
    check(graph("m = ReduceMean(x, last)  y = Sub(x, m)", x=x, last=[-1]))


@pytest.mark.parametrize("is_free", [False, True])
def test_a_convolution_needs_no_memory_for_what_its_window_skips(is_free):
    far = 100_000
    dilated = {"dilations": [far, far], "pads": [far] * 4}
    x = normal(1, 8, 5, 6)
    case = together(
        op("Conv", x, weights(9, 8, 3, 3), **dilated),
        op("Conv", x, weights(8, 1, 3, 3), group=8, **dilated),
        op("Conv", x, weights(9, 8, 3, 3), strides=[far, far], pads=[far] * 4),
        op("Conv", normal(1, 8, 5, 6, 4), weights(9, 8, 3, 3, 3), dilations=[far] * 3, pads=[far] * 6),
        graph(
            f"c = Conv(x, u)  y = Conv<group=16, dilations=[{far}, {far}], pads={[far] * 4}>(c, v)",
            x=x,
            u=weights(16, 8, 1, 1),
            v=weights(16, 1, 3, 3),
        ),
    )
    Exact(case).judge(compile_case(case.freed([5, 6]) if is_free else case).run(case.inputs))


def test_sparse_windows_of_bytes_and_floats():
    codes, filters = (
        integers(1, 8, 41, 37, low=0, high=255, dtype=np.uint8),
        integers(9, 8, 3, 3, dtype=np.int8),
    )
    windows = [
        {"dilations": [12, 1], "pads": [12, 1, 9, 1]},
        {"dilations": [2, 90], "pads": [2, 90, 2, 85]},
        {"strides": [7, 9], "pads": [1, 2, 0, 1]},
        {"dilations": [500, 500], "pads": [500] * 4},
    ]
    cases = [op("ConvInteger", codes, constant(filters), constant(3, np.uint8), **w) for w in windows]
    cases += [
        op("Conv", normal(2, 8, 41, 37), weights(8, 8 // g, 3, 3), group=g, **w)
        for w in windows
        for g in (1, 8)
    ]
    cases.append(op("Conv", normal(1, 8, 1500), weights(8, 1, 3), group=8, dilations=[700], pads=[1400, 0]))
    check(together(*cases), free=[41, 37, 1500])
