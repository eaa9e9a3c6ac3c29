"""Fills the cache of real models: `python -m bench.real.export MODEL...`."""

import logging
import shutil
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from importlib import resources
from pathlib import Path

import huggingface_hub
import numpy as np
import onnx
import torch
import torchvision
import transformers
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from .. import architectures, catalog, networks, tensors
from ..catalog import Source
from ..tensors import Tensors
from .models import FREE_SUITE, folder_of

# Each function below writes a model to the path, and returns sets of inputs. The first set is the one timed.
Exporter = Callable[[Path], Sequence[Tensors]]


def arrays(inputs: dict[str, Tensor]) -> Tensors:
    return {name: value.numpy() for name, value in inputs.items()}


def free_axes(model: str, input_name: str) -> dict[int, tuple[str, tuple[int, int, int]]]:
    """For each axis that the architecture lets vary, its name and three sizes."""
    batch = ("batch", (1, 3, 2))
    if input_name == "image" and model != "vit-b16":
        return {0: batch, 2: ("height", (224, 65, 199)), 3: ("width", (224, 96, 233))}
    if input_name in ("input_ids", "attention_mask"):
        return {0: batch, 1: ("sequence", (128, 17, 201))}
    if input_name == "steps":
        return {0: ("length", (64, 1, 37)), 1: batch}
    return {0: batch}


def with_free_shapes(model: catalog.Model, path: Path) -> Sequence[Tensors]:
    network = architectures.BUILDERS[model.origin](2)  # the newer exporter would fix a batch of 1
    axes = {name: free_axes(model.name, name) for name in network.inputs}
    names = {name: {axis: title for axis, (title, _) in free.items()} for name, free in axes.items()}
    dynamo = model.source is Source.DYNAMO
    torch.onnx.export(
        network.module,
        tuple(network.inputs.values()),
        path,
        input_names=list(network.inputs),
        output_names=["output"],
        dynamic_shapes=tuple(names.values()) if dynamo else None,
        dynamic_axes=None if dynamo else names,
        dynamo=dynamo,
        verbose=False,
    )

    def inputs(trial: int) -> Tensors:
        name, example = next(iter(network.inputs.items()))
        shape = [axes[name][i][1][trial] if i in axes[name] else size for i, size in enumerate(example.shape)]
        if name == "input_ids":
            return arrays(networks.tokens(shape[0], shape[1], vocabulary=30000))
        return arrays({name: torch.randn(shape)})

    return [inputs(trial) for trial in range(3)]


def published_minilm(path: Path) -> Sequence[Tensors]:
    shutil.copyfile(huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)
    texts = [networks.tokens(batch, length, 30522) for batch, length in [(1, 128), (5, 9), (2, 301)]]
    return [arrays(text | {"token_type_ids": torch.zeros_like(text["input_ids"])}) for text in texts]


class CachedDecoder(nn.Module):
    """Takes and gives a language model's key-value cache as a flat list of tensors."""

    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, ids: Tensor, mask: Tensor, positions: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        cache = transformers.DynamicCache(list(zip(past[::2], past[1::2], strict=True)))
        # `transformers` would build this with vmap, which the exporter cannot trace.
        visible = (torch.arange(mask.shape[1]) <= positions[:, None, :, None]) & mask[:, None, None].bool()
        bias = torch.where(visible, 0.0, torch.finfo(torch.float32).min)
        result = self.inner(input_ids=ids, attention_mask=bias, position_ids=positions, past_key_values=cache)
        return result.logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


def gpt2_with_cache(path: Path) -> Sequence[Tensors]:
    gpt2 = transformers.GPT2LMHeadModel.from_pretrained("openai-community/gpt2").eval()
    parts = [f"{layer}.{part}" for layer in range(gpt2.config.n_layer) for part in ("key", "value")]

    def inputs(batch: int, past: int, length: int) -> dict[str, Tensor]:
        return {
            "input_ids": torch.randint(gpt2.config.vocab_size, (batch, length)),
            "attention_mask": torch.ones(batch, past + length, dtype=torch.long),
            "position_ids": torch.arange(past, past + length).repeat(batch, 1),
        } | {f"past.{part}": torch.randn(batch, gpt2.config.n_head, past, 64) for part in parts}

    example = inputs(2, 3, 5)
    torch.onnx.export(
        CachedDecoder(gpt2).eval(),
        tuple(example.values()),
        path,
        input_names=list(example),
        output_names=["logits", *(f"present.{part}" for part in parts)],
        dynamic_axes={
            "input_ids": {0: "batch", 1: "sequence"},
            "attention_mask": {0: "batch", 1: "total"},
            "position_ids": {0: "batch", 1: "sequence"},
        }
        | {f"past.{part}": {0: "batch", 2: "past"} for part in parts},
        dynamo=False,
    )
    prompt = torch.tensor(
        [[464, 1266, 835, 284, 2193, 257, 3303, 318]]
    )  # The best way to learn a language is
    return [
        arrays(inputs(1, 64, 1)),
        arrays(inputs(3, 11, 7)),
        arrays(inputs(1, 0, 8) | {"input_ids": prompt}),
    ]


