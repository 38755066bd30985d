"""Measures in bits how much some labels say, and how much of that others give away."""

import numpy as np
from numpy.typing import ArrayLike

from algolearn.rows import Indices
from algolearn.synthesis.costs import x_log_x


def column_codes(table: ArrayLike) -> Indices:
    """A number for each column of the table, which equal columns share."""
    return np.asarray(np.unique(table, axis=1, return_inverse=True)[1].ravel())


def entropy(codes: Indices) -> float:
    """The bits that it takes to send them all."""
    return float(x_log_x(len(codes)) - x_log_x(np.unique(codes, return_counts=True)[1]).sum())


def conditional_entropy(effects: Indices, causes: Indices) -> float:
    """The bits that it takes to send the effects to one who knows the causes."""
    return entropy(causes * (effects.max(initial=0) + 1) + effects) - entropy(causes)
