"""The density at each row of an estimate's own points, given all the other rows."""

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError
from algolearn.kernels import sums
from algolearn.kernels.arrays import Doubles
from algolearn.kernels.mixture import Mixture


def leave_one_out(
    mixture: Mixture, member: int, places: NDArray[np.int64], shares: Doubles
) -> Doubles:
    """The log densities of the rows of one member that have a weight.

    Row i has the share `shares[i]`, and was folded into the point `places[i]`.
    """
    if len(places) < 2:
        raise InputError("leaving one row out takes at least two rows of positive weight")
    host = mixture.host
    table = host.tables[member, : host.counts[member]]
    other_points = sums.leave_one_out_log_sums(table, mixture.threads)[places]
    with np.errstate(divide="ignore"):
        copies = np.log(_share_of_the_others(shares, places))
    remaining = np.log(_share_of_the_others(shares, np.zeros_like(places)))
    result: Doubles = np.logaddexp(other_points, copies) - remaining - host.log_norm[member]
    return result


def _share_of_the_others(shares: Doubles, groups: NDArray[np.int64]) -> Doubles:
    """For each row, that of the other rows in its group."""
    totals = np.bincount(groups, shares)[groups]
    # Subtracting a share that is nearly all of its group would leave only rounding errors.
    dominant = shares > 0.75 * totals
    return np.where(dominant, np.bincount(groups, shares * ~dominant)[groups], totals - shares)
