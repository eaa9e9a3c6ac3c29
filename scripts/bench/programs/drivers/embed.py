"""Optimum embeds texts with MiniLM: a corpus in batches, and then queries one by one."""

import sys
from pathlib import Path

import numpy as np
import torch
from optimum.onnxruntime import ORTModelForFeatureExtraction
from transformers import AutoTokenizer

BATCH = 32

inputs = Path(sys.argv[1])
tokenizer = AutoTokenizer.from_pretrained(inputs)
model = ORTModelForFeatureExtraction.from_pretrained(inputs)


def embed(texts: list[str]) -> torch.Tensor:
    tokens = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
    mask = tokens["attention_mask"].unsqueeze(-1)
    return (model(**tokens).last_hidden_state * mask).sum(1) / mask.sum(1)


corpus = (inputs / "corpus.txt").read_text().splitlines()
queries = (inputs / "queries.txt").read_text().splitlines()
np.savez(
    sys.argv[2],
    corpus=torch.cat([embed(corpus[start : start + BATCH]) for start in range(0, len(corpus), BATCH)]),
    queries=torch.cat([embed([query]) for query in queries]),
)
