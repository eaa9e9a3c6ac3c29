"""What the module says about itself, and the settings that hold for a whole process."""

import operator
import platform
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ..compiler import program
from ._devices import OrtArenaCfg, OrtMemoryInfo

VERSION = "1.32.0"
"""The release of ONNX Runtime whose interface this is. Libraries compare it with what they need."""


@dataclass
class Defaults:
    """For the sessions that are opened from now on."""

    seed: int | None = None
    threads: int = 0


defaults = Defaults()


def set_seed(seed: int, /) -> None:
    """Makes the random operators of later sessions repeatable. The numbers are not ONNX Runtime's."""
    defaults.seed = operator.index(seed)


def set_global_thread_pool_sizes(intra_op_num_threads: int = 0, inter_op_num_threads: int = 0) -> None:
    """Sets the threads of each later session that does not set its own."""
    defaults.threads = operator.index(intra_op_num_threads)


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"Ingot, standing in for ONNX Runtime {VERSION}"


def has_collective_ops() -> bool:
    return False


def print_debug_info() -> None:
    print(get_build_info())
    print(f"compiler: {program()}")
    print(f"Python {sys.version.split()[0]}, NumPy {np.__version__}, {platform.platform()}")


# These tune ONNX Runtime's log, telemetry, allocators and CUDA libraries. A session here has none of those.


def set_default_logger_severity(severity: int, /) -> None:
    if not 0 <= operator.index(severity) <= 4:
        raise RuntimeError(f"expected a severity from 0 (verbose) to 4 (fatal), given {severity}")


def set_default_logger_verbosity(verbosity: int, /) -> None: ...
def set_default_logger_callback(callback: Callable[..., object] | None, severity: int = 2) -> None: ...
def enable_telemetry_events() -> None: ...
def disable_telemetry_events() -> None: ...
def create_and_register_allocator(memory_info: OrtMemoryInfo, arena: OrtArenaCfg | None, /) -> None: ...
def create_and_register_allocator_v2(
    provider: str, memory_info: OrtMemoryInfo, options: Mapping[str, str], arena: OrtArenaCfg | None, /
) -> None: ...
def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None
) -> None: ...
