"""The cover relation between the algebras of two graphs (thesis, Definition 9.2.1)."""

from collections.abc import Mapping
from dataclasses import dataclass

from algolearn.abstraction.programs import graph_of
from algolearn.ir.algebra import Code
from algolearn.ir.graph import Graph
from algolearn.machine.program import Program


@dataclass(frozen=True)
class Cover:
    """True if every operation of the upper graph is a sequence of the lower graph's operations.

    `parts` has such a sequence of lower states for each upper state, and `missing` has the upper
    states that have none.
    """

    parts: Mapping[int, tuple[int, ...]]
    missing: tuple[int, ...]

    def __bool__(self) -> bool:
        return not self.missing


def covers(lower: Program | Graph, upper: Program | Graph) -> Cover:
    """Whether the operations of `upper` are compositions of those of `lower`.

    Operations are compared as code, so one that does the same by other instructions is missing.
    """
    low, high = graph_of(lower), graph_of(upper)
    operations: dict[Code, int] = {}
    for state, node in low.visible.items():
        if node.operation:
            operations.setdefault(node.operation, state)
    boxes = [state for state, node in low.visible.items() if node.box]
    parts, missing = {}, []
    found: tuple[int, ...] | None
    for state, node in high.visible.items():
        if node.box:
            # A box loops and branches, so it is no fixed composition of anything but itself.
            found = next(((s,) for s in boxes if low.inside(s) == high.inside(state)), None)
        else:
            found = _spell(node.operation, operations)
        if found is None:
            missing.append(state)
        else:
            parts[state] = found
    return Cover(parts, tuple(missing))


def _spell(code: Code, operations: Mapping[Code, int]) -> tuple[int, ...] | None:
    """The fewest operations that give this code when they run in turn."""
    lengths = sorted({len(operation) for operation in operations})
    best: dict[int, tuple[int, ...]] = {0: ()}
    for end in range(1, len(code) + 1):
        ways = [
            (*best[end - length], operations[code[end - length : end]])
            for length in lengths
            if end - length in best and code[end - length : end] in operations
        ]
        if ways:
            best[end] = min(ways, key=len)
    return best.get(len(code))
