"""`python -m bench.gpu.cpu_trial MODEL.onnx PAIR` checks and times a pair against ONNX Runtime, as asked."""

import functools
import math
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingot._abi import DLTensor

from .. import tensors
from ..int8.models import WORST_ERROR_RATIO
from ..peer import OnnxRuntime
from ..race import PAUSE_S
from ..tensors import TOLERANCE, Tensors
from .cases import wrong_answer
from .processes import serve
from .quantize import shuffles
from .runtime import Session, tensor_view
from .timing import take_turns

TURN_S = 0.12


def view(array: NDArray[Any]) -> DLTensor:
    return tensor_view(array.ctypes.data, array.dtype.name, array.shape)


def onnxruntime(model: Path, threads: int, has_exact_sums: bool = False) -> OnnxRuntime:
    engine = OnnxRuntime(has_exact_sums)
    engine.load_file(model, {"batch": 1}, threads)
    return engine


def answers(run: Callable[[Tensors], Tensors], samples: Sequence[Tensors]) -> Tensors:
    return {"output": np.stack([run(sample)["output"].copy() for sample in samples])}


class Exam:
    """Inputs, the float model's answers to them, and how far from those Ingot may be."""

    def __init__(self, model: Path) -> None:
        floats = model.with_name("float32.onnx")
        self.inputs = tensors.load(model.with_name("inputs.npz"))
        self.samples = [self.inputs] if model == floats else shuffles(self.inputs, seed=1)
        self.answers = answers(onnxruntime(floats, 1).bind, self.samples)
        self.tolerance = TOLERANCE
        if model != floats:
            self.tolerance = WORST_ERROR_RATIO * self.error_of(
                onnxruntime(model, 1, has_exact_sums=True).bind
            )

    def error_of(self, run: Callable[[Tensors], Tensors]) -> float:
        return tensors.relative_error(answers(run, self.samples), self.answers)


class Trial:
    """Both contestants, on some number of threads."""

    def __init__(self, model: Path, pair: Path, exam: Exam, threads: int) -> None:
        self.exam, self.threads = exam, threads
        self.peer, self.session = onnxruntime(model, threads), Session(pair, threads)
        self.output = np.empty_like(self.peer.bind(exam.inputs)["output"])

    def bind(self, inputs: Tensors) -> Callable[[], None]:
        return self.session.bind([view(array) for array in inputs.values()], view(self.output))

    def ingot_outputs(self, inputs: Tensors) -> Tensors:
        self.output.fill(math.nan)
        self.bind(inputs)()
        return {"output": self.output}

    def check(self) -> dict[str, Any]:
        """Fields of a Result, as `race` gives too."""
        error, tolerance = self.exam.error_of(self.ingot_outputs), self.exam.tolerance
        found = {"error": error, "tolerance": tolerance}
        return found | ({"status": "right"} if error < tolerance else wrong_answer(error, tolerance))

    def race(self, rounds: int) -> dict[str, Any]:
        contestants = {"ingot": self.bind(self.exam.inputs), "onnxruntime": self.peer.run}
        return {"rounds_ms": take_turns(contestants, rounds, TURN_S, PAUSE_S if self.threads > 1 else 0)}


def main(model: Path, pair: Path) -> None:
    exam = Exam(model)
    trial_on = functools.cache(functools.partial(Trial, model, pair, exam))

    def answer(threads: int, rounds: int) -> dict[str, Any]:
        return trial_on(threads).race(rounds) if rounds else trial_on(threads).check()

    serve(answer)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
