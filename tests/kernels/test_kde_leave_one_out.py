"""Leave-one-out densities and the bandwidth that they choose, against a matrix of all pairs."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from test_kde_accuracy import correlated

from algolearn.errors import InputError
from algolearn.kernels import GaussianKDE

on_each_instruction_set = pytest.mark.parametrize(
    "backend", ["avx512", "avx2", "baseline"], indirect=True
)


def plain(points, covariance, weights=None, rows=slice(None)):
    weights = np.ones(len(points)) if weights is None else weights
    others = weights * (np.arange(len(points))[rows, None] != np.arange(len(points)))
    kernels = multivariate_normal(cov=covariance).logpdf(points[rows, None] - points)
    with np.errstate(divide="ignore"):
        return logsumexp(kernels + np.log(others / others.sum(1, keepdims=True)), axis=1)


@on_each_instruction_set
@pytest.mark.parametrize(("rows", "width"), [(2, 1), (13, 2), (97, 9), (300, 3), (6337, 2)])
@pytest.mark.parametrize("bandwidth", ["silverman", 0.002])
def test_densities(backend, rows, width, bandwidth):
    points, checked = correlated(rows, width, float), slice(None, None, 1 + rows // 150)
    points[-1] += 30  # Subtracting this row's own kernel from its sum would leave nothing.
    kde = GaussianKDE(points, bandwidth)
    expected = plain(points, kde.covariance, rows=checked)
    assert_allclose(kde.loo_logpdf()[checked], expected, rtol=1e-9, atol=1e-9)


def test_a_batch_with_copies_and_weights_of_every_size():
    rng = np.random.default_rng(0)
    points, weights = rng.integers(0, 6, (3, 60, 2)), rng.uniform(size=(3, 60))
    weights[1, ::4], weights[2, 7] = 0, 1e20
    kde = GaussianKDE(points, weights=weights)
    expected = [plain(*own) for own in zip(points, kde.covariance, weights, strict=True)]
    assert_allclose(kde.loo_logpdf(), expected, rtol=1e-9)


def test_the_answer_has_the_kind_of_the_points():
    points = correlated(20, 2, np.float32)
    kde = GaussianKDE(torch.tensor(points))
    assert kde.loo_logpdf().dtype == torch.float32
    assert_allclose(kde.loo_logpdf(), plain(points.astype(float), kde.covariance), rtol=1e-5)


def test_one_row_has_no_others_but_one_point_may():
    with pytest.raises(InputError, match="at least two rows"):
        GaussianKDE([1, 2], weights=[0, 1]).loo_logpdf()
    assert_allclose(GaussianKDE([3, 3, 3], "loo").loo_logpdf(), 0, atol=1e-12)


def samples():
    rng = np.random.default_rng(1)
    return {
        "normal": correlated(80, 3, float),
        "two clusters": rng.normal(size=(80, 1)) + 200 * rng.integers(0, 2, (80, 1)),
        "tight pairs": rng.normal(size=(40, 2)).repeat(2, axis=0) + 1e-3 * rng.normal(size=(80, 2)),
        "two points": np.array([[0.0], [1]]),
    }


@pytest.mark.parametrize("name", samples())
def test_no_factor_is_likelier_than_the_chosen_one(name):
    points = samples()[name]
    weights = np.random.default_rng(2).uniform(0.5, 1, len(points))
    covariance = np.cov(points.T, aweights=weights)

    def likelihood(factor):
        return np.average(plain(points, factor**2 * covariance, weights), weights=weights)

    chosen = GaussianKDE(points, "loo", weights).factor
    assert likelihood(chosen) >= max(map(likelihood, np.geomspace(1e-4, 4, 100))) - 1e-5


def test_copies_and_a_constant_column_do_not_change_the_choice():
    points = correlated(50, 2, float)
    padded = np.insert(points, 1, 7, axis=1).repeat(3, axis=0)
    batch = GaussianKDE(np.stack([padded, correlated(150, 3, float)]), "loo")
    expected = GaussianKDE(points, "loo").covariance
    assert_allclose(batch.covariance[0, ::2, ::2], expected, rtol=5e-3)
