"""How far apart two samples, or the domains of traces, lie (thesis chapters 4 and 5)."""

from algolearn.shift.branches import BranchShares, Conflicts, branch_shares, conflicts
from algolearn.shift.distances import Comparison, compare, js_distance
from algolearn.shift.doubling import Settling, settle
from algolearn.shift.estimates import Estimate
from algolearn.shift.explanation import Explanation, explain
from algolearn.shift.heat_map import plot_matrix
from algolearn.shift.matrix import DistanceMatrix, distance_matrix

__all__ = [
    "BranchShares",
    "Comparison",
    "Conflicts",
    "DistanceMatrix",
    "Estimate",
    "Explanation",
    "Settling",
    "branch_shares",
    "compare",
    "conflicts",
    "distance_matrix",
    "explain",
    "js_distance",
    "plot_matrix",
    "settle",
]
