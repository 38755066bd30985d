"""Lays a graph out as nested loops and conditionals.

A walk from a node writes what the graph does from there until it meets its stop, and otherwise ends
in `continue`, `break` or `return`. So any choice of stops is correct, and a poor one only repeats
code. A graph that would need a jump out of two loops gets a variable for its state instead.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from algolearn.ir.expressions import ALWAYS, Predicate, negation
from algolearn.recovery.statements import Break, Continue, If, Statement, While

_MOST_REPEATS = 4


@dataclass(frozen=True)
class BasicBlock:
    """It runs its statements, then goes to the first target whose test holds, or to the last."""

    statements: Sequence[Statement] = ()
    tests: Sequence[Predicate] = ()
    targets: Sequence[Hashable] = ()
    remark: str = ""


class Unstructured(Exception):
    """Loops and conditionals alone cannot say this briefly."""


@dataclass(frozen=True)
class _Loop:
    head: Hashable
    follow: Hashable
    outer: frozenset[Hashable]


def structure(blocks: Mapping[Hashable, BasicBlock], start: Hashable) -> list[Statement]:
    """A block with no target must end in a `Return`."""
    return _Writer(blocks, start).walk(start, None, None)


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
                pending += [] if node in stops else self.blocks[node].targets
        return found

    def _meeting(self, arms: Sequence[Hashable], barriers: set[Hashable]) -> Hashable:
        """The first node that the most arms lead to, if two do."""
        reached = [self._reach([arm], barriers) for arm in arms]
        counts = {node: sum(node in own for own in reached) for node in self.order}
        best = max(counts, key=counts.__getitem__)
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
            if node in self.heads and not entering:
                inner = _Loop(node, self._follow(node, active), frozenset(active))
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

    def _follow(self, head: Hashable, active: set[Hashable]) -> Hashable:
        """Where the ways out of a loop meet, or else the first of them."""
        inside = self._reach([head], active) - active
        body = {node for node in inside if head in self._reach([node], active)}
        exits = [
            to for n in self.order if n in body for to in self.blocks[n].targets if to not in body
        ]
        meeting = self._meeting(exits, active)
        return exits[0] if meeting is None and exits else meeting


def conditional(block: BasicBlock, arms: Sequence[list[Statement]]) -> list[Statement]:
    # What every arm does last is written once, after them.
    last = arms[0][-1:]
    if len(arms) > 1 and last and all(arm[-1:] == last for arm in arms):
        return [*conditional(block, [arm[:-1] for arm in arms]), *last]
    statements = arms[-1]
    for position in reversed(range(len(block.tests))):
        remark = "" if position else block.remark
        statements = [If(block.tests[position], arms[position], statements, remark)]
    return statements


def _loop(body: list[Statement]) -> While:
    match body:
        case [If(test, rest, [Break()], remark), *more]:
            return While(test, _without_last_continue(rest + more), remark)
        case [If(test, [Break()], rest, remark), *more]:
            return While(negation(test), _without_last_continue(rest + more), remark)
    return While(ALWAYS, _without_last_continue(body))


def _without_last_continue(body: list[Statement]) -> list[Statement]:
    match body:
        case [*rest, Continue()]:
            return rest
        case [*rest, If(test, then, otherwise, remark)]:
            arms = map(_without_last_continue, (then, otherwise))
            return [*rest, If(test, next(arms), next(arms), remark)]
    return body
