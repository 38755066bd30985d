"""Shapes, kinds of array, fitting, drawing and refusals of GaussianKDE."""

import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import gaussian_kde, kstest

from algolearn.errors import BackendError, InputError, LimitError
from algolearn.kernels import GaussianKDE

POINTS = np.random.default_rng(0).normal(size=(60, 3))
QUERIES = np.random.default_rng(1).normal(size=(7, 3))


@pytest.mark.parametrize("bandwidth", ["silverman", "scott", 0.4])
def test_fit_and_pdf_match_scipy(bandwidth):
    weights = np.arange(60.0)
    ours, theirs = (
        GaussianKDE(POINTS, bandwidth, weights),
        gaussian_kde(POINTS.T, bandwidth, weights),
    )
    assert ours.factor == pytest.approx(theirs.factor, rel=1e-12)
    assert (ours.rank, ours.distinct) == (3, 59)
    assert_allclose(ours.covariance, theirs.covariance, rtol=1e-11)
    assert_allclose(ours.pdf(QUERIES), theirs.pdf(QUERIES.T), rtol=1e-11)


@pytest.mark.parametrize(
    ("points", "queries", "expected"),
    [
        (np.float32, np.float32, np.float32),
        (np.float32, np.float64, np.float64),
        (np.float64, np.float32, np.float64),
        (np.float16, np.float16, np.float64),
        (np.int32, np.int16, np.float64),
    ],
)
@pytest.mark.parametrize("kind", [np.asarray, torch.as_tensor])
def test_answers_in_the_kind_of_the_queries(kind, points, queries, expected):
    points, queries = (10 * POINTS).astype(points), (10 * QUERIES).astype(queries)
    reference = gaussian_kde(points.T.astype(float), "silverman").pdf(queries.T.astype(float))
    for kde in GaussianKDE(points), GaussianKDE(torch.as_tensor(points)):
        result = kde.pdf(kind(queries))
        assert type(result) is type(kind(queries))
        assert np.asarray(result).dtype == expected
        assert_allclose(np.asarray(result), reference, rtol=1e-4)


def test_lists_vectors_and_reversed_read_only_views():
    expected = gaussian_kde([1, 2, 4], "silverman").logpdf([0, 3])
    assert_allclose(GaussianKDE([1, 2, 4]).logpdf([0, 3]), expected)
    view = np.array([4.0, 2, 1])[::-1]
    view.flags.writeable = False
    assert_allclose(GaussianKDE(view).logpdf(np.array([[3.0], [0]], ">f8")[::-1]), expected)


def test_batches_broadcast():
    batch = np.stack([POINTS, 2 * POINTS + 1])
    separate = [GaussianKDE(points).logpdf(QUERIES) for points in batch]
    assert_allclose(GaussianKDE(batch).logpdf(QUERIES), separate)
    assert_allclose(GaussianKDE(POINTS).logpdf(np.stack([QUERIES] * 2)), [separate[0]] * 2)
    assert GaussianKDE(batch).covariance.shape == (2, 3, 3)


def test_later_changes_to_the_points_do_not_reach_the_estimate():
    points = POINTS.copy()
    kde = GaussianKDE(points)
    points[:] = 0
    assert_array_equal(kde.resample(5, seed=0), GaussianKDE(POINTS).resample(5, seed=0))


def test_equal_rows_fold_whatever_the_sign_of_zero():
    points = np.random.default_rng(2).integers(-3, 4, (50_000, 4)) * np.resize(
        [1.0, -1.0], (50_000, 1)
    )
    assert GaussianKDE(points).distinct == 7**4


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(-150, 150), min_size=4, max_size=4), st.booleans())
def test_the_units_of_the_columns_only_rescale_the_density(exponents, with_constant):
    scale = 10.0 ** np.array(exponents)
    points, queries, expected = POINTS * scale[:3], QUERIES * scale[:3], -np.log(scale[:3]).sum()
    if with_constant:
        points, queries = (np.insert(rows, 1, scale[3], axis=1) for rows in (points, queries))
    expected += gaussian_kde(POINTS.T, "silverman").logpdf(QUERIES.T)
    assert_allclose(GaussianKDE(points).logpdf(queries), expected, rtol=1e-9)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.sampled_from([np.float32, np.float64]), st.sampled_from([0, 100]))
