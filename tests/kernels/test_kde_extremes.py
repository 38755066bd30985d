"""Weights and integers that plain float64 arithmetic gets wrong."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import gaussian_kde, multivariate_normal

from algolearn.errors import InputError
from algolearn.kernels import GaussianKDE

SMALL = np.random.default_rng(0).integers(0, 40, (50, 2))
NEAR = np.random.default_rng(1).integers(-5, 45, (9, 2))
BIG = 10**18


def exact_covariance(points, weights):
    """The kernel's covariance under Silverman's rule, in fractions."""
    exact = np.vectorize(Fraction, otypes=[object])
    points, weights = exact(points.tolist()), exact(weights.tolist())
    shares = weights / weights.sum()
    deviations, square, width = points - shares @ points, shares @ shares, points.shape[1]
    covariance = (deviations.T * shares) @ deviations / (1 - square)
    return covariance.astype(float) * ((width + 2) / 4 / float(square)) ** (-2 / (width + 4))


@pytest.mark.parametrize("small", [1e-8, 1e-15, 1e-20, 1e-100, 1e-300])
@pytest.mark.parametrize("heavy", [0, 7])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-8)])
def test_one_weight_dwarfs_the_others(small, heavy, dtype, tolerance):
    rng = np.random.default_rng(2)
    points, weights = (rng.normal(size=(12, 3)) + 100).astype(dtype), small * rng.uniform(size=12)
    weights[heavy] = 3
    kde, covariance = GaussianKDE(points, weights=weights), exact_covariance(points, weights)
    assert_allclose(kde.covariance, covariance, rtol=1e-9)
    queries = (100 + 10 * rng.normal(size=(6, 3))).astype(dtype)
    kernels = multivariate_normal(cov=covariance).logpdf(queries[:, None].astype(float) - points)
    expected = logsumexp(kernels + np.log(weights / weights.sum()), axis=1)
    assert_allclose(kde.logpdf(queries), expected, rtol=tolerance)


def test_a_dominant_point_that_is_given_twice_has_a_narrow_kernel():
    points, weights = np.array([[0.3], [1.7], [1.7], [2.9]]), np.array([1e-40, 1, 2, 1e-40])
    kde = GaussianKDE(points, weights=weights)
    assert_allclose(kde.covariance, exact_covariance(points, weights), rtol=1e-9)
    assert_allclose(kde.pdf([1.7]), (2 * np.pi * kde.covariance[0]) ** -0.5)


def test_weights_beyond_float64_are_refused_and_a_lone_weight_is_a_point_mass():
    with pytest.raises(InputError, match="one weight is over 1e308 times"):
        GaussianKDE([0, 1, 2], weights=[1e300, 1e-300, 1e-300])
    assert_allclose(GaussianKDE([0, 1, 2], weights=[0, 5, 0]).pdf([0, 1]), [0, 1])


@pytest.mark.parametrize(
    "moved",
    [
        lambda x: x + BIG,
        lambda x: x + np.array([-(2**63) + 5, 2**63 - 46]),
        lambda x: (x + 5).astype(np.uint64) + np.uint64(2**64 - 51),
        lambda x: torch.as_tensor(x + BIG),
        lambda x: (x.astype(object) + 10**25).tolist(),
        lambda x: [[int(a) + BIG, float(b)] for a, b in x],
        lambda x: pd.DataFrame({"time": x[:, 0] + BIG, "value": x[:, 1] / 1}),
        lambda x: pd.DataFrame(x + BIG, dtype="Int64"),
    ],
)
def test_large_integers_have_the_density_of_small_ones(moved):
    kde, reference = GaussianKDE(moved(SMALL)), gaussian_kde(SMALL.T, "silverman")
    assert kde.distinct == len(np.unique(SMALL, axis=0))
    assert_allclose(kde.covariance, reference.covariance, rtol=1e-9)
    assert_allclose(np.asarray(kde.logpdf(moved(NEAR))), reference.logpdf(NEAR.T), rtol=1e-9)


def test_large_integers_in_a_batch_on_every_back_end(backend):
    moves = np.array([BIG, -BIG, 0])[:, None, None]
    found = GaussianKDE(SMALL + moves).logpdf(torch.as_tensor(NEAR + moves, device=backend))
    assert_allclose(found.cpu(), [gaussian_kde(SMALL.T, "silverman").logpdf(NEAR.T)] * 3, rtol=1e-9)


def test_integers_and_floats_meet_exactly():
    steps = 128 * SMALL[:, 0]  # float64 holds these beside 1e18.
    expected = gaussian_kde(steps, "silverman").logpdf(steps + 1)
    assert_allclose(GaussianKDE(steps + 1e18).logpdf(steps + BIG + 1), expected, rtol=1e-9)
    assert_allclose(GaussianKDE(steps + BIG - 1).logpdf(steps + 1e18), expected, rtol=1e-9)
    assert GaussianKDE([0, BIG, BIG + 1]).distinct == 3


def test_one_step_leaves_the_span_of_large_integers():
    x = SMALL[:, 0]
    points = np.column_stack([x, 2 * x, 0 * x]) + BIG + 1
    kde = GaussianKDE(points)
    assert kde.rank == 1
    assert np.isfinite(kde.logpdf(points)).all()
    assert (kde.logpdf(points[:3] + np.eye(3, dtype=int)) == -np.inf).all()
    draws = kde.resample(20, seed=0)
    assert abs(draws - 1e18).max() <= 256
    assert np.isfinite(kde.logpdf(draws)).all()


def test_integers_too_long_to_keep_apart_are_refused():
    with pytest.raises(InputError, match="more than 106 bits"):
        GaussianKDE([10**40, 10**40 + 1])
