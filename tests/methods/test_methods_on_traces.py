import numpy as np
import pytest
import torch

import algolearn as al
from algolearn.learning.curves import plot_history
from algolearn.methods import DIBE, GGD, METHODS
from algolearn.models.fitting import applicable_methods


def decisions(rows, spreads, seed=0):
    """State "p" asks whether a < b, and state "q" whether c is below, at or above b."""
    rng = np.random.default_rng(seed)
    domain = np.resize(spreads, rows)
    a, b, c = features = rng.integers(-domain, domain + 1, (3, rows))
    state = rng.choice(["p", "q"], rows)
    at_q = np.array(["below", "at", "above"])[np.sign(c - b) + 1]
    successor = np.where(state == "p", np.where(a < b, "yes", "no"), at_q)
    return al.Traces(features.T, state, successor, domain=domain)


TRAINING, SHIFTED = decisions(3000, [3, 6, 12]), decisions(600, [1000], seed=1)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_fits_traces_and_its_model_is_stored_whole(method, tmp_path):
    model = al.fit(TRAINING, method, encoder="comparison", steps=200, batch_size=64)
    assert al.evaluate(model, SHIFTED).worst_domain > 0.99
    model.save(tmp_path / "model")
    loaded = al.load_model(tmp_path / "model")
    assert (loaded.method, loaded.history) == (method, model.history)
    assert (loaded.predict(SHIFTED) == model.predict(SHIFTED)).all()
    lines = [line for axes in plot_history(loaded.history).axes for line in axes.lines]
    assert sum(len(line.get_xdata()) > 2 for line in lines) == len(model.history.curves)


@pytest.mark.parametrize("encoder", ["comparison", "standardized", "raw"])
def test_dibe_has_the_widths_of_the_thesis_and_codes_that_ignore_the_state(encoder):
    method = DIBE()
    model = al.fit(TRAINING, method, steps=10, encoder=encoder, validation=0)
    # Two branching states, and at most three successors.
    assert (model.network.architecture.hidden, method.codes.shape) == ([256, 131], (3000, 6))
    by_domain = np.argsort(TRAINING.domain_index, kind="stable")
    np.testing.assert_allclose(model.codes(TRAINING)[by_domain], method.codes, atol=1e-5)
    other = al.Traces(TRAINING.features, TRAINING.state[::-1], TRAINING.successor[::-1])
    assert (model.codes(other) == model.codes(TRAINING)).all()


def test_on_real_traces_the_contrastive_loss_ends_far_below_its_ablation(shared):
    traces = al.read_traces(shared / "reference-traces/heap_sort/train")
    ends = []
    for method in (DIBE(), DIBE(contrastive=False)):
        history = al.fit(traces, method, encoder="comparison", steps=400).history
        shares = np.array(history.details["cluster_sizes"]) / len(method.clusters)
        floor = method.eps * (shares**2).sum()
        ends.append(history.curves["contrastive_loss"].values[-1] - floor)
        assert history.details["distance_from_binary"] < 0.05
    assert 0 < ends[0] < ends[1] / 2


def test_any_method_can_have_a_bottleneck():
    assert al.fit(TRAINING, encoder="raw", steps=1, bottleneck=3).codes(SHIFTED).shape == (600, 3)
    with pytest.raises(al.InputError, match="no codes"):
        al.fit(TRAINING, encoder="raw", steps=1).codes(SHIFTED)
    with pytest.raises(al.InputError, match="width of the bottleneck"):
        al.fit(TRAINING, "dibe", bottleneck=0)


def test_ggd_holds_out_the_domain_that_is_named():
    history = al.fit(TRAINING, GGD(held_out=6), encoder="comparison", steps=20).history
    assert history.details["held_out"] == "6"
    assert torch.tensor(history.curves["variation"].values).min() > 0


def test_which_methods_apply():
    assert applicable_methods(TRAINING) == ["erm", "mldg", "fish", "dibe", "ggd"]
    assert applicable_methods(SHIFTED) == ["erm"]
    apart = al.Traces(SHIFTED.features, SHIFTED.state, SHIFTED.successor, domain=SHIFTED.state)
    assert applicable_methods(apart) == ["erm", "mldg", "fish", "dibe"]


@pytest.mark.filterwarnings("ignore:dibe's codes")
def test_each_hidden_layer_has_its_activation_also_after_storing(tmp_path):
    layers = {"hidden": [8], "decoder": [6, 5, 4], "activation": ["sigmoid", "relu", "sigmoid"]}
    model = al.fit(TRAINING, "dibe", steps=4, encoder="raw", **layers)
    model.save(tmp_path / "model")
    loaded = al.load_model(tmp_path / "model")
    x, state = torch.randn(7, 3), torch.zeros(7, dtype=torch.int64)
    linear = [layer for layer in model.network.modules() if isinstance(layer, torch.nn.Linear)]
    code = linear[1](linear[0](x).sigmoid()).sigmoid()
    hidden = linear[2](torch.cat([code, torch.zeros(7, 1)], 1)).relu()
    expected = linear[5](linear[4](linear[3](hidden).sigmoid()).sigmoid())
    torch.testing.assert_close(loaded.network(x, state), expected)
    with pytest.raises(al.InputError, match="relu, sigmoid"):
        al.fit(TRAINING, activation="tanh")
