"""Where splitting rows into half precision is hardest, and where the other kernels take over."""

import numpy as np
import pytest
import test_contrastive_loss as losses
import test_kde_gradient as densities
import torch
from test_kde_accuracy import correlated

from algolearn.errors import InputError
from algolearn.kernels import GaussianKDE

pytestmark = pytest.mark.parametrize("backend", ["shim", "gpu"], indirect=True)


@pytest.mark.parametrize("width", [64, 65, 128, 129])
def test_the_widest_rows(backend, width):
    data = correlated(2 * width + 5, width, np.float32)
    densities.assert_matches(backend, data[:-5], data[-5:])
    losses.assert_matches(backend, *losses.sample(70, width, torch.float32))


@pytest.mark.parametrize("width", [1, 3, 12])
@pytest.mark.parametrize("bandwidth", [0.1, 0.02, 0.006])
def test_queries_near_points_that_lie_hundreds_of_bandwidths_out(backend, width, bandwidth):
    points = correlated(300, width, np.float32)
    steps = bandwidth * correlated(100, width, np.float32, seed=1) / np.float32(width**0.5)
    densities.assert_matches(backend, points, points[:100] + steps, bandwidth=bandwidth)


def test_many_small_terms_beside_one_large_one(backend):
    """Each is below the least number of half precision, if the large one is taken as 1."""
    points = np.append(0, 6 + correlated(20_000, 1, float) / 100).astype(np.float32)[:, None]
    queries = np.zeros((1, 1), np.float32)
    densities.assert_matches(backend, points, queries, bandwidth=1 / points.std())


def test_one_far_query_among_near_ones(backend):
    data = correlated(900, 5, np.float32)
    data[750] *= 1e4
    densities.assert_matches(backend, data[:600], data[600:])


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (0.05, 0), (1e3, 0), (1e7, 0), (1, 1e3)])
def test_embeddings_of_any_size(backend, scale, offset):
    z, labels = losses.sample(150, 12, torch.float32)
    losses.assert_matches(backend, scale * z + offset, labels, margin=1.5 * scale)


def test_a_margin_whose_factors_overflow_half_precision(backend):
    losses.assert_matches(backend, *losses.sample(40, 12, torch.float32), margin=1e6)


@pytest.mark.parametrize("gap", [0, 1e-6, 1e-3, 1e-2, 3e-2])
def test_one_close_pair_among_distant_ones(backend, gap):
    z, labels = losses.sample(600, 12, torch.float32)
    z[590], labels[590] = z[200] + gap * z[5], labels[200] + 1
    losses.assert_matches(backend, z, labels)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (-np.inf, "an infinity")])
def test_a_query_that_is_not_finite_is_named(backend, dtype, value, cause):
    queries = torch.zeros(300, 2, dtype=dtype, device=backend)
    queries[270, 1] = value
    with pytest.raises(InputError, match=rf"{cause}, first at index \[270, 1\]"):
        GaussianKDE(correlated(9, 2, np.float32)).logpdf(queries)
