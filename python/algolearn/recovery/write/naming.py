"""Names each nameless variable for its role.

A role shows in how a variable gets its values and where they go: one that steps and picks cells is
an index, one that gathers values is a total, and one that takes a value which has just beaten it is
the best so far. Each role has a list of names, and a variable gets the first that is free.
"""

from collections.abc import Iterator
from itertools import count, permutations

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms
from algolearn.recovery.write.algebra import integer
from algolearn.recovery.write.flow_graph import FlowGraph, Node
from algolearn.recovery.write.proofs import step_of
from algolearn.recovery.write.usage import BOOLEAN, TEXT
from algolearn.recovery.write.variables import rename
from algolearn.synthesis.terms.building import (
    BITWISE,
    MINUS_ONE,
    ONE,
    ORDERS,
    SHIFTS,
    free_variables,
    operands_of,
    replaced,
)

_INDEX = ("i", "j", "k", "p", "q")
_ITEM = ("x", "y", "z")
_UNREAD = ("_",)
# Of a variable that is updated from itself, by the outermost operation.
_GATHERING = {"add": "total", "subtract": "total", "multiply": "product"}
_GATHERING |= {"minimum": "smallest", "maximum": "largest", "divide": "rest", "modulo": "rest"}
_GATHERING |= dict.fromkeys((*BITWISE, *SHIFTS), "bits")
_MEASURING = {"modulo": "remainder", "divide": "quotient", "subtract": "difference"}
_MEASURING |= {"add": "total", "multiply": "product", "call": "result"}
_MEASURING |= {"minimum": "smallest", "maximum": "largest"}


def name_for_roles(graph: FlowGraph) -> None:
    present = [*graph.parameters, *(x for node in graph.nodes for x in sorted(node.assigns))]
    taken = {x for x in (*present, *graph.pinned) if x not in graph.nameless}
    names: dict[str, str] = {}
    extents = {x: _extent(graph, x) for x in dict.fromkeys(present) if x in graph.nameless}
    for name, extent in extents.items():
        wishes = _wishes(graph, name)
        # An index is known by its loop, so the next loop may have the same.
        shareable = wishes in (_INDEX, _UNREAD) and name not in graph.parameters
        used = {
            new
            for old, new in names.items()
            if not shareable or new not in wishes or (wishes == _INDEX and extents[old] & extent)
        }
        numbered = (f"{wishes[0]}{k}" for k in count(2))
        free = (x for own in (wishes, numbered) for x in own if x not in taken and x not in used)
        names[name] = next(free)
    if names:
        graph.usage = graph.usage.with_variables({y: Variable(x) for x, y in names.items()})
        rename(graph, names)


def _extent(graph: FlowGraph, name: str) -> set[Node]:
    nodes = {x for x in graph.nodes if name in graph.live[x] or name in x.assigns}
    return nodes.union(*(graph.loops.get(x, ()) for x in nodes if name in x.assigns))


