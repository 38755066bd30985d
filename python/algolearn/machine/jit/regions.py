"""Finds the branches that a processor guesses wrong so often that all their arms are better run."""

from collections.abc import Sequence
from typing import NamedTuple

from algolearn.machine.jit.register_code import BasicBlock, Op

# In simple ops: a wrong guess, and each further condition, which later ops must wait for.
_MISPREDICTION, _CONDITION = 40, 3
_COSTS = {"move": 0.3, "box": 0, "to_integer": 0, "divide": 10, "modulo": 10}
_MOST_OPS = 48
_UNSELECTABLE = {"visit", "count", "tick", "save", "restore", "halt", "to_list"}


class SelectRegion(NamedTuple):
    """The blocks between a branch and the one at which its paths join, each after its sources."""

    blocks: list[BasicBlock]
    join: BasicBlock


def find_regions(blocks: Sequence[BasicBlock]) -> dict[BasicBlock, SelectRegion]:
    """The regions that pay, by the block that branches. The blocks are in reverse postorder."""
    position = {block: i for i, block in enumerate(blocks)}
    regions: dict[BasicBlock, SelectRegion] = {}
    gains: dict[BasicBlock, float] = {}
    for head in reversed(blocks):
        branches = len(head.successors) == 2 and not head.is_detour
        region = _region(head, position) if branches else None
        if region is None:
            continue
        gains[head] = _gain(head, region)
        inner = [block for block in region.blocks if block in regions]
        if gains[head] > sum(gains[block] for block in inner):
            regions = {x: own for x, own in regions.items() if x not in inner} | {head: region}
    return regions


def _region(head: BasicBlock, position: dict[BasicBlock, int]) -> SelectRegion | None:
    inner: list[BasicBlock] = []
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
    return None if join in inner else SelectRegion(inner, join)


def _gain(head: BasicBlock, region: SelectRegion) -> float:
    branches = [block.ops[-1] for block in [head, *region.blocks] if len(block.successors) == 2]
    saved = _MISPREDICTION * sum(op.seen.mispredictions for op in branches)
    in_vain = sum(max(head.runs - x.runs, 0) * sum(map(_cost, x.ops)) for x in region.blocks)
    return saved - in_vain - (1 + _CONDITION * (len(branches) - 1)) * head.runs


def _cost(op: Op) -> float:
    return _COSTS.get(op.kind, 1)
