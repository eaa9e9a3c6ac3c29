"""A folder of cached results. cli/commands/cache_folder.cpp reads and clears it too.

    KEY/           a pair: model.so, model.json, and `origin`, with its model, target and flags between NULs
    KEY.record     a short text, after a line with its checksum
    tmp/KEY.lock   locked by whoever makes or removes that entry
    tmp/KEY.*      that holder's work, and litter once nobody holds the lock

An entry's mtime is that of its last use. A pair comes and goes by one rename, and reading takes no lock.
"""

# Reading uses plain strings, since pathlib would take as long as loading a small model does.
# ruff: noqa: PTH123, PTH208

import errno
import os
import re
import stat
import time
from collections.abc import Iterator, Mapping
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

    def __init__(self, folder: str) -> None:
        self._limit = size_limit()
        try:
            self._descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        except FileNotFoundError:
            for missing in (*reversed(Path(folder).parents), Path(folder)):
                missing.mkdir(0o700, exist_ok=True)
            self._descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            self._root = _private_path(folder, self._descriptor)
        except BaseException:
            os.close(self._descriptor)
            raise
        self._sweep()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self._descriptor)

    @property
    def _tmp(self) -> Path:
        return Path(self._root, "tmp")

    def pair(self, key: str) -> str | None:
        """Its prefix. Only loading it shows whether it is whole."""
        folder = f"{self._root}/{key}"
        try:
            parts = (folder, f"{folder}/model.so", f"{folder}/model.json")
            if not all(_is_private(os.lstat(part)) for part in parts):
                return None
        except OSError:
            return None
        _touch(folder)
        return f"{folder}/model"

    def record(self, key: str) -> str | None:
        path = f"{self._root}/{key}.record"
        try:
            if not _is_private(os.lstat(path)):
                return None
            with open(path, "rb", buffering=0) as file:
                checksum, _, text = file.readall().partition(b"\n")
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
        entry = Path(self._root, key)
        return entry / "model" if self._add(key, {entry: folder}) else None

    def add_records(self, key: str, texts: Mapping[str, str]) -> None:
        """By their keys. Any key's lock will do for them all, since a record has only one right text."""
        files = {}
        for name, text in texts.items():
            file = files[Path(self._root, f"{name}.record")] = self._work_name(key)
            file.touch(0o600)
            file.write_bytes(_checksum(name, text.encode()) + b"\n" + text.encode())
        self._add(key, files)

    def _add(self, key: str, work_by_entry: Mapping[Path, Path]) -> bool:
        for path in work_by_entry:
            self._discard(key, path)
        size = sum(_entry(work).size for work in work_by_entry.values())
        if size > self._limit:
            return False
        # Room is made first and in turns, so that neither a kill nor a second writer can pass the limit.
        with locked(self._tmp / "room.lock"):
            self._evict_down_to(self._limit - size)
            for path, work in work_by_entry.items():
                _touch(work)
                work.rename(path)
        return True

    def _evict_down_to(self, room: int) -> None:
        entries = []
        for path in Path(self._root).iterdir():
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
        tmp = f"{self._root}/tmp"
        with suppress(OSError):
            for name in os.listdir(tmp) if _is_private(os.lstat(tmp)) else ():
                lock = f"{name.partition('.')[0]}.lock"
                with suppress(OSError), locked(Path(tmp, lock), wait=False):
                    if name != lock:
                        remove(Path(tmp, name))


def _is_private(status: os.stat_result) -> bool:
    is_plain = stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode)
    return is_plain and status.st_uid == os.geteuid() and status.st_mode & 0o022 == 0


def _private_path(folder: str, descriptor: int) -> str:
    """A path to the open folder that no other user can lead elsewhere."""
    status = os.fstat(descriptor)
    if not _is_private(status):
        raise NotPrivateError(errno.EPERM, "another user owns or can write it", folder)
    if os.fstatvfs(descriptor).f_flag & os.ST_NOEXEC:
        raise PermissionError(errno.EPERM, "its file system is mounted noexec", folder)
    if status.st_mode & 0o077:  # as a copy may leave it
        with suppress(OSError):
            os.fchmod(descriptor, status.st_mode & 0o700)

    def is_fixed(parent: os.stat_result) -> bool:
        is_guarded = parent.st_mode & 0o022 == 0 or parent.st_mode & stat.S_ISVTX != 0
        return stat.S_ISDIR(parent.st_mode) and parent.st_uid in (0, status.st_uid) and is_guarded

    # Debuggers need the plain path, so it is kept wherever it is safe.
    parents = [folder[:end] or "/" for end, character in enumerate(folder) if character == "/"]
    if all(is_fixed(os.lstat(parent)) for parent in parents) and os.path.samestat(os.lstat(folder), status):
        return folder
    return f"/proc/self/fd/{descriptor}"


def _entry(path: Path) -> _Entry:
    status = path.lstat()
    is_folder = stat.S_ISDIR(status.st_mode)
    size = sum(file.lstat().st_size for file in path.iterdir()) if is_folder else status.st_size
    return _Entry(status.st_mtime_ns, size, path)


def _touch(path: str | Path) -> None:
    now = time.time_ns()  # the file system's own clock is too coarse to order two uses
    with suppress(OSError):
        os.utime(path, ns=(now, now))


def _checksum(key: str, text: bytes) -> bytes:
    return xxhash.xxh3_128_hexdigest(key.encode() + text).encode()
