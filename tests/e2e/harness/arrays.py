"""Seeded random arrays, and .npz files."""

import math
import zipfile
from dataclasses import dataclass

import numpy as np

rng = np.random.default_rng(0)


def reseed():
    rng.bit_generator.state = np.random.PCG64(0).state


def normal(*shape, dtype=np.float32):
    return rng.standard_normal(shape).astype(dtype)


def uniform(*shape, low=0.5, high=2.0, dtype=np.float32):
    """Positive unless told otherwise, for divisors, roots and variances."""
    return rng.uniform(low, high, shape).astype(dtype)


def integers(*shape, low=-9, high=10, dtype=np.int64):
    return rng.integers(low, high, shape, dtype)


def booleans(*shape):
    return rng.integers(0, 2, shape, bool)


@dataclass(frozen=True)
class Constant:
    """An array that becomes an initializer of the model, where a bare one becomes an input."""

    array: np.ndarray


def constant(value, dtype=None):
    """Python's floats become float32, and its integers int64."""
    array = np.asarray(value, dtype)
    if dtype is None and array.dtype == np.float64 and not isinstance(value, np.ndarray):
        array = array.astype(np.float32)
    return Constant(array)


def weights(*shape, dtype=np.float32):
    """A random constant, scaled so that a sum over all axes but the first stays near 1."""
    return Constant((rng.standard_normal(shape) / math.sqrt(max(1, math.prod(shape[1:])))).astype(dtype))


def spelled(values):
    """Lists and None as the arrays that stand for them in files."""
    arrays = {}
    for name, value in values.items():
        if value is None:
            arrays[f"{name}/none"] = np.float32([])
        elif isinstance(value, list):
            parts = dict(enumerate(value)) or {"empty": np.float32([])}
            arrays |= {f"{name}/{part}": array for part, array in parts.items()}
        else:
            arrays[name] = value
    return arrays


def save_npz(path, arrays):
    """Takes any names, where `np.savez` keeps some for its own arguments."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in spelled(arrays).items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)


def load_npz(path):
    with np.load(path) as archive:
        return dict(archive)
