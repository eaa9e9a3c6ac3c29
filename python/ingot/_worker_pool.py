"""Threads that Contexts share."""

from typing import NoReturn

from ._abi import Handle, check, library, unsigned


class WorkerPool:
    """Threads for any number of Contexts, of any Models, which would otherwise each start their own.

    A run that is alone has all of them. Runs at the same time divide them, and none waits for another. They
    end when the pool and all of its Contexts are gone.
    """

    def __init__(self, threads: int = 0) -> None:
        """`threads` counts one caller's. By default it is the cores that this process may use."""
        self._handle = Handle(library().ingot_worker_pool_release)
        check(library().ingot_worker_pool_create(unsigned("threads", threads, 31), self._handle))

    @property
    def threads(self) -> int:
        return library().ingot_worker_pool_thread_count(self._handle)

    def __reduce__(self) -> NoReturn:
        raise TypeError("cannot pickle or copy a WorkerPool, which holds this process's threads")
