"""Looks for other terms that fit a log as well, and sees whether the choice between them matters.

The program is run on made-up inputs like the logged ones. A rival that differs from its term there
is put in its place, and if the result then differs too, the log has not settled the matter.
"""

import math
import random
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term, Variable
from algolearn.recovery.draft import Draft
from algolearn.recovery.explanation import Explanation
from algolearn.recovery.fitting import Site
from algolearn.recovery.following import Ending
from algolearn.recovery.frames import Point
from algolearn.recovery.inputs import Arguments, Inputs, distinct
from algolearn.recovery.machines import is_machine
from algolearn.recovery.replay import (
    Raised,
    Runner,
    Unexplained,
    Variables,
    Visit,
    evaluated,
    unshared,
)
from algolearn.recovery.statements import mapped
from algolearn.synthesis.terms.building import (
    TWO,
    cell,
    cost,
    free_variables,
    op,
    plus,
    replaced,
    variants,
)
from algolearn.synthesis.terms.effort import ROUGH, Budget
from algolearn.synthesis.terms.evidence import Finding, fitting_rows, is_weak
from algolearn.synthesis.terms.examples import picked, same, some
from algolearn.synthesis.terms.solver import Solver

_INPUTS, _STEPS, _FEW_RUNS = 600, 40_000, 30
_MACHINE_RUNS, _FAR_LONGER = 20, 10
_FIRST_LOOK, _MOST_RIVALS, _MOST_TRIALS = 24, 8, 12
# A rival that is dearer than the term must give another result on so many inputs.
_DIFFERENCES_IF_DEARER = 3
_NEIGHBOURS = {
    "<": ("<=", "!="),
    "<=": ("<",),
    ">": (">=", "!="),
    ">=": (">",),
    "==": ("<=", ">="),
    "!=": ("<", ">"),
}


@dataclass
class Rival:
    site: Site
    finding: Finding
    term: Term
    # The inputs on which it has given another value than the term.
    inputs: list[Arguments] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._both = evaluated(self.finding.term), evaluated(self.term)

    def differs(self, variables: Variables) -> bool:
        try:
            own, other = (value(variables) for value in self._both)
        except Exception:
            return False
        return bool(own) != bool(other) if self.finding.is_condition else not same(own, other)


def rivals_of(found: Explanation) -> dict[tuple[str, Point], list[Rival]]:
    """By the point at whose variables they are worked out."""
    rivals: dict[tuple[str, Point], list[Rival]] = {}
    for site, findings in found.fitting.findings.items():
        for finding in findings:
            own = rivals.setdefault((site.function, site.point), [])
            own += (Rival(site, finding, x) for x in islice(_fitting(finding), _MOST_RIVALS))
    return rivals


def telling_rivals(found: Explanation) -> Iterator[tuple[Rival, Arguments]]:
    """Each with an input on which it gives another result."""
    draft, follower = found.draft, found.follower
    if is_machine(draft):
        yield from _of_a_machine(found)
    if draft.endless or draft.resumable or not draft.parameters:
        return
    rivals, runner = rivals_of(found), Runner(draft)
    every = [x for own in rivals.values() for x in own]
    longest = 3 * max(len(follower.steps(x.run)) for x in found.courses)
    steps = 0
    for arguments in _new_inputs(found, every):
        for visit in _visits(runner, arguments, longest):
            steps += 1
            for rival in rivals.get((visit.function, visit.point), ()):
                if (
                    arguments not in rival.inputs[-1:]
                    and len(rival.inputs) < _MOST_TRIALS
                    and rival.differs(visit.variables)
                ):
                    rival.inputs.append(arguments)
        if steps > _STEPS:
            break
    for rival in every:
        is_dearer = cost(rival.term) > cost(rival.finding.term) + 1
        needed = _DIFFERENCES_IF_DEARER if is_dearer else 1
        if len(rival.inputs) >= needed:
            other = Runner(_with(draft, rival))
            outcomes = (
                (x, _outcome(runner, x, longest), _outcome(other, x, longest)) for x in rival.inputs
            )
            telling = [x for x, own, theirs in outcomes if own and theirs and not same(own, theirs)]
            if len(telling) >= needed and _replays(found, other.draft):
                yield rival, min(telling, key=lambda x: len(repr(x)))


