"""Colored MNIST and CIFAR-10 as domains for `algolearn.methods.train`."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from algolearn.errors import InputError
from algolearn.experiments.image_files import Images, read_cifar10, read_mnist
from algolearn.limits import check_choice, check_count, check_range
from algolearn.storage import PathLike

ImageDomains: TypeAlias = dict[str, tuple[Tensor, Tensor]]

CHANNELS = ("red", "green", "blue")


class ImageTask(NamedTuple):
    """Named pairs of images, from 0 to 1, and labels. No image is in two of the three parts."""

    domains: ImageDomains
    validation: ImageDomains
    tests: ImageDomains


def colored_mnist(
    folder: PathLike,
    agreements: Sequence[float] = (0.8, 0.9),
    *,
    classes: int = 2,
    label_noise: float = 0.0,
    unseen_colour: str = "red",
    test_agreement: float | None = None,
    validation_share: float = 0.1,
    images: int | None = None,
    seed: int = 0,
) -> ImageTask:
    """Digits whose colour gives their label away, though only in the training domains.

    Each of `agreements` makes a domain, named like "80%", in which that share of the digits has
    its label's colour, and the rest another label's. The label is the digit for 10 `classes`, and
    whether it is 5 or more for 2; a share `label_noise` of the labels is changed before colouring.
    The labels' colours mix the two channels other than `unseen_colour`.

    The tests hold the same digits three times: "same" is coloured at `test_agreement`, by default
    the mean of the `agreements`, "reversed" with the colours in the opposite order, and "unseen
    colour" in that colour alone.
    `images` limits how many training images, and how many test images, are used.
    """
    for agreement in agreements:
        check_range("an agreement", agreement, most=1)
    names = [f"{100 * agreement:g}%" for agreement in agreements]
    if not names or len(set(names)) < len(names):
        raise InputError(f"agreements must be one or more different numbers, not {agreements!r}")
    test_agreement = float(np.mean(agreements)) if test_agreement is None else test_agreement
    check_range("test_agreement", test_agreement, most=1)
    if classes not in (2, 10):
        raise InputError(f"classes must be 2 or 10, not {classes!r}")
    check_range("label_noise", label_noise, most=1)
    check_choice("unseen_colour", unseen_colour, CHANNELS)
    check_count(seed, "seed", least=0)
    rng = np.random.default_rng(seed)
    training, test = (_shuffled(part, images, rng) for part in read_mnist(folder))

    unseen = CHANNELS.index(unseen_colour)
    angles = np.linspace(0, np.pi / 2, classes)
    palette = np.insert([np.cos(angles), np.sin(angles)], unseen, 0, axis=0).T.round(6)

    def changed(labels: NDArray[np.int64], share: float) -> NDArray[np.int64]:
        other = (labels + rng.integers(1, classes, len(labels))) % classes
        return np.where(rng.random(len(labels)) < share, other, labels)

    def labelled(digits: NDArray[np.int64]) -> NDArray[np.int64]:
        return changed(digits if classes == 10 else digits // 5, label_noise)

    task = ImageTask({}, {}, {})
    for index, (name, agreement) in enumerate(zip(names, agreements, strict=True)):
        own = slice(index, None, len(names))
        pixels, labels = training.pixels[own], labelled(training.labels[own])
        data = _tensors(Images(pixels, labels), palette[changed(labels, 1 - agreement)])
        _add_domain(task, name, name, data, validation_share)

    labels = labelled(test.labels)
    hues = changed(labels, 1 - test_agreement)
    tests = {
        "same": palette[hues],
        "reversed": palette[::-1][hues],
        "unseen colour": np.eye(3)[[unseen]],
    }
    for name, colours in tests.items():
        task.tests[name] = _tensors(Images(test.pixels, labels), colours)
    return task


def cifar10(
    folder: PathLike,
    *,
    validation_share: float = 0.1,
    images: int | None = None,
    seed: int = 0,
) -> ImageTask:
    """One distribution in three parts, named "training", "validation" and "test"."""
    check_count(seed, "seed", least=0)
    rng = np.random.default_rng(seed)
    white = np.ones((1, 3))
    training, test = (
        _tensors(_shuffled(part, images, rng), white) for part in read_cifar10(folder)
    )
    task = ImageTask({}, {}, {"test": test})
    _add_domain(task, "training", "validation", training, validation_share)
    return task


def _shuffled(images: Images, limit: int | None, rng: np.random.Generator) -> Images:
    if limit is not None:
        check_count(limit, "images")
    order = rng.permutation(len(images.labels))[:limit]
    return Images(images.pixels[order], images.labels[order])


def _tensors(images: Images, colours: NDArray[np.float64]) -> tuple[Tensor, Tensor]:
    pixels = images.pixels * colours.astype(np.float32)[:, :, None, None]
    return torch.from_numpy(pixels).div_(255), torch.from_numpy(images.labels)


def _add_domain(
    task: ImageTask, name: str, validation_name: str, data: tuple[Tensor, Tensor], share: float
) -> None:
    check_range("validation_share", share, most=1)
    pixels, labels = data
    held = round(share * len(labels))
    if held == len(labels):
        raise InputError(f"no images are left to train on in the domain {name!r}")
    task.domains[name] = pixels[held:], labels[held:]
    if held:
        task.validation[validation_name] = pixels[:held], labels[:held]
