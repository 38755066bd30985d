"""Kadane's algorithm. Try: algolearn learn examples/best_stretch.py:best_stretch"""

import algolearn as al


@al.algorithm
def best_stretch(a):
    """The greatest sum of neighbouring cells, and where they start and stop."""
    best = best_start = best_stop = total = start = 0
    for i in range(len(a)):
        if total < 0:
            total, start = 0, i
        total += a[i]
        if total > best:
            best, best_start, best_stop = total, start, i + 1
    return best, best_start, best_stop
