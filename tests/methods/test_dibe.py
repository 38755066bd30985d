from math import log

import numpy as np
import pytest
import torch
from method_cases import accuracy, blobs, mlp, weights
from scipy.spatial.distance import pdist
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score
from torch import nn

from algolearn.errors import InputError
from algolearn.methods import DIBE, MLDG, EncoderDecoder, encoder_widths, seeded, train
from algolearn.methods.clustering import dbscan, elbow_kmeans
from algolearn.methods.dibe import binary_loss

DOMAINS = {"a": blobs(120), "b": blobs(90, seed=1, shift=1.0)}
X, TARGET = (torch.cat(parts) for parts in zip(*DOMAINS.values(), strict=True))


def bottleneck(seed=0):
    with seeded(seed):
        return EncoderDecoder(mlp(seed=seed), nn.Linear(3, 3))


def fitted(seed=0, steps=300, **options):
    network, method = bottleneck(seed), DIBE(**options)
    history = train(network, DOMAINS, method, steps=steps, batch_size=64, lr=0.02, record_every=10)
    return network, method, history


def fitted_on_signs(seed, **options):
    """Classes that touch and a code with units to spare, so pretraining leaves work undone."""
    with seeded(seed):
        x = torch.randn(2, 1000, 4) * torch.tensor([1, 3])[:, None, None]
        encoder = nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Linear(32, 8))
        network, method = EncoderDecoder(encoder, nn.Linear(8, 4)), DIBE(**options)
    target = (x[..., 0] < x[..., 1]) + 2 * (x[..., 2] < x[..., 3])
    domains = {"narrow": (x[0], target[0]), "wide": (x[1], target[1])}
    history = train(network, domains, method, steps=300, batch_size=64, lr=0.02, record_every=10)
    assert accuracy(network, domains["wide"]) > 0.95
    return method, history


class Given:
    """A clusterer whose answer is known."""

    def __init__(self, labels):
        self.labels = labels

    def fit_predict(self, codes):
        return self.labels


def test_the_binary_loss_worked_by_hand():
    assert binary_loss(torch.tensor([[0.0, 1], [1, 1]])) == 0
    assert binary_loss(torch.tensor([[0.5, 1], [0.25, 0]])) == pytest.approx(log(1 + 25 / 256))


def test_the_widths_of_equation_8_1():
    assert encoder_widths(256, 3) == [256, 129, 3]
    assert encoder_widths(128, 8, layers=3) == [128, 88, 48, 8]
    assert encoder_widths(16, 32) == [16, 24, 32]


