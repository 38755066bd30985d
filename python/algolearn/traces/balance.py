"""Gives every branch, that is every pair of a state and a successor, the same weight.

A loop goes round far more often than it ends, so a model can score well and never learn the exit.
Sampling evens the branches out by choosing among many rows, and fitting by repeating the rare ones.
"""

from collections.abc import Mapping

import numpy as np

from algolearn.files.arrays import Labels
from algolearn.limits import check_table
from algolearn.rows import Indices
from algolearn.traces.traces import Traces


def _groups(*keys: Labels) -> list[Indices]:
    """The rows that agree in every key, each set in order."""
    order = np.lexsort(keys)
    changes = np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)
    return np.split(order, np.flatnonzero(changes) + 1)


def even_rows(
    state: Indices, successor: Indices, count: int, seen: Mapping[tuple[int, int], int]
) -> Indices:
    """`count` rows: the first of each branch, then the second of each, and so on.

    The successor that a state was `seen` to take most often keeps a lead of a row, so that the
    baseline of a model is the same as without balancing.
    """
    commonest = {at: to for at, to in sorted(seen, key=seen.__getitem__)}  # noqa: C416
    turn = np.empty(len(state))
    for rows in _groups(state, successor):
        turn[rows] = np.arange(len(rows)) + 1.5 * (commonest[state[rows[0]]] != successor[rows[0]])
    return np.sort(np.argsort(turn, kind="stable")[:count])


def repeat_to_balance(traces: Traces, seed: int) -> Traces:
    """The traces, with rows repeated until each domain has as many of one branch as of another."""
    rng, branching = np.random.default_rng(seed), traces.branching
    groups = _groups(traces.domain_index, traces.state, traces.successor)
    most = np.zeros(len(traces.domains), np.int64)
    for rows in groups:
        if branching[rows[0]]:
            domain = traces.domain_index[rows[0]]
            most[domain] = max(most[domain], len(rows))
    sizes = [most[traces.domain_index[g[0]]] if branching[g[0]] else len(g) for g in groups]
    check_table(sum(sizes), len(traces.feature_names))
    parts = [np.resize(rng.permutation(g), size) for g, size in zip(groups, sizes, strict=True)]
    return traces[np.sort(np.concatenate(parts))]
