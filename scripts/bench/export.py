"""Fills the model cache: `python -m bench.export MODEL...`."""

import logging
import shutil
import sys
import warnings
from pathlib import Path

import huggingface_hub
import onnxruntime
import torch

from . import architectures, networks, tensors
from .catalog import Model, Source, select, staged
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


def export(model: Model) -> None:
    print(f"Exporting {model.name} to {model.folder}", file=sys.stderr)
    torch.manual_seed(0)
    obtain = from_hub if model.source is Source.HUB else from_pytorch
    with staged(model.folder) as folder:
        tensors.save(folder / model.inputs.name, obtain(model, folder / model.onnx.name))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    for selected in select(sys.argv[1:]):
        export(selected)
