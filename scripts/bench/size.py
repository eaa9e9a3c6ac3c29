"""Compares --optimize size with the default: a static library's memory, and the pair's time on one thread."""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import catalog, report, tensors
from .__main__ import export_missing
from .catalog import Model
from .contestants import INGOT, ContestantError, Ingot, dim_flags, execute

ROUNDS = 3


def memory_of(model: Model, folder: Path, flags: Sequence[str]) -> list[int]:
    command = ["compile", model.onnx, "-o", folder / "net", "--emit", "static", "--json"]
    sizes = json.loads(execute(INGOT, *command, *dim_flags(model), *flags))
    return [sizes["footprint"]["code_bytes"], sizes["weight_bytes"], sizes["arena_bytes"]]


def compared(model: Model, flags: Sequence[str]) -> list[str]:
    with tempfile.TemporaryDirectory(prefix="ingot-size-") as name:
        memories, pairs = [], []
        for goal in ["speed", "size"]:
            (folder := Path(name) / goal).mkdir()
            memories.append(memory_of(model, folder, [*flags, "--optimize", goal]))
            pairs.append(Ingot(model, folder, [*flags, "--optimize", goal]))
        if tensors.relative_error(pairs[1].run_cli(1), pairs[0].run_cli(1)) >= tensors.TOLERANCE:
            raise ContestantError(f"the two builds of {model.name} disagree")
        rounds = [[pair.median_ms(1, 10) for pair in pairs] for _ in range(ROUNDS)]
    fast, small = map(min, zip(*rounds, strict=True))
    sizes = (f"{before / 1024:,.0f} to {after / 1024:,.0f}" for before, after in zip(*memories, strict=True))
    return [model.name, *sizes, f"{small / fast:.2f}x"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark size", description=__doc__)
    option = parser.add_argument
    option("models", nargs="*", default=["resnet18", "mobilenetv2", "minilm", "lstm"], help="models or sets")
    option("--target", default="llvm", help="for `ingot compile` (default: %(default)s)")
    arguments = parser.parse_args()
    catalog.require_selections(parser, arguments.models)

    models = catalog.select(arguments.models)
    export_missing(models)
    try:
        rows = [compared(model, ["--target", arguments.target]) for model in models]
    except ContestantError as error:
        sys.exit(f"error: {error}")
    print(report.table(["Model", "Code, KiB", "Weights, KiB", "Arena, KiB", "Time"], rows))


if __name__ == "__main__":
    main()
