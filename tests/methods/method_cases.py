"""Small problems that the tests of the methods share."""

import torch
from torch import nn

from algolearn.methods import seeded


def blobs(rows, seed=0, shift=0.0, classes=3):
    """Well separated classes in the first two columns; `shift` moves the third."""
    generator = torch.Generator().manual_seed(seed)
    target = torch.arange(rows) % classes
    centres = torch.tensor([[2.0, 0, shift], [-2, 2, shift], [-2, -2, shift]])
    return centres[target] + 0.4 * torch.randn(rows, 3, generator=generator), target


def mlp(*middle, seed=0):
    with seeded(seed):
        return nn.Sequential(nn.Linear(3, 16), *middle, nn.Tanh(), nn.Linear(16, 3))


def weights(network):
    return torch.cat([value.flatten().double() for value in network.state_dict().values()])


def accuracy(network, data):
    *inputs, target = data
    with torch.no_grad():
        return float((network(*inputs).argmax(1) == target).double().mean())


def with_sgd(method):
    """The method with plain gradient descent, whose steps can be worked out by hand."""
    method.make_optimizer = torch.optim.SGD
    return method
