"""The types that ml_dtypes adds to NumPy, apart from bfloat16."""

import ml_dtypes as ml
import numpy as np
from onnx import helper

FLOAT8S = [ml.float8_e4m3fn, ml.float8_e4m3fnuz, ml.float8_e5m2, ml.float8_e5m2fnuz]
FLOATS = [*FLOAT8S, ml.float6_e2m3fn, ml.float6_e3m2fn, ml.float4_e2m1fn]
INTEGERS = [ml.int4, ml.uint4, ml.int2, ml.uint2]
NARROW = [*FLOATS, ml.float8_e8m0fnu, *INTEGERS]


def onnx_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def every_value(dtype):
    """In the order of their codes."""
    bits = (ml.iinfo if dtype in INTEGERS else ml.finfo)(dtype).bits
    return np.arange(1 << bits).astype(np.uint8).view(dtype)


def as_written(array):
    """In the type that `ingot run` writes it in."""
    if array.dtype in INTEGERS:
        return array.astype(np.int8 if ml.iinfo(array.dtype).min < 0 else np.uint8)
    return array.astype(np.float32) if array.dtype in [*NARROW, ml.bfloat16] else array
