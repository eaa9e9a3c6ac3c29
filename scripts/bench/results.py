"""What a race measures."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

TITLES = {
    "ingot": "Ingot",
    "onnxruntime": "ONNX Runtime",
    "onnxruntime-exact": "With exact sums",
    "openvino": "OpenVINO",
    "llama.cpp": "llama.cpp",
}
FASTEST = "fastest"  # as a rival: whichever peer is fastest on the model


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
    peers: dict[str, Entry]  # those that can run the model
    file_mib: float
    library_mib: float
    tuned: Entry | None = None
    tune_s: float | None = None  # how long `ingot tune` took to find the records, where that is known

    @property
    def fastest_peer(self) -> str:
        return min(self.peers, key=self.speedup)

    def speedup(self, rival: str = FASTEST, tuned: bool = False) -> float:
        """The rival is a peer, or "ingot" for the untuned pair."""
        entry = self.tuned if tuned else self.ingot
        assert entry
        theirs = {"ingot": self.ingot, **self.peers}[self.fastest_peer if rival == FASTEST else rival]
        return median_ratio(theirs.rounds_ms, entry.rounds_ms)


def median_ratio(theirs: Iterable[float], ours: Iterable[float]) -> float:
    """Of the times of each round, so that a slow spell of the machine cancels out."""
    return statistics.median(their / our for their, our in zip(theirs, ours, strict=True))


def peers_in(results: Sequence[Result]) -> list[str]:
    return list(dict.fromkeys(peer for result in results for peer in result.peers))


def mean_speedup(results: Sequence[Result], rival: str = FASTEST, tuned: bool = False) -> float | None:
    speedups = [result.speedup(rival, tuned) for result in results if result.in_mean]
    return statistics.geometric_mean(speedups) if speedups else None


def by_threads(results: Sequence[Result]) -> dict[int, list[Result]]:
    groups: dict[int, list[Result]] = {}
    for result in results:
        groups.setdefault(result.threads, []).append(result)
    return groups


def threads_title(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"
