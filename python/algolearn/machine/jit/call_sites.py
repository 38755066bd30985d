"""One call of the library, as a fast path sees it."""

from algolearn.machine.jit.register_code import Op, SlotSet
from algolearn.machine.jit.shapes import OBJECTS, Shapes, within
from algolearn.machine.jit.slots import Slots
from algolearn.machine.jit.values import Value, can_test


class NoFastPath(Exception):
    """The operands have shapes that only the library handles."""


class CallSite:
    """`live` has the slots that outlast the call. Where `wraps`, an index may be negative."""

    def __init__(self, op: Op, slots: Slots, live: SlotSet, wraps: bool, recovers: bool) -> None:
        self.op, self.slots, self.out, self.live, self.wraps = op, slots, slots.out, live, wraps
        self.operands = op.operands if op.kind == "call" else [op.left.slot]
        self._recovers = recovers
        # Whether a guard may fail even in the cases that the profile shows.
        self.may_escape = False

    def value(self, position: int) -> Value:
        return self.slots.value(self.operands[position])

    def expected(self, position: int) -> Shapes:
        """The shapes that the operand has had, or else those that it may have."""
        possible = self.value(position).shapes
        return possible & self.op.seen.operands[position] or possible

    def take(self, position: int, allowed: Shapes, guess: Shapes = 0) -> Value:
        """The operand, guarded to be of the shapes that it has had, which must be allowed.

        If the profile shows none, it is guarded to be allowed, or to be as guessed if that may be.
        """
        return self._guarded(position, self.expected(position), allowed, guess)

    def take_container(self, position: int, allowed: Shapes, guess: Shapes = 0) -> Value:
        """The same for an operand that gives a fault unless it is an object."""
        expected = self.expected(position)
        if self._recovers:
            # Features often read a variable that has no value yet.
            self.out.check(self.out.is_object(self.value(position)))
            expected = expected & OBJECTS or allowed
        return self._guarded(position, expected, allowed, guess)

    def _guarded(self, position: int, expected: Shapes, allowed: Shapes, guess: Shapes) -> Value:
        value = self.value(position)
        if not self.op.seen.runs and not within(value.shapes, allowed):
            expected = expected & guess or expected & allowed
        if not can_test(expected) or not within(expected, allowed):
            raise NoFastPath
        value = self.out.narrowed(value, expected)
        self.slots.refine(self.operands[position], value)
        return value
