"""Finds a result in the user's cache or makes it once. A temporary store stands in where that is unusable."""

import atexit
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self, TypeVar

from ._errors import CompileError
from ._locks import temporary_folder
from ._settings import cache_folder
from ._store import Store

Result = TypeVar("Result")

_spare_folders: dict[int, Path] = {}
"""By process id: a forked child cannot count on its parent's."""
_warnings: set[str] = set()


class Cache:
    """The stores, for the length of one call."""

    def __init__(self) -> None:
        self._folder = cache_folder()
        self._store: Store | None = None
        self._memos: dict[str, str] = {}
        self._obstacle = "there is no home folder"
        if self._folder is not None:
            try:
                self._store = Store(self._folder)
            except OSError as error:
                self._obstacle = _reason(error)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._store is None:
            return
        with self._store:
            if key := next(iter(self._memos), None):  # all at once: making room takes a look at every entry
                with suppress(OSError), self._store.writing(key):
                    self._store.add_records(key, self._memos)

    def get(
        self, key: str, find: Callable[[Store], Result | None], make: Callable[[Store], Result]
    ) -> Result:
        """`make` runs with the entry locked. If it raises OSError, it runs again in the temporary store."""

        def get_from(store: Store) -> Result:
            with store.writing(key):
                found = find(store)  # the writer that we waited for may have made it
                return make(store) if found is None else found

        if self._store is not None:
            try:
                found = find(self._store)
                if found is None and os.getpid() in _spare_folders:  # before a full disk is tried again
                    with _spare_store() as spare:
                        found = find(spare)
                return get_from(self._store) if found is None else found
            except OSError as error:
                self._obstacle = _reason(error)
        warn(
            f"cannot use the compile cache in {self._folder or '~/.cache'}: {self._obstacle}; "
            "each process will compile again, unless XDG_CACHE_HOME names a private folder that has room"
        )
        try:
            with _spare_store() as spare:
                return get_from(spare)
        except OSError as error:
            raise CompileError(
                f"cannot compile in a temporary folder: {_reason(error)}",
                "set XDG_CACHE_HOME or TMPDIR to a folder that can be written, has room and may hold code",
            ) from error

    def recall(self, key: str) -> str | None:
        return None if self._store is None else self._store.record(key)

    def remember(self, key: str, text: str) -> None:
        """For what only saves time, and so is kept only if it can be."""
        self._memos[key] = text


def warn(message: str) -> None:
    """Says each thing once. It is logged, since a program may turn warnings into errors."""
    import logging  # which a warm cache never needs

    if message not in _warnings:
        _warnings.add(message)
        logging.getLogger("ingot").warning("ingot: %s", message)


def _reason(error: OSError) -> str:
    if error.strerror is None:  # not the system's, but such as the TimeoutError of a signal's handler
        raise error
    return error.strerror


def _spare_store() -> Store:
    process = os.getpid()
    if process not in _spare_folders:
        stack = ExitStack()
        atexit.register(stack.close)
        _spare_folders.setdefault(process, stack.enter_context(temporary_folder()))
    return Store(str(_spare_folders[process]))
