"""Groups of rows that stand in for runs where those are unknown.

The rows of one run resemble each other, so a model scores too well on a row whose run it was
trained on. Mostly such rows are neighbours, and a few long blocks keep them together. Where runs
are mixed, a feature may still number them, and then that gives the groups.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.files.arrays import Features, Labels, comparable
from algolearn.rows import Indices, number_rows

BLOCKS = 20
# However few clear breaks a log has, it is cut in so many places.
_FEWEST_CUTS = 5
# A column with fewer values than this is taken for a code, such as an instruction's.
_FEWEST_IDENTIFIERS, _FEWEST_NAMED_IDENTIFIERS = 30, 10
# The longest period, as in n % 12, that shows a column to be a quantity.
_LONGEST_PERIOD = 12
_EXAMINED_ROWS = 8192
# From here on, a sum of steps could overflow.
_HUGE = 1e150


def stand_in_runs(
    features: Features, names: Sequence[str], state: Labels, successor: Labels
) -> Indices:
    """A group's number for each row of one domain, given in the order in which they were logged."""
    identifier = find_identifier(features, names, state, successor)
    features = comparable(features)
    if identifier is not None:
        return number_rows([features[:, identifier]])[0]
    states, decisions = _states_and_decisions(state, successor)
    # In a table sorted by state or by decision, a plain block would take away all rows of one.
    starts = next(
        np.flatnonzero(np.diff(key)) + 1
        for key in (decisions, states, np.zeros_like(states))
        if np.count_nonzero(np.diff(key)) == key.max()
    )
    return np.concatenate([_blocks(section) for section in np.split(features, starts)])


def find_identifier(
    features: Features, names: Sequence[str], state: Labels, successor: Labels
) -> int | None:
    """The position of the first feature that numbers the runs of one domain, if any does."""
    examined = np.random.default_rng(0).permutation(len(state))[:_EXAMINED_ROWS]
    states, decisions = _states_and_decisions(state[examined], successor[examined])
    for position, column in enumerate(comparable(features)[examined].T):
        named = names[position].lower().endswith("id")
        fewest = _FEWEST_NAMED_IDENTIFIERS if named else _FEWEST_IDENTIFIERS
        if _is_identifier(column, states, decisions, fewest):
            return position
    return None


def _states_and_decisions(state: Labels, successor: Labels) -> tuple[Indices, Indices]:
    states = number_rows([state])[0]
    return states, number_rows([states, successor])[0]


def _is_identifier(column: NDArray[Any], states: Indices, decisions: Indices, fewest: int) -> bool:
    """Whether rows with one value decide alike, while the values near it tell nothing of how.

    All that a model can do with such a column is to learn its values by heart.
    """
    values, places = np.unique(column, return_inverse=True)
    if not fewest <= len(values) <= 0.75 * len(column):
        return False
    if not np.isfinite(values.astype(np.float64)).all() or (values % 1).any():
        return False
    rows = np.lexsort((places, states))
    alike = (np.diff(places[rows]) == 0) & (np.diff(states[rows]) == 0)
    # The first two rows stand for each pair of a state and a value, however common that is.
    starts = np.flatnonzero(alike & ~np.append(False, alike[:-1]))
    if len(starts) < fewest:
        return False
    disagreement = np.mean(decisions[rows[starts]] != decisions[rows[starts + 1]])
    states, decisions = states[rows[starts]], decisions[rows[starts]]
    nearby = []
    for distance in range(1, min(_LONGEST_PERIOD, len(values) // 4) + 1):
        pairs = states[distance:] == states[:-distance]
        differing = pairs & (decisions[distance:] != decisions[:-distance])
        nearby.append(differing.sum() / max(pairs.sum(), 1))
    return bool(min(nearby) > max(2 * disagreement, np.mean(nearby) / 2, 0.15))


def _blocks(features: Features) -> Indices:
    """Blocks of equal length, each cut moved to where one run seems to give way to another."""
    rows = len(features)
    even = np.arange(rows) * BLOCKS // rows
    if rows < 2 * BLOCKS or not (jumps := _jumps(features)).any():
        return even
    reach = rows // (2 * BLOCKS)
    starts = np.flatnonzero(np.diff(even)) + 1 - reach
    cuts = np.array([start + jumps[start : start + 2 * reach].argmax() for start in starts])
    # A cut with no break in reach would fall inside a long run.
    cuts = cuts[jumps[cuts] >= np.sort(jumps[cuts])[-_FEWEST_CUTS] / 4]
    return np.searchsorted(cuts, np.arange(rows), side="right")


def _jumps(features: Features) -> NDArray[np.float64]:
    """How far each row is from the one before, in the columns in which neighbours are alike."""
    jumps = np.zeros(len(features))
    for column in features.T:
        ranks = np.unique(column, return_inverse=True)[1]
        shuffled = np.random.default_rng(0).permutation(ranks)
        if np.abs(np.diff(ranks)).mean() < 0.6 * np.abs(np.diff(shuffled)).mean():
            values = column.astype(np.float64)
            # No step is longer than one to infinity, so there the ranks stand in for the values.
            steps = np.abs(np.diff(values if np.abs(values).max() < _HUGE else ranks))
            jumps[1:] += steps / (steps.mean() or 1)
    return jumps
