"""Results as Markdown and as JSON."""

import dataclasses
import json
import os
import platform
import re
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from .results import TITLES, Result, by_threads, mean_speedup, threads_title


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
    peers = list(results[0].peers)
    header = ["Model", "Ingot, ms"]
    rows = [[result.model, figure(result.ingot.median_ms)] for result in results]
    means = ["Geometric mean", ""]
    for peer in peers:
        header += [f"{TITLES[peer]}, ms", "Speedup"]
        for row, result in zip(rows, results, strict=True):
            row += [figure(result.peers[peer].median_ms), f"{result.speedup(peer):.2f}x"]
        mean = mean_speedup(results, peer)
        means += ["", f"{mean:.2f}x" if mean else ""]
    return table(header, [*rows, means])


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
