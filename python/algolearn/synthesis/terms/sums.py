"""Finds a target as the sum or difference of two parts, by meeting in the middle.

A part's hash is a random weighted sum of its values, so the hash of x + y is that of x plus that of
y. Sorting the hashes then finds every pair at once. The hashes of products come from one matrix
product, with no need to work out their values.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, permutations, product

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term
from algolearn.rows import Indices
from algolearn.synthesis.evaluation import Mask
from algolearn.synthesis.terms.bank import Bank, Terms
from algolearn.synthesis.terms.building import op, plus
from algolearn.synthesis.terms.encoding import Floats

_TOLERANCE, _LARGEST_HASH = 1e-12, 1e5
_MATCHES, _LEAST_ROWS, _MOST_GROUPINGS = 6, 3, 600
_FAMILIES = (("add", "subtract"), ("multiply", "true_divide"))


@dataclass(frozen=True)
class _Parts:
    hashes: Floats
    costs: Indices
    # A part's term, and its values.
    get: Callable[[int], tuple[Term, Floats]]

    def take(self, chosen: Indices) -> "_Parts":
        return _Parts(self.hashes[chosen], self.costs[chosen], lambda k: self.get(chosen[k]))


def _joined(parts: list[_Parts]) -> _Parts:
    starts = np.cumsum([0, *(len(own.hashes) for own in parts)])

    def get(k: int) -> tuple[Term, Floats]:
        own = int(np.searchsorted(starts, k, "right")) - 1
        return parts[own].get(k - starts[own])

    hashes = np.concatenate([x.hashes for x in parts])
    costs = np.concatenate([x.costs for x in parts])
    return _Parts(hashes, costs, get)


class Sums:
    """The sums that equal `wanted` on the chosen `rows`, but for rounding."""

    def __init__(self, bank: Bank, terms: Terms, wanted: Floats, rows: Mask) -> None:
        self._bank, self._terms = bank, terms
        self._rows = np.flatnonzero(rows & np.isfinite(wanted))
        self._wanted = wanted[self._rows]
        draws = np.random.default_rng(0).uniform(0.5, 1.5, len(self._rows))
        self._weights = draws / (1 + np.abs(self._wanted))

    def pairs(self) -> Iterator[Term]:
        return (term for term, _ in self.pairs_and_values())

    def pairs_and_values(self) -> Iterator[tuple[Term, Floats]]:
        return self._meet(self._single(self._terms))

    def wide(self, deep: bool) -> Iterator[Term]:
        """With further parts: sums and products of variables and cells."""
        plain = self._terms[
            self._terms.plain & np.isfinite(self._terms.values[:, self._rows]).all(axis=1)
        ]
        terms, factors = plain[: 500 if deep else 250], self._shallow_first(plain)
        few, fewer = factors[: 90 if deep else 45], factors[: 40 if deep else 24]
        differences = self._combined("subtract", fewer, fewer)
        parts = [
            self._single(self._terms),
            self._product(self._as_factors(terms), self._as_factors(terms)),
            self._product(self._combined("multiply", few, few), self._as_factors(few)),
            self._product(differences, differences),
        ]
        single = self._single(terms)
        for function, sign in (("add", 1), ("subtract", -1)):
            i, j = np.divmod(np.arange(len(terms) ** 2), len(terms))
            kept = i < j if sign > 0 else i != j
            parts.append(_pairwise(function, sign, single, i[kept], j[kept]))
        return (term for term, _ in self._meet(_joined(parts)))

    def _shallow_first(self, plain: Terms) -> Terms:
        """A product's factors are more often a list's cells than a table's."""
        own = plain[:400]
        depths = [str(self._bank.term(number)).count("[") for number in own.ids]
        return own[np.argsort(np.maximum(depths, 1), kind="stable")]

    def _single(self, terms: Terms) -> _Parts:
        self._bank.budget.spend(3 * terms.values.size)
        hashes = terms.values[:, self._rows] @ self._weights
        return _Parts(
            hashes, terms.costs, lambda k: (self._bank.term(terms.ids[k]), terms.values[k])
        )

    def _as_factors(self, terms: Terms) -> "_Factors":
        return _Factors(terms.values, terms.costs, lambda k: self._bank.term(terms.ids[k]))

    def _combined(self, function: str, left: Terms, right: Terms) -> "_Factors":
        i, j = np.triu_indices(len(left), int(function == "subtract"))
        values = getattr(np, function)(left.values[j], right.values[i])

        def term(k: int) -> Term:
            return op(function, self._bank.term(left.ids[j[k]]), self._bank.term(right.ids[i[k]]))

        return _Factors(values, left.costs[j] + right.costs[i] + 1, term)

    def _product(self, left: "_Factors", right: "_Factors") -> _Parts:
        hashes = (left.values[:, self._rows] * self._weights) @ right.values[:, self._rows].T

        def get(k: int) -> tuple[Term, Floats]:
            i, j = divmod(int(k), len(right.costs))
            return op("multiply", left.term(i), right.term(j)), left.values[i] * right.values[j]

        return _Parts(hashes.ravel(), np.add.outer(left.costs, right.costs).ravel() + 2, get)

    def _meet(self, parts: _Parts) -> Iterator[tuple[Term, Floats]]:
        if len(self._rows) < _LEAST_ROWS:
            return
        self._bank.budget.spend(200 * len(parts.hashes) + 100_000)
        usable = np.flatnonzero(np.abs(parts.hashes) < _LARGEST_HASH)
        parts = parts.take(usable[np.argsort(parts.hashes[usable])])
        hashes, goal = parts.hashes, self._wanted @ self._weights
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
                found.append((parts.costs[k] + parts.costs[j] + (first < 0), first, second, k, j))
        yield from islice(self._checked(parts, sorted(found)), _MATCHES)

    def _checked(
        self, parts: _Parts, found: list[tuple[int, int, int, int, int]]
    ) -> Iterator[tuple[Term, Floats]]:
        seen = set()
        for _, first, second, i, j in found[: 10 * _MATCHES]:
            (x, left), (y, right) = parts.get(i), parts.get(j)
            values = first * left + second * right
            term = op("add" if second > 0 else "subtract", x if first > 0 else _negative(x), y)
            # One order of the same parts is enough, since `regroupings` has the others.
            if (key := frozenset(_chain(term, _FAMILIES[0], 0))) not in seen:
                seen.add(key)
                if np.allclose(values[self._rows], self._wanted, rtol=1e-9, atol=1e-11):
                    yield term, values


