"""The pretrained models, and where they and their samples are kept."""

from dataclasses import dataclass
from pathlib import Path

from ..catalog import CACHE, SMOLLM2

CALIBRATION_SAMPLES = 64
UNSEEN_SAMPLES = 32


@dataclass(frozen=True)
class Subject:
    name: str
    repository: str

    @property
    def folder(self) -> Path:
        return CACHE / "quantize" / self.name

    @property
    def onnx(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def calibration(self) -> Path:
        """A folder with a file for each sample."""
        return self.folder / "calibration"

    @property
    def unseen(self) -> Path:
        """The same, from other pictures, pages or recordings."""
        return self.folder / "unseen"

    @property
    def unseen_files(self) -> list[Path]:
        return sorted(self.unseen.iterdir())


ENCODERS = [
    Subject("resnet50", "timm/resnet50.a1_in1k"),
    Subject("vit-b16", "google/vit-base-patch16-224"),
    Subject("minilm", "sentence-transformers/all-MiniLM-L6-v2"),
    Subject("bert-base", "google-bert/bert-base-uncased"),
    Subject("whisper-tiny", "openai/whisper-tiny"),
]
DECODERS = [Subject("smollm2", SMOLLM2), Subject("gpt2", "openai-community/gpt2")]
SUBJECTS = {subject.name: subject for subject in ENCODERS + DECODERS}
