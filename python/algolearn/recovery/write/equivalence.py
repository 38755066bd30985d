"""Proves that two pieces of code come to the same, so that one can serve for both.

Each of two ways on from a branch is run with symbols for values: those that the variables have at
the branch. Such a *course* notes what it assigns and what else it does, and goes through the tests
that it can decide. The two are equivalent if they meet, having done the same, with the same in
every live variable. At a test that stays open, both of its cases are tried.

One way is the program's own, and the other is to replace it. That one must not fail where the
first does not, so it may only read cells and divide as the first does too.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import permutations
from typing import NamedTuple

from algolearn.ir.expressions import Constant, Operation, Term, Variable
from algolearn.recovery.write.flow_graph import (
    REPEATING,
    FlowGraph,
    Node,
    has_call_or_change,
    is_harmless,
    never_fails,
)
from algolearn.recovery.write.inequalities import same
from algolearn.recovery.write.proofs import holds
from algolearn.synthesis.terms.building import op, operands_of, replaced

_LONGEST_COURSE = 20
_MOST_OPEN_TESTS = 2


class _Point(NamedTuple):
    """Where a course has come to, what it has assigned, and what else it has done."""

    node: Node | None
    values: Mapping[Term, Term]
    deeds: tuple[Node, ...]


def may_replace(graph: FlowGraph, edge: tuple[Node, int], new: Node) -> bool:
    """Whether the branch may go to the new node where it now takes this edge."""
    test, side = edge
    if test.calls or test.changes:
        return False
    return _Comparison(graph, test, graph.condition(edge)).agrees(test.targets[side], new)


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
                claim: Term = op("or", op("and", this, that), op("not", op("or", this, that)))
            else:
                claim = sameness(node, other)
            provable = (
                node.targets and isinstance(claim, Operation) and not has_call_or_change(claim)
            )
            if claim == Constant(True) or (provable and holds(graph, node, claim)):
                yield node, other


def sameness(first: Node, second: Node) -> Term:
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


@dataclass
class _Comparison:
    graph: FlowGraph
    test: Node
    condition: Term
    # The tests that stayed open, each with the side that is now taken.
    cases: tuple[tuple[Term, int], ...] = ()
    # What the old course works out without fail, and the test at which the new one had to stop.
    safe: list[Term] = field(default_factory=list)
    open_test: Term | None = None

    def agrees(self, old: Node, new: Node) -> bool:
        self.safe = [x for term in self.test.terms for x in _certain_parts(term)]
        points = {x.node: x for x in self._course(old, is_new=False)}
        if any(x.node in points and self._meet(x, points[x.node]) for x in self._course(new, True)):
            return True
        if self.open_test is None or len(self.cases) >= _MOST_OPEN_TESTS:
            return False
        cases = ((*self.cases, (self.open_test, side)) for side in (0, 1))
        return all(replace(self, cases=x, open_test=None).agrees(old, new) for x in cases)

    def _holds(self, claim: Term) -> bool:
        given = (op("not", x) if side else x for x, side in self.cases)
        return holds(self.graph, self.test, claim, [self.condition, *given])

    def _meet(self, this: _Point, that: _Point) -> bool:
        if len(this.deeds) != len(that.deeds):
            return False
        live = map(Variable, sorted(self.graph.live[this.node] if this.node else self.graph.pinned))
        values = (same(this.values.get(x, x), that.values.get(x, x)) for x in live)
        return self._holds(op("and", *map(sameness, this.deeds, that.deeds), *values))

    def _course(self, node: Node, is_new: bool) -> Iterator[_Point]:
        values: dict[Term, Term] = {}
        deeds: tuple[Node, ...] = ()
        for _ in range(_LONGEST_COURSE):
            yield _Point(node, dict(values), deeds)
            step = Node(node.changed(partial(replaced, changes=values)))
            read = [*filter(None, [step.value]), *(x.operands[1] for x in step.stores)]
            if step.calls or not all(self.graph.is_steady(x, deeds) for x in read):
                return
            if node is self.test or node.is_for_entry or node.is_for_header:
                return
            if not is_new:
                self.safe += (x for term in read for x in _certain_parts(term))
            side: int | None = 0
            if step.value and (node.is_branch or node.is_guard):
                side = self._side_taken(step.value, is_new)
                side = side if node.is_branch else 0 if side == 1 else None
            elif not step.assigns:
                deeds += (step,)
            elif (assigned := _assigned(step)) and (not is_new or self._is_safe(read[0])):
                values |= assigned
            else:
                return
            if side is None:
                return
            if not node.targets:
                yield _Point(None, values, deeds)
                return
            node = node.targets[side]

    def _is_safe(self, term: Term) -> bool:
        if not isinstance(term, Operation) or is_harmless(term) or term in self.safe:
            return True
        if never_fails(term):
            return all(map(self._is_safe, term.operands))
        return any(self._holds(same(term, x)) for x in self.safe if operands_of(x, term.function))

    def _side_taken(self, test: Term, is_new: bool) -> int | None:
        if parts := operands_of(test, "and", "or"):
            deciding = int(bool(operands_of(test, "and")))
            for part in parts:
                if (side := self._side_taken(part, is_new)) != 1 - deciding:
                    return side
            return 1 - deciding
        if is_new and not self._is_safe(test):
            return None
        # A test whose cases are being tried may come again in other words.
        for case, side in self.cases:
            if self._holds(same(test, case)):
                return side
        if not is_new:
            return None
        side = next((k for k, x in ((1, op("not", test)), (0, test)) if self._holds(x)), None)
        self.open_test = test if side is None else None
        return side


def _assigned(step: Node) -> dict[Term, Term]:
    """Nothing, unless the statement only gives values to variables."""
    if step.changes or step.target is None or step.value is None:
        return {}
    if step.variable:
        return {step.target: step.value}
    targets, values = (operands_of(x, "make_tuple") for x in (step.target, step.value))
    plain = len(targets) == len(values) == len(step.assigns)
    return dict(zip(targets, values, strict=True)) if plain else {}


def _certain_parts(term: Term) -> Iterator[Term]:
    """The operations that are worked out whenever the term is."""
    if isinstance(term, Operation):
        yield term
        if term.function not in REPEATING:
            for operand in term.operands[: 1 if term.function in ("and", "or", "choose") else None]:
                yield from _certain_parts(operand)
