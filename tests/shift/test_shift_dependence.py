"""Rows that depend on each other show no false shift, and independent ones keep their true one."""

import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon
from shift_cases import autoregressive

import algolearn as al
from algolearn.shift.tables import array_samples

# The distance between two normal distributions that lie two standard deviations apart.
TRUTH, MOVE = 0.697, np.array([2, 0])


def normal(rng, rows=1500):
    return rng.standard_normal((rows, 2))


def halves(rng, rows):
    return (2 * normal(rng, rows)).round() / 2


def sorted_by(key):
    def draw(rng):
        rows = normal(rng)
        return rows[np.argsort(key(rows))]

    return draw


# Each has about the standard normal distribution.
DEPENDENT = {
    "repeated": lambda rng: normal(rng, 400).repeat(10, axis=0),
    "tiled": lambda rng: np.tile(normal(rng, 400), (10, 1)),
    "repeated and shuffled": lambda rng: rng.permutation(normal(rng, 400).repeat(10, axis=0)),
    "resampled": lambda rng: rng.choice(normal(rng, 800), 1500),
    "nearly repeated": lambda rng: normal(rng, 400).repeat(5, axis=0) + normal(rng, 2000) / 100,
    "discrete, repeated and shuffled": lambda rng: rng.permutation(halves(rng, 600).repeat(9, 0)),
    "discrete, repeated unevenly": lambda rng: halves(rng, 600).repeat(rng.integers(1, 19, 600), 0),
    "autoregressive": lambda rng: autoregressive(rng, 3000, 2, 0.9),
    "autoregressive, discrete": lambda rng: (2 * autoregressive(rng, 3000, 2, 0.9)).round() / 2,
    "autoregressive, tiled": lambda rng: np.tile(autoregressive(rng, 1500, 2, 0.8), (3, 1)),
    "interleaved chains": lambda rng: autoregressive(rng, 600, 10, 0.9).reshape(-1, 2),
}
COPIED = ["repeated", "tiled", "repeated and shuffled", "resampled", "autoregressive, tiled"]
COPIED += ["discrete, repeated and shuffled"]
ORDERED = {
    "by a column": sorted_by(lambda rows: -rows[:, 0]),
    "by the sum": sorted_by(lambda rows: rows.sum(axis=1)),
    "by the norm": sorted_by(lambda rows: np.hypot(*rows.T)),
    "discrete, by both columns": lambda rng: (rows := halves(rng, 1500))[np.lexsort(rows.T)],
    "stacked": lambda rng: normal(rng) + np.repeat([[0, 0], [0, 9], [0, 4]], 500, axis=0),
}


@pytest.mark.parametrize("name", DEPENDENT)
def test_dependent_rows_show_the_true_shift_and_no_other(rng, name):
    a, b = DEPENDENT[name](rng), DEPENDENT[name](rng)
    same = al.shift.compare(a, b)
    assert same.low == 0
    # Copies look like the draws of two discrete distributions that are far apart.
    assert np.isnan(same.distance) if name in COPIED else same.distance < 0.15
    assert same.noise_floor < 0.15
    assert al.js_distance(a, b + MOVE) == pytest.approx(TRUTH, abs=0.1)


def test_groups_say_whether_equal_rows_are_copies(rng):
    patient = rng.integers(0, 400, 4000)
    a, b = normal(rng, 400)[patient], normal(rng, 400)[patient]
    with pytest.raises(al.InputError, match=r"cannot tell.*may be copies.*groups=\(range\(4000"):
        al.js_distance(a, b)
    assert al.js_distance(a, b, groups=(patient, patient.astype(str))) < 0.15
    assert al.js_distance(a, b, groups=(range(4000), range(4000))) > 0.85


def test_groups_expose_dependence_that_the_rows_do_not_show(rng):
    pd = pytest.importorskip("pandas")
    patient = rng.integers(0, 150, 3000)
    a, b = (normal(rng, 150)[patient] + normal(rng, 3000) / 1000 for _ in "ab")
    assert al.shift.compare(a, b, groups=[patient, patient]).low == 0
    frames = [pd.DataFrame(x).assign(who=[f"p{i}" for i in patient]) for x in (a, b + MOVE)]
    assert al.js_distance(*frames, groups="who") == pytest.approx(TRUTH, abs=0.1)


