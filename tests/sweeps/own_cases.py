"""A small task of a user's own, as objects and as files."""

import numpy as np
import pandas
import torch
from torch import nn

# What a user keeps beside a study file. The network reads a constant of its neighbour.
FILES = {
    "sizes.py": "DEPTH = 1\n",
    "mine.py": """
from dataclasses import dataclass

import sizes
import torch
from torch import nn

import algolearn as al

KINDS = {"a", "b", "c", "d"}


class Net(nn.Sequential):
    def __init__(self, width=4):
        hidden = [nn.Linear(width, width) for _ in range(sizes.DEPTH)]
        super().__init__(nn.Linear(2, width), nn.Tanh(), *hidden, nn.Linear(width, len(KINDS)))


class Noisy(torch.utils.data.Dataset):
    def __init__(self, centre):
        self.points = torch.linspace(-1, 1, 60).reshape(30, 2) + centre

    def __len__(self):
        return len(self.points)

    def __getitem__(self, row):
        return self.points[row] + 0.01 * torch.randn(2), row // 15


def load():
    return {"low": Noisy(0.0), "middle": Noisy(0.1), "high": Noisy(0.2)}


def smooth(output, target):
    return nn.functional.cross_entropy(output, target, label_smoothing=0.1)


@dataclass
class Scaled(al.methods.Method):
    factor: float = 1.0

    def step(self, training):
        loss = self.factor * training.objective(training.draw())["loss"]
        training.descend(loss)
        return {"loss": loss}
""",
    "own.toml": """
network = "mine.py:Net"
domains = "mine.py:load"
loss = "mine.py:smooth"
hold_out = "each"
repeats = 1

[training]
steps = 2
batch_size = 4
width = 3

[methods.scaled]
method = "mine.py:Scaled"
factor = [0.5, 2]
""",
}


def write_own_study(folder, old="", new=""):
    assert any(old in text for text in FILES.values())
    for name, text in FILES.items():
        (folder / name).write_text(text.replace(old, new))
    return folder / "own.toml"


def network(width=8, activation=nn.ReLU):
    return nn.Sequential(nn.Linear(2, width), activation(), nn.Linear(width, 2))


def domains(rows=50, names="abc"):
    """The class is the sign of the first input. The second names the domain, and the row in it."""
    generator, found = torch.Generator().manual_seed(0), {}
    for index, name in enumerate(names):
        first = torch.randn(rows, generator=generator)
        inputs = torch.stack([first, index + torch.arange(rows) / 1000], dim=1)
        found[name] = inputs, (first > 0).long()
    return found


def own_study(**changes):
    training = {"steps": 4, "batch_size": 8, "record_every": 4, "lr": 0.05}
    study = {"network": network, "domains": domains(), "methods": ["erm"], "repeats": 2}
    return study | changes | {"training": training | changes.get("training", {})}


def patients(rows=120):
    """A table whose label follows from a number of large size and from a name."""
    rng = np.random.default_rng(0)
    weight, smokes = rng.normal(70_000, 9_000, rows).round(1), rng.choice(["yes", "no"], rows)
    ill = (weight > 70_000) | (smokes == "yes")
    return pandas.DataFrame(
        {
            "weight": weight,
            "smokes": smokes,
            "site": np.resize([10, 9, 2], rows),
            "outcome": np.where(ill, "ill", "well"),
        }
    )
