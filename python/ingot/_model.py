"""A loaded pair, and what it declares."""

import os
import re
from collections.abc import Callable, Mapping
from ctypes import sizeof
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from ._abi import CPU, CUDA, OPENCL, DLDevice, Handle, IngotModelOptions, check, decode, library, unsigned
from ._errors import InvalidArgumentError
from ._tensors import type_name

_DEVICE_TYPES = {"cpu": CPU, "cuda": CUDA, "cl": OPENCL}


@dataclass(frozen=True, kw_only=True)
class TensorInfo:
    """An input or output, as the model declares it."""

    name: str
    dtype: str
    """The name in NumPy or ml_dtypes, such as "float32" or "bfloat16", or else "string"."""
    shape: tuple[int | str, ...]
    """A free dimension is a name. Equal names mean equal sizes."""
    data_dependent: bool
    """Whether this is an output whose shape is known only after a run."""
    bound_to: str | None
    """Of a cache's input or output, the other's name."""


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

    @property
    def inputs(self) -> Mapping[str, TensorInfo]:
        """By name, in the model's order."""
        return self._inputs

    @property
    def outputs(self) -> Mapping[str, TensorInfo]:
        """By name, in the model's order."""
        return self._outputs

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
            )
            ports.append(info)
        return MappingProxyType({port.name: port for port in ports})


def _parse_device(device: str | None) -> DLDevice:
    if device is None:
        return DLDevice()
    match = re.fullmatch(r"(\w+)(?::([0-9]{1,9}))?", device)
    if match is None or match[1] not in _DEVICE_TYPES:
        raise InvalidArgumentError(f'expected the device "cpu", "cuda[:N]" or "cl[:N]", given {device!r}')
    return DLDevice(_DEVICE_TYPES[match[1]], int(match[2] or 0))
