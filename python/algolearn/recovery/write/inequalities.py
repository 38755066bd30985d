"""Shows that some conditions cannot all hold, by Fourier-Motzkin elimination.

Each comparison of integers becomes a *row*: a sum of atoms that is at least zero. Two rows in which
an atom has opposite signs give a third without it. If that ends in a negative constant, nothing
satisfies the rows. An `or` is refuted case by case, and any other condition is an atom that is 0
or 1. The method may miss a contradiction, but never finds one that is not there.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from algolearn.ir.expressions import Constant, Operation, Term
from algolearn.recovery.write.algebra import constant_value, integer, normal, sum_of
from algolearn.recovery.write.usage import BOOLEAN, SEQUENCES, Usage
from algolearn.synthesis.terms.building import ONE, OPPOSITES, ORDERS, ZERO, op, plus

# The coefficient of each atom by its number. The constant has the number 0.
_Row = dict[int, int]
# These bound the work on one question. Past them, the answer is that nothing was shown.
_MOST_ROWS = 60
_MOST_SPLITS = 4


class _Junction(NamedTuple):
    """All of the parts hold, or with `either` one of them."""

    parts: list["_Formula"]
    either: bool = False


_Formula = _Row | _Junction


def same(left: Term, right: Term) -> Term:
    """The condition that one term can stand for the other. Unlike `==`, it holds of NaN too."""
    return Constant(True) if left == right else op("same", left, right)


class Refuter:
    def __init__(self, usage: Usage) -> None:
        self._usage = usage
        self._numbers: dict[Term, int] = {ONE: 0}
        self._formulas: dict[Term, _Formula] = {}
        self._ranked: set[Constant] = set()

    def refutes(self, conditions: Iterable[Term]) -> bool:
        formulas = []
        for condition in conditions:
            if (formula := self._formulas.get(condition)) is None:
                formula = self._formula(normal(condition, self._usage), True)
                self._formulas[condition] = formula
            formulas.append(formula)
        return _refuted(list(self._order_of_constants()), formulas, _MOST_SPLITS)

    def _order_of_constants(self) -> Iterator[_Row]:
        for kinds in ((int, float), (str,)):
            own = (x for x in self._ranked if type(x.value) in kinds and x.value == x.value)
            for low, high in pairwise(sorted(own, key=lambda x: (x.value, str(x)))):
                step = op("subtract", op("rank", high), op("rank", low))
                yield self._row(plus(step, -(low.value < high.value)))

    def _formula(self, condition: Term, holds: bool) -> _Formula:
        usage = self._usage
        match constant_value(condition) or condition:
            case Constant(value):
                return {0: 0 if bool(value) == holds else -1}
            case Operation("not", (operand,)):
                return self._formula(operand, not holds)
            case Operation("and" | "or" as function, parts):
                either = (function == "or") == holds
                return _Junction([self._formula(x, holds) for x in parts], either)
            case Operation("same", (left, right)):
                return self._sameness(left, right, holds)
            case Operation(relation, (left, right)) if relation in (*ORDERS, "==", "!="):
                relation = relation if holds else OPPOSITES[relation]
                if usage.is_integer(left, right):
                    return self._comparison(relation, left, right)
                constants = [x for x in (left, right) if isinstance(x, Constant)]
                if usage.total_order and (relation in ORDERS or constants):
                    # Of other values only the order is known: each has some integer as its rank.
                    self._ranked.update(constants)
                    return self._comparison(relation, op("rank", left), op("rank", right))
        if usage.is_integer(condition):
            return self._comparison("!=" if holds else "==", condition, ZERO)
        if usage.kind(condition)[:1] in SEQUENCES:
            return self._comparison(">" if holds else "==", op("length", condition), ZERO)
        return self._comparison(">" if holds else "<=", op("bool", condition), ZERO)

    def _sameness(self, left: Term, right: Term, holds: bool) -> _Formula:
        if left == right:
            return {0: 0 if holds else -1}
        match left, right:
            case Operation(f, these), Operation(g, those) if f == g and len(these) == len(those):
                pairs = [x for x in zip(these, those, strict=True) if x[0] != x[1]]
                # They can differ only if their operands do.
                if not holds and len(pairs) == 1:
                    return self._sameness(*pairs[0], False)
                within = (
                    [] if holds else [_Junction([self._sameness(*x, False) for x in pairs], True)]
                )
            case _:
                within = []
        if self._usage.is_integer(left) and self._usage.kind(left) == self._usage.kind(right):
            return _Junction([self._comparison("==" if holds else "!=", left, right), *within])
        return _Junction(
            [self._comparison(">" if holds else "<=", same(left, right), ZERO), *within]
        )

    def _comparison(self, relation: str, left: Term, right: Term) -> _Formula:
        if relation in ("==", "!="):
            sides = ("<=", ">=") if relation == "==" else ("<", ">")
            return _Junction([self._comparison(x, left, right) for x in sides], relation == "!=")
        if relation in ("<", "<="):
            left, right = right, left
        excess = op("subtract", op("subtract", left, right), ZERO if "=" in relation else ONE)
        parts: list[_Formula] = [self._row(excess)]
        for atom in sum_of(excess):
            parts += map(self._row, self._laws(atom))
            match atom:
                case Operation("modulo", (_, divisor)) if not isinstance(divisor, Constant):
                    positive = _Junction(
                        [self._row(atom), self._row(op("subtract", divisor, plus(atom, 1)))]
                    )
                    parts.append(_Junction([self._row(op("negate", divisor)), positive], True))
        return _Junction(parts)

    def _row(self, term: Term) -> _Row:
        numbers = self._numbers
        return {numbers.setdefault(x, len(numbers)): k for x, k in sum_of(term).items()}

    def _laws(self, atom: Term) -> list[Term]:
        """Terms that are never negative, whatever the atom is made of."""
        match atom:
            case Operation("length" | "absolute"):
                return [atom]
            case Operation("minimum", parts):
                return [op("subtract", x, atom) for x in parts]
            case Operation("maximum", parts):
                return [op("subtract", atom, x) for x in parts]
            case Operation(function, (left, right)) if (k := integer(right) or 0) > 0:
                if function == "shift_right" and k < 64:
                    function, k = "divide", 1 << k
                if function == "bit_and":
                    function, k = "modulo", k + 1
                if function in ("divide", "modulo"):
                    whole = op("multiply", Constant(k), atom)
                    rest = atom if function == "modulo" else op("subtract", left, whole)
                    return [rest, op("subtract", Constant(k - 1), rest)]
        return [atom, op("subtract", ONE, atom)] if self._usage.kind(atom) == BOOLEAN else []


def _refuted(rows: list[_Row], formulas: list[_Formula], splits: int) -> bool:
    rows, pending, choices = list(rows), list(formulas), []
    for formula in pending:
        if isinstance(formula, dict):
            rows.append(formula)
        elif formula.either:
            choices.append(formula)
        else:
            pending += formula.parts
    if _infeasible(rows):
        return True
    if not choices or not splits:
        return False
    return all(_refuted(rows, [x, *choices[1:]], splits - 1) for x in choices[0].parts)


def _infeasible(rows: list[_Row]) -> bool:
    while len(rows) <= _MOST_ROWS:
        above: dict[int, list[_Row]] = {}
        below: dict[int, list[_Row]] = {}
        for row in rows:
            if row.keys() <= {0} and row.get(0, 0) < 0:
                return True
            for atom, k in row.items():
                if atom:
                    (above if k > 0 else below).setdefault(atom, []).append(row)
        if not (bounded := [x for x in above if x in below]):
            break
        atom = min(bounded, key=lambda x: len(above[x]) * len(below[x]))
        rows = [x for x in rows if atom not in x]
        rows += (_without(atom, x, y) for x in above[atom] for y in below[atom])
    return False


def _without(atom: int, above: _Row, below: _Row) -> _Row:
    row = {x: -below[atom] * above.get(x, 0) + above[atom] * below.get(x, 0) for x in above | below}
    # Atoms are integers, so the constant may be rounded down.
    divisor = math.gcd(*(k for x, k in row.items() if x)) or 1
    return {x: k // divisor for x, k in row.items() if k}
