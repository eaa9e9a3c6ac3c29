"""Results as Markdown and as JSON."""

import dataclasses
import json
import statistics
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..report import figure, table
from .cases import MODELS, Result

PEERS = {"eager": "Eager", "graphs": "CUDA graphs"}
BARS = {"eager": 1.5, "graphs": 1.0}  # for float32 at batch 1
SLOWEST_CALLS = 8


@dataclass
class Report:
    machine: dict[str, Any]
    device: str
    sample: dict[str, str]
    results: list[Result]
    seconds: float

    def passed(self) -> bool:
        statuses = {result.status for result in self.results}
        return "right" in statuses and not {"wrong", "failed"} & {*statuses, self.sample["status"]}

    def groups(self) -> dict[tuple[str, int], list[Result]]:
        groups: dict[tuple[str, int], list[Result]] = {}
        for result in self.results:
            groups.setdefault((result.case.precision, result.case.batch), []).append(result)
        return groups

    def means(self) -> list[dict[str, Any]]:
        """A bar is judged only on the whole suite: a mean without its slowest model would flatter."""
        means = []
        for (precision, batch), group in self.groups().items():
            for peer in PEERS:
                speedups = [s for r in group if MODELS[r.case.model].in_mean and (s := r.speedup(peer))]
                if not speedups:
                    continue
                speedup = statistics.geometric_mean(speedups)
                bar = BARS[peer] if (self.device, precision, batch) == ("cuda", "float32", 1) else None
                whole = len(speedups) == sum(model.in_mean for model in MODELS.values())
                mean = {"precision": precision, "batch": batch, "peer": peer, "models": len(speedups)}
                met = speedup >= bar if bar and whole else None
                means.append(mean | {"speedup": speedup, "bar": bar, "met": met})
        return means

    def as_json(self) -> str:
        document = dataclasses.asdict(self) | {"means": self.means(), "passed": self.passed()}
        finite = json.loads(json.dumps(document), parse_constant=lambda _: None)  # JSON has no infinity
        return json.dumps(finite, indent=2)

    def as_markdown(self) -> str:
        """What matters most comes last, where a clipped log still shows it."""
        parts = [profile(result) for result in self.results if result.profile]
        for (precision, batch), group in self.groups().items():
            if measured := [result for result in group if result.status != "skipped"]:
                parts += [f"### {precision}, batch {batch}", speeds(measured)]
        parts += problems(self.results)
        if means := self.means():
            parts += ["### Geometric means", mean_speedups(means)]
        hardware = self.machine.get("gpu", self.machine["cpu"])
        statuses = [result.status for result in self.results]
        counts = ", ".join(f"{statuses.count(s)} {s}" for s in ("right", "wrong", "failed", "skipped"))
        parts.append(
            f"Ingot on {self.device}, PyTorch {self.machine['torch']}, {hardware}.\n"
            f"Zero-copy sample: {self.sample['status']} ({self.sample['message']}).\n"
            f"{'PASSED' if self.passed() else 'FAILED'} in {self.seconds:.0f} s: {counts}."
        )
        return "\n\n".join(parts)


def cell(value: float | None, form: str = "") -> str:
    return "" if value is None else form.format(value) if form else figure(value)


def speeds(results: Sequence[Result]) -> str:
    peers = [peer for peer in PEERS if any(peer in result.rounds_ms for result in results)]
    header = ["Model", "Error", "Ingot, ms", *(h for p in peers for h in (f"{PEERS[p]}, ms", "Speedup"))]
    rows = [
        [
            r.case.model,
            cell(r.error, "{:.1e}") if r.status == "right" else r.status,
            cell(r.median_ms("ingot")),
            *(c for peer in peers for c in (cell(r.median_ms(peer)), cell(r.speedup(peer), "{:.2f}x"))),
        ]
        for r in results
    ]
    return table(header, rows)


def mean_speedups(means: Sequence[dict[str, Any]]) -> str:
    verdicts = {True: "met", False: "missed", None: "needs every model"}
    rows = [
        [
            f"{mean['precision']}, batch {mean['batch']}",
            PEERS[mean["peer"]],
            str(mean["models"]),
            f"{mean['speedup']:.2f}x",
            f"{mean['bar']:.1f}x: {verdicts[mean['met']]}" if mean["bar"] else "",
        ]
        for mean in means
    ]
    return table(["Race", "Against", "Models", "Speedup", "Bar"], rows)


def problems(results: Sequence[Result]) -> list[str]:
    """One paragraph for each message, however many cases it concerns."""
    cases: dict[tuple[str, str], list[str]] = {}
    for result in results:
        if result.message:
            cases.setdefault((result.status, result.message), []).append(str(result.case))
    return [
        f"{status.capitalize()}: {'; '.join(names)}\n{textwrap.indent(message, '    ')}"
        for (status, message), names in cases.items()
    ]


def profile(result: Result) -> str:
    total_ms = sum(call["time_ms"] for call in result.profile)
    rows = [
        [
            call["kernel"],
            figure(call["time_ms"]),
            f"{call['time_ms'] / total_ms:.0%}",
            figure(call["gflops"]),
            figure(call["gb_per_s"]),
            next(iter(call["nodes"]), ""),
        ]
        for call in result.profile[:SLOWEST_CALLS]
    ]
    header = ["Kernel", "ms", "Share", "GFLOP/s", "GB/s", "First node"]
    return f"### Slowest calls of {result.case}\n\n{table(header, rows)}"
