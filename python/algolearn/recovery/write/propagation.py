"""Puts the value of a variable in the places where it is read, so that the variable can go.

Copies, constants and temporaries are all removed in one way: at each place that reads the variable,
the terms that were assigned to it are tried, until one is proved to have its value there. A value
that calls or changes something must also keep its turn, so it moves only into the next statement.
That gives back `f(x) + g(y)`.

A variable that the log names is a part of what the program says. It goes only if it is a mere
second name for another variable, or for a short constant.
"""

from collections.abc import Iterator
from functools import partial

from algolearn.ir.expressions import Constant, Operation, Term, Variable, operations_in, subterms
from algolearn.recovery.statements import UNEXPLAINED, Assignment, Statement
from algolearn.recovery.write.algebra import simplified, size, substituted
from algolearn.recovery.write.flow_graph import REPEATING, FlowGraph, Node, never_fails
from algolearn.recovery.write.inequalities import same
from algolearn.recovery.write.proofs import holds, later
from algolearn.synthesis.terms.building import free_variables, op, operands_of, replaced

# Operations that may skip all but their first operand.
_SHORT_CIRCUITING = ("choose", "and", "or")
_QUICK = ("load_cell", "divide", "modulo", "true_divide", "shift_left", "shift_right", "apply")
# In nodes: `a[j - 1]` is worth writing twice, and about this much fits on a line.
_SHORT_TERM = 5
_LINE = 24
# A longer constant, such as 1000000007, deserves its name.
_SHORT_CONSTANT = 5


def inline_temporaries(graph: FlowGraph) -> bool:
    """Those that are read once, by the very next statement."""
    moved = False
    for node in reversed(graph.nodes):
        held, value, name = node.target, node.value, node.variable
        if name not in graph.nameless or held is None or value is None or value == UNEXPLAINED:
            continue
        host = node.targets[0]
        if graph.before(host) is not node or not _is_read_only_by(graph, name, host):
            continue
        if _may_move(graph, held, value, host) and (node.calls or _fits(host, held, value)):
            host.statement = host.changed(partial(replaced, changes={held: value}))
            node.statement = None
            graph.tidy()
            moved = True
    return moved


def _is_read_only_by(graph: FlowGraph, name: str, host: Node) -> bool:
    reads = sum(x == Variable(name) for term in host.terms for x in subterms(term))
    return reads == 1 and (
        name in host.assigns or not any(name in graph.live[x] for x in host.targets)
    )


def _may_move(graph: FlowGraph, held: Term, value: Term, host: Node) -> bool:
    if host.value is None or held not in (parts := list(subterms(host.value))):
        return False
    changes = graph.has_effect(value)
    for part in parts:
        repeated = operands_of(part, *REPEATING)
        skippable = operands_of(part, *_SHORT_CIRCUITING)[1:] if changes else ()
        if any(held in subterms(x) for x in (*repeated, *skippable)):
            return False
    mover = Node(Assignment(held, value))
    return not any(
        graph.has_effect(x)
        or (graph.disturbs(mover, x) and (isinstance(x, Operation) or str(x) in graph.pinned))
        for x in parts[: parts.index(held)]
    )


def _fits(host: Node, held: Term, value: Term) -> bool:
    """Whether the statement stays readable. A conditional expression is, only by itself."""
    if host.value == held:
        return True
    length = size(value) + sum(map(size, host.terms))
    return size(value) <= 3 or (length <= _LINE and not operands_of(value, "choose"))


def fold_moves(graph: FlowGraph) -> bool:
    """A branch that only picks a value to be copied becomes a conditional expression."""
    for test in (x for x in graph.nodes if x.is_branch and not x.calls and not x.changes):
        arms = [x if x.variable and graph.before(x) else None for x in test.targets]
        first = arms[0] or arms[1]
        if first is None or first.variable not in graph.nameless or first.target is None:
            continue
        arms = [x if x and x.variable == first.variable else None for x in arms]
        joins = {x.targets[0] if x else y for x, y in zip(arms, test.targets, strict=True)}
        readers = [x for x in graph.nodes if first.variable in x.reads]
        copied = len(readers) == 1 and readers[0].variable and readers[0].value == first.target
        values = [x.value if x and x.value else first.target for x in arms]
        if (
            len(joins) == 1
            and copied
            and all(map(_is_quick, values))
            and test.value
            and test.statement
        ):
            choice = op("choose", test.value, *values)
            test.statement = Assignment(first.target, choice, origin=test.statement.origin)
            test.targets = list(joins)
            graph.tidy()
            return True
    return False


