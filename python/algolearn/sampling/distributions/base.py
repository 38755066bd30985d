"""What every distribution can do, and those that work on values of any type."""

import hashlib
import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from algolearn import _machine
from algolearn.errors import InputError, LimitError
from algolearn.ir.types import INT, Type, fits, join, type_of
from algolearn.limits import MAX_ARRAY_LENGTH, MAX_CELLS, check_count
from algolearn.seeds import seed_or_fresh

Native: TypeAlias = _machine.Distribution
Size: TypeAlias = "int | Distribution"


class Distribution(ABC):
    """Random values. Each use draws anew, and a field may hold a distribution or a constant."""

    @property
    @abstractmethod
    def type(self) -> Type:
        """The type of its values."""

    @abstractmethod
    def native(self) -> Native:
        """The distribution for the machine."""

    @property
    def bounds(self) -> tuple[Any, Any]:
        """No number that it draws lies outside these two."""
        return -math.inf, math.inf

    @property
    def name(self) -> str:
        """What traces call this domain, unless a dict gives it a name."""
        return repr(self)

    def draw(self, count: int, seed: int | None = None) -> list[Any]:
        """A list of `count` values. With no `seed`, each call draws fresh ones."""
        key = np.random.SeedSequence(seed_or_fresh(seed)).generate_state(1, np.uint64)[0]
        try:
            with impossible_draws_as_errors(self.name):
                return self.native().draw(int(key), check_count(count, "count", 0))
        except _machine.Fault as fault:
            cause = _machine.CAUSES[fault.args[0]]
            if cause.endswith("_limit"):
                raise LimitError(f"{self} goes past the limit of {MAX_CELLS:,} cells") from None
            raise InputError(f"{self} sorts values that have no order") from None

    def __call__(self, rng: np.random.Generator) -> Any:
        """One value, so that a distribution also serves as a function of a generator."""
        return self.draw(1, int(rng.integers(2**63)))[0]

    def __add__(self, other: Size) -> "Distribution":
        return Arithmetic(self, "+", other)

    def __radd__(self, other: int) -> "Distribution":
        return Arithmetic(other, "+", self)

    def __sub__(self, other: Size) -> "Distribution":
        return Arithmetic(self, "-", other)

    def __rsub__(self, other: int) -> "Distribution":
        return Arithmetic(other, "-", self)

    def __mul__(self, other: Size) -> "Distribution":
        return Arithmetic(self, "*", other)

    def __rmul__(self, other: int) -> "Distribution":
        return Arithmetic(other, "*", self)

    def __floordiv__(self, other: Size) -> "Distribution":
        return Arithmetic(self, "//", other)

    def __neg__(self) -> "Distribution":
        return Arithmetic(0, "-", self)

    def __repr__(self) -> str:
        shown = [
            f"{field.name}={value!r}" if field.kw_only else repr(value)
            for field in fields(self)  # type: ignore[arg-type]
            for value in [getattr(self, field.name)]
            if not field.kw_only or value != field.default
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    def __post_init__(self) -> None:
        self.check()
        named: dict[str, Shared] = {}
        for part in self.walk():
            if isinstance(part, Shared) and repr(named.setdefault(part.label, part)) != repr(part):
                raise InputError(f"{named[part.label]} and {part} need different names")

    @abstractmethod
    def check(self) -> None:
        """Refuse fields that make no sense."""

    def parts(self) -> list[Any]:
        return list(vars(self).values())

    def walk(self) -> Iterator["Distribution"]:
        """Itself, and every distribution within it."""
        yield self
        for part in self.parts():
            if isinstance(part, Distribution):
                yield from part.walk()


@dataclass(frozen=True, repr=False)
class Constant(Distribution):
    """A fresh copy of one value."""

    value: Any

    def check(self) -> None:
        type_of(self.value)

    @property
    def type(self) -> Type:
        return type_of(self.value)

    @property
    def bounds(self) -> tuple[Any, Any]:
        number = self.value.item() if isinstance(self.value, np.generic) else self.value
        return (number, number) if isinstance(number, Real) else super().bounds

    def native(self) -> Native:
        return Native.constant(self.value)


def distribution(value: Any) -> Distribution:
    return value if isinstance(value, Distribution) else Constant(value)


def native(value: Any) -> Native:
    return distribution(value).native()


def integer_bounds(value: Any, what: str) -> tuple[int, int]:
    """The bounds of an integer or of a distribution of integers. Anything else is refused."""
    if distribution(value).type != INT:
        raise InputError(
            f"{what} must be an integer in the signed 64-bit range, or a distribution of such, "
            f"not {value!r}"
        )
    return distribution(value).bounds


def check_size(value: Any, what: str, limit: int = MAX_ARRAY_LENGTH) -> None:
    """Whether a size such as n - m goes below 0 shows only when it is drawn."""
    least, most = integer_bounds(value, what)
    if most < 0 or (least < 0 and not is_dependent(value)):
        raise InputError(f"{what} must not be negative, but it is {value!r}")
    if most > limit:
        raise LimitError(f"{what} may be {most:,}; the limit is {limit:,}")


def is_dependent(value: Any) -> bool:
    """Whether it shares a value, which may keep it well within its bounds."""
    return any(isinstance(part, Shared) for part in distribution(value).walk())


@contextmanager
def impossible_draws_as_errors(domain: object) -> Iterator[None]:
    try:
        yield
    except _machine.ImpossibleDraw as problem:
        raise InputError(f"domain {domain!r} cannot be drawn: {problem}") from None


@dataclass(frozen=True, repr=False)
class Shared(Distribution):
    """One value for each input, however often it is used there. Each use gets an equal copy."""

    label: str
    values: Any

    def check(self) -> None:
        if not isinstance(self.label, str):
            raise InputError('a shared value needs a name first, as in Shared("n", Integers(1, 9))')
        distribution(self.values)

    @property
    def type(self) -> Type:
        return distribution(self.values).type

    @property
    def bounds(self) -> tuple[Any, Any]:
        return distribution(self.values).bounds

    def native(self) -> Native:
        stream = int.from_bytes(hashlib.sha256(self.label.encode()).digest()[:8])
        return Native.shared(stream, native(self.values))


@dataclass(frozen=True, repr=False, init=False)
class Variadic(Distribution):
    """A distribution that takes any number of others."""

    values: tuple[Any, ...]

    def __init__(self, *values: Any) -> None:
        object.__setattr__(self, "values", values)
        self.__post_init__()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.values))})"

    def check(self) -> None:
        self.parts()

    def parts(self) -> list[Distribution]:
        return list(map(distribution, self.values))


