"""Finds a column that acts as the program counter, as a line number does.

Such a column has few values, changes at most steps, and tells which variables change next. A
variable that counts may do all that too, but its values have the same effect, and those of a
program counter each have their own.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from algolearn.errors import unknown
from algolearn.files.object_columns import Objects, is_set, numbered
from algolearn.limits import MAX_RECOVERED_STATES
from algolearn.logs.log import Log
from algolearn.rows import Indices
from algolearn.synthesis.costs import column_codes, conditional_entropy, entropy

# A counter moves at this share of the steps, and has no more successors than this on average.
_LEAST_MOVING = 0.7
_MOST_SUCCESSORS = 3.5
# It removes this share of the doubt about what changes, and each value is seen this often.
_LEAST_TOLD = 0.6
_LEAST_VISITS = 5
_MOST_MODES = 50


def state_column(log: Log, inputs: Collection[str], variables: Collection[str] = ()) -> str | None:
    """A machine's state may stay for many steps, so there any text column will do."""
    later = np.flatnonzero(log.previous >= 0)
    if not len(later):
        return None
    earlier = log.previous[later]
    changed = {name: np.asarray(x[later] != x[earlier], bool) for name, x in log.variables.items()}
    machine = not is_set(log.returned).any()
    scores = {}
    for name, column in log.variables.items():
        if name in (*inputs, *variables) or not (kinds := set(map(type, column))) <= {int, str}:
            continue
        labels, codes = numbered(column.tolist())
        if not 1 < len(labels) <= min(MAX_RECOVERED_STATES, len(log) / _LEAST_VISITS):
            continue
        others = np.array(
            [mask for x, mask in changed.items() if x != name and x not in inputs]
            or [changed[name]]
        )
        effects = column_codes(others)
        told = _share_told(codes[earlier], effects)
        successors = len(np.unique(codes[earlier] * len(labels) + codes[later])) / len(labels)
        # One that only goes round a fixed circle means the same under either reading.
        if kinds == {int} and successors != 1 and _counts(column[earlier], column[later], effects):
            continue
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


def _counts(before: Objects, after: Objects, effects: Indices) -> bool:
    """Whether most of its values do one and the same thing, and move on by the same stride."""
    steps = list(zip(np.abs(after - before).tolist(), effects.tolist(), strict=True))
    [(commonest, times)] = Counter(steps).most_common(1)
    values = set(before[[x == commonest for x in steps]])
    return 2 * times > len(steps) and 2 * len(values) > len(set(before)) and len(values) > 1


def with_state(log: Log, name: str) -> Log:
    if name not in log.variables:
        raise unknown("variable", name, log.variables)
    labels, state = numbered(log.variables[name].tolist())
    return replace(log.without(name), state=state, state_names=tuple(map(str, labels)))


def _share_told(causes: Indices, effects: Indices) -> float:
    """Of the entropy of the effects, the share that knowing the causes removes."""
    whole = entropy(effects)
    left = conditional_entropy(effects, causes)
    return 1 - left / whole if whole else 0.0
