"""Calls the stages of verification in order, and gathers their findings.

Each stage is of use only if those before it found no gap: the finer doubts need a program that
runs, and a rival matters only to a part that is otherwise borne out. Test runs are looked at last,
when the program and its guards are settled.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from algolearn.ir.expressions import Variable, subterms
from algolearn.recovery.ask.fuzzing import has_ties
from algolearn.recovery.draft import Draft
from algolearn.recovery.fit.repair import named_wrongly
from algolearn.recovery.fit.search_context import FittingSite
from algolearn.recovery.observe.frames import ProgramPoint
from algolearn.recovery.statements import nested, written_by
from algolearn.recovery.verify.departures import departures, holes
from algolearn.recovery.verify.ends import cut_runs, doubtful_ends, late_starts
from algolearn.recovery.verify.evidence import weak_parts
from algolearn.recovery.verify.findings import (
    Coverage,
    Endless,
    FailsOn,
    Finding,
    InferredVariable,
    Mismatch,
    MismatchedRuns,
    OneSided,
    RoundedReals,
    Sizes,
    UnseenInput,
    WrongRows,
)
from algolearn.recovery.verify.interpreter import DraftInterpreter
from algolearn.recovery.verify.parts import is_idle
from algolearn.recovery.verify.policy import has_gap, rulings
from algolearn.recovery.verify.replay import ReplayStatus
from algolearn.recovery.verify.rivals import open_choices
from algolearn.recovery.verify.trial import Trial
from algolearn.reporting.progress import announce
from algolearn.synthesis.terms.building import free_variables, operands_of
from algolearn.synthesis.terms.values import CONTAINERS


def findings_of(
    trial: Trial, is_excused: Callable[[Finding], bool] = lambda _: False
) -> list[Finding]:
    """A gap that `is_excused` holds up no later stage, since the caller can settle it."""
    announce("verifying")
    late = late_starts(trial)
    own = [run for run in np.flatnonzero(~trial.is_test).tolist() if run not in late]
    findings: list[Finding] = [*holes(trial)]
    findings = findings or [*departures(trial, own)]
    findings.append(_coverage(trial))
    for stage in (weak_parts, doubtful_ends, _failures, open_choices, _unseen_inputs):
        if not has_gap([x for x in findings if not is_excused(x)]):
            findings += stage(trial)
    if not has_gap(findings):
        findings += _on_test_runs(trial, findings, late)
    return [*findings, *_observations(trial)]


def _coverage(trial: Trial) -> Coverage:
    split = trial.split
    kind = split.unit if trial.circling else split.group[split.unit]
    by_stretches = split.is_machine or (split.in_stretches and trial.draft.endless)
    counted = np.flatnonzero(~split.tests)
    if not by_stretches:
        # A run that is cut off does not show how the program ends.
        cut = [] if trial.circling else cut_runs(trial)
        counted = trial.firsts[np.setdiff1d(np.flatnonzero(~trial.is_test), cut)]
    return Coverage(
        len(trial.firsts),
        len(trial.log) if by_stretches else 0,
        len(np.unique(kind[counted])),
        len(np.setdiff1d(kind[split.held_out], kind[~split.held_out])),
        split.attempts,
        trial.inferred,
        trial.circling,
    )


def _failures(trial: Trial) -> Iterator[Finding]:
    """With inferred states, a loop may hang or overrun on a case that no run happened to have."""
    if trial.inferred and not trial.log.raised.astype(bool).any():
        made_up = trial.similar
        failing = (x for x, y in zip(made_up.starts, made_up.outcomes, strict=True) if y is None)
        if arguments := min(failing, key=lambda x: len(repr(x)), default=None):
            yield FailsOn(arguments)


def _unseen_inputs(trial: Trial) -> Iterator[Finding]:
    """Of the inputs that a machine only ever tests for being this or that."""
    log, draft = trial.log, trial.draft
    terms = [x for part in trial.rows for x in subterms(part.term)]
    acting = ~log.last & ~trial.split.tests
    for name in draft.inputs:
        column = log.variables[name]
        tested = sum(operands_of(x, "==", "!=").count(Variable(name)) for x in terms)
        is_label = set(map(type, column)) <= {str, bool, type(None)}
        if not (uses := terms.count(Variable(name))) or not (is_label or tested == uses):
            continue
        everywhere = _different(column[acting])
        if {*map(type, everywhere)} != {bool}:
            yield UnseenInput(None, name, everywhere)
        for k, state in enumerate(log.state_names):
            seen = _different(column[acting & (log.state == k)])
            if seen and (missing := [x for x in everywhere if x not in seen]):
                site = FittingSite(draft.entry, ProgramPoint(state))
                yield UnseenInput(site, name, seen, missing)


def _different(values: Any) -> list[Any]:
    return [x for _, x in sorted({repr(x): x for x in values}.items())]


def _on_test_runs(
    trial: Trial, findings: Sequence[Finding], late: Sequence[int]
) -> Iterator[Finding]:
    """A run that the program refuses is not one that it gets wrong."""
    interpreter = DraftInterpreter(trial.draft)
    tests = [run for run in np.flatnonzero(trial.is_test).tolist() if run not in late]
    failing = [run for run in tests if not trial.follows(interpreter, run)]
    guards = [(x.part, x.term) for x in rulings(findings) if x.part and x.term]
    refused = trial.meeting(guards, failing)
    yield from departures(trial, [run for run in failing if run not in refused])


def _observations(trial: Trial) -> Iterator[Finding]:
    explanation, draft = trial.explanation, trial.draft
    yield Sizes(list(_sizes(trial)))
    if decimals := explanation.fitting.context.rounded:
        yield RoundedReals(decimals)
    if trial.inferred:
        yield MismatchedRuns(Mismatch.CUT, trial.run_names(cut_runs(trial)))
        return
    yield from (InferredVariable(x, list(_setting(draft, x))) for x in draft.hidden)
    wrong = explanation.repaired.wrong | named_wrongly(trial.log)
    yield WrongRows(list(map(trial.row_name, np.flatnonzero(wrong))))
    failed = [x.run for x in explanation.replays if x.status is ReplayStatus.FAILED]
    yield MismatchedRuns(Mismatch.EXCEPTION, trial.run_names(failed))
    if not trial.split.is_machine:
        yield MismatchedRuns(Mismatch.CUT, trial.run_names(cut_runs(trial)))
        yield OneSided(list(_one_sided(trial)))
        if draft.endless:
            yield Endless()


def _setting(draft: Draft, name: str) -> Iterator[FittingSite]:
    for function, routine in draft.routines.items():
        for point, node in routine.nodes.items():
            if node.loop and name in free_variables(node.loop.target):
                yield FittingSite(function, point)
            for edge in node.edges:
                passed = edge.call.arguments.get(name) if edge.call else None
                assigned = any(name in written_by(x) for x in nested(edge.statements))
                if assigned or passed not in (None, Variable(name)):
                    yield FittingSite(function, point, edge.target)


def _one_sided(trial: Trial) -> Iterator[FittingSite]:
    for name, routine in trial.draft.routines.items():
        for point, node in routine.nodes.items():
            if is_idle(point, node) or (node.loop and len(node.edges) == 1):
                yield FittingSite(name, point)


def _sizes(trial: Trial) -> Iterator[str]:
    draft = trial.draft
    for name in draft.parameters:
        column = trial.log.variables[name]
        values = (column if draft.resumable else column[trial.firsts]).tolist()
        if draft.resumable and isinstance(values[0], str):
            continue
        if size := _extent(values):
            apart = _hold_numbers(values) and not any(map(has_ties, values))
            yield f"{name} {size}{', with no ties' if apart else ''}"


def _extent(values: Sequence[Any]) -> str:
    lengths = [len(x) for x in values if isinstance(x, (*CONTAINERS, str))]
    if lengths:
        items = _extent([y for x in values if isinstance(x, CONTAINERS) for y in x])
        return f"of {_span(lengths)} items{', each ' if items else ''}{items}"
    numbers = [x for x in values if type(x) in (int, float)]
    if numbers and max(map(abs, numbers)) < 1e300:
        low, high = (x if type(x) is int else f"{x:.10g}" for x in (min(numbers), max(numbers)))
        return f"from {low} to {high}"
    return ""


def _hold_numbers(values: Sequence[Any]) -> bool:
    """Whether these are containers, at any depth, of numbers whose range can be given."""
    items = [y for x in values if isinstance(x, CONTAINERS) for y in x]
    if any(isinstance(x, (*CONTAINERS, str)) for x in items):
        return _hold_numbers(items)
    return bool(_extent(items))


def _span(counts: Sequence[int]) -> str:
    return f"{min(counts):,} to {max(counts):,}" if min(counts) < max(counts) else f"{counts[0]:,}"
