"""The two networks of the paper on generalization gradient descent."""

import math
from collections.abc import Sequence
from itertools import pairwise

from torch import nn

WIDTHS = (1000, 500, 100, 50, 25, 20)


class LLNet(nn.Sequential):
    """Seven linear layers with nothing between them."""

    def __init__(self, shape: Sequence[int] = (3, 28, 28), classes: int = 10) -> None:
        super().__init__(*_layers(shape, classes, activations=0))


class LANet(nn.Sequential):
    """The layers of LLNet, with a ReLU after each of the first four."""

    def __init__(self, shape: Sequence[int] = (3, 28, 28), classes: int = 10) -> None:
        super().__init__(*_layers(shape, classes, activations=4))


def _layers(shape: Sequence[int], classes: int, activations: int) -> list[nn.Module]:
    layers: list[nn.Module] = [nn.Flatten()]
    for index, (before, after) in enumerate(pairwise([math.prod(shape), *WIDTHS, classes])):
        layers.append(nn.Linear(before, after))
        if index < activations:
            layers.append(nn.ReLU())
    return layers
