"""Tells apart the runs of appended logs, whose run numbers start again.

A link joins a row to the next one with its run number. Most links are steps of a run, but some may
lead from the end of one run to the start of another. An order or a successor can show that
outright. Otherwise it takes a mark: a value with which runs start or end, such as the state `done`
or a counter at 0, that occurs where the numbers start again and nowhere else. If they start again
and nothing tells, the table is refused.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from algolearn.errors import InputError
from algolearn.files.arrays import Labels, comparable
from algolearn.rows import Column, Indices, Mask
from algolearn.traces.visits import Visits

# In whole runs, at least this share of links leads to the successor that was logged.
_WHOLE = 0.5


def separate_runs(
    traces: Visits, *, ordered: bool, has_successor: bool, headers: Sequence[int] = ()
) -> Labels:
    """The run of each row. If a number serves several runs, run 7 becomes 7#1, 7#2 and so on.

    `ordered` and `has_successor` say whether the table gave those columns, and `headers` lists the
    rows that stand below a repeated header.
    """
    links = _Links.of(traces)
    if not len(links.before):
        return traces.run
    cuts = _order_starts_again(links) if ordered else links.none
    if cuts.any() or (ordered and not _order_allows_appending(links)):
        return links.renamed(cuts)
    # Rows that do not lead to each other were sampled, and may share a run in any arrangement.
    if has_successor and links.chained.mean() < _WHOLE:
        return traces.run
    if has_successor and links.numbers_start_again(exits := links.exits):
        return links.renamed(exits)
    if headers and links.numbers_start_again(crossing := links.cross(headers)):
        return links.renamed(_at_headers(links, crossing, headers))
    return links.renamed(_at_returns(links) if links.returns.any() else links.none)


def separate_joined_runs(traces: Visits, sizes: Sequence[int]) -> Labels:
    """The run of each row, after parts of these sizes were concatenated.

    Among whole runs, one whose order starts again in a later part is a new one.
    """
    links = _Links.of(traces)
    inner = ~links.cross(np.cumsum(sizes).tolist())
    steps = links.chained & (traces.order[links.after] == traces.order[links.before] + 1)
    if not inner.any() or steps[inner].mean() < _WHOLE:
        return traces.run
    return links.renamed(~inner & (traces.order[links.after] == 0))


@dataclass(frozen=True)
class _Links:
    """The rows at both ends of each link, and the first and the last row under each number."""

    traces: Visits
    number: Indices
    before: Indices
    after: Indices
    first: Indices
    last: Indices

    @classmethod
    def of(cls, traces: Visits) -> "_Links":
        number = traces.run_index
        rows = np.argsort(number, kind="stable")
        starts = np.diff(number[rows], prepend=-1) != 0
        ends = np.roll(starts, -1)
        return cls(traces, number, rows[~ends], rows[~starts], rows[starts], rows[ends])

    @property
    def none(self) -> Mask:
        """A new mask that selects no link."""
        return np.zeros(len(self.before), bool)

    @cached_property
    def own_first(self) -> Indices:
        """For each link, the first row under its number."""
        return self.first[self.number[self.after]]

    @cached_property
    def returns(self) -> Mask:
        """The links with rows of other runs between their ends."""
        return self.after > self.before + 1

    @cached_property
    def longest(self) -> Mask:
        """The links with more rows between their ends than any other link of their number."""
        pause, number = self.after - self.before, self.number[self.before]
        most = np.zeros(len(self.first), np.int64)
        np.maximum.at(most, number, pause)
        tops = pause == most[number]
        return np.asarray(tops & (np.bincount(number, tops)[number] == 1))

    def numbers_start_again(self, chosen: Mask) -> bool:
        """Whether one of these links returns to an earlier number, or there is only one."""
        return bool((chosen & self.returns).any() or (chosen.any() and len(self.first) == 1))

    @cached_property
    def chained(self) -> Mask:
        """Whether the row before names the state of the row after as its successor."""
        successor, state = self.traces.successor[self.before], self.traces.state[self.after]
        if successor.dtype.kind != state.dtype.kind:
            successor, state = successor.astype(str), state.astype(str)
        return np.asarray(successor == state)

    @property
    def exits(self) -> Mask:
        """The links from a successor with which runs end, and never go on, to a starting state."""
        successor, state = self.traces.successor, self.traces.state
        endings = np.setdiff1d(successor[self.last], successor[self.before[self.chained]])
        ended = np.isin(successor[self.before], endings)
        return ended & np.isin(state[self.after], state[self.first])

    @cached_property
    def _columns(self) -> list[Column]:
        """One run alone does not show which values its features start or end with."""
        features = comparable(self.traces.features).T if len(self.first) > 1 else ()
        return [self.traces.state, *features]

    @cached_property
    def marks(self) -> list[Mask]:
        """For each value that most runs start or end with, and most steps lack, its links."""
        found = []
        for column in self._columns:
            for known, linked in ((self.first, self.after), (self.last, self.before)):
                values, counts = np.unique(column[known], return_counts=True)
                if counts.max() > len(known) / 2:
                    found.append(column[linked] == values[counts.argmax()])
        return [mark for mark in found if 0 < mark.mean() <= 1 / 2]

    def marked(self, chosen: Mask) -> bool:
        """Whether some mark is on most of these links, and on no other."""
        return any(mark[chosen].mean() > 1 / 2 and not mark[~chosen].any() for mark in self.marks)

    def go_on(self, chosen: Mask) -> bool:
        """Whether most of these links lack a value that all runs start with."""
        return self._lack(chosen, self.first, self.after)

    def amid_runs(self, chosen: Mask) -> bool:
        """Whether they lack that, or one that all end with, as runs that were cut off do too."""
        return self.go_on(chosen) or self._lack(chosen, self.last, self.before)

    def _lack(self, chosen: Mask, known: Indices, linked: Indices) -> bool:
        return any(
            (column[known] == column[known[0]]).all()
            and (column[linked[chosen]] == column[known[0]]).mean() < 1 / 2
            # A setting, which no step changes, may differ from log to log.
            and (column[self.after] != column[self.before])[~chosen | chosen.all()].any()
            for column in self._columns
        )

    def count_across(self, chosen: Mask) -> Indices:
        """For each row, how many of these links lead from above it to it or below."""
        rows = len(self.traces) + 1
        begun = np.bincount(self.before[chosen] + 1, minlength=rows)
        return np.cumsum(begun - np.bincount(self.after[chosen] + 1, minlength=rows))[:-1]

    def cross(self, rows: Sequence[int] | Indices) -> Mask:
        """The links that lead from above one of these rows, given in order, to it or below."""
        sections = np.searchsorted(np.array(rows, np.int64), [self.before, self.after], "right")
        return np.asarray(sections[0] != sections[1])

    def ambiguity(self, chosen: Mask, sign: str) -> InputError:
        row = self.after[chosen].min()
        return InputError(
            f"run {self.traces.run[row]} starts again in row {row + 1:,} of the data, {sign}, and "
            "the rows do not show whether it goes on there or another log begins. If logs were "
            "appended, give each log's runs their own numbers; if this is one log, sort its rows "
            "by run or add a column order_in_run that counts each run's steps"
        )

    def renamed(self, cuts: Mask) -> Labels:
        if not cuts.any():
            return self.traces.run
        # Links are sorted by number, so a number's cuts follow those of all before it.
        numbers, so_far = self.number[self.before], np.cumsum(cuts)
        use = np.ones(len(self.traces), np.int64)
        use[self.after] += so_far - (so_far - cuts)[np.searchsorted(numbers, numbers)]
        names = zip(self.traces.run.tolist(), use.tolist(), strict=True)
        return np.array([f"{run}#{count}" for run, count in names])


def _order_starts_again(links: _Links) -> Mask:
    """Where the order falls back to its first value, provided that it rises everywhere else."""
    order = links.traces.order
    steps = order[links.after] - order[links.before]
    cuts = (order[links.after] == order[links.own_first]) & (links.returns | (steps < 0))
    rises = (steps[~cuts] > 0).all() and cuts.sum() <= (~cuts).sum()
    return np.asarray(cuts & rises)


def _order_allows_appending(links: _Links) -> bool:
    """A clock may run on through several logs. A count of each run's steps settles the matter."""
    order = links.traces.order
    steps = order[links.after] - order[links.before]
    return bool((steps[~links.returns] >= 0).all() and np.median(steps) >= 0 and (steps != 1).any())


