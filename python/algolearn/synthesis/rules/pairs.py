"""Chooses which pairs of columns to compare."""

import numpy as np

from algolearn.files.arrays import Features
from algolearn.rows import Indices, Mask
from algolearn.synthesis.evaluation import compare

# Pairs times rows that ranking the pairs of a wide table may look at.
_BUDGET = 1_000_000_000
_CELLS_AT_ONCE = 1 << 16
_FEW_ROWS = 64


def with_constants(features: Features) -> Features:
    """The features, and then a column of 0 and a column of 1."""
    constants = np.broadcast_to(np.array([0, 1], features.dtype), (len(features), 2))
    return np.concatenate([features, constants], axis=1)


def narrowed(values: Features) -> Features:
    """The values in contiguous rows, and integers in as few bytes as they need to compare fast."""
    kind = values.dtype
    if kind == np.int64:
        kind = np.min_scalar_type(min(values.min(initial=0), ~values.max(initial=0)))
    return np.ascontiguousarray(values, kind)


def informative_pairs(features: Features, states: Indices, classes: Indices, limit: int) -> Indices:
    """At most `limit` pairs of columns of `with_constants`, as the rows of an array.

    A pair whose sign never changes is left out: training would say nothing of its weights. If there
    are too many, the states take turns to pick the pair that tells them most of their successor.
    """
    pairs = np.stack(np.triu_indices(features.shape[1] + 2, 1), axis=1)
    if len(pairs) > limit:
        pairs = pairs[_ranking(features, states, classes)[: 2 * limit]]
    # A few rows show most pairs to vary, and only the others need all rows.
    varies = _varying(features[:: max(len(features) // _FEW_ROWS, 1)], pairs)
    if not varies.all():
        varies[~varies] = _varying(features, pairs[~varies])
    # A network needs some input, even if no feature tells the rows apart.
    chosen: Indices = pairs[varies][:limit] if varies.any() else pairs[:1]
    return chosen


def _varying(features: Features, pairs: Indices) -> Mask:
    columns = narrowed(with_constants(features).T)
    parts = np.array_split(pairs, min(len(pairs) * len(features) // _CELLS_AT_ONCE + 1, len(pairs)))
    return np.concatenate([_varies(columns[part[:, 0]], columns[part[:, 1]]) for part in parts])


def _varies(left: Features, right: Features) -> Mask:
    sides = (compare(left, relation, right) for relation in (">", "<", "=="))
    return np.asarray(np.any([side.any(axis=1) & ~side.all(axis=1) for side in sides], axis=0))


def _ranking(features: Features, states: Indices, classes: Indices) -> Indices:
    """All pairs, by the best place that any state gives them for mutual information."""
    width = features.shape[1] + 2
    count = width * (width - 1) // 2
    share = max(_BUDGET // count // len(np.unique(states)), 64)
    best = np.full(count, np.inf)
    rng = np.random.default_rng(0)
    for state in np.unique(states):
        rows = rng.permutation(np.flatnonzero(states == state))[:share]
        gain = _information(with_constants(features[rows]), classes[rows])
        if gain is not None:
            order = np.argsort(-gain, kind="stable")
            best[order] = np.minimum(best[order], np.arange(count))
    return np.argsort(best, kind="stable")


def _information(values: Features, classes: Indices) -> Features | None:
    """For each pair, the information in its sign about the class, up to a constant."""
    groups = [narrowed(values[classes == label].T) for label in np.unique(classes)]
    if len(groups) < 2:
        return None
    gains = []
    for i in range(values.shape[1] - 1):
        above = np.array([_count(g[i] > g[i + 1 :]) for g in groups])
        below = np.array([_count(g[i] < g[i + 1 :]) for g in groups])
        sizes = np.array([[g.shape[1]] for g in groups])
        counts = np.stack([above, below, sizes - above - below])
        totals = counts.sum(axis=1)
        gains.append(_x_log_x(counts).sum(axis=(0, 1)) - _x_log_x(totals).sum(axis=0))
    return np.concatenate(gains)


def _count(masks: Mask) -> Indices:
    """The true entries of each row. Bits are counted many times faster than truth values."""
    counts: Indices = np.bitwise_count(np.packbits(masks, axis=1)).sum(axis=1, dtype=np.int64)
    return counts


def _x_log_x(counts: Indices) -> Features:
    terms: Features = counts * np.log(np.maximum(counts, 1))
    return terms
