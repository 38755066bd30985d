"""Digests of rows, by which a model knows its training rows without keeping them.

Stored models hold these digests, so the way they are computed must never change.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.files.arrays import positions
from algolearn.traces import ControlFlow, Traces

Digests = NDArray[np.uint64]

_NAN = np.uint64(0x7FF8000000000000)


def row_digests(traces: Traces, flow: ControlFlow) -> Digests:
    """64 bits for each row's state and features, which are all that a model sees of it."""
    digests = _mixed(positions(traces.state, list(flow.successors)).view(np.uint64))
    for position in range(len(traces.feature_names)):
        digests = _mixed(digests ^ _bits(traces.column(position)))
    return digests


def _bits(column: NDArray[Any]) -> Digests:
    """The bits of each value. 3.0 has those of 3, since a file may hold it as either."""
    if column.dtype.kind != "f":
        return column.view(np.uint64)
    whole = (np.floor(column) == column) & (column >= -(2.0**63)) & (column < 2.0**63)
    integers = np.where(whole, column, 0).astype(np.int64)
    # Processors differ in the bits of the NaN that they make.
    reals = np.where(np.isnan(column), _NAN, column.view(np.uint64))
    return np.where(whole, integers.view(np.uint64), reals)


def _mixed(bits: Digests) -> Digests:
    """One step of SplitMix64, in which every bit of the input moves every bit of the output."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