def _at_headers(links: _Links, crossing: Mask, headers: Sequence[int]) -> Mask:
    """A header is repeated where another log begins, or else at the top of each page."""
    *pages, rest = np.diff([0, *headers, len(links.traces)])
    even = np.ptp(pages) == 0 and rest <= pages[0]
    if links.go_on(crossing) or (even and len(pages) > 1):
        return links.none
    only_there = links.returns.any() and not (links.returns & ~crossing).any()
    if links.marked(crossing) or only_there or not even:
        return crossing
    raise links.ambiguity(crossing, "below a repeated header")


def _at_returns(links: _Links) -> Mask:
    """Logs that each have one run after another go through the numbers in the same order."""
    turns = links.number[np.diff(links.number, prepend=-1) != 0]
    turns = np.argsort(np.argsort(links.first))[turns]
    in_rounds = ((np.diff(turns) == 1) | (turns[1:] == 0)).all()
    in_stretches = in_rounds and len(links.traces) >= 2 * len(turns)
    if in_stretches and not links.amid_runs(links.returns):
        if links.marked(links.returns):
            return links.returns
        # Runs that come back more often than there are runs are taking turns.
        if np.count_nonzero(turns == 0) <= len(links.first) + 1:
            raise links.ambiguity(links.returns, "after other runs")
    return _at_seams(links)


def _at_seams(links: _Links) -> Mask:
    """Logs that each interleave their runs meet at a row where all that go on start anew."""
    every, doubts = links.count_across(~links.none), []
    for mark in links.marks:
        across = links.count_across(mark)
        most = np.flatnonzero((across > 1) & (across > every / 2))
        if not len(most) or (mark & ~links.cross(most)).any() or links.amid_runs(mark):
            continue
        seams = most[across[most] == every[most]]
        # Runs that advance in step all come to the end of a loop together, too.
        ranks = links.traces.ranks()[links.after[mark & links.cross(most[:1])]]
        if np.array_equal(links.cross(seams), mark) and np.ptp(ranks):
            return mark
        doubts.append(mark)
    # A mark may be common in runs too. It is suspect where most runs have their longest pause.
    pauses = links.count_across(links.longest)
    if pauses.max() > max(len(links.first) / 2, 2):
        paused = links.cross([int(pauses.argmax())]) & links.longest
        if any(mark[paused].all() for mark in links.marks) and not links.amid_runs(paused):
            doubts.append(paused)
    if doubts:
        raise links.ambiguity(doubts[0], "together with other runs")
    return links.none
