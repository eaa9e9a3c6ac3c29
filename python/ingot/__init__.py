"""Runs models that `ingot compile` has made, on NumPy arrays or any DLPack tensors.

context = ingot.Context(ingot.Model("model.json"))
scores = context.run({"image": image})["scores"]
"""

import importlib
from typing import TYPE_CHECKING

from ._context import Cancellation, Context
from ._errors import (
    CancelledError,
    DeviceError,
    Error,
    InternalError,
    InvalidArgumentError,
    InvalidArtifactError,
    OutOfMemoryError,
    RunFailedError,
    UnsupportedMachineError,
)
from ._metadata import Metadata
from ._model import Model
from ._profile import CallProfile
from ._states import StateInfo
from ._tensor_info import TensorInfo
from ._tensors import SupportsDLPack
from ._worker_pool import WorkerPool

__all__ = [
    "CallProfile",
    "Cancellation",
    "CancelledError",
    "Context",
    "DeviceError",
    "Error",
    "InternalError",
    "InvalidArgumentError",
    "InvalidArtifactError",
    "Metadata",
    "Model",
    "OutOfMemoryError",
    "RunFailedError",
    "StateInfo",
    "SupportsDLPack",
    "TensorInfo",
    "UnsupportedMachineError",
    "WorkerPool",
]

# These are imported on first use, and are not in __all__: the runtime's wheel lacks them, and a star would
# hide Python's own compile().
_COMPILER_NAMES = frozenset(
    {
        "CompileError",
        "CompileReport",
        "CompileUsageError",
        "CompilerBugError",
        "CompilerKilledError",
        "FileChangedError",
        "LoadOptions",
        "ModelRefusedError",
        "Source",
        "compile",
        "describe",
        "load",
        "program",
    }
)

if TYPE_CHECKING:
    from .compiler import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name not in _COMPILER_NAMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        try:
            compiler = importlib.import_module(".compiler", __name__)
        except ModuleNotFoundError as error:
            if error.name != f"{__name__}.compiler":
                raise
            raise AttributeError(
                f"ingot.{name} needs the compiler, and this is the package ingot-runtime, which has none\n"
                "hint: install ingot-compiler in its place"
            ) from None
        return globals().setdefault(name, getattr(compiler, name))
