"""Arithmetic and activations where they are easy to get wrong: signs, wide integers, NaN and old opsets."""

import math

import numpy as np
import pytest

from harness import (
    booleans,
    check,
    check_against,
    compile_case,
    constant,
    integers,
    normal,
    op,
    together,
    uniform,
)

INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
SPECIALS = np.resize(np.float32([np.nan, np.inf, -np.inf, 0.0, -0.0, 1.5, -1.5]), 37)


def any_values(dtype, count=37):
    limits = np.iinfo(dtype)
    return integers(count, low=limits.min, high=limits.max, dtype=dtype)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_division_is_exact_for_every_sign(dtype):
    a, b = any_values(dtype), any_values(dtype) // dtype(50) | dtype(3)
    a[a == np.iinfo(dtype).min] = 0
    truncated = (a - np.fmod(a, b)) // b
    pairs = [
        (op("Div", a, b), truncated),
        (op("Div", a, constant(b[0])), (a - np.fmod(a, b[0])) // b[0]),
        (op("Mod", a, b), a % b),
        (op("Mod", a, b, fmod=1), np.fmod(a, b)),
    ]
    check_against(pairs, bind=True)


def test_division_at_the_ends_of_each_type_and_the_quotient_that_wraps():
    pairs = []
    for dtype in INTEGERS:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        ends = [n for n in (low, low + 1, -3, -1, 1, 3, high // 3, high - 1, high) if low <= n and n != 0]
        a, b = np.meshgrid(np.array(ends, dtype), np.array(ends, dtype))
        with np.errstate(over="ignore"):
            pairs += [(op("Div", a, b), (a - np.fmod(a, b)) // b), (op("Mod", a, b), a % b)]
    check_against(pairs, tolerance=0, bind=True)


def test_huge_angles_among_moderate_ones():
    pairs = []
    for dtype in np.float32, np.float64:
        x = np.resize(np.array([0.5, 1e6, -3e6, 1e22, -2.5, np.inf, 3e38, np.nan, 0, 7, 355], dtype), 37)
        with np.errstate(invalid="ignore"):
            pairs += [(op(name, x), getattr(np, name.lower())(x)) for name in ["Sin", "Cos", "Tan"]]
    check_against(pairs, bind=True)


def test_float_remainders():
    a, b = np.meshgrid(SPECIALS[:7], np.float32([np.inf, -np.inf, np.nan, 0, 0.4, -0.4]))
    with np.errstate(invalid="ignore"):
        pairs = [(op("Mod", a, b, opset=28), a % b), (op("Mod", a, b, opset=28, fmod=1), np.fmod(a, b))]
    check_against(pairs, bind=True)


def test_integer_powers_are_exact():
    base = np.int64([3, -3, 7, 2, -2, 0, 0, 1, -1, -1, 5])
    exponent = np.int64([39, 39, 22, 62, 63, 0, 100, -5, 1001, -4, -1])
    exact = np.int64([3**39, -(3**39), 7**22, 2**62, -(2**63), 1, 0, 1, -1, 1, 0])
    pairs = [(op("Pow", base, exponent), exact), (op("Pow", base, 3), base**3)]
    check_against(pairs, bind=True)


def test_constant_powers_mean_what_pow_does():
    with np.errstate(all="ignore"):
        exponents = [0, 1, 2, 3, 8, 9, -1, -3, 0.5, -0.5, 1.5]
        pairs = [(op("Pow", SPECIALS, float(n)), SPECIALS ** np.full(37, n, np.float32)) for n in exponents]
    check_against(pairs, bind=True)


def test_powers_of_mixed_types():
    cases = [
        op("Pow", uniform(19), integers(19, low=-3, high=4)),
        op("Pow", uniform(19), uniform(19, dtype=np.float64)),
        op("Pow", integers(19, low=1, dtype=np.int32), uniform(19)),
    ]
    check(together(*cases), bind=True)


def test_a_half_exponent_leaves_the_type_of_the_base():
    x = uniform(19)
    check_against([(op("Pow", x, np.float16(3)), x**3)])


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.uint8, np.uint32])
def test_shifts_by_any_amount(dtype):
    x, amount = any_values(dtype), integers(37, low=-3, high=70).astype(dtype)
    pairs = [
        (op("BitShift", x, amount, direction="LEFT", opset=28), x << amount),
        (op("BitShift", x, amount, direction="RIGHT", opset=28), x >> amount),
    ]
    check_against(pairs, bind=True)


def test_casts_between_all_types():
    types = [np.bool_, np.int8, np.uint16, np.int32, np.uint64, np.float16, np.float32, np.float64]
    values = np.abs(40 * normal(19)).clip(0, 127) * booleans(19)
    cases = [op("CastLike", values.astype(a), constant(0, b)) for a in types for b in types]
    check(together(*cases), tolerance=0, bind=True)


def test_casts_of_wide_integers():
    wide = [any_values(np.int64), any_values(np.uint64)]
    cases = [
        op("CastLike", x, constant(0, to))
        for x in wide
        for to in [np.int8, np.uint32, np.float32, np.float64]
    ]
    check(together(*cases), tolerance=0, bind=True)


def test_bit_casts():
    sources = [
        (normal(19), np.int32, 6),
        (normal(19, dtype=np.float16), np.uint16, 4),
        (booleans(19), np.uint8, 2),
    ]
    pairs = [(op("BitCast", x, to=code, opset=26), x.view(to)) for x, to, code in sources]
    check_against(pairs, tolerance=0, bind=True)


def test_nan_survives():
    unary = [
        "Relu",
        "LeakyRelu",
        "Elu",
        "Selu",
        "Celu",
        "Sigmoid",
        "HardSigmoid",
        "HardSwish",
        "Softplus",
        "Softsign",
        "Mish",
        "Gelu",
        "Sign",
    ]
    x = np.where(np.arange(37) % 5 == 0, np.nan, 0).astype(np.float32)
    pairs = [
        (
            op(name, x),
            x + np.float32({"Sigmoid": 0.5, "HardSigmoid": 0.5, "Softplus": np.log(2)}.get(name, 0)),
        )
        for name in unary
    ]
    pairs += [(op(name, *operands), x) for name in ["Max", "Min"] for operands in [(x, 0.0), (0.0, x)]]
    pairs += [(op("Clip", x, -1.0, 1.0), x), (op("PRelu", x, [0.5]), x)]
    pairs += [(op(name, x), np.float32([np.nan])) for name in ["ReduceMax", "ReduceMin", "ReduceLogSumExp"]]
    pairs += [(op(name, x[1:]), np.int64([4])) for name in ["ArgMax", "ArgMin"]]
    check_against(pairs, bind=True)


def test_infinities_survive():
    x = np.resize(np.float32([np.inf, -np.inf]), 37)
    limits = {
        "Relu": (np.inf, 0),
        "Elu": (np.inf, -1),
        "Softplus": (np.inf, 0),
        "Sigmoid": (1, 0),
        "Sign": (1, -1),
    }
    pairs = [(op(name, x), np.resize(np.float32(ends), 37)) for name, ends in limits.items()]
    pairs += [
        (op("ReduceLogSumExp", x), np.float32([np.inf])),
        (op("ReduceLogSumExp", x[1::2]), np.float32([-np.inf])),
    ]
    check_against(pairs, bind=True)


@pytest.mark.parametrize(
    ("name", "function", "x"),
    [
        ("Softplus", lambda x: np.logaddexp(0, x), np.linspace(-80, 200, 141)),
        ("Elu", np.expm1, -np.logspace(-20, 2, 45)),
        ("Expm1", np.expm1, np.logspace(-20, 1, 43)),
        ("Log1p", np.log1p, np.logspace(-20, 9, 59)),
    ],
)
def test_relative_accuracy_over_the_whole_range(name, function, x):
    case = op(name, x.astype(np.float32), opset=29)
    exact = function(case.inputs["x0"].astype(np.float64)).astype(np.float32)
    pair = check(case, expected={"y0": exact})
    np.testing.assert_allclose(pair.run(case.inputs)["y0"], exact, rtol=2e-6)


def test_gated_activations():
    a, b = normal(5, 19), normal(5, 19)
    step = np.tanh(np.float32(np.sqrt(2 / np.pi)) * (a + 0.044715 * a**3))
    pairs = [
        (op("SwiGLU", a, b, alpha=1.5, opset=29), a / (1 + np.exp(-1.5 * a)) * b),
        (op("GeGLU", a, b, approximate="tanh", opset=29), a / 2 * (1 + step) * b),
    ]
    check_against(pairs, bind=True, free=[5])


@pytest.mark.parametrize("opset", [7, 11, 13])
def test_the_softmaxes_mean_what_they_did_in_their_opset(opset):
    axes = [{}, {"axis": 0}, {"axis": 1}, {"axis": 2}]
    cases = [
        op(name, normal(3, 5, 7), opset=opset, **axis)
        for name in ["Softmax", "LogSoftmax", "Hardmax"]
        for axis in axes
    ]
    check(together(*cases), bind=True, free=True)


def test_attributes_that_later_became_inputs():
    x = normal(5, 1, 7)
    cases = [
        op("Clip", x, opset=9, min=-0.5),
        op("Dropout", x, opset=9, ratio=0.9),
        op("ReduceSum", x, opset=9, axes=[0, 2], keepdims=0),
        op("Split", x, opset=9, axis=2, split=[3, 4], outputs=2),
        op("TopK", x, opset=9, k=3, outputs=2),
        op("Scatter", x, np.int64([[[4, 0]]]), normal(1, 1, 2), opset=9),
    ]
    check(together(*cases), bind=True, free=[5])


def test_half_precision_rounds_once_for_each_node():
    a, b = normal(5, 19, dtype=np.float16), uniform(19, dtype=np.float16)
    pairs = [
        (op("Div", a, b), a / b),
        (op("Less", a, b), a < b),
        (op("Where", a > 0, a, b), np.where(a > 0, a, b)),
    ]
    check_against(pairs, tolerance=0, bind=True, free=[5])


def test_gelu_keeps_its_negative_tail():
    x = np.float32([*np.linspace(-7, 7, 20001), np.nan, np.inf, -1e30, 1e30])
    exact = np.array([0.5 * value * math.erfc(-value / math.sqrt(2)) for value in x.tolist()])
    y = compile_case(op("Gelu", x)).run({"x0": x})["y0"]
    np.testing.assert_array_equal(y[-4:], np.float32(exact[-4:]))
    assert np.all(abs(y[:-4] - exact[:-4]) <= 4e-7 * abs(x[:-4]))
    np.testing.assert_allclose(y[x > -4.1], exact[x > -4.1], rtol=5e-4)
