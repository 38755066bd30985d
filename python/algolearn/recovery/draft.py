"""A recovered program as a graph for each function, before it is laid out as source."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from algolearn.ir.expressions import Term
from algolearn.recovery.frames import Point
from algolearn.recovery.statements import Statement


@dataclass(frozen=True)
class Call:
    """An argument is None where nothing explains it."""

    function: str
    arguments: Mapping[str, Term | None]
    result: str


@dataclass(frozen=True)
class Way:
    """An edge. It makes a call or runs statements."""

    target: Point
    statements: Sequence[Statement] = ()
    call: Call | None = None


@dataclass(frozen=True)
class Loop:
    """A `for` loop's header. `again` are the points from which it goes round."""

    target: Term
    items: Term | None
    again: frozenset[Point]


@dataclass(frozen=True)
class Node:
    """It takes the first way whose test holds, or the last. A loop's ways are its body and exit.

    At an exit, `result` is what the function returns.
    """

    ways: Sequence[Way] = ()
    tests: Sequence[Term | None] = ()
    loop: Loop | None = None
    result: Term | None = None


@dataclass(frozen=True)
class Routine:
    """`shared` are the parameters whose new value the caller sees, as with `nonlocal`."""

    name: str
    variables: tuple[str, ...]
    parameters: tuple[str, ...]
    start: Point
    nodes: Mapping[Point, Node]
    shared: frozenset[str] = frozenset()

    @property
    def edges(self) -> list[tuple[Point, Point]]:
        return [(point, way.target) for point, node in self.nodes.items() for way in node.ways]

    def calls(self) -> Iterator[Call]:
        return (way.call for node in self.nodes.values() for way in node.ways if way.call)


@dataclass(frozen=True)
class Draft:
    """`starting` has the entry's parameters that a run starts by itself, and that no one passes.

    `copied` are those that it copies first, so that the caller's stay as they were.
    """

    routines: Mapping[str, Routine]
    entry: str
    starting: Mapping[str, Term] = field(default_factory=dict)
    copied: Mapping[str, Term] = field(default_factory=dict)
    # Of a machine: the variables that it reads from outside, and its name for the state.
    inputs: tuple[str, ...] = ()
    state_variable: str = "state"
    # Whether its runs may begin in any state.
    resumable: bool = False

    @property
    def parameters(self) -> tuple[str, ...]:
        return tuple(x for x in self.routines[self.entry].parameters if x not in self.starting)

    @property
    def endless(self) -> bool:
        return not any(point.is_exit for point in self.routines[self.entry].nodes)
