"""Follows a program through a log, and sorts out the steps where the two differ.

A wrong row stands alone: the program leads from the row before it to the row after it. A branch or
an update that the program lacks leaves the run on another course. At the ends of a run the two look
alike, and there a row is taken for wrong only on further evidence.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from algolearn.recovery.draft import Draft, Step, by_edge
from algolearn.recovery.log import Log
from algolearn.synthesis.costs import LEAST_SUPPORT, Evidence
from algolearn.synthesis.evaluation import Mask
from algolearn.synthesis.learner import explained
from algolearn.synthesis.table import distinct_rows

# The most wrong rows in a row that can be told from a change of course.
_LONGEST_BURST = 3
# A variable that is off after more than this share of an edge's steps has another update.
_MOST_NOISE = 0.1


@dataclass(frozen=True)
class Faults:
    """Masks over a log's rows. A row stands for the step from it, too."""

    # The log as the program would have written it where the rows around prove that.
    mended: Log
    wrong: Mask
    # The steps to and from wrong rows that could not be mended.
    excused: Mask
    # The steps that the program does not take, and that nothing shows to be wrong.
    departures: Mask
    # Last rows from which the program goes on.
    cut: Mask


def find_faults(log: Log, draft: Draft) -> Faults:
    step = draft.step(log.state, log.features)
    agrees = _agreeing(log, step)
    mended = _mended(log, draft, step, ~agrees & ~log.last)
    step = draft.step(mended.state, mended.features)
    agrees = _agreeing(mended, step)
    mended = replace(mended, successor=np.where(agrees & ~log.last, step.state, mended.successor))
    wrong = (mended.state != log.state) | (mended.features != log.features).any(axis=1)
    # Without a column of its own, a successor is wrong only because the next row's state is.
    wrong |= (mended.successor != log.successor) & (log.successor != np.roll(log.state, -1))

    goes_on = np.isin(step.state, list(draft.rules))
    cut = log.last & np.where(log.successor == log.end, step.state != log.end, goes_on & agrees)
    differs = ~agrees & ~cut
    head, tail = _at_ends(log, differs, agrees & ~log.last)
    excused = _excused(mended, head | tail, tail, agrees, cut, wrong)
    wrong |= excused & head & ~tail
    # After the first such step at the end of a run, the rows that follow are the wrong ones.
    wrong |= np.roll(excused & tail & ~log.last, 1) | (excused & log.last)
    return Faults(mended, wrong, excused, differs & ~excused, cut)


def _agreeing(log: Log, step: Step) -> Mask:
    """Whether each row leads to the next one or, if it is the last, to its successor."""
    following = np.roll(log.state, -1), np.roll(log.features, -1, axis=0)
    return np.where(log.last, step.state == log.successor, step.reaches(*following))


def _mended(log: Log, draft: Draft, step: Step, differs: Mask) -> Log:
    state, features = log.state.copy(), log.features.copy()

    # A first row is wrong if the run goes on as it would from a proper start.
    rows = np.flatnonzero(log.first & ~log.last)
    start, started = np.full(len(rows), draft.start), draft.started(features[rows])
    proper = draft.step(start, started).reaches(log.state[rows + 1], log.features[rows + 1])
    proper &= differs[rows] | ((log.state[rows] == draft.start) & ~log.at_head[rows])
    state[rows[proper]], features[rows[proper]] = draft.start, started[proper]
    differs = differs.copy()
    differs[rows[proper]] = False

    rows = np.flatnonzero(differs & ~_systematic(log, step, differs))
    path = [draft.step(log.state[rows], log.features[rows])]
    lengths = np.zeros(len(rows), np.int64)
    sound = ~path[0].failed & path[0].known.all(axis=1)
    for length in range(2, _LONGEST_BURST + 2):
        path.append(draft.step(path[-1].state, path[-1].features))
        goal = np.minimum(rows + length, len(log) - 1)
        within = (rows + length < len(log)) & (log.run[goal] == log.run[rows])
        arrives = sound & within & path[-1].reaches(log.state[goal], log.features[goal])
        lengths[arrives & (lengths == 0)] = length
        sound &= ~path[-1].failed & path[-1].known.all(axis=1)
    reached = 0
    for k, (row, length) in enumerate(zip(rows.tolist(), lengths.tolist(), strict=True)):
        if length and row >= reached:
            reached = row + length
            for between, passed in zip(range(row + 1, reached), path, strict=False):
                state[between], features[between] = passed.state[k], passed.features[k]
    return replace(log, state=state, features=features)


def _systematic(log: Log, step: Step, differs: Mask) -> Mask:
    """The steps after which a variable is off too often, or too regularly, for noise.

    A rare update of a variable that is soon overwritten leaves the run on its course, too.
    """
    systematic = np.zeros(len(log), bool)
    # A step from a row that may itself be wrong says nothing of the update.
    trusted = ~np.roll(differs, 1) & ~log.last & (step.state == np.roll(log.state, -1))
    for _, rows in by_edge(log.state, step.state, np.flatnonzero(trusted)):
        evidence = Evidence(log.run[rows])
        for off in ((step.features[rows] != log.features[rows + 1]) & step.known[rows]).T:
            if evidence.support(off) >= LEAST_SUPPORT:
                often = off.mean() > _MOST_NOISE
                systematic[rows] |= (
                    off if often else explained(log.features[rows], off, log.run[rows])
                )
    return systematic


def _at_ends(log: Log, differs: Mask, agrees: Mask) -> tuple[Mask, Mask]:
    """The differing steps before a run's first agreeing one, and those after its last."""
    before = np.cumsum(agrees) - np.cumsum(agrees)[log.first][log.run] + agrees[log.first][log.run]
    remaining = log.position[log.last][log.run] - log.position
    head = differs & ~log.last & (before == 0) & (log.position < _LONGEST_BURST)
    tail = differs & (before == before[log.last][log.run]) & (remaining <= _LONGEST_BURST)
    return head, tail


def _excused(log: Log, doubtful: Mask, tail: Mask, agrees: Mask, cut: Mask, wrong: Mask) -> Mask:
    """Those of the differing steps at the ends of runs that are to be put down to wrong rows."""
    cases = 2 * log.run + tail
    count = len(np.unique(cases[doubtful]))
    # A log with wrong rows in the middle of its runs has them at their ends too.
    inner = ~log.first & ~log.last
    proven = np.count_nonzero(wrong & inner)
    expected = proven / inner.sum() * (~inner).sum() if proven >= LEAST_SUPPORT else 0
    allowed = expected + 3 * math.sqrt(expected)
    if count <= allowed:
        return doubtful
    if count >= allowed + LEAST_SUPPORT:
        return np.zeros(len(log), bool)
    # Another row just like it went the program's way, or the log broke off right there.
    alike = distinct_rows(np.column_stack([log.state, log.features]))[1]
    refuted = np.isin(alike, alike[agrees]) & ~np.roll(doubtful & tail & ~log.last, 1)
    broken_off = tail & ~log.last & cut[log.last][log.run]
    return doubtful & np.isin(cases, cases[doubtful & (refuted | broken_off)])
