"""Results as Markdown and as JSON."""

import dataclasses
import json
import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path

from .results import TITLES, Entry, Result, by_threads, mean_speedup, threads_title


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
    def times(title: str, entries: Iterable[Entry | None]) -> list[str]:
        return [f"{title}, ms", *(figure(entry.median_ms) if entry else "" for entry in entries), ""]

    def speedups(title: str, rival: str, tuned: bool) -> list[str]:
        mean = mean_speedup(results, rival, tuned)
        return [title, *(f"{r.speedup(rival, tuned):.2f}x" for r in results), f"{mean:.2f}x" if mean else ""]

    is_tuned = results[0].tuned is not None
    columns = [["Model", *(r.model for r in results), "Geometric mean"]]
    columns.append(times("Ingot", (r.ingot for r in results)))
    if is_tuned:
        columns += [times("Tuned", (r.tuned for r in results)), speedups("Gain", "ingot", True)]
    for peer in results[0].peers:
        columns += [times(TITLES[peer], (r.peers[peer] for r in results)), speedups("Speedup", peer, False)]
        if is_tuned:
            columns.append(speedups("Tuned", peer, True))
    if is_tuned:
        columns.append(["Tuning, s", *(figure(r.tune_s) if r.tune_s else "" for r in results), ""])
    header, *rows = zip(*columns, strict=True)
    return table(header, rows)


def costs(results: Sequence[Result]) -> str:
    header = ["Model", "Error", "Compile, s", "Load, ms", "Peak memory, MiB"]
    rows = []
    for result in results:
        entries = [result.ingot, *result.peers.values()]
        loads = " / ".join(figure(entry.load_ms) for entry in entries)
        peaks = " / ".join(f"{entry.peak_mib:.0f}" for entry in entries)
        rows.append([result.model, f"{result.ingot.error:.1e}", f"{result.compile_s:.1f}", loads, peaks])
    return table(header, rows)


def versions(results: Sequence[Result]) -> dict[str, str]:
    return {peer: metadata.version(peer) for peer in results[0].peers}


def as_markdown(results: Sequence[Result]) -> str:
    peers = ", ".join(f"{TITLES[peer]} {version}" for peer, version in versions(results).items())
    parts = [f"{machine()}; {peers}."]
    groups = by_threads(results)
    for threads, group in groups.items():
        parts += [f"### {threads_title(threads)}", speeds(group)]
    order = " / ".join(TITLES[name] for name in ["ingot", *results[0].peers])
    parts += [f"### Costs ({order})", costs(groups[max(groups)])]
    return "\n\n".join(parts)


def as_json(results: Sequence[Result]) -> str:
    records = [dataclasses.asdict(result) for result in results]
    return json.dumps({"machine": machine(), "versions": versions(results), "results": records}, indent=2)
