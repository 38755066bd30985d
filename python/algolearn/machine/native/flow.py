"""The order of blocks, their loops, and where each slot's value is still wanted."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from algolearn.machine.native.listing import Block, Op, SlotSet

_MOST_COPIED_OPS = 80


def ordered(entries: Sequence[Block]) -> list[Block]:
    """The blocks that can be reached, in reverse postorder: only a loop's edge leads backwards."""
    finished: list[Block] = []
    met = set(entries)
    path = [(entry, list(entry.exits)) for entry in entries]
    while path:
        waiting = path[-1][1]
        if not waiting:
            finished.append(path.pop()[0])
        elif (following := waiting.pop()) not in met:
            met.add(following)
            path.append((following, list(following.exits)))
    return finished[::-1]


def predecessors(blocks: Sequence[Block]) -> dict[Block, list[Block]]:
    found: dict[Block, list[Block]] = defaultdict(list)
    for block in blocks:
        for following in block.exits:
            found[following].append(block)
    return found


def shape_loops(start: Block) -> None:
    """Copy parts of each hot innermost loop, so that its main path has fewer checks.

    If it works on values, a copy of its first round stands in front. That round checks the shapes
    of all that the loop leaves alone, so later rounds need not. And a guard that fails in a region
    leads to a detour, which ends the round in a copy and then enters the loop anew. So nothing
    joins the main path that has not passed its checks.
    """
    blocks = ordered([start])
    position = {block: i for i, block in enumerate(blocks)}
    before = predecessors(blocks)
    loops = {}
    for header in blocks:
        if latches := [x for x in before[header] if position[x] >= position[header]]:
            loops[header] = _loop(header, latches, before)
    for header, body in loops.items():
        ops = [op for block in body for op in block.ops]
        kinds = {op.kind for op in ops}
        innermost = start not in body and len(body & loops.keys()) == 1
        worthwhile = header.runs > 0 and len(ops) <= _MOST_COPIED_OPS
        if not innermost or not worthwhile or kinds & {"save", "restore"}:
            continue
        outside = [block for block in ordered([start]) if block not in body]
        peeled = _copy_round(body, header, header) if kinds & {"item", "call"} else {}
        # If a detour led straight to the header, LLVM might take it for the inner loop.
        entry = peeled[header] if peeled else Block(successors=[header])
        for block in outside:
            block.successors = [entry if x is header else x for x in block.successors]
            block.detours = [entry if x is header else x for x in block.detours]
        for block, detour in _copy_round(body, header, entry).items():
            detour.is_detour = True
            if len(block.successors) == 2:
                block.detours = peeled.get(block, block).detours = detour.successors


def _loop(header: Block, latches: list[Block], before: dict[Block, list[Block]]) -> set[Block]:
    body = {header}
    while latches:
        if (block := latches.pop()) not in body:
            body.add(block)
            latches += before[block]
    return body


def _copy_round(body: set[Block], header: Block, following: Block) -> dict[Block, Block]:
    """A copy of each block. Where the loop would start another round, they go on to `following`."""
    copies = {block: replace(block) for block in body}
    targets = copies | {header: following}
    for copy in copies.values():
        copy.successors = [targets.get(x, x) for x in copy.successors]
        copy.handler = copy.handler and copies[copy.handler]
    return copies


class Liveness:
    """A slot is live at a point if its value there may yet be used, in the sense of `uses`."""

    def __init__(self, blocks: Sequence[Block], uses: Callable[[Op], SlotSet]) -> None:
        effects = {block: [(uses(op), op.writes) for op in block.ops] for block in blocks}
        # For each block, the live slots ahead of each op and after the last.
        self.points: dict[Block, list[SlotSet]] = {block: [0] for block in blocks}
        changed = True
        while changed:
            changed = False
            for block in reversed(blocks):
                points = [0]
                for successor in block.successors:
                    points[0] |= self.entering(successor)
                for used, written in reversed(effects[block]):
                    points.append(points[-1] & ~written | used)
                if block.handler:
                    points = [live | self.entering(block.handler) for live in points]
                changed |= points[-1] != self.entering(block)
                self.points[block] = points[::-1]

    def entering(self, block: Block) -> SlotSet:
        return self.points[block][0]

    def leaving(self, block: Block) -> SlotSet:
        return self.points[block][-1]
