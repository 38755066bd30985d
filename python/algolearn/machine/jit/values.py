"""Values in native code: their forms, the way from one to another, and checks of their shapes.

`cpp/machine/values.hpp` defines the bits of a value.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from algolearn import _machine
from algolearn.machine.jit.assembly import Assembly, may_alias
from algolearn.machine.jit.shapes import (
    BOOLEAN,
    CONTAINERS,
    NUMBERS,
    OBJECTS,
    RAW_LIST,
    REAL,
    SMALL,
    Shapes,
    headers,
    within,
)

_UNIT, _FALSE = 1 << 48, 2
_BIAS = _UNIT // 2
_LARGEST_NAN = -(1 << 51)
_LENGTHS = f", !range !{{i64 0, i64 {_machine.MAX_ARRAY_LENGTH + 1}}}"

FORM_TYPES = {"bits": "i64", "whole": "i64", "real": "double", "cells": "ptr", "length": "i64"}


class Value(NamedTuple):
    """The forms of a value that are at hand, each as an operand in LLVM's assembly."""

    shapes: Shapes
    bits: str = ""
    whole: str = ""  # Of an integer or a truth value.
    real: str = ""  # A number, as a float.
    cells: str = ""
    length: str = ""
    # Whether it is an integer that may yet turn out too large to be small.
    unchecked: bool = False


def integer(whole: str) -> Value:
    return Value(SMALL, whole=whole, unchecked=True)


def real(number: str) -> Value:
    return Value(REAL, real=number)


@dataclass(frozen=True, eq=False)
class Write:
    """A store that waits for the end of a region, and happens if its predicate holds.

    Two that look alike are still two, since another store to that place may come between them.
    """

    predicate: str
    value: str
    pointer: str
    area: str
    type: str


