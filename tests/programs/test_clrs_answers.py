"""Each CLRS program, run on the machine, against SciPy, NumPy or brute force."""

import copy
import math
from fractions import Fraction
from functools import cache
from itertools import combinations, pairwise

import numpy as np
import pytest
from scipy.sparse import csgraph, csr_array
from scipy.spatial import ConvexHull

import algolearn as al


def cases(name, count=25, fits=lambda *arguments: True):
    """Inputs of each training domain, each with the machine's answer, which is also Python's."""
    program = al.programs.CLRS[name]
    drawn = [x for domain in program.domains.values() for x in domain.draw(count, seed=0)]
    kept = [arguments for arguments in drawn if fits(*arguments)]
    assert len(kept) >= 20
    for arguments in kept:
        found, own = al.run(program, *arguments), copy.deepcopy(arguments)
        returned = program(*own)
        assert found == (own[0] if returned is None else returned)
        yield *arguments, found


def short(first, *others):
    return len(first) <= 8


def subsets(count):
    return (chosen for size in range(count + 1) for chosen in combinations(range(count), size))


def sparse(graph):
    return csr_array(np.array(graph, float))


def components(graph):
    return csgraph.connected_components(sparse(graph), directed=False)[0]


@pytest.mark.parametrize("name", ["insertion_sort", "bubble_sort", "heapsort", "quicksort"])
def test_sorts(name):
    for a, found in cases(name):
        assert found == sorted(a)


