"""Fills the model cache: `python -m bench.int8.export MODEL...`."""

import logging
import sys
import tempfile
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import onnxruntime
import timm
import torch
import torchvision
import transformers
from onnxruntime import quantization
from sklearn.datasets import load_sample_images
from torch import Tensor, nn
from torchvision.transforms import v2

from .. import tensors
from ..catalog import staged
from ..networks import MaskedText, randomised
from ..tensors import Tensors
from .models import MODELS, Quantized
from .quantizer import quantize

SAMPLES = 16  # to measure errors on; as many again calibrate
TOKENS = 128


@dataclass(frozen=True)
class Subject:
    module: nn.Module
    samples: list[dict[str, Tensor]]
    calibration: list[dict[str, Tensor]]  # none if the activations are quantized dynamically


def photographs() -> list[dict[str, Tensor]]:
    """Random crops of the pictures that come with scikit-learn."""
    pictures = load_sample_images().images
    crop = v2.Compose(
        [
            v2.ToImage(),
            v2.RandomResizedCrop(224),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD),
        ]
    )
    return [{"image": crop(pictures[n % len(pictures)].copy())[None]} for n in range(SAMPLES)]


def resnet50() -> Subject:
    return Subject(timm.create_model("resnet50.a1_in1k", pretrained=True), photographs(), photographs())


def mobilenetv2() -> Subject:
    """With random weights, and batch norms that describe the photographs."""
    calibration = photographs()
    module = randomised(torchvision.models.mobilenet_v2(), calibration[0]).module
    with torch.no_grad():
        module.train()(torch.cat([sample["image"] for sample in calibration]))
    return Subject(module, photographs(), calibration)


def encoder(repository: str) -> Subject:
    """Its samples are pages of Python's manual."""
    tokenize = transformers.AutoTokenizer.from_pretrained(repository)
    pages = [page for _, page in sorted(topics.items()) if len(page.split()) > TOKENS][:SAMPLES]
    options = {"max_length": TOKENS, "truncation": True, "return_token_type_ids": False}
    samples = [dict(tokenize(page, return_tensors="pt", **options)) for page in pages]
    module = transformers.AutoModel.from_pretrained(repository, add_pooling_layer=False)
    return Subject(MaskedText(module), samples, [])


SUBJECTS: dict[str, Callable[[], Subject]] = {
    "resnet50": resnet50,
    "mobilenetv2": mobilenetv2,
    "minilm": partial(encoder, "sentence-transformers/all-MiniLM-L6-v2"),
    "bert-base": partial(encoder, "google-bert/bert-base-uncased"),
}


def as_arrays(samples: Sequence[dict[str, Tensor]]) -> list[Tensors]:
    return [{name: value.numpy() for name, value in sample.items()} for sample in samples]


def export(origin: str, models: Sequence[Quantized], scratch: Path) -> None:
    torch.manual_seed(0)
    subject = SUBJECTS[origin]()
    exported, prepared = scratch / "exported.onnx", scratch / "prepared.onnx"
    first = subject.samples[0]
    names = {"input_names": list(first), "output_names": ["output"]}
    torch.onnx.export(subject.module.eval(), tuple(first.values()), exported, dynamo=False, **names)
    quantization.quant_pre_process(exported, prepared, skip_symbolic_shape=True)

    samples = as_arrays(subject.samples)
    session = onnxruntime.InferenceSession(exported)
    outputs = np.stack([session.run(None, sample)[0] for sample in samples])
    for model in models:
        print(f"Quantizing {model.name} into {model.folder}", file=sys.stderr)
        with staged(model.folder) as folder:
            quantize(prepared, folder / model.onnx.name, as_arrays(subject.calibration), model.reduces_range)
            tensors.save(folder / model.inputs.name, samples[0])
            stacked = {name: np.stack([sample[name] for sample in samples]) for name in first}
            tensors.save(folder / model.samples.name, stacked)
            tensors.save(folder / model.float_outputs.name, {"output": outputs})


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    logging.getLogger().setLevel(logging.ERROR)
    selected = sorted((MODELS[name] for name in sys.argv[1:]), key=lambda model: model.origin, reverse=True)
    for shared_origin, group in groupby(selected, lambda model: model.origin):
        with tempfile.TemporaryDirectory(prefix="ingot-benchmark-") as temporary:
            export(shared_origin, list(group), Path(temporary))
