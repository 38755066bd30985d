"""Finds the registers that a call really has to save.

The machine's `save` copies a function's whole file. But a register that nothing reads after the
return need not come back, and one that still has its initial value can simply get that again.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from algolearn.machine.jit.flow import Liveness
from algolearn.machine.jit.register_code import BasicBlock, Op, SlotSet

# By the number of the file.
_Files = dict[int, SlotSet]


def choose_saved(
    blocks: Sequence[BasicBlock], references: SlotSet, uses: Callable[[Op], SlotSet]
) -> None:
    """Set `kept` in each save and restore. `uses` gives the slots that an op has read in memory."""
    changed = _changed_at_saves(blocks)
    # A reference keeps its object alive, as it does in the interpreter.
    kept = {file: slots & references for file, slots in changed.items()}
    while kept:
        for block in blocks:
            block.ops = [_keeping(op, kept) for op in block.ops]
        wanted = _live_at_restores(blocks, Liveness(blocks, lambda op: op.reads | uses(op)))
        more = {file: slots | wanted[file] & changed[file] for file, slots in kept.items()}
        if more == kept:
            return
        kept = more


def _keeping(op: Op, kept: _Files) -> Op:
    return op._replace(kept=kept.get(op.right.slot, 0)) if op.kind in ("save", "restore") else op


def _changed_at_saves(blocks: Sequence[BasicBlock]) -> _Files:
    """The registers that may differ from their initial values when their file is saved."""
    saved: _Files = {}
    entering: dict[BasicBlock, SlotSet] = defaultdict(int)
    while True:
        before = dict(saved), dict(entering)
        for block in blocks:
            changed = entering[block]
            for op in block.ops:
                file = op.right.slot
                if op.kind == "save":
                    saved[file] = saved.get(file, 0) | changed & op.writes
                    changed &= ~op.writes
                elif op.kind == "restore":
                    changed = changed & ~op.writes | saved.get(file, 0)
                else:
                    changed |= op.writes
            for following in block.exits:
                entering[following] |= changed
        if (saved, entering) == before:
            return saved


def _live_at_restores(blocks: Sequence[BasicBlock], liveness: Liveness) -> _Files:
    live: _Files = defaultdict(int)
    for block in blocks:
        for op, after in zip(block.ops, liveness.points[block][1:], strict=True):
            if op.kind == "restore":
                live[op.right.slot] |= after
    return live
