import numpy as np
import pytest
import torch
from method_cases import Spy, blobs, mlp, tagged, weights
from scipy.special import expit
from scipy.stats import binomtest, chisquare
from torch import nn

from algolearn.errors import InputError
from algolearn.methods import GGD, train
from algolearn.methods.ggd import epsilon_greedy, signed_sigmoid


@pytest.mark.parametrize(("actions", "epsilon"), [(2, 0.1), (4, 0.3), (3, 1.0)])
def test_choices_have_the_frequencies_of_equation_10(actions, epsilon):
    rng, rewards = np.random.default_rng(0), -np.abs(np.arange(actions) - 1)
    counts = np.bincount([epsilon_greedy(rewards, epsilon, rng) for _ in range(20_000)])
    expected = epsilon / actions + (1 - epsilon) * (np.arange(actions) == 1)
    assert chisquare(counts, 20_000 * expected).pvalue > 0.01


@pytest.mark.parametrize("change", [-1e4, -2.0, 0.0, 0.3, 1e4])
def test_the_reward_is_a_signed_sigmoid(change):
    assert signed_sigmoid(-0.1, change) == pytest.approx(expit(-change))
    assert signed_sigmoid(5.0, change) == pytest.approx(-expit(-change))


def windows_and_choices(method, steps):
    """Train, and see from outside which batches each step had and which it descended on."""
    network = Spy(mlp())
    domains = tagged([200, 200, 50])
    history = train(network, domains, method, steps=steps, batch_size=6, record_every=1)
    windows = [x.reshape(2, method.actions, 6, 3)[0] for x in network.watched]
    choices = [
        [torch.equal(batch, x) for batch in window].index(True)
        for window, x in zip(windows, network.trained, strict=True)
    ]
    return torch.stack(windows), np.array(choices), history


def test_greedy_takes_the_lowest_loss_when_the_ratio_fell_and_the_highest_when_it_rose():
    offered = []

    def reward(ratio_change, loss_change):
        offered.append(loss_change)
        return signed_sigmoid(ratio_change, loss_change)

    method = GGD(actions=3, epsilon=0, reward=reward)
    windows, choices, history = windows_and_choices(method, 80)
    offered = np.reshape(offered, (80, 3))
    rose = np.diff(history.curves["ratio"].values, prepend=0) > 0
    assert 10 < rose.sum() < 70
    assert (choices == np.where(rose, offered.argmax(1), offered.argmin(1))).all()
    assert torch.equal(windows[1:, :-1], windows[:-1, 1:])

    change = np.diff(history.curves["loss"].values)
    np.testing.assert_allclose(offered[np.arange(80), choices][1:], change, atol=1e-5)
    kinds = np.where(rose[1:], np.where(change < 0, "overfitting", "underfitting"), "generalizing")
    assert method.transitions[1:] == kinds.tolist()
    assert history.details["transitions"]["generalizing"] == (~rose).sum()


def test_the_controls_meet_the_same_batches():
    def prefer_lowest(ratio_change, loss_change):
        return -np.tanh(loss_change)

    windows, greedy, _ = windows_and_choices(GGD(reward=prefer_lowest), 200)
    for policy in ("random", "plain"):
        same, choices, _ = windows_and_choices(GGD(reward=prefer_lowest, policy=policy), 200)
        assert torch.equal(same, windows)
        assert binomtest(int((choices == greedy).sum()), 200).pvalue > 0.01
        assert choices.mean() == (0 if policy == "plain" else pytest.approx(0.5, abs=0.1))


