"""Fills the model cache: `python -m bench.quantize.export MODEL...`."""

import logging
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import timm
import torch
import transformers
from torch import nn

from .. import tensors
from ..catalog import staged
from ..decode.export import from_pytorch, pretrained
from ..decode.models import PAST
from ..networks import FirstOutput, MaskedText
from ..tensors import Tensors
from . import samples
from .models import SUBJECTS, Subject
from .samples import Samples


def traced(module: nn.Module, drawn: Samples, path: Path) -> Samples:
    example = {name: torch.from_numpy(array) for name, array in drawn[0][0].items()}
    names = {"input_names": list(example), "output_names": ["output"]}
    torch.onnx.export(module.eval(), tuple(example.values()), path, dynamo=False, **names)
    return drawn


def resnet(repository: str, path: Path) -> Samples:
    crops = samples.crops(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
    return traced(timm.create_model(f"hf-hub:{repository}", pretrained=True), crops, path)


def vision_transformer(repository: str, path: Path) -> Samples:
    module = transformers.AutoModelForImageClassification.from_pretrained(repository)
    return traced(FirstOutput(module), samples.crops([0.5] * 3, [0.5] * 3), path)


def text_encoder(repository: str, path: Path) -> Samples:
    module = transformers.AutoModel.from_pretrained(repository, add_pooling_layer=False)
    return traced(MaskedText(module), samples.passages(repository, samples.manual()), path)


def speech_encoder(repository: str, path: Path) -> Samples:
    module = transformers.AutoModel.from_pretrained(repository).get_encoder()
    return traced(FirstOutput(module), samples.speech(repository), path)


def decoder(repository: str, path: Path) -> Samples:
    """A sample is a prompt, with empty caches."""
    from_pytorch(pretrained(repository), path)
    caches = {
        port.name: np.zeros(
            [1, *(size.dim_value for size in port.type.tensor_type.shape.dim[1:])], np.float32
        )
        for port in onnx.load(path).graph.input
        if port.name.startswith(PAST)
    }

    def prompts(texts: list[Tensors]) -> list[Tensors]:
        return [{**text, "position_ids": np.arange(text["input_ids"].size)[None], **caches} for text in texts]

    calibration, unseen = samples.passages(repository, samples.quotations())
    return prompts(calibration), prompts(unseen)


EXPORTERS: dict[str, Callable[[str, Path], Samples]] = {
    "resnet50": resnet,
    "vit-b16": vision_transformer,
    "minilm": text_encoder,
    "bert-base": text_encoder,
    "whisper-tiny": speech_encoder,
    "smollm2": decoder,
    "gpt2": decoder,
}


def export(subject: Subject) -> None:
    print(f"Exporting {subject.name} into {subject.folder}", file=sys.stderr)
    torch.manual_seed(0)
    with staged(subject.folder) as folder:
        drawn = EXPORTERS[subject.name](subject.repository, folder / subject.onnx.name)
        for place, group in zip([subject.calibration, subject.unseen], drawn, strict=True):
            (folder / place.name).mkdir(exist_ok=True)
            for number, sample in enumerate(group):
                tensors.save(folder / place.name / f"{number:02}.npz", sample)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for name in sys.argv[1:]:
        export(SUBJECTS[name])
