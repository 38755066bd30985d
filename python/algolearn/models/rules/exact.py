"""Finds the simplest rule that fits every row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice, product

import numpy as np

from algolearn.ir.library import RELATIONS
from algolearn.models.pairs import informative_pairs
from algolearn.models.rules.formulas import Atom, Formula, Junction, atoms, holds, join, tidy
from algolearn.models.rules.rule import Rule
from algolearn.models.rules.search import Comparisons
from algolearn.models.rules.synthesis import CONSTANTS, Bank, find_atom
from algolearn.models.rules.terms import Constant, Feature, Mask, Term, evaluate
from algolearn.rows import number_rows
from algolearn.traces.columns import Features, Indices

MAX_PAIRS = 1024
MAX_SIZE = 6
# Terms with operations are tried on tables with at most this many integer columns.
MAX_DERIVED_COLUMNS = 12
_SEARCH_ROWS = 1024
_RIVALS = 3

Pairs = list[tuple[Term, Term]]
# Gives formulas that hold on the wanted rows and on none of the others, the best first.
Attempt = Callable[[Mask, Mask], Iterator[Formula]]


@dataclass(frozen=True)
class Reach:
    """How far a search goes.

    A formula's size counts its comparisons and operations, and 1 if it has a threshold. Only a
    deep search tries comparisons with three operations, which take longer than all the rest.
    """

    size: int = MAX_SIZE
    deep: bool = True


def exact_rule(table: "Table", reach: Reach, seed: int) -> Rule | None:
    """The search runs on some of the rows, joined by any that its result gets wrong."""
    rng = np.random.default_rng(seed)
    rows = np.sort(rng.permutation(len(table.classes))[:_SEARCH_ROWS])
    failed: set[object] = set()
    while rule := table[rows].exact_rule(failed, reach):
        wrong = np.flatnonzero(rule.choose(table.features) != table.classes)
        if not len(wrong):
            return _tidied(rule, table.features, table.classes)
        rows = np.union1d(rows, rng.permutation(wrong)[: _SEARCH_ROWS // 4])
    return None


def _tidied(rule: Rule, features: Features, classes: Indices) -> Rule:
    """The rule in its most readable form, with the first few rivals that fit all rows."""
    rivals: list[tuple[int, Formula]] = []
    for case, (formula, label) in enumerate(rule.cases):
        rows = ~np.isin(classes, [earlier for _, earlier in rule.cases[:case]])
        others = dict.fromkeys(tidy(rival) for at, rival in rule.rivals if at == case)
        others.pop(tidy(formula), None)
        fitting = (f for f in others if (holds(f, features) == (classes == label))[rows].all())
        rivals += [(case, rival) for rival in islice(fitting, _RIVALS)]
    cases = tuple((tidy(formula), label) for formula, label in rule.cases)
    return replace(rule, cases=cases, rivals=tuple(rivals))


def distinct_rows(features: Features) -> tuple[Indices, Indices]:
    """One of each set of equal rows, and for every row the number of its set."""
    # The zeros serve a table with no column.
    groups, examples = number_rows([np.zeros(len(features), np.int64), *features.T])
    return examples, groups


@dataclass
class Table:
    """Rows, each with one class, and the comparisons that can be made on them."""

    features: Features
    classes: Indices
    real: Sequence[bool]
    compiled: bool

    def __getitem__(self, rows: Indices | Mask) -> "Table":
        return Table(self.features[rows], self.classes[rows], self.real, self.compiled)

    def exact_rule(self, failed: set[object], reach: Reach) -> Rule | None:
        """Split off one class after another, each time the one with the simplest formula.

        `failed` keeps the searches that found nothing, since more rows cannot help them.
        """
        left = np.unique(self.classes).tolist()
        cases: list[tuple[Formula, int]] = []
        rivals: list[tuple[int, Formula]] = []
        attempts = [attempt for size, attempt in self._attempts(reach.deep) if size <= reach.size]
        while len(left) > 1:
            rest = np.isin(self.classes, left)
            # A formula for one of two classes is a formula for the other.
            labels = left[:1] if len(left) == 2 else left
            for (number, attempt), label in product(enumerate(attempts), labels):
                if (search := (number, label, *left)) not in failed:
                    wanted = self.classes == label
                    if formulas := list(islice(attempt(wanted, rest & ~wanted), 64)):
                        break
                    failed.add(search)
            else:
                return None
            rivals += [(len(cases), rival) for rival in formulas[1:]]
            cases.append((formulas[0], label))
            left.remove(label)
        return Rule(tuple(cases), left[0], rivals=tuple(rivals))

    def _attempts(self, deep: bool) -> Iterator[tuple[int, Attempt]]:
        """From the simplest kind of formula to the most involved, each with its size."""

        def among(kind: str, atoms: int) -> tuple[int, Attempt]:
            return (
                atoms + (kind != "plain"),
                lambda wanted, others: _ranked(getattr(self, kind), wanted, others, atoms),
            )

        def derived_atom(operations: int) -> tuple[int, Attempt]:
            return 1 + operations, partial(self._derived_atom, size=operations)

        if self.compiled:
            yield from (among("plain", atoms) for atoms in range(1, MAX_SIZE + 1))
            return
        yield from (among("plain", 1), among("bounded", 1), among("plain", 2))
        yield from (derived_atom(1), among("bounded", 2), among("plain", 3), derived_atom(2))
        if deep:
            yield derived_atom(3)
        yield from (among("derived", 2), among("bounded", 3), among("plain", 4))
        yield from (among("derived", 3), among("bounded", 4))
        yield from (among("plain", atoms) for atoms in range(5, MAX_SIZE + 1))

    @cached_property
    def plain_pairs(self) -> Pairs:
        """Features against 0, 1 and each other."""
        width, states = self.features.shape[1], np.zeros(len(self.classes), np.int64)
        terms: list[Term] = [*map(Feature, range(width)), Constant(0), Constant(1)]
        pairs = informative_pairs(self.features, states, self.classes, MAX_PAIRS).tolist()
        fixed = [*(self.features == self.features[0]).all(axis=0).tolist(), False, False]

        def preference(pair: list[int]) -> tuple[int, int, bool]:
            # A feature that never changes here is a poor stand-in for a constant. Of the others,
            # early columns go first: a program lists its variables ahead of its cells.
            i, j = pair
            return fixed[i] + fixed[j], j if j < width else i, j < width

        pairs.sort(key=preference)
        return [(terms[j], terms[i]) if fixed[i] else (terms[i], terms[j]) for i, j in pairs]

    @cached_property
    def columns(self) -> list[int]:
        """The features that the plain pairs use."""
        terms = {term for pair in self.plain_pairs for term in pair}
        return sorted(term.column for term in terms if isinstance(term, Feature))[:64]

    def _against(self, levels: Callable[[Features], Sequence[float]]) -> Pairs:
        return [
            (Feature(j), Constant(value if self.real[j] else int(value)))
            for j in ([] if self.compiled else self.columns)
            for value in dict.fromkeys(levels(self.features[:, j]))
        ]

    @cached_property
    def bounds(self) -> Pairs:
        """Features against the least and the greatest value that they take in each class."""
        groups = [self.classes == label for label in np.unique(self.classes)[:8]]
        return self._against(
            lambda values: [x for g in groups for x in np.sort(values[g])[[0, -1]].tolist()]
        )

    @cached_property
    def cuts(self) -> Pairs:
        """For a tree: features against their quantiles, where no pair of them says much."""
        if self.features.shape[1] > MAX_DERIVED_COLUMNS:
            return []
        ranks = np.arange(1, 32) * len(self.classes) // 32
        return self._against(lambda values: np.sort(values)[ranks].tolist())

    @cached_property
    def plain(self) -> Comparisons:
        return Comparisons(self.plain_pairs, self.features)

    @cached_property
    def bounded(self) -> Comparisons:
        return Comparisons(self.plain_pairs + self.bounds, self.features)

    @cached_property
    def integers(self) -> list[int]:
        """The features that terms with operations are made of."""
        columns = [j for j, real in enumerate(self.real) if not real]
        return columns if len(columns) <= MAX_DERIVED_COLUMNS else []

    @cached_property
    def derived_pairs(self) -> Pairs:
        """The plain pairs, the bounds, and terms of one operation against features, 0 and 1."""
        pairs: Pairs = []
        if self.integers:
            some = self.features[:: max(len(self.features) // 256, 1)]
            level = Bank(some, self.integers, CONSTANTS).level(1)
            terms = (level.term(k) for k in np.flatnonzero(np.ptp(level.values, axis=1)))
            plain: list[Term] = [Constant(0), Constant(1), *map(Feature, self.integers)]
            pairs = [(t, u) for t in terms if evaluate(t, self.features)[1].all() for u in plain]
        return self.plain_pairs + self.bounds + pairs

    @cached_property
    def derived(self) -> Comparisons:
        return Comparisons(self.derived_pairs, self.features)

    def _derived_atom(self, wanted: Mask, others: Mask, size: int) -> Iterator[Formula]:
        rows = wanted | others
        if self.integers and (
            atom := find_atom(self.features[rows], self.integers, wanted[rows], size)
        ):
            yield atom
            # Its rivals, if no row lies on the boundary.
            yield from (replace(atom, relation=relation) for relation in RELATIONS)


def _ranked(comparisons: Comparisons, wanted: Mask, others: Mask, size: int) -> Iterator[Formula]:
    """The formulas that fit, with the preferred comparisons first, and then their twins."""
    order = {atom: position for position, atom in enumerate(comparisons.atoms)}
    found: dict[frozenset[Atom], Formula] = {}
    for formula in islice(comparisons.formulas(wanted, others, size), 64):
        found.setdefault(frozenset(atoms(formula)), formula)
    formulas = sorted(found.values(), key=lambda f: sum(order[atom] for atom in atoms(f)))
    yield from formulas[:1]
    for atom in atoms(formulas[0]) if formulas else ():
        for twin in comparisons.twins_of(atom)[1:]:
            yield _replaced(formulas[0], atom, twin)
    yield from formulas[1:]


def _replaced(formula: Formula, old: Atom, new: Atom) -> Formula:
    if isinstance(formula, Junction):
        return join(formula.word, *(_replaced(part, old, new) for part in formula.parts))
    return new if formula == old else formula
