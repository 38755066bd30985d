"""Turns a graph, or a bare table of successors, into a diagram."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import groupby
from typing import TypeVar

from algolearn.ir.algebra import Instruction
from algolearn.ir.graph import Graph, Node
from algolearn.ir.origins import Origin
from algolearn.reporting.diagram import (
    BOX,
    BRANCH,
    END,
    FORCED,
    OPERATION,
    Diagram,
    DiagramEdge,
    DiagramNode,
)

State = TypeVar("State")
# For some states, the learned test of each successor, in order. The last is never tested.
LearnedTests = Mapping[State, Mapping[State, str]]


def diagram_of(graph: Graph, title: str, rules: LearnedTests[int] | None = None) -> Diagram:
    """Operations as source statements, or as stack code if each node has one instruction."""
    nodes, rules = graph.visible, rules or {}
    positions = {state: position for position, state in enumerate(nodes)}
    fine = all(len(node.operation) < 2 for node in nodes.values())
    clustered = len({node.function for node in nodes.values()} - {""}) > 1
    calls = _calls(nodes)
    drawn, edges, quoted = [], [], set()
    for state, node in nodes.items():
        caption = f"{state} · line {node.line.number}" if node.line else str(state)
        labels: Mapping[int, str] = {}
        if state == graph.terminal:
            kind, lines = END, ["done"]
        elif node.box:
            kind, lines = BOX, [node.box.name]
        elif _returns(node):
            kind, caption, lines = FORCED, str(state), ["return"]
        elif len(node.edges) > 1:
            own = dict(zip(node.successors, [*map(str, node.conditions), ""], strict=True))
            kind = FORCED if node.forced else BRANCH
            lines, labels = _choice(own)
            if state in rules:
                lines, labels = _choice(rules[state], node.successors)
                caption += " · learned"
        elif fine and node.operation:
            kind, lines = OPERATION, [f"{state}: {_code(node.operation[0], node)}"]
            origin = node.operation[0].origin
            caption = origin.text if origin and origin not in quoted else ""
            quoted.add(origin)
        else:
            kind = END if state == graph.start else OPERATION
            lines = list(_statements(node)) or ["start" if state == graph.start else "pass"]
        function = nodes[graph.start].function if state == graph.terminal else node.function
        drawn.append(DiagramNode(caption, tuple(lines), kind, function if clustered else ""))
        for to in node.successors:
            dashed = state in calls or to in calls.values()
            edges.append(DiagramEdge(positions[state], positions[to], labels.get(to, ""), dashed))
    below = tuple((positions[call], positions[back]) for call, back in calls.items())
    return Diagram(title, tuple(drawn), tuple(edges), below)


def diagram_of_table(
    successors: Mapping[State, Sequence[State]],
    forced: Collection[State],
    descriptions: Mapping[State, str],
    title: str,
    rules: LearnedTests[State],
    shown: Callable[[State], str],
) -> Diagram:
    """States and edges alone, with whatever is known of the branching states."""
    states = dict.fromkeys([*successors, *(to for row in successors.values() for to in row)])
    positions = {state: position for position, state in enumerate(states)}
    drawn, edges = [], []
    for state in states:
        targets, caption = successors.get(state, ()), shown(state)
        if state in forced:
            kind = FORCED
        elif len(targets) > 1:
            kind = BRANCH
        else:
            kind = OPERATION if targets else END
        lines = [descriptions[state]] if state in descriptions else []
        labels: Mapping[State, str] = {}
        if state in rules:
            lines, labels = _choice(rules[state], targets)
            caption += " · learned"
        drawn.append(DiagramNode(caption, tuple(lines), kind))
        edges += [
            DiagramEdge(positions[state], positions[to], labels.get(to, ""), state in forced)
            for to in targets
        ]
    return Diagram(title, tuple(drawn), tuple(edges))


def _choice(
    tests: Mapping[State, str], successors: Sequence[State] = ()
) -> tuple[list[str], dict[State, str]]:
    """The text of a node that chooses, and the label of each edge."""
    *tested, last = tests
    never = dict.fromkeys(successors, "never")
    if not tested:
        return ["no test"], never | {last: "always"}
    if len(tested) == 1:
        return [f"{tests[tested[0]]} ?"], never | {tested[0]: "yes", last: "no"}
    lines = [f"{number}. {tests[to]} ?" for number, to in enumerate(tested, 1)]
    return lines, never | {to: str(number) for number, to in enumerate(tested, 1)} | {last: "else"}


def _statements(node: Node) -> Iterator[str]:
    for origin, steps in groupby(node.operation, lambda step: step.origin):
        if origin:
            yield origin.text
        else:
            yield from (_code(step, node) for step in steps)


def _code(step: Instruction, node: Node) -> str:
    return str(step).replace(f" {node.function}.", " ")


def _calls(nodes: Mapping[int, Node]) -> dict[int, int]:
    """Each state that ends by entering a function, with the state that the call comes back to."""
    backs = {
        origin.call: state
        for state, node in nodes.items()
        if node.operation and node.operation[0].op == "restore"
        if (origin := _first_step(node))
    }
    # If the way in takes several states, the last one counts.
    found = {}
    for state, node in nodes.items():
        last = node.operation[-1].origin if node.operation else None
        if last and last.call in backs and last is not _first_step(nodes[backs[last.call]]):
            found[last.call] = state
    return {state: backs[call] for call, state in found.items()}


def _first_step(node: Node) -> Origin | None:
    return node.operation[0].origin


def _returns(node: Node) -> bool:
    """Whether the node chooses among callers, by a register that means nothing to a reader."""
    return node.forced and any("@return_to" in str(test) for test in node.conditions)
