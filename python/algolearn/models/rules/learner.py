"""Learns the rule of one state from its rows alone.

A program's own rows are free of noise, so their rule is the simplest that fits them all. Any other
row may be wrong. There a short rule that fits most rows comes first, and the dearer searches run
only while the rows that it gets wrong look like more than chance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from algolearn.models.rules.approximate import Search, approximate_rule, shows_in
from algolearn.models.rules.evidence import (
    LEAST_SUPPORT,
    Evidence,
    atom_bits,
    formula_bits,
    size_of,
    subset_bits,
)
from algolearn.models.rules.exact import Reach, Table, distinct_rows, exact_rule
from algolearn.models.rules.formulas import atoms
from algolearn.models.rules.rule import Rule
from algolearn.models.rules.terms import Mask
from algolearn.models.rules.trees import tree_formulas
from algolearn.traces.columns import Features, Indices

# A rule that gets a larger share of the rows wrong is not taken for the truth with noise.
_MOST_NOISE = 0.2
# Errors are lopsided if saying on which side of the rule they lie saves this many bits.
_LOPSIDED_BITS = 5
# A rule with a pattern in its errors is far from the truth if they pass this share of the rows.
_ROUGH_SHARE = 0.015
# A branch that nothing simpler explains gets a deep search if this many runs took it.
_RUNS_FOR_DEPTH = 6
_QUICK = Reach(3, deep=False)


def learn_noise_free_rule(table: Table, seed: int) -> Rule:
    return _exact(table, Reach(), seed) or _tree(table, seed)


def learn_rule(
    features: Features,
    classes: Indices,
    real: Sequence[bool],
    runs: Indices,
    seed: int = 0,
    order: Indices | None = None,
) -> Rule:
    """The rule that the runs bear out. Rows of one run with the same `order` count as one."""
    table = Table(features, classes, real, compiled=False)
    if order is None:
        return _Learner(table, table, runs, seed).rule()
    once = np.sort(distinct_rows(np.column_stack([runs, order, classes]))[0])
    return _Learner(table, table[once], runs[once], seed).rule()


def explained(features: Features, flagged: Mask, runs: Indices) -> Mask:
    """The flagged rows for which a short condition on these integer features accounts."""
    table = Table(features, flagged.astype(np.int64), [False] * features.shape[1], compiled=False)
    learner = _Learner(table, table, runs, seed=0)
    if learner.evidence.support(flagged) < LEAST_SUPPORT:
        return np.zeros(len(flagged), bool)
    return flagged & (learner.approximate(flagged, operations=1).choose(features) == 1)


def counted(rule: Rule, features: Features, classes: Indices) -> Rule:
    """The rule with its errors and conflicts on these rows."""
    wrong, cut = rule.faults(features, classes)
    conflicts = 0
    # Every conflict is an error too, so an exact rule needs no second count of the votes.
    if wrong.any():
        votes = _votes(features[~cut], classes[~cut])[2]
        conflicts = int(votes.sum() - votes.max(axis=1).sum())
    return replace(rule, errors=int(wrong.sum()), conflicts=conflicts)


@dataclass
class _Learner:
    """`table` holds once each row that balancing has repeated in `given`."""

    given: Table
    table: Table
    runs: Indices
    seed: int

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.runs)

    def rule(self) -> Rule:
        # A handful of runs cannot support anything, and their plain comparison is the best guess.
        if self.evidence.handful and (plain := _exact(self.given, Reach(1), self.seed)):
            return plain
        rule = self.approximate(np.zeros(len(self.runs), bool), operations=0)
        if self._patterned(rule):
            rule = self._improved(rule, operations=1)
        if self._implausible(rule) or self.evidence.support(self._wrong(rule)) >= LEAST_SUPPORT:
            exact = _exact(self.given, self._reach(rule), self.seed)
            if exact and (self._implausible(rule) or self._better(exact, rule)):
                return exact
        for operations in (2, 3):
            if self.table.integers and self._reach(rule).deep:
                rule = self._improved(rule, operations)
        if self._implausible(rule) or self._patterned(rule):
            tree = _tree(self.given, self.seed)
            if self._implausible(rule) or self._better(tree, rule) or self._rough(rule, tree):
                return tree
        return self._restated(rule)

    def approximate(self, hard: Mask, operations: int) -> Rule:
        search = Search.of(self.table, hard, operations, self.seed)
        return approximate_rule(self.table, self.runs, search)

    def _improved(self, rule: Rule, operations: int) -> Rule:
        other = self.approximate(self._wrong(rule), operations)
        return other if self._better(other, rule) else rule

    def _restated(self, rule: Rule) -> Rule:
        """The rule as the exact search words it on the rows that it gets right, with its rivals."""
        reach = Reach(max((size_of(formula) for formula, _ in rule.cases), default=1))
        return _exact(self.table[~self._wrong(rule)], reach, self.seed) or rule

    def _wrong(self, rule: Rule) -> Mask:
        wrong: Mask = rule.choose(self.table.features) != self.table.classes
        return wrong

    def _better(self, rule: Rule, other: Rule) -> bool:
        added = self._bits(rule) - self._bits(other)
        return self.evidence.favours(self._wrong(rule), self._wrong(other), added)

    def _bits(self, rule: Rule) -> float:
        formulas, width = [formula for formula, _ in rule.cases], self.table.features.shape[1]
        if not rule.tree:
            return formula_bits(formulas, width)
        # The leaves of a tree repeat the comparisons above them.
        splits = {(atom.left, atom.right): atom for f in formulas for atom in atoms(f)}
        return sum(atom_bits(atom, width) for atom in splits.values())

    def _implausible(self, rule: Rule) -> bool:
        return bool((rule.choose(self.given.features) != self.given.classes).mean() > _MOST_NOISE)

    def _reach(self, rule: Rule) -> Reach:
        if not (self._implausible(rule) or self._patterned(rule)):
            return _QUICK
        wrong = self._wrong(rule)
        chosen = [rule.otherwise, *(label for _, label in rule.cases)]
        lost = self.evidence.support(~np.isin(self.table.classes, chosen))
        return Reach(deep=bool(wrong.mean() > _ROUGH_SHARE or lost >= _RUNS_FOR_DEPTH))

    def _patterned(self, rule: Rule) -> bool:
        """Whether the rows that the rule gets wrong have something in common, as noise has not."""
        wrong, chosen = self._wrong(rule), rule.choose(self.table.features)
        if self.evidence.support(wrong) < LEAST_SUPPORT:
            return False
        sides = [chosen == label for label in np.unique(chosen)]
        taken = np.bincount(self.table.classes[wrong])
        lost = np.delete(taken, [label for label in np.unique(chosen) if label < len(taken)])
        if lost.max(initial=0) > 2 / 3 * wrong.sum():
            return True
        by_side = sum(subset_bits(side.sum(), (wrong & side).sum()) for side in sides)
        if subset_bits(len(wrong), wrong.sum()) - by_side > _LOPSIDED_BITS:
            return True
        return self._foreseeable(rule)

    def _foreseeable(self, rule: Rule) -> bool:
        """Whether the features tell where the rule goes wrong."""
        wrong, chosen = self._wrong(rule), rule.choose(self.table.features)
        search = Search.of(self.table, np.zeros(len(wrong), bool), 0, self.seed)
        return shows_in(search, wrong, [chosen == label for label in np.unique(chosen)])

    def _rough(self, rule: Rule, tree: Rule) -> bool:
        """Whether the rule only comes near the truth, so that its errors are not the rows'."""
        share = self._wrong(rule).mean()
        return share > max(_ROUGH_SHARE, self._wrong(tree).mean()) and self._foreseeable(rule)


