"""`--quantize int8`, against the float build and ONNX Runtime's quantizer."""

import json
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime import quantization

from .. import report, tensors
from ..contestants import INGOT, execute
from ..int8.quantizer import quantize
from ..race import PAUSE_S
from ..tensors import Tensors
from .builds import NO_BUDGET, Build
from .models import Subject

BUDGET = 0.05
TURN_CALLS = 9


@dataclass(frozen=True)
class Outcome:
    name: str
    compile_s: float
    error: float  # on the unseen samples, as all errors are
    error_of_all: float  # with every layer quantized
    peer_error: float
    milliseconds: Sequence[float]  # of the quantized build, the float one, and ONNX Runtime's float


def session_of(path: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.x64quantprecision", "1")  # so that no sum saturates
    return onnxruntime.InferenceSession(path, options)


def peer_outputs(path: Path, samples: Sequence[Path], threads: int) -> Tensors:
    session = session_of(path, threads)
    return {"output": np.stack([session.run(None, tensors.load(sample))[0] for sample in samples])}


def peer_error(subject: Subject, folder: Path, floats: Tensors, threads: int) -> float:
    """The lower of its static and its dynamic quantizer's."""
    prepared, quantized = folder / "prepared.onnx", folder / "peer.onnx"
    quantization.quant_pre_process(subject.onnx, prepared, skip_symbolic_shape=True)
    errors = []
    for calibration in [tensors.load(path) for path in sorted(subject.calibration.iterdir())], []:
        quantize(prepared, quantized, calibration, reduces_range=False)
        errors.append(tensors.relative_error(peer_outputs(quantized, subject.unseen_files, threads), floats))
    return min(errors)


def median_ms(build: Build, sample: Path, threads: int) -> float:
    flags = ["--inputs", sample, "--threads", threads, "--repeat", TURN_CALLS, "--json"]
    return float(json.loads(execute(INGOT, "bench", build.graph, *flags))["median_ms"])


def peer_median_ms(session: onnxruntime.InferenceSession, sample: Tensors) -> float:
    def once() -> float:
        start = time.perf_counter()
        session.run(None, sample)
        return (time.perf_counter() - start) * 1e3

    return statistics.median(once() for _ in range(TURN_CALLS))


def in_turns(timers: Sequence[Callable[[], float]], rounds: int) -> list[float]:
    def turn(timer: Callable[[], float]) -> float:
        time.sleep(PAUSE_S)
        return timer()

    turns = [[turn(timer) for timer in timers] for _ in range(rounds)]
    return [statistics.median(times) for times in zip(*turns, strict=True)]


def measure(subject: Subject, folder: Path, threads: int, rounds: int) -> Outcome:
    floats = peer_outputs(subject.onnx, subject.unseen_files, threads)

    def error_of(build: Build) -> float:
        outputs = np.stack([build.outputs(sample)["output"] for sample in subject.unseen_files])
        return tensors.relative_error({"output": outputs}, floats)

    calibrated = ["--quantize=int8", f"--calibration={subject.calibration}"]
    within = Build(subject, folder / "within", [*calibrated, f"--max-error={BUDGET}"])
    has_all = all(layer["reason"] != "budget" for layer in within.report["quantization"]["layers"])
    whole = within if has_all else Build(subject, folder / "whole", [*calibrated, NO_BUDGET])
    sample = subject.unseen_files[0]
    timers = [
        partial(median_ms, build, sample, threads) for build in (within, Build(subject, folder / "float", []))
    ]
    timers.append(partial(peer_median_ms, session_of(subject.onnx, threads), tensors.load(sample)))
    milliseconds = in_turns(timers, rounds)
    theirs = peer_error(subject, folder, floats, threads)
    return Outcome(subject.name, within.compile_s, error_of(within), error_of(whole), theirs, milliseconds)


def table(outcomes: Sequence[Outcome]) -> str:
    def ratios(one: Outcome) -> list[float]:
        quantized, *floats = one.milliseconds
        return [*(time / quantized for time in floats), one.error_of_all / one.peer_error]

    def row(one: Outcome) -> list[str]:
        ours, theirs, share = ratios(one)
        speeds = [report.figure(one.milliseconds[0]), f"{ours:.2f}x", f"{theirs:.2f}x"]
        errors = [f"{one.error_of_all:.3f}", f"{one.peer_error:.3f}", f"{share:.2f}"]
        return [one.name, f"{one.compile_s:.0f}", f"{one.error:.3f}", *speeds, *errors]

    ours, theirs, share = map(statistics.geometric_mean, zip(*map(ratios, outcomes), strict=True))
    header = ["Model", "Compile, s", "Error", "ms", "Over our float", "Over ONNX Runtime's float"]
    header += ["Error, all layers", "Its quantizer's", "Ratio"]
    mean = ["Geometric mean", "", "", "", f"{ours:.2f}x", f"{theirs:.2f}x", "", "", f"{share:.2f}"]
    return report.table(header, [*map(row, outcomes), mean])
