"""Races WebAssembly, under Node and Chromium, against Ingot's own code for x86-64-v2, on one thread."""

import argparse
import shlex
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from .. import catalog, report, tensors
from ..__main__ import export_missing
from ..catalog import Model
from ..contestants import INGOT, ContestantError, Ingot, dim_flags, execute
from . import engines

BAR = 0.6
TURN_MS = 200
ENGINES = {"Node": engines.node, "Chromium": engines.chromium}
COLUMNS = ["Load, ms", "First run, ms", "Run, ms", "x86-64-v2, ms", "Speed"]


def race(model: Model, folder: Path, flags: list[str], rounds: int) -> dict[str, list[float]]:
    """The COLUMNS of each engine. Its speed is the median of those within a round."""
    native = Ingot(model, folder, ["--target", "llvm -mcpu=x86-64-v2", *flags])
    execute(INGOT, "compile", model.onnx, "-o", folder / "net", "--target", engines.TARGET,
            *dim_flags(model), *flags)  # fmt: skip
    inputs, expected = tensors.load(model.inputs), native.run_cli(1)
    repeat = max(3, round(TURN_MS / native.median_ms(1, 1)))
    with ExitStack() as stack:
        running, figures = {}, {}
        for name, start in ENGINES.items():
            engine = running[name] = stack.enter_context(start(folder))
            time.sleep(1)  # a browser is busy for a while after it starts
            load_ms = engine.load("net.mjs")
            outputs, first_ms = engine.run(inputs)
            if (error := tensors.relative_error(outputs, expected)) >= tensors.TOLERANCE:
                raise ContestantError(f"{model.name} is off by {error:.1e} under {name}")
            figures[name] = [load_ms, first_ms]
            engine.drive("repeat", 2 * TURN_MS)
        turns = [
            (native.median_ms(1, repeat), {name: e.drive("repeat", TURN_MS) for name, e in running.items()})
            for _ in range(rounds)
        ]
    for name, row in figures.items():
        row.append(statistics.median(times[name] for _, times in turns))
        row.append(statistics.median(native_ms for native_ms, _ in turns))
        row.append(statistics.median(native_ms / times[name] for native_ms, times in turns))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark wasm", description=__doc__)
    option = parser.add_argument
    option("models", nargs="*", default=["mobilenetv2", "minilm"], help="or sets (default: %(default)s)")
    option("--rounds", type=int, default=7, help="turns that each contestant takes (default: %(default)s)")
    option("--flags", type=shlex.split, default=[], help="more for `ingot compile`")
    arguments = parser.parse_args()
    catalog.require_selections(parser, arguments.models)
    if arguments.rounds < 1:
        parser.error("--rounds takes a positive number")

    models = catalog.select(arguments.models)
    export_missing(models)
    rows, slow = [], []
    for model in models:
        with tempfile.TemporaryDirectory(prefix="ingot-wasm-") as folder:
            try:
                figures = race(model, Path(folder), arguments.flags, arguments.rounds)
            except (ContestantError, engines.ScriptError) as error:
                sys.exit(f"error: {error}")
        rows += [[model.name, name, *map(report.figure, row)] for name, row in figures.items()]
        slow += [f"{model.name} under {name}" for name in ENGINES if figures[name][-1] < BAR]
    print(report.table(["Model", "Engine", *COLUMNS], rows))
    if slow:
        print(f"warning: below {BAR} of the native speed: {', '.join(slow)}", file=sys.stderr)


if __name__ == "__main__":
    main()
