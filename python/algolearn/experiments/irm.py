"""The control of the paper on IRM: Colored MNIST, where colour misleads at test time."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from algolearn.experiments.image_tasks import ImageDomains, colored_mnist
from algolearn.storage import PathLike

# Each training domain has this many images, all of which are in every batch of the paper's.
DOMAIN_ROWS = 25_000
_INPUTS, _WIDTH = 2 * 14 * 14, 390
# The paper's, which its authors chose on the test domain. Its L2 weight has no factor of a half.
_TRAINING = {
    "steps": 501,
    "lr": 4.9e-4,
    "schedule": "constant",
    "weight_decay": 2 * 1.1e-3,
    "keep": "last",
    "record_every": 25,
}
_PENALTY = {"penalty_weight": 91_257, "anneal_steps": 190}
# The other methods keep their own defaults, and descend on about 1,024 rows a step.
_BATCH_SIZES = {"erm": 1024, "ggd": 1024} | dict.fromkeys(
    ("groupdro", "coral", "mldg", "fish", "dibe"), 512
)
_ORDER = ("erm", "irm", "vrex", "groupdro", "coral", "mldg", "fish", "dibe", "ggd")


class Perceptron(nn.Module):
    """Two hidden layers and one logit, initialized as in the paper. DIBE needs a `bottleneck`."""

    def __init__(self, bottleneck: int | None = None, bfloat16: bool = False) -> None:
        super().__init__()
        self.mixed_precision = bfloat16
        self.encoder = nn.Sequential(
            nn.Flatten(),
            _linear(_INPUTS, _WIDTH),
            nn.ReLU(inplace=True),
            _linear(_WIDTH, _WIDTH),
            nn.ReLU(inplace=True),
        )
        if bottleneck is not None:
            self.encoder.extend([_linear(_WIDTH, bottleneck), nn.Sigmoid()])
        self.head = _linear(bottleneck or _WIDTH, 1)

    def forward(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, torch.bfloat16, enabled=self.mixed_precision):
            logits: Tensor = self.head(self.encoder(images))
        return logits.float()


def irm_study(mnist: PathLike, full: bool = False, bfloat16: bool = False) -> dict[str, Any]:
    """With `full`, ERM too sees all the images in every step, as IRM and V-REx always do."""
    task = colored_mnist(
        mnist, (0.8, 0.9), label_noise=0.25, validation_share=1 / 6, test_agreement=0.9
    )

    def shrunk(part: ImageDomains) -> ImageDomains:
        # The first channel is black in every image.
        kind = torch.bfloat16 if bfloat16 else torch.float32
        return {
            name: (images[:, 1:, ::2, ::2].to(kind), labels.float()[:, None])
            for name, (images, labels) in part.items()
        }

    methods: dict[str, dict[str, Any]] = {
        name: {"batch_size": _BATCH_SIZES.get(name, DOMAIN_ROWS)} for name in _ORDER
    }
    methods["irm"] |= _PENALTY
    methods["vrex"] |= _PENALTY
    methods["dibe"]["bottleneck"] = 16
    if full:
        methods["erm"]["batch_size"] = 2 * DOMAIN_ROWS
    return {
        "name": "Colored MNIST: trained where colour agrees with 80% and 90% of the labels",
        "network": Perceptron,
        "loss": binary_cross_entropy_with_logits,
        "domains": shrunk(task.domains),
        "validation": shrunk(task.validation),
        "test": shrunk({"90%": task.tests["same"], "10%": task.tests["reversed"]}),
        "training": _TRAINING | {"bfloat16": bfloat16},
        "methods": methods,
        "repeats": 3,
    }


def _linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
