"""File locks, which end with their holder, and the temporary files that they vouch for."""

import fcntl
import os
import stat
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

# A forked child would share its parent's locks, and keep them after the parent was killed.
_descriptors: set[int] = set()
_no_fork = threading.RLock()


def _forget_locks() -> None:
    while _descriptors:
        os.close(_descriptors.pop())
    _no_fork.release()


os.register_at_fork(before=_no_fork.acquire, after_in_parent=_no_fork.release, after_in_child=_forget_locks)


@contextmanager
def _opened(path: Path, flags: int) -> Iterator[int]:
    with _no_fork:
        descriptor = os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)
        _descriptors.add(descriptor)
        opener = os.getpid()
    try:
        yield descriptor
    finally:
        with _no_fork:
            if os.getpid() == opener:
                _descriptors.remove(descriptor)
                os.close(descriptor)


def _is_still_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.lstat())
    except FileNotFoundError:
        return False


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Excludes other processes and threads, with a file that it makes and removes.

    Raises BlockingIOError if it is not to `wait`, and would have to.
    """
    while True:
        with _opened(path, os.O_RDWR | os.O_CREAT) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            if _is_still_at(descriptor, path):  # or else the last holder has removed it
                try:
                    yield
                finally:
                    remove(path)
                return


def remove(path: Path) -> None:
    """Removes a file or a folder, as far as it can."""
    with suppress(OSError):
        if stat.S_ISDIR(path.lstat().st_mode):
            import shutil  # which a warm cache never needs

            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink()


def remove_abandoned(folder: Path) -> None:
    """Removes the temporary files that nobody has locked. The program names and locks its own alike."""
    with suppress(OSError):
        for path in [*folder.glob(".ingot-temporary-*"), folder / ".ingot-lock"]:
            with suppress(OSError), _opened(path, os.O_RDONLY) as descriptor:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.fstat(descriptor).st_uid == os.geteuid() and _is_still_at(descriptor, path):
                    remove(path)


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """A private folder in TMPDIR. If this process is killed, whoever next makes one removes it."""
    import tempfile

    parent = Path(tempfile.gettempdir())
    remove_abandoned(parent)
    maker = os.getpid()
    while True:
        path = Path(tempfile.mkdtemp(prefix=".ingot-temporary-", dir=parent))
        with ExitStack() as stack:
            try:
                descriptor = stack.enter_context(_opened(path, os.O_RDONLY))
            except FileNotFoundError:
                continue
            with suppress(OSError):  # where there are no locks, nothing is taken for abandoned
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            if _is_still_at(descriptor, path):  # until it was locked, it looked abandoned
                try:
                    yield path
                finally:
                    if os.getpid() == maker:
                        remove(path)
                return
