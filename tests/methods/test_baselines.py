"""IRM, V-REx, GroupDRO, CORAL and IDGM against plain PyTorch loops and closed forms."""

from copy import deepcopy
from itertools import combinations, permutations

import numpy as np
import pytest
import torch
from method_cases import Spy, accuracy, blobs, mlp, tagged, weights
from torch import nn
from torch.nn import functional as F

from algolearn.errors import InputError, TrainingError
from algolearn.methods import CORAL, IDGM, IRM, GroupDRO, VREx, seeded, train

DOMAINS = {
    name: (x.double(), y)
    for name, (x, y) in {"a": blobs(12), "b": blobs(9, 1, 1.0), "c": blobs(15, 2, -2.0)}.items()
}
FULL_BATCH = {"batch_size": 100, "schedule": "constant", "lr": 0.05}


def descended(network, objective, steps, optimizer=torch.optim.Adam):
    """The weights after a plain loop on `objective(network, step)`."""
    network = deepcopy(network)
    optimizer = optimizer(network.parameters(), lr=FULL_BATCH["lr"])
    for step in range(steps):
        optimizer.zero_grad()
        objective(network, step).backward()
        optimizer.step()
    return weights(network)


def risks(network):
    return torch.stack([F.cross_entropy(network(x), y) for x, y in DOMAINS.values()])


def squared_slope(logits, target, loss):
    factor = torch.ones((), dtype=logits.dtype, requires_grad=True)
    return torch.autograd.grad(loss(factor * logits, target), factor, create_graph=True)[0] ** 2


@pytest.mark.parametrize("method", [IRM, VREx])
def test_the_published_recipe_step_for_step(method):
    """One logit, full batches, and an L2 term that is divided by the penalty's weight too."""
    domains = {name: (x, (y == 1).double()[:, None]) for name, (x, y) in DOMAINS.items()}
    loss = F.binary_cross_entropy_with_logits

    def objective(network, step):
        each = torch.stack([loss(network(x), y) for x, y in domains.values()])
        slopes = [squared_slope(network(x), y, loss) for x, y in domains.values()]
        penalty = torch.stack(slopes).mean() if method is IRM else each.var(correction=0)
        norm = sum(weight.square().sum() for weight in network.parameters())
        weight = 500 if step >= 3 else 1
        return (each.mean() + 0.05 * norm + weight * penalty) / weight

    with seeded(0):
        network = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 1)).double()
    expected = descended(network, objective, 8)
    train(network, domains, method(500, 3), steps=8, loss=loss, weight_decay=0.1, **FULL_BATCH)
    torch.testing.assert_close(weights(network), expected, atol=1e-6, rtol=0)


def first_penalty(network, domains, method, **options):
    options = FULL_BATCH | {"steps": 1} | options
    return train(deepcopy(network), domains, method, **options).curves["penalty"].values[0]


def test_irm_on_small_batches_estimates_the_penalty_of_whole_domains_without_bias():
    network = mlp().double()
    nn.init.normal_(network[-1].weight, generator=torch.Generator().manual_seed(0))
    exact = np.mean(
        [squared_slope(network(x), y, F.cross_entropy).item() for x, y in DOMAINS.values()]
    )
    assert first_penalty(network, DOMAINS, IRM()) == pytest.approx(exact, rel=1e-5)
    # Batches of three divide each domain evenly. Their plain squares come out far higher.
    options = {"batch_size": 3, "steps": 300, "record_every": 300, "lr": 1e-12}
    assert first_penalty(network, DOMAINS, IRM(), **options) == pytest.approx(exact, rel=0.06)


def test_irm_leaves_out_classes_that_are_ruled_out():
    class Padded(nn.Sequential):
        def forward(self, x):
            return F.pad(super().forward(x), (0, 1), value=-torch.inf)

    plain, padded = mlp().double(), Padded(*mlp().double())
    for network in (plain, padded):
        train(network, DOMAINS, IRM(10, 1), steps=4, batch_size=5)
    torch.testing.assert_close(weights(padded), weights(plain))


