"""The integers that a law may read, on some different rows.

They are the variables, the cells at and near each index, the codes of letters, and the terms that
the program uses elsewhere. Each is held as Python's integers, so that none is ever rounded, and as
planes: an integer for each of its bits, which in turn has a bit for each row.
"""

import operator
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from itertools import combinations, islice
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.synthesis.terms.building import cell, op, plus
from algolearn.synthesis.terms.examples import Examples
from algolearn.synthesis.terms.pricing import cost
from algolearn.synthesis.words.spelling import as_signed, masked, ones, xor

WIDTHS = (8, 16, 32, 64)
# So many columns are read, and so many of the first are tried in groups of one, two and three.
_MOST_COLUMNS = 24
_IN_GROUPS = (_MOST_COLUMNS, 12, 8)
_MOST_TRIED = 400
# A word is packed from up to five neighbouring cells, and a record has up to eight fields.
_OFFSETS = (0, 1, -1, 2, 3, 4)
_MOST_FIELDS = 8
_FIRST_LOOK = 8


class Column:
    def __init__(self, term: Term, values: list[int], signed: "Column | None" = None) -> None:
        """`signed` is the column of which this one is the unsigned view."""
        self.term, self.values, self.signed = term, values, signed
        self.low, self.high = min(values), max(values)

    @cached_property
    def width(self) -> int:
        """The bits that it fills, or with negative values those of the least type to hold it."""
        if self.low >= 0:
            return self.high.bit_length()
        needed = max(~self.low, self.high).bit_length() + 1
        return next((x for x in WIDTHS if x >= needed), needed)

    @cached_property
    def planes(self) -> list[int]:
        size, mask = self.width // 8 + 1, ones(self.width)
        packed = b"".join((x & mask).to_bytes(size, "little") for x in self.values)
        cells = np.frombuffer(packed, np.uint8).reshape(-1, size)
        bits = np.unpackbits(cells, axis=1, count=self.width, bitorder="little")
        planes = np.packbits(bits.T, axis=1, bitorder="little")
        return [int.from_bytes(plane.tobytes(), "little") for plane in planes]

    @cached_property
    def varied(self) -> int:
        """The bits that are not the same on every row."""
        constant = (0, ones(len(self.values)))
        return sum(1 << k for k, plane in enumerate(self.planes) if plane not in constant)

    @cached_property
    def unsigned(self) -> "Column":
        if self.low >= 0:
            return self
        mask = ones(self.width)
        return Column(masked(self.term, mask), [x & mask for x in self.values], self)


def xor_column(*group: Column) -> Column:
    values = [reduce(operator.xor, row) for row in zip(*(x.values for x in group), strict=True)]
    return Column(xor(*(x.term for x in group)), values)


class Columns:
    """`operands` are the cheapest first. `target` has what is wanted on each row."""

    def __init__(self, examples: Examples, operands: Sequence[Column], wanted: list[int]) -> None:
        self.examples, self.operands = examples, operands
        self.target = Column(Constant(None), wanted)
        self.width = self.target.width

    def __len__(self) -> int:
        return len(self.examples)

    def groups(self, most: int = len(_IN_GROUPS)) -> Iterator[tuple[Column, ...]]:
        """Of up to `most` operands, the smallest first."""
        for size, among in enumerate(_IN_GROUPS[:most], 1):
            yield from combinations(self.operands[:among], size)

    def wrapped(self, term: Term) -> Term:
        """The term as the target's type holds it. One that never leaves that type stays as is."""
        if self.examples.fits(term, self.target.values):
            return term
        if self.target.low < 0:
            return as_signed(term, self.width)
        return masked(term, ones(self.width))

    def on_the_first_row(self, term: Term) -> Any:
        return self.examples.take([0]).values(term)[0]


def integer_columns(examples: Examples, known: Sequence[Term] = ()) -> list[Column]:
    """Those that vary, the cheapest first. Of two with the same values, only the first is kept."""
    few = examples.take(np.arange(min(len(examples), _FIRST_LOOK)))
    terms = dict.fromkeys([*_readings(examples), *filter(examples.offers, known)])
    found: dict[tuple[int, ...], Column] = {}
    for term in sorted(terms, key=lambda x: cost(x) + examples.costs.get(str(x), 1)):
        if {*map(type, few.values(term))} == {int}:
            values = examples.values(term)
            if {*map(type, values)} == {int} and min(values) < max(values):
                found.setdefault(tuple(values), Column(term, values))
        if len(found) == _MOST_COLUMNS:
            break
    return list(found.values())


def places(examples: Examples) -> Iterator[tuple[Term, Any]]:
    """The variables, and the cells that every row has, each with its value on the first row."""
    held = {x: examples.column(x).tolist() for x in examples.costs if x not in examples.labels}
    yield from ((Variable(name), values[0]) for name, values in held.items())
    integers = examples.integers()
    for name, values in held.items():
        if not {*map(type, values)} <= {list, tuple, str} or not all(values):
            continue
        whole, lengths = Variable(name), np.array(list(map(len, values)))
        if lengths.min() == lengths.max() <= _MOST_FIELDS:
            yield from ((cell(whole, Constant(k)), x) for k, x in enumerate(values[0]))
        for index, positions in integers:
            least = min(positions)
            room = min(map(int.__sub__, lengths.tolist(), positions))
            for offset in (x for x in _OFFSETS if -least <= x < room):
                yield cell(whole, plus(index, offset)), values[0][positions[0] + offset]
            if room <= 0 <= least and max(positions) < 1 << 16:
                # A key is used over and over.
                place = op("modulo", index, op("length", whole))
                yield cell(whole, place), values[0][positions[0] % len(values[0])]


def _readings(examples: Examples) -> Iterator[Term]:
    for term, first in islice(places(examples), _MOST_TRIED):
        if type(first) is int:
            yield term
        elif type(first) is str and len(first) == 1:
            yield from (op("ord", term), op("int", term), op("int", term, Constant(16)))
