"""Finds the smallest graph of updates that accounts for one function's events.

It starts with a node for each update. A node is split where what follows it depends on what came
before, as for an `i += 1` that stands in three loops. An edge or a node is dropped, and so merged
into others, wherever every frame still has a path without it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from algolearn.recovery.infer.alignment import EXIT, START, Aligner, EdgeWeights, NodePath
from algolearn.recovery.infer.events import Events, Symbol
from algolearn.rows import Indices
from algolearn.synthesis.costs import entropy

_ROUNDS = 3
_MOST_SPLITS = 12
_MOST_NODES = 90
# A pair of neighbours counts if it has this share of the visits of the rarer one, and so many.
_LEAST_SHARE = 0.03
_LEAST_VISITS = 5
# What an edge that no path took still weighs, for a round.
_FAINT = 1e-3
_FIRST_LOOK = 4
# The bits that a further node must save, which is about what its edges and conditions cost.
_NODE_BITS = 30


class _NodeVisit(NamedTuple):
    """Where a frame's path passes a node, and the nodes that were seen before and after that."""

    frame: int
    position: int
    before: int
    after: int


class Automaton:
    def __init__(self, events: Events, symbols: Sequence[Symbol]) -> None:
        self.events, self._aligner = events, Aligner(events, symbols)
        self._frames = np.arange(len(self._aligner.starts))
        self.alphabet = symbols
        # The symbol of each node, counting START and EXIT.
        self.symbols = np.arange(len(symbols) + 2)
        shares = self._aligner.matches / self._aligner.matches.sum(axis=1, keepdims=True)
        earlier = np.roll(shares, 1, axis=0)
        earlier[self._aligner.starts] = np.eye(len(self.symbols))[START]
        self.paths: list[NodePath] = []
        self._tried: set[tuple[int, tuple[int, ...]]] = set()
        self._align(earlier.T @ shares)
        for _ in range(2):
            for _ in range(_MOST_SPLITS):
                if not self._split_one():
                    break
            self._prune()

    def _split_one(self) -> bool:
        """Splits the first node that falls apart, and says whether there was one."""
        return any(self._split_apart(node) for node in range(EXIT + 1, len(self.symbols)))

    def _counts(self, paths: Sequence[NodePath]) -> EdgeWeights:
        counts = np.zeros((len(self.symbols),) * 2)
        for path in paths:
            np.add.at(counts, (path.sources, path.nodes), 1)
        return counts

    def _align(self, weights: EdgeWeights) -> None:
        for _ in range(_ROUNDS):
            paths = self._aligner.paths(self.symbols, weights, self._frames)
            assert paths is not None
            self.paths, weights = paths, self._counts(paths) + _FAINT * (weights > 0)

    def _prune(self) -> None:
        counts = self._counts(self.paths)
        edges = sorted(zip(*np.nonzero(counts), strict=True), key=lambda edge: counts[edge])
        for source, target in edges:
            if not counts[source, target]:
                continue
            using = (((x.sources == source) & (x.nodes == target)).any() for x in self.paths)
            frames = np.flatnonzero(list(using))
            without = counts.copy()
            without[source, target] = 0
            if self._aligner.paths(self.symbols, without, frames[:_FIRST_LOOK]) is not None:
                detours = self._aligner.paths(self.symbols, without, frames) or []
                for frame, path in zip(frames, detours, strict=False):
                    self.paths[frame] = path
                counts = self._counts(self.paths)
        self._align(counts)

    def _chain(self, node: int) -> list[int]:
        """The node, and those that always follow it."""
        counts = self._counts(self.paths)
        chain = [node]
        while True:
            following = np.flatnonzero(counts[chain[-1]]).tolist()
            if len(following) != 1 or following[0] == EXIT or following[0] in chain:
                return chain
            chain.append(following[0])

    def _visits(self, chain: list[int]) -> Iterator[_NodeVisit]:

        for frame, path in enumerate(self.paths):
            seen = np.flatnonzero(~path.silent)
            for position in np.flatnonzero(path.nodes == chain[0]).tolist():
                before, after = np.searchsorted(seen, [position, position + len(chain)])
                yield _NodeVisit(
                    frame,
                    position,
                    int(path.nodes[seen[before - 1]]) if before else START,
                    int(path.nodes[seen[after]]),
                )

    def _split_apart(self, node: int) -> bool:
        """Splits a node whose visits fall into groups with no common predecessor or successor."""
        chain = self._chain(node)
        visits = list(self._visits(chain))
        # A silent neighbour can make two groups look like one, and leaving out every visit that
        # may have one can leave a group empty. So both ways of counting are tried.
        seen = [(x, y) for _, _, x, y in visits if x not in chain and y not in chain]
        countings = (seen, self._clear(chain, visits))
        return any(self._split_groups(chain, visits, neighbours) for neighbours in countings)

    def _split_groups(
        self,
        chain: list[int],
        visits: list[_NodeVisit],
        neighbours: list[tuple[int, int]],
    ) -> bool:
        from scipy.sparse.csgraph import connected_components

        pairs = Counter(neighbours)
        count = len(self.symbols)
        table = np.zeros((2 * count, 2 * count))
        for (before, after), times in pairs.items():
            table[before, count + after] = times
        totals = table.sum(axis=1), table.sum(axis=0)
        links = table >= np.maximum(_LEAST_SHARE * np.minimum.outer(*totals), 1)
        groups = connected_components(links, directed=False)[1]
        sizes = np.bincount(groups[:count], totals[0][:count])
        if (sizes >= _LEAST_VISITS).sum() < 2:
            return False
        moved, onward = np.split(groups == np.argsort(-sizes, kind="stable")[1], 2)
        # A split that the alignment undid once would be undone again.
        attempt = (chain[0], tuple(np.flatnonzero(moved).tolist()))
        saving = _saving([(moved[x], y) for x, y in neighbours])
        if attempt in self._tried or saving <= _NODE_BITS * len(chain):
            return False
        self._tried.add(attempt)
        return self._split(chain, visits, moved, onward)

    def _clear(self, chain: list[int], visits: list[_NodeVisit]) -> list[tuple[int, int]]:
        """The neighbours at those visits where no silent one can lie between."""
        sides = Counter(x.before for x in visits), Counter(x.after for x in visits)
        earlier, later = (
            self.symbols[[x for x in side if side[x] >= _LEAST_VISITS]] for side in sides
        )
        earlier, later = (np.setdiff1d(side, self.symbols[chain]) for side in (earlier, later))
        clear = []
        silent = self._aligner.silent
        for frame, position, before, after in visits:
            event = self.paths[frame].events[position]
            following = min(
                self.paths[frame].events[position + len(chain) - 1] + 1, len(silent) - 1
            )
            hidden = silent[event, earlier[earlier != self.symbols[before]]].any()
            hidden |= silent[following, later].any()
            if not hidden and before not in chain and after not in chain:
                clear.append((before, after))
        return clear

    def split_by_history(self, node: int) -> bool:
        """For a node whose branch no condition explains: the split that saves the most bits."""
        visits = list(self._visits([node]))
        savings = {
            x: _saving([(before == x, y) for _, _, before, y in visits])
            for x in {visit.before for visit in visits}
        }
        best = max(savings, key=savings.__getitem__, default=None)
        if best is None or savings[best] < _NODE_BITS:
            return False
        done = self._split([node], visits, np.arange(len(self.symbols)) == best)
        self._prune()
        return done

    def _split(
        self,
        chain: list[int],
        visits: list[_NodeVisit],
        moved: Indices,
        onward: Indices | None = None,
    ) -> bool:
        """The visits after the `moved` nodes go to a copy of the chain, which leads `onward`."""
        count = len(self.symbols)
        if count + len(chain) > _MOST_NODES:
            return False
        origin = np.append(np.arange(count), chain)
        possible = self._counts(self.paths)[np.ix_(origin, origin)] > 0
        self.symbols = self.symbols[origin]
        for frame, position, before, _ in visits:
            if moved[before]:
                self.paths[frame].nodes[position : position + len(chain)] = np.arange(
                    count, len(origin)
                )
        # What is known for sure leads, and the visits that showed nothing follow.
        sure = np.zeros(possible.shape)
        for path in self.paths:
            seen = ~path.silent & ~np.append(False, path.silent[:-1])
            np.add.at(sure, (path.sources[seen], path.nodes[seen]), 1)
        if onward is not None:
            sure[chain[-1], np.flatnonzero(onward)] = 0
        self._align(sure + _FAINT * possible)
        return True


def _saving(visits: list[tuple[bool, int]]) -> float:
    """The bits saved on saying what follows, if each visit's side is known."""
    sides, following = np.array(visits, np.int64).reshape(-1, 2).T
    return entropy(following) - sum(entropy(following[sides == side]) for side in (0, 1))
