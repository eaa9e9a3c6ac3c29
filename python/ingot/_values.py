"""Sequences, maps and optionals, on top of tensors."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

from ._abi import CPU, SEQUENCE, DLDataType, DLDevice, DLTensor, IngotSequence
from ._extension import extension
from ._tensor_info import TensorInfo
from ._tensors import Input, View, copy_to_array, view_numbers, view_strings

InputValue: TypeAlias = Input | Sequence[Input] | Mapping[str, Any] | Mapping[int, Any] | None
OutputValue: TypeAlias = NDArray[Any] | Any
"""An array. It may also be a list of them for a sequence, or None for an optional."""


def view_input(port: TensorInfo, value: object, stream: int) -> View:
    """Raises a BufferError, which the caller can give a name, for a value of the wrong kind."""

    def view_tensor(tensor: object) -> View:
        return view_strings(tensor) if port.dtype == "string" else view_numbers(tensor, stream)

    if value is None and (port.is_optional or port.has_default):
        return View(DLTensor(), None)
    if port.is_map:
        return _view_map(port, value)
    if not port.is_sequence:
        return view_tensor(value)
    if not isinstance(value, list | tuple):
        raise BufferError(f"expected a list of tensors, given {type(value).__name__}")
    views = [view_tensor(tensor) for tensor in value]
    sequence = IngotSequence((DLTensor * len(views))(*(view.tensor for view in views)), len(views))
    tensor = DLTensor(ctypes.addressof(sequence), DLDevice(CPU), 0, DLDataType(SEQUENCE, 64, 1))
    return View(tensor, (sequence, views))


def _view_map(port: TensorInfo, value: object) -> View:
    if not isinstance(value, Mapping):
        raise BufferError(f"expected a dict, given {type(value).__name__}")
    try:
        # The copy is one that no other thread can change.
        encoded = extension().encode_map(dict(value), port.key_dtype, port.dtype)
    except (TypeError, OverflowError, BufferError) as error:
        raise BufferError(f"expected {port.key_dtype} keys and {port.dtype} values: {error}") from None
    return View(DLTensor.from_buffer_copy(encoded[0]), encoded)


def view_output(port: TensorInfo, value: object, stream: int) -> View:
    if port.is_sequence or port.is_optional:
        raise BufferError("a sequence or an optional cannot be written in place; leave it out of `out`")
    if port.dtype == "string":
        raise BufferError("strings cannot be written in place; leave it out of `out`")
    return view_numbers(value, stream, as_output=True)


def copy_output(tensor: DLTensor) -> OutputValue:
    """For one that a Context owns, in host memory."""
    if tensor.dtype.code != SEQUENCE:
        return copy_to_array(tensor)
    sequence = IngotSequence.from_address(tensor.data)
    return [copy_to_array(sequence.tensors[position]) for position in range(sequence.count)]
