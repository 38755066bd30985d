"""Finds the branches that a processor guesses wrong so often that both arms are better run.

Each block of such a region then runs whether or not the program goes there. Selects keep its
effects only if it does.
"""

from collections.abc import Sequence
from typing import NamedTuple

from algolearn.machine.native.flow import Liveness
from algolearn.machine.native.listing import Block, Op, SlotSet

# In cycles.
_MISPREDICTION, _SELECTING = 18, 2
_COSTS = {"move": 0.5, "box": 0.5, "divide": 10, "modulo": 10, "item": 2, "call": 2}
_MOST_OPS = 48
_UNSELECTABLE = {"visit", "tick", "save", "restore", "halt", "to_list"}


class Region(NamedTuple):
    """The blocks between a branch and the one at which its paths join, each after its sources."""

    blocks: list[Block]
    join: Block


def find_regions(
    blocks: Sequence[Block], live: Liveness, references: SlotSet
) -> dict[Block, Region]:
    """The regions that pay, by the block that branches. The blocks are in reverse postorder."""
    position = {block: i for i, block in enumerate(blocks)}
    regions = {}
    for head in blocks:
        region = _region(head, position) if len(head.successors) == 2 else None
        if region is None or _gain(head, region) <= 0:
            continue
        # A block that runs in vain must not meet a handle that nothing has set.
        unset = references & ~live.leaving(head)
        if not any(live.entering(block) & unset for block in region.blocks):
            regions[head] = region
    return regions


def _region(head: Block, position: dict[Block, int]) -> Region | None:
    inner: list[Block] = []
    frontier, last = set(head.successors), position[head]
    while len(frontier) > 1:
        ahead = [block for block in frontier if position[block] > last]
        if not ahead:
            return None
        block = min(ahead, key=position.__getitem__)
        inner.append(block)
        too_large = sum(len(x.ops) for x in inner) > _MOST_OPS
        if too_large or block.handler or any(op.kind in _UNSELECTABLE for op in block.ops):
            return None
        frontier, last = frontier - {block} | set(block.successors), position[block]
    join = frontier.pop()
    return None if join in inner else Region(inner, join)


def _gain(head: Block, region: Region) -> float:
    branches = [block.ops[-1] for block in [head, *region.blocks] if len(block.successors) == 2]
    saved = _MISPREDICTION * sum(op.seen.mispredictions for op in branches)
    in_vain = sum(max(head.runs - x.runs, 0) * sum(map(_cost, x.ops)) for x in region.blocks)
    return saved - in_vain - _SELECTING * head.runs


def _cost(op: Op) -> float:
    return _COSTS.get(op.kind, 1)
