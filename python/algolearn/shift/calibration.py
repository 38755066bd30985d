"""From an estimated log density ratio to the log odds that a row is from the first sample."""

import math
from dataclasses import dataclass

import numpy as np

from algolearn.kernels.arrays import Doubles

# Far from its points, the log of a Gaussian kernel estimate falls with the square of the distance,
# which overstates the evidence. Beyond about this size, a ratio counts by its logarithm.
_LINEAR_RANGE = 4
_MAX_STEPS, _TOLERANCE = 30, 1e-6
# Ratios that vary by less than this are the rounding errors of the kernel.
_LEAST_SPREAD = 1e-4


@dataclass(frozen=True)
class Calibration:
    slope: float = 0.0  # t
    intercept: float = 0.0  # c
    limit: float = 0.0
    gain: float = 0.0  # The Jensen-Shannon bound on the rows that it was fitted on, in bits.

    def log_odds(self, log_ratio: Doubles) -> Doubles:
        odds = self.slope * _damped(log_ratio) + self.intercept
        return np.clip(odds, -self.limit, self.limit)


def calibrate(log_ratio: Doubles, signed_weights: Doubles, runs: tuple[int, int]) -> Calibration:
    """A logistic regression. The first sample's weights sum to 1, and the second's to -1.

    `runs` counts the independent rows of each. As in Platt's scaling, one more of each is taken to
    be mislabelled, so that a few rows that happen to separate do not make the odds extreme.
    """
    weights, first = abs(signed_weights) / 2, signed_weights > 0
    target = np.where(first, 1 - 1 / (runs[0] + 2), 1 / (runs[1] + 2))
    x = _damped(log_ratio)
    mean = (weights * x).sum()
    spread = math.sqrt((weights * (x - mean) ** 2).sum())
    x = (x - mean) / max(spread, _LEAST_SPREAD)
    # A negative slope could only exploit rows that were copied from one sample to the other.
    if spread < _LEAST_SPREAD or (weights * target * x).sum() <= 0:
        return Calibration()

    # Newton's method by hand, since a search fits hundreds of these and SciPy's overhead is larger
    # than the fit.
    design = np.stack([x, np.ones_like(x)])
    best, least, step = np.zeros(2), math.inf, np.zeros(2)
    for _ in range(_MAX_STEPS):
        odds = (best[0] + step[0]) * x + (best[1] + step[1])
        losses = softplus(odds)
        loss = (weights * (losses - target * odds)).sum()
        if loss > least:
            step /= 2
            continue
        best, least = best + step, loss
        chance = np.exp(odds - losses)
        gradient = np.einsum("in,n->i", design, weights * (target - chance))
        hessian = np.einsum("in,jn->ij", design * (weights * chance * (1 - chance)), design)
        step = np.linalg.solve(hessian + 1e-9 * np.eye(2), gradient)
        if step @ gradient < _TOLERANCE:
            break
    slope, limit = best[0] / spread, math.log(4 * min(runs))
    gain = gain_of(np.clip(best[0] * x + best[1], -limit, limit), signed_weights)
    return Calibration(slope, best[1] - slope * mean, limit, gain)


def gain_of(odds: Doubles, signed_weights: Doubles) -> float:
    """The Jensen-Shannon bound that these log odds give, in bits."""
    losses = softplus(np.where(signed_weights > 0, -odds, odds))
    return float(1 - (abs(signed_weights) * losses).sum() / math.log(4))


def softplus(x: Doubles) -> Doubles:
    """log(1 + exp(x)). np.logaddexp has no vector loop."""
    result: Doubles = np.maximum(x, 0) + np.log1p(np.exp(-np.minimum(abs(x), 700)))
    return result


def _damped(log_ratio: Doubles) -> Doubles:
    damped: Doubles = _LINEAR_RANGE * np.arcsinh(log_ratio / _LINEAR_RANGE)
    return damped
