"""Serves one decoder on one engine: `python -m bench.decode.engine ENGINE MODEL FILE THREADS LOGITS.npy`.

It feeds the start of the model's passage as a prompt and the rest token by token, so all engines do the same
work and their logits can be compared. It saves those of the first pass. Then it answers each line of
standard input with the times of one more pass, as a line of JSON. Only the engine's own call is timed.
"""

import json
import math
import sys
import time
from collections.abc import Callable, Iterator
from ctypes import POINTER, c_float
from ctypes import cast as cast_pointer
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ingot._abi import IngotNamedTensor, check, library

from ..gpu.runtime import Session, tensor_view
from ..tensors import Tensors
from .models import DECODERS, PAST, PRESENT, PROMPT_TOKENS, TEXT_TOKENS, Decoder


class Engine(Protocol):
    def start_over(self) -> None: ...

    def prepare(self, inputs: Tensors) -> Callable[[], object]:
        """The call that adds these tokens to the text."""

    def last_logits(self) -> NDArray[np.float32]: ...


class Ingot:
    def __init__(self, _: Decoder, pair: Path, threads: int) -> None:
        self.context = Session(pair, threads).context
        self.logits = IngotNamedTensor(b"logits")

    def start_over(self) -> None:
        check(library().ingot_context_truncate_cache(self.context, 0))

    def prepare(self, inputs: Tensors) -> Callable[[], object]:
        views = [
            IngotNamedTensor(name.encode(), tensor_view(x.ctypes.data, "int64", x.shape))
            for name, x in inputs.items()
        ]
        given = (IngotNamedTensor * len(views))(*views)
        run = library().ingot_context_run_named
        return lambda: check(run(self.context, given, len(given), self.logits, 1, None))

    def last_logits(self) -> NDArray[np.float32]:
        tensor = self.logits.tensor
        return np.ctypeslib.as_array(cast_pointer(tensor.data, POINTER(c_float)), tensor.shape[:3])[0, -1]


class OnnxRuntime:
    """Every tensor is bound to memory that exists already, so a step allocates none.

    GroupQueryAttention extends one buffer in place. Concat cannot, so two buffers take turns.
    """

    def __init__(self, decoder: Decoder, path: Path, threads: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        options.add_free_dimension_override_by_name("batch", 1)
        self.session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self.binding = self.session.io_binding()
        self.shares_buffers = decoder.has_contrib_operators

        pasts = [port for port in self.session.get_inputs() if port.name.startswith(PAST)]
        _, self.heads, _, self.width = pasts[0].shape
        size = self.heads * TEXT_TOKENS * self.width
        self.caches = {port.name.removeprefix(PAST): np.zeros((2, size), np.float32) for port in pasts}
        self.logits = np.zeros((PROMPT_TOKENS, self.session.get_outputs()[0].shape[-1]), np.float32)
        self.turn = self.tokens = 0

    def start_over(self) -> None:
        """The mask alone says how long the text is."""

    def prepare(self, inputs: Tensors) -> Callable[[], object]:
        def place(array: NDArray[np.float32], *shape: int) -> tuple[Any, ...]:
            return "cpu", 0, np.float32, shape, array.ctypes.data

        for name, array in inputs.items():
            self.binding.bind_cpu_input(name, array)
        self.tokens, total = inputs["input_ids"].shape[1], inputs["attention_mask"].shape[1]
        self.binding.bind_output("logits", *place(self.logits, 1, self.tokens, self.logits.shape[1]))
        past, present = (self.turn, total - self.tokens), (1 - self.turn, total)
        if self.shares_buffers:
            past = present = 0, TEXT_TOKENS
        self.turn = 1 - self.turn
        for part, buffers in self.caches.items():
            self.binding.bind_input(PAST + part, *place(buffers[past[0]], 1, self.heads, past[1], self.width))
            self.binding.bind_output(
                PRESENT + part, *place(buffers[present[0]], 1, self.heads, present[1], self.width)
            )
        return lambda: self.session.run_with_iobinding(self.binding)

    def last_logits(self) -> NDArray[np.float32]:
        return self.logits[self.tokens - 1]


ENGINES: dict[str, Callable[[Decoder, Path, int], Engine]] = {"ingot": Ingot, "onnxruntime": OnnxRuntime}


def one_pass(engine: Engine, decoder: Decoder) -> Iterator[float]:
    """The seconds of the prompt, and then of each token."""
    text = np.load(decoder.text)
    engine.start_over()
    for end in range(PROMPT_TOKENS, TEXT_TOKENS + 1):
        start = 0 if end == PROMPT_TOKENS else end - 1
        inputs = {"input_ids": text[None, start:end], "attention_mask": np.ones((1, end), np.int64)}
        if not decoder.has_contrib_operators:
            inputs["position_ids"] = np.arange(start, end)[None]
        run = engine.prepare(inputs)
        before = time.perf_counter()
        run()
        yield time.perf_counter() - before


def serve(engine_name: str, decoder: Decoder, path: Path, threads: int, logits_path: Path) -> None:
    engine = ENGINES[engine_name](decoder, path, threads)
    np.save(logits_path, [engine.last_logits().copy() for _ in one_pass(engine, decoder)])
    print("{}", flush=True)
    for _ in sys.stdin:
        prompt, *steps = one_pass(engine, decoder)
        print(json.dumps({"prompt_s": prompt, "token_s": math.fsum(steps) / len(steps)}), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], DECODERS[sys.argv[2]], Path(sys.argv[3]), int(sys.argv[4]), Path(sys.argv[5]))
