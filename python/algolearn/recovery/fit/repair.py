"""Finds the rows of a log that are wrong, and repairs those that the rows around them prove wrong.

Rows are suspect if a simple account of an edge fits nearly all others. A draft that is fitted
without them then shows which are really wrong, and which take a rare branch.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from algolearn.ir.expressions import Term
from algolearn.logs.log import UNSET, Log
from algolearn.recovery.fit.fitting import Fitting
from algolearn.recovery.fit.search_context import FittingSite
from algolearn.recovery.observe.frames import ProgramPoint
from algolearn.recovery.observe.observed_graph import ObservedGraph
from algolearn.recovery.verify.replay import Corrections, RunReplay
from algolearn.rows import Mask
from algolearn.synthesis.costs import LEAST_SUPPORT
from algolearn.synthesis.terms.evidence import lacks_support
from algolearn.synthesis.terms.examples import Examples, at_rows, subsample
from algolearn.synthesis.terms.solver import rough_solver
from algolearn.synthesis.terms.values import CONTAINERS, unshared

# A rough term may miss this share of the rows. It is fitted to a few rows at a time, in the hope
# that none of those is wrong.
_MOST_MISSES = 0.25
_FEW_ROWS = 10
_DRAWS = 5
# An edge is rare if it takes less than this share of the rows that leave its source.
_RARE = 0.05


def looks_damaged(fitting: Fitting) -> bool:
    """Whether numbers change, now and then, on several edges that otherwise leave them alone."""
    shares = [
        graph.changed(name)[rows].mean()
        for graph in fitting.graphs.values()
        for name in graph.rows.variables
        for rows in graph.edges.values()
        if not isinstance(graph.rows.columns[name][rows[0]], CONTAINERS)
    ]
    return sum(0 < share < _RARE for share in shares) >= 2


def has_stray_edges(fitting: Fitting) -> bool:
    """Whether too few rows take some edge for it to be more than a wrong state."""
    return any(_is_stray(x, *edge, False) for x in fitting.graphs.values() for edge in x.edges)


def suspect_steps(fitting: Fitting) -> Mask:
    """Both steps of each edge that is unlike the others, wherever the fit is not sound."""
    suspect = np.zeros(len(fitting.frames.log), bool)
    unsound = {task.site for task in fitting.pending}
    unsound |= {
        site for site, found in fitting.fitted_terms.items() if any(map(lacks_support, found))
    }
    for name, graph in fitting.graphs.items():
        for (source, target), rows in graph.edges.items():
            odd = np.zeros(len(rows), bool)
            if _is_stray(graph, source, target, FittingSite(name, source) in unsound):
                odd[:] = True
            elif {FittingSite(name, source, target), FittingSite(name, source)} & unsound:
                examples = graph.examples(source, rows)
                for change in graph.changes(rows).values():
                    odd |= _misfits(examples, change.after, change.changed)
            suspect[graph.rows.step[rows[odd]]] = suspect[graph.rows.step[rows[odd] + 1]] = True
    return suspect


def _is_stray(
    graph: ObservedGraph, source: ProgramPoint, target: ProgramPoint, unsound: bool
) -> bool:
    rows = graph.edges[source, target]
    leaving = sum(len(graph.edges[source, x]) for x in graph.successors[source])
    if target.is_exit or source.calls or target.calls:
        return False
    few = len(rows) < LEAST_SUPPORT and len(graph.rows.step) > 20 * LEAST_SUPPORT
    return few or (unsound and len(rows) < _RARE * leaving)


def _misfits(examples: Examples, wanted: Sequence[Any], changed: Mask) -> Mask:
    if changed.mean() <= _MOST_MISSES:
        return changed
    nothing = np.zeros(len(changed), bool)
    if isinstance(wanted[0], CONTAINERS) or len(wanted) < _FEW_ROWS:
        return nothing
    _, missed = closest_term(examples, wanted)
    return missed if missed.mean() <= _MOST_MISSES else nothing


def closest_term(
    examples: Examples, wanted: Sequence[Any], draws: int = _DRAWS
) -> tuple[Term | None, Mask]:
    """A short term that gives what is wanted on many rows, and the rows that it misses."""
    best, missed = None, np.ones(len(wanted), bool)
    # A condition is drawn from both of its sides, however rare one is.
    is_truth = set(map(type, wanted)) == {bool}
    sides = [np.flatnonzero(np.equal(wanted, x)) for x in (True, False)] if is_truth else []
    for draw in range(draws):
        pools = sides or [np.arange(len(wanted))]
        rows = np.concatenate([subsample(x, _FEW_ROWS // len(pools), draw) for x in pools])
        if term := rough_solver().term(examples.take(rows), at_rows(wanted, rows)):
            if (misses := ~examples.hits(term, wanted)).sum() < missed.sum():
                best, missed = term, misses
            if missed.mean() < _MOST_MISSES / 5:
                break
    return best, missed


@dataclass(frozen=True)
class RepairedLog:
    """`log` is as the program would have written it, where the rows around prove that."""

    log: Log
    wrong: Mask

    def corrected(self, replays: Sequence[RunReplay]) -> "RepairedLog":
        log = self.log
        assert log.state is not None
        if not (corrections := _credible(replays)):
            return self
        # Unless the log has other wrong rows, a state that no sound row has is a rare branch's.
        sound = set(np.delete(log.state, list(corrections)))
        if sound.isdisjoint(log.state[list(corrections)]) and not self.wrong.any():
            return self
        state, wrong = log.state.copy(), self.wrong.copy()
        variables = {name: column.copy() for name, column in log.variables.items()}
        for step, (label, values) in corrections.items():
            state[step] = log.state_names.index(label)
            wrong[step] = True
            for name in log.order[log.function[step]]:
                variables[name][step] = unshared(values.get(name, UNSET))
        return RepairedLog(replace(log, state=state, variables=variables), wrong)


def _credible(replays: Sequence[RunReplay]) -> Corrections:
    """With no sign of wrong rows that stand alone, several in a row are a rare branch."""
    corrections = {step: x for replay in replays for step, x in replay.corrections.items()}
    alone = {step for step in corrections if not {step - 1, step + 1} & corrections.keys()}
    return corrections if len(alone) >= LEAST_SUPPORT else {x: corrections[x] for x in alone}


def named_wrongly(log: Log) -> Mask:
    """The rows that name another successor than the state of the next row."""
    if log.successor is None or log.state is None:
        return np.zeros(len(log), bool)
    return np.asarray(~log.last & (log.successor != np.roll(log.state, -1)))
