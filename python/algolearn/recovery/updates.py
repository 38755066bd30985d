"""Infers what an edge does to each variable, from the rows before and after it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from algolearn.ir.expressions import Predicate, Term
from algolearn.synthesis.enumeration import find_term
from algolearn.synthesis.evaluation import Mask, Values, evaluate, feature, truth
from algolearn.synthesis.formulas import atoms
from algolearn.synthesis.grammar import CONSTANTS, Bank
from algolearn.synthesis.learner import learn_rule
from algolearn.synthesis.table import distinct_rows
from algolearn.traces.columns import Features

# The new value of each variable that changes, from the values before. None where nothing fits.
Updates = dict[int, Term | None]

_HIDDEN_LEVELS, _ROWS_FOR_AN_ARM = 2, 8
# A rough term may miss this share of the rows. It is fitted to a few rows at a time, in the hope
# that none of those is wrong: so many times for each number of operations.
_MOST_MISSES, _FEW_ROWS, _DRAWS, _ROUNDS = 0.25, 12, {1: 6, 2: 6, 3: 2}, 3


@dataclass(frozen=True)
class Choice:
    """An edge that hides an `if`, because the log has no row inside its arms."""

    test: Predicate
    arms: tuple["Action", "Action"]


Action = Updates | Choice


def arms_of(action: Action, before: Features) -> Iterator[tuple[Updates, Mask]]:
    """Each set of updates in the action, and the rows that get it."""
    if not isinstance(action, Choice):
        yield action, np.ones(len(before), bool)
        return
    yes = truth(action.test, before)
    for arm, rows in zip(action.arms, (yes, ~yes), strict=True):
        yield from ((updates, own & rows) for updates, own in arms_of(arm, before))


def unexplained(action: Action) -> list[int]:
    if isinstance(action, Choice):
        return sorted({column for arm in action.arms for column in unexplained(arm)})
    return [column for column, term in action.items() if term is None]


@dataclass(frozen=True)
class ActionFinder:
    """A `rough` finder lets a term miss some rows, since those may be wrong.

    `known` keeps the terms found for each variable, which other edges may share.
    """

    rough: bool
    known: dict[int, list[Term]]

    def action(self, before: Features, after: Features, levels: int = _HIDDEN_LEVELS) -> Action:
        first, groups = distinct_rows(before)
        updates: Updates = dict.fromkeys(np.flatnonzero((before != after).any(axis=0)).tolist())
        for column in list(updates):
            target, known = after[:, column], self.known.setdefault(column, [])
            # The same values before must give the same value after.
            if not self._enough(target[first][groups] == target):
                continue
            updates[column] = term = self._explain(before, target, column, known)
            if term == feature(column):
                del updates[column]
            elif term:
                known.append(term)
            elif levels and (test := self._hidden_test(before, target, column)):
                yes = truth(test, before)
                then, otherwise = (
                    self.action(before[r], after[r], levels - 1) for r in (yes, ~yes)
                )
                return Choice(test, (then, otherwise))
        return updates

    def _enough(self, fitting: Mask) -> bool:
        return _mostly(fitting) if self.rough else bool(fitting.all())

    def _explain(
        self, before: Features, target: Values, column: int, known: Sequence[Term] = ()
    ) -> Term | None:
        for term in (feature(column), *known):
            if self._enough(fits(term, before, target)):
                return term
        find = rough_term if self.rough else exact_term
        return find(before, _own_first(before, column), target)

    def _hidden_test(self, before: Features, target: Values, column: int) -> Predicate | None:
        """A short condition that parts the rows of one simple update from those of another."""
        distinct = distinct_rows(before)[0]
        some = distinct[:: max(len(distinct) // 256, 1)]
        bank = Bank(before[some], _own_first(before, column), CONSTANTS)
        hits = [(bank.level(size).values == target[some]).sum(axis=1) for size in (0, 1)]
        size = int(hits[1].max(initial=0) > 2 * hits[0].max())
        for level in dict.fromkeys([size, 1]):
            if not len(hits[level]):
                continue
            common = fits(bank.level(level).term(hits[level].argmax()), before, target)
            if min(common[distinct].sum(), (~common[distinct]).sum()) < _ROWS_FOR_AN_ARM:
                continue
            if other := self._explain(before[~common], target[~common], column):
                # A row that just one of the updates fits says something of the condition.
                telling = np.flatnonzero(common != fits(other, before, target))
                arms, real = common[telling].astype(np.int64), [False] * before.shape[1]
                rule = learn_rule(before[telling], arms, real, runs=np.arange(len(telling)))
                short = rule.cases and not rule.tree and len(list(atoms(rule.cases[0][0]))) <= 2
                if short and self._enough(rule.choose(before[telling]) == arms):
                    return rule.cases[0][0]
        return None


def fits(term: Term, before: Features, target: Values) -> Mask:
    values, valid = evaluate(term, before)
    return np.where(valid, values == target, False)


def exact_term(
    before: Features, columns: Sequence[int], target: Values, most: int = 3
) -> Term | None:
    rows = distinct_rows(np.column_stack([before[:, columns], target]))[0]
    return find_term(before[rows], columns, target[rows], most)


def rough_term(
    before: Features, columns: Sequence[int], target: Values, most: int = 3
) -> Term | None:
    """A term that gives the target on most rows."""
    rng = np.random.default_rng(0)
    for operations in range(1, most + 1):
        for _ in range(_DRAWS[operations] if len(target) > _FEW_ROWS else 1):
            rows = rng.permutation(len(target))[:_FEW_ROWS]
            for _ in range(_ROUNDS):
                term = exact_term(before[rows], columns, target[rows], operations)
                if term is None:
                    break
                if _mostly(fitting := fits(term, before, target)):
                    return term
                rows = np.append(rows, rng.permutation(np.flatnonzero(~fitting))[: _FEW_ROWS // 3])
    return None


def _mostly(fitting: Mask) -> bool:
    return bool(fitting.mean() >= 1 - _MOST_MISSES)


def _own_first(before: Features, column: int) -> list[int]:
    return sorted(range(before.shape[1]), key=lambda j: j != column)
