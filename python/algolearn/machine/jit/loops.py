"""Takes checks out of hot innermost loops, by copying their blocks.

One time round a loop is a *round*. There are three means:

- A loop that works on values gets a copy of its first round in front. That round checks the shapes
  of all that the loop leaves alone, so later rounds need not.
- A guard that fails in a region leads to a *detour*, a copy that ends the round and then enters the
  loop anew. So nothing joins the main path that has not passed its checks.
- A loop that steps a counter to a bound gets a nearer bound, where a pause may be due or the
  counter may leave a list that it indexes. Its main path then tests for neither, and a copy takes
  the rounds from there on.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from algolearn.ir.library import LIBRARY, MUTATES
from algolearn.machine.jit.flow import ordered, predecessors
from algolearn.machine.jit.register_code import Address, BasicBlock, Op, RegisterCode

_MOST_COPIED_OPS = 80
# A nearer bound repays finding it if a loop makes so many rounds on average, and so many for each
# time that it reaches its bound.
_LEAST_ROUNDS, _LEAST_ROUNDS_TO_BOUND = 4, 10
_OPPOSITE = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}
_SWAPPED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


class _Loop(NamedTuple):
    header: BasicBlock
    body: list[BasicBlock]  # Each block stands after those that lead to it in a round.

    @property
    def ops(self) -> list[Op]:
        return [op for block in self.body for op in block.ops]

    def writers(self, slot: int) -> list[Op]:
        return [op for op in self.ops if op.writes >> slot & 1]

    def keeps_length(self, slot: int) -> bool:
        calls = (LIBRARY[op.function] for op in self.ops if op.kind == "call")
        return not self.writers(slot) and all(call.effect != MUTATES for call in calls)

    def totals(self, amount: Callable[[Op], int], whole_rounds: bool) -> set[int]:
        """What the amounts may add up to in a round, and unless they are whole, on a way out."""

        @cache
        def onward(block: BasicBlock) -> set[int]:
            rests = set() if whole_rounds else {0}
            for following in block.exits:
                if following is self.header:
                    rests.add(0)
                elif following in self.body:
                    rests |= onward(following)
            return {sum(map(amount, block.ops)) + rest for rest in rests}

        return onward(self.header)


class _Test(NamedTuple):
    """A loop goes on to `onward` while `counter` has this relation to `bound`."""

    counter: int
    relation: str
    bound: int
    onward: BasicBlock

    @property
    def rises(self) -> bool:
        return self.relation in ("lt", "le")


def optimize_loops(code: RegisterCode) -> None:
    for loop in _innermost_loops(code.start):
        kinds = {op.kind for op in loop.ops}
        is_small = len(loop.ops) <= _MOST_COPIED_OPS and not kinds & {"save", "restore"}
        if loop.header.runs > 0 and is_small:
            _optimize(code, loop, peels=bool(kinds & {"item", "call"}))


def _innermost_loops(start: BasicBlock) -> list[_Loop]:
    blocks = ordered([start])
    position = {block: i for i, block in enumerate(blocks)}
    before = predecessors(blocks)
    bodies = {}
    for header in blocks:
        if latches := [x for x in before[header] if position[x] >= position[header]]:
            body = bodies[header] = {header}
            while latches:
                if (block := latches.pop()) not in body:
                    body.add(block)
                    latches += before[block]
    return [
        _Loop(header, sorted(body, key=position.__getitem__))
        for header, body in bodies.items()
        if start not in body and len(body & bodies.keys()) == 1
    ]


def _optimize(code: RegisterCode, loop: _Loop, peels: bool) -> None:
    header, test = loop.header, _counting_test(loop)
    outside = [block for block in ordered([code.start]) if block not in loop.body]
    # If a detour led straight to the header, LLVM might take it for the inner loop.
    preheader = BasicBlock(successors=[header])
    peeled = _copy_round(loop, preheader) if peels else {}
    entry = peeled.get(header, preheader)
    _redirect(outside, header, entry)
    detours = _copy_round(loop, entry)
    for block, detour in detours.items():
        detour.is_detour = True
        if len(block.successors) == 2:
            block.detours = peeled.get(block, block).detours = detour.successors
    for block in loop.body:
        block.repeats = header
    if test:
        _bring_bound_nearer(code, loop, test, preheader, peeled.get(header, detours[header]))


def _redirect(blocks: list[BasicBlock], old: BasicBlock, new: BasicBlock) -> None:
    for block in blocks:
        block.successors = [new if x is old else x for x in block.successors]
        block.detours = [new if x is old else x for x in block.detours]


def _copy_round(loop: _Loop, following: BasicBlock) -> dict[BasicBlock, BasicBlock]:
    """A copy of each block. Where the loop would start another round, they go on to `following`."""
    copies = {block: replace(block) for block in loop.body}
    targets = copies | {loop.header: following}
    for copy in copies.values():
        copy.successors = [targets.get(x, x) for x in copy.successors]
        copy.handler = copy.handler and copies[copy.handler]
    return copies


def _counting_test(loop: _Loop) -> _Test | None:
    """The header's test, if each round takes its counter nearer to an invariant bound."""
    header = loop.header
    onward = [block for block in header.successors if block in loop.body]
    if len(header.successors) != 2 or len(onward) != 1 or header.handler:
        return None
    op = header.ops[-1]
    if op.cells or op.relation not in _OPPOSITE or not any(x.kind == "visit" for x in header.ops):
        return None
    jumps_on = onward[0] is header.successors[0]
    exits = op.seen.runs - op.seen.jumps if jumps_on else op.seen.jumps
    if op.seen.runs < _LEAST_ROUNDS_TO_BOUND * exits:
        return None
    relation = op.relation if jumps_on else _OPPOSITE[op.relation]
    tests = [
        _Test(op.left.slot, relation, op.right.slot, onward[0]),
        _Test(op.right.slot, _SWAPPED[relation], op.left.slot, onward[0]),
    ]
    return next((x for x in tests if _steps(loop, x) and _is_invariant(loop, x.bound)), None)


