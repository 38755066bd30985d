"""Translates the ops of a block."""

from algolearn import _machine
from algolearn.machine.jit.assembly import KEEPING_REGISTERS, RARELY
from algolearn.machine.jit.calls import CallTranslator
from algolearn.machine.jit.integers import BINARY, RELATIONS, UNARY, add_offset
from algolearn.machine.jit.register_code import Address, Op, SlotSet
from algolearn.machine.jit.sequence_paths import find_cell, position_of
from algolearn.machine.jit.shapes import BOOLEAN, RAW_LIST, SMALL, Shapes
from algolearn.machine.jit.slots import Slots
from algolearn.machine.jit.values import Value, integer


class Operations:
    """`observed` has the slots that are read at a pause. With `recovers`, a fault has a handler."""

    def __init__(self, slots: Slots, observed: SlotSet, cautious: bool, recovers: bool) -> None:
        self._slots, self._out = slots, slots.out
        self._observed, self._cautious, self._recovers = observed, cautious, recovers
        self.outcome = ""  # Of the comparison or the halt that ends the block.

    def translate(self, op: Op, live: SlotSet) -> None:
        """`live` has the slots that outlast the op."""
        slots, out = self._slots, self._out
        if op.function:
            return CallTranslator(op, slots, live, self._cautious, self._recovers).translate()
        match op.kind:
            case "move":
                self._move(op)
            case "store_cell":
                out.write(slots.word(op.right.slot), self._cell(op, op.left), "plain cell")
            case "copy_cell":
                out.write(self._load(op, op.right), self._cell(op, op.left), "plain cell")
            case "swap_cells":
                self._swap(op)
            case "compare":
                left = self._load(op, op.left) if op.cells > 0 else slots.word(op.left.slot)
                right = self._load(op, op.right) if op.cells > 1 else slots.word(op.right.slot)
                self.outcome = out.compare(RELATIONS[op.relation], left, right)
            case "require":
                out.check(out.compare("ne", slots.word(op.left.slot), 0))
            case "save":
                self._save(op)
            case "restore":
                self._restore(op)
            case "visit":
                self._visit(op, live)
            case "count":
                self._count()
            case "tick":
                self._tick(op)
            case "halt":
                self.outcome = slots.word(op.left.slot)
            case _:
                slots.assign(op.result, integer(self._integer(op)))

    def _integer(self, op: Op) -> str:
        slots, out = self._slots, self._out
        match op.kind:
            case "load_cell":
                return self._load(op, op.left)
            case "length":
                return out.length(self._list(op.left.slot))
            case "depth":
                return out.load(out.frame("depth"), "frame")
            case "bound_by_pause":
                return self._bound_by_pause(op)
            case "bound_by_list":
                return self._bound_by_list(op)
            case "halve":
                return out.compute(f"ashr i64 {slots.word(op.left.slot)}, {op.right.offset}")
            case "to_boolean":
                return out.whole(self._narrowed(op.left.slot, BOOLEAN))
            case "to_integer" | "to_index":
                return self._to_integer(op)
            case name if name in UNARY:
                return UNARY[name](out, slots.word(op.left.slot))
        return BINARY[op.kind](out, slots.word(op.left.slot), slots.word(op.right.slot))

    def _narrowed(self, slot: int, shapes: Shapes) -> Value:
        value = self._out.narrowed(self._slots.value(slot), shapes)
        self._slots.refine(slot, value)
        return value

    def _list(self, slot: int) -> Value:
        return self._narrowed(slot, RAW_LIST)

    def _to_integer(self, op: Op) -> str:
        out, value = self._out, self._slots.value(op.left.slot)
        if value.shapes == SMALL or (op.seen.operands[0] == SMALL and not self._cautious):
            return out.whole(self._narrowed(op.left.slot, SMALL))
        takes_truth = "true" if op.kind == "to_index" else "false"
        pair = out.compute(f"call {{i64, i1}} @whole(i64 {out.bits(value)}, i1 {takes_truth})")
        out.check(out.compute(f"extractvalue {{i64, i1}} {pair}, 1"))
        return out.compute(f"extractvalue {{i64, i1}} {pair}, 0")

    def _move(self, op: Op) -> None:
        slots, origin, offset = self._slots, op.left.slot, op.left.offset
        if slots.storage.is_plain(op.result):
            slots.assign(op.result, integer(add_offset(self._out, slots.word(origin), offset)))
        elif offset == 0:
            slots.assign(op.result, slots.value(origin))
        else:
            # The offset turns a plain truth value into its bits.
            slots.assign(op.result, Value(BOOLEAN, whole=slots.word(origin)))

    def _index(self, address: Address) -> str:
        # An offset is too small to wrap a sum back into range.
        index = self._slots.word(address.slot)
        return self._out.compute(f"add i64 {index}, {address.offset}") if address.offset else index

    def _cell(self, op: Op, address: Address) -> str:
        if address.in_range:
            return self._out.element(
                self._out.cells(self._list(address.array)), self._index(address)
            )
        wraps = self._cautious or self._recovers or op.seen.negative or not op.seen.runs
        return find_cell(self._out, self._list(address.array), self._index(address), wraps)

    def _load(self, op: Op, address: Address) -> str:
        out = self._out
        if not op.forgiving or address.in_range:
            return out.read(self._cell(op, address), "plain cell")
        sequence = self._list(address.array)
        position, in_range = position_of(out, sequence, self._index(address), wraps=True)
        cell = out.select(in_range, out.element(out.cells(sequence), position), "@zero", "ptr")
        return out.read(cell, "plain cell")

    def _swap(self, op: Op) -> None:
        out = self._out
        cells = self._cell(op, op.left), self._cell(op, op.right)
        values = [out.read(cell, "plain cell") for cell in cells]
        for cell, value in zip(cells, reversed(values), strict=True):
            out.write(value, cell, "plain cell")

    def _save(self, op: Op) -> None:
        slots, out, size = self._slots, self._out, len(op.file) + 1
        depth = out.load(out.frame("depth"), "frame")
        wanted = out.element(out.load(out.frame("saved_top"), "frame", "ptr"), size)
        full = out.compare("ugt", wanted, out.load(out.frame("saved_end"), "frame", "ptr"), "ptr")
        reserve, ready = out.label(), out.label()
        out.check(out.compare("slt", depth, _machine.MAX_CALL_DEPTH))
        out.branch(full, reserve, ready, RARELY)
        out.place(reserve)
        out.check(out.compute(f"call {KEEPING_REGISTERS} i1 @reserve(ptr %frame, i64 {size})"))
        out.jump(ready)
        out.place(ready)
        top = out.load(out.frame("saved_top"), "frame", "ptr")
        for position, slot in enumerate(op.file):
            if op.kept >> slot & 1:
                out.store(slots.word(slot), out.element(top, position), "saved")
            elif not slots.storage.is_plain(slot):
                # The collector will read it.
                out.store(0, out.element(top, position), "saved")
            slots.assign(slot, slots.initial(slot))
        out.store(op.right.slot, out.element(top, size - 1), "saved")
        self._move_top(out.element(top, size), out.compute(f"add i64 {depth}, 1"))

    def _restore(self, op: Op) -> None:
        slots, out, size = self._slots, self._out, len(op.file) + 1
        depth = out.load(out.frame("depth"), "frame")
        out.check(out.compare("ne", depth, 0))
        top = out.element(out.load(out.frame("saved_top"), "frame", "ptr"), -size)
        out.check(out.compare("eq", out.load(out.element(top, size - 1), "saved"), op.right.slot))
        for position, slot in enumerate(op.file):
            if op.kept >> slot & 1:
                word = out.load(out.element(top, position), "saved")
                value = slots.from_word(slot, word, slots.storage.code.registers[slot])
            else:
                value = slots.initial(slot)
            slots.assign(slot, value)
        self._move_top(top, out.compute(f"sub i64 {depth}, 1"))

    def _move_top(self, top: str, depth: str) -> None:
        out = self._out
        out.store(top, out.frame("saved_top"), "frame", "ptr")
        out.store(depth, out.frame("depth"), "frame")

    def _bound_by_pause(self, op: Op) -> str:
        """A bound that is not included. If a sum wraps, the counter is past it already."""
        slots, out = self._slots, self._out
        step, nearer = ("add", "minimum") if op.relation in ("lt", "le") else ("sub", "maximum")
        rounds = out.compute(f"udiv i64 {out.compute('load i64, ptr %countdown')}, {op.visits}")
        pause = out.compute(f"{step} i64 {slots.word(op.left.slot)}, {rounds}")
        included = int(op.relation in ("le", "ge"))
        end = out.compute(f"{step} i64 {slots.word(op.right.slot)}, {included}")
        return BINARY[nearer](out, pause, end)

    def _bound_by_list(self, op: Op) -> str:
        """If the counter starts outside the list, it is its own bound."""
        slots, out, offset = self._slots, self._out, op.left.offset
        counter, bound = slots.word(op.left.slot), slots.word(op.right.slot)
        end = out.compute(f"sub nsw i64 {out.length(self._list(op.left.array))}, {offset}")
        if op.relation in ("lt", "le"):
            inside, bound = out.compare("sge", counter, -offset), BINARY["minimum"](out, bound, end)
        else:
            inside = out.compare("slt", counter, end)
            bound = BINARY["maximum"](out, bound, str(-offset - 1))
        return out.select(inside, bound, counter)

    def _count(self) -> str:
        out = self._out
        # As a sum that may wrap, it sets the very flag that a visit tests.
        countdown = out.compute(f"add i64 {out.compute('load i64, ptr %countdown')}, -1")
        out.emit(f"store i64 {countdown}, ptr %countdown")
        return countdown

    def _visit(self, op: Op, live: SlotSet) -> None:
        slots, out, countdown = self._slots, self._out, self._count()
        pause, onward = out.label(), out.label()
        out.branch(out.compare("slt", countdown, 0), pause, onward, RARELY)
        out.place(pause)
        slots.spill(live & self._observed | slots.roots(live))
        self._interrupt(op, "paused", "-1")
        out.jump(onward)
        out.place(onward)

    def _tick(self, op: Op) -> None:
        out = self._out
        fuel = out.compute(f"add i64 {out.load(out.frame('fuel'), 'frame')}, -1")
        out.store(fuel, out.frame("fuel"), "frame")
        refuel, onward = out.label(), out.label()
        out.branch(out.compare("slt", fuel, 0), refuel, onward, RARELY)
        out.place(refuel)
        self._interrupt(op, "out_of_fuel", out.compute("load i64, ptr %countdown"))
        out.store(_machine.RUNTIME["slice"], out.frame("fuel"), "frame")
        out.jump(onward)
        out.place(onward)

    def _interrupt(self, op: Op, status: str, countdown: str) -> None:
        out = self._out
        arguments = f"ptr %frame, i64 {countdown}, i32 {_machine.RUNTIME[status]}, i32 {op.node}"
        renewed = out.compute(f"call {KEEPING_REGISTERS} i64 @interrupt({arguments})")
        out.require(out.compare("sge", renewed, 0), "leave")
        out.emit(f"store i64 {renewed}, ptr %countdown")
