from collections.abc import Iterator

import numpy as np

from ..case import Case, graph, ms, op
from ..operands import codes, distinct, floats, integers, weights


def movement(n: int) -> Iterator[Case]:
    x, image = floats(128 * n, 768), floats(n, 32, 64, 64)
    yield from (op(name, x) for name in ["Identity", "Flatten", "MemcpyFromHost", "MemcpyToHost"])
    yield op("Reshape", x, [-1, 12, 64])
    yield op("Squeeze", floats(128 * n, 1, 768), [1])
    yield op("Unsqueeze", x, [1])
    yield from (op(name, x) for name in ["Shape", "Size"])
    yield op("Transpose", floats(104 * n, 1024))
    yield op("Transpose", floats(n, 1024, 1024), perm=[0, 2, 1]) @ "1024 by 1024"
    yield op("Transpose", image, perm=[0, 2, 3, 1]) @ "channels to last"
    yield op("Transpose", floats(n, 224, 224, 3), perm=[0, 3, 1, 2]) @ "3 channels to first"
    yield op("Transpose", floats(n, 3, 224, 224), perm=[0, 2, 3, 1]) @ "3 channels to last"
    yield op("Transpose", codes(n, 224, 224, 3), perm=[0, 3, 1, 2]) @ "bytes"
    yield op("Transpose", floats(n, 128, 12, 64), perm=[0, 2, 1, 3]) @ "heads"
    yield op("Transpose", integers(100 * n, 500)) @ "int64"
    yield op("Transpose", codes(100 * n, 2000)) @ "a matrix of bytes"
    yield op("Transpose", image.then(lambda values: values.astype(np.float16)), perm=[0, 2, 3, 1]) @ "float16"
    yield op("Transpose", floats(n, 21, 65, 65), perm=[0, 2, 3, 1]) @ "21 channels to last"
    yield op("Transpose", floats(n, 8400, 12), perm=[0, 2, 1]) @ "12 channels to first"
    yield op("Transpose", floats(n, 3, 14, 16, 14, 16), perm=[0, 2, 4, 3, 5, 1]) @ "patches"
    yield op("Concat", *[codes(128 * n, 1024)] * 3, axis=1) @ "bytes"
    yield op("Concat", floats(2000 * n, 4), floats(2000 * n, 1), floats(2000 * n, 20), axis=1) @ "boxes"
    yield from (op("Concat", x, x, x, axis=axis) @ f"axis {axis}" for axis in [0, 1])
    yield op("Concat", *[floats(25000 * n, 1)] * 4, axis=1) @ "columns"
    yield op("Concat", *[floats(8 * n, 64)] * 200, axis=0) @ "200 parts"
    yield from (op("Split", x, axis=axis, num_outputs=4, outputs=4) @ f"axis {axis}" for axis in [0, 1])
    yield op("Split", floats(25000 * n, 4), axis=1, num_outputs=4, outputs=4) @ "columns"
    yield op("Slice", x, [100], [600], [1])
    yield op("Slice", image, [0, 0], [64, 64], [2, 3], [2, 2]) @ "every other"
    yield op("Slice", codes(n, 224, 224, 3), [-1], [-4], [3], [-1]) @ "BGR to RGB"
    yield op("Slice", x, [-1], [-1000], [1], [-1]) @ "backwards"
    yield op("DynamicSlice", x, [100], [600], [1], opset=9)
    yield op("Crop", image, border=[4] * 4, opset=9)
    yield op("CenterCropPad", floats(n, 256, 200, 3), [224, 224], axes=[1, 2])
    yield op("Expand", floats(128 * n, 1), [1, 768])
    yield op("Expand", floats(n, 1, 768), [1, 128, 1]) @ "rows"
    yield op("Tile", floats(32 * n, 100), [4, 8])
    yield op("Tile", floats(1000 * n, 3), [1, 32]) @ "rows of 3"
    for mode in "constant", "reflect", "edge", "wrap":
        yield op("Pad", image, [0, 0, 3, 3] * 2, mode=mode) @ mode
    yield op("Pad", floats(n, 224, 224, 3), [0, 3, 3, 0] * 2, mode="reflect") @ "reflect, channels last"
    yield op("Pad", codes(n, 360, 640, 3), [0, 12, 8, 0] * 2) @ "bytes"
    yield op("Pad", floats(n, 512, 7, 7), [0, 0, 1, 1] * 2) @ "small images"
    yield from (op("DepthToSpace", image, blocksize=2, mode=mode) @ mode for mode in ["DCR", "CRD"])
    yield op("SpaceToDepth", image, blocksize=2)
    yield op("ReverseSequence", floats(50, 8 * n, 256), integers(8 * n, low=1, high=51))
    bits = integers(128 * n, 768, high=16, dtype=np.uint8)
    yield op("Pack", bits, bits=4, opset=29)
    yield op("Unpack", codes(128 * n, 384), 768, bits=4, opset=29)


