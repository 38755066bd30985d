"""Learns the rule of one state from its rows alone.

A program's own rows are free of noise, so their rule is the simplest that fits them all. Any other
row may be wrong. There a short rule that fits most rows comes first, and the dearer searches run
only while the rows that it gets wrong look like more than chance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from algolearn.files.arrays import Features
from algolearn.ir.expressions import comparisons
from algolearn.rows import Indices, Mask
from algolearn.synthesis.costs import (
    LEAST_SUPPORT,
    Evidence,
    formula_bits,
    pair_bits,
    size_of,
    subset_bits,
)
from algolearn.synthesis.rules.approximate import SearchSample, approximate_rule, shows_in
from algolearn.synthesis.rules.exact import Reach, exact_rule
from algolearn.synthesis.rules.formulas import atoms
from algolearn.synthesis.rules.rule import Rule
from algolearn.synthesis.rules.table import MAX_DERIVED_COLUMNS, LabelledRows, distinct_rows
from algolearn.synthesis.rules.trees import tree_formulas

# A rule that gets a larger share of the rows wrong is not taken for the truth with noise.
_MOST_NOISE = 0.2
# Errors are lopsided if saying on which side of the rule they lie saves this many bits.
_LOPSIDED_BITS = 5
# A rule with a pattern in its errors is far from the truth if they pass this share of the rows.
_ROUGH_SHARE = 0.015
# A branch that the rule lacks stands out if it has this share of the errors, and gets a deep
# search if this many runs took it.
_LOST_SHARE, _RUNS_FOR_DEPTH = 0.4, 6
# A deep search is cheap on this many columns. On more it needs a sign that there is a rule to find.
_FEW_COLUMNS = 3
# For each number of operations, the most columns on which such terms are sought amid noise.
_WIDEST = {2: MAX_DERIVED_COLUMNS, 3: 6}
# The errors of fewer runs may have a pattern that does not show, so they get a quick search.
_RUNS_FOR_A_PATTERN, _QUICK = 12, Reach(3, deep=False)


def learn_noise_free_rule(table: LabelledRows, seed: int) -> Rule:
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
    table = LabelledRows(features, classes, real, compiled=False)
    if order is None:
        return _Learner(table, table, runs, seed).rule()
    once = np.sort(distinct_rows(np.column_stack([runs, order, classes]))[0])
    return _Learner(table, table[once], runs[once], seed).rule()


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

    given: LabelledRows
    table: LabelledRows
    runs: Indices
    seed: int

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.runs)

    @cached_property
    def plain_search(self) -> SearchSample:
        return SearchSample.of(self.table, np.zeros(len(self.runs), bool), 0, self.seed)

    def rule(self) -> Rule:
        # A handful of runs cannot support anything, and their plain comparison is the best guess.
        if self.evidence.handful and (plain := _exact(self.given, Reach(1), self.seed)):
            return plain
        rule = approximate_rule(self.table, self.runs, self.plain_search)
        if self._patterned(rule):
            rule = self._improved(rule, operations=1)
        if reach := self._reach(rule):
            exact = _exact(self.given, reach, self.seed)
            if exact and (self._implausible(rule) or self._better(exact, rule)):
                return exact
        for operations, widest in _WIDEST.items():
            if reach and reach.deep and 0 < len(self.table.integers) <= widest:
                rule = self._improved(rule, operations)
                reach = self._reach(rule)
        if self._implausible(rule):
            return _tree(self.given, self.seed)
        if self._patterned(rule) and self._foreseeable(rule):
            tree = _tree(self.given, self.seed)
            # A rule that only comes near the truth must not blame its errors on the rows.
            rough = self._wrong(rule).mean() > max(_ROUGH_SHARE, self._wrong(tree).mean())
            if rough or self._better(tree, rule):
                return tree
        return self._restated(rule)

    def _improved(self, rule: Rule, operations: int) -> Rule:
        search = SearchSample.of(self.table, self._wrong(rule), operations, self.seed)
        other = approximate_rule(self.table, self.runs, search)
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
        splits = dict.fromkeys((x.left, x.right) for f in formulas for x in comparisons(f))
        return sum(pair_bits(*pair, width) for pair in splits)

    def _implausible(self, rule: Rule) -> bool:
        return bool((rule.choose(self.given.features) != self.given.classes).mean() > _MOST_NOISE)

    def _reach(self, rule: Rule) -> Reach | None:
        """How far it is worth searching for a better rule."""
        wrong = self._wrong(rule)
        support = self.evidence.support(wrong)
        if self._implausible(rule):
            return Reach()
        if not self._patterned(rule):
            return _QUICK if LEAST_SUPPORT <= support < _RUNS_FOR_A_PATTERN else None
        if len(self.table.integers) > _FEW_COLUMNS and not self._foreseeable(rule):
            return Reach(deep=False) if support < _RUNS_FOR_A_PATTERN else _QUICK
        return Reach(deep=bool(wrong.mean() > _ROUGH_SHARE or self._lost(rule) >= _RUNS_FOR_DEPTH))

    def _lost(self, rule: Rule) -> int:
        """The runs behind a class that the rule never chooses, and that stands out from noise."""
        classes, chosen = self.table.classes, [rule.otherwise, *(to for _, to in rule.cases)]
        sizes = np.bincount(classes[~np.isin(classes, chosen)], minlength=1)
        if sizes.max() <= _LOST_SHARE * self._wrong(rule).sum():
            return 0
        return self.evidence.support(classes == sizes.argmax())

    def _patterned(self, rule: Rule) -> bool:
        """Whether the rows that the rule gets wrong have something in common, as noise has not."""
        wrong, chosen = self._wrong(rule), rule.choose(self.table.features)
        if self.evidence.support(wrong) < LEAST_SUPPORT:
            return False
        if self._lost(rule) >= LEAST_SUPPORT:
            return True
        sides = [chosen == label for label in np.unique(chosen)]
        by_side = sum(subset_bits(side.sum(), (wrong & side).sum()) for side in sides)
        if subset_bits(len(wrong), wrong.sum()) - by_side > _LOPSIDED_BITS:
            return True
        return self._foreseeable(rule)

    def _foreseeable(self, rule: Rule) -> bool:
        """Whether the features tell where the rule goes wrong."""
        wrong, chosen = self._wrong(rule), rule.choose(self.table.features)
        return shows_in(self.plain_search, wrong, [chosen == label for label in np.unique(chosen)])


def _votes(features: Features, classes: Indices) -> tuple[Indices, Indices, Indices]:
    """The distinct rows, the classes, and how often each of those rows has each class."""
    first, inverse = distinct_rows(features)
    labels, local = np.unique(classes, return_inverse=True)
    votes = np.bincount(inverse * len(labels) + local, minlength=len(first) * len(labels))
    return first, labels, votes.reshape(len(first), len(labels))


def _by_majority(table: LabelledRows) -> LabelledRows:
    """The distinct rows, each with its commonest class."""
    first, labels, votes = _votes(table.features, table.classes)
    return replace(table[first], classes=labels[votes.argmax(axis=1)])


def _exact(table: LabelledRows, reach: Reach, seed: int) -> Rule | None:
    return exact_rule(_by_majority(table), reach, seed)


def _tree(table: LabelledRows, seed: int) -> Rule:
    first, labels, votes = _votes(table.features, table.classes)
    row, label = np.nonzero(votes)
    distinct = _by_majority(table)
    pairs = distinct.plain_pairs + distinct.cuts
    features = table.features[first[row]]
    formulas = tree_formulas(pairs, features, labels[label], votes[row, label], seed)
    *cases, last = sorted(formulas, key=lambda label: len(list(atoms(formulas[label]))))
    return Rule(tuple((formulas[label], label) for label in cases), last, tree=True)
