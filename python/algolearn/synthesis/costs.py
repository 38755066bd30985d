"""Weighs a formula against the rows that it explains, by description length.

A table can be sent as a rule and a list of the rows that the rule gets wrong. A longer rule is
believed only if it shortens that list by more bits than it adds, and if several runs bear it out.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from algolearn.ir.expressions import (
    ALWAYS,
    Constant,
    Operation,
    Predicate,
    Term,
    comparisons,
    operations_in,
    sides,
    subterms,
)
from algolearn.rows import Indices, Mask
from algolearn.synthesis.rules.formulas import NEVER
from algolearn.synthesis.terms.operators import operator_of
from algolearn.synthesis.terms.pricing import BITS_PER_COST

# What fewer runs than this show is noise until shown otherwise.
LEAST_SUPPORT = 3
# Fewer runs than this are a handful.
ENOUGH_RUNS = 10
# A part of a program, or one way of a test, is rare if fewer runs than this come to it.
FEW_RUNS = 30
# Six relations, and a margin that keeps chance from paying for a comparison.
_COMPARISON_BITS = math.log2(6) + 4
_MOST_CONSTANT_BITS = 10


def x_log_x(count: Any) -> Any:
    return count * np.log2(np.maximum(count, 1))


def subset_bits(
    total: Any, chosen: Any, x_log_x: Callable[[Any], Any] = x_log_x
) -> NDArray[np.float64]:
    """The bits that say which `chosen` of `total` things are meant. `x_log_x` may be a look-up."""
    return np.asarray(x_log_x(total) - x_log_x(chosen) - x_log_x(total - chosen))


def is_threshold(term: Term) -> bool:
    return isinstance(term, Constant) and term.value not in (0, 1)


def operations(term: Term) -> int:
    return sum(isinstance(part, Operation) for part in subterms(term))


def size_of(formula: Predicate) -> int:
    """Its comparisons and operations, and 1 if it has a threshold."""
    terms = sides(formula)
    return len(terms) // 2 + sum(map(operations, terms)) + any(map(is_threshold, terms))


def constant_bits(values: Any) -> NDArray[np.float64]:
    """What a threshold costs beyond a feature. A small whole number is the cheapest."""
    values = np.asarray(values, np.float64)
    bits = np.minimum(np.log2(np.abs(values) + 2), _MOST_CONSTANT_BITS)
    return np.where(values == np.floor(values), bits, _MOST_CONSTANT_BITS)


def plain_bits(width: int) -> float:
    """What a comparison of two features costs, in a table of this many."""
    return _COMPARISON_BITS + 2 * math.log2(width + 2)


@lru_cache(maxsize=1 << 12)
def side_bits(term: Term, width: int) -> float:
    """What a side of a comparison costs beyond a feature. Each operation needs one more operand."""
    if isinstance(term, Constant):
        return float(constant_bits(term.value)) if is_threshold(term) else 0.0
    prices = (operator_of(part.function).cost for part in operations_in(term))
    return sum(BITS_PER_COST * price + math.log2(width + 2) for price in prices)


def pair_bits(left: Term, right: Term, width: int) -> float:
    """What a comparison of these terms costs."""
    return plain_bits(width) + side_bits(left, width) + side_bits(right, width)


def formula_bits(formulas: Iterable[Predicate], width: int) -> float:
    """A formula that is always or never true costs nothing."""
    tests = (test for formula in formulas for test in comparisons(formula))
    return sum(pair_bits(x.left, x.right, width) for x in tests if x not in (ALWAYS, NEVER))


@dataclass(frozen=True)
class Evidence:
    """The run of each row of a table, as a number from 0."""

    runs: Indices

    @cached_property
    def _lengths(self) -> Indices:
        return np.bincount(self.runs)

    @cached_property
    def handful(self) -> bool:
        return bool(np.count_nonzero(self._lengths) < ENOUGH_RUNS)

    def support(self, rows: Mask) -> int:
        """How many runs these rows are from. Where there is only a handful, each row counts."""
        return int(rows.sum()) if self.handful else len(np.unique(self.runs[rows]))

    def error_bits(self, wrong: Mask) -> float:
        """The bits that name the wrong rows: one by one, or run by run if that is shorter."""
        one_by_one = float(subset_bits(len(wrong), wrong.sum()))
        if self.handful:
            return one_by_one
        runs, errors = np.unique(self.runs[wrong], return_counts=True)
        lengths = self._lengths[runs]
        within = (subset_bits(lengths, errors) + np.log2(lengths)).sum()
        return min(one_by_one, subset_bits(np.count_nonzero(self._lengths), len(runs)) + within)

    def favours(self, wrong: Mask, wrong_before: Mask, added_bits: float) -> bool:
        """Whether a rule with these wrong rows is worth being that much longer than another."""
        saved = self.error_bits(wrong_before) - self.error_bits(wrong)
        mended = self.support(wrong_before & ~wrong)
        return saved > added_bits and (added_bits <= 0 or mended >= LEAST_SUPPORT)


def column_codes(table: ArrayLike) -> Indices:
    """A number for each column of the table, which equal columns share."""
    return np.asarray(np.unique(table, axis=1, return_inverse=True)[1].ravel())


def label_bits(counts: Any) -> Any:
    """The bits that say which label each thing has, from the labels' counts along the last axis."""
    return x_log_x(counts.sum(axis=-1)) - x_log_x(counts).sum(axis=-1)


def entropy(codes: Indices) -> float:
    """The bits that it takes to send them all."""
    return float(label_bits(np.unique(codes, return_counts=True)[1]))


def conditional_entropy(effects: Indices, causes: Indices) -> float:
    """The bits that it takes to send the effects to one who knows the causes."""
    return entropy(causes * (effects.max(initial=0) + 1) + effects) - entropy(causes)
