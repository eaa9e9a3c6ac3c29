"""`python -m bench.gpu.export MODEL BATCH FOLDER` writes network.pt, inputs.npz and float32.onnx."""

import sys
import warnings
from pathlib import Path

import torch

from .. import tensors
from . import suite


def export(model: str, largest_batch: int, folder: Path) -> None:
    torch.manual_seed(0)
    network = suite.BUILDERS[model](largest_batch)
    torch.save(network, folder / "network.pt")
    first = suite.first_samples(network, model, 1)
    tensors.save(
        folder / "inputs.npz", {name: x.numpy() for name, x in zip(network.inputs, first, strict=True)}
    )
    with torch.no_grad():
        torch.onnx.export(
            network.module,
            tuple(first),
            str(folder / "float32.onnx"),
            input_names=list(network.inputs),
            output_names=["output"],
            dynamic_axes={name: {suite.batch_axis(model): "batch"} for name in network.inputs},
            opset_version=20,
            dynamo=False,  # the newer exporter needs onnxscript, and takes several times as long
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    export(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
