"""Puts Ingot in ONNX Runtime's place in a child process. install() adds this folder to PYTHONPATH.

Any Python that the program starts runs this, however old. It leaves sys.path as it would have been, and goes
on to the sitecustomize that it hid.
"""

# ruff: noqa: PTH100, PTH118, PTH120, UP036

import os
import sys

_folder = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _folder]

if sys.version_info >= (3, 11):
    import importlib.util

    _spec = importlib.util.spec_from_file_location("_finder", os.path.join(_folder, os.pardir, "_finder.py"))
    if _spec and _spec.loader:
        _finder = importlib.util.module_from_spec(_spec)
        _spec.loader.exec_module(_finder)
        _finder.add_finder()

_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as _error:
    sys.modules[__name__] = _this
    if getattr(_error, "name", __name__) != __name__:
        raise
