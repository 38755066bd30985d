"""The transition algebra and actuators (thesis, Definitions 2.1.10 to 2.1.14).

A run is a sequence of actuators, each of which moves the state and changes the memory. To learn an
algorithm is to learn the map from a state and a memory to the actuator that comes next.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from algolearn.errors import RunError
from algolearn.ir.algebra import Code, Configuration, apply
from algolearn.ir.expressions import holds
from algolearn.ir.graph import Graph
from algolearn.ir.library import LIBRARY


@dataclass(frozen=True)
class Transition:
    """A map of states to states. It leaves a state where it is if it does not apply there.

    With a target, it follows the edge to that target. With none (the thesis's epsilon), it follows
    a state's only edge.
    """

    target: int | None = None

    def __call__(self, graph: Graph, state: int) -> int:
        successors = graph.nodes[state].successors
        if self.target is None:
            return successors[0] if len(successors) == 1 else state
        return self.target if self.target in successors else state


@dataclass(frozen=True)
class Actuator:
    """A transition and an operation, applied together."""

    transition: Transition
    operation: Code

    def __call__(
        self, graph: Graph, state: int, memory: Configuration
    ) -> tuple[int, Configuration]:
        after = apply(self.operation, memory, graph.files, graph.registers)
        return self.transition(graph, state), after


def transition_algebra(graph: Graph) -> list[Transition]:
    """Epsilon, and a transition to each successor of a node that has several."""
    targets = {to for node in graph.nodes.values() if len(node.edges) > 1 for to in node.successors}
    return [Transition(), *map(Transition, sorted(targets))]


def read_property(graph: Graph, name: str, memory: Configuration) -> Any:
    entry = graph.properties[name]
    try:
        value = apply(entry.code, memory, graph.files, graph.registers).stack[-1]
    except RunError:
        if not entry.total:
            raise
        value = 0
    if entry.total:
        return LIBRARY["as_real" if entry.real else "as_integer"].definition(value)
    return value


def actuator_at(graph: Graph, state: int, memory: Configuration) -> Actuator:
    """The actuator-state map: what the graph does next."""
    node = graph.nodes[state]
    if len(node.edges) < 2:
        return Actuator(Transition(), node.operation)
    target = next(
        edge.target
        for edge in node.edges
        if holds(edge.predicate, lambda name: read_property(graph, name, memory))
    )
    return Actuator(Transition(target), node.operation)


def computation(graph: Graph, memory: Configuration) -> Iterator[tuple[int, Configuration]]:
    """Each state of a run from this memory, with the memory on arrival, up to the terminal."""
    state = graph.start
    yield state, memory
    while state != graph.terminal:
        state, memory = actuator_at(graph, state, memory)(graph, state, memory)
        yield state, memory
