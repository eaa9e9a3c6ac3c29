"""Races ensembles of trees. All engines run in this process, through their Python APIs."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import lleaves
import numpy as np

import ingot

from .. import bars, report
from ..contestants import INGOT, ContestantError, execute
from ..names import require_known
from ..operators.race import peer_session
from ..race import PAUSE_S
from ..results import median_ratio, threads_title
from . import growth
from .models import MODELS, Array, Model, feeds_of

OURS, PEER, LIBRARY, LLEAVES = "Ingot", "ONNX Runtime", "Its library", "lleaves"
ROWS = [1, 256, 100_000]
TOLERANCE = 1e-5
TURN_S = 0.1
BOOSTED_MEAN, FOREST_SPEEDUP = 5, 2  # over ONNX Runtime, on more than one row

Call = Callable[[], object]


@dataclass(frozen=True)
class Result:
    model: Model
    rows: int
    rounds_us: Mapping[str, Sequence[float]]

    def speedup(self, rival: str) -> float:
        return median_ratio(self.rounds_us[rival], self.rounds_us[OURS])

    def cells(self) -> list[str]:
        ours = report.figure(statistics.median(self.rounds_us[OURS]))
        rivals = PEER, LIBRARY, LLEAVES
        return [ours, *(f"{report.figure(self.speedup(r))}x" if r in self.rounds_us else "" for r in rivals)]


def median_us(call: Call) -> float:
    time.sleep(PAUSE_S)
    times: list[float] = []
    end = time.perf_counter() + TURN_S
    while (start := time.perf_counter()) < end:
        call()
        times.append(time.perf_counter() - start)
    return statistics.median_low(times[len(times) // 4 :]) * 1e6  # the first calls warm up


def check(ours: Mapping[str, Array], expected: Sequence[Array]) -> None:
    for (name, actual), wanted in zip(ours.items(), expected, strict=True):
        if actual.shape != wanted.shape or not np.all(np.abs(actual - wanted) <= TOLERANCE):
            raise ContestantError(f"wrong answer in the output {name}")


def compiled_by_lleaves(model: Model, estimator: Any) -> Any:
    text = model.folder / "model.txt"
    estimator.booster_.save_model(text)
    compiled = lleaves.Model(text)
    compiled.compile(cache=model.folder / "lleaves.o", use_fp64=False)
    return compiled


def race(model: Model, arguments: argparse.Namespace, folder: Path) -> Iterator[Result]:
    estimator, file, threads = model.trained(), model.folder / "model.onnx", arguments.threads
    estimator.set_params(**{name: threads for name in estimator.get_params() if name.endswith("n_jobs")})
    if model.has_strings:
        estimator.set_params(columntransformer__n_jobs=None)  # it would start processes
    leaves = compiled_by_lleaves(model, estimator) if hasattr(estimator, "booster_") else None
    execute(INGOT, "compile", file, "-o", folder / "model", "-q", *arguments.flag)
    context = ingot.Context(ingot.Model(folder / "model.json"), threads=threads)
    # On several threads, ONNX Runtime adds the trees in another order, and so may break a tie the other way.
    reference, session = peer_session(str(file), 1), peer_session(str(file), threads)

    for rows in arguments.rows:
        x, _ = model.table(rows, seed=2)
        feeds = feeds_of(x)
        check(context.run(feeds), reference.run(None, feeds))
        calls: dict[str, Call] = {
            OURS: partial(context.run, feeds),
            PEER: partial(session.run, None, feeds),
            LIBRARY: partial(estimator.predict_proba if model.classes else estimator.predict, x),
        }
        if leaves is not None:
            calls[LLEAVES] = partial(leaves.predict, x, n_jobs=min(threads, rows))
        rounds = [[median_us(call) for call in calls.values()] for _ in range(arguments.rounds)]
        yield Result(model, rows, dict(zip(calls, zip(*rounds, strict=True), strict=True)))


def boosted_mean(results: Sequence[Result]) -> float | None:
    speedups = [result.speedup(PEER) for result in results if result.model.is_boosted]
    return statistics.geometric_mean(speedups) if speedups else None


def misses(results: Sequence[Result], rows: int) -> Iterator[str]:
    if rows > 1 and (mean := boosted_mean(results)) is not None and mean < BOOSTED_MEAN:
        yield f"the mean speedup of the boosted models on {rows} rows is {mean:.2f}x, under {BOOSTED_MEAN}x"
    for result in results:
        for rival in result.rounds_us:
            is_forest = result.model.name == "random-forest" and rival == PEER and rows > 1
            if (speedup := result.speedup(rival)) < (FOREST_SPEEDUP if is_forest else 1):
                yield f"the speedup of {result.model.name} over {rival} on {rows} rows is {speedup:.2f}x"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/benchmark forests", description=__doc__)
    option = parser.add_argument
    option("models", nargs="*", default=list(MODELS), help=f"by default, all of: {' '.join(MODELS)}")
    option("--rows", type=int, nargs="+", default=ROWS, help="of a call (default: %(default)s)")
    option("--threads", type=int, default=len(os.sched_getaffinity(0)))
    option("--rounds", type=int, default=3, help="turns that each contestant takes (default: %(default)s)")
    option("--flag", action="append", default=[], help="for `ingot compile`, as in --flag=-O2")
    arguments = parser.parse_args()
    require_known(parser, arguments.models, MODELS)
    return arguments


def main() -> None:
    arguments = parse_arguments()
    os.environ["INGOT_RUNTIME_LIBRARY"] = str(INGOT.absolute().with_name("libingot_runtime.so"))
    results: list[Result] = []
    for name in arguments.models:
        print(name, file=sys.stderr)
        try:
            with tempfile.TemporaryDirectory(prefix="ingot-benchmark-") as folder:
                results += race(MODELS[name], arguments, Path(folder))
        except ContestantError as error:
            sys.exit(f"error: {name}: {error}")

    print(f"{report.machine()}; {threads_title(arguments.threads)}. The last columns are Ingot's speedups.")
    for rows in arguments.rows:
        group = [result for result in results if result.rows == rows]
        lines = [[result.model.name, *result.cells()] for result in group]
        if (mean := boosted_mean(group)) is not None:
            lines.append(["Geometric mean of the boosted", "", f"{report.figure(mean)}x", "", ""])
        print(
            f"\n### Rows: {rows:,}\n\n{report.table(['Model', 'Ingot, µs', PEER, LIBRARY, LLEAVES], lines)}"
        )
        if arguments.threads == bars.THREADS:
            bars.warn(misses(group, rows))

    if arguments.models == list(MODELS):
        seconds = {depth: growth.compile_seconds(depth, arguments.rounds) for depth in growth.DEPTHS}
        print(f"\n### Compiling\n\n{growth.table(seconds)}")
        bars.warn(growth.misses(seconds))


if __name__ == "__main__":
    main()
