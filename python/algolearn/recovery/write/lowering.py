"""Turns a draft's routine, or nested statements, into a flow graph.

Statements are lowered from the last to the first, so that the node which follows each one exists
already. A call is an assignment to a temporary variable, which a later pass puts where it is used.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from algolearn.ir.expressions import Constant, Variable
from algolearn.recovery.draft import DraftCall, DraftNode, DraftRoutine
from algolearn.recovery.fit.search_context import FittingSite
from algolearn.recovery.observe.frames import RAISE, ProgramPoint
from algolearn.recovery.statements import (
    UNEXPLAINED,
    Assignment,
    BreakStatement,
    ContinueStatement,
    ForStatement,
    IfStatement,
    RaiseStatement,
    ReturnStatement,
    Statement,
    WhileStatement,
    is_guard,
    placed,
    refusal,
)
from algolearn.recovery.write.flow_graph import Node
from algolearn.synthesis.terms.building import NONE, op


def lowered(
    statements: Sequence[Statement], after: Node, loop: tuple[Node, Node] | None = None
) -> Node:
    """The first node of the statements. `loop` has where `continue` and `break` lead."""
    for statement in reversed(statements):
        match statement:
            case IfStatement(test, then, otherwise) if not is_guard(statement):
                branch = IfStatement(test or UNEXPLAINED, (), origin=statement.origin)
                after = Node(branch, lowered(then, after, loop), lowered(otherwise, after, loop))
            case WhileStatement(test, body):
                header = Node(IfStatement(test or UNEXPLAINED, (), origin=statement.origin))
                header.targets = [lowered(body, header, (header, after)), after]
                after = header
            case ForStatement(target, items, body, otherwise):
                header = Node(ForStatement(target, None, (), origin=statement.origin))
                end = lowered(otherwise, after, loop)
                header.targets = [lowered(body, header, (header, after)), end]
                entry = ForStatement(target, items or UNEXPLAINED, (), origin=statement.origin)
                after = Node(entry, header)
            case ContinueStatement() | BreakStatement():
                assert loop is not None
                after = loop[isinstance(statement, BreakStatement)]
            case ReturnStatement(value):
                after = Node(replace(statement, value=value or UNEXPLAINED))
            case RaiseStatement():
                after = Node(statement)
            case Assignment(_, None):
                after = Node(replace(statement, value=UNEXPLAINED), after)
            case _:
                after = Node(statement, after)
    return after


def lowered_routine(routine: DraftRoutine, parameters: Mapping[str, Sequence[str]]) -> Node:
    """Its first node. `parameters` has those that each function is written with."""
    entries = {point: Node() for point in routine.nodes}
    headers = {point: Node() for point in routine.nodes}
    end = Node(ReturnStatement(NONE))

    def arms(site: FittingSite, node: DraftNode) -> list[Node]:
        found = []
        for edge in node.edges:
            calls = [_calling(edge.call, parameters)] if edge.call else []
            loop = routine.nodes[edge.target].loop
            after = (headers if loop and site.point in loop.latches else entries)[edge.target]
            statements = placed([*edge.statements, *calls], site._replace(target=edge.target))
            found.append(lowered(statements, after))
        return found

    def acting(point: ProgramPoint, site: FittingSite, node: DraftNode) -> Node:
        if point.role == RAISE:
            return Node(RaiseStatement(point.exception, origin=site))
        if point.is_exit and node.result == NONE:
            return end
        if not node.edges:
            return Node(ReturnStatement(node.result or UNEXPLAINED, origin=site))
        targets = arms(site, node)
        if node.loop:
            header, target = headers[point], node.loop.target
            header.statement = ForStatement(target, None, (), origin=site)
            header.targets = [*targets, Node(refusal("no run comes to the end of this loop"))][:2]
            items = node.loop.items or UNEXPLAINED
            return Node(ForStatement(target, items, (), origin=site), header)
        first = targets[-1]
        for test, arm in reversed(list(zip(node.tests, targets, strict=False))):
            first = Node(IfStatement(test or UNEXPLAINED, (), origin=site), arm, first)
        return first

    for point, node in routine.nodes.items():
        site = FittingSite(routine.name, point)
        entries[point].targets = [lowered(placed(node.checks, site), acting(point, site, node))]
    return entries[routine.start]


def _calling(call: DraftCall, parameters: Mapping[str, Sequence[str]]) -> Statement:
    arguments = (call.arguments.get(x) or UNEXPLAINED for x in parameters.get(call.function, ()))
    return Assignment(Variable(call.result), op("call", Constant(call.function), *arguments))
