"""Finds other terms for a part that every run allows, and that could change the program's result.

Most candidates are the term with one small change: another variable, a clause less, or `<=` for
`<`. Where the rows say little, so is any plain number, and what the search finds without each of
the term's variables. Many that fit the log are the same thing in other words, as `i != n` is for
`i < n` in a loop that counts up. Made-up runs tell those from true rivals.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, permutations
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms, value_of
from algolearn.recovery.fit.plain_terms import CONSTANTS, PlainTerms
from algolearn.recovery.verify.constants import extreme_terms, unseen_wraps
from algolearn.recovery.verify.findings import (
    Finding,
    OpenConstant,
    Rival,
)
from algolearn.recovery.verify.interpreter import DraftInterpreter
from algolearn.recovery.verify.parts import Part, Role, with_term
from algolearn.recovery.verify.thresholds import Boundaries
from algolearn.recovery.verify.trial import HARMLESS_RUNS, MadeUpRuns, Trial
from algolearn.recovery.verify.unseen_cases import unseen_cases
from algolearn.rows import Indices
from algolearn.synthesis.costs import LEAST_SUPPORT
from algolearn.synthesis.terms.building import (
    OPPOSITES,
    TWO,
    ZERO,
    free_variables,
    joined,
    negated,
    op,
    operands_of,
    plus,
    replaced,
    variants,
)
from algolearn.synthesis.terms.effort import ROUGH
from algolearn.synthesis.terms.evidence import FittedTerm, is_weak, without_a_part
from algolearn.synthesis.terms.pricing import cost
from algolearn.synthesis.terms.solved import open_steps
from algolearn.synthesis.terms.solver import rough_solver
from algolearn.synthesis.terms.values import same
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
    for part, rows in trial.rows.items():
        # The tests of the part's guards so far. Later ones need not refuse the same again.
        tests: list[Term] = []
        solved = (find(part.term, rows.examples) for find in (open_cases, open_steps))
        for test, reason in chain(*solved, unseen_wraps(trial, part)):
            tests.append(test)
            yield OpenConstant(part, test, reason)
        own = boundaries[part]
        if threshold := own.open_threshold():
            tests.append(threshold.test)
        yield from unseen_cases(trial, part, boundaries, tests)
        if threshold:
            yield threshold
        if part.role is Role.IDLE:
            continue
        for others in own.on_other_quantities():
            tests.append(others.test)
            yield others
        if extremes := extreme_terms(trial, part):
            tests.append(joined("or", *(_differ(part, x) for x in extremes)))
            yield Rival(part, extremes[0], tests[-1])
        ties = list(own.at_ties())
        candidates = dict.fromkeys(chain(own.simpler(), own.corners(), _candidates(part, rows)))
        fitting = (x for x in candidates if x != part.term and not trial.objectors(part, x))
        for term in dict.fromkeys([*ties, *sorted(islice(fitting, _MOST_CANDIDATES), key=cost)]):
            if rival := _rival(trial, part, term, tests, term in ties):
                tests.append(rival.test)
                yield rival


def _rival(trial: Trial, part: Part, term: Term, known: list[Term], at_ties: bool) -> Rival | None:
    """If it differs in a made-up run where no `known` test holds, and is not shown harmless."""
    test, made_up = _differ(part, term), trial.similar
    runs = made_up.newly(part, test, known)
    share = made_up.share(runs)
    telling = _telling(made_up, part, term, runs)
    if at_ties and len(runs) < HARMLESS_RUNS and not telling:
        more = trial.edge_cases.newly(part, test, known)
        runs, telling = np.append(runs, more), _telling(trial.edge_cases, part, term, more)
    if not len(runs) or not made_up.can_tell(part, test):
        return None
    logged = trial.rows[part].examples
    is_tried = len(runs) + logged.support(logged.truths(test)[0]) >= HARMLESS_RUNS
    # If a constant does as well, nothing shows that a hidden variable reads what it is said to.
    is_unfounded = part.role is Role.UNLOGGED and type(term) is Constant is not type(part.term)
    if is_tried and not telling and not is_unfounded:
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


def _telling(made_up: MadeUpRuns, part: Part, term: Term, runs: Indices) -> list[Any]:
    """The starts of some of these runs that come out otherwise with the term."""
    if not len(runs):
        return []
    other = DraftInterpreter(with_term(made_up.trial.draft, part, term))
    # Another value of a variable that the log lacks differs in most runs, and may matter in few.
    runs = runs if part.role is Role.UNLOGGED else runs[: 3 * HARMLESS_RUNS]
    outcomes = ((run, made_up.outcome(other, run)) for run in runs.tolist())
    telling = (run for run, x in outcomes if x is not None and not same(x, made_up.outcomes[run]))
    return [made_up.starts[run] for run in islice(telling, 3)]


def _candidates(part: Part, rows: FittedTerm) -> Iterator[Term]:
    examples, term = rows.examples, rows.term
    kinds = {Variable(x): type(examples.column(x)[0]) for x in examples.costs}
    yield from variants(term, without_a_part)
    yield from variants(term, _small_changes(kinds))
    # A loop that never went round twice keeps `j + 1` at `i`.
    lasts = {x: examples.column(x.name)[-1] for x, kind in kinds.items() if kind is int}
    for (x, own), (y, other) in permutations(lasts.items(), 2):
        if x in subterms(term) and type(own) is int is type(other) and abs(own - other) == 1:
            yield replaced(term, {x: plus(y, own - other)})
    if rows.is_condition and isinstance((*operands_of(term, "not"), term)[0], Variable):
        # Nothing is cheaper than a variable's truth, so the search looked no further.
        signs = (op(">", x, ZERO) for x in PlainTerms(examples).scalars)
        yield from (y for x in signs for y in (x, negated(x, total_order=True)))
    if weak := cost(term) > 2 and is_weak(rows):
        yield from _without_each_variable(rows)
    is_number = not rows.is_condition and type(rows.wanted[0]) in (int, float)
    if is_number and (weak or len(set(rows.wanted)) < LEAST_SUPPORT):
        yield from _plain_numbers(part, rows)
    if is_number and part.role is Role.UNLOGGED:
        yield Constant(max(rows.wanted))
    if is_number and part.assigned and part.assigned in kinds.keys() - subterms(term):
        yield from (op(x, part.assigned, term) for x in ("minimum", "maximum"))


def _plain_numbers(part: Part, rows: FittedTerm) -> Iterator[Term]:
    """On few or small inputs, 0 passes for a cell, and `n - 1` for `n // 2`."""
    plain = PlainTerms(rows.examples)
    terms = (*plain.numbers(), *plain.neighbours())
    if part.role is Role.UNLOGGED:
        yield from (*CONSTANTS, *terms)
        return
    # Most are wrong on any one row, which is quicker to see than to compile them.
    row = {name: rows.examples.column(name)[-1] for name in rows.examples.costs}
    for term in terms:
        with suppress(LookupError, TypeError, ArithmeticError):
            if value_of(term, row.__getitem__) == rows.wanted[-1]:
                yield term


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
            case Operation("divide", (half, Constant(2))):
                yield op("divide", plus(half, 1), TWO)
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
