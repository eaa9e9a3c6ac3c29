"""Serves one decoder on one engine: `python -m bench.decode.serve ENGINE MODEL FILE THREADS LONGEST_DEPTH`.

It answers each depth on standard input with the figures of one pass over that passage, as a line of JSON. A
pass feeds the start as a prompt and the rest token by token, so all engines do the same work and their logits
can be compared. Only the engine's own call is timed.
"""

import dataclasses
import json
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .. import tensors
from .engines import ENGINES, Engine, Setup
from .models import DECODERS, STEPS, Decoder, Passage


@dataclass
class Pass:
    prompt_s: float
    token_s: float
    error: float  # of the logits, against PyTorch's in float32
    agreement: float  # the share of steps with the same likeliest token


def one_pass(engine: Engine, decoder: Decoder, depth: int) -> Pass:
    passage = tensors.load(Passage(decoder.repository, depth).tensors)
    seconds, logits = [], np.zeros_like(passage["logits"])
    engine.start_over()
    for end in range(depth, depth + STEPS + 1):
        start = 0 if end == depth else end - 1
        inputs = {
            "input_ids": passage["text"][None, start:end],
            "attention_mask": np.ones((1, end), np.int64),
        }
        if not decoder.has_contrib_operators:
            inputs["position_ids"] = np.arange(start, end)[None]
        run = engine.prepare(inputs)
        before = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - before)
        logits[end - depth] = engine.logits()

    # A shift of all of a step's logits changes no probability, and GPT-2's lie around -100.
    actual, wanted = ({"logits": x - x.mean(1, keepdims=True)} for x in (logits, passage["logits"]))
    agreement = float(np.mean(logits.argmax(1) == passage["logits"].argmax(1)))
    return Pass(seconds[0], statistics.mean(seconds[1:]), tensors.relative_error(actual, wanted), agreement)


def serve(engine_name: str, setup: Setup) -> None:
    engine = ENGINES[engine_name](setup)
    print("{}", flush=True)
    for line in sys.stdin:
        print(json.dumps(dataclasses.asdict(one_pass(engine, setup.decoder, int(line)))), flush=True)


if __name__ == "__main__":
    name, model, file, threads, longest = sys.argv[1:]
    serve(name, Setup(DECODERS[model], Path(file), int(threads), int(longest) + STEPS))
