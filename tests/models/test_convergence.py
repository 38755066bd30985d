"""Training stops once it has converged, and not before."""

import numpy as np
import pytest
import torch

import algolearn as al
from algolearn.methods import ERM
from algolearn.methods.training.optimizers import adam, doubling_cycles
from algolearn.models.shrinkage import InputShrinkage


class Brief(ERM):
    """Cycles of 40, 80, 160 and 320 steps."""

    default_steps = 600


def table(rule, rows, seed, noise=0.0, width=4):
    rng = np.random.default_rng(seed)
    values = rng.integers(2, 10**6, (rows, width))
    labels = rule(*values.T) ^ (rng.random(rows) < noise)
    return al.Traces(values, ["test"] * rows, np.where(labels, "yes", "no"), run=np.arange(rows))


def less(a, b, *_):
    return a < b


def test_a_learned_table_stops_early():
    model = al.fit(table(less, 3000, 0), Brief(), encoder="comparison")
    assert model.history.steps <= 120
    assert al.evaluate(model, table(less, 3000, 1)).accuracy == 1


def test_a_noisy_table_stops_at_its_noise():
    model = al.fit(table(less, 20_000, 0, noise=0.1), Brief(), encoder="comparison")
    assert model.history.steps < 600
    assert al.evaluate(model, table(less, 3000, 1)).accuracy > 0.995


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_rare_branch_is_waited_for(noise):
    def rule(a, b, c, d, e):
        return (a < b) ^ ((a < c) & (c < d) & (d < e) & (e < b))

    model = al.fit(table(rule, 20_000, 0, noise, width=5), encoder="comparison")
    test = table(rule, 6000, 1, width=5)
    rare = rule(*test.features.T) != less(*test.features.T)
    assert 20 < rare.sum() < 80
    assert (model.predict(test) == test.successor)[rare].all()


def test_a_plateau_is_not_taken_for_noise():
    def parity(*x):
        return np.logical_xor.reduce([x[k] < x[k + 1] for k in range(0, len(x), 2)])

    method = ERM()
    method.default_steps = 150
    model = al.fit(table(parity, 20_000, 0, width=20), method, encoder="comparison")
    assert model.history.curves["validation/accuracy"].values[-1] < 0.9
    assert model.history.steps == 150


@pytest.mark.parametrize(
    "options",
    [{"steps": 150}, {"patience": None}, {"lr": 0.01}, {"validation": 0}, {"encoder": "mixed"}],
    ids=str,
)
def test_a_plan_of_the_caller_and_real_inputs_get_every_step(options):
    method = ERM()
    method.default_steps = 150
    model = al.fit(table(less, 300, 0), method, **{"encoder": "threshold"} | options)
    assert model.history.steps == 150


def test_a_small_wide_table_is_learned_quickly_and_not_by_heart():
    def rule(a, b, c, d, *_):
        return (a < b) & (c < d)

    model = al.fit(table(rule, 600, 0, width=16), encoder="comparison")
    assert model.history.steps == 200
    assert al.evaluate(model, table(rule, 3000, 1, width=16)).accuracy == 1


def test_shrinkage_is_the_proximal_step_of_a_group_lasso():
    layer = torch.nn.Linear(2, 4)
    shrinkage = InputShrinkage(layer, rows=400, batch_size=100)
    layer.weight.data = torch.tensor([[2.0, 0.1], [-2, 0.1], [2, -0.1], [2, 0.1]])
    shrinkage(torch.optim.SGD(layer.parameters(), 1.0))
    shrinkage(torch.optim.Adam(layer.parameters(), 1.0))
    assert layer.weight.tolist() == [[1.75, 0], [-1.75, 0], [1.75, 0], [1.75, 0]]


@pytest.mark.parametrize("steps", [1, 2, 7, 500, 3000])
def test_the_cycles_share_out_the_steps(steps):
    cycles = doubling_cycles(steps)
    assert sum(cycle.steps for cycle in cycles) == steps
    assert min(cycle.steps for cycle in cycles) > 0 and cycles[-1].boost == 1


def test_train_asks_a_callers_test_after_each_cycle():
    network, answers = torch.nn.Linear(2, 2), [False, True]
    data = {"all": (torch.randn(20, 2), torch.arange(20) % 2)}
    history = al.train(network, data, steps=150, converged=lambda _: answers.pop(0))
    assert (history.steps, answers) == (30, [])


def test_our_adam_takes_the_steps_of_pytorchs():
    ours, theirs = (torch.linspace(-1, 1, 12).requires_grad_() for _ in range(2))
    for weight, optimizer in ((ours, adam([ours], 0.1)), (theirs, torch.optim.Adam([theirs], 0.1))):
        for _ in range(20):
            optimizer.zero_grad()
            (weight - 3).pow(4).sum().backward()
            optimizer.step()
    torch.testing.assert_close(ours, theirs)
