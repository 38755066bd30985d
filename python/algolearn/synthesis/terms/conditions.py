"""Finds the cheapest condition that holds on just the wanted rows.

`synthesis.search` joins the atoms of a table into formulas. This is done on a few rows; a formula
that then fails on others adds them, and the search starts again.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term, subterms
from algolearn.rows import Indices
from algolearn.synthesis.comparisons import Bits, count, pack
from algolearn.synthesis.costs import LEAST_SUPPORT, Evidence
from algolearn.synthesis.evaluation import Mask
from algolearn.synthesis.search import Joined, Shape, fitting_shapes, numbers_of
from algolearn.synthesis.terms.atoms import RELATION_TESTS, AtomTable, hashed
from algolearn.synthesis.terms.bank import TermBank
from algolearn.synthesis.terms.building import (
    OPPOSITES,
    ZERO,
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
from algolearn.synthesis.terms.numbers import splits
from algolearn.synthesis.terms.pricing import BITS_PER_COST, cost

_ROWS = 64
_MORE_ROWS = 32
_ROUNDS = 16
# A formula that costs more than this may be beaten by a chain of many short atoms.
_LONG = 11
_LONGEST_CHAIN = 8
_LONGEST_COVER = 14


def _truth_bits(
    table: AtomTable, shape: Shape, position: int, others: Indices
) -> tuple[Bits, Bits]:
    """Where a formula is true and where false, with each of `others` at this atom's position."""
    if not isinstance(shape, Joined):
        numbers = others if position == 0 else np.array([shape])
        return table.bits[numbers], table.bits[numbers ^ 1]
    true, false = _truth_bits(table, shape.first, position, others)
    then = _truth_bits(table, shape.second, position - len(numbers_of(shape.first)), others)
    if shape.conjunction:
        return true & then[0], false | (true & then[1])
    return true | (false & then[0]), false & then[1]


def _with_atom(shape: Shape, position: int, number: int) -> Shape:
    if not isinstance(shape, Joined):
        return number if position == 0 else shape
    second = _with_atom(shape.second, position - len(numbers_of(shape.first)), number)
    return Joined(shape.conjunction, _with_atom(shape.first, position, number), second)


def _cheapened(table: AtomTable, shape: Shape, wanted: Mask) -> Shape:
    """The search takes atoms that decide many rows. Each may give way to a cheaper one."""
    if not isinstance(shape, Joined):
        return shape
    yes = pack(wanted)
    no = pack(~wanted)
    numbers = numbers_of(shape)
    for position in reversed(range(len(numbers))):
        no_dearer = np.arange(numbers[position] + 1)
        true, false = _truth_bits(table, shape, position, no_dearer)
        fitting = ((true == yes) & (false == no)).all(axis=1)
        shape = _with_atom(shape, position, int(fitting.argmax()))
    return shape


def _chain(table: AtomTable, wanted: Mask, conjunction: bool, exponent: int) -> Shape | None:
    """Any number of atoms, all joined one way, as for a place within a grid: by greedy cover."""
    assert table.undefined is not None
    yes = pack(wanted)
    no = pack(~wanted)
    left, others = (no, yes) if conjunction else (yes, no)
    pure = np.flatnonzero(~((table.bits | table.undefined) & others).any(axis=1))
    chosen: list[int] = []
    while left.any():
        usable = pure[~(table.undefined[pure] & left).any(axis=1)]
        gains = count(table.bits[usable] & left)
        if len(chosen) == _LONGEST_COVER or not gains.any():
            return None
        chosen.append(int(usable[np.argmax(gains / (table.doubts[usable] + 1) ** exponent)]))
        left = left & ~table.bits[chosen[-1]]

    def shape_of(numbers: list[int]) -> Shape:
        first = table.complement(numbers[0]) if conjunction else numbers[0]
        return Joined(conjunction, first, shape_of(numbers[1:])) if numbers[1:] else first

    for number in sorted(chosen, key=lambda x: -table.doubts[x]):
        if rest := [x for x in chosen if x != number]:
            true, false = _truth_bits(table, shape_of(rest), -1, np.zeros(0, np.int64))
            if (true == yes).all() and (false == no).all():
                chosen = rest
    if not 2 < len(chosen) <= _LONGEST_CHAIN:
        return None
    return _cheapened(table, shape_of(chosen), wanted)