def test_searches():
    for a, found in cases("minimum"):
        assert found == np.argmin(a)
    for a, found in cases("quickselect"):
        assert found == sorted(a)[len(a) // 2]
    for target, a, found in cases("binary_search"):
        assert found == min(np.searchsorted(a, target), len(a) - 1)


def test_maximum_subarray():
    for a, (low, high, total) in cases("find_maximum_subarray_kadane"):
        best = max(sum(a[i:j]) for i, j in combinations(range(len(a) + 1), 2))
        assert total == pytest.approx(best) == sum(a[low : high + 1])


def test_activity_selector():
    for start, finish, found in cases("activity_selector", fits=short):

        def compatible(chosen, start=start, finish=finish):
            spans = sorted((start[i], finish[i]) for i in chosen)
            return all(first[1] <= second[0] for first, second in pairwise(spans))

        assert compatible(found)
        assert len(found) == max(map(len, filter(compatible, subsets(len(start)))))


def test_task_scheduling():
    for deadline, weight, found in cases("task_scheduling"):
        assert all(time <= deadline[task] for time, task in enumerate(found, 1))
        assert [weight[task] for task in found] == sorted(np.take(weight, found), reverse=True)
        for task in set(range(len(weight))) - set(found):
            assert sum(weight[other] >= weight[task] for other in found) >= deadline[task]


def test_matrix_chain_order():
    def costs(p):
        """Of every way to multiply the chain."""
        if len(p) <= 2:
            return [0]
        return [
            left + right + p[0] * p[k] * p[-1]
            for k in range(1, len(p) - 1)
            for left in costs(p[: k + 1])
            for right in costs(p[k:])
        ]

    for p, (cost, split) in cases("matrix_chain_order", 40, lambda p: 3 <= len(p) <= 8):
        k = split[1][-1]
        by_split = min(costs(p[: k + 1])) + min(costs(p[k:])) + p[0] * p[k] * p[-1]
        assert cost[1][-1] == pytest.approx(min(costs(p))) == by_split


def test_optimal_bst():
    def costs(p, q, depth=1):
        """Of every tree: each chance times its depth."""
        if not p:
            return [q[0] * depth]
        return [
            p[r] * depth + left + right
            for r in range(len(p))
            for left in costs(p[:r], q[: r + 1], depth + 1)
            for right in costs(p[r + 1 :], q[r + 1 :], depth + 1)
        ]

    for p, q, (cost, root) in cases("optimal_bst", fits=short):
        r = root[0][-1]
        by_root = p[r] + min(costs(p[:r], q[: r + 1], 2)) + min(costs(p[r + 1 :], q[r + 1 :], 2))
        assert cost[0][-1] == pytest.approx(min(costs(p, q))) == by_root


def test_lcs_length():
    def subsequences(text):
        return {tuple(text[i] for i in chosen) for chosen in subsets(len(text))}

    for x, y, (length, _) in cases("lcs_length"):
        assert length[-1][-1] == max(map(len, subsequences(x) & subsequences(y)))


@pytest.mark.parametrize("name", ["naive_string_matcher", "kmp_matcher"])
def test_matchers_take_lists_and_strings(name):
    for *texts, found in cases(name, 60):
        text, pattern = ("".join(map(str, letters)) for letters in texts)
        assert found == (text.find(pattern) if pattern in text else len(text))
        assert found == al.run(al.programs.CLRS[name], text, pattern)


def test_bfs():
    for graph, source, parent in cases("bfs"):
        depth = csgraph.shortest_path(sparse(graph), unweighted=True, indices=source)
        for v, u in enumerate(parent):
            reached = 0 < depth[v] < math.inf
            assert (graph[u][v] and depth[v] == depth[u] + 1) if reached else u == v


def test_dfs():
    for graph, parent in cases("dfs"):
        # A new first vertex with an edge to every other makes the forest one tree.
        rooted = np.pad(graph, (1, 0))
        rooted[0, 1:] = 1
        above = csgraph.depth_first_order(sparse(rooted), 0)[1][1:] - 1
        assert parent == [v if u < 0 else u for v, u in enumerate(above)]


def test_topological_sort():
    for graph, order in cases("topological_sort"):
        assert sorted(order) == list(range(len(graph)))
        assert not np.tril(np.array(graph)[np.ix_(order, order)]).any()


def test_strongly_connected_components():
    for graph, leader in cases("strongly_connected_components"):
        labels = csgraph.connected_components(sparse(graph), connection="strong")[1]
        assert np.array_equal(np.equal.outer(leader, leader), np.equal.outer(labels, labels))


def test_articulation_points():
    for graph, is_cut in cases("articulation_points", fits=lambda graph: len(graph) > 1):
        without = (np.delete(np.delete(graph, v, 0), v, 1) for v in range(len(graph)))
        assert is_cut == [components(rest) > components(graph) for rest in without]


def test_bridges():
    for graph, found in cases("bridges", fits=lambda graph: np.sum(graph) < 40):
        expected = []
        for u, v in np.argwhere(np.triu(graph)).tolist():
            rest = np.array(graph)
            rest[u, v] = rest[v, u] = 0
            if components(rest) > components(graph):
                expected.append([u, v])
        assert sorted(map(sorted, found)) == expected


def test_spanning_trees():
    def check(graph, edges, within):
        best = csgraph.minimum_spanning_tree(sparse(graph)[within][:, within])
        chosen = np.zeros_like(graph)
        for u, v in edges:
            chosen[u, v] = graph[u][v]
        assert components(chosen) == len(graph) - len(edges) == len(graph) - best.nnz
        assert chosen.sum() == pytest.approx(best.sum())

    for graph, edges in cases("mst_kruskal"):
        check(graph, edges, np.arange(len(graph)))
    for graph, source, parent in cases("mst_prim"):
        reached = csgraph.breadth_first_order(sparse(graph), source)[0]
        check(graph, [(u, v) for v, u in enumerate(parent) if u != v], reached)


def check_paths(graph, source, distance, parent):
    assert distance == pytest.approx(csgraph.bellman_ford(sparse(graph), indices=source))
    for v, u in enumerate(parent):
        if v != source and distance[v] < math.inf:
            assert graph[u][v]
            assert distance[v] == pytest.approx(distance[u] + graph[u][v])


@pytest.mark.parametrize("name", ["dijkstra", "bellman_ford", "dag_shortest_paths"])
def test_shortest_paths(name):
    for graph, source, found in cases(name):
        check_paths(graph, source, *found)


def test_floyd_warshall():
    for graph, (distance, parent) in cases("floyd_warshall", 10):
        for source in range(len(graph)):
            check_paths(graph, source, distance[source], parent[source])


def test_bellman_ford_finds_a_negative_cycle():
    with pytest.raises(al.RunError, match="negative"):
        al.run(al.programs.bellman_ford, [[0.0, 1.0], [-2.0, 0.0]], 0)


def test_segments_intersect():
    @cache
    def lattice(start, end):
        """The points of a segment at every fraction with a denominator up to 32."""
        steps = {Fraction(k, m) for m in range(1, 33) for k in range(m + 1)}
        return {tuple(a + t * (b - a) for a, b in zip(start, end, strict=True)) for t in steps}

    for xs, ys, found in cases("segments_intersect", 60):
        points = np.column_stack([xs, ys])
        if np.array_equal(points, points.round()):
            # On a grid of 5 by 5, two segments that meet do so at such a fraction.
            a, b, c, d = map(tuple, points.astype(int).tolist())
            assert found == bool(lattice(a, b) & lattice(c, d))
        else:
            a, b, c, d = points
            shares = np.linalg.solve(np.column_stack([b - a, c - d]), c - a)
            assert found == all((shares >= 0) & (shares <= 1))


@pytest.mark.parametrize("name", ["graham_scan", "jarvis_march"])
def test_convex_hulls(name):
    for xs, ys, found in cases(name, 80):
        points = list(zip(xs, ys, strict=True))
        corners = [points[i] for i in found]
        if np.linalg.matrix_rank(np.subtract(points, points[0])) < 2:
            assert sorted(corners) == sorted({min(points), max(points)})
        else:
            expected = [points[i] for i in ConvexHull(points).vertices]
            first = expected.index(corners[0])
            assert corners == expected[first:] + expected[:first]
