"""The programs' results as Markdown, and the bars that they miss."""

import statistics
from collections.abc import Iterator, Sequence
from importlib import metadata

from ..report import figure, machine, table
from .race import Comparison, Result

MEAN_SPEEDUP = 1.3
OPENING_SPEEDUP = 5.0


def cells(comparison: Comparison, scale: float = 1e3) -> list[str]:
    medians = (statistics.median(seconds) for seconds in (comparison.ingot, comparison.peer))
    return [*(figure(median * scale) for median in medians), f"{comparison.speedup:.2f}x"]


def calls(result: Result) -> int:
    return sum(session.calls for session in result.cold)


def mean_speedup(results: Sequence[Result]) -> float:
    return statistics.geometric_mean(result.running().speedup for result in results)


def checks(results: Sequence[Result]) -> str:
    rows = [[r.program.name, str(len(r.cold)), str(calls(r)), f"{r.error:.1e}"] for r in results]
    return table(["Program", "Sessions", "Calls", "Error"], rows)


def running(results: Sequence[Result]) -> str:
    rows = [[r.program.name, f"{r.error:.1e}", str(calls(r)), *cells(r.running())] for r in results]
    rows.append(["Geometric mean", "", "", "", "", f"{mean_speedup(results):.2f}x"])
    return table(["Program", "Error", "Calls", "Ingot, ms", "ONNX Runtime, ms", "Speedup"], rows)


def sessions(results: Sequence[Result]) -> str:
    rows = [
        [f"{r.program.name}: {cold.model}", f"{cold.open_s:.1f}", *cells(r.opening(number))]
        for r in results
        for number, cold in enumerate(r.cold)
    ]
    return table(["Session", "Empty cache, s", "Warm cache, ms", "ONNX Runtime, ms", "Speedup"], rows)


def one_call(results: Sequence[Result]) -> str:
    rows = [[r.program.name, *cells(r.running(), 1e6 / calls(r))] for r in results]
    return table(["Model", "Ingot, µs", "ONNX Runtime, µs", "Speedup"], rows)


def as_markdown(results: Sequence[Result]) -> str:
    parts = [f"{machine()}; ONNX Runtime {metadata.version('onnxruntime')}."]
    if programs := [result for result in results if result.program.in_mean]:
        parts += [
            "### Time inside the sessions",
            running(programs),
            "### Opening a session",
            sessions(programs),
        ]
    if others := [result for result in results if not result.program.in_mean]:
        parts += ["### One call from Python", one_call(others)]
    return "\n\n".join(parts)


def misses(results: Sequence[Result]) -> Iterator[str]:
    programs = [result for result in results if result.program.in_mean]
    if programs and mean_speedup(programs) < MEAN_SPEEDUP:
        yield f"the mean speedup is under {MEAN_SPEEDUP}x"
    for result in results:
        if result.running().speedup < 1:
            yield f"{result.program.name} is slower than under ONNX Runtime"
    for result in programs:
        for number, session in enumerate(result.cold):
            if result.opening(number).speedup < OPENING_SPEEDUP:
                yield f"{result.program.name} opens {session.model} less than {OPENING_SPEEDUP:g}x as fast"
