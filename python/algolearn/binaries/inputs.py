"""Draws a function's inputs from its signature: ordinary ones, large ones and extreme ones."""

import math
import random
import string
from collections.abc import Callable, Iterator
from typing import Any

from algolearn.binaries.signature import ASCII, Arguments, NumberType, Parameter, Signature

_Draw = Callable[[NumberType], Any]
_RANGES = ((0, 3), (0, 9), (0, 9), (1, 20), (-20, 20), (0, 100), (0, 1000), (-1000, 1000))
_ALPHABETS = [
    x.encode()
    for x in (
        "ab",
        "abc  ",
        string.ascii_lowercase,
        string.ascii_letters + " " * 10,
        string.digits,
        string.digits * 3 + "+- \t.x",
        string.hexdigits,
        "()[]{}",
        string.printable,
        "".join(map(chr, range(1, ASCII + 1))),
    )
]
# So many numbers around zero are all tried on a function of one integer.
_SWEPT = 300


class InputDrawer:
    def __init__(self, signature: Signature, seed: int) -> None:
        self._signature, self._sizes = signature, signature.sizes
        self.rng = random.Random(seed)

    def ordinary(self, size: int, bounds: tuple[int, int] | None = None) -> Arguments:
        """With up to `size` items in each array, and small numbers.

        Those without a sign may be words, of which every bit matters, so they are often wide.
        """
        rng = self.rng
        shared = bounds or rng.choice(_RANGES)
        has_words = not bounds and rng.random() < 0.5

        def drawer() -> _Draw:
            low, high = bounds or (shared if rng.random() < 0.6 else rng.choice(_RANGES))
            is_whole = rng.random() < 0.15
            return lambda kind: (
                self._wide(kind, 64, True, 1)
                if has_words and not kind.signed
                else self._between(kind, low, high, is_whole)
            )

        return self._drawn(lambda: rng.randint(0, size), drawer)

    def large(self, least: int, size: int) -> Arguments:
        """With `least` to `size` items, and numbers that may be far larger."""
        rng = self.rng

        def drawer() -> _Draw:
            high = size * rng.choice((1, 1, 10, 1000))
            low = rng.choice((0, 0, -high))
            # Long stretches of one value do not come by chance.
            if rng.random() < 0.2:
                high = (low := rng.randint(0, 9)) + rng.randint(0, 1)
            return lambda kind: self._between(kind, low, high)

        return self._drawn(lambda: rng.randint(least, size), drawer)

    def extreme(self, size: int, bits: int = 64) -> Arguments:
        """With numbers of any width up to `bits`, and those at the ends of their types."""
        rng = self.rng

        def drawer() -> _Draw:
            share, spread = rng.choice((0, 0.3, 1, 1)), rng.choice((0, 0.3, 1))
            sign = rng.choice((1, 1, 0))
            return lambda kind: (
                self._wide(kind, bits, rng.random() < spread, sign or rng.choice((1, -1)))
                if rng.random() < share
                else self._between(kind, -9 * (1 - sign), 40)
            )

        return self._drawn(lambda: rng.randint(0, size), drawer)

    def swept(self) -> Iterator[Arguments]:
        """For a function of one integer, every small value and those beside the round ones."""
        first, *others = self._signature.parameters
        if not (others or first.is_pointer or first.type.real):
            rounds = [*(2**k for k in range(65)), *(10**k for k in range(20))]
            near = (sign * x + step for x in rounds for sign in (1, -1) for step in (-1, 0, 1))
            for x in dict.fromkeys([*sorted(range(-_SWEPT, _SWEPT), key=abs), *near]):
                if first.type.holds(x):
                    yield self._signature.conformed((x,))

    def values(self, parameter: Parameter, start: Any) -> list[Any]:
        """To try in place of one of its numbers: all if it is a byte, else near ones and others."""
        kind, rng = parameter.type, self.rng
        if kind.size == 1:
            return list(range(kind.bounds[0], 1 + (ASCII if parameter.is_text else kind.bounds[1])))
        others = [self._between(kind, *rng.choice(_RANGES)) for _ in range(12)]
        steps = [*range(-6, 7), *(rng.randint(-(4**k), 4**k) for k in range(2, 10))]
        return [*(start + x for x in steps), *others]

    def near(self, arguments: Arguments) -> Arguments:
        """With some of its parts drawn anew."""
        rng = self.rng
        other, share = self.ordinary(max(size_of(arguments), 2)), rng.choice((0.15, 0.3, 0.6))

        def mixed(old: Any, new: Any) -> Any:
            if isinstance(old, list):
                pool = new if new and rng.random() < 0.7 else old
                items = [mixed(x, rng.choice(pool)) for x in old]
                at = rng.randint(0, len(items))
                extra = rng.choices(pool, k=rng.randint(0, 2)) if pool else []
                return items[:at] + extra + items[at + 1 :] if rng.random() < share else items
            return (
                rng.choice((new, new, old + 1, old - 1, old + new)) if rng.random() < share else old
            )

        made = list(map(mixed, arguments, other))
        for k, parameter in enumerate(self._signature.parameters):
            if parameter.name in self._sizes:
                made[k] = min(made[k], arguments[k] + 2)
        return self._signature.conformed(made)

    def grown(self, arguments: Arguments, size: int) -> Arguments:
        """With up to `size` items in each array, drawn from its own, so it often stays valid."""
        made, length = list(arguments), self.rng.randint(size // 8, size)
        for k, parameter in enumerate(self._signature.parameters):
            if parameter.name in self._sizes:
                made[k] = length if len(self._sizes) < 2 else 1 + math.isqrt(length)
            elif parameter.is_pointer and (items := made[k][: len(made[k]) - parameter.is_text]):
                made[k] = self.rng.choices(items, k=length)
        return self._signature.conformed(made)

    def _between(self, kind: NumberType, low: int, high: int, is_whole: bool = False) -> Any:
        rng = self.rng
        if kind.real and not is_whole:
            return rng.uniform(low, high)
        if kind.is_bool:
            return rng.random() < 0.5
        if not kind.real and high > kind.bounds[1]:
            low, high = max(low, kind.bounds[0]), kind.bounds[1]
        return rng.randint(low if kind.signed else max(low, 0), high)

    def _wide(self, kind: NumberType, bits: int, is_any: bool, sign: int) -> Any:
        rng = self.rng
        if kind.real:
            return sign * rng.random() * 10.0 ** rng.randint(-bits // 4, bits // 4)
        bits = min(bits, kind.bounds[1].bit_length())
        sign = sign if kind.signed else 1
        if is_any:
            return sign * rng.getrandbits(rng.choice((bits, rng.randint(1, bits))))
        edge = 1 << rng.choice((bits, bits, max(bits - 1, 0), rng.randint(0, bits)))
        return sign * min(edge + rng.choice((-2, -1, -1, 0, 0, 1)), 1 << bits)

    def _drawn(self, length: Callable[[], int], drawer: Callable[[], _Draw]) -> Arguments:
        rng, signature = self.rng, self._signature
        alphabet = rng.choice(_ALPHABETS)
        if rng.random() < 0.1:
            alphabet = bytes(rng.sample(alphabet, rng.randint(1, 2)))
        # An array of two dimensions has about as many items as one of one.
        flat = all(len(x.dimensions) < 2 for x in signature.parameters) and len(self._sizes) < 2
        values: list[Any] = []
        for parameter in signature.parameters:
            if parameter.is_text:
                values.append([*rng.choices(alphabet, k=length()), 0])
            elif parameter.name in self._sizes:
                size = length()
                values.append(size if flat else min(size, 2 + 2 * math.isqrt(size)))
            else:
                values.append([] if parameter.is_pointer else drawer()(parameter.type))
        for k, parameter in enumerate(signature.parameters):
            if parameter.dimensions:
                count, draw = signature.length(parameter, values), drawer()
                values[k] = [draw(parameter.type) for _ in range(count)]
                if parameter.type.is_char and rng.random() < 0.7:
                    values[k] = rng.choices(alphabet, k=count)
                if rng.random() < 0.2:
                    values[k].sort(reverse=rng.random() < 0.3)
        self._relate(values)
        return signature.conformed(values)

    def _relate(self, values: list[Any]) -> None:
        """A number is often an item of an array or a position in it, and a text part of another."""
        rng = self.rng
        pairs: list[tuple[Parameter, Any]] = list(
            zip(self._signature.parameters, values, strict=True)
        )
        arrays = [x for parameter, x in pairs if parameter.is_pointer and x]
        for k, (parameter, value) in enumerate(pairs):
            others = [x for x in arrays if x is not value]
            if not others or parameter.name in self._sizes:
                continue
            array, choice = rng.choice(others), rng.random()
            if parameter.is_pointer and choice < 0.3:
                start = rng.choice((0, rng.randrange(len(array))))
                values[k] = array[start : rng.choice((None, start + rng.randint(1, 4)))]
            elif not parameter.is_pointer and choice < 0.7:
                is_item = choice < 0.3 or parameter.type.is_char
                values[k] = rng.choice(array) if is_item else rng.randrange(len(array))


def size_of(arguments: Arguments) -> int:
    return max((len(x) for x in arguments if isinstance(x, list)), default=0)


def magnitude_of(arguments: Arguments) -> Any:
    numbers = (y for x in arguments for y in (x if isinstance(x, list) else [x]))
    return max(map(abs, numbers), default=0)
