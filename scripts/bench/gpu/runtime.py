"""The runtime's C interface, through ctypes. `python -m bench.gpu.runtime PAIR` only loads a pair."""

import sys
from collections.abc import Callable, Sequence
from ctypes import (
    CDLL,
    POINTER,
    Structure,
    byref,
    c_char_p,
    c_double,
    c_int32,
    c_int64,
    c_size_t,
    c_uint8,
    c_uint16,
    c_uint64,
    c_void_p,
    sizeof,
)
from pathlib import Path
from typing import Any

from ..contestants import INGOT

# A build keeps the library beside `ingot`, and the tarball in lib/.
LIBRARY = INGOT.resolve().with_name("libingot_runtime.so")
if not LIBRARY.exists():
    LIBRARY = LIBRARY.parents[1] / "lib" / LIBRARY.name

DEVICE_TYPES = {"cpu": 1, "cuda": 2}
CODES_AND_BITS = {"int64": (0, 64), "float16": (2, 16), "float32": (2, 32)}


class DLTensor(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class RunOptions(Structure):
    _fields_ = (("struct_size", c_size_t), ("stream", c_void_p), ("profile", c_int32))


class CallProfile(Structure):
    _fields_ = (
        ("kernel", c_char_p),
        ("nodes", POINTER(c_char_p)),
        ("node_count", c_size_t),
        ("invocations", c_uint64),
        ("nanoseconds", c_uint64),
        ("flops", c_double),
        ("bytes", c_double),
    )


def tensor_view(address: int, dtype: str, shape: Sequence[int], device: str = "cpu") -> DLTensor:
    sizes = (c_int64 * len(shape))(*shape)
    return DLTensor(address, DEVICE_TYPES[device], 0, len(shape), *CODES_AND_BITS[dtype], 1, sizes)


class Session:
    """A Model and a Context. With CUDA, they work in the thread's current context."""

    def __init__(self, pair: Path) -> None:
        self.library = CDLL(str(LIBRARY))
        self.library.ingot_last_error.restype = c_char_p
        self.library.ingot_model_call_count.restype = c_size_t
        self.library.ingot_context_profile.restype = POINTER(CallProfile)
        self.model, self.context = c_void_p(), c_void_p()
        self.check(self.library.ingot_model_load(bytes(pair), None, byref(self.model)))
        self.check(self.library.ingot_context_create(self.model, None, byref(self.context)))

    def close(self) -> None:
        self.library.ingot_context_release(self.context)
        self.library.ingot_model_release(self.model)

    def check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(self.library.ingot_last_error().decode(errors="replace"))

    def bind(
        self, inputs: Sequence[DLTensor], output: DLTensor, stream: int | None = None, profile: bool = False
    ) -> Callable[[], None]:
        """A run whose arguments are converted beforehand, so that little of Python is timed with it."""
        run = self.library.ingot_context_run
        arguments = (
            self.context,
            (DLTensor * len(inputs))(*inputs),
            c_size_t(len(inputs)),
            byref(output),
            c_size_t(1),
            byref(RunOptions(sizeof(RunOptions), stream, profile)),
        )
        return lambda: self.check(run(*arguments))

    def wait(self) -> None:
        self.check(self.library.ingot_context_wait(self.context))

    def profile(self, runs: int) -> list[dict[str, Any]]:
        """Each call's share of one of so many profiled runs, slowest first."""
        calls = [
            self.library.ingot_context_profile(self.context, c_size_t(position)).contents
            for position in range(self.library.ingot_model_call_count(self.model))
        ]
        return [
            {
                "kernel": call.kernel.decode(),
                "nodes": [node.decode() for node in call.nodes[: call.node_count]],
                "time_ms": call.nanoseconds / runs / 1e6,
                "gflops": call.flops / call.nanoseconds,
                "gb_per_s": call.bytes / call.nanoseconds,
            }
            for call in sorted(calls, key=lambda call: -call.nanoseconds)
            if call.nanoseconds > 0
        ]


if __name__ == "__main__":
    Session(Path(sys.argv[1])).close()
