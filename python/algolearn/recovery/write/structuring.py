"""Lays a flow graph out as nested loops and conditionals.

A walk from a node writes what the graph does from there until it meets its stop, and otherwise ends
in `continue`, `break` or `return`. So any choice of stops is correct, and a poor one only repeats
code. Each branch and loop takes the stop that repeats least. A graph that needs a jump out of two
loops into a third, or far too many copies, gets a variable for its state instead.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.recovery.statements import (
    Assignment,
    BreakStatement,
    ContinueStatement,
    ForStatement,
    IfStatement,
    Statement,
    WhileStatement,
)
from algolearn.recovery.write.algebra import size
from algolearn.recovery.write.flow_graph import FlowGraph, Node
from algolearn.synthesis.terms.building import joined, negated, op

_TRUE: Term = Constant(True)
_MOST_REPEATS = 4
# In nodes: about what fits on a line.
_LONGEST_CONDITION = 30
# What a copy of a statement costs, if it is one that ends the function. Any other costs 1.
_COPY_OF_AN_END = 0.4


class _Unstructured(Exception):
    """Loops and conditionals alone cannot say this briefly."""


@dataclass(frozen=True)
class _OpenLoop:
    header: Node
    follow: Node | None
    outer: frozenset[Node]


def structure(graph: FlowGraph) -> list[Statement]:
    _join_conditions(graph)
    try:
        return _Structurer(graph).walk(graph.start, None, None)
    except (_Unstructured, RecursionError):
        return _state_machine(graph)


def _join_conditions(graph: FlowGraph) -> None:
    """A test that only leads on to another, which can go the same other way, is an `and`."""
    for node in reversed(graph.nodes):
        while node.is_branch and (side := _continued_side(graph, node)) is not None:
            inner, other = node.targets[side], node.targets[1 - side]
            onward = 1 - inner.targets.index(other)
            test = joined("and", graph.condition((node, side)), graph.condition((inner, onward)))
            assert node.statement is not None
            node.statement = IfStatement(test, (), origin=node.statement.origin)
            node.targets = [inner.targets[onward], other]
            graph.tidy()


def _continued_side(graph: FlowGraph, node: Node) -> int | None:
    for side, inner in enumerate(node.targets):
        other = node.targets[1 - side]
        if inner.is_branch and graph.before(inner) is node and other in inner.targets:
            # Nested `if`s say the same in shorter lines, unless they would have to copy an arm.
            length = sum(map(size, (*node.terms, *inner.terms)))
            is_arm = len(graph.edges_into[other]) == 2 and other not in graph.loops
            if length <= _LONGEST_CONDITION or is_arm or node in graph.loops:
                return side
    return None


def _reach(starts: Iterable[Node | None], barriers: Collection[Node | None]) -> set[Node]:
    """The nodes that paths from the starts meet. They do not pass a barrier."""
    pending = list(filter(None, starts))
    found = set(pending)
    for node in pending:
        if node not in barriers:
            pending += (x for x in node.targets if x not in found)
            found.update(node.targets)
    return found


def _copying(
    arms: Sequence[Node], meeting: Node | None, stop: Node | None, jumps: Collection[Node | None]
) -> float:
    """The cost of what is written more than once, if the arms are each written until they meet."""
    written = Counter(x for arm in arms for x in _reach([arm], {*jumps, meeting}) - {meeting})
    written.update(_reach([meeting], {*jumps, stop}) - {stop})
    written.update(_reach([stop], jumps))
    return sum(
        (k - 1) * (1 if x.targets else _COPY_OF_AN_END)
        for x, k in written.items()
        if x not in jumps
    )


class _Structurer:
    def __init__(self, graph: FlowGraph) -> None:
        self._graph = graph
        self._budget = _MOST_REPEATS * len(graph.nodes)

    def walk(
        self, node: Node | None, stop: Node | None, loop: _OpenLoop | None, entering: bool = False
    ) -> list[Statement]:
        out: list[Statement] = []
        active = frozenset({loop.header, *loop.outer} if loop else ())
        jumps = {*active, loop.follow} if loop else set()
        while node is not None and (entering or node is not stop):
            self._budget -= 1
            if loop and not entering and node in (loop.header, loop.follow):
                return [*out, ContinueStatement() if node is loop.header else BreakStatement()]
            if self._budget < 0 or (loop and node in loop.outer):
                raise _Unstructured
            if node.is_for_header:
                raise _Unstructured
            repeats, entering = node in self._graph.loops and not entering, False
            if repeats or node.is_for_entry:
                header = node if repeats else node.targets[0]
                inner = _OpenLoop(header, self._follow(header, stop, active, jumps), active)
                out += self._while(inner) if repeats else self._for(node, inner, loop)
                node = inner.follow
            elif isinstance(node.statement, IfStatement) and node.is_branch:
                join = self._join(node.targets, stop, jumps)
                then, otherwise = (self.walk(x, join or stop, loop) for x in node.targets)
                out.append(replace(node.statement, body=then, otherwise=otherwise))
                node = join
            else:
                out += filter(None, [node.statement])
                node = node.targets[0] if node.targets else None
        return out

    def _while(self, loop: _OpenLoop) -> list[Statement]:
        test, body = _TRUE, self.walk(loop.header, None, loop, entering=True)
        match body:
            case [IfStatement(first, rest, [BreakStatement()]), *more] if first:
                test, body = first, [*rest, *more]
            case [IfStatement(first, [BreakStatement()], rest), *more] if first:
                test, body = negated(first), [*rest, *more]
        origin = loop.header.statement and loop.header.statement.origin
        return [WhileStatement(test, _without_last_continue(body), origin=origin)]

    def _for(self, entry: Node, loop: _OpenLoop, outer: _OpenLoop | None) -> list[Statement]:
        header = loop.header
        assert isinstance(entry.statement, ForStatement) and header.target is not None
        body = _without_last_continue(self.walk(header.targets[0], None, loop))
        otherwise = self.walk(header.targets[1], loop.follow, outer)
        written = replace(entry.statement, target=header.target, body=body)
        return [replace(written, otherwise=otherwise)] if _breaks(body) else [written, *otherwise]

    def _join(
        self, arms: Sequence[Node], stop: Node | None, jumps: Collection[Node | None]
    ) -> Node | None:
        """Where the arms of a branch meet, if they do."""
        ahead = [_reach([x], {*jumps, stop}) for x in arms]
        best, least = None, math.inf
        for node in sorted(ahead[0] & ahead[1], key=self._graph.rank.__getitem__):
            if node not in jumps and (cost := _copying(arms, node, stop, jumps)) < least:
                best, least = node, cost
            if not least:
                break
        return best

    def _follow(
        self,
        header: Node,
        stop: Node | None,
        active: frozenset[Node],
        jumps: Collection[Node | None],
    ) -> Node | None:
        """Where `break` leads. Every way on to an enclosing loop must pass there."""
        inside = _reach([header], active) - active
        body = {header, *(x for x in inside if header in _reach([x], active))}
        ordered = [header, *sorted(body - {header}, key=self._graph.rank.__getitem__)]
        exits = [to for x in ordered for to in x.targets if to not in body]
        own = [to for to in header.targets if to not in body]
        # What follows the end of a `for` loop's items is written outside it in any case.
        breaks = exits[len(own) :] if header.is_for_header else exits

        def cost(follow: Node) -> tuple[float, int]:
            within = _reach(breaks, {*active, follow}) - {follow}
            if within & active:
                return math.inf, 0
            # A loop whose own end does not lead there needs `while True`, or an `else`.
            awkward = own not in ([], [follow])
            copied = _copying(exits, follow, stop, jumps)
            return copied + awkward, len(within)

        candidates = sorted(_reach(exits, {*jumps, stop}), key=self._graph.rank.__getitem__)
        return min(candidates, key=cost, default=None)


def _breaks(body: Sequence[Statement]) -> bool:
    return any(
        isinstance(x, BreakStatement)
        or (isinstance(x, IfStatement) and _breaks(x.body))
        or (isinstance(x, IfStatement | ForStatement) and _breaks(x.otherwise))
        for x in body
    )


def _without_last_continue(body: Sequence[Statement]) -> list[Statement]:
    match body:
        case [*rest, ContinueStatement()]:
            return rest
        case [*rest, IfStatement() as last]:
            then, otherwise = map(_without_last_continue, (last.body, last.otherwise))
            return [*rest, replace(last, body=then, otherwise=otherwise)]
        case [*rest, ForStatement() as loop]:
            return [*rest, replace(loop, otherwise=_without_last_continue(loop.otherwise))]
    return list(body)


def _state_machine(graph: FlowGraph) -> list[Statement]:
    """One loop, with a case for each node that several edges lead to."""
    shared = (x for x in graph.nodes if len(graph.edges_into[x]) > 1 and x.targets)
    numbers = {node: k for k, node in enumerate(shared)}
    state = Variable("<state>")

    def go(node: Node) -> list[Statement]:
        return [Assignment(state, Constant(numbers[node]))] if node in numbers else run(node)

    def remaining(header: Node) -> Variable:
        return Variable(f"<items {graph.rank[header]}>")

    def run(node: Node) -> list[Statement]:
        arms = list(map(go, node.targets))
        if node.is_for_entry and node.value:
            return [Assignment(remaining(node.targets[0]), op("deque", node.value)), *arms[0]]
        if node.is_for_header and node.target:
            taking = Assignment(node.target, op(".popleft", remaining(node)))
            return [IfStatement(remaining(node), [taking, *arms[0]], arms[1])]
        if isinstance(node.statement, IfStatement) and node.is_branch:
            return [replace(node.statement, body=arms[0], otherwise=arms[1])]
        return [*filter(None, [node.statement]), *(arms[0] if arms else ())]

    cases = [IfStatement(op("==", state, Constant(k)), run(node)) for node, k in numbers.items()]
    return [*go(graph.start), WhileStatement(_TRUE, cases)]
