"""Finds other terms for a part that every run allows, and that could change the program's result.

Most candidates are the term with one small change: another variable, a clause less, or `<=` for
`<`. Where the rows say little, the search is also made again without each of the term's variables.
Many that fit the log are the same thing in other words, as `i != n` is for `i < n` in a loop that
counts up. Made-up runs tell those from true rivals.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term, Variable
from algolearn.logs.log import UNSET
from algolearn.recovery.flow_analysis import reachable
from algolearn.recovery.observe.frames import ProgramPoint
from algolearn.recovery.verify.constants import extreme_terms
from algolearn.recovery.verify.findings import (
    Finding,
    OpenConstant,
    OpenThreshold,
    OtherThresholds,
    Rival,
    SkippedTest,
    UnseenValue,
)
from algolearn.recovery.verify.interpreter import DraftInterpreter
from algolearn.recovery.verify.parts import Part, Role, with_term
from algolearn.recovery.verify.thresholds import Boundaries
from algolearn.recovery.verify.trial import HARMLESS_RUNS, MadeUpRuns, Trial
from algolearn.rows import Indices
from algolearn.synthesis.evaluation import Mask
from algolearn.synthesis.terms.building import (
    OPPOSITES,
    TWO,
    cell,
    free_variables,
    joined,
    negated,
    op,
    operands_of,
    plus,
    tupled,
    variants,
)
from algolearn.synthesis.terms.effort import ROUGH
from algolearn.synthesis.terms.evidence import FittedTerm, is_weak, without_a_part
from algolearn.synthesis.terms.pricing import cost
from algolearn.synthesis.terms.solved import open_steps
from algolearn.synthesis.terms.solver import rough_solver
from algolearn.synthesis.terms.values import NUMBERS, same
from algolearn.synthesis.words.open_cases import open_cases

_MOST_CANDIDATES = 16
# A second search may join a few comparisons, and its term may cost this much more.
_SECOND_LOOK = replace(ROUGH, tables=((1_500, 3),))
_DEARER = 2
# Each relation, with the pairs of others that differ just where it holds.
_DIFFERENCES = {
    "==": ({"<", "<="}, {">", ">="}),
    "<": ({">", "!="}, {"<=", "=="}),
    ">": ({"<", "!="}, {">=", "=="}),
}
_NEIGHBOURS = {
    "<": ("<=", "!="),
    "<=": ("<",),
    ">": (">=", "!="),
    ">=": (">",),
    "==": ("<=", ">="),
    "!=": ("<", ">"),
}


def open_choices(trial: Trial) -> Iterator[Finding]:
    boundaries = {part: Boundaries(trial, part) for part in trial.rows}
    thresholds = {part: x.open_threshold() for part, x in boundaries.items()}
    for part, rows in trial.rows.items():
        if trial.inferred and part.role is Role.IDLE:
            yield from _skipped_tests(trial, part, thresholds)
            continue
        tests: list[Term] = []
        for test, reason in (
            x for find in (open_cases, open_steps) for x in find(part.term, rows.examples)
        ):
            tests.append(test)
            yield OpenConstant(part, test, reason)
        for unseen in _unseen_values(trial, part):
            tests.append(op("!=", Variable(unseen.name), Constant(unseen.value)))
            yield unseen
        if threshold := thresholds[part]:
            tests.append(threshold.test)
            yield threshold
        if ranges := boundaries[part].on_other_quantities():
            ends = (x for pair in ranges.values() for x in pair)
            tests.append(joined("or", *(_differ(part, x) for x in ends)))
            yield OtherThresholds(part, list(ranges), tests[-1])
        if extremes := extreme_terms(trial, part):
            tests.append(joined("or", *(_differ(part, x) for x in extremes)))
            yield Rival(part, extremes[0], tests[-1])
        ties = list(boundaries[part].at_ties())
        fitting = (x for x in _candidates(rows) if x != part.term and not trial.objectors(part, x))
        for term in dict.fromkeys([*ties, *sorted(islice(fitting, _MOST_CANDIDATES), key=cost)]):
            if rival := _rival(trial, part, term, tests, term in ties):
                tests.append(rival.test)
                yield rival


def _unseen_values(trial: Trial, part: Part) -> Iterator[UnseenValue]:
    """Where a total was always 0 before, `total = x` passes for `total += x`, and so on."""
    examples = trial.rows[part].examples
    names = free_variables(tupled([part.term, part.assigned or part.term]))
    for name in examples.costs if part.role is Role.IDLE else names:
        column = examples.column(name).tolist()
        first = column[0]
        if type(first) in NUMBERS and column.count(first) == len(column) and first == first:
            made_up = trial.similar.rows.get(part)
            if made_up and any(x not in (first, UNSET) for x in made_up.examples.column(name)):
                yield UnseenValue(part, name, first)


def _skipped_tests(
    trial: Trial, part: Part, thresholds: Mapping[Part, OpenThreshold | None]
) -> Iterator[SkippedTest]:
    """With no states, a test that always held on one way to a statement leaves no sign there.

    So a `while` loop that no run skipped looks like one that tests at its end.
    """
    routine, source = trial.draft.routines[part.site.function], part.site.point
    pairs = routine.point_pairs
    acting = {
        point
        for point, node in routine.nodes.items()
        if not node.edges or any(x.statements or x.call for x in node.edges)
    }

    def outcomes(point: ProgramPoint) -> set[str]:
        """The statements and results that tests alone lead to, wherever they stand."""
        ahead = {point} if point in acting else acting & {*reachable(pairs, [point], acting)}
        nodes = (routine.nodes[x] for x in ahead)
        return {repr((x.result, [(y.statements, y.call) for y in x.edges])) for x in nodes}

    if part.site.target not in acting or part.site.target is None:
        return
    (goal,) = outcomes(part.site.target)
    made_up, rows = trial.similar, trial.rows[part]
    looping = source in reachable(pairs, [part.site.target])
    for other in trial.rows:
        point = other.site.point
        if other.role is not Role.BRANCH or other.site.function != routine.name or point in acting:
            continue
        leading = [goal in outcomes(x.target) for x in routine.nodes[point].edges]
        if sorted(leading) != [False, True]:
            continue
        test = other.term if leading[0] else negated(other.term)
        margins = [x.test for x in (thresholds[other],) if x]
        if (
            _newly_holds(negated(test), margins, rows).any()
            or not rows.examples.truths(test)[1].all()
        ):
            continue
        enters_a_loop = not looping and point in reachable(pairs, [part.site.target])
        if enters_a_loop or len(made_up.where(part, partial(_newly_holds, negated(test), []))):
            yield SkippedTest(part, joined("and", test, *map(negated, margins)))


def _rival(trial: Trial, part: Part, term: Term, known: list[Term], at_ties: bool) -> Rival | None:
    """If it differs in a made-up run where no `known` test holds, and is not shown harmless."""
    test, made_up = _differ(part, term), trial.similar
    if part in made_up.rows and not made_up.rows[part].examples.truths(test)[1].all():
        return None
    runs = made_up.where(part, partial(_newly_holds, test, known))
    share = made_up.share(runs)
    telling = _telling(made_up, part, term, runs)
    if at_ties and len(runs) < HARMLESS_RUNS and not telling:
        more = trial.edge_cases.where(part, partial(_newly_holds, test, known))
        runs, telling = np.append(runs, more), _telling(trial.edge_cases, part, term, more)
    logged = trial.rows[part].examples
    tried = len(runs) + logged.support(logged.truths(test)[0])
    if not telling and not (len(runs) and tried < HARMLESS_RUNS):
        return None
    witness = min(() if made_up.of_a_machine else telling, key=lambda x: len(repr(x)), default=None)
    return Rival(part, term, test, share, witness)


def _differ(part: Part, term: Term) -> Term:
    """The test of whether a term does otherwise than the part's own."""
    own, other = (_as_truth(x) if part.is_test else x for x in (part.term, term))
    match own, other:
        case Operation(one, sides), Operation(another, same_sides) if sides == same_sides:
            for relation, pairs in _DIFFERENCES.items():
                if {one, another} in pairs:
                    return op(relation, *sides)
    return op("!=", own, other)


