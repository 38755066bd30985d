"""Finds constant tables that the log does not show, such as an alphabet or an S-box.

The rows that share a key must agree on its entry. Any values can be put in a table, so one is
believed only if it saves more bits than it costs: its entries must come again, in rows that differ
in other ways. It holds just the entries that some row read.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import combinations, permutations, product
from operator import eq, or_, xor
from typing import Any, NamedTuple

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term, subterms
from algolearn.synthesis.costs import LEAST_SUPPORT
from algolearn.synthesis.terms.building import cell, op, operands_of, plus
from algolearn.synthesis.terms.evidence import row_keys, value_bits
from algolearn.synthesis.terms.examples import Examples, at_rows, subsample
from algolearn.synthesis.terms.pricing import BITS_PER_COST, cost
from algolearn.synthesis.terms.term_search import TermSearch
from algolearn.synthesis.words.columns import Column, integer_columns
from algolearn.synthesis.words.spelling import chained, masked, ones, shifted, weighted_sum

_ROWS = 600
_WORK_FOR_A_ROW = 50_000
_MOST_ENTRIES = 1024
_MOST_OPERANDS = 8
# A digit has up to a byte, and base 32 packs five bytes into one word.
_DIGIT_BITS = range(1, 9)
_MOST_PACKED = 5


def look_ups(term: Term) -> list[Operation]:
    """The parts of it that read a constant table."""
    cells = (x for x in subterms(term) if isinstance(x, Operation) and x.function == "load_cell")
    return [x for x in cells if isinstance(x.operands[0], Constant)]


def only_adds_entries(old: Term, new: Term) -> bool:
    """Whether they are the same term, but that the new one's tables may hold more."""
    match old, new:
        case Operation("load_cell", (Constant(few), key)), Operation(
            "load_cell", (Constant(more), other)
        ):
            return key == other and _entries(few).items() <= _entries(more).items()
        case Operation(function, parts), Operation(same, others) if len(parts) == len(others):
            return function == same and all(map(only_adds_entries, parts, others))
    return old == new


def _entries(table: Any) -> dict[Any, Any]:
    return dict(enumerate(table)) if isinstance(table, tuple | str) else dict(table)


class _Form(NamedTuple):
    """`entry` takes the wanted value and those of the `operands`. `build` takes the look-up."""

    operands: Sequence[Term]
    entry: Callable[..., Any]
    build: Callable[[Term], Term]


_PLAIN = _Form((), lambda wanted: wanted, lambda x: x)


