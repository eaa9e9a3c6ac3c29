"""The suite's transformers, with the sizes that torchvision and `transformers` give them.

None looks at a tensor's values in Python, so a CUDA graph can capture each.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional


def table(*shape: int) -> nn.Parameter:
    return nn.Parameter(0.02 * torch.randn(shape))


def attention_bias(allowed: Tensor, like: Tensor) -> Tensor:
    return torch.zeros_like(allowed, dtype=like.dtype).masked_fill(~allowed, -math.inf)


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, packed: bool) -> None:
        """`packed` makes the queries, keys and values with one product instead of three."""
        super().__init__()
        self.width, self.heads = width, heads
        widths = [3 * width] if packed else [width] * 3
        self.projections = nn.ModuleList(nn.Linear(width, projected) for projected in widths)
        self.output = nn.Linear(width, width)

    def forward(self, x: Tensor, bias: Tensor | None) -> Tensor:
        parts = [projection(x) for projection in self.projections]
        if len(parts) == 1:
            parts = parts[0].split(self.width, dim=-1)
        by_head = (*x.shape[:2], self.heads, self.width // self.heads)
        query, key, value = (part.view(by_head).transpose(1, 2) for part in parts)
        mixed = functional.scaled_dot_product_attention(query, key, value, bias)
        return self.output(mixed.transpose(1, 2).reshape(x.shape))


class Layer(nn.Module):
    def __init__(self, width: int, heads: int, norm_first: bool, packed: bool, gelu: str = "none") -> None:
        super().__init__()
        self.norm_first = norm_first
        self.attention = Attention(width, heads, packed)
        self.attention_norm = nn.LayerNorm(width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(gelu), nn.Linear(4 * width, width))
        self.mlp_norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        if self.norm_first:
            x = x + self.attention(self.attention_norm(x), bias)
            return x + self.mlp(self.mlp_norm(x))
        x = self.attention_norm(x + self.attention(x, bias))
        return self.mlp_norm(x + self.mlp(x))


class Bert(nn.Module):
    VOCABULARY = 30522

    def __init__(self, depth: int, width: int) -> None:
        super().__init__()
        self.words = table(self.VOCABULARY, width)
        self.positions = table(512, width)
        self.segments = table(2, width)
        self.norm = nn.LayerNorm(width)
        self.layers = nn.ModuleList(Layer(width, 12, norm_first=False, packed=False) for _ in range(depth))

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        x = functional.embedding(input_ids, self.words) + self.segments[0]
        x = self.norm(x + self.positions[: input_ids.shape[1]])
        bias = attention_bias(attention_mask[:, None, None, :] != 0, like=x)
        for layer in self.layers:
            x = layer(x, bias)
        return x


class Gpt2(nn.Module):
    VOCABULARY = 50257

    def __init__(self) -> None:
        super().__init__()
        self.words = table(self.VOCABULARY, 768)
        self.positions = table(1024, 768)
        self.layers = nn.ModuleList(
            Layer(768, 12, norm_first=True, packed=True, gelu="tanh") for _ in range(12)
        )
        self.norm = nn.LayerNorm(768)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        length = input_ids.shape[1]
        x = functional.embedding(input_ids, self.words) + self.positions[:length]
        steps = torch.arange(length, device=x.device)
        bias = attention_bias((steps <= steps[:, None]) & (attention_mask[:, None, None, :] != 0), like=x)
        for layer in self.layers:
            x = layer(x, bias)
        return functional.linear(self.norm(x), self.words)


class VisionTransformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, 768, 16, stride=16)
        self.class_token = table(1, 1, 768)
        self.positions = table(197, 768)
        self.layers = nn.Sequential(*(Layer(768, 12, norm_first=True, packed=True) for _ in range(12)))
        self.norm = nn.LayerNorm(768)
        self.head = nn.Linear(768, 1000)

    def forward(self, image: Tensor) -> Tensor:
        patches = self.patches(image).flatten(2).transpose(1, 2)
        x = torch.cat([self.class_token.expand(image.shape[0], -1, -1), patches], dim=1)
        return self.head(self.norm(self.layers(x + self.positions))[:, 0])


class WhisperEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv1d(80, 384, 3, padding=1),
            nn.GELU(),
            nn.Conv1d(384, 384, 3, stride=2, padding=1),
            nn.GELU(),
        )
        self.positions = table(1500, 384)
        self.layers = nn.Sequential(*(Layer(384, 6, norm_first=True, packed=False) for _ in range(4)))
        self.norm = nn.LayerNorm(384)

    def forward(self, features: Tensor) -> Tensor:
        return self.norm(self.layers(self.stem(features).transpose(1, 2) + self.positions))
