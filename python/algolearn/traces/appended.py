"""Tells apart the runs of appended logs, whose run numbers start again.

A link joins a row to the next one with its run number. Most links are steps of a run, but some may
lead from the end of one run to the start of another. An order or a successor can show that
outright. Otherwise each link is weighed: the first and last rows under each number show how runs
start and end. No link is cut on its own weight, since one wrong row could give it that. Only links
that the file's layout singles out are candidates, and they are judged together.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError
from algolearn.rows import Indices, Mask, number_rows
from algolearn.traces.columns import Labels, comparable
from algolearn.traces.visits import Visits

LogOdds = NDArray[np.float64]

# Weights are logarithms of the odds that a link joins two runs. These are the totals, and the
# weights for each link on average, from which links are cut and below which they are kept.
_CUT, _CUT_EACH = 1.5, 0.5
_KEEP, _KEEP_EACH = -0.5, -0.25
# The weight of a repeated header below which earlier run numbers return.
_HEADER = 4.0
# The runs of another log may start or end at other values, so one feature has only this much say.
_MOST_AGAINST = -2.0
# A number that comes back no more often than this is unlikely to be a run that takes turns.
_FEW_LOGS = 3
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
    # Rows that do not lead to each other were sampled, and may share a run in any arrangement.
    whole = not has_successor or links.chained.mean() >= _WHOLE
    cuts = _order_starts_again(links) if ordered else links.none
    if not cuts.any() and (not ordered or _order_allows_appending(links)):
        if has_successor and whole:
            cuts = _at_exits(links)
        if headers and whole and not cuts.any():
            cuts = _at_headers(links, headers)
        if not cuts.any():
            cuts = _at_returns(links, strict=whole)
        if whole and not cuts.any():
            cuts = _at_seams(links)
    return links.renamed(cuts)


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
    def state_signs(self) -> LogOdds:
        """The weights that the states at each link give, as a run's start and as a run's end."""
        state, successor = self.traces.state, self.traces.successor
        start = _log_odds(number_rows([state])[0], self.first, self.after)
        return np.array(
            [start, _log_odds(number_rows([state, successor])[0], self.last, self.before)]
        )

    @cached_property
    def feature_signs(self) -> LogOdds:
        """The greatest and the least weight of the values with which runs mostly start or end."""
        most, least = np.zeros((2, len(self.before)))
        again, moved = np.ones(len(self.before), bool), np.zeros(len(self.before), bool)
        for column in comparable(self.traces.features).T:
            for known, linked in ((self.first, self.after), (self.last, self.before)):
                values, counts = np.unique(column[known], return_counts=True)
                usual = column == values[counts.argmax()]
                if usual[known].mean() > max(0.5, 1.5 * usual[linked].mean()):
                    odds = _log_odds(usual.astype(np.int64), known, linked)
                    most, least = np.maximum(most, odds), np.minimum(least, odds)
            again &= column[self.after] == column[self.own_first]
            moved |= column[self.after] != column[self.before]
        # A program that is started again often gets the same inputs again.
        if (again := again & moved).any():
            most[again] = np.maximum(most[again], np.log(0.5 / again.mean()))
        return np.array([most, np.maximum(least, _MOST_AGAINST)])

    @cached_property
    def weights(self) -> LogOdds:
        """The strongest sign for a cut plus the strongest against, since the signs overlap."""
        signs = np.concatenate([self.state_signs, self.feature_signs])
        return np.asarray(signs.max(axis=0) + signs.min(axis=0))

    def continuations(self, chosen: Mask) -> int:
        """How many of these links lead to a row that is nearest to the one that they come from.

        Its rivals are the row that another link comes from, and the first row under its number.
        """
        before = self.before[chosen]
        other = np.roll(before, len(before) // 2)
        rows = np.array([self.after[chosen], before, other, self.own_first[chosen]])
        distances = np.zeros((3, len(before)))
        for column in comparable(self.traces.features).T:
            values, ranks = np.unique(column[rows].ravel(), return_inverse=True)
            ranks = ranks.reshape(rows.shape)
            distances += np.abs(ranks[1:] - ranks[0]) / len(values)
        to_own, to_other, to_first = distances
        return int(np.count_nonzero((to_own < to_other) & (to_own <= to_first)))

    def join_runs(self, chosen: Mask, suspicion: float = 0) -> bool | None:
        """Whether these links join different runs, or None if the rows do not tell.

        With `suspicion`, it takes that much more to show that they do not.
        """
        count, weight = int(chosen.sum()), self.weights[chosen].sum()
        if weight < _KEEP + _KEEP_EACH * count - suspicion:
            return False
        # By chance, at most half of the links would look like continuations.
        excess = (self.continuations(chosen) - count / 2) / np.sqrt(count)
        if weight > max(_CUT, _CUT_EACH * count):
            return bool(excess < 1)
        return False if excess > suspicion / 4 else None

    def only_states_tell(self, cuts: Mask) -> bool:
        return bool(cuts.any() and np.median(self.feature_signs[0][cuts]) < _CUT_EACH)

    def turns_of_a_loop(self, cuts: Mask) -> bool:
        """Whether the cuts are like many other links, or leave many pieces of one length."""
        if not self.only_states_tell(cuts):
            return False
        alike = self.state_signs.min(axis=0) > _CUT_EACH
        lengths = np.diff(np.flatnonzero(cuts))[np.diff(self.number[self.before[cuts]]) == 0]
        regular = len(lengths) >= len(self.first) and np.ptp(lengths) == 0
        return bool(regular or (alike & ~cuts).sum() > cuts.sum())

    def cross(self, rows: Sequence[int]) -> Mask:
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


def _log_odds(kinds: NDArray[Any], known: Indices, linked: Indices) -> LogOdds:
    """How much likelier the kind of each linked row is among the known rows than among those."""
    size, prior = kinds.max() + 1, 0.5
    base = np.bincount(kinds[linked], minlength=size)[kinds[linked]] / len(linked)
    counts = np.bincount(kinds[known], minlength=size)[kinds[linked]]
    return np.asarray(np.log((counts / base + prior) / (len(known) + prior)))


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
    return bool(
        (steps[~links.returns] > 0).all() and (steps > 0).mean() > 0.6 and (steps != 1).any()
    )


def _at_exits(links: _Links) -> Mask:
    """An exit amid rows of one number, with no other sign, is more likely a wrong successor."""
    exits = links.exits
    return exits if links.numbers_start_again(exits) else links.none


def _at_headers(links: _Links, headers: Sequence[int]) -> Mask:
    """A header is repeated where another log begins, or else at the top of each page."""
    chosen = links.cross(headers)
    suspicion = _HEADER if (chosen & links.returns).any() else 0
    verdict = links.numbers_start_again(chosen) and links.join_runs(chosen, suspicion)
    if verdict is None:
        raise links.ambiguity(chosen, "below a repeated header")
    return chosen if verdict else links.none


def _at_returns(links: _Links, strict: bool) -> Mask:
    """Logs that each have one run after another. Interleaved runs mostly change at every row."""
    chosen, runs = links.returns, len(links.first)
    stretches = int(chosen.sum()) + runs
    if not chosen.any() or len(links.traces) < 2 * stretches:
        return links.none
    verdict = links.join_runs(chosen)
    # With no sign of an end, runs that come back over and over, or in any order, are taking turns.
    turns = links.first[links.number[np.diff(links.number, prepend=-1) != 0]]
    rounds = np.count_nonzero(np.diff(turns) < 0) + 1
    if verdict is None and strict and rounds <= max(runs / 2, _FEW_LOGS):
        raise links.ambiguity(chosen, "after other runs")
    if verdict and stretches > runs * _FEW_LOGS and links.turns_of_a_loop(chosen):
        return links.none
    return chosen if verdict else links.none


def _at_seams(links: _Links) -> Mask:
    """Logs that each interleave their runs: at some row, every run that goes on starts anew."""
    rows, cuts = len(links.traces), links.none
    if not links.returns.any():
        return cuts

    def total_across(values: NDArray[Any]) -> LogOdds:
        begun = np.bincount(links.before + 1, values, rows + 1)
        return np.cumsum(begun - np.bincount(links.after + 1, values, rows + 1))[:rows]

    count, doubtful = total_across(np.ones(len(cuts))), total_across(links.weights <= 0)
    # Any row could be a seam, so the odds must make up for their number.
    needed = np.maximum(_CUT_EACH * count, np.log(rows) + _CUT)
    untried = (count > 1) & (doubtful <= count / 4)
    weight = total_across(links.weights)
    while (likely := untried & (weight > needed)).any():
        chosen = links.cross([int(np.where(likely, weight, -np.inf).argmax())])
        untried &= total_across(chosen) < count / 2
        if links.join_runs(chosen):
            cuts |= chosen
            weight = total_across(np.where(cuts, 0, links.weights))
    if links.turns_of_a_loop(cuts):
        return links.none
    # Runs that advance in step all come to the end of a loop together, too.
    if links.only_states_tell(cuts) and np.ptp(links.traces.ranks()[links.after[cuts]]) == 0:
        raise links.ambiguity(cuts, "in step with the other runs")
    return cuts
