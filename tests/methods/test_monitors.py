from itertools import permutations
from math import log

import numpy as np
import pytest
import torch
from method_cases import blobs, mlp, weights
from scipy.special import softmax
from scipy.stats import entropy
from torch import nn

from algolearn.errors import InputError
from algolearn.methods import generalization_ratio, informativeness, monitor, train, variation


def logits(rows):
    return torch.tensor(rows, dtype=torch.float64).log()


def test_a_case_worked_by_hand():
    # Over the two rows, the classes have (2/3, 1/3) and (1/4, 3/4) in training, and (1/2, 1/2)
    # in validation.
    training, validation = logits([[0.8, 0.2], [0.4, 0.6]]), logits([[0.3, 0.7], [0.3, 0.7]])
    v = max(log(3 / 4) + log(3 / 2), log(2) + log(2 / 3)) / 2
    forth, back = 2 / 3 * log(8 / 3) + log(4 / 9) / 3, log(3 / 8) / 4 + 3 / 4 * log(9 / 4)
    i = (forth + back) / 2 + 1e-6
    assert variation(training, validation) == pytest.approx(v, rel=1e-12)
    assert informativeness(training) == pytest.approx(i, rel=1e-12)
    assert generalization_ratio(training, validation) == pytest.approx(v * (i + 1) / i, rel=1e-12)


@pytest.mark.parametrize("masked", [0, 0.5])
@pytest.mark.parametrize("seed", range(10))
def test_against_scipy_one_distribution_at_a_time(seed, masked):
    rng = np.random.default_rng(seed)
    batches, rows, classes = rng.integers([1, 3, 2], [4, 9, 6])
    both = rng.normal(0, 3, (2, batches, rows, classes))
    live = rng.random((batches, rows, classes)) >= masked
    live[..., 0] = True
    both[:, ~live] = -np.inf
    paired = rng.random((batches, rows)) > 0.2
    q, p = softmax(both, axis=-1)

    v = 0
    for b, y in np.ndindex(batches, classes):
        if (kept := live[b, :, y] & paired[b]).any():
            v = max(v, entropy(p[b, kept, y], q[b, kept, y]))
    smallest = []
    for y, z in permutations(range(classes), 2):
        shared = enumerate(live[..., y] & live[..., z])
        if found := [entropy(q[b, r, y], q[b, r, z]) for b, r in shared if r.sum() > 1]:
            smallest.append(min(found))

    training, validation = torch.from_numpy(both)
    assert variation(training, validation, paired) == pytest.approx(v)
    assert informativeness(training) == pytest.approx(np.mean(smallest or [0]) + 1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_propositions_3_6_and_3_7(seed):
    training = torch.randn(2, 5, 4, generator=torch.Generator().manual_seed(seed)).double()
    # Adding a number to a row's logits leaves its posterior as it was.
    validation = training + torch.arange(5)[:, None]
    assert generalization_ratio(training, validation) == pytest.approx(0, abs=1e-12)
    validation[seed % 2, seed % 5, seed % 4] += 0.5
    assert generalization_ratio(training, validation) > variation(training, validation) > 1e-5


def test_a_constant_model_scores_zero_and_is_not_informative():
    constant = logits([[0.2, 0.5, 0.3]] * 4)
    assert generalization_ratio(constant, constant) == 0
    assert informativeness(constant) == pytest.approx(1e-6)


def test_probabilities_too_small_for_a_float_still_count():
    training = torch.tensor([[2000.0, 0], [0, 2000]])
    assert variation(training, training.flip(0)) == pytest.approx(2000)
    assert informativeness(training) == pytest.approx(2000)


def test_pairing_gives_a_perfect_classifier_zero():
    def one_hot(target):
        return 20.0 * torch.eye(3)[target], target

    seen, unseen = one_hot(torch.arange(30) % 3), one_hot(torch.tensor([2, 2, 1, 0, 2, 1]))
    assert monitor(nn.Identity(), {"a": seen}, {"b": unseen}, batch_size=5).ratio == 0
    assert generalization_ratio(seen[0][:6], unseen[0]) > 4
    # Class 2 has no partner here, and the filler in its place must not count.
    lacking = one_hot(torch.tensor([1, 0]))
    assert monitor(nn.Identity(), {"a": seen}, {"b": lacking}, batch_size=5).ratio == 0


def test_monitoring_tells_a_shift_and_leaves_the_network_alone():
    network, domains = mlp(nn.BatchNorm1d(16), nn.Dropout(0.2)), {"a": blobs(200)}
    train(network, domains, steps=60, lr=0.03)
    network.train()
    before = weights(network)
    x, target = blobs(200, seed=1)
    near = monitor(network, domains, {"same": (x, target)})
    far = monitor(network, domains, {"mirrored": (-x, target)})
    assert far.ratio > 3 * near.ratio
    assert far.informativeness == near.informativeness
    assert torch.equal(weights(network), before)
    assert all(module.training for module in network.modules())


def test_bad_logits_are_named():
    with pytest.raises(InputError, match="at least two rows"):
        informativeness(torch.zeros(1, 3))
    with pytest.raises(InputError, match="same shape"):
        variation(torch.zeros(4, 3), torch.zeros(5, 3))


def test_the_generalization_error_compares_the_worst_domains():
    network, domains = mlp(), {"a": blobs(90), "b": blobs(60, seed=1, shift=1.0)}
    train(network, domains, steps=100, lr=0.02)
    far = blobs(1500, seed=2, shift=30.0)
    with torch.no_grad():
        *seen, unseen = (
            float(nn.functional.cross_entropy(network(x), y)) for x, y in (*domains.values(), far)
        )
    found = monitor(network, domains, {"far": far})
    assert 0 < found.error == pytest.approx(unseen - max(seen), rel=1e-4)
    assert found.bound(3) == pytest.approx(3 * found.ratio + max(seen), rel=1e-4)
    assert monitor(network, {"far": far}, domains).error == 0
