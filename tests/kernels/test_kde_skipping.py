"""Samples so large that the CPU kernel sorts them, and skips the points that are too far away."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from test_kde_accuracy import assert_close, scipy_logpdf
from test_kde_gradient import values_and_gradient

from algolearn.kernels import GaussianKDE

pytestmark = pytest.mark.parametrize("backend", ["avx512", "avx2", "baseline"], indirect=True)
ROWS = 6200


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("width", "bandwidth"), [(1, "silverman"), (2, 0.05)])
def test_heavy_tails_uneven_weights_and_far_queries(backend, dtype, width, bandwidth):
    rng = np.random.default_rng(0)
    points, queries = rng.standard_t(4, (2, ROWS, width)).astype(dtype)
    # A far point of great weight can outweigh all the near ones.
    weights = rng.uniform(size=ROWS) * np.where(points[:, 0] > 0, 1, 1e-30)
    queries[:20] *= np.geomspace(10, 1e10, 20)[:, None].astype(dtype)
    queries[-1] = np.finfo(dtype).max
    kde, checked = GaussianKDE(points, bandwidth, weights), np.r_[:20, 20 : ROWS - 1 : 30]
    values, gradient = values_and_gradient(kde.logpdf, torch.tensor(queries))
    assert values[-1] == -np.inf
    expected = scipy_logpdf(points, queries[checked], bandwidth, weights)
    assert_close(values.numpy()[checked], expected, dtype)
    # So few queries are not worth sorting, so these meet every point.
    unsorted = values_and_gradient(kde.logpdf, torch.tensor(queries[checked]))[1]
    tolerance = 1e-3 if dtype == np.float32 else 1e-9
    assert_allclose(gradient[checked], unsorted, rtol=tolerance, atol=tolerance)


def test_a_batch_keeps_twelve_digits_and_its_bits_on_any_threads(backend):
    points, queries = np.random.default_rng(1).normal(size=(2, 2, ROWS, 1))
    points[1] = points[1].round(1)
    one, many = (GaussianKDE(points, 0.05, threads=n).logpdf(queries) for n in (1, 3))
    assert np.array_equal(one, many)
    for own, asked, found in zip(points, queries, one, strict=True):
        assert_allclose(found[::50], scipy_logpdf(own, asked[::50], 0.05), rtol=1e-12, atol=1e-12)
