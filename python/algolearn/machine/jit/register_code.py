"""Register code as a graph of basic blocks. `cpp/machine/code.hpp` defines the ops."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from algolearn.machine.jit.shapes import ANY, RAW_LIST, Shapes

# A set of slots, as bits.
SlotSet = int

_UNARY = {"move", "length", "negate", "absolute", "invert", "halve", "box", "require", "halt"}
_CONVERSIONS = {"to_integer", "to_index", "to_boolean", "to_list"}
_NO_OPERANDS = {"depth", "save", "restore", "tick", "visit", "count"}
_CELLS = {"load_cell": 1, "store_cell": 1, "copy_cell": 2, "swap_cells": 2}
_NO_RESULT = {"store_cell", "copy_cell", "swap_cells", "require", "compare", "halt"}


class Address(NamedTuple):
    slot: int = 0
    array: int = 0
    offset: int = 0
    in_range: bool = False  # Whether the cell is known to be there.


class OpProfile(NamedTuple):
    """An op's entry in the profile."""

    runs: int
    jumps: int
    mispredictions: int
    operands: Sequence[Shapes]
    result: Shapes
    negative: bool


class Op(NamedTuple):
    """Here a move is an op of its own, and so is the `visit` that a comparison stands for.

    `loops.py` adds three kinds. A `count` is a visit that cannot pause. `bound_by_pause` and
    `bound_by_list` bring the bound `right` of the counter `left` nearer.
    """

    kind: str
    seen: OpProfile
    node: int = 0
    result: int = 0
    left: Address = Address()
    right: Address = Address()
    forgiving: bool = False
    relation: str = ""
    cells: int = 0  # How many of its addresses, the left first, are cells.
    # The name and the address of the library's function that does its work, if one does.
    function: str = ""
    address: int = 0
    operands: Sequence[int] = ()
    kept: SlotSet = 0  # The registers of its file that a save or a restore has to copy.
    visits: int = 0  # For a `bound_by_pause`, the most that its loop makes in a round.

    @property
    def file(self) -> range:
        return range(self.left.slot, self.left.slot + self.left.array)

    @property
    def reads(self) -> SlotSet:
        if self.kind == "call":
            return slot_set(self.operands)
        if self.kind == "save":
            return self.kept
        if self.kind in _NO_OPERANDS:
            return 0
        unary = self.kind in _UNARY or self.kind in _CONVERSIONS or self.kind == "load_cell"
        addresses = [self.left] if unary else [self.left, self.right]
        return slot_set([*(x.slot for x in addresses), *(x.array for x in addresses[: self.cells])])

    @property
    def writes(self) -> SlotSet:
        if self.kind in ("save", "restore"):
            return slot_set(self.file)
        if self.kind in _NO_RESULT or (self.kind in _NO_OPERANDS and self.kind != "depth"):
            return 0
        return 1 << self.result


@dataclass(eq=False)
class BasicBlock:
    """After a comparison, the first successor is where the run goes if the relation holds."""

    ops: list[Op] = field(default_factory=list)
    runs: int = 0
    successors: list["BasicBlock"] = field(default_factory=list)
    # Where a fault leads, with the slots as they were when this block began.
    handler: "BasicBlock | None" = None
    # Copies of the successors, for the way out of a region that begins here.
    detours: list["BasicBlock"] = field(default_factory=list)
    is_detour: bool = False
    # The header of the hot innermost loop whose main path it is on.
    repeats: "BasicBlock | None" = None

    @property
    def exits(self) -> list["BasicBlock"]:
        return [*self.detours, *self.successors, *([self.handler] if self.handler else [])]


def slot_set(slots: Iterable[int]) -> SlotSet:
    return sum(1 << slot for slot in set(slots))


class RegisterCode:
    """Built from the tables that `cpp/bindings/native.cpp` exports."""

    def __init__(self, tables: dict[str, Any]) -> None:
        self.initial: list[int] = tables["initial"]
        self.references = slot_set(tables["references"])
        self.constant_shapes: dict[int, Shapes] = tables["shapes"]
        self.results = slot_set(tables["results"])
        first = tables["first_feature"]
        self.features = range(first, first + tables["features"])
        self.registers = _shapes_by_kind(enumerate(tables["registers"]))
        kinds = zip(tables["parameters"], tables["parameter_kinds"], strict=True)
        self.parameters = _shapes_by_kind(kinds)

        blocks = [BasicBlock() for _ in tables["blocks"]]
        for number, sources in enumerate(tables["blocks"]):
            self._fill(blocks, number, sources)
        self.start: BasicBlock = blocks[tables["start"]]
        self._join_halts(blocks, tables["observer"], tables["choosers"])
        # The observer and the choosers, by their numbers.
        self.asides: dict[int, BasicBlock] = {
            number: blocks[number]
            for number in [tables["observer"], *tables["choosers"]]
            if number >= 0
        }

    def _fill(self, blocks: list[BasicBlock], number: int, sources: list[dict[str, Any]]) -> None:
        block = blocks[number]
        block.ops = [op for source in sources for op in _ops(source)]
        block.successors = blocks[number + 1 : number + 2]
        if not sources:
            return
        last = sources[-1]
        block.runs = last["seen"][0]
        if last["kind"] == "compare":
            block.successors.insert(0, blocks[last["target"]])
        elif last["kind"] in ("jump", "halt"):
            block.successors = [blocks[last["target"]]] if last["kind"] == "jump" else []
        if last["recovery"]:
            target, slot, value = last["recovery"]
            move = Op("move", OpProfile(*last["seen"]), result=slot, left=self.new_slot(value))
            block.handler = BasicBlock([move], 0, [blocks[target]])

    def _join_halts(self, blocks: list[BasicBlock], observer: int, choosers: list[int]) -> None:
        """A chooser goes on to the observer. So each `halt` takes its answer from a slot."""
        answer, first = self.new_slot(0), min((x for x in choosers if x >= 0), default=observer)
        for number, block in enumerate(blocks):
            if not block.ops or (last := block.ops[-1]).kind != "halt":
                continue
            if first <= number < observer:
                edge = self.new_slot(last.left.slot)
                block.ops[-1] = Op("move", last.seen, result=answer.slot, left=edge)
                block.successors = [blocks[observer]]
            else:
                block.ops[-1] = last._replace(left=answer)

    def new_slot(self, value: int) -> Address:
        self.initial.append(value)
        return Address(len(self.initial) - 1)


def _shapes_by_kind(kinds: Iterable[tuple[int, str]]) -> dict[int, Shapes]:
    return {slot: RAW_LIST if kind == "a" else ANY for slot, kind in kinds}


def _ops(source: dict[str, Any]) -> Iterator[Op]:
    kind, node, seen = source["kind"], source["node"], OpProfile(*source["seen"])
    for to, origin, offset in source["moves"]:
        yield Op("move", seen, node, to, Address(origin, 0, offset))
    if source.get("counts"):
        yield Op("visit", seen, node)
    if kind not in ("next", "jump"):
        yield Op(
            kind,
            seen,
            node,
            source["result"],
            Address(*source["left"]),
            Address(*source["right"]),
            source["forgiving"],
            source.get("relation", ""),
            source.get("cells", _CELLS.get(kind, 0)),
            source.get("function", ""),
            source.get("address", 0),
            source.get("operands", ()),
        )
