"""Trains the sample classifier, and writes model.onnx and seven.npy beside this file.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" (E. Alpaydin and C. Kaynak,
UCI Machine Learning Repository): 1,797 images of 8 by 8 pixels. It needs scripts/requirements/bench.txt.
"""

from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

FOLDER = Path(__file__).parent
HELD_OUT = 360
EPOCHS = 30


def train(images: Tensor, labels: Tensor) -> nn.Module:
    network = nn.Sequential(
        nn.Conv2d(1, 8, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(8, 16, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(16 * 4 * 4, 10),
    )
    optimiser = torch.optim.AdamW(network.parameters(), lr=3e-3)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(32):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(images[batch]), labels[batch]).backward()
            optimiser.step()
    return network.append(nn.Softmax(dim=1)).eval()


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    digits = load_digits()
    images = torch.tensor(digits.images / 16, dtype=torch.float32).unsqueeze(1)
    labels = torch.tensor(digits.target)

    network = train(images[HELD_OUT:], labels[HELD_OUT:])
    images, labels = images[:HELD_OUT], labels[:HELD_OUT]
    accuracy = (network(images).argmax(dim=1) == labels).float().mean()
    print(f"{accuracy:.1%} right on {HELD_OUT} held-out images")

    seven = images[labels == 7][:1]
    np.save(FOLDER / "seven.npy", seven.numpy())
    torch.onnx.export(
        network,
        (seven,),
        FOLDER / "model.onnx",
        input_names=["image"],
        output_names=["probabilities"],
        dynamo=False,
    )


if __name__ == "__main__":
    main()
