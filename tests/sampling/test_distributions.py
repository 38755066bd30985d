"""What each declared domain draws."""

import dataclasses
import pickle
from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from scipy import stats
from scipy.sparse import csgraph

import algolearn as al
from algolearn.domains import (
    Arguments,
    Choices,
    Column,
    Floats,
    Graphs,
    Integers,
    Lists,
    Matrices,
    Shared,
    Slices,
    Strings,
    Tuples,
)
from algolearn.ir.types import type_of

N = Shared("n", Integers(1, 6))
EVERY_KIND = [
    Integers(-(2**63), 2**63 - 1),
    (2 * N - 1) // N + -N,
    Floats(-1e307, 1e307),
    Choices(None, "a", [1.5], Floats(decimals=1)),
    Lists(Tuples(Strings(N, "aé"), Integers(2**50, 2**51)), N, sorted=True),
    Matrices(Choices(True, False), N, Integers(0, 3)),
    Slices(Lists(Integers(0, N), N, distinct=True), 3),
    Column(Lists(Tuples(1, Floats()), N), 1),
    *(
        Graphs(N, Floats(), form=form, weights=weights)
        for form in ("matrix", "lists", "edges")
        for weights in (None, Floats(), Choices(Integers(1, 3), 0.5))
    ),
]


def is_uniform(values, expected):
    counts = Counter(values)
    return set(counts) == set(expected) and stats.chisquare(list(counts.values())).pvalue > 1e-3


@pytest.mark.parametrize("domain", EVERY_KIND, ids=repr)
def test_a_domain_is_plain_data_that_knows_its_type(domain):
    drawn = domain.draw(50, seed=1)
    assert all(domain.type.covers(type_of(value)) for value in drawn)
    for other in pickle.loads(pickle.dumps(domain)), eval(repr(domain)):
        assert other == domain
        assert other.draw(50, seed=1) == drawn
    assert drawn != domain.draw(50, seed=2)
    assert domain.draw(50) != domain.draw(50)
    assert domain(np.random.default_rng(0)) == domain(np.random.default_rng(0))
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(domain, dataclasses.fields(domain)[0].name, 0)


def test_numbers_are_uniform():
    assert is_uniform(Integers(-2, 2).draw(5000, 0), range(-2, 3))
    assert is_uniform(Floats(0.1, 0.35, decimals=1).draw(5000, 0), [0.1, 0.2, 0.3])
    assert is_uniform(Choices("a", None, 3).draw(5000, 0), ["a", None, 3])
    assert stats.kstest(Floats(-1, 3).draw(5000, 0), stats.uniform(-1, 4).cdf).pvalue > 1e-3
    wide = np.array(Integers(-(2**63), 2**62).draw(5000, 0)) / 2**62
    assert stats.kstest(wide, stats.uniform(-2, 3).cdf).pvalue > 1e-3


def test_sequences_are_uniform():
    distinct = Lists(Integers(1, 4), 3, distinct=True).draw(5000, 0)
    assert is_uniform(map(tuple, distinct), permutations(range(1, 5), 3))
    assert is_uniform(Strings(2, "xy").draw(2000, 0), ["xx", "xy", "yx", "yy"])
    assert is_uniform(Slices("abcd", 2).draw(2000, 0), ["ab", "bc", "cd"])
    assert Slices([1, 2], 3).draw(1) == [[1, 2]]
    shapes = (np.shape(x) for x in Matrices(0, 2, Integers(1, 3)).draw(2000, 0))
    assert is_uniform(shapes, [(2, 1), (2, 2), (2, 3)])


def test_sorting_changes_only_the_order():
    plain = Lists(Tuples(Integers(0, 2), Floats()), N)
    ordered = dataclasses.replace(plain, sorted=True)
    assert ordered.draw(50, 0) == list(map(sorted, plain.draw(50, 0)))


def test_a_shared_value_is_drawn_once_for_each_input():
    rows = Shared("rows", Lists(Tuples(Floats(), Floats()), N + 1))
    other = Shared("m", Integers(1, 6))
    drawn = Arguments(N, other, rows, rows, Column(rows, 1), Integers(0, N - 1)).draw(3000, 0)
    for n, _, first, second, column, index in drawn:
        assert first == second
        assert first is not second
        assert len(first) == n + 1
        assert column == [row[1] for row in first]
        assert 0 <= index < n
    assert is_uniform((x[:2] for x in drawn), [(n, m) for n in range(1, 7) for m in range(1, 7)])


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("loops", [False, True])
def test_each_edge_has_its_chance(directed, loops):
    graphs = np.array(Graphs(5, 0.3, directed=directed, loops=loops).draw(4000, 0))
    expected = np.full((5, 5), 0.3) - (0 if loops else 0.3) * np.eye(5)
    assert graphs.mean(axis=0) == pytest.approx(expected, abs=0.03)
    assert np.array_equal(graphs, graphs.swapaxes(1, 2)) != directed


