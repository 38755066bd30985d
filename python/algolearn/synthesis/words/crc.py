"""Solves for the step of a CRC, or of any shift register that feeds back through a polynomial.

Taken as polynomials over GF(2), a step that reads k bits gives the remainder of
`register * X**k + data * X**width` by the CRC's polynomial. So that polynomial divides this sum
plus the result, on every row, and is the greatest common divisor of those. A reflected CRC is the
same with its bits in reverse order.
"""

from collections.abc import Iterator, Sequence
from itertools import permutations, product

from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.synthesis.terms.building import ZERO, op, replaced
from algolearn.synthesis.words.columns import Column, Columns
from algolearn.synthesis.words.spelling import WORD, Helper, masked, ones, shifted, xor

_BITS_IN_A_STEP = (1, 2, 4, 8, 16, 24, 32, 64)
# A register of one bit is a parity.
_NARROWEST = 2
# Two more rows share a further factor about half of the time.
_ROWS = 48


def crc_laws(columns: Columns, group: Sequence[Column]) -> Iterator[Term]:
    if len(group) > 2 or columns.width < _NARROWEST:
        return
    nothing = Column(ZERO, [0] * len(columns))
    for register, data in permutations([*group, nothing][:2]):
        width = max(register.width, columns.width)
        counts = dict.fromkeys([*_BITS_IN_A_STEP, width])
        for count, reflected, late in product(counts, (True, False), (False, True)):
            for fed in _fed(data, count):
                if late and (fed is nothing or count > width):
                    continue
                crc = _Step(register, fed, width, count, reflected, late)
                if polynomial := crc.polynomial(columns.target.unsigned):
                    yield from crc.terms(columns, polynomial)


def _fed(data: Column, count: int) -> Iterator[Column]:
    """A step that reads one bit takes it from either end of the data."""
    if data.width <= count:
        yield data
    elif count == 1:
        for place in (0, data.width - 1):
            bit = masked(shifted(data.term, -place), 1)
            yield Column(bit, [x >> place & 1 for x in data.values])


def _reversed(value: int, width: int) -> int:
    return int(f"{value:0{width}b}"[::-1], 2)


def _gcd(a: int, b: int) -> int:
    while b:
        while (excess := a.bit_length() - b.bit_length()) >= 0:
            a ^= b << excess
        a, b = b, a
    return a


class _Step:
    """With `late`, the data is shifted into the register's other end, as in long division."""

    def __init__(
        self, register: Column, data: Column, width: int, count: int, reflected: bool, late: bool
    ) -> None:
        self.register, self.data, self.width, self.count = register, data, width, count
        self.reflected, self.late = reflected, late

    def polynomial(self, target: Column) -> int | None:
        """Without its highest term. Rows are taken less the first, so a final xor cancels."""
        width, count, divisor = self.width, self.count, 0
        for row in range(1, min(len(target.values), _ROWS)):
            old, data, new = (
                x.values[row] ^ x.values[0] for x in (self.register, self.data, target)
            )
            if self.reflected:
                old, data, new = (
                    _reversed(old, width),
                    _reversed(data, count),
                    _reversed(new, width),
                )
            divisor = _gcd(old << count ^ data << (0 if self.late else width) ^ new, divisor)
            if 0 < divisor < 1 << width:
                return None
        polynomial = divisor ^ 1 << width
        # With no other term it is a shift, and with just a 1 a rotation.
        is_plain = polynomial == 0 or (polynomial == 1 and count < width)
        return None if divisor >> width != 1 or is_plain else polynomial

    def terms(self, columns: Columns, polynomial: int) -> Iterator[Term]:
        register, every = self.register.term, Constant(ones(self.width))
        plain = self._term(register, polynomial)
        rest = columns.on_the_first_row(plain) ^ columns.target.unsigned.values[0]
        if rest:
            yield columns.wrapped(xor(self._term(xor(register, every), polynomial), every))
        yield columns.wrapped(xor(plain, Constant(rest)))

    def _stepped(self, step: Term, start: Term) -> Term:
        if self.count == 1 and isinstance(start, Variable):
            return replaced(step, {WORD: start})
        return Helper("crc_step", ((step, self.count),))(start)

    def _term(self, register: Term, polynomial: int) -> Term:
        width, count, data = self.width, self.count, self.data.term
        early, late = (ZERO, data) if self.late else (data, ZERO)
        if self.reflected:
            moved = shifted(WORD, -1)
            fed_back = xor(moved, Constant(_reversed(polynomial, width)))
            step = op("choose", masked(WORD, 1), fed_back, moved)
            stepped = self._stepped(step, xor(register, early))
            return xor(stepped, _shifted(late, width - count))
        # A register that is narrower than the data stands at the left of as wide a word.
        spare = max(count - width, 0) if early != ZERO else 0
        width += spare
        moved = shifted(WORD, 1)
        fed_back = masked(xor(moved, Constant(polynomial << spare)), ones(width))
        step = op("choose", masked(WORD, 1 << width - 1), fed_back, moved)
        start = xor(_shifted(register, spare), _shifted(early, width - count))
        return xor(shifted(self._stepped(step, start), -spare), late)


def _shifted(term: Term, places: int) -> Term:
    return term if term == ZERO else shifted(term, places)
