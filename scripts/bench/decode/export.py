"""Fills the cache of decoders: `python -m bench.decode.export DEPTH,... MODEL...`."""

import logging
import sys
import warnings
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import onnx
import torch
import transformers
from torch import nn

from .. import tensors
from ..catalog import staged
from ..real.export import CachedDecoder
from .contrib_llama import contrib_llama
from .engines import LlamaCpp, Setup
from .four_bits import in_four_bits
from .gguf_llama import quantize_gguf, write_gguf
from .models import DECODERS, PAST, PRESENT, SHORT_DEPTH, STEPS, Decoder, Passage, missing_files
from .serve import one_pass

GGUF_TOLERANCE = 2e-3  # even with weights in float32, llama.cpp attends in float16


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


def pretrained(repository: str) -> Any:
    network = transformers.AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)
    return network.eval().requires_grad_(False)


def export_passage(passage: Passage, path: Path) -> None:
    """The text is from Python's manual."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(passage.repository)
    manual = " ".join(" ".join(topics.values()).split())
    text = tokenizer(manual, truncation=True, max_length=passage.depth + STEPS, return_tensors="pt").input_ids
    logits = pretrained(passage.repository)(text, logits_to_keep=STEPS + 1).logits
    tensors.save(path, {"text": text[0].numpy(), "logits": logits[0].numpy()})


def export_onnx(decoder: Decoder, path: Path) -> None:
    if decoder.accuracy_level is not None:
        onnx.save(in_four_bits(onnx.load(decoder.in_float32.onnx), decoder.accuracy_level), path)
    elif decoder.has_contrib_operators:
        onnx.save(contrib_llama(pretrained(decoder.repository)), path)
    else:
        from_pytorch(pretrained(decoder.repository), path)


def export_gguf(decoder: Decoder, path: Path) -> None:
    """The file is held against PyTorch before it is quantized."""
    floats = path.with_stem("float32")
    write_gguf(pretrained(decoder.repository), floats)
    engine = LlamaCpp(Setup(decoder, floats, torch.get_num_threads(), SHORT_DEPTH + STEPS), False)
    error = one_pass(engine, decoder, SHORT_DEPTH).error
    if error >= GGUF_TOLERANCE:
        sys.exit(f"error: the GGUF file differs from PyTorch by {error:.1e}")
    print(f"  it differs from PyTorch by {error:.1e}", file=sys.stderr)
    quantize_gguf(floats, path)
    floats.unlink()


def export(decoder: Decoder, depths: list[int]) -> None:
    for path, source in missing_files(decoder, depths).items():
        print(f"Exporting {path}", file=sys.stderr)
        with staged(path.parent) as folder:
            if isinstance(source, Passage):
                export_passage(source, folder / path.name)
            else:
                (export_gguf if path == source.gguf else export_onnx)(source, folder / path.name)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for name in sys.argv[2:]:
        export(DECODERS[name], [int(depth) for depth in sys.argv[1].split(",")])
