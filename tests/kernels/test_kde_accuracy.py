"""The density on every back end, against SciPy and closed forms."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import gaussian_kde, norm

from algolearn.kernels import GaussianKDE

TOLERANCE = {np.float32: 1e-4, np.float64: 1e-9}


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param


@pytest.fixture
def logpdf(backend):
    def evaluate(points, queries, **options):
        kde = GaussianKDE(torch.as_tensor(points, device=backend), **options)
        result = kde.logpdf(torch.as_tensor(queries, device=backend))
        assert result.device.type == backend
        return result.cpu().numpy()

    return evaluate


def scipy_logpdf(points, queries, bandwidth="silverman", weights=None):
    # SciPy whitens before it subtracts, which costs it digits far from the origin.
    origin = points[0].astype(float)
    return gaussian_kde((points - origin).T, bandwidth, weights).logpdf((queries - origin).T)


def assert_close(actual, expected, dtype):
    """Relative in the log density, and where that is near 0, relative in the density."""
    assert actual.dtype == dtype
    assert_allclose(actual, expected, rtol=TOLERANCE[dtype], atol=TOLERANCE[dtype] / 2)


def correlated(rows, width, dtype, seed=0):
    rng = np.random.default_rng(seed)
    mixing = np.eye(width) + 0.5 * rng.normal(size=(width, width)) / np.sqrt(width)
    return (rng.normal(size=(rows, width)) @ mixing + rng.normal(size=width)).astype(dtype)


def test_widths_up_to_70(logpdf, dtype, request):
    # The shim starts a thread for each of CUDA's, so it takes only the widths around a tile's edge.
    edges = [1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 64, 65, 70]
    for width in edges if "shim" in request.fixturenames else range(1, 71):
        data = correlated(2 * width + 40, width, dtype, seed=width)
        points, queries = data[:-13], data[-19:]
        assert_close(logpdf(points, queries), scipy_logpdf(points, queries), dtype)


def test_sizes_that_fill_no_vector_or_tile(logpdf, dtype):
    sizes = [(3, 1), (5, 17), (16, 16), (17, 63), (127, 65), (129, 127), (273, 129), (4500, 3)]
    for rows, count in sizes:
        data = correlated(rows + count, 2, dtype)
        points, queries = data[:rows], data[rows:]
        assert_close(logpdf(points, queries), scipy_logpdf(points, queries), dtype)


@pytest.mark.parametrize("bandwidth", ["scott", 1e-5, 0.01, 0.1, 30])
def test_bandwidths_with_weights(logpdf, dtype, bandwidth):
    data = correlated(400, 3, dtype)
    points, queries = data[:350], data[300:]
    weights = np.random.default_rng(1).lognormal(0, 3, 350)
    weights[:20] = 0
    # SciPy returns NaN if the first weights are zero.
    expected = scipy_logpdf(points[20:], queries, bandwidth, weights[20:])
    assert_close(logpdf(points, queries, bandwidth=bandwidth, weights=weights), expected, dtype)


def test_strided_and_misaligned_input(logpdf, dtype):
    data = correlated(301, 11, dtype)
    points, queries = data[1::3, 1::2], np.asfortranarray(data)[5:50, 3:8]
    assert_close(logpdf(points, queries), scipy_logpdf(points, queries), dtype)


def test_data_offset_by_a_million(logpdf, dtype):
    data = correlated(400, 5, dtype) + dtype(1e6)
    points, queries = data[:300], data[280:]
    assert_close(logpdf(points, queries), scipy_logpdf(points, queries), dtype)


@pytest.mark.parametrize("width", [1, 9, 20])
def test_queries_so_far_that_a_plain_sum_underflows(logpdf, dtype, width):
    points = correlated(700, width, dtype)
    points = points[np.argsort(points[:, 0])]  # For half the queries, each point beats the last.
    directions = np.random.default_rng(2).choice([-1, 1], size=(40, width))
    queries = (directions * np.geomspace(40, 1e12, 40)[:, None]).astype(dtype)
    expected = scipy_logpdf(points, queries)
    assert np.all(np.exp(expected) == 0)
    assert_close(logpdf(points, queries), expected, dtype)


def test_a_near_query_between_far_clusters(logpdf, dtype):
    points = np.concatenate([correlated(300, 2, dtype) + shift for shift in (-300, 300)])
    queries = correlated(20, 2, dtype)
    assert_close(
        logpdf(points, queries, bandwidth=0.02), scipy_logpdf(points, queries, 0.02), dtype
    )


def test_a_query_past_the_range_of_floats_spares_its_neighbours(logpdf, dtype):
    points, queries = correlated(50, 3, dtype) / 100, correlated(6, 3, dtype) / 100
    queries[::2] = np.finfo(dtype).max * np.array([1, -1, 1], dtype)
    result = logpdf(points, queries)
    assert np.all(result[::2] == -np.inf)
    assert_close(result[1::2], scipy_logpdf(points, queries[1::2]), dtype)


def test_duplicates_fold_and_keep_the_bandwidth(logpdf, dtype):
    points = np.random.default_rng(3).integers(-2, 3, (3000, 3)).astype(dtype)
    queries = correlated(30, 3, dtype)
    assert_close(logpdf(points, queries), scipy_logpdf(points, queries), dtype)


def test_a_batch_whose_members_fold_and_span_differently(logpdf, dtype):
    rng = np.random.default_rng(4)
    points = rng.normal(size=(3, 4200, 3)).astype(dtype)
    queries = rng.normal(size=(3, 70, 3)).astype(dtype)
    weights = rng.uniform(size=(3, 4200))
    points[1] = points[1].round()
    points[2, :, 2] = queries[2, :, 2] = 7
    result = logpdf(points, queries, weights=weights)
    for member, width in enumerate([3, 3, 2]):
        expected = scipy_logpdf(
            points[member, :, :width], queries[member, :, :width], weights=weights[member]
        )
        assert_close(result[member], expected, dtype)


@pytest.mark.parametrize(
    ("rows", "rank", "width"), [(200, 2, 3), (200, 3, 9), (5, 4, 20), (2, 1, 2)]
)
def test_singular_data_has_a_density_on_its_span_only(logpdf, dtype, rows, rank, width):
    rng = np.random.default_rng(5)
    rotation = np.linalg.qr(rng.normal(size=(width, width)))[0]
    inner = correlated(rows + 20, rank, float)
    data = (inner @ rotation[:rank] + rng.normal(size=width)).astype(dtype)
    points, queries = data[:rows], data[rows - 2 :]
    assert_close(logpdf(points, queries), scipy_logpdf(inner[:rows], inner[rows - 2 :]), dtype)
    assert np.all(logpdf(points, (queries + 0.01 * rotation[-1]).astype(dtype)) == -np.inf)


def test_constant_and_collinear_columns(logpdf, dtype):
    x = correlated(120, 1, dtype)
    data = np.hstack([np.full_like(x, 1e6), x, np.zeros_like(x), 3 * x])
    points, queries = data[:100], data[100:]
    # The line is sqrt(1 + 3²) times as long as its shadow on the second column.
    assert_close(logpdf(points, queries), scipy_logpdf(x[:100], x[100:]) - np.log(10) / 2, dtype)
    moved = queries[:4] + np.diag([1, 1e-2, 1e-20, 1e-2]).astype(dtype)
    assert np.all(logpdf(points, moved) == -np.inf)


@pytest.mark.parametrize("rows", [1, 9])
def test_one_distinct_point_is_a_point_mass(logpdf, dtype, rows):
    point = np.array([[0.1, -3.0]], dtype)
    result = logpdf(point.repeat(rows, axis=0), np.vstack([point, point + dtype(1e-3)]))
    assert_close(result, [0, -np.inf], dtype)


def test_float64_is_exact_to_twelve_digits(logpdf):
    points, queries = correlated(1000, 1, float), np.linspace(-8, 8, 200)[:, None]
    kernels = norm.logpdf(queries, points.T, 0.3 * points.std(ddof=1))
    expected = logsumexp(kernels, axis=1) - np.log(1000)
    assert_allclose(logpdf(points, queries, bandwidth=0.3), expected, rtol=1e-12, atol=1e-12)
