import json

import numpy as np
import pytest
import torch
from method_cases import accuracy, blobs, mlp, weights, with_sgd
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss
from torch.utils.data import Subset, TensorDataset

from algolearn.errors import BackendError, InputError, TrainingError
from algolearn.methods import ERM, History, Method, train
from algolearn.methods.training.data import Shuffle

TWO = {"a": blobs(90), "b": blobs(60, seed=1, shift=1.0)}


def test_erm_learns():
    network = mlp()
    train(network, TWO, steps=150, lr=0.03)
    assert accuracy(network, blobs(300, seed=2, shift=0.5)) > 0.99
    assert not network.training


def test_erm_finds_the_least_squares_line_of_the_pooled_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 2))
    y = np.where(np.arange(40) < 30, x @ [1, 2], x @ [-3, 1])[:, None]
    pairs = [torch.from_numpy(part).split(30) for part in (x, y)]
    network = nn.Linear(2, 1, bias=False).double()
    domains = dict(zip("ab", zip(*pairs, strict=True), strict=True))
    options = {"batch_size": 40, "lr": 0.2, "schedule": "constant", "loss": mse_loss}
    train(network, domains, with_sgd(ERM()), steps=200, **options)
    np.testing.assert_allclose(network.weight.detach().T, np.linalg.lstsq(x, y)[0], atol=1e-9)


def test_early_stopping_restores_the_best_weights_and_buffers():
    x, target = blobs(60, seed=3)
    # Half of these labels are wrong, so confidence on the training rows soon raises their loss.
    target = torch.where(torch.arange(60) < 30, target, (target + 1) % 3)
    network, seen = mlp(nn.BatchNorm1d(16)), []
    history = train(
        network,
        TWO,
        validation={"noisy": (x, target)},
        steps=500,
        lr=0.03,
        patience=30,
        record_every=5,
        progress=lambda *pair: seen.append(pair),
    )
    (phase,) = history.phases
    curve = history.curves["validation/loss"]
    assert phase.stop == phase.kept + 30 < 500
    assert curve.steps[np.argmin(curve.values)] == phase.kept
    assert cross_entropy(network(x), target).item() == pytest.approx(min(curve.values))
    assert seen == [(step, 500) for step in [*curve.steps, 500]]


@pytest.mark.parametrize(("tolerance", "kept"), [(0, 1), (0.01, 1), (0.1, 3)])
def test_the_last_weights_are_kept_within_the_tolerance(tolerance, kept):
    # The weight rises by 0.01 a step from 1, and the validation loss is the weight.
    network, one = nn.Linear(1, 1, bias=False), torch.ones(1, 1)
    nn.init.ones_(network.weight)
    options = {"lr": 0.01, "schedule": "constant", "loss": torch.mul, "tolerance": tolerance}
    history = train(network, {"a": (one, -one)}, validation={"v": (one, one)}, steps=3, **options)
    assert history.phases[0].kept == kept
    assert network.weight.item() == pytest.approx(1 + 0.01 * kept)


def test_validation_scores_are_those_of_the_network():
    validation = {"big": blobs(2500, seed=4, shift=9.0), "small": blobs(7, seed=5)}
    network = mlp()
    curves = train(network, TWO, validation=validation, steps=1).curves
    pooled = [torch.cat(parts) for parts in zip(*validation.values(), strict=True)]
    assert curves["validation/accuracy"].values == [pytest.approx(accuracy(network, pooled))]
    for name, data in validation.items():
        assert curves[f"validation/accuracy/{name}"].values == [accuracy(network, data)]


def test_the_seed_fixes_the_weights_and_spares_the_callers_random_state():
    results = []
    for seed in (1, 1, 2):
        torch.rand(1)
        network, before = mlp(nn.Dropout()), torch.get_rng_state()
        train(network, TWO, steps=10, batch_size=16, seed=seed)
        assert torch.equal(torch.get_rng_state(), before)
        results.append(weights(network))
    assert torch.equal(results[0], results[1])
    assert not torch.equal(results[0], results[2])