def _exclusive(table: AtomTable, wanted: Mask) -> tuple[int, int] | None:
    """Two atoms of which just one holds on the wanted rows, and both or neither on the others."""
    assert table.undefined is not None
    whole = np.flatnonzero(~table.undefined.any(axis=1))
    odd = np.arange(1, 2 * table.bits.shape[1], 2, dtype=np.uint64)
    weights = odd * np.uint64(0xD1342543DE82EF95)
    present = hashed(table.bits[whole], weights)
    needed = hashed(table.bits[whole] ^ pack(wanted), weights)
    _, i, j = np.intersect1d(present, needed, return_indices=True)
    if not len(i):
        return None
    best = np.argmin(table.doubts[whole[i]] + table.doubts[whole[j]])
    return int(whole[i[best]]), int(whole[j[best]])


def _as_truth(test: Term) -> Term:
    return test if operands_of(test, "not", *OPPOSITES) else op("bool", test)


@dataclass
class _Best:
    """The cheapest condition so far."""

    test: Term | None = None
    price: float = math.inf

    def offer(self, table: AtomTable, shape: Shape) -> None:
        atoms = list(numbers_of(shape))
        price = table.doubts[atoms].sum() + len(atoms) - 1
        if price < self.price:
            self.test = table.written(shape)
            self.price = price


