"""Finds the likeliest path through a graph of updates for each frame, silent updates included.

The graph is a hidden Markov model: a node has a symbol, which the frame's next event must match.
A path may also pass through any node whose update would change nothing at that moment.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from algolearn.recovery.labels.events import Events, Symbol
from algolearn.rows import Indices

START, EXIT = 0, 1
# So that of two paths that are as likely, the one with fewer silent steps is taken.
_SILENT_BITS = 0.01
Weights = NDArray[np.float64]


@dataclass(frozen=True)
class Path:
    """A frame's nodes after START. Each comes at one of its events, and is that or is silent."""

    nodes: Indices
    events: Indices
    silent: NDArray[np.bool_]


class Aligner:
    def __init__(self, events: Events, symbols: Sequence[Symbol]) -> None:
        nothing = np.zeros(len(events), bool)
        # The symbols of START and EXIT come first.
        self.matches = np.array([nothing, events.ends, *(x.matches for x in symbols)]).T
        self.silent = np.array([nothing, nothing, *(x.silent for x in symbols)]).T
        self._patterns, pattern = np.unique(self.silent, axis=0, return_inverse=True)
        self._pattern = pattern.ravel()
        self.starts = np.flatnonzero(np.diff(events.frame, prepend=-1))
        self.lengths = np.diff(self.starts, append=len(events))

    def paths(self, symbols: Indices, weights: Weights, frames: Indices) -> list[Path] | None:
        """`symbols` has each node's, and `weights` each edge's. None if some frame has no path."""
        with np.errstate(divide="ignore", invalid="ignore"):
            bits = np.nan_to_num(
                -np.log2(weights / weights.sum(axis=1, keepdims=True)), nan=np.inf, posinf=np.inf
            )
        starts, lengths = self.starts[frames], self.lengths[frames]
        events = np.concatenate([np.arange(x, x + n) for x, n in zip(starts, lengths, strict=True)])
        used = np.unique(self._pattern[events])
        costs, hops = _closure(bits.astype(np.float32), self._patterns[used][:, symbols])
        pattern = np.searchsorted(used, self._pattern)
        scores = np.full((len(frames), len(symbols)), np.inf, np.float32)
        scores[:, START] = 0
        sources = []
        for time in range(lengths.max()):
            active = np.flatnonzero(lengths > time)
            own = starts[active] + time
            total = scores[active, :, None] + costs[pattern[own]]
            sources.append(np.zeros(scores.shape, np.int16))
            sources[-1][active] = total.argmin(axis=1)
            scores[active] = np.where(self.matches[own][:, symbols], total.min(axis=1), np.inf)
            if np.isinf(scores[active].min(axis=1)).any():
                return None
        return [
            _traced(sources, k, int(x), int(n), pattern, hops)
            for k, (x, n) in enumerate(zip(starts, lengths, strict=True))
        ]


def _closure(
    bits: NDArray[np.float32], silent: NDArray[np.bool_]
) -> tuple[NDArray[np.float32], NDArray[np.int16]]:
    """For each set of silent nodes: the cheapest way from node to node, and its first hop."""
    count = len(bits)
    costs = np.repeat(bits[None], len(silent), axis=0)
    hops = np.broadcast_to(np.arange(count, dtype=np.int16), costs.shape).copy()
    for node in range(count):
        if len(own := np.flatnonzero(silent[:, node])):
            through = costs[own, :, node, None] + costs[own, None, node, :] + _SILENT_BITS
            better = through < costs[own]
            hops[own] = np.where(better, hops[own, :, node, None], hops[own])
            costs[own] = np.where(better, through, costs[own])
    return costs, hops


def _traced(
    sources: list[NDArray[np.int16]],
    frame: int,
    start: int,
    length: int,
    pattern: Indices,
    hops: NDArray[np.int16],
) -> Path:
    visible = [EXIT]
    for time in reversed(range(length)):
        visible.append(int(sources[time][frame, visible[-1]]))
    visible.reverse()
    steps = []
    for event, node, target in zip(
        range(start, start + length), visible, visible[1:], strict=False
    ):
        own = hops[pattern[event]]
        while (node := int(own[node, target])) != target:
            steps.append((node, event, True))
        steps.append((target, event, False))
    nodes, events, silent = np.array(steps).T
    return Path(nodes, events, silent.astype(bool))
