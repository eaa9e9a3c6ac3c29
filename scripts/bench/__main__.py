"""The benchmark's command line."""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import bars, catalog, report
from .catalog import Model
from .contestants import ContestantError, Ingot
from .race import race
from .results import Result, threads_title
from .tuning import Records


def parse_arguments() -> argparse.Namespace:
    sets = (f"{name}: {' '.join(model.name for model in models)}" for name, models in catalog.SETS.items())
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark",
        description="Checks Ingot against ONNX Runtime on real models, then races both it and OpenVINO.\n"
        "`scripts/benchmark real`, `programs`, `int8`, `scale`, `assemble`, `decode`, `custom`, `startup`,\n"
        "`operators`, `free`, `cores`, `forests`, `size`, `skipping`, `static`, `wasm`, `aarch64`\n"
        "and `quantize` each have a --help.",
        epilog="\n".join(textwrap.fill(s, 90, subsequent_indent="  ", break_on_hyphens=False) for s in sets),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    option = parser.add_argument
    option("models", nargs="*", default=["suite"], help="models, sets of them, or 'all' (default: suite)")
    option("--threads", type=counts, default=[len(os.sched_getaffinity(0))], help="such as 1,2")
    option("--rounds", type=int, default=5, help="turns that each contestant takes (default: 5)")
    add_openvino_option(parser)
    option("--check", dest="rounds", action="store_const", const=0, help="check the answers; time nothing")
    option("--export", action="store_true", help="only export the models")
    option("--flags", type=shlex.split, default=[], help="more for `ingot compile`, such as --flags=-O2")
    option("--tune", type=float, metavar="SECONDS", help="tune each model afresh, and race that pair too")
    option("--records", type=Path, metavar="FOLDER", help="keep the records here; without --tune, reuse them")
    option("--json", type=Path, metavar="FILE", help="write every measurement")
    option("--chart", type=Path, metavar="FILE.svg", help="draw the speedups")

    arguments = parser.parse_args()
    catalog.require_selections(parser, arguments.models)
    if arguments.tune is not None and not arguments.tune > 0:
        parser.error("--tune takes a positive number of seconds")
    if arguments.chart and arguments.rounds == 0:
        parser.error("--check measures nothing for --chart to draw")
    return arguments


def add_openvino_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--openvino",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="race OpenVINO too (the default)",
    )


def counts(text: str) -> list[int]:
    return [int(count) for count in text.split(",")]


def export_missing(models: Sequence[Model]) -> None:
    # In another process, so that PyTorch's threads and memory are gone before the race.
    if missing := [model.name for model in models if not model.folder.exists()]:
        subprocess.run([sys.executable, "-m", "bench.export", *missing], check=True)


def measure(model: Model, arguments: argparse.Namespace) -> Iterator[Result]:
    with tempfile.TemporaryDirectory(prefix="ingot-benchmark-") as folder:
        ingot = Ingot(model, Path(folder), arguments.flags)
        for threads in arguments.threads:
            records = Records(model, threads, arguments.records or Path(folder))
            if arguments.tune:
                records.tune(arguments.tune, arguments.flags)
            tuned = (
                records.compile(Path(folder), arguments.flags)
                if arguments.tune or arguments.records
                else None
            )
            others = ["openvino"] if arguments.openvino and arguments.rounds else []
            result = race(ingot, tuned, others, threads, arguments.rounds)
            result.tune_s = records.tune_s
            timing = f", {result.ingot.median_ms:.4g} ms" if arguments.rounds else ""
            if result.tuned and arguments.rounds:
                timing += f", tuned {result.tuned.median_ms:.4g} ms"
            progress = f"{model.name}, {threads_title(threads)}: error {result.ingot.error:.1e}{timing}"
            print(progress, file=sys.stderr)
            yield result


def publish(results: Sequence[Result], arguments: argparse.Namespace) -> None:
    print(report.as_markdown(results) if arguments.rounds else report.checks(results))
    if arguments.rounds:
        bars.warn(bars.misses(results))
    if arguments.json:
        arguments.json.write_text(report.as_json(results))
    if arguments.chart:
        from . import chart  # matplotlib is slow to import

        chart.draw(results, arguments.chart)


def main() -> None:
    arguments = parse_arguments()
    models = catalog.select(arguments.models)
    export_missing(models)
    if arguments.export:
        return

    results: list[Result] = []
    failed = []
    for model in models:
        try:
            results += measure(model, arguments)
        except ContestantError as error:
            print(f"{model.name}: {error}", file=sys.stderr)
            failed.append(model.name)
    if results:
        publish(results, arguments)
    if failed:
        sys.exit(f"error: failed, and missing from the results: {', '.join(failed)}")


if __name__ == "__main__":
    main()
