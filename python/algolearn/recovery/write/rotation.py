"""Makes one plain loop, with its test at the top, of one that is rotated or has a round apart.

A compiler turns `while c: B` into `if c: do B while c`, and a log with no states shows the same. A
log with one row for each round hides the first round in the step before the loop, or the last in
the step after it.

Where `c` is proved to hold at the start of every round, a test of it can be put there, and changes
nothing. The old tests are then *shortcuts*: going on round the loop would come to the same. Each
that is proved to be one is removed, and with it the copy of the round that it led to.
"""

from collections.abc import Callable, Iterator
from itertools import islice, product

from algolearn.ir.expressions import Constant, Operation, Term
from algolearn.recovery.statements import Assignment, IfStatement, root, values_after
from algolearn.recovery.write.algebra import simplified, substituted
from algolearn.recovery.write.equivalence import may_replace
from algolearn.recovery.write.flow_graph import (
    Edge,
    FlowGraph,
    Node,
    has_call_or_change,
    is_harmless,
)
from algolearn.recovery.write.inequalities import same
from algolearn.recovery.write.lowering import lowered
from algolearn.recovery.write.proofs import holds, later, step_of
from algolearn.recovery.write.variables import drop_dead_code
from algolearn.synthesis.terms.building import ONE, ZERO, op, operands_of, replaced

# Of the ways to start a loop a round earlier, or to leave it a round later.
_MOST_TRIES = 8
# A test's edge that stays in the loop, the tests to put in its place, and where those may lead out.
_Move = tuple[Edge, list[Term], list[Node]]


def rotate_loops(graph: FlowGraph) -> None:
    for header in list(graph.loops)[::-1]:
        while top := _rotated(graph, header, _bottom_tests):
            header = top
            _drop_shortcuts(graph, header, graph.latches)
        _rotated(graph, header, _last_round)
    for header in list(graph.loops):
        _raise_test(graph, header)
    # A shortcut may pass by several loops, all of which had first to get their tests.
    for header in [x for x in graph.loops if x.is_branch]:
        _drop_shortcuts(graph, header, graph.entries)
        _take_in_first_round(graph, header)


def _rotated(
    graph: FlowGraph, header: Node, candidates: Callable[[FlowGraph, Node], Iterator[_Move]]
) -> Node | None:
    """The new header, if a test could move there from within the loop."""
    if header not in graph.loops or header.is_for_header:
        return None
    for edge, claims, outs in candidates(graph, header):
        test, side = edge
        provable = (x for x in claims if not has_call_or_change(x) and holds(graph, header, x))
        for claim, out in ((x, y) for x in provable for y in outs):
            origin = test.statement and test.statement.origin
            top = Node(IfStatement(claim, (), origin=origin), header, out)
            for source, k in graph.edges_into[header]:
                source.targets[k] = top
            graph.tidy()
            if moved := may_replace(graph, (test, 1 - side), test.targets[side]):
                test.bypass(test.targets[side])
            else:
                top.bypass(header)
            graph.tidy()
            if moved:
                return top
    return None


def _bottom_tests(graph: FlowGraph, header: Node) -> Iterator[_Move]:
    body = graph.loops[header]
    for (test, side), between in list(_tests_before(graph, graph.latches(header))):
        if test is not header and test.targets[1 - side] not in body:
            yield (test, side), _claims(graph, (test, side), between), [test.targets[1 - side]]


def _last_round(graph: FlowGraph, header: Node) -> Iterator[_Move]:
    """The way out may begin with a last round. It ends further on, or as a skipped loop does."""
    body = graph.loops[header]
    if not header.is_branch or body.issuperset(header.targets):
        return
    side = int(header.targets[0] not in body)
    ahead = [header.targets[1 - side]]
    for node in ahead:
        if node not in graph.loops and len(ahead) < _MOST_TRIES:
            ahead += (x for x in node.targets if x not in ahead)
    written = [
        {x for node in own for x in (*node.assigns, *map(root, node.changes))}
        for own in (body, ahead)
    ]
    outs = ahead[1:] if written[0] & written[1] else []
    skipping = (x.targets[1 - k] for (x, k), _ in _tests_before(graph, graph.entries(header)))
    outs += (x for x in skipping if x.is_return and x not in ahead)
    # Any one way round the loop tells how the test reads a round later.
    path = [header, header.targets[side]]
    while onward := [x for x in path[-1].targets if x in body and x not in path]:
        path.append(onward[-1 if path[-1] in graph.loops else 0])
    if outs:
        yield (header, side), _claims(graph, (header, side), path), outs


def _tests_before(graph: FlowGraph, edges: list[Edge]) -> Iterator[tuple[Edge, list[Node]]]:
    """The branches that lead to these edges by assignments alone, each with those."""
    paths: list[tuple[Edge, list[Node]]] = [(x, []) for x in edges]
    for (node, side), between in paths:
        if node.is_branch:
            yield (node, side), between
        elif node.variable and not node.calls and not node.changes and node not in between:
            paths += ((x, [node, *between]) for x in graph.edges_into[node])


