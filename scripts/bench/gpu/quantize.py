"""`python -m bench.gpu.quantize FROM.onnx TO.onnx` quantizes an export as `scripts/benchmark int8` does."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from onnxruntime import quantization

from .. import tensors
from ..int8.quantizer import quantize
from ..tensors import Tensors

SAMPLES = 4


def shuffles(inputs: Tensors, seed: int) -> list[Tensors]:
    """More inputs of the same kind, since the suite's are random."""
    numbers = np.random.default_rng(seed)
    return [{name: numbers.permuted(array) for name, array in inputs.items()} for _ in range(SAMPLES)]


def quantize_export(source: Path, destination: Path) -> None:
    """Models of images are calibrated, and those of text are quantized dynamically."""
    inputs = tensors.load(source.with_name("inputs.npz"))
    with tempfile.TemporaryDirectory(dir=source.parent) as scratch:
        prepared = Path(scratch) / "prepared.onnx"
        quantization.quant_pre_process(source, prepared, skip_symbolic_shape=True)
        quantize(prepared, destination, shuffles(inputs, 0) if "image" in inputs else [], reduces_range=False)


if __name__ == "__main__":
    quantize_export(Path(sys.argv[1]), Path(sys.argv[2]))
