"""Hands the rows of a program's log to the solver for formulas in pieces.

Its columns are the variables that hold a number or a category, and the cells and lengths of the
lists at hand. It solves for constants that a bank of terms would have to enumerate.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms
from algolearn.synthesis.pieces import Column, Failure, Formula, Reason, column_of, find_formula
from algolearn.synthesis.pieces.steps import ROUNDINGS, step_guards
from algolearn.synthesis.pieces.table import FUNCTIONS
from algolearn.synthesis.terms.building import cell, free_variables, op, operands_of
from algolearn.synthesis.terms.effort import SECOND
from algolearn.synthesis.terms.examples import Examples, at_rows, subsample
from algolearn.synthesis.terms.rounding import fits_within_rounding, logged_decimals
from algolearn.synthesis.terms.values import NUMBERS

# What one search takes that finds nothing, at a `work` of 1. It grows as the square of that.
WORK = 0.03 * SECOND
_MOST_COLUMNS = 24
_MOST_ROWS = 20_000
_FIRST_LOOK = 16
# What a cell or a length costs beyond a variable.
_DERIVED_BITS = 3.0

# Of each variable whose reals were rounded.
_Decimals = Mapping[str, int]


def solved_terms(
    examples: Examples,
    wanted: Sequence[Any],
    known: Sequence[Term],
    work: float,
    rounded: _Decimals,
) -> Iterator[Term]:
    """The formula, if it gives every row: to the last digit, unless reals are `rounded`."""
    # A rounded amount that the program has worked out may be one part of a sum.
    parts = [x for x in known if examples.offers(x) and operands_of(x, "divide", *ROUNDINGS)]
    if isinstance(found := _formula(examples, wanted, work, rounded, parts), Failure):
        return
    ways, decimals = [found.term], logged_decimals(wanted)
    if decimals and not rounded:
        ways.append(op("round", found.term, Constant(decimals)))
    exact = (x for x in ways if examples.fits(x, wanted))
    if term := next(exact, None):
        yield term
    elif rounded and fits_within_rounding(examples, found.term, wanted, rounded):
        yield found.term


def solved_test(examples: Examples, wanted: Sequence[bool], rounded: _Decimals) -> Term | None:
    """A condition on rounded reals, which may go either way where the log shows a tie."""
    found = _formula(examples, wanted, 1, rounded)
    return found.term if isinstance(found, Formula) else None


def noise_in(examples: Examples, wanted: Sequence[Any]) -> Failure | None:
    """The failure that says so, if the values scatter around a formula."""
    if not len(wanted) or not set(map(type, wanted)) <= {int, float}:
        return None
    shown = ((x, logged_decimals(examples.column(x).tolist())) for x in examples.costs)
    found = _formula(examples, wanted, 1, {name: x for name, x in shown if x})
    return found if isinstance(found, Failure) and found.reason is Reason.NOISE else None


def open_steps(term: Term, examples: Examples) -> Iterator[tuple[Term, str]]:
    """Tests for where a term that rounds a multiple of a real is open, and the reasons."""
    rounding = (x for x in subterms(term) if operands_of(x, *ROUNDINGS))
    if not any(isinstance(y, Constant) for x in rounding for y in subterms(x)):
        return
    leaves = {x: examples.values(x) for x in _leaves(term)}
    kinds = {type(value) for values in leaves.values() for value in values}
    if float in kinds and kinds <= {*NUMBERS, str}:
        columns = [column_of(x, values) for x, values in leaves.items()]
        for guard in step_guards(columns, column_of(term, examples.values(term)), term):
            yield guard.test, guard.reason


def _leaves(term: Term) -> Iterator[Term]:
    """The largest parts that are no arithmetic."""
    is_table = any(operands_of(x, "make_dict") for x in operands_of(term, "load_cell")[:1])
    if isinstance(term, Operation) and term.function in FUNCTIONS and term.function != "load_cell":
        for operand in term.operands:
            yield from _leaves(operand)
    elif is_table:
        yield from _leaves(operands_of(term, "load_cell")[1])
    elif not isinstance(term, Constant):
        yield term


def _formula(
    examples: Examples,
    wanted: Sequence[Any],
    work: float,
    rounded: _Decimals,
    parts: Sequence[Term] = (),
) -> Formula | Failure:
    rows = subsample(np.arange(len(examples)), _MOST_ROWS)
    examples = examples.take(rows)
    is_rounded = bool(rounded and logged_decimals(wanted))
    target = column_of(Constant(None), at_rows(wanted, rows), is_rounded)
    return find_formula(
        list(_columns(examples, rounded, parts)), target, runs=examples.runs, work=work
    )


def _columns(examples: Examples, rounded: _Decimals, parts: Sequence[Term]) -> Iterator[Column]:
    first = {Variable(x): examples.column(x)[0] for x in examples.costs}
    lists = [x for x, value in first.items() if type(value) in (list, tuple)]
    terms: dict[Term, float] = {x: examples.costs[x.name] - 1 for x in first if x not in lists}
    derived = [cell(x, k) for x in lists for k, value in first.items() if type(value) is int]
    terms |= dict.fromkeys([*parts, *derived, *(op("length", x) for x in lists)], _DERIVED_BITS)
    few, count = examples.take(subsample(np.arange(len(examples)), _FIRST_LOOK)), 0
    for term, bits in terms.items():
        if count < _MOST_COLUMNS and _is_scalar(few.values(term)):
            values = examples.values(term)
            if _is_scalar(values):
                count += 1
                yield column_of(
                    term, values, not rounded.keys().isdisjoint(free_variables(term)), bits
                )


def _is_scalar(values: Sequence[Any]) -> bool:
    kinds = set(map(type, values))
    return kinds <= NUMBERS or kinds == {str}
