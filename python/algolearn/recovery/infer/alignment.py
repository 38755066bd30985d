"""Finds the likeliest path through a graph of updates for each frame, silent updates included.

The graph is a hidden Markov model: a node has a symbol, which the frame's next event must match.
A path may also pass through any node whose update would change nothing at that moment.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from algolearn.recovery.infer.events import Events, Symbol
from algolearn.rows import Indices, Mask

START = 0
EXIT = 1
# So that of two paths that are as likely, the one with fewer silent steps is taken.
_SILENT_BITS = 0.01
EdgeWeights = NDArray[np.float64]


@dataclass(frozen=True)
class NodePath:
    """A frame's nodes after START. Each comes at one of its events, and is that or is silent."""

    nodes: Indices
    events: Indices
    silent: Mask

    @property
    def sources(self) -> Indices:
        """The node before each."""
        return np.append(START, self.nodes[:-1])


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

    def paths(
        self, symbols: Indices, weights: EdgeWeights, frames: Indices
    ) -> list[NodePath] | None:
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
            current = starts[active] + time
            total = scores[active, :, None] + costs[pattern[current]]
            sources.append(np.zeros(scores.shape, np.int16))
            sources[-1][active] = total.argmin(axis=1)
            scores[active] = np.where(self.matches[current][:, symbols], total.min(axis=1), np.inf)
            if np.isinf(scores[active].min(axis=1)).any():
                return None
        return [
            _traced(sources, k, int(x), int(n), pattern, hops)
            for k, (x, n) in enumerate(zip(starts, lengths, strict=True))
        ]


def _closure(
    bits: NDArray[np.float32], silent: Mask
) -> tuple[NDArray[np.float32], NDArray[np.int16]]:
    """For each set of silent nodes: the cheapest way from node to node, and its first hop."""
    count = len(bits)
    costs = np.repeat(bits[None], len(silent), axis=0)
    hops = np.broadcast_to(np.arange(count, dtype=np.int16), costs.shape).copy()
    for node in range(count):
        if len(passing := np.flatnonzero(silent[:, node])):
            through = costs[passing, :, node, None] + costs[passing, None, node, :] + _SILENT_BITS
            better = through < costs[passing]
            hops[passing] = np.where(better, hops[passing, :, node, None], hops[passing])
            costs[passing] = np.where(better, through, costs[passing])
    return costs, hops


def _traced(
    sources: list[NDArray[np.int16]],
    frame: int,
    start: int,
    length: int,
    pattern: Indices,
    hops: NDArray[np.int16],
) -> NodePath:
    visible = [EXIT]
    for time in reversed(range(length)):
        visible.append(int(sources[time][frame, visible[-1]]))
    visible.reverse()
    steps = []
    for event, node, target in zip(
        range(start, start + length), visible, visible[1:], strict=False
    ):
        next_hop = hops[pattern[event]]
        while (node := int(next_hop[node, target])) != target:
            steps.append((node, event, True))
        steps.append((target, event, False))
    nodes, events, silent = np.array(steps).T
    return NodePath(nodes, events, silent.astype(bool))
