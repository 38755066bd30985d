"""Proposes `sum`, `min`, `max`, `any` and `all` over the items of a sequence, or over a slice.

A bank is built on the items of a few rows, and the values of each term are then reduced row by row.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations, permutations
from typing import Any

import numpy as np

from algolearn.ir.expressions import Term
from algolearn.rows import Indices
from algolearn.synthesis.terms.atoms import AtomTable
from algolearn.synthesis.terms.bank import TermBank
from algolearn.synthesis.terms.building import NONE, ONE, TWO, op, operands_of, plus, sliced
from algolearn.synthesis.terms.comprehensions import ItemRows
from algolearn.synthesis.terms.encoding import FloatArray
from algolearn.synthesis.terms.examples import Examples, at_rows
from algolearn.synthesis.terms.term_search import TermSearch

_MOST_ITEMS = 400
_MOST_LENGTHS = 5
_TRIES = 3
_REDUCTIONS = {"sum": np.add, "largest": np.maximum, "smallest": np.minimum}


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
        starts = np.flatnonzero(np.diff(item_rows.owners, prepend=-1))
        bank = TermBank(item_rows.items, search.known, search.effort.terms // 4, search.budget)
        target = np.array(bank.encoding.encode(row_values), np.float64)
        with np.errstate(all="ignore"):
            found = list(_of_tests(search, item_rows, bank, starts, target, truths))
        yield from found
        if not truths:
            with np.errstate(all="ignore"):
                found = list(_of_numbers(item_rows, bank, starts, target))
            yield from found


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
    item_rows: ItemRows, bank: TermBank, starts: Indices, target: FloatArray
) -> Iterator[Term]:
    terms = bank.numbers()
    bank.budget.spend(15 * terms.values.size)
    for name, function in _REDUCTIONS.items():
        reduced = function.reduceat(terms.values, starts, axis=1)
        for k in _matching(reduced, target)[:_TRIES]:
            yield op(name, item_rows.written("generator", bank.term(terms.ids[k])))
    # The last operation on the items may also be one that is not in the bank.
    for name, values in (("absolute", np.abs(terms.values)), ("power", terms.values**2)):
        reduced = np.add.reduceat(values, starts, axis=1)
        if matches := _matching(reduced, target):
            item = bank.term(terms.ids[matches[0]])
            item = op(name, item, TWO) if name == "power" else op(name, item)
            yield op("sum", item_rows.written("generator", item))


def _matching(reduced: FloatArray, target: FloatArray) -> list[int]:
    close = np.isclose(reduced, target, rtol=1e-12, atol=0).all(axis=1)
    return list(np.flatnonzero(close).tolist())


def _of_tests(
    search: TermSearch,
    item_rows: ItemRows,
    bank: TermBank,
    starts: Indices,
    target: FloatArray,
    truths: bool,
) -> Iterator[Term]:
    table = AtomTable(
        bank, min(search.effort.tables[-1][0], 30_000), (target > 0)[item_rows.owners]
    )
    search.budget.spend(4 * len(table.bits) * bank.rows)
    holds = np.unpackbits(table.bits.view(np.uint8), axis=1, count=bank.rows)
    counts = np.add.reduceat(holds, starts, axis=1, dtype=np.int16)
    if not truths:
        for k in np.flatnonzero((counts == target).all(axis=1))[:_TRIES].tolist():
            yield op("sum", item_rows.written("generator", ONE, table.written(k)))
        return
    for k in np.flatnonzero(((counts > 0) == target).all(axis=1))[:_TRIES].tolist():
        yield op("any", item_rows.written("generator", table.written(k)))
    for k in np.flatnonzero(((counts > 0) != target).all(axis=1))[:_TRIES].tolist():
        yield op("all", item_rows.written("generator", table.written(table.complement(k))))
