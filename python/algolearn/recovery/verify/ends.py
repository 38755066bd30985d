"""Holds the program's account of how runs start and end against what `cuts` makes of the log."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from algolearn.files.arrays import Features
from algolearn.files.object_columns import is_set
from algolearn.ir.expressions import Constant, subterms
from algolearn.logs.log import UNSET
from algolearn.recovery.fit.explanation import LogExplanation
from algolearn.recovery.observe.cuts import Doubt, as_number, at_head, doubts
from algolearn.recovery.observe.frames import END
from algolearn.recovery.verify.departures import site_of
from algolearn.recovery.verify.findings import DoubtfulEnd
from algolearn.recovery.verify.interpreter import DraftInterpreter, Raised, Unexplained
from algolearn.recovery.verify.replay import ReplayStatus
from algolearn.recovery.verify.trial import Trial
from algolearn.rows import Indices, Mask
from algolearn.synthesis.rules.table import distinct_rows
from algolearn.synthesis.terms.values import unshared
from algolearn.traces.cuts import relations

# So many runs go on for so many steps, of which the last few are looked at.
_RUNS = 32
_STEPS = 1000
_LOOKED_AT = 32
# More of those than this share are not put down to chance.
_MOST_UNSEEN = 0.1


def late_starts(trial: Trial) -> list[int]:
    """The runs that were under way when the log began."""
    log, head = trial.log, at_head(trial.log)
    if trial.inferred or log.state is None:
        return []
    states = {point.state for routine in trial.draft.routines.values() for point in routine.nodes}
    return [
        x.run
        for x in trial.explanation.departures
        if x.step == trial.firsts[x.run]
        and head[x.run]
        and log.state_names[log.state[x.step]] in states
    ]


def cut_runs(trial: Trial) -> list[int]:
    if trial.inferred:
        return list(np.flatnonzero(trial.log.cut))
    stopped = [x.run for x in trial.explanation.replays if x.status is ReplayStatus.CUT]
    return sorted({*stopped, *late_starts(trial)})


def doubtful_ends(trial: Trial) -> Iterator[DoubtfulEnd]:
    """A log that has `return` leaves no doubt, and a machine's runs all simply stop."""
    explanation = trial.explanation
    log, draft = explanation.repaired.log, explanation.draft
    outer = log.depth == 0
    if trial.split.is_machine or is_set(log.returned[outer]).any():
        return
    columns = [list(map(as_number, log.variables[x])) for x in draft.main.variables]
    features = np.array(columns).reshape(-1, len(log)).T
    going = explanation.accounted & outer & ~log.last
    if draft.endless:
        if _leaves_the_log(explanation, features, going):
            yield DoubtfulEnd(Doubt.NO_END)
        return
    statuses = np.array([x.status for x in explanation.replays])[log.run]
    ends, cut = (log.last & outer & (statuses == x) for x in (ReplayStatus.WHOLE, ReplayStatus.CUT))
    for doubt, rows in doubts(log, features, going, ends, cut):
        if doubt is not Doubt.ROW_LIMIT or _ends_at_a_threshold(explanation):
            steps = np.flatnonzero(rows)
            runs = trial.run_names(trial.log.run[trial.steps_of(steps)])
            yield DoubtfulEnd(doubt, runs, site_of(trial, steps), int(np.bincount(log.run).max()))


def _ends_at_a_threshold(explanation: LogExplanation) -> bool:
    nodes = explanation.draft.main.nodes.values()
    edges = (x for node in nodes for x in zip(node.tests, node.edges, strict=False))
    parts = (
        part for test, edge in edges if test and edge.target.role == END for part in subterms(test)
    )
    return any(isinstance(x, Constant) and x.value not in (0, 1, 2) for x in parts)


def _leaves_the_log(explanation: LogExplanation, features: Features, seen: Mask) -> bool:
    """Whether an endless program, run on, comes to behave as the `seen` rows never do.

    A program that lacks its exit runs past the point where the true one would stop. There its
    variables stand in new relations, or go round in a circle as they never did before.
    """
    log = explanation.repaired.log
    draft = explanation.draft
    assert log.state is not None
    interpreter = DraftInterpreter(draft)
    names = draft.main.variables
    later = []
    for replay in explanation.replays[:_RUNS]:
        arguments = explanation.replayer.arguments(draft, replay.run)
        tail = []
        with suppress(Raised, Unexplained):
            visits = islice(
                interpreter.run(unshared(arguments)),
                len(explanation.replayer.steps(replay.run)) + _STEPS,
            )
            tail = [
                [
                    replay.run,
                    log.state_names.index(x.point.state),
                    *(as_number(x.variables.get(y, UNSET)) for y in names),
                ]
                for x in visits
                if x.function == draft.entry and x.point.role != END
            ]
        if len(tail) < _LOOKED_AT:
            return True
        later.append(tail[-_LOOKED_AT:])
    table = np.array(later)
    changes = np.diff(table[:, :, 2:], axis=1)
    counters = ((changes > 0).any(axis=1) != (changes < 0).any(axis=1)).any(axis=0)
    table = table.reshape(-1, table.shape[2])
    unseen = ~relations(features[seen]).any(axis=0)
    if relations(table[:, 2:])[:, unseen].any(axis=1).mean() > _MOST_UNSEEN:
        return True
    circling = _circling(table[:, 0], table[:, 1], table[:, 2:][:, ~counters])
    return circling > _MOST_UNSEEN and not _circling(
        log.run[seen], log.state[seen], features[seen][:, ~counters]
    )


def _circling(runs: Indices, states: Indices, features: Features) -> float:
    """The share of the rows that repeat an earlier one of their run."""
    return 1 - len(distinct_rows(np.column_stack([runs, states, features]))[0]) / len(runs)
