"""The weights of a density estimate's points."""

from dataclasses import dataclass

import numpy as np

from algolearn.errors import InputError
from algolearn.kernels import arrays
from algolearn.kernels.arrays import Doubles


@dataclass(frozen=True)
class Weights:
    shares: Doubles  # (b, n), which sum to 1 in each member of the batch
    effective_size: Doubles  # (b,): 1 / Σ share²
    correction: Doubles  # (b,): 1 - Σ share², which divides the covariance to make it unbiased

    @classmethod
    def of(cls, weights: object, batch: int, rows: int) -> "Weights":
        if weights is None:
            size = np.full(batch, float(rows))
            return cls(np.full((batch, rows), 1 / rows), size, 1 - 1 / size)
        values = _checked(weights, batch, rows)
        with np.errstate(under="ignore"):
            shares = values / values.max(axis=1, keepdims=True)  # so that the sum cannot overflow
            shares /= shares.sum(axis=1, keepdims=True)
            # 1 - Σ share² cancels if one share is nearly 1. It is also twice the sum over pairs.
            before = np.cumsum(shares[:, :-1], axis=1)
            correction = 2 * (shares[:, 1:] * before).sum(axis=1)
            size = 1 / (shares * shares).sum(axis=1)
        several = np.count_nonzero(values, axis=1) > 1
        if (several & (correction < np.finfo(np.float64).tiny)).any():
            raise InputError(
                "one weight is over 1e308 times all the others, which float64 cannot resolve"
            )
        return cls(shares, size, correction)


def _checked(weights: object, batch: int, rows: int) -> Doubles:
    given = arrays.constant_array(weights, "weights")
    if tuple(given.shape) not in ((rows,), (batch, rows)):
        expected = f"({rows},)" + (f" or ({batch}, {rows})" if batch > 1 else "")
        raise InputError(
            f"the weights must have shape {expected}, one for each row of the points, "
            f"not {tuple(given.shape)}"
        )
    values = np.broadcast_to(arrays.finite_doubles(given, "weights"), (batch, rows))
    if values.min() < 0:
        raise InputError(f"the weights must not be negative, but one is {values.min()}")
    if not values.any(axis=1).all():
        raise InputError("the weights of an estimate are all zero")
    return values
