"""What a distance must not depend on, and the input that is awkward or refused."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import jensenshannon
from shift_cases import moved

import algolearn as al
from algolearn.rows import number_rows


@pytest.mark.parametrize("rows", [600, 250])
def test_it_is_symmetric(rng, rows):
    a, b, _ = moved(rng, 600, 3, 1)
    assert al.shift.compare(a, b[:rows]) == al.shift.compare(b[:rows], a)


@pytest.mark.parametrize(
    ("scale", "offset"),
    [([1000, 1, 0.001], 0), ([1e300, -1e-300, 1], 0), ([1.8, 1, 1], [32, 1e6, -5])],
)
def test_units_have_no_effect(rng, scale, offset):
    a, b, _ = moved(rng, 1000, 3, 1)
    converted = al.js_distance(a * scale + offset, b * scale + offset)
    assert converted == pytest.approx(al.js_distance(a, b), abs=1e-4)


def test_the_seed_fixes_the_result_on_any_threads(rng):
    a, b, _ = moved(rng, 2000, 2, 1)
    one, two, other = (al.js_distance(a, b, seed=s, threads=t) for s, t in [(0, 1), (0, 2), (1, 1)])
    assert one == two != other


def test_a_sample_is_at_no_distance_from_its_copies(rng):
    a = rng.standard_normal((1000, 3))
    noise = 1e-12 * rng.standard_normal(a.shape)
    for copy in (a, a + noise, a.astype(np.float32), rng.permutation(a), np.repeat(a, 3, axis=0)):
        assert al.js_distance(a, copy) < 0.05


def test_constant_and_collinear_columns_add_nothing(rng):
    a, b, truth = moved(rng, 3000, 2, 2)
    a, b = (np.column_stack([x, x[:, 0], x @ [2, -3], np.full(len(x), 0.1)]) for x in (a, b))
    assert al.js_distance(a, b) == pytest.approx(truth, abs=0.04)


def test_samples_without_spread(rng):
    flat, spread = np.zeros((1000, 2)), rng.standard_normal((1000, 2))
    assert al.js_distance(flat, flat[:50]) == pytest.approx(0, abs=1e-6)
    assert al.js_distance(flat, flat + 1e-300) > 0.99
    assert al.js_distance(flat, spread) > 0.95
    assert al.js_distance(spread[:, [0, 0]], spread) > 0.85


def test_integers_are_compared_exactly(rng):
    a = 2**62 + rng.integers(0, 3, 1000)
    assert al.js_distance(a, a + 3) > 0.99


@pytest.mark.parametrize("estimator", ["kde", "frequency"])
def test_large_integers_are_as_far_apart_as_small_ones(rng, estimator):
    x = rng.integers(0, 1000, (2, 600))
    a, b = (np.column_stack([own, own + rng.integers(0, 3, 600) + k]) for k, own in enumerate(x))
    small, large = (al.shift.compare(a + c, b + c, estimator=estimator) for c in (0, 10**18))
    assert large == small


def test_large_integers_differ_from_the_reals_that_they_round_to(rng):
    a, b = 10**18 + rng.integers(1, 4, 500), np.full(500, 1e18)
    assert al.js_distance(a, b) > 0.99
    assert al.js_distance(a, np.r_[b, 0.5]) > 0.95
    assert al.shift.compare(a, b, estimator="frequency").distance == 1


def histograms(rng, gap, sizes=(2000, 2000), **options):
    draws = rng.normal(0, 1, sizes[0]), rng.normal(gap, 1, sizes[1])
    return [np.histogram(own, 50, (-5, gap + 5), **options)[0] for own in draws]


def test_histograms_are_refused(rng):
    halves = np.repeat(np.eye(2), 20, axis=1)
    for p, q in [
        ([0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5]),
        halves / 20,
        halves * [[7], [9]],
        rng.dirichlet(np.ones(5000), 2).astype(np.float32),
        histograms(rng, 1),
        histograms(rng, 2, density=True),
        histograms(rng, 10, (500, 3000)),
    ]:
        with pytest.raises(al.InputError, match=r"histograms.*jensenshannon.*\(n, 1\)"):
            al.js_distance(p, q)
    assert al.js_distance(*halves[..., None] / 20) < 0.3


def test_samples_that_share_a_sign_with_histograms_are_measured(rng):
    counts, flips = rng.poisson(4, 200), rng.integers(0, 2, 200)
    for a, b in [
        rng.random((2, 200)),
        (counts, rng.permutation(counts)),
        (np.sort(counts), np.sort(counts)[::-1]),
        (flips, 1 - flips),
        (np.linspace(0, 2, 200), np.linspace(0.5, 1.5, 200)),
        (np.arange(200) % 50 == 0, np.arange(200) % 50 == 9),
        (np.zeros(200), np.ones(200)),
    ]:
        assert 0 <= al.js_distance(a, b) <= 1


@pytest.mark.parametrize("yes", [True, 1, 1.0, 100])
def test_yes_and_no_are_samples(rng, yes):
    a, b = np.zeros((2, 1000), type(yes))
    a[10] = b[700] = yes
    assert al.js_distance(a, b) < 0.05
    a[:], b[:] = np.arange(1000) < 300, np.arange(1000) >= 300
    truth = jensenshannon([0.3, 0.7], [0.7, 0.3], base=2)
    assert al.js_distance(a * yes, b * yes) == pytest.approx(truth, abs=0.04)


def test_lists_and_data_frames(rng):
    pd = pytest.importorskip("pandas")
    a, b, _ = moved(rng, 200, 2, 2)
    first, second = (pd.DataFrame(x, columns=["p", "q"]) for x in (a, b))
    assert al.js_distance(first, second) == al.js_distance(a.tolist(), b) == al.js_distance(a, b)
    assert al.js_distance(first["p"], b[:, 0].tolist()) == al.js_distance(a[:, :1], b[:, :1])
    with pytest.raises(al.InputError, match=r"\['p', 'q'\], but the second has \['q', 'p'\]"):
        al.js_distance(first, second[["q", "p"]])


@settings(max_examples=40)
@given(st.data(), st.integers(1, 3), st.sampled_from(["js", "hellinger", "tv"]))
def test_any_finite_table_gives_a_distance(data, width, metric):
    shapes = st.tuples(st.integers(20, 40), st.just(width))
    finite = st.floats(allow_nan=False, allow_infinity=False)
    tables = arrays(np.float64, shapes, elements=finite) | arrays(np.int64, shapes)
    found = al.shift.compare(data.draw(tables), data.draw(tables), metric=metric)
    assert 0 <= found.low <= np.nan_to_num(found.distance) <= found.high <= 1
    assert 0 <= found.noise_floor <= 1


@given(arrays(np.int64, st.tuples(st.integers(1, 30), st.integers(1, 40))))
def test_rows_get_one_number_if_and_only_if_they_are_equal(table):
    numbers, examples = number_rows(table.T)
    assert np.array_equal(table[examples][numbers], table)
    assert len(examples) == len(np.unique(table, axis=0))


GOOD = np.arange(60.0).reshape(30, 2)


@pytest.mark.parametrize(
    ("b", "options", "message"),
    [
        (GOOD[:19], {}, "the second sample has 19 rows, which is too few .* at least 20"),
        (GOOD[:1], {}, "has 1 row,"),
        (GOOD[:0], {}, "has 0 rows"),
        (GOOD.T, {}, r"if \(2, 30\) is \(d, n\), pass its transpose"),
        (GOOD[:, :0], {}, "no columns"),
        (GOOD[:, 0], {}, r"2 column\(s\), but the second has 1"),
        (GOOD[None], {}, "shape"),
        (np.where(GOOD == 7, np.nan, GOOD), {}, "feature 1 of row 3 is nan"),
        (GOOD.astype(str), {}, "not a table of numbers"),
        ([[1, 2], [3]], {}, "not a table of numbers"),
        (np.ma.masked_equal(GOOD, 7), {}, "masked"),
        (GOOD, {"metric": "kl"}, "js, hellinger, tv, not 'kl'"),
        (GOOD, {"estimator": "knn"}, "kde, frequency, not 'knn'"),
        (GOOD, {"groups": range(30)}, "groups must be a pair"),
        (GOOD, {"groups": "who"}, "the column 'who', which the first sample does not have"),
        (GOOD, {"groups": (range(30), None)}, "groups of the second sample must be a list"),
        (GOOD, {"groups": (range(30), range(29))}, "30 rows, but 29 labels"),
        (GOOD, {"groups": (range(30), [*range(29), None])}, "row 29 .* has no group"),
        (GOOD, {"groups": (range(30), [1, 2] * 15)}, "has 2 groups, which is too few"),
        (GOOD, {"seed": -1}, "seed"),
        (GOOD, {"threads": 0}, "threads"),
    ],
)
def test_bad_input_is_named(b, options, message):
    with pytest.raises(al.InputError, match=message):
        al.shift.compare(GOOD, b, **options)


def test_measuring_loads_no_heavy_library():
    script = (
        "import sys, algolearn as al; al.js_distance(range(50), range(20, 90));"
        "print({'torch', 'matplotlib', 'sklearn', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