def test_dependent_columns_of_any_size_give_the_density_on_their_span(seed, dtype, offset):
    rng = np.random.default_rng(seed)
    free = rng.normal(size=(80, 3)) + offset
    mixing = np.hstack([np.eye(3), rng.integers(-2, 3, (3, 4))]) * 10.0 ** rng.integers(-3, 4, 7)
    data = (free @ mixing).astype(dtype)
    kde = GaussianKDE(data[:60])
    stretch = np.log(np.linalg.svd(mixing, compute_uv=False)).sum()
    expected = gaussian_kde(free[:60].T, "silverman").logpdf(free.T) - stretch
    assert kde.rank == 3
    assert_allclose(kde.logpdf(data), expected, atol=1e-3 if dtype == np.float32 else 1e-8)


def test_draws_follow_the_estimate():
    points, weights = np.array([0.0, 0.0, 1.0, 5.0, 9.0]), np.array([1, 2, 1, 3, 0])
    reference = gaussian_kde(points, 0.3, weights)
    draws = GaussianKDE(points, 0.3, weights).resample(3000, seed=0)[:, 0]
    cdf = np.vectorize(lambda x: reference.integrate_box_1d(-np.inf, x))
    assert kstest(draws, cdf).pvalue > 0.01


def test_draws_have_the_covariance_of_points_plus_kernel():
    points = POINTS @ np.array([[1, 0.9, 0], [0, 0.5, 0], [0, 1, 2]])
    draws = GaussianKDE(points, 0.8).resample(200_000, seed=0)
    expected = np.cov(points.T, ddof=0) + 0.64 * np.cov(points.T)
    assert_allclose(np.cov(draws.T), expected, atol=0.05)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_draws_keep_the_kind_and_the_span_of_the_points(dtype):
    flat = np.column_stack([POINTS[:, 0], 2 * POINTS[:, 0] + 1, np.full(60, 0.3)])
    kde = GaussianKDE(torch.tensor(np.stack([POINTS, flat]), dtype=dtype))
    draws = kde.resample(500, seed=1)
    assert (draws.shape, draws.dtype) == ((2, 500, 3), dtype)
    assert kde.logpdf(draws).isfinite().all()
    assert torch.equal(draws, kde.resample(500, seed=1))
    assert kde.resample(0).shape == (2, 0, 3)


def test_draws_are_fresh_without_a_seed():
    kde = GaussianKDE(POINTS)
    assert not np.isin(kde.resample(5), kde.resample(5)).any()


@pytest.mark.parametrize("shape", [(1, 10), (1, 15), (5, 25), (5, 40), (20, 300), (25, 2000)])
def test_the_layout_of_scipy_is_refused(shape):
    points = np.random.default_rng(3).normal(size=shape)
    with pytest.raises(InputError, match=r"pass points\.T.*pass points\[None\]"):
        GaussianKDE(points)
    assert GaussianKDE(points.T).rank == shape[0]
    assert GaussianKDE(points[None, :, :50]).rank == shape[0] - 1


@pytest.mark.parametrize("shape", [(1, 9), (3, 12), (5, 24), (30, 100)])
def test_few_points_in_many_dimensions_are_not(shape):
    assert GaussianKDE(np.random.default_rng(3).normal(size=shape)).rank == shape[0] - 1


@pytest.mark.parametrize("kind", [np.asarray, torch.as_tensor])
def test_a_call_is_the_density_and_a_single_query_gives_a_number(kind):
    kde, expected = GaussianKDE(POINTS), gaussian_kde(POINTS.T, "silverman")(QUERIES.T)
    assert_allclose(np.asarray(kde(kind(QUERIES))), expected)
    assert kde(kind(QUERIES[2])).shape == ()
    assert float(kde(kind(QUERIES[2]))) == pytest.approx(expected[2])
    assert GaussianKDE(np.stack([POINTS] * 2))(kind(QUERIES[2])).shape == (2,)
    line = GaussianKDE([1, 2, 4])(kind(3.0))
    assert line.shape == ()
    assert float(line) == pytest.approx(gaussian_kde([1, 2, 4], "silverman")(3)[0])


