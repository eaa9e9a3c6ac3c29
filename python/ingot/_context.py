"""Runs a Model."""

import threading
from collections.abc import Mapping
from ctypes import Array, sizeof
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from ._abi import DLTensor, Handle, IngotContextOptions, IngotRunOptions, check, library, unsigned
from ._errors import InvalidArgumentError
from ._model import Model, TensorInfo
from ._tensors import Input, SupportsDLPack, View, copy_to_array, new_array, view_numbers, view_strings

if TYPE_CHECKING:  # scripts/check_gpu imports this package on Python 3.10 too
    from typing import Self


class Context:
    """The memory, caches and worker threads that runs need.

    Threads that share a Context take turns. To run in parallel, give each thread its own.
    """

    def __init__(self, model: Model, *, threads: int = 0) -> None:
        """`threads` counts the caller's. By default it is the cores that this process may use."""
        options = IngotContextOptions(sizeof(IngotContextOptions), unsigned("threads", threads, 31))
        handle = Handle(library().ingot_context_release)
        check(library().ingot_context_create(model._handle, options, handle))
        self._model = model
        self._handle: Handle | None = handle
        self._lock = threading.Lock()

    @property
    def model(self) -> Model:
        return self._model

    def run(
        self,
        inputs: Mapping[str, Input],
        *,
        out: Mapping[str, SupportsDLPack] | None = None,
        stream: int = 0,
    ) -> dict[str, NDArray[Any]]:
        """Runs the model on its inputs, in place and without the GIL.

        Outputs named in `out` are written there. The others are returned as new arrays, except caches: the
        Context keeps those, and continues from them when their inputs are left out.

        `stream` is a CUstream or cl_command_queue. If every tensor is on the GPU, the run is only enqueued
        there, and the tensors must stay alive until it is done.
        """
        out = {} if out is None else out
        options = IngotRunOptions(sizeof(IngotRunOptions), unsigned("stream", stream, 64))
        sources = _Arguments.of_inputs(self._model, inputs, options.stream or 0)
        results = _Arguments("output", self._model.outputs, out, options.stream or 0)
        arrays: dict[str, NDArray[Any]] = {}
        borrowed: dict[str, int] = {}

        with self._lock:
            shapes = None
            for position, port in enumerate(self._model.outputs.values()):
                if port.name in out:
                    continue
                if port.bound_to is not None:
                    results.tensors[position].device = self._model._device
                elif port.data_dependent or port.dtype == "string":
                    borrowed[port.name] = position
                else:
                    shape = [size for size in port.shape if isinstance(size, int)]
                    if len(shape) < len(port.shape):
                        shapes = shapes or self._infer_shapes(sources)
                        shape = shapes[position]
                    arrays[port.name] = new_array(shape, port.dtype)
                    results.put(position, view_numbers(arrays[port.name], 0))

            check(library().ingot_context_run(self._open(), *sources.span(), *results.span(), options))
            for name, position in borrowed.items():
                arrays[name] = copy_to_array(results.tensors[position])
        return {name: arrays[name] for name in self._model.outputs if name in arrays}

    def infer_shapes(self, inputs: Mapping[str, Input]) -> dict[str, tuple[int, ...]]:
        """The shapes of the outputs that these inputs would give. A size that depends on the data is -1."""
        sources = _Arguments.of_inputs(self._model, inputs, 0)
        with self._lock:
            return dict(zip(self._model.outputs, map(tuple, self._infer_shapes(sources)), strict=True))

    def wait(self) -> None:
        """Waits for the GPU to finish this Context's runs, and raises the first error that they found."""
        with self._lock:
            check(library().ingot_context_wait(self._open()))

    def seed(self, seed: int) -> None:
        """Makes the random operators repeatable: after this, the same runs give the same numbers."""
        with self._lock:
            library().ingot_context_seed(self._open(), unsigned("seed", seed, 64))

    @property
    def cache_length(self) -> int:
        """The entries in the first cache that the Context keeps, or 0."""
        with self._lock:
            return library().ingot_context_cache_length(self._open())

    def truncate_cache(self, length: int) -> None:
        """Forgets all but the first `length` entries of each cache. 0 starts over."""
        with self._lock:
            check(library().ingot_context_truncate_cache(self._open(), unsigned("length", length, 63)))

    def close(self) -> None:
        """Waits for any run, then frees the memory and threads, as dropping the last reference does."""
        with self._lock:
            self._handle = None

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(self) -> Handle:
        if self._handle is None:
            raise InvalidArgumentError("the Context is closed")
        return self._handle

    def _infer_shapes(self, sources: "_Arguments") -> list[list[int]]:
        outputs = (DLTensor * len(self._model.outputs))()
        check(library().ingot_context_infer_shapes(self._open(), *sources.span(), outputs, len(outputs)))
        return [output.shape[: output.ndim] for output in outputs]


class _Arguments:
    """The inputs or the outputs of a call, by position. One that is left out is all zeros."""

    def __init__(
        self, role: str, ports: Mapping[str, TensorInfo], values: Mapping[str, object], stream: int
    ) -> None:
        if not isinstance(values, Mapping):
            raise TypeError(f"expected the {role}s as a mapping from names, given {type(values).__name__}")
        for name in values:
            if name not in ports:
                known = ", ".join(f'"{port}"' for port in ports) or "none"
                raise InvalidArgumentError(f'the model has no {role} "{name}"; it has {known}')

        self.tensors = (DLTensor * len(ports))()
        self._views: list[View] = []
        for position, (name, port) in enumerate(ports.items()):
            if name not in values:
                continue
            try:
                if port.dtype != "string":
                    self.put(position, view_numbers(values[name], stream, as_output=role == "output"))
                elif role == "input":
                    self.put(position, view_strings(values[name]))
                else:
                    raise BufferError("strings cannot be written in place; leave it out of `out`")
            except (BufferError, ValueError) as error:
                raise InvalidArgumentError(f'{role} "{name}": {error}') from None

    @classmethod
    def of_inputs(cls, model: Model, inputs: Mapping[str, Input], stream: int) -> "Self":
        arguments = cls("input", model.inputs, inputs, stream)
        for name, port in model.inputs.items():
            if name not in inputs and port.bound_to is None:
                raise InvalidArgumentError(f'input "{name}" is missing')
        return arguments

    def put(self, position: int, view: View) -> None:
        self.tensors[position] = view.tensor
        self._views.append(view)

    def span(self) -> tuple[Array[DLTensor], int]:
        return self.tensors, len(self.tensors)
