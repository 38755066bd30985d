"""The trainings behind Tables 1 to 4 and Figure 1 of the paper on GGD."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from algolearn.experiments.ggd_report import KIND
from algolearn.experiments.image_files import read_cifar10, read_mnist
from algolearn.experiments.image_networks import LANet, LLNet
from algolearn.experiments.image_tasks import CHANNELS, ImageTask, cifar10, colored_mnist
from algolearn.limits import check_count, check_range
from algolearn.methods import GGD, as_device, score_network, seeded, train
from algolearn.methods.training.data import CHUNK
from algolearn.storage import PathLike
from algolearn.sweeps.store import writing
from algolearn.sweeps.workers import Call, finish_planned, open_workers

NETWORKS = {"LLNet": LLNet, "LANet": LANet}
# The paper's TGD is "plain".
POLICIES = {"GGD": "reward", "random": "random", "plain": "plain"}
IN_DISTRIBUTION = ("Colored MNIST", "CIFAR-10")
# Named after the colour that only the test sees, and the agreement in training.
SHIFTED = {
    f"{colour} {agreement:.0%}": (colour, agreement)
    for colour, agreement in product(CHANNELS, (0.8, 0.9))
}
_BATCH_SIZE, _LR = 5, 1e-3


@dataclass(frozen=True)
class Budget:
    """With no `steps`, a run takes the paper's 5 epochs in distribution and 10 out of it."""

    repeats: int = 5
    steps: int | None = 1000
    # The side of an image is divided by this.
    shrink: int = 2
    checkpoints: int = 10
    # The most images to use of each data set, and to score of each part at a checkpoint.
    images: int | None = 6000
    scored: int | None = 1000

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if value is not None:
                check_count(value, name)


FULL = Budget(steps=None, shrink=1, checkpoints=50, images=None, scored=None)
# The paper's epochs, over a fifth of its images.
EPOCHS = Budget(repeats=1, steps=None, shrink=1, checkpoints=20, images=12_000, scored=2000)


@dataclass(frozen=True)
class Reading:
    """Which of the paper's experiments to run, and how to read it where it is inconsistent."""

    out_of_distribution_only: bool = False
    # The share of Colored MNIST's labels that are changed.
    label_noise: float = 0.0
    classifier_only: bool = False

    def __post_init__(self) -> None:
        check_range("label_noise", self.label_noise, most=1)


def run_ggd(
    images: PathLike,
    out: PathLike,
    budget: Budget,
    reading: Reading,
    *,
    workers: int | None = None,
    device: str = "cpu",
    retry: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> None:
    """Do the runs that `out` lacks. The folder `images` holds `mnist/` and `cifar10/`."""
    folder = Path(images).resolve()
    as_device(device)
    digest = hashlib.sha256()
    names, parts = [*SHIFTED], [*read_mnist(folder / "mnist")]
    if not reading.out_of_distribution_only:
        names, parts = [*IN_DISTRIBUTION, *names], [*parts, *read_cifar10(folder / "cifar10")]
    for part in parts:
        digest.update(part.pixels.tobytes() + part.labels.tobytes())
    description = {**asdict(budget), "device": device, "images digest": digest.hexdigest()[:16]}
    description |= {name: value for name, value in asdict(reading).items() if value}
    # The three colours differ only in the order of the channels, so with one seed for all of
    # them their runs would be near copies, and no independent evidence.
    settings = enumerate(product(range(budget.repeats), names))
    plans = [
        {"task": task, "network": network, "method": method, "repeat": repeat, "seed": seed}
        for (seed, (repeat, task)), network, method in product(settings, NETWORKS, POLICIES)
    ]
    with open_workers(workers, None, device) as run, writing(out, KIND, description) as store:
        store.plan("run", plans)
        if retry:
            store.reopen_failed()
        call_of = partial(Call, function=train_once, context=(folder, budget, reading, device))
        for done in finish_planned(store, run, call_of, device):
            if progress:
                progress(done, len(plans))


def train_once(context: tuple[Path, Budget, Reading, str], plan: dict[str, Any]) -> dict[str, Any]:
    """Accuracy on each part of the data, and the generalization ratio, at every checkpoint."""
    folder, budget, reading, device = context
    task = _task(folder, budget, reading.label_noise, plan["task"], plan["seed"])
    ((pixels, labels),) = task.domains.values()
    shifted = plan["task"] in SHIFTED
    steps = budget.steps or (10 if shifted else 5) * len(labels) // _BATCH_SIZE
    with seeded(plan["seed"]):
        network = NETWORKS[plan["network"]](pixels.shape[1:], 2 if shifted else 10)
    parts = {"training": (pixels[: budget.scored], labels[: budget.scored]), **task.tests}
    accuracy: dict[str, list[float]] = {name: [] for name in parts}

    def checkpoint(_done: int, _total: int) -> None:
        for name, part in parts.items():
            accuracy[name].append(score_network(network, part, batch_size=CHUNK).accuracy or 0.0)

    policy = POLICIES[plan["method"]]
    history = train(
        network,
        task.domains,
        GGD(policy=policy, held_out="validation", classifier_only=reading.classifier_only),
        validation=task.validation,
        steps=steps,
        batch_size=_BATCH_SIZE,
        lr=_LR,
        schedule="constant",
        patience=None,
        record_every=-(-steps // budget.checkpoints),
        seed=plan["seed"],
        device=device,
        progress=checkpoint,
    )
    ratio = history.curves["ratio"]
    accuracy["validation"] = history.curves["validation/accuracy"].values
    error = history.curves["inequality/error"].values
    return {"steps": ratio.steps, "ratio": ratio.values, "error": error, "accuracy": accuracy}


@lru_cache(maxsize=1)
def _task(folder: Path, budget: Budget, label_noise: float, name: str, seed: int) -> ImageTask:
    """One training domain, one validation domain, and the tests that the tables need."""
    options: dict[str, Any] = {"images": budget.images, "seed": seed}
    digits = {"folder": folder / "mnist", "label_noise": label_noise, **options}
    if name in SHIFTED:
        colour, agreement = SHIFTED[name]
        task = colored_mnist(agreements=[agreement], unseen_colour=colour, **digits)
        tests = {test: task.tests[test] for test in ("unseen colour", "reversed")}
    elif name == "Colored MNIST":
        task = colored_mnist(classes=10, **digits)
        tests = {"test": task.tests["same"]}
    else:
        task = cifar10(folder / "cifar10", **options)
        tests = task.tests

    def joined(*parts: tuple[Tensor, Tensor], most: int | None = None) -> tuple[Tensor, Tensor]:
        pixels, labels = (torch.cat(column) for column in zip(*parts, strict=True))
        # The first rows must stand for all the domains.
        order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(seed))[:most]
        return nn.functional.avg_pool2d(pixels[order], budget.shrink), labels[order]

    return ImageTask(
        {"training": joined(*task.domains.values())},
        {"validation": joined(*task.validation.values(), most=budget.scored)},
        {test: joined(part, most=budget.scored) for test, part in tests.items()},
    )