def _cheapest(
    examples: Examples, wanted: Mask, known: Sequence[Term], effort: Effort, budget: WorkBudget
) -> Term | None:
    """On these few rows. A larger table, or a longer formula, is tried while it may be cheaper."""
    best = _Best()
    chained = False
    tables: dict[int, AtomTable] = {}
    attempts = [(size, pairs) for pairs, most in effort.tables for size in range(1, most + 1)]
    for size, pairs in sorted(attempts, key=lambda x: x[0] + 0.7 * math.log(x[1])):
        cheapest_atom = 1.5 if pairs == effort.tables[0][0] else 4
        if cheapest_atom + 2.5 * (size - 1) >= best.price:
            continue
        if pairs not in tables:
            bank = TermBank(examples, known, max(pairs // 8, 300), budget, partial=True)
            tables[pairs] = AtomTable(bank, pairs, wanted)
        if size == 3 and best.price > _LONG:
            chained |= _try_chains(best, tables[pairs], wanted, budget)
            if effort.thorough:
                # Neither of two exclusive atoms guards the other, so each needs a value throughout.
                bank = TermBank(examples, known, max(pairs // 8, 300), budget)
                _try_exclusive(best, AtomTable(bank, pairs, wanted), wanted)
        if size <= 3 or not chained:
            _try_formulas(best, tables[pairs], wanted, size, budget)
    if effort.thorough and best.price > 8:
        bank = TermBank(examples, known, effort.terms // 2, budget)
        for atom in _single_atoms(bank, wanted, effort.pairs):
            if cost(atom) < best.price and not stands_for_a_branch(atom, examples):
                best = _Best(atom, cost(atom))
    return best.test


def _try_chains(best: _Best, table: AtomTable, wanted: Mask, budget: WorkBudget) -> bool:
    """Whether a chain beat the best."""
    budget.spend(600 * len(table.bits))
    before = best.price
    for conjunction, exponent in product((True, False), (2, 4)):
        if (shape := _chain(table, wanted, conjunction, exponent)) is not None:
            best.offer(table, shape)
    return bool(best.price < before)


def _try_formulas(
    best: _Best, table: AtomTable, wanted: Mask, size: int, budget: WorkBudget
) -> None:
    budget.spend((len(table.bits) * 15 + 20_000) * min(size**3, 120) // 2)
    tries = 3 if size > 1 else 1
    for found in fitting_shapes(table, wanted, ~wanted, size)[:tries]:
        best.offer(table, _cheapened(table, found, wanted))


def _try_exclusive(best: _Best, table: AtomTable, wanted: Mask) -> None:
    if (pair := _exclusive(table, wanted)) is None:
        return
    price = table.doubts[list(pair)].sum() + 3
    if price < best.price:
        best.test = op("!=", *(_as_truth(table.written(x)) for x in pair))
        best.price = price


def _single_atoms(bank: TermBank, wanted: Mask, pairs: int) -> Iterator[Term]:
    """Far more pairs than a table holds are tried on two rows, and those that fit on the next."""
    numbers = bank.numbers()
    # Wanted rows and others take turns, so that the first few rule out most pairs.
    ranks = np.where(wanted, np.cumsum(wanted), np.cumsum(~wanted))
    rows = np.argsort(ranks, kind="stable").tolist()
    for cheap, dear in splits(numbers, pairs):
        left, right = dear.values.T.copy(), cheap.values.T.copy()
        for relation, test in RELATION_TESTS.items():
            bank.budget.spend(12 * len(cheap) * len(dear))
            first = test(left[rows[0], :, None], right[rows[0]]) ^ wanted[rows[0]]
            alike = np.ones(first.shape, bool)
            for row in rows[1:8]:
                alike &= (test(left[row, :, None], right[row]) ^ wanted[row]) == first
            i, j = np.nonzero(alike)
            for row in rows[8:]:
                kept = (test(left[row, i], right[row, j]) ^ wanted[row]) == first[i, j]
                i, j = i[kept], j[kept]
            if len(i):
                k = np.argmin(dear.costs[i] + cheap.costs[j])
                atom = op(relation, bank.term(dear.ids[i[k]]), bank.term(cheap.ids[j[k]]))
                yield negated(atom, total_order=True) if first[i[k], j[k]] else atom


def _first_rows(wanted: Mask) -> Indices:
    return np.concatenate([subsample(np.flatnonzero(side), _ROWS) for side in (wanted, ~wanted)])


def find_condition(
    examples: Examples, wanted: Mask, known: Sequence[Term], effort: Effort, budget: WorkBudget
) -> Term | None:
    rows = _first_rows(wanted)

    def refined(trying: Effort) -> Term | None:
        nonlocal rows
        for _ in range(_ROUNDS):
            if (
                test := _cheapest(examples.take(rows), wanted[rows], known, trying, budget)
            ) is None:
                return None
            test = canonical(test, list(examples.costs))
            budget.spend(500 * len(examples))
            truths, defined = examples.truths(test)
            if not len(wrong := np.flatnonzero(~defined | (truths != wanted))):
                return _idiomatic(_without_nan_guards(test, examples, wanted), examples, wanted)
            if not len(wrong := np.setdiff1d(wrong, rows)):
                return None
            rows = np.concatenate([rows, subsample(wrong, _MORE_ROWS)])
        return None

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

    And a remainder is tested for being 0, not for being no more than that.
    """

    def ordered(part: Term) -> Term:
        match part:
            case Operation("and" | "or" as function, parts):
                return op(function, *sorted(parts, key=_cells_read))
            case Operation(">" | "<=" as relation, (Operation("modulo") as rest, Constant(0))):
                return op("!=" if relation == ">" else "==", rest, ZERO)
        return as_threshold(part, examples)

    other = rewritten(test, ordered)
    return other if examples.separates(other, wanted) else test


def _cells_read(term: Term) -> int:
    return sum(bool(operands_of(part, "load_cell")) for part in subterms(term))


def widest_condition(
    examples: Examples, wanted: Mask, known: Sequence[Term], budget: WorkBudget
) -> Term | None:
    """An atom that holds on no other row, and on more wanted rows than chance explains."""
    rows = _first_rows(wanted)
    evidence = Evidence(examples.runs)
    for _ in range(_ROUNDS):
        pairs = QUICK.tables[-1][0]
        table = AtomTable(
            TermBank(examples.take(rows), known, pairs // 8, budget), pairs, wanted[rows]
        )
        pure = np.flatnonzero(~(table.bits & pack(~wanted[rows])).any(axis=1))
        if not len(pure):
            return None
        merits = count(table.bits[pure]) - 1.5 * table.doubts[pure]
        test = table.written(int(pure[np.argmax(merits)]))
        truths, defined = examples.truths(test)
        if not len(wrong := np.flatnonzero(~defined | (truths & ~wanted))):
            worth = evidence.favours(wanted & ~truths, wanted, BITS_PER_COST * (cost(test) + 2))
            return test if worth and examples.support(truths) >= LEAST_SUPPORT else None
        rows = np.concatenate([rows, subsample(wrong, _MORE_ROWS)])
    return None
