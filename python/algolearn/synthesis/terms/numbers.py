"""Proposes terms that give the wanted numbers on a bank's rows, the cheapest first.

Beyond the bank's own terms, it finds those with one more operation, a free constant, a sum of two
parts (by meeting in the middle), and a minimum or maximum (from the terms that bound the target).
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, Term
from algolearn.rows import Indices
from algolearn.synthesis.evaluation import Mask
from algolearn.synthesis.terms.bank import TermBank, TermBatch
from algolearn.synthesis.terms.building import joined, op, plus
from algolearn.synthesis.terms.effort import DEEP, Effort
from algolearn.synthesis.terms.encoding import FloatArray, is_object
from algolearn.synthesis.terms.examples import Among, Between
from algolearn.synthesis.terms.linear import linear_combination
from algolearn.synthesis.terms.operations import ARITHMETIC, BINARY, RARE, UNARY, Binary
from algolearn.synthesis.terms.pricing import cost
from algolearn.synthesis.terms.sums import Sums

# So many proposals of one kind are checked on all rows.
_TRIES = 12
# A free constant can fit any one value, so it needs several.
_VALUES_FOR_A_CONSTANT = 3
# Rates are given in parts of a thousand at the finest, and of a variable, a cell or a sum of two.
_LARGEST_DIVISOR = 1000
_SHORT_OPERAND = 3
_MOST_ARMS = 4
_BEAM = 3
_MOST_PEELED = 40


@dataclass(frozen=True)
class NumericTarget:
    """On each row, a value must lie in one of the ranges from `low[k]` to `high[k]`."""

    low: FloatArray
    high: FloatArray

    @classmethod
    def of(cls, wanted: Sequence[Any], bank: TermBank) -> "NumericTarget":
        ranges = [
            [(x.low, x.high)]
            if isinstance(x, Between)
            else [(y, y) for y in bank.encoding.encode(x.values if isinstance(x, Among) else [x])]
            for x in wanted
        ]
        most = max(map(len, ranges))
        # A row with fewer ranges repeats its first.
        padded = [row + row[:1] * (most - len(row)) for row in ranges]
        bounds = np.array(padded, np.float64).T
        return cls(bounds[0], bounds[1])

    @cached_property
    def exact(self) -> Mask:
        """The rows that allow just one value."""
        return np.asarray((self.low == self.high[0]).all(axis=0))

    @property
    def values(self) -> FloatArray:
        return np.asarray(self.low[0])

    def allows(self, values: FloatArray, rows: Any = slice(None)) -> Mask:
        hits = [
            (values >= x[rows]) & (values <= y[rows])
            for x, y in zip(self.low, self.high, strict=True)
        ]
        return np.asarray(hits[0] if len(hits) == 1 else np.any(hits, axis=0))

    @cached_property
    def telling(self) -> list[int]:
        """The rows, with those first that rule out the most terms."""
        _, inverse, counts = np.unique(self.values, return_inverse=True, return_counts=True)
        rarity = counts[inverse] + 1 / (2 + np.abs(self.values))
        order: list[int] = np.lexsort((rarity, ~self.exact)).tolist()
        return order

    def matching(self, values: FloatArray) -> Any:
        """The positions of the terms that fit every row."""
        first = self.telling[0]
        found = np.flatnonzero(self.allows(values[:, first], first))
        return found[self.allows(values[found]).all(axis=1)]


def proposals(bank: TermBank, target: NumericTarget, effort: Effort) -> Iterator[list[Term]]:
    """Batches of terms, each worth checking before the next is made."""
    solved: list[Term] = []
    for level in bank.levels():
        # `x + 90` comes at its cost, and so before a longer term that happens to fit.
        yield [x for x in solved if cost(x) == level.cost]
        level_terms = (
            TermBatch.joined([level.objects, level.numbers])
            if len(level.objects)
            else level.numbers
        )
        yield [
            bank.term(number)
            for number in level_terms.ids[target.matching(level_terms.values)[:_TRIES]]
        ]
        if level.cost == 3:
            yield list(_constants(target))
            if not is_object(target.values).any():
                short = TermBatch.joined([x.numbers for x in islice(bank.levels(), 3)])
                with np.errstate(all="ignore"):
                    solved = [
                        *_with_free_constant(bank, short, target),
                        *_clamped(bank, short, target),
                    ]
    if is_object(target.values).any():
        return
    terms = bank.numbers()
    sums = Sums(bank, terms, target.values, target.exact)
    with np.errstate(all="ignore"):
        found = [
            *(x for x in solved if cost(x) > level.cost),
            *sums.pairs(),
            *_with_free_constant(bank, terms[: effort.terms // 4], target),
            *_staircases(bank, terms[terms.costs <= _SHORT_OPERAND], target),
            *_with_one_more_operation(bank, terms, target, effort.pairs),
            *_extrema(bank, terms, target),
        ]
    yield sorted(dict.fromkeys(found), key=cost)[: 2 * _TRIES]
    if not effort.thorough:
        return
    with np.errstate(all="ignore"):
        found = [
            *_within_one_operation(bank, terms, target, effort),
            *sums.wide(effort.terms >= DEEP.terms),
        ]
        found += linear_combination(bank, terms, target.values, target.exact)
    yield sorted(dict.fromkeys(found), key=cost)[: 2 * _TRIES]


def _constants(target: NumericTarget) -> Iterator[Term]:
    if target.exact.any():
        value = target.values[target.exact][0]
        if value.is_integer() and target.allows(np.full(len(target.exact), value)).all():
            yield Constant(int(value))


def _number(value: float) -> Constant:
    return Constant(int(value) if value.is_integer() else float(value))


def _with_free_constant(bank: TermBank, terms: TermBatch, target: NumericTarget) -> Iterator[Term]:
    """t + c, c * t, c - t, t / c, t // c, t % c and a * t + b, with the constants solved."""
    rows = np.flatnonzero(target.exact & np.isfinite(target.values))
    if len(np.unique(target.values[rows])) < _VALUES_FOR_A_CONSTANT:
        return
    bank.budget.spend(20 * terms.values.size)
    terms = terms[~terms.constant]
    wanted, values = target.values, terms.values
    big = rows[np.abs(wanted[rows]).argmax()]
    low, high = rows[wanted[rows].argmin()], rows[wanted[rows].argmax()]
    gaps = np.nan_to_num(values[:, rows] - wanted[rows], nan=1, posinf=1, neginf=1)
    ratio = values[:, big] / wanted[big]
    solved = {
        "add": wanted[big] - values[:, big],
        "multiply": wanted[big] / values[:, big],
        "subtract": wanted[big] + values[:, big],
        "true_divide": ratio,
        "divide": np.floor(ratio),
        "modulo": np.gcd.reduce(gaps.astype(np.int64), axis=1).astype(np.float64),
    }
    for binary in (x for x in BINARY if x.function in solved):
        constants = solved[binary.function]
        # A constant in a program has few digits, and one that is solved for has a rounding error.
        constants = np.where(constants == np.round(constants), constants, np.round(constants, 9))
        sides = (values, constants[:, None])
        turned = binary.function in ("multiply", "subtract")
        result = binary.apply(*(sides[::-1] if turned else sides))
        for k in target.matching(result)[:2]:
            term = bank.term(terms.ids[k])
            constant = _number(constants[k])
            if binary.function == "add":
                yield plus(term, constant.value)
            else:
                yield op(binary.function, *((constant, term) if turned else (term, constant)))
    slopes = np.round((wanted[high] - wanted[low]) / (values[:, high] - values[:, low]), 9)
    offsets = np.round(wanted[low] - slopes * values[:, low], 9)
    if len(np.unique(wanted[rows])) > _VALUES_FOR_A_CONSTANT:
        for k in target.matching(slopes[:, None] * values + offsets[:, None])[:2]:
            scaled = op("multiply", _number(slopes[k]), bank.term(terms.ids[k]))
            yield plus(scaled, _number(offsets[k]).value)


