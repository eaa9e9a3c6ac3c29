"""The benchmark's networks in PyTorch, each with a random input."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import timm
import torch
import torchvision
import transformers
from torch import Tensor, nn

from . import field
from .networks import FirstOutput, MaskedText, Network, lstm, mlp, randomised, tokens


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...], classes: int) -> None:
        super().__init__()
        rising = list(pairwise(reversed(widths)))
        self.stem = self.stage(3, widths[0])
        self.down = nn.ModuleList(self.stage(narrow, wide) for narrow, wide in pairwise(widths))
        self.grow = nn.ModuleList(nn.ConvTranspose2d(wide, narrow, 2, stride=2) for wide, narrow in rising)
        self.up = nn.ModuleList(self.stage(2 * narrow, narrow) for _, narrow in rising)
        self.head = nn.Conv2d(widths[0], classes, 1)

    @staticmethod
    def stage(channels: int, width: int) -> nn.Module:
        block = torchvision.ops.Conv2dNormActivation
        return nn.Sequential(block(channels, width), block(width, width))

    def forward(self, image: Tensor) -> Tensor:
        x, skips = self.stem(image), []
        for down in self.down:
            skips.append(x)
            x = down(nn.functional.max_pool2d(x, 2))
        for grow, up in zip(self.grow, self.up, strict=True):
            x = up(torch.cat([skips.pop(), grow(x)], dim=1))
        return self.head(x)


def vision(name: str, batch: int, size: tuple[int, int] = (224, 224)) -> Network:
    return randomised(torchvision.models.get_model(name), {"image": torch.randn(batch, 3, *size)})


def pretrained(name: str, batch: int) -> Network:
    module = timm.create_model(name, pretrained=True)
    return Network(module.eval(), {"image": torch.randn(batch, 3, 224, 224)})


def text(module: nn.Module, batch: int, length: int = 128) -> Network:
    return randomised(MaskedText(module), tokens(batch, length, module.config.vocab_size))


def bert(batch: int, layers: int, width: int) -> Network:
    config = transformers.BertConfig(num_hidden_layers=layers, hidden_size=width, intermediate_size=4 * width)
    return text(transformers.BertModel(config, add_pooling_layer=False), batch)


def distilbert(batch: int) -> Network:
    return text(transformers.DistilBertModel(transformers.DistilBertConfig()), batch, length=77)


def gpt2(batch: int) -> Network:
    return text(transformers.GPT2LMHeadModel(transformers.GPT2Config(use_cache=False)), batch)


def whisper_tiny(batch: int) -> Network:
    config = transformers.WhisperConfig(
        d_model=384, encoder_layers=4, encoder_attention_heads=6, encoder_ffn_dim=1536
    )
    encoder = transformers.WhisperModel(config).encoder
    return randomised(FirstOutput(encoder), {"features": torch.randn(batch, 80, 3000)})


def unet(batch: int) -> Network:
    return randomised(UNet((24, 48, 96, 192), classes=5), {"image": torch.randn(batch, 3, 136, 200)})


# Each takes the batch size.
BUILDERS: dict[str, Callable[[int], Network]] = {
    "resnet18": partial(vision, "resnet18"),
    "resnet18-timm": partial(pretrained, "resnet18.a1_in1k"),
    "resnet50": partial(vision, "resnet50"),
    "mobilenetv2": partial(vision, "mobilenet_v2"),
    "efficientnet-b0": partial(vision, "efficientnet_b0"),
    "vit-b16": partial(vision, "vit_b_16"),
    "minilm": partial(bert, layers=6, width=384),
    "bert-base": partial(bert, layers=12, width=768),
    "gpt2": gpt2,
    "whisper-tiny": whisper_tiny,
    "lstm": lstm,
    "mlp": mlp,
    "densenet121": partial(vision, "densenet121", size=(199, 233)),
    "convnext-tiny": partial(vision, "convnext_tiny", size=(236, 188)),
    "regnet-y-800mf": partial(vision, "regnet_y_800mf", size=(251, 205)),
    "distilbert": distilbert,
    "unet": unet,
    **field.BUILDERS,
}
