"""The search for terms in the log of a compiled function, which has a processor's arithmetic.

A `float` is rounded after each operation, a division by zero gives a value, and one instruction may
do what takes Python several operators. These forms are found from values too, as all others are.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain, combinations_with_replacement, islice, product
from typing import Any

import numpy as np

from algolearn.binaries.imports import IN_PYTHON
from algolearn.binaries.steps import BinaryLog
from algolearn.ir.expressions import Constant, Operation, Term
from algolearn.recovery.fit.search_context import FittingSite, SearchContext
from algolearn.synthesis.terms.building import op, plus, rewritten
from algolearn.synthesis.terms.effort import Effort
from algolearn.synthesis.terms.evidence import FittedTerm
from algolearn.synthesis.terms.examples import Between, Examples, at_rows, subsample
from algolearn.synthesis.terms.pricing import cost
from algolearn.synthesis.terms.solver import Solver
from algolearn.synthesis.words.columns import Column, Columns, integer_columns
from algolearn.synthesis.words.spelling import Helper, as_signed, masked, ones, shifted

_FLOAT32 = Helper.written("float32", "x", 'array("f", [x])[0]')
# These give what IEEE 754 does, where Python's own would raise.
_TOTAL = {
    "true_divide": Helper.written(
        "divide", "x, y", "x / y if y else x * math.copysign(math.inf, y)"
    ),
    "math.sqrt": Helper.written("sqrt", "x", "math.sqrt(x) if x >= 0 else math.nan"),
}
# No instruction's term is shorter than this.
_SHORT = 6
_ROWS, _OPERANDS, _TRIES = 64, 5, 3
_WORDS = (32, 64)
_COMBINATIONS: dict[str, Callable[[int, int], int]] = {
    "bit_or": operator.or_,
    "bit_and": operator.and_,
    "bit_xor": operator.xor,
    "add": operator.add,
    "subtract": operator.sub,
}


@dataclass
class CompiledContext(SearchContext):
    def solver(self, site: FittingSite, effort: Effort, rows: int) -> Solver:
        plain = super().solver(site, effort, rows)
        return _CompiledSolver(**{x.name: getattr(plain, x.name) for x in fields(plain)})


def called_imports(log: BinaryLog) -> dict[str, dict[Term, None]]:
    """For each function, the terms that stand for its calls of imports."""
    found: dict[str, dict[Term, None]] = {}
    for function, name, arguments in log.imports:
        helper = Helper.written(name, *IN_PYTHON[name])
        if len(arguments) == len(helper.parameters):
            found.setdefault(function, {})[helper(*arguments)] = None
    return found


class _CompiledSolver(Solver):
    def terms(self, examples: Examples, wanted: Sequence[Any]) -> Iterator[Term]:
        def fitting(terms: Iterator[Term]) -> Iterator[Term]:
            for term in islice((x for x in terms if examples.fits(x, wanted)), 1):
                self.found.append(FittedTerm(term, examples, wanted))
                yield term

        kinds = set(map(type, wanted))
        if kinds == {float}:
            yield from fitting(self._reals(examples, np.array(wanted)))
        # A masked bit, as of a character's classes, has a condition that may be long.
        if kinds == {int} and self.effort.thorough and len(levels := sorted(set(wanted))) == 2:
            tests = filter(None, [self.condition(examples, np.equal(wanted, levels[1]))])
            yield from fitting(op("choose", x, *map(Constant, levels[::-1])) for x in tests)
        plain = super().terms(examples, wanted)
        first = list(islice(plain, 1))
        if kinds == {int} and (limit := min(map(cost, first), default=math.inf)) > _SHORT:
            yield from fitting(x for x in _instructions(examples, wanted) if cost(x) < limit)
        yield from chain(first, plain)

    def _reals(self, examples: Examples, wanted: Any) -> Iterator[Term]:
        """A term is found from the finite values. A `float` stands for all that round to it."""
        finite = np.isfinite(wanted)
        values = wanted[finite]
        with np.errstate(over="ignore"):
            singles = values.astype(np.float32)
        are_singles = (singles == values).all()
        if len(np.unique(values)) < 2 or (finite.all() and not are_singles):
            return
        allowed = values.tolist()
        if are_singles:
            ends = ((values + np.nextafter(singles, np.float32(x))) / 2 for x in (-np.inf, np.inf))
            allowed = list(map(Between, *(x.tolist() for x in ends)))
        for term in islice(replace(self, found=[]).terms(examples.take(finite), allowed), _TRIES):
            for form in dict.fromkeys((term, rewritten(term, _total))):
                yield from (form, _FLOAT32(form))


def _total(term: Term) -> Term:
    if isinstance(term, Operation) and term.function in _TOTAL:
        return _TOTAL[term.function](*term.operands)
    return term


def _instructions(examples: Examples, wanted: Sequence[int]) -> Iterator[Term]:
    """Counts of leading or trailing zeros, the top of a product, and a shifted second operand."""
    rows = subsample(np.arange(len(wanted)), _ROWS)
    few, values = examples.take(rows), at_rows(wanted, rows)
    if min(values) == max(values):
        return
    columns = Columns(few, integer_columns(few)[:_OPERANDS], values)
    views = [view for x in columns.operands for view in _views(x)]
    for x in (x.term for x in views):
        length = op(".bit_length", x)
        yield from (op("subtract", Constant(word), length) for word in _WORDS)
        yield plus(length, -1)
        yield plus(op(".bit_length", op("bit_and", x, op("negate", x))), -1)
    # The rarer a value is, the fewer wrong terms give it.
    row, mask = min(range(len(values)), key=lambda k: values.count(values[k])), ones(columns.width)
    for first, second in combinations_with_replacement(views, 2):
        for word in _WORDS:
            if first.values[row] * second.values[row] >> word == values[row]:
                yield shifted(op("multiply", first.term, second.term), -word)
    for second, places in product(views, range(1 - _WORDS[-1], columns.width)):
        moved = second.values[row] << max(places, 0) >> max(-places, 0)
        for first, (name, combine) in product(columns.operands, _COMBINATIONS.items()):
            if not (combine(first.values[row], moved) ^ values[row]) & mask:
                results = (
                    combine(x, y << max(places, 0) >> max(-places, 0))
                    for x, y in zip(first.values, second.values, strict=True)
                )
                if not any((x ^ y) & mask for x, y in zip(results, values, strict=True)):
                    yield columns.wrapped(op(name, first.term, shifted(second.term, places)))


def _views(column: Column) -> Iterator[Column]:
    """An instruction may read it with a sign, or without one."""
    yield column
    for width in (x for x in _WORDS if column.width <= x):
        mask, half = ones(width), 1 << width - 1
        if column.low < 0:
            yield Column(masked(column.term, mask), [x & mask for x in column.values])
        elif column.high >= half:
            yield Column(as_signed(column.term, width), [(x ^ half) - half for x in column.values])
