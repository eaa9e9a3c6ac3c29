"""Weights that are floats of 8 bits or fewer keep their width, and their answers."""

import ml_dtypes as ml
import numpy as np
import pytest

from harness import assert_close, check, constant, graph, normal, uniform
from harness.narrow import FLOAT8S
from harness.sweeps import evaluated, side_by_side

E4M3, E2M1 = ml.float8_e4m3fn, ml.float4_e2m1fn
ROWS = 7
PRODUCT, TRANSPOSED = "y = MatMul(x, w)", "y = Gemm <transB = 1> (x, w)"


def codes(dtype, *shape):
    """Some are subnormal."""
    return constant((normal(*shape) * (2 if dtype is E2M1 else 0.25)).astype(dtype))


def model(nodes, **values):
    return graph(nodes, values, opset=25)


def scaled(reader, x, q, scale, attributes="axis = 1"):
    return model(f"w = DequantizeLinear <{attributes}> (q, scale)  {reader}", x=x, q=q, scale=constant(scale))


def layers():
    x = normal(ROWS, 256)
    exponents = uniform(8, 96, high=16).astype(ml.float8_e8m0fnu)
    twice_scaled = """scale = DequantizeLinear(small, overall)
                      w = DequantizeLinear <axis = 1, block_size = 16> (q, scale)"""
    return [
        *(scaled(PRODUCT, x, codes(dtype, 256, 96), uniform(96)) for dtype in FLOAT8S),
        scaled(PRODUCT, x, codes(E2M1, 256, 96), exponents, "axis = 0, block_size = 32, output_dtype = 1"),
        model(
            f"{twice_scaled}  {TRANSPOSED}",
            x=x,
            q=codes(E2M1, 96, 256),
            small=codes(E4M3, 96, 16),
            overall=0.5,
        ),
        model(f"w = Cast <to = 1> (q)  {PRODUCT}", x=x, q=codes(E4M3, 256, 96)),
        scaled("y = Conv(x, w)", normal(1, 32, 9, 9), codes(E4M3, 32, 32, 3, 3), uniform(32), "axis = 0"),
        scaled("y = Gather(w, x)", np.array([5, -1]), codes(E4M3, 96, 256), uniform(96), "axis = 0"),
    ]


@pytest.mark.parametrize("target", ["llvm", "opencl"])
@pytest.mark.usefixtures("hurried_pocl")
def test_weights_keep_their_width(target):
    case = side_by_side(layers())
    pair = check(case, expected=evaluated(case), flags=f"--target {target}")
    assert pair.inspect()["weight_bytes"] < 1.1 * case.model.ByteSize()


def test_weights_before_a_quantized_activation_keep_their_width():
    nodes = """w = DequantizeLinear(q, scale)  h = MatMul(x, w)
               codes = QuantizeLinear(h, scale, zero)  a = DequantizeLinear(codes, scale)  y = MatMul(a, v)"""
    x = np.eye(2, 256, dtype=np.float32)
    case = model(nodes, x=x, q=codes(E4M3, 256, 96), scale=0.5, zero=constant(0, E4M3), v=normal(96, 3))
    assert check(case).inspect()["weight_bytes"] < 1.1 * case.model.ByteSize()


def test_any_number_of_rows_and_merged_products():
    kinds = {"a": E4M3, "b": E4M3, "c": ml.float8_e5m2, "d": E2M1}
    nodes = "".join(f"w{i} = DequantizeLinear(q{i}, scale)  y{i} = MatMul(x, w{i}) " for i in kinds)
    weights = {f"q{i}": codes(dtype, 70, 40) for i, dtype in kinds.items()}
    case = model(nodes, x=normal(ROWS, 70), scale=0.3, **weights).freed([ROWS])
    pair = check(case, expected=evaluated(case))
    for rows in [1, 50]:
        fed = case.fed(x=normal(rows, 70))
        fed.inputs["x"][-1, 3] = np.inf
        with np.errstate(invalid="ignore"):
            assert_close(pair.run(fed.inputs), evaluated(fed))


def test_weights_with_a_nan_or_a_zero_point():
    x, q = normal(2, 64), codes(E4M3, 64, 32)
    spoiled = q.array.copy()
    spoiled[3, 5] = np.nan
    shifted = model(
        f"w = DequantizeLinear(q, scale, zero)  {PRODUCT}", x=x, q=q, scale=1.0, zero=constant(1, E4M3)
    )
    case = side_by_side([scaled(PRODUCT, x, constant(spoiled), 1.0), shifted])
    check(case, expected={"0.y": x @ spoiled.astype(np.float32), "1.y": x @ (q.array.astype(np.float32) - 1)})
