"""Shift between the domains of traces."""

from collections import Counter

import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon

import algolearn as al
from algolearn import shift


def two_domains(features, state=None, successor=None, run=None):
    """The first half of the rows is domain a, and the second b."""
    rows = len(features)
    zeros = np.zeros(rows, int)
    return al.Traces(
        features,
        zeros if state is None else state,
        zeros if successor is None else successor,
        np.repeat(["a", "b"], rows // 2),
        run,
    )


def counted_distance(a, b):
    tables = Counter(map(tuple, a)), Counter(map(tuple, b))
    cells = list(tables[0] | tables[1])
    return jensenshannon(*([table[cell] for cell in cells] for table in tables), base=2)


def test_the_matrix_agrees_with_frequencies_of_many_more_rows(small_traces):
    domains = [al.PRESETS["small"].train[i] for i in (0, 1, 4)]
    many = al.sample(al.programs.insertion_sort, domains, 200_000, seed=1)
    counted = shift.distance_matrix(many, estimator="frequency").distance
    matrix = shift.distance_matrix(small_traces)
    assert matrix.domains == tuple(domain.name for domain in domains)
    assert np.array_equal(matrix.distance, matrix.distance.T)
    assert np.triu(abs(matrix.distance - counted), 1).max() < 0.08
    assert matrix.distance.diagonal().max() < 0.05
    assert (matrix.low <= matrix.distance).all() and (matrix.distance <= matrix.high).all()
    assert matrix.farthest() == (domains[0].name, domains[2].name)


def test_frequencies_are_of_the_right_columns(small_traces):
    a, b = (small_traces[small_traces.domain_index == i] for i in (0, 1))
    for of, rows in {
        "features": lambda t: np.column_stack([t.features, t.state]),
        "branches": lambda t: np.column_stack([t.state, t.successor]),
    }.items():
        found = shift.distance_matrix(small_traces, of, estimator="frequency").distance[0, 1]
        assert found == pytest.approx(counted_distance(rows(a), rows(b)))


def test_threads_have_no_effect_and_progress_ends_complete(small_traces):
    traces, calls = small_traces[::16], []
    one = shift.distance_matrix(traces, threads=1)
    two = shift.distance_matrix(traces, threads=2, progress=lambda *call: calls.append(call))
    assert np.array_equal(one.distance, two.distance)
    assert calls == [(done, 6) for done in range(1, 7)]


def test_a_state_is_a_category(rng):
    """Each state's feature shifts, and in such directions that the states together hide it."""
    state = rng.integers(0, 4, 8000)
    features = rng.standard_normal(8000) + 2 * ((state + np.repeat([0, 1], 4000)) % 2)
    found = [
        shift.distance_matrix(two_domains(features[:, None], np.array(names)[state])).distance[0, 1]
        for names in ([0, 1, 2, 3], [10**9, 7, -5, 8], ["w", "z", "x", "y"])
    ]
    assert found[0] == pytest.approx(0.697, abs=0.04)
    assert found == pytest.approx([found[0]] * 3, abs=1e-3)


def test_runs_are_held_out_whole(rng):
    """Rows of a run are alike. Split apart, they would tell on each other's domain."""
    run = np.repeat(np.arange(120), 30)
    features = rng.standard_normal((120, 2))[run] + 0.001 * rng.standard_normal((3600, 2))
    order = np.argsort(rng.random(3600) + np.repeat([0, 1], 1800))
    matrix = shift.distance_matrix(two_domains(features[order], run=run[order]))
    assert matrix.low[0, 1] == 0


def test_thinning_keeps_short_runs_beside_a_long_one(rng, monkeypatch):
    monkeypatch.setattr("algolearn.shift.estimates.MAX_DISTINCT_ROWS", 200)
    run = np.tile(np.minimum(np.arange(20_000), 19), 2)
    features = rng.standard_normal((40_000, 1)) + np.repeat([0, 50], 20_000)[:, None]
    assert shift.distance_matrix(two_domains(features, run=run)).distance[0, 1] > 0.7


def test_branch_shares_shift_with_the_length():
    """A loop over n cells decides n times, and leaves once."""
    domains = {n: [list(range(n))] for n in (2, 10)}
    traces = al.sample_runs(al.programs.insertion_sort, domains, seed=0)
    found, flow = shift.branch_shares(traces), traces.flow
    loop = next(state for state, text in flow.descriptions.items() if text.startswith("for"))
    leaving = found.branches.index((loop, flow.successors[loop][1]))
    assert found.shares[:, leaving].tolist() == [1 / 2, 1 / 10]
    assert found.counts.sum() == traces.branching.sum()


def test_a_domain_that_lacks_a_state_has_no_share_there():
    traces = two_domains(np.zeros((6, 1)), [*"ppppqq"], [*"xxyxxy"])
    found = shift.branch_shares(traces)
    assert found.branches == (("p", "x"), ("p", "y"), ("q", "x"), ("q", "y"))
    np.testing.assert_allclose(found.shares, [[2 / 3, 1 / 3, np.nan, np.nan], [1, 0, 0.5, 0.5]])


def test_conflicts_are_those_of_a_search_over_all_pairs(rng):
    features, state = rng.integers(0, 7, (200, 2)), rng.integers(0, 2, 200)
    traces = al.Traces(features, state, rng.integers(0, 3, 200), rng.integers(0, 3, 200))
    cells = np.column_stack([features, state])
    twin = (cells[:, None] == cells).all(-1) & ~np.eye(200, dtype=bool)
    opposed = twin & (traces.successor[:, None] != traces.successor)
    found = shift.conflicts(traces)
    for i, j in np.ndindex(3, 3):
        first, second = traces.domain_index == i, traces.domain_index == j
        across = np.outer(first, second) | np.outer(second, first)
        assert found.twins[i, j] == (twin & across).any(1).sum()
        assert found.conflicting[i, j] == (opposed & across).any(1).sum()


def test_a_program_has_no_conflicts(small_traces):
    found = shift.conflicts(small_traces)
    assert found.twins[0, 1] > 1000
    assert not found.conflicting.any()


def test_the_explanation_finds_what_was_shifted(rng):
    features, state = rng.standard_normal((4000, 3)), rng.choice(["calm", "moved"], 4000)
    state[:5] = "rare"
    features[2000:, 1] += 2 * (state[2000:] == "moved")
    found = shift.explain(two_domains(features, state), "a", "b")
    assert next(iter(found.features)) == "x1"
    assert max(found.features[name].low for name in ("x0", "x2")) == 0
    assert next(iter(found.states)) == "moved"
    assert found.states["moved"].estimate.distance == pytest.approx(0.697, abs=0.05)
    assert found.states["calm"].estimate.low == 0
    assert found.states["rare"].shares == (5 / 2000, 0)
    assert found.states["rare"].estimate is None


TWO = [al.Domain(0, 1, 3, 0), al.Domain(1, 1, 3, 0)]


def test_doubling_stops_at_the_first_size_that_has_settled():
    options = {"estimator": "frequency", "tolerance": 0.2, "seed": 0}
    found = shift.settle(al.programs.insertion_sort, TWO, **options)
    assert found.settled
    assert [step.rows for step in found.steps] == [1024 << k for k in range(len(found.steps))]
    assert found.steps[-1].error <= 0.2 < found.steps[-2].error
    assert found.steps[-1].error == max(found.steps[-1].errors.values())
    again = shift.distance_matrix(found.traces, estimator="frequency")
    assert np.array_equal(found.matrix.distance, again.distance)


def test_doubling_says_when_it_ran_out_of_rows():
    options = {"rows": 64, "max_rows": 200, "repeats": 2, "tolerance": 1e-4, "seed": 0}
    found = shift.settle(al.programs.insertion_sort, TWO, **options)
    first, second = found.steps
    assert not found.settled
    assert first.change is None
    assert second.change == abs(second.matrix.distance - first.matrix.distance)[0, 1]


def test_doubling_draws_fresh_rows_without_a_seed():
    options = {"rows": 64, "max_rows": 64, "repeats": 2, "estimator": "frequency"}
    one, two = (shift.settle(al.programs.insertion_sort, TWO, **options).traces for _ in "12")
    assert not np.array_equal(one.features, two.features)


def test_the_reference_domain_of_32_rows_is_measured(shared):
    traces = al.read_traces(shared / "reference-traces/insertion_sort/test")
    traces = traces[np.isin(traces.domain_index, [0, 1, 10])]
    matrix = shift.distance_matrix(traces)
    widths = matrix.high - matrix.low
    assert matrix.low[0, 2] > 0.3
    assert widths[0, 2] > 4 * widths[0, 1]


def test_bad_requests_are_named(small_traces):
    name = small_traces.domains[0]
    few_runs = al.sample_runs(al.programs.insertion_sort, TWO, 5, seed=0)
    for message, call in {
        r"domain 'N\(0,1\).*' has 5 runs, which is too few": lambda: shift.distance_matrix(
            few_runs
        ),
        "has 5 runs": lambda: shift.explain(few_runs, *few_runs.domains),
        "no rows": lambda: shift.distance_matrix(small_traces[:0]),
        "not of 'labels'": lambda: shift.distance_matrix(small_traces, "labels"),
        "expected Traces, not ndarray": lambda: shift.conflicts(small_traces.features),
        "distance_matrix": lambda: al.js_distance(small_traces, small_traces),
        "no domain 'z'": lambda: shift.explain(small_traces, name, "z"),
        "and itself": lambda: shift.explain(small_traces, name, name),
        "tolerance": lambda: shift.settle(al.programs.insertion_sort, tolerance=-1),
        "max_rows": lambda: shift.settle(al.programs.insertion_sort, max_rows=10),
    }.items():
        with pytest.raises(al.InputError, match=message):
            call()
    with pytest.raises(al.LimitError, match="65 domains to compare; the limit is 64"):
        shift.distance_matrix(al.Traces(np.zeros((65, 1)), [0] * 65, [0] * 65, range(65)))
