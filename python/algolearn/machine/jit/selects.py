"""Translates a region without a branch: every arm runs, and selects pick among their effects.

Nothing changes before the region's last guard. So a guard that fails, perhaps in an arm that ran in
vain, can hand over to the region's ordinary blocks.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import NamedTuple

from algolearn.machine.jit.regions import SelectRegion
from algolearn.machine.jit.register_code import BasicBlock, SlotSet
from algolearn.machine.jit.shapes import ANY, members
from algolearn.machine.jit.slots import Slots, forms_of
from algolearn.machine.jit.values import FORM_TYPES, Value, Write, integer


class _Path(NamedTuple):
    """One way into a block."""

    predicate: str
    values: dict[int, Value]
    assigned: SlotSet
    writes: list[Write]


class Selection:
    """The `held` slots are in their variables where the region begins, and the rest in memory.

    `translate` takes a block and gives its condition. `wanted` gives the slots that matter to one.
    """

    def __init__(
        self,
        slots: Slots,
        held: SlotSet,
        translate: Callable[[BasicBlock], str],
        wanted: Callable[[BasicBlock], SlotSet],
    ) -> None:
        self._slots, self._out, self._held = slots, slots.out, held
        self._translate, self._wanted = translate, wanted
        self._paths: dict[BasicBlock, list[_Path]] = defaultdict(list)

    def run(self, head: BasicBlock, condition: str, region: SelectRegion) -> None:
        """Leaves the slots with the values that they have at the join."""
        out = self._out
        out.predicate = "true"
        self._leave(head, condition)
        for block in region.blocks:
            self._enter(block, self._reaching(block))
            self._leave(block, self._translate(block))
        self._enter(region.join, "true")
        self._slots.check_all()
        out.finish_writes()

    def _leave(self, block: BasicBlock, condition: str) -> None:
        slots, out = self._slots, self._out
        predicates = [out.predicate]
        if condition:
            tests = condition, out.compute(f"xor i1 {condition}, true")
            predicates = [out.compute(f"and i1 {out.predicate}, {test}") for test in tests]
        for target, predicate in zip(block.successors, predicates, strict=True):
            self._paths[target].append(_Path(predicate, slots.values, slots.assigned, out.writes))

    def _reaching(self, block: BasicBlock) -> str:
        predicate, *others = (path.predicate for path in self._paths[block])
        for other in others:
            predicate = self._out.compute(f"or i1 {predicate}, {other}")
        return predicate

    def _enter(self, block: BasicBlock, predicate: str) -> None:
        slots, out, paths = self._slots, self._out, self._paths[block]
        out.predicate, assigned = predicate, reduce(or_, (path.assigned for path in paths))
        out.writes = list(dict.fromkeys(write for path in paths for write in path.writes))
        own = [[x for x in path.writes if x.predicate == path.predicate] for path in paths]
        places = {tuple((x.pointer, x.area, x.type) for x in writes) for writes in own}
        if len(paths) > 1 and len(places) == 1:
            for rivals in zip(*own, strict=True):
                out.unite_writes(rivals)
        # Guards hold on all paths, whichever of them they stand in.
        values = {
            slot: value
            for path in paths
            for slot, value in path.values.items()
            if not assigned >> slot & 1
        }
        slots.assigned = assigned & self._wanted(block)
        for slot in members(slots.assigned):
            values[slot] = self._merged(slot, paths)
        slots.values = values

    def _merged(self, slot: int, paths: list[_Path]) -> Value:
        merged, *options = [path.values.get(slot) or self._at_head(slot) for path in paths]
        for path, option in zip(paths[1:], options, strict=True):
            merged = self._either(slot, path.predicate, option, merged)
        return merged

    def _at_head(self, slot: int) -> Value:
        slots = self._slots
        if self._held >> slot & 1:
            return slots.held(slot)
        return slots.from_word(slot, slots.in_memory(slot), ANY)

    def _either(self, slot: int, condition: str, yes: Value, no: Value) -> Value:
        out = self._out
        if yes == no:
            return yes
        if self._slots.storage.is_plain(slot):
            return integer(out.select(condition, yes.whole, no.whole))
        yes, no, shapes = out.checked(yes), out.checked(no), yes.shapes | no.shapes
        forms = {
            form: out.select(condition, out.form(yes, form), out.form(no, form), FORM_TYPES[form])
            for form in forms_of(shapes, boxed=False)
        }
        return Value(shapes, unchecked=False, **forms)
