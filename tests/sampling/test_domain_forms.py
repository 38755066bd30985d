"""The forms that domains and inputs may take."""

import numpy as np
import pytest

import algolearn as al
from algolearn.domains import Arguments, Floats, Graphs, Integers, Lists, Shared, Tuples
from algolearn.sampling.inputs import InputStream, as_arguments

N = Shared("n", Integers(1, 9))
GRAPH_AND_SOURCE = Arguments(Graphs(N, weights=Floats()), Integers(0, N - 1))
LESS = "def f(x, y=5):\n    return 1 if x < y else 0"
POSITIVE_CELLS = "def f(m, k=0):\n    return sum(1 for row in m for x in row if x > k)"


def values(traces, name):
    return set(traces.column(traces.feature_names.index(name)).tolist())


@pytest.mark.parametrize("take", [al.sample, al.sample_runs])
def test_a_seed_fixes_declared_inputs_on_any_number_of_threads(take):
    first, *others = (take(al.programs.dijkstra, GRAPH_AND_SOURCE, 300, 3, n) for n in (1, 2, 5))
    assert all(np.array_equal(first.features, other.features) for other in others)
    fresh = take(al.programs.dijkstra, GRAPH_AND_SOURCE, 300, 4)
    assert not np.array_equal(first.features, fresh.features)


def test_declared_inputs_give_the_rows_of_the_same_inputs_in_a_list():
    program = al.programs.dijkstra
    listed = InputStream(program, "a", GRAPH_AND_SOURCE, 0, shuffle=False).arguments(30)
    ours, theirs = (al.sample_runs(program, {"a": x}, 30, 0) for x in (GRAPH_AND_SOURCE, listed))
    assert np.array_equal(ours.features, theirs.features)


def test_checks_take_declared_domains():
    program = al.programs.dijkstra
    assert al.check_modular(al.black_box(program, "nearest"), program, GRAPH_AND_SOURCE, 9, 0)


def test_a_list_holds_domains_of_any_kind(define):
    def large(rng):
        return 100, 200

    domains = [large, lambda rng: 1, lambda rng: (2, 0), Integers(7, 8), Arguments(3, 4)]
    traces = al.sample(define(LESS), domains, 50, seed=0)
    found = {name: values(traces[traces.domain == name], "x") for name in traces.domains}
    assert found == {
        "large": {100},
        "inputs 2": {1},
        "inputs 3": {2},
        "Integers(7, 8)": {7, 8},
        "Arguments(3, 4)": {3},
    }
    assert values(traces, "y") == {200, 5, 0, 4}


def test_a_list_with_defaults_after_it_needs_no_domain(define):
    program = define("def f(a, k=7, last=None):\n    return sum(1 for x in a if x > k)")
    assert values(al.sample(program, rows=20, seed=0), "k") == {7}


def test_one_tuple_is_told_from_two_arguments(define):
    pairs = Tuples(Integers(0, 1), 9)
    one = define("def f(pair):\n    x, y = pair\n    return 1 if x < y else 0")
    two = define("def f(x, y):\n    return 1 if x < y else 0")
    for program, domain in (one, pairs), (one, Arguments(pairs)), (two, pairs):
        assert values(al.sample(program, domain, 50, seed=0), "x") == {0, 1}


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ([[1]], [[[1]], 0]),
        ([[1, 2], [3, 4]], [[[1, 2], [3, 4]], 0]),
        (((1, 2), (3, 4)), [((1, 2), (3, 4)), 0]),
        (([1, 2], [3, 4]), [([1, 2], [3, 4]), 0]),
        (([[1, 2]], 3), [[[1, 2]], 3]),
        ([[]], [[[]], 0]),
        (([],), [[], 0]),
    ],
)
def test_a_matrix_may_stand_alone(define, entry, expected):
    assert list(as_arguments(define(POSITIVE_CELLS), entry)) == expected


def test_a_short_input_is_read_as_the_longer_ones_are(define):
    program = define("def f(points):\n    return 1 if len(points) > 1 else 0")
    inputs = [[(1, 2)], [(1, 2), (3, 4), (5, 6)]]
    traces = al.sample(program, inputs, 20, seed=0)
    assert values(traces, "len(points)") == {1, 3}
    assert [run.output for run in al.solve(program, al.fit(traces, "rules"), inputs).runs] == [0, 1]


def test_a_function_may_give_a_float_late(define):
    traces = al.sample(define(LESS), lambda rng: 0.5 if rng.random() < 0.002 else 1, 3000, seed=0)
    assert values(traces, "x") == {0.5, 1}


@pytest.mark.parametrize(
    ("domains", "cause"),
    [
        (Graphs(3), r"gives 1 argument\(s\), but bfs takes \(graph, source\).*Arguments"),
        ((Graphs(3), Integers(0, 2)), "Arguments"),
        ((Graphs(3), 0), "Arguments"),
        ({"a": ([[0]], Integers(0, 0))}, "Arguments"),
        (Arguments(Graphs(3), 0, 0), "gives 3"),
        (Arguments(0, Graphs(3)), "argument graph must be"),
        ([GRAPH_AND_SOURCE] * 2, "twice"),
        ({"a": Arguments(Graphs(N - 1), Integers(0, N - 2))}, "'a' cannot be drawn"),
    ],
)
def test_a_domain_that_does_not_suit_is_refused(domains, cause):
    with pytest.raises(al.InputError, match=cause):
        al.sample(al.programs.bfs, domains, seed=0)


def test_a_fault_shows_the_declared_input(define):
    with pytest.raises(al.RunError, match=r"in f\(\[4, 4\]\), from domain 'Lists\(4, 2\)'"):
        al.sample(define("def f(a):\n    return 1 if a[2] else 0"), Lists(4, 2))
