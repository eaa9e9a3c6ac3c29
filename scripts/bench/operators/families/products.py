from collections.abc import Iterator

import numpy as np

from ..case import Case, ms, op
from ..operands import floats, integers, weights


def products(n: int) -> Iterator[Case]:
    x, matrix, bias = floats(32 * n, 512), weights(512, 512), weights(512)
    yield op("MatMul", x, matrix)
    yield op("MatMul", x, floats(512, 512)) @ "two inputs"
    yield op("MatMul", floats(1, 512), weights(512, 512 * n)) @ "one row"
    yield op("MatMul", floats(512), floats(512, 512 * n)) @ "a vector by an input"
    yield op("MatMul", floats(4, 512 * n), floats(512 * n, 512)) @ "4 rows by an input"
    yield op("MatMul", floats(512 * n, 512), floats(512)) @ "by a vector"
    yield op("MatMul", floats(100_000 * n), floats(100_000 * n)) @ "two vectors"
    yield op("MatMul", floats(8, 10000 * n), floats(10000 * n, 8)) @ "few results"
    yield op("MatMul", floats(12 * n, 64, 64), floats(12 * n, 64, 64)) @ "batched"
    yield op("MatMul", floats(2000 * n, 4, 4), floats(2000 * n, 4, 4)) @ "4 by 4"
    yield op("MatMul", floats(20000 * n, 3), weights(3, 3)) @ "points"
    double = np.float64
    yield op("MatMul", floats(32 * n, 512, dtype=double), weights(512, 512, dtype=double)) @ "float64"
    yield op("MatMul", floats(32 * n, 512, dtype=double), floats(512, 512, dtype=double)) @ "float64 inputs"
    yield op("MatMul", floats(1, 512, dtype=double), weights(512, 256 * n, dtype=double)) @ "float64, one row"
    yield op("MatMul", floats(32 * n, 512, dtype=np.float16), weights(512, 512, dtype=np.float16)) @ "float16"
    for whole in np.int32, np.int64:
        yield (
            op("MatMul", integers(16 * n, 128, dtype=whole), integers(128, 128, dtype=whole)) @ whole.__name__
        )
    yield op("Gemm", x, matrix, bias, transB=1)
    yield op("Gemm", floats(512, 32 * n), floats(512, 512), transA=1, transB=1) @ "transposed inputs"
    yield op("Gemm", floats(1, 512), floats(512 * n, 512), transB=1) @ "one row by an input"
    heads = floats(n, 64, 8, 64)
    yield op("Einsum", heads, heads, equation="bqhd,bkhd->bhqk")
    yield op("Einsum", floats(128 * n, 768), floats(128 * n, 768), equation="ij,ij->i") @ "row by row"
    yield op("Einsum", floats(128 * n), floats(768), equation="i,j->ij") @ "outer"
    yield op("GroupedMatMul", x, weights(8, 512, 256), integers(32 * n, 2, high=8), opset=29)
    yield op("Det", floats(2000 * n, 3, 3)) @ "3 by 3"
    yield op("Det", floats(100 * n, 16, 16, dtype=np.float32)) @ "16 by 16"
    yield op("Det", floats(n, 128, 128).then(lambda a: a / 50 + np.eye(128, dtype=a.dtype))) @ "128 by 128"
    yield ms("FusedGemm", x, matrix, bias, activation="Relu")
    yield ms("GemmFastGelu", x, matrix, bias)
    yield from (ms(name, x, floats(512, 512), transB=1) for name in ["FusedMatMul", "TransposeMatMul"])


def convolutions(n: int) -> Iterator[Case]:
    image, filters, same = floats(n, 64, 28, 28), weights(64, 64, 3, 3), [1] * 4
    yield op("Conv", image, filters, pads=same)
    yield op("Conv", image, floats(64, 64, 3, 3), pads=same) @ "filters that are an input"
    yield op("Conv", image, weights(128, 64, 1, 1)) @ "pointwise"
    yield op("Conv", image, weights(64, 1, 3, 3), pads=same, group=64) @ "depthwise"
    yield op("Conv", image, weights(64, 4, 3, 3), pads=same, group=16) @ "grouped"
    yield op("Conv", floats(n, 3, 112, 112), weights(32, 3, 7, 7), strides=[2, 2]) @ "a stem"
    yield op("Conv", floats(n, 1, 256, 256), weights(1, 1, 5, 5)) @ "one channel"
    yield op("Conv", floats(n, 3, 128, 128), weights(3, 1, 11, 11), group=3) @ "a blur"
    yield op("Conv", floats(n, 32, 64, 64), weights(3, 32, 3, 3), pads=same) @ "to 3 channels"
    yield op("Conv", floats(n, 64, 500), weights(64, 64, 5)) @ "1-D"
    yield op("Conv", floats(n, 1, 16000), weights(1, 1, 101)) @ "1-D, one channel"
    yield op("Conv", floats(n, 16, 8, 16, 16), weights(16, 16, 3, 3, 3)) @ "3-D"
    yield ms("FusedConv", image, filters, pads=same, activation="Relu")
    for size in 2, 3, 4:
        yield op("ConvTranspose", image, weights(64, 32, size, size), strides=[2, 2]) @ f"{size}x{size}"
    yield op("ConvTranspose", image, weights(64, 1, 4, 4), strides=[2, 2], group=64) @ "depthwise"
    yield op("ConvTranspose", floats(n, 128, 100), weights(128, 64, 16), strides=[8]) @ "1-D"
    causal = floats(n, 1024, 128), weights(1024, 1, 4), weights(1024), floats(n, 1024, 3)
    yield op("CausalConvWithState", *causal, outputs=2, opset=27)
    yield ms("CausalConvWithState", *causal, outputs=2)
