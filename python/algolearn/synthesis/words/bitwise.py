"""Solves for laws that are affine over GF(2): xors of shifts, masks and rotations.

Each bit of such a law is the xor of some bits of its operands, and Gaussian elimination says of
which. That gives a matrix, whose diagonals are shifts. A matrix that is a product of xorshifts has
many diagonals, so those are taken off it one by one, for as long as that leaves it sparser.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import combinations, product
from operator import or_
from typing import NamedTuple

from algolearn.ir.expressions import Constant, Term
from algolearn.synthesis.costs import LEAST_SUPPORT
from algolearn.synthesis.terms.building import MINUS_ONE, TWO, ZERO, op, sliced
from algolearn.synthesis.words.columns import Column, Columns
from algolearn.synthesis.words.crc import crc_laws
from algolearn.synthesis.words.spelling import (
    WORD,
    chained,
    in_steps,
    masked,
    ones,
    parity,
    rotated_by,
    shifted,
    xor,
    xorshift,
)

# With so many more rows than unknowns, a bit fits by chance once in 2**16 times.
_SPARE_ROWS = 16
_ROWS_FOR_SHIFTS = 48
# A law of more parts than a byte swap has is nothing that a person wrote.
_MOST_PARTS = 8
# For each bit of an operand, the bits of the result that it flips.
_Matrix = list[int]


class Span:
    """The xors of some vectors, which are integers. Each vector has a label, which is a bit."""

    def __init__(self, vectors: Iterable[int] = ()) -> None:
        self._pivots: dict[int, tuple[int, int]] = {}
        self.count = 0
        for vector in vectors:
            self.add(vector)

    @property
    def is_independent(self) -> bool:
        return len(self._pivots) == self.count

    def _reduced(self, vector: int) -> tuple[int, int]:
        labels, pivots = 0, self._pivots
        while pivot := pivots.get(vector.bit_length()):
            vector ^= pivot[0]
            labels ^= pivot[1]
        return vector, labels

    def add(self, vector: int) -> None:
        rest, labels = self._reduced(vector)
        if rest:
            self._pivots[rest.bit_length()] = rest, labels | 1 << self.count
        self.count += 1

    def solve(self, vector: int) -> int | None:
        """The labels of the vectors whose xor it is. Of several answers, that with the earliest."""
        rest, labels = self._reduced(vector)
        return None if rest else labels


def set_bits(number: int) -> list[int]:
    return [k for k in range(number.bit_length()) if number >> k & 1]


def bitwise_laws(columns: Columns) -> Iterator[Term]:
    for group in _supports(columns):
        # A signed operand may be shifted with its sign, or without.
        for views in product(*(dict.fromkeys([x.signed or x, x]) for x in group)):
            yield from _whole_shifts(columns, views)
        yield from crc_laws(columns, group)
        yield from _from_matrices(columns, group)


def bit_test(columns: Columns) -> Term | None:
    """For a target of 0 and 1: a term that is true where it is 1, or else just where it is 0."""
    for group in _supports(columns):
        if matrices := _matrices(columns, group):
            masks = [sum(x << k for k, x in enumerate(matrix)) for matrix in matrices]
            terms = [(x.signed or x).term for x in group]
            if len(set(masks)) == 1 and masks[0].bit_count() == 1:
                return masked(xor(*terms), masks[0])
            return parity(xor(*map(masked, terms, masks)))
    return None


def _span(columns: Columns, group: Sequence[Column]) -> Span:
    planes = (x.planes[k] for x in group for k in set_bits(x.varied))
    return Span([ones(len(columns)), *planes])


def _supports(columns: Columns) -> Iterator[Sequence[Column]]:
    """Groups of operands whose bits may give the target's."""

    def suffices(group: Sequence[Column]) -> bool:
        span = _span(columns, group)
        return all(span.solve(plane) is not None for plane in columns.target.planes)

    operands = [x.unsigned for x in columns.operands]
    if not suffices(operands):
        return
    different = len(set(zip(*(x.values for x in operands), strict=True)))
    if sum(x.varied.bit_count() for x in operands) + _SPARE_ROWS <= different:
        for column in operands[::-1]:
            if suffices(rest := [x for x in operands if x is not column]):
                operands = rest
        yield operands
    else:
        # So many bits give anything, and only a few of the operands can be asked at once.
        groups = (x for size in (1, 2, 3) for x in combinations(operands[: 12 // size], size))
        yield from filter(suffices, groups)


class _Part(NamedTuple):
    """`bits` are those of the result that it changes."""

    term: Term
    bits: int


def _joined(columns: Columns, parts: Sequence[_Part]) -> Iterator[Term]:
    """With the constant that the first row asks for, and with `|` if no two share a bit."""
    if not 0 < len(parts) <= _MOST_PARTS:
        return
    for part in parts:
        # A part that only a row or two need would fit any wrong row.
        counts = Counter(x & ones(columns.width) for x in columns.examples.values(part.term))
        if len(columns) - max(counts.values()) < LEAST_SUPPORT:
            return
    terms = [x.term for x in parts]
    rest = (columns.on_the_first_row(xor(*terms)) ^ columns.target.values[0]) & ones(columns.width)
    bits = [rest, *(x.bits for x in parts)]
    if sum(bits) == reduce(or_, bits):
        yield columns.wrapped(chained("bit_or", [*terms, Constant(rest)]))
    yield columns.wrapped(xor(*terms, Constant(rest)))


def _moved(bits: int, places: int) -> int:
    return bits << places if places >= 0 else bits >> -places


def _whole_shifts(columns: Columns, group: Sequence[Column]) -> Iterator[Term]:
    """An xor of shifts with no masks. It has few unknowns, and so needs few rows."""
    width, count = columns.width, min(len(columns), _ROWS_FOR_SHIFTS)

    def in_a_row(values: Sequence[int], places: int = 0) -> int:
        """How each row differs from the first, in which a constant cancels."""
        changes = (_moved(x ^ values[0], places) & ones(width) for x in values[1:count])
        return reduce(lambda whole, x: whole << width | x, changes, 0)

    shifts = [(x, places) for x in group for places in range(1 - x.width, width)]
    shifts.sort(key=lambda x: abs(x[1]))
    span = Span(in_a_row(x.values, places) for x, places in shifts)
    if (labels := span.solve(in_a_row(columns.target.values))) is None:
        return
    chosen = [shifts[k] for k in set_bits(labels)]
    parts = []
    for column in group:
        own = sorted((places for x, places in chosen if x is column), reverse=True)
        filled = column.varied if column.low >= 0 else -1
        for left in [x for x in own if x - width in own and column.low >= 0]:
            if column.width <= width and len(own) == 2:
                own = []
                parts.append(_Part(rotated_by(column.term, left, width), ones(width)))
        own.sort(key=lambda x: x != 0)
        parts += (_Part(shifted(column.term, x), _moved(filled, x) & ones(width)) for x in own)
    yield from _joined(columns, parts)


def _matrices(columns: Columns, group: Sequence[Column]) -> list[_Matrix] | None:
    """One for each operand. None if the rows allow others too, or are too few to bear them out."""
    span = _span(columns, group)
    different = len(set(zip(*(x.values for x in group), strict=True)))
    if not span.is_independent or different < span.count + min(span.count, _SPARE_ROWS):
        return None
    unknowns = [(k, bit) for k, x in enumerate(group) for bit in set_bits(x.varied)]
    matrices = [[0] * x.width for x in group]
    for result, plane in enumerate(columns.target.planes):
        for label in set_bits((span.solve(plane) or 0) >> 1):
            k, bit = unknowns[label]
            matrices[k][bit] |= 1 << result
    return matrices


def _from_matrices(columns: Columns, group: Sequence[Column]) -> Iterator[Term]:
    if not (matrices := _matrices(columns, group)):
        return
    width, first = columns.width, group[0]
    if len(group) == 1 and matrices[0] == [1 << k for k in reversed(range(width))]:
        digits = op("format", first.term, Constant(f"0{width}b"))
        yield from _joined(columns, [_Part(op("int", sliced(digits, step=MINUS_ONE), TWO), -1)])
    whole = [matrix for x, matrix in zip(group, matrices, strict=True) if x.varied == ones(width)]
    if whole and all(x == whole[0][: len(x)] for x in matrices):
        # The operands are xored, and then mixed.
        start = xor(*(x.term for x in group))
        if len(steps := _xorshifts(whole[0], width)) > 1:
            yield from _joined(columns, [_Part(in_steps("xorshift", start, steps), -1)])
    parts = (
        _diagonals(x.term, x.varied, matrix) for x, matrix in zip(group, matrices, strict=True)
    )
    yield from _joined(columns, [part for own in parts for part in own])


def _diagonals(term: Term, varied: int, matrix: _Matrix) -> list[_Part]:
    diagonals: dict[int, int] = defaultdict(int)
    for bit, flipped in enumerate(matrix):
        for result in set_bits(flipped):
            diagonals[result - bit] |= 1 << result
    parts = []
    # Many single bits that meet in one are the taps of a shift register, or a parity.
    for bits, count in Counter(diagonals.values()).items():
        if bits.bit_count() == 1 and count > 1:
            result = bits.bit_length() - 1
            taps = [x for x, own in diagonals.items() if own == bits]
            mask = sum(1 << result - x for x in taps)
            taken = term if mask == varied else masked(term, mask)
            parts.append(_Part(shifted(parity(taken), result), bits))
            diagonals = {x: own for x, own in diagonals.items() if x not in taps}
    for places, bits in sorted(diagonals.items(), key=lambda x: (x[0] != 0, -x[0])):
        part = shifted(term, places)
        if unwanted := _moved(varied, places) & ~bits:
            # A bit that never varied says nothing, and a mask is likeliest all in one piece.
            low, hull = ones(bits.bit_length()), (1 << bits.bit_length()) - (bits & -bits)
            masks = (low, hull, bits) if places > 0 and unwanted > bits else (hull, bits)
            part = masked(part, next(x for x in masks if not x & unwanted))
        parts.append(_Part(part, bits))
    return parts


def _xorshifts(matrix: _Matrix, width: int) -> list[Term]:
    """The steps of a square matrix: xorshifts, around whatever cannot be taken apart."""
    before: list[Term] = []
    after: list[Term] = []
    identity = [1 << k for k in range(width)]
    while matrix != identity:
        rests = {
            (places, last): (_undone_after if last else _undone_before)(matrix, places, width)
            for last in (True, False)
            for places in range(1 - width, width)
            if places
        }
        places, last = min(rests, key=lambda x: _weight(rests[x]))
        if _weight(rests[places, last]) >= _weight(matrix):
            middle = _diagonals(WORD, ones(width), matrix)
            if len(middle) > _MOST_PARTS:
                return []
            before.append(xor(*(x.term for x in middle)) if middle else ZERO)
            break
        matrix = rests[places, last]
        (after if last else before).append(xorshift(places, width))
    return [*before, *after[::-1]]


def _weight(matrix: _Matrix) -> int:
    """How many diagonals it has."""
    return reduce(or_, (x << len(matrix) - bit for bit, x in enumerate(matrix))).bit_count()


def unmixed(value: int, places: int, width: int) -> int:
    """The word of which this is the xorshift."""
    while abs(places) < width:
        value ^= _moved(value, places) & ones(width)
        places *= 2
    return value


def _undone_after(matrix: _Matrix, places: int, width: int) -> _Matrix:
    return [unmixed(x, places, width) for x in matrix]


def _undone_before(matrix: _Matrix, places: int, width: int) -> _Matrix:
    rest = list(matrix)
    for bit in range(width)[:: -1 if places > 0 else 1]:
        if 0 <= bit + places < width:
            rest[bit] ^= rest[bit + places]
    return rest
