"""Solves for laws that are affine modulo some number, such as `(31 * h + c) & 0xFFFFFFFF`.

Integer row reduction cancels the operands from a combination of rows. What is then left of the
target is a multiple of the modulus, so the modulus is found along with the weights.

A hash also xors, rotates and shifts, before its multiplication or after it. The lowest bit of a sum
is the xor of the lowest bits of its odd terms, whatever the weights. That picks out the few views
of the operands and of the target that are worth a row reduction.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import combinations, groupby, islice, product
from operator import mul
from operator import xor as xored
from typing import NamedTuple

from algolearn.ir.expressions import Constant, Term
from algolearn.synthesis.costs import LEAST_SUPPORT
from algolearn.synthesis.terms.building import op, plus
from algolearn.synthesis.words.bitwise import unmixed
from algolearn.synthesis.words.columns import WIDTHS, Column, Columns, xor_column
from algolearn.synthesis.words.spelling import (
    WORD,
    as_signed,
    c_remainder,
    in_steps,
    law_bits,
    masked,
    ones,
    rotated_by,
    shifted,
    weighted_sum,
    xor,
    xorshift,
)

# So many operands are tried in views, and as further terms of a sum.
_MOST_VIEWED = 8
_MOST_MATCHES = 12
_LONGEST_SUM = 6


class Congruence(NamedTuple):
    """The target is the weighted sum plus the offset, modulo `modulus`, or exactly if that is 0."""

    weights: list[int]
    offset: int
    modulus: int


def congruence(group: Sequence[Column], wanted: Sequence[int], least: int) -> Congruence | None:
    """One with a modulus of at least `least`. None too if the rows leave a weight open."""
    operands = [x.values for x in group]
    if not (basis := _hermite([[1] * len(wanted), *operands, wanted], least)):
        return None
    if solution := _solution(basis):
        return Congruence(solution[1:], solution[0], basis[-1][-1])
    # A generator with no offset has odd states only, and those leave an offset open.
    if (basis := _hermite([*operands, wanted], least)) and (solution := _solution(basis)):
        return Congruence(solution, 0, basis[-1][-1])
    return None


def _hermite(columns: Sequence[Sequence[int]], least: int) -> list[list[int]] | None:
    """A triangular basis of the rows' lattice, unless its last pivot falls below `least`."""
    basis = [[0] * len(columns) for _ in columns]
    for given in zip(*columns, strict=True):
        row = list(given)
        for k, pivot in enumerate(basis):
            a, b = pivot[k], row[k]
            if not b:
                continue
            if not a:
                basis[k] = row if b > 0 else [-x for x in row]
                break
            if b % a:
                divisor = math.gcd(a, b)
                a, b = a // divisor, b // divisor
                v = pow(b, -1, a)
                u = (1 - v * b) // a
                basis[k] = [u * x + v * y for x, y in zip(pivot, row, strict=True)]
            else:
                a, b = 1, b // a
            row = [a * y - b * x for x, y in zip(pivot, row, strict=True)]
        if 0 < basis[-1][-1] < least:
            return None
    return basis


def _solution(basis: list[list[int]]) -> list[int] | None:
    modulus = basis[-1][-1]
    weights: list[int] = []
    for k in reversed(range(len(basis) - 1)):
        pivot, *later, rest = basis[k][k:]
        rest -= sum(map(mul, later, weights))
        if not pivot or (not modulus and rest % pivot):
            return None
        if not modulus:
            weight = rest // pivot
        elif math.gcd(pivot, modulus) == 1:
            weight = rest * pow(pivot, -1, modulus) % modulus
        else:
            # Many weights fit an operand that is always even. Only a plain sum is taken on trust.
            weight = next((x for x in (1, -1) if (rest - x * pivot) % modulus == 0), 0)
            if not weight:
                return None
        weights.insert(0, weight)
    return [x - modulus if (x - modulus) ** 2 < modulus else x for x in weights]


