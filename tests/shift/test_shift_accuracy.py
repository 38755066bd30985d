"""Estimates beside distances that quadrature, a closed form or SciPy gives."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon
from shift_cases import bimodal, moved, true_distance, widened
from sklearn.tree import DecisionTreeRegressor

import algolearn as al
from algolearn import _kernels
from algolearn.shift.calibration import calibrate
from algolearn.shift.coordinates import Coordinates, KernelSettings
from algolearn.shift.estimates import DistanceEstimator
from algolearn.shift.tables import array_samples

ROWS = 8192


@pytest.mark.parametrize("width", [1, 3, 9])
@pytest.mark.parametrize(
    ("gap", "known"), [(0, 0), (0.5, 0.209), (1, 0.401), (2, 0.697), (4, 0.955)]
)
def test_gaussians_with_different_means(rng, width, gap, known):
    a, b, truth = moved(rng, ROWS, width, gap)
    assert truth == pytest.approx(known, abs=0.001)
    assert al.js_distance(a, b) == pytest.approx(truth, abs=0.04)


@pytest.mark.parametrize(("width", "std"), [(1, 1.5), (3, 1.5), (9, 1.5), (9, 1.1)])
def test_a_change_in_variance_alone(rng, width, std):
    a, b, truth = widened(rng, ROWS, width, std)
    assert al.js_distance(a, b) == pytest.approx(truth, abs=0.04)


@pytest.mark.parametrize("width", [9, 25])
def test_one_column_among_many_turns_bimodal(rng, width):
    a, b, truth = bimodal(rng, ROWS, width)
    assert np.allclose([b.mean(0), b.std(0)], [[0], [1]], atol=0.05)
    assert al.js_distance(a, b) == pytest.approx(truth, abs=0.06)


def test_two_columns_among_many_become_correlated(rng):
    a, b = rng.standard_normal((2, 4096, 12))
    b[:, 3] = 0.8 * b[:, 7] + 0.6 * b[:, 3]
    p, q = (stats.multivariate_normal(cov=[[1, r], [r, 1]]) for r in (0, 0.8))
    grid = np.stack(np.meshgrid(*[np.linspace(-7, 7, 300)] * 2), -1).reshape(-1, 2)
    truth = jensenshannon(p.pdf(grid), q.pdf(grid), base=2)
    assert al.js_distance(a, b) == pytest.approx(truth, abs=0.04)


def test_a_change_of_shape_in_many_columns(rng):
    a, b = rng.standard_normal((2, ROWS, 12))
    b[:, :8] = stats.laplace(scale=0.5**0.5).rvs((ROWS, 8), rng)
    a_odds, b_odds = (
        (stats.norm.logpdf(x) - stats.laplace(scale=0.5**0.5).logpdf(x)).sum(1)
        for x in (a[:, :8], b[:, :8])
    )
    losses = np.logaddexp(0, -a_odds).mean() + np.logaddexp(0, b_odds).mean()
    assert -0.01 < np.sqrt(1 - losses / np.log(4)) - al.js_distance(a, b) < 0.07


def test_a_fine_pattern_that_trees_miss_is_left_to_the_kernels(rng):
    a, b = rng.standard_normal((2, 4096, 4))
    a[:, 2], b[:, 2] = 2 * rng.integers(0, 200, (2, 4096)) + [[0], [1]]
    assert al.js_distance(a, b) > 0.97


@pytest.mark.parametrize("depth", [1, 3, 6])
def test_a_tree_is_that_of_scikit_learn(rng, depth):
    bins = rng.integers(0, _kernels.BINS, (4000, 5), np.uint8)
    target = np.sin(bins @ rng.uniform(0, 0.02, 5))
    weights = np.full(3000, 1 / 3000)
    steps = _kernels.fit_tree(bins, -target[:3000] * weights, weights, depth, 1e-9)
    peer = DecisionTreeRegressor(max_depth=depth).fit(bins[:3000], target[:3000])
    close = abs(steps - peer.predict(bins)) < 1e-4
    # Rounding may break a tie, and a row that was not fitted may lie in a gap between two bins.
    assert close[:3000].mean() > 0.99 and close[3000:].mean() > 0.9


def test_a_shift_across_nearly_collinear_columns(rng):
    a, b, truth = moved(rng, 2048, 1, 2)
    base = rng.standard_normal((2, 2048, 1))
    a, b = (np.hstack([x, x + 1e-4 * own]) for x, own in zip(base, (a, b), strict=True))
    assert al.js_distance(a, b) == pytest.approx(truth, abs=0.04)


def test_heavy_tails(rng):
    truth = true_distance(stats.cauchy().pdf, stats.cauchy(2).pdf, -3000, 3000)
    a, b = rng.standard_cauchy((2, ROWS))
    assert al.js_distance(a, b + 2) == pytest.approx(truth, abs=0.04)


def test_samples_of_very_different_sizes(rng):
    a, b, truth = moved(rng, ROWS, 3, 2)
    assert al.js_distance(a[:500], b) == pytest.approx(truth, abs=0.06)


def test_a_sample_too_large_to_use_whole(rng, monkeypatch):
    monkeypatch.setattr("algolearn.shift.estimates.MAX_DISTINCT_ROWS", 4096)
    a, b, truth = moved(rng, 50_000, 1, 1)
    # Sorted rows would show it if the rows that are kept were not a random choice.
    assert al.js_distance(np.sort(a, 0), np.sort(b, 0)[::-1]) == pytest.approx(truth, abs=0.04)


def test_discrete_data(rng):
    values = np.arange(60)
    truth = jensenshannon(stats.poisson(4).pmf(values), stats.poisson(6).pmf(values), base=2)
    a, b = rng.poisson(4, ROWS), rng.poisson(6, ROWS)
    assert al.js_distance(a, b) == pytest.approx(truth, abs=0.03)
    even, odd = 2 * rng.integers(0, 100, (2, 4096)) + [[0], [1]]
    assert al.js_distance(even, odd) > 0.99


@pytest.mark.parametrize(
    ("metric", "truth"),
    [("hellinger", np.sqrt(1 - np.exp(-1 / 8))), ("tv", 2 * stats.norm.cdf(0.5) - 1)],
)
def test_the_other_metrics(rng, metric, truth):
    a, b, _ = moved(rng, ROWS, 2, 1)
    assert al.shift.compare(a, b, metric=metric).distance == pytest.approx(truth, abs=0.03)


def test_frequencies_give_the_distance_between_the_tables(rng):
    a, b = rng.integers(0, 4, (300, 2)), rng.integers(1, 6, (500, 2))
    p, q = (np.bincount(x @ [6, 1], minlength=36) / len(x) for x in (a, b))
    expected = {
        "js": jensenshannon(p, q, base=2),
        "hellinger": np.linalg.norm(p**0.5 - q**0.5) / 2**0.5,
        "tv": abs(p - q).sum() / 2,
    }
    for metric, distance in expected.items():
        found = al.shift.compare(a, b / 1, metric=metric, estimator="frequency")
        assert found.distance == pytest.approx(distance)


def test_the_noise_floor_exposes_frequencies_on_continuous_data(rng):
    a, b, _ = moved(rng, 2048, 2, 0)
    counted, smoothed = (al.shift.compare(a, b, estimator=e) for e in ("frequency", "kde"))
    assert counted.distance == counted.noise_floor == 1
    assert smoothed.low == 0 < smoothed.high < 0.1
    assert smoothed.noise_floor < 0.05


@pytest.mark.parametrize("gap", [0, 1.5])
def test_the_interval_covers_the_truth(rng, gap):
    truth, covered, widths = moved(rng, 1, 1, gap)[2], 0, []
    for _ in range(60):
        a, b = rng.standard_normal((2, 600))
        found = DistanceEstimator().between(*array_samples(a, b + gap, 0))
        covered += found.low <= truth <= found.high
        widths.append(found.high - found.low)
    assert covered >= 53
    assert np.median(widths) < 0.13


def test_the_density_is_that_of_scipy(rng):
    points, queries = rng.standard_normal((2, 200))
    weights = rng.dirichlet(np.ones(200))
    coordinates = Coordinates(
        *array_samples(points, queries, 0), KernelSettings(1, None, lambda: None)
    )
    padded = [np.column_stack([x, 0 * x]).astype(np.float32) for x in (points, queries)]
    ours = coordinates.log_density(padded[0], weights, padded[1], 0.3) - np.log(
        0.3 * np.sqrt(2 * np.pi)
    )
    expected = np.log(stats.norm(points, 0.3).pdf(queries[:, None]) @ weights)
    np.testing.assert_allclose(ours, expected, atol=1e-3)


def test_calibration_undoes_a_slope_and_an_offset(rng):
    a, b = rng.standard_normal((2, 50_000)) + np.array([[0.5], [-0.5]])
    ratio = np.concatenate([a, b])  # For these two normals, the log ratio at x is x.
    signs = np.repeat([1, -1], len(a)) / len(a)
    found = calibrate(ratio / 20 + 0.1, signs, (len(a), len(b)))
    probes = np.array([-2.0, 0, 2])
    np.testing.assert_allclose(found.log_odds(probes / 20 + 0.1), probes, atol=0.06)
    assert calibrate(-ratio, signs, (len(a), len(b))).slope == 0