def test_groupdro_is_algorithm_1_of_its_paper():
    q = torch.ones(3).double()

    def objective(network, _):
        each = risks(network)
        q.mul_((0.7 * each.detach()).exp()).div_(q.sum())
        return q @ each

    network = mlp().double()
    expected = descended(network, objective, 5)
    history = train(network, DOMAINS, GroupDRO(0.7), steps=5, **FULL_BATCH)
    torch.testing.assert_close(weights(network), expected, atol=1e-6, rtol=0)
    assert history.details["domain_weights"] == pytest.approx(
        dict(zip("abc", q.tolist(), strict=True))
    )


@pytest.mark.parametrize(("layer", "depth"), [(None, 2), ("0", 1)])
def test_coral_aligns_every_pair_of_domains(layer, depth):
    def objective(network, _):
        features = [network[:depth](x) for x, _ in DOMAINS.values()]
        pairs = [
            F.mse_loss(a.mean(0), b.mean(0)) + F.mse_loss(a.T.cov(), b.T.cov())
            for a, b in combinations(features, 2)
        ]
        return risks(network).mean() + 3 * torch.stack(pairs).mean()

    network = mlp().double()
    expected = descended(network, objective, 4, torch.optim.SGD)
    train(network, DOMAINS, CORAL(3, layer), steps=4, optimizer=torch.optim.SGD, **FULL_BATCH)
    torch.testing.assert_close(weights(network), expected)


def test_coral_takes_the_layer_that_is_called_last_not_the_one_defined_last():
    class Backwards(nn.Module):
        def __init__(self):
            super().__init__()
            self.head, self.body = nn.Linear(5, 3), nn.Linear(3, 5)

        def forward(self, x):
            return self.head(self.body(x.float()))

    assert train(Backwards(), DOMAINS, "coral", steps=1).details["features"] == "input of head"


@pytest.mark.parametrize(
    ("network", "method", "cause"),
    [
        (nn.Linear(3, 3), CORAL(), "cannot move its features"),
        (nn.PReLU(), CORAL(), "finds no features"),
        (mlp(), CORAL(layer="body"), "unknown layer 'body'"),
        (mlp(), IRM(anneal_steps=5), "never get its weight"),
    ],
)
def test_refusals(network, method, cause):
    with pytest.raises(InputError, match=cause):
        train(network.double(), DOMAINS, method, steps=5)


def test_each_domain_gives_a_batch_or_all_its_rows_in_one_pass():
    network = Spy(mlp())
    train(network, tagged([40, 5]), "vrex", steps=2, batch_size=8)
    assert [x[:, 2].tolist() for x in network.trained] == 2 * [8 * [0] + 5 * [1]]


def shortcut(rows, agreement, seed):
    """Column 0 gives 75% everywhere, and column 1 agrees with the label that often."""
    generator = torch.Generator().manual_seed(seed)
    cause, noise, other = torch.rand(3, rows, generator=generator)
    label = (cause < 0.5) ^ (noise < 0.25)
    return 2.0 * torch.stack([cause < 0.5, label ^ (other > agreement)], dim=1) - 1, label.long()


@pytest.mark.parametrize("method", ["erm", "irm", "vrex"])
def test_at_their_defaults_irm_and_vrex_give_up_a_shortcut_that_erm_takes(method):
    domains = {"a": shortcut(10_000, 0.7, 0), "b": shortcut(10_000, 0.95, 1)}
    with seeded(0):
        network = nn.Sequential(nn.Linear(2, 16), nn.ReLU(), nn.Linear(16, 2))
    validation = {"a": shortcut(1000, 0.7, 3), "b": shortcut(1000, 0.95, 4)}
    train(network, domains, method, validation=validation, steps=300, batch_size=512, lr=0.02)
    reversed_accuracy = accuracy(network, shortcut(2000, 0.1, 2))
    assert reversed_accuracy < 0.2 if method == "erm" else reversed_accuracy > 0.7


