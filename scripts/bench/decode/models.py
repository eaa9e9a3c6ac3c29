"""The decoders, each in float32 and in 4 bits, and where their exports are kept."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from ..catalog import CACHE, SMOLLM2

# Every export names its caches like this.
PAST = "past_key_values."
PRESENT = "present."

SHORT_DEPTH = 128  # a depth is the length of a prompt
STEPS = 128  # tokens that follow it one by one


@dataclass(frozen=True)
class Passage:
    """A prompt and the tokens after it, with PyTorch's logits after the prompt and after each of those."""

    repository: str
    depth: int

    @property
    def folder(self) -> Path:
        return CACHE / "decode" / "passages" / f"{Path(self.repository).name}-{self.depth}"

    @property
    def tensors(self) -> Path:
        return self.folder / "passage.npz"


@dataclass(frozen=True)
class Decoder:
    family: str
    repository: str
    context: int  # the most tokens that it takes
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
    def gguf(self) -> Path | None:
        """The model that llama.cpp races this one with, in Q4_0."""
        has_match = self.repository == SMOLLM2 and self.accuracy_level is not None
        return CACHE / "decode" / "smollm2-q4_0" / "model.gguf" if has_match else None

    def depths_among(self, depths: Iterable[int]) -> list[int]:
        return [depth for depth in depths if depth + STEPS <= self.context]


def missing_files(decoder: Decoder, depths: Iterable[int]) -> dict[Path, Decoder | Passage]:
    """Each with what it is exported from, and after the files that its export reads."""
    passages = (Passage(decoder.repository, depth) for depth in decoder.depths_among([SHORT_DEPTH, *depths]))
    files: dict[Path, Decoder | Passage] = {passage.tensors: passage for passage in passages}
    files |= {decoder.in_float32.onnx: decoder.in_float32, decoder.onnx: decoder}
    if decoder.gguf:
        files[decoder.gguf] = decoder
    return {path: source for path, source in files.items() if not path.exists()}


FAMILIES = [
    Decoder("gpt2", "openai-community/gpt2", 1024),
    Decoder("smollm2", SMOLLM2, 8192),
    Decoder("smollm2-gqa", SMOLLM2, 8192, has_contrib_operators=True),
]
DECODERS = {
    decoder.name: decoder
    for family in FAMILIES
    for decoder in (replace(family, accuracy_level=level) for level in (None, 0, 4))
}
