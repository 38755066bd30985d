"""Lays a graph out as nested loops and conditionals.

A walk from a node writes what the graph does from there until it meets its stop, and otherwise ends
in `continue`, `break` or `return`. So any choice of stops is correct, and a poor one only repeats
code. A graph that would need a jump out of two loops gets a variable for its state instead.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from algolearn.ir.digraphs import back_edges
from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.recovery.flow_analysis import reachable
from algolearn.recovery.statements import (
    Assignment,
    BreakStatement,
    ContinueStatement,
    ForStatement,
    IfStatement,
    RaiseStatement,
    Statement,
    WhileStatement,
)
from algolearn.synthesis.terms.building import negated, op

_TRUE = Constant(True)
_MOST_REPEATS = 4


@dataclass(frozen=True)
class BasicBlock:
    """It runs its statements, then goes to the first target whose test holds, or to the last.

    The header of a `for` loop has its target and items as `loop`, and leads to its body and exit.
    """

    statements: Sequence[Statement] = ()
    tests: Sequence[Term] = ()
    targets: Sequence[Hashable] = ()
    loop: tuple[Term, Term] | None = None
    # The log's state that its tests are from.
    state: str = ""
    origin: Hashable = None


class Unstructured(Exception):
    """Loops and conditionals alone cannot say this briefly."""


@dataclass(frozen=True)
class _OpenLoop:
    header: Hashable
    follow: Hashable
    outer: frozenset[Hashable]


def structure(blocks: Mapping[Hashable, BasicBlock], start: Hashable) -> list[Statement]:
    """A block with no target must end in a `ReturnStatement`."""
    try:
        return _Structurer(blocks, start).walk(start, None, None)
    except (Unstructured, RecursionError):
        return _state_machine(blocks, start)


def _edges_of(blocks: Mapping[Hashable, BasicBlock]) -> list[tuple[Hashable, Hashable]]:
    return [(node, target) for node, block in blocks.items() for target in block.targets]


@dataclass
class _Structurer:
    blocks: Mapping[Hashable, BasicBlock]
    start: Hashable
    headers: set[Hashable] = field(default_factory=set)
    # Each node comes after all that lead to it, but for the edges that close loops.
    order: list[Hashable] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._budget = _MOST_REPEATS * len(self.blocks)
        self._edges = _edges_of(self.blocks)
        self._search(self.start, set())

    def _search(self, node: Hashable, path: set[Hashable]) -> None:
        if node in path:
            self.headers.add(node)
        elif node not in self.order:
            for target in reversed(self.blocks[node].targets):
                self._search(target, path | {node})
            self.order.insert(0, node)

    def _reach(self, source: Hashable, barriers: Collection[Hashable]) -> set[Hashable]:
        return set(reachable(self._edges, [source], barriers))

    def _join_node(self, arms: Sequence[Hashable], barriers: set[Hashable]) -> Hashable:
        """The first node that the most arms lead to, if two do."""
        ahead = [self._reach(arm, barriers) for arm in arms]
        counts = {node: sum(node in nodes for nodes in ahead) for node in self.order}
        best = max(counts, key=lambda node: (counts[node], node not in barriers))
        return best if counts[best] > 1 else None

    def walk(
        self, node: Hashable, stop: Hashable, loop: _OpenLoop | None, entering: bool = False
    ) -> list[Statement]:
        out: list[Statement] = []
        active = {loop.header, *loop.outer} if loop else set()
        while node is not None and (entering or node != stop):
            self._budget -= 1
            if loop and not entering and node in (loop.header, loop.follow):
                return [*out, ContinueStatement() if node == loop.header else BreakStatement()]
            if self._budget < 0 or (loop and node in loop.outer):
                raise Unstructured
            if (node in self.headers or self.blocks[node].loop) and not entering:
                inner = _OpenLoop(node, self._follow(node, active), frozenset(active))
                if self.blocks[node].loop:
                    out += self._for(inner, loop)
                else:
                    body = self.walk(node, None, inner, entering=True)
                    out.append(replace(_while(body), origin=self.blocks[node].origin))
                node = inner.follow
                continue
            block = self.blocks[node]
            entering = False
            out += block.statements
            if len(block.targets) < 2:
                node = block.targets[0] if block.targets else None
                continue
            jumps = {loop.header, loop.follow} if loop else set()
            join = self._join_node(block.targets, {stop, *jumps, *active})
            join = None if join in jumps else join
            arms = [self.walk(to, stop if join is None else join, loop) for to in block.targets]
            out += conditional(block.tests, arms, block.origin)
            node = join
        return out

    def _for(self, loop: _OpenLoop, outer: _OpenLoop | None) -> list[Statement]:
        block = self.blocks[loop.header]
        assert block.loop is not None
        body = _without_last_continue(self.walk(block.targets[0], None, loop))
        otherwise: list[Statement] = [RaiseStatement("NotImplementedError")]
        if len(block.targets) > 1:
            otherwise = self.walk(block.targets[1], loop.follow, outer)
        if _breaks(body):
            return [ForStatement(*block.loop, body, otherwise, origin=block.origin)]
        return [ForStatement(*block.loop, body, origin=block.origin), *otherwise]

    def _follow(self, header: Hashable, active: set[Hashable]) -> Hashable:
        """Where the exits of a loop meet, or else the header's own, or else the longest."""
        inside = self._reach(header, active) - active
        body = {node for node in inside if header in self._reach(node, active)}
        exits = [
            to for n in self.order if n in body for to in self.blocks[n].targets if to not in body
        ]
        join_node = self._join_node(exits, active)
        if join_node is not None and (self.blocks[join_node].targets or join_node in exits[:1]):
            return join_node
        header_exits = [to for to in self.blocks[header].targets if to not in body]
        if join_node is not None and len(self.blocks[join_node].statements) > 1:
            return join_node
        return max(header_exits or exits, key=lambda to: len(self._reach(to, active)), default=None)


