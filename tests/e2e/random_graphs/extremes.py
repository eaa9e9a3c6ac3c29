"""Inputs as sensors and careless preprocessing give them: with outliers, holes, NaN and infinity."""

import numpy as np


def with_spots(x, values, numbers):
    spotted = x.copy()
    count = numbers.integers(1, 4)
    spotted.flat[numbers.integers(0, x.size, count)] = numbers.choice(values, count)
    return spotted


def with_hole(x, numbers):
    """Large values around a box of zeros, which goes through all of an image's channels."""
    holed = x * np.float32(4000)
    box = [slice(start := numbers.integers(0, size), start + 1 + size // 2) for size in x.shape]
    holed[(..., *box[2:]) if x.ndim > 3 else tuple(box)] = 0
    return holed


def extreme_cases(case, seed):
    """The case with its first input spoiled in each way, and the name of that way."""
    numbers = np.random.default_rng(seed)
    name, x = next(iter(case.inputs.items()))
    size = numbers.choice([1e3, 1e6, 1e9])
    spoiled = {
        "outliers": with_spots(x, [size, -size], numbers),
        "a hole": with_hole(x, numbers),
        "NaN": with_spots(x, [np.nan], numbers),
        "infinities": with_spots(x, [np.inf, -np.inf], numbers),
    }
    return [(way, case.fed(**{name: array})) for way, array in spoiled.items()]
