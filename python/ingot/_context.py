"""Runs a Model."""

from collections.abc import Iterable, Mapping
from ctypes import addressof, c_int32, sizeof
from typing import TYPE_CHECKING, Any, NoReturn

from numpy.typing import NDArray

from ._abi import Handle, IngotContextOptions, check, encode, items_of, library, unsigned
from ._errors import InvalidArgumentError
from ._extension import extension
from ._model import Model
from ._profile import CallProfile, read_call
from ._states import get_state, reorder, set_state
from ._tensors import SupportsDLPack
from ._values import InputValue, OutputValue
from ._worker_pool import WorkerPool

if TYPE_CHECKING:  # scripts/check_gpu imports this package on Python 3.10 too
    from typing import Self

    from ._native import Runner


class Cancellation:
    """Stops the runs that are given it, now or later, with a CancelledError. Any thread may use it."""

    def __init__(self) -> None:
        self._requested = c_int32()

    def cancel(self) -> None:
        extension().cancel(addressof(self._requested))

    @property
    def cancelled(self) -> bool:
        return bool(self._requested)


class Context:
    """The memory, states and worker threads that runs need.

    Threads that share a Context take turns. To run in parallel, give each thread its own.
    """

    def __init__(
        self,
        model: Model,
        *,
        threads: int = 0,
        worker_pool: WorkerPool | None = None,
        memory_limit: int = 0,
        shares_draws: bool = False,
    ) -> None:
        """`threads` counts the caller's. By default it is the cores that this process may use.

        With a `worker_pool`, the Context starts no threads of its own. It uses up to `threads` of the pool's,
        and by default all of them.

        `memory_limit` caps `memory_bytes`, on the CPU: a run that needs more raises an OutOfMemoryError.

        With `shares_draws`, a random operator that has a `seed` attribute goes on from the last draw of any
        such Context of the model, and `seed` does not restart it.
        """
        if not (worker_pool is None or isinstance(worker_pool, WorkerPool)):
            raise TypeError(f"expected a WorkerPool, given {type(worker_pool).__name__}")
        options = IngotContextOptions(
            sizeof(IngotContextOptions),
            unsigned("threads", threads, 31),
            unsigned("memory_limit", memory_limit, 64),
            shares_draws=shares_draws,
            worker_pool=None if worker_pool is None else worker_pool._handle.value,
        )
        whole = Handle(library().ingot_context_release)
        pair = model._pair
        check(library().ingot_context_create(pair.handle, options, whole))
        self._model = model
        self._settings: dict[str, Any] = {
            "threads": threads,
            "worker_pool": worker_pool,
            "memory_limit": memory_limit,
            "shares_draws": shares_draws,
        }
        self._runners: list[Runner] = []  # for each entry
        for entry in pair.entries:
            handle = Handle(library().ingot_context_release)
            check(library().ingot_context_entry(whole, encode(entry.name), handle))
            # Under a limit, the memory of dead outputs is not kept: the runtime could not count it.
            arguments = handle, entry.inputs, entry.outputs, pair.device, not memory_limit
            self._runners.append(extension().Runner(*arguments, *self._runners[:1]))
        self._runner = self._runners[model._index]

    @property
    def model(self) -> Model:
        return self._model

    def entry(self, name: str) -> "Self":
        """The same Context, for running another entry. It has the same threads, arena and states."""
        models = self._model.entries
        if name not in models:
            known = ", ".join(f'"{entry}"' for entry in models)
            raise InvalidArgumentError(f'the model has no entry "{name}"; its entries are: {known}')
        view = object.__new__(type(self))
        view.__dict__.update(self.__dict__, _model=models[name], _runner=self._runners[models[name]._index])
        return view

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

        A sequence is a list, and a map a dict. An optional that is None or left out is empty, and an
        overridable input then has its default.

        Outputs named in `out` are written there. The others are returned as new arrays, except caches and
        states: the Context keeps those, and continues from them when their inputs are left out. `outputs`
        names those to return, in order. All are still computed; `ingot compile --only-output` spares that.

        `stream` is a CUstream or cl_command_queue. If every tensor is on the GPU, the run is only enqueued
        there, and the tensors must stay alive until it is done.

        `cancellation` lets another thread stop the run, as Ctrl-C stops one of the main thread. `profile`
        adds the run to `profile()`.
        """
        flag = 0 if cancellation is None else addressof(cancellation._requested)
        return self._runner.run(inputs, outputs, out, stream, flag, profile)

    def infer_shapes(self, inputs: Mapping[str, InputValue]) -> dict[str, tuple[int, ...]]:
        """The shapes of the outputs that these inputs would give. A size that depends on the data is -1.

        Sequences are left out.
        """
        return self._runner.infer_shapes(inputs)

    def wait(self) -> None:
        """Waits for the GPU to finish this Context's runs, and raises the first error that they found."""
        with self._runner as handle:
            check(library().ingot_context_wait(handle))

    def seed(self, seed: int) -> None:
        """Makes the random operators repeatable: after this, the same runs give the same numbers."""
        with self._runner as handle:
            library().ingot_context_seed(handle, unsigned("seed", seed, 64))

    @property
    def cache_length(self) -> int:
        """The entries in the first cache that the Context keeps, or 0."""
        with self._runner as handle:
            return library().ingot_context_cache_length(handle)

    def truncate_cache(self, length: int) -> None:
        """Forgets all but the first `length` entries of each cache. 0 starts over."""
        with self._runner as handle:
            check(library().ingot_context_truncate_cache(handle, unsigned("length", length, 63)))

    def get_state(self, name: str) -> NDArray[Any]:
        """A copy of a state or a cache. One that is empty gives zeros, with 0 for each free size."""
        with self._runner as handle:
            return get_state(handle, name)

    def set_state(self, name: str, value: SupportsDLPack) -> None:
        """Copies a tensor from host memory. One with no elements empties the state."""
        with self._runner as handle:
            set_state(handle, name, value)

    def reset_state(self, name: str) -> None:
        with self._runner as handle:
            check(library().ingot_context_reset_state(handle, encode(name)))

    def reset_states(self) -> None:
        """Empties every state and cache, as they were at first."""
        with self._runner as handle:
            check(library().ingot_context_reset_state(handle, None))

    def reorder_state(self, name: str, positions: Iterable[int], axis: int = 0) -> None:
        """Makes the state `numpy.take(state, positions, axis)`."""
        with self._runner as handle:
            reorder(handle, name, positions, axis)

    def reorder_cache(self, positions: Iterable[int], axis: int = 0) -> None:
        """The same for every cache and no other state, as a beam search needs after each step."""
        with self._runner as handle:
            reorder(handle, None, positions, axis)

    def clone(self) -> "Self":
        """A new Context with the same settings, and with copies of the states and caches."""
        twin = type(self)(self._model, **self._settings)
        with self._runner as source, twin._runner as handle:
            check(library().ingot_context_copy_states(handle, source))
        return twin

    def prefault(self) -> None:
        """Spares later runs the page faults for the code, the weights and the memory held so far."""
        with self._runner as handle:
            check(library().ingot_context_prefault(handle))

    @property
    def threads(self) -> int:
        with self._runner as handle:
            return library().ingot_context_thread_count(handle)

    @property
    def memory_bytes(self) -> int:
        """The host memory that the Context holds for tensors. Live returned arrays are not in it."""
        with self._runner as handle:
            spare = sum(runner.spare_bytes() for runner in self._runners)
            return library().ingot_context_memory_bytes(handle) + spare

    def release_arena(self) -> None:
        """Frees the memory that runs work in, which the next run allocates again. States stay."""
        with self._runner as handle:
            check(library().ingot_context_release_arena(handle))
            for runner in self._runners:
                runner.release_spares()

    def profile(self) -> list[CallProfile]:
        """Each call of the graph, in its order, summed over the runs that had `profile=True`."""
        with self._runner as handle:
            return [read_call(call.contents) for call in items_of(library().ingot_context_profile, handle)]

    def reset_profile(self) -> None:
        with self._runner as handle:
            library().ingot_context_reset_profile(handle)

    def close(self) -> None:
        """Waits for any run, then frees the memory and threads, as dropping the last reference does."""
        for runner in self._runners:
            runner.close()
        self._settings.clear()  # lets go of the worker pool

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "cannot pickle or copy a Context, which holds this process's threads, memory and caches; "
            "send context.model, and make a Context from it where it arrives"
        )
