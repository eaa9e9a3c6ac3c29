"""Greedy and beam search, the same for every engine that gives scores."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..tensors import Tensors
from .models import MOST_TOKENS, Pipeline

Array = NDArray[Any]


class Decoder(Protocol):
    """Scores are [rows, vocabulary], for the next token."""

    def start(self, inputs: Tensors, prompt: Array) -> Array: ...

    def step(self, tokens: Array) -> Array: ...

    def reorder(self, rows: Array) -> None:
        """The first call also makes several rows of one."""


def greedy(decoder: Decoder, pipeline: Pipeline, inputs: Tensors) -> list[int]:
    tokens = [int(decoder.start(inputs, np.array([pipeline.prompt])).argmax())]
    while tokens[-1] != pipeline.end_token and len(tokens) < MOST_TOKENS:
        tokens.append(int(decoder.step(np.array([tokens[-1:]])).argmax()))
    return tokens


def beam_search(decoder: Decoder, pipeline: Pipeline, inputs: Tensors, beams: int) -> list[int]:
    """It ends when the likeliest beam does."""
    scores = decoder.start(inputs, np.array([pipeline.prompt]))
    texts, totals = np.zeros((1, 0), np.int64), np.zeros((1, 1))
    while True:
        shifted = scores - scores.max(1, keepdims=True)
        candidates = (totals + shifted - np.log(np.exp(shifted).sum(1, keepdims=True))).ravel()
        best = np.argpartition(-candidates, beams)[:beams]
        best = best[np.argsort(-candidates[best])]
        rows, tokens = np.divmod(best, scores.shape[1])
        texts, totals = np.column_stack([texts[rows], tokens]), candidates[best, None]
        if tokens[0] == pipeline.end_token or texts.shape[1] == MOST_TOKENS:
            return list(map(int, texts[0]))
        totals[tokens == pipeline.end_token] = -np.inf
        decoder.reorder(rows)
        scores = decoder.step(tokens[:, None].copy())
