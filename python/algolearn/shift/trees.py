"""Log odds from boosted trees, which find a shift that is spread over many columns.

A kernel estimate in all of those columns is too noisy, and one in a few of them misses the rest.
Trees are poor at slanted and round boundaries, so they start from the log ratio of normal
distributions that are fitted to the two samples, and have it as a column too.
"""

import math

import numpy as np

from algolearn import _kernels
from algolearn.kernels.arrays import Doubles
from algolearn.shift.calibration import calibrate, gain_of
from algolearn.shift.coordinates import Coordinates, PartPair, binned, places_of, signed_weights

# Shallow trees go first, since the noise of a deep one would drown a shift in a few rows.
# Each depth ends when so many trees in a row have not added a share to the validation gain.
_PATIENCE_AT_DEPTH, _PROGRESS, _MOST_TREES = {2: 10, 6: 5}, 0.002, 200
# The share of its Newton step that each tree takes, and a leaf's ridge in units of a run's weight.
# On traces and on made-up tables, a ridge of half or twice this changes a distance by about 0.002.
_RATE, _RIDGE = 0.4, 60


def boosted_log_odds(
    coordinates: Coordinates,
    folds: tuple[PartPair, PartPair],
    validation: PartPair,
    runs: tuple[int, int],
) -> Doubles:
    """For each place. The trees are fitted to both folds, which have so many runs in all."""
    places = np.concatenate([*map(places_of, folds), np.arange(len(coordinates.bins))])
    signed = np.concatenate(list(map(signed_weights, folds))) / 2
    fitted, first, weights = len(signed), signed > 0, abs(signed) / 2
    ratios = _normal_ratios(coordinates, folds)
    table = np.column_stack(
        [coordinates.bins[places], *(binned(x - x.mean(), x.std()) for x in ratios)]
    )
    asked, asked_weights = fitted + places_of(validation), signed_weights(validation)
    ridge, limit = _RIDGE * (1 / runs[0] + 1 / runs[1]) / 4, math.log(4 * min(runs))

    starts = [(calibrate(ratio[:fitted], signed, runs), ratio) for ratio in ratios]
    calibration, ratio = max(starts, key=lambda start: start[0].gain)
    best = calibration.log_odds(ratio)
    for depth, patience in _PATIENCE_AT_DEPTH.items():
        odds, gains = best, [gain_of(best[asked], asked_weights)]
        while len(gains) <= _MOST_TREES and not _has_stalled(gains, patience):
            coordinates.checkpoint()
            chance = 1 / (1 + np.exp(-odds[:fitted]))
            slopes, curvatures = weights * (chance - first), weights * chance * (1 - chance)
            odds = odds + _RATE * _kernels.fit_tree(table, slopes, curvatures, depth, ridge)
            gains.append(gain_of(odds[asked], asked_weights))
            if gains[-1] == max(gains):
                best = odds
    return np.clip(best[fitted:], -limit, limit)


def _has_stalled(gains: list[float], patience: int) -> bool:
    before, lately = gains[:-patience], gains[-patience:]
    return bool(before) and max(lately) <= (1 + _PROGRESS) * max(before)


def _normal_ratios(coordinates: Coordinates, folds: tuple[PartPair, PartPair]) -> list[Doubles]:
    """Each at the rows of either fold, by a fit to the other fold, and then at all places."""
    return [
        np.concatenate([other[places_of(folds[0])], one[places_of(folds[1])], (one + other) / 2])
        for one, other in zip(*map(coordinates.normal_log_ratios, folds), strict=True)
    ]
