"""Recognizes two histograms, which SciPy's jensenshannon takes, where samples are expected."""

import numpy as np

from algolearn.errors import InputError
from algolearn.kernels.arrays import Doubles

# Totals that agree this closely are equal but for rounding.
_ROUNDING = 1e-5
# The heights of neighbouring bins are at least this correlated, and independent rows are not.
_SMOOTH = 0.5
# A tail bin has at most this share of the height of the highest.
_TAIL = 0.05
# With more entries than this, only a total of 1 marks a histogram.
_MOST_BINS = 1024


def refuse_histograms(a: Doubles, b: Doubles) -> None:
    """`a` and `b` are vectors of one length."""
    if sign := _sign_of_histograms(a, b):
        raise InputError(
            f"these look like two histograms ({sign}), but the distance is between samples, with "
            "a row for each observation. Pass the observations, or call "
            "scipy.spatial.distance.jensenshannon(p, q, base=2). If they are samples, pass each "
            "as a column, of shape (n, 1)"
        )


def _sign_of_histograms(a: Doubles, b: Doubles) -> str | None:
    """Samples can show one sign by chance, so all but the first take two together."""
    if len(a) < 2 or min(a.min(), b.min()) < 0 or not (a.any() and b.any()):
        return None
    with np.errstate(over="ignore"):
        totals = a.sum(), b.sum()
    if np.allclose(totals, 1, rtol=_ROUNDING) and min(a.max(), b.max()) < 1:
        return "each sums to 1"
    # Two values are a yes and a no, however they are written.
    if len(a) > _MOST_BINS or not np.isfinite(totals).all() or len(np.unique([a, b])) == 2:
        return None
    disjoint = not np.minimum(a, b).any()
    if disjoint and _is_smooth(a) and _is_smooth(b):
        return "each is 0 wherever the other is not"
    # Totals of small counts, such as those of rare events, often agree by chance.
    small_counts = np.isin([a, b], range(4)).all()
    equal = np.isclose(*totals, rtol=_ROUNDING, atol=0) and not small_counts
    if equal and (disjoint or (_is_hump(a) and _is_hump(b))):
        return "their totals are equal, and their entries look like bins"
    return None


def _is_smooth(heights: Doubles) -> bool:
    centred = heights / heights.max()
    centred -= centred.mean()
    return bool(centred[1:] @ centred[:-1] > _SMOOTH * (centred @ centred))


def _is_hump(heights: Doubles) -> bool:
    """Smooth heights that fall to a tail, and are not just a sorted sample."""
    steps = np.diff(heights)
    is_sorted = steps.min() >= 0 or steps.max() <= 0
    has_tail = heights[-1] <= _TAIL * heights.max() or heights[0] <= _TAIL * heights.max()
    return bool(has_tail and not is_sorted and _is_smooth(heights))
