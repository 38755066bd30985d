"""Brings a loop's test back to its top, and takes out the copies that a compiler made of code.

A compiler turns `while c: B` into `if c: do B while c`, and a log with no states shows the same.
Where `c` is proved to hold at the start of every round, a test of it can be put there, and changes
nothing. The old tests are then *shortcuts*: going the other way would soon come to the same place
with the same values. Each that is proved to be one is removed.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import permutations
from typing import NamedTuple

from algolearn.ir.expressions import Constant, Operation, Term, Variable
from algolearn.recovery.statements import IfStatement
from algolearn.recovery.write.algebra import simplified
from algolearn.recovery.write.flow_graph import (
    Edge,
    FlowGraph,
    Node,
    has_call_or_change,
    is_harmless,
)
from algolearn.recovery.write.inequalities import same
from algolearn.recovery.write.proofs import holds, later
from algolearn.synthesis.terms.building import op, operands_of, replaced

_LONGEST_COURSE = 16


def rotate_loops(graph: FlowGraph) -> None:
    for header in list(graph.loops)[::-1]:
        while header in graph.loops and (top := _rotated(graph, header)):
            header = top
            _drop_shortcuts(graph, header, graph.latches)
    for header in list(graph.loops):
        _raise_test(graph, header)
    # A shortcut may pass by several loops, all of which had first to get their tests.
    for header in [x for x in graph.loops if x.is_branch]:
        _drop_shortcuts(graph, header, graph.entries)


def _rotated(graph: FlowGraph, header: Node) -> Node | None:
    """The new header, if a test at the loop's bottom could move there."""
    body = graph.loops[header]
    for (test, side), between in _tests_before(graph, graph.latches(header)):
        out = test.targets[1 - side]
        if test is header or header.is_for_header or out in body or test.statement is None:
            continue
        for claim in dict.fromkeys(_claims(graph, (test, side), between)):
            if has_call_or_change(claim) or not holds(graph, header, claim):
                continue
            top = Node(IfStatement(claim, (), origin=test.statement.origin), header, out)
            for source, k in graph.edges_into[header]:
                source.targets[k] = top
            graph.tidy()
            moved = _is_shortcut(graph, (test, 1 - side))
            if moved:
                test.bypass(test.targets[side])
            else:
                top.bypass(header)
            graph.tidy()
            if moved:
                return top
    return None


def _tests_before(graph: FlowGraph, edges: list[Edge]) -> Iterator[tuple[Edge, list[Node]]]:
    """The branches that lead to these edges by harmless assignments alone, each with those."""
    paths: list[tuple[Edge, list[Node]]] = [(x, []) for x in edges]
    for (node, side), between in paths:
        if node.is_branch:
            yield (node, side), between
        elif node.variable and node.value and is_harmless(node.value) and node not in between:
            paths += ((x, [node, *between]) for x in graph.edges_into[node])


def _claims(graph: FlowGraph, edge: Edge, between: list[Node]) -> Iterator[Term]:
    """The edge's condition as it reads at the header. `i != n` is likely to mean `i < n`."""
    claim = graph.condition(edge)
    for node in between:
        if node.target and isinstance(node.value, Variable):
            claim = replaced(claim, {node.value: node.target})
        claim = later(graph, node, claim)
    claim = simplified(claim, graph.usage)
    if (sides := operands_of(claim, "!=")) and graph.usage.is_integer(*sides):
        yield from (simplified(op(x, *sides), graph.usage) for x in "<>")
    yield claim


def _raise_test(graph: FlowGraph, header: Node) -> None:
    """What stands before a loop's test goes behind it, if it matters on just one side."""
    path = [header]
    while len(path[-1].targets) == 1 and graph.before(path[-1].targets[0]):
        path.append(path[-1].targets[0])
    *before, test = path
    if not test.is_branch or graph.loops[header].issuperset(test.targets):
        return
    sides = [_side_needing(graph, x, test, path[k + 1 :]) for k, x in enumerate(before)]
    if None not in sides and not test.calls and not test.changes:
        for node, side in reversed(list(zip(before, sides, strict=True))):
            assert node.statement is not None and side is not None
            graph.insert((test, side), node.statement)
            node.statement = None
        graph.tidy()


def _side_needing(graph: FlowGraph, node: Node, test: Node, after: list[Node]) -> int | None:
    if node.value is None or node.calls or node.changes:
        return None
    if node.is_guard:
        claim, conditions = op("not", node.value), [graph.condition((test, k)) for k in (0, 1)]
        if graph.is_steady(op("and", claim, conditions[0]), after):
            return next((1 - k for k in (0, 1) if holds(graph, node, claim, [conditions[k]])), None)
    elif node.variable and not any(node.variable in x.reads | x.assigns for x in after):
        needing = [k for k, x in enumerate(test.targets) if node.variable in graph.live[x]]
        movable = is_harmless(node.value) or not graph.usage.faults
        if len(needing) == 1 and movable and graph.is_steady(node.value, after):
            return needing[0]
    return None


