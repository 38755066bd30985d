"""The observed graph of each function, and how values flow through it.

A place is a register, a slot on the stack, or one of the two things that the flags compare. A value
is live only if it comes to a result, a store, a call, or a fork that some run took each way. One
that never varies needs nothing, and a copy needs only its original. So saved registers, stack
protectors, opaque predicates and the like fall away without being recognized.

The definitions that reach the same uses form a web, which is what becomes a variable.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from algolearn.binaries import addresses
from algolearn.binaries.arrays import Arrays, Use
from algolearn.binaries.history import FRAME_SHIFT, MOMENT, Bits, History, low_bytes
from algolearn.binaries.instructions import Instruction, Role
from algolearn.binaries.tracer import STACK_ARGUMENTS, Event
from algolearn.rows import Indices

# A register's name, or a slot's distance from the stack pointer as its function started.
Place = str | int
_FLAGS, _OWN_FLAGS = ("left", "right"), ("own left", "own right")
_LEAST_LABELS = 3


class Timeline(NamedTuple):
    times: Indices
    values: Bits

    @classmethod
    def of(cls, definitions: Iterable["Definition"]) -> "Timeline":
        pairs = [(np.array([-1]), np.zeros(1, np.uint64))]
        pairs += [(x.node.times, x.values) for x in definitions]
        times, values = map(np.concatenate, zip(*pairs, strict=True))
        order = np.argsort(times)
        return cls(times[order], values[order])

    def before(self, times: Indices) -> tuple[Bits, NDArray[np.bool_]]:
        """The latest values, and which of them are of the same frame."""
        found = np.searchsorted(self.times, times) - 1
        return self.values[found], self.times[found] >> FRAME_SHIFT == times >> FRAME_SHIFT


class Origin(NamedTuple):
    places: tuple[Place, ...] = ()
    loads: bool = False
    copy_of: Place | None = None
    # The load from an array whose value it is.
    cell: Use | None = None


@dataclass(eq=False)
class Definition:
    node: "Node"
    place: Place
    size: int
    values: Bits
    web: "Web | None" = None

    @property
    def is_given(self) -> bool:
        return self.node.instruction.role in (Role.ENTRY, Role.RESULT)

    @cached_property
    def origin(self) -> Origin:
        node, instruction = self.node, self.node.instruction
        routine = node.routine
        if self.is_given or routine.is_fixed(self):
            return Origin()
        reads = node.reads
        # What a conditional comparison leaves in the flags depends on what they held.
        chained = _FLAGS if instruction.reads_flags else ()
        if instruction.role is not Role.IMPORT and not (chained and self.place in _FLAGS):
            for place, size in reads.items():
                if self._equals(routine.timelines[place].before(node.times)[0], size):
                    return Origin((place,), copy_of=place)
            for use in node.loads:
                if len(use.values) == len(self.values) and self._equals(use.values, use.size):
                    return Origin(node.addressing, True, cell=use)
        # An instruction may move a pointer on, besides loading or storing through it.
        moves_on = node.uses and len(instruction.writes) > bool(node.loads)
        if moves_on and self.place in instruction.addressing[:1]:
            return Origin(node.addressing)
        return Origin(tuple(reads), bool(node.loads))

    def _equals(self, values: Bits, size: int) -> bool:
        size = min(size, self.size)
        return bool((low_bytes(values, size) == low_bytes(self.values, size)).all())


@dataclass(eq=False)
class Node:
    """An instruction of one function. In a flattened one, there is a node for each `tag`."""

    routine: "Routine"
    instruction: Instruction
    tag: Hashable
    times: Indices
    events: list[Event]
    successors: list["Node"] = field(default_factory=list)
    predecessors: list["Node"] = field(default_factory=list)
    # The places that it reads, with how many bytes of each.
    reads: dict[Place, int] = field(default_factory=dict)
    definitions: dict[Place, Definition] = field(default_factory=dict)
    # Its accesses to memory, and those of them that are to arrays.
    uses: list[Use] = field(default_factory=list)
    loads: list[Use] = field(default_factory=list)
    stores: list[Use] = field(default_factory=list)
    callee: "Routine | None" = None
    # From a slot of the callee's to the same one of the caller's.
    shift: int = 0
    allocates: bool = False
    is_fork: bool = False
    is_watched: bool = False
    live_before: set[Place] = field(default_factory=set)
    live_after: set[Place] = field(default_factory=set)
    webs_before: dict[Place, "Web"] = field(default_factory=dict)
    webs_after: dict[Place, "Web"] = field(default_factory=dict)

    @property
    def name(self) -> str:
        role = self.instruction.role
        address = self.routine.flow.history.image.shown(self.instruction.address)
        made_up = role in (Role.ENTRY, Role.RESULT, Role.IMPORT)
        return f"{address}{f' {role.value}' if made_up else ''}{f' {self.tag}' if self.tag else ''}"

    @property
    def addressing(self) -> tuple[Place, ...]:
        return tuple(x for x in self.instruction.addressing if x in self.reads)

    @property
    def has_effect(self) -> bool:
        return bool(self.stores or self.callee or self.allocates)

    @property
    def compared(self) -> tuple[Place, ...]:
        """The places of the two things that it tests."""
        return _OWN_FLAGS if _OWN_FLAGS[0] in self.definitions else _FLAGS

    @property
    def needed(self) -> list[Place]:
        """What its effect needs."""
        if self.callee:
            passed = self.callee.entry.live_after
            return [x + self.shift if isinstance(x, int) else x for x in passed]
        return list(self.reads) if self.has_effect else []

    @cached_property
    def _deciding(self) -> list[Place]:
        instruction, following = self.instruction, [x.instruction for x in self.successors]
        places: list[Place] = []
        if instruction.role is Role.JUMP:
            places += self.compared if instruction.is_branch else self.reads
        if any(x.acts for x in following):
            places += _FLAGS
        # The next instruction gives a dispatch variable one of two values.
        for successor in self.successors:
            if following.count(successor.instruction) > 1:
                places += successor.reads
        return places

    @property
    def needed_after(self) -> list[Place]:
        """What tells where a run goes next, or what it returns."""
        if not self.successors:
            return list(self.routine.results)
        return [*self._deciding * self.is_fork, *self.compared * self.is_watched]

    @property
    def live_definitions(self) -> list[Definition]:
        return [x for place, x in self.definitions.items() if place in self.live_after]


@dataclass(eq=False)
class Web:
    routine: "Routine"
    definitions: list[Definition] = field(default_factory=list)
    # The most bytes of it that any instruction reads.
    read: int = 0

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline.of(self.definitions)

    @property
    def given(self) -> Definition | None:
        """Its definition as an argument."""
        return next((x for x in self.definitions if x.node is self.routine.entry), None)


@dataclass(eq=False)
class Routine:
    flow: "Flow"
    address: int
    nodes: list[Node] = field(default_factory=list)
    results: dict[Place, None] = field(default_factory=dict)
    webs: list[Web] = field(default_factory=list)

    @property
    def entry(self) -> Node:
        return self.nodes[0]

    @cached_property
    def timelines(self) -> dict[Place, Timeline]:
        return _Timelines(self)

    @cached_property
    def reach(self) -> list["Routine"]:
        """It, and all that it calls however indirectly."""
        found = [self]
        for routine in found:
            found += {x.callee: None for x in routine.nodes if x.callee and x.callee not in found}
        return found

    def is_fixed(self, definition: Definition) -> bool:
        """Whether it is a constant, or a fixed address in its own frame.

        The address of an array that was passed is none, since it says which array is meant.
        """
        values = low_bytes(definition.values, definition.size).view(np.int64)
        first = int(values[0])
        if addresses.STACK <= first < addresses.STACK_END:
            offsets = values - self.flow.history.stack_pointer[definition.node.times >> FRAME_SHIFT]
            if offsets[0] < 0 and (offsets == offsets[0]).all():
                return True
        return bool((values == first).all()) and not addresses.holds_an_array(first)


class _Timelines(dict[Place, Timeline]):
    def __init__(self, routine: Routine) -> None:
        self._nodes = routine.nodes

    def __missing__(self, place: Place) -> Timeline:
        self[place] = Timeline.of(
            x.definitions[place] for x in self._nodes if place in x.definitions
        )
        return self[place]


class Flow:
    """`watched` are the addresses of branches whose operands count as live, though never forks.

    `reach` has, for an instruction that reads the file's data, the addresses that any run read.
    """

    def __init__(
        self, history: History, watched: Collection[int], reach: Mapping[int, range]
    ) -> None:
        self.history, self._watched, self._reach = history, watched, reach
        self._analyse([0] * len(history.events))
        if labels := [x for routine in self.routines.values() for x in _dispatch_webs(routine)]:
            self._analyse(self._tags(set(labels)))

    @property
    def main(self) -> Routine:
        return self.routines[self.history.frames[0].function]

    @property
    def nodes(self) -> Iterator[Node]:
        return (node for routine in self.routines.values() for node in routine.nodes)

    def _analyse(self, tags: Sequence[Hashable]) -> None:
        self._build_graphs(tags)
        for node in self.nodes:
            self._read_registers(node)
        for node in self.nodes:
            node.uses = list(_uses(node))
        uses = [x for node in self.nodes for x in node.uses]
        self.arrays = Arrays(self.history, uses, self._reach)
        blocks = (x for own in self.arrays.stack_blocks.values() for x in own)
        makers = {self.history.events[x.moment].instruction for x in blocks}
        for node in self.nodes:
            node.allocates |= node.instruction in makers
            self._read_memory(node)
        for routine in self.routines.values():
            routine.timelines.clear()
        self._keep_written_results()
        self._find_live_places()
        while idle := [x for x in self.nodes if x.is_fork and _decides_nothing(x)]:
            for node in idle:
                node.is_fork = False
            self._find_live_places()
        for routine in self.routines.values():
            _find_webs(routine)

    def _build_graphs(self, tags: Sequence[Hashable]) -> None:
        functions = [
            self.history.frames[x].function for x in (self.history.times >> FRAME_SHIFT).tolist()
        ]
        numbers: dict[Any, int] = {}
        keys = zip(functions, (x.instruction for x in self.history.events), tags, strict=True)
        number = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
        order = np.lexsort((self.history.times, number))
        groups = np.split(order, np.cumsum(np.bincount(number))[:-1])
        self.routines: dict[int, Routine] = {x: Routine(self, x) for x in dict.fromkeys(functions)}
        nodes = []
        for (function, instruction, tag), moments in zip(numbers, groups, strict=True):
            events = [self.history.events[k] for k in moments.tolist()]
            routine = self.routines[function]
            nodes.append(Node(routine, instruction, tag, self.history.times[moments], events))
            routine.nodes.append(nodes[-1])
        order = np.argsort(self.history.times)
        linked = np.diff(self.history.times[order] >> FRAME_SHIFT) == 0
        pairs = (number[order][:-1] * len(nodes) + number[order][1:])[linked]
        for pair in np.unique(pairs).tolist():
            source, target = nodes[pair // len(nodes)], nodes[pair % len(nodes)]
            source.successors.append(target)
            target.predecessors.append(source)
        made = {
            first + moment
            for first, trace in zip(self.history.first_moment, self.history.traces, strict=True)
            for _, moment in trace.blocks.values()
        }
        for node in nodes:
            instruction, moment = node.instruction, int(node.times[0] & MOMENT)
            node.is_fork, node.allocates = len(node.successors) > 1, moment in made
            node.is_watched = instruction.address in self._watched and instruction.size > 0
            if instruction.role is Role.CALL:
                inner, outer = self.history.times[[moment + 1, moment]] >> FRAME_SHIFT
                node.callee = self.routines[self.history.frames[inner].function]
                node.shift = int(
                    self.history.stack_pointer[inner] - self.history.stack_pointer[outer]
                )

    def _read_registers(self, node: Node) -> None:
        instruction, processor = node.instruction, self.history.image.processor
        values = np.array([x.values for x in node.events], np.uint64).T
        for register in instruction.reads:
            if register.place != processor.stack_pointer:
                node.reads[register.place] = max(register.size, node.reads.get(register.place, 0))
        if instruction.reads_flags and not instruction.is_branch:
            node.reads |= dict.fromkeys(_FLAGS, 8)
        for register, own in zip(instruction.writes, values, strict=False):
            node.definitions[register.place] = Definition(node, register.place, register.size, own)
        if len(values) > len(instruction.writes):
            size = instruction.comparison.size if instruction.comparison else 4
            if not instruction.comparison and instruction.writes:
                size = instruction.writes[0].size
            places = _FLAGS if instruction.sets_flags else _OWN_FLAGS
            for place, own in zip(places, values[-2:], strict=True):
                node.definitions[place] = Definition(node, place, size, low_bytes(own, size))

    def _read_memory(self, node: Node) -> None:
        for use in node.uses:
            if use.slot is None:
                if use.arrays:
                    (node.stores if use.is_write else node.loads).append(use)
            elif use.is_write:
                node.definitions[use.slot] = Definition(node, use.slot, use.size, use.values)
            else:
                node.reads[use.slot] = use.size
                entry = node.routine.entry
                if (
                    0 <= use.slot <= STACK_ARGUMENTS - use.size
                    and use.slot not in entry.definitions
                ):
                    frames = (self.history.frames[x] for x in (entry.times >> FRAME_SHIFT).tolist())
                    data = (x.stack_arguments[use.slot : use.slot + use.size] for x in frames)
                    values = np.array([int.from_bytes(x, "little") for x in data], np.uint64)
                    entry.definitions[use.slot] = Definition(entry, use.slot, use.size, values)
        # The frame pointer only leads to the slots.
        if node.uses and all(x.slot is not None for x in node.uses):
            for place in node.instruction.addressing[:1]:
                if place not in node.definitions:
                    node.reads.pop(place, None)

    def _keep_written_results(self) -> None:
        """A compiler may keep a value in a register that it knows the callee to leave alone."""
        for node in self.nodes:
            if node.callee:
                nodes = (x for routine in node.callee.reach for x in routine.nodes)
                written = {y for x in nodes for y, own in x.definitions.items() if not own.is_given}
                for result in node.successors:
                    own = result.definitions
                    result.definitions = {x: own[x] for x in own if x in written}

    def _find_live_places(self) -> None:
        processor, result = self.history.image.processor, self.history.signature.result
        for node in self.nodes:
            node.live_before, node.live_after = set(), set()
        if result:
            names = processor.integer_results[:1]
            names = names if result.is_pointer else processor.returning(result.type)
            self.main.results |= dict.fromkeys(processor.registers[x].place for x in names)
        changed = True
        while changed:
            changed = False
            for node in reversed(list(self.nodes)):
                after = set(node.needed_after).union(*(x.live_before for x in node.successors))
                before = (after - node.definitions.keys()).union(node.needed)
                for place in after & node.definitions.keys():
                    before.update(node.definitions[place].origin.places)
                    if node.instruction.role is Role.RESULT:
                        for call in node.predecessors:
                            assert call.callee
                            call.callee.results[place] = None
                if node is node.routine.entry:
                    after &= node.definitions.keys()
                changed |= before != node.live_before or after != node.live_after
                node.live_before, node.live_after = before, after

    def _tags(self, labels: set[Web]) -> list[Hashable]:
        """For each event, a number for the values that the dispatch variables then have."""
        tags: list[Hashable] = [0] * len(self.history.events)
        numbers: dict[Any, int] = {}
        for node in self.nodes:
            own = [x for _, x in sorted(node.webs_after.items(), key=lambda x: str(x[0]))]
            if own := [x for x in own if x in labels]:
                sizes = (min(4, *(y.size for y in x.definitions)) for x in own)
                columns = map(low_bytes, (x.timeline.before(node.times + 1)[0] for x in own), sizes)
                rows = zip(*(x.tolist() for x in columns), strict=True)
                for moment, row in zip((node.times & MOMENT).tolist(), rows, strict=True):
                    tags[moment] = numbers.setdefault(row, len(numbers) + 1)
        return tags


def _uses(node: Node) -> Iterator[Use]:
    instruction, history = node.instruction, node.routine.flow.history
    function, accesses = node.routine.address, [x.accesses for x in node.events]
    if instruction.role is Role.IMPORT or instruction.repeats or len(set(map(len, accesses))) > 1:
        for writes in (False, True):
            own = [[x for x in each if x.is_write == writes] for each in accesses]
            if flat := [x for each in own for x in each]:
                times = np.repeat(node.times, list(map(len, own)))
                yield Use(function, instruction, times, flat, is_bulk=True, is_own=False)
        return
    is_own = True
    if set(instruction.addressing[:1]) - {history.image.processor.stack_pointer} and accesses[0]:
        base = node.routine.timelines[instruction.addressing[0]].before(node.times[:1])[0][0]
        is_own = base < history.stack_pointer[node.times[0] >> FRAME_SHIFT]
    for column in zip(*accesses, strict=True):
        yield Use(function, instruction, node.times, column, is_bulk=False, is_own=is_own)


def _decides_nothing(fork: Node) -> bool:
    """Whether all its ways come to one node, and none does anything on the way."""
    ends = set()
    for node in fork.successors:
        for _ in fork.routine.nodes:
            if node.is_fork or node.has_effect or node.live_definitions or not node.successors:
                break
            node = node.successors[0]
        ends.add(node)
    return len(ends) == 1


def _find_webs(routine: Routine) -> None:
    sets = DisjointSet()
    result = routine.flow.history.signature.result if routine is routine.flow.main else None

    def after(node: Node, place: Place) -> Hashable:
        return node.definitions.get(place) or (node, place)

    for node in routine.nodes:
        for place in sorted(node.live_before | node.live_after, key=str):
            sets.add((node, place))
            sets.add(after(node, place))
    for node in routine.nodes:
        for successor in node.successors:
            for place in successor.live_before & node.live_after:
                sets.merge(after(node, place), (successor, place))
    webs: dict[Hashable, Web] = defaultdict(lambda: Web(routine))
    for node in routine.nodes:
        node.webs_before = {x: webs[sets[node, x]] for x in sorted(node.live_before, key=str)}
        node.webs_after = {x: webs[sets[after(node, x)]] for x in sorted(node.live_after, key=str)}
        widest = 0
        for definition in node.live_definitions:
            definition.web = node.webs_after[definition.place]
            definition.web.definitions.append(definition)
            widest = max(widest, definition.size)
        for place, web in node.webs_before.items():
            # An address that is only computed, as by `lea`, is no wider than where it is put.
            computed = place in node.instruction.addressing and not node.uses
            size = node.reads.get(place, 0)
            web.read = max(web.read, min(size, widest) if computed else size)
        passed = [node.webs_before[x] for x in node.needed if node.callee]
        passed += (node.webs_after[x] for x in node.needed_after if x in node.webs_after)
        # Above a result that is narrower than its register, there may be anything.
        is_result = not node.successors and result and not result.is_pointer
        for web in passed:
            web.read = max(web.read, result.type.size if result and is_result else 8)
    routine.webs = [x for x in webs.values() if x.definitions]


def _dispatch_webs(routine: Routine) -> list[Web]:
    """Those that only say which code comes next, as the state of a flattened function does.

    Each definition gives one or two values, or copies another such web. And the values, of which
    there are several, lead to nothing but forks. Two will do where the first fork ends their use,
    as with the result of `&&`. What is computed from these alone goes with them.
    """

    def sources(definition: Definition) -> list[Web]:
        return [definition.node.webs_before[x] for x in definition.origin.places]

    def values_of(definition: Definition) -> set[int]:
        return set(np.unique(low_bytes(definition.values, min(definition.size, 4))).tolist())

    data = [x.webs_before[y] for x in routine.nodes for y in x.needed]
    data += [y for x in routine.nodes if not x.successors for y in x.webs_after.values()]
    seen = set(data)
    for web in data:
        # What a conditional move tests only chooses among data.
        own = (x for x in web.definitions if x.place not in _FLAGS)
        data += (new := {y: None for x in own for y in sources(x) if y not in seen})
        seen.update(new)
    labels = [
        x for x in routine.webs if x not in seen and not any(y.is_given for y in x.definitions)
    ]

    controlling = list(labels)

    def is_label(definition: Definition) -> bool:
        if len(values_of(definition)) <= 2:
            return True
        origin = definition.origin
        if origin.copy_of is not None:
            return sources(definition)[0] in labels
        chooses = definition.node.instruction.reads_flags
        own = (definition.node.webs_before[x] for x in origin.places if x not in _FLAGS)
        return chooses and all(x in labels for x in own)

    while wrong := [x for x in labels if not all(map(is_label, x.definitions))]:
        labels = [x for x in labels if x not in wrong]
    lasting = {
        web
        for fork in (x for x in routine.nodes if x.is_fork)
        for successor in fork.successors
        for web in successor.webs_before.values()
        if web in labels and np.ptp(low_bytes(web.timeline.before(fork.times + 1)[0], 1))
    }

    def dispatches(web: Web) -> bool:
        count = len(set().union(*map(values_of, web.definitions)))
        is_brief = len(web.definitions) > 1 and web not in lasting
        return count >= _LEAST_LABELS or (is_brief and web.definitions[0].place not in _FLAGS)

    found = dict.fromkeys(filter(dispatches, labels))
    while following := [
        x
        for x in controlling
        if x not in found
        and (inputs := [y for definition in x.definitions for y in sources(definition)])
        and all(y in found for y in inputs)
    ]:
        found |= dict.fromkeys(following)
    return list(found)
