"""Translates an op that the library defines: a fast path, a call of the library, or both."""

from algolearn import _machine
from algolearn.ir.library import LIBRARY, MUTATES
from algolearn.machine.jit.assembly import NEARLY_ALWAYS
from algolearn.machine.jit.call_sites import CallSite, NoFastPath
from algolearn.machine.jit.number_paths import NUMBER_PATHS
from algolearn.machine.jit.register_code import Op, SlotSet
from algolearn.machine.jit.sequence_paths import SEQUENCE_PATHS
from algolearn.machine.jit.shapes import (
    ANY,
    BOOLEAN,
    GROWABLE,
    LARGE,
    NONE,
    NUMBERS,
    RAW_LIST,
    REAL,
    SMALL,
    STRING,
    Shapes,
    within,
)
from algolearn.machine.jit.slots import Slots
from algolearn.machine.jit.values import Value

_PATHS = NUMBER_PATHS | SEQUENCE_PATHS
_RESULTS = {"i": SMALL | LARGE, "b": BOOLEAN, "f": REAL, "s": STRING, "n": NONE, "x": NONE}
_OWN_RESULTS = {"box": SMALL | LARGE, "item": ANY, "to_list": RAW_LIST}
# They change a container, but no sequence's length.
_KEEP_EXTENTS = {"store_cell", "load_or_add", ".add", ".discard", ".setdefault", ".update"}


class NeedsBranch(Exception):
    """The op is too costly to run in vain."""


class CallTranslator:
    """`live` has the slots that outlast the op. If it is `cautious`, no operand causes a miss."""

    def __init__(self, op: Op, slots: Slots, live: SlotSet, cautious: bool, recovers: bool) -> None:
        self._op, self._slots, self._out = op, slots, slots.out
        self._live, self._recovers = live & ~op.writes, recovers
        self._cautious = cautious or not op.seen.runs

    def translate(self) -> None:
        op, out = self._op, self._out
        try:
            # A large integer has to be made.
            value = self._attempt(falls_back=self._cautious or bool(op.seen.result & LARGE))
        except NoFastPath:
            if out.predicate:
                raise NeedsBranch from None
            value = self._call_library()
            self._forget()
        seen = op.seen.result & value.shapes
        if seen and not self._cautious and (within(seen, NUMBERS) or seen == BOOLEAN):
            value = out.narrowed(value, seen)
        self._slots.assign_value(op.result, value)

    def _attempt(self, falls_back: bool) -> Value:
        op, slots, out = self._op, self._slots, self._out
        if op.function not in _PATHS:
            raise NoFastPath
        wraps = self._cautious or self._recovers or op.seen.negative
        site = CallSite(op, slots, self._live, wraps, self._recovers)
        if out.predicate:
            # The ordinary blocks of the region are the way to fall back.
            return _PATHS[op.function](site)
        start, before = (len(out.lines), out.current), (dict(slots.values), slots.assigned)
        escape, slow = out.escape, out.label()
        if falls_back:
            out.escape = slow
        try:
            value = _PATHS[op.function](site)
            if falls_back:
                bits = out.bits(value)
                slots.values, slots.assigned = before
                out.escape = escape
                return self._fall_back(bits, slow)
            if not site.may_escape:
                return value
        except NoFastPath:
            falls_back = True
        del out.lines[start[0] :]
        out.current, out.escape, (slots.values, slots.assigned) = start[1], escape, before
        if falls_back:
            raise NoFastPath
        return self._attempt(falls_back=True)

    def _fall_back(self, fast_bits: str, slow: str) -> Value:
        out = self._out
        done, fast_end = out.label(), out.current
        out.jump(done)
        out.place(slow)
        value, slow_end = self._call_library(), out.current
        out.jump(done)
        out.place(done)
        bits = out.compute(f"phi i64 [{fast_bits}, %{fast_end}], [{value.bits}, %{slow_end}]")
        self._forget()
        return Value(value.shapes, bits)

    def _call_library(self) -> Value:
        op, slots, out = self._op, self._slots, self._out
        operands = {"call": op.operands, "item": [op.left.slot, op.right.slot]}
        words = [slots.word(slot) for slot in operands.get(op.kind, [op.left.slot])]
        array = out.frame("operands")
        for position, word in enumerate(words):
            out.store(word, out.element(array, position), "frame")
        slots.spill(slots.roots(self._live))
        out.store(out.compute("load i64, ptr %countdown"), out.frame("countdown"), "frame")
        outcome = out.compute(
            f"call i32 inttoptr (i64 {_machine.RUNTIME['call']} to ptr)(ptr %frame, "
            f"i64 {op.address}, i32 {len(words)}, i32 {op.result}, i32 {op.node}) nounwind"
        )
        onward, trouble = out.label(), out.label()
        out.branch(out.compare("eq", outcome, 0, "i32"), onward, trouble, NEARLY_ALWAYS)
        out.place(trouble)
        faulted = out.compare("eq", outcome, _machine.RUNTIME["faulted"], "i32")
        out.branch(faulted, out.failure, "leave", NEARLY_ALWAYS)
        out.place(onward)
        out.emit(f"store i64 {out.load(out.frame('countdown'), 'frame')}, ptr %countdown")
        return Value(self._result_shapes(), slots.in_memory(op.result))

    def _result_shapes(self) -> Shapes:
        if self._op.kind != "call":
            return _OWN_RESULTS[self._op.kind]
        return _RESULTS.get(LIBRARY[self._op.function].result, ANY)

    def _forget(self) -> None:
        """Drop what the library's work may have made untrue."""
        op = self._op
        if op.kind == "to_list":
            self._slots.forget_boxing(self._live)
        mutates = op.kind == "call" and LIBRARY[op.function].effect == MUTATES
        if mutates and op.function not in _KEEP_EXTENTS:
            self._slots.forget_extents(self._live, GROWABLE)