@pytest.mark.parametrize("directed", [False, True])
def test_the_forms_hold_the_same_graph(directed):
    matrices, lists, edges = (
        Graphs(N - 1, weights=Floats(), directed=directed, loops=True, form=form).draw(40, 0)
        for form in ("matrix", "lists", "edges")
    )
    for matrix, own_lists, own_edges in zip(matrices, lists, edges, strict=True):
        assert own_lists == [[(v, w) for v, w in enumerate(row) if w] for row in matrix]
        pairs = [(u, v, w) for u, row in enumerate(own_lists) for v, w in row]
        assert own_edges == [edge for edge in pairs if directed or edge[0] <= edge[1]]


def test_graphs_have_the_structure_asked_for():
    def strong(graph):
        return csgraph.connected_components(np.array(graph), connection="strong")

    acyclic = Graphs(6, 0.8, directed=True, acyclic=True).draw(200, 0)
    assert all(strong(graph)[0] == 6 for graph in acyclic)
    assert np.mean(acyclic, axis=0) == pytest.approx(0.4 - 0.4 * np.eye(6), abs=0.12)
    for tree in Graphs(7, 0, connected=True).draw(50, 0):
        assert (strong(tree)[0], np.sum(tree)) == (1, 2 * 6)
    for graph in Graphs(12, 1, directed=True, communities=3, crossing=1).draw(20, 0):
        assert np.bincount(strong(graph)[1]).tolist() == [4, 4, 4]
        assert np.sum(graph) == 3 * 12 + 3 * 16


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Integers(3, 2), "above its high bound"),
        (lambda: Integers(0, Integers(-1, 5)), "above its high bound"),
        (lambda: Integers(0, 1.5), "must be an integer"),
        (lambda: Integers(0, 2**63), "64-bit"),
        (lambda: Integers(1, 2**62) * 4, "64 bits"),
        (lambda: N // Integers(0, 2), "divisor"),
        (lambda: Floats() + 1, "must be an integer"),
        (lambda: Floats(0, float("nan")), "finite"),
        (lambda: Floats(2, 1), "above its high bound"),
        (lambda: Floats(0.2, 0.8, decimals=0), "so few decimals"),
        (lambda: Floats(0, 1e300, decimals=1), "more digits"),
        (lambda: Lists(0, -1), "not be negative"),
        (lambda: Lists(0, 10**9), "the limit is"),
        (lambda: Lists(5, Floats()), "must be an integer"),
        (lambda: Lists(Choices(1, "a"), 3, sorted=True), "cannot be sorted"),
        (lambda: Lists(Floats(), 3, distinct=True), "needs Integers"),
        (lambda: Lists(Integers(0, 1), 3, distinct=True), "no 3 distinct"),
        (lambda: Lists(object(), 3), "values must be"),
        (lambda: Matrices(0, 10**5, 10**5), "limit"),
        (lambda: Strings(3, ""), "alphabet"),
        (lambda: Slices(Floats(), 3), "lists or strings"),
        (lambda: Column(Lists(0, 3), 0), "lists of lists"),
        (lambda: Column(Lists(Tuples(0), 3), 1), "no column 1"),
        (lambda: Choices(), "choose from"),
        (lambda: Shared(Integers(1, 2), "n"), "name first"),
        (lambda: Arguments(N, Shared("n", Integers(1, 7))), "different names"),
        (lambda: Graphs(5, 2), "from 0 to 1"),
        (lambda: Graphs(10**5), "the limit is"),
        (lambda: Graphs(5, form="list"), "did you mean lists"),
        (lambda: Graphs(5, acyclic=True), "directed=True"),
        (lambda: Graphs(5, weights="a"), "must be numbers"),
        (lambda: Integers(2, N).draw(99, 0), "no integer from 2 to 1"),
        (lambda: Lists(0, N - 2).draw(99, 0), "came out as -1"),
        (lambda: Lists(Integers(1, 3), N, distinct=True).draw(99, 0), "distinct integers"),
        (lambda: Column(Lists(Lists(0, N), 2), 1).draw(99, 0), "no column 1"),
        (lambda: Lists(float("nan"), 2, sorted=True).draw(1), "no order"),
    ],
)
def test_a_domain_that_makes_no_sense_is_refused(call, cause):
    with pytest.raises(al.AlgolearnError, match=cause):
        call()


def test_a_weight_of_zero_does_not_break_a_connected_matrix():
    for matrix in Graphs(8, 0.1, weights=Integers(0, 2), connected=True).draw(100, 0):
        assert csgraph.connected_components(np.array(matrix))[0] == 1
    with pytest.raises(al.InputError, match="weights other than 0"):
        Graphs(3, weights=0, connected=True).draw(1, 0)
