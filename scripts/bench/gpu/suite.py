"""The suite in plain PyTorch, for machines that have neither torchvision nor `transformers`."""

from collections.abc import Callable

import torch
from torch import nn

from ..networks import Network, lstm, mlp, randomised, tokens
from .convnets import efficientnet_b0, mobilenet_v2, resnet
from .encoders import Bert, Gpt2, VisionTransformer, WhisperEncoder


def vision(module: nn.Module, batch: int) -> Network:
    return randomised(module, {"image": torch.randn(batch, 3, 224, 224)})


def text(module: Bert | Gpt2, batch: int) -> Network:
    return randomised(module, tokens(batch, 128, module.VOCABULARY))


# Each takes the batch size.
BUILDERS: dict[str, Callable[[int], Network]] = {
    "resnet18": lambda batch: vision(resnet([2, 2, 2, 2], bottleneck=False), batch),
    "resnet50": lambda batch: vision(resnet([3, 4, 6, 3], bottleneck=True), batch),
    "mobilenetv2": lambda batch: vision(mobilenet_v2(), batch),
    "efficientnet-b0": lambda batch: vision(efficientnet_b0(), batch),
    "vit-b16": lambda batch: vision(VisionTransformer(), batch),
    "minilm": lambda batch: text(Bert(depth=6, width=384), batch),
    "bert-base": lambda batch: text(Bert(depth=12, width=768), batch),
    "gpt2": lambda batch: text(Gpt2(), batch),
    "whisper-tiny": lambda batch: randomised(WhisperEncoder(), {"features": torch.randn(batch, 80, 3000)}),
    "lstm": lstm,
    "mlp": mlp,
}


def batch_axis(model: str) -> int:
    """Of every input, and of the output."""
    return 1 if model == "lstm" else 0


def first_samples(network: Network, model: str, batch: int) -> list[torch.Tensor]:
    return [tensor.narrow(batch_axis(model), 0, batch).contiguous() for tensor in network.inputs.values()]
