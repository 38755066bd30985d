"""Finds the variables of one function, and lays out its steps as rows.

A compiler keeps many values that the source did not have: an array's end, a counter that runs down
beside one that runs up, and copies of both. The fewer a log shows, the sooner it is explained. So a
web that always follows from the others is left out, and those that pass a value on share a name.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from algolearn.binaries.arrays import BLOCK
from algolearn.binaries.flow import Definition, Node, Routine, Timeline, Web
from algolearn.binaries.history import FRAME_SHIFT, MOMENT, Bits, low_bytes
from algolearn.binaries.instructions import Role
from algolearn.binaries.points import Point, Points
from algolearn.binaries.signature import NumberType
from algolearn.binaries.types import Types, numbers, places_of
from algolearn.rows import Indices, Mask

NULL = np.iinfo(np.int64).min
_INDEX = NumberType(8)
_NODES_TO_A_JUMP = 5


@dataclass(eq=False)
class Variable:
    """A number, or a position in an array. With no `type`, its values are instances of arrays.

    It has a value on every row that is `known`, also at other `points` than those where it shows.
    """

    name: str
    type: NumberType | None
    values: NDArray[Any]
    known: Mask
    points: set[int] = field(default_factory=set)
    is_parameter: bool = False
    is_position: bool = False


class Operand(NamedTuple):
    """A variable, if any, and a constant to add to it."""

    variable: Variable | None
    offset: Any


class Rows:
    """The steps of all frames of one function, frame after frame. A frame's end is not among them.

    `point` has positions in `points`, and `result` has what each frame returns.
    """

    def __init__(self, routine: Routine, types: Types, grain: Mapping[int, int]) -> None:
        self.routine, self._types, self._flow = routine, types, routine.flow
        multiples = {x for x in types.offsets if self._scale(x) > 1}
        self.layout = Points(routine, grain, types.pointers | multiples)
        self.points = list(self.layout.all)
        times = np.concatenate([x.times for x in self.points])
        point = np.repeat(np.arange(len(self.points)), [len(x.times) for x in self.points])
        # The point after a node has the same time as that before the next, and comes first.
        order = np.lexsort((~np.array([x.is_after for x in self.points])[point], times))
        self.times, self.point = times[order], point[order]
        self.frame = self.times >> FRAME_SHIFT
        self._rows = [np.flatnonzero(self.point == k) for k in range(len(self.points))]
        self._pointing: dict[Web, Variable] = {}
        self.variables = self._parameters()
        self._of_web = self._webs()
        self._add_arrays()
        self.tested: dict[Point, list[Operand]] = {}
        self._drop_derived()
        self._merge_copies()
        self.ends, self.result = self._results()
        self.kept = self._acting_rows()

    def shown(self, variable: Variable) -> Mask:
        return np.asarray(np.isin(self.point, list(variable.points)) & variable.known)

    def array_of(self, web: Web, point: Point) -> Variable | None:
        """The one that the web points into there."""
        k = self.points.index(point)
        rows, own = self._rows[k], self._pointing.get(web)
        shown = (x for x in self.arrays if own and k in x.points)
        return next((x for x in shown if own and (x.values == own.values)[rows].all()), None)

    def _scale(self, web: Web) -> int:
        """What a web that counts bytes must be divided by to count items."""
        arrays = self._flow.arrays
        if web in self._types.offsets and web in self._types.numbers and not web.given:
            values = np.unique(web.timeline.values)
            for size in sorted({x.array.type.size for x in arrays.instances}, reverse=True):
                if len(values) > 2 and not (values % np.uint64(size)).any():
                    return size
        return 1

    def _pointer(self, name: str, bits: Bits, known: Mask, frames: Indices) -> list[Variable]:
        """The array that it points into, and its position there."""
        arrays = self._flow.arrays
        addresses = low_bytes(bits, self._flow.history.image.processor.word).view(np.int64)
        instances = np.full(len(bits), -1)
        instances[known] = arrays.locate(frames[known], addresses[known])
        starts = np.array([*(x.start for x in arrays.instances), 0])[instances]
        sizes = np.array([*(x.array.type.size for x in arrays.instances), 1])[instances]
        positions = np.where(instances < 0, NULL, (addresses - starts) // sizes)
        return [
            Variable(name, None, instances, instances >= 0),
            Variable(f"%{name.lstrip('%')}_at", _INDEX, positions, known, is_position=True),
        ]

    def _read(self, name: str, timeline: Timeline, web: Web) -> list[Variable]:
        bits, known = timeline.before(self.times)
        if web in self._types.pointers:
            return self._pointer(name, bits, known, self.frame)
        if kind := self._types.numbers.get(web):
            values, scale = numbers(bits, kind), self._scale(web)
            return [Variable(name, kind, values // scale if scale > 1 else values, known)]
        return []

    def _parameters(self) -> list[Variable]:
        """They keep the values that they were given, and so far show only at the start."""
        entry, flow = self.routine.entry, self._flow
        found: list[Variable] = []
        if self.routine is not flow.main:
            for place in (x for x in entry.definitions if x in entry.live_after):
                timeline = Timeline.of([entry.definitions[place]])
                found += self._read(f"%in_{place}", timeline, entry.webs_after[place])
        for k, (parameter, places) in enumerate(
            places_of(flow) if self.routine is flow.main else ()
        ):
            own = [entry.definitions[x] for x in places if x in entry.definitions]
            bits, known = _joined(own, self.times), np.ones(len(self.times), bool)
            if parameter.is_pointer:
                made = self._pointer(parameter.name, bits, known, self.frame)
                outermost = flow.history.depth[self.frame] == 0
                given = self._instances(flow.arrays.arguments[k])
                made[0].values[outermost], made[1].values[outermost] = given[outermost], 0
                made[0].known |= outermost
            else:
                made = [
                    Variable(parameter.name, parameter.type, numbers(bits, parameter.type), known)
                ]
                if not own:
                    given = np.array([x.arguments[k] for x in flow.history.traces])
                    made[0].values = given[flow.history.run[self.frame]]
            found += made
        for variable in found:
            variable.is_parameter, variable.points = True, {0}
        declared = flow.history.signature.names if self.routine is flow.main else ()
        return [x for x in found if x.name in declared or not (x.type and np.ptp(x.values) == 0)]

    def _instances(self, array: Any) -> Indices:
        frames, inverse = np.unique(self.frame, return_inverse=True)
        return np.array([self._flow.arrays.instance_of(array, x) for x in frames.tolist()])[inverse]

    def _webs(self) -> dict[Web, Variable]:
        found: dict[Web, Variable] = {}
        hidden: set[Web] = set()
        for k, point in enumerate(self.points):
            for web in self.layout.showing(point) if k else ():
                if web not in found and web not in hidden:
                    first = web.definitions[0]
                    name = f"%{first.place}_{first.node.name}".replace(" ", "_").replace("-", "m")
                    if not (made := self._read(name, web.timeline, web)):
                        hidden.add(web)
                        continue
                    found[web] = made[-1]
                    if len(made) > 1:
                        self._pointing[web] = made[0]
                if web in found:
                    found[web].points.add(k)
        self.variables += found.values()
        return found

    def _add_arrays(self) -> None:
        """An array shows from its making on. A pointer that moves between arrays is one more."""
        flow, everywhere = self._flow, set(range(len(self.points)))
        always = np.ones(len(self.times), bool)
        found = [x for x in self.variables if x.type is None]
        self.variables = [x for x in self.variables if x.type]
        for variable in found:
            variable.points = set(everywhere)
        for array in (*flow.arrays.globals, *flow.arrays.locals.get(self.routine.address, ())):
            users = [self.routine] if array.is_constant else self.routine.reach
            loading = (x for y in users for x in y.nodes if not _leads_to_a_jump(x))
            if array in flow.arrays.globals and not any(
                array in use.arrays for node in loading for use in node.uses
            ):
                continue
            is_shared = array in flow.arrays.globals and not array.is_constant
            name = f"%{array.kind}_{abs(array.span.start):x}"
            points = set(everywhere) if is_shared else everywhere - {0}
            found.append(Variable(name, None, self._instances(array), always, points, is_shared))
        for node in self.routine.nodes:
            if node.allocates and node.instruction.moves_stack:
                name, (instances, known) = f"%{BLOCK}_{node.name}", self._stack_blocks(node)
                found.append(Variable(name, None, instances, known, set(everywhere)))
            elif node.allocates or node.instruction.role is Role.RESULT:
                for own in (x for x in node.live_definitions if x.web in self._types.pointers):
                    assert own.web
                    name = f"%{BLOCK}_{node.instruction.address:x}"
                    found.append(self._read(name, Timeline.of([own]), own.web)[0])
                    found[-1].points = set(everywhere)
        for web, array in self._pointing.items():
            array.points = set(self._of_web[web].points)
            found.append(array)
        self.arrays: list[Variable] = []
        declared = flow.history.signature.names
        for variable in found:
            rows = self.shown(variable)
            same = (x for x in self.arrays if (x.values == variable.values)[rows].all())
            if variable.name in declared or (rows.any() and not any(True for _ in same)):
                self.arrays.append(variable)

    def _stack_blocks(self, node: Node) -> tuple[Indices, Mask]:
        """The latest that the node has made, on the rows where it has made one."""
        arrays = self._flow.arrays
        blocks = {x.moment: (k, x) for k, own in arrays.stack_blocks.items() for x in own}
        made = (blocks.get(x) for x in (node.times & MOMENT).tolist())
        numbers = np.array([0, *(arrays.stack_block(*x) + 1 if x else 0 for x in made)], np.uint64)
        latest, known = Timeline(np.append(-1, node.times), numbers).before(self.times)
        return latest.view(np.int64) - 1, known & (latest > 0)

    def _derivation(
        self, variable: Variable, point: int, others: Sequence[Variable], plain: bool
    ) -> tuple[list[Variable], Any] | None:
        """Variables that give its value at this point, with a constant. The fewest come first."""
        rows = self._rows[point]
        rows = rows[variable.known[rows]]
        values = variable.values[rows]
        if not len(rows) or (values == values[0]).all():
            return [], values[0].item() if len(rows) else 0
        usable = [(x, x.values[rows]) for x in others if x.known[rows].all()]
        usable = [(x, own) for x, own in usable if own.dtype == values.dtype]
        for other, own in usable:
            if (own == values).all():
                return [other], 0
        if values.dtype != np.int64 or (values == NULL).any():
            return None
        for other, own in usable:
            if np.ptp(rest := values - own) == 0:
                return [other], int(rest[0])
        if plain:
            return None
        for other, own in usable:
            # The upper half of a long number is often just the sign of the lower.
            if np.ptp(values + own) == 0 or (values == own >> 63).all():
                return [other], None
        given = [x for x in usable if x[0].is_parameter]
        for (first, x), (second, y) in product(usable, given):
            if first is not second and any(np.ptp(values - z) == 0 for z in (x + y, x - y, y - x)):
                return [first, second], None
        return None

    def _drop_derived(self) -> None:
        tested = {x: list(map(self._of_web.get, x.operands)) for x in self.points if x.operands}
        operands = {
            (x, self.points.index(point)): Operand(x, 0)
            for point, own in tested.items()
            for x in own
            if x
        }
        candidates = [x for x in reversed(self.variables) if not x.is_parameter]
        for variable in sorted(candidates, key=lambda x: (len(x.points), not x.is_position)):
            partners = [
                x
                for x in self.variables
                if x is not variable and (x.is_parameter or x.points & variable.points)
            ]
            found = {}
            for k in variable.points:
                near = sorted(partners, key=lambda x: k not in x.points)
                plain = any(x.variable is variable and at == k for (_, at), x in operands.items())
                if (derivation := self._derivation(variable, k, near, plain)) is None:
                    break
                found[k] = derivation
            else:
                self.variables.remove(variable)
                for k, (sources, _) in found.items():
                    for source in sources:
                        source.points |= self._leading_to(k) if source.is_parameter else {k}
                for key, (own, offset) in operands.items():
                    if own is variable:
                        sources, rest = found[key[1]]
                        operands[key] = Operand(sources[0] if sources else None, offset + rest)
        for point, variables in tested.items():
            if all(variables):
                self.tested[point] = [operands[x, self.points.index(point)] for x in variables if x]

    @cached_property
    def _graph(self) -> dict[tuple[int, int], tuple[Indices, Indices]]:
        """The rows before and after each edge between points. One to -1 leaves the function."""
        kept = np.arange(len(self.times))
        following = np.roll(kept, -1)
        goes_on = (self.frame[following] == self.frame[kept]) & (following > kept)
        targets = np.where(goes_on, self.point[following], -1)
        codes = self.point[kept] * (len(self.points) + 1) + targets + 1
        edges = {}
        for code in np.unique(codes).tolist():
            source, target = divmod(code, len(self.points) + 1)
            edges[source, target - 1] = kept[codes == code], following[codes == code]
        return edges

    def _leading_to(self, point: int) -> set[int]:
        found = {point}
        while new := {x for x, y in self._graph if y in found} - found:
            found |= new
        return found

    def _merge_copies(self) -> None:
        """Those that an edge copies one to the other, unless they ever show different values."""
        copies = []
        for (source, target), (before, after) in self._graph.items():
            for new in (x for x in self.variables if target in x.points):
                values = new.values[after]
                if source in new.points and (new.values[before] == values).all():
                    continue
                for old in (x for x in self.variables if source in x.points and x is not new):
                    if old.values.dtype == values.dtype and (old.values[before] == values).all():
                        copies.append((len(np.unique(values)) > 1, len(before), old, new))
        names = {x: x for x in self.variables}
        for varies, _, old, new in sorted(copies, key=lambda x: -x[1]):
            kept, gone = sorted((names[old], names[new]), key=self.variables.index)
            if not varies or kept is gone or gone.is_parameter or not _agree_in_sign(kept, gone):
                continue
            first, second = self.shown(kept), self.shown(gone)
            if (kept.values == gone.values)[first & second].all():
                kept.values = np.where(second, gone.values, kept.values)
                kept.known, kept.points = first | second, kept.points | gone.points
                kept.is_position |= gone.is_position
                self.variables.remove(gone)
                names = {x: kept if y is gone else y for x, y in names.items()}
        for point, operands in self.tested.items():
            self.tested[point] = [Operand(x and names[x], offset) for x, offset in operands]

    def _results(self) -> tuple[Indices, list[Any]]:
        """For each frame, the time after its last event, and what it returns."""
        routine, flow = self.routine, self._flow
        last = [x for x in routine.nodes if not x.successors]
        ends = np.sort(np.concatenate([x.times for x in last])) + 1
        declared = flow.history.signature.result if routine is flow.main else None
        places = list(routine.results)
        webs = [x.webs_after[y] for x in last for y in places[:1] if y in x.webs_after]
        if not webs or (routine is flow.main and not declared):
            return ends, [None] * len(ends)
        own = [x for node in routine.nodes for y, x in node.definitions.items() if y in places]
        bits = _joined(own, ends)
        if declared.is_pointer if declared else any(x in self._types.pointers for x in webs):
            values = self._returned_pointers(bits, ends, bool(declared and declared.is_text))
        else:
            kinds = (self._types.numbers.get(x, _INDEX) for x in webs)
            kind = declared.type if declared else max(kinds, key=lambda x: (x.real, x.size))
            kind = kind if declared or len(places) == 1 else _INDEX
            values = plain_values(numbers(bits, kind), kind)
        for k, frame in enumerate((ends >> FRAME_SHIFT).tolist()):
            if not flow.history.depth[frame]:
                values[k] = flow.history.traces[flow.history.run[frame]].ending.result
        return ends, values

    def _returned_pointers(self, bits: Bits, ends: Indices, is_text: bool) -> list[Any]:
        """A block of its own making is a list, and so is a text. Any other is a position."""
        frames, known = ends >> FRAME_SHIFT, np.ones(len(ends), bool)
        array, position = self._pointer("", bits, known, frames)
        given = [x for x in self.arrays if x.is_parameter]
        firsts = self._rows[0]
        values: list[Any] = plain_values(position.values, _INDEX, is_position=True)
        for k in np.flatnonzero(array.known).tolist():
            instance = self._flow.arrays.instances[array.values[k]]
            is_new = all(x.values[firsts[k]] != array.values[k] for x in given)
            if is_text or (is_new and instance.array.kind == BLOCK):
                values[k] = list(instance.before(ends[k : k + 1] & MOMENT)[0][values[k] :])
        return values

    def _acting_rows(self) -> Indices:
        """Without the points after which nothing changes, unless two ways would then be one."""
        kept = np.arange(len(self.times))
        edges = self._graph
        targets: dict[int, list[int]] = {k: [] for k in range(len(self.points))}
        for source, target in edges:
            targets[source].append(target)
        idle = [
            k
            for k, point in enumerate(self.points)
            if not point.is_needed
            and len(targets[k]) == 1
            and not self._acts(k, targets[k][0], *edges[k, targets[k][0]])
        ]
        gone = []
        for k in sorted(idle, key=lambda k: len(self.points[k].node.predecessors) < 2):
            (target,) = targets[k]
            sources = [x for x, own in targets.items() if k in own]
            if target != k and not any(target in targets[x] for x in sources):
                for source in sources:
                    targets[source] = [target if x == k else x for x in targets[source]]
                del targets[k]
                gone.append(k)
        return kept[~np.isin(self.point, gone)]

    def _acts(self, source: int, target: int, before: Indices, after: Indices) -> bool:
        if any(x.has_effect for x in self.layout.after(self.points[source])):
            return True
        if target < 0:
            frames = np.searchsorted(self.ends >> FRAME_SHIFT, self.frame[before])
            results = [self.result[k] for k in frames.tolist()]
            shown = (x.values[before].tolist() for x in self.variables if source in x.points)
            return results != results[:1] * len(results) and results not in shown
        return any(
            source not in x.points or (x.values[before] != x.values[after]).any()
            for x in (*self.variables, *self.arrays)
            if target in x.points
        )

    def nodes_near(self, point: Point, ahead: bool) -> Iterator[int]:
        """The addresses of the instructions from a point to the next with a step, or up to it."""
        stops = {self.points[k] for k in np.unique(self.point[self.kept]).tolist()}
        nodes = [] if ahead else list(self.layout.before(point))
        if ahead:
            nodes += point.node.successors if point.is_after else [point.node]
            nodes = [x for x in nodes if Point(x, False) not in stops - {point}]
            for node in nodes:
                if Point(node, True) not in stops:
                    nodes += (
                        x
                        for x in node.successors
                        if Point(x, False) not in stops and x not in nodes
                    )
        return (x.instruction.address for x in nodes)


def plain_values(values: NDArray[Any], kind: NumberType, is_position: bool = False) -> list[Any]:
    if kind.is_bool and values.max(initial=0) <= 1:
        return list(values.astype(bool).tolist())
    if is_position:
        return [None if x == NULL else x for x in values.tolist()]
    return list((values if kind.signed or kind.size < 8 else values.view(np.uint64)).tolist())


def _agree_in_sign(first: Variable, second: Variable) -> bool:
    """Whether one type serves both. All but those of 64 bits are widened, so any does."""
    kinds = [x.type for x in (first, second) if x.type]
    is_wide = [kind.size == 8 and not kind.signed and not kind.real for kind in kinds]
    return is_wide[0] == is_wide[1] or not (second.values[second.known] < 0).any()


def _joined(definitions: Sequence[Definition], times: Indices) -> Bits:
    """The latest value in one place, or in two that hold its halves."""
    places = sorted(dict.fromkeys(x.place for x in definitions), key=str)[:2]
    parts = [Timeline.of(x for x in definitions if x.place == y).before(times)[0] for y in places]
    if len(parts) == 2:
        return low_bytes(parts[0], 4) | parts[1] << np.uint64(32)
    return parts[0] if parts else np.zeros(len(times), np.uint64)


def _leads_to_a_jump(node: Node) -> bool:
    """As the load from the table of a `switch` does."""
    for _ in range(_NODES_TO_A_JUMP):
        if len(node.successors) != 1:
            break
        node = node.successors[0]
    return bool(
        node.is_fork and node.instruction.role is Role.JUMP and not node.instruction.is_branch
    )