def test_the_three_phases_find_the_classes():
    network, method, history = fitted()
    torch.testing.assert_close(method.codes, network.encoder(X))
    gap = (method.codes - method.codes.round()).abs()
    assert history.details["distance_from_binary"] == pytest.approx(gap.mean())
    assert gap.max() < 0.1
    assert accuracy(network, (X, TARGET)) == 1
    assert adjusted_rand_score(method.clusters, TARGET) == 1
    assert [(p.name, p.stop) for p in history.phases] == [
        ("pretraining", 150),
        ("fine-tuning", 300),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_codes_end_near_0_and_1_and_their_loss_brings_them_nearer(seed):
    default, without, heavy = (
        fitted_on_signs(seed, **options)[1].details["distance_from_binary"]
        for options in ({}, {"binary": False}, {"binary_weight": 0.03})
    )
    assert heavy < default < min(without, 0.05)


def above_floor(method):
    """The contrastive loss of the final codes by SciPy, less what eps adds to each equal pair."""
    distance = np.sqrt(pdist(method.codes, "sqeuclidean") + method.eps)
    same = pdist(method.clusters[:, None]) == 0
    return np.where(same, distance**2 - method.eps, (method.margin - distance).clip(0) ** 2).mean()


@pytest.mark.parametrize("seed", range(3))
def test_the_contrastive_loss_falls_further_than_in_its_ablation(seed):
    full, history = fitted_on_signs(seed)
    ablated, control = fitted_on_signs(seed, contrastive=False)
    # Both start fine-tuning from the same weights and clusters.
    assert history.curves["loss"].values[:15] == control.curves["loss"].values[:15]
    assert torch.equal(full.clusters, ablated.clusters)
    assert 0 < above_floor(full) < above_floor(ablated)
    curve = history.curves["contrastive_loss"]
    assert curve.steps[0] == 160
    assert 0 < curve.values[-1] < curve.values[0]


@pytest.mark.parametrize(("binary", "contrastive"), [(True, True), (False, True), (True, False)])
def test_the_loss_is_the_weighted_sum_of_equation_7_21(binary, contrastive):
    options = {"binary_weight": 0.2, "task_weight": 3, "contrastive_weight": 5}
    curves = fitted(steps=20, binary=binary, contrastive=contrastive, **options)[2].curves
    expected = 3 * np.array(curves["task_loss"].values)
    expected += 0.2 * binary * np.array(curves["binary_loss"].values)
    expected[1] += 5 * contrastive * curves["contrastive_loss"].values[0]
    assert curves["loss"].values == pytest.approx(expected, rel=1e-5)


def test_pretraining_is_mldg_or_erm():
    assert fitted(steps=20)[2].curves["meta_loss"].steps == [10]
    first, second = (fitted(steps=20, pretraining=MLDG(0.5, second_order=s))[0] for s in (0, 1))
    assert not torch.allclose(weights(first), weights(second))
    history = train(bottleneck(), {"a": blobs(30)}, DIBE(pretraining="erm"), steps=4)
    assert "meta_loss" not in history.curves


def test_each_row_meets_its_own_cluster_and_outliers_meet_none():
    labels = np.where(TARGET == 2, -1, TARGET)
    network, method = bottleneck(), DIBE(clusterer=Given(labels))
    # The rate is too low to move a weight, and a batch is every row, shuffled.
    history = train(network, DOMAINS, method, steps=2, batch_size=len(X), lr=1e-30)
    method.codes, method.clusters = method.codes[labels >= 0], method.clusters[labels >= 0]
    floor = method.eps * (pdist(method.clusters[:, None]) == 0).mean()
    expected = pytest.approx(above_floor(method) + floor, rel=1e-5)
    assert history.curves["contrastive_loss"].values == [expected]
    assert history.details["cluster_sizes"] == [70, 70]


def test_a_clusterer_of_scikit_learn():
    assert adjusted_rand_score(fitted(clusterer=DBSCAN(0.2))[1].clusters, TARGET) > 0.95


@pytest.mark.parametrize("count", [2, 3, 4, 5])
@pytest.mark.parametrize("noise", [0, 0.01])
def test_k_means_gives_the_labels_of_the_k_that_it_chose(count, noise):
    rng = np.random.default_rng(count)
    truth = rng.integers(count, size=400)
    labels = elbow_kmeans(np.eye(count)[truth] + noise * rng.normal(size=(400, count)))
    assert adjusted_rand_score(labels, truth) == 1


def test_collapsed_codes_are_reported():
    network = bottleneck()
    nn.init.constant_(network.encoder[0][-1].bias, 50)
    with pytest.warns(RuntimeWarning, match="collapsed to one point"):
        history = train(network, DOMAINS, "dibe", steps=4)
    assert history.details["collapsed"]
    assert "contrastive_loss" not in history.curves


def test_unfit_networks_and_clusterers_are_named():
    with pytest.raises(InputError, match="submodule `encoder`"):
        train(mlp(), DOMAINS, "dibe")
    network = bottleneck()
    network.encoder = mlp()
    with pytest.raises(InputError, match="codes between 0 and 1"):
        train(network, DOMAINS, "dibe")
    with pytest.raises(InputError, match=r"shape \(2,\) for 210 codes"):
        fitted(steps=2, clusterer=Given([0, 1]))


@pytest.mark.parametrize(
    "options", [{"margin": 0}, {"eps": -1}, {"pretraining": "fish"}, {"pretraining_share": 2}]
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        DIBE(**options)


def test_the_plain_binary_loss_is_equation_7_17_for_the_mean_row():
    codes = torch.tensor([[0.5, 0.5], [0.0, 0.1]], dtype=torch.float64)
    assert float(binary_loss(codes, "plain")) == pytest.approx((2 / 16 + 0.01 * 0.81) / 2)


def test_fine_tuning_can_drop_the_binary_loss_and_take_the_inner_rate():
    rates = []
    method = DIBE(
        pretraining=MLDG(inner_lr=0.07),
        binary_weight=1,
        contrastive=False,
        binary_in_fine_tuning=False,
        fine_tune_at_inner_lr=True,
    )
    method.make_optimizer = lambda weights, lr: rates.append(lr) or torch.optim.SGD(weights, lr)
    curves = train(bottleneck(), DOMAINS, method, steps=4, lr=0.01, record_every=2).curves
    extra = np.subtract(curves["loss"].values, curves["task_loss"].values)
    assert extra == pytest.approx([curves["binary_loss"].values[0], 0], abs=1e-5)
    assert rates == [0.01, 0.07]


def test_dbscan_finds_the_corners_and_leaves_out_a_stray_code():
    rng = np.random.default_rng(0)
    corners = rng.integers(3, size=3000)
    codes = np.vstack([np.eye(3)[corners] + rng.normal(0, 0.02, (3000, 3)), np.ones(3)])
    labels = dbscan(codes)
    assert (adjusted_rand_score(corners, labels[:-1]), labels[-1]) == (1, -1)
    assert fitted(clusterer="dbscan", steps=100)[2].details["cluster_sizes"]
