"""Runs a Model."""

import threading
from collections.abc import Iterable, Mapping
from ctypes import Array, addressof, c_int32, sizeof
from typing import TYPE_CHECKING

from ._abi import DLTensor, Handle, IngotContextOptions, IngotRunOptions, check, library, unsigned
from ._errors import InvalidArgumentError
from ._model import Model, TensorInfo
from ._profile import CallProfile, read_call
from ._tensors import SupportsDLPack, View, new_array, view_numbers
from ._values import InputValue, OutputValue, copy_output, view_input, view_output

if TYPE_CHECKING:  # scripts/check_gpu imports this package on Python 3.10 too
    from typing import Self


class Cancellation:
    """Stops the runs that are given it, now or later, with a CancelledError. Any thread may use it."""

    def __init__(self) -> None:
        self._requested = c_int32()

    def cancel(self) -> None:
        self._requested.value = 1

    @property
    def cancelled(self) -> bool:
        return bool(self._requested)


class Context:
    """The memory, caches and worker threads that runs need.

    Threads that share a Context take turns. To run in parallel, give each thread its own.
    """

    def __init__(self, model: Model, *, threads: int = 0, memory_limit: int = 0) -> None:
        """`threads` counts the caller's. By default it is the cores that this process may use.

        `memory_limit` caps `memory_bytes`, on the CPU: a run that needs more raises an OutOfMemoryError.
        """
        options = IngotContextOptions(
            sizeof(IngotContextOptions),
            unsigned("threads", threads, 31),
            unsigned("memory_limit", memory_limit, 64),
        )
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
        inputs: Mapping[str, InputValue],
        outputs: Iterable[str] | None = None,
        *,
        out: Mapping[str, SupportsDLPack] | None = None,
        stream: int = 0,
        cancellation: Cancellation | None = None,
        profile: bool = False,
    ) -> dict[str, OutputValue]:
        """Runs the model on its inputs, in place and without the GIL.

        A sequence is a list. An optional that is None or left out is empty, and an overridable input then has
        its default.

        Outputs named in `out` are written there. The others are returned as new arrays, except caches: the
        Context keeps those, and continues from them when their inputs are left out. `outputs` names those to
        return, in that order. All are still computed; `ingot compile --only-output` spares that.

        `stream` is a CUstream or cl_command_queue. If every tensor is on the GPU, the run is only enqueued
        there, and the tensors must stay alive until it is done.

        `cancellation` lets another thread stop the run. `profile` adds the run to `profile()`.
        """
        out = {} if out is None else out
        options = IngotRunOptions(sizeof(IngotRunOptions), unsigned("stream", stream, 64), bool(profile))
        if cancellation is not None:
            options.cancellation = addressof(cancellation._requested)
        sources = _Arguments.of_inputs(self._model, inputs, options.stream or 0)
        results = _Arguments("output", self._model.outputs, out, options.stream or 0)
        wanted = self._wanted(outputs, out)
        arrays: dict[str, OutputValue] = {}
        borrowed: dict[str, int] = {}

        with self._lock:
            shapes = None
            for position, port in enumerate(self._model.outputs.values()):
                if port.name in out:
                    continue
                if port.name not in wanted:
                    results.tensors[position].device = self._model._device
                elif port.data_dependent or port.dtype == "string":
                    borrowed[port.name] = position
                else:
                    shape = [size for size in port.shape if isinstance(size, int)]
                    if len(shape) < len(port.shape) or port.rank_varies:
                        shapes = shapes or self._infer_shapes(sources)
                        shape = shapes[position]
                    arrays[port.name] = new_array(shape, port.dtype)
                    results.put(position, view_numbers(arrays[port.name], 0))

            check(library().ingot_context_run(self._open(), *sources.span(), *results.span(), options))
            for name, position in borrowed.items():
                arrays[name] = copy_output(results.tensors[position])
        return {name: arrays[name] for name in wanted}

    def infer_shapes(self, inputs: Mapping[str, InputValue]) -> dict[str, tuple[int, ...]]:
        """The shapes of the outputs that these inputs would give. A size that depends on the data is -1.

        Sequences are left out.
        """
        sources = _Arguments.of_inputs(self._model, inputs, 0)
        with self._lock:
            shapes = zip(self._model.outputs.values(), self._infer_shapes(sources), strict=True)
        return {port.name: tuple(shape) for port, shape in shapes if not port.is_sequence}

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

    @property
    def threads(self) -> int:
        with self._lock:
            return library().ingot_context_thread_count(self._open())

    @property
    def memory_bytes(self) -> int:
        """The host memory that the Context holds for tensors. The arrays that runs return are not in it."""
        with self._lock:
            return library().ingot_context_memory_bytes(self._open())

    def release_arena(self) -> None:
        """Frees the memory that runs work in, which the next run allocates again. Caches stay."""
        with self._lock:
            check(library().ingot_context_release_arena(self._open()))

    def profile(self) -> list[CallProfile]:
        """Each call of the graph, in its order, summed over the runs that had `profile=True`."""
        calls: list[CallProfile] = []
        with self._lock:
            while call := library().ingot_context_profile(self._open(), len(calls)):
                calls.append(read_call(call.contents))
        return calls

    def reset_profile(self) -> None:
        with self._lock:
            library().ingot_context_reset_profile(self._open())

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

    def _wanted(self, names: Iterable[str] | None, out: Mapping[str, object]) -> dict[str, None]:
        """The outputs to return, as a set that keeps its order."""
        ports = self._model.outputs
        if names is None:
            return {name: None for name, port in ports.items() if name not in out and port.bound_to is None}
        if isinstance(names, str):
            raise TypeError("expected the outputs as a list of names, given str")
        wanted = {name: None for name in names if name not in out}
        _require_known("output", ports, wanted)
        for name in wanted:
            if ports[name].bound_to is not None:
                raise InvalidArgumentError(f'output "{name}" is a cache, which only `out` can take')
        return wanted

    def _infer_shapes(self, sources: "_Arguments") -> list[list[int]]:
        outputs = (DLTensor * len(self._model.outputs))()
        check(library().ingot_context_infer_shapes(self._open(), *sources.span(), outputs, len(outputs)))
        return [output.shape[: output.ndim] for output in outputs]


