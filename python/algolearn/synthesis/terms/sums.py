"""Finds a target as the sum or difference of two parts, by meeting in the middle.

A part's hash is a random weighted sum of its values, so the hash of x + y is that of x plus that of
y. Sorting the hashes then finds every pair at once. The hashes of products come from one matrix
product, with no need to work out their values.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from algolearn.ir.expressions import Operation, Term
from algolearn.rows import Indices
from algolearn.synthesis.evaluation import Mask
from algolearn.synthesis.terms.bank import TermBank, TermBatch
from algolearn.synthesis.terms.building import op
from algolearn.synthesis.terms.encoding import FloatArray
from algolearn.synthesis.terms.regrouping import ADDITIVE, signed_operands

_TOLERANCE = 1e-12
_LARGEST_HASH = 1e5
_MATCHES = 6
_LEAST_ROWS = 3


@dataclass(frozen=True)
class _Parts:
    hashes: FloatArray
    costs: Indices
    # A part's term, and its values.
    get: Callable[[int], tuple[Term, FloatArray]]

    def take(self, chosen: Indices) -> "_Parts":
        return _Parts(self.hashes[chosen], self.costs[chosen], lambda k: self.get(chosen[k]))


@dataclass(frozen=True)
class _Factors:
    values: FloatArray
    costs: Indices
    term: Callable[[int], Term]


def _joined(parts: list[_Parts]) -> _Parts:
    starts = np.cumsum([0, *(len(x.hashes) for x in parts)])

    def get(k: int) -> tuple[Term, FloatArray]:
        part = int(np.searchsorted(starts, k, "right")) - 1
        return parts[part].get(k - starts[part])

    hashes = np.concatenate([x.hashes for x in parts])
    costs = np.concatenate([x.costs for x in parts])
    return _Parts(hashes, costs, get)


class Sums:
    """The sums that equal `wanted` on the chosen `rows`, but for rounding."""

    def __init__(self, bank: TermBank, terms: TermBatch, wanted: FloatArray, rows: Mask) -> None:
        self._bank = bank
        self._terms = terms
        self._rows = np.flatnonzero(rows & np.isfinite(wanted))
        self._wanted = wanted[self._rows]
        draws = np.random.default_rng(0).uniform(0.5, 1.5, len(self._rows))
        self._weights = draws / (1 + np.abs(self._wanted))

    def pairs(self) -> Iterator[Term]:
        return (term for term, _ in self.pairs_and_values())

    def pairs_and_values(self) -> Iterator[tuple[Term, FloatArray]]:
        return self._meet(self._single(self._terms))

    def wide(self, deep: bool) -> Iterator[Term]:
        """With further parts: sums and products of variables and cells."""
        plain = self._terms[
            self._terms.plain & np.isfinite(self._terms.values[:, self._rows]).all(axis=1)
        ]
        terms = plain[: 500 if deep else 250]
        factors = self._shallow_first(plain)
        few, fewer = factors[: 90 if deep else 45], factors[: 40 if deep else 24]
        differences = self._combined("subtract", fewer)
        parts = [
            self._single(self._terms),
            self._product(self._as_factors(terms), self._as_factors(terms)),
            self._product(self._combined("multiply", few), self._as_factors(few)),
            self._product(differences, differences),
        ]
        single = self._single(terms)
        for function, sign in (("add", 1), ("subtract", -1)):
            i, j = np.divmod(np.arange(len(terms) ** 2), len(terms))
            kept = i < j if sign > 0 else i != j
            parts.append(_pairwise(function, sign, single, i[kept], j[kept]))
        return (term for term, _ in self._meet(_joined(parts)))

    def _shallow_first(self, plain: TermBatch) -> TermBatch:
        """A product's factors are more often a list's cells than a table's."""
        cheapest = plain[:400]
        depths = [str(self._bank.term(number)).count("[") for number in cheapest.ids]
        return cheapest[np.argsort(np.maximum(depths, 1), kind="stable")]

    def _single(self, terms: TermBatch) -> _Parts:
        self._bank.budget.spend(3 * terms.values.size)
        hashes = terms.values[:, self._rows] @ self._weights
        return _Parts(
            hashes, terms.costs, lambda k: (self._bank.term(terms.ids[k]), terms.values[k])
        )

    def _as_factors(self, terms: TermBatch) -> _Factors:
        return _Factors(terms.values, terms.costs, lambda k: self._bank.term(terms.ids[k]))

    def _combined(self, function: str, terms: TermBatch) -> _Factors:
        """The difference or the product of each two of these terms."""
        i, j = np.triu_indices(len(terms), 1 if function == "subtract" else 0)
        apply = np.subtract if function == "subtract" else np.multiply
        values = apply(terms.values[j], terms.values[i])

        def term(k: int) -> Term:
            return op(function, self._bank.term(terms.ids[j[k]]), self._bank.term(terms.ids[i[k]]))

        return _Factors(values, terms.costs[j] + terms.costs[i] + 1, term)

    def _product(self, left: _Factors, right: _Factors) -> _Parts:
        hashes = (left.values[:, self._rows] * self._weights) @ right.values[:, self._rows].T

        def get(k: int) -> tuple[Term, FloatArray]:
            i, j = divmod(int(k), len(right.costs))
            return op("multiply", left.term(i), right.term(j)), left.values[i] * right.values[j]

        return _Parts(hashes.ravel(), np.add.outer(left.costs, right.costs).ravel() + 2, get)

    def _meet(self, parts: _Parts) -> Iterator[tuple[Term, FloatArray]]:
        if len(self._rows) < _LEAST_ROWS:
            return
        self._bank.budget.spend(200 * len(parts.hashes) + 100_000)
        usable = np.flatnonzero(np.abs(parts.hashes) < _LARGEST_HASH)
        parts = parts.take(usable[np.argsort(parts.hashes[usable])])
        hashes = parts.hashes
        goal = self._wanted @ self._weights
        margin = _TOLERANCE * (np.abs(hashes) + abs(goal) + 1)
        found = []
        # x + y, x - y, and -x - y for products whose factors stand the other way round.
        for first, second in ((1, 1), (1, -1), (-1, -1)):
            needed = second * (goal - first * hashes)
            low = np.minimum(np.searchsorted(hashes, needed - margin), len(hashes) - 1)
            i = np.flatnonzero(np.abs(hashes[low] - needed) <= margin)
            i = i[np.argsort(parts.costs[i], kind="stable")[: 20 * _MATCHES]]
            ends = np.searchsorted(hashes, needed[i] + margin[i], "right")
            for k, start, end in zip(i.tolist(), low[i], ends, strict=True):
                j = start + int(parts.costs[start : max(end, start + 1)].argmin())
                price = parts.costs[k] + parts.costs[j] + (1 if first < 0 else 0)
                found.append((price, first, second, k, j))
        yield from islice(self._checked(parts, sorted(found)), _MATCHES)

    def _checked(
        self, parts: _Parts, found: list[tuple[int, int, int, int, int]]
    ) -> Iterator[tuple[Term, FloatArray]]:
        seen = set()
        for _, first, second, i, j in found[: 10 * _MATCHES]:
            (x, left), (y, right) = parts.get(i), parts.get(j)
            values = first * left + second * right
            term = op("add" if second > 0 else "subtract", x if first > 0 else _negative(x), y)
            # One order of the same parts is enough, since `regroupings` has the others.
            if (key := frozenset(signed_operands(term, ADDITIVE))) not in seen:
                seen.add(key)
                if np.allclose(values[self._rows], self._wanted, rtol=1e-9, atol=1e-11):
                    yield term, values


def _negative(term: Term) -> Term:
    match term:
        case Operation("subtract", (x, y)):
            return op("subtract", y, x)
        case Operation("multiply", (Operation("subtract") as x, y)):
            return op("multiply", _negative(x), y)
    return op("negate", term)


def _pairwise(function: str, sign: int, parts: _Parts, i: Indices, j: Indices) -> _Parts:
    def get(k: int) -> tuple[Term, FloatArray]:
        (x, left), (y, right) = parts.get(i[k]), parts.get(j[k])
        return op(function, x, y), left + sign * right

    return _Parts(
        parts.hashes[i] + sign * parts.hashes[j], parts.costs[i] + parts.costs[j] + 1, get
    )
