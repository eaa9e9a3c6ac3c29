from collections.abc import Iterator

import numpy as np

from ..case import Case, graph, ms, op
from ..operands import bools, codes, constant, floats, int7_weights, integers, scales, weights

SCALE, ZERO, NO_ZERO = np.float32(0.03), np.uint8(128), np.int8(0)


def quantized(n: int) -> Iterator[Case]:
    x, q = floats(128 * n, 768), (codes(128 * n, 768), SCALE, ZERO)
    image, result = (codes(n, 64, 56, 56), SCALE, ZERO), (np.float32(0.05), ZERO)
    for domain in "", "com.microsoft.":
        yield op(f"{domain}QuantizeLinear", x, SCALE, ZERO)
        yield op(f"{domain}DequantizeLinear", *q)
    yield op("QuantizeLinear", x, scales(768), constant(codes(768))) @ "by column"
    yield op("DequantizeLinear", q[0], scales(128 * n, 24), block_size=32) @ "in blocks"
    yield op("DynamicQuantizeLinear", x, outputs=3)
    blocks = integers(128 * n * 24 * 18, high=64, dtype=np.uint8)  # small bytes make finite scales
    yield op("DequantizePacked", blocks, format="gguf:q4_0", shape=[128 * n, 768], opset=29)
    yield from (ms(f"QLinear{name}", *q, *q, *result) for name in ["Add", "Mul"])
    yield from (ms(f"QLinear{name}", *q, *result) for name in ["LeakyRelu", "Sigmoid"])
    softmax = "y = com.microsoft.QLinearSoftmax<opset = 13>(x, s, z, t, u)"
    yield graph("com.microsoft.QLinearSoftmax", softmax, x=q[0], s=SCALE, z=ZERO, t=1 / 256, u=np.uint8(0))
    yield ms("QLinearWhere", bools(128 * n, 768), *q, *q, *result)
    yield ms("QLinearConcat", *result, *image, *image, axis=1)
    yield ms("QLinearAveragePool", *image, *result, kernel_shape=[3, 3], strides=[2, 2])
    yield ms("QLinearGlobalAveragePool", *image, *result)
    table = constant(codes(8000, 384))
    yield ms("GatherBlockQuantized", table, integers(128 * n, high=8000), scales(8000, 24), block_size=32)
    ids = integers(n, 128, high=512, dtype=np.int32)
    tables = [constant(codes(512, 768))] * 3 + [constant(codes(768))] * 2
    yield ms("QEmbedLayerNormalization", ids, ids, *tables, None, *[SCALE] * 5, *[ZERO] * 5, outputs=2)


def quantized_products(n: int) -> Iterator[Case]:
    matrix, result = int7_weights(768, 768), (np.float32(1), ZERO)
    for rows, columns in (32 * n, 768), (1, 768 * n), (4, 768 * n):
        title = "many rows" if rows > 4 else f"rows: {rows}"
        x, q, w = floats(rows, 768), codes(rows, 768), int7_weights(768, columns)
        yield op("MatMulInteger", q, w, ZERO) @ title
        yield ms("DynamicQuantizeMatMul", x, w, scales(columns)) @ title
        blocks = constant(codes(columns, 24, 16)), scales(columns * 24)
        yield ms("MatMulNBits", x, *blocks, K=768, N=columns, block_size=32) @ title
        packed = constant(codes(columns * 384)), scales(columns * 12)
        yield ms("MatMulBnb4", x, *packed, K=768, N=columns, block_size=64, quant_type=1) @ title
    q = codes(32 * n, 768)
    yield op("MatMulInteger", q, integers(768, 256, low=-64, high=64, dtype=np.int8), ZERO) @ "two inputs"
    yield op("QLinearMatMul", q, SCALE, ZERO, matrix, SCALE, NO_ZERO, *result)
    yield ms("MatMulIntegerToFloat", q, matrix, SCALE, scales(768), ZERO, None, weights(768))
    yield ms("QGemm", q, SCALE, ZERO, matrix, SCALE, NO_ZERO, None, *result)
    image, filters = codes(n, 64, 28, 28), int7_weights(64, 64, 3, 3)
    yield op("ConvInteger", image, filters, ZERO, pads=[1] * 4)
    yield op("QLinearConv", image, SCALE, ZERO, filters, SCALE, NO_ZERO, *result, pads=[1] * 4)
    depthwise = int7_weights(64, 1, 3, 3), SCALE, NO_ZERO
    yield op("QLinearConv", image, SCALE, ZERO, *depthwise, *result, group=64) @ "depthwise"
    stem = codes(n, 3, 112, 112), SCALE, ZERO, int7_weights(64, 3, 7, 7), SCALE, NO_ZERO
    yield op("QLinearConv", *stem, *result, strides=[2, 2]) @ "a stem"
