"""Checks that a model's static library gives the bytes of its pair, and races the two in one process."""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from . import bars, catalog, report, tensors
from .__main__ import counts, export_missing
from .catalog import Model
from .contestants import INGOT, ContestantError, Ingot, dim_flags, execute
from .results import threads_title
from .standalone import driver

MOST_SHARE = 1.02
RUNTIME_HEADERS = Path(__file__).parents[2] / "runtime" / "include"


@dataclass(frozen=True)
class Race:
    """A share is the archive's time over the pair's."""

    model: Model
    pair_ms: float
    share: float
    small_pages_share: float


def build(model: Model, folder: Path) -> None:
    outputs = Ingot(model, folder, []).run_cli(threads=1)
    execute(INGOT, "compile", model.onnx, "-o", folder / "net", "--emit=static", *dim_flags(model))
    driver.write_call(folder / "net.h", tensors.load(model.inputs), outputs)
    runtime = [f"-I{RUNTIME_HEADERS}", f"-L{INGOT.parent}", f"-Wl,-rpath,{INGOT.parent}", "-lingot_runtime"]
    execute(
        "cc", "-O2", "-pthread", "-I.", driver.SOURCES / "race.c", "net.a", *runtime, "-o", "race", cwd=folder
    )


def race(model: Model, folder: Path, threads: int, seconds: float) -> Race:
    rounds = np.loadtxt(execute("./race", "model.json", threads, seconds, cwd=folder).splitlines())
    pair, archive = rounds[:, ::2], rounds[:, 1::2]
    return Race(model, float(np.median(pair)) / 1e6, *np.median(archive / pair, axis=0))


def publish(races: Sequence[Race], threads: int) -> None:
    rows = [
        [r.model.name, report.figure(r.pair_ms), f"{r.share:.3f}", f"{r.small_pages_share:.3f}"]
        for r in races
    ]
    counted = [r for r in races if r.model.in_mean] or races
    mean = statistics.geometric_mean(r.share for r in counted)
    small_pages_mean = statistics.geometric_mean(r.small_pages_share for r in counted)
    rows.append(["Geometric mean", "", f"{mean:.3f}", f"{small_pages_mean:.3f}"])
    header = [threads_title(threads), "Pair, ms", "Archive over pair", "With an arena on small pages"]
    print(f"\n{report.table(header, rows)}")
    if mean > MOST_SHARE:
        bars.warn([f"{threads_title(threads)}: {mean:.3f} of the pair's time is over {MOST_SHARE}"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark static", description=__doc__)
    option = parser.add_argument
    option("models", nargs="*", default=["suite"], help="models, or sets of them (default: suite)")
    option("--threads", type=counts, default=[1, 2], help="(default: 1,2)")
    option("--seconds", type=float, default=10, help="for each model and count of threads (default: 10)")
    arguments = parser.parse_args()
    catalog.require_selections(parser, arguments.models)
    models = catalog.select(arguments.models)
    export_missing(models)

    races: dict[int, list[Race]] = {threads: [] for threads in arguments.threads}
    for model in models:
        print(model.name, file=sys.stderr)
        with tempfile.TemporaryDirectory(prefix="ingot-static-") as name:
            try:
                build(model, Path(name))
                for threads, results in races.items():
                    results.append(race(model, Path(name), threads, arguments.seconds))
            except ContestantError as error:
                sys.exit(f"{model.name}: {error}")
    print(f"{report.machine()}. Every archive gave its pair's bytes.")
    for threads, results in races.items():
        publish(results, threads)


if __name__ == "__main__":
    main()