def table_proposals(
    search: TermSearch, examples: Examples, wanted: Sequence[Any]
) -> Iterator[Term]:
    """`TABLE[k]`, also added to an operand or xored with one. The smallest table comes first."""
    if {*map(type, wanted)} not in ({int}, {str}, {float}):
        return
    rows = subsample(np.arange(len(wanted)), _ROWS)
    few, expected = examples.take(rows), at_rows(wanted, rows)
    search.budget.spend(_WORK_FOR_A_ROW * len(few))
    operands = integer_columns(few, search.known)[:_MOST_OPERANDS]
    values = {x.term: x.values for x in operands}
    found = []
    for key in dict.fromkeys(_keys(operands, expected)):
        keys = few.values(key)
        count = len(set(keys))
        if not 1 < count <= min(len(keys) * 3 // 4, _MOST_ENTRIES) or _is_idle(key, count, few):
            continue
        # What mostly stays as it is has a branch for the rest, and so takes any other key too.
        if 2 * sum(map(eq, keys, expected)) > len(keys):
            return
        for form in _forms(operands, keys, expected):
            entries = map(form.entry, expected, *(values[x] for x in form.operands))
            if table := _table(keys, entries):
                # A table with holes must say its keys too.
                size = len(table) * (1 if table.keys() == {*range(len(table))} else 2)
                price = size + cost(form.build(key))
                found.append((price, key, form))
    for _, key, form in sorted(found, key=lambda x: x[0])[:_MOST_OPERANDS]:
        if term := _looked_up(examples, wanted, key, form):
            yield term


def _is_idle(key: Term, count: int, examples: Examples) -> bool:
    """Whether it is a mask or a remainder that hardly brings two values together.

    Nothing then bears it out, and it would lead a value that no row had to some other's entry.
    """
    reduced = operands_of(key, "bit_and", "modulo")
    return bool(reduced) and len(set(examples.values(reduced[0]))) < count + LEAST_SUPPORT


def _table(keys: Iterable[Any], entries: Iterable[Any]) -> dict[Any, Any] | None:
    """None if two rows disagree. A row whose entry is None says nothing."""
    table: dict[Any, Any] = {}
    for key, entry in zip(keys, entries, strict=True):
        if entry is not None and table.setdefault(key, entry) != entry:
            return None
    return table


def _keys(operands: Sequence[Column], wanted: Sequence[Any]) -> Iterator[Term]:
    for x in operands:
        # A table of letters is keyed by the letter, and not by its code.
        yield next(iter(operands_of(x.term, "ord")), x.term)
        yield from _digit(x, wanted)
        yield from (masked(x.term, ones(bits)) for bits in (1, 4, 8) if bits < x.width)
        yield from (op("modulo", x.term, Constant(k)) for k in range(3, 13) if x.high >= 2 * k)
    for x, y in combinations(operands, 2):
        for function in ("bit_xor", "add"):
            both = op(function, x.term, y.term)
            yield from (both, masked(both, 0xFF))
        yield op("make_tuple", x.term, y.term)
    for x, y in permutations(operands, 2):
        if y.low > 1 and x.high >= y.high:
            yield op("modulo", x.term, y.term)
        if y.low >= 0 and y.high <= x.width:
            moved = [a >> b for a, b in zip(x.values, y.values, strict=True)]
            yield from _digit(Column(op("shift_right", x.term, y.term), moved), wanted)
            for bits in (x for x in _DIGIT_BITS if x <= y.low):
                field = op("shift_right", x.term, plus(y.term, -bits))
                yield masked(field, ones(bits))


def _digit(column: Column, wanted: Sequence[Any]) -> Iterator[Term]:
    """If no two entries are alike, the rows with one value show what part of it is the key."""
    firsts: dict[Any, int] = {}
    pairs = [(firsts.setdefault(y, x), x) for x, y in zip(column.values, wanted, strict=True)]
    if (modulus := math.gcd(*(x - y for x, y in pairs))) > 1:
        is_a_mask = modulus.bit_count() == 1
        yield (
            masked(column.term, modulus - 1)
            if is_a_mask
            else op("modulo", column.term, Constant(modulus))
        )
    if shared := column.varied & ~reduce(or_, (x ^ y for x, y in pairs)):
        lowest = (shared & -shared).bit_length() - 1
        field = shifted(column.term, -lowest)
        is_the_top = shared.bit_length() == column.width
        yield field if is_the_top else masked(field, ones(shared.bit_length() - lowest))


def _forms(operands: Sequence[Column], keys: Sequence[Any], wanted: list[Any]) -> Iterator[_Form]:
    yield _PLAIN
    if type(wanted[0]) is not int:
        return
    firsts: dict[Any, int] = {}
    alike = [(firsts.setdefault(key, row), row) for row, key in enumerate(keys)]
    for x in operands:
        # Two rows with one key give the operand's weight.
        changes = ((wanted[i] - wanted[j], x.values[i] - x.values[j]) for i, j in alike)
        rise, run = next((pair for pair in changes if pair[1]), (0, 0))
        if not rise:
            continue
        yield _Form([x.term], xor, lambda entry, term=x.term: op("bit_xor", term, entry))  # type: ignore[misc]
        if not rise % run:
            yield _added(x, rise // run, wanted)
        yield from (_weighted(x.term, y.term) for y in operands if y is not x)


def _added(operand: Column, weight: int, wanted: Sequence[int]) -> _Form:
    sign = -1 if all(y <= weight * x for x, y in zip(operand.values, wanted, strict=True)) else 1
    return _Form(
        [operand.term],
        lambda y, x: sign * (y - weight * x),
        lambda entry: weighted_sum([weight, sign], [operand.term, entry]),
    )


def _weighted(total: Term, digit: Term) -> _Form:
    """As for a check digit, each of whose places has its own weight."""
    return _Form(
        [total, digit],
        lambda y, x, z: (math.nan if (y - x) % z else (y - x) // z) if z else None,
        lambda entry: op("add", total, op("multiply", entry, digit)),
    )


def _looked_up(examples: Examples, wanted: Sequence[Any], key: Term, form: _Form) -> Term | None:
    """With the entries that all rows read, if those pay for themselves."""
    keys, operands = examples.values(key), list(map(examples.values, form.operands))
    if len({*map(type, keys)}) > 1 or any({*map(type, x)} != {int} for x in operands):
        return None
    entries = list(map(form.entry, wanted, *operands))
    if not (table := _table(keys, entries)) or len(table) > _MOST_ENTRIES:
        return None
    contexts = zip(keys, *operands, strict=True) if operands else row_keys(examples)
    read = [x for x in dict(zip(contexts, entries, strict=True)).values() if x is not None]
    term = form.build(cell(_constant(table), key))
    return term if _pays(table, read, term) else None


def _pays(table: dict[Any, Any], read: Sequence[Any], term: Term) -> bool:
    """Whether it is shorter than a list of the entries that were `read`, one for each row."""
    saved = sum(x * math.log2(len(read) / x) for x in Counter(read).values())
    return bool(saved > sum(map(value_bits, table.values())) * 2 + BITS_PER_COST * cost(term))


class _Sparse(dict[Any, Any]):
    """A table with holes. It is never changed, and the value of a constant must have a hash."""

    def __hash__(self) -> int:  # type: ignore[override]
        return len(self)


def _constant(table: dict[Any, Any]) -> Constant:
    table = _Sparse(sorted(table.items()))
    if list(table) != list(range(len(table))):
        return Constant(table)
    entries = tuple(table.values())
    are_letters = all(type(x) is str and len(x) == 1 for x in entries)
    return Constant("".join(entries) if are_letters else entries)


def digit_proposals(
    search: TermSearch, examples: Examples, wanted: Sequence[str]
) -> Iterator[Term]:
    """Texts of one length, as the digits of a word in an alphabet, as base 64 writes them."""
    length = len(wanted[0])
    if length < 2 or any(len(x) != length for x in wanted):
        return
    operands = integer_columns(examples, search.known)
    letters = [x for text in wanted for x in text]
    for cells, bits in product([*([x] for x in operands), *_neighbours(operands)], _DIGIT_BITS):
        words = [
            reduce(lambda x, y: x << 8 | y, row)
            for row in zip(*(x.values for x in cells), strict=True)
        ]
        if min(words) < 0 or not max(words) >> bits * (length - 1):
            continue
        places = range(0, bits * length, bits)
        for order in (places[::-1], places):
            keys = (x >> k & ones(bits) for x in words for k in order)
            if table := _table(keys, letters):
                digits = (cell(_constant(table), _field(cells, k, bits)) for k in order)
                term = chained("add", digits)
                read = dict(zip(words, wanted, strict=True)).values()
                if _pays(table, [x for text in read for x in text], term):
                    yield term


def _field(cells: Sequence[Column], place: int, bits: int) -> Term:
    """Some bits of the word that these bytes make, from just the bytes that hold them."""
    if len(cells) > 1:
        last = len(cells) - 1
        cells, place = (
            cells[max(last - (place + bits - 1) // 8, 0) : last - place // 8 + 1],
            place % 8,
        )
    parts = (shifted(x.term, 8 * (len(cells) - k)) for k, x in enumerate(cells, 1))
    return masked(shifted(chained("bit_or", parts), -place), ones(bits))


def _neighbours(operands: Sequence[Column]) -> Iterator[list[Column]]:
    """Bytes that follow each other, and so may make one word, with the first at its top."""
    by_term = {x.term: x for x in operands if x.low >= 0 and x.width <= 8}
    for first in by_term.values():
        cells = [first]
        while len(cells) < _MOST_PACKED and (following := by_term.get(_next(cells[-1].term))):
            yield (cells := [*cells, following])


def _next(term: Term) -> Term:
    """The cell after this one."""
    match term:
        case Operation("ord", (letter,)):
            return op("ord", _next(letter))
        case Operation("load_cell", (whole, index)):
            return cell(whole, plus(index, 1))
    return Constant(None)
