"""Tells the last rows at which a program ended from those at which only its log did.

A state that no run leaves is an end. At any other, a program ends for a reason that the features
show, while a logger stops anywhere. A last row is taken for cut off only on evidence: the rest are
left to the rule learner, which knows more kinds of reason than the comparisons tried here.
"""

import math
from collections.abc import Iterator

import numpy as np

from algolearn.files.arrays import Features, comparable
from algolearn.rows import Column, Indices, Mask, number_rows
from algolearn.traces.visits import Visits

# This many runs that stop in a state for no visible reason show no exit there.
_STRAYS = 2
# A state may have this many times its share of the stops that are scattered over all states.
_SCATTER = 3
_MOST_COLUMNS, _MOST_ROWS = 32, 20_000
# For Fibonacci hashing: 2**64 over the golden ratio, and how many bits of the product to keep.
_GOLDEN_RATIO, _HASH_BITS = np.uint64(0x9E3779B97F4A7C15), 18


def without_cut_rows(traces: Visits, last: Mask) -> Visits:
    """The runs, less each `last` row at which the log stopped and the program did not."""
    states = number_rows([traces.state])[0]
    cut = cut_off(states, comparable(traces.features), last, traces.order)
    if not cut.any():
        return traces
    return traces[np.flatnonzero(~cut)].replace(cut_rows=traces[np.flatnonzero(cut)])


def relations(features: Features) -> Mask:
    """For each row, whether each feature is <, == and > each other one, 0 and 1."""
    return np.array(list(_each_relation(features)), bool).T


def _each_relation(features: Features) -> Iterator[Mask]:
    columns = list(np.ascontiguousarray(features.T[:_MOST_COLUMNS]))
    for i, x in enumerate(columns):
        for y in (*columns[i + 1 :], 0, 1):
            yield from (x < y, x == y, x > y)


def cut_off(states: Indices, features: Features, last: Mask, order: Indices) -> Mask:
    """Which of the `last` rows of runs were cut off. States are numbered from 0."""
    cut = np.zeros(len(states), bool)
    visits = np.bincount(states[~last], minlength=states.max(initial=0) + 1)
    doubtful = last & (visits[states] > 0)
    if not features.shape[1] or not doubtful.any():
        return cut

    ordinary, repeated = cut.copy(), cut.copy()
    for state in np.unique(states[doubtful]):
        ends, others = (np.flatnonzero((states == state) & rows) for rows in (last, ~last))
        sample = others[:: math.ceil(len(others) / _MOST_ROWS)]
        ordinary[ends] = _ordinary(features[ends], features.take(sample, axis=0))
        repeated[ends] = ordinary[ends] & _repeated(features, ends, others)

    stops = np.bincount(states[ordinary], minlength=len(visits))
    repeats = np.bincount(states[repeated], minlength=len(visits))
    busy = np.flatnonzero(visits >= visits.max() / 20)
    rates = np.sort(stops[busy] / visits[busy])
    scattered = rates[len(busy) // 4] if len(busy) > 2 else 0
    by_chance = (stops <= _STRAYS + _SCATTER * scattered * visits) | (2 * repeats >= stops)
    cut = repeated | (ordinary & by_chance[states])

    # A logger that keeps a fixed number of rows leaves most runs with that length.
    longest = doubtful & (order == order.max())
    if longest.sum() > max(last.sum() / 2, _STRAYS):
        cut |= longest & (ordinary | (len(np.unique(states[longest])) > 1))
    return cut


def _ordinary(ends: Features, others: Features) -> Mask:
    """The last rows that show nothing which would set them apart from rows that went on."""
    # NumPy is quicker along a column if that lies in one piece.
    shown, others = relations(ends), np.asfortranarray(others)
    telling = shown.sum(axis=0) >= list(map(np.count_nonzero, _each_relation(others)))
    # The longest run alone takes a counter further than any other, but a limit stops several.
    beyond = [ends > others.max(axis=0), ends < others.min(axis=0)]
    limits = np.hstack([side & (side.sum(axis=0) > 1) for side in beyond])
    return np.asarray(~shown[:, telling].any(axis=1) & ~limits.any(axis=1))


def _repeated(features: Features, ends: Indices, others: Indices) -> Mask:
    """The last rows from whose very values runs went on at least as often as they stopped."""
    # Most rows differ from all last ones in any one column, which is quicker to find out.
    if features.dtype != object:
        for column in features.T:
            others = others[_maybe_among(column[others], column[ends])]
    groups = number_rows(features[np.concatenate([ends, others])].T)[0]
    stopped, went_on = (
        np.bincount(part, minlength=groups.max() + 1) for part in np.split(groups, [len(ends)])
    )
    return (went_on >= stopped)[groups[: len(ends)]]


def _maybe_among(values: Column, known: Column) -> Mask:
    """A Bloom filter with one hash: true for each known number, and for few others."""

    def hashes(numbers: Column) -> Column:
        # Adding 0 gives -0.0 the bits of 0.0.
        return (numbers + 0).view(np.uint64) * _GOLDEN_RATIO >> np.uint64(64 - _HASH_BITS)

    taken = np.zeros(1 << _HASH_BITS, bool)
    taken[hashes(known)] = True
    return taken[hashes(values)]
