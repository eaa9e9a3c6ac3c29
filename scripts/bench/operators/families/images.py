from collections.abc import Iterator
from typing import Any

import numpy as np

from ..case import Case, ms, op
from ..operands import Operand, codes, distinct, floats, integers, uniform, weights


def square(size: int, stride: int = 1) -> dict[str, Any]:
    return {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [(size - 1) // 2] * 4}


def windows(n: int) -> Iterator[Case]:
    image = floats(n, 32, 64, 64)
    for name in "MaxPool", "AveragePool":
        for size, stride in (2, 2), (3, 2), (3, 1), (5, 1), (13, 1), (31, 1), (16, 16):
            yield op(name, image, **square(size, stride)) @ f"{size}x{size} by {stride}"
        yield op(name, floats(n, 256, 20, 20), **square(5)) @ "small image"
        yield op(name, floats(n, 1, 512, 512), **square(9)) @ "one channel"
        yield op(name, floats(n, 64, 2000), kernel_shape=[25], pads=[12, 12]) @ "1-D"
        yield op(name, floats(n, 16, 8, 32, 32), kernel_shape=[3] * 3, strides=[2] * 3) @ "3-D"
    yield op("MaxPool", image, kernel_shape=[2, 2], strides=[2, 2], outputs=2) @ "with indices"
    yield op("MaxPool", codes(n, 32, 64, 64), kernel_shape=[3, 3], strides=[2, 2]) @ "bytes"
    yield op("LpPool", image, kernel_shape=[3, 3])
    places = distinct(n * 32 * 32 * 32, below=n * 32 * 64 * 64).then(lambda flat: np.sort(flat))
    pooled = n, 32, 32, 32
    indices = places.then(lambda flat: flat.reshape(pooled))
    yield op("MaxUnpool", floats(*pooled), indices, kernel_shape=[2, 2], strides=[2, 2])
    yield op("LRN", image, size=5)
    yield op("Col2Im", floats(n, 16 * 9, 1024), [32, 32], [3, 3], pads=[1] * 4)
    yield op("Col2Im", floats(n, 3 * 256, 196), [224, 224], [16, 16], strides=[16, 16]) @ "patches"


def regions(count: int, side: int) -> Operand:
    corners = uniform(count, 4, high=side / 2)
    return corners.then(lambda u: np.concatenate([u[:, :2], u[:, :2] + u[:, 2:]], 1))


def sampling(n: int) -> Iterator[Case]:
    image, photograph = floats(n, 16, 48, 48), floats(n, 3, 360, 480)
    for mode in "nearest", "linear", "cubic":
        yield op("Resize", image, None, [1.0, 1.0, 2.0, 2.0], mode=mode) @ f"{mode}, doubling"
        yield op("Resize", photograph, None, None, [n, 3, 224, 224], mode=mode) @ f"{mode}, shrinking"
    corners = "align_corners"
    resize = op(
        "Resize", image, None, None, [n, 16, 129, 129], mode="linear", coordinate_transformation_mode=corners
    )
    yield resize @ "linear, to 129"
    yield op("Resize", photograph, None, None, [n, 3, 224, 224], mode="linear", antialias=1) @ "antialiased"
    yield op("Resize", floats(n, 48, 48, 16), None, [1.0, 2.0, 2.0, 1.0], mode="linear") @ "channels last"
    yield op("Resize", floats(n, 4, 16, 16, 16), None, [1.0, 1.0, 2.0, 2.0, 2.0], mode="linear") @ "3-D"
    yield op("Resize", floats(n, 64, 200), None, [1.0, 1.0, 8.0], mode="linear") @ "1-D"
    yield op("Upsample", image, [1.0, 1.0, 2.0, 2.0], opset=9)
    features, grid = floats(n, 32, 64, 64), uniform(n, 64, 64, 2, low=-1.1, high=1.1)
    yield from (op("GridSample", features, grid, mode=mode) @ mode for mode in ["nearest", "linear", "cubic"])
    yield (
        op("GridSample", floats(n, 3, 128, 128), uniform(n, 128, 128, 2, low=-1), padding_mode="border")
        @ "RGB"
    )
    yield op("GridSample", floats(n, 8, 16, 16, 16), uniform(n, 16, 16, 16, 3, low=-1)) @ "3-D"
    yield ms("GridSample", features, grid)
    yield op("AffineGrid", floats(n, 2, 3), [n, 3, 224, 224])
    pyramid, rois, first = floats(1, 256, 50, 50), regions(20 * n, 50), integers(20 * n, high=1)
    bins = {"output_height": 7, "output_width": 7}
    yield op("RoiAlign", pyramid, rois, first, sampling_ratio=2, **bins)
    yield op("RoiAlign", pyramid, rois, first, **bins) @ "adaptive"
    yield op("RoiAlign", pyramid, rois, first, sampling_ratio=2, mode="max", **bins) @ "max"
    yield op("MaxRoiPool", pyramid, rois.then(lambda r: np.pad(r, [(0, 0), (1, 0)])), pooled_shape=[7, 7])
    offsets, mask = floats(n, 18, 32, 32), uniform(n, 9, 32, 32)
    yield op("DeformConv", floats(n, 64, 32, 32), weights(64, 64, 3, 3), offsets, None, mask, pads=[1] * 4)
