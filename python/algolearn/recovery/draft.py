"""A recovered program as a graph for each function, before it is laid out as source.

A node stands at a program point, and has the tests that choose among its edges. An edge runs
statements or makes a call. In this form the program has the log's own states, so it can be compared
with the log step by step.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from algolearn.ir.expressions import Term
from algolearn.recovery.flow_analysis import reachable
from algolearn.recovery.observe.frames import ProgramPoint
from algolearn.recovery.statements import Statement, nested


@dataclass(frozen=True)
class DraftCall:
    """An argument is None where nothing explains it."""

    function: str
    arguments: Mapping[str, Term | None]
    result: str


@dataclass(frozen=True)
class DraftEdge:
    """It runs its statements, and then makes its call if it has one."""

    target: ProgramPoint
    statements: Sequence[Statement] = ()
    call: DraftCall | None = None


@dataclass(frozen=True)
class ForHeader:
    """A `for` loop's header. `latches` are the points from which it goes round."""

    target: Term
    items: Term | None
    latches: frozenset[ProgramPoint]


@dataclass(frozen=True)
class DraftNode:
    """It takes the first edge whose test holds, or else the last.

    A loop's two edges lead to its body and out of it. At an exit, `result` is what the function
    returns. `checks` run before all that, and in a loop's header only on the way in.
    """

    edges: Sequence[DraftEdge] = ()
    tests: Sequence[Term | None] = ()
    loop: ForHeader | None = None
    result: Term | None = None
    checks: Sequence[Statement] = ()


@dataclass(frozen=True)
class DraftRoutine:
    """`shared` are the parameters whose new value the caller sees, as with `nonlocal`."""

    name: str
    variables: tuple[str, ...]
    parameters: tuple[str, ...]
    start: ProgramPoint
    nodes: Mapping[ProgramPoint, DraftNode]
    shared: frozenset[str] = frozenset()

    @property
    def point_pairs(self) -> list[tuple[ProgramPoint, ProgramPoint]]:
        return [(point, edge.target) for point, node in self.nodes.items() for edge in node.edges]

    def calls(self) -> Iterator[DraftCall]:
        return (edge.call for node in self.nodes.values() for edge in node.edges if edge.call)

    def statements(self) -> list[Statement]:
        """Those of all its edges, nested ones too."""
        edges = (edge for node in self.nodes.values() for edge in node.edges)
        return list(nested(x for edge in edges for x in edge.statements))

    def pruned(self) -> "DraftRoutine":
        """Without the nodes that no path from the start reaches."""
        return replace(
            self, nodes={x: self.nodes[x] for x in reachable(self.point_pairs, [self.start])}
        )


@dataclass(frozen=True)
class Draft:
    """`initial` has the entry's parameters that a run initializes itself, and that no one passes.

    `copied` are those that it copies first, so that the caller's stay as they were.
    """

    routines: Mapping[str, DraftRoutine]
    entry: str
    initial: Mapping[str, Term] = field(default_factory=dict)
    copied: Mapping[str, Term] = field(default_factory=dict)
    # The variables that the log lacks.
    hidden: tuple[str, ...] = ()
    # Of a machine: the variables that it reads from outside, and its name for the state.
    inputs: tuple[str, ...] = ()
    state_variable: str = "state"
    # Whether its runs may begin in any state.
    resumable: bool = False
    # What its step function checks first, in any state.
    checks: Sequence[Statement] = ()

    @property
    def main(self) -> DraftRoutine:
        """The entry's routine, with which every run starts."""
        return self.routines[self.entry]

    @property
    def parameters(self) -> tuple[str, ...]:
        return tuple(x for x in self.main.parameters if x not in self.initial)

    @property
    def endless(self) -> bool:
        return not any(point.is_exit for point in self.main.nodes)

    def with_routine(self, routine: DraftRoutine) -> "Draft":
        return replace(self, routines={**self.routines, routine.name: routine})
