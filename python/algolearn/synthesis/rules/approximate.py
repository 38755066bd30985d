"""Finds a short rule that fits most rows, where some may be wrong.

A beam search grows formulas a comparison at a time. Each step opens a hole beside one part of a
formula, or in place of one comparison, and fills it with the comparison that leaves the classes
cheapest to describe. The evidence of all rows then picks among the best formulas of each length.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import islice

import numpy as np

from algolearn.ir.expressions import ALWAYS, And, Compare, Or, Predicate
from algolearn.rows import Indices, Mask
from algolearn.synthesis.costs import (
    LEAST_SUPPORT,
    Evidence,
    formula_bits,
    plain_bits,
    subset_bits,
)
from algolearn.synthesis.evaluation import truth
from algolearn.synthesis.rules.comparisons import Comparisons, misses, separating_atoms
from algolearn.synthesis.rules.exact import MAX_SIZE
from algolearn.synthesis.rules.formulas import NEVER, Connective, join, tidy
from algolearn.synthesis.rules.holes import Fillings, Hole
from algolearn.synthesis.rules.rule import Rule
from algolearn.synthesis.rules.table import LabelledRows
from algolearn.synthesis.terms.refinement import Refinement

_ROWS_OF_A_CLASS = 2048
_BEAM = 3
# The search ends after this many lengths in a row that were no better than a shorter one.
_PATIENCE = 2
# For comparisons of larger terms: the rows of each side to start from, and the effort.
_SEED_ROWS, _ROUNDS, _PROPOSALS, _DEAD_ENDS, _FULL_SEARCHES = 6, 16, 8, 3, 5

# A formula with a hole in it, as the function that fills the hole.
Template = Callable[[Predicate], Predicate]


@dataclass(frozen=True)
class SearchSample:
    """Some of a table's rows to search on, and the comparisons to build from."""

    rows: Indices
    table: LabelledRows
    comparisons: Comparisons

    @classmethod
    def of(cls, table: LabelledRows, hard: Mask, operations: int, seed: int) -> "SearchSample":
        """The rows include rare classes and `hard` rows, however few those are."""
        rng = np.random.default_rng(seed)
        groups = [*(table.classes == label for label in np.unique(table.classes)), hard]
        drawn = [rng.permutation(np.flatnonzero(group))[:_ROWS_OF_A_CLASS] for group in groups]
        rows = np.unique(np.concatenate(drawn))
        part = table[rows]
        if operations < 2:
            return cls(rows, part, part.derived if operations else part.plain)
        labels, sizes = np.unique(part.classes, return_counts=True)
        common = labels[np.argsort(-sizes)][:4]
        larger = [
            (atom.left, atom.right)
            for label in common[1:]
            for size in range(2, operations + 1)
            for atom in _near_atoms(part, part.classes == label, size, rng)
        ]
        return cls(rows, part, Comparisons(part.derived_pairs + larger, part.features))


def approximate_rule(table: LabelledRows, runs: Indices, search: SearchSample) -> Rule:
    """Split off one class after another, each time the one that is cheapest to describe."""
    width, left = table.features.shape[1], np.ones(len(runs), bool)
    grower = _Grower(search.table, search.comparisons)
    cases: list[tuple[Predicate, int]] = []
    while True:
        labels, sizes = np.unique(table.classes[left], return_counts=True)
        evidence, features = Evidence(runs[left]), table.features[left]
        usual = int(labels[sizes.argmax()])
        supported = [
            label
            for label in labels.tolist()
            if evidence.support(table.classes[left] == label) >= LEAST_SUPPORT
        ]
        # A formula for one of two classes is a formula for the other.
        if len(supported) <= 2:
            supported = [label for label in supported if label != usual]
        found: list[tuple[float, int, Predicate]] = []
        for label in supported:
            wanted = table.classes[left] == label
            best: Predicate = ALWAYS if wanted.mean() > 0.5 else NEVER
            wrong, bits = truth(best, features) != wanted, 0.0
            for formula in grower.formulas(search.table.classes == label, left[search.rows]):
                errors, length = truth(formula, features) != wanted, formula_bits([formula], width)
                if evidence.favours(errors, wrong, length - bits):
                    best, wrong, bits = formula, errors, length
            if bits:
                described = bits + evidence.error_bits(wrong)
                found.append((described / evidence.error_bits(wanted), label, best))
        if not found:
            return Rule(tuple(cases), usual)
        _, label, formula = min(found, key=lambda entry: entry[0])
        cases.append((tidy(formula), label))
        rest = left & (table.classes != label) & ~truth(formula, table.features)
        if not rest.any():
            return Rule(tuple(cases[:-1]), label)
        left = rest


def shows_in(search: SearchSample, wanted: Mask, parts: Sequence[Mask]) -> bool:
    """Whether, in some part, one comparison says enough of the wanted rows to pay for itself."""
    grower, wanted = _Grower(search.table, search.comparisons), wanted[search.rows]
    return any(
        grower.fill(_itself, wanted, among)[0] < subset_bits(among.sum(), (wanted & among).sum())
        for among in (part[search.rows] for part in parts)
    )


