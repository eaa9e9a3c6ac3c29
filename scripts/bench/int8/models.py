"""The quantized models, and where their files are kept."""

from dataclasses import dataclass
from pathlib import Path

from ..catalog import Model, Source

WORST_ERROR_RATIO = 1.2  # of Ingot's error against the float model to the peer's


@dataclass(frozen=True)
class Quantized(Model):
    # Weights of 7 bits, which ONNX Runtime advises for CPUs on which its sums can saturate.
    reduces_range: bool = False

    @property
    def samples(self) -> Path:
        """Inputs that calibration has not seen, stacked along a new first axis."""
        return self.folder / "samples.npz"

    @property
    def float_outputs(self) -> Path:
        """What the float model makes of the samples."""
        return self.folder / "float_outputs.npz"


ORIGINS = ["resnet50", "mobilenetv2", "minilm", "bert-base"]

FULL_RANGE = [Quantized(f"{origin}-int8", Source.TORCHSCRIPT, origin) for origin in ORIGINS]
REDUCED_RANGE = [
    Quantized(f"{origin}-int7", Source.TORCHSCRIPT, origin, reduces_range=True) for origin in ORIGINS
]

MODELS = {model.name: model for model in FULL_RANGE + REDUCED_RANGE}
