from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from onnx import TensorProto

from ..case import Case, graph, ms, op
from ..operands import bools, floats, given, integers, uniform, weights

ANYWHERE = """Abs Asinh Atan Ceil Celu Cos Cosh Dropout Elu Erf Exp Floor Gelu HardSigmoid HardSwish IsInf
    IsNaN LeakyRelu Mish Neg Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Tanh
    ThresholdedRelu"""
BINARY = "Add Sub Mul Div Max Min Mean Sum Equal Greater GreaterOrEqual Less LessOrEqual"
BELOW_ONE = "Acos Asin Atanh Log Reciprocal Sqrt Tan"
NEWEST = 29


def functions(n: int) -> Iterator[Case]:
    shape = 128 * n, 768
    x, row, fraction = floats(*shape), weights(768), uniform(*shape, low=0.01, high=0.99)
    yield from (op(name, x) for name in ANYWHERE.split())
    yield from (op(name, fraction) for name in BELOW_ONE.split())
    yield op("Acosh", uniform(*shape, low=1, high=10))
    yield op("Clip", x, 0.0, 6.0)
    yield op("PRelu", x, row)
    yield op("Gelu", x, approximate="tanh") @ "tanh"
    yield op("Swish", x, opset=24)
    yield from (op(name, fraction, opset=NEWEST) for name in ["Expm1", "Log1p"])
    yield from (op(name, x, x, opset=NEWEST) for name in ["GeGLU", "SwiGLU"])
    yield from (op(name, x, alpha=2.0, beta=0.5, opset=9) for name in ["Affine", "ParametricSoftplus"])
    yield op("ScaledTanh", x, alpha=2.0, beta=0.5, opset=9)
    yield op("Scale", x, scale=2.0, opset=9)
    yield op("ImageScaler", floats(n, 3, 224, 224), scale=2.0, bias=[1.0, 2.0, 3.0], opset=9)
    yield from (ms(name, x) for name in ["Gelu", "QuickGelu"])
    yield from (ms(name, x, row) for name in ["BiasGelu", "FastGelu"])
    yield ms("BiasAdd", floats(n, 256, 320), weights(320), floats(n, 256, 320))
    yield ms("BiasSplitGelu", floats(n, 64, 2560), weights(2560))
    for dtype in np.float64, np.float16:
        for name in ["Exp", "Log", "Sqrt", "Tanh", "Sigmoid", "Sin", "Cos", "Erf", "Relu"]:
            yield op(name, uniform(*shape, low=0.01, high=4, dtype=dtype)) @ dtype.__name__


def arithmetic(n: int) -> Iterator[Case]:
    shape = 128 * n, 768
    x, truths, positive = floats(*shape), bools(*shape), uniform(*shape, low=0.5, high=4)
    whole = integers(*shape, low=1, high=1000, dtype=np.int32)
    yield from (op(name, x, x) for name in BINARY.split())
    yield op("Add", x, floats(768)) @ "a row"
    yield op("Mul", floats(n, 64, 49, 49), floats(n, 64, 1, 1)) @ "by channel"
    yield op("Mul", floats(32768 * n, 3), floats(3)) @ "rows of 3"
    yield op("Div", floats(32768 * n, 3), floats(32768 * n, 1)) @ "a column, rows of 3"
    yield op("Sum", *[x] * 8) @ "of 8"
    yield op("Pow", positive, x)
    yield from (op("Pow", positive, power) @ f"to {power}" for power in [2.0, 3.0, 0.5, 1.7])
    yield op("Mod", x, positive, fmod=1) @ "float32"
    yield op("Where", truths, x, x)
    yield op("Not", truths)
    yield from (op(name, truths, truths) for name in ["And", "Or", "Xor"])
    yield op("BitwiseNot", whole)
    yield from (op(f"Bitwise{name}", whole, whole) for name in ["And", "Or", "Xor"])
    yield op("BitShift", *[integers(*shape, high=16, dtype=np.uint32)] * 2, direction="LEFT")
    for dtype in np.int32, np.int64:
        numbers = integers(*shape, low=1, high=1000, dtype=dtype)
        yield from (op(name, numbers, numbers) @ dtype.__name__ for name in ["Add", "Mul", "Div", "Mod"])
    for real in np.float64, np.float16:
        reals = uniform(*shape, low=0.5, high=4, dtype=real)
        yield from (op(name, reals, reals) @ real.__name__ for name in ["Add", "Div", "Pow"])


def conversions(n: int) -> Iterator[Case]:
    pairs = """float32:float16 float16:float32 float32:float64 float64:float32 float32:int64 int64:float32
        float32:int32 uint8:float32 float32:uint8 bool:float32 float32:bool int64:int32 float64:int64"""
    for source, target in (pair.split(":") for pair in pairs.split()):
        to = TensorProto.DataType.Value({"float32": "FLOAT", "float64": "DOUBLE"}.get(target, target.upper()))
        yield op("Cast", uniform(128 * n, 768, high=100, dtype=source), to=to) @ f"{source} to {target}"
    x = floats(128 * n, 768)
    for narrow in "BFLOAT16", "FLOAT8E4M3FN":
        text = f"t = Cast<to = {TensorProto.DataType.Value(narrow)}>(x)  y = Cast<to = 1>(t)"
        yield graph("Cast", text, x=x) @ f"to {narrow.lower()} and back"
    yield op("CastLike", x, np.float16(0))
    yield op("BitCast", x, to=TensorProto.INT32, opset=26)


def generators(n: int) -> Iterator[Case]:
    shape, x = [128 * n, 768], uniform(128 * n, 768)
    yield graph("Constant", "c = Constant<value_float = 2.0>()  y = Mul(x, c)", x=x)
    yield op("ConstantOfShape", given(shape))
    yield op("ConstantFill", given(shape), input_as_shape=1, value=1.0, opset=9)
    yield op("GivenTensorFill", shape=shape, values=[1.0] * (128 * n * 768), opset=9)
    yield op("EyeLike", x)
    yield op("Range", given(0), given(100_000 * n), given(1))
    yield op("Range", given(0.0), given(100_000.0 * n), given(1.0)) @ "float32"
    random = [
        *(op(f"Random{name}", shape=shape) for name in ["Normal", "Uniform"]),
        *(op(name, x) for name in ["RandomNormalLike", "RandomUniformLike", "Bernoulli"]),
        op("Multinomial", floats(n, 32000), sample_size=4),
        op("Multinomial", floats(64 * n, 100), sample_size=100) @ "many samples",
        op("Dropout", x, 0.5, True) @ "training",
    ]
    yield from (replace(case, is_comparable=False) for case in random)
