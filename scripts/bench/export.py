"""Fills the model cache: `python -m bench.export MODEL...`."""

import logging
import shutil
import sys
import warnings
from pathlib import Path

import huggingface_hub
import onnx
import onnxruntime
import torch
import transformers

from . import architectures, networks, tensors
from .catalog import Model, Source, select, staged
from .decode.contrib_llama import contrib_llama
from .decode.four_bits import in_four_bits
from .decode.models import PAST
from .tensors import Tensors


def from_pytorch(model: Model, destination: Path) -> Tensors:
    """Exports the model and returns its inputs. Exporters have bugs, so the file is held against PyTorch."""
    network = architectures.BUILDERS[model.origin](model.batch)
    arguments = tuple(network.inputs.values())
    with torch.no_grad():
        expected = {"output": network.module(*arguments).numpy()}
    torch.onnx.export(
        network.module,
        arguments,
        destination,
        input_names=list(network.inputs),
        output_names=list(expected),
        dynamic_axes=dict.fromkeys(network.inputs, network.free_axes) if network.free_axes else None,
        dynamo=model.source is Source.DYNAMO,
        verbose=False,
    )

    inputs = {name: value.numpy() for name, value in network.inputs.items()}
    (output,) = onnxruntime.InferenceSession(destination).run(None, inputs)
    error = tensors.relative_error({"output": output}, expected)
    if error >= tensors.TOLERANCE:
        sys.exit(f"error: the export of {model.name} differs from PyTorch by {error:.1e}")
    print(f"  it differs from PyTorch by {error:.1e}", file=sys.stderr)
    return inputs


def from_hub(model: Model, destination: Path) -> Tensors:
    """Downloads a BERT-style model and returns inputs for it."""
    shutil.copyfile(huggingface_hub.hf_hub_download(model.origin, "onnx/model.onnx"), destination)
    inputs = networks.tokens(model.batch, length=128, vocabulary=30522)
    inputs["token_type_ids"] = torch.zeros_like(inputs["input_ids"])
    return {name: value.numpy() for name, value in inputs.items()}


def llama_in_four_bits(model: Model, destination: Path) -> Tensors:
    """Exports two layers, and returns a prompt of 4,000 tokens with empty caches."""
    llama = transformers.AutoModel.from_pretrained(model.origin, num_hidden_layers=2, dtype=torch.float32)
    graph = in_four_bits(contrib_llama(llama.requires_grad_(False)), accuracy_level=0)
    onnx.save(graph, destination)
    config = llama.config
    ids = torch.randint(config.vocab_size, (model.batch, 4000))
    empty = torch.zeros(model.batch, config.num_key_value_heads, 0, config.head_dim)
    inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    inputs |= {port.name: empty for port in graph.graph.input if port.name.startswith(PAST)}
    return {name: value.numpy() for name, value in inputs.items()}


def export(model: Model) -> None:
    print(f"Exporting {model.name} to {model.folder}", file=sys.stderr)
    torch.manual_seed(0)
    obtain = {Source.HUB: from_hub, Source.LLAMA_INT4: llama_in_four_bits}.get(model.source, from_pytorch)
    with staged(model.folder) as folder:
        tensors.save(folder / model.inputs.name, obtain(model, folder / model.onnx.name))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for selected in select(sys.argv[1:]):
        export(selected)
