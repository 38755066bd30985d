"""Tells the slots of a frame from arrays, and finds where each array lies and what it holds.

An argument and a block on the heap have known bounds. On the stack and among the file's own data,
an array is a stretch that one instruction reaches at several places, or that a callee reaches.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from algolearn.binaries import addresses
from algolearn.binaries.emulator import argument_address
from algolearn.binaries.history import FRAME_SHIFT, MOMENT, Bits, History
from algolearn.binaries.imports import Access
from algolearn.binaries.instructions import Instruction
from algolearn.binaries.signature import NumberType
from algolearn.binaries.tracer import StackBlock
from algolearn.rows import Indices

ARGUMENT, BLOCK, LOCAL, GLOBAL = "argument", "block", "local", "global"
# A compiler may keep a pointer this many bytes outside its array.
_SLACK = 128


@dataclass(eq=False)
class Use:
    """One of an instruction's accesses, each time that it ran. If `is_bulk`, it is all of them."""

    function: int
    instruction: Instruction
    times: Indices
    accesses: Sequence[Access]
    is_bulk: bool
    # Whether its address is made from one in its own frame.
    is_own: bool
    slot: int | None = None
    arrays: set["Array"] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.size, self.is_write = self.accesses[0].size, self.accesses[0].is_write
        self.addresses = np.array([x.address for x in self.accesses])
        self.ends = self.addresses + [x.size for x in self.accesses]
        self.values: Bits = np.array(
            [] if self.is_bulk else [x.value & 2**64 - 1 for x in self.accesses], np.uint64
        )


@dataclass(eq=False)
class Array:
    """An array of the program, of which each run or frame may have its own instance.

    `key` tells it from others of its `kind`. `span` has its addresses, or its offsets in a frame.
    """

    kind: str
    key: Hashable
    span: range = range(0)
    uses: list[Use] = field(default_factory=list)
    type: NumberType = field(default_factory=lambda: NumberType(1, signed=False))

    @property
    def is_constant(self) -> bool:
        return self.kind == GLOBAL and not any(x.is_write for x in self.uses)


@dataclass(eq=False)
class Instance:
    array: Array
    start: int
    initial: bytes
    # Each with its moment, in order.
    writes: list[tuple[int, Access]] = field(default_factory=list)
    _states: list[Any] = field(default_factory=list)

    def before(self, moments: Indices) -> list[Any]:
        """What it holds at each. While that stays the same, it is the same object."""
        if not self._states:
            self._states = list(self._versions())
        versions = np.searchsorted([x for x, _ in self.writes], moments)
        return [self._states[k] for k in versions.tolist()]

    def _versions(self) -> Iterator[Any]:
        data, kind = bytearray(self.initial), self.array.type

        def items() -> Any:
            values = kind.unpacked(data)
            values = list(map(bool, values)) if kind.is_bool else values
            return tuple(values) if self.array.is_constant else values

        yield (latest := items())
        for _, (address, size, value, _) in self.writes:
            at = address - self.start
            new = value if isinstance(value, bytes) else value.to_bytes(size, "little")
            new = new[: len(data) - at]
            if at >= 0 and data[at : at + len(new)] != new:
                data[at : at + len(new)] = new
                latest = items()
            yield latest


