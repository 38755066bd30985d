"""Lays a graph out as nested loops and conditionals.

A walk from a node writes what the graph does from there until it meets its stop, and otherwise ends
in `continue`, `break` or `return`. So any choice of stops is correct, and a poor one only repeats
code. A graph that would need a jump out of two loops gets a variable for its state instead.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.recovery.flow import back_edges
from algolearn.recovery.statements import (
    Assign,
    Break,
    Continue,
    For,
    If,
    Raise,
    Statement,
    While,
)
from algolearn.synthesis.terms.building import negated, op

TRUE = Constant(True)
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


class Unstructured(Exception):
    """Loops and conditionals alone cannot say this briefly."""


@dataclass(frozen=True)
class _Loop:
    head: Hashable
    follow: Hashable
    outer: frozenset[Hashable]


def structure(blocks: Mapping[Hashable, BasicBlock], start: Hashable) -> list[Statement]:
    """A block with no target must end in a `Return`."""
    try:
        return _Writer(blocks, start).walk(start, None, None)
    except (Unstructured, RecursionError):
        return _state_machine(blocks, start)


@dataclass
class _Writer:
    blocks: Mapping[Hashable, BasicBlock]
    start: Hashable
    heads: set[Hashable] = field(default_factory=set)
    # Each node comes after all that lead to it, but for the edges that close loops.
    order: list[Hashable] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._budget = _MOST_REPEATS * len(self.blocks)
        self._search(self.start, set())

    def _search(self, node: Hashable, path: set[Hashable]) -> None:
        if node in path:
            self.heads.add(node)
        elif node not in self.order:
            for target in reversed(self.blocks[node].targets):
                self._search(target, path | {node})
            self.order.insert(0, node)

    def _reach(self, sources: Iterable[Hashable], barriers: Iterable[Hashable]) -> set[Hashable]:
        """The nodes that paths from the sources meet. They do not go on past a barrier."""
        found, pending, stops = set(), list(sources), set(barriers)
        while pending:
            if (node := pending.pop()) not in found:
                found.add(node)
                if node not in stops:
                    pending += self.blocks[node].targets
        return found

    def _meeting(self, arms: Sequence[Hashable], barriers: set[Hashable]) -> Hashable:
        """The first node that the most arms lead to, if two do."""
        reached = [self._reach([arm], barriers) for arm in arms]
        counts = {node: sum(node in own for own in reached) for node in self.order}
        best = max(counts, key=lambda node: (counts[node], node not in barriers))
        return best if counts[best] > 1 else None

    def walk(
        self, node: Hashable, stop: Hashable, loop: _Loop | None, entering: bool = False
    ) -> list[Statement]:
        out: list[Statement] = []
        active = {loop.head, *loop.outer} if loop else set()
        while node is not None and (entering or node != stop):
            self._budget -= 1
            if loop and not entering and node in (loop.head, loop.follow):
                return [*out, Continue() if node == loop.head else Break()]
            if self._budget < 0 or (loop and node in loop.outer):
                raise Unstructured
            if (node in self.heads or self.blocks[node].loop) and not entering:
                inner = _Loop(node, self._follow(node, active), frozenset(active))
                if self.blocks[node].loop:
                    out += self._for(inner, loop)
                else:
                    out.append(_loop(self.walk(node, None, inner, entering=True)))
                node = inner.follow
                continue
            block, entering = self.blocks[node], False
            out += block.statements
            if len(block.targets) < 2:
                node = block.targets[0] if block.targets else None
                continue
            jumps = {loop.head, loop.follow} if loop else set()
            join = self._meeting(block.targets, {stop, *jumps, *active})
            join = None if join in jumps else join
            arms = [self.walk(to, stop if join is None else join, loop) for to in block.targets]
            out += conditional(block, arms)
            node = join
        return out

    def _for(self, own: _Loop, outer: _Loop | None) -> list[Statement]:
        block = self.blocks[own.head]
        assert block.loop is not None
        body = _without_last_continue(self.walk(block.targets[0], None, own))
        otherwise: list[Statement] = [Raise("NotImplementedError")]
        if len(block.targets) > 1:
            otherwise = self.walk(block.targets[1], own.follow, outer)
        if _breaks(body):
            return [For(*block.loop, body, otherwise)]
        return [For(*block.loop, body), *otherwise]

    def _follow(self, head: Hashable, active: set[Hashable]) -> Hashable:
        """Where the ways out of a loop meet, or else the header's own, or else the longest."""
        inside = self._reach([head], active) - active
        body = {node for node in inside if head in self._reach([node], active)}
        exits = [
            to for n in self.order if n in body for to in self.blocks[n].targets if to not in body
        ]
        meeting = self._meeting(exits, active)
        if meeting is not None and (self.blocks[meeting].targets or meeting in exits[:1]):
            return meeting
        own = [to for to in self.blocks[head].targets if to not in body]
        if meeting is not None and len(self.blocks[meeting].statements) > 1:
            return meeting
        return max(own or exits, key=lambda to: len(self._reach([to], active)), default=None)


