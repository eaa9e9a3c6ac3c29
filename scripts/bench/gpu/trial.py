"""`python -m bench.gpu.trial DEVICE WORK` checks and times the cases asked for, in lines of JSON."""

import copy
import functools
import math
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ingot._abi import DLTensor

from ..networks import Network
from ..tensors import TOLERANCE
from . import suite
from .cases import Case, wrong_answer
from .processes import serve
from .runtime import Session, tensor_view
from .timing import Call, take_turns

WARM_UP_RUNS = 3
PROFILED_RUNS = 10
ROUNDS = 5
TURN_S = 0.025
REFERENCE_BATCH = 4  # attention in float64 takes a lot of memory


class Host:
    """Where PyTorch and the tensors are when Ingot runs on the CPU or on OpenCL."""

    name = "cpu"
    stream_handle: int | None = None

    def awaited(self, call: Call) -> Call:
        """Calls on host tensors are over when they return."""
        return call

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

    def awaited(self, call: Call) -> Call:
        return lambda: (call(), self.stream.synchronize())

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
    torch.backends.cudnn.enabled = False  # its search for the fastest kernels would take far longer
    answer = torch.cat([converted(*piece).float() for piece in pieces], axis)
    torch.backends.cudnn.enabled = True
    return answer


class Exam:
    """Questions for a network at one batch size, and its answers in float64."""

    def __init__(self, network: Network, model: str, batch: int) -> None:
        self.module, self.axis = network.module, suite.batch_axis(model)
        # Two questions for the same buffers tell a replay of stale work from a run.
        first = suite.first_samples(network, model, batch)
        self.questions = [first, [tensor.roll(-1, dims=-1) for tensor in first]]
        self.answers = [answer_in(torch.float64, self.module, inputs, self.axis) for inputs in self.questions]

    @functools.cached_property
    def float16_error(self) -> float:
        return max(
            relative_error(answer_in(torch.float16, self.module, inputs, self.axis), answer)
            for inputs, answer in zip(self.questions, self.answers, strict=True)
        )

    def tolerance(self, precision: str) -> float:
        """TF32 has float16's ten bits, and it is the network that decides how far their rounding grows."""
        return TOLERANCE if precision == "float32" else 3 * self.float16_error


class Trial:
    def __init__(self, case: Case, exam: Exam, place: Host, session: Session) -> None:
        self.exam, self.place, self.session = exam, place, session
        self.tolerance = exam.tolerance(case.precision)
        if self.tolerance == math.inf:
            raise RuntimeError("PyTorch overflows in float16, so there is no tolerance")

        dtype = getattr(torch, case.dtype)
        self.module = copy.deepcopy(exam.module).to(dtype)
        if case.precision != "float32":  # tensor cores are faster so
            self.module.to(memory_format=torch.channels_last)
        self.inputs = cast(exam.questions[0], dtype)
        self.output = torch.empty(exam.answers[0].shape, dtype=dtype, device=place.name)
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
        for question, answer in zip(self.exam.questions, self.exam.answers, strict=True):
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
            awaited = {name: self.place.awaited(call) for name, call in contestants.items()}
            rounds_ms = take_turns(awaited, ROUNDS, TURN_S)
            error = max(error, self.worst_error(self.ingot_output))
        if error >= self.tolerance:
            return found | wrong_answer(error, self.tolerance)

        if profile:
            profiled = self.bind(profile=True)
            for _ in range(PROFILED_RUNS):
                profiled()
            self.session.wait()
            found["profile"] = self.session.profile(PROFILED_RUNS)
        return found | {"status": "right", "error": error, "rounds_ms": rounds_ms}


def main(device: str, work: Path) -> None:
    place = Cuda() if device == "cuda" else Host()

    @functools.cache
    def network(model: str) -> Network:
        return torch.load(work / model / "network.pt", map_location=place.name, weights_only=False)

    @functools.cache
    def exam_of(model: str, batch: int) -> Exam:
        return Exam(network(model), model, batch)

    def answer(case: dict[str, Any], races: bool, profile: bool) -> dict[str, Any]:
        asked = Case(**case)
        exam = exam_of(asked.model, asked.batch)
        if not races:
            return {"tolerance": exam.tolerance(asked.precision)}
        torch.cuda.empty_cache()  # Ingot cannot allocate what PyTorch keeps in reserve
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = asked.precision == "tf32"
        with closing(Session(asked.pair(work))) as session:
            return Trial(asked, exam, place, session).run(profile)

    with torch.no_grad():
        serve(answer)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
