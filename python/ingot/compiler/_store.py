"""A folder of cached results. cli/commands/cache_folder.cpp reads and clears it too.

    KEY/           a pair: model.so, model.json, and `origin`, with its model, target and flags between NULs
    KEY.record     a short text, after a line with its checksum
    tmp/KEY.lock   locked by whoever makes or removes that entry
    tmp/KEY.*      that holder's work, and litter once nobody holds the lock

An entry's mtime is that of its last use. A pair comes and goes by one rename, and reading takes no lock.
"""

import errno
import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

import xxhash

from ._locks import locked, remove
from ._settings import size_limit

_MOST_RECORDS = 4096


class NotPrivateError(PermissionError):
    """Another user could have put code there."""


class _Entry(NamedTuple):
    used: int
    size: int
    path: Path


def key_of(*parts: object) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(parts).encode())


class Store:
    """Holds its folder open, so close it. Reading never fails; writing raises OSError."""

    def __init__(self, folder: Path) -> None:
        self._limit = size_limit()
        try:
            self._descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        except FileNotFoundError:
            for missing in (*reversed(folder.parents), folder):
                missing.mkdir(0o700, exist_ok=True)
            self._descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            self._root = _private_path(folder, self._descriptor)
        except BaseException:
            os.close(self._descriptor)
            raise
        self._tmp = self._root / "tmp"
        self._sweep()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self._descriptor)

    def pair(self, key: str) -> Path | None:
        """Its prefix. Only loading it shows whether it is whole."""
        folder = self._root / key
        try:
            parts = (folder, folder / "model.so", folder / "model.json")
            if not all(_is_private(part.lstat()) for part in parts):
                return None
        except OSError:
            return None
        _touch(folder)
        return folder / "model"

    def record(self, key: str) -> str | None:
        path = self._root / f"{key}.record"
        try:
            if not _is_private(path.lstat()):
                return None
            checksum, _, text = path.read_bytes().partition(b"\n")
        except OSError:
            return None
        if checksum != _checksum(key, text):
            return None
        _touch(path)
        return text.decode()

    @contextmanager
    def writing(self, key: str) -> Iterator[None]:
        """Waits for any other writer of this entry. The methods below may be called only within it."""
        self._tmp.mkdir(0o700, exist_ok=True)
        if not _is_private(self._tmp.lstat()):
            raise NotPrivateError(errno.EPERM, "another user owns or can write it", str(self._tmp))
        try:
            with locked(self._tmp / f"{key}.lock"):
                yield
        finally:
            self._sweep()

    def new_folder(self, key: str) -> Path:
        """It is removed after `writing`."""
        folder = self._work_name(key)
        folder.mkdir(0o700)
        return folder

    def add_pair(self, key: str, folder: Path) -> Path | None:
        """Moves the folder in and gives the pair's prefix, unless it alone would pass the limit."""
        for file in folder.iterdir():
            file.chmod(0o600)
        return self._root / key / "model" if self._add(key, folder, self._root / key) else None

    def add_record(self, key: str, text: str) -> None:
        file = self._work_name(key)
        file.touch(0o600)
        file.write_bytes(_checksum(key, text.encode()) + b"\n" + text.encode())
        self._add(key, file, self._root / f"{key}.record")

    def _add(self, key: str, work: Path, path: Path) -> bool:
        self._discard(key, path)
        size = _entry(work).size
        if size > self._limit:
            return False
        # Room is made first and in turns, so that neither a kill nor a second writer can pass the limit.
        with locked(self._tmp / "room.lock"):
            self._evict_down_to(self._limit - size)
            _touch(work)
            work.rename(path)
        return True

    def _evict_down_to(self, room: int) -> None:
        entries = []
        for path in self._root.iterdir():
            if re.fullmatch(r"[0-9a-f]{32}(\.record)?", path.name):
                with suppress(OSError):
                    entries.append(_entry(path))
        total = sum(entry.size for entry in entries)
        records = sum(entry.path.suffix == ".record" for entry in entries)
        for _, size, path in sorted(entries):
            is_record = path.suffix == ".record"
            if total > room or (is_record and records >= _MOST_RECORDS):
                # One that is locked is about to be loaded. One that is loaded lives on in its mapping.
                with suppress(OSError), locked(self._tmp / f"{path.stem}.lock", wait=False):
                    self._discard(path.stem, path)
                    total -= size
                    records -= is_record

    def _discard(self, key: str, path: Path) -> None:
        with suppress(FileNotFoundError):
            remove(path.rename(self._work_name(key)))

    def _work_name(self, key: str) -> Path:
        """Never the same twice: a compiler may outlive the process that started it, and still write there."""
        return self._tmp / f"{key}.{os.urandom(8).hex()}"

    def _sweep(self) -> None:
        with suppress(OSError):
            for path in self._tmp.iterdir() if _is_private(self._tmp.lstat()) else ():
                lock = self._tmp / f"{path.name.partition('.')[0]}.lock"
                with suppress(OSError), locked(lock, wait=False):
                    if path != lock:
                        remove(path)


def _is_private(status: os.stat_result) -> bool:
    is_plain = stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode)
    return is_plain and status.st_uid == os.geteuid() and status.st_mode & 0o022 == 0


def _private_path(folder: Path, descriptor: int) -> Path:
    """A path to the open folder that no other user can lead elsewhere."""
    status = os.fstat(descriptor)
    if not _is_private(status):
        raise NotPrivateError(errno.EPERM, "another user owns or can write it", str(folder))
    if os.fstatvfs(descriptor).f_flag & os.ST_NOEXEC:
        raise PermissionError(errno.EPERM, "its file system is mounted noexec", str(folder))
    if status.st_mode & 0o077:  # as a copy may leave it
        with suppress(OSError):
            os.fchmod(descriptor, status.st_mode & 0o700)

    def is_fixed(parent: os.stat_result) -> bool:
        is_guarded = parent.st_mode & 0o022 == 0 or parent.st_mode & stat.S_ISVTX != 0
        return stat.S_ISDIR(parent.st_mode) and parent.st_uid in (0, status.st_uid) and is_guarded

    # Debuggers need the plain path, so it is kept wherever it is safe.
    if all(is_fixed(parent.lstat()) for parent in folder.parents) and os.path.samestat(
        folder.lstat(), status
    ):
        return folder
    return Path(f"/proc/self/fd/{descriptor}")


def _entry(path: Path) -> _Entry:
    status = path.lstat()
    is_folder = stat.S_ISDIR(status.st_mode)
    size = sum(file.lstat().st_size for file in path.iterdir()) if is_folder else status.st_size
    return _Entry(status.st_mtime_ns, size, path)


def _touch(path: Path) -> None:
    now = time.time_ns()  # the file system's own clock is too coarse to order two uses
    with suppress(OSError):
        os.utime(path, ns=(now, now))


def _checksum(key: str, text: bytes) -> bytes:
    return xxhash.xxh3_128_hexdigest(key.encode() + text).encode()
