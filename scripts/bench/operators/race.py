"""Checks and times one case. Both engines run in this process, through their Python APIs."""

import os
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as peer_errors

import ingot

from ..contestants import INGOT, ContestantError, execute
from ..tensors import TOLERANCE
from .case import Case, as_fed
from .operands import Array

TURN_S = 0.02
PEER_LACKS_IT = peer_errors.NotImplemented, peer_errors.Fail, peer_errors.InvalidGraph


@dataclass(frozen=True)
class Settings:
    threads: int
    rounds: int
    has_free_sizes: bool
    flags: Sequence[str]


@dataclass(frozen=True)
class Times:
    """In microseconds. ONNX Runtime lacks some operators."""

    ours: float
    peer: float | None = None
    ratio: float | None = None


@contextmanager
def workers_apart() -> Iterator[None]:
    """Keeps the other threads off the caller's core. Linux may take longer than a turn to move them."""
    first, *others = cores = sorted(os.sched_getaffinity(0))
    for thread in map(int, os.listdir("/proc/self/task")):  # noqa: PTH208
        with suppress(ProcessLookupError):
            os.sched_setaffinity(thread, [first] if thread == os.getpid() else others or cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def median_us(call: Callable[[], object]) -> float:
    times: list[float] = []
    end = time.perf_counter() + TURN_S
    with workers_apart():
        while time.perf_counter() < end or (len(times) < 5 and sum(times) < 10 * TURN_S):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return statistics.median_low(times[len(times) // 4 :]) * 1e6  # the first calls warm up


def peer_session(model: bytes | str, threads: int) -> Any:
    onnxruntime.set_default_logger_severity(4)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def agree(ours: Array, peers: Array) -> bool:
    """A quantized result may round the other way, and one in float16 is right to its last bit or two."""
    if ours.shape != peers.shape or peers.dtype.kind not in "fiu":
        return np.array_equal(ours, peers)
    actual, expected = ours.astype(np.float64), peers.astype(np.float64)
    if peers.dtype.kind != "f":
        return bool(np.all(np.abs(actual - expected) <= (peers.dtype.itemsize == 1)))
    tolerance = max(TOLERANCE, 2 * float(np.finfo(peers.dtype).eps))
    return bool(np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(expected))


def input_shapes(
    case: Case, arrays: Mapping[str, Array], other: Mapping[str, Array]
) -> dict[str, list[int | str]]:
    """A dimension that differs in `other` is free."""
    return {
        name: [a if a == b else f"n{a}_{b}" for a, b in zip(array.shape, other[name].shape, strict=True)]
        for name, array in arrays.items()
        if not case.operands[name].is_constant
    }


def race(case: Case, other_size: Case, settings: Settings, folder: Path) -> Times:
    arrays = case.arrays()
    other = arrays | other_size.arrays() if settings.has_free_sizes else arrays
    shapes = input_shapes(case, arrays, other)
    feeds = {name: as_fed(arrays[name]) for name in shapes}
    model = case.model(arrays, shapes)
    (folder / "model.onnx").write_bytes(model)
    execute(INGOT, "compile", folder / "model.onnx", "-o", folder / "model", "-q", *settings.flags)
    run = partial(ingot.Context(ingot.Model(folder / "model.json"), threads=settings.threads).run, feeds)
    outputs = run()
    try:
        expected = peer_session(model, settings.threads).run(None, feeds)
    except PEER_LACKS_IT:
        return Times(statistics.median(median_us(run) for _ in range(settings.rounds)))
    if case.is_comparable and not all(map(agree, outputs.values(), expected)):
        raise ContestantError("wrong answer")

    # A session lasts for one turn, since its idle workers would spin through ours.
    turns = [
        (median_us(run), median_us(partial(peer_session(model, settings.threads).run, None, feeds)))
        for _ in range(settings.rounds)
    ]
    ours, peers = zip(*turns, strict=True)
    return Times(
        statistics.median(ours), statistics.median(peers), statistics.median(a / b for a, b in turns)
    )
