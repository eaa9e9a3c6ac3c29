"""The suite's convolutional networks, layer for layer as torchvision has them."""

from collections.abc import Callable, Sequence

from torch import Tensor, nn

Activation = Callable[..., nn.Module]
Stage = tuple[int, int, int, int, int]  # expansion, kernel size, first stride, width, blocks

CLASSES = 1000


def convolution(
    channels: int, width: int, size: int, activation: Activation | None, stride: int = 1, groups: int = 1
) -> nn.Module:
    layers = nn.Sequential(
        nn.Conv2d(channels, width, size, stride, padding=size // 2, groups=groups, bias=False),
        nn.BatchNorm2d(width),
    )
    return layers.append(activation(inplace=True)) if activation else layers


def classifier(layers: Sequence[nn.Module], channels: int) -> nn.Module:
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, CLASSES))


class ResidualBlock(nn.Module):
    def __init__(self, channels: int, width: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        if bottleneck:
            self.body = nn.Sequential(
                convolution(channels, width // 4, 1, nn.ReLU),
                convolution(width // 4, width // 4, 3, nn.ReLU, stride),
                convolution(width // 4, width, 1, None),
            )
        else:
            self.body = nn.Sequential(
                convolution(channels, width, 3, nn.ReLU, stride), convolution(width, width, 3, None)
            )
        self.shortcut = nn.Identity() if channels == width else convolution(channels, width, 1, None, stride)

    def forward(self, x: Tensor) -> Tensor:
        return (self.body(x) + self.shortcut(x)).relu_()


def resnet(depths: Sequence[int], bottleneck: bool) -> nn.Module:
    channels = 64
    layers = [convolution(3, channels, 7, nn.ReLU, stride=2), nn.MaxPool2d(3, stride=2, padding=1)]
    for stage, depth in enumerate(depths):
        width = (256 if bottleneck else 64) << stage
        for block in range(depth):
            layers.append(ResidualBlock(channels, width, 2 if stage > 0 and block == 0 else 1, bottleneck))
            channels = width
    return classifier(layers, channels)


class SqueezeExcite(nn.Module):
    def __init__(self, channels: int, squeezed: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(channels, squeezed, 1),
            nn.SiLU(inplace=True),
            nn.Conv2d(squeezed, channels, 1),
            nn.Sigmoid(),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.gate(x) * x


class Skip(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def inverted_residuals(stages: Sequence[Stage], activation: Activation, excite: bool) -> nn.Module:
    channels = 32
    layers = [convolution(3, channels, 3, activation, stride=2)]
    for expansion, size, first_stride, width, depth in stages:
        for stride in [first_stride] + [1] * (depth - 1):
            inner = expansion * channels
            block = [convolution(channels, inner, 1, activation)] if expansion > 1 else []
            block.append(convolution(inner, inner, size, activation, stride, groups=inner))
            if excite:
                block.append(SqueezeExcite(inner, channels // 4))
            block.append(convolution(inner, width, 1, None))
            layers.append(Skip(*block) if stride == 1 and channels == width else nn.Sequential(*block))
            channels = width
    return classifier([*layers, convolution(channels, 1280, 1, activation)], 1280)


def mobilenet_v2() -> nn.Module:
    stages = [
        (1, 3, 1, 16, 1),
        (6, 3, 2, 24, 2),
        (6, 3, 2, 32, 3),
        (6, 3, 2, 64, 4),
        (6, 3, 1, 96, 3),
        (6, 3, 2, 160, 3),
        (6, 3, 1, 320, 1),
    ]
    return inverted_residuals(stages, nn.ReLU6, excite=False)


def efficientnet_b0() -> nn.Module:
    stages = [
        (1, 3, 1, 16, 1),
        (6, 3, 2, 24, 2),
        (6, 5, 2, 40, 2),
        (6, 3, 2, 80, 3),
        (6, 5, 1, 112, 3),
        (6, 5, 2, 192, 4),
        (6, 3, 1, 320, 1),
    ]
    return inverted_residuals(stages, nn.SiLU, excite=True)
