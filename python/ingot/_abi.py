"""ingot/ingot.h in ctypes, which releases the GIL around every call.

The benchmarks and the tests call the runtime through this too.
"""

import ctypes
import functools
import itertools
import operator
import os
from collections.abc import Callable, Iterator
from ctypes import (
    POINTER,
    Structure,
    c_char_p,
    c_double,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint8,
    c_uint16,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any

from ._errors import ERROR_OF_STATUS, Error, InvalidArgumentError

CPU, CUDA, OPENCL, CUDA_MANAGED = 1, 2, 4, 13
SEQUENCE = 128


class DLDevice(Structure):
    _fields_ = (("type", c_int32), ("id", c_int32))


class DLDataType(Structure):
    _fields_ = (("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16))


class DLTensor(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", DLDevice),
        ("ndim", c_int32),
        ("dtype", DLDataType),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class IngotStrings(Structure):
    _fields_ = (("offsets", c_char_p), ("text", c_char_p))  # both come as bytes


class IngotSequence(Structure):
    _fields_ = (("tensors", POINTER(DLTensor)), ("count", c_size_t))


class IngotTensorInfo(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("dtype", DLDataType),
        ("ndim", c_int32),
        ("shape", POINTER(c_int64)),
        ("dim_names", POINTER(c_char_p)),
        ("data_dependent", c_int32),
        ("bound_to", c_char_p),
        ("rank_varies", c_int32),
        ("is_sequence", c_int32),
        ("is_optional", c_int32),
        ("has_default", c_int32),
        ("declared_ndim", c_int32),
        ("declared_shape", POINTER(c_int64)),
        ("declared_dim_names", POINTER(c_char_p)),
        ("is_map", c_int32),
        ("key_dtype", DLDataType),
        ("keys", POINTER(DLTensor)),
        ("is_state", c_int32),
    )


class IngotStateInfo(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("dtype", DLDataType),
        ("ndim", c_int32),
        ("shape", POINTER(c_int64)),
        ("cache_axis", c_int32),
    )


class IngotText(Structure):
    _fields_ = (("data", c_void_p), ("size", c_size_t))


class IngotProperty(Structure):
    _fields_ = (("key", IngotText), ("value", IngotText))


class IngotMetadata(Structure):
    _fields_ = (
        ("producer_name", IngotText),
        ("producer_version", IngotText),
        ("domain", IngotText),
        ("description", IngotText),
        ("graph_name", IngotText),
        ("graph_description", IngotText),
        ("model_version", c_int64),
        ("properties", POINTER(IngotProperty)),
        ("property_count", c_size_t),
    )


# Options may stop short of the header's last field: the runtime gives the rest their defaults.
class IngotModelOptions(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("device", DLDevice),
        ("device_context", c_void_p),
        ("functions", c_void_p),
        ("function_count", c_size_t),
        ("skip_checksums", c_uint64),
        ("library_path", c_char_p),
    )


class IngotContextOptions(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("threads", c_int32),
        ("memory_limit", c_size_t),
        ("allocator", c_void_p * 3),
        ("thread_pool", c_void_p * 2),
        ("shares_draws", c_int32),
        ("worker_pool", c_void_p),
    )


class IngotRunOptions(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("stream", c_void_p),
        ("profile", c_int32),
        ("cancellation", c_void_p),
        ("shapes_are_guesses", c_int32),
    )


class IngotNamedTensor(Structure):
    _fields_ = (("name", c_char_p), ("tensor", DLTensor))


class IngotCallProfile(Structure):
    _fields_ = (
        ("kernel", c_char_p),
        ("nodes", POINTER(c_char_p)),
        ("node_count", c_size_t),
        ("invocations", c_uint64),
        ("nanoseconds", c_uint64),
        ("flops", c_double),
        ("bytes", c_double),
        ("tasks", c_uint64),
        ("rounds", c_uint64),
    )


_TENSORS = (POINTER(DLTensor), c_size_t)
_NAMED = (POINTER(IngotNamedTensor), c_size_t)

# The result, then the parameters. A c_int is an IngotStatus.
_SIGNATURES = {
    "ingot_last_error": (c_char_p, ()),
    "ingot_model_load": (c_int, (c_char_p, POINTER(IngotModelOptions), POINTER(c_void_p))),
    "ingot_model_release": (None, (c_void_p,)),
    "ingot_model_entry_name": (c_char_p, (c_void_p, c_size_t)),
    "ingot_model_entry": (c_int, (c_void_p, c_char_p, POINTER(c_void_p))),
    "ingot_model_state": (POINTER(IngotStateInfo), (c_void_p, c_size_t)),
    "ingot_model_device": (DLDevice, (c_void_p,)),
    "ingot_model_input": (POINTER(IngotTensorInfo), (c_void_p, c_size_t)),
    "ingot_model_output": (POINTER(IngotTensorInfo), (c_void_p, c_size_t)),
    "ingot_model_overridable": (POINTER(IngotTensorInfo), (c_void_p, c_size_t)),
    "ingot_model_unused_input": (c_char_p, (c_void_p, c_size_t)),
    "ingot_model_constant": (POINTER(IngotTensorInfo), (c_void_p, c_size_t)),
    "ingot_model_metadata": (POINTER(IngotMetadata), (c_void_p,)),
    "ingot_worker_pool_create": (c_int, (c_int32, POINTER(c_void_p))),
    "ingot_worker_pool_release": (None, (c_void_p,)),
    "ingot_worker_pool_thread_count": (c_int32, (c_void_p,)),
    "ingot_context_create": (c_int, (c_void_p, POINTER(IngotContextOptions), POINTER(c_void_p))),
    "ingot_context_release": (None, (c_void_p,)),
    "ingot_context_entry": (c_int, (c_void_p, c_char_p, POINTER(c_void_p))),
    "ingot_context_prefault": (c_int, (c_void_p,)),
    "ingot_context_thread_count": (c_int32, (c_void_p,)),
    "ingot_context_memory_bytes": (c_size_t, (c_void_p,)),
    "ingot_context_release_arena": (c_int, (c_void_p,)),
    "ingot_context_seed": (None, (c_void_p, c_uint64)),
    "ingot_context_run": (c_int, (c_void_p, *_TENSORS, *_TENSORS, POINTER(IngotRunOptions))),
    "ingot_context_run_named": (c_int, (c_void_p, *_NAMED, *_NAMED, POINTER(IngotRunOptions))),
    "ingot_context_wait": (c_int, (c_void_p,)),
    "ingot_context_infer_shapes": (c_int, (c_void_p, *_TENSORS, *_TENSORS)),
    "ingot_context_cache_length": (c_int64, (c_void_p,)),
    "ingot_context_truncate_cache": (c_int, (c_void_p, c_int64)),
    "ingot_context_get_state": (c_int, (c_void_p, c_char_p, POINTER(DLTensor))),
    "ingot_context_set_state": (c_int, (c_void_p, c_char_p, POINTER(DLTensor))),
    "ingot_context_reset_state": (c_int, (c_void_p, c_char_p)),
    "ingot_context_copy_states": (c_int, (c_void_p, c_void_p)),
    "ingot_context_reorder_state": (c_int, (c_void_p, c_char_p, c_int32, POINTER(c_int64), c_size_t)),
    "ingot_context_profile": (POINTER(IngotCallProfile), (c_void_p, c_size_t)),
    "ingot_context_reset_profile": (None, (c_void_p,)),
}


def library_path() -> str:
    return os.environ.get("INGOT_RUNTIME_LIBRARY") or str(Path(__file__).with_name("libingot_runtime.so"))


@functools.cache
def library() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(library_path())
        for name, (result, parameters) in _SIGNATURES.items():
            function = getattr(loaded, name)
            function.restype, function.argtypes = result, parameters
    except (OSError, AttributeError) as error:
        raise Error(
            f"cannot load Ingot's runtime: {error}\n"
            "hint: install this package with pip, or set INGOT_RUNTIME_LIBRARY to a libingot_runtime.so"
        ) from error
    return loaded


def check(status: int) -> None:
    if status != 0:
        raise ERROR_OF_STATUS.get(status, Error)(library().ingot_last_error().decode(errors="replace"))


def unsigned(name: str, value: int, bits: int) -> int:
    """ctypes would silently drop the bits that do not fit."""
    number = operator.index(value)
    if not 0 <= number < 1 << bits:
        raise InvalidArgumentError(f"{name} is out of range: {number}")
    return number


def decode(text: bytes) -> str:
    """A model's names and strings need not be valid UTF-8."""
    return text.decode(errors="surrogateescape")


def encode(name: str) -> bytes:
    if not isinstance(name, str):
        raise TypeError(f"expected a name, given {type(name).__name__}")
    if "\0" in name:
        raise InvalidArgumentError(f"the name {name!r} has a null character")
    return name.encode(errors="surrogateescape")


class Handle(c_void_p):
    """Owns a Model, a WorkerPool or a Context. A call in progress refers to it, so none can outlive it."""

    def __init__(self, release: Callable[[c_void_p], None]) -> None:
        super().__init__()
        self._release = release

    def __del__(self) -> None:
        if self.value:
            self._release(self)


def items_of(item_at: Callable[[Handle, int], Any], handle: Handle) -> Iterator[Any]:
    """For a function of the runtime that takes an index, and gives null past the last."""
    return itertools.takewhile(bool, (item_at(handle, index) for index in itertools.count()))
