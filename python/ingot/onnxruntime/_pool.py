"""Lets any number of threads run one Model at once."""

import collections
import itertools
import os
import weakref
from collections.abc import Callable
from typing import TypeVar

from .._context import Context
from .._model import Model
from .._worker_pool import WorkerPool
from ._maps import zippers_for

Result = TypeVar("Result")

_worker_pools = weakref.WeakValueDictionary[tuple[int, frozenset[int]], WorkerPool]()


def shared_workers(threads: int) -> WorkerPool:
    """Sessions share a pool with a thread for each core, unless they ask for more or have other cores."""
    fresh = WorkerPool()  # which has started no thread
    if threads > fresh.threads:
        fresh = WorkerPool(threads)
    return _worker_pools.setdefault((fresh.threads, frozenset(os.sched_getaffinity(0))), fresh)


class ContextPool:
    """Lends a Context to each caller, and divides the threads among those who call at once.

    A lone caller always gets the same Context, with all of the threads. The second caller gets half of them,
    the third and fourth a quarter, and so on. Nobody waits. Each step is one operation on a list or a deque,
    so there is no lock to pay for, and none that a fork could leave held.
    """

    def __init__(self, model: Model, threads: int, seed: int | None) -> None:
        self.model = model
        self.zippers = zippers_for(model.outputs)
        self._seeds = None if seed is None else itertools.count(seed)
        self._callers: list[None] = []
        self._workers = shared_workers(threads)
        self._lone = self._new_context(threads)
        self._threads = self._lone.threads
        # Shelf n has the idle Contexts with 1 / 2^n of the threads. It drops what a burst leaves over.
        most = 4 * (os.cpu_count() or 1)
        self._shelves = [collections.deque[Context](maxlen=most) for _ in range(self._threads.bit_length())]
        _pools.add(self)

    def lend(self, use: Callable[..., Result], inputs: object, outputs: object) -> Result:
        """Calls `use` with a Context and the other arguments, as one would call Context.run."""
        callers = self._callers
        try:
            callers.append(None)
            count = len(callers)
            if count == 1:
                return use(self._lone, inputs, outputs)
            level = min((count - 1).bit_length(), len(self._shelves) - 1)
            try:
                context = self._shelves[level].pop()
            except IndexError:
                context = self._new_context(self._threads >> level)
            try:
                return use(context, inputs, outputs)
            finally:
                self._shelves[level].append(context)
        finally:
            callers.pop()

    def _new_context(self, threads: int) -> Context:
        context = Context(self.model, threads=threads, worker_pool=self._workers, shares_draws=True)
        if self._seeds is not None:
            context.seed(next(self._seeds) % 2**64)
        return context

    def _forget_callers(self) -> None:
        """A forked child has none of the parent's callers, and must not touch their Contexts."""
        if self._callers:
            self._callers = []
            self._lone = self._new_context(self._threads)


_pools = weakref.WeakSet[ContextPool]()


def _after_fork() -> None:
    for pool in _pools:
        pool._forget_callers()


os.register_at_fork(after_in_child=_after_fork)
