"""What is raced, and what comes of it."""

import statistics
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import catalog
from ..results import threads_title

MODELS = {model.name: model for model in catalog.SETS["suite"]}

# For each precision, the compiler's -tensor-cores. Those that use them need compute capability 8.0.
TENSOR_CORES = {"float32": "none", "tf32": "tf32", "float16": "f16"}


@dataclass(frozen=True)
class Case:
    model: str
    batch: int
    precision: str
    threads: int | None = None  # in a race against ONNX Runtime

    def __str__(self) -> str:
        if self.threads:
            return f"{self.model}, {self.race}"
        return f"{self.model}, batch {self.batch}, {self.precision}"

    @property
    def race(self) -> str:
        """What the cases of one table and one mean have in common."""
        if self.threads:
            return f"CPU, {self.precision}, {threads_title(self.threads)}"
        return f"{self.precision}, batch {self.batch}"

    @property
    def dtype(self) -> str:
        return "float32" if self.precision == "tf32" else self.precision

    def onnx(self, work: Path) -> Path:
        return work / self.model / f"{self.dtype}.onnx"

    def pair(self, work: Path) -> Path:
        return work / self.model / f"{self.precision}-{'cpu' if self.threads else f'batch{self.batch}'}"


@dataclass
class Result:
    """Filled in as its case goes through the steps."""

    case: Case
    status: str = "skipped"  # or right, wrong or failed; ready, between its compile and its race
    message: str = ""
    compile_s: float | None = None
    kernel_calls: int | None = None
    cpu_calls: int | None = None
    error: float | None = None  # relative to PyTorch in float64, or to ONNX Runtime in float32
    pytorch_error: float | None = None
    tolerance: float | None = None
    rounds_ms: dict[str, list[float]] = field(default_factory=dict)  # for ingot and each peer
    profile: list[dict[str, Any]] = field(default_factory=list)

    def median_ms(self, contestant: str) -> float | None:
        return statistics.median(self.rounds_ms[contestant]) if contestant in self.rounds_ms else None

    def speedup(self, peer: str) -> float | None:
        """The median of the rounds' ratios, in which a slow spell of the machine cancels out."""
        if peer not in self.rounds_ms:
            return None
        rounds = zip(self.rounds_ms[peer], self.rounds_ms["ingot"], strict=True)
        return statistics.median(theirs / ours for theirs, ours in rounds)


def wrong_answer(error: float, tolerance: float) -> dict[str, Any]:
    """Fields of a Result."""
    message = f"the error is {error:.1e}, and the tolerance {tolerance:.1e}"
    return {"status": "wrong", "message": message, "error": error}


@dataclass(frozen=True)
class Check:
    """The outcome of a test."""

    name: str
    status: str  # right, failed or skipped
    message: str = ""
    kernels: list[str] = field(default_factory=list)  # the kinds that it ran under the sanitizer
