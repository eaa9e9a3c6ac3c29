"""`python -m bench.gpu.trial DEVICE WORK` checks and times the cases asked for, in lines of JSON."""

import copy
import json
import math
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ingot._abi import DLTensor

from ..tensors import TOLERANCE
from . import suite
from .cases import Case
from .runtime import Session, tensor_view

Call = Callable[[], object]

WARM_UP_RUNS = 3
PROFILED_RUNS = 10
ROUNDS = 5
TURN_S = 0.04
REFERENCE_BATCH = 4  # attention in float64 takes a lot of memory


class Host:
    """Where PyTorch and the tensors are when Ingot runs on the CPU or on OpenCL."""

    name = "cpu"
    stream_handle: int | None = None

    def synchronize(self) -> None:
        """Calls on host tensors are over when they return."""

    def graphed(self, eager: Call) -> dict[str, Call]:
        return {}


class Cuda(Host):
    """One stream, on which every contestant runs."""

    name = "cuda"

    def __init__(self) -> None:
        torch.backends.cudnn.benchmark = True
        self.stream = torch.cuda.Stream()
        self.stream_handle = self.stream.cuda_stream
        torch.cuda.set_stream(self.stream)

    def synchronize(self) -> None:
        self.stream.synchronize()

    def graphed(self, eager: Call) -> dict[str, Call]:
        for _ in range(WARM_UP_RUNS):  # cuDNN cannot search for its kernels during a capture
            eager()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self.stream):
            eager()
        return {"graphs": graph.replay}


def view(tensor: Tensor) -> DLTensor:
    dtype = str(tensor.dtype).removeprefix("torch.")
    return tensor_view(tensor.data_ptr(), dtype, tensor.shape, tensor.device.type)


def relative_error(actual: Tensor, expected: Tensor) -> float:
    """As in `tensors`, but on the device: an output may have 200 million elements."""
    norm = torch.linalg.vector_norm
    error = float(norm(actual - expected, dtype=torch.float64) / norm(expected, dtype=torch.float64))
    return math.inf if math.isnan(error) else error


def cast(tensors: Sequence[Tensor], dtype: torch.dtype) -> list[Tensor]:
    return [
        tensor.to(dtype, copy=True) if tensor.is_floating_point() else tensor.clone() for tensor in tensors
    ]


def answer_in(dtype: torch.dtype, module: nn.Module, inputs: Sequence[Tensor], axis: int) -> Tensor:
    converted = copy.deepcopy(module).to(dtype)
    pieces = zip(*(tensor.split(REFERENCE_BATCH, axis) for tensor in cast(inputs, dtype)), strict=True)
    return torch.cat([converted(*piece).float() for piece in pieces], axis)


def median_ms(call: Call, place: Host) -> float:
    """The time from a call until its result is ready."""
    times: list[float] = []
    end = time.perf_counter() + TURN_S
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        place.synchronize()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def take_turns(contestants: dict[str, Call], place: Host) -> dict[str, list[float]]:
    rounds_ms: dict[str, list[float]] = {name: [] for name in contestants}
    order = list(contestants)
    for _ in range(ROUNDS):
        for name in order:
            rounds_ms[name].append(median_ms(contestants[name], place))
        order = order[1:] + order[:1]  # nobody always goes first
    return rounds_ms


class Trial:
    def __init__(self, case: Case, place: Host, work: Path, session: Session) -> None:
        self.place, self.session = place, session
        network = torch.load(work / case.model / "network.pt", map_location=place.name, weights_only=False)
        axis, dtype = suite.batch_axis(case.model), getattr(torch, case.dtype)

        # Two questions for the same buffers tell a replay of stale work from a run.
        first = suite.first_samples(network, case.model, case.batch)
        self.questions = [first, [tensor.roll(-1, dims=-1) for tensor in first]]
        self.answers = [answer_in(torch.float64, network.module, inputs, axis) for inputs in self.questions]

        self.tolerance = TOLERANCE
        if case.precision != "float32":
            # TF32 has float16's ten bits, and it is the network that decides how far their rounding grows.
            self.tolerance = 3 * max(
                relative_error(answer_in(torch.float16, network.module, inputs, axis), answer)
                for inputs, answer in zip(self.questions, self.answers, strict=True)
            )
            if self.tolerance == math.inf:
                raise RuntimeError("PyTorch overflows in float16, so there is no tolerance")

        self.module = network.module.to(dtype)
        if case.precision != "float32":  # tensor cores are faster so
            self.module.to(memory_format=torch.channels_last)
        self.inputs = cast(first, dtype)
        self.output = torch.empty(self.answers[0].shape, dtype=dtype, device=place.name)
        self.ingot = self.bind(profile=False)

    def bind(self, profile: bool) -> Call:
        inputs = [view(tensor) for tensor in self.inputs]
        return self.session.bind(inputs, view(self.output), self.place.stream_handle, profile)

    def eager(self) -> Tensor:
        return self.module(*self.inputs)

    def ingot_output(self) -> Tensor:
        self.output.fill_(math.nan)
        self.ingot()
        copied = self.output.clone()  # before any wait, so it is right only if the run kept to the stream
        self.session.wait()
        return copied

    def worst_error(self, compute: Callable[[], Tensor]) -> float:
        errors = []
        for question, answer in zip(self.questions, self.answers, strict=True):
            for buffer, tensor in zip(self.inputs, question, strict=True):
                buffer.copy_(tensor)
            errors.append(relative_error(compute(), answer))
        return max(errors)

    def run(self, profile: bool) -> dict[str, Any]:
        """Fields of a Result. The answers are checked again after the race, when runs are replays."""
        found: dict[str, Any] = {"tolerance": self.tolerance, "pytorch_error": self.worst_error(self.eager)}
        error = self.worst_error(self.ingot_output)
        if error < self.tolerance:
            contestants: dict[str, Call] = {"ingot": self.ingot, "eager": self.eager}
            try:
                contestants |= self.place.graphed(self.eager)
            except RuntimeError as refusal:
                found["message"] = f"PyTorch cannot capture it in a graph: {refusal}"
            rounds_ms = take_turns(contestants, self.place)
            error = max(error, self.worst_error(self.ingot_output))
        if error >= self.tolerance:
            message = f"the error is {error:.1e}, and the tolerance {self.tolerance:.1e}"
            return found | {"status": "wrong", "message": message, "error": error}

        if profile:
            profiled = self.bind(profile=True)
            for _ in range(PROFILED_RUNS):
                profiled()
            self.session.wait()
            found["profile"] = self.session.profile(PROFILED_RUNS)
        return found | {"status": "right", "error": error, "rounds_ms": rounds_ms}


def serve(device: str, work: Path) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints goes to the log
    place = Cuda() if device == "cuda" else Host()
    for line in sys.stdin:
        torch.cuda.empty_cache()  # Ingot cannot allocate what PyTorch keeps in reserve
        request = json.loads(line)
        case = Case(**request["case"])
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = case.precision == "tf32"
        with torch.no_grad(), closing(Session(case.pair(work))) as session:
            print(json.dumps(Trial(case, place, work, session).run(request["profile"])), file=answers)
        answers.flush()


if __name__ == "__main__":
    serve(sys.argv[1], Path(sys.argv[2]))
