"""Weight decay, a caller's optimizer, callbacks and the progress bar."""

from copy import deepcopy
from functools import partial

import pytest
import torch
from method_cases import blobs, mlp, weights
from torch import nn
from torch.nn.functional import cross_entropy
from torch.optim import SGD, Adam, AdamW, NAdam
from torch.optim.lr_scheduler import OneCycleLR

import algolearn as al
from algolearn.methods import MLDG, EncoderDecoder, train
from algolearn.models.encoders import Raw

X, Y = blobs(30)
DATA = X.double(), Y
TWO = [blobs(30), blobs(30, seed=1)]


def plain_loop(network, optimizer, steps, cycle):
    peaks = [group["lr"] for group in optimizer.param_groups]
    schedule = OneCycleLR(optimizer, peaks, steps, cycle_momentum=False) if cycle else None
    for _ in range(steps):
        optimizer.zero_grad()
        cross_entropy(network(DATA[0]), Y).backward()
        optimizer.step()
        if schedule:
            schedule.step()
    return weights(network)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"weight_decay": 0.3, "lr": 0.1}, partial(Adam, lr=0.1, weight_decay=0.3)),
        ({"optimizer": AdamW, "lr": 0.1}, partial(AdamW, lr=0.1)),
        ({"optimizer": AdamW, "weight_decay": 0.5}, partial(AdamW, weight_decay=0.5)),
        ({"optimizer": AdamW, "weight_decay": 0, "lr": 0.1}, partial(Adam, lr=0.1)),
        (
            {"optimizer": partial(SGD, lr=0.2, weight_decay=9), "weight_decay": 0.5},
            partial(SGD, lr=0.2, weight_decay=0.5),
        ),
        (
            {"optimizer": partial(NAdam, decoupled_weight_decay=True), "weight_decay": 0.5},
            partial(NAdam, decoupled_weight_decay=True, weight_decay=0.5),
        ),
        ({"optimizer": lambda own: SGD(own, 0.2, 0.9)}, partial(SGD, lr=0.2, momentum=0.9)),
        ({"optimizer": partial(SGD, lr=9), "lr": 0.2}, partial(SGD, lr=0.2)),
    ],
)
def test_training_is_the_plain_loop_with_that_optimizer(options, expected):
    network, twin = mlp().double(), mlp().double()
    train(network, DATA, steps=5, batch_size=30, schedule="constant", **options)
    found = plain_loop(twin, expected(twin.parameters()), 5, cycle=False)
    torch.testing.assert_close(weights(network), found)


def test_the_last_weights_are_kept_even_after_a_validation_loss_of_zero():
    network, x = nn.Linear(1, 1, bias=False), torch.ones(4, 1)
    nn.init.zeros_(network.weight)
    options = {"optimizer": SGD, "lr": 0.25, "schedule": "constant", "steps": 8, "patience": 1}
    options["loss"] = lambda output, target: ((output - target).abs() - 0.5).relu()
    train(network, (x, 9 * x), validation=(x, 0 * x), keep="last", **options)
    assert network.weight.item() == 2


def test_an_optimizer_keeps_the_rate_of_each_group_and_gets_it_back():
    def grouped(network):
        groups = [{"params": network[0].parameters(), "lr": 0.01}, {"params": network[2].weight}]
        return SGD(groups, 0.5)

    network, twin = mlp().double(), mlp().double()
    optimizer = grouped(network)
    before = optimizer.state_dict()["param_groups"]
    train(network, DATA, steps=10, batch_size=30, optimizer=optimizer)
    torch.testing.assert_close(weights(network), plain_loop(twin, grouped(twin), 10, cycle=True))
    assert optimizer.state_dict()["param_groups"] == before


def test_weight_decay_reaches_a_method_that_sets_the_gradients_itself():
    options = {"steps": 1, "schedule": "constant", "optimizer": SGD, "lr": 0.1}
    plain, decayed = mlp(), mlp()
    train(plain, TWO, MLDG(), **options)
    train(decayed, TWO, MLDG(), weight_decay=2, **options)
    torch.testing.assert_close(
        weights(decayed), weights(plain) - 0.2 * weights(mlp()), atol=1e-6, rtol=0
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"optimizer": "sgd"}, "optimizer must be a torch optimizer"),
        ({"optimizer": SGD(mlp().parameters())}, "holds none of the weights"),
        ({"weight_decay": -1}, "weight_decay must be"),
        ({"workers": -1}, "workers must be"),
        ({"progress": "yes"}, "progress must be"),
        ({"callback": [print]}, "callback must be"),
        ({"callback": lambda _, metrics: metrics["acc"]}, "callback failed.*metrics loss.*'acc'"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(al.AlgolearnError, match=cause):
        train(mlp(), TWO, steps=1, **options)


def test_a_callback_gets_every_point_and_leaves_the_training_as_it_is():
    network, twin, seen = mlp(nn.Dropout(0.2)), mlp(nn.Dropout(0.2)), {}

    def callback(step, metrics):
        seen[step] = metrics
        scores = al.evaluate(network.eval(), TWO)
        assert scores.loss == pytest.approx(metrics["validation/loss"])
        return 17

    options = {"validation": TWO, "steps": 7, "record_every": 3}
    history = train(network, TWO, callback=callback, **options)
    assert seen == history.to_pandas().to_dict("index")
    assert list(seen) == [3, 6, 7]
    assert history == train(twin, TWO, **options)


@pytest.mark.parametrize("method", ["erm", "dibe", "irm"])
def test_a_callback_ends_all_phases(method):
    network, calls, last = EncoderDecoder(mlp(), nn.Linear(3, 3)), [], []

    def callback(step, _):
        last[:] = [deepcopy(network)]
        return step >= 4

    options = {"steps": 50, "record_every": 2, "progress": lambda *pair: calls.append(pair)}
    assert train(network, TWO, method, callback=callback, **options).steps == 4
    assert torch.equal(weights(network), weights(last[0]))
    assert calls == [(2, 50), (4, 50), (50, 50)]


def test_the_bar_shows_the_steps_taken_and_the_scores(capsys):
    options = {"validation": TWO, "steps": 90, "callback": lambda step, _: step == 6}
    train(mlp(), TWO, progress=False, **options)
    assert capsys.readouterr() == ("", "")
    train(mlp(), TWO, progress=True, **options)
    out, err = capsys.readouterr()
    assert not out
    assert all(part in err.split("\r")[-1] for part in ("erm", "6/90", "validation/accuracy="))


def test_fit_takes_the_same_options(capsys, monkeypatch):
    monkeypatch.setattr("algolearn.models.fitting.choose_encoder", lambda *_: Raw)
    rows = torch.arange(40)
    traces = al.Traces(rows[:, None].numpy(), [0] * 40, (1 + rows // 20).numpy(), run=range(40))
    al.fit(traces, "rules", progress=True)
    assert "rules: 100%" in capsys.readouterr().err
    seen = []
    options = {"optimizer": AdamW, "weight_decay": 0.01, "progress": True, "steps": 2}
    al.fit(traces, callback=lambda step, _: seen.append(step), **options)
    assert seen == [1, 2]
    assert capsys.readouterr().err.count("\n") == 1
