"""A report as Markdown."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from ..report import figure, table
from .cases import Check, Result
from .report import PEERS, Report, races

STATUSES = ["right", "wrong", "failed", "skipped"]
SLOWEST_CALLS = 8


def as_markdown(report: Report) -> str:
    """What matters most comes last, where a clipped log still shows it."""
    results = [*report.results, *report.cpu_results]
    checks = [check for part in report.parts.values() for check in part.checks]
    sections = [profile(result) for result in results if result.profile]
    sections += problems([*checks, *(Check(str(r.case), r.status, r.message) for r in results)])
    for race, group in races(results).items():
        if measured := [result for result in group if result.status != "skipped"]:
            sections += [f"### {race}", speeds(measured)]
    if any(check.kernels for check in checks):
        sections += ["### Templates that passed the sanitizer", templates(checks)]
    if means := report.means(results):
        sections += ["### Geometric means", mean_speedups(means)]
    return "\n\n".join([*sections, "### Parts", counts(report), verdict(report)])


def counts(report: Report) -> str:
    rows = [
        [name, *(str(report.statuses(name).count(s)) for s in STATUSES), f"{part.seconds:.0f}", part.message]
        for name, part in report.parts.items()
    ]
    return table(["Part", *map(str.capitalize, STATUSES), "Seconds", "Note"], rows)


def verdict(report: Report) -> str:
    machine = report.machine
    statuses = Counter(status for part in report.parts for status in report.statuses(part))
    totals = ", ".join(f"{statuses[status]} {status}" for status in STATUSES)
    return (
        f"Ingot on {machine.get('gpu', report.device)}, PyTorch {machine['torch']}, "
        f"ONNX Runtime {machine['onnxruntime'] or 'missing'}.\n"
        f"{machine['cpu']}: {' '.join(machine['cpu_features'])}.\n"
        f"Zero-copy sample: {report.sample['status']} ({report.sample['message']}).\n"
        f"{'PASSED' if report.passed() else 'FAILED'} in {report.seconds:.0f} s: {totals}."
    )


def templates(checks: Iterable[Check]) -> str:
    tests = Counter(kernel for check in checks if check.status == "right" for kernel in check.kernels)
    return table(["Template", "Tests"], [[kernel, str(count)] for kernel, count in sorted(tests.items())])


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
            mean["race"],
            PEERS[mean["peer"]],
            str(mean["models"]),
            f"{mean['speedup']:.2f}x",
            f"{mean['bar']:.1f}x: {verdicts[mean['met']]}" if mean["bar"] else "",
        ]
        for mean in means
    ]
    return table(["Race", "Against", "Models", "Speedup", "Bar"], rows)


def problems(checks: Iterable[Check]) -> list[str]:
    """One paragraph for each message, however many cases it concerns."""
    cases: dict[tuple[str, str], list[str]] = {}
    for check in checks:
        if check.message:
            cases.setdefault((check.status, check.message), []).append(check.name)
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
