"""Times a load and the first run after it, in turns with another build of Ingot."""

import argparse
import json
import os
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import catalog, report
from .__main__ import export_missing
from .catalog import Model
from .contestants import INGOT, ContestantError, dim_flags, execute


@dataclass(frozen=True)
class Start:
    load_ms: float
    run_ms: float

    @property
    def total_ms(self) -> float:
        return self.load_ms + self.run_ms

    def __str__(self) -> str:
        return f"{report.figure(self.load_ms)} + {report.figure(self.run_ms)}"


def start(binary: Path, pair: Path, model: Model, threads: int) -> Start:
    times = json.loads(execute(binary, "run", pair, "-i", model.inputs, "--threads", threads, "--json"))
    return Start(times["load_ms"], times["run_ms"])


def fastest_starts(binaries: list[Path], model: Model, threads: int, rounds: int) -> list[Start]:
    """Each build runs the pair that it compiled, in a new process each time, from the page cache."""
    with tempfile.TemporaryDirectory(prefix="ingot-startup-") as folder:
        builds = [(binary, Path(folder, str(number))) for number, binary in enumerate(binaries)]
        for binary, pair in builds:
            execute(binary, "compile", model.onnx, "-o", pair, *dim_flags(model))
        turns = [[start(binary, pair, model, threads) for binary, pair in builds] for _ in range(rounds)]
    return [min(starts, key=lambda start: start.total_ms) for starts in zip(*turns, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark startup", description=__doc__)
    option = parser.add_argument
    option("models", nargs="*", default=["suite"], help="models or sets (default: suite)")
    option("--baseline", type=Path, required=True, metavar="INGOT", help="the other build's binary")
    option("--threads", type=int, default=len(os.sched_getaffinity(0)), help="for the run")
    option("--rounds", type=int, default=20, help="of which the fastest counts (default: %(default)s)")
    arguments = parser.parse_args()
    catalog.require_selections(parser, arguments.models)

    models = catalog.select(arguments.models)
    export_missing(models)
    rows, ratios = [], []
    for model in models:
        try:
            old, new = fastest_starts([arguments.baseline, INGOT], model, arguments.threads, arguments.rounds)
        except ContestantError as error:
            sys.exit(f"error: {error}")
        ratio = new.total_ms / old.total_ms
        rows.append([model.name, str(old), str(new), f"{ratio - 1:+.1%}"])
        if model.in_mean:
            ratios.append(ratio)
    if ratios:
        rows.append(["Geometric mean", "", "", f"{statistics.geometric_mean(ratios) - 1:+.1%}"])
    print(report.table(["Model", "Baseline's load + run, ms", "Load + run, ms", "Change"], rows))


if __name__ == "__main__":
    main()
