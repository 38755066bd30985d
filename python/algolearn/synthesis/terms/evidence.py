"""Weighs a term against the rows that it was fitted to. A long term fits a few rows by chance."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from algolearn.ir.expressions import Operation, Term
from algolearn.synthesis.costs import LEAST_SUPPORT
from algolearn.synthesis.evaluation import Mask
from algolearn.synthesis.terms.building import (
    BITS_PER_COST,
    CONTAINERS,
    cost,
    free_variables,
    joined,
    variants,
)
from algolearn.synthesis.terms.examples import Among, Between, Examples, picked, same, some

_ROWS_LOOKED_AT, _BITS_OF_A_FLOAT, _MOST_NOVELTY = 300, 20, 0.02
# What a term may cost with no evidence but that it fits.
_FREE_COST, _WIDE_MARGIN, _LONGEST_SPECIAL_CASE = 4, 3, 6


class Finding(NamedTuple):
    """A term, with the rows that it was fitted to. Of a condition only the truth counts."""

    term: Term
    examples: Examples
    wanted: Sequence[Any]
    is_condition: bool = False


def fitting_rows(finding: Finding, term: Term) -> Mask:
    """The rows on which another term does as the finding's does."""
    if not finding.is_condition:
        return finding.examples.hits(term, finding.wanted)
    truths, defined = finding.examples.truths(term)
    return np.asarray(defined & (truths == np.array(finding.wanted, bool)))


def is_thin(finding: Finding) -> bool:
    """Whether a part of the term rests on too few runs, or the whole says more than the rows do."""
    exhaustive = _is_exhaustive(finding.examples)
    for simpler in variants(finding.term, _without_a_part):
        needing = np.flatnonzero(~fitting_rows(finding, simpler))
        if 0 < finding.examples.support(needing) < LEAST_SUPPORT:
            return True
        # The same input again bears out `n == 2`, but nothing longer.
        if not exhaustive and cost(finding.term) - cost(simpler) > _LONGEST_SPECIAL_CASE:
            inputs = set(_keys(finding.examples.take(some(needing, _ROWS_LOOKED_AT))))
            if 0 < len(inputs) < LEAST_SUPPORT:
                return True
    return not exhaustive and _outweighs(finding, cost(finding.term) - _FREE_COST)


def _is_exhaustive(examples: Examples) -> bool:
    """Whether a machine's rows have been all that they can be: hardly any is seen just once."""
    if not examples.labels:
        return False
    counts = Counter(_keys(examples.take(some(np.arange(len(examples)), 10 * _ROWS_LOOKED_AT))))
    return list(counts.values()).count(1) <= _MOST_NOVELTY * counts.total()


def is_weak(finding: Finding) -> bool:
    """Whether the rows say so little that another term may well fit them too."""
    return _outweighs(finding, _WIDE_MARGIN * cost(finding.term))


def contradicts_itself(examples: Examples, wanted: Sequence[Any]) -> bool:
    """Whether the same variables lead to different values, so that no search need be made."""
    rows = some(np.arange(len(wanted)), 10 * _ROWS_LOOKED_AT)
    first: dict[tuple[str, ...], Any] = {}
    pairs = zip(_keys(examples.take(rows)), picked(wanted, rows), strict=False)
    return any(
        not same(first.setdefault(key, x), x)
        for key, x in pairs
        if not isinstance(x, Among | Between)
    )


def _outweighs(finding: Finding, price: int) -> bool:
    return (
        price > 0 and bool(free_variables(finding.term)) and _bits(finding) < BITS_PER_COST * price
    )


def _without_a_part(term: Term) -> Iterator[Term]:
    match term:
        case Operation("and" | "or" | "minimum" | "maximum" as function, parts):
            yield from (joined(function, *parts[:k], *parts[k + 1 :]) for k in range(len(parts)))
        case Operation("choose", (_, *arms)):
            yield from arms


def _bits(finding: Finding) -> float:
    """What it would take to send the wanted values without the term, leaving out repeated rows."""
    rows = some(np.arange(len(finding.wanted)), _ROWS_LOOKED_AT)
    if (
        len(finding.wanted) > 4 * _ROWS_LOOKED_AT
        and len(np.unique(finding.examples.runs)) > _ROWS_LOOKED_AT // 3
    ):
        return math.inf
    examples, wanted = finding.examples.take(rows), picked(finding.wanted, rows)
    distinct = list(dict(zip(_keys(examples), wanted, strict=False)).values())
    counts = Counter(map(repr, distinct))
    choosing = sum(count * math.log2((len(distinct) + 1) / count) for count in counts.values())
    values = {repr(x): _value_bits(x) for x in distinct}
    return choosing + sum(values.values())


def _keys(examples: Examples) -> Iterator[tuple[str, ...]]:
    return zip(*(map(repr, examples.column(name)) for name in examples.costs), strict=True)


def _value_bits(value: Any) -> float:
    if isinstance(value, (*CONTAINERS, str)):
        return math.log2(len(value) + 2) + (
            4 * len(value) if isinstance(value, str) else sum(map(_value_bits, value))
        )
    if isinstance(value, float) and math.isfinite(value):
        return math.log2(abs(value) + 2) if value.is_integer() else _BITS_OF_A_FLOAT
    return math.log2(abs(value) + 2) if isinstance(value, int) else 1
