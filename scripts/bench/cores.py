"""Bounds what more cores could gain, from each kernel's time on one thread and its tasks on many."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from . import catalog, report
from .__main__ import export_missing
from .catalog import Model
from .contestants import INGOT, ContestantError, dim_flags, execute

THREADS = (8, 16, 64)
LEAST_BOUNDS = {16: 14, 64: 40}
TOO_SMALL = ("lstm", "mlp")  # each step of theirs is over before many threads could start


def bounds_of(model: Model) -> dict[int, float]:
    """For each number of threads."""
    with tempfile.TemporaryDirectory(prefix="ingot-cores-") as folder:
        pair = Path(folder, "model")
        execute(INGOT, "compile", model.onnx, "-o", pair, *dim_flags(model))
        flags = ["--inputs", model.inputs, "--threads", 1, "--profile", "--json"]
        profile = json.loads(execute(INGOT, "bench", pair, *flags))
    return {bound["threads"]: bound["speedup"] for bound in profile["speedup_bounds"]}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark cores", description=__doc__)
    parser.add_argument("models", nargs="*", default=["suite"], help="models or sets (default: suite)")
    words = parser.parse_args().models
    catalog.require_selections(parser, words)

    models = catalog.select(words)
    export_missing(models)
    rows, misses = [], []
    for model in models:
        try:
            bounds = bounds_of(model)
        except ContestantError as error:
            sys.exit(f"error: {error}")
        rows.append([model.name, *(f"{bounds[threads]:.1f}x" for threads in THREADS)])
        if model in catalog.SETS["suite"] and model.name not in TOO_SMALL:
            misses += [
                f"{model.name} is bound to under {least}x on {threads} threads"
                for threads, least in LEAST_BOUNDS.items()
                if bounds[threads] < least
            ]
    print(report.table(["Model", *(f"{threads} threads" for threads in THREADS)], rows))
    for miss in misses:
        print(f"warning: {miss}", file=sys.stderr)


if __name__ == "__main__":
    main()
