"""The two files of a pair, held so that they can be sent elsewhere whatever becomes of their names."""

import contextlib
import ctypes
import mmap
import os
import weakref
from collections.abc import Iterator
from ctypes import c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import BinaryIO, NamedTuple

# Python's mmap keeps a descriptor, of which a process has few. Some builds of Python lack os.memfd_create.
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype, _libc.mmap.argtypes = c_void_p, (c_void_p, c_size_t, c_int, c_int, c_int, c_int64)
_libc.munmap.argtypes = (c_void_p, c_size_t)
_MFD_CLOEXEC = 1


class Paths(NamedTuple):
    graph: Path
    library: Path

    @classmethod
    def of(cls, path: str) -> "Paths":
        """Of PREFIX.json, PREFIX.so or PREFIX."""
        prefix = path.rpartition(".")[0] if path.endswith((".json", ".so")) else path
        return cls(Path(f"{prefix}.json"), Path(f"{prefix}.so"))

    def versions(self) -> list[tuple[int, ...]]:
        """Changes when either file is replaced or written. It is empty if one is missing."""
        try:
            return [
                (file.st_dev, file.st_ino, file.st_size, file.st_mtime_ns) for file in map(Path.stat, self)
            ]
        except OSError:
            return []


class Contents(NamedTuple):
    graph: bytes
    library: memoryview

    @classmethod
    def of(cls, paths: Paths) -> "Contents":
        """The graph is read, since it may be rewritten in place. A library that is loaded may not be."""
        with _open(paths.graph) as (graph, size):
            return cls(graph.read(size), _map(paths.library))


@contextlib.contextmanager
def _open(path: Path) -> Iterator[tuple[BinaryIO, int]]:
    """Gives its size too. A named pipe does not block it."""
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        yield file, os.fstat(file.fileno()).st_size


def _map(path: Path) -> memoryview:
    """Reads nothing, and outlasts the file's name."""
    with _open(path) as (file, size):
        address = _libc.mmap(None, size, mmap.PROT_READ, mmap.MAP_PRIVATE, file.fileno(), 0)
    if address == c_void_p(-1).value:
        raise _last_error(str(path))
    pages = (ctypes.c_ubyte * size).from_address(address)
    weakref.finalize(pages, _libc.munmap, address, size).atexit = False
    return memoryview(pages).cast("B").toreadonly()


@contextlib.contextmanager
def in_memory(name: str, data: bytes | memoryview) -> Iterator[Path]:
    """A file that is in no folder, and is gone once nothing maps it. The path lasts until the `with` ends."""
    descriptor = _libc.memfd_create(name.encode(), _MFD_CLOEXEC)
    if descriptor < 0:
        raise _last_error(name)
    with os.fdopen(descriptor, "wb") as file:
        file.write(data)
        file.flush()
        # A debugger would take "self" for itself.
        yield Path("/proc/self").resolve() / "fd" / str(file.fileno())


def _last_error(name: str) -> OSError:
    number = ctypes.get_errno()
    return OSError(number, os.strerror(number), name)
