"""What a race measures."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

TITLES = {"ingot": "Ingot", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}


@dataclass
class Entry:
    """One contestant's figures."""

    error: float  # relative to ONNX Runtime's answer
    peak_mib: float
    load_ms: float = 0
    rounds_ms: list[float] = field(default_factory=list)

    @property
    def median_ms(self) -> float:
        return statistics.median(self.rounds_ms)


@dataclass
class Result:
    """One model at one thread count."""

    model: str
    in_mean: bool
    threads: int
    compile_s: float
    api_error: float  # of Ingot through the C++ API; its entry has the error through the CLI
    ingot: Entry
    peers: dict[str, Entry]
    tuned: Entry | None = None
    tune_s: float | None = None  # how long `ingot tune` took to find the records, where that is known

    def speedup(self, rival: str, tuned: bool = False) -> float:
        """The median of the rounds' ratios, in which a slow spell of the machine cancels out.

        The rival is a peer, or "ingot" for the untuned pair."""
        entry = self.tuned if tuned else self.ingot
        assert entry
        rounds = zip({"ingot": self.ingot, **self.peers}[rival].rounds_ms, entry.rounds_ms, strict=True)
        return statistics.median(theirs / ours for theirs, ours in rounds)


def mean_speedup(results: Sequence[Result], rival: str, tuned: bool = False) -> float | None:
    speedups = [result.speedup(rival, tuned) for result in results if result.in_mean]
    return statistics.geometric_mean(speedups) if speedups else None


def by_threads(results: Sequence[Result]) -> dict[int, list[Result]]:
    groups: dict[int, list[Result]] = {}
    for result in results:
        groups.setdefault(result.threads, []).append(result)
    return groups


def threads_title(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"
