"""The decoding benchmark's command line."""

import argparse
import dataclasses
import json
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .. import bars
from ..__main__ import add_openvino_option, counts
from ..contestants import ContestantError
from ..names import require_known
from ..report import machine
from ..results import threads_title
from . import report
from .models import DECODERS, SHORT_DEPTH, STEPS, Decoder, missing_files
from .race import Result, Rules, race

LONG_DEPTH = 1000  # from which a turn takes many seconds


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark decode",
        description="Generates text with a key-value cache, against ONNX Runtime and OpenVINO on the same "
        "files. SmolLM2 in 4 bits also races llama.cpp's Q4_0.",
        epilog=f"models: {' '.join(DECODERS)}",
    )
    option = parser.add_argument
    option("models", nargs="*", default=list(DECODERS), help="default: all")
    option("--threads", type=int, default=2, help="default: 2")
    option("--rounds", type=int, default=5, help="turns that each engine takes (default: 5)")
    option("--depths", type=counts, default=[SHORT_DEPTH], help="lengths of prompts, such as 128,4000")
    option("--long-rounds", type=int, default=1, help=f"turns at depths over {LONG_DEPTH} (default: 1)")
    add_openvino_option(parser)
    option("--export", action="store_true", help="only export the models")
    option("--flags", type=shlex.split, default=[], help="more for `ingot compile`")
    option("--json", type=Path, metavar="FILE", help="write every measurement")
    arguments = parser.parse_args()
    require_known(parser, arguments.models, DECODERS)
    if min(arguments.rounds, arguments.long_rounds, *arguments.depths) < 1:
        parser.error("--rounds, --long-rounds and --depths must be at least 1")
    return arguments


def export_missing(decoders: Sequence[Decoder], depths: Sequence[int]) -> None:
    # In another process, so that PyTorch's threads and memory are gone before the race.
    if missing := [decoder.name for decoder in decoders if missing_files(decoder, depths)]:
        command = [sys.executable, "-m", "bench.decode.export", ",".join(map(str, depths)), *missing]
        subprocess.run(command, check=True)


def main() -> None:
    arguments = parse_arguments()
    decoders = [DECODERS[name] for name in arguments.models]
    export_missing(decoders, arguments.depths)
    if arguments.export:
        return

    rounds = {d: arguments.long_rounds if d > LONG_DEPTH else arguments.rounds for d in arguments.depths}
    rules = Rules(arguments.threads, rounds, arguments.flags, arguments.openvino)
    results: list[Result] = []
    failed = []
    for decoder in decoders:
        try:
            with tempfile.TemporaryDirectory(prefix="ingot-benchmark-") as folder:
                for result in race(decoder, rules, Path(folder)):
                    rate = 1 / result.entries["ingot"].median_s("token")
                    print(
                        f"{decoder.name}, depth {result.depth}: {rate:.0f} tokens a second", file=sys.stderr
                    )
                    results.append(result)
        except ContestantError as error:
            print(f"{decoder.name}: {error}", file=sys.stderr)
            failed.append(decoder.name)
    if results:
        work = f"a prompt, with the logits of its last token only, then {STEPS} tokens one by one"
        print(f"{machine()}; {threads_title(arguments.threads)}; {work}.\n\n{report.as_markdown(results)}")
        bars.warn(report.misses(results))
    if arguments.json:
        arguments.json.write_text(json.dumps([dataclasses.asdict(result) for result in results], indent=2))
    if failed:
        sys.exit(f"error: failed, and missing from the results: {', '.join(failed)}")


if __name__ == "__main__":
    main()
