"""Infers what each edge does to each variable, and how the variables start."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from algolearn.models.rules.formulas import Formula, atoms, holds
from algolearn.models.rules.learner import distinct_rows, learn_rule
from algolearn.models.rules.synthesis import CONSTANTS, Bank, find_term
from algolearn.models.rules.terms import Constant, Mask, Term, Values, evaluate
from algolearn.traces import Traces
from algolearn.traces.columns import Features, Label
from algolearn.traces.runs import next_rows

Edge = tuple[Label, Label]
# The new value of each variable that changes, from the values before. None where nothing fits.
Updates = dict[int, Term | None]

# With fewer distinct starts than this, what looks like a fixed starting value may be chance.
_STARTS_FOR_A_CONSTANT, _STARTS_FOR_A_TERM = 4, 10
_HIDDEN_LEVELS, _ROWS_FOR_AN_ARM = 2, 8


@dataclass(frozen=True)
class Choice:
    """An edge that hides an `if`, because the log has no row inside its arms."""

    test: Formula
    arms: tuple["Action", "Action"]


Action = Updates | Choice


def unexplained(action: Action) -> list[int]:
    if isinstance(action, Choice):
        return sorted({column for arm in action.arms for column in unexplained(arm)})
    return [column for column, term in action.items() if term is None]


def edge_actions(traces: Traces, report: Callable[[int, int], object]) -> dict[Edge, Action]:
    """For each edge that leads to a row. The rows must be whole runs of integer features."""
    following = next_rows(traces)
    rows = np.flatnonzero(following >= 0)
    by_edge: dict[Edge, list[int]] = {}
    edges = zip(traces.state[rows].tolist(), traces.successor[rows].tolist(), strict=True)
    for row, edge in zip(rows.tolist(), edges, strict=True):
        by_edge.setdefault(edge, []).append(row)

    actions: dict[Edge, Action] = {}
    known: list[list[Term]] = [[] for _ in traces.feature_names]
    # The busiest edges go first: their terms are the surest, and a rare edge may share them.
    for edge in sorted(by_edge, key=lambda edge: -len(by_edge[edge])):
        both = np.hstack(
            [traces.features[by_edge[edge]], traces.features[following[by_edge[edge]]]]
        )
        before, after = np.hsplit(both[distinct_rows(both)[0]], 2)
        actions[edge] = _action(before, after, known, _HIDDEN_LEVELS)
        report(len(actions), len(by_edge))
    return {edge: actions[edge] for edge in by_edge}


def _action(before: Features, after: Features, known: list[list[Term]], levels: int) -> Action:
    first, groups = distinct_rows(before)
    updates: Updates = dict.fromkeys(np.flatnonzero((before != after).any(axis=0)).tolist())
    # The same values before must give the same value after.
    determined = [j for j in updates if np.array_equal(after[first, j][groups], after[:, j])]
    for column in determined:
        target = after[first, column]
        updates[column] = term = _explain(before[first], target, column, known[column])
        if term:
            known[column].append(term)
        elif levels and (test := _hidden_test(before[first], target, column)):
            yes = holds(test, before)
            then, otherwise = (_action(before[r], after[r], known, levels - 1) for r in (yes, ~yes))
            return Choice(test, (then, otherwise))
    return updates


def _fits(term: Term, before: Features, target: Values) -> Mask:
    values, valid = evaluate(term, before)
    return np.where(valid, values == target, False)


def _explain(
    before: Features, target: Values, column: int, known: Sequence[Term] = ()
) -> Term | None:
    for term in known:
        if _fits(term, before, target).all():
            return term
    return find_term(before, _own_first(before, column), target)


def _own_first(before: Features, column: int) -> list[int]:
    return sorted(range(before.shape[1]), key=lambda j: j != column)


def _hidden_test(before: Features, target: Values, column: int) -> Formula | None:
    """A short condition that parts the rows of one simple update from those of another."""
    some = slice(None, None, max(len(target) // 256, 1))
    bank = Bank(before[some], _own_first(before, column), CONSTANTS)
    hits = [(bank.level(size).values == target[some]).sum(axis=1) for size in (0, 1)]
    size = int(hits[1].max(initial=0) > 2 * hits[0].max())
    for level in dict.fromkeys([size, 1]):
        if not len(hits[level]):
            continue
        common = _fits(bank.level(level).term(hits[level].argmax()), before, target)
        if min(common.sum(), (~common).sum()) < _ROWS_FOR_AN_ARM:
            continue
        if other := _explain(before[~common], target[~common], column):
            # A row that both updates fit says nothing of the condition.
            telling = ~(common & _fits(other, before, target))
            arms = common[telling].astype(np.int64)
            rule = learn_rule(before[telling], arms, [False] * before.shape[1], False, seed=0)
            if rule.cases and not rule.tree and len(list(atoms(rule.cases[0][0]))) <= 2:
                return rule.cases[0][0]
    return None


def starting_values(starts: Features) -> dict[int, Term]:
    """The variables whose first value is a constant, or follows from earlier variables.

    The others are the parameters.
    """
    starts = starts[distinct_rows(starts)[0]]
    values: dict[int, Term] = {}
    for column, target in enumerate(starts.T):
        free = [j for j in range(column) if j not in values]
        first, groups = distinct_rows(starts[:, free])
        if len(starts) >= _STARTS_FOR_A_CONSTANT and (target == target[0]).all():
            values[column] = Constant(int(target[0]))
        elif len(first) >= _STARTS_FOR_A_TERM and np.array_equal(target[first][groups], target):
            term = find_term(starts[first], free, target[first], most=2)
            if term:
                values[column] = term
    return values
