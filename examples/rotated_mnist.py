"""A small CNN on rotated MNIST, tested on each angle after training on the five others.

python examples/rotated_mnist.py images/mnist
"""

import argparse
from pathlib import Path

from scipy.ndimage import rotate
from torch import nn

import algolearn as al
from algolearn.experiments.downloads import download_mnist
from algolearn.experiments.image_files import read_mnist

ANGLES = (0, 15, 30, 45, 60, 75)


def cnn(channels=16):
    return nn.Sequential(
        nn.Conv2d(1, channels, 5, stride=2, padding=2),
        nn.ReLU(),
        nn.Conv2d(channels, 2 * channels, 3, stride=2, padding=1),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(2 * channels * 7 * 7, 64),
        nn.ReLU(),
        nn.Linear(64, 10),
    )


def rotated_digits(folder, count):
    """Each angle has `count` images of its own."""
    pixels, labels = read_mnist(folder)[0]
    domains = {}
    for index, angle in enumerate(ANGLES):
        own = slice(index * count, (index + 1) * count)
        images = rotate(pixels[own] / 255, angle, axes=(2, 3), reshape=False, order=1)
        domains[f"{angle}°"] = images, labels[own]
    return domains


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("mnist", type=Path, help="the folder of MNIST's four files")
parser.add_argument("--download", action="store_true", help="fetch the files that it lacks")
parser.add_argument("--out", type=Path, default=Path("results/rotated_mnist"))
parser.add_argument("--images", type=int, default=1000, help="of each angle")
parser.add_argument("--steps", type=int, default=300)
parser.add_argument("--repeats", type=int, default=3)
parser.add_argument("--device", default="cpu")
options = parser.parse_args()
if options.download:
    download_mnist(options.mnist)

study = {
    "name": "Rotated MNIST",
    "network": cnn,
    "domains": rotated_digits(options.mnist, options.images),
    "hold_out": "each",
    "training": {"steps": options.steps, "lr": 0.01, "record_every": 30},
    # ERM pools the five training domains, and the others draw a batch from each.
    "methods": {
        "erm": {"batch_size": 160},
        "groupdro": {"batch_size": 32},
        "coral": {"batch_size": 32, "penalty_weight": 0.1},
    },
    "repeats": options.repeats,
}
results = al.sweep(study, options.out / "results.sqlite", device=options.device, progress=True)
print(al.report(results, options.out))
(options.out / "table.tex").write_text(results.table().latex(), encoding="utf-8")
