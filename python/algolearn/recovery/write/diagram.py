"""Draws a draft: its states, and what leads from each to the next."""

from algolearn.recovery.draft import Draft, DraftNode, DraftRoutine
from algolearn.recovery.observe.frames import ProgramPoint
from algolearn.recovery.write.printing import statements_text, term_text
from algolearn.reporting.diagram import BRANCH, END, OPERATION, Diagram, DiagramEdge, DiagramNode


def diagram_of(draft: Draft) -> Diagram:
    """A node for each point, and for each edge an arrow with its condition and updates."""
    keys = [(routine, point) for routine in draft.routines.values() for point in routine.nodes]
    numbers = {(routine.name, point): k for k, (routine, point) in enumerate(keys)}
    arrows = [
        DiagramEdge(
            numbers[routine.name, point],
            numbers[routine.name, edge.target],
            _caption(routine.nodes[point], k),
        )
        for routine, point in keys
        for k, edge in enumerate(routine.nodes[point].edges)
    ]
    return Diagram("recovered", tuple(_diagram_node(draft, *key) for key in keys), tuple(arrows))


def _diagram_node(draft: Draft, routine: DraftRoutine, point: ProgramPoint) -> DiagramNode:
    node = routine.nodes[point]
    lines = (f"return {term_text(node.result)}",) if node.result else ()
    kind = END if point.is_exit else BRANCH if len(node.edges) > 1 else OPERATION
    return DiagramNode(str(point), lines, kind, routine.name if len(draft.routines) > 1 else "")


def _caption(node: DraftNode, position: int) -> str:
    edge = node.edges[position]
    if node.loop and position == 0:
        guard = f"next {term_text(node.loop.target)} of {term_text(node.loop.items)}"
    elif node.loop:
        guard = "done"
    elif position < len(node.tests):
        guard = term_text(node.tests[position])
    else:
        guard = "else" if position else ""
    action = f"call {edge.call.function}" if edge.call else statements_text(edge.statements)
    return ": ".join(filter(None, [guard, action]))
