"""Runs of a pair with little of Python in them. `python -m bench.gpu.runtime PAIR` only loads a pair."""

import os
import sys
from collections.abc import Callable, Sequence
from ctypes import c_int64, c_void_p, sizeof
from pathlib import Path
from typing import Any

from ingot._abi import CPU, CUDA, DLTensor, IngotContextOptions, IngotRunOptions, check, library

from ..contestants import INGOT

# A build keeps the library beside `ingot`, and the tarball in lib/.
LIBRARY = INGOT.resolve().with_name("libingot_runtime.so")
if not LIBRARY.exists():
    LIBRARY = LIBRARY.parents[1] / "lib" / LIBRARY.name

DEVICES = {"cpu": (CPU, 0), "cuda": (CUDA, 0)}
DTYPES = {"int64": (0, 64, 1), "float16": (2, 16, 1), "float32": (2, 32, 1)}


def tensor_view(address: int, dtype: str, shape: Sequence[int], device: str = "cpu") -> DLTensor:
    return DLTensor(address, DEVICES[device], len(shape), DTYPES[dtype], (c_int64 * len(shape))(*shape))


class Session:
    """A Model and a Context. With CUDA, they work in the thread's current context."""

    def __init__(self, pair: Path, threads: int = 0) -> None:
        os.environ["INGOT_RUNTIME_LIBRARY"] = str(LIBRARY)
        self.model, self.context = c_void_p(), c_void_p()
        check(library().ingot_model_load(bytes(pair), None, self.model))
        options = IngotContextOptions(sizeof(IngotContextOptions), threads)
        check(library().ingot_context_create(self.model, options, self.context))

    def close(self) -> None:
        library().ingot_context_release(self.context)
        library().ingot_model_release(self.model)

    def bind(
        self, inputs: Sequence[DLTensor], output: DLTensor, stream: int | None = None, profile: bool = False
    ) -> Callable[[], None]:
        """A run whose arguments are converted beforehand, so that little of Python is timed with it."""
        run = library().ingot_context_run
        options = IngotRunOptions(sizeof(IngotRunOptions), stream, profile)
        arguments = (self.context, (DLTensor * len(inputs))(*inputs), len(inputs), output, 1, options)
        return lambda: check(run(*arguments))

    def wait(self) -> None:
        check(library().ingot_context_wait(self.context))

    def profile(self, runs: int) -> list[dict[str, Any]]:
        """Each call's share of one of so many profiled runs, slowest first."""
        calls: list[Any] = []
        while found := library().ingot_context_profile(self.context, len(calls)):
            calls.append(found.contents)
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
