"""Finds the cheapest condition that holds on just the wanted rows.

`cpp/search` joins the atoms of a table into formulas. Here it is given ever larger tables and ever
longer formulas, for as long as those may be cheaper than the best so far.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from algolearn import _search
from algolearn.ir.expressions import Constant, Operation, Term, subterms
from algolearn.rows import Indices, Mask
from algolearn.synthesis.costs import LEAST_SUPPORT, Evidence
from algolearn.synthesis.terms.atoms import AtomTable, Formula, written_atoms
from algolearn.synthesis.terms.bank import MOST_COST, TermBank
from algolearn.synthesis.terms.building import (
    OPPOSITES,
    ZERO,
    free_variables,
    negated,
    op,
    operands_of,
    rewritten,
    variants,
)
from algolearn.synthesis.terms.canonical import canonical
from algolearn.synthesis.terms.coincidence import as_threshold, stands_for_a_branch
from algolearn.synthesis.terms.effort import QUICK, Effort, OutOfBudget, WorkBudget
from algolearn.synthesis.terms.evidence import FittedTerm, is_weak, without_a_part
from algolearn.synthesis.terms.examples import Examples, subsample
from algolearn.synthesis.terms.leaves import leaves
from algolearn.synthesis.terms.pricing import BITS_PER_COST, cost
from algolearn.synthesis.terms.refinement import Refinement

_ROWS = 64
_MORE_ROWS = 32
_ROUNDS = 16
# A formula that costs more than this may be beaten by a chain of many short atoms.
_LONG = 11
_TRIES = 3
_SINGLE_ATOMS = 24


def _as_truth(test: Term) -> Term:
    return test if operands_of(test, "not", *OPPOSITES) else op("bool", test)


@dataclass
class _Best:
    """The cheapest condition so far."""

    test: Term | None = None
    price: float = math.inf

    def offer(self, table: AtomTable, formulas: Sequence[Formula]) -> bool:
        """Whether one of them is cheaper."""
        formula = min(formulas, key=table.price, default=None)
        if formula is None or table.price(formula) >= self.price - 1e-9:
            return False
        self.test, self.price = table.written(formula), table.price(formula)
        return True

    def offer_exclusive(self, table: AtomTable, wanted: Mask) -> None:
        pair = table.native.exclusive(wanted)
        if pair and (price := table.doubts[list(pair)].sum() + 3) < self.price:
            self.test, self.price = op("!=", *(_as_truth(table.atom(x)) for x in pair)), price


def _cheapest(
    examples: Examples, wanted: Mask, known: Sequence[Term], effort: Effort, budget: WorkBudget
) -> Term | None:
    """On these few rows."""
    best = _Best()
    chained = False
    start = cache(partial(leaves, examples, known))

    @cache
    def table_of(pairs: int, is_partial: bool) -> AtomTable:
        # Only a length makes an atom cheaper than its terms, and by less than 1.
        most_cost = int(min(best.price + 1, MOST_COST))
        size = max(pairs // 8, 300)
        bank = TermBank(start(is_partial), size, budget, is_partial, most_cost=most_cost)
        return AtomTable.of(bank, pairs, wanted, best.price)

    attempts = [(size, pairs) for pairs, most in effort.tables for size in range(1, most + 1)]
    for size, pairs in sorted(attempts, key=lambda x: x[0] + 0.7 * math.log(x[1])):
        cheapest_atom = 1.5 if pairs == effort.tables[0][0] else 4
        if cheapest_atom + 2.5 * (size - 1) >= best.price:
            continue
        table = table_of(pairs, True)
        if size == 3 and best.price > _LONG:
            chained |= best.offer(table, table.native.chains(wanted))
            if effort.thorough:
                best.offer_exclusive(table_of(pairs, False), wanted)
        if size <= 3 or not chained:
            best.offer(table, table.native.formulas(wanted, ~wanted, size, _TRIES))
    if effort.thorough and best.price > 8:
        bank = TermBank(start(False), effort.terms // 2, budget).grown()
        found = _search.separating(bank.native, wanted, effort.pairs, _SINGLE_ATOMS)
        for atom in written_atoms(bank, found):
            if cost(atom) < best.price and not stands_for_a_branch(atom, examples):
                best = _Best(atom, cost(atom))
    return best.test


def _refinement(wanted: Mask) -> Refinement:
    rows = [subsample(np.flatnonzero(side), _ROWS) for side in (wanted, ~wanted)]
    return Refinement(np.concatenate(rows), _MORE_ROWS, _ROUNDS)


def find_condition(
    examples: Examples, wanted: Mask, known: Sequence[Term], effort: Effort, budget: WorkBudget
) -> Term | None:
    refinement = _refinement(wanted)

    def propose(trying: Effort, rows: Indices) -> Term | None:
        test = _cheapest(examples.take(rows), wanted[rows], known, trying, budget)
        return test and canonical(test, list(examples.costs))

    def misses(test: Term) -> Indices:
        budget.spend(300 * len(examples))
        truths, defined = examples.truths(test)
        return np.flatnonzero(~defined | (truths != wanted))

    def refined(trying: Effort) -> Term | None:
        test = refinement.first(partial(propose, trying), misses)
        budget.note(refinement.stop)
        return test and _idiomatic(_without_nan_guards(test, examples, wanted), examples, wanted)

    # The smaller tables find the telling rows at less cost, and often the formula.
    first = refined(replace(effort, tables=effort.tables[:2], thorough=False))
    if effort.thorough and (
        first is None or is_weak(FittedTerm(first, examples, wanted.tolist(), is_condition=True))
    ):
        with suppress(OutOfBudget):
            return min(filter(None, (first, refined(effort))), key=cost, default=None)
    return first


def _without_nan_guards(test: Term, examples: Examples, wanted: Mask) -> Term:
    """To a bank NaN is no value, so the search guards a comparison that meets one.

    Any part that happens to decide those rows will do for that. Python needs no guard there.
    """
    for simpler in variants(test, without_a_part):
        if examples.separates(simpler, wanted) and _meets_nan(simpler, examples):
            return _without_nan_guards(simpler, examples, wanted)
    return test


def _meets_nan(test: Term, examples: Examples) -> bool:
    values = (x for part in subterms(test) for x in examples.values(part))
    return any(isinstance(x, float) and math.isnan(x) for x in values)


def _idiomatic(test: Term, examples: Examples, wanted: Mask) -> Term:
    """`j > 0 and a[j - 1] > x` fits the other way round too, since `a[-1]` is a cell.

    A remainder is tested for being 0, not for being no more than that. And a cell is read if its
    index is within the list, though that the list has any items may fit as well.
    """

    def ordered(part: Term) -> Term:
        match part:
            case Operation("and" | "or" as function, parts):
                bounds = _bounds(part, examples)
                return op(function, *(bounds.get(x, x) for x in sorted(parts, key=_cells_read)))
            case Operation(">" | "<=" as relation, (Operation("modulo") as rest, Constant(0))):
                return op("!=" if relation == ">" else "==", rest, ZERO)
        return as_threshold(part, examples)

    other = rewritten(test, ordered)
    return other if examples.separates(other, wanted) else test


def _bounds(test: Term, examples: Examples) -> dict[Term, Term]:
    """`i < len(a)` for the truth of `a`, and its opposite, where the test reads `a[i]`."""
    bounds: dict[Term, Term] = {}
    for part in subterms(test):
        match part:
            case Operation("load_cell", (items, index)) if free_variables(index):
                within = op("<", index, op("length", items))
                if examples.separates(within, examples.truths(items)[0]):
                    bounds |= {items: within, negated(items): negated(within, total_order=True)}
    return bounds


def _cells_read(term: Term) -> int:
    return sum(bool(operands_of(part, "load_cell")) for part in subterms(term))


def widest_condition(
    examples: Examples, wanted: Mask, known: Sequence[Term], budget: WorkBudget
) -> Term | None:
    """An atom that holds on no other row, and on more wanted rows than chance explains."""

    def propose(rows: Indices) -> Term | None:
        pairs = QUICK.tables[-1][0]
        bank = TermBank(leaves(examples.take(rows), known), pairs // 8, budget)
        table = AtomTable.of(bank, pairs, wanted[rows])
        pure = np.flatnonzero(table.native.counts(~wanted[rows]) == 0)
        merits = table.native.counts(wanted[rows])[pure] - 1.5 * table.doubts[pure]
        return table.atom(int(pure[np.argmax(merits)])) if len(pure) else None

    def misses(test: Term) -> Indices:
        truths, defined = examples.truths(test)
        return np.flatnonzero(~defined | (truths & ~wanted))

    if (test := _refinement(wanted).first(propose, misses)) is None:
        return None
    truths, bits = examples.truths(test)[0], BITS_PER_COST * (cost(test) + 2)
    worth = Evidence(examples.runs).favours(wanted & ~truths, wanted, bits)
    return test if worth and examples.support(truths) >= LEAST_SUPPORT else None
