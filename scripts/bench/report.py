"""Results as Markdown and as JSON."""

import dataclasses
import json
import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path

from .results import FASTEST, TITLES, Entry, Result, by_threads, mean_speedup, peers_in, threads_title


def machine() -> str:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{cpu[1] if cpu else platform.machine()}, {len(os.sched_getaffinity(0))} cores"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The first column is aligned to the left, and the others to the right."""
    first, *others = (max(map(len, column)) for column in zip(header, *rows, strict=True))
    rule = ["-" * first, *("-" * (width - 1) + ":" for width in others)]
    lines = [[row[0].ljust(first), *map(str.rjust, row[1:], others)] for row in (header, rule, *rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def checks(results: Sequence[Result]) -> str:
    header = ["Model", "Threads", "Compile, s", "Error, CLI", "Error, C++ API"]
    rows = [
        [r.model, str(r.threads), f"{r.compile_s:.1f}", f"{r.ingot.error:.1e}", f"{r.api_error:.1e}"]
        for r in results
    ]
    return table(header, rows)


def speeds(results: Sequence[Result]) -> str:
    """A speedup is over the fastest peer."""

    def times(title: str, entries: Iterable[Entry | None]) -> list[str]:
        return [f"{title}, ms", *(figure(entry.median_ms) if entry else "" for entry in entries), ""]

    def speedups(title: str, rival: str, tuned: bool) -> list[str]:
        mean = mean_speedup(results, rival, tuned)
        return [title, *(f"{r.speedup(rival, tuned):.2f}x" for r in results), f"{mean:.2f}x" if mean else ""]

    columns = [["Model", *(r.model for r in results), "Geometric mean"]]
    columns.append(times("Ingot", (r.ingot for r in results)))
    columns += [times(TITLES[peer], (r.peers.get(peer) for r in results)) for peer in peers_in(results)]
    columns.append(speedups("Speedup", FASTEST, False))
    if results[0].tuned:
        columns += [times("Tuned", (r.tuned for r in results)), speedups("Gain", "ingot", True)]
        columns.append(speedups("Tuned speedup", FASTEST, True))
        columns.append(["Tuning, s", *(figure(r.tune_s) if r.tune_s else "" for r in results), ""])
    header, *rows = zip(*columns, strict=True)
    return table(header, rows)


def costs(results: Sequence[Result]) -> str:
    def row(result: Result) -> list[str]:
        entries = [result.ingot, *result.peers.values()]
        sizes = figure(result.file_mib), figure(result.library_mib)
        loads = " / ".join(figure(entry.load_ms) for entry in entries)
        peaks = " / ".join(f"{entry.peak_mib:.0f}" for entry in entries)
        return [result.model, f"{result.ingot.error:.1e}", f"{result.compile_s:.1f}", *sizes, loads, peaks]

    header = ["Model", "Error", "Compile, s", "File, MiB", "Library, MiB", "Load, ms", "Peak memory, MiB"]
    return table(header, [row(result) for result in results])


def versions(results: Sequence[Result]) -> dict[str, str]:
    return {peer: metadata.version(peer) for peer in peers_in(results)}


def as_markdown(results: Sequence[Result]) -> str:
    peers = ", ".join(f"{TITLES[peer]} {version}" for peer, version in versions(results).items())
    parts = [f"{machine()}; {peers}. A speedup is over the faster peer on that model."]
    groups = by_threads(results)
    for threads, group in groups.items():
        parts += [f"### {threads_title(threads)}", speeds(group)]
    order = " / ".join(TITLES[name] for name in ["ingot", *peers_in(results)])
    parts += [f"### Costs ({order})", costs(groups[max(groups)])]
    return "\n\n".join(parts)


def as_json(results: Sequence[Result]) -> str:
    records = [
        dataclasses.asdict(r)
        | ({"fastest_peer": r.fastest_peer, "speedup": r.speedup()} if r.ingot.rounds_ms else {})
        for r in results
    ]
    return json.dumps({"machine": machine(), "versions": versions(results), "results": records}, indent=2)
