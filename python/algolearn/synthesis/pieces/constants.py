"""Prices a constant, and picks the simplest of those that a log allows.

People write 400 sooner than 399, 5/9 sooner than 0.5556, and 3.3/1023 sooner than 0.0032258. So a
number costs the bits of its significant digits, in the cheapest way of writing it.
"""

import math
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from itertools import count

# Seconds in an hour, and the full scales of converters.
_SCALES = (3600, 255, 256, 1023, 1024, 4095, 4096, 32767, 32768, 65535)
# What it takes to name one of those, or another power of two.
_SCALE_BITS = 8.0
# With a fifth more than its length, a code for whole numbers also says where it ends.
_BITS_PER_BIT = 1.2
_MOST_PLACES = 18


def exactly(value: float) -> Fraction:
    """The number that a float is printed as."""
    return Fraction(value) if isinstance(value, int) else Fraction(repr(float(value)))


def plain(value: Fraction) -> int | float:
    return int(value) if value.denominator == 1 else float(value)


def places(value: Fraction) -> int | None:
    """How many decimals write it exactly, if any number of them does."""
    return _places(value.denominator)


def printed_places(value: float) -> int:
    """The decimals of a number as it is printed: 7 for 1.5e-06, 1 for 2.0 and 0 for 2."""
    return max(0, -int(Decimal(str(value)).as_tuple().exponent))


def _places(denominator: int) -> int | None:
    if 10**_MOST_PLACES % denominator:
        return None
    return next(k for k in count() if 10**k % denominator == 0)


def _decimal_bits(above: int, below: int) -> float:
    """Of a quotient, if it has few enough decimals."""
    common = math.gcd(above, below)
    if (shift := _places(below // common)) is None:
        return math.inf
    whole = above * 10**shift // below
    text = str(whole).rstrip("0") or "0"
    is_binary = not shift and 0 in (whole & (whole - 1), whole & (whole + 1))
    # A last digit of 5 only halves the step of the digit before it.
    bits = 1 + _BITS_PER_BIT * math.log2(1 + int(text) / (2.5 if text[-1] == "5" else 1))
    bits += math.log2(1 + shift + len(str(whole)) - len(text))
    return min(bits, _SCALE_BITS) if is_binary or whole in _SCALES else bits


@lru_cache(maxsize=1 << 14)
def _spelling(above: int, below: int) -> tuple[float, int, int]:
    """The bits of a positive quotient, and the decimal to divide by, itself as a quotient."""
    decimal = _decimal_bits(above, below)
    ways = [(decimal, 1, 1)]
    if below > 1:
        scales = ((x, 1) for x in _SCALES if math.gcd(x, below) > 10)
        for x, y in ((below, 1), (below, above), *scales):
            rest = 0 if above * x == below * y else _decimal_bits(above * x, below * y)
            ways.append((1 + rest + _decimal_bits(x, y) + 2 * (y > 1), x, y))
    bits, x, y = min(ways, key=lambda way: way[0])
    # 0.75 reads better than 3 / 4, and costs about the same.
    return (bits, 1, 1) if decimal < bits + 3 and above * x != below * y else (bits, x, y)


def number_bits(value: Fraction) -> float:
    return _spelling(abs(value.numerator), value.denominator)[0]


def as_ratio(value: Fraction) -> tuple[Fraction, Fraction]:
    """The two decimals whose quotient is the cheapest way to write it."""
    below = Fraction(*_spelling(abs(value.numerator), value.denominator)[1:])
    return value * below, below


def roundest(low: float, high: float) -> Fraction:
    """The decimal from `low` to `high` that has the fewest digits."""
    if low <= 0 <= high:
        return Fraction(0)
    if high < 0:
        return -roundest(-high, -low)
    top = math.floor(math.log10(high))
    for power in range(top, top - 15, -1):
        for digit in (10, 5, 1):
            step = digit * 10.0**power
            # The margin keeps an end that is itself round from being lost to the division.
            first, last = math.ceil(low / step * (1 - 4e-16)), math.floor(high / step * (1 + 4e-16))
            if first <= last:
                return Fraction(
                    (first + last) // 2 * digit * 10 ** max(power, 0), 10 ** max(-power, 0)
                )
    return exactly((low + high) / 2)


def simplest(low: float, high: float) -> Fraction:
    """The number from `low` to `high` that costs least."""
    if high < 0:
        return -simplest(-high, -low)
    best = roundest(low, high)
    if not best:
        return best
    ways = [best, _least_denominator(low, high), 1 / roundest(1 / high, 1 / low)]
    if number_bits(best) > _SCALE_BITS:
        size = Fraction(10) ** math.floor(math.log10(high))
        ways.append(_least_denominator(low / size, high / size) * size)
        ways += (roundest(low * x, high * x) / x for x in _SCALES)
    # Among so many ways to write a long number, one is a little shorter by chance.
    luck = math.log2(len(ways)) if number_bits(best) > 2 * _SCALE_BITS else 0
    return min(ways, key=lambda x: number_bits(x) + luck * (x != best))


def simplest_beside(divisor: int, low: float, high: float) -> Fraction:
    """The simplest, where a divisor is paid for already."""
    alone, above = simplest(low, high), roundest(low * divisor, high * divisor)
    is_shared = above.denominator == 1 and number_bits(above) < number_bits(alone) - 1
    return above / divisor if is_shared else alone


def usual_phases(divisor: int) -> tuple[int, int, int]:
    """What is added before a floor division to round down, to the nearest, and up."""
    return 0, divisor // 2, divisor - 1


def joint_bits(values: Sequence[Fraction]) -> float:
    """What some numbers cost, each by itself or over one divisor."""
    divisor = Fraction(math.lcm(*(x.denominator for x in values)))
    shared = number_bits(divisor) + sum(number_bits(x * divisor) for x in values)
    return min(shared, sum(map(number_bits, values)))


def is_as_good_as_any(low: float, high: float) -> bool:
    """Whether any interval this wide would hold about as simple a number as this one does."""
    digits = math.log2(1 + abs(low + high) / 2 / max(high - low, math.ulp(high)))
    return number_bits(simplest(low, high)) > _BITS_PER_BIT * digits - 2


def _least_denominator(low: float, high: float, depth: int = 20) -> Fraction:
    """By continued fractions, for positive numbers."""
    whole = math.ceil(low)
    if whole <= high or not depth:
        return Fraction(whole)
    whole -= 1
    return whole + 1 / _least_denominator(1 / (high - whole), 1 / (low - whole), depth - 1)