def _clamped(bank: TermBank, terms: TermBatch, target: NumericTarget) -> Iterator[Term]:
    """min(t, c), max(t, c) or both. Where the target is at its extreme c, t may lie beyond it."""
    wanted = target.values
    if not target.exact.all() or len(np.unique(wanted)) < _VALUES_FOR_A_CONSTANT:
        return
    least, most = wanted.min(), wanted.max()
    for below, above in ((False, True), (True, False), (True, True)):
        low = np.where(below & (wanted == least), -np.inf, wanted)
        high = np.where(above & (wanted == most), np.inf, wanted)
        inner = NumericTarget(low[None], high[None])
        fitting = map(bank.term, terms.ids[inner.matching(terms.values)[:2]])
        for term in (*fitting, *_with_free_constant(bank, terms, inner)):
            term = op("maximum", term, _number(least)) if below else term
            yield op("minimum", term, _number(most)) if above else term


def _staircases(bank: TermBank, terms: TermBatch, target: NumericTarget) -> Iterator[Term]:
    """(a * t + b) // d, as for a tax or a discount in whole cents, with the roundest a and d."""
    wanted = target.values
    whole = (wanted == np.floor(wanted)) & (np.abs(wanted) < 2**40) & target.exact
    # Three constants need more values than one does.
    if not whole.all() or len(np.unique(wanted)) < 2 * _VALUES_FOR_A_CONSTANT:
        return
    bank.budget.spend(20 * terms.values.size)
    terms = terms[(terms.values == np.floor(terms.values)).all(axis=1)]
    low, high = wanted.argmin(), wanted.argmax()
    slopes = (wanted[high] - wanted[low]) / (terms.values[:, high] - terms.values[:, low])
    # Rounding moves a row by less than 1, and so the line through two rows too.
    straight = np.ptp(wanted - slopes[:, None] * terms.values, axis=1) < 2
    divisors = np.arange(2, _LARGEST_DIVISOR + 1.0)
    for k in np.flatnonzero(straight)[:2]:
        factors = np.round(np.polyfit(terms.values[k], wanted, 1)[0] * divisors)
        rests = np.outer(divisors, wanted) - np.outer(factors, terms.values[k])
        fitting = np.flatnonzero(np.ptp(rests, axis=1) < divisors)
        rates = [(int(factors[j]), int(divisors[j]), j) for j in fitting]
        for factor, divisor, j in sorted(rates, key=lambda x: _digits(x[0]) + _digits(x[1]))[:1]:
            least, most = int(rests[j].max()), int(rests[j].min()) + divisor - 1
            # Rounding down, to the nearest or up is likelier than any other offset.
            offsets = (x for x in (0, divisor // 2, divisor - 1) if least <= x <= most)
            term = bank.term(terms.ids[k])
            scaled = term if factor == 1 else op("multiply", Constant(factor), term)
            yield op("divide", plus(scaled, next(offsets, least)), Constant(divisor))


def _digits(number: int) -> int:
    return len(str(number).strip("-0"))


def splits(terms: TermBatch, pairs: int) -> Iterator[tuple[TermBatch, TermBatch]]:
    """Sets of left and right operands that make about this many pairs, the cheapest included."""
    ends = np.flatnonzero(np.diff(terms.costs, append=-1)) + 1
    for start, end in zip([0, *ends], ends, strict=False):
        if (partners := 2 * pairs // (len(ends) * (end - start))) > start:
            yield terms[start:end], terms[start:partners]


def _with_one_more_operation(
    bank: TermBank, terms: TermBatch, target: NumericTarget, pairs: int
) -> Iterator[Term]:
    bank.budget.spend(len(terms) * 150)
    first = target.telling[0]
    for unary in UNARY:
        fitting = terms[target.allows(unary.apply(terms.values[:, first]), first)]
        found = fitting.ids[target.matching(unary.apply(fitting.values))[:2]]
        yield from (unary.build(bank.term(number)) for number in found)
    for cheap, dear in splits(terms, pairs // 4):
        for binary in (*BINARY, *RARE):
            if binary.function in ("minimum", "maximum") or (
                target.exact.all() and binary.function in ("add", "subtract")
            ):
                continue
            yield from _applied(bank, binary, dear, cheap, target)
            if not binary.commutative:
                yield from _applied(bank, binary, cheap, dear, target)


def _fitting_pairs(
    left: TermBatch,
    right: TermBatch,
    target: NumericTarget,
    apply: Callable[[FloatArray, FloatArray, int], FloatArray],
) -> tuple[Indices, Indices]:
    """All pairs are tried on one row, and those that fit on the next. `apply` gets the row too."""
    first, *rest = target.telling
    values = apply(left.values[:, first, None], right.values[None, :, first], first)
    i, j = np.nonzero(target.allows(values, first))
    for row in rest:
        if not len(i):
            break
        kept = target.allows(apply(left.values[i, row], right.values[j, row], row), row)
        i, j = i[kept], j[kept]
    return i, j


def _applied(
    bank: TermBank, binary: Binary, left: TermBatch, right: TermBatch, target: NumericTarget
) -> Iterator[Term]:
    bank.budget.spend(8 * len(left) * len(right) + 30_000)
    i, j = _fitting_pairs(left, right, target, lambda x, y, _: binary.apply(x, y))
    for k in np.argsort(left.costs[i] + right.costs[j], kind="stable")[:2]:
        yield op(binary.function, bank.term(left.ids[i[k]]), bank.term(right.ids[j[k]]))


def _extrema(
    bank: TermBank, terms: TermBatch, target: NumericTarget, with_sums: bool = True
) -> Iterator[Term]:
    if not target.exact.all():
        return
    bank.budget.spend(4 * terms.values.size)
    for function, sign in (("maximum", 1), ("minimum", -1)):
        slack = sign * (target.values - terms.values)
        tight = terms.values == target.values
        bounds = ((slack > 0) | tight).all(axis=1) & tight.any(axis=1)
        arms, tight = terms[bounds], tight[bounds]
        everything = np.ones(len(target.values), bool)
        for chosen, rest in _covers(tight, arms.costs, everything, _MOST_ARMS):
            parts = [bank.term(arms.ids[k]) for k in chosen]
            if not rest.any():
                yield joined(function, *sorted(parts, key=cost))
            elif with_sums and len(chosen) <= 2:
                for last, values in Sums(bank, terms, target.values, rest).pairs_and_values():
                    if (sign * (target.values - values) >= -1e-9 * np.abs(values)).all():
                        yield joined(function, *sorted(parts, key=cost), last)
                        break


def _covers(tight: Mask, costs: Any, rows: Mask, arms: int) -> Iterator[tuple[list[int], Mask]]:
    """Choices of arms, each with the rows at which none of them is the target."""
    gains = tight[:, rows].sum(axis=1)
    # An arm that finishes the cover is worth more than its rows.
    worth = np.where(gains == rows.sum(), 2, 1) * gains / (costs + 1.0) ** 1.5
    for rank, k in enumerate(np.argsort(-worth, kind="stable")[: min(_BEAM, arms)].tolist()):
        if not gains[k]:
            return
        rest = rows & ~tight[k]
        if not rest.any() or (
            rest.sum() >= _VALUES_FOR_A_CONSTANT and (arms == _MOST_ARMS or not rank)
        ):
            yield [k], rest
        if rest.any() and arms > 1:
            yield from (([k, *more], left) for more, left in _covers(tight, costs, rest, arms - 1))


def _within_one_operation(
    bank: TermBank, terms: TermBatch, target: NumericTarget, effort: Effort
) -> Iterator[Term]:
    """u + min(...), (x + y) / u, u * (x + y) and the like, for a variable or a cell u."""
    if not target.exact.all():
        return
    wanted = target.values
    plain = terms[terms.plain]
    cells = terms[terms.plain | terms.constant][: effort.terms // 50]
    small = terms[: effort.terms // 10]
    outer = terms[terms.plain | terms.constant][: 4 * _MOST_PEELED]
    for number, values in zip(outer.ids, outer.values, strict=True):
        rest = (wanted - values)[None]
        for inner in _extrema(bank, cells, NumericTarget(rest, rest), with_sums=False):
            yield op("add", inner, bank.term(number))
    for number, values in zip(plain.ids[:_MOST_PEELED], plain.values, strict=False):
        for function, rest in (("true_divide", wanted * values), ("multiply", wanted / values)):
            for inner in Sums(bank, small, rest, np.isfinite(rest) & (values != 0)).pairs():
                yield op(function, inner, bank.term(number))
    yield from (op("math.sqrt", x) for x in Sums(bank, terms, wanted**2, target.exact).pairs())
    # A sum that is rounded down or reduced is found among all sums of two cheap terms.
    cheap = terms[: 300 if effort.terms >= DEEP.terms else 120]
    divisors = terms[(terms.costs <= 2) & (terms.values > 0).all(axis=1)][: _MOST_PEELED // 4]
    for binary in (x for x in BINARY if x.function in ("divide", "modulo")):
        for number, values in zip(divisors.ids, divisors.values, strict=True):
            yield from _reduced(
                bank, terms[: effort.terms // 40], cheap, target, binary, number, values
            )


def _reduced(
    bank: TermBank,
    left: TermBatch,
    right: TermBatch,
    target: NumericTarget,
    outer: Binary,
    number: int,
    by: FloatArray,
) -> Iterator[Term]:
    def reduced(inner: Binary, x: FloatArray, y: FloatArray, row: int) -> FloatArray:
        return outer.apply(inner.apply(x, y), by[row])

    for inner in ARITHMETIC:
        bank.budget.spend(10 * len(left) * len(right))
        i, j = _fitting_pairs(left, right, target, partial(reduced, inner))
        if len(i):
            k = np.argmin(left.costs[i] + right.costs[j])
            term = op(inner.function, bank.term(left.ids[i[k]]), bank.term(right.ids[j[k]]))
            yield op(outer.function, term, bank.term(number))
