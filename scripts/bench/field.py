"""The networks of the `field` set: long contexts, padded batches, and convolutions unlike ImageNet's.

Those that read thousands of tokens keep only their first layers, and give the hidden state of every token.
"""

from collections.abc import Callable
from dataclasses import replace

import torch
import torchvision
import transformers
from torch import Tensor, nn
from transformers.models.janus.modeling_janus import JanusVQVAEDecoder

from .networks import FirstOutput, MaskedText, Network, randomised

# Two thirds of a batch of these are padding.
SENTENCE_LENGTHS = [34, 12, 128, 27, 51, 19, 43, 9, 76, 31, 22, 58, 15, 94, 38, 26]


class MeanPooled(MaskedText):
    """A sentence's embedding, as `sentence-transformers` computes it."""

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        states = super().forward(input_ids, attention_mask)
        mask = attention_mask.unsqueeze(-1).expand(states.size()).float()
        return nn.functional.normalize((states * mask).sum(1) / mask.sum(1).clamp(min=1e-9))


class SeriesBlock(nn.Module):
    """A block of the ResNet for time series of Wang, Yan and Oates (arXiv 1611.06455)."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        layers = [*self.layer(channels, width, 7), nn.ReLU(), *self.layer(width, width, 5), nn.ReLU()]
        self.body = nn.Sequential(*layers, *self.layer(width, width, 3))
        self.shortcut = nn.BatchNorm1d(width) if channels == width else self.layer(channels, width, 1)

    @staticmethod
    def layer(channels: int, width: int, taps: int) -> nn.Sequential:
        return nn.Sequential(nn.Conv1d(channels, width, taps, padding=taps // 2), nn.BatchNorm1d(width))

    def forward(self, x: Tensor) -> Tensor:
        return (self.body(x) + self.shortcut(x)).relu()


def document(module: nn.Module, batch: int, length: int) -> Network:
    ids = torch.randint(module.config.vocab_size, (batch, length))
    return randomised(MaskedText(module), {"input_ids": ids, "attention_mask": torch.ones_like(ids)})


def pythia(batch: int) -> Network:
    """Two of the six layers of Pythia-70M."""
    sizes = {"hidden_size": 512, "num_attention_heads": 8, "intermediate_size": 2048, "vocab_size": 50304}
    config = transformers.GPTNeoXConfig(
        **sizes, num_hidden_layers=2, max_position_embeddings=4096, use_cache=False
    )
    return document(transformers.GPTNeoXModel(config), batch, 4000)


def modernbert(batch: int) -> Network:
    """One period of ModernBERT-base: a global layer, and two with windows of 128 tokens."""
    config = transformers.ModernBertConfig(num_hidden_layers=3, reference_compile=False)
    return document(transformers.ModernBertModel(config), batch, 2048)


def pooled_minilm(batch: int) -> Network:
    config = transformers.BertConfig(num_hidden_layers=6, hidden_size=384, intermediate_size=1536)
    module = MeanPooled(transformers.BertModel(config, add_pooling_layer=False))
    mask = (torch.arange(max(SENTENCE_LENGTHS)) < torch.tensor(SENTENCE_LENGTHS[:batch])[:, None]).long()
    inputs = {"input_ids": torch.randint(config.vocab_size, mask.shape) * mask, "attention_mask": mask}
    return replace(randomised(module, inputs), free_axes={0: "batch", 1: "sequence"})


def deeplabv3(batch: int) -> Network:
    module = torchvision.models.get_model("deeplabv3_mobilenet_v3_large", weights_backbone=None)
    return randomised(FirstOutput(module, "out"), {"image": torch.randn(batch, 3, 520, 520)})


def r3d_18(batch: int) -> Network:
    return randomised(torchvision.models.get_model("r3d_18"), {"clip": torch.randn(batch, 3, 16, 112, 112)})


def resnet1d(batch: int) -> Network:
    """It reads ten seconds of a twelve-lead electrocardiogram."""
    blocks = [SeriesBlock(12, 64), SeriesBlock(64, 128), SeriesBlock(128, 128)]
    module = nn.Sequential(*blocks, nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(128, 71))
    return randomised(module, {"leads": torch.randn(batch, 12, 5000)})


def hifigan(batch: int) -> Network:
    """SpeechT5's vocoder, on two seconds of speech. With the default weights, only biases are heard."""
    module = transformers.SpeechT5HifiGan(transformers.SpeechT5HifiGanConfig(initializer_range=0.03))
    module.mean.normal_()
    module.scale.uniform_(1, 2)
    return randomised(module, {"spectrogram": torch.randn(batch, 125, 80)})


def vae_decoder(batch: int) -> Network:
    """The decoder that Janus shares with Stable Diffusion, at the latter's widths, for 128x128 pixels."""
    config = transformers.JanusVQVAEConfig(latent_channels=4, channel_multiplier=[1, 2, 4, 4])
    return randomised(JanusVQVAEDecoder(config), {"latent": torch.randn(batch, 4, 16, 16)})


BUILDERS: dict[str, Callable[[int], Network]] = {
    "pythia": pythia,
    "modernbert": modernbert,
    "pooled-minilm": pooled_minilm,
    "deeplabv3": deeplabv3,
    "r3d-18": r3d_18,
    "resnet1d": resnet1d,
    "hifigan": hifigan,
    "vae-decoder": vae_decoder,
}
