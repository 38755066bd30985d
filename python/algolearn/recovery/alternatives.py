"""Proposes other terms that fit the rows of a statement as well as the one that was found.

Most are the term with one small change: another variable, a nearby constant, or `<=` for `<`. Where
the rows say little, the search is also made again without each of the term's variables.
"""

from collections.abc import Callable, Iterator

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term, Variable
from algolearn.synthesis.terms.building import TWO, cell, free_variables, op, plus, variants
from algolearn.synthesis.terms.evidence import FittedTerm, fitting_rows, is_weak
from algolearn.synthesis.terms.examples import at_rows, subsample
from algolearn.synthesis.terms.pricing import cost
from algolearn.synthesis.terms.solver import rough_solver

_FIRST_LOOK = 24
_NEIGHBOURS = {
    "<": ("<=", "!="),
    "<=": ("<",),
    ">": (">=", "!="),
    ">=": (">",),
    "==": ("<=", ">="),
    "!=": ("<", ">"),
}


def alternative_terms(fitted: FittedTerm) -> Iterator[Term]:
    """The other terms that fit all its rows."""
    rows = subsample(np.arange(len(fitted.wanted)), _FIRST_LOOK)
    few = fitted._replace(examples=fitted.examples.take(rows), wanted=at_rows(fitted.wanted, rows))
    for term in dict.fromkeys(_candidates(few, fitted)):
        if (
            term != fitted.term
            and fitting_rows(few, term).all()
            and fitting_rows(fitted, term).all()
        ):
            yield term


def _candidates(fitted: FittedTerm, whole: FittedTerm) -> Iterator[Term]:
    examples = fitted.examples
    weak = is_weak(whole)
    kinds = {
        Variable(x): type(examples.column(x)[0])
        for x, price in examples.costs.items()
        if price == 1
    }
    yield from variants(fitted.term, _small_changes(kinds))
    if weak and cost(fitted.term) > 2:
        yield from _without_each_variable(whole)
    if cost(fitted.term) <= 2 and not fitted.is_condition and type(fitted.wanted[0]) is int:
        # On few or small inputs, `k = 0` passes for `k = table[k - 1]`, and `n - 1` for `n // 2`.
        integers, lists = ([x for x in kinds if kinds[x] is kind] for kind in (int, list))
        near = [*integers, *(plus(x, -1) for x in integers)]
        if len(set(fitted.wanted)) <= 2:
            yield from (
                *near,
                *(op("divide", x, TWO) for x in integers),
                *(cell(x, y) for x in lists for y in near),
            )


def _without_each_variable(fitted: FittedTerm) -> Iterator[Term]:
    """What the search finds if it may not read one of the term's variables."""
    for name in free_variables(fitted.term):
        examples = fitted.examples.offering(
            {x: y for x, y in fitted.examples.costs.items() if x != name}
        )
        solver = rough_solver()
        if fitted.is_condition:
            term = solver.condition(examples, np.array(fitted.wanted, bool))
        else:
            term = solver.term(examples, fitted.wanted)
        if term and cost(term) <= cost(fitted.term) + 1:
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
