"""Runs models that `ingot compile` has made, on NumPy arrays or any DLPack tensors.

context = ingot.Context(ingot.Model("model.json"))
scores = context.run({"image": image})["scores"]
"""

from ._context import Context
from ._errors import (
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
from ._model import Model, TensorInfo
from ._tensors import SupportsDLPack

__all__ = [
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
    "SupportsDLPack",
    "TensorInfo",
    "UnsupportedMachineError",
]
