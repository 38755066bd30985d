"""Chooses the points of a function at which a log has a step, and the webs that show at each.

There is one at each fork, call and join, and on each way from a fork. What is computed only to be
tested or passed does not show there. What it is computed from does, so a disguised test is seen
only from outside. Where a step proves too long to explain, more points show its inner values.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from algolearn.binaries.flow import Definition, Node, Routine, Web
from algolearn.binaries.imports import IN_PYTHON
from algolearn.rows import Indices


@dataclass(frozen=True)
class Point:
    node: Node
    is_after: bool

    @property
    def name(self) -> str:
        return f"{'after ' if self.is_after else ''}{self.node.name}"

    @property
    def times(self) -> Indices:
        """Just after the last event that has had its effect there."""
        return self.node.times + self.is_after

    @property
    def is_needed(self) -> bool:
        """Whether it has a step even if nothing changes after it."""
        node = self.node
        if self.is_after:
            return node.is_fork or node.is_watched or node is node.routine.entry
        return bool(node.callee) or self.is_at_an_import

    @property
    def is_at_an_import(self) -> bool:
        """Whether one that a program may stand in for comes next."""
        return not self.is_after and self.node.instruction.served in IN_PYTHON

    @property
    def operands(self) -> list[Web]:
        """What a watched test has just compared, or what an import is about to get."""
        node = self.node
        if self.is_at_an_import and node.live_definitions and node.reads.keys() <= node.live_before:
            return [node.webs_before[x] for x in node.reads]
        is_watched = self.is_after and node.is_watched
        return [node.webs_after[x] for x in node.compared] if is_watched else []


class Points:
    """`grain` has, for some instructions, the most operations that may go into a value unseen.

    The `addresses` are the webs that only lead to one, and whose operations are not counted.
    """

    def __init__(self, routine: Routine, grain: Mapping[int, int], addresses: set[Web]) -> None:
        self._routine = routine
        self.all = dict.fromkeys([Point(routine.entry, True)])
        for node in routine.nodes:
            ways = node.predecessors
            if node.callee or len(ways) > 1 or any(len(x.successors) > 1 for x in ways):
                self.all[Point(node, False)] = None
            if node.is_fork or node.is_watched:
                self.all[Point(node, True)] = None
        for point in list(self.all):
            self._divide(point, grain, addresses)

    def _divide(self, point: Point, grain: Mapping[int, int], addresses: set[Web]) -> None:
        operations: dict[Web | None, int] = {}
        for node in self.after(point):
            instruction = node.instruction
            # A `float` is rounded after each operation, so no term gives the result of two.
            most = 1 if instruction.makes_real == 4 else grain.get(instruction.address)
            if instruction.served in IN_PYTHON and (most or instruction.makes_real):
                self.all[Point(node, False)] = None
            for definition in node.live_definitions:
                origin = definition.origin
                count = sum(operations.get(node.webs_before[x], 0) for x in origin.places)
                is_plain = origin.copy_of is not None or origin.cell or not origin.places
                counts = not is_plain and definition.web not in addresses
                operations[definition.web] = count + counts
                if most and counts and count + 1 >= most and definition.place not in node.compared:
                    self.all[Point(node, True)] = None
                    operations = {}
            if most and node.stores:
                self.all[Point(node, True)] = None
                operations = {}

    def after(self, point: Point) -> list[Node]:
        """The nodes from this point up to the next, where there is only one way."""
        node, nodes = point.node, [] if point.is_after else [point.node]
        while len(node.successors) == 1 and (not nodes or Point(node, True) not in self.all):
            node = node.successors[0]
            if Point(node, False) in self.all:
                break
            nodes.append(node)
        return nodes

    @cached_property
    def _leading(self) -> dict[Point, list[Node]]:
        chains = {}
        for nodes in filter(None, map(self.after, self.all)):
            chains[Point(nodes[-1], True)] = nodes
            following = (x for x in nodes[-1].successors if len(x.predecessors) == 1)
            if Point(nodes[-1], True) not in self.all:
                chains |= {Point(x, False): nodes for x in following}
        return chains

    def before(self, point: Point) -> list[Node]:
        """The nodes from the last point up to this one, where there is only one way."""
        return self._leading.get(point, [])

    def showing(self, point: Point) -> list[Web]:
        node = point.node
        webs = node.webs_after if point.is_after else node.webs_before
        if point.is_after and node.is_fork and not node.is_watched:
            lasting = set().union(*(x.live_before for x in node.successors))
        elif not point.is_after and node.callee:
            lasting = node.live_after
        else:
            lasting = set(webs)
        kept = {web for place, web in webs.items() if place in lasting}
        nodes = self.before(point)
        shown = (y for x in webs.values() for y in _sources(x, nodes, len(nodes), kept) or ())
        return [x for x in dict.fromkeys(shown) if x.definitions]


def _sources(web: Web, nodes: list[Node], position: int, kept: set[Web]) -> list[Web] | None:
    """What gives the web's value before that node, and is still unchanged after the last one."""

    def definitions(among: Iterable[int]) -> list[tuple[int, Definition]]:
        return [(k, x) for k in among for x in nodes[k].live_definitions if x.web is web]

    itself = None if definitions(range(position, len(nodes))) else [web]
    if itself and web in kept:
        return itself
    for k, definition in definitions(range(position))[-1:]:
        origin = definition.origin
        if definition.is_given or nodes[k].allocates:
            break
        if origin.loads and any(x.stores for x in nodes[k:]):
            break
        found: list[Web] = []
        for place in origin.places:
            if (part := _sources(nodes[k].webs_before[place], nodes, k, kept)) is None:
                break
            found += part
        else:
            return found
    return itself
