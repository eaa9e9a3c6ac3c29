"""Serves one engine: `python -m bench.pipelines.engines PIPELINE ENGINE THREADS`.

ENGINE is "onnxruntime", "ctranslate2" or a pair. For each number of beams on standard input, it goes from the
encoder's inputs to the last token, and prints the tokens and the time as a line of JSON.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import ingot

from .. import tensors
from ..peer import OnnxRuntime
from ..tensors import Tensors
from .models import (
    ENCODER,
    ENTRIES,
    FIRST_STEP,
    LATER_STEP,
    MERGED,
    MOST_TOKENS,
    PIPELINES,
    WHISPER,
    Pipeline,
)
from .search import Array, Decoder, beam_search, greedy


def mask_of(inputs: Tensors) -> dict[str, Array]:
    return {"encoder_attention_mask": inputs["attention_mask"]} if "attention_mask" in inputs else {}


class IngotDecoder:
    def __init__(self, pair: str, threads: int) -> None:
        self.context = ingot.Context(ingot.Model(pair), threads=threads)
        self.is_merged = MERGED in self.context.model.entries
        names = (ENCODER, MERGED, MERGED) if self.is_merged else ENTRIES
        self.encoder, self.first_step, self.later_step = map(self.context.entry, names)

    def run(self, entry: ingot.Context, tokens: Array, has_past: bool) -> Array:
        branch = {"use_cache_branch": np.bool_([has_past])} if self.is_merged else {}
        return np.asarray(entry.run({"input_ids": tokens, **self.mask, **branch})["logits"][:, -1])

    def start(self, inputs: Tensors, prompt: Array) -> Array:
        self.context.reset_states()
        self.encoder.run(inputs)
        self.mask, self.rows = mask_of(inputs), 1
        return self.run(self.first_step, prompt, has_past=False)

    def step(self, tokens: Array) -> Array:
        return self.run(self.later_step, tokens, has_past=True)

    def reorder(self, rows: Array) -> None:
        self.context.reorder_cache(rows)
        if self.rows != len(rows):
            self.mask, self.rows = {name: mask[rows] for name, mask in self.mask.items()}, len(rows)
            for state in self.context.model.states.values():
                if state.cache_axis is None:
                    self.context.reorder_state(state.name, rows)


class OnnxRuntimeDecoder:
    """With bound tensors: what a run gives is the next one's input, and is never copied."""

    def __init__(self, pipeline: Pipeline, threads: int) -> None:
        self.sessions = {}
        for entry in ENTRIES:
            engine = OnnxRuntime()
            engine.load_file(pipeline.onnx(entry), {}, threads)
            self.sessions[entry] = engine.session
        self.value_of = engine.api.OrtValue.ortvalue_from_numpy
        self.inputs = {entry: [port.name for port in self.sessions[entry].get_inputs()] for entry in ENTRIES}
        self.outputs = {
            entry: [port.name for port in self.sessions[entry].get_outputs()] for entry in ENTRIES
        }
        self.values: dict[str, Any] = {}

    def run(self, entry: str, arrays: Tensors) -> Any:
        """Gives the first output, and keeps the others as the inputs that they feed."""
        self.values |= {name: self.value_of(array) for name, array in arrays.items()}
        binding = self.sessions[entry].io_binding()
        for name in self.inputs[entry]:
            binding.bind_ortvalue_input(name, self.values[name])
        for name in self.outputs[entry]:
            binding.bind_output(name)
        self.sessions[entry].run_with_iobinding(binding)
        first, *presents = binding.get_outputs()
        for name, value in zip(self.outputs[entry][1:], presents, strict=True):
            self.values[name.replace("present", "past_key_values")] = value
        return first

    def start(self, inputs: Tensors, prompt: Array) -> Array:
        self.values = {"encoder_hidden_states": self.run(ENCODER, inputs)}
        return np.asarray(self.run(FIRST_STEP, {"input_ids": prompt, **mask_of(inputs)}).numpy()[:, -1])

    def step(self, tokens: Array) -> Array:
        return np.asarray(self.run(LATER_STEP, {"input_ids": tokens}).numpy()[:, -1])

    def reorder(self, rows: Array) -> None:
        for name in self.inputs[LATER_STEP]:
            if ".decoder." in name or self.values[name].shape()[0] != len(rows):
                self.values[name] = self.value_of(self.values[name].numpy()[rows])


def ctranslate2_search(pipeline: Pipeline, inputs: Tensors, threads: int) -> Callable[[int], list[int]]:
    """It searches by itself, in C++."""
    import ctranslate2

    options = {"compute_type": "float32", "intra_threads": threads}
    if pipeline is WHISPER:
        whisper = ctranslate2.models.Whisper(str(pipeline.converted), **options)
        features = ctranslate2.StorageView.from_array(inputs["input_features"])
        generate = partial(
            whisper.generate, features, [pipeline.prompt], suppress_blank=False, suppress_tokens=[]
        )
        return lambda beams: [*generate(beam_size=beams)[0].sequences_ids[0], pipeline.end_token]
    translator = ctranslate2.Translator(str(pipeline.converted), **options)
    words = json.loads((pipeline.converted / "shared_vocabulary.json").read_text())
    numbers = {word: number for number, word in enumerate(words)}
    source = [[words[token] for token in inputs["input_ids"][0]]]
    translate = partial(
        translator.translate_batch, source, max_decoding_length=MOST_TOKENS, return_end_token=True
    )
    return lambda beams: [numbers[word] for word in translate(beam_size=beams)[0].hypotheses[0]]


def search_with(pipeline: Pipeline, engine: str, threads: int) -> Callable[[int], list[int]]:
    inputs = tensors.load(pipeline.inputs)
    if engine == "ctranslate2":
        return ctranslate2_search(pipeline, inputs, threads)
    decoder: Decoder = (
        OnnxRuntimeDecoder(pipeline, threads) if engine == "onnxruntime" else IngotDecoder(engine, threads)
    )
    return lambda beams: (
        beam_search(decoder, pipeline, inputs, beams) if beams > 1 else greedy(decoder, pipeline, inputs)
    )


if __name__ == "__main__":
    search = search_with(PIPELINES[sys.argv[1]], sys.argv[2], int(sys.argv[3]))
    for line in sys.stdin:
        start = time.perf_counter()
        tokens = search(int(line))
        print(json.dumps({"tokens": tokens, "ms": (time.perf_counter() - start) * 1e3}), flush=True)
