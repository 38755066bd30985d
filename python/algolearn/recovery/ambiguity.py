"""Looks for distinguishing inputs, which show that the log leaves the program ambiguous.

The program is run on made-up inputs like the logged ones. An alternative that differs from its term
there is put in its place. If the result then differs too, and the log is still replayed, the log
has not settled which of the two is right.
"""

import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from typing import Any

import numpy as np

from algolearn.ir.expressions import Term
from algolearn.recovery.alternatives import alternative_terms
from algolearn.recovery.draft import Draft
from algolearn.recovery.explanation import LogExplanation
from algolearn.recovery.frames import ProgramPoint
from algolearn.recovery.fuzzing import Arguments, InputFuzzer, distinct
from algolearn.recovery.interpreter import (
    DraftInterpreter,
    Raised,
    Unexplained,
    Variables,
    Visit,
    evaluated,
)
from algolearn.recovery.replay import ReplayStatus
from algolearn.recovery.search_context import FittingSite
from algolearn.recovery.statements import mapped
from algolearn.recovery.step_function import is_machine
from algolearn.synthesis.terms.building import replaced
from algolearn.synthesis.terms.evidence import FittedTerm
from algolearn.synthesis.terms.examples import subsample
from algolearn.synthesis.terms.pricing import cost
from algolearn.synthesis.terms.values import same, unshared

_INPUTS = 600
_STEPS = 40_000
_FEW_RUNS = 30
_MACHINE_RUNS = 20
_FAR_LONGER = 10
_RUNS_AT_ONCE = 24
_MOST_ALTERNATIVES = 8
_MOST_TRIALS = 12
# An alternative that is dearer than the term must give another result on so many inputs.
_DIFFERENCES_IF_DEARER = 3


@dataclass
class Alternative:
    site: FittingSite
    fitted: FittedTerm
    term: Term
    # The inputs on which it has given another value than the term.
    inputs: list[Arguments] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._both = evaluated(self.fitted.term), evaluated(self.term)

    def differs(self, variables: Variables) -> bool:
        try:
            chosen, other = (value(variables) for value in self._both)
        except Exception:
            return False
        return bool(chosen) != bool(other) if self.fitted.is_condition else not same(chosen, other)


def _alternatives_of(
    explanation: LogExplanation,
) -> dict[tuple[str, ProgramPoint], list[Alternative]]:
    """By the point at whose variables they are worked out."""
    alternatives: dict[tuple[str, ProgramPoint], list[Alternative]] = {}
    for site, fitted_terms in explanation.fitting.fitted_terms.items():
        for fitted in fitted_terms:
            at_point = alternatives.setdefault((site.function, site.point), [])
            at_point += (
                Alternative(site, fitted, x)
                for x in islice(alternative_terms(fitted), _MOST_ALTERNATIVES)
            )
    return alternatives


def distinguishing_inputs(explanation: LogExplanation) -> Iterator[tuple[Alternative, Arguments]]:
    """Each with an input on which it gives another result."""
    draft, replayer = explanation.draft, explanation.replayer
    if is_machine(draft):
        yield from _of_a_machine(explanation)
    if draft.endless or draft.resumable or not draft.parameters:
        return
    alternatives, interpreter = _alternatives_of(explanation), DraftInterpreter(draft)
    every = [x for at_point in alternatives.values() for x in at_point]
    longest = 3 * max(len(replayer.steps(x.run)) for x in explanation.replays)
    steps = 0
    for arguments in _new_inputs(explanation, every):
        for visit in _visits(interpreter, unshared(arguments), longest):
            steps += 1
            for alternative in alternatives.get((visit.function, visit.point), ()):
                if (
                    arguments not in alternative.inputs[-1:]
                    and len(alternative.inputs) < _MOST_TRIALS
                    and alternative.differs(visit.variables)
                ):
                    alternative.inputs.append(arguments)
        if steps > _STEPS:
            break
    for alternative in every:
        is_dearer = cost(alternative.term) > cost(alternative.fitted.term) + 1
        needed = _DIFFERENCES_IF_DEARER if is_dearer else 1
        if len(alternative.inputs) >= needed:
            other = DraftInterpreter(_substituted(draft, alternative))
            outcomes = (
                (x, _outcome(interpreter, x, longest), _outcome(other, x, longest))
                for x in alternative.inputs
            )
            telling = [
                x for x, ours, theirs in outcomes if ours and theirs and not same(ours, theirs)
            ]
            if len(telling) >= needed and _replays_alike(explanation, other.draft):
                yield alternative, min(telling, key=lambda x: len(repr(x)))


def _logged_inputs(explanation: LogExplanation, draft: Draft) -> list[Arguments]:
    return [
        tuple(explanation.replayer.arguments(draft, x.run).values()) for x in explanation.replays
    ]


