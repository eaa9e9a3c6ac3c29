"""Measures what free sizes cost: a free batch of 1 against a fixed one, and models against ONNX Runtime."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import onnx

import ingot

from . import bars, report, tensors
from .contestants import INGOT, ContestantError, execute
from .operators.operands import Array
from .operators.race import agree, median_us, peer_session
from .race import MIN_REPEAT, TURN_MS
from .real.models import FREE_SUITE, folder_of
from .results import threads_title
from .tensors import Tensors

MOST_BATCH_COST = 1.1
LEAST_SPEEDUP = 1.2
SUITE = {model.name: export for export, model in FREE_SUITE.items()}
DETECTOR = "ssdlite"

Figures = tuple[float, float, float]  # two times in milliseconds, and the first over the second


@dataclass(frozen=True)
class Subject:
    """A folder with model.onnx and inputs*.npz, of which the first counts."""

    folder: Path
    threads: int

    @property
    def onnx(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def inputs_file(self) -> Path:
        return min(self.folder.glob("inputs*.npz"))

    def inputs(self) -> Tensors:
        return tensors.load(self.inputs_file)

    def dims(self) -> dict[str, int]:
        """The size that the inputs give each named dimension."""
        inputs = self.inputs()
        return {
            dim.dim_param: size
            for port in onnx.load(self.onnx, load_external_data=False).graph.input
            for dim, size in zip(port.type.tensor_type.shape.dim, inputs[port.name].shape, strict=True)
            if dim.dim_param
        }

    def compiled(self, prefix: Path, dims: dict[str, int]) -> Callable[[], Tensors]:
        execute(INGOT, "compile", self.onnx, "-o", prefix, *(f"--dim={name}={n}" for name, n in dims.items()))
        context = ingot.Context(ingot.Model(prefix.with_suffix(".json")), threads=self.threads)
        return partial(context.run, self.inputs())

    def peer(self) -> Callable[[], Sequence[Array]]:
        return partial(peer_session(str(self.onnx), self.threads).run, None, self.inputs())


def batch_cost(subject: Subject, scratch: Path, rounds: int) -> Figures:
    dims = subject.dims()
    fixed = subject.compiled(scratch / "fixed", dims)
    free = subject.compiled(scratch / "free", {name: size for name, size in dims.items() if name != "batch"})
    if tensors.relative_error(free(), fixed()) >= tensors.TOLERANCE:
        raise ContestantError("the answers with a free and a fixed batch differ")
    # The command line times both in turns, without the cost of a call from Python.
    repeat = rounds * max(round(TURN_MS * 1e3 / median_us(fixed)), MIN_REPEAT)
    flags = ["--inputs", subject.inputs_file, "--threads", subject.threads, "--repeat", repeat, "--json"]
    pairs = [scratch / "free.json", "--baseline", scratch / "fixed.json"]
    times = json.loads(execute(INGOT, "bench", *pairs, *flags))
    return times["median_ms"], times["baseline"]["median_ms"], 1 + times["slowdown_percent"] / 100


def speedup(subject: Subject, scratch: Path, rounds: int) -> Figures:
    run = subject.compiled(scratch / "free", {})
    if not all(map(agree, run().values(), subject.peer()())):
        raise ContestantError("wrong answer")
    # A session lasts for one turn, since its idle workers would spin through ours.
    turns = [(median_us(subject.peer()) / 1e3, median_us(run) / 1e3) for _ in range(rounds)]
    peers, ours = zip(*turns, strict=True)
    return statistics.median(peers), statistics.median(ours), statistics.median(a / b for a, b in turns)


def folder_for(name: str) -> Path:
    if name not in SUITE and name != DETECTOR:
        return Path(name)
    export = SUITE.get(name, name)
    if not folder_of(export).exists():
        subprocess.run([sys.executable, "-m", "bench.real.export", export], check=True)
    return folder_of(export)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/benchmark free", description=__doc__)
    names = [*SUITE, DETECTOR]
    kinds = f"folders with model.onnx and inputs.npz to race, or some of (by default, all): {' '.join(names)}"
    parser.add_argument("models", nargs="*", default=names, help=kinds)
    parser.add_argument("--threads", type=int, default=bars.THREADS)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    for name in arguments.models:
        if name not in names and not (
            Path(name, "model.onnx").exists() and any(Path(name).glob("inputs*.npz"))
        ):
            parser.error(f"{name} is neither a model that --help lists nor a folder with a model and inputs")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    os.environ["INGOT_RUNTIME_LIBRARY"] = str(INGOT.absolute().with_name("libingot_runtime.so"))
    costs: dict[str, Figures] = {}
    speedups: dict[str, Figures] = {}
    failures = []
    for name in arguments.models:
        results, measure = (costs, batch_cost) if name in SUITE else (speedups, speedup)
        subject = Subject(folder_for(name), arguments.threads)
        try:
            with tempfile.TemporaryDirectory(prefix="ingot-free-") as scratch:
                results[Path(name).resolve().name] = measure(subject, Path(scratch), arguments.rounds)
        except (ContestantError, ingot.Error) as error:
            failures.append(f"error: {name}: {error}")

    print(f"{report.machine()}; {threads_title(arguments.threads)}.")
    for results, header in [
        (costs, ["Model", "A free batch of 1, ms", "A fixed one, ms", "Ratio"]),
        (speedups, ["Model", "ONNX Runtime, ms", "Ingot, ms", "Speedup"]),
    ]:
        rows = [
            [name, *map(report.figure, (a, b)), f"{ratio:.2f}"] for name, (a, b, ratio) in results.items()
        ]
        if rows:
            print(f"\n{report.table(header, rows)}")
    bars.warn(
        f"a free batch makes {name} take {ratio:.2f} times as long"
        for name, (*_, ratio) in costs.items()
        if ratio > MOST_BATCH_COST
    )
    bars.warn(
        f"the speedup of {name} is {ratio:.2f}x, under {LEAST_SPEEDUP}x"
        for name, (*_, ratio) in speedups.items()
        if ratio < LEAST_SPEEDUP
    )
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
