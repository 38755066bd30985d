"""Translates blocks to a function.

What is known of a slot where a block begins depends on the blocks before it. So a block is
translated again whenever a new path to it shows more shapes, and the edges are written last.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from itertools import count
from operator import or_

from algolearn.machine.jit.calls import NeedsBranch
from algolearn.machine.jit.flow import Liveness, ordered
from algolearn.machine.jit.operations import Operations
from algolearn.machine.jit.regions import SelectRegion, find_regions
from algolearn.machine.jit.register_code import BasicBlock, Op, RegisterCode, SlotSet
from algolearn.machine.jit.saves import choose_saved
from algolearn.machine.jit.selects import Selection
from algolearn.machine.jit.shapes import Shapes, members
from algolearn.machine.jit.slots import KnownShapes, Slots, SlotStorage
from algolearn.machine.jit.values import Emitter


@dataclass
class _Jump:
    label: str
    target: BasicBlock
    known: KnownShapes
    live: SlotSet  # The slots that variables hold where it starts.


@dataclass
class _Translation:
    lines: list[str]
    repeats: BasicBlock | None = None
    edges: list[_Jump] = field(default_factory=list)


class Function:
    """The blocks that can be reached from the entries, of which its argument picks one.

    The slots in `given` come from the caller, who reads the `outputs` at the end. Those in
    `observed` are read at a pause.
    """

    def __init__(
        self,
        code: RegisterCode,
        entries: dict[int, BasicBlock],
        given: dict[int, Shapes],
        outputs: SlotSet,
        observed: SlotSet,
        cautious: bool,
    ) -> None:
        self._entries, self._observed, self._cautious = entries, observed, cautious
        self._blocks = ordered(list(entries.values()))
        self._labels = {block: f"block{i}" for i, block in enumerate(self._blocks)}
        written = reduce(or_, (op.writes for block in self._blocks for op in block.ops), 0)
        self._storage = SlotStorage(code, written, given)
        choose_saved(self._blocks, code.references, _reads_memory(observed, outputs))
        # A live slot is in its variables. One that is not, but still needed, is in memory.
        self._live = Liveness(self._blocks, lambda op: op.reads)
        self._needed = Liveness(self._blocks, _reads_memory(observed, outputs))
        self._regions = find_regions(self._blocks)
        self._numbers = count()

    @property
    def inputs(self) -> SlotSet:
        """The slots that it may read before it writes them."""
        return reduce(or_, map(self._live.entering, self._entries.values()))

    @property
    def holds_floats(self) -> bool:
        """Whether the text has kept a float from one block to the next."""
        return "double" in self._storage.variables.values()

    def text(self, name: str) -> str:
        known: dict[BasicBlock, KnownShapes] = {}
        translations = [self._entry()]
        by_block: dict[BasicBlock, _Translation] = {}
        pending = self._spread(translations[0], known)
        while pending:
            block = next(block for block in self._blocks if block in pending)
            by_block[block] = self._translate(block, known[block])
            pending = pending - {block} | self._spread(by_block[block], known)
        translations += [by_block[block] for block in self._blocks if block in by_block]
        body = []
        for translation in translations:
            body += translation.lines
            for edge in translation.edges:
                body += self._edge(edge, known[edge.target], edge.target is translation.repeats)
        variables = self._storage.variables.items()
        return "\n".join(
            [
                f"define i64 @{name}(ptr %frame, i32 %entry) nounwind {{",
                "%countdown = alloca i64",
                *(f"{variable} = alloca {type}" for variable, type in variables),
                *(f"store {type} zeroinitializer, ptr {variable}" for variable, type in variables),
                *body,
                "leave:",
                "ret i64 -1",
                "}",
            ]
        )

    def _spread(
        self, translation: _Translation, known: dict[BasicBlock, KnownShapes]
    ) -> set[BasicBlock]:
        """Add what the edges know to their targets. Gives the targets for which that is news."""
        changed = set()
        for edge in translation.edges:
            before = known.get(edge.target)
            live = self._live.entering(edge.target)
            known[edge.target] = {
                slot: shapes | (before or {}).get(slot, 0)
                for slot, shapes in edge.known.items()
                if live >> slot & 1
            }
            if known[edge.target] != before:
                changed.add(edge.target)
        return changed

    def _begin(self, known: KnownShapes) -> tuple[Emitter, Slots]:
        out = Emitter(self._numbers)
        return out, Slots(self._storage, out, known)

    def _entry(self) -> _Translation:
        out, slots = self._begin({})
        out.emit(
            f"%slots = getelementptr i8, ptr {out.load(out.frame('first_slot'), 'frame', 'ptr')}"
        )
        out.emit(f"store i64 {out.load(out.frame('countdown'), 'frame')}, ptr %countdown")
        for slot in members(self.inputs & self._storage.written):
            slots.assign(slot, slots.at_entry(slot))
        slots.commit(self.inputs)
        edges = [_Jump(out.label(), block, slots.known, 0) for block in self._entries.values()]
        cases = [f"i32 {n}, label %{x.label}" for n, x in zip(self._entries, edges, strict=True)]
        out.emit(f"switch i32 %entry, label %{edges[0].label} [{' '.join(cases[1:])}]")
        return _Translation(out.lines, edges=edges)

    def _edge(self, edge: _Jump, known: KnownShapes, repeats: bool) -> list[str]:
        out, slots = self._begin(edge.known)
        out.place(edge.label)
        slots.spill(self._dying(edge.live, edge.target))
        slots.widen(known)
        jump = out.repeat if repeats else out.jump
        jump(self._labels[edge.target])
        return out.lines

    def _dying(self, live: SlotSet, target: BasicBlock) -> SlotSet:
        return live & ~self._live.entering(target) & self._needed.entering(target)

    def _translate(self, block: BasicBlock, known: KnownShapes) -> _Translation:
        out, slots = self._begin(known)
        translation = _Translation(out.lines, block.repeats)
        out.place(self._labels[block])
        if block.handler:
            out.failure = out.label()
            translation.edges.append(
                _Jump(out.failure, block.handler, known, self._live.entering(block))
            )
        outcome = self._ops(block, slots)
        live = self._live.leaving(block)
        slots.commit(live)
        known_after, targets = dict(slots.known), block.successors
        if region := self._regions.get(block):
            try:
                translation.edges.append(self._select(block, outcome, region, slots))
            except NeedsBranch:
                del self._regions[block]
                return self._translate(block, known)
            targets = block.detours or targets
        edges = [_Jump(out.label(), target, known_after, live) for target in targets]
        translation.edges += edges
        if len(edges) == 2:
            seen = block.ops[-1].seen
            weights = seen.jumps + 1, seen.runs - seen.jumps + 1
            out.branch(outcome, edges[0].label, edges[1].label, weights)
        elif edges:
            out.jump(edges[0].label)
        else:
            out.store(out.compute("load i64, ptr %countdown"), out.frame("countdown"), "frame")
            out.emit(f"ret i64 {outcome}")
        return translation

    def _ops(self, block: BasicBlock, slots: Slots) -> str:
        """Gives the condition of a comparison at the end, or the answer of a halt."""
        operations = Operations(slots, self._observed, self._cautious, block.handler is not None)
        live, needed = self._live.points[block], self._needed.points[block]
        for i, op in enumerate(block.ops):
            operations.translate(op, live[i + 1])
            if not slots.out.predicate:
                slots.spill((live[i] | op.writes) & ~live[i + 1] & needed[i + 1])
        return operations.outcome

    def _select(
        self, head: BasicBlock, condition: str, region: SelectRegion, slots: Slots
    ) -> _Jump:
        """Gives the edge to the join. What is written next runs only after a guard has failed."""
        out, held = slots.out, self._live.leaving(head)
        out.escape = out.failure = out.label()
        Selection(
            slots,
            held,
            lambda block: self._ops(block, slots),
            lambda block: self._live.entering(block) | self._needed.entering(block),
        ).run(head, condition, region)
        slots.spill(self._dying(held | slots.assigned, region.join))
        slots.commit(self._live.entering(region.join))
        edge = _Jump(out.label(), region.join, slots.known, 0)
        out.jump(edge.label)
        out.place(out.escape)
        return edge


def _reads_memory(observed: SlotSet, outputs: SlotSet) -> Callable[[Op], SlotSet]:
    return lambda op: {"visit": observed, "halt": outputs}.get(op.kind, 0)
