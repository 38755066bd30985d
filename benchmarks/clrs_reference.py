"""DeepMind's dm-clrs as a reference: its inputs, its answers, and how ours compare with those.

Its algorithms and samplers need only NumPy, so empty stand-ins take the place of its other imports.
"""

import copy
import importlib
import importlib.util
import sys
from functools import cache
from itertools import pairwise
from types import ModuleType
from unittest import mock

import numpy as np

STAND_INS = ("absl", "attr", "chex", "jax", "jax.numpy", "tensorflow")


def is_installed():
    return importlib.util.find_spec("clrs") is not None


@cache
def samplers():
    # The package's own __init__ would import its networks.
    package = ModuleType("clrs")
    package.__path__ = importlib.util.find_spec("clrs").submodule_search_locations
    modules = {name: mock.MagicMock(unsafe=True) for name in STAND_INS}
    modules["jax"].Array = np.ndarray
    with mock.patch.dict(sys.modules, modules, clrs=package):
        return importlib.import_module("clrs._src.samplers")


def inputs(name, size, count):
    """The benchmark's own inputs, as lists of arrays and numbers."""
    return _inputs(samplers().SAMPLERS[name], size, count)


@cache
def _inputs(kind, size, count):
    sampler = kind(None, None, -1, seed=size, track_max_steps=False)
    with mock.patch.object(samplers(), "_is_collinear", _is_collinear):
        return [sampler._sample_data(size) for _ in range(count)]


def _is_collinear(a, b, c, tolerance):
    """The sampler's own test goes through `np.cross`, and takes seconds for 64 points."""
    return abs((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])) < tolerance


def answer(name, arguments):
    return getattr(samplers().algorithms, name)(*copy.deepcopy(arguments))[0]


def agrees(name, arguments, ours):
    """Whether our answer is the benchmark's. Only for `bfs` does another one count."""
    theirs, first = answer(name, arguments), arguments[0]
    match name:
        case "bfs":
            # The benchmark goes in rounds, and so may choose another parent of the same depth.
            edges = all(first[u, v] for v, u in enumerate(ours) if u != v)
            return edges and depths(ours) == depths(theirs)
        case "floyd_warshall":
            # The benchmark takes a loop's weight for the distance from its vertex to itself.
            compared = ~np.diag(np.diag(first) != 0)
            return np.array_equal(np.array(ours[1])[compared], theirs[compared])
        case "activity_selector" | "task_scheduling" | "graham_scan" | "jarvis_march":
            ours, theirs = sorted(ours), np.flatnonzero(theirs)
        case "bridges" | "mst_kruskal":
            ours = sorted(map(sorted, ours))
            theirs = np.argwhere(np.triu(theirs == 1)).tolist()
        case "topological_sort":
            following = dict(pairwise([*ours, ours[-1]]))
            ours = [following[vertex] for vertex in range(len(first))]
        case "matrix_chain_order" | "lcs_length":
            ours = np.array(ours[1])[1:, 1:]
        case "optimal_bst" | "bellman_ford" | "dijkstra" | "dag_shortest_paths":
            ours = ours[1]
    return np.array_equal(ours, theirs)


def depths(parent):
    def depth(vertex):
        return 0 if parent[vertex] == vertex else 1 + depth(parent[vertex])

    return list(map(depth, range(len(parent))))