def test_datasets_train_as_tensors_do():
    first, second = mlp(), mlp()
    train(first, TWO, steps=5)
    train(second, {"a": Subset(TensorDataset(*TWO["a"]), range(90)), "b": TWO["b"]}, steps=5)
    assert torch.equal(weights(first), weights(second))


def test_several_inputs_masked_logits_and_idle_parameters():
    class Masked(nn.Module):
        def __init__(self):
            super().__init__()
            self.body, self.unused = mlp(), nn.Linear(1, 1)
            self.body[0].bias.requires_grad_(False)

        def forward(self, x, banned):
            return self.body(x).masked_fill(torch.arange(3) == banned[:, None], -torch.inf)

    x, target = blobs(90)
    data, network = (x, (target + 1) % 3, target.int()), Masked()
    frozen = network.body[0].bias.clone()
    train(network, {"a": data}, validation={"a": data}, steps=100, lr=0.03)
    assert accuracy(network, data) == 1
    assert torch.equal(network.body[0].bias, frozen)


def test_a_user_adds_a_method_with_one_small_class():
    class WorstDomain(Method):
        def step(self, training):
            batches = [training.draw_from([d], 32) for d in range(len(training.domains))]
            loss = max(training.objective(batch)["loss"] for batch in batches)
            training.descend(loss)
            return {"loss": loss, "one": 1.0}

    network = mlp()
    history = train(network, TWO, WorstDomain(), steps=120, lr=0.03, record_every=100)
    assert accuracy(network, TWO["b"]) == 1
    assert history.method == "worstdomain"
    assert (history.curves["one"].steps, history.curves["one"].values) == ([100, 120], [1, 1])


def test_history_survives_json():
    history = train(mlp(), TWO, validation=TWO, steps=6, record_every=2)
    assert History.from_dict(json.loads(json.dumps(history.to_dict()))) == history
    with pytest.raises(InputError, match="not a training history"):
        History.from_dict({"method": "erm"})


def test_a_shuffle_gives_each_row_once_a_pass():
    shuffle = Shuffle(np.arange(10, 17), np.random.default_rng(0))
    passes = np.concatenate([shuffle.take(count) for count in (3, 16, 2)]).reshape(3, 7)
    assert (np.sort(passes) == np.arange(10, 17)).all()
    assert (passes[0] != passes[1]).any()


def test_a_fatal_last_update_is_an_error():
    def steep(output, target):
        return (output - output.detach()).abs().sqrt().sum()

    with pytest.raises(TrainingError, match="by step 1, a weight is nan"):
        train(mlp(), TWO, steps=1, loss=steep)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "sgd"}, "method must be one of erm"),
        ({"steps": 0}, "steps must be a whole number"),
        ({"batch_size": 2.5}, "batch_size must be a whole number"),
        ({"lr": float("nan")}, "lr must be a positive number"),
        ({"schedule": "cosine"}, "schedule must be one of"),
        ({"patience": 0}, "patience must be"),
        ({"seed": -1}, "seed must be"),
        ({"seed": 2**64}, "seed must be"),
        ({"domains": {}}, "at least one name"),
        ({"domains": {"a": blobs(0)}}, "'a' has no rows"),
        ({"domains": {"a": blobs(4)[:1]}}, "inputs and a target"),
        ({"domains": {"a": (blobs(4)[0], blobs(5)[1])}}, r"differ in length: \[4, 5\]"),
        ({"domains": {"a": np.ones((4, 3))}}, "tuple of tensors"),
        ({"domains": {"a": blobs(4), "b": (torch.ones(4, 2), torch.ones(4))}}, "'a'.*shapes.*'b'"),
        ({"network": nn.ReLU()}, "no parameters"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        train(**{"network": mlp(), "domains": TWO} | options)


@pytest.mark.parametrize("device", ["cuda:99", "abacus"])
def test_a_missing_device_is_named(device):
    with pytest.raises(BackendError, match=device):
        train(mlp(), TWO, device=device)


def test_data_that_does_not_suit_the_network_is_a_training_error():
    labels_from_one = {"a": (torch.zeros(4, 2), torch.tensor([1, 2, 1, 2]))}
    with pytest.raises(TrainingError, match="Target 2 is out of bounds"):
        train(torch.nn.Linear(2, 2), labels_from_one, steps=1)
