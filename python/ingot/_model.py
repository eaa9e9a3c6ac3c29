"""A loaded pair, and what it declares."""

import copy
import os
import re
from collections.abc import Mapping

from ._abi import CPU, CUDA, OPENCL, unsigned
from ._errors import InvalidArgumentError
from ._files import Paths
from ._metadata import Metadata
from ._pair import Entry, Options, load_pair
from ._states import StateInfo
from ._tensor_info import TensorInfo

_DEVICE_TYPES = {"cpu": CPU, "cuda": CUDA, "cl": OPENCL}


class Model:
    """A compiled pair. It is immutable: any number of threads and Contexts may share it.

    It pickles by content: the pair as it was loaded, and the options.

    It also stands for one of the pair's entries, whose inputs, outputs and metadata it has. After a load,
    that is the first.
    """

    _index = 0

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
        name = os.fsdecode(path)
        if "\0" in name:
            raise InvalidArgumentError(f"the path {path!r} has a null character")
        options = Options(
            _parse_device(device), unsigned("device_context", device_context, 64), bool(skip_checksums)
        )
        self._pair = load_pair(Paths.of(name), options)

    @property
    def _entry(self) -> Entry:
        return self._pair.entries[self._index]

    @property
    def entries(self) -> Mapping[str, "Model"]:
        """The same pair for each entry, by the name of its ONNX file without the extension."""
        models = {}
        for index, entry in enumerate(self._pair.entries):
            models[entry.name] = copy.copy(self)
            models[entry.name]._index = index
        return models

    @property
    def states(self) -> Mapping[str, StateInfo]:
        """What a Context keeps from run to run, caches included."""
        return self._pair.states

    @property
    def inputs(self) -> Mapping[str, TensorInfo]:
        """By name, in the model's order."""
        return self._entry.inputs.listed

    @property
    def outputs(self) -> Mapping[str, TensorInfo]:
        """By name, in the model's order."""
        return self._entry.outputs.listed

    @property
    def overridable(self) -> Mapping[str, TensorInfo]:
        """The inputs that have a default, which `inputs` does not list. A run may pass them too."""
        return self._entry.inputs.overridable

    @property
    def constants(self) -> Mapping[str, TensorInfo]:
        """The inputs whose default was compiled in as a constant: see `ingot compile --overridable`."""
        return self._entry.inputs.constants

    @property
    def metadata(self) -> Metadata:
        return self._entry.metadata

    @property
    def device(self) -> str:
        """Where the model runs: "cpu", "cuda:N" or "cl:N"."""
        device_type, index = self._pair.device
        kind = next(name for name, code in _DEVICE_TYPES.items() if code == device_type)
        return kind if kind == "cpu" else f"{kind}:{index}"


def _parse_device(device: str | None) -> tuple[int, int]:
    if device is None:
        return 0, 0
    match = re.fullmatch(r"(\w+)(?::([0-9]{1,9}))?", device)
    if match is None or match[1] not in _DEVICE_TYPES:
        raise InvalidArgumentError(f'expected the device "cpu", "cuda[:N]" or "cl[:N]", given {device!r}')
    return _DEVICE_TYPES[match[1]], int(match[2] or 0)
