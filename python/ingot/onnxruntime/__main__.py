"""usage: python -m ingot.onnxruntime (APP.py | -m MODULE | -c CODE) [ARGS...]

Runs a program as `python` would, with Ingot in the place of ONNX Runtime for it, its libraries and its
child processes.
"""

import builtins
import os
import pkgutil
import runpy
import sys
from collections.abc import Callable
from importlib.machinery import BuiltinImporter, SourceFileLoader
from pathlib import Path
from types import ModuleType, TracebackType

from ._install import install


def main(arguments: list[str]) -> None:
    match arguments:
        case ["-h" | "--help", *_]:
            print(__doc__, end="")
        case ["-m", module, *rest]:
            sys.argv = ["-m", *rest]
            _start(None, lambda _: _run_module(module, sets_argv=True))
        case ["-c", code, *rest]:
            sys.argv = ["-c", *rest]
            _start("", lambda program: exec(compile(code, "<string>", "exec"), vars(program)))
        case [script, *_] if not script.startswith("-"):
            sys.argv = arguments
            path = Path.cwd() / script
            if pkgutil.get_importer(str(path)) is None:
                _start(os.path.dirname(os.path.realpath(path)), lambda program: _run_file(path, program))  # noqa: PTH120
            else:  # a folder or a zip file, which must be on the path even if that is to be safe
                if sys.flags.safe_path:
                    sys.path.insert(0, str(path))
                _start(str(path), lambda _: _run_module("__main__", sets_argv=False))
        case _:
            print(__doc__, end="", file=sys.stderr)
            sys.exit(2)


def _start(first_folder: str | None, run: Callable[[ModuleType], None]) -> None:
    """Unlike runpy.run_path, this leaves the program as __main__ for its threads and exit handlers."""
    install()
    if first_folder is not None and not sys.flags.safe_path:
        sys.path[0] = first_folder
    program = sys.modules["__main__"] = ModuleType("__main__")
    vars(program).update(__builtins__=builtins, __annotations__={}, __loader__=BuiltinImporter)
    try:
        run(program)
    except BaseException:
        _hide_our_frames()
        raise


def _run_module(name: str, *, sets_argv: bool) -> None:
    runpy._run_module_as_main(name, sets_argv)  # type: ignore[attr-defined]  # what `python -m` itself calls


def _run_file(path: Path, program: ModuleType) -> None:
    try:
        source = path.read_bytes()
    except OSError as error:
        print(f"{sys.executable}: can't open file {str(path)!r}: {error.strerror}", file=sys.stderr)
        sys.exit(2)
    loader = SourceFileLoader("__main__", str(path))
    vars(program).update(__file__=str(path), __cached__=None, __loader__=loader)
    exec(compile(source, path, "exec"), vars(program))


def _hide_our_frames() -> None:
    """Python reports the exception that ends the program, through whatever hook the program has set."""
    hook = sys.excepthook

    def report(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        sys.excepthook = hook
        entry = traceback
        while entry is not None:
            if entry.tb_frame.f_globals is globals():
                traceback = entry.tb_next
            entry = entry.tb_next
        hook(kind, error.with_traceback(traceback), traceback)

    sys.excepthook = report


if __name__ == "__main__":
    main(sys.argv[1:])
