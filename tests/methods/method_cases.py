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


class Spy(nn.Module):
    """Keeps the inputs of each forward pass that builds a graph, and of each that does not."""

    def __init__(self, body):
        super().__init__()
        self.body, self.trained, self.watched = body, [], []

    def forward(self, x):
        (self.trained if torch.is_grad_enabled() else self.watched).append(x)
        return self.body(x)


def tagged(sizes):
    """Domains of these sizes whose third column is the domain's index."""
    domains = {f"d{index}": blobs(rows, seed=index) for index, rows in enumerate(sizes)}
    for index, (x, _) in enumerate(domains.values()):
        x[:, 2] = index
    return domains