def _votes(features: Features, classes: Indices) -> tuple[Indices, Indices, Indices]:
    """The distinct rows, the classes, and how often each of those rows has each class."""
    first, inverse = distinct_rows(features)
    labels, local = np.unique(classes, return_inverse=True)
    votes = np.bincount(inverse * len(labels) + local, minlength=len(first) * len(labels))
    return first, labels, votes.reshape(len(first), len(labels))


def _by_majority(table: Table) -> Table:
    """The distinct rows, each with its commonest class."""
    first, labels, votes = _votes(table.features, table.classes)
    return replace(table[first], classes=labels[votes.argmax(axis=1)])


def _exact(table: Table, reach: Reach, seed: int) -> Rule | None:
    return exact_rule(_by_majority(table), reach, seed)


def _tree(table: Table, seed: int) -> Rule:
    first, labels, votes = _votes(table.features, table.classes)
    row, label = np.nonzero(votes)
    distinct = _by_majority(table)
    pairs = distinct.plain_pairs + distinct.cuts
    features = table.features[first[row]]
    formulas = tree_formulas(pairs, features, labels[label], votes[row, label], seed)
    *cases, last = sorted(formulas, key=lambda label: len(list(atoms(formulas[label]))))
    return Rule(tuple((formulas[label], label) for label in cases), last, tree=True)
