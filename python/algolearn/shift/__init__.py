"""How far apart two samples, or the domains of traces, lie (thesis chapters 4 and 5)."""

from algolearn.shift.distances import Comparison, compare, js_distance
from algolearn.shift.estimates import Estimate
from algolearn.shift.matrix import DistanceMatrix, distance_matrix

__all__ = [
    "Comparison",
    "DistanceMatrix",
    "Estimate",
    "compare",
    "distance_matrix",
    "js_distance",
]
