"""A network with a random input, and the networks that need no package but PyTorch."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Network:
    module: nn.Module  # returns one tensor
    inputs: dict[str, Tensor]
    free_axes: dict[int, str] = field(default_factory=dict)  # of every input, with their names


def randomised(module: nn.Module, inputs: dict[str, Tensor]) -> Network:
    """Makes a freshly initialised module behave as a trained one does."""
    with torch.no_grad():
        # Exporters drop or merge parameters that are all zero or all one, which trained ones never are.
        for parameter in module.parameters():
            if parameter.min() == parameter.max():
                parameter += 0.05 * torch.randn_like(parameter)

        # Activations vanish unless the batch norms' statistics describe them.
        kinds = nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d
        norms = [layer for layer in module.modules() if isinstance(layer, kinds)]
        if norms:
            module.eval()
            for norm in norms:
                norm.momentum = 1.0
                norm.train()
            module(*(torch.randn(4, *x.shape[1:]) for x in inputs.values()))
    return Network(module.eval(), inputs)


def tokens(batch: int, length: int, vocabulary: int) -> dict[str, Tensor]:
    """Random tokens. The last eighth of the first row is masked, and more of each later row."""
    lengths = torch.linspace(length * 7 // 8, length // 2, batch)
    return {
        "input_ids": torch.randint(vocabulary, (batch, length)),
        "attention_mask": (torch.arange(length) < lengths[:, None]).long(),
    }


class MaskedText(nn.Module):
    """Gives a text model from `transformers` positional arguments and one result."""

    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return self.inner(input_ids=input_ids, attention_mask=attention_mask)[0]


class FirstOutput(nn.Module):
    """Keeps the first of a module's results, which a dictionary has under `key`."""

    def __init__(self, inner: nn.Module, key: int | str = 0) -> None:
        super().__init__()
        self.inner = inner
        self.key = key

    def forward(self, x: Tensor) -> Tensor:
        return self.inner(x)[self.key]


def lstm(batch: int) -> Network:
    return randomised(FirstOutput(nn.LSTM(128, 256, num_layers=2)), {"steps": torch.randn(64, batch, 128)})


def mlp(batch: int) -> Network:
    module = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, 10))
    return randomised(module, {"features": torch.randn(batch, 64)})