def _new_inputs(found: Explanation, rivals: list[Rival]) -> Iterator[Arguments]:
    """Where few runs came, more are needed: so every other input is near one that came there."""

    def given(run: int) -> Arguments:
        return tuple(found.follower.arguments(found.draft, run).values())

    logged = distinct([given(x.run) for x in found.courses])
    inputs, known, rng = Inputs(logged), set(map(repr, logged)), np.random.default_rng(0)
    visitors = (np.unique(x.finding.examples.runs) for x in rivals)
    rare = [runs for runs in visitors if len(runs) < _FEW_RUNS and not found.sample.in_stretches]
    for k in range(_INPUTS):
        near = None
        if rare and k % 2:
            near = given(int(rng.choice(rare[k // 2 % len(rare)])))
        arguments = inputs.like(near)
        if repr(arguments) not in known:
            known.add(repr(arguments))
            yield arguments


def _replays(found: Explanation, draft: Draft) -> bool:
    """A rival was fitted to the rows of one part of a statement, and the whole must fit too."""
    sound = [x for x in found.courses if x.ending in (Ending.WHOLE, Ending.CUT)]
    batches = (sound[k : k + _FIRST_LOOK] for k in range(0, len(sound), _FIRST_LOOK))
    return all(found.follower.courses(draft, (x.run for x in own)) == own for own in batches)


def _of_a_machine(found: Explanation) -> Iterator[tuple[Rival, Arguments]]:
    """It is run on from logged rows, with inputs that each state was seen to read."""
    draft, log, rivals = found.draft, found.faults.log, rivals_of(found)
    assert log.state is not None
    names, nodes = draft.routines[draft.entry].variables, draft.routines[draft.entry].nodes
    rows = {name: np.flatnonzero(log.state == k) for k, name in enumerate(log.state_names)}
    rng, runner = random.Random(0), Runner(draft)
    for start in some(np.flatnonzero(found.accounted), _MACHINE_RUNS).tolist():
        variables = {name: unshared(log.variables[name][start]) for name in names}
        if (point := Point(log.state_names[log.state[start]])) not in nodes:
            continue
        with suppress(Raised, Unexplained):
            for visit in islice(
                runner.visits(draft.entry, point, variables), _STEPS // _MACHINE_RUNS // 2
            ):
                row = rng.choice(rows.get(visit.point.state, [start]))
                variables.update({name: log.variables[name][row] for name in draft.inputs})
                for rival in rivals.get((draft.entry, visit.point), ()):
                    if not rival.inputs and rival.differs(variables):
                        other = Runner(_with(draft, rival))
                        if _next_step(runner, visit) != _next_step(other, visit):
                            rival.inputs.append(tuple(map(variables.get, names)))
                            if _replays(found, other.draft):
                                yield rival, rival.inputs[0]


def _next_step(runner: Runner, visit: Visit) -> list[Visit]:
    with suppress(Raised, Unexplained):
        return list(
            islice(runner.visits(visit.function, visit.point, unshared(visit.variables)), 1, 2)
        )
    return []


def _visits(
    runner: Runner, arguments: Arguments, most: int, kept: list[Any] | None = None
) -> Iterator[Visit]:
    own = unshared(list(arguments)) if kept is None else kept
    with suppress(Raised, Unexplained):
        yield from islice(runner.run(dict(zip(runner.draft.parameters, own, strict=True))), most)


def _outcome(runner: Runner, arguments: Arguments, most: int) -> list[Any] | None:
    """The result and the arguments afterwards, unless the run fails or goes on too long."""
    own = unshared(list(arguments))
    visits = list(_visits(runner, arguments, most, own))
    ended = (
        visits
        and len(visits) < most
        and visits[-1].point.is_exit
        and visits[-1].function == runner.draft.entry
    )
    return [visits[-1].result, own] if ended else None


def _with(draft: Draft, rival: Rival) -> Draft:
    changes = {rival.finding.term: rival.term}
    routine = draft.routines[rival.site.function]
    nodes = dict(routine.nodes)

    def change(term: Any) -> Any:
        return term and replaced(term, changes)

    node = nodes[rival.site.point]
    ways = []
    for way in node.ways:
        if rival.site.target in (None, way.target):
            call = way.call and replace(
                way.call, arguments={x: change(y) for x, y in way.call.arguments.items()}
            )
            way = replace(way, statements=mapped(way.statements, change), call=call)
            nodes[way.target] = replace(nodes[way.target], result=change(nodes[way.target].result))
        ways.append(way)
    if rival.site.target is None:
        loop = node.loop and replace(node.loop, items=change(node.loop.items))
        node = replace(node, tests=list(map(change, node.tests)), loop=loop)
    nodes[rival.site.point] = replace(node, ways=ways)
    return replace(draft, routines={**draft.routines, routine.name: replace(routine, nodes=nodes)})


def _fitting(finding: Finding) -> Iterator[Term]:
    rows = some(np.arange(len(finding.wanted)), _FIRST_LOOK)
    few = finding._replace(
        examples=finding.examples.take(rows), wanted=picked(finding.wanted, rows)
    )
    for term in dict.fromkeys(_candidates(few, finding)):
        if (
            term != finding.term
            and fitting_rows(few, term).all()
            and fitting_rows(finding, term).all()
        ):
            yield term


def _candidates(finding: Finding, whole: Finding) -> Iterator[Term]:
    examples, weak = finding.examples, is_weak(whole)
    kinds = {
        Variable(x): type(examples.column(x)[0])
        for x, price in examples.costs.items()
        if price == 1
    }
    yield from variants(finding.term, _small_changes(kinds))
    if weak and cost(finding.term) > 2:
        yield from _without_each_variable(whole)
    if cost(finding.term) <= 2 and not finding.is_condition and type(finding.wanted[0]) is int:
        # On few or small inputs, `k = 0` passes for `k = table[k - 1]`, and `n - 1` for `n // 2`.
        integers, lists = ([x for x in kinds if kinds[x] is own] for own in (int, list))
        near = [*integers, *(plus(x, -1) for x in integers)]
        if len(set(finding.wanted)) <= 2:
            yield from (
                *near,
                *(op("divide", x, TWO) for x in integers),
                *(cell(x, y) for x in lists for y in near),
            )


def _without_each_variable(finding: Finding) -> Iterator[Term]:
    """What the search finds if it may not read one of the term's variables."""
    for name in free_variables(finding.term):
        examples = finding.examples.offering(
            {x: y for x, y in finding.examples.costs.items() if x != name}
        )
        solver = Solver(ROUGH, Budget(math.inf), choices=0)
        if finding.is_condition:
            term = solver.condition(examples, np.array(finding.wanted, bool))
        else:
            term = solver.term(examples, finding.wanted)
        if term and cost(term) <= cost(finding.term) + 1:
            yield term


def _small_changes(kinds: dict[Variable, type]) -> Callable[[Term], Iterator[Term]]:
    def changes(term: Term) -> Iterator[Term]:
        match term:
            case Variable() if term in kinds:
                yield from (x for x, kind in kinds.items() if kind is kinds[term])
            case Constant(value) if type(value) in (int, float) and 2 < abs(value) < 1e300:
                steps = (1, *(type(value)(value * share) for share in (0.01, 0.03, 0.1, 0.3)))
                yield from (
                    Constant(value + sign * step) for step in reversed(steps) for sign in (1, -1)
                )
            case Operation(relation, operands) if relation in _NEIGHBOURS:
                yield from (op(x, *operands) for x in _NEIGHBOURS[relation])
                for side, other in (operands, operands[::-1]):
                    if isinstance(other, Constant) and type(other.value) is int:
                        yield from (
                            op(x, side, plus(other, k)) for x in ("==", "!=") for k in (1, -1)
                        )

    return changes


def failing_input(found: Explanation, draft: Draft) -> Arguments | None:
    """An input like the logged ones on which a draft fails or goes on and on, as no run did."""
    log, follower = found.faults.log, found.follower
    if draft.endless or not draft.parameters or log.raised.astype(bool).any():
        return None
    logged = distinct([tuple(follower.arguments(draft, x.run).values()) for x in found.courses])
    inputs, runner = Inputs(logged), Runner(draft)
    longest = _FAR_LONGER * max(len(follower.steps(x.run)) for x in found.courses)
    # Short inputs are the likeliest to meet a coincidence, and the quickest to run.
    short = sorted(logged, key=lambda x: len(repr(x)))[: len(logged) // 2]
    starts = islice(cycle([*short, *short, *logged]), _INPUTS * 2)
    made_up = distinct([inputs.like(start) for start in starts])
    return next((x for x in made_up if _outcome(runner, x, longest) is None), None)
