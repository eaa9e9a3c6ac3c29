"""Finds the `ingot` program, runs it, and turns its failures into exceptions."""

import os
import re
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from ._errors import CompileError, CompilerBugError, CompilerKilledError, CompileUsageError, ModelRefusedError

_ERROR_OF_EXIT_CODE = {1: ModelRefusedError, 2: CompileUsageError}
_CRASHES = {signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV, signal.SIGTRAP}
_SECONDS_TO_END = 2


def program() -> Path:
    """The `ingot` program: the file that INGOT_COMPILER names, or else the one in this package."""
    path = Path(os.environ.get("INGOT_COMPILER") or Path(__file__).parent / "bin" / "ingot").absolute()
    if not path.is_file():
        raise CompileError(
            f"cannot find the compiler at {path}",
            "install the package ingot-compiler, or set INGOT_COMPILER to the path of an ingot program",
        )
    return path


def run(command: str, arguments: Sequence[str], *, inside: str | None = None) -> str:
    """Gives a subcommand's JSON report, and passes its log on. It may be kept `inside` a folder."""
    import subprocess  # which a warm cache never needs

    path = program()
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
    except OSError as error:
        raise CompileError(f"cannot start {path}: {error.strerror}") from error
    with process:
        try:
            report, log = process.communicate()
        except BaseException:
            process.terminate()  # unlike SIGKILL, this cannot come between the two files of a pair
            try:
                process.wait(_SECONDS_TO_END)
            finally:
                process.kill()
                process.wait()
            raise
    if process.returncode != 0:
        raise _error(process.returncode, log)
    if log:
        print(log, end="", file=sys.stderr)
    return report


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
