"""Loads the extension module on first use, and hands it the runtime."""

import ctypes
import functools
import importlib.util
import signal
import threading
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

from ._abi import check, library, library_path
from ._errors import Error, InvalidArgumentError


@functools.cache
def extension() -> ModuleType:
    run, infer_shapes = (
        ctypes.cast(function, ctypes.c_void_p).value
        for function in (library().ingot_context_run, library().ingot_context_infer_shapes)
    )
    module = _import()
    main_thread = threading.main_thread().ident
    module.initialize(run, infer_shapes, check, InvalidArgumentError, _ctrl_c_raises, main_thread)
    return module


def _import() -> ModuleType:
    """A wheel has it in the package, and a build beside the runtime."""
    folders = [str(Path(path).parent) for path in (__file__, library_path()) if "/" in path]
    spec = PathFinder.find_spec(f"{__package__}._native", folders)
    if spec is None or spec.loader is None:
        raise Error(
            f"cannot find Ingot's extension module _native.abi3.so in {' or '.join(dict.fromkeys(folders))}\n"
            "hint: install this package with pip, or build the CMake target ingot_python"
        )
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _ctrl_c_raises() -> bool:
    return signal.getsignal(signal.SIGINT) is signal.default_int_handler
