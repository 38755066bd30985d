"""Doubts about a log with no `return`, in which a seeming cut may be an end, and an end a cut.

A logger stops anywhere, or after a fixed number of rows. A program stops in certain states, for a
reason that its variables show. Where the last rows of the runs fit neither account well, the
verdict gets a gap.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, subterms
from algolearn.recovery.explanation import LogExplanation
from algolearn.recovery.frames import END
from algolearn.recovery.interpreter import DraftInterpreter, Raised, Unexplained
from algolearn.recovery.replay import ReplayStatus
from algolearn.rows import Indices
from algolearn.synthesis.costs import LEAST_SUPPORT, subset_bits
from algolearn.synthesis.evaluation import Mask
from algolearn.synthesis.table import distinct_rows
from algolearn.synthesis.terms.values import unshared
from algolearn.traces.columns import Features
from algolearn.traces.cuts import relations
from algolearn.traces.log import UNSET
from algolearn.traces.runs import listed
from algolearn.traces.steps import is_set

# Runs stop in one state for a reason if chance would put so many there once in 2 ** this.
_SURPRISE_BITS = 10
# So many runs go on for so many steps, of which the last few are looked at.
_RUNS = 32
_STEPS = 1000
_LOOKED_AT = 32
# More of those than this share are not put down to chance.
_MOST_UNSEEN = 0.1


def doubtful_ends(explanation: LogExplanation, run_name: Callable[[int], str]) -> Iterator[str]:
    log = explanation.repaired.log
    draft = explanation.draft
    assert log.state is not None
    outer = log.depth == 0
    if is_set(log.returned[outer]).any():
        return
    names = draft.main.variables
    features = (
        np.array([list(map(_number, log.variables[x])) for x in names]).reshape(-1, len(log)).T
    )
    last = log.last
    statuses = np.array([x.status for x in explanation.replays])[log.run]
    stops, ends = (last & outer & (statuses == x) for x in (ReplayStatus.CUT, ReplayStatus.WHOLE))
    if log.successor is not None:
        stops &= log.successor < 0
    going = explanation.accounted & outer & ~last
    if draft.endless:
        if _leaves_the_log(explanation, features, going):
            yield "no run was seen to end, and the program goes on to values unlike any logged"
        return
    lengths = np.bincount(log.run)[log.run]
    longest = last & (lengths == lengths.max())
    # A logger that keeps so many rows of a run looks like a test on a counter of steps.
    limited = ends & longest & np.isin(log.state, log.state[going])
    if LEAST_SUPPORT <= limited.sum() < len(log.run_names) and _ends_at_a_threshold(explanation):
        yield (
            f"{limited.sum():,} runs stop after exactly {lengths.max():,} rows, "
            "which may be the logger's limit and not the program's"
        )
    count = np.count_nonzero(longest & (statuses == ReplayStatus.CUT))
    if count > max(len(log.run_names) / 4, LEAST_SUPPORT):
        yield (
            f"{count:,} runs are cut off after {lengths.max():,} rows, "
            "so none shows what comes later"
        )
    # Among many runs that were cut off, some may have something in common by chance.
    for state in np.intersect1d(log.state[ends], log.state[going]).tolist():
        if (count := np.count_nonzero(ends & (log.state == state))) < stops.sum():
            yield f"the {count} runs that end at {log.state_names[state]} may be cut off too"
    # If just one run stops short, at the very end of the log, it is the log that stopped.
    if stops[-1] and stops.sum() == 1:
        return
    unlimited = stops & ~(longest & (longest.sum() > 1))
    for state in np.unique(log.state[stops]).tolist():
        at = log.state == state
        if _crowded(unlimited, at):
            odd = unlimited & at
        else:
            odd = _unlike(features, stops & at, going & at)
        if odd.any():
            yield (
                f"{listed(list(map(run_name, log.run[odd])))} stopped at {log.state_names[state]}: "
                "the log was cut off, or the program lacks a way to end there"
            )


def _ends_at_a_threshold(explanation: LogExplanation) -> bool:
    nodes = explanation.draft.main.nodes.values()
    edges = (x for node in nodes for x in zip(node.tests, node.edges, strict=False))
    parts = (
        part for test, edge in edges if test and edge.target.role == END for part in subterms(test)
    )
    return any(isinstance(x, Constant) and x.value not in (0, 1, 2) for x in parts)


def _number(value: Any) -> float:
    if isinstance(value, int | float):
        return float(max(min(value, 1e300), -1e300))
    return len(value) if hasattr(value, "__len__") and not isinstance(value, str) else 0


def _crowded(stops: Mask, at: Mask) -> bool:
    """Whether more runs stop in these rows than a logger, which stops anywhere, would leave."""
    here = np.count_nonzero(stops & at)
    total = np.count_nonzero(stops)
    share = at.mean()
    if here < LEAST_SUPPORT or here <= share * total:
        return False
    by_chance = -here * np.log2(share) - (total - here) * np.log2(1 - share)
    return bool(by_chance - subset_bits(total, here) > _SURPRISE_BITS)


def _unlike(features: Features, stops: Mask, others: Mask) -> Mask:
    """The stops with a value, or a relation between values, that none of the other rows has."""
    if not others.any():
        return stops
    stopped, seen = features[stops], features[others]
    outside = ((stopped < seen.min(axis=0)) | (stopped > seen.max(axis=0))).any(axis=1)
    odd = stops.copy()
    odd[stops] = outside | relations(stopped)[:, ~relations(seen).any(axis=0)].any(axis=1)
    return odd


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
                    *(_number(x.variables.get(y, UNSET)) for y in names),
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
