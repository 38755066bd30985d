"""Builds the nodes of a graph in the order of the code, and numbers them at the end.

The builder has a current node, to which it links the next. After a jump there is none, so code that
no path reaches leaves no node. Labels are empty nodes, which numbering skips.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from algolearn.ir.algebra import Code, Instruction
from algolearn.ir.expressions import Predicate, first_match, rename
from algolearn.ir.graph import Edge, Node
from algolearn.ir.origins import CallOrigin, Line, Origin


@dataclass(eq=False)
class PendingNode:
    """A node under construction. One with no operation and one target only joins paths."""

    operation: Code = ()
    line: Line | None = None
    conditions: Sequence[Predicate] = ()
    forced: bool = False
    targets: list["PendingNode"] = field(default_factory=list)
    reached: bool = False
    function: str = ""


class GraphBuilder:
    def __init__(self) -> None:
        self.start, self.terminal = PendingNode(reached=True), PendingNode()
        self._placed: list[PendingNode] = []
        self._current: PendingNode | None = None
        self.origin = Origin(("", 0, 0), "")
        self.place(self.start)

    @contextmanager
    def step(self, text: str, call: CallOrigin | None = None) -> Iterator[None]:
        """Mark what the block emits as a step of its own within the current statement."""
        outer = self.origin
        self.origin = Origin(outer.statement, text, call)
        yield
        self.origin = outer

    @property
    def live(self) -> bool:
        """Whether any path reaches the place where the next node would go."""
        return self._current is not None

    def jump(self, target: PendingNode) -> None:
        if self._current:
            self._current.targets = [target]
            target.reached = True
        self._current = None

    def place(self, node: PendingNode) -> PendingNode:
        """Go on from this node, which the current path also falls into."""
        self.jump(node)
        if node.reached:
            self._placed.append(node)
            node.function = self.origin.statement[0]
            self._current = node
        return node

    def emit(self, *code: Instruction) -> None:
        for instruction in code:
            self.place(PendingNode((replace(instruction, origin=self.origin),), instruction.line))

    def branch(
        self, conditions: Sequence[Predicate], line: Line, forced: bool
    ) -> list[PendingNode]:
        """End the path in if, elif, ..., else, and give the start of each arm."""
        arms = [PendingNode(line=line, reached=self.live) for _ in range(len(conditions) + 1)]
        self.place(PendingNode((), line, conditions, forced, arms))
        self._current = None
        return arms

    def nodes(self, name: Callable[[str], str]) -> dict[int, Node]:
        """The reachable nodes, numbered from the start to the terminal, with properties renamed."""
        kept, pending = {self.start}, [self.start]
        while pending:
            node = pending.pop()
            for i, target in enumerate(node.targets):
                direct = _skip_joins(target)
                # Two arms that both do nothing must still be two successors.
                if direct not in node.targets[:i]:
                    node.targets[i] = target = direct
                if target not in kept:
                    kept.add(target)
                    pending.append(target)
        order = [node for node in self._placed if node in kept] + [self.terminal]
        numbers = {node: number for number, node in enumerate(order)}
        nodes = {}
        for node, number in numbers.items():
            predicates = first_match([rename(test, name) for test in node.conditions])
            edges = tuple(map(Edge, [numbers[to] for to in node.targets], predicates))
            forced = node.forced and len(edges) > 1
            nodes[number] = Node(node.operation, edges, forced, node.line, node.function)
        return nodes


def _skip_joins(node: PendingNode) -> PendingNode:
    seen = set()
    while len(node.targets) == 1 and not node.operation and node not in seen:
        seen.add(node)
        node = node.targets[0]
    return node
