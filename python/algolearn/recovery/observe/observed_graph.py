"""The graph that some of a function's rows show, and the examples at each of its points.

Two neighbouring rows of a frame are an edge, from the point of the first to that of the second. The
rows that take an edge are the examples for its updates, and all that leave a point are those for
its branch.
"""

import operator
from functools import cached_property

import numpy as np

from algolearn.files.object_columns import Objects, is_set
from algolearn.ir.digraphs import back_edges, successors
from algolearn.logs.log import UNSET
from algolearn.recovery.fit.loops import LoopExecutions
from algolearn.recovery.fit.updates import Change
from algolearn.recovery.flow_analysis import definitely_assigned, natural_loop, reachable
from algolearn.recovery.observe.frames import END, MOST_CALLS, FunctionRows, ProgramPoint
from algolearn.rows import Indices, Mask
from algolearn.synthesis.terms.examples import Examples
from algolearn.synthesis.terms.values import same

# A variable that some path leaves unassigned may fit a log, and then fail on an empty input.
_STALE_COST = 6
_LOOKED_AT = 200


class ObservedGraph:
    """`usable` says which of the log's steps to learn from, and `unit` has each one's unit."""

    def __init__(self, rows: FunctionRows, usable: Mask, unit: Indices) -> None:
        self.rows, self._unit = rows, unit[rows.step]

        self._usable = usable[rows.step]
        self._leads = self._usable & np.roll(self._usable, -1) & ~rows.last
        starts = rows.point[rows.first & self._usable]
        self.start = rows.points[np.bincount(starts).argmax()] if len(starts) else None
        sources = np.flatnonzero(self._leads)
        codes = rows.point[sources] * len(rows.points) + rows.point[sources + 1]
        order = np.argsort(codes, kind="stable")
        distinct, firsts = np.unique(codes[order], return_index=True)
        edges = {
            (rows.points[code // len(rows.points)], rows.points[code % len(rows.points)]): taking
            for code, taking in zip(
                distinct.tolist(), np.split(sources[order], firsts[1:]), strict=False
            )
        }
        # The busiest go first: their terms are the surest, and a rare edge may share them.
        self.edges: dict[tuple[ProgramPoint, ProgramPoint], Indices] = dict(
            sorted(edges.items(), key=lambda x: -len(x[1]))
        )
        self.points = reachable(self.edges, [self.start] if self.start else [])
        known = set(self.points)
        self.edges = {edge: taking for edge, taking in self.edges.items() if edge[0] in known}
        self.successors = successors(self.edges)
        self.back = back_edges(self.edges, self.start) if self.start else set()
        self._changed: dict[str, Mask] = {}

    def at(self, point: ProgramPoint) -> Indices:
        return np.flatnonzero((self.rows.point == self.rows.points.index(point)) & self._usable)

    def repeats_calls(self, state: str) -> bool:
        """Whether the state makes calls in a loop of its own, as a comprehension does."""
        return any(x.state == state and len(x.calls) > MOST_CALLS for x in self.points)

    def latches(self, header: ProgramPoint) -> frozenset[ProgramPoint]:
        """The points from which a loop goes back to this header."""
        return frozenset(source for source, target in self.back if target == header)

    def changed(self, name: str) -> Mask:
        """The rows after which the variable has another value."""
        if name not in self._changed:
            column = self.rows.columns[name]
            changed = changes_between(column, np.roll(column, -1), among=~self.rows.last)
            self._changed[name] = changed & (name not in self.rows.inputs)
        return self._changed[name]

    @cached_property
    def idle(self) -> set[ProgramPoint]:
        """The steps that change no variable, and neither branch, call nor end."""
        return {
            source
            for (source, target), rows in self.edges.items()
            if len(self.successors[source]) == 1
            if not (target.exception or target.role == END or self.changes(rows))
            if self.rows.callee[rows[0]] < 0
        }

    def forget_changes(self) -> None:
        """For when the effects of calls have been written into the rows."""
        self._changed.clear()

    def changes(self, rows: Indices) -> dict[str, Change]:
        columns = self.rows.columns
        stride = len(self.rows.step) // _LOOKED_AT + 1
        changes = {}
        for name in self.rows.variables:
            if (changed := self.changed(name)[rows]).any():
                after = columns[name][rows + 1].tolist()
                changes[name] = Change(after, changed, columns[name][::stride].tolist())
        return changes

    @cached_property
    def _assigned(self) -> dict[ProgramPoint, frozenset[str]]:
        assert self.start is not None
        names = self.rows.variables
        assigning = {
            edge: [x for x in names if self.changed(x)[rows].any()]
            for edge, rows in self.edges.items()
        }
        return definitely_assigned(assigning, self.start, self.rows.parameters)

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

    def examples(self, point: ProgramPoint, rows: Indices) -> Examples:
        costs = {name: 1 for name in self.rows.results if self._set[name][rows].all()}
        for name in self.rows.variables:
            if self._set[name][rows].any():
                costs[name] = 1 if name in self._assigned[point] else _STALE_COST
        return Examples(costs, self._unit, self.rows.columns, labels=self._labels).take(rows)

    def loop_targets(self, header: ProgramPoint) -> tuple[ProgramPoint, ProgramPoint | None] | None:
        """The targets in the body and outside it, if this may be the header of a `for` loop."""
        if not self.latches(header):
            return None
        body = natural_loop(self.edges, self.back, header)
        edges = [x for x in self.successors[header] if not x.exception]
        inside = [x for x in edges if x in body]
        outside = [x for x in edges if x not in body]
        if len(inside) != 1 or len(outside) > 1 or inside[0].calls:
            return None
        return inside[0], outside[0] if outside else None

    def executions(
        self, header: ProgramPoint, body: ProgramPoint, exit: ProgramPoint | None
    ) -> LoopExecutions:
        rows, number = self.rows, self.rows.points.index
        visits = np.flatnonzero(rows.point == number(header))
        latches = list(map(number, self.latches(header)))
        entering = rows.first[visits] | ~np.isin(rows.point[visits - 1], latches)
        sound = self._usable[visits] & (rows.first[visits] | self._usable[visits - 1])
        sound &= rows.last[visits] | self._leads[visits]
        execution = np.cumsum(entering) - 1
        following = np.where(rows.last[visits], -1, np.roll(rows.point, -1)[visits])
        iterations = following == number(body)
        ends = following == (number(exit) if exit else -2)
        kept = np.bincount(execution, ~sound) == 0
        kept &= np.bincount(execution, iterations | ends) > 0
        entries = visits[entering][kept]
        iterations = iterations & kept[execution]
        cuts = np.cumsum(np.bincount(execution, iterations).astype(np.int64)[kept])[:-1]
        items = {
            name: [x.tolist() for x in np.split(rows.columns[name][visits[iterations] + 1], cuts)]
            for name in rows.variables
            if self.changed(name)[visits[iterations]].any()
        }
        whole = (np.bincount(execution, ends) > 0)[kept].tolist()
        rounds = self.examples(header, visits[iterations])
        return LoopExecutions(self.examples(header, entries), whole, items, rounds, entries)


def changes_between(before: Objects, after: Objects, among: Mask | bool = True) -> Mask:
    """Going out of scope is no change."""
    old, new = before.tolist(), after.tolist()
    changed: Mask = np.fromiter(map(operator.is_not, old, new), bool, len(old)) & among
    rows = np.flatnonzero(changed).tolist()
    changed[rows] = [new[k] is not UNSET and not same(old[k], new[k]) for k in rows]
    return changed
