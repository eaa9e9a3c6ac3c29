"""Compiles ONNX models from Python: into a pair of your own, or through the compile cache.

report = ingot.compile("model.onnx", "model", dim={"batch": 1})
model = ingot.load("model.onnx", dim={"batch": 1})
"""

from ._compile import CompileReport, compile
from ._errors import (
    CompileError,
    CompilerBugError,
    CompilerKilledError,
    CompileUsageError,
    FileChangedError,
    ModelRefusedError,
)
from ._load import load
from ._options import LoadOptions
from ._program import program
from ._source import Source, describe

__all__ = [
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
]
