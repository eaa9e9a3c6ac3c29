"""Named tensors, and how far apart two sets of them are."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Tensors = Mapping[str, NDArray[Any]]

TOLERANCE = 1e-4


def load(path: Path) -> Tensors:
    with np.load(path) as archive:
        return dict(archive)


def save(path: Path, tensors: Tensors) -> None:
    np.savez(path, allow_pickle=False, **tensors)


def relative_error(actual: Tensors, expected: Tensors) -> float:
    """The largest ‖actual - expected‖ / ‖expected‖ of any tensor; infinite for a NaN or a wrong shape."""
    worst = 0.0
    for name, reference in expected.items():
        if name not in actual or actual[name].shape != reference.shape:
            return math.inf
        exact = reference.astype(np.float64)
        error = float(np.linalg.norm(actual[name] - exact) / np.linalg.norm(exact))
        worst = math.inf if math.isnan(error) else max(worst, error)
    return worst