@pytest.mark.parametrize("periods", [3, 8, 30])
def test_a_sine_is_far_from_its_multiple(rng, periods):
    a = np.sin(np.linspace(0, 2 * np.pi * periods, 4000)) + rng.normal(0, 0.1, 4000)
    assert al.js_distance(a, 1000 * a) > 0.85


@pytest.mark.parametrize("name", ORDERED)
def test_ordered_rows_are_still_independent(rng, name):
    a, b = ORDERED[name](rng), ORDERED[name](rng)
    assert [sample.runs for sample in array_samples(a, b, 0)] == [1500, 1500]
    assert al.js_distance(a, b + MOVE) == pytest.approx(TRUTH, abs=0.04)


@pytest.mark.parametrize("rows", [50, 1000, 5000])
def test_independent_rows_are_not_grouped(rng, rows):
    for draw in (
        lambda: rng.standard_normal((rows, 20)),
        lambda: rng.random((rows, 5)) < 0.3,
        lambda: rng.poisson(2, (rows, 4)),
        lambda: np.eye(12)[rng.integers(0, 12, rows)],
        lambda: np.sort(rng.poisson(30, rows)),
    ):
        assert min(sample.runs for sample in array_samples(draw(), draw(), 0)) > 0.95 * rows


def test_a_point_mass_is_not_a_row_and_its_copies(rng):
    a, b = rng.standard_normal((2, 2000))
    a[rng.random(2000) < 0.5] = 0
    truth = jensenshannon([0.5, 0.5], [0, 1], base=2)
    assert al.js_distance(a, b) == pytest.approx(truth, abs=0.04)


def test_copies_change_neither_the_interval_nor_the_noise_floor(rng):
    a, b = normal(rng, 300), normal(rng, 300) + MOVE
    plain, copied = (
        al.shift.compare(a.repeat(k, 0), b.repeat(k, 0), groups=[np.arange(300).repeat(k)] * 2)
        for k in (1, 10)
    )
    assert copied.high - copied.low == pytest.approx(plain.high - plain.low, rel=0.25)
    counted = al.shift.compare(np.tile(a, (10, 1)), np.tile(b, (10, 1)), estimator="frequency")
    assert counted.noise_floor == 1


def test_the_interval_covers_the_truth_for_dependent_rows(rng):
    found = [
        al.shift.compare(*(autoregressive(rng, 1000, 1, 0.9) + gap for gap in (0, 2)))
        for _ in range(20)
    ]
    assert sum(own.low <= TRUTH <= own.high for own in found) >= 18


@pytest.mark.parametrize(("rows", "correlation"), [(60, 0.9), (1000, 0.995), (4000, 0.999)])
def test_a_drifting_column_counts_only_if_it_lies_far_off(rng, rows, correlation):
    for _ in range(4):
        a, b = (autoregressive(rng, rows, 2, correlation) for _ in "ab")
        same = al.shift.compare(a, b)
        assert np.isnan(same.distance) and (same.low, same.high) == (0, 1)
    with pytest.raises(al.InputError, match=r"cannot tell.*column \d moves so slowly"):
        al.js_distance(a, b)
    assert al.js_distance(a, b + 100) > 0.85


def test_a_drifting_column_hides_no_shift_in_another(rng):
    a, b = (np.column_stack([rng.normal(size=2000), rng.normal(size=2000).cumsum()]) for _ in "ab")
    assert al.js_distance(a, b + MOVE) == pytest.approx(TRUTH, abs=0.06)


def test_traces_without_runs(rng):
    """60 runs in each domain, whose rows are alike. Only domain c has moved."""
    features = normal(rng, 180).repeat(25, axis=0) + normal(rng, 4500) / 100
    features[3000:] += 3 * MOVE
    zeros = np.zeros(4500, int)
    traces = al.Traces(features, zeros, zeros, np.repeat([*"abc"], 1500))
    matrix = al.shift.distance_matrix(traces)
    assert not matrix.low[:2, :2].any()
    assert matrix.distance[0, 2] > 0.85
    shuffled = al.shift.distance_matrix(traces[rng.permutation(4500)])
    assert not shuffled.low[:2, :2].any()
    assert not any(own.low for own in al.shift.explain(traces, "a", "b").features.values())


def test_independent_traces_need_no_runs(small_traces):
    known = small_traces[::4]
    unknown = al.Traces(known.features, known.state, known.successor, known.domain)
    with_runs, without = (al.shift.distance_matrix(own).distance for own in (known, unknown))
    assert np.triu(abs(with_runs - without), 1).max() < 0.04