def test_a_copy_outlives_its_original():
    copied = pickle.loads(pickle.dumps(GaussianKDE(POINTS)))
    assert_array_equal(copied.logpdf(torch.tensor(QUERIES)), GaussianKDE(POINTS).logpdf(QUERIES))


def spoiled(array, value):
    array = array.copy()
    array[4, 1] = value
    return array


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"points": spoiled(POINTS, np.nan)}, r"points contain NaN, first at index \[4, 1\]"),
        ({"points": torch.tensor(spoiled(POINTS, np.inf))}, "points contain an infinity"),
        ({"points": np.empty((0, 3))}, "points are empty"),
        ({"points": np.empty((3, 0))}, "points are empty"),
        ({"points": 3.0}, r"shape \(n, d\)"),
        ({"points": np.ones((2, 2, 2, 2))}, r"shape \(n, d\)"),
        ({"points": [[1, 2], [3]]}, "not a table of numbers"),
        ({"points": [["a"], ["b"]]}, "real numbers"),
        ({"points": POINTS * 1j}, "real numbers"),
        ({"points": np.ma.masked_less(POINTS, 0)}, "masked"),
        ({"points": torch.ones(3, 2, requires_grad=True)}, "not differentiable"),
        ({"points": [-1.7e308, 1.7e308]}, "overflows"),
        ({"bandwidth": 1e-200}, "overflows"),
        ({"bandwidth": "wide"}, "bandwidth"),
        ({"bandwidth": 0}, "bandwidth"),
        ({"bandwidth": np.nan}, "bandwidth"),
        ({"weights": np.ones(59)}, r"shape \(60,\)"),
        ({"weights": -np.ones(60)}, "negative"),
        ({"weights": np.zeros(60)}, "all zero"),
        ({"weights": np.full(60, np.nan)}, "weights contain NaN"),
        ({"threads": 0}, "threads"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(InputError, match=message):
        GaussianKDE(**{"points": POINTS, **options})


@pytest.mark.parametrize(
    ("queries", "message"),
    [
        (spoiled(QUERIES, np.nan), "queries contain NaN"),
        (np.empty((0, 3)), "queries are empty"),
        (QUERIES[:, :2], "queries have 2 columns, but the points have 3"),
        (QUERIES.T, r"pass queries\.T"),
        (torch.tensor(spoiled(QUERIES, np.nan)), r"NaN, first at index \[4, 1\]"),
        (QUERIES[0, :2], "queries have 2 columns"),
        (1.0, r"shape \(3,\), \(m, 3\)"),
        (np.stack([QUERIES] * 3), "3 batches of queries, but 2 of points"),
    ],
)
def test_bad_queries_are_named(queries, message):
    with pytest.raises(InputError, match=message):
        GaussianKDE(np.stack([POINTS, POINTS])).logpdf(queries)


@pytest.mark.parametrize(
    ("arguments", "message"), [((-1,), "size"), ((2.5,), "size"), ((1, -1), "seed")]
)
def test_bad_draws_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        GaussianKDE(POINTS).resample(*arguments)


def test_tensors_without_values_are_refused():
    with pytest.raises(BackendError, match="meta"):
        GaussianKDE(torch.ones(3, 2, device="meta"))


def test_requests_past_the_memory_limit_are_refused():
    huge, kde = np.broadcast_to(0.0, (10**10, 3)), GaussianKDE(POINTS)
    for request in (
        lambda: GaussianKDE(huge),
        lambda: GaussianKDE(np.eye(2, 100_000)[None]),
        lambda: kde.logpdf(huge),
        lambda: kde.resample(10**10),
    ):
        with pytest.raises(LimitError, match="GiB"):
            request()


def test_columns_in_another_order_are_refused():
    frame = pytest.importorskip("pandas").DataFrame({"a": [0, 1, 3], "b": [5, 9, 6]})
    kde = GaussianKDE(frame)
    assert kde.logpdf(frame.iloc[1]) == pytest.approx(kde.logpdf(frame)[1])
    for queries in frame[["b", "a"]], frame[["b", "a"]].iloc[1]:
        with pytest.raises(InputError, match="the queries have the columns"):
            kde.logpdf(queries)
