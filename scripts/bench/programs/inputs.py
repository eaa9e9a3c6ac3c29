"""Fills the cache of the programs' inputs: `python -m bench.programs.inputs PROGRAM...`."""

import logging
import random
import shutil
import sys
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import huggingface_hub
import numpy as np
import scipy.signal
from numpy.typing import NDArray
from optimum.exporters.onnx import main_export
from piper import PiperVoice, SynthesisConfig

from .. import catalog
from ..__main__ import export_missing
from . import documents
from .catalog import PROGRAMS
from .documents import SENTENCES

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SAMPLE_RATE = 16000


def download_voice() -> Path:
    huggingface_hub.hf_hub_download("rhasspy/piper-voices", f"{VOICE}.json")
    return Path(huggingface_hub.hf_hub_download("rhasspy/piper-voices", VOICE))


def record(sentences: Iterable[str]) -> NDArray[np.float32]:
    """Piper's speech, with pauses and a little hiss."""
    voice, rng = PiperVoice.load(download_voice()), np.random.default_rng(0)
    parts = []
    for chunk in voice.synthesize(" ".join(sentences), SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0)):
        parts.append(scipy.signal.resample_poly(chunk.audio_float_array, SAMPLE_RATE, chunk.sample_rate))
        parts.append(np.zeros(rng.integers(SAMPLE_RATE // 4, SAMPLE_RATE)))
    speech = np.concatenate(parts)
    return (speech / 2 + rng.normal(0, 0.003, speech.shape)).astype(np.float32)


def silero_vad(folder: Path) -> None:
    np.save(folder / "recording.npy", record(SENTENCES))


def piper(folder: Path) -> None:
    voice = download_voice()
    shutil.copyfile(voice, folder / "voice.onnx")
    shutil.copyfile(f"{voice}.json", folder / "voice.onnx.json")
    (folder / "text.txt").write_text(" ".join(SENTENCES[:8]))


def minilm(folder: Path) -> None:
    main_export(
        "sentence-transformers/all-MiniLM-L6-v2", folder, "feature-extraction", library_name="transformers"
    )
    rng = random.Random(0)
    (folder / "corpus.txt").write_text("\n".join(documents.paragraph(rng, 6) for _ in range(128)))
    (folder / "queries.txt").write_text("\n".join(documents.paragraph(rng, 1) for _ in range(64)))


def whisper(folder: Path) -> None:
    main_export("openai/whisper-tiny", folder, "automatic-speech-recognition-with-past", do_validation=False)
    for number in range(3):
        np.save(folder / f"{number}.npy", record(SENTENCES[4 * number : 4 * number + 4]))


def mlp(folder: Path) -> None:
    model = catalog.MODELS["mlp"]
    export_missing([model])
    shutil.copytree(model.folder, folder, dirs_exist_ok=True)


WRITERS: dict[str, Callable[[Path], None]] = {
    "rapidocr": partial(documents.write_pages, sizes=[(850, 1100), (640, 360)]),
    "magika": partial(documents.write_files, of_each_kind=25),
    "silero-vad": silero_vad,
    "piper": piper,
    "optimum-minilm": minilm,
    "optimum-whisper": whisper,
    "mlp": mlp,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for name in sys.argv[1:]:
        print(f"Writing the inputs of {name} to {PROGRAMS[name].inputs}", file=sys.stderr)
        with catalog.staged(PROGRAMS[name].inputs) as staging:
            WRITERS[name](staging)