def silero_vad(path: Path) -> Sequence[Tensors]:
    path.write_bytes((resources.files("silero_vad") / "data" / "silero_vad.onnx").read_bytes())
    return [
        arrays(
            {"input": torch.randn(n, size) / 4, "state": torch.randn(2, n, 128) / 4, "sr": torch.tensor(rate)}
        )
        for n, size, rate in [(1, 576, 16000), (3, 288, 8000), (7, 576, 16000)]
    ]


def ssdlite(path: Path) -> Sequence[Tensors]:
    detector = torchvision.models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None).eval()
    with torch.no_grad():
        # Untrained, every box scores alike, and rounding would decide which of them survive.
        for level in detector.head.classification_head.module_list:
            nn.init.normal_(level[-1].weight, std=0.1)
        for norm in detector.modules():
            if isinstance(norm, nn.BatchNorm2d):
                norm.momentum = 1.0
                norm.train()
        detector([picture(320, 320) for _ in range(8)])
    detector.eval().detections_per_img = 20
    torch.onnx.export(
        detector,
        ([picture(240, 300)],),
        path,
        input_names=["image"],
        output_names=["boxes", "scores", "labels"],
        dynamic_axes={"image": {1: "height", 2: "width"}},
        dynamo=False,
    )
    return [arrays({"image": picture(*size)}) for size in [(320, 320), (480, 640), (97, 211)]]


def picture(height: int, width: int) -> Tensor:
    """Blotches, which unlike white noise look the same at any size."""
    return nn.functional.interpolate(torch.rand(1, 3, 12, 12), (height, width), mode="bilinear")[0]


def piper(path: Path) -> Sequence[Tensors]:
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    shutil.copyfile(huggingface_hub.hf_hub_download("rhasspy/piper-voices", voice), path)
    no_noise = torch.tensor([0.0, 1.0, 0.0])  # the scales of noise, length and duration noise
    return [
        arrays(
            {"input": torch.randint(3, 130, (1, n)), "input_lengths": torch.tensor([n]), "scales": no_noise}
        )
        for n in (60, 3, 131)
    ]


def string_embedding(path: Path) -> Sequence[Tensors]:
    words = [f"wörd{number}" for number in range(50_000)]
    graph = helper.make_graph(
        [
            helper.make_node(
                "CategoryMapper",
                ["words"],
                ["ids"],
                domain="ai.onnx.ml",
                cats_strings=words,
                cats_int64s=range(len(words)),
                default_int64=len(words),
            ),
            helper.make_node("Gather", ["table", "ids"], ["vectors"]),
            helper.make_node("ReduceMean", ["vectors"], ["embedding"], axes=[1], keepdims=0),
        ],
        "string_embedding",
        [helper.make_tensor_value_info("words", TensorProto.STRING, ["batch", "length"])],
        [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, ["batch", 64])],
        [numpy_helper.from_array(torch.randn(len(words) + 1, 64).numpy(), "table")],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 2)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    spoken = np.array(words + ["unknown"] * 5000)
    return [
        {"words": np.random.default_rng(0).choice(spoken, shape)} for shape in [(32, 50), (1, 1), (7, 333)]
    ]


EXPORTERS: dict[str, Exporter] = {
    "minilm-xenova": published_minilm,
    "gpt2-cache": gpt2_with_cache,
    "silero-vad": silero_vad,
    "ssdlite": ssdlite,
    "piper": piper,
    "string-embedding": string_embedding,
} | {name: partial(with_free_shapes, model) for name, model in FREE_SUITE.items()}


def export(name: str) -> None:
    print(f"Exporting {name} to {folder_of(name)}", file=sys.stderr)
    torch.manual_seed(0)
    with catalog.staged(folder_of(name)) as folder:
        for trial, inputs in enumerate(EXPORTERS[name](folder / "model.onnx")):
            tensors.save(folder / f"inputs{trial}.npz", inputs)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    for selected in sys.argv[1:]:
        export(selected)
