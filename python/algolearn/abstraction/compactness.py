"""Whether a graph is compact enough to be a top level (thesis, Definition 9.2.2, condition 2)."""

from dataclasses import dataclass

from algolearn.abstraction.programs import graph_of
from algolearn.ir.graph import Graph
from algolearn.machine.program import Program


@dataclass(frozen=True)
class Compactness:
    """True if the graph has no more distinct `operations` than `branch_targets`.

    The operations are the thesis's I, the identity among them (Definition 2.1.7). The targets are
    its V_deg: the nodes that follow a node with several successors.
    """

    operations: int
    branch_targets: int

    def __bool__(self) -> bool:
        return self.operations <= self.branch_targets


def compactness(source: Program | Graph) -> Compactness:
    """Count both sides of the condition.

    Operations are compared as code, and each black box is one of its own. So two that do the same
    by other instructions count twice, and the true count may be lower, but never higher.
    """
    nodes = graph_of(source).visible.values()
    codes = {node.operation for node in nodes if not node.box}
    boxes = sum(node.box is not None for node in nodes)
    targets = {target for node in nodes if len(node.edges) > 1 for target in node.successors}
    return Compactness(len(codes) + boxes, len(targets))
