"""What the parts have found so far, and its JSON."""

import dataclasses
import json
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .cases import MODELS, Case, Check, Result

PEERS = {"eager": "Eager", "graphs": "CUDA graphs", "onnxruntime": "ONNX Runtime"}
GRAPHS_BARS = {1: 1.2, 32: 0.8}  # by batch, at every precision
CPU_BAR = 1.2  # in float32, on all cores


@dataclass
class Part:
    seconds: float = 0
    message: str = ""  # why it was left out, or that it has not ended
    checks: list[Check] = field(default_factory=list)


@dataclass
class Report:
    machine: dict[str, Any]
    device: str
    sample: dict[str, str] = field(default_factory=lambda: {"status": "skipped", "message": "it did not run"})
    results: list[Result] = field(default_factory=list)
    cpu_results: list[Result] = field(default_factory=list)
    parts: dict[str, Part] = field(default_factory=dict)

    @classmethod
    def continuing(cls, path: Path, machine: dict[str, Any], device: str) -> "Report":
        """With the parts in the file, if it is a report of the same device and hardware."""
        try:
            old = json.loads(path.read_text())
            if old["device"] != device or any(
                old["machine"].get(k) != machine.get(k) for k in ("cpu", "gpu")
            ):
                return cls(machine, device)
            results, cpu_results = (
                [Result(**result | {"case": Case(**result["case"])}) for result in old[key]]
                for key in ("results", "cpu_results")
            )
            parts = {
                name: Part(**part | {"checks": [Check(**check) for check in part["checks"]]})
                for name, part in old["parts"].items()
            }
            return cls(machine, device, old["sample"], results, cpu_results, parts)
        except (OSError, ValueError, LookupError, TypeError):
            return cls(machine, device)

    @property
    def seconds(self) -> float:
        return sum(part.seconds for part in self.parts.values())

    def statuses(self, part: str) -> list[str]:
        results = {"suite": self.results, "cpu": self.cpu_results}.get(part, [])
        return [result.status for result in results] + [check.status for check in self.parts[part].checks]

    def passed(self, parts: Sequence[str] = ()) -> bool:
        """By default, all the parts that have run."""
        parts = parts or list(self.parts)
        statuses = {status for part in parts for status in self.statuses(part)}
        sample = [self.sample["status"]] if "suite" in parts else []
        return "right" in statuses and not {"wrong", "failed"} & {*statuses, *sample}

    def bar(self, case: Case, peer: str) -> float | None:
        if peer == "onnxruntime":
            return CPU_BAR if (case.precision, case.threads) == ("float32", self.machine["cores"]) else None
        return GRAPHS_BARS.get(case.batch) if peer == "graphs" else None

    def means(self, results: Iterable[Result]) -> list[dict[str, Any]]:
        """A bar is judged only on the whole suite: a mean without its slowest model would flatter."""
        means = []
        for group in races(results).values():
            case = group[0].case
            for peer in PEERS:
                speedups = [s for r in group if MODELS[r.case.model].in_mean and (s := r.speedup(peer))]
                if not speedups:
                    continue
                speedup, bar = statistics.geometric_mean(speedups), self.bar(case, peer)
                whole = len(speedups) == sum(model.in_mean for model in MODELS.values())
                mean: dict[str, Any] = {"race": case.race, "precision": case.precision, "batch": case.batch}
                mean |= {"threads": case.threads, "peer": peer, "models": len(speedups), "speedup": speedup}
                means.append(mean | {"bar": bar, "met": speedup >= bar if bar and whole else None})
        return means

    def as_json(self) -> str:
        document = dataclasses.asdict(self) | {
            "means": self.means(self.results),
            "cpu_means": self.means(self.cpu_results),
            "seconds": self.seconds,
            "passed": self.passed(),
        }
        finite = json.loads(json.dumps(document), parse_constant=lambda _: None)  # JSON has no infinity
        return json.dumps(finite, indent=2)


def races(results: Iterable[Result]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.case.race, []).append(result)
    return groups
