"""Proposes terms that give the wanted numbers on a bank's rows, the cheapest first.

Beyond the bank's own terms, `cpp/search` finds those with one more operation, a free constant, a
sum of two parts (by meeting in the middle), and a minimum or maximum (from the terms that bound the
target).
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, Term
from algolearn.synthesis.evaluation import Values
from algolearn.synthesis.pieces.constants import usual_phases
from algolearn.synthesis.terms.bank import TermBank
from algolearn.synthesis.terms.building import op, plus
from algolearn.synthesis.terms.effort import DEEP, Effort
from algolearn.synthesis.terms.linear import linear_combination
from algolearn.synthesis.terms.pricing import cost

# So many proposals of one kind are checked on all rows.
_TRIES = 12
# Three constants need so many different values.
_VALUES_FOR_A_STAIRCASE = 6
# Rates are given in parts of a thousand at the finest, and of a variable, a cell or a sum of two.
_LARGEST_DIVISOR = 1000
_SHORT_OPERAND = 3


def proposals(bank: TermBank, wanted: Sequence[Any], effort: Effort) -> Iterator[list[Term]]:
    """Batches of terms, each worth checking before the next is made."""
    native, target = bank.native, bank.target(wanted)
    solved: list[Term] = []
    short: list[int] = []
    for level in bank.levels():
        # `x + 90` comes at its cost, and so before a longer term that happens to fit.
        yield [x for x in solved if cost(x) == level]
        yield bank.terms(native.matching(target, level, _TRIES))
        if level <= _SHORT_OPERAND:
            short += native.numbers(level)
        if level == _SHORT_OPERAND and not target.has_objects:
            yield _constants(wanted)
            forms = native.with_constants(target, len(short)) + native.clamped(target, len(short))
            solved = bank.terms(forms)
    if target.has_objects:
        return
    yield _cheapest(
        [x for x in solved if cost(x) > level],
        bank.terms(native.sums(target) + native.with_constants(target, effort.terms // 4)),
        _staircases(bank, short, target.numbers),
        bank.terms(native.with_one_more_operation(target, effort.pairs // 4)),
        bank.terms(native.extrema(target)),
    )
    if effort.thorough:
        deep = effort.terms >= DEEP.terms
        yield _cheapest(
            bank.terms(native.within_one_operation(target, effort.terms, deep)),
            bank.terms(native.wide_sums(target, deep)),
            linear_combination(bank, target.numbers),
        )


def _cheapest(*kinds: Iterable[Term]) -> list[Term]:
    return sorted(dict.fromkeys(x for kind in kinds for x in kind), key=cost)[: 2 * _TRIES]


def _constants(wanted: Sequence[Any]) -> list[Term]:
    """An integer that some rows give exactly, and that the others allow."""
    exact = next((x for x in wanted if type(x) is int), None)
    return [Constant(exact)] if exact is not None and all(x == exact for x in wanted) else []


def _staircases(bank: TermBank, terms: Sequence[int], wanted: Values) -> Iterator[Term]:
    """(a * t + b) // d, as for a tax or a discount in whole cents, with the roundest a and d."""
    whole = (wanted == np.floor(wanted)) & (np.abs(wanted) < 2**40)
    if not whole.all() or len(np.unique(wanted)) < _VALUES_FOR_A_STAIRCASE:
        return
    values = bank.native.values(terms)
    bank.budget.spend(20 * values.size + 50_000)
    low, high = wanted.argmin(), wanted.argmax()
    with np.errstate(all="ignore"):
        slopes = (wanted[high] - wanted[low]) / (values[:, high] - values[:, low])
        # Rounding moves a row by less than 1, and so the line through two rows too.
        straight = np.ptp(wanted - slopes[:, None] * values, axis=1) < 2
    straight &= ((values == np.floor(values)) & (np.abs(values) < 2**40)).all(axis=1)
    divisors = np.arange(2, _LARGEST_DIVISOR + 1.0)
    for k in np.flatnonzero(straight)[:2]:
        factors = np.round(np.polyfit(values[k], wanted, 1)[0] * divisors)
        rests = np.outer(divisors, wanted) - np.outer(factors, values[k])
        fitting = np.flatnonzero(np.ptp(rests, axis=1) < divisors)
        rates = [(int(factors[j]), int(divisors[j]), j) for j in fitting]
        for factor, divisor, j in sorted(rates, key=lambda x: _digits(x[0]) + _digits(x[1]))[:1]:
            least, most = int(rests[j].max()), int(rests[j].min()) + divisor - 1
            # Rounding down, to the nearest or up is likelier than any other offset.
            offsets = (x for x in usual_phases(divisor) if least <= x <= most)
            (term,) = bank.terms([terms[k]])
            scaled = term if factor == 1 else op("multiply", Constant(factor), term)
            yield op("divide", plus(scaled, next(offsets, least)), Constant(divisor))


def _digits(number: int) -> int:
    return len(str(number).strip("-0"))
