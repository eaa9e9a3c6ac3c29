"""The bytes of a file, known by their digest, which is remembered for as long as the file is unchanged."""

import io
import os
import stat
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

import xxhash

from ._cache import Cache
from ._errors import FileChangedError, ModelRefusedError
from ._program import program
from ._store import key_of

_CHUNK_BYTES = 1 << 18
_MOST_OPEN_FILES = 64
_SECOND = 10**9
_FINE_TICK = _SECOND // 50

_digests: dict[str, str] = {}
_open_files: "weakref.WeakSet[File]" = weakref.WeakSet()


class Bytes:
    def __init__(self, name: str, data: bytes) -> None:
        self.name = name
        self.digest = xxhash.xxh3_128_hexdigest(data)
        self._data = data

    def read(self) -> bytes:
        return self._data

    def in_memory(self) -> "Bytes":
        return self

    def copy_to(self, path: Path, cache: Cache) -> None:
        path.write_bytes(self._data)


class File:
    """What a large file held when it was opened. It stays open, so that it may be deleted or replaced."""

    def __init__(self, name: str, descriptor: int, cache: Cache) -> None:
        self.name = name
        self.digest = _digest(name, descriptor, cache)
        self._path = Path(name).absolute()
        self._descriptor = None
        if len(_open_files) < _MOST_OPEN_FILES:  # a model may have a file for each tensor
            self._descriptor = os.dup(descriptor)
            weakref.finalize(self, os.close, self._descriptor).atexit = False
            _open_files.add(self)

    def read(self) -> bytes:
        data = io.BytesIO()
        with self._opened() as descriptor:
            self._expect(_hash(self.name, descriptor, data.write))
        return data.getvalue()

    def in_memory(self) -> Bytes:
        return Bytes(self.name, self.read())

    def copy_to(self, path: Path, cache: Cache) -> None:
        with self._opened() as descriptor, path.open("wb") as copy:
            self._expect(_hash_and_remember(self.name, descriptor, cache, copy.write))

    def __reduce__(self) -> tuple[Any, ...]:
        return Bytes, (self.name, self.read())

    @contextmanager
    def _opened(self) -> Iterator[int]:
        if self._descriptor is not None:
            yield self._descriptor
            return
        with _reading(self.name):
            file = self._path.open("rb", buffering=0)
        with file:
            yield file.fileno()

    def _expect(self, digest: str) -> None:
        if digest != self.digest:
            raise FileChangedError(f"{self.name} has changed since it was opened", "open it again")


Content: TypeAlias = Bytes | File


def read_content(path: str, cache: Cache) -> Content:
    with _reading(path), Path(path).open("rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode) and status.st_size > _CHUNK_BYTES:
            return File(path, file.fileno(), cache)
        return Bytes(path, file.readall())


def compiler_digest(cache: Cache) -> str:
    path = program()
    with _reading(str(path)), path.open("rb", buffering=0) as file:
        return _digest(str(path), file.fileno(), cache)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ModelRefusedError(f"cannot read {name}: {error.strerror}") from error


def _identity(status: os.stat_result) -> str:
    """A program can set every time but ctime, which any write moves."""
    return key_of(status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _digest(name: str, descriptor: int, cache: Cache) -> str:
    identity = _identity(os.fstat(descriptor))
    if digest := _digests.get(identity) or cache.recall(identity):
        return _digests.setdefault(identity, digest)
    return _hash_and_remember(name, descriptor, cache)


def _hash_and_remember(
    name: str, descriptor: int, cache: Cache, write: Callable[[memoryview], object] | None = None
) -> str:
    # A write through a mapping moves ctime only if the page was clean.
    with suppress(OSError):
        os.fdatasync(descriptor)
    start = time.time_ns()
    status = os.fstat(descriptor)
    digest = _hash(name, descriptor, write)
    # Nor does a write in the same tick as the last, so a young file proves nothing (git's "racily clean").
    has_fine_times = status.st_ctime_ns % _SECOND != 0
    tick = _FINE_TICK if has_fine_times else 3 * _SECOND
    identity = _identity(status)
    if status.st_ctime_ns + tick < start and _identity(os.fstat(descriptor)) == identity:
        _digests[identity] = digest
        # An image such as squashfs has coarse times that may be made up, and the next one may repeat them.
        if has_fine_times and cache.recall(identity) != digest:
            cache.remember(identity, digest)
    return digest


def _hash(name: str, descriptor: int, write: Callable[[memoryview], object] | None) -> str:
    """It reads rather than maps, since a mapped file that shrinks ends the process."""
    digest = xxhash.xxh3_128()
    buffer = memoryview(bytearray(_CHUNK_BYTES))
    offset = 0
    while True:
        with _reading(name):
            chunk = buffer[: os.preadv(descriptor, [buffer], offset)]
        if not chunk:
            return digest.hexdigest()
        digest.update(chunk)
        if write is not None:
            write(chunk)
        offset += len(chunk)
