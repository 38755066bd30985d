from collections import Counter

import numpy as np
import pytest
import torch
from method_cases import Spy, mlp, tagged
from scipy.stats import chisquare
from torch import nn
from torch.nn.functional import mse_loss

from algolearn.errors import InputError
from algolearn.methods import Fish, train

# One weight w, with the losses (w - 3)² and (2w + 2)².
POINTS = {1.0: 3.0, 2.0: -2.0}


def fit_weight(method, steps, seed):
    """The weight, from 1, and the inputs in the order in which they came."""
    network = Spy(nn.Linear(1, 1, bias=False).double())
    nn.init.ones_(network.body.weight)
    domains = {str(x): torch.tensor([[[x]], [[y]]]).double().unbind() for x, y in POINTS.items()}
    options = {"batch_size": 1, "lr": 0.1, "schedule": "constant", "loss": mse_loss}
    train(network, domains, method, steps=steps, seed=seed, **options)
    return network.body.weight.item(), tuple(x.item() for x in network.trained)


def test_a_step_with_sgd_worked_by_hand():
    # The gradients are 2w - 6 and 8w + 8. In one order w goes 1, 1.4, -0.52, and in the other
    # 1, -0.6, 0.12. The outer step keeps a quarter of the way.
    expected = {(1, 2): 1 + (-0.52 - 1) / 4, (2, 1): 1 + (0.12 - 1) / 4}
    results = [fit_weight(Fish(0.25, "sgd"), 1, seed) for seed in range(8)]
    assert {order: weight for weight, order in results} == pytest.approx(expected)


def test_adam_keeps_its_moments_between_steps():
    weight, order = fit_weight(Fish(0.25, "adam"), 4, seed=0)
    outer = w = 1.0
    mean = square = 0.0
    for t, x in enumerate(order, 1):
        gradient = 2 * x * (w * x - POINTS[x])
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        w -= 0.1 * mean / (1 - 0.9**t) / (np.sqrt(square / (1 - 0.999**t)) + 1e-8)
        if t % 2 == 0:
            outer = w = outer + 0.25 * (w - outer)
    assert len(order) == 8
    assert weight == pytest.approx(outer, abs=1e-9)


def test_every_order_of_the_domains_is_as_likely():
    network = Spy(mlp())
    train(network, tagged([300, 3, 30]), "fish", steps=240, batch_size=4)
    tags = torch.stack(network.trained)[:, :, 2]
    assert (tags == tags[:, :1]).all()
    orders = Counter(map(tuple, tags[:, 0].reshape(-1, 3).tolist()))
    assert [sorted(order) for order in orders] == [[0, 1, 2]] * 6
    assert chisquare(list(orders.values())).pvalue > 0.01


def test_buffers_reach_the_outer_model():
    network = Spy(nn.Sequential(nn.BatchNorm1d(3, momentum=None), mlp()))
    train(network, tagged([30, 30]), "fish", steps=5, batch_size=8)
    torch.testing.assert_close(network.body[0].running_mean, torch.cat(network.trained).mean(0))


@pytest.mark.parametrize("options", [{"meta_lr": 0}, {"meta_lr": 1.5}, {"inner": "lbfgs"}])
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Fish(**options)