def conditional(
    tests: Sequence[Term], arms: Sequence[list[Statement]], origin: Hashable
) -> list[Statement]:
    """An `if`, `elif` and `else` with these arms. There is one more of those than of tests."""
    # What every arm does last is written once, after them.
    last = arms[0][-1:]
    if len(arms) > 1 and last and all(arm[-1:] == last for arm in arms):
        return [*conditional(tests, [arm[:-1] for arm in arms], origin), *last]
    statements = arms[-1]
    for position in reversed(range(len(tests))):
        statements = [IfStatement(tests[position], arms[position], statements, origin=origin)]
    return statements


def _breaks(body: Sequence[Statement]) -> bool:
    return any(
        isinstance(x, BreakStatement)
        or (isinstance(x, IfStatement) and _breaks(x.body))
        or (isinstance(x, IfStatement | ForStatement) and _breaks(x.otherwise))
        for x in body
    )


def _while(body: list[Statement]) -> WhileStatement:
    match body:
        case [IfStatement(test, rest, [BreakStatement()]), *more]:
            return WhileStatement(test, _without_last_continue([*rest, *more]))
        case [IfStatement(test, [BreakStatement()], rest), *more] if test:
            return WhileStatement(negated(test), _without_last_continue([*rest, *more]))
    return WhileStatement(_TRUE, _without_last_continue(body))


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


def _state_machine(blocks: Mapping[Hashable, BasicBlock], start: Hashable) -> list[Statement]:
    """One loop, with a conditional for each block that several edges lead to."""
    entries = [start, *(target for block in blocks.values() for target in block.targets)]
    shared = (n for n in blocks if n == start or entries.count(n) > 1 or blocks[n].loop)
    numbers = {n: i for i, n in enumerate(shared)}
    state = Variable("<state>")
    back = back_edges(_edges_of(blocks), start)

    def go(source: Hashable, node: Hashable) -> list[Statement]:
        if node not in numbers:
            return run(node)
        statements: list[Statement] = [Assignment(state, Constant(numbers[node]))]
        if (loop := blocks[node].loop) and (source, node) not in back:
            statements.append(Assignment(_remaining_items(numbers[node]), op("deque", loop[1])))
        return statements

    def run(node: Hashable) -> list[Statement]:
        block = blocks[node]
        arms = [go(node, to) for to in block.targets]
        if block.loop:
            left = _remaining_items(numbers[node])
            end = arms[1] if len(arms) > 1 else [RaiseStatement("NotImplementedError")]
            return [
                IfStatement(left, [Assignment(block.loop[0], op(".popleft", left)), *arms[0]], end)
            ]
        return [*block.statements, *conditional(block.tests, arms or [[]], block.origin)]

    cases = [IfStatement(op("==", state, Constant(i)), run(node)) for node, i in numbers.items()]
    return [*go(None, start), WhileStatement(_TRUE, cases)]


def _remaining_items(number: int) -> Variable:
    """The items that a `for` loop has yet to take."""
    return Variable(f"<items {number}>")
