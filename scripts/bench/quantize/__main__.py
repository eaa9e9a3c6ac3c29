"""`scripts/benchmark quantize`: what Ingot's own quantizer makes of pretrained models."""

import argparse
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from .. import report
from ..names import require_known
from ..results import threads_title
from . import decoders, encoders
from .models import DECODERS, ENCODERS, SUBJECTS, Subject

Outcome = TypeVar("Outcome")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark quantize",
        description="Calibrates models, and measures their errors on unseen inputs and their speed.",
    )
    option = parser.add_argument
    option("models", nargs="*", default=list(SUBJECTS), help=f"by default, all of: {' '.join(SUBJECTS)}")
    option("--threads", type=int, default=len(os.sched_getaffinity(0)))
    option("--rounds", type=int, default=5, help="turns that each contestant takes (default: 5)")
    arguments = parser.parse_args()
    require_known(parser, arguments.models, SUBJECTS)
    return arguments


def main() -> None:
    arguments = parse_arguments()
    logging.disable(logging.WARNING)  # ONNX Runtime's quantizer gives advice
    if missing := [name for name in arguments.models if not SUBJECTS[name].folder.exists()]:
        subprocess.run([sys.executable, "-m", "bench.quantize.export", *missing], check=True)

    def print_table(
        subjects: Sequence[Subject],
        measure: Callable[[Subject, Path, int, int], Outcome],
        table: Callable[[Sequence[Outcome]], str],
    ) -> None:
        outcomes = []
        for subject in (subject for subject in subjects if subject.name in arguments.models):
            with tempfile.TemporaryDirectory(prefix="ingot-benchmark-") as folder:
                outcomes.append(measure(subject, Path(folder), arguments.threads, arguments.rounds))
            print(outcomes[-1], file=sys.stderr)
        if outcomes:
            print(f"\n{table(outcomes)}", flush=True)

    print(f"{report.machine()}; {threads_title(arguments.threads)}.")
    print_table(ENCODERS, encoders.measure, encoders.table)
    print_table(DECODERS, decoders.measure, decoders.table)


if __name__ == "__main__":
    main()
