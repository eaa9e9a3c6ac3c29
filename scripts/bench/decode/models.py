"""The decoders, each in float32 and in 4 bits, and where their exports are kept."""

from dataclasses import dataclass, replace
from pathlib import Path

from ..catalog import CACHE, SMOLLM2

# Every export names its caches like this.
PAST = "past_key_values."
PRESENT = "present."

TEXT_TOKENS = 256
PROMPT_TOKENS = 128


@dataclass(frozen=True)
class Decoder:
    family: str
    repository: str
    has_contrib_operators: bool = False  # GroupQueryAttention, where PyTorch would spell attention out
    # Of MatMulNBits, or None for float32. At 0 it computes in float32; 4 allows it 8-bit activations.
    accuracy_level: int | None = None

    @property
    def name(self) -> str:
        return self.family + {None: "", 0: "-int4", 4: "-int4-level4"}[self.accuracy_level]

    @property
    def in_float32(self) -> "Decoder":
        return replace(self, accuracy_level=None)

    @property
    def folder(self) -> Path:
        return CACHE / "decode" / self.name

    @property
    def onnx(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def text(self) -> Path:
        """The tokens of a passage, as int64."""
        return self.in_float32.folder / "text.npy"

    @property
    def logits(self) -> Path:
        """PyTorch's, after the prompt and after each further token."""
        return self.in_float32.folder / "logits.npy"


FAMILIES = [
    Decoder("gpt2", "openai-community/gpt2"),
    Decoder("smollm2", SMOLLM2),
    Decoder("smollm2-gqa", SMOLLM2, has_contrib_operators=True),
]
DECODERS = {
    decoder.name: decoder
    for family in FAMILIES
    for decoder in (replace(family, accuracy_level=level) for level in (None, 0, 4))
}
