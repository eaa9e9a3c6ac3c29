"""ONNX Runtime's quantizer, with the settings of the benchmark."""

from collections.abc import Sequence
from pathlib import Path

from onnxruntime import quantization

from ..tensors import Tensors


class Calibration:
    def __init__(self, samples: Sequence[Tensors]) -> None:
        self.samples = iter(samples)

    def get_next(self) -> Tensors | None:
        return next(self.samples, None)


def quantize(source: Path, destination: Path, calibration: Sequence[Tensors], reduces_range: bool) -> None:
    """Unsigned activations and signed weights are what ONNX Runtime runs fastest on x86-64."""
    weights = {
        "weight_type": quantization.QuantType.QInt8,
        "per_channel": True,
        "reduce_range": reduces_range,
    }
    if calibration:
        activations = {"activation_type": quantization.QuantType.QUInt8}
        quantization.quantize_static(source, destination, Calibration(calibration), **weights, **activations)
    else:
        quantization.quantize_dynamic(source, destination, **weights)
