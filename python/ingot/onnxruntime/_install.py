"""Makes this package the program's `onnxruntime`."""

import os
import sys
from pathlib import Path

from ._finder import OURS, THEIRS, add_finder


def install() -> None:
    """From now on `import onnxruntime` gives this package, here and in the Python processes that this starts.

    Call it before importing any library that uses ONNX Runtime. It raises RuntimeError if that is too late.
    """
    ours = sys.modules[OURS]
    if sys.modules.get(THEIRS) not in (None, ours):
        raise RuntimeError(
            "onnxruntime is already imported, and the code that imported it would keep running on it\n"
            "hint: call install() before any other import, or start the program with "
            "`python -m ingot.onnxruntime`"
        )
    add_finder()
    sys.modules[THEIRS] = ours

    startup = str(Path(__file__).with_name("_startup"))
    inherited = os.environ.get("PYTHONPATH")
    others = [entry for entry in inherited.split(os.pathsep) if entry != startup] if inherited else []
    os.environ["PYTHONPATH"] = os.pathsep.join([startup, *others])