@pytest.mark.parametrize("source", ["domains", "validation"])
def test_validation_rows_get_no_gradient_and_leave_no_mark(source):
    # Only the held-out rows use the third input, so only they could move its weights.
    seen, unseen = tagged([60, 60]).values()
    data = {"domains": {"seen": seen}, "validation": {}}
    data[source]["unseen"] = unseen
    network = Spy(mlp(nn.BatchNorm1d(16)))
    before = network.body[0].weight.clone()
    train(network, method=GGD(held_out="unseen"), steps=30, batch_size=8, **data)
    assert (network.body[0].weight != before).all(0).tolist() == [True, True, False]
    assert torch.cat(network.watched)[:, 2].any()
    assert not torch.cat(network.trained)[:, 2].any()
    assert network.body[1].num_batches_tracked == 30


def test_validation_rows_act_only_through_the_choice():
    def result(policy, scale):
        network, (x, target) = mlp(nn.BatchNorm1d(16)), blobs(40, seed=1)
        domains = {"a": blobs(60), "b": (scale * x, target)}
        train(network, domains, GGD(policy=policy), steps=20, batch_size=8)
        return weights(network)

    assert torch.equal(result("random", 1), result("random", -3))
    assert not torch.equal(result("reward", 1), result("reward", -3))


def test_partners_share_the_label_and_the_integer_inputs():
    seen = []

    class Conditional(nn.Linear):
        def forward(self, x, context):
            if not self.training:
                seen.append(torch.stack([x[:, 0], context]).reshape(2, 2, -1))
            return super().forward(x)

    rows = torch.arange(48)
    data = ((rows % 3).float()[:, None], rows % 4, rows % 3)
    train(Conditional(1, 3), {"a": data, "b": data}, "ggd", steps=5, batch_size=7)
    assert len(seen) == 5
    assert all(torch.equal(both[:, 0], both[:, 1]) for both in seen)


def test_the_default_validation_domain_costs_no_class_and_the_fewest_rows():
    domains = {"large": blobs(90, classes=2), "small": blobs(20, classes=2), "rare": blobs(6)}
    assert train(mlp(), domains, "ggd", steps=1).details["held_out"] == "small"


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        (GGD(), {"batch_size": 1}, "batch_size must be a whole number from 2"),
        (GGD(held_out="d9"), {}, "held_out must be one of d0, d1"),
        (GGD(held_out="a"), {"domains": {"a": blobs(9)}}, "the only training domain"),
        (GGD(pair_on=lambda batch: batch.inputs[0][:, 2]), {}, "no validation row has the label"),
        (GGD(), {"domains": dict.fromkeys("ab", (2 * torch.eye(3),) * 2)}, "class numbers"),
    ],
)
def test_bad_requests_are_named(method, options, message):
    with pytest.raises(InputError, match=message):
        train(mlp(), method=method, **{"domains": tagged([9, 9])} | options)


@pytest.mark.parametrize("options", [{"actions": 1}, {"epsilon": 1.1}, {"policy": "best"}])
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        GGD(**options)


@pytest.mark.parametrize("activation", [nn.Tanh(), nn.ReLU(inplace=True)])
def test_descent_in_the_classifier_alone_leaves_the_base_model_as_it_was(activation):
    base = [nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Linear(8, 8), activation]
    network = nn.Sequential(*base, nn.Linear(8, 5), nn.Linear(5, 3))
    before = [weights(layer) for layer in network if layer is not activation]
    train(network, tagged([60, 60]), GGD(classifier_only=True), steps=5, batch_size=8)
    after = [weights(layer) for layer in network if layer is not activation]
    assert [a.equal(b) for a, b in zip(before, after, strict=True)] == [True] * 3 + [False] * 2
    assert all(weight.requires_grad for weight in network.parameters())


def test_the_history_has_both_sides_of_the_generalization_inequality():
    curves = train(mlp(), tagged([60, 60]), "ggd", steps=9, batch_size=8, record_every=1).curves
    worst, bound, error = (
        np.array(curves[f"inequality/{name}"].values) for name in ("worst batch", "bound", "error")
    )
    assert bound - curves["ratio"].values == pytest.approx(worst - error)
    assert (worst - error >= np.array(curves["loss"].values) - 1e-6).all() and error.any()
