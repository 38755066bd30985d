"""Blocks of neighbouring rows, which stand in for runs where those are unknown.

Neighbours in a log resemble each other, so a model scores too well on a row whose neighbour it was
trained on. With a few long blocks, hardly any row has a neighbour on the other side of a split.
"""

import numpy as np

from algolearn.traces.columns import Indices

BLOCKS = 20


def cut_blocks(rows: int) -> Indices:
    """A block's number for each of so many rows, in the order in which they were logged."""
    return np.arange(rows) * min(BLOCKS, rows) // rows