def indexing(n: int) -> Iterator[Case]:
    rows = 128 * n
    x, picks = floats(rows, 768), distinct(rows, 256, below=768)
    yield op("Gather", weights(30000, 384), integers(256 * n, high=30000)) @ "rows"
    yield op("Gather", x, integers(500, high=768), axis=1) @ "columns"
    yield op("Gather", floats(n, 224, 224, 3), [2, 1, 0], axis=3) @ "BGR to RGB"
    yield op("Gather", codes(5000, 512), integers(512 * n, high=5000)) @ "rows of bytes"
    yield op("Gather", floats(10000, 3), integers(20000 * n, high=10000)) @ "rows of 3"
    yield op("Gather", floats(100_000), integers(50_000 * n, high=100_000)) @ "elements"
    yield op("GatherElements", x, picks, axis=1)
    yield op("GatherElements", x, integers(rows, 768, high=rows), axis=0) @ "axis 0"
    yield op("GatherND", floats(256, 256), integers(20000 * n, 2, high=256)) @ "elements"
    yield op("GatherND", floats(n, 512, 256), integers(n, 400, 1, high=512), batch_dims=1) @ "rows"
    yield ms("GatherND", x, integers(rows, 1, high=rows))
    yield op("OneHot", integers(rows, high=1000), 1000, [0.0, 1.0])
    yield op("OneHot", integers(n, 64, 64, high=21), 21, [0.0, 1.0], axis=1) @ "channels"
    yield from (op(name, floats(n, 320, 320)) for name in ["Trilu", "com.microsoft.Trilu"])
    yield op("Scatter", x, picks, floats(rows, 256), axis=1, opset=10)
    yield op("ScatterElements", x, picks, floats(rows, 256), axis=1)
    edges = integers(1000 * n, 1, high=500).then(lambda nodes: nodes.repeat(64, 1))
    yield op("ScatterElements", floats(500, 64), edges, floats(1000 * n, 64), reduction="add") @ "adding rows"
    some = distinct(rows // 4, below=rows).then(lambda chosen: chosen[:, None])
    yield op("ScatterND", x, some, floats(rows // 4, 768)) @ "rows"
    places = distinct(10000 * n, below=rows * 768).then(lambda flat: np.stack(divmod(flat, 768), 1))
    yield op("ScatterND", x, places, floats(10000 * n)) @ "elements"
    chain = " ".join(f"x{i + 1} = ScatterND(x{i}, row{i}, update)" for i in range(16)) + " y = Identity(x16)"
    indices = {f"row{i}": integers(1, 1, high=rows) for i in range(16)}
    yield graph("ScatterND", chain, x0=x, update=floats(1, 768), **indices) @ "a chain of 16"
    yield op("TensorScatter", floats(n, 8, 256, 64), floats(n, 8, 1, 64), integers(n), opset=24)
