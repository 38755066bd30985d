"""Slots in native code.

Within a block a slot is a Value. Between blocks its forms lie in local variables, which LLVM keeps
in registers. It goes to the machine's memory only when something will read it there.
"""

from algolearn.machine.jit.register_code import RegisterCode, SlotSet
from algolearn.machine.jit.shapes import (
    ANY,
    BOOLEAN,
    LIST,
    NUMBERS,
    OBJECTS,
    RAW_LIST,
    REAL,
    SEQUENCES,
    SMALL,
    Shapes,
    members,
    within,
)
from algolearn.machine.jit.values import FORM_TYPES, Emitter, Value, integer

# The shapes that each slot for values may have. Beside them may stand _UNBOXED, which says that a
# variable does not hold the bits if they follow from another form.
KnownShapes = dict[int, Shapes]
_UNBOXED = ANY + 1


def forms_of(shapes: Shapes, boxed: bool) -> list[str]:
    """The forms in which a value is kept. If it is `boxed`, its bits are among them in any case."""
    if shapes in (SMALL, BOOLEAN, REAL):
        form = "real" if shapes == REAL else "whole"
        return ["bits", form] if boxed else [form]
    if shapes == NUMBERS:
        return ["bits", "real"]
    return ["bits", "cells", "length"] if within(shapes, SEQUENCES) else ["bits"]


def _held_forms(known: Shapes) -> list[str]:
    return forms_of(known & ANY, boxed=not known & _UNBOXED)


class SlotStorage:
    """Where the slots of one function lie. Those in `given` come with any value of these shapes."""

    def __init__(self, code: RegisterCode, written: SlotSet, given: dict[int, Shapes]) -> None:
        self.code, self.written, self.given = code, written, given
        self.variables: dict[str, str] = {}  # With their types.

    def variable(self, slot: int, form: str) -> str:
        name = f"%s{slot}.{form}"
        self.variables[name] = FORM_TYPES[form]
        return name

    def is_plain(self, slot: int) -> bool:
        return not self.code.references >> slot & 1

    def is_constant(self, slot: int) -> bool:
        return not self.written >> slot & 1 and slot not in self.given


