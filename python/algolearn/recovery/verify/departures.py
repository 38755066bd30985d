"""Finds what a program lacks: a site that no term explains, or a run that it does not replay."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from algolearn.files.object_columns import is_set
from algolearn.logs.log import Log
from algolearn.recovery.draft import DraftNode
from algolearn.recovery.fit.drafting import RESULT
from algolearn.recovery.fit.repair import closest_term
from algolearn.recovery.fit.search_context import FittingSite
from algolearn.recovery.observe.frames import RETURN, ProgramPoint
from algolearn.recovery.statements import unexplained_assignments, written_by
from algolearn.recovery.verify.findings import (
    Closest,
    Departure,
    Finding,
    Mismatch,
    MismatchedRuns,
    Noise,
    Unexplained,
)
from algolearn.recovery.verify.interpreter import DraftInterpreter
from algolearn.recovery.verify.parts import parts_of
from algolearn.recovery.verify.replay import ReplayStatus
from algolearn.recovery.verify.trial import Trial
from algolearn.rows import Indices
from algolearn.synthesis.terms.building import free_variables
from algolearn.synthesis.terms.solved import noise_in

_MISSES_SHOWN = 3
_DRAWS = 20


def holes(trial: Trial) -> Iterator[Unexplained]:
    routines = trial.draft.routines.items()
    nodes = {FittingSite(name, x): node for name, own in routines for x, node in own.nodes.items()}
    updates: dict[str, dict[FittingSite, None]] = defaultdict(dict)
    for site, node in nodes.items():
        for edge in node.edges:
            for name in (
                x for y in unexplained_assignments(edge.statements) for x in written_by(y)
            ):
                updates[name][site._replace(target=edge.target)] = None
    yield from (_update(trial, x, list(sites)) for x, sites in updates.items() if x != RESULT)
    for site, node in nodes.items():
        yield from _flow(trial, site, node)
        yield from _arguments(trial, site, node)


def _update(trial: Trial, name: str, sites: Sequence[FittingSite]) -> Unexplained:
    site, log = sites[0], trial.log
    graph = trial.explanation.fitting.graphs[site.function]
    rows = graph.edges.get((site.point, site.target or site.point), np.zeros(0, np.int64))
    return Unexplained(
        sites,
        name,
        any(_ran_out(trial, x) for x in sites),
        _closest(trial, site, rows, graph.rows.columns[name][rows + 1].tolist()),
        is_variable=True,
        is_read=any(name in free_variables(x.term) for x in parts_of(trial.draft))
        or any(None in x.tests for x in trial.draft.routines[site.function].nodes.values()),
        may_be_input=not (is_set(log.returned).any() or log.depth.any() or _only_rises(log, name)),
    )


def _only_rises(log: Log, name: str) -> bool:
    """As a clock does, within each run."""
    column, later = log.variables[name], np.flatnonzero(log.previous >= 0)
    is_number = set(map(type, column)) <= {int, float}
    return is_number and bool((column[later] >= column[log.previous[later]]).all())


def _arguments(trial: Trial, at: FittingSite, node: DraftNode) -> Iterator[Unexplained]:
    for call, site in ((x.call, at._replace(target=x.target)) for x in node.edges if x.call):
        for name in (name for name, term in call.arguments.items() if term is None):
            what = f"the argument {name} of {call.function}"
            yield Unexplained([site], what, _ran_out(trial, site))


def _flow(trial: Trial, site: FittingSite, node: DraftNode) -> Iterator[Unexplained]:
    graph, point = trial.explanation.fitting.graphs[site.function], site.point
    if graph.repeats_calls(point.state):
        yield Unexplained([site], "the calls that one statement repeats")
    elif point.role == RETURN and node.result is None:
        rows = graph.at(point)
        wanted = trial.explanation.repaired.log.returned[graph.rows.step[rows]].tolist()
        ran_out = _ran_out(trial, FittingSite(site.function, point.before or point, point))
        yield Unexplained([site], "the result", ran_out, _closest(trial, site, rows, wanted))
    elif node.loop and node.loop.items is None:
        yield Unexplained([site], "what the loop runs over", _ran_out(trial, site))
    elif None in node.tests:
        taking = [graph.edges[point, x.target] for x in node.edges[node.tests.index(None) :]]
        rows = np.sort(np.concatenate(taking))
        closest = _closest(trial, site, rows, np.isin(rows, taking[0]).tolist())
        yield Unexplained([site], "the branch", _ran_out(trial, site), closest)
    elif not node.edges and not point.is_exit:
        yield Unexplained([site], "what follows the last rows of some runs")


def _ran_out(trial: Trial, site: FittingSite) -> bool:
    return bool({site, site._replace(target=None)} & trial.explanation.fitting.out_of_budget)


def _closest(
    trial: Trial, site: FittingSite, rows: Indices, wanted: list[Any]
) -> Closest | Noise | None:
    graph = trial.explanation.fitting.graphs[site.function]
    examples = graph.examples(site.point, rows)
    term, missed = closest_term(examples, wanted, _DRAWS)
    is_far = term is None or missed.mean() > 0.5
    if is_far and (noise := noise_in(examples, wanted)) and noise.closest:
        return Noise(noise.closest, noise.message)
    if term is None or not missed.any():
        return None
    shown = np.flatnonzero(missed)[:_MISSES_SHOWN]
    names = map(trial.row_name, trial.steps_of(graph.rows.step[rows[shown]]))
    given = examples.take(shown).values(term)
    misses = list(zip(names, given, (wanted[k] for k in shown), strict=True))
    return Closest(term, int((~missed).sum()), len(rows), misses)


def departures(trial: Trial, runs: Collection[int]) -> Iterator[Finding]:
    """Of these runs."""
    if trial.inferred:
        interpreter = DraftInterpreter(trial.draft)
        if failing := [run for run in runs if not trial.follows(interpreter, run)]:
            yield MismatchedRuns(Mismatch.CHANGES, trial.run_names(failing))
        return
    replays = [trial.explanation.replays[run] for run in runs]
    departing = [x for x in replays if x.status is ReplayStatus.DEPARTS]
    if starts := [x.run for x in departing if x.step == trial.firsts[x.run]]:
        yield MismatchedRuns(Mismatch.START, trial.run_names(starts))
    if later := [x for x in departing if x.run not in starts]:
        steps = [x.step - 1 for x in later]
        names = dict.fromkeys(name for x in later for name in x.differing)
        yield Departure(site_of(trial, steps), list(map(trial.row_name, steps)), list(names))
    if stuck := [x.run for x in replays if x.status is ReplayStatus.UNEXPLAINED]:
        yield MismatchedRuns(Mismatch.STUCK, trial.run_names(stuck))


def site_of(trial: Trial, steps: Sequence[int] | Indices) -> FittingSite:
    """Where the program is at the first of these steps."""
    log = trial.explanation.repaired.log
    assert log.state is not None
    state, function = log.state[steps[0]], log.function[steps[0]]
    return FittingSite(log.function_names[function], ProgramPoint(log.state_names[state]))
