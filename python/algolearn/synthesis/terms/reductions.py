"""Proposes `sum`, `min`, `max`, `any` and `all` over the items of a sequence, or over a slice.

A bank is built on the items of a few rows, and the values of each term are then reduced row by row.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations, permutations
from typing import Any

import numpy as np

from algolearn import _search
from algolearn.ir.expressions import Term
from algolearn.synthesis.evaluation import Values
from algolearn.synthesis.terms.atoms import AtomTable
from algolearn.synthesis.terms.bank import TermBank
from algolearn.synthesis.terms.building import NONE, ONE, TWO, op, operands_of, plus, sliced
from algolearn.synthesis.terms.comprehensions import ItemRows
from algolearn.synthesis.terms.examples import Examples, at_rows
from algolearn.synthesis.terms.leaves import leaves
from algolearn.synthesis.terms.term_search import TermSearch

_MOST_ITEMS = 400
_MOST_LENGTHS = 5
_TRIES = 3
_REDUCTIONS = {"sum": "add", "largest": "maximum", "smallest": "minimum"}


def reduction_proposals(
    search: TermSearch, examples: Examples, wanted: Sequence[Any]
) -> Iterator[Term]:
    """The wanted values are all numbers, or all truth values."""
    truths = set(map(type, wanted)) == {bool}
    if not truths:
        yield from _over_slices(search, examples, wanted)
        yield from _positions(search, examples, wanted)
    for length, lengths in _lengths(search, examples):
        rows = np.flatnonzero(np.array(lengths) > 0)
        rows = rows[np.cumsum(at_rows(lengths, rows)) <= _MOST_ITEMS]
        if len(set(row_values := at_rows(wanted, rows))) < 2:
            continue
        item_rows = ItemRows.of(examples.take(rows), length, at_rows(lengths, rows))
        starts = [0, *np.cumsum(at_rows(lengths, rows)).tolist()]
        items = leaves(item_rows.items, search.known)
        bank = TermBank(items, search.effort.terms // 4, search.budget).grown()
        target = bank.target(row_values).numbers
        yield from _of_tests(search, item_rows, bank, starts, target, truths)
        if not truths:
            yield from _of_numbers(item_rows, bank, starts, target.tolist())


def _lengths(search: TermSearch, examples: Examples) -> list[tuple[Term, list[int]]]:
    found: dict[tuple[int, ...], Term] = {}
    for term, values in search.containers(examples):
        if all(isinstance(x, list | tuple | str) for x in values):
            for less in (0, 1):
                found.setdefault(
                    tuple(len(x) - less for x in values), plus(op("length", term), -less)
                )
    for (x, first), (y, second) in combinations(
        [(x, length) for x, length in found.items() if operands_of(length, "length")][:3], 2
    ):
        found.setdefault(tuple(map(min, x, y)), op("minimum", first, second))
    return [(term, list(lengths)) for lengths, term in found.items()][:_MOST_LENGTHS]


def _over_slices(search: TermSearch, examples: Examples, wanted: Sequence[Any]) -> Iterator[Term]:
    few = examples.take(np.arange(min(len(examples), 8)))
    integers = few.integers()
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


def _positions(search: TermSearch, examples: Examples, wanted: Sequence[Any]) -> Iterator[Term]:
    """Where the greatest or the least item of a list stands, or that of a slice of it."""
    for term, values in search.containers(examples)[:4]:
        rows = list(zip(values, wanted, strict=True))
        if all(type(x) is list and type(k) is int and 0 <= k < len(x) for x, k in rows):
            whole = (op(name, term) for name in ("largest", "smallest"))
            for item in chain(whole, _over_slices(search, examples, [x[k] for x, k in rows])):
                yield op(".index", term, item)


def _of_numbers(
    item_rows: ItemRows, bank: TermBank, starts: list[int], target: list[float]
) -> Iterator[Term]:
    def items(reduce: str, each: str, most: int) -> list[Term]:
        return bank.terms(_search.reducing(bank.native, starts, target, reduce, each, most))

    for name, reduce in _REDUCTIONS.items():
        for item in items(reduce, "leaf", _TRIES):
            yield op(name, item_rows.written("generator", item))
    # The last operation on the items may also be one that is not in the bank.
    absolutes = [op("absolute", x) for x in items("add", "absolute", 1)]
    for item in (*absolutes, *(op("power", x, TWO) for x in items("add", "square", 1))):
        yield op("sum", item_rows.written("generator", item))


def _of_tests(
    search: TermSearch,
    item_rows: ItemRows,
    bank: TermBank,
    starts: list[int],
    target: Values,
    truths: bool,
) -> Iterator[Term]:
    pairs = min(search.effort.tables[-1][0], 30_000)
    table = AtomTable.of(bank, pairs, (target > 0)[item_rows.owners])
    for k in table.native.counting(starts, target.tolist(), truths, _TRIES):
        parts = (table.atom(k),) if truths else (ONE, table.atom(k))
        yield op("any" if truths else "sum", item_rows.written("generator", *parts))
    # All items pass where none fails.
    for k in table.native.counting(starts, (1 - target).tolist(), True, _TRIES * truths):
        yield op("all", item_rows.written("generator", table.atom(k ^ 1)))