class Slots:
    """The slots as one stretch of code sees them."""

    def __init__(self, storage: SlotStorage, out: Emitter, known: KnownShapes) -> None:
        self.storage, self.out, self.known = storage, out, dict(known)
        self.values: dict[int, Value] = {}  # Those that differ from the variables.
        self.assigned: SlotSet = 0

    def value(self, slot: int) -> Value:
        """A slot for values, or a constant that is used as one."""
        if self.storage.is_constant(slot):
            return self.constant(slot)
        return self.read(slot)

    def word(self, slot: int) -> str:
        """A plain integer, or the bits of a value."""
        if self.storage.is_constant(slot):
            return str(self.storage.code.initial[slot])
        value = self.read(slot)
        return value.whole if self.storage.is_plain(slot) else self.out.bits(value)

    def read(self, slot: int) -> Value:
        if slot in self.values:
            return self.values[slot]
        return self.held(slot) if self.storage.written >> slot & 1 else self.at_entry(slot)

    def constant(self, slot: int) -> Value:
        code = self.storage.code
        return Value(code.constant_shapes[code.initial[slot]], str(code.initial[slot]))

    def initial(self, slot: int) -> Value:
        if self.storage.is_plain(slot):
            return integer(str(self.storage.code.initial[slot]))
        return self.constant(slot)

    def at_entry(self, slot: int) -> Value:
        if slot not in self.storage.given:
            return self.initial(slot)
        return self.from_word(slot, self.in_memory(slot), self.storage.given[slot])

    def in_memory(self, slot: int) -> str:
        return self.out.load(self.out.element("%slots", slot), "slot")

    def from_word(self, slot: int, word: str, shapes: Shapes) -> Value:
        return integer(word) if self.storage.is_plain(slot) else Value(shapes, word)

    def held(self, slot: int) -> Value:
        """What the slot's variables hold."""
        if self.storage.is_plain(slot):
            return integer(self._fetch(slot, "whole"))
        forms = {form: self._fetch(slot, form) for form in _held_forms(self.known[slot])}
        return Value(self.known[slot] & ANY, unchecked=False, **forms)

    def assign(self, slot: int, value: Value) -> None:
        self.values[slot] = value
        self.assigned |= 1 << slot

    def assign_value(self, slot: int, value: Value) -> None:
        """The slot of a feature is plain, and holds the bits of a float."""
        self.assign(slot, integer(self.out.bits(value)) if self.storage.is_plain(slot) else value)

    def refine(self, slot: int, value: Value) -> None:
        """Note what a guard has found out."""
        if not self.storage.is_constant(slot):
            self.values[slot] = value

    def shapes(self, slot: int) -> Shapes:
        return self.values[slot].shapes if slot in self.values else self.known[slot] & ANY

    def forget_extents(self, live: SlotSet, changed: Shapes) -> None:
        """Sequences of these shapes may have grown, shrunk or moved."""
        for slot in self._references(live):
            if self.shapes(slot) & changed and within(self.shapes(slot), SEQUENCES):
                self._change(slot, self.read(slot)._replace(cells="", length=""))

    def forget_boxing(self, live: SlotSet) -> None:
        """A list of values may have become one of plain integers."""
        for slot in self._references(live):
            if self.shapes(slot) & LIST:
                self._change(slot, self.read(slot)._replace(shapes=self.shapes(slot) | RAW_LIST))

    def spill(self, slots: SlotSet) -> None:
        for slot in members(slots & self.storage.written):
            self.out.store(self.word(slot), self._destination(slot), "slot")

    def _destination(self, slot: int) -> str:
        out, features = self.out, self.storage.code.features
        if slot in features:
            return out.element(out.load(out.frame("row"), "frame", "ptr"), slot - features.start)
        return out.element("%slots", slot)

    def roots(self, live: SlotSet) -> SlotSet:
        """The slots that the collector must find in memory."""
        live &= self.storage.written
        return sum(1 << slot for slot in self._references(live) if self.shapes(slot) & OBJECTS)

    def commit(self, live: SlotSet) -> None:
        """Bring the variables up to date."""
        for slot in members(live & self.storage.written):
            if slot in self.values:
                self.hold(slot, self.values[slot], self._known_shapes(slot))
        self.values, self.assigned = {}, 0

    def check_all(self) -> None:
        """Do the guards that `commit` and `spill` would need."""
        for slot in members(self.assigned & self.storage.code.references):
            self.values[slot] = self.out.checked(self.values[slot])

    def widen(self, known: KnownShapes) -> None:
        """Fill the variables that code which knows only this much will read."""
        for slot, wider in known.items():
            if slot in self.known and set(_held_forms(wider)) - set(_held_forms(self.known[slot])):
                self.hold(slot, self.held(slot), wider)

    def hold(self, slot: int, value: Value, known: Shapes) -> None:
        if not self.storage.is_plain(slot):
            self.known[slot] = known
        for form in self._forms(slot, known):
            variable = self.storage.variable(slot, form)
            self.out.emit(f"store {FORM_TYPES[form]} {self.out.form(value, form)}, ptr {variable}")

    def _known_shapes(self, slot: int) -> Shapes:
        if self.storage.is_plain(slot):
            return 0
        value = self.values[slot] = self.out.checked(self.values[slot])
        return value.shapes | (0 if value.bits else _UNBOXED)

    def _change(self, slot: int, value: Value) -> None:
        if self.storage.written >> slot & 1:
            self.assign(slot, value)
        else:
            del self.values[slot]

    def _references(self, slots: SlotSet) -> list[int]:
        references = members(slots & self.storage.code.references)
        return [slot for slot in references if slot in self.values or slot in self.known]

    def _forms(self, slot: int, known: Shapes) -> list[str]:
        return ["whole"] if self.storage.is_plain(slot) else _held_forms(known)

    def _fetch(self, slot: int, form: str) -> str:
        return self.out.compute(f"load {FORM_TYPES[form]}, ptr {self.storage.variable(slot, form)}")
