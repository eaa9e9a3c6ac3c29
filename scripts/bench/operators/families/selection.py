from collections.abc import Iterator

import numpy as np

from ..case import Case, op
from ..operands import Operand, bools, floats, integers, uniform


def scans(n: int) -> Iterator[Case]:
    x = uniform(200 * n, 512, low=0.99, high=1.01)
    yield from (op("CumSum", x, axis) @ f"axis {axis}" for axis in [0, 1])
    yield op("CumSum", x, 0, reverse=1, exclusive=1) @ "backwards, exclusive"
    yield op("CumSum", uniform(100_000 * n), 0) @ "one row"
    yield op("CumSum", integers(16 * n, 512, high=2), 1) @ "int64"
    yield op("CumSum", uniform(n, 64, 32, 32), 1) @ "a middle axis"
    yield op("CumSum", uniform(20000 * n, 3), 0) @ "3 columns"
    yield op("CumSum", uniform(20000 * n, 4), 1) @ "rows of 4"
    yield op("CumSum", uniform(4, 25000 * n), 0) @ "4 long rows"
    yield from (op("CumProd", x, axis, opset=26) @ f"axis {axis}" for axis in [0, 1])
    yield from (op("LogCumSumExp", x, axis=axis, opset=29) @ f"axis {axis}" for axis in [0, 1])


def boxes(count: int) -> Operand:
    """Corners, of boxes that are about a tenth of the image wide."""
    return uniform(1, count, 4).then(lambda u: np.concatenate([u[..., :2], u[..., :2] + u[..., 2:] / 5], 2))


def selection(n: int) -> Iterator[Case]:
    x = floats(100 * n, 1000)
    for name in "ArgMax", "ArgMin":
        yield from (op(name, x, axis=axis) @ f"axis {axis}" for axis in [0, 1])
    yield op("ArgMax", floats(1, 50000 * n), axis=1) @ "one row"
    yield op("ArgMax", floats(n, 21, 128, 128), axis=1) @ "channels"
    yield op("ArgMax", floats(20000 * n, 5), axis=1, select_last_index=1) @ "rows of 5"
    yield op("ArgMax", floats(10000 * n, 10), axis=1) @ "rows of 10"
    yield op("ArgMax", floats(2000 * n, 80), axis=1) @ "rows of 80"
    yield op("ArgMax", floats(30000 * n, 3), axis=0) @ "3 columns"
    yield op("Hardmax", x)
    yield op("Hardmax", x, axis=0) @ "axis 0"
    yield from (op("TopK", x, [k], outputs=2) @ f"{k} of 1,000" for k in [1, 5, 100])
    yield from (op("TopK", floats(1, 50000 * n), [k], outputs=2) @ f"{k} of one row" for k in [50, 1000])
    yield op("TopK", floats(4096 * n, 8), [2], outputs=2) @ "2 of 8"
    yield op("TopK", floats(1024 * n, 64), [8], outputs=2) @ "8 of 64"
    yield op("TopK", x.then(np.sort), [5], outputs=2) @ "rising rows"
    yield op("TopK", floats(n, 21, 64, 64), [1], axis=1, outputs=2) @ "1 of the channels"
    yield op("TopK", x, [5], axis=0, largest=0, outputs=2) @ "axis 0"
    yield op("TopK", floats(10 * n, 1000), [1000], outputs=2) @ "a full sort of rows"
    yield op("TopK", floats(10000 * n), [10000 * n], outputs=2) @ "a full sort"
    yield op("TopK", integers(100 * n, 1000), [5], outputs=2) @ "int64 with ties"
    yield op("Unique", integers(10000 * n, high=100), outputs=4) @ "few values"
    yield op("Unique", floats(10000 * n), outputs=4) @ "many values"
    yield op("Unique", integers(10000 * n, high=1000), sorted=0) @ "unsorted"
    yield op("Unique", integers(2000 * n, 3, high=10), axis=0) @ "rows"
    yield op("Unique", integers(100 * n, 256, high=2), axis=0) @ "long rows"
    yield op("Compress", x, bools(100 * n), axis=0) @ "rows"
    yield op("Compress", x, bools(1000), axis=1) @ "columns"
    yield op("Compress", floats(100_000 * n), bools(100_000 * n)) @ "elements"
    yield from (op("NonZero", bools(100 * n, 1000, share=share)) @ f"{share:.0%}" for share in [0.01, 0.5])
    yield op("NonMaxSuppression", boxes(1000 * n), uniform(1, 1, 1000 * n), [100], [0.5], [0.1])
    yield op("NonMaxSuppression", boxes(1000), uniform(1, 8 * n, 1000), [200], [0.5], [0.9]) @ "classes"
    yield op("NonMaxSuppression", boxes(1000), uniform(1, n, 1000), [2**62], [0.5]) @ "no limit"
