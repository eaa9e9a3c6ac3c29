"""Runs CUDA code under the emulation and, where there is one, on a GPU. See tests/cuda/README.md."""

from .driver import Driver
from .machines import Hardware, exit_status, in_child
from .program import Request, start
from .runtime import CPU, CUDA, IngotError, Model, Status, Tensor

__all__ = [
    "CPU",
    "CUDA",
    "Driver",
    "Hardware",
    "IngotError",
    "Model",
    "Request",
    "Status",
    "Tensor",
    "exit_status",
    "in_child",
    "start",
]