def _claims(graph: FlowGraph, edge: Edge, between: list[Node]) -> list[Term]:
    """The edge's condition as it reads at the header. `i != n` is likely to mean `i < n`."""
    claim = graph.condition(edge)
    for node in between:
        if step_of(graph, node):
            claim = later(graph, node, claim)
        elif node.statement and not node.is_branch:
            held = values_after([node.statement]).items()
            claim = replaced(claim, {y: x for x, y in held if not isinstance(y, Constant)})
    claim = simplified(claim, graph.usage)
    if (sides := operands_of(claim, "!=")) and graph.usage.is_integer(*sides):
        return [*(simplified(op(x, *sides), graph.usage) for x in "<>"), claim]
    return [claim]


def _drop_shortcuts(graph: FlowGraph, top: Node, edges: Callable[[Node], list[Edge]]) -> None:
    while top in graph.loops:
        for (test, side), _ in _tests_before(graph, edges(top)):
            if test not in graph.loops and may_replace(graph, (test, 1 - side), test.targets[side]):
                test.bypass(test.targets[side])
                graph.tidy()
                break
        else:
            return


def _take_in_first_round(graph: FlowGraph, header: Node) -> None:
    """A test and what follows may be the loop's first round, had it started from other values."""
    if (
        header not in graph.loops
        or len(found := list(_tests_before(graph, graph.entries(header)))) != 1
    ):
        return
    (test, side), between = found[0]
    values = values_after(filter(None, (x.statement for x in between)))
    if test in graph.loops or all(map(is_harmless, values.values())):
        return
    writers = {x: node for node in graph.nodes if node in graph.loops[header] for x in node.assigns}
    other = test.targets[1 - side]
    starts: dict[Term, list[Term]] = {}
    for variable, value in values.items():
        if str(variable) not in graph.live[header]:
            continue
        starts[variable] = [value]
        if writer := writers.get(str(variable)):
            step = step_of(graph, writer)
            starts[variable] = (
                [simplified(op("subtract", value, step), graph.usage)] if step else []
            )
            starts[variable] = [x for x in starts[variable] if is_harmless(x)] or [
                variable if str(variable) in graph.live[test] else ZERO,
                *([other.value] if other.is_return and other.value else [ONE]),
            ]
    for choice in islice(product(*starts.values()), _MOST_TRIES):
        first = lowered([Assignment(*x) for x in zip(starts, choice, strict=True)], header)
        if all(may_replace(graph, (test, k), first) for k in (1 - side, side)):
            test.bypass(first)
            graph.tidy()
            return


def recompute_in_loops(graph: FlowGraph) -> None:
    """What is worked out before a loop, and again for each next round, is so as each one begins."""
    for header in [x for x in graph.loops if not x.is_for_header]:
        for latch, _ in graph.latches(header)[:1]:
            tail = [latch]
            while (node := graph.before(tail[0])) and node is not header:
                tail.insert(0, node)
            for k, node in enumerate(tail):
                _recompute(graph, header, node, tail[k + 1 :])


def _recompute(graph: FlowGraph, header: Node, node: Node, after: list[Node]) -> None:
    name, target, value = node.variable, node.target, node.value
    if not (name and target and node.statement and isinstance(value, Operation)):
        return
    if header not in graph.loops or name not in graph.live[header] - node.reads:
        return
    if node.calls or node.changes or graph.usage.is_mutable(name) or name in graph.pinned:
        return
    for step in after:
        value = later(graph, step, value)
    value = simplified(value, graph.usage)
    is_test = header.is_branch and not graph.loops[header].issuperset(header.targets)
    if (is_test and name in header.reads) or not holds(graph, header, same(target, value)):
        return
    statement = Assignment(target, value, origin=node.statement.origin)
    if is_test:
        graph.insert((header, 0), statement)
        graph.insert((header, 1), statement)
    else:
        header.targets = [Node(header.statement, *header.targets)]
        header.statement = statement
    graph.tidy()
    drop_dead_code(graph)


def _raise_test(graph: FlowGraph, header: Node) -> None:
    """What stands before a loop's test goes behind it, if it matters on just one side."""
    path = [header]
    while len(path[-1].targets) == 1 and graph.before(path[-1].targets[0]):
        path.append(path[-1].targets[0])
    *before, test = path
    if not test.is_branch or graph.loops[header].issuperset(test.targets):
        return
    if (
        len(before) == 1
        and header.statement
        and header.variable in test.reads
        and step_of(graph, header)
    ):
        needing = [k for k, x in enumerate(test.targets) if header.variable in graph.live[x]]
        if len(needing) == 1 and not test.calls and not test.changes:
            test.statement = substituted(graph, test, values_after([header.statement]))
            graph.insert((test, needing[0]), header.statement)
            header.statement = None
            graph.tidy()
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
