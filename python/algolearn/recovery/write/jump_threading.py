"""Leads a jump past the tests whose outcome it has already settled.

Flattened code sets a variable to the number of its next block, and a dispatch loop looks that up.
The graph is copied once for each value that such a variable can have at each node. In each copy the
tests on it are constant, so they drop out, and with them the loop and the variable. The same folds
a flag that is set only to be tested. The copy is kept if it repeats less than it saves.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import takewhile

from algolearn.ir.expressions import Constant, Operation, Term, Variable
from algolearn.recovery.statements import Assignment, IfStatement
from algolearn.recovery.write.algebra import simplified, substituted
from algolearn.recovery.write.flow_graph import Edge, FlowGraph, Node, has_call_or_change
from algolearn.recovery.write.proofs import holds_on
from algolearn.synthesis.terms.building import OPPOSITES, replaced

# The values that some variables are known to have.
_Known = frozenset[tuple[Term, Term]]


def fold_dispatch(graph: FlowGraph) -> bool:
    return any(_specialize(graph, names) for names in dict.fromkeys(_steering(graph)))


def _steering(graph: FlowGraph) -> Iterator[frozenset[str]]:
    """Sets of variables that some branch alone depends on, and that get only constant values."""
    for branch in (x for x in graph.nodes if x.is_branch and len(x.reads) == 1):
        names = set(branch.reads)
        for _ in graph.nodes:
            writers = [x for x in graph.nodes if x.assigns & names]
            sources = {y for x in writers if x.value for y in _sources(x.value)}
            if sources <= names:
                break
            names |= sources
        # A person's flag has two values. A variable with more is a program counter.
        enough = names <= graph.nameless or len({x.value for x in writers}) > 2
        if (
            enough
            and names.isdisjoint((*graph.parameters, *graph.pinned))
            and all(x.variable and x.value and not has_call_or_change(x.value) for x in writers)
            and not any(map(graph.usage.is_mutable, names))
        ):
            yield frozenset(names)


def _sources(value: Term) -> Iterator[str]:
    """The variables that a value is made of, apart from those that only choose among its cases."""
    if isinstance(value, Variable):
        yield value.name
    elif isinstance(value, Operation) and value.function not in OPPOSITES:
        for operand in value.operands[value.function == "choose" :]:
            yield from _sources(operand)


def _specialize(graph: FlowGraph, names: frozenset[str]) -> bool:
    copies: dict[tuple[Node, _Known], Node] = {}
    pending: list[tuple[Node, _Known]] = []
    kept: Counter[Node] = Counter()

    def copy_of(node: Node, known: dict[Term, Term]) -> Node:
        key = node, frozenset(x for x in known.items() if str(x[0]) in graph.live[node])
        if key not in copies:
            copies[key] = Node()
            pending.append(key)
        return copies[key]

    def assigning(node: Node, value: Term, known: dict[Term, Term]) -> Node:
        """A case of its own for each constant that the value may be."""
        assert isinstance(node.statement, Assignment)
        target, origin = node.statement.target, node.statement.origin
        if test := _first_condition(value):
            cases = (
                simplified(replaced(value, {test: Constant(x)}), graph.usage) for x in (True, False)
            )
            return Node(
                IfStatement(test, (), origin=origin), *(assigning(node, x, known) for x in cases)
            )
        after = {x: y for x, y in known.items() if x != target}
        if isinstance(value, Constant):
            after[target] = value
        else:
            kept[node] += 1
        return Node(replace(node.statement, value=value), copy_of(node.targets[0], after))

    first = copy_of(graph.start.targets[0], {})
    for node, values in pending:
        known, copy = dict(values), copies[node, values]
        copy.statement = node.statement
        if node.reads & names:
            copy.statement = substituted(graph, node, known)
        if node.variable in names and copy.value:
            copy.bypass(assigning(node, copy.value, known))
        elif node.is_branch and isinstance(copy.value, Constant):
            copy.bypass(copy_of(node.targets[not copy.value.value], known))
        else:
            copy.targets = [copy_of(x, known) for x in node.targets]
            kept[node] += not (node.is_guard and isinstance(copy.value, Constant))
        # A `for` loop's place in its items cannot be copied. A counter has values without end.
        if (node.is_for_header and kept[node] > 1) or len(copies) > len(graph.nodes) ** 2:
            return False
        if kept.total() > 2 * len(graph.nodes):
            return False
    repeated = sum(k - 1 for node, k in kept.items() if k and node.targets)
    decided = [x for x in graph.nodes[1:] if not kept[x]]
    if 2 * repeated >= len(decided) or not any(x.is_branch for x in decided):
        return False
    graph.start.targets = [first]
    graph.nameless |= names
    graph.tidy()
    return True


def _first_condition(value: Term) -> Term | None:
    """The test that is worked out first and in any case, of those on which the value depends."""
    if not isinstance(value, Operation):
        return None
    if value.function in OPPOSITES:
        return value
    if value.function == "choose":
        return value.operands[0]
    operands = value.operands[:1] if value.function in ("and", "or") else value.operands
    return next(filter(None, map(_first_condition, operands)), None)


def thread_decided(graph: FlowGraph) -> None:
    """A test goes if its outcome is known on each of the ways to it."""
    for test in [x for x in graph.nodes if x.is_branch and not x.calls and not x.changes]:
        edges = graph.edges_into.get(test, [])
        sides = list(takewhile(lambda x: x is not None, map(partial(_side, graph, test), edges)))
        if edges and len(sides) == len(edges) and test not in test.targets:
            for (source, k), side in zip(edges, sides, strict=True):
                source.targets[k] = test.targets[bool(side)]
            graph.tidy()


def _side(graph: FlowGraph, test: Node, edge: Edge) -> int | None:
    """A person's test is seldom idle, so for that only a constant just set is looked for."""
    if graph.usage.registers:
        return next((k for k in (0, 1) if holds_on(graph, edge, graph.condition((test, k)))), None)
    node: Node | None = edge[0] if len(test.reads) == 1 and test not in graph.loops else None
    while node and node.assigns.isdisjoint(test.reads) and not node.calls:
        node = graph.before(node)
    if node and node.variable and node.target and test.value and isinstance(node.value, Constant):
        value = simplified(replaced(test.value, {node.target: node.value}), graph.usage)
        return int(not value.value) if isinstance(value, Constant) else None
    return None


def thread_latches(graph: FlowGraph) -> None:
    """A loop whose round makes its own test fail is an `if`."""
    for header in list(graph.loops):
        if not header.is_branch or header.calls or header.changes:
            continue
        for latch, side in graph.latches(header):
            path = [latch]
            while len(path[-1].targets) == 1 and (source := graph.before(path[-1])):
                path.append(source)
            if path[-1] is not header or latch is header:
                continue
            other = 1 - header.targets.index(path[-2])
            if holds_on(graph, (latch, side), graph.condition((header, other)), len(path)):
                latch.targets[side] = header.targets[other]
                graph.tidy()


def return_early(graph: FlowGraph) -> bool:
    """Gives each assignment of the result a `return` of its own, into which it can then move."""
    changed = False
    for node in graph.nodes:
        if node.variable in graph.nameless and node.variable not in node.reads:
            end = node.targets[0]
            if end.is_return and node.variable in end.reads and not graph.before(end):
                node.targets = [Node(end.statement)]
                changed = True
    graph.tidy()
    return changed
