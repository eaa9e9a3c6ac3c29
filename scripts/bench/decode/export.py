"""Fills the cache of decoders: `python -m bench.decode.export MODEL...`."""

import logging
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import transformers
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from torch import nn

from ..catalog import staged
from ..real.export import CachedDecoder
from .contrib_llama import contrib_llama
from .models import DECODERS, PAST, PRESENT, PROMPT_TOKENS, TEXT_TOKENS, Decoder

OPENING = "The lighthouse had stood on the northern cliff for two hundred years, and"


def with_linear_layers(module: nn.Module) -> None:
    """GPT-2's own layers export as Gemm, which the quantizer would pass over."""
    for name, child in module.named_children():
        if isinstance(child, transformers.Conv1D):
            linear = nn.Linear(*child.weight.shape)
            linear.weight.data, linear.bias.data = child.weight.T.contiguous(), child.bias
            setattr(module, name, linear)
        else:
            with_linear_layers(child)


def from_pytorch(network: Any, path: Path) -> None:
    with_linear_layers(network)
    config = network.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    width = config.hidden_size // config.num_attention_heads
    parts = [f"{layer}.{part}" for layer in range(config.num_hidden_layers) for part in ("key", "value")]
    example = {
        "input_ids": torch.randint(config.vocab_size, (2, 5)),
        "attention_mask": torch.ones(2, 8, dtype=torch.long),
        "position_ids": torch.arange(3, 8).repeat(2, 1),
    } | {PAST + part: torch.randn(2, heads, 3, width) for part in parts}
    torch.onnx.export(
        CachedDecoder(network).eval(),
        tuple(example.values()),
        path,
        input_names=list(example),
        output_names=["logits", *(PRESENT + part for part in parts)],
        dynamic_axes={
            "input_ids": {0: "batch", 1: "sequence"},
            "attention_mask": {0: "batch", 1: "total"},
            "position_ids": {0: "batch", 1: "sequence"},
        }
        | {PAST + part: {0: "batch", 2: "past"} for part in parts},
        dynamo=False,
    )


def sampled_text(network: Any, repository: str) -> Any:
    """A passage of the model's own, so that it is as sure of each token as it is in use."""
    opening = transformers.AutoTokenizer.from_pretrained(repository)(OPENING, return_tensors="pt")
    lengths = {"min_length": TEXT_TOKENS, "max_length": TEXT_TOKENS}
    return network.generate(**opening, **lengths, do_sample=True, pad_token_id=0)


def in_four_bits(model: onnx.ModelProto, accuracy_level: int) -> onnx.ModelProto:
    quantizer = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True, accuracy_level=accuracy_level)
    quantizer.process()
    quantized: onnx.ModelProto = quantizer.model.model
    return quantized


def export(decoder: Decoder, folder: Path) -> None:
    path = folder / decoder.onnx.name
    if decoder.accuracy_level is not None:
        onnx.save(in_four_bits(onnx.load(decoder.in_float32.onnx), decoder.accuracy_level), path)
        return
    network = transformers.AutoModelForCausalLM.from_pretrained(decoder.repository, dtype=torch.float32)
    network.eval().requires_grad_(False)
    torch.manual_seed(0)
    text = sampled_text(network, decoder.repository)
    np.save(folder / decoder.text.name, text[0].numpy())
    np.save(folder / decoder.logits.name, network(text).logits[0, PROMPT_TOKENS - 1 :].numpy())
    if decoder.has_contrib_operators:
        onnx.save(contrib_llama(network), path)
    else:
        from_pytorch(network, path)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for selected in (DECODERS[name] for name in sys.argv[1:]):
        print(f"Exporting {selected.name} to {selected.folder}", file=sys.stderr)
        with staged(selected.folder) as staging:
            export(selected, staging)
