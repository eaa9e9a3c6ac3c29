"""The pretrained pipelines, and where their files are kept."""

from dataclasses import dataclass
from pathlib import Path

from ..catalog import CACHE

ENCODER, FIRST_STEP, LATER_STEP = ENTRIES = "encoder_model", "decoder_model", "decoder_with_past_model"
MERGED = "decoder_model_merged"
MOST_TOKENS = 200
RECORDINGS = Path("/usr/share/asterisk/sounds/en_US_f_Allison")


@dataclass(frozen=True)
class Pipeline:
    name: str
    repository: str
    task: str
    prompt: tuple[int, ...]
    end_token: int

    @property
    def folder(self) -> Path:
        return CACHE / "pipelines" / self.name

    def onnx(self, entry: str) -> Path:
        return self.folder / f"{entry}.onnx"

    @property
    def inputs(self) -> Path:
        """The encoder's."""
        return self.folder / "inputs.npz"

    @property
    def converted(self) -> Path:
        """For CTranslate2."""
        return self.folder / "ctranslate2"


# Whisper's prompt asks for English, transcribed without timestamps.
WHISPER = Pipeline(
    "whisper-tiny",
    "openai/whisper-tiny",
    "automatic-speech-recognition-with-past",
    (50258, 50259, 50359, 50363),
    50257,
)
T5 = Pipeline("t5-small", "google-t5/t5-small", "text2text-generation-with-past", (0,), 1)
PIPELINES = {pipeline.name: pipeline for pipeline in (WHISPER, T5)}