def _require_known(role: str, ports: Mapping[str, TensorInfo], names: Iterable[str]) -> None:
    for name in names:
        if name not in ports:
            known = ", ".join(f'"{port}"' for port in ports) or "none"
            raise InvalidArgumentError(f'the model has no {role} "{name}"; it has {known}')


class _Arguments:
    """The inputs or the outputs of a call, by position. One that is left out is all zeros."""

    def __init__(
        self, role: str, ports: Mapping[str, TensorInfo], values: Mapping[str, object], stream: int
    ) -> None:
        if not isinstance(values, Mapping):
            raise TypeError(f"expected the {role}s as a mapping from names, given {type(values).__name__}")
        _require_known(role, ports, values)

        self.tensors = (DLTensor * len(ports))()
        self._views: list[View] = []
        view = view_input if role == "input" else view_output
        for position, (name, port) in enumerate(ports.items()):
            if name not in values:
                continue
            try:
                self.put(position, view(port, values[name], stream))
            except (BufferError, ValueError) as error:
                raise InvalidArgumentError(f'{role} "{name}": {error}') from None

    @classmethod
    def of_inputs(cls, model: Model, inputs: Mapping[str, InputValue], stream: int) -> "Self":
        for name in model.constants:
            if name in inputs:
                raise InvalidArgumentError(
                    f'the default of input "{name}" is compiled in as a constant; '
                    f"to pass another value, compile with --overridable {name}"
                )
        if model._unused_inputs:
            inputs = {name: value for name, value in inputs.items() if name not in model._unused_inputs}
        arguments = cls("input", model._all_inputs, inputs, stream)
        for name, port in model.inputs.items():
            if name not in inputs and port.bound_to is None and not port.is_optional:
                raise InvalidArgumentError(f'input "{name}" is missing')
        return arguments

    def put(self, position: int, view: View) -> None:
        self.tensors[position] = view.tensor
        self._views.append(view)

    def span(self) -> tuple[Array[DLTensor], int]:
        return self.tensors, len(self.tensors)
