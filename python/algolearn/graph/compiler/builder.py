"""Lays down the nodes of a graph, and follows which variables surely have a value."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from algolearn.graph.algebra import Call, Code, Instruction, Line, Origin
from algolearn.graph.graph import Edge, Node
from algolearn.graph.predicates import Predicate, first_match, rename


@dataclass(eq=False)
class Point:
    """A node under construction. One with no operation and one target only joins paths."""

    operation: Code = ()
    line: Line | None = None
    conditions: Sequence[Predicate] = ()
    forced: bool = False
    targets: list["Point"] = field(default_factory=list)
    # The variables that every path to here assigns; None until some path arrives.
    assigned: frozenset[str] | None = None
    function: str = ""


class Builder:
    def __init__(self) -> None:
        self.start, self.terminal = Point(assigned=frozenset()), Point()
        self._placed: list[Point] = []
        self._current: Point | None = None
        self.assigned: frozenset[str] = frozenset()
        self.origin = Origin(("", 0, 0), "")
        self.place(self.start)

    @contextmanager
    def step(self, text: str, call: Call | None = None) -> Iterator[None]:
        """Mark what the block emits as a step of its own within the current statement."""
        outer = self.origin
        self.origin = Origin(outer.statement, text, call)
        yield
        self.origin = outer

    @property
    def live(self) -> bool:
        """Whether any path reaches the place where the next node would go."""
        return self._current is not None

    def jump(self, target: Point) -> None:
        if self._current:
            self._current.targets = [target]
            known = target.assigned
            target.assigned = self.assigned if known is None else known & self.assigned
        self._current = None

    def place(self, point: Point) -> Point:
        """Go on from this point, which the current path also falls into."""
        self.jump(point)
        if point.assigned is not None:
            self._placed.append(point)
            point.function = self.origin.statement[0]
            self._current, self.assigned = point, point.assigned
        return point

    def emit(self, *code: Instruction) -> None:
        for instruction in code:
            self.place(Point((replace(instruction, origin=self.origin),), instruction.line))

    def branch(self, conditions: Sequence[Predicate], line: Line, forced: bool) -> list[Point]:
        """End the path in if, elif, ..., else, and give the start of each arm."""
        arms = [Point(line=line, assigned=self.assigned) for _ in range(len(conditions) + 1)]
        self.place(Point((), line, conditions, forced, arms))
        self._current = None
        return arms

    def nodes(self, name: Callable[[str], str]) -> dict[int, Node]:
        """The reachable nodes, numbered from the start to the terminal, with properties renamed."""
        kept, pending = {self.start}, [self.start]
        while pending:
            point = pending.pop()
            for i, target in enumerate(point.targets):
                direct = _skip_joins(target)
                # Two arms that both do nothing must still be two successors.
                if direct not in point.targets[:i]:
                    point.targets[i] = target = direct
                if target not in kept:
                    kept.add(target)
                    pending.append(target)
        order = [point for point in self._placed if point in kept] + [self.terminal]
        numbers = {point: number for number, point in enumerate(order)}
        nodes = {}
        for point, number in numbers.items():
            predicates = first_match([rename(test, name) for test in point.conditions])
            edges = tuple(map(Edge, [numbers[to] for to in point.targets], predicates))
            forced = point.forced and len(edges) > 1
            nodes[number] = Node(point.operation, edges, forced, point.line, point.function)
        return nodes


def _skip_joins(point: Point) -> Point:
    seen = set()
    while len(point.targets) == 1 and not point.operation and point not in seen:
        seen.add(point)
        point = point.targets[0]
    return point
