"""What must hold for each method and each of its variants."""

from functools import partial

import pytest
import torch
from method_cases import accuracy, blobs, mlp, weights
from torch import nn
from torch.utils.data import Subset, TensorDataset

from algolearn.errors import TrainingError
from algolearn.experiments.image_tasks import colored_mnist
from algolearn.methods import IRM, METHODS, MLDG, EncoderDecoder, Fish, VREx, seeded, train

VARIANTS = METHODS | {
    # At their full weights these need more steps, at a lower rate, than these tests take.
    "irm": partial(IRM, penalty_weight=0.5),
    "vrex": partial(VREx, penalty_weight=2),
    "mldg second order": partial(MLDG, second_order=True),
    "fish sgd": partial(Fish, inner="sgd"),
}


@pytest.fixture(params=VARIANTS)
def method(request):
    return VARIANTS[request.param]()


def small(*middle):
    with seeded(0):
        return EncoderDecoder(nn.Sequential(nn.Linear(3, 16), *middle), nn.Linear(16, 3))


def fit(network, domains, method, **options):
    options = {"steps": 150, "batch_size": 32, "lr": 10 * method.default_lr} | options
    return train(network, domains, method, **options)


@pytest.fixture(scope="module")
def digits(shared):
    task = colored_mnist(shared / "images/mnist", classes=10, images=3000)
    for part in task:
        part |= {name: (nn.functional.avg_pool2d(x, 2), y) for name, (x, y) in part.items()}
    return task


def test_a_convolutional_network_with_batchnorm_on_colored_mnist(method, digits):
    def block(before, after):
        return [nn.Conv2d(before, after, 3, stride=2, padding=1), nn.BatchNorm2d(after), nn.ReLU()]

    with seeded(0):
        encoder = nn.Sequential(*block(3, 8), *block(8, 16), nn.Flatten(), nn.Linear(256, 32))
        network = EncoderDecoder(encoder, nn.Linear(32, 10))
    history = fit(network, digits.domains, method, validation=digits.validation, steps=200)
    # Colour alone would give 85%. The score is taken with the running statistics.
    assert accuracy(network, digits.tests["same"]) > 0.88
    assert encoder[1].num_batches_tracked >= sum(p.kept - p.start for p in history.phases)


@pytest.mark.parametrize(
    "domains",
    [
        {"a": blobs(90), "b": blobs(90, seed=1, shift=1.0)},
        {"huge": blobs(20_000), "tiny": blobs(3, seed=1, shift=1.0)},
        {"tiny": blobs(1, seed=1), "huge": blobs(20_000), "small": blobs(20, seed=2)},
        {"whole": blobs(60), "lacking": blobs(90, seed=1, classes=2)},
        {"lacking": blobs(60, seed=1, classes=2), "whole": blobs(90)},
    ],
    ids=["two", "unequal", "one row", "larger lacks a class", "smaller lacks a class"],
)
def test_awkward_domains(method, domains):
    network = small()
    fit(network, domains, method)
    assert accuracy(network, blobs(300, seed=9, shift=0.5)) > 0.98


def test_masked_logits_and_an_idle_parameter(method):
    class Masking(nn.Linear):
        def forward(self, codes, banned):
            return (
                super().forward(codes).masked_fill(torch.arange(3) == banned[:, None], -torch.inf)
            )

    def masked(x, target):
        return x, (target + 1 + torch.arange(len(x)) % 2) % 3, target

    with seeded(0):
        network = EncoderDecoder(mlp(), Masking(3, 3))
    network.idle = nn.Parameter(torch.ones(2))
    fit(network, {"a": masked(*blobs(90)), "b": masked(*blobs(90, seed=1))}, method)
    assert accuracy(network, masked(*blobs(90, seed=2))) > 0.98
    assert network.idle.tolist() == [1, 1]


def test_the_same_seed_gives_the_same_weights_from_tensors_or_datasets(method):
    tensors = {"a": blobs(40), "b": blobs(40, seed=1), "c": blobs(40, seed=2)}
    datasets = {name: Subset(TensorDataset(*data), range(40)) for name, data in tensors.items()}
    results = []
    for domains, seed in ((tensors, 1), (tensors, 2), (datasets, 1)):
        network = small(nn.BatchNorm1d(16), nn.Dropout(0.1))
        history = fit(network, domains, method, steps=8, seed=seed, validation=domains)
        results.append((weights(network).tolist(), history))
    assert results[0] == results[2]
    assert results[0][0] != results[1][0]


@pytest.mark.parametrize(
    "name", ["mldg", "fish", "dibe", "ggd", "irm", "vrex", "groupdro", "coral"]
)
def test_one_domain_is_refused(name):
    with pytest.raises(TrainingError, match=f"{name} needs at least 2 training domains.*'only'"):
        train(small(), {"only": blobs(30)}, name)


@pytest.mark.parametrize("poison", [torch.nan, torch.inf])
def test_a_loss_that_turns_nan_is_an_error(method, poison):
    x, target = blobs(60)
    x[17] = poison
    with pytest.raises(TrainingError, match=f"{method.name} cannot go on: by step 5, .* is nan"):
        fit(small(), {"a": (x, target), "b": blobs(30)}, method, record_every=5)
