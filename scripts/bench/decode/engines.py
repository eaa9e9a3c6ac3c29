"""Each engine's way to extend a text, with its best settings."""

import logging
from collections.abc import Callable
from ctypes import POINTER, c_float
from ctypes import cast as cast_pointer
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ingot._abi import IngotNamedTensor, check, library

from ..gpu.runtime import Session, tensor_view
from ..peer import import_openvino, openvino_settings
from ..tensors import Tensors
from .models import PAST, PRESENT, Decoder


@dataclass(frozen=True)
class Setup:
    decoder: Decoder
    file: Path  # the decoder in the engine's format
    threads: int
    most_tokens: int


class Engine(Protocol):
    def start_over(self) -> None: ...

    def prepare(self, inputs: Tensors) -> Callable[[], object]:
        """The call that adds these tokens to the text."""

    def logits(self) -> NDArray[np.float32]:
        """Those of the last token."""


class Ingot:
    def __init__(self, setup: Setup) -> None:
        self.context = Session(setup.file, setup.threads).context
        self.output = IngotNamedTensor(b"logits")

    def start_over(self) -> None:
        check(library().ingot_context_truncate_cache(self.context, 0))

    def prepare(self, inputs: Tensors) -> Callable[[], object]:
        views = [
            IngotNamedTensor(name.encode(), tensor_view(x.ctypes.data, "int64", x.shape))
            for name, x in inputs.items()
        ]
        given = (IngotNamedTensor * len(views))(*views)
        run = library().ingot_context_run_named
        return lambda: check(run(self.context, given, len(given), self.output, 1, None))

    def logits(self) -> NDArray[np.float32]:
        tensor = self.output.tensor
        return np.ctypeslib.as_array(cast_pointer(tensor.data, POINTER(c_float)), tensor.shape[:3])[0, -1]


class OnnxRuntime:
    """Every tensor is bound to memory that exists already, so a step allocates none.

    GroupQueryAttention extends one buffer in place. Concat cannot, so two buffers take turns.
    """

    def __init__(self, setup: Setup) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = setup.threads
        options.add_free_dimension_override_by_name("batch", 1)
        self.session = onnxruntime.InferenceSession(setup.file, options, providers=["CPUExecutionProvider"])
        self.binding = self.session.io_binding()
        self.shares_buffers = setup.decoder.has_contrib_operators
        self.most_tokens = setup.most_tokens

        pasts = [port for port in self.session.get_inputs() if port.name.startswith(PAST)]
        _, self.heads, _, self.width = pasts[0].shape
        size = self.heads * self.most_tokens * self.width
        self.caches = {port.name.removeprefix(PAST): np.zeros((2, size), np.float32) for port in pasts}
        self.output = np.zeros(self.session.get_outputs()[0].shape[-1], np.float32)
        self.turn = 0

    def start_over(self) -> None:
        """The mask alone says how long the text is."""

    def prepare(self, inputs: Tensors) -> Callable[[], object]:
        def place(array: NDArray[np.float32], *shape: int) -> tuple[Any, ...]:
            return "cpu", 0, np.float32, shape, array.ctypes.data

        for name, array in inputs.items():
            self.binding.bind_cpu_input(name, array)
        tokens, total = inputs["input_ids"].shape[1], inputs["attention_mask"].shape[1]
        self.binding.bind_output("logits", *place(self.output, 1, 1, self.output.size))
        past, present = (self.turn, total - tokens), (1 - self.turn, total)
        if self.shares_buffers:
            past = present = 0, self.most_tokens
        self.turn = 1 - self.turn
        for part, buffers in self.caches.items():
            self.binding.bind_input(PAST + part, *place(buffers[past[0]], 1, self.heads, past[1], self.width))
            self.binding.bind_output(
                PRESENT + part, *place(buffers[present[0]], 1, self.heads, present[1], self.width)
            )
        return lambda: self.session.run_with_iobinding(self.binding)

    def logits(self) -> NDArray[np.float32]:
        return self.output


class OpenVino:
    """Two requests take turns, so that each reads the cache where the other has left it."""

    def __init__(self, setup: Setup) -> None:
        self.api = import_openvino()
        settings = openvino_settings(setup.threads, may_round=setup.decoder.accuracy_level == 4)
        model = self.api.Core().compile_model(setup.file, "CPU", settings)
        self.requests = [model.create_infer_request() for _ in range(2)]
        pasts = [port for port in model.inputs if port.any_name.startswith(PAST)]
        self.parts = [port.any_name.removeprefix(PAST) for port in pasts]
        heads, width = (pasts[0].partial_shape[axis].get_length() for axis in (1, 3))
        self.no_cache = self.api.Tensor(np.zeros((1, heads, 0, width), np.float32))

    def start_over(self) -> None:
        """The mask alone says how long the text is."""

    def prepare(self, inputs: Tensors) -> Callable[[], object]:
        self.requests.reverse()
        request, last = self.requests
        is_prompt = inputs["input_ids"].shape == inputs["attention_mask"].shape
        for name, array in inputs.items():
            request.set_tensor(name, self.api.Tensor(array))
        for part in self.parts:
            request.set_tensor(PAST + part, self.no_cache if is_prompt else last.get_tensor(PRESENT + part))
        return partial(request.infer, share_outputs=True)

    def logits(self) -> NDArray[np.float32]:
        return self.requests[0].get_tensor("logits").data[0, -1]


def import_llama_cpp() -> Any:
    import llama_cpp

    logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL)
    llama_cpp.llama_backend_init()
    return llama_cpp


class LlamaCpp:
    """Through its C API. The defaults for the cache's type, repacking and the batch size are the fastest."""

    def __init__(self, setup: Setup, has_flash_attention: bool) -> None:
        self.api = api = import_llama_cpp()
        model = api.llama_model_load_from_file(bytes(setup.file), api.llama_model_default_params())
        options = api.llama_context_default_params()
        options.n_ctx = options.n_batch = setup.most_tokens
        options.n_threads = options.n_threads_batch = setup.threads
        options.flash_attn_type = int(has_flash_attention)
        self.context = api.llama_init_from_model(model, options)
        self.vocabulary = api.llama_vocab_n_tokens(api.llama_model_get_vocab(model))

    def start_over(self) -> None:
        self.api.llama_memory_clear(self.api.llama_get_memory(self.context), False)

    def prepare(self, inputs: Tensors) -> Callable[[], object]:
        ids = inputs["input_ids"][0]
        self.tokens = (self.api.llama_token * len(ids))(*ids)
        batch = self.api.llama_batch_get_one(self.tokens, len(ids))

        def run() -> None:
            if status := self.api.llama_decode(self.context, batch):
                raise RuntimeError(f"llama_decode returned {status}")
            self.api.llama_synchronize(self.context)

        return run

    def logits(self) -> NDArray[np.float32]:
        return np.ctypeslib.as_array(self.api.llama_get_logits_ith(self.context, -1), [self.vocabulary])


# After a slash comes a variant. Which one is faster depends on the work, so both race.
ENGINES: dict[str, Callable[[Setup], Engine]] = {
    "ingot": Ingot,
    "onnxruntime": OnnxRuntime,
    "openvino": OpenVino,
    "llama.cpp/flash": partial(LlamaCpp, has_flash_attention=True),
    "llama.cpp/plain": partial(LlamaCpp, has_flash_attention=False),
}
