"""The order of blocks, and where each slot's value is still wanted."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from algolearn.machine.jit.register_code import BasicBlock, Op, SlotSet


def ordered(entries: Sequence[BasicBlock]) -> list[BasicBlock]:
    """The blocks that can be reached, in reverse postorder: only a loop's edge leads backwards."""
    finished: list[BasicBlock] = []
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


def predecessors(blocks: Sequence[BasicBlock]) -> dict[BasicBlock, list[BasicBlock]]:
    found: dict[BasicBlock, list[BasicBlock]] = defaultdict(list)
    for block in blocks:
        for following in block.exits:
            found[following].append(block)
    return found


class Liveness:
    """A slot is live at a point if its value there may yet be used, in the sense of `uses`."""

    def __init__(self, blocks: Sequence[BasicBlock], uses: Callable[[Op], SlotSet]) -> None:
        effects = {block: [(uses(op), op.writes) for op in block.ops] for block in blocks}
        # For each block, the live slots ahead of each op and after the last.
        self.points: dict[BasicBlock, list[SlotSet]] = {block: [0] for block in blocks}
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

    def entering(self, block: BasicBlock) -> SlotSet:
        return self.points[block][0]

    def leaving(self, block: BasicBlock) -> SlotSet:
        return self.points[block][-1]