class Arrays:
    """`reach` has, for an instruction that reads the file's data, what any run read with it."""

    def __init__(self, history: History, uses: Sequence[Use], reach: Mapping[int, range]) -> None:
        self._history = history
        self.instances: list[Instance] = []
        self._numbers: dict[Hashable, int] = {}
        self._located: dict[tuple[int, int], int] = {}
        self._blocks: dict[Instruction, Array] = {}
        self.stack_blocks = self._find_stack_blocks()
        stack = [x for x in uses if (x.addresses >= addresses.STACK).any()]
        self.locals = self._find_locals(stack)
        self.globals = self._find_globals(uses, reach)
        self.arguments = {
            k: Array(ARGUMENT, k, type=x.type)
            for k, x in enumerate(history.signature.parameters)
            if x.is_pointer
        }
        self._starts = [sorted(x.blocks) for x in history.traces]
        for use in (x for x in uses if x.slot is None):
            self._note(use)
        for instance in self.instances:
            instance.writes.sort(key=lambda x: x[0])

    @property
    def made(self) -> list[Array]:
        """Those whose type no signature gives."""
        own = [x for arrays in self.locals.values() for x in arrays]
        return [*own, *self.globals, *self._blocks.values()]

    def _owner(self, frame: int, address: int) -> int:
        history = self._history
        while address >= history.stack_pointer[frame] and history.caller[frame] >= 0:
            frame = int(history.caller[frame])
        return frame

    def _find_stack_blocks(self) -> dict[int, list[StackBlock]]:
        """By frame, those whose size varies. Their moments count among all events."""
        history = self._history
        made: dict[Instruction, list[StackBlock]] = defaultdict(list)
        for first, trace in zip(history.first_moment, history.traces, strict=True):
            for block in trace.stack_blocks:
                maker = trace.events[block.moment].instruction
                made[maker].append(block._replace(moment=first + block.moment))
        found = defaultdict(list)
        for blocks in (x for x in made.values() if len({y.size for y in x}) > 1):
            for block in blocks:
                found[int(history.times[block.moment]) >> FRAME_SHIFT].append(block)
        return found

    def stack_block(self, frame: int, block: StackBlock) -> int:
        maker = self._history.events[block.moment].instruction
        array = self._blocks.setdefault(maker, Array(BLOCK, maker.address))
        return self._instance((frame, block.start, block.size), array, block.start, block.size)

    def _find_locals(self, uses: Sequence[Use]) -> dict[int, list[Array]]:
        history = self._history
        spans: dict[int, list[range]] = defaultdict(list)
        for use in uses:
            frames = use.times >> FRAME_SHIFT
            offsets = use.addresses - history.stack_pointer[frames]
            if not use.is_bulk and (offsets == offsets[0]).all() and (use.is_own or offsets[0] < 0):
                use.slot = int(offsets[0])
                continue
            reached: dict[int, list[int]] = defaultdict(list)
            for frame, (address, size, *_) in zip(frames.tolist(), use.accesses, strict=True):
                number = self._owner(frame, address)
                floor = max(
                    (x.start + x.size for x in self.stack_blocks.get(number, ())), default=0
                )
                if address >= max(addresses.STACK, floor):
                    owner = history.frames[number]
                    offset = address - owner.stack_pointer
                    reached[owner.function] += offset, offset + size
            for function, ends in reached.items():
                spans[function].append(range(min(ends), max(ends)))
        found = {}
        for function, own in spans.items():
            slots = [x for x in uses if x.function == function and x.slot is not None]
            widened = _widened(_merged(own), slots)
            found[function] = [Array(LOCAL, (function, x.start), x) for x in widened]
            for use in slots:
                if any(use.slot in x for x in widened):
                    use.slot = None
        return found

    def _find_globals(self, uses: Sequence[Use], reach: Mapping[int, range]) -> list[Array]:
        image = self._history.image
        spans = [x.returned_text for x in self._history.traces if x.returned_text]
        for use in uses:
            inside = (use.addresses >= image.start) & (use.ends <= image.start + len(image.memory))
            if inside.any():
                span = range(use.addresses[inside].min(), use.ends[inside].max())
                if use.is_write or use.is_bulk or len(span) > use.size:
                    known = reach.get(use.instruction.address, span)
                    spans.append(range(min(span.start, known.start), max(span.stop, known.stop)))
        return [Array(GLOBAL, x.start, x) for x in _merged(spans)]

    def _note(self, use: Use) -> None:
        numbers = self.locate(use.times >> FRAME_SHIFT, use.addresses, 0).tolist()
        use.arrays = {self.instances[k].array for k in set(numbers) if k >= 0}
        for array in use.arrays:
            array.uses.append(use)
        if use.is_write:
            moments = (use.times & MOMENT).tolist()
            for number, moment, access in zip(numbers, moments, use.accesses, strict=True):
                if number >= 0:
                    self.instances[number].writes.append((moment, access))

    def locate(self, frames: Indices, values: Any, slack: int = _SLACK) -> Indices:
        """The instance that each address points into or near, or -1."""
        located, runs = self._located, self._history.run[frames].tolist()
        found = []
        for run, frame, address in zip(runs, frames.tolist(), values.tolist(), strict=True):
            key = frame if address >= addresses.STACK else ~run, address
            if (number := located.get(key)) is None:
                number = self._instance_at(run, frame, address, slack)
                if number >= 0:
                    located[key] = number
            found.append(number)
        return np.array(found, np.int64)

    def _instance_at(self, run: int, frame: int, address: int, slack: int) -> int:
        history = self._history
        trace = history.traces[run]
        if addresses.STACK <= address < addresses.STACK_END:
            frame = self._owner(frame, address - slack // _SLACK)
            owner = history.frames[frame]
            arrays = self.locals.get(owner.function, [])
            array = _nearest(arrays, address - owner.stack_pointer, slack)
            if not array or address - owner.stack_pointer not in array.span:
                blocks = self.stack_blocks.get(frame, ())
                for reach in (0, slack):
                    for block in (
                        x for x in blocks if -reach <= address - x.start < x.size + reach
                    ):
                        return self.stack_block(frame, block)
            return self.instance_of(array, frame) if array else -1
        if address in history.image:
            array = _nearest(self.globals, address, slack)
            return self.instance_of(array, frame) if array else -1
        if addresses.HEAP - slack <= address < addresses.HEAP_END:
            if not (before := bisect_right(self._starts[run], address + slack)):
                return -1
            start = self._starts[run][before - 1]
            size, moment = trace.blocks[start]
            maker = trace.events[moment].instruction
            array = self._blocks.setdefault(maker, Array(BLOCK, maker.address))
            is_near = address <= start + size + slack
            return self._instance((run, start), array, start, size) if is_near else -1
        position, offset = divmod(address + slack - addresses.ARGUMENTS, addresses.ARGUMENT_STRIDE)
        array = self.arguments.get(position)
        if array and offset <= len(trace.arguments[position]) * array.type.size + 2 * slack:
            return self.instance_of(array, frame)
        return -1

    def instance_of(self, array: Array, frame: int) -> int:
        """The one that this frame has, of an array that is not on the heap."""
        history, span = self._history, array.span
        run = int(history.run[frame])
        if array.kind == LOCAL:
            start = history.frames[frame].stack_pointer + span.start
            return self._instance((frame, array), array, start, len(span))
        if array.kind == GLOBAL:
            content = history.image.read(span.start, len(span))
            return self._instance((run, array), array, span.start, content)
        assert isinstance(array.key, int)
        content = array.type.packed(history.traces[run].arguments[array.key])
        return self._instance((run, array), array, argument_address(array.key), content)

    def _instance(self, key: Hashable, array: Array, start: int, content: bytes | int) -> int:
        if key not in self._numbers:
            self._numbers[key] = len(self.instances)
            self.instances.append(Instance(array, start, bytes(content)))
        return self._numbers[key]


def _nearest(arrays: Sequence[Array], address: int, slack: int) -> Array | None:
    def distance(array: Array) -> int:
        return max(array.span.start - address, address - array.span.stop + 1, 0)

    array = min(arrays, key=distance, default=None)
    return array if array and distance(array) <= slack else None


def _merged(spans: Iterable[range]) -> list[range]:
    merged: list[range] = []
    for span in sorted(spans, key=lambda x: x.start):
        if merged and span.start < merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, span.stop))
        else:
            merged.append(span)
    return merged


def _widened(spans: Sequence[range], slots: Sequence[Use]) -> list[range]:
    """Small inputs reach only the start of an array, which goes on up to the next slot in use.

    Slots that are only written, and that lie right below it, are its first items being cleared.
    """
    read = {x.slot for x in slots if not x.is_write and x.slot is not None}
    cleared = {x.slot + x.size: x.slot for x in slots if x.slot is not None and x.slot not in read}
    widened: list[range] = []
    for span in spans:
        start, stop = span.start, span.stop
        if len(span) > 8 or not any(x.slot == start and x.size == len(span) for x in slots):
            above = (*read, *(x.start for x in spans), 0)
            stop = min((x for x in above if x >= stop), default=stop)
            floor = widened[-1].stop if widened else -np.inf
            while below := [y for x, y in cleared.items() if floor <= y < start <= x]:
                start = min(below)
        widened.append(range(start, stop))
    return widened
