"""Types say which values a variable may hold. Kinds say how a register stores them.

A type is a union of Python's types, such as `int | None`, with the types of what its containers
hold. A kind is coarser: it only tells the machine whether it can store the value without a tag.
"""

import reprlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import zip_longest
from typing import Any

from algolearn import _machine
from algolearn.errors import InputError, LimitError
from algolearn.limits import MAX_ARRAY_LENGTH, MAX_CELLS, MAX_NESTING

# A plain integer, a plain truth value, a list of plain integers, and any value at all.
INTEGER, BOOLEAN, ARRAY, VALUE = "i", "b", "a", "v"
KINDS = (INTEGER, BOOLEAN, ARRAY, VALUE)

NUMBERS = frozenset({"bool", "int", "float"})
# An integer that is no signed word. Traces cannot show one, so it is none of the `NUMBERS`.
WIDE = "wide int"
CONTAINERS = frozenset({"list", "tuple", "deque", "dict", "set"})
# The containers that an operator such as += changes in place.
CHANGED_IN_PLACE = frozenset({"list", "deque", "set"})


def fits(value: int) -> bool:
    """Whether this integer is a signed word of 64 bits."""
    return -(2**63) <= value < 2**63


@dataclass(frozen=True)
class Type:
    """A union of Python's types, by their names in `_machine.TYPES`. With none, it is unknown.

    `items` is the type of what the containers among them hold, which for a dict is its values. The
    items of a short tuple are in `fields` instead, by position.
    """

    names: frozenset[str] = frozenset()
    items: "Type | None" = None
    keys: "Type | None" = None
    fields: tuple["Type", ...] = ()

    @classmethod
    def of(cls, *names: str, items: "Type | None" = None, keys: "Type | None" = None) -> "Type":
        return cls(frozenset(names), items, keys)

    @classmethod
    def from_summary(cls, summary: Any) -> "Type":
        """The type that the native packer has noted."""
        mask, items, keys, fields = summary
        return cls(
            frozenset(name for bit, name in enumerate(_machine.TYPES) if mask >> bit & 1),
            cls.from_summary(items[0]) if items else None,
            cls.from_summary(keys[0]) if keys else None,
            tuple(map(cls.from_summary, fields)),
        )

    def __or__(self, other: "Type") -> "Type":
        pairs = zip_longest(self.fields, other.fields, fillvalue=UNKNOWN)
        return Type(
            self.names | other.names,
            _either(self.items, other.items),
            _either(self.keys, other.keys),
            tuple(ours | theirs for ours, theirs in pairs),
        )

    def covers(self, other: "Type") -> bool:
        """Whether every value of the other type is one of this type."""
        return self | other == self

    @property
    def depth(self) -> int:
        """How many containers lie within one another."""
        if not self.names & CONTAINERS:
            return 0
        return 1 + max((part.depth for part in (self.items, *self.fields) if part), default=0)

    def __str__(self) -> str:
        return " | ".join(map(self._spelled, sorted(self.names))) or "?"

    def _spelled(self, name: str) -> str:
        if name not in CONTAINERS:
            return "None" if name == "none" else name
        if name == "tuple" and self.fields:
            return f"tuple[{', '.join(map(str, self.fields))}]"
        keys = f"{self.keys or UNKNOWN}, " if name == "dict" else ""
        return f"{name}[{keys}{self.items or UNKNOWN}]"


UNKNOWN, INT = Type(), Type.of("int")
Signature = tuple[Type, ...]


def _either(first: Type | None, second: Type | None) -> Type | None:
    return first | second if first and second else first or second


def join(types: Iterable[Type]) -> Type:
    return reduce(Type.__or__, types, UNKNOWN)


def pack(inputs: _machine.InputList, values: Iterable[object]) -> None:
    """Add one run's values to the list, or say which of them the machine cannot hold."""
    try:
        inputs.add(list(values))
    except TypeError as error:
        culprit = error.args[0]
        if type(culprit) is int:
            raise InputError(f"{reprlib.repr(culprit)} is not a 64-bit integer") from None
        if type(culprit) in (list, tuple, dict):
            problem = f"containers hold themselves, or nest more than {MAX_NESTING} deep"
            raise InputError(problem) from None
        raise InputError(
            f"{reprlib.repr(culprit)} is a {type(culprit).__name__}, but values must be numbers, "
            "strings, None, or lists, tuples, deques, dicts and sets of these"
        ) from None
    except _machine.Fault:
        raise LimitError(
            f"a value has too many cells; the limit is {MAX_ARRAY_LENGTH:,} for one container, and "
            f"{MAX_CELLS:,} in all"
        ) from None


def type_of(value: object) -> Type:
    inputs = _machine.InputList(1)
    pack(inputs, [value])
    return Type.from_summary(inputs.types()[0])
