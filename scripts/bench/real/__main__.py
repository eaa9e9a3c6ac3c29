"""`scripts/benchmark real`: holds each real model against ONNX Runtime."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

from .. import report, tensors
from ..contestants import INGOT, ContestantError, execute
from ..names import require_known
from ..peer import milliseconds
from ..race import PAUSE_S
from ..tensors import Tensors
from .models import NAMES, folder_of

Engine = Callable[[Tensors], Tensors]

GENERATED_TOKENS = 32
TIMED_CALLS = 5


def run_ingot(pair: Path, threads: int, inputs: Tensors) -> Tensors:
    given, taken = pair.with_name("inputs.npz"), pair.with_name("outputs.npz")
    tensors.save(given, inputs)
    execute(INGOT, "run", pair, "-i", given, "-o", taken, "--threads", threads)
    return tensors.load(taken)


def load_peer(model: Path, threads: int) -> Engine:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def generate(engine: Engine, inputs: Tensors) -> list[int]:
    """Continues a prompt greedily, feeding the engine its own cache."""
    tokens = []
    for _ in range(GENERATED_TOKENS):
        outputs = dict(engine(inputs))
        tokens.append(int(outputs.pop("logits")[0, -1].argmax()))
        seen = inputs["attention_mask"].shape[1]
        inputs = {
            "input_ids": np.array([tokens[-1:]]),
            "attention_mask": np.ones((1, seen + 1), np.int64),
            "position_ids": np.array([[seen]]),
        } | {name.replace("present", "past"): array for name, array in outputs.items()}
    return tokens


def error_on(inputs: Tensors, ingot: Engine, peer: Engine) -> float:
    expected = peer(inputs)
    if not all(array.any() for array in expected.values()):
        raise ContestantError("an output is empty or all zeros, so a match would prove nothing")
    error = tensors.relative_error(ingot(inputs), expected)
    if error >= tensors.TOLERANCE:
        shapes = {name: array.shape for name, array in inputs.items()}
        raise ContestantError(f"wrong answer: error {error:.1e} on {shapes}")
    return error


def check(name: str, pair: Path, threads: int) -> list[str]:
    """The model's row of the table."""
    model = folder_of(name) / "model.onnx"
    compile_ms = milliseconds(lambda: execute(INGOT, "compile", model, "-o", pair))
    ingot, peer = partial(run_ingot, pair, threads), load_peer(model, threads)
    files = sorted(folder_of(name).glob("inputs*.npz"))
    trials = [tensors.load(file) for file in files]
    error = max(error_on(inputs, ingot, peer) for inputs in trials)
    if name == "gpt2-cache" and generate(ingot, trials[-1]) != generate(peer, trials[-1]):
        raise ContestantError("it generates other tokens")

    peer_ms = statistics.median(milliseconds(lambda: peer(trials[0])) for _ in range(TIMED_CALLS))
    time.sleep(PAUSE_S)
    flags = ["-i", files[0], "--threads", threads, "--repeat", TIMED_CALLS, "--json"]
    ingot_ms = json.loads(execute(INGOT, "bench", pair, *flags))["median_ms"]
    times = [report.figure(ingot_ms), report.figure(peer_ms), f"{peer_ms / ingot_ms:.2f}x"]
    return [name, f"{error:.1e}", f"{compile_ms / 1e3:.1f}", *times]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark real",
        description="Compiles each model with no flags, and checks it against ONNX Runtime at three sizes.",
    )
    parser.add_argument("models", nargs="*", default=NAMES, help=f"by default, all of: {' '.join(NAMES)}")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    require_known(parser, arguments.models, NAMES)
    if missing := [name for name in arguments.models if not folder_of(name).exists()]:
        subprocess.run([sys.executable, "-m", "bench.real.export", *missing], check=True)

    rows, failed = [], []
    for name in arguments.models:
        try:
            with tempfile.TemporaryDirectory(prefix="ingot-benchmark-") as folder:
                rows.append(check(name, Path(folder) / "model", arguments.threads))
            print(f"{name}: error {rows[-1][1]}", file=sys.stderr)
        except ContestantError as error:
            print(f"{name}: {error}", file=sys.stderr)
            failed.append(name)
    print(report.table(["Model", "Error", "Compile, s", "Ingot, ms", "ONNX Runtime, ms", "Speedup"], rows))
    if failed:
        sys.exit(f"error: failed, and missing from the results: {', '.join(failed)}")


if __name__ == "__main__":
    main()