@dataclass(frozen=True)
class _Factors:
    values: Floats
    costs: Indices
    term: Callable[[int], Term]


def _negative(term: Term) -> Term:
    match term:
        case Operation("subtract", (x, y)):
            return op("subtract", y, x)
        case Operation("multiply", (Operation("subtract") as x, y)):
            return op("multiply", _negative(x), y)
    return op("negate", term)


def _pairwise(function: str, sign: int, parts: _Parts, i: Indices, j: Indices) -> _Parts:
    def get(k: int) -> tuple[Term, Floats]:
        (x, left), (y, right) = parts.get(i[k]), parts.get(j[k])
        return op(function, x, y), left + sign * right

    return _Parts(
        parts.hashes[i] + sign * parts.hashes[j], parts.costs[i] + parts.costs[j] + 1, get
    )


def linear_combination(bank: Bank, terms: Terms, wanted: Floats, rows: Mask) -> list[Term]:
    """A sum of variables and cells with any coefficients, by orthogonal matching pursuit."""
    rows = rows & np.isfinite(wanted)
    plain = terms[terms.plain & np.isfinite(terms.values[:, rows]).all(axis=1)][:2000]
    scale = 1 + np.abs(wanted[rows])
    columns = np.vstack([np.ones(rows.sum()), plain.values[:, rows]]) / scale
    rest, others = wanted[rows] / scale, columns.copy()
    chosen: list[int] = []
    bank.budget.spend(100 * columns.size)
    while np.abs(rest).max(initial=0) > 1e-10:
        if 2 * len(chosen) >= rows.sum():
            return []
        norms = np.linalg.norm(others, axis=1)
        gains = np.abs(others @ rest) / np.where(norms > 1e-9, norms, np.inf)
        k = int(np.argmax(gains >= gains.max() * (1 - 1e-9)))
        chosen.append(k)
        if not gains[k]:
            return []
        unit = others[k] / norms[k]
        rest, others = rest - unit * (unit @ rest), others - np.outer(others @ unit, unit)
    solution = np.linalg.lstsq(columns[chosen].T, wanted[rows] / scale)[0]
    weights: list[float] = np.round(solution, 6).ravel().tolist()
    total: Term | None = None
    offset = 0.0
    for k, weight in sorted(zip(chosen, weights, strict=True), key=lambda x: x[1] < 0):
        weight = int(weight) if weight.is_integer() else weight
        if not k or not weight:
            if not k:
                offset = weight
            continue
        factor = weight if total is None else abs(weight)
        term = bank.term(plain.ids[k - 1])
        term = term if factor == 1 else op("multiply", Constant(factor), term)
        total = term if total is None else op("add" if weight > 0 else "subtract", total, term)
    return [plus(total, offset)] if total else []


def regroupings(term: Term) -> Iterator[Term]:
    """The term with its sums and products in other orders, which round otherwise."""
    return islice(_regrouped(term), _MOST_GROUPINGS)


def _regrouped(term: Term) -> Iterator[Term]:
    if not isinstance(term, Operation) or term.function == "load_cell":
        yield term
        return
    family = next((x for x in _FAMILIES if term.function in x), None)
    if family is None:
        yield from (op(term.function, *x) for x in product(*map(_regrouped, term.operands)))
        return
    signs, parts = zip(*_chain(term, family, 0), strict=True)
    for own in product(*(list(islice(_regrouped(part), 12)) for part in parts)):
        for first, *order in islice(permutations(range(len(own))), 120):
            # The first two commute.
            if signs[first] or (not signs[order[0]] and order[0] < first):
                continue
            total = own[first]
            for k in order:
                total = op(family[signs[k]], total, own[k])
            yield total
    yield term


def _chain(term: Term, family: tuple[str, str], inverse: int) -> list[tuple[int, Term]]:
    if not isinstance(term, Operation) or term.function not in family:
        return [(inverse, term)]
    left, right = term.operands
    turned = inverse ^ (term.function == family[1])
    return _chain(left, family, inverse) + _chain(right, family, turned)
