"""Tells the runs that a log cuts off, at their start or their end, from those that are whole.

A logger starts and stops anywhere, or keeps a fixed number of rows. A program stops in certain
states, for a reason that its variables show. `surely_cut` is what the log itself says, before any
search. Any other run is cut off if the program replays it and then goes on; `doubts` says where
that account of the last rows is not the only one.
"""

from collections.abc import Iterator
from enum import Enum
from typing import Any

import numpy as np

from algolearn.files.arrays import Features
from algolearn.logs.log import Log
from algolearn.recovery.observe.log_steps import first_steps
from algolearn.rows import Indices, Mask
from algolearn.synthesis.costs import LEAST_SUPPORT, subset_bits
from algolearn.traces.cuts import relations

# Runs stop in one state for a reason if chance would put so many there once in 2 ** this.
_SURPRISE_BITS = 10


class Doubt(Enum):
    NO_END = "no run ends, and the program goes on to values unlike any logged"
    ROW_LIMIT = "they end after the same number of rows, as a logger's limit would have it"
    CUT_AT_LIMIT = "so many are cut off after the same number of rows that later ones are unseen"
    MAY_BE_CUT = "they end where more runs were cut off"
    MAY_END = "they stop for what may be a reason, which the program lacks"


def at_head(log: Log) -> Mask:
    """The runs that may have been under way when the log began, and so lack their start."""
    firsts = first_steps(log)
    begins = log.source_row[firsts]
    ends = np.maximum.reduceat(log.source_row, firsts)
    ranks = np.argsort(np.argsort(begins, kind="stable"), kind="stable")
    at_once = (ranks + 1 - np.searchsorted(np.sort(ends), begins)).max()
    return np.asarray(ranks < 2 * at_once - 1)


def surely_cut(log: Log, last: Indices, going_on: Indices) -> Mask:
    """Which of the `last` steps of some frames are no ends. From other steps, frames go on."""
    assert log.state is not None
    run = log.run[last]
    cut = log.cut[run] & log.last[last]
    if log.successor is not None:
        # A table's last row that names no successor was only guessed to be cut off.
        cut &= log.successor[last] >= 0
    # Runs of one length that stop in several states stop for the logger, whatever counts steps.
    longest = _longest(log, run) & (log.depth[last] == 0)
    longest &= np.isin(log.state[last], log.state[going_on])
    if longest.mean() > 0.5 and len(np.unique(log.state[last[longest]])) > 1:
        cut |= longest
    return np.asarray(cut)


def _longest(log: Log, runs: Indices) -> Mask:
    lengths = np.bincount(log.run)[runs]
    return np.asarray(lengths == lengths.max())


def doubts(
    log: Log, features: Features, going: Mask, ends: Mask, cut: Mask
) -> Iterator[tuple[Doubt, Mask]]:
    """Each with its last rows. The program `ends` at some, and takes others to be `cut`."""
    assert log.state is not None
    stops = cut if log.successor is None else cut & (log.successor < 0)
    longest = log.last & _longest(log, log.run)
    # A logger that keeps so many rows of a run looks like a test on a counter of steps.
    limited = ends & longest & np.isin(log.state, log.state[going])
    if LEAST_SUPPORT <= limited.sum() < len(log.run_names):
        yield Doubt.ROW_LIMIT, limited
    if (longest & cut).sum() > max(len(log.run_names) / 4, LEAST_SUPPORT):
        yield Doubt.CUT_AT_LIMIT, longest & cut
    # Among many runs that were cut off, some may have something in common by chance.
    for state in np.intersect1d(log.state[ends], log.state[going]).tolist():
        if (ending := ends & (log.state == state)).sum() < stops.sum():
            yield Doubt.MAY_BE_CUT, ending
    # If just one run stops short, at the very end of the log, it is the log that stopped.
    if stops[-1] and stops.sum() == 1:
        return
    unlimited = stops & ~(longest & (longest.sum() > 1))
    for state in np.unique(log.state[stops]).tolist():
        at = log.state == state
        odd = (
            unlimited & at if _crowded(unlimited, at) else _unlike(features, stops & at, going & at)
        )
        if odd.any():
            yield Doubt.MAY_END, odd


def as_number(value: Any) -> float:
    if isinstance(value, int | float):
        return float(max(min(value, 1e300), -1e300))
    return len(value) if hasattr(value, "__len__") and not isinstance(value, str) else 0


def _crowded(stops: Mask, at: Mask) -> bool:
    """Whether more runs stop in these rows than a logger, which stops anywhere, would leave."""
    here = np.count_nonzero(stops & at)
    total = np.count_nonzero(stops)
    share = at.mean()
    if here < LEAST_SUPPORT or here <= share * total:
        return False
    by_chance = -here * np.log2(share) - (total - here) * np.log2(1 - share)
    return bool(by_chance - subset_bits(total, here) > _SURPRISE_BITS)


def _unlike(features: Features, stops: Mask, others: Mask) -> Mask:
    """The stops with a value, or a relation between values, that none of the other rows has."""
    if not others.any():
        return stops
    stopped, seen = features[stops], features[others]
    outside = ((stopped < seen.min(axis=0)) | (stopped > seen.max(axis=0))).any(axis=1)
    odd = stops.copy()
    odd[stops] = outside | relations(stopped)[:, ~relations(seen).any(axis=0)].any(axis=1)
    return odd