def propagate(graph: FlowGraph) -> bool:
    changed = False
    for name in dict.fromkeys(x.variable for x in graph.nodes if x.variable):
        writers = [x for x in graph.nodes if name in x.assigns]
        readers = [x for x in graph.nodes if name in x.reads]
        if readers and _may_go(graph, name, writers, readers):
            plan = _without(graph, Variable(name), writers, readers)
            for node, statement in plan.items():
                node.statement = statement
            if plan:
                graph.tidy()
                changed = True
    return changed


def _may_go(graph: FlowGraph, name: str, writers: list[Node], readers: list[Node]) -> bool:
    if name in graph.pinned or name in graph.parameters or any(name in x.reads for x in writers):
        return False
    values = [x.value for x in writers if x.variable and x.value]
    if len(values) < len(writers) or not values or graph.usage.is_mutable(name):
        return False
    reads = sum(x == Variable(name) for node in readers for y in node.terms for x in subterms(y))
    if name in graph.nameless:
        return all(_is_quick(x) and (reads == 1 or _is_short(x, reads)) for x in values)
    if isinstance(values[0], Constant):
        return len(values) == 1 and (reads == 1 or len(str(values[0])) <= _SHORT_CONSTANT)
    return (
        len(values) == 1
        and isinstance(values[0], Variable)
        and values[0].name not in graph.nameless
    )


def _is_quick(term: Term) -> bool:
    """Whether it may be worked out again in each round of a loop."""
    return UNEXPLAINED.name not in free_variables(term) and all(
        x.function in _QUICK or never_fails(x) for x in operations_in(term)
    )


def _is_short(term: Term, reads: int) -> bool:
    if len(free_variables(term)) <= 1 and size(term) <= 3:
        return True
    return size(term) <= (_SHORT_TERM if operands_of(term, "load_cell") else 3) and reads <= 3


def _without(
    graph: FlowGraph, held: Variable, writers: list[Node], readers: list[Node]
) -> dict[Node, Statement | None]:
    """The new statements of the nodes that read the variable, if all can do without it."""
    plan: dict[Node, Statement | None] = {}
    for node in readers:
        if (value := _value_at(graph, held, writers, node)) is not None:
            plan[node] = substituted(graph, node, {held: value})
        elif (
            (first := graph.before(node))
            and first not in readers
            and _may_pair(graph, first, node, held)
            and (value := _value_at(graph, held, writers, first)) is not None
        ):
            plan[first], plan[node] = (
                _paired(first, Node(substituted(graph, node, {held: value}))),
                None,
            )
        else:
            return {}
    return plan | dict.fromkeys(writers)


def _value_at(graph: FlowGraph, held: Variable, writers: list[Node], node: Node) -> Term | None:
    for value in dict.fromkeys(_assigned(graph, held.name, node)):
        if held.name not in graph.nameless and value != writers[0].value:
            continue
        movable = _fits(node, held, value) and not _is_overtaken(graph, node, held, value)
        if movable and holds(graph, node, same(held, value)):
            return value
    return None


def _is_overtaken(graph: FlowGraph, node: Node, held: Term, value: Term) -> bool:
    """Whether the statement may itself change the value before it comes to read it."""
    several = len(node.stores) + len(node.assigns) > 1
    late = several and any(held in subterms(x) for x in node.stores)
    inner = [x for term in node.terms for part in operations_in(term) for x in part.operands]
    return (late or any(map(graph.has_effect, inner))) and graph.disturbs(node, value)


def _assigned(graph: FlowGraph, name: str, node: Node) -> Iterator[Term]:
    """The values of the assignments that reach the node, allowing for counters' steps since."""
    paths: list[tuple[Node, list[Node]]] = [(node, [])]
    seen = set()
    for last, between in paths:
        for source, _ in graph.edges_into[last]:
            if name in source.assigns and (value := source.value):
                for step in between:
                    value = later(graph, step, value)
                yield simplified(value, graph.usage)
            elif source not in seen:
                seen.add(source)
                paths.append((source, [source, *between]))


def _may_pair(graph: FlowGraph, first: Node, second: Node, held: Term) -> bool:
    """Whether two assignments can be one, as in a swap, where the second needs an old value."""
    if not all(isinstance(x.statement, Assignment) for x in (first, second)):
        return False
    shapes = {(len(x.stores), len(x.assigns)) for x in (first, second)}
    return (
        shapes in ({(1, 0)}, {(0, 1)})
        and second.value is not None
        and not any(map(graph.has_effect, (*first.terms, *second.terms)))
        and not any(held in subterms(x) for x in second.stores)
        and not graph.disturbs(first, second.value)
    )


def _paired(first: Node, second: Node) -> Statement:
    assert first.statement and first.target and first.value and second.target and second.value
    targets = op("make_tuple", first.target, second.target)
    values = op("make_tuple", first.value, second.value)
    return Assignment(targets, values, origin=first.statement.origin)
