"""The tensors that a Context keeps from run to run."""

import operator
from collections.abc import Iterable
from ctypes import c_int64
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._abi import DLTensor, Handle, IngotStateInfo, check, decode, encode, library, unsigned
from ._errors import InvalidArgumentError
from ._tensors import SupportsDLPack, numpy_type, refuse_type, type_name, view_numbers


@dataclass(frozen=True, kw_only=True)
class StateInfo:
    """A state or a cache. It has the name of the inputs that read it."""

    name: str
    dtype: str
    shape: tuple[int | None, ...]
    """None where a dimension is free."""
    cache_axis: int | None
    """Along which a cache grows."""


def read_state_info(state: IngotStateInfo) -> StateInfo:
    return StateInfo(
        name=decode(state.name),
        dtype=type_name(state.dtype),
        shape=tuple(size if size >= 0 else None for size in state.shape[: state.ndim]),
        cache_axis=state.cache_axis if state.cache_axis >= 0 else None,
    )


def get_state(context: Handle, name: str) -> NDArray[Any]:
    tensor = DLTensor()
    check(library().ingot_context_get_state(context, encode(name), tensor))
    if (dtype := numpy_type(type_name(tensor.dtype))) is None:
        refuse_type(type_name(tensor.dtype))
    array = np.empty(tensor.shape[: tensor.ndim], dtype)
    view = view_numbers(array, 0, as_output=True)
    check(library().ingot_context_get_state(context, encode(name), view.tensor))
    return array


def set_state(context: Handle, name: str, value: SupportsDLPack) -> None:
    try:
        view = view_numbers(value, 0)
    except BufferError as error:
        raise InvalidArgumentError(f'state "{name}": {error}') from None
    check(library().ingot_context_set_state(context, encode(name), view.tensor))


def reorder(context: Handle, name: str | None, positions: Iterable[int], axis: int) -> None:
    numbers = [unsigned("a position", operator.index(position), 63) for position in positions]
    status = library().ingot_context_reorder_state(
        context,
        None if name is None else encode(name),
        unsigned("axis", axis, 31),
        (c_int64 * len(numbers))(*numbers),
        len(numbers),
    )
    check(status)
