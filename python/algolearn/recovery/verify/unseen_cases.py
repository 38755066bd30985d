"""Finds the cases that no run brought to a part, though inputs like the logged ones do.

Where a total was always 0 before, `total = x` passes for `total += x`. Where `r` always equalled
`x`, a step that does nothing passes for `r = x`. With no states the places of the tests are not
known either: a test that always came out one way on some edge may stand there unseen, and two that
never held together may stand in either order. No one rival stands for such a case, so it is
refused whole.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, combinations, product

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms
from algolearn.recovery.draft import DraftRoutine
from algolearn.recovery.flow_analysis import reachable
from algolearn.recovery.observe.frames import ProgramPoint
from algolearn.recovery.verify.findings import UnseenCase
from algolearn.recovery.verify.parts import Part, Role
from algolearn.recovery.verify.thresholds import Boundaries
from algolearn.recovery.verify.trial import Trial
from algolearn.synthesis.terms.building import (
    cell,
    free_variables,
    joined,
    negated,
    op,
    replaced,
    tupled,
)
from algolearn.synthesis.terms.examples import Examples
from algolearn.synthesis.terms.values import NUMBERS


def unseen_cases(
    trial: Trial, part: Part, boundaries: Mapping[Part, Boundaries], known: list[Term]
) -> Iterator[UnseenCase]:
    """Each has made-up runs that no `known` test refuses, and is added to those."""
    examples = trial.rows[part].examples
    if trial.inferred and part.role is Role.IDLE:
        cases = _other_outcomes(trial, part, boundaries)
    else:
        cases = _other_values(part, examples)
    pairs = _combinations(boundaries[part]) if trial.inferred else ()
    for test in (*cases, *pairs):
        if _never_holds(test, examples) and len(trial.similar.newly(part, test, known)):
            known.append(test)
            yield UnseenCase(part, test)
    for test in _loop_tests(trial, part, boundaries) if trial.inferred else ():
        if _never_holds(test, examples) and test not in known:
            known.append(test)
            yield UnseenCase(part, test)


def _never_holds(test: Term, examples: Examples) -> bool:
    holds, defined = examples.truths(test)
    return bool(defined.all() and not holds.any())


def _other_values(part: Part, examples: Examples) -> Iterator[Term]:
    """Of the variables that the part reads or sets. An idle step may do so to any."""
    is_idle = part.role is Role.IDLE
    names = (
        examples.costs
        if is_idle
        else free_variables(tupled([part.term, part.assigned or part.term]))
    )
    first = {Variable(name): examples.column(name)[0] for name in names}
    numbers = [x for x, value in first.items() if type(value) in NUMBERS and value == value]
    columns = {x: examples.column(x.name).tolist() for x in numbers}
    constant = [x for x in numbers if columns[x].count(first[x]) == len(examples)]
    yield from (op("!=", x, Constant(first[x])) for x in constant)
    if is_idle:
        varying = (x for x in numbers if x not in constant)
        yield from (op("!=", x, y) for x, y in combinations(varying, 2) if columns[x] == columns[y])
        return
    for x, value in first.items():
        if type(value) is list and all(
            type(y) is list and len(y) == len(value) for y in examples.column(x.name)
        ):
            yield op("!=", op("length", x), Constant(len(value)))


def _combinations(boundaries: Boundaries) -> Iterator[Term]:
    """Of two comparisons in one test."""
    for one, other in combinations(boundaries.comparisons, 2):
        for truths in product((True, False), repeat=2):
            sides = (
                x if truth else negated(x, total_order=True)
                for x, truth in zip((one, other), truths, strict=True)
            )
            yield joined("and", *sides)


def _other_outcomes(
    trial: Trial, part: Part, boundaries: Mapping[Part, Boundaries]
) -> Iterator[Term]:
    """Of the tests that elsewhere follow the last statements, or lead to the next ones."""
    routine, target = trial.draft.routines[part.site.function], part.site.target
    pairs, acting = routine.point_pairs, _acting(routine)
    if target not in acting:
        return

    def action(point: ProgramPoint) -> str:
        node = routine.nodes[point]
        return repr((node.result, [(x.statements, x.call) for x in node.edges]))

    def alike(points: Iterable[ProgramPoint]) -> set[ProgramPoint]:
        actions = {action(x) for x in points if x in acting}
        return {x for x in acting if action(x) in actions}

    silent = [(x, y) for x, y in pairs if x not in acting]
    before = reachable(((y, x) for x, y in silent), alike([target]))
    latest = alike(reachable(((y, x) for x, y in pairs), [part.site.point], acting))
    near = set(reachable(silent, [*before, *(y for x, y in pairs if x in latest)]))
    for other, own in boundaries.items():
        if other.is_test and other.site.function == routine.name and other.site.point in near:
            outcomes = [x for atom in own.comparisons for x in own.outcomes(atom)]
            is_own = other.site.point == part.site.point
            yield from chain.from_iterable(map(_of_the_next_item, outcomes)) if is_own else outcomes


def _of_the_next_item(test: Term) -> Iterator[Term]:
    """A loop that no run went round twice looks like an `if` on its first item."""
    for item in subterms(test):
        match item:
            case Operation("load_cell", (items, Constant(int() as position))) if position >= 0:
                following = Constant(position + 1)
                there = op(">", op("length", items), following)
                yield joined("and", there, replaced(test, {item: cell(items, following)}))


def _loop_tests(trial: Trial, part: Part, boundaries: Mapping[Part, Boundaries]) -> Iterator[Term]:
    """A `while` loop that no run skipped looks like one that tests at its end."""
    routine, target = trial.draft.routines[part.site.function], part.site.target
    if part.role is not Role.IDLE or target not in _acting(routine):
        return
    loop = reachable(routine.point_pairs, [target])
    for other, own in boundaries.items() if part.site.point not in loop else ():
        if (
            other.role is Role.BRANCH
            and other.site.function == routine.name
            and other.site.point in loop
        ):
            first, second = (x.target == target for x in routine.nodes[other.site.point].edges[:2])
            if first != second:
                leaving = negated(other.term) if first else other.term
                margin = own.open_threshold()
                yield joined("or", leaving, margin.test) if margin else leaving
                if margin and not _never_holds(margin.test, trial.rows[part].examples):
                    yield leaving


def _acting(routine: DraftRoutine) -> set[ProgramPoint]:
    nodes = routine.nodes.items()
    return {
        x for x, node in nodes if not node.edges or any(y.statements or y.call for y in node.edges)
    }
