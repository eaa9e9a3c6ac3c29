"""`scripts/benchmark pipelines`: a whole transcription and a whole translation, each from one pair."""

import argparse
import hashlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import onnx

from .. import report
from ..contestants import INGOT
from ..names import require_known
from ..results import threads_title
from .models import ENCODER, ENTRIES, MERGED, PIPELINES, Pipeline
from .streaming import CHUNKS, largest_differences

FLAGS = ("--cache", "past_key_values.*=present.*", "--state", "encoder_hidden_states=last_hidden_state")
REFERENCE = "ONNX Runtime"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark pipelines",
        description="Races from an encoder's inputs to the last token, and compares the tokens.",
    )
    option = parser.add_argument
    option("models", nargs="*", default=list(PIPELINES), help=f"by default, all of: {' '.join(PIPELINES)}")
    option("--threads", type=int, default=len(os.sched_getaffinity(0)))
    option("--rounds", type=int, default=5, help="turns that each contestant takes (default: 5)")
    option("--opencl", action="store_true", help="also check the tokens of a pair for OpenCL")
    arguments = parser.parse_args()
    require_known(parser, arguments.models, PIPELINES)
    return arguments


def distinct_weight_bytes(pipeline: Pipeline) -> int:
    """A matrix and its transpose count once."""
    sizes = {}
    for entry in ENTRIES:
        for tensor in onnx.load(pipeline.onnx(entry)).graph.initializer:
            array = onnx.numpy_helper.to_array(tensor)
            sizes[min(hashlib.sha1(form.tobytes()).digest() for form in (array, array.T))] = array.nbytes
    return sum(sizes.values())


def compile_pair(pipeline: Pipeline, entries: Sequence[str], prefix: Path, *flags: str) -> str:
    subprocess.run(
        [INGOT, "compile", *map(pipeline.onnx, entries), "-q", "-o", prefix, *FLAGS, *flags], check=True
    )
    return str(prefix)


class Server:
    def __init__(
        self, stack: ExitStack, pipeline: Pipeline, engine: str, threads: int, **variables: str
    ) -> None:
        command = [sys.executable, "-m", "bench.pipelines.engines", pipeline.name, engine, str(threads)]
        self.process = stack.enter_context(
            subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | variables
            )
        )

    def search(self, beams: int) -> Any:
        assert self.process.stdin
        assert self.process.stdout
        time.sleep(0.1)  # for the last contestant's threads to stop spinning
        print(beams, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


def race(pipeline: Pipeline, folder: Path, arguments: argparse.Namespace) -> Iterator[list[str]]:
    pairs = {
        "Ingot": compile_pair(pipeline, ENTRIES, folder / "three"),
        "Ingot, merged decoder": compile_pair(pipeline, (ENCODER, MERGED), folder / "merged"),
    }
    if arguments.opencl:
        pairs["Ingot, OpenCL"] = compile_pair(pipeline, ENTRIES, folder / "opencl", "--target", "opencl")
    distinct = distinct_weight_bytes(pipeline)
    sizes = {
        title: f"{sum(Path(pair + end).stat().st_size for end in ('.so', '.json')) / distinct:.2f}"
        for title, pair in pairs.items()
    }
    with ExitStack() as stack:
        engines = {REFERENCE: "onnxruntime", "CTranslate2": "ctranslate2"} | pairs
        servers = {
            title: Server(stack, pipeline, engine, arguments.threads) for title, engine in engines.items()
        }
        # It takes MKL by itself only on Intel's CPUs.
        servers["CTranslate2, MKL"] = Server(
            stack, pipeline, "ctranslate2", arguments.threads, CT2_USE_MKL="1"
        )
        for beams in (1, 4):
            tokens = {title: server.search(beams)["tokens"] for title, server in servers.items()}
            times: dict[str, list[float]] = {title: [] for title in servers if "OpenCL" not in title}
            for _ in range(arguments.rounds):
                for title, own in times.items():
                    own.append(servers[title].search(beams)["ms"])
            ms = {title: statistics.median(own) for title, own in times.items()}
            for title in servers:
                speed = (
                    [report.figure(ms[title]), f"{ms[REFERENCE] / ms[title]:.2f}"]
                    if title in ms
                    else ["", ""]
                )
                verdict = (
                    f"{len(tokens[title])}, {'the same' if tokens[title] == tokens[REFERENCE] else 'others'}"
                )
                yield [pipeline.name, str(beams), title, *speed, verdict, sizes.get(title, "")]


def main() -> None:
    arguments = parse_arguments()
    os.environ["INGOT_RUNTIME_LIBRARY"] = str(INGOT.absolute().with_name("libingot_runtime.so"))
    if missing := [name for name in arguments.models if not PIPELINES[name].inputs.exists()]:
        subprocess.run([sys.executable, "-m", "bench.pipelines.export", *missing], check=True)
    rows: list[list[str]] = []
    for name in arguments.models:
        with tempfile.TemporaryDirectory(prefix="ingot-benchmark-") as folder:
            rows += race(PIPELINES[name], Path(folder), arguments)
    print(f"{report.machine()}; {threads_title(arguments.threads)}.\n")
    print(report.table(["Model", "Beams", "Engine", "ms", "Speedup", "Tokens", "Size over weights"], rows))
    with tempfile.TemporaryDirectory(prefix="ingot-benchmark-") as folder:
        rows = [[sound, f"{most:.1e}"] for sound, most in largest_differences(Path(folder)).items()]
    print(f"\n{report.table([f'Silero VAD, {CHUNKS} chunks', 'Largest difference'], rows)}")


if __name__ == "__main__":
    main()