def _wrappings(law: Congruence, group: Sequence[Column], target: Column) -> Iterator[Term]:
    """The ways in which programs bring a sum into the target's range."""
    terms, modulus = [x.term for x in group], law.modulus
    rows = list(dict.fromkeys(zip(target.values, *(x.values for x in group), strict=True)))
    if not all(_are_independent(rows[k::2]) for k in (0, 1)):
        return
    total = weighted_sum(law.weights, terms, law.offset)
    if not modulus:
        yield total
        return
    wraps = Counter(sum(map(mul, law.weights, row)) - wanted for wanted, *row in rows)
    width = modulus.bit_length() - 1
    # Any one wrong row would pass for a wrap, though hardly for that of a whole word.
    is_a_word = modulus == 1 << width and width in WIDTHS
    if not is_a_word and len(rows) - max(wraps.values()) < LEAST_SUPPORT:
        return
    if modulus == 1 << width:
        yield as_signed(total, width) if target.low < 0 else masked(total, ones(width))
    elif len(wraps) > 2 or len(group) > 1:
        yield op("modulo", total, Constant(modulus))
    if target.low < 0:
        yield c_remainder(total, Constant(modulus))
    elif target.high == modulus == ones(width + 1):
        # In a ones' complement sum, the carry is added back in.
        carried = op("add", masked(WORD, modulus), shifted(WORD, -width - 1))
        yield in_steps("end_around_carry", total, [carried])
    if target.low and target.high - target.low + 1 == modulus:
        # As in `(c - 97 + k) % 26 + 97`, or `(n - 1) % 26 + 65`.
        least = (law.offset - target.low + modulus // 2) % modulus - modulus // 2
        inner = weighted_sum(law.weights, terms, least if law.offset else -target.low)
        yield plus(op("modulo", inner, Constant(modulus)), target.low)


def _are_independent(rows: Sequence[Sequence[int]]) -> bool:
    """Whether these rows tell the operands apart. A weight that rests on one row fits any value."""
    operands = list(zip(*rows, strict=True))[1:]
    basis = _hermite([[1] * len(rows), *operands], 0) if rows else None
    return basis is not None and all(row[k] for k, row in enumerate(basis))


def _laws(group: Sequence[Column], target: Column, least: int) -> Iterator[Term]:
    if law := congruence(group, target.values, least):
        yield from _wrappings(law, group, target)


def modular_laws(columns: Columns) -> Iterator[Term]:
    target, first = columns.target, columns.operands[:_LONGEST_SUM]
    # C's remainder has either sign, so its values span twice the modulus.
    least = max(-target.low, target.high - max(target.low, 0), 2) + 1
    for _, groups in groupby((*columns.groups(), *([first] if len(first) > 3 else [])), len):
        # A digit and its code differ by an offset, which only one of them needs.
        yield from sorted(
            (x for group in groups for x in _laws(group, target, least)), key=law_bits
        )
    for x, y in combinations([*first, *first[-1:]], 2):
        for factor in dict.fromkeys([x, y]):
            term = op("multiply", x.term, factor.term)
            both = Column(term, list(map(mul, x.values, factor.values)))
            for more in ([], *([z] for z in first[:3])):
                yield from _laws([both, *more], target, least)
    if columns.width in WIDTHS[1:] and target.low >= 0:
        yield from _in_halves(columns)


def _in_halves(columns: Columns) -> Iterator[Term]:
    """Two sums that are kept in one word, as Adler's and Fletcher's are."""
    half = columns.width // 2

    def halves(x: Column) -> list[Column]:
        if x.width <= half:
            return [x]
        high = Column(shifted(x.term, -half), [y >> half for y in x.values])
        return [high, Column(masked(x.term, ones(half)), [y & ones(half) for y in x.values])]

    for group in combinations(columns.operands[:_LONGEST_SUM], 2):
        operands = [part for x in group for part in halves(x)]
        laws = [next(_laws(operands, x, x.high + 2 >> 1), None) for x in halves(columns.target)]
        if laws[0] and laws[1]:
            yield op("bit_or", shifted(laws[0], half), laws[1])


def _rotated_right(value: int, places: int, width: int) -> int:
    return (value >> places | value << width - places) & ones(width)


def _with_views(
    group: Sequence[Column], column: Column, places: int, width: int
) -> Iterator[list[Column]]:
    """The group, and a view whose lowest bit is this one of the column's."""
    if column.width == width:
        values = [_rotated_right(x, places, width) for x in column.unsigned.values]
        yield [Column(rotated_by(column.unsigned.term, -places, width), values), *group]
    for view in dict.fromkeys([column, column.unsigned]):
        high = Column(shifted(view.term, -places), [x >> places for x in view.values])
        yield [*group, high]
    if column in group:
        low = Column(masked(column.term, ones(places)), [x & ones(places) for x in column.values])
        yield [*(low if x is column else x for x in group), high]


class _Mixing(NamedTuple):
    """What is done to a sum to give the target. `lowest` is the plane of the sum's lowest bit."""

    lowest: int
    do: Callable[[Term], Term]
    undo: Callable[[int], int]


def _mixings(columns: Columns) -> Iterator[_Mixing]:
    width, planes = columns.width, columns.target.planes
    yield _Mixing(planes[0], lambda x: x, lambda x: x)
    for places in range(1, width):
        undo = partial(_rotated_right, places=places, width=width)
        yield _Mixing(planes[places], partial(rotated_by, places=places, width=width), undo)
        do = partial(in_steps, "xorshift", steps=[xorshift(-places, width)])
        undo = partial(unmixed, places=-places, width=width)
        yield _Mixing(reduce(xored, planes[::places]), do, undo)


def mixed_laws(columns: Columns) -> Iterator[Term]:
    """Sums modulo a power of two, of views of the operands, and mixed once more."""
    operands, every = columns.operands[:_MOST_VIEWED], ones(len(columns))

    def key(plane: int) -> int:
        """An odd offset turns a plane into its opposite."""
        return plane ^ every if plane & 1 else plane

    viewed: dict[int, list[tuple[Column, int] | None]] = defaultdict(list, {0: [None]})
    plain = {x.planes[0] for x in operands}
    # Some bits of a letter or a count fit its few values by chance.
    for column in (x for x in operands if x.width >= WIDTHS[0] and len(set(x.values)) > x.width):
        for places, plane in enumerate(column.planes):
            if key(plane) and plane not in plain:
                viewed[key(plane)].append((column, places))
    groups = [x for size in range(3) for x in combinations(operands, size)]
    lowest = [reduce(xored, (x.planes[0] for x in group), 0) for group in groups]
    matches = (
        (mixing, view, group)
        for mixing in _mixings(columns)
        if key(mixing.lowest)
        for group, plane in zip(groups, lowest, strict=True)
        for view in viewed.get(key(mixing.lowest ^ plane), ())
    )
    if columns.width < WIDTHS[0]:
        return
    for mixing, view, group in islice(matches, _MOST_MATCHES):
        sums = Column(WORD, list(map(mixing.undo, columns.target.unsigned.values)))
        laws: list[Term] = []
        for parts in _with_views(group, *view, columns.width) if view else [group]:
            laws += islice(_arrangements(columns, parts, sums), 1)
        # A rotation is a shift plus a multiple, so either may stand for the other.
        yield from (columns.wrapped(mixing.do(x)) for x in sorted(laws, key=law_bits))


def _arrangements(columns: Columns, parts: Sequence[Column], sums: Column) -> Iterator[Term]:
    """Each part is a term of the sum, or is xored with others, or with the whole."""
    width, mask = columns.width, ones(columns.width)
    chosen = [x for size in range(len(parts) + 1) for x in combinations(parts, size)]
    # A term with an even weight does not show in the lowest bit.
    unseen = [[], *([x] for x in columns.operands[:_MOST_VIEWED])]
    for more, together, outside in product(unseen, chosen, (False, True)):
        if len(together) == (0 if outside else 1):
            continue
        group = list(dict.fromkeys([*more, *(x for x in parts if x not in together)]))
        wanted = sums
        if outside:
            wanted = Column(WORD, [x & mask for x in xor_column(sums, *together).values])
        elif together:
            group.insert(0, xor_column(*together))
        law = congruence(group, wanted.values, 1 << width) if group else None
        if law and law.modulus in (0, 1 << width):
            for term in islice(_wrappings(law, group, wanted), 1):
                yield xor(term, *(x.term for x in together)) if outside else term