def conditional(block: BasicBlock, arms: Sequence[list[Statement]]) -> list[Statement]:
    # What every arm does last is written once, after them.
    last = arms[0][-1:]
    if len(arms) > 1 and last and all(arm[-1:] == last for arm in arms):
        return [*conditional(block, [arm[:-1] for arm in arms]), *last]
    statements = arms[-1]
    for position in reversed(range(len(block.tests))):
        statements = [If(block.tests[position], arms[position], statements)]
    return statements


def _breaks(body: Sequence[Statement]) -> bool:
    return any(
        isinstance(x, Break)
        or (isinstance(x, If) and _breaks(x.body))
        or (isinstance(x, If | For) and _breaks(x.otherwise))
        for x in body
    )


def _loop(body: list[Statement]) -> While:
    match body:
        case [If(test, rest, [Break()]), *more]:
            return While(test, _without_last_continue([*rest, *more]))
        case [If(test, [Break()], rest), *more] if test:
            return While(negated(test), _without_last_continue([*rest, *more]))
    return While(TRUE, _without_last_continue(body))


def _without_last_continue(body: Sequence[Statement]) -> list[Statement]:
    match body:
        case [*rest, Continue()]:
            return rest
        case [*rest, If(test, then, otherwise)]:
            return [*rest, If(test, *map(_without_last_continue, (then, otherwise)))]
        case [*rest, For(target, items, inner, otherwise)]:
            return [*rest, For(target, items, inner, _without_last_continue(otherwise))]
    return list(body)


def _state_machine(blocks: Mapping[Hashable, BasicBlock], start: Hashable) -> list[Statement]:
    """One loop, with a conditional for each block that several edges lead to."""
    entries = [start, *(target for block in blocks.values() for target in block.targets)]
    shared = (n for n in blocks if n == start or entries.count(n) > 1 or blocks[n].loop)
    numbers, state = {n: i for i, n in enumerate(shared)}, Variable("<state>")
    edges = [(n, to) for n, block in blocks.items() for to in block.targets]
    back = back_edges(edges, start)

    def go(source: Hashable, node: Hashable) -> list[Statement]:
        if node not in numbers:
            return run(node)
        statements: list[Statement] = [Assign(state, Constant(numbers[node]))]
        if (loop := blocks[node].loop) and (source, node) not in back:
            statements.append(Assign(_left(numbers[node]), op("deque", loop[1])))
        return statements

    def run(node: Hashable) -> list[Statement]:
        block = blocks[node]
        arms = [go(node, to) for to in block.targets]
        if block.loop:
            left = _left(numbers[node])
            end = arms[1] if len(arms) > 1 else [Raise("NotImplementedError")]
            return [If(left, [Assign(block.loop[0], op(".popleft", left)), *arms[0]], end)]
        return [*block.statements, *conditional(block, arms or [[]])]

    cases = [If(op("==", state, Constant(i)), run(node)) for node, i in numbers.items()]
    return [*go(None, start), While(TRUE, cases)]


def _left(number: int) -> Variable:
    """The items that a `for` loop has yet to take."""
    return Variable(f"<items {number}>")
