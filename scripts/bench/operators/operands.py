"""The tensors of a case, which are drawn only when it runs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Operand:
    """An input of the model, unless it is constant."""

    draw: Callable[[Generator], Array]
    is_constant: bool = False

    def then(self, change: Callable[[Array], Array]) -> "Operand":
        return replace(self, draw=lambda generator: change(self.draw(generator)))


def constant(operand: Operand) -> Operand:
    return replace(operand, is_constant=True)


def given(values: object, dtype: DTypeLike | None = None) -> Operand:
    """Python's floats become float32."""
    array = np.asarray(values, dtype)
    if dtype is None and array.dtype == np.float64 and not isinstance(values, np.ndarray | np.generic):
        array = array.astype(np.float32)
    return Operand(lambda _: array)


def floats(*shape: int, dtype: DTypeLike = np.float32) -> Operand:
    return Operand(lambda generator: generator.standard_normal(shape, np.float32).astype(dtype, copy=False))


def uniform(*shape: int, low: float = 0, high: float = 1, dtype: DTypeLike = np.float32) -> Operand:
    return Operand(lambda generator: generator.uniform(low, high, shape).astype(dtype))


def integers(*shape: int, low: int = 0, high: int = 100, dtype: DTypeLike = np.int64) -> Operand:
    return Operand(lambda generator: generator.integers(low, high, shape).astype(dtype))


def bools(*shape: int, share: float = 0.5) -> Operand:
    return Operand(lambda generator: generator.random(shape) < share)


def codes(*shape: int) -> Operand:
    return integers(*shape, high=256, dtype=np.uint8)


def distinct(*shape: int, below: int) -> Operand:
    """No two along the last axis are equal."""
    return uniform(*shape[:-1], below).then(lambda keys: np.argsort(keys)[..., : shape[-1]].copy())


def weights(*shape: int, dtype: DTypeLike = np.float32) -> Operand:
    return constant(floats(*shape, dtype=dtype).then(lambda array: array * 0.05))


def int7_weights(*shape: int) -> Operand:
    """ONNX Runtime's sums saturate on larger ones."""
    return constant(integers(*shape, low=-64, high=64, dtype=np.int8))


def scales(*shape: int) -> Operand:
    return constant(uniform(*shape, low=0.01, high=0.02))


def sentences(*shape: int, words: int = 1) -> Operand:
    def spelled(numbers: Array) -> Array:
        rows = [" ".join(f"Word{number}" for number in row) for row in numbers.reshape(-1, words)]
        return np.array(rows, object).reshape(shape)

    return integers(*shape, words, high=2000).then(spelled)
