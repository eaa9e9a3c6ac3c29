"""Python's tensors as DLTensors, and back."""

import ctypes
import importlib
from collections.abc import Sequence
from ctypes import Structure, c_char_p, c_int64, c_uint32, c_uint64, c_void_p, py_object
from typing import Any, NamedTuple, NoReturn, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._abi import CPU, CUDA, CUDA_MANAGED, DLDataType, DLDevice, DLTensor, IngotStrings
from ._errors import InvalidArgumentError
from ._extension import extension


class SupportsDLPack(Protocol):
    """A tensor of NumPy, PyTorch or any other library that speaks DLPack."""

    def __dlpack__(self, *, stream: Any = ...) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...


Strings: TypeAlias = str | Sequence["Strings"]
Input: TypeAlias = SupportsDLPack | np.generic | Strings


class View(NamedTuple):
    tensor: DLTensor
    owner: object  # keeps alive what the tensor points to


class _DLManagedTensorVersioned(Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("manager_context", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", DLTensor),
    )


_READ_ONLY, _IS_COPIED, _IS_PADDED = 1, 2, 4
_LEGACY_DEFAULT_STREAM = 1  # DLPack's name for CUDA's null stream
_STRING, _BOOL = 3, 6
_NUMBER_KINDS = {0: "int", 1: "uint", 2: "float"}
# The types that ml_dtypes adds to NumPy, with their DLPack codes and bits.
_EXTENSION_TYPES = {
    "bfloat16": (4, 16),
    "float8_e4m3fn": (10, 8),
    "float8_e4m3fnuz": (11, 8),
    "float8_e5m2": (12, 8),
    "float8_e5m2fnuz": (13, 8),
    "float8_e8m0fnu": (14, 8),
    "float6_e2m3fn": (15, 6),
    "float6_e3m2fn": (16, 6),
    "float4_e2m1fn": (17, 4),
    "int4": (0, 4),
    "uint4": (1, 4),
    "int2": (0, 2),
    "uint2": (1, 2),
}
_EXTENSION_NAMES = {label: name for name, label in _EXTENSION_TYPES.items()}
_NOWHERE = c_int64()

# Prototypes of our own, since the attributes of pythonapi's functions are shared with every other module.
_capsule_name = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def type_name(dtype: DLDataType) -> str:
    if name := _EXTENSION_NAMES.get((dtype.code, dtype.bits)):
        return name
    return {_STRING: "string", _BOOL: "bool"}.get(dtype.code) or f"{_NUMBER_KINDS[dtype.code]}{dtype.bits}"


def view_numbers(value: Any, stream: int, *, as_output: bool = False) -> View:
    """Raises a BufferError, which the caller can give a name, for a value that cannot be used in place."""
    if isinstance(value, np.generic) and not as_output:
        value = np.asarray(value)
    if isinstance(value, np.ndarray) and not value.flags.c_contiguous:
        # The runtime would say so too, but some callers try each array first, and copy it on refusal.
        raise BufferError(f"expected dense row-major strides, given {list(value.strides)} in bytes")
    if isinstance(value, np.ndarray) and (label := _EXTENSION_TYPES.get(value.dtype.type.__name__)):
        # NumPy exports no type that an extension defines.
        view = view_numbers(value.view(f"u{value.itemsize}"), stream, as_output=as_output)
        view.tensor.dtype.code, view.tensor.dtype.bits = label
        return view

    # The capsule is not marked as used, so it still owns the tensor, and frees it.
    capsule = _export(value, stream)
    name = _capsule_name(capsule)
    flags = 0
    if name == b"dltensor":
        tensor = DLTensor.from_address(_capsule_pointer(capsule, name))
    else:
        managed = _DLManagedTensorVersioned.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
        if managed.major != 1:
            raise BufferError(f"expected DLPack 1, given DLPack {managed.major}")
        if as_output and managed.flags & (_READ_ONLY | _IS_COPIED):
            raise BufferError("expected a writable tensor, given a read-only one or a copy")
        tensor, flags = managed.tensor, managed.flags
    if tensor.dtype.bits < 8 and not flags & _IS_PADDED:
        raise BufferError(
            f"expected a byte for each element, given packed elements of {tensor.dtype.bits} bits"
        )

    tensor = DLTensor.from_buffer_copy(tensor)
    if not tensor.data:
        if 0 not in tensor.shape[: tensor.ndim]:
            raise BufferError("expected data, given a null pointer")
        # The runtime would take null data as a request to allocate, and check neither type nor shape.
        tensor.data = ctypes.addressof(_NOWHERE)
    return View(tensor, capsule)


def _export(value: Any, stream: int) -> object:
    if not hasattr(value, "__dlpack__"):
        raise BufferError(f"expected a NumPy array or a DLPack tensor, given {type(value).__name__}")
    # Told of the stream, the tensor's library makes it wait for the work that produces the tensor.
    on_cuda = value.__dlpack_device__()[0] in (CUDA, CUDA_MANAGED)
    consumer = (stream or _LEGACY_DEFAULT_STREAM) if on_cuda else None
    try:
        return value.__dlpack__(stream=consumer, max_version=(1, 0), copy=False)
    except TypeError:  # from before DLPack 1.0
        return value.__dlpack__(stream=consumer)


def view_strings(value: object) -> View:
    array = np.asarray(value, dtype=object)
    strings = IngotStrings(*extension().encode_strings(array.ravel().tolist()))
    shape = (c_int64 * array.ndim)(*array.shape)
    dtype = DLDataType(_STRING, 64, 1)
    return View(DLTensor(ctypes.addressof(strings), DLDevice(CPU), array.ndim, dtype, shape), strings)


def numpy_type(dtype: str) -> np.dtype[Any] | None:
    """None for strings, and for a type that needs ml_dtypes when that is not installed."""
    if dtype not in _EXTENSION_TYPES:
        return None if dtype == "string" else np.dtype(dtype)
    try:
        return np.dtype(getattr(importlib.import_module("ml_dtypes"), dtype))
    except (ImportError, AttributeError):
        return None


def refuse_type(dtype: str) -> NoReturn:
    raise InvalidArgumentError(
        f"NumPy has no {dtype}: install ml_dtypes, or pass a tensor of your own in `out`"
    )


def copy_to_array(tensor: DLTensor) -> NDArray[Any]:
    """For a dense output that a Context owns, in host memory."""
    if tensor.dtype.code == _STRING:
        strings: NDArray[Any] = extension().decode_strings(ctypes.addressof(tensor))
        return strings
    name = type_name(tensor.dtype)
    if (dtype := numpy_type(name)) is None:
        refuse_type(name)
    array = np.empty(tensor.shape[: tensor.ndim], dtype)
    ctypes.memmove(array.ctypes.data, tensor.data, array.nbytes)
    return array
