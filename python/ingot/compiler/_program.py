"""Finds the `ingot` program, runs it, and turns its failures into exceptions."""

import os
import re
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ._errors import CompileError, CompilerBugError, CompilerKilledError, CompileUsageError, ModelRefusedError

if TYPE_CHECKING:
    from subprocess import Popen

_PACKAGED = Path(__file__).absolute().parent / "bin" / "ingot"
_ERROR_OF_EXIT_CODE = {1: ModelRefusedError, 2: CompileUsageError}
_CRASHES = {signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV, signal.SIGTRAP}
_SECONDS_TO_END = 2


def program() -> Path:
    """The `ingot` program: the file that INGOT_COMPILER names, or else the one in this package."""
    chosen = os.environ.get("INGOT_COMPILER")
    path = Path(chosen).absolute() if chosen else _PACKAGED
    if not path.is_file():
        raise CompileError(
            f"cannot find the compiler at {path}",
            "install the package ingot-compiler, or set INGOT_COMPILER to the path of an ingot program",
        )
    return path


def run(command: str, arguments: Sequence[str], *, inside: str | None = None) -> str:
    """Gives a subcommand's JSON report, and passes its log on. It may be kept `inside` a folder."""
    import subprocess  # a warm cache needs neither
    from concurrent.futures import Future

    path = program()
    started: Future[subprocess.Popen[str]] = Future()

    def start() -> None:
        if not started.set_running_or_notify_cancel():
            return
        try:
            process = subprocess.Popen(
                [path, command, "--json", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=inside,
                env=None if inside is None else os.environ | {"TMPDIR": "."},
                encoding="utf-8",
                errors="backslashreplace",
            )
        except Exception as error:
            started.set_exception(CompileError(f"cannot start {path}: {error}"))
        else:
            started.set_result(process)

    try:
        threading.Thread(target=start).start()  # in this thread, Ctrl-C could lose the new process's id
        report, log = started.result().communicate()
    except BaseException:
        if not started.cancel() and started.exception() is None:
            _end(started.result())
        raise
    if exit_code := started.result().returncode:
        raise _error(exit_code, log)
    if log:
        print(log, end="", file=sys.stderr)
    return report


def _end(process: "Popen[str]") -> None:
    from subprocess import TimeoutExpired

    with process:
        try:
            process.terminate()  # unlike SIGKILL, this cannot come between the two files of a pair
            with suppress(TimeoutExpired):
                process.wait(_SECONDS_TO_END)
        finally:
            process.kill()


def _error(exit_code: int, log: str) -> CompileError:
    if -exit_code in _CRASHES:
        return CompilerBugError(
            f"the compiler crashed: {signal.strsignal(-exit_code)}\n{log}".rstrip(),
            "this is a bug in Ingot; please report it, with the options and the model",
        )
    if exit_code < 0:
        return CompilerKilledError(
            f"the compiler was ended by signal {-exit_code} ({signal.strsignal(-exit_code)})",
            "the machine or container may have run out of memory" if -exit_code == signal.SIGKILL else "",
        )
    # The program indents every further line of a message, so no name in one can pass for either mark.
    if match := re.search(r"^error: (.*?)(?:\nhint: ([^\n]*))?\n?\Z", log, re.MULTILINE | re.DOTALL):
        return _ERROR_OF_EXIT_CODE.get(exit_code, CompilerBugError)(match[1], match[2] or "")
    return CompilerBugError(f"the compiler exited with status {exit_code}\n{log}".rstrip())
