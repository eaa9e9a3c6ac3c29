"""A pair that the runtime has loaded, and how it travels to another process."""

import functools
import os
import pickle
import re
from collections.abc import Callable
from ctypes import sizeof
from types import MappingProxyType
from typing import NamedTuple, SupportsIndex

from ._abi import DLDevice, Handle, IngotModelOptions, check, decode, items_of, library
from ._errors import Error, InvalidArtifactError
from ._files import Contents, Paths, in_memory
from ._metadata import Metadata, read_metadata
from ._ports import InputPorts, OutputPorts
from ._states import read_state_info


class Options(NamedTuple):
    device: tuple[int, int]
    device_context: int
    skip_checksums: bool


class Entry:
    def __init__(self, pair: Handle, name: bytes) -> None:
        self.name = decode(name)
        self.handle = Handle(library().ingot_model_release)
        check(library().ingot_model_entry(pair, name, self.handle))
        self.inputs = InputPorts(self.handle)
        self.outputs = OutputPorts(self.handle)

    @functools.cached_property
    def metadata(self) -> Metadata:
        return read_metadata(library().ingot_model_metadata(self.handle).contents)


class Pair:
    """It is immutable, so copies of a Model share it."""

    def __init__(self, handle: Handle, contents: Contents, options: Options) -> None:
        self.handle = handle
        self._contents = contents
        self._options = options
        device = library().ingot_model_device(self.handle)
        self.device: tuple[int, int] = device.type, device.id
        self.entries = [Entry(handle, name) for name in items_of(library().ingot_model_entry_name, handle)]
        states = (read_state_info(state.contents) for state in items_of(library().ingot_model_state, handle))
        self.states = MappingProxyType({state.name: state for state in states})

    def __deepcopy__(self, memo: object) -> "Pair":
        return self

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Callable[..., "Pair"], tuple[object, ...]]:
        if self._options.device_context:
            raise TypeError("cannot pickle a Model with a device_context, which only this process can use")
        graph, code = self._contents
        # From protocol 5 on, the weights need no copy, and may travel out of band.
        payload = pickle.PickleBuffer(code) if int(protocol) >= 5 else bytes(code)
        return unpickle, (graph, payload, self._options)


def load_pair(paths: Paths, options: Options) -> Pair:
    versions = paths.versions()
    try:
        contents = Contents.of(paths)
    except OSError as error:
        _load(paths, options)  # says better what is wrong with the files
        raise InvalidArtifactError(f"cannot read {error.filename}: {error.strerror}") from None
    handle = _load(paths, options)
    # What is kept for pickling must be what runs, though a compile may replace the files at any time.
    return Pair(handle, contents, options) if paths.versions() == versions else unpickle(*contents, options)


def unpickle(graph: bytes, code: bytes | memoryview, options: Options) -> Pair:
    with in_memory("ingot-graph", graph) as graph_path, in_memory("ingot-library", code) as library_path:
        paths = Paths(graph_path, library_path)
        try:
            return Pair(_load(paths, options), Contents.of(paths), options)
        except Error as error:
            names = {str(graph_path): "the model's graph", str(library_path): "the model's library"}
            message = re.sub(r"/proc/\d+/fd/\d+", lambda path: names.get(path[0], path[0]), str(error))
            raise type(error)(message) from None


def _load(paths: Paths, options: Options) -> Handle:
    handle = Handle(library().ingot_model_release)
    is_beside_graph = paths == Paths.of(str(paths.graph))
    struct = IngotModelOptions(
        sizeof(IngotModelOptions),
        DLDevice(*options.device),
        options.device_context,
        skip_checksums=options.skip_checksums,
        library_path=None if is_beside_graph else os.fsencode(paths.library),
    )
    check(library().ingot_model_load(os.fsencode(paths.graph), struct, handle))
    return handle