def test_weights_from_before_the_penalty_has_its_weight_are_never_kept():
    wrong = {"v": (DOMAINS["a"][0], (DOMAINS["a"][1] + 1) % 3)}
    options = {"steps": 20, "record_every": 2, "patience": 2, "validation": wrong, "keep": "best"}
    assert 10 < train(mlp().double(), DOMAINS, VREx(anneal_steps=10), **options).phases[0].kept < 20


@pytest.mark.parametrize(
    ("outputs", "finish", "loss"),
    [
        (3, nn.LogSoftmax(1), nn.NLLLoss()),
        (3, nn.Softmax(1), lambda p, y: F.nll_loss(p.log(), y)),
        (3, nn.Identity(), lambda z, y: z.logsumexp(1) - z.gather(1, y[:, None])[:, 0]),
        (1, nn.Sigmoid(), lambda p, y: F.binary_cross_entropy(p[:, 0], (y == 1).double())),
    ],
)
def test_irm_scales_the_logits_however_the_network_ends(outputs, finish, loss):
    def on_one_logit(z, y):
        return F.binary_cross_entropy_with_logits(z[:, 0], (y == 1).double())

    with seeded(0):
        plain = nn.Linear(3, outputs).double()
    finished = nn.Sequential(deepcopy(plain), finish)
    options = {"steps": 3, "batch_size": 6, "lr": 0.1}
    train(plain, DOMAINS, IRM(10, 0), loss=on_one_logit if outputs == 1 else None, **options)
    train(finished, DOMAINS, IRM(10, 0), loss=loss, **options)
    torch.testing.assert_close(weights(finished), weights(plain), atol=1e-6, rtol=0)


@pytest.mark.parametrize("method", [IRM(5, 0), VREx(5, 0), CORAL(0)])
def test_a_domain_whose_targets_are_all_ignored_changes_nothing(method):
    unlabelled = {"d": (DOMAINS["a"][0], torch.full((12,), -100))}
    networks = mlp().double(), mlp().double()
    for network, domains in zip(networks, (DOMAINS, DOMAINS | unlabelled), strict=True):
        train(network, domains, method, steps=3, **FULL_BATCH)
    torch.testing.assert_close(*map(weights, networks), atol=1e-6, rtol=0)


def test_exact_gradient_matching_descends_on_equation_2_49():
    def objective(network, _):
        each = risks(network)
        found = [
            torch.autograd.grad(x, list(network.parameters()), create_graph=True) for x in each
        ]
        gradients = [torch.cat([part.flatten() for part in own]) for own in found]
        products = sum(a @ b for a, b in permutations(gradients, 2))
        return each.mean() - 0.2 * 2 / (3 * 2) * products

    network = mlp().double()
    expected = descended(network, objective, 4, torch.optim.SGD)
    train(network, DOMAINS, IDGM(0.2), steps=4, optimizer=torch.optim.SGD, **FULL_BATCH)
    torch.testing.assert_close(weights(network), expected)


def test_exact_gradient_matching_on_two_parabolas():
    # With risks (w - c)² / 2, the objective's slope is w - m - 4 gamma (w - m), m the mean of c.
    network, one = nn.Linear(1, 1, bias=False), torch.ones(1, 1)
    nn.init.constant_(network.weight, 5)
    options = FULL_BATCH | {"loss": lambda z, c: (z - c) ** 2 / 2, "optimizer": torch.optim.SGD}
    train(network, [(one, -one), (one, 3 * one)], IDGM(0.1), steps=1, **options)
    assert network.weight.item() == pytest.approx(5 - 0.05 * (1 - 4 * 0.1) * (5 - 1))


def test_gradient_matching_that_runs_away_is_an_error():
    with pytest.raises(TrainingError, match="traded the task for large gradients"):
        train(mlp().double(), DOMAINS, IDGM(100), steps=20, **FULL_BATCH)
