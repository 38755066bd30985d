"""Rewrites statements into the forms that people write. What they do stays the same.

The search finds `n > i` as readily as `i < n`, and either arm of an `if` may come first. Of such
equal forms this pass picks the usual one, and it drops what does nothing.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import groupby

from algolearn.ir.expressions import Constant, Operation, Term, Variable
from algolearn.recovery.statements import (
    JUMPS,
    Assignment,
    ForStatement,
    IfStatement,
    RaiseStatement,
    ReturnStatement,
    Statement,
    WhileStatement,
    is_guard,
    mapped,
    nested,
)
from algolearn.recovery.write.algebra import difference, simplified, sum_of, term_of_sum
from algolearn.recovery.write.flow_graph import has_call_or_change, is_harmless
from algolearn.recovery.write.usage import BOOLEAN, INTEGER, TEXT, Usage
from algolearn.synthesis.terms.building import (
    BITWISE,
    MIRRORED,
    NONE,
    ONE,
    ORDERS,
    ZERO,
    free_variables,
    is_fresh,
    negated,
    op,
    operands_of,
    rewritten,
)
from algolearn.synthesis.terms.pricing import cost

_TRUE, _FALSE = (ReturnStatement(Constant(x)) for x in (True, False))


def simplify(
    body: Sequence[Statement], usage: Usage, pinned: Collection[str] = ()
) -> list[Statement]:
    """A function that is called may assign the `pinned` variables."""
    simplifier = _Simplifier(usage, pinned)
    body = mapped(body, lambda term: rewritten(term, simplifier.term))
    return simplifier.block(_without_last_return(body))


@dataclass(frozen=True)
class _Simplifier:
    usage: Usage
    pinned: Collection[str]

    def term(self, term: Term) -> Term:
        usage = self.usage
        match term:
            case Operation("not", (Operation(relation) as test,)) if relation in ORDERS:
                return negated(test, total_order=usage.total_order)
            case Operation(relation, (left, right)) if relation in MIRRORED:
                return self._oriented(relation, left, right)
            case Operation("minimum" | "maximum" as function, parts):
                sums = [operands_of(x, "add") for x in parts]
                shared = sums[0][1] if all(sums) and len({x[1] for x in sums}) == 1 else None
                if isinstance(shared, Constant) and usage.is_number(shared):
                    return op("add", shared, op(function, *(x[0] for x in sums)))
            case Operation("add", (Variable() as left, Variable() as right)):
                if usage.is_integer(left, right) and self._rank(left) < self._rank(right):
                    return op("add", right, left)
            case Operation("and", parts):
                runs = groupby(parts, self._is_bound)
                return op("and", *(y for free, x in runs for y in (_paired([*x]) if free else x)))
        return term

    def _rank(self, side: Term) -> tuple[float, int]:
        """How often it changes. The items of a comprehension do more often than any variable."""
        names = free_variables(side)
        rates = (self.usage.activity.get(x, math.inf if is_fresh(x) else 0) for x in names)
        # Of two that change alike, `setpoint - 0.5` or `len(a)` is the bound.
        shifted = any(isinstance(x, Constant) for x in operands_of(side, "add", "subtract"))
        is_bound = (shifted and len(names) == 1) or operands_of(side, "length")
        return max(rates, default=-1), 0 if is_bound else cost(side)

    def _oriented(self, relation: str, left: Term, right: Term) -> Term:
        """What changes more often stands on the left: `i < n`, not `n > i`."""
        letters = [operands_of(x, "ord") for x in (left, right)]
        if all(letters):
            left, right = letters[0][0], letters[1][0]
        if relation in ("==", "!=") and all(operands_of(x, "load_cell") for x in (left, right)):
            mirror = str(right) < str(left)
        else:
            mirror = self._rank(left) < self._rank(right)
        if mirror and self._in_any_order(left, right):
            return op(MIRRORED[relation], right, left)
        return op(relation, left, right)

    def _in_any_order(self, *terms: Term) -> bool:
        """Whether none of them can change the value of another."""
        changing = [x for x in terms if has_call_or_change(x)]
        read = (name for x in terms if x not in changing for name in free_variables(x))
        return not changing or (
            len(changing) == 1
            and not any(x in self.pinned or self.usage.is_mutable(x) for x in read)
        )

    def _is_bound(self, test: Term) -> bool:
        """Whether it compares numbers, and needs no test before it to do so."""
        sides = operands_of(test, *ORDERS)
        known = all(self.usage.kinds.get(x) for x in free_variables(test))
        return bool(sides) and known and self.usage.is_number(*sides) and is_harmless(test)

    def _update(self, target: Term, value: Term) -> Term:
        """With the old value first, as in `total + (x - y)`, which is printed with `+=`."""
        usage = self.usage
        if not isinstance(value, Operation) or value.operands[:1] == (target,):
            return value
        function, parts = value.function, value.operands
        if parts[1:] == (target,) and self._in_any_order(*parts):
            # Of an integer and a real that are equal, `min` gives the first.
            picks = function in ("minimum", "maximum") and {*map(usage.kind, parts)} == {INTEGER}
            adds = function == "add" and any(map(usage.is_number, parts))
            if picks or adds or (function in ("multiply", *BITWISE) and usage.is_number(*parts)):
                return op(function, *parts[::-1])
        if usage.kind(target) == TEXT and (pieces := _added(value))[0] == target:
            return op("add", target, reduce(partial(op, "add"), pieces[1:]))
        is_sum = function in ("add", "subtract") and usage.is_integer(target, value)
        if is_sum and sum_of(value).get(target) == 1 and not has_call_or_change(value):
            return op("add", target, term_of_sum(difference(value, target).items()))
        return value

    def block(self, body: Sequence[Statement]) -> list[Statement]:
        done: list[Statement] = []
        for statement in reversed(body):
            own: list[Statement] = [statement]
            match statement:
                case IfStatement(test, then, otherwise) if test:
                    then, otherwise = self.block(then), self.block(otherwise)
                    # What follows an arm that leaves is the other arm.
                    both_leave = _jumps(then) and not otherwise and _jumps(done[:1])
                    if both_leave and not is_guard(statement):
                        otherwise, done = done, []
                    written = self._conditional(test, then, otherwise)
                    own = [replace(x, origin=x.origin or statement.origin) for x in written]
                case WhileStatement(test, inner):
                    test = test and rewritten(test, partial(_ascending, body=inner))
                    own = [replace(statement, value=test, body=self.block(inner))]
                case ForStatement(_, _, inner, otherwise):
                    blocks = self.block(inner), self.block(otherwise)
                    own = [replace(statement, body=blocks[0], otherwise=blocks[1])]
                case Assignment(target, value) if value:
                    is_idle = target == value and not has_call_or_change(value)
                    own = [] if is_idle else [replace(statement, value=self._update(target, value))]
            done = own + done
        return done

    def _conditional(
        self, test: Term, then: list[Statement], otherwise: list[Statement]
    ) -> list[Statement]:
        if then and then[-1:] == otherwise[-1:]:
            return [*self._conditional(test, then[:-1], otherwise[:-1]), then[-1]]
        if not then and not otherwise and not has_call_or_change(test):
            return []
        # The last case of a step function's states stays a case like the others.
        last_case = otherwise == [RaiseStatement("ValueError")] and otherwise[0].origin is None
        opposite = negated(test, total_order=self.usage.total_order)
        if (then, otherwise) in (([_TRUE], [_FALSE]), ([_FALSE], [_TRUE])):
            result = test if then == [_TRUE] else opposite
            is_truth = self.usage.kind(result) == BOOLEAN
            return [ReturnStatement(result if is_truth else op("bool", result))]
        if not last_case and _awkwardness(test, then, otherwise) > _awkwardness(
            opposite, otherwise, then
        ):
            test, then, otherwise = opposite, otherwise, then
        test = _bits_tested(test) or test
        if _jumps(then):
            return [IfStatement(test, then), *otherwise]
        return [IfStatement(test, then, otherwise)]


def shorten_choices(body: Sequence[Statement], usage: Usage) -> list[Statement]:
    """An `if` whose two arms only give one variable a constant is a conditional expression."""

    def shortened(statement: Statement, is_elif: bool) -> Statement:
        match statement:
            case IfStatement(
                test, [Assignment(x, Constant() as then)], [Assignment(y, Constant() as otherwise)]
            ) if test and x == y and not is_elif:
                counts = (then, otherwise) == (ONE, ZERO) and usage.kind(test) == BOOLEAN
                value = op("int", test) if counts else op("choose", test, then, otherwise)
                return Assignment(x, simplified(value, usage), origin=statement.origin)
            case IfStatement(_, arm, other):
                rest = [shortened(x, len(other) == 1) for x in other]
                return replace(statement, body=shorten_choices(arm, usage), otherwise=rest)
        return statement

    return [shortened(x, False) for x in body]


def _paired(bounds: Sequence[Term]) -> list[Term]:
    """Those on one value stand together, the lower first, and so are printed as a chain."""
    subjects = [operands_of(x, *ORDERS)[0] for x in bounds]
    order = {x: subjects.index(y) for x, y in zip(bounds, subjects, strict=True)}
    return sorted(bounds, key=lambda x: (order[x], bool(operands_of(x, "<", "<="))))


def _added(term: Term) -> list[Term]:
    return [y for x in operands_of(term, "add") for y in _added(x)] or [term]


def _ascending(term: Term, body: Sequence[Statement]) -> Term:
    """Of two variables that a loop moves towards each other, the lower is first: `low < high`."""
    moved = {x.target for x in nested(body) if isinstance(x, Assignment)}
    match term:
        case Operation(relation, (Variable() as left, Variable() as right)):
            is_reversed = relation in (">", ">=") or (relation == "!=" and right.name < left.name)
            if is_reversed and {left, right} <= moved:
                return op(MIRRORED[relation], right, left)
    return term


def _bits_tested(test: Term) -> Term | None:
    match test:
        case Operation("!=", (Operation("bit_and") as bits, Constant(0))):
            return bits
    return None


def _without_last_return(body: Sequence[Statement]) -> list[Statement]:
    match body:
        case [*rest, ReturnStatement(value)] if value == NONE:
            return _without_last_return(rest)
        case [*rest, IfStatement() as last]:
            then, otherwise = map(_without_last_return, (last.body, last.otherwise))
            return [*rest, replace(last, body=then, otherwise=otherwise)]
    return list(body)


def _jumps(body: Sequence[Statement]) -> bool:
    return bool(body) and isinstance(body[-1], JUMPS)


def _awkwardness(
    test: Term, then: list[Statement], otherwise: list[Statement]
) -> tuple[float, ...]:
    """The arm that leaves, or the shorter of two that do, goes first, and a further `if` last."""
    leaving = len(list(nested(then))) if _jumps(then) else math.inf
    raises = bool(then) and isinstance(then[0], RaiseStatement)
    chained = (
        len(then) == 1
        and isinstance(then[0], IfStatement)
        and bool(otherwise)
        and not operands_of(test, "==")
    )
    negative = operands_of(test, "not", "!=", "or", "is_no_member", ">=", "<=")
    return not then, leaving, not raises, chained, bool(negative) - 2 * bool(_bits_tested(test))
