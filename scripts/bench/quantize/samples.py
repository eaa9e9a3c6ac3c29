"""Real inputs: those to calibrate with, and unseen ones that share no source with them."""

from collections.abc import Callable, Sequence
from importlib import resources
from itertools import cycle, islice
from pathlib import Path
from pydoc_data.topics import topics
from typing import TypeVar

import numpy as np
import scipy.io.wavfile
import scipy.signal
import torch
import transformers
from PIL import Image
from sklearn.datasets import load_sample_images
from torchvision.transforms import v2

from ..tensors import Tensors
from .models import CALIBRATION_SAMPLES, UNSEEN_SAMPLES

Source = TypeVar("Source")
Samples = tuple[list[Tensors], list[Tensors]]

TOKENS = 128
PHOTOGRAPHS = ["astronaut.png", "brick.png", "chelsea.png", "camera.png", "coffee.png", "motorcycle_left.png"]
PHOTOGRAPHS += [
    "coins.png",
    "ihc.png",
    "hubble_deep_field.jpg",
    "grass.png",
    "retina.jpg",
    "rocket.jpg",
    "page.png",
]
QUOTATIONS = Path("/usr/share/games/fortunes")
RECORDINGS = Path("/usr/share/asterisk/sounds/en_US_f_Allison")


def drawn(sources: Sequence[Source], sample_of: Callable[[Source], Tensors]) -> Samples:
    """Every third source is kept for the unseen samples."""
    seen = [source for number, source in enumerate(sources) if number % 3 != 2]
    return (
        [sample_of(source) for source in islice(cycle(seen), CALIBRATION_SAMPLES)],
        [sample_of(source) for source in islice(cycle(sources[2::3]), UNSEEN_SAMPLES)],
    )


def crops(mean: Sequence[float], deviation: Sequence[float]) -> Samples:
    """Of the photographs that come with scikit-image and scikit-learn."""
    paths = [str(resources.files("skimage.data") / name) for name in PHOTOGRAPHS]
    pictures = [Image.open(path).convert("RGB") for path in [*paths, *load_sample_images().filenames]]
    steps = [v2.ToImage(), v2.RandomResizedCrop(224), v2.ToDtype(torch.float32, scale=True)]
    crop = v2.Compose([*steps, v2.Normalize(mean, deviation)])
    return drawn(pictures, lambda picture: {"image": crop(picture)[None].numpy()})


def manual() -> str:
    """Python's, with each paragraph once."""
    return " ".join(dict.fromkeys(" ".join(topics.values()).split("\n\n")))


def quotations() -> str:
    """A language model finds these much harder to predict."""
    return "".join((QUOTATIONS / name).read_text() for name in ("literature", "science")).replace("%\n", "")


def passages(repository: str, source: str) -> Samples:
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    words = source.split()
    stride = len(words) // (CALIBRATION_SAMPLES + UNSEEN_SAMPLES)
    texts = [" ".join(words[start : start + stride]) for start in range(0, len(words) - stride, stride)]
    options = {"max_length": TOKENS, "truncation": True, "return_token_type_ids": False}
    return drawn(texts, lambda text: dict(tokenizer(text, return_tensors="np", **options)))


def speech(repository: str) -> Samples:
    """Asterisk's spoken prompts, three in a row."""
    extract = transformers.AutoFeatureExtractor.from_pretrained(repository)
    paths = sorted(RECORDINGS.glob("*.wav"))

    def features(first: int) -> Tensors:
        sound = np.concatenate([scipy.io.wavfile.read(path)[1] for path in paths[first : first + 3]])
        resampled = scipy.signal.resample_poly(sound / 2**15, 2, 1)
        return {"features": extract(resampled, sampling_rate=16000, return_tensors="np").input_features}

    return drawn(range(0, len(paths) - 3, 3), features)