def _drop_shortcuts(graph: FlowGraph, top: Node, edges: Callable[[Node], list[Edge]]) -> None:
    while top in graph.loops:
        for (test, side), _ in _tests_before(graph, edges(top)):
            if test not in graph.loops and _is_shortcut(graph, (test, 1 - side)):
                test.bypass(test.targets[side])
                graph.tidy()
                break
        else:
            return


class _Point(NamedTuple):
    """Where a course has come to, what it has assigned, and what else it has done."""

    node: Node | None
    values: Mapping[Term, Term]
    deeds: tuple[Node, ...]


def _is_shortcut(graph: FlowGraph, edge: Edge) -> bool:
    test, side = edge
    if test.calls or test.changes:
        return False
    given = [graph.condition(edge)]
    short = {x.node: x for x in _course(graph, test, test.targets[side], None)}
    for long in _course(graph, test, test.targets[1 - side], given):
        if (other := short.get(long.node)) is None or len(other.deeds) != len(long.deeds):
            continue
        claims = [_sameness(*x) for x in zip(long.deeds, other.deeds, strict=True)]
        live = map(Variable, sorted(graph.live[long.node] if long.node else graph.pinned))
        claims += (same(long.values.get(x, x), other.values.get(x, x)) for x in live)
        if all(holds(graph, test, x, given) for x in claims):
            return True
    return False


def _course(graph: FlowGraph, test: Node, node: Node, given: list[Term] | None) -> Iterator[_Point]:
    """Runs on from a test with symbols for values: those that the variables have at the test.

    With `given` conditions, it goes through the branches that they decide. It ends before anything
    that might fail, as it may be a course that no run took.
    """
    values: dict[Term, Term] = {}
    deeds: tuple[Node, ...] = ()
    for _ in range(_LONGEST_COURSE):
        yield _Point(node, dict(values), deeds)
        step = Node(node.changed(lambda x: replaced(x, values)))
        read = [*filter(None, [step.value]), *(x.operands[1] for x in step.stores)]
        if node is test or step.calls or not all(graph.is_steady(x, deeds) for x in read):
            return
        side: int | None = 0
        if step.value and (node.is_branch or node.is_guard):
            side = None if given is None else _side_taken(graph, test, step.value, given)
            if node.is_guard:
                side = 0 if side == 1 else None
        elif step.variable and step.target and step.value and not step.changes:
            values[step.target] = step.value
            side = 0 if given is None or is_harmless(node.value or step.value) else None
        elif step.assigns or node.is_for_entry:
            return
        else:
            deeds += (step,)
        if side is None:
            return
        if not node.targets:
            yield _Point(None, values, deeds)
            return
        node = node.targets[side]


def _side_taken(graph: FlowGraph, at: Node, test: Term, given: list[Term]) -> int | None:
    if parts := operands_of(test, "and", "or"):
        deciding = int(bool(operands_of(test, "and")))
        for part in parts:
            if (side := _side_taken(graph, at, part, given)) != 1 - deciding:
                return side
        return 1 - deciding
    claims = [(1, op("not", test)), (0, test)] if is_harmless(test) else []
    return next((side for side, claim in claims if holds(graph, at, claim, given)), None)


def _sameness(first: Node, second: Node) -> Term:
    """The condition under which two statements do the same."""
    shapes = [(type(x.statement), x.is_guard, x.assigns, len(x.terms)) for x in (first, second)]
    if first.statement == second.statement or shapes[0] != shapes[1] or not first.terms:
        return Constant(first.statement == second.statement)
    if first.is_guard or len(first.stores) + len(first.assigns) > 1:
        return Constant(False)
    pairs = [(first.terms[0], second.terms[0])]
    for this, that in zip(first.stores, second.stores, strict=True):
        if (this.function, this.operands[0]) != (that.function, that.operands[0]):
            return Constant(False)
        pairs += zip(this.operands[1:], that.operands[1:], strict=True)
    return op("and", *(same(*x) for x in pairs))


def merge_tails(graph: FlowGraph) -> None:
    """Of two statements that do the same and go on to the same place, one serves for both."""
    while pair := next(_twins(graph), None):
        pair[0].bypass(pair[1])
        graph.tidy()


def _twins(graph: FlowGraph) -> Iterator[tuple[Node, Node]]:
    groups: dict[tuple[object, ...], list[Node]] = {}
    for node in graph.nodes[1:]:
        loops = frozenset(x for x, body in graph.loops.items() if node in body)
        if not (node.is_for_entry or node.is_for_header):
            groups.setdefault((loops, frozenset(node.targets)), []).append(node)
    for group in groups.values():
        # The one that reads more variables is likelier to serve for both.
        for node, other in permutations(sorted(group, key=lambda x: len(x.reads)), 2):
            if node.is_branch and other.is_branch:
                side = other.targets.index(node.targets[0])
                this, that = graph.condition((node, 0)), graph.condition((other, side))
                claim = op("or", op("and", this, that), op("not", op("or", this, that)))
            else:
                claim = _sameness(node, other)
            provable = (
                node.targets and isinstance(claim, Operation) and not has_call_or_change(claim)
            )
            if claim == Constant(True) or (provable and holds(graph, node, claim)):
                yield node, other
