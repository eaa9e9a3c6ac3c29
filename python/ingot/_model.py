"""A loaded pair, and what it declares."""

import functools
import itertools
import os
import re
from collections.abc import Callable, Mapping
from ctypes import sizeof
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

from ._abi import (
    CPU,
    CUDA,
    OPENCL,
    DLDevice,
    Handle,
    IngotModelOptions,
    IngotTensorInfo,
    check,
    decode,
    library,
    unsigned,
)
from ._errors import InvalidArgumentError
from ._metadata import Metadata, read_metadata
from ._tensors import type_name

_DEVICE_TYPES = {"cpu": CPU, "cuda": CUDA, "cl": OPENCL}
_ONNX_TYPES = {"float32": "float", "float64": "double", "float8_e8m0fnu": "float8e8m0"}


@dataclass(frozen=True, kw_only=True)
class TensorInfo:
    """An input or output. For a sequence, `dtype` and the shapes are those of its tensors."""

    name: str
    dtype: str
    """The name in NumPy or ml_dtypes, such as "float32" or "bfloat16", or else "string"."""
    shape: tuple[int | str, ...]
    """What the pair was compiled for. A free dimension is a name, which is a hint and binds no size."""
    data_dependent: bool
    """Whether this is an output whose shape is known only after a run."""
    bound_to: str | None
    """Of a cache's input or output, the other's name."""
    rank_varies: bool = False
    """Whether a run may give this output without its first axes. For a sequence: that any shape goes."""
    is_sequence: bool = False
    """Whether it is a list of tensors."""
    is_optional: bool = False
    """Whether it may be None."""
    has_default: bool = False
    declared_shape: tuple[int | str | None, ...] | None = field(default=None, compare=False)
    """As in the model's file: None for a free dimension without a name, and for a shape without a rank."""

    @property
    def declared_type(self) -> str:
        """As ONNX spells it, such as "tensor(float)" or "optional(seq(tensor(int64)))"."""
        spelling = f"tensor({_ONNX_TYPES.get(self.dtype, self.dtype.replace('_', ''))})"
        if self.is_sequence:
            spelling = f"seq({spelling})"
        return f"optional({spelling})" if self.is_optional else spelling


class Model:
    """A compiled pair. It is immutable: any number of threads and Contexts may share it."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        device: str | None = None,
        device_context: int = 0,
        skip_checksums: bool = False,
    ) -> None:
        """Loads PREFIX.json, PREFIX.so or PREFIX. The library is native code: load only what you trust.

        `device` is "cpu", "cuda[:N]" or "cl[:N]". `device_context` is a CUcontext or cl_context to work in.
        `skip_checksums` loads without reading the library, and so misses any damage to it.
        """
        encoded = os.fsencode(path)
        if b"\0" in encoded:
            raise InvalidArgumentError(f"the path {path!r} has a null character")
        options = IngotModelOptions(
            sizeof(IngotModelOptions),
            _parse_device(device),
            unsigned("device_context", device_context, 64),
            skip_checksums=bool(skip_checksums),
        )
        self._handle = Handle(library().ingot_model_release)
        check(library().ingot_model_load(encoded, options, self._handle))
        self._device: DLDevice = library().ingot_model_device(self._handle)
        self._inputs = self._read_ports(library().ingot_model_input)
        self._outputs = self._read_ports(library().ingot_model_output)
        self._overridable = self._read_ports(library().ingot_model_overridable)
        self._constants = self._read_ports(library().ingot_model_constant)
        unused = (library().ingot_model_unused_input(self._handle, index) for index in itertools.count())
        self._unused_inputs = frozenset(
            map(decode, itertools.takewhile(lambda name: name is not None, unused))
        )
        self._all_inputs = {**self._inputs, **self._overridable}

    @property
    def inputs(self) -> Mapping[str, TensorInfo]:
        """By name, in the model's order."""
        return self._inputs

    @property
    def outputs(self) -> Mapping[str, TensorInfo]:
        """By name, in the model's order."""
        return self._outputs

    @property
    def overridable(self) -> Mapping[str, TensorInfo]:
        """The inputs that have a default, which `inputs` does not list. A run may pass them too."""
        return self._overridable

    @property
    def constants(self) -> Mapping[str, TensorInfo]:
        """The inputs whose default was compiled in as a constant: see `ingot compile --overridable`."""
        return self._constants

    @functools.cached_property
    def metadata(self) -> Metadata:
        return read_metadata(library().ingot_model_metadata(self._handle).contents)

    @property
    def device(self) -> str:
        """Where the model runs: "cpu", "cuda:N" or "cl:N"."""
        kind = next(name for name, code in _DEVICE_TYPES.items() if code == self._device.type)
        return kind if kind == "cpu" else f"{kind}:{self._device.id}"

    def _read_ports(self, port_at: Callable[[Handle, int], Any]) -> Mapping[str, TensorInfo]:
        ports: list[TensorInfo] = []
        while pointer := port_at(self._handle, len(ports)):
            port = pointer.contents
            sizes = enumerate(port.shape[: port.ndim])
            info = TensorInfo(
                name=decode(port.name),
                dtype=type_name(port.dtype),
                shape=tuple(size if size >= 0 else decode(port.dim_names[axis]) for axis, size in sizes),
                data_dependent=bool(port.data_dependent),
                bound_to=None if port.bound_to is None else decode(port.bound_to),
                rank_varies=bool(port.rank_varies),
                is_sequence=bool(port.is_sequence),
                is_optional=bool(port.is_optional),
                has_default=bool(port.has_default),
                declared_shape=_declared_shape(port),
            )
            ports.append(info)
        return MappingProxyType({port.name: port for port in ports})


def _declared_shape(port: IngotTensorInfo) -> tuple[int | str | None, ...] | None:
    if port.declared_ndim < 0:
        return None
    sizes = enumerate(port.declared_shape[: port.declared_ndim])
    return tuple(size if size >= 0 else decode(port.declared_dim_names[axis]) or None for axis, size in sizes)


def _parse_device(device: str | None) -> DLDevice:
    if device is None:
        return DLDevice()
    match = re.fullmatch(r"(\w+)(?::([0-9]{1,9}))?", device)
    if match is None or match[1] not in _DEVICE_TYPES:
        raise InvalidArgumentError(f'expected the device "cpu", "cuda[:N]" or "cl[:N]", given {device!r}')
    return DLDevice(_DEVICE_TYPES[match[1]], int(match[2] or 0))