def _wishes(graph: FlowGraph, name: str) -> tuple[str, ...]:
    variable, kind = Variable(name), graph.usage.kinds.get(name, ())
    writers = [x for x in graph.nodes if name in x.assigns]
    parts = [y for x in graph.nodes for term in x.terms for y in subterms(term)]
    returned = any(x.is_return and x.value == variable for x in graph.nodes)
    if variable not in parts and name not in graph.parameters:
        return _UNREAD
    if headers := [x for x in writers if x.is_for_header]:
        items = graph.entries(headers[0])[0][0].value if headers[0] in graph.loops else None
        return _INDEX if operands_of(items, "range") else ("char", *_ITEM)[kind != TEXT :]
    if name in graph.usage.containers and not any(x.calls for x in writers):
        if name in graph.parameters:
            return ("text",) if kind == TEXT else ("a", "b", "c")
        return ("result",) if returned else ("text" if kind == TEXT else "items",)
    if role := _in_a_bisection(graph, variable):
        return (role,)
    if any(_keeps_the_best(graph, x) for x in writers):
        return ("best",)
    updates = [x for x in writers if name in x.reads and x.value]
    indexes = any(name in free_variables(x[1]) for y in parts if (x := operands_of(y, "load_cell")))
    if updates and all(integer(step_of(graph, x)) for x in updates):
        tested = any(x.is_branch and name in x.reads for x in graph.nodes)
        return _INDEX if indexes or (tested and not returned) else ("count", "length")
    if role := _as_a_bound(graph, variable):
        return role, *_ITEM
    if indexes:
        return (
            ("gap", "step")
            if any(operands_of(x.value, "divide", "multiply") for x in updates)
            else _INDEX
        )
    if {x.value for x in writers} == {ONE, MINUS_ONE}:
        return ("sign",)
    if kind == BOOLEAN:
        return ("found", "flag")
    values = [x.value for x in updates or writers if isinstance(x.value, Operation)]
    if not updates and any(operands_of(y, "length") for x in values for y in subterms(x)):
        return ("n", "m", "size")
    roles = _GATHERING if updates else _MEASURING
    if values and operands_of(values[0], "load_cell"):
        return (
            ("key", "item") if any(x.stores and x.value == variable for x in graph.nodes) else _ITEM
        )
    if values and (role := roles.get(_outermost(values[0]))):
        return (role, "current") if updates else (role, *_ITEM)
    return ("result",) if returned else ("value", *_ITEM) if updates else _ITEM


def _as_a_bound(graph: FlowGraph, variable: Variable) -> str | None:
    """Of a helper's parameter. Its caller has no name for it to go by."""
    if variable.name not in graph.parameters:
        return None
    ranges = [x for node in graph.nodes if (x := operands_of(node.value, "range"))]
    if any(len(x) > 1 and x[0] == variable for x in ranges):
        return "start"
    tests = (
        operands_of(graph.condition((x, k)), "<")
        for x in graph.loops
        if x.is_branch
        for k in (0, 1)
    )
    return "end" if any(variable in x[len(x) > 1 : 2] for x in (*ranges, *tests)) else None


def _outermost(value: Operation) -> str:
    """A mask or a modulus only keeps a number within its width."""
    match value:
        case Operation("bit_and" | "modulo", (Operation() as inner, Constant())):
            return _outermost(inner)
    return value.function


def _in_a_bisection(graph: FlowGraph, variable: Variable) -> str | None:
    for node in graph.nodes:
        halves = any(_halved(node.value)) if node.value else False
        if not (halves and node.variable and len(node.reads - {node.variable}) == 2):
            continue
        moved = [x for x in graph.nodes if x.variable in node.reads and x.reads == {node.variable}]
        if not moved and not any(x.calls and node.variable in x.reads for x in graph.nodes):
            continue
        if node.target == variable:
            return "middle"
        if variable.name in node.reads:
            # The lower end starts at a constant, or else is the one that moves past the middle.
            ends = sorted(
                node.reads,
                key=lambda x: (
                    not _starts_fixed(graph, x),
                    not _rises(moved, x),
                    [*graph.parameters, x].index(x),
                    x,
                ),
            )
            return "low" if ends[0] == variable.name else "high"
    return None


def _halved(value: Term) -> Iterator[bool]:
    for part in subterms(value):
        yield operands_of(part, "divide")[1:] == (Constant(2),)
        yield operands_of(part, "shift_right")[1:] == (Constant(1),)


def _starts_fixed(graph: FlowGraph, name: str) -> bool:
    return any(x.variable == name and isinstance(x.value, Constant) for x in graph.nodes)


def _rises(moved: list[Node], name: str) -> bool:
    return any(x.variable == name and operands_of(x.value, "add") for x in moved)


def _keeps_the_best(graph: FlowGraph, node: Node) -> bool:
    """Whether the node assigns a value that a test has just compared with the old one."""
    test: Node | None = node
    while test and not test.is_branch:
        test = graph.before(test)
    if test is None or node.value is None or node.target is None or node.variable in node.reads:
        return False
    sides = operands_of(test.value, *ORDERS)
    return any(
        replaced(old, {node.target: node.value}) == new for old, new in permutations(sides, 2)
    )