class Choices(Variadic):
    """One of these constants or distributions, each as likely as the others."""

    def check(self) -> None:
        if not self.parts():
            raise InputError("Choices needs something to choose from")

    @property
    def type(self) -> Type:
        return join(option.type for option in self.parts())

    @property
    def bounds(self) -> tuple[Any, Any]:
        lows, highs = zip(*(option.bounds for option in self.parts()), strict=True)
        return min(lows), max(highs)

    def native(self) -> Native:
        return Native.choices([option.native() for option in self.parts()])


_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "//": operator.floordiv}


@dataclass(frozen=True, repr=False)
class Arithmetic(Distribution):
    """What an operator makes of two integers, as in `n - 1`."""

    left: Size
    symbol: str
    right: Size

    def __repr__(self) -> str:
        sides = (self.left, self.right)
        return f" {self.symbol} ".join(
            f"({side})" if isinstance(side, Arithmetic) else repr(side) for side in sides
        )

    def check(self) -> None:
        integer_bounds(self.left, f"each side of {self.symbol}")
        least, _ = integer_bounds(self.right, f"each side of {self.symbol}")
        if self.symbol == "//" and least < 1:
            raise InputError(f"the divisor of {self} must be positive")
        if not all(map(fits, self.bounds)):
            raise LimitError(f"{self} may not fit in 64 bits")

    @property
    def type(self) -> Type:
        return INT

    @property
    def bounds(self) -> tuple[int, int]:
        left, right = distribution(self.left).bounds, distribution(self.right).bounds
        corners = [_OPERATORS[self.symbol](a, b) for a in left for b in right]
        return min(corners), max(corners)

    def native(self) -> Native:
        return Native.arithmetic(self.symbol[0], native(self.left), native(self.right))
