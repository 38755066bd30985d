from collections import Counter

import numpy as np
import pytest
import torch
from method_cases import Spy, blobs, mlp, tagged, weights, with_sgd
from scipy.special import log_softmax
from torch import nn

from algolearn.errors import InputError, TrainingError
from algolearn.methods import MLDG, train

ALPHA, BETA, GAMMA = 0.5, 0.1, 0.7


def loss(w, domains):
    """Equation 2.43 for `mlp`, in NumPy: the mean of the domains' mean losses."""
    w1, b1, w2, b2 = np.split(w, [48, 64, 112])
    means = []
    for x, target in domains:
        logits = np.tanh(x.numpy() @ w1.reshape(16, 3).T + b1) @ w2.reshape(3, 16).T + b2
        means.append(-log_softmax(logits, axis=1)[np.arange(len(x)), target.numpy()].mean())
    return np.mean(means)


def slope(function, w, h=1e-4):
    return np.array([function(w + h * e) - function(w - h * e) for e in np.eye(len(w))]) / (2 * h)


def one_step(second_order):
    """The weights before and after a step whose batches hold whole domains, and its split."""
    domains = {name: (x.double(), y) for name, (x, y) in tagged([6, 3, 2]).items()}
    network = Spy(mlp().double())
    before = weights(network).numpy()
    method = with_sgd(MLDG(ALPHA, GAMMA, second_order=second_order))
    train(network, domains, method, steps=1, batch_size=12, lr=BETA, schedule="constant")
    split = [[domains[f"d{int(tag)}"] for tag in x[:, 2].unique()] for x in network.trained]
    return before, weights(network).numpy(), *split


def test_second_order_follows_finite_differences_of_equation_2_46():
    before, after, meta_train, meta_test = one_step(second_order=True)

    def objective(w):
        adapted = w - ALPHA * slope(lambda v: loss(v, meta_train), w)
        return loss(w, meta_train) + GAMMA * loss(adapted, meta_test)

    for direction in np.random.default_rng(0).normal(size=(6, len(before))):
        change = objective(before + 1e-4 * direction) - objective(before - 1e-4 * direction)
        assert (before - after) @ direction / BETA == pytest.approx(change / 2e-4, abs=1e-5)
    assert np.abs(after - one_step(second_order=False)[1]).max() > 1e-3


def test_first_order_adds_the_gradient_at_the_adapted_weights():
    before, after, meta_train, meta_test = one_step(second_order=False)
    inner = slope(lambda w: loss(w, meta_train), before)
    outer = slope(lambda w: loss(w, meta_test), before - ALPHA * inner)
    np.testing.assert_allclose(after, before - BETA * (inner + GAMMA * outer), atol=1e-8)


@pytest.mark.parametrize(("count", "held", "splits"), [(2, 1, 2), (4, 1, 4), (4, 2, 6)])
def test_each_step_splits_the_domains_anew_and_gives_them_equal_shares(count, held, splits):
    network = Spy(mlp())
    domains = tagged([500, 3, 40, 7][:count])
    train(network, domains, MLDG(meta_test_domains=held), steps=60, batch_size=12)
    shares = [Counter(x[:, 2].tolist()) for x in network.trained]
    for meta_train, meta_test in zip(shares[::2], shares[1::2], strict=True):
        assert sorted([*meta_train, *meta_test]) == list(range(count))
        assert list(meta_test.values()) == [12 // held] * held
        assert set(meta_train.values()) == {12 // (count - held)}
    assert len({frozenset(meta_test) for meta_test in shares[1::2]}) == splits


@pytest.mark.parametrize("second_order", [False, True])
def test_buffers_see_both_batches(second_order):
    network = Spy(nn.Sequential(nn.BatchNorm1d(3, momentum=None), mlp()))
    train(network, tagged([30, 30]), MLDG(second_order=second_order), steps=5, batch_size=8)
    assert len(network.trained) == 10
    torch.testing.assert_close(network.body[0].running_mean, torch.cat(network.trained).mean(0))


def test_the_meta_train_side_is_never_empty():
    with pytest.raises(TrainingError, match="at least 3 training domains"):
        train(mlp(), {"a": blobs(9), "b": blobs(9)}, MLDG(meta_test_domains=2))


@pytest.mark.parametrize("option", ["inner_lr", "meta_weight", "meta_test_domains"])
def test_negative_options_are_refused(option):
    with pytest.raises(InputError, match=option):
        MLDG(**{option: -1})
