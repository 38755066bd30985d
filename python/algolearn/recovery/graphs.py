"""The graph that some of a function's rows show, and the examples at each of its points."""

import operator
from functools import cached_property

import numpy as np

from algolearn.recovery.flow import back_edges, loop_body, reached, successors, surely_assigned
from algolearn.recovery.frames import Point, Rows
from algolearn.recovery.loops import Passes
from algolearn.recovery.updates import Change
from algolearn.rows import Indices
from algolearn.synthesis.evaluation import Mask
from algolearn.synthesis.terms.examples import Examples, same
from algolearn.traces.log import UNSET
from algolearn.traces.steps import Objects, is_set

Edge = tuple[Point, Point]
# A variable that some path leaves unassigned may fit a log, and then fail on an empty input.
_STALE_COST = 6
_LOOKED_AT = 200


class Observed:
    """`usable` says which of the log's steps to learn from, and `witness` numbers their runs."""

    def __init__(self, rows: Rows, usable: Mask, witness: Indices) -> None:
        self.rows, self._witness = rows, witness[rows.step]
        self.columns = dict(rows.columns)
        self._usable = usable[rows.step]
        self._leads = self._usable & np.roll(self._usable, -1) & ~rows.last
        starts = rows.point[rows.first & self._usable]
        self.start = rows.points[np.bincount(starts).argmax()] if len(starts) else None
        sources = np.flatnonzero(self._leads)
        codes = rows.point[sources] * len(rows.points) + rows.point[sources + 1]
        order = np.argsort(codes, kind="stable")
        distinct, firsts = np.unique(codes[order], return_index=True)
        edges = {
            (rows.points[code // len(rows.points)], rows.points[code % len(rows.points)]): own
            for code, own in zip(
                distinct.tolist(), np.split(sources[order], firsts[1:]), strict=False
            )
        }
        # The busiest go first: their terms are the surest, and a rare edge may share them.
        self.edges: dict[Edge, Indices] = dict(sorted(edges.items(), key=lambda x: -len(x[1])))
        self.points = reached(self.edges, [self.start] if self.start else [])
        known = set(self.points)
        self.edges = {edge: own for edge, own in self.edges.items() if edge[0] in known}
        self.successors = successors(self.edges)
        self.back = back_edges(self.edges, self.start) if self.start else set()
        self._changed: dict[str, Mask] = {}

    def at(self, point: Point) -> Indices:
        return np.flatnonzero((self.rows.point == self.rows.points.index(point)) & self._usable)

    def changed(self, name: str) -> Mask:
        """The rows after which the variable has another value."""
        if name not in self._changed:
            column = self.rows.columns[name]
            changed = changes_between(column, np.roll(column, -1), among=~self.rows.last)
            self._changed[name] = changed & (name not in self.rows.inputs)
        return self._changed[name]

    def forget_changes(self) -> None:
        """For when the effects of calls have been written into the rows."""
        self._changed.clear()

    def changes(self, rows: Indices) -> dict[str, Change]:
        own = ((name, self.changed(name)[rows]) for name in self.rows.variables)
        columns, stride = self.rows.columns, len(self.rows.step) // _LOOKED_AT + 1
        return {
            x: Change(columns[x][rows + 1].tolist(), y, columns[x][::stride].tolist())
            for x, y in own
            if y.any()
        }

    @cached_property
    def _assigned(self) -> dict[Point, frozenset[str]]:
        assert self.start is not None
        names = self.rows.variables
        own = {
            edge: [x for x in names if self.changed(x)[rows].any()]
            for edge, rows in self.edges.items()
        }
        return surely_assigned(own, self.start, self.rows.parameters)

    @cached_property
    def _set(self) -> dict[str, Mask]:
        return {name: is_set(column) for name, column in self.rows.columns.items()}

    @cached_property
    def _labels(self) -> list[str]:
        return [
            x
            for x in self.rows.inputs
            if x in self.rows.columns and str in map(type, self.rows.columns[x])
        ]

    def examples(self, point: Point, rows: Indices) -> Examples:
        costs = {name: 1 for name in self.rows.results if self._set[name][rows].all()}
        for name in self.rows.variables:
            if self._set[name][rows].any():
                costs[name] = 1 if name in self._assigned[point] else _STALE_COST
        return (
            Examples({}, self._witness, self.rows.columns, labels=self._labels)
            .take(rows)
            .offering(costs)
        )

    def loop_ways(self, head: Point) -> tuple[Point, Point | None] | None:
        """The ways into the body and out, if this may be the header of a `for` loop."""
        if not any(target == head for _, target in self.back):
            return None
        body = loop_body(self.edges, self.back, head)
        ways = [x for x in self.successors[head] if not x.exception]
        inside, outside = [x for x in ways if x in body], [x for x in ways if x not in body]
        if len(inside) != 1 or len(outside) > 1 or inside[0].calls:
            return None
        return inside[0], outside[0] if outside else None

    def passes(self, head: Point, body: Point, exit: Point | None) -> Passes:
        rows, number = self.rows, self.rows.points.index
        visits = np.flatnonzero(rows.point == number(head))
        again = [number(source) for source, target in self.back if target == head]
        entering = rows.first[visits] | ~np.isin(rows.point[visits - 1], again)
        sound = self._usable[visits] & (rows.first[visits] | self._usable[visits - 1])
        sound &= rows.last[visits] | self._leads[visits]
        own = np.cumsum(entering) - 1
        following = np.where(rows.last[visits], -1, np.roll(rows.point, -1)[visits])
        rounds, ends = following == number(body), following == (number(exit) if exit else -2)
        kept = np.bincount(own, ~sound) == 0
        kept &= np.bincount(own, rounds | ends) > 0
        entries, rounds = visits[entering][kept], rounds & kept[own]
        cuts = np.cumsum(np.bincount(own, rounds).astype(np.int64)[kept])[:-1]
        items = {
            name: [x.tolist() for x in np.split(rows.columns[name][visits[rounds] + 1], cuts)]
            for name in rows.variables
            if self.changed(name)[visits[rounds]].any()
        }
        whole = (np.bincount(own, ends) > 0)[kept].tolist()
        return Passes(
            self.examples(head, entries), whole, items, self.examples(head, visits[rounds])
        )


def changes_between(before: Objects, after: Objects, among: Mask | bool = True) -> Mask:
    """Going out of scope is no change."""
    old, new = before.tolist(), after.tolist()
    changed: Mask = np.fromiter(map(operator.is_not, old, new), bool, len(old)) & among
    rows = np.flatnonzero(changed).tolist()
    changed[rows] = [new[k] is not UNSET and not same(old[k], new[k]) for k in rows]
    return changed
