"""Element-wise operators. The sizes leave a tail after the last whole vector of any width."""

import math

import numpy as np
import pytest
from onnx import TensorProto

from harness import (
    booleans,
    check,
    check_against,
    compile_case,
    graph,
    integers,
    normal,
    op,
    uniform,
    weights,
)

FEW_ULPS = 1e-6
SPECIALS = np.resize(np.float32([np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0]), 37)


@pytest.mark.parametrize("name", ["Abs", "Ceil", "Floor", "Identity", "Neg", "Relu", "Round", "Sign"])
def test_exact_functions(name):
    halves = np.arange(-4, 4, 0.5, np.float32)
    check(op(name, np.concatenate([3 * normal(37), halves])), tolerance=0, bind=True)


@pytest.mark.parametrize(
    "case",
    [
        *(op(name, 2 * normal(3, 37)) for name in ["Cos", "Erf", "Exp", "Sigmoid", "Sin", "Tanh"]),
        *(op(name, 3 * normal(3, 37)) for name in ["Gelu", "HardSwish", "Selu", "Softplus", "Softsign"]),
        *(op(name, uniform(3, 37, low=0.01, high=50)) for name in ["Log", "Reciprocal", "Sqrt"]),
        op("Gelu", 3 * normal(3, 37), approximate="tanh"),
        op("Elu", normal(3, 37), alpha=0.7),
        op("LeakyRelu", normal(3, 37), alpha=0.2),
        op("HardSigmoid", 3 * normal(3, 37), alpha=0.3, beta=0.4),
        op("PRelu", normal(2, 5, 3, 7), weights(5, 1, 1)),
        op("Pow", normal(3, 37), 2.0),
        op("Pow", normal(3, 37), 3.0),
        op("Pow", uniform(3, 37), 0.5),
        op("Pow", uniform(3, 37), normal(37)),
    ],
)
def test_rounded_functions(case):
    check(case, tolerance=FEW_ULPS, bind=True)


@pytest.mark.parametrize(
    ("name", "function", "low", "high"),
    [
        ("Exp", np.exp, -87, 88),
        ("Log", np.log, 1e-3, 1e3),
        ("Tanh", np.tanh, -12, 12),
        ("Tanh", np.tanh, -1e-3, 1e-3),
        ("Sigmoid", lambda x: 1 / (1 + np.exp(-x)), -80, 80),
    ],
)
def test_small_results_are_as_accurate_as_large_ones(name, function, low, high):
    x = np.linspace(low, high, 10_007, dtype=np.float32)
    y = compile_case(op(name, x)).run({"x0": x})["y0"]
    np.testing.assert_allclose(y, function(x.astype(np.float64)), rtol=FEW_ULPS)


@pytest.mark.parametrize("name", ["Exp", "Log", "Relu", "Sigmoid", "Sqrt", "Tanh"])
def test_nan_and_infinity_keep_their_meaning(name):
    check(op(name, SPECIALS), tolerance=FEW_ULPS, bind=True)


def test_erf_keeps_nan():
    # ONNX Runtime gives 1 for it.
    expected = np.float32([math.erf(x) for x in SPECIALS])
    check_against([(op("Erf", SPECIALS), expected)], tolerance=FEW_ULPS, bind=True)


@pytest.mark.parametrize("name", ["Add", "Sub", "Mul", "Div", "Min", "Max"])
@pytest.mark.parametrize("make", [normal, integers])
def test_arithmetic(name, make):
    divisor = make(37)
    divisor[divisor == 0] = 7
    check(op(name, make(3, 37), divisor), tolerance=0, bind=True)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((), ()),
        ((5, 19), ()),
        ((1,), (5, 19)),
        ((5, 1), (1, 19)),
        ((2, 1, 5, 1), (3, 1, 19)),
        ((2, 17, 3, 5), (17, 1, 1)),
        ((3, 0, 5), (1, 5)),
        ((131, 1031), (1031,)),
    ],
    ids=str,
)
def test_broadcasting(left, right):
    check(op("Sub", normal(*left), normal(*right)), tolerance=0, free=True)


@pytest.mark.parametrize(
    "case",
    [
        *(
            op(name, integers(3, 37).astype(np.float32), integers(37).astype(np.float32))
            for name in ["Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"]
        ),
        *(op(name, booleans(3, 37), booleans(37)) for name in ["And", "Or", "Xor"]),
        op("Not", booleans(3, 37)),
        op("IsNaN", SPECIALS),
        op("IsInf", SPECIALS),
        op("Where", booleans(3, 1), normal(3, 37), normal(37)),
        op("Clip", normal(3, 37), -0.5, 0.25),
        op("Clip", normal(3, 37), None, np.float32(0.25)),
        op("Clip", normal(3, 37), opset=10, min=0.0, max=1.0),
        op("Max", normal(3, 37), normal(37), normal(3, 1)),
        op("Mod", integers(3, 37), [[3], [-4], [5]]),
        op("Dropout", normal(3, 37)),
    ],
)
def test_comparing_and_selecting(case):
    check(case, tolerance=0, bind=True)


@pytest.mark.parametrize("name", ["Sum", "Mean"])
def test_any_number_of_operands(name):
    check(op(name, normal(3, 37), normal(37), normal(3, 1)), tolerance=FEW_ULPS)


@pytest.mark.parametrize(
    "x",
    [9 * normal(37), normal(37, dtype=np.float64), integers(37), booleans(37)],
    ids=lambda x: x.dtype.name,
)
def test_cast(x):
    targets = ["FLOAT", "DOUBLE", "INT8", "INT32", "INT64", "BOOL"]
    casts = "\n".join(f"to_{name} = Cast <to = {getattr(TensorProto, name)}> (x)" for name in targets)
    check(graph(casts, x=x), tolerance=0, bind=True)


def test_a_chain_is_one_kernel():
    case = graph(
        "a = Mul(x, scale)  b = Add(a, shift)  c = Sigmoid(b)  d = Mul(b, c)  y = Sub(d, x)",
        x=normal(7, 37),
        scale=weights(37),
        shift=normal(7, 1),
    )
    assert check(case, tolerance=FEW_ULPS).inspect()["kernel_calls"] == 1