class Emitter(Assembly):
    """Assembly that can give up.

    It jumps to `escape` in a case that it does not handle, and to `failure` at a fault. With a
    `predicate`, the code may run in vain, and its writes wait for `finish_writes`.
    """

    def __init__(self, numbers: Iterator[int]) -> None:
        super().__init__(numbers)
        self.escape = self.failure = "leave"
        self.predicate = ""
        self.writes: list[Write] = []  # Those on the way to this point.
        self._waiting: list[Write] = []
        self._computed: dict[str, str] = {}

    def compute(self, instruction: str) -> str:
        """Nothing changes under a predicate, so there the same instruction gives the same name."""
        if not self.predicate:
            return super().compute(instruction)
        if instruction not in self._computed:
            self._computed[instruction] = super().compute(instruction)
        return self._computed[instruction]

    def guard(self, condition: str) -> None:
        self.require(condition, self.escape)

    def check(self, condition: str) -> None:
        self.require(condition, self.failure)

    def read(self, pointer: str, area: str, type: str = "i64", metadata: str = "") -> str:
        """A load from an object, which sees the writes that wait."""
        value = self.load(pointer, area, type, metadata)
        for write in self.writes:
            if write.type == type and may_alias(write.area, area):
                same = self.compare("eq", write.pointer, pointer, "ptr")
                hit = self.compute(f"and i1 {same}, {write.predicate}")
                value = self.select(hit, write.value, value, type)
        return value

    def write(self, value: str, pointer: str, area: str, type: str = "i64") -> None:
        if not self.predicate:
            return self.store(value, pointer, area, type)
        self._waiting.append(Write(self.predicate, value, pointer, area, type))
        self.writes = [*self.writes, self._waiting[-1]]

    def unite_writes(self, rivals: Sequence[Write]) -> None:
        """Let one write stand for these, which go to one place and of which exactly one happens."""
        self._waiting = [write for write in self._waiting if write not in rivals]
        self.writes = [write for write in self.writes if write not in rivals]
        first, *others = rivals
        value = first.value
        for rival in others:
            value = self.select(rival.predicate, rival.value, value, first.type)
        self.write(value, first.pointer, first.area, first.type)

    def finish_writes(self) -> None:
        waiting = self._waiting
        self.predicate, self.writes, self._waiting, self._computed = "", [], [], {}
        # Writes with one predicate all happen or all do not, so none need wait for another.
        for predicate, group in groupby(waiting, attrgetter("predicate")):
            writes = [(write, self.load(write.pointer, write.area, write.type)) for write in group]
            for write, old in writes:
                value = self.select(predicate, write.value, old, write.type)
                self.store(value, write.pointer, write.area, write.type)

    def truth(self, condition: str) -> Value:
        return Value(BOOLEAN, whole=self.compute(f"zext i1 {condition} to i64"))

    def fits(self, whole: str) -> str:
        return self._is_between(whole, -_BIAS, _BIAS)

    def checked(self, value: Value) -> Value:
        if value.unchecked:
            self.guard(self.fits(value.whole))
        return value._replace(unchecked=False)

    def bits(self, value: Value) -> str:
        if value.bits:
            return value.bits
        if value.shapes == SMALL:
            return self.compute(f"sub nsw i64 {self.checked(value).whole}, {_BIAS}")
        if value.shapes == BOOLEAN:
            return self.compute(f"add i64 {value.whole}, {_FALSE}")
        bits = self.compute(f"bitcast double {value.real} to i64")
        bits = self.compute(f"call i64 @llvm.umin.i64(i64 {bits}, i64 {_LARGEST_NAN})")
        return self.compute(f"add i64 {bits}, {_UNIT}")

    def whole(self, value: Value) -> str:
        if value.whole:
            return value.whole
        if value.shapes == BOOLEAN:
            return self.compute(f"sub i64 {value.bits}, {_FALSE}")
        exactly = "nsw " if value.shapes == SMALL else ""
        return self.compute(f"add {exactly}i64 {value.bits}, {_BIAS}")

    def real(self, value: Value) -> str:
        if value.real:
            return value.real
        if value.shapes != REAL:
            converted = self.compute(f"sitofp i64 {self.whole(value)} to double")
            if not value.shapes & REAL:
                return converted
        bits = self.compute(f"sub i64 {value.bits}, {_UNIT}")
        number = self.compute(f"bitcast i64 {bits} to double")
        if value.shapes == REAL:
            return number
        return self.select(self.is_small(value), converted, number, "double")

    def cells(self, value: Value) -> str:
        return value.cells or self.read(self.member(value, "cells"), "start", "ptr")

    def length(self, value: Value) -> str:
        return value.length or self.read(self.member(value, "length"), "length", metadata=_LENGTHS)

    def form(self, value: Value, name: str) -> str:
        ways = {
            "bits": self.bits,
            "whole": self.whole,
            "real": self.real,
            "cells": self.cells,
            "length": self.length,
        }
        return ways[name](value)

    def member(self, value: Value, name: str) -> str:
        pointer = self.compute(f"inttoptr i64 {value.bits} to ptr")
        return self.field(pointer, _machine.OBJECT_FIELDS[name])

    def flag(self, value: Value, name: str) -> str:
        return self.compare("ne", self.load(self.member(value, name), "header", "i8"), 0, "i8")

    def is_small(self, value: Value) -> str:
        if value.shapes == SMALL or not value.shapes & SMALL:
            return "true" if value.shapes == SMALL else "false"
        return self.compare("uge", value.bits, -_UNIT)

    def is_object(self, value: Value) -> str:
        if within(value.shapes, OBJECTS) or not value.shapes & OBJECTS:
            return "true" if value.shapes & OBJECTS else "false"
        return self._is_between(value.bits, _FALSE + 2, _UNIT)

    def is_raw(self, sequence: Value) -> str:
        if sequence.shapes == RAW_LIST or not sequence.shapes & RAW_LIST:
            return "true" if sequence.shapes == RAW_LIST else "false"
        return self.flag(sequence, "raw")

    def narrowed(self, value: Value, shapes: Shapes) -> Value:
        """The value, guarded to be of these shapes, for which `can_test` must hold."""
        if within(value.shapes, shapes):
            return value
        bits = self.bits(value)
        if shapes == BOOLEAN:
            self.guard(self._is_between(bits, _FALSE, _FALSE + 2))
        elif within(shapes, NUMBERS):
            low, high = _UNIT if shapes & REAL else -_UNIT, 0 if shapes & SMALL else -_UNIT
            self.guard(self._is_between(bits, low, high))
        else:
            value = value._replace(bits=bits)
            self.guard(self.is_object(value))
            header, found = self.load(self.member(value, "type"), "header", "i16"), "false"
            for wanted in headers(shapes):
                found = self.compute(f"or i1 {found}, {self.compare('eq', header, wanted, 'i16')}")
            self.guard(found)
        if not value.shapes & shapes:
            return Value(shapes, bits)  # The guard always fails.
        return value._replace(shapes=value.shapes & shapes, bits=bits)

    def _is_between(self, bits: str, low: int, high: int) -> str:
        return self.compare("ult", self.compute(f"sub i64 {bits}, {low}"), high - low)


def can_test(shapes: Shapes) -> bool:
    return shapes != 0 and any(within(shapes, x) for x in (BOOLEAN, NUMBERS, CONTAINERS))
