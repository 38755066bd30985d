"""Weighs a term against the rows that it was fitted to.

A long term fits a few rows by chance. So a term is believed only if it is shorter, in bits, than
the values that it explains, and if each of its special cases is needed by several runs.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from algolearn.ir.expressions import Operation, Term
from algolearn.rows import Mask
from algolearn.synthesis.costs import LEAST_SUPPORT
from algolearn.synthesis.terms.building import free_variables, joined, variants
from algolearn.synthesis.terms.examples import Among, Between, Examples, at_rows, subsample
from algolearn.synthesis.terms.pricing import BITS_PER_COST, cost
from algolearn.synthesis.terms.values import CONTAINERS, same

_ROWS_LOOKED_AT = 300
_BITS_OF_A_FLOAT = 20
_MOST_NOVELTY = 0.02
# What a term may cost with no evidence but that it fits.
_FREE_COST = 4
_WIDE_MARGIN = 3
_LONGEST_SPECIAL_CASE = 6


class FittedTerm(NamedTuple):
    """A term, with the rows that it was fitted to. Of a condition only the truth counts."""

    term: Term
    examples: Examples
    wanted: Sequence[Any]
    is_condition: bool = False


def fitting_rows(fitted: FittedTerm, term: Term) -> Mask:
    """The rows on which another term does as the fitted one does."""
    if not fitted.is_condition:
        return fitted.examples.hits(term, fitted.wanted)
    truths, defined = fitted.examples.truths(term)
    return np.asarray(defined & (truths == np.array(fitted.wanted, bool)))


def lacks_support(fitted: FittedTerm) -> bool:
    """Whether a part of the term rests on too few runs, or the whole says more than the rows do."""
    exhaustive = bool(fitted.examples.labels) and is_exhaustive(fitted.examples)
    for simpler in variants(fitted.term, without_a_part):
        needing = np.flatnonzero(~fitting_rows(fitted, simpler))
        if 0 < fitted.examples.support(needing) < LEAST_SUPPORT:
            return True
        # The same input again bears out `n == 2`, but nothing longer.
        if not exhaustive and cost(fitted.term) - cost(simpler) > _LONGEST_SPECIAL_CASE:
            inputs = set(row_keys(fitted.examples.take(subsample(needing, _ROWS_LOOKED_AT))))
            if 0 < len(inputs) < LEAST_SUPPORT:
                return True
    return not exhaustive and says_too_much(fitted)


def says_too_much(fitted: FittedTerm) -> bool:
    """Whether the term is longer, in bits, than the values that it explains."""
    return _outweighs(fitted, cost(fitted.term) - _FREE_COST)


def is_exhaustive(examples: Examples) -> bool:
    """Whether a machine's rows have been all that they can be: hardly any is seen just once."""
    counts = Counter(
        row_keys(examples.take(subsample(np.arange(len(examples)), 10 * _ROWS_LOOKED_AT)))
    )
    return list(counts.values()).count(1) <= _MOST_NOVELTY * counts.total()


def is_weak(fitted: FittedTerm) -> bool:
    """Whether the rows say so little that another term may well fit them too."""
    return _outweighs(fitted, _WIDE_MARGIN * cost(fitted.term))


def contradicts_itself(examples: Examples, wanted: Sequence[Any]) -> bool:
    """Whether the same variables lead to different values, so that no search need be made."""
    rows = subsample(np.arange(len(wanted)), 10 * _ROWS_LOOKED_AT)
    first: dict[tuple[str, ...], Any] = {}
    pairs = zip(row_keys(examples.take(rows)), at_rows(wanted, rows), strict=False)
    return any(
        not same(first.setdefault(key, x), x)
        for key, x in pairs
        if not isinstance(x, Among | Between)
    )


def _outweighs(fitted: FittedTerm, price: int) -> bool:
    if price <= 0 or not free_variables(fitted.term):
        return False
    # More rows only add bits, and a few are usually enough.
    return all(_bits(fitted, step) < BITS_PER_COST * price for step in (8, 1))


def without_a_part(term: Term) -> Iterator[Term]:
    match term:
        case Operation("and" | "or" | "minimum" | "maximum" as function, parts):
            yield from (joined(function, *parts[:k], *parts[k + 1 :]) for k in range(len(parts)))
        case Operation("choose", (_, *arms)):
            yield from arms


def _bits(fitted: FittedTerm, step: int) -> float:
    """What it would take to send the wanted values without the term, leaving out repeated rows."""
    rows = subsample(np.arange(len(fitted.wanted)), _ROWS_LOOKED_AT)[::step]
    if (
        len(fitted.wanted) > 4 * _ROWS_LOOKED_AT
        and len(np.unique(fitted.examples.runs)) > _ROWS_LOOKED_AT // 3
    ):
        return math.inf
    examples = fitted.examples.take(rows)
    wanted = at_rows(fitted.wanted, rows)
    distinct = list(dict(zip(row_keys(examples), wanted, strict=False)).values())
    counts = Counter(map(repr, distinct))
    choosing = sum(count * math.log2((len(distinct) + 1) / count) for count in counts.values())
    return choosing + sum(map(value_bits, {repr(x): x for x in distinct}.values()))


def row_keys(examples: Examples) -> Iterator[tuple[str, ...]]:
    return zip(*(map(repr, examples.column(name)) for name in examples.costs), strict=True)


def value_bits(value: Any) -> float:
    if isinstance(value, str):
        return math.log2(len(value) + 2) + 4 * len(value)
    if isinstance(value, CONTAINERS):
        return math.log2(len(value) + 2) + sum(map(value_bits, value))
    if isinstance(value, float) and math.isfinite(value):
        return math.log2(abs(value) + 2) if value.is_integer() else _BITS_OF_A_FLOAT
    return math.log2(abs(value) + 2) if isinstance(value, int) else 1
