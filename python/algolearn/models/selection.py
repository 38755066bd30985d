"""Chooses the encoder that a table needs, on training rows alone."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from algolearn.models.encoders import Comparison, Encoder, Mixed, Standardized, Threshold

# First those that carry over best to values that training never saw.
CANDIDATES: tuple[type[Encoder], ...] = (Comparison, Threshold, Standardized, Mixed)

# The share of rows by which an earlier candidate may trail the best and still be chosen.
_TOLERANCE = 0.005


def choose_encoder(mistakes_of: Callable[[type[Encoder]], NDArray[np.bool_]]) -> type[Encoder]:
    """The first candidate that does about as well as the best.

    `mistakes_of` trains a network with an encoder, and tells which held-out rows it gets wrong.
    """
    mistakes = {}
    for kind in CANDIDATES:
        mistakes[kind] = mistakes_of(kind)
        if not mistakes[kind].any():
            break
    best = min(mistakes.values(), key=np.count_nonzero)
    return next(kind for kind, own in mistakes.items() if not _clearly_worse(own, best))


def _clearly_worse(own: NDArray[np.bool_], best: NDArray[np.bool_]) -> bool:
    """Whether the extra mistakes exceed a standard error, and are many enough to matter."""
    extra = np.count_nonzero(own) - np.count_nonzero(best)
    standard_error = np.sqrt(np.count_nonzero(own != best))
    # Where the best is almost never wrong, a few extra mistakes are a rare branch that is missed.
    allowed = min(_TOLERANCE * len(own), np.count_nonzero(best))
    return bool(extra > max(standard_error, allowed))
