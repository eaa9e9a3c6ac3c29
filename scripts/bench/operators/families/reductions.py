from collections.abc import Iterator

import numpy as np

from ..case import Case, ms, op
from ..operands import constant, floats, integers, uniform, weights

REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"


def reductions(n: int) -> Iterator[Case]:
    x = uniform(128 * n, 768, low=0.9, high=1.1)
    for name in REDUCTIONS.split():
        yield from (op(f"Reduce{name}", x, [axis]) @ f"axis {axis}" for axis in [0, 1])
    for name in "ReduceMean", "ReduceMax":
        yield op(name, x) @ "all"
        yield op(name, floats(32768 * n, 3), [1]) @ "rows of 3"
        yield op(name, floats(32768 * n, 3), [0]) @ "3 columns"
        yield op(name, floats(4096 * n, 21), [0]) @ "21 columns"
        yield op(name, floats(n, 64, 56, 56), [1]) @ "channels"
        yield op(name, floats(n, 64, 56, 56), [0, 2, 3]) @ "all but channels"
    yield op("ReduceSum", integers(128 * n, 768), [1]) @ "int64"
    yield op("ReduceSum", floats(128 * n, 768, dtype=np.float64), [1]) @ "float64"
    yield from (op(f"Global{name}Pool", floats(n, 2048, 7, 7)) for name in ["Average", "Max", "Lp"])
    yield op("GlobalAveragePool", floats(n, 32, 112, 112)) @ "large image"
    scores, labels = floats(128 * n, 1000), integers(128 * n, high=1000)
    yield from (op(name, scores, labels) for name in ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"])


def normalizations(n: int) -> Iterator[Case]:
    tokens, row, image, channel = floats(n, 128, 768), weights(768), floats(n, 64, 56, 56), weights(64)
    for name in "Softmax", "LogSoftmax":
        yield op(name, tokens)
        yield op(name, floats(n, 21, 64, 64), axis=1) @ "channels"
        yield op(name, floats(32768 * n, 2)) @ "rows of 2"
        yield op(name, floats(1, 32000 * n)) @ "one row"
    yield op("Softmax", floats(128 * n, 768, dtype=np.float64)) @ "float64"
    yield op("LayerNormalization", tokens, row, row)
    yield op("LayerNormalization", floats(8192 * n, 12), weights(12), weights(12)) @ "rows of 12"
    yield op("RMSNormalization", tokens, row, opset=23)
    yield op("SimplifiedLayerNormalization", tokens, row)
    yield op("LpNormalization", tokens)
    yield op("BatchNormalization", image, channel, channel, channel, constant(uniform(64, low=0.5)))
    yield op("InstanceNormalization", image, channel, channel)
    yield op("GroupNormalization", image, channel, channel, num_groups=8)
    yield op("MeanVarianceNormalization", image)
    yield ms("SkipLayerNormalization", tokens, tokens, row, row)
    yield ms("SkipSimplifiedLayerNormalization", tokens, tokens, row)
    yield ms("GatedRMSNorm", tokens, weights(64), tokens)
    pixels = floats(n, 32, 32, 320)
    yield ms("GroupNorm", pixels, weights(320), weights(320), groups=32, activation=1)
    yield ms("SkipGroupNorm", pixels, weights(320), weights(320), pixels, groups=32, activation=1)
    ids = integers(n, 128, high=512, dtype=np.int32)
    yield ms("EmbedLayerNormalization", ids, ids, *[weights(512, 768)] * 3, row, row, outputs=2)