def _steps(loop: _Loop, test: _Test) -> bool:
    """Whether the counter moves towards its bound in every round, and there are enough rounds."""
    sign, moves = 1 if test.rises else -1, loop.writers(test.counter)
    if any(op.kind != "move" or op.left.slot != test.counter for op in moves):
        return False
    rounds = sum(op.seen.runs for op in moves)
    is_short = rounds < _LEAST_ROUNDS * (loop.header.runs - rounds)
    if is_short or any(op in loop.header.ops for op in moves):
        return False
    strides = loop.totals(lambda op: sign * op.left.offset if op in moves else 0, whole_rounds=True)
    return min(strides) > 0


def _is_invariant(loop: _Loop, slot: int) -> bool:
    """Whether the loop leaves the slot alone, or its header gives it a length that is fixed."""
    measuring = [op for op in loop.header.ops if op.writes >> slot & 1]
    if not measuring:
        return not loop.writers(slot)
    op, *others = measuring
    return not others and op.kind == "length" and loop.keeps_length(op.left.slot)


def _bring_bound_nearer(
    code: RegisterCode, loop: _Loop, test: _Test, preheader: BasicBlock, exact: BasicBlock
) -> None:
    """`exact` is a copy of the header, for the rounds from the nearer bound on."""
    header, seen = loop.header, loop.header.ops[-1].seen
    counter, nearer = Address(test.counter), code.new_slot(0)
    limiting = Op("", seen, result=nearer.slot, left=counter, right=nearer, relation=test.relation)
    measuring = [op for op in header.ops if op.writes >> test.bound & 1]
    visits = max(loop.totals(lambda op: op.kind == "visit", whole_rounds=False))
    preheader.ops = [
        *(op._replace(result=nearer.slot) for op in measuring),
        limiting._replace(
            kind="bound_by_pause", right=nearer if measuring else Address(test.bound), visits=visits
        ),
        *(
            limiting._replace(kind="bound_by_list", left=address, cells=1)
            for address in _drop_tests(loop, test.counter)
        ),
    ]
    if test.onward is not header.successors[0]:
        seen = seen._replace(jumps=seen.runs - seen.jumps)
    relation = "lt" if test.rises else "gt"
    rest = replace(header, ops=header.ops[:-1], successors=[test.onward], detours=[])
    header.ops = [Op("compare", seen, left=counter, right=nearer, relation=relation)]
    header.successors, header.detours = [rest, exact], []


def _drop_tests(loop: _Loop, counter: int) -> list[Address]:
    """Let no visit pause, and trust the cells at the counter. Gives the addresses of those."""
    trusted: dict[Address, None] = {}
    has_stepped = False

    def untested(op: Op) -> Op:
        addresses = [op.left, op.right]
        for i, address in enumerate(addresses[: op.cells]):
            at_counter = address.slot == counter and not has_stepped and not op.seen.negative
            if at_counter and op.seen.runs and loop.keeps_length(address.array):
                trusted[address] = None
                addresses[i] = address._replace(in_range=True)
        kind = "count" if op.kind == "visit" else op.kind
        return op._replace(kind=kind, left=addresses[0], right=addresses[1])

    for block in loop.body:
        ops = []
        for op in block.ops:
            ops.append(untested(op))
            has_stepped |= bool(op.writes >> counter & 1)
        block.ops = ops
    return list(trusted)