def _new_inputs(
    explanation: LogExplanation, alternatives: list[Alternative]
) -> Iterator[Arguments]:
    """Where few runs came, more are needed: so every other input is near one that came there."""

    given = _logged_inputs(explanation, explanation.draft)
    logged = distinct(given)
    inputs = InputFuzzer(logged)
    known = set(map(repr, logged))
    rng = np.random.default_rng(0)
    visitors = (np.unique(x.fitted.examples.runs) for x in alternatives)
    rare = [
        runs for runs in visitors if len(runs) < _FEW_RUNS and not explanation.split.in_stretches
    ]
    for k in range(_INPUTS):
        near = None
        if rare and k % 2:
            near = given[rng.choice(rare[k // 2 % len(rare)])]
        arguments = inputs.similar(near)
        if repr(arguments) not in known:
            known.add(repr(arguments))
            yield arguments


def _replays_alike(explanation: LogExplanation, draft: Draft) -> bool:
    """An alternative was fitted to one part of a statement, and the whole must fit too."""
    sound = [x for x in explanation.replays if x.status in (ReplayStatus.WHOLE, ReplayStatus.CUT)]
    batches = (sound[k : k + _RUNS_AT_ONCE] for k in range(0, len(sound), _RUNS_AT_ONCE))
    return all(
        explanation.replayer.replays(draft, (x.run for x in batch)) == batch for batch in batches
    )


def _of_a_machine(explanation: LogExplanation) -> Iterator[tuple[Alternative, Arguments]]:
    """It is run on from logged rows, with inputs that each state was seen to read."""
    draft = explanation.draft
    log = explanation.repaired.log
    alternatives = _alternatives_of(explanation)
    assert log.state is not None
    names, nodes = draft.main.variables, draft.main.nodes
    rows = {name: np.flatnonzero(log.state == k) for k, name in enumerate(log.state_names)}
    rng = random.Random(0)
    interpreter = DraftInterpreter(draft)
    for start in subsample(np.flatnonzero(explanation.accounted), _MACHINE_RUNS).tolist():
        variables = {name: unshared(log.variables[name][start]) for name in names}
        if (point := ProgramPoint(log.state_names[log.state[start]])) not in nodes:
            continue
        with suppress(Raised, Unexplained):
            for visit in islice(
                interpreter.visits(draft.entry, point, variables), _STEPS // _MACHINE_RUNS // 2
            ):
                row = rng.choice(rows.get(visit.point.state, [start]))
                variables.update({name: log.variables[name][row] for name in draft.inputs})
                for alternative in alternatives.get((draft.entry, visit.point), ()):
                    if not alternative.inputs and alternative.differs(variables):
                        other = DraftInterpreter(_substituted(draft, alternative))
                        if _next_step(interpreter, visit) != _next_step(other, visit):
                            alternative.inputs.append(tuple(map(variables.get, names)))
                            if _replays_alike(explanation, other.draft):
                                yield alternative, alternative.inputs[0]


def _next_step(interpreter: DraftInterpreter, visit: Visit) -> list[Visit]:
    with suppress(Raised, Unexplained):
        return list(
            islice(interpreter.visits(visit.function, visit.point, unshared(visit.variables)), 1, 2)
        )
    return []


def _visits(interpreter: DraftInterpreter, arguments: Sequence[Any], most: int) -> Iterator[Visit]:
    """On these very arguments, which the program may change."""
    with suppress(Raised, Unexplained):
        given = dict(zip(interpreter.draft.parameters, arguments, strict=True))
        yield from islice(interpreter.run(given), most)


def _outcome(interpreter: DraftInterpreter, arguments: Arguments, most: int) -> list[Any] | None:
    """The result and the arguments afterwards, unless the run fails or goes on too long."""
    copies = unshared(list(arguments))
    visits = list(_visits(interpreter, copies, most))
    ended = (
        visits
        and len(visits) < most
        and visits[-1].point.is_exit
        and visits[-1].function == interpreter.draft.entry
    )
    return [visits[-1].result, copies] if ended else None


def _substituted(draft: Draft, alternative: Alternative) -> Draft:
    changes = {alternative.fitted.term: alternative.term}
    routine = draft.routines[alternative.site.function]
    nodes = dict(routine.nodes)

    def change(term: Any) -> Any:
        return term and replaced(term, changes)

    node = nodes[alternative.site.point]
    edges = []
    for edge in node.edges:
        if alternative.site.target in (None, edge.target):
            call = edge.call and replace(
                edge.call, arguments={x: change(y) for x, y in edge.call.arguments.items()}
            )
            edge = replace(edge, statements=mapped(edge.statements, change), call=call)
            nodes[edge.target] = replace(
                nodes[edge.target], result=change(nodes[edge.target].result)
            )
        edges.append(edge)
    if alternative.site.target is None:
        loop = node.loop and replace(node.loop, items=change(node.loop.items))
        node = replace(
            node, tests=list(map(change, node.tests)), loop=loop, result=change(node.result)
        )
    nodes[alternative.site.point] = replace(node, edges=edges)
    return draft.with_routine(replace(routine, nodes=nodes))


def failing_input(explanation: LogExplanation, draft: Draft) -> Arguments | None:
    """An input like the logged ones on which a draft fails or goes on and on, as no run did."""
    log = explanation.repaired.log
    replayer = explanation.replayer
    if draft.endless or not draft.parameters or log.raised.astype(bool).any():
        return None
    logged = distinct(_logged_inputs(explanation, draft))
    inputs, interpreter = InputFuzzer(logged), DraftInterpreter(draft)
    longest = _FAR_LONGER * max(len(replayer.steps(x.run)) for x in explanation.replays)
    # Short inputs are the likeliest to meet a coincidence, and the quickest to run.
    short = sorted(logged, key=lambda x: len(repr(x)))[: len(logged) // 2]
    starts = islice(cycle([*short, *short, *logged]), _INPUTS * 2)
    made_up = distinct([inputs.similar(start) for start in starts])
    return next((x for x in made_up if _outcome(interpreter, x, longest) is None), None)