def _as_truth(test: Term) -> Term:
    if isinstance(test, Constant) or operands_of(test, "not", "any", "all", *OPPOSITES):
        return test
    parts = operands_of(test, "and", "or")
    return test if parts and all(_as_truth(x) == x for x in parts) else op("bool", test)


def _newly_holds(test: Term, known: list[Term], rows: FittedTerm) -> Mask:
    holds = rows.examples.truths(test)[0]
    for other in known:
        holds &= ~rows.examples.truths(other)[0]
    return holds


def _telling(made_up: MadeUpRuns, part: Part, term: Term, runs: Indices) -> list[Any]:
    """The starts of some of these runs that come out otherwise with the term."""
    if not len(runs):
        return []
    other = DraftInterpreter(with_term(made_up.trial.draft, part, term))
    outcomes = ((run, made_up.outcome(other, run)) for run in runs[: 3 * HARMLESS_RUNS].tolist())
    telling = (run for run, x in outcomes if x is not None and not same(x, made_up.outcomes[run]))
    return [made_up.starts[run] for run in islice(telling, 3)]


def _candidates(rows: FittedTerm) -> Iterator[Term]:
    examples, term = rows.examples, rows.term
    kinds = {Variable(x): type(examples.column(x)[0]) for x in examples.costs}
    yield from variants(term, without_a_part)
    yield from variants(term, _small_changes(kinds))
    if cost(term) > 2 and is_weak(rows):
        yield from _without_each_variable(rows)
    if cost(term) <= 2 and not rows.is_condition and type(rows.wanted[0]) is int:
        # On few or small inputs, `k = 0` passes for `k = table[k - 1]`, and `n - 1` for `n // 2`.
        integers, lists = ([x for x in kinds if kinds[x] is kind] for kind in (int, list))
        near = [*integers, *(plus(x, -1) for x in integers)]
        if len(set(map(repr, rows.wanted))) <= 2:
            yield from near
            yield from (op("divide", x, TWO) for x in integers)
            yield from (cell(x, y) for x in lists for y in near)


