"""Turns texts into vectors, with a sentence encoder such as Xenova/all-MiniLM-L6-v2."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

import ingot.onnxruntime as ort

MAX_TOKENS = 256


class Embedder:
    """It pickles by content, so a worker needs none of these files, and compiles for its own CPU."""

    def __init__(self, folder: Path) -> None:
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.enable_truncation(MAX_TOKENS)
        self.tokenizer.enable_padding()

        options = ort.SessionOptions()
        options.intra_op_num_threads = 1  # Ray gives each worker one CPU
        self.session = ort.InferenceSession(folder / "onnx" / "model.onnx", options)

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row for each text: the mean of its tokens' vectors, scaled to a length of 1."""
        tokens = self.tokenizer.encode_batch(texts)
        inputs = {
            "input_ids": np.array([text.ids for text in tokens]),
            "token_type_ids": np.array([text.type_ids for text in tokens]),
            "attention_mask": np.array([text.attention_mask for text in tokens]),
        }
        (vectors,) = self.session.run(["last_hidden_state"], inputs)
        sums = vectors.sum(axis=1, where=inputs["attention_mask"][..., None] == 1)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)
