"""Finds a column that acts as the program counter: it tells which variables change next."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from algolearn.limits import MAX_RECOVERED_STATES
from algolearn.rows import Indices
from algolearn.synthesis.costs import x_log_x
from algolearn.traces.log import Log
from algolearn.traces.steps import is_set, numbered

# A counter moves at this share of the steps, and has no more successors than this on average.
_LEAST_MOVING, _MOST_SUCCESSORS = 0.7, 3.5
# It removes this share of the doubt about what changes, and each value is seen this often.
_LEAST_TOLD, _LEAST_VISITS = 0.6, 5
_MOST_MODES = 50


def state_column(log: Log, inputs: Collection[str]) -> str | None:
    """A machine's state may stay for many steps, so there any text column will do."""
    later = np.flatnonzero(log.previous >= 0)
    if not len(later):
        return None
    earlier = log.previous[later]
    changed = {x: np.asarray(own[later] != own[earlier], bool) for x, own in log.variables.items()}
    machine, scores = not is_set(log.returned).any(), {}
    for name, column in log.variables.items():
        if name in inputs or not (kinds := set(map(type, column))) <= {int, str}:
            continue
        labels, codes = numbered(column.tolist())
        if not 1 < len(labels) <= min(MAX_RECOVERED_STATES, len(log) / _LEAST_VISITS):
            continue
        others = np.array(
            [own for x, own in changed.items() if x != name and x not in inputs] or [changed[name]]
        )
        told = _share_told(codes[earlier], column_codes(others))
        successors = len(np.unique(codes[earlier] * len(labels) + codes[later])) / len(labels)
        if (
            changed[name].mean() >= _LEAST_MOVING
            and successors <= _MOST_SUCCESSORS
            and told >= _LEAST_TOLD
        ):
            # In the one run of a machine, such a number may be a mere variable.
            may_be_a_variable = machine and kinds != {str} and len(log.run_names) <= 1
            scores[name] = told / 9 if may_be_a_variable else 2 + told
        elif machine and kinds == {str} and len(labels) <= _MOST_MODES:
            # What comes from outside follows its own last value less than a state does.
            scores[name] = _share_told(codes[earlier], codes[later])
    return max(scores, key=scores.__getitem__, default=None)


def with_state(log: Log, name: str) -> Log:
    labels, state = numbered(log.variables[name].tolist())
    return replace(log.without(name), state=state, state_names=tuple(map(str, labels)))


def _share_told(causes: Indices, effects: Indices) -> float:
    """Of the entropy of the effects, the share that knowing the causes removes."""
    whole = entropy(effects)
    left = entropy(causes * (effects.max() + 1) + effects) - entropy(causes)
    return 1 - left / whole if whole else 0.0


def column_codes(table: ArrayLike) -> Indices:
    """A number for each column of the table, which equal columns share."""
    return np.asarray(np.unique(table, axis=1, return_inverse=True)[1].ravel())


def entropy(codes: Indices) -> float:
    """The bits that it takes to send them all."""
    return float(x_log_x(len(codes)) - x_log_x(np.unique(codes, return_counts=True)[1]).sum())
