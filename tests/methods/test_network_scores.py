"""The scores of any network, and how scores and histories display."""

import pytest
import torch
from method_cases import accuracy, blobs, mlp, weights
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss

import algolearn as al
from algolearn.methods import History

DOMAINS = {"near": blobs(700), "far": blobs(11, seed=1, shift=9.0)}
POOLED = [torch.cat(parts) for parts in zip(*DOMAINS.values(), strict=True)]
HOSTILE = "<b>[red]$x$"


def test_scores_are_those_of_plain_pytorch_and_leave_the_network_alone():
    network, loss = (
        mlp(nn.BatchNorm1d(16), nn.Dropout()),
        nn.CrossEntropyLoss(torch.arange(3) + 1.0),
    )
    before = weights(network)
    scores = al.evaluate(network, DOMAINS, loss=loss, batch_size=50)
    assert all(layer.training for layer in network.modules())
    assert torch.equal(weights(network), before)

    network.eval()
    shares = {name: accuracy(network, data) for name, data in DOMAINS.items()}
    losses = {name: loss(network(x), y).item() for name, (x, y) in DOMAINS.items()}
    assert (scores.by_domain, scores.worst_domain) == (shares, min(shares.values()))
    assert scores.accuracy == accuracy(network, POOLED)
    assert scores.loss_by_domain == pytest.approx(losses)
    assert scores.worst_loss == pytest.approx(max(losses.values()))
    assert scores.loss == pytest.approx(loss(network(POOLED[0]), POOLED[1]).item())
    assert scores.rows_by_domain == {"near": 700, "far": 11}


def test_a_regression_has_a_loss_and_no_accuracy():
    x = POOLED[0]
    scores = al.evaluate(nn.Identity(), (x, x + 2), loss=mse_loss)
    assert (scores.accuracy, scores.worst_domain, scores.loss) == (None, None, pytest.approx(4))
    assert str(scores).splitlines()[-1].split() == ["worst", "domain", "-", "4"]


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        (nn.Linear(5, 3), "cannot be scored.*shapes"),
        (nn.Linear(3, 1), "pass loss="),
        (len, "Module"),
    ],
)
def test_refusals(network, cause):
    with pytest.raises(al.InputError, match=cause):
        al.evaluate(network, DOMAINS)


def test_results_display_as_tables_in_which_names_stay_text():
    network, domains = mlp(), {HOSTILE: blobs(30)}
    history = al.train(network, domains, validation=domains, steps=3)
    traces = al.Traces([[0], [1]] * 5, [0] * 10, [1, 2] * 5, domain=[HOSTILE] * 10)
    results = history, al.evaluate(network, domains), al.evaluate(al.fit(traces, "rules"), traces)
    for result in results:
        assert HOSTILE in repr(result) == str(result)
        assert "&lt;b&gt;[red]$x$" in result._repr_html_()
        assert "<b>" not in result._repr_html_()
    x, y = domains[HOSTILE]
    (line,) = [line for line in str(history).splitlines() if "validation/loss" in line]
    assert float(line.split()[2]) == pytest.approx(cross_entropy(network(x), y).item(), abs=1e-3)
    assert "0 steps" in repr(History("erm"))


def test_a_plot_is_a_figure_that_a_notebook_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    figure = al.plot_history(al.train(mlp(), DOMAINS, steps=2))
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert not list(tmp_path.iterdir())