class _Grower:
    """Grows formulas on the rows of a search."""

    def __init__(self, table: LabelledRows, comparisons: Comparisons) -> None:
        self._table, self._fillings = table, Fillings(table, comparisons)
        self._width = table.features.shape[1]
        self._truths: dict[Predicate, Mask] = {}

    def formulas(self, wanted: Mask, among: Mask) -> Iterator[Predicate]:
        """The best formula of each length, from one comparison up."""
        beam: list[Predicate] = []
        least, idle = float(subset_bits(among.sum(), (wanted & among).sum())), 0
        for _ in range(MAX_SIZE):
            templates = [t for formula in beam for t in _extensions(formula)] or [_itself]
            grown = sorted((self.fill(t, wanted, among) for t in templates), key=_cost)
            distinct = {self._truth(f).tobytes(): (cost, f) for cost, f in reversed(grown)}
            kept = sorted(distinct.values(), key=_cost)[:_BEAM]
            kept = sorted((self._polished(*entry, wanted, among) for entry in kept), key=_cost)
            leaps = list(self._leaps(beam[0], wanted, among)) if beam else []
            beam = [formula for _, formula in kept] + leaps
            yield beam[0]
            # A first comparison that earns so little of its cost is one that chance would give.
            if len(templates) == 1 and kept[0][0] > least + plain_bits(self._width) / 3:
                return
            least, idle = (kept[0][0], 0) if kept[0][0] < least else (least, idle + 1)
            if idle == _PATIENCE or np.array_equal(self._truth(beam[0])[among], wanted[among]):
                return

    def _leaps(self, formula: Predicate, wanted: Mask, among: Mask) -> Iterator[Predicate]:
        """The formula and the comparison that says most of its errors on one side.

        That may make it worse, and still be the first half of a rare clause.
        """
        rows = self._truth(formula)
        for connective, side in ((Or, ~rows), (And, rows)):
            yield join(connective, formula, self.fill(_itself, wanted, among & side)[1])

    def fill(self, template: Template, wanted: Mask, among: Mask) -> tuple[float, Predicate]:
        """The best formula of this shape, and the bits that it and the classes then take."""
        without = template(NEVER)
        sure = self._truth(without) & among
        open_ = self._truth(template(ALWAYS)) & among & ~sure
        bits, filling = self._fillings.best(Hole(wanted, among, sure, open_))
        return bits + formula_bits([without], self._width), template(filling)

    def _polished(
        self, cost: float, formula: Predicate, wanted: Mask, among: Mask
    ) -> tuple[float, Predicate]:
        """The formula after replacing single comparisons for as long as that helps."""
        while isinstance(formula, And | Or):
            holes = [hole for part, hole in _parts(formula) if not isinstance(part, And | Or)]
            options = [(cost, formula), *(self.fill(hole, wanted, among) for hole in holes)]
            best = min(options, key=_cost)
            if not best[0] < cost - 1e-6:
                break
            cost, formula = best
        return cost, formula

    def _truth(self, formula: Predicate) -> Mask:
        if isinstance(formula, And | Or):
            combine = np.logical_and if isinstance(formula, And) else np.logical_or
            return reduce(combine, map(self._truth, formula.parts))
        if formula not in self._truths:
            self._truths[formula] = truth(formula, self._table.features)
        return self._truths[formula]


def _cost(entry: tuple[float, Predicate]) -> float:
    return entry[0]


def _itself(formula: Predicate) -> Predicate:
    return formula


def _parts(formula: Predicate, outer: Template = _itself) -> Iterator[tuple[Predicate, Template]]:
    """Each part of the formula at any depth, and the formula with a hole in its place."""
    yield formula, outer
    if isinstance(formula, And | Or):
        for position, part in enumerate(formula.parts):
            others = formula.parts[:position] + formula.parts[position + 1 :]
            yield from _parts(part, partial(_joined, outer, type(formula), others))


def _joined(
    outer: Template, connective: Connective, others: Sequence[Predicate], filling: Predicate
) -> Predicate:
    return outer(join(connective, *others, filling))


def _extensions(formula: Predicate) -> Iterator[Template]:
    for part, hole in _parts(formula):
        yield from (partial(_joined, hole, connective, [part]) for connective in (And, Or))


def _near_atoms(
    table: LabelledRows, wanted: Mask, size: int, rng: np.random.Generator
) -> list[Compare]:
    """The comparisons with this many operations that come closest to the wanted rows.

    They are fitted exactly to a few rows, joined by rows that they miss. Every good comparison
    misses a wrong row, so those that the best one gets right are the safe ones to add.
    """
    missed: dict[Compare, Mask] = {}
    doubtful = np.zeros(len(wanted), bool)

    full_searches = 0

    def safe(rows: Mask) -> Indices:
        return np.flatnonzero(rows & ~doubtful if (rows & ~doubtful).any() else rows)

    def propose(rows: Indices) -> Iterator[list[Compare]]:
        nonlocal doubtful, full_searches
        if full_searches < _FULL_SEARCHES:
            found = separating_atoms(table.features[rows], table.integers, wanted[rows], size)
            proposed = {a: misses(a, table.features, wanted) for a in islice(found, _PROPOSALS)}
            missed.update(proposed)
            # With too few to propose, every term has been tried, which takes the longest.
            full_searches += len(proposed) < _PROPOSALS
            doubtful = min(missed.values(), key=np.count_nonzero, default=doubtful)
            # A doubtful row is added only if no other is missed.
            telling = [a for a, rows in proposed.items() if (rows & ~doubtful).any()]
            yield [a for a in proposed if not missed[a].any()] + (telling or list(proposed)[:1])

    for _ in range(_DEAD_ENDS if table.integers else 0):
        seeds = [rng.permutation(safe(side))[:_SEED_ROWS] for side in (wanted, ~wanted)]
        refinement, full_searches = Refinement(np.concatenate(seeds), 1, _ROUNDS), 0
        if next(refinement.fitting(propose, lambda atom: safe(missed[atom])), None):
            break
    return sorted(missed, key=lambda atom: int(missed[atom].sum()))[:_PROPOSALS]
