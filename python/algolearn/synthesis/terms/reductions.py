"""Proposes `sum`, `min`, `max`, `any` and `all` over the items of a sequence, or over a slice.

A bank is built on the items of a few rows, and the values of each term are then reduced row by row.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from typing import Any

import numpy as np

from algolearn.ir.expressions import Term, Variable
from algolearn.synthesis.terms.atoms import AtomTable
from algolearn.synthesis.terms.bank import Bank
from algolearn.synthesis.terms.building import NONE, ONE, TWO, op, operands_of, plus, sliced
from algolearn.synthesis.terms.comprehensions import Spread
from algolearn.synthesis.terms.effort import Search
from algolearn.synthesis.terms.examples import Examples, picked

_MOST_ITEMS, _MOST_LENGTHS, _TRIES = 400, 5, 3
_REDUCTIONS = {"sum": np.add, "largest": np.maximum, "smallest": np.minimum}


def reduction_proposals(
    search: Search, examples: Examples, wanted: Sequence[Any]
) -> Iterator[Term]:
    """The wanted values are all numbers, or all truth values."""
    truths = set(map(type, wanted)) == {bool}
    if not truths:
        yield from _over_slices(search, examples, wanted)
    for length, lengths in _lengths(search, examples):
        rows = np.flatnonzero(np.array(lengths) > 0)
        rows = rows[np.cumsum(picked(lengths, rows)) <= _MOST_ITEMS]
        if len(set(own := picked(wanted, rows))) < 2:
            continue
        spread = Spread.of(examples.take(rows), length, picked(lengths, rows))
        starts = np.flatnonzero(np.diff(spread.owners, prepend=-1))
        target = np.array(own, np.float64)
        bank = Bank(spread.items, search.known, search.effort.terms // 4, search.budget)
        with np.errstate(all="ignore"):
            yield from list(_of_tests(search, spread, bank, starts, target, truths))
            if not truths:
                yield from list(_of_numbers(spread, bank, starts, target))


def _lengths(search: Search, examples: Examples) -> list[tuple[Term, list[int]]]:
    found: dict[tuple[int, ...], Term] = {}
    for term, values in search.containers(examples):
        if all(isinstance(x, list | tuple | str) for x in values):
            for less in (0, 1):
                found.setdefault(
                    tuple(len(x) - less for x in values), plus(op("length", term), -less)
                )
    for (x, first), (y, second) in combinations(
        [(x, own) for x, own in found.items() if operands_of(own, "length")][:3], 2
    ):
        found.setdefault(tuple(map(min, x, y)), op("minimum", first, second))
    return [(term, list(lengths)) for lengths, term in found.items()][:_MOST_LENGTHS]


def _over_slices(search: Search, examples: Examples, wanted: Sequence[Any]) -> Iterator[Term]:
    few = examples.take(np.arange(min(len(examples), 8)))
    held = ((Variable(name), few.column(name).tolist()) for name in few.costs)
    integers = [(term, x) for term, x in held if set(map(type, x)) == {int}]
    bounds: list[tuple[Term, list[Any]]] = [(NONE, [None] * len(few)), *integers]
    bounds += [(plus(term, 1), [x + 1 for x in values]) for term, values in integers]
    bounds += [
        (op("add", x, y), np.add(a, b, dtype=object).tolist())
        for (x, a), (y, b) in permutations(integers[:4], 2)
    ]
    for term, values in search.containers(few)[:4]:
        if not all(type(x) is list and set(map(type, x)) <= {int, float} for x in values):
            continue
        search.budget.spend(4_000 * len(bounds) ** 2)
        for (low, lows), (high, highs) in permutations(bounds, 2):
            parts = [x[a:b] for x, a, b in zip(values, lows, highs, strict=True)]
            for name, function in (("sum", sum), ("largest", max), ("smallest", min)):
                if all(function(x or [0]) == y for x, y in zip(parts, wanted, strict=False)):
                    yield op(name, sliced(term, low, high))


def _of_numbers(spread: Spread, bank: Bank, starts: Any, target: Any) -> Iterator[Term]:
    terms = bank.numbers()
    bank.budget.spend(15 * terms.values.size)
    for name, function in _REDUCTIONS.items():
        reduced = function.reduceat(terms.values, starts, axis=1)
        for k in _matching(reduced, target)[:_TRIES]:
            yield op(name, spread.written("generator", bank.term(terms.ids[k])))
    # The last operation on the items may also be one that is not in the bank.
    for name, values in (("absolute", np.abs(terms.values)), ("power", terms.values**2)):
        reduced = np.add.reduceat(values, starts, axis=1)
        if matches := _matching(reduced, target):
            item = bank.term(terms.ids[matches[0]])
            item = op(name, item, TWO) if name == "power" else op(name, item)
            yield op("sum", spread.written("generator", item))


def _matching(reduced: Any, target: Any) -> list[int]:
    close = np.isclose(reduced, target, rtol=1e-12, atol=0).all(axis=1)
    return list(np.flatnonzero(close).tolist())


def _of_tests(
    search: Search, spread: Spread, bank: Bank, starts: Any, target: Any, truths: bool
) -> Iterator[Term]:
    table = AtomTable(bank, min(search.effort.tables[-1][0], 30_000), (target > 0)[spread.owners])
    search.budget.spend(4 * len(table.bits) * bank.rows)
    holds = np.unpackbits(table.bits.view(np.uint8), axis=1, count=bank.rows)
    counts = np.add.reduceat(holds, starts, axis=1, dtype=np.int16)
    if not truths:
        for k in np.flatnonzero((counts == target).all(axis=1))[:_TRIES].tolist():
            yield op("sum", spread.written("generator", ONE, table.written(k)))
        return
    for k in np.flatnonzero(((counts > 0) == target).all(axis=1))[:_TRIES].tolist():
        yield op("any", spread.written("generator", table.written(k)))
    for k in np.flatnonzero(((counts > 0) != target).all(axis=1))[:_TRIES].tolist():
        yield op("all", spread.written("generator", table.written(k ^ 1)))
