"""The factor by which a kernel is narrower than its data."""

import math

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError
from algolearn.kernels import sums
from algolearn.kernels.arrays import Doubles

_RULES = ("silverman", "scott", "loo")
# The search starts at this many times Silverman's factor, and halves it at most so often.
_WIDEST, _HALVINGS = 4, 60
# It stops once the mean log density has fallen this far below its best, for each dimension. Between
# two peaks it is nearly level, and past the last it falls with the inverse square of the factor.
_FALL = 2
_LOG_TOLERANCE = 1e-3


def check_bandwidth(bandwidth: object) -> None:
    if isinstance(bandwidth, str):
        valid = bandwidth in _RULES
    else:
        valid = bool(
            isinstance(bandwidth, int | float | np.integer | np.floating)
            and 0 < bandwidth < math.inf
        )
    if not valid:
        raise InputError(
            'the bandwidth must be "silverman", "scott", "loo" or a positive number, '
            f"not {bandwidth!r}"
        )


def bandwidth_factors(
    bandwidth: str | float,
    white: Doubles,
    shares: Doubles,
    sizes: Doubles,
    ranks: NDArray[np.int64],
    threads: int,
) -> list[float]:
    """One for each member of a batch. `white` holds its distinct points, with unit covariance."""
    if not isinstance(bandwidth, str):
        return [float(bandwidth)] * len(white)
    factors = []
    for member, (size, rank) in enumerate(zip(sizes.tolist(), ranks.tolist(), strict=True)):
        if bandwidth != "scott":
            size *= (rank + 2) / 4
        factor = size ** (-1 / (rank + 4))
        if bandwidth == "loo" and rank > 0:
            used = shares[member] > 0
            points = white[member, used, :rank]
            factor = _likeliest_factor(points, shares[member, used], factor, threads)
        factors.append(factor)
    return factors


def _likeliest_factor(points: Doubles, shares: Doubles, guess: float, threads: int) -> float:
    """The factor under which each point is likeliest, on average, given the other points.

    The points are distinct, so a row is left out together with its copies. A copy that stayed would
    reward an ever narrower kernel.
    """
    from scipy.optimize import minimize_scalar

    rank: int = points.shape[1]

    def cost(log_factor: float) -> float:
        scaled = points * (sums.BASE_TWO / math.exp(log_factor))
        table = sums.point_tables(scaled[None], shares[None])[0]
        log_sums = sums.leave_one_out_log_sums(table, threads)
        return rank * log_factor - float((shares * log_sums).sum())

    # The cost can have several minima, as with tight clusters, so a coarse scan comes first.
    step, best = math.log(2), math.log(_WIDEST * guess)
    least = cost(best)
    while (wider := cost(best + step)) < least:
        best, least = best + step, wider
    for log_factor in (best - step * np.arange(1, _HALVINGS)).tolist():
        found = cost(log_factor)
        if found < least:
            best, least = log_factor, found
        elif found > least + _FALL * rank:
            break
    bounds = best - step, best + step
    return math.exp(minimize_scalar(cost, bounds=bounds, options={"xatol": _LOG_TOLERANCE}).x)