def _without_each_variable(rows: FittedTerm) -> Iterator[Term]:
    """What the search finds if it may not read one of the term's variables."""
    for name in free_variables(rows.term):
        examples = rows.examples.offering({x: 1 for x in rows.examples.costs if x != name})
        if rows.is_condition or type(rows.wanted[0]) is bool:
            solver = replace(rough_solver(), effort=_SECOND_LOOK)
            term = solver.condition(examples, np.array(rows.wanted, bool))
        else:
            term = rough_solver().term(examples, rows.wanted)
        if term and cost(term) <= cost(rows.term) + _DEARER:
            yield term


def _small_changes(kinds: dict[Variable, type]) -> Callable[[Term], Iterator[Term]]:
    def changes(term: Term) -> Iterator[Term]:
        match term:
            case Variable() if term in kinds:
                yield from (x for x, kind in kinds.items() if kind is kinds[term] and x != term)
            case Operation("load_cell", (container, Variable() as index)):
                near = (plus(x, k) for x, kind in kinds.items() if kind is int for k in (1, -1))
                yield from (cell(container, x) for x in near if kinds.get(index) is int)
            case Constant(value):
                yield from (x for x, kind in kinds.items() if kind is type(value))
            case Operation(relation, operands) if relation in _NEIGHBOURS:
                yield from (op(x, *operands) for x in _NEIGHBOURS[relation])
                for side, other in (operands, operands[::-1]):
                    if isinstance(other, Constant) and type(other.value) is int:
                        yield from (
                            op(x, side, plus(other, k)) for x in ("==", "!=") for k in (1, -1)
                        )

    return changes
