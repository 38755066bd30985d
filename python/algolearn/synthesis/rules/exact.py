"""Finds the simplest rule that fits every row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np

from algolearn.files.arrays import Features
from algolearn.ir.expressions import Compare, Predicate
from algolearn.ir.library import RELATIONS
from algolearn.rows import Indices, Mask
from algolearn.synthesis.evaluation import truth
from algolearn.synthesis.rules.comparisons import find_atom
from algolearn.synthesis.rules.formulas import tidy
from algolearn.synthesis.rules.rule import Rule
from algolearn.synthesis.rules.table import LabelledRows
from algolearn.synthesis.terms.refinement import Refinement

MAX_SIZE = 6
_SEARCH_ROWS = 1024
# So many rivals are tried on all rows, and so many are kept.
_CANDIDATE_RIVALS, _RIVALS = 64, 3


@dataclass(frozen=True)
class Reach:
    """How far a search goes.

    A formula's size counts its comparisons and operations, and 1 if it has a threshold. Only a
    deep search tries comparisons with three operations, which take longer than all the rest.
    """

    size: int = MAX_SIZE
    deep: bool = True


@dataclass(frozen=True)
class _Attempt:
    """One kind of formula.

    `find` takes a table, the wanted rows, the others and `count`, and gives the formulas that fit,
    the best first.
    """

    find: Callable[[LabelledRows, Mask, Mask, int], Iterator[Predicate]]
    count: int

    @property
    def size(self) -> int:
        return self.count if self.find in (_alike, _plain) else self.count + 1


def _alike(table: LabelledRows, wanted: Mask, others: Mask, atoms: int) -> Iterator[Predicate]:
    if table.alike_pairs:
        yield from table.alike.formulas(wanted, others, atoms)


def _plain(table: LabelledRows, wanted: Mask, others: Mask, atoms: int) -> Iterator[Predicate]:
    return table.plain.formulas(wanted, others, atoms)


def _bounded(table: LabelledRows, wanted: Mask, others: Mask, atoms: int) -> Iterator[Predicate]:
    return table.bounded.formulas(wanted, others, atoms)


def _derived(table: LabelledRows, wanted: Mask, others: Mask, atoms: int) -> Iterator[Predicate]:
    # With no integer to build terms from, these are the bounded comparisons once more.
    if table.integers:
        yield from table.derived.formulas(wanted, others, atoms)


def _one_atom(
    table: LabelledRows, wanted: Mask, others: Mask, operations: int
) -> Iterator[Predicate]:
    rows = wanted | others
    if table.integers and (
        atom := find_atom(table.features[rows], table.integers, wanted[rows], operations)
    ):
        yield atom
        # Its rivals, if no row lies on the boundary.
        yield from (Compare(atom.left, relation, atom.right) for relation in RELATIONS)


_DEEP = _Attempt(_one_atom, 3)
# From the simplest kind of formula to the most involved.
_ATTEMPTS = (
    _Attempt(_plain, 1),
    _Attempt(_bounded, 1),
    _Attempt(_plain, 2),
    _Attempt(_one_atom, 1),
    _Attempt(_bounded, 2),
    _Attempt(_plain, 3),
    _Attempt(_one_atom, 2),
    _DEEP,
    _Attempt(_derived, 2),
    _Attempt(_bounded, 3),
    _Attempt(_plain, 4),
    _Attempt(_derived, 3),
    _Attempt(_bounded, 4),
    _Attempt(_plain, 5),
    _Attempt(_plain, 6),
)


def _attempts(table: LabelledRows) -> list[_Attempt]:
    """A program's operands are columns, so its conditions need no term and no threshold."""
    if not table.compiled:
        return list(_ATTEMPTS)
    plain = [_Attempt(_plain, atoms) for atoms in range(1, MAX_SIZE + 1)]
    if len(set(table.real)) < 2:
        return plain
    # Programs seldom compare an integer with a real, so that counts as more than one comparison.
    alike = [_Attempt(_alike, attempt.count) for attempt in plain]
    return sorted(alike + plain, key=lambda x: x.count + 1.5 * (x.find is _plain))


def exact_rule(table: LabelledRows, reach: Reach, seed: int) -> Rule | None:
    """The search runs on some rows of each class, joined by any that its result gets wrong."""
    attempts = [
        attempt
        for attempt in _attempts(table)
        if attempt.size <= reach.size and (reach.deep or attempt != _DEEP)
    ]
    rng = np.random.default_rng(seed)
    groups = [np.flatnonzero(table.classes == label) for label in np.unique(table.classes)]
    share = -(-_SEARCH_ROWS // len(groups))
    rows = np.sort(np.concatenate([rng.permutation(group)[:share] for group in groups]))
    failed: set[object] = set()
    # Each round adds a row, so the rounds cannot run out.
    rule = Refinement(rows, _SEARCH_ROWS // 4, len(table.classes) + 1).first(
        lambda rows: _split(table[np.sort(rows)], attempts, failed),
        lambda rule: np.flatnonzero(rule.choose(table.features) != table.classes),
    )
    return rule and _tidied(rule, table.features, table.classes)


def _split(table: LabelledRows, attempts: list[_Attempt], failed: set[object]) -> Rule | None:
    """Split off one class after another, each time the one with the simplest formula.

    `failed` keeps the searches that found nothing, since more rows cannot help them.
    """
    left = np.unique(table.classes).tolist()
    cases: list[tuple[Predicate, int]] = []
    rivals: list[tuple[int, Predicate]] = []
    while len(left) > 1:
        rest = np.isin(table.classes, left)
        # A formula for one of two classes is a formula for the other.
        labels = left[:1] if len(left) == 2 else left
        for attempt, label in product(attempts, labels):
            if (search := (attempt, label, *left)) not in failed:
                wanted = table.classes == label
                found = attempt.find(table, wanted, rest & ~wanted, attempt.count)
                if formulas := list(islice(found, _CANDIDATE_RIVALS)):
                    break
                failed.add(search)
        else:
            return None
        rivals += [(len(cases), rival) for rival in formulas[1:]]
        cases.append((formulas[0], label))
        left.remove(label)
    return Rule(tuple(cases), left[0], rivals=tuple(rivals))


def _tidied(rule: Rule, features: Features, classes: Indices) -> Rule:
    """The rule in its most readable form, with the first few rivals that fit all rows."""
    rivals: list[tuple[int, Predicate]] = []
    for case, (formula, label) in enumerate(rule.cases):
        rows = ~np.isin(classes, [earlier for _, earlier in rule.cases[:case]])
        others = dict.fromkeys(tidy(rival) for at, rival in rule.rivals if at == case)
        others.pop(tidy(formula), None)
        fitting = (f for f in others if (truth(f, features) == (classes == label))[rows].all())
        rivals += [(case, rival) for rival in islice(fitting, _RIVALS)]
    cases = tuple((tidy(formula), label) for formula, label in rule.cases)
    return replace(rule, cases=cases, rivals=tuple(rivals))
