"""`scripts/benchmark programs`: runs other people's programs on both engines."""

import argparse
import dataclasses
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from ..contestants import INGOT, ContestantError
from . import environment, report
from .catalog import PROGRAMS
from .race import Engine, race

PACKAGE = Path(__file__).parents[3] / "python"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark programs",
        description="Runs other people's programs, unchanged, under ONNX Runtime and under "
        "`python -m ingot.onnxruntime`. Checks that their results agree, and times their sessions.",
    )
    option = parser.add_argument
    option("programs", nargs="*", default=list(PROGRAMS), help=f"by default, all of: {' '.join(PROGRAMS)}")
    option(
        "--install",
        metavar="FOLDER|URL",
        help="in place of this checkout, run what a folder of wheels or a git URL installs into a fresh "
        "environment without ONNX Runtime",
    )
    option("--rounds", type=int, default=3, help="turns that each engine takes (default: %(default)s)")
    option("--check", dest="rounds", action="store_const", const=0, help="check the results; time nothing")
    option("--json", type=Path, metavar="FILE", help="write every measurement")

    arguments = parser.parse_args()
    if unknown := [name for name in arguments.programs if name not in PROGRAMS]:
        parser.error(f"no program is named {', '.join(unknown)}; --help lists them")
    return arguments


def stand_in(origin: str | None, folder: Path) -> Engine:
    """Ingot, with a compile cache of its own that starts empty."""
    python, variables = Path(sys.executable), {"XDG_CACHE_HOME": str(folder / "cache")}
    if origin:
        print(f"Installing from {origin}", file=sys.stderr)
        python = environment.install(origin, folder / "environment")
    else:
        variables |= {
            "PYTHONPATH": str(PACKAGE),
            "INGOT_COMPILER": str(INGOT.absolute()),
            "INGOT_RUNTIME_LIBRARY": str(INGOT.absolute().with_name("libingot_runtime.so")),
        }
    return Engine([python, "-m", "ingot.onnxruntime"], variables)


def main() -> None:
    arguments = parse_arguments()
    if missing := [name for name in arguments.programs if not PROGRAMS[name].inputs.exists()]:
        subprocess.run([sys.executable, "-m", "bench.programs.inputs", *missing], check=True)

    results, failed = [], []
    with tempfile.TemporaryDirectory(prefix="ingot-benchmark-") as folder:
        try:
            ingot, peer = stand_in(arguments.install, Path(folder)), Engine([sys.executable])
        except ContestantError as error:
            sys.exit(f"error: {error}")
        for name in arguments.programs:
            try:
                results.append(race(PROGRAMS[name], ingot, peer, arguments.rounds, Path(folder)))
                print(f"{name}: error {results[-1].error:.1e}", file=sys.stderr)
            except ContestantError as error:
                print(f"{name}: {error}", file=sys.stderr)
                failed.append(name)

    if arguments.rounds > 0:
        print(report.as_markdown(results))
        for miss in report.misses(results):
            print(f"warning: {miss}", file=sys.stderr)
    else:
        print(report.checks(results))
    if arguments.json:
        arguments.json.write_text(json.dumps([dataclasses.asdict(result) for result in results], indent=2))
    if failed:
        sys.exit(f"error: failed, and missing from the results: {', '.join(failed)}")


if __name__ == "__main__":
    main()
