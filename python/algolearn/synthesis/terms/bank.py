"""Builds terms from the cheapest up, with their values on a few rows.

Of the terms that agree on those rows, only the first is kept and built upon. Once the bank is full,
a few more levels get cells alone: `d[i - 1][j - 1]` is long, but likelier than most short terms.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.rows import Indices
from algolearn.synthesis.evaluation import Mask
from algolearn.synthesis.terms.building import cell, op, operands_of
from algolearn.synthesis.terms.coincidence import ROUNDING, two_valued
from algolearn.synthesis.terms.effort import WorkBudget
from algolearn.synthesis.terms.encoding import Encoding, FloatArray, is_object, numbers_only
from algolearn.synthesis.terms.examples import Examples
from algolearn.synthesis.terms.leaves import leaves
from algolearn.synthesis.terms.operations import BINARY, MEASURES, RARE, STEPS, UNARY, Binary
from algolearn.synthesis.terms.pricing import cost, operation_cost

_MOST_COST = 12
_LEVELS_OF_CELLS = 3
# In a bank for conditions, a term needs a value on this share of the rows.
_LEAST_DEFINED = 0.15
_VALUES_AT_ONCE = 1 << 16
_UNARY_COSTS = [cost(unary.build(Variable("x"))) - 1 for unary in UNARY]
_UNARY_ROUNDS = [bool(operands_of(unary.build(Variable("x")), *ROUNDING)) for unary in UNARY]
# In a condition, a length is nearly as likely as a variable. Until a list has ties, `a[i] == a[-1]`
# fits as well as `i + 1 >= len(a)` does, and it is the second that ends a loop.
_LENGTH_SURCHARGE = -1.9
_WORK_FOR_A_VALUE = 22
_WORK_FOR_A_PRODUCT = 60_000


@dataclass(frozen=True)
class TermBatch:
    """Some of a bank's terms: their numbers, their costs, and their values, a row for each term."""

    ids: Indices
    costs: Indices
    values: FloatArray
    # What makes each less likely than that in a condition: known parts, and unusual operations.
    surcharges: FloatArray
    # Which of them are a constant or a label, which a variable or a cell, and which a truth value.
    constant: Mask
    plain: Mask
    truth: Mask

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, chosen: Any) -> "TermBatch":
        return TermBatch(*(array[chosen] for array in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence["TermBatch"]) -> "TermBatch":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class CostLevel:
    """The terms of one cost. One that is a number on some rows only is among two kinds."""

    cost: int
    numbers: TermBatch
    objects: TermBatch
    truths: TermBatch

    @property
    def containers(self) -> TermBatch:
        return self.objects[~self.objects.constant]


@dataclass(frozen=True)
class _Product:
    """New terms: their values, and for each the numbers of its operands, which `build` takes."""

    build: Callable[..., Term]
    values: FloatArray
    operands: tuple[Indices, ...]
    plain: bool = False
    truth: Mask | bool = False
    surcharge: float = 0
    rounds: bool = False


class TermBank:
    """A `partial` bank, for conditions, keeps terms that have no value on some rows.

    It leaves out those that round to just two values, since a comparison says the same.
    """

    def __init__(
        self,
        examples: Examples,
        known: Sequence[Term],
        size: int,
        budget: WorkBudget,
        partial: bool = False,
    ) -> None:
        self.encoding = Encoding()
        self.rows = len(examples)
        self.budget = budget
        self._examples = examples
        self._partial = partial
        self._leaves = leaves(examples, known, partial)
        self._size = size
        self._room = size
        self._least = max(_LEAST_DEFINED * self.rows, 1) if partial else self.rows
        self._levels: list[CostLevel] = []
        self._last_cost = _MOST_COST
        self._starts: list[int] = [0]
        self._sources: list[Callable[[int], Term]] = []
        self._seen = np.zeros(0, np.uint64)
        self._weights = np.random.default_rng(0).integers(2**63, size=self.rows, dtype=np.uint64)
        self._surcharges = np.zeros(size)
        self._index_terms: dict[int, TermBatch] = {}

    def term(self, number: Any) -> Term:
        source = int(np.searchsorted(self._starts, number, "right")) - 1
        return self._sources[source](int(number) - self._starts[source])

    def levels(self) -> Iterator[CostLevel]:
        position = 0
        while position < self._last_cost:
            if position == len(self._levels):
                with np.errstate(all="ignore"):
                    self._levels.append(self._level(position + 1))
            yield self._levels[position]
            position += 1

    def numbers(self) -> TermBatch:
        return TermBatch.joined([level.numbers for level in self.levels()])

    def _level(self, level: int) -> CostLevel:
        full = self._last_cost < _MOST_COST or self._room <= 0
        if full:
            self._last_cost = min(self._last_cost, level + _LEVELS_OF_CELLS - 1)
            self._room = self._size // 2
        parts = [self._leaves_of(level), *map(partial(self._kept, level), self._cells(level))]
        products = self._steps_from_cells(level) if full else self._operations(level)
        terms = TermBatch.joined([*parts, *map(partial(self._kept, level), products)])
        terms = terms[self._new(terms.values)]
        terms, truths = terms[~terms.truth], terms[terms.truth]
        coded = is_object(terms.values)
        mixed = coded.any(axis=1)
        if not mixed.any():
            return CostLevel(level, terms, terms[:0], truths)
        numeric = terms[(~coded & ~np.isnan(terms.values)).sum(axis=1) >= self._least]
        numeric.values[:] = numbers_only(numeric.values)
        return CostLevel(level, numeric, terms[mixed], truths)

    def _new(self, values: FloatArray) -> Indices:
        bits = np.where(np.isnan(values), math.nan, values + 0.0).view(np.uint64)
        hashes = (bits ^ (bits >> np.uint64(31))) @ (self._weights | np.uint64(1))
        hashes, first = np.unique(hashes, return_index=True)
        unseen = ~np.isin(hashes, self._seen, assume_unique=True)
        self._seen = np.concatenate([self._seen, hashes[unseen]])
        return np.sort(first[unseen])

    def _registered(
        self, level: int, values: FloatArray, surcharges: Any, source: Callable[[int], Term]
    ) -> TermBatch:
        ids = np.arange(self._starts[-1], self._starts[-1] + len(values))
        self._sources.append(source)
        self._starts.append(self._starts[-1] + len(values))
        if self._starts[-1] > len(self._surcharges):
            self._surcharges = np.resize(self._surcharges, 2 * self._starts[-1])
        self._surcharges[ids] = surcharges
        flags = np.zeros((3, len(ids)), bool)
        return TermBatch(ids, np.full(len(ids), level), values, self._surcharges[ids], *flags)

    def _leaves_of(self, level: int) -> TermBatch:
        priced = [term for term, price in self._leaves.items() if price == level]
        self.budget.spend(_WORK_FOR_A_PRODUCT * (len(priced) + 8))
        held = list(map(self._examples.values, priced))
        values = np.array(list(map(self.encoding.encode, held)), np.float64).reshape(
            len(priced), self.rows
        )
        terms = self._registered(
            level, values, [max(cost(x) - level, 0) for x in priced], priced.__getitem__
        )
        terms.truth[:] = list(map(_holds_truths, held))
        terms.constant[:] = [
            isinstance(x, Constant) or str(x) in self._examples.labels for x in priced
        ]
        terms.plain[:] = [
            isinstance(x, Variable) or bool(operands_of(x, "load_cell")) for x in priced
        ]
        return terms[self._defined(values)]

    def _defined(self, values: FloatArray) -> Mask:
        return np.asarray(self.rows - np.isnan(values).sum(axis=1) >= self._least)

    def _kept(self, level: int, product: _Product) -> TermBatch:
        self._room -= len(product.values)
        self.budget.spend(_WORK_FOR_A_VALUE * product.values.size + _WORK_FOR_A_PRODUCT)
        kept = np.flatnonzero(self._defined(product.values))
        if product.rounds and self._partial:
            kept = kept[~two_valued(product.values[kept])]
        build = product.build
        operands = [ids[kept] for ids in product.operands]
        surcharges = sum(self._surcharges[ids] for ids in operands) + product.surcharge
        values = product.values[kept] if product.plain else numbers_only(product.values[kept])
        terms = self._registered(
            level, values, surcharges, lambda k: build(*(self.term(ids[k]) for ids in operands))
        )
        terms.plain[:] = product.plain
        terms.truth[:] = np.broadcast_to(product.truth, len(product.values))[kept]
        return terms

    def _level_at(self, level: int) -> CostLevel | None:
        return self._levels[level - 1] if level >= 1 else None

    def _indices(self, level: int) -> TermBatch:
        """The terms of a level that may be positions. Only a short one may count from the end."""
        if level not in self._index_terms:
            terms = self._levels[level - 1].numbers
            values, longest = terms.values, self.encoding.lengths(self._levels[0].objects.values)
            limit = max(longest.max(initial=0), *map(_length, self.encoding.objects))
            backward = (
                (values < 0).all(axis=1) | terms.plain | (level <= 2 and self._least == self.rows)
            )
            backward &= level <= 3
            sound = (values == np.floor(values)) & (values < limit)
            sound &= (values >= 0) | (backward[:, None] & (values >= -limit))
            kept = sound.sum(axis=1) >= self._least
            terms = terms[kept]
            terms.values[~sound[kept]] = math.nan
            self._index_terms[level] = terms
        return self._index_terms[level]

    def _cells(self, level: int) -> Iterator[_Product]:
        pairs = []
        for price in range(1, level):
            containers = self._levels[price - 1].containers
            keys = self._levels[level - price - 1]
            if not len(containers):
                continue
            for k in np.flatnonzero(self.encoding.are_dicts(containers.values)):
                every = TermBatch.joined([keys.numbers, keys.objects])[: max(self._room, 0)]
                values = self.encoding.look_up(containers.values[k], every.values, False)
                operands = np.full(len(every), containers.ids[k]), every.ids
                yield _Product(cell, values, operands, plain=True)
            sequences = containers[self.encoding.lengths(containers.values).any(axis=1)]
            if len(sequences):
                pairs.append((sequences, self._indices(level - price)))
        # The smaller sets go first, so that they are whole if the room runs out.
        for sequences, indices in sorted(pairs, key=lambda pair: len(pair[0]) * len(pair[1])):
            yield from self._pairs(cell, self.encoding.cells, sequences, indices, plain=True)

    def _pairs(
        self,
        build: Callable[..., Term],
        apply: Callable[[FloatArray, FloatArray], FloatArray],
        left: TermBatch,
        right: TermBatch,
        plain: bool = False,
    ) -> Iterator[_Product]:
        if not len(right):
            return
        step = max(_VALUES_AT_ONCE // max(len(right) * self.rows, 1), 1)
        for start in range(0, len(left), step):
            if self._room <= 0:
                return
            chunk = slice(start, start + step)
            values = apply(left.values[chunk, None], right.values[None]).reshape(-1, self.rows)
            operands = (
                np.repeat(left.ids[chunk], len(right)),
                np.tile(right.ids, len(left.ids[chunk])),
            )
            truth: Mask | bool = False
            if plain:
                of_truths = self.encoding.measure(_holds_truths, left.values[chunk]) == 1
                truth = np.repeat(of_truths.any(axis=1), len(right))
            yield _Product(build, values, operands, plain, truth)

    def _steps_from_cells(self, level: int) -> Iterator[_Product]:
        below = self._levels[level - 2].numbers
        cells = below[below.plain][: self._size // 4]
        for step in STEPS:
            yield _Product(step.build, step.apply(cells.values), (cells.ids,))

    def _operations(self, level: int) -> Iterator[_Product]:
        for function, measure in MEASURES.items():
            below = self._level_at(level - operation_cost(function))
            if below and len(containers := below.containers):
                values = self.encoding.measure(measure, containers.values)
                surcharge = _LENGTH_SURCHARGE if function == "length" else 0
                yield _Product(
                    partial(op, function), values, (containers.ids,), surcharge=surcharge
                )
        for unary, price, rounds in zip(UNARY, _UNARY_COSTS, _UNARY_ROUNDS, strict=True):
            if below := self._level_at(level - price):
                terms = below.numbers[~below.numbers.constant][: max(self._room, 0)]
                product = _Product(unary.build, unary.apply(terms.values), (terms.ids,))
                yield replace(product, surcharge=unary.surcharge, rounds=rounds)
        for binary in BINARY:
            total = level - operation_cost(binary.function)
            for left in range(total - 1, (total - 1) // 2 if binary.commutative else 0, -1):
                yield from self._binary(binary, left, total - left)
        if level == 5:
            for binary in RARE:
                yield from self._binary(binary, 1, 1)

    def _binary(self, binary: Binary, left_level: int, right_level: int) -> Iterator[_Product]:
        left, right = (self._levels[level - 1].numbers for level in (left_level, right_level))
        build = partial(op, binary.function)
        sides = [(left[~left.constant], right)]
        if left.constant.any() and (left_level != right_level or not binary.commutative):
            sides.append((left[left.constant], right[~right.constant]))
        for x, y in sides:
            yield from (
                replace(product, surcharge=binary.surcharge, rounds=binary.function in ROUNDING)
                for product in self._pairs(build, binary.apply, x, y)
            )


def _holds_truths(items: Iterable[Any]) -> bool:
    """Python would add and order truth values as numbers, but programs seldom do."""
    kinds = set(map(type, items))
    return bool in kinds and not kinds & {int, float}


def _length(value: Any) -> int:
    return len(value) if hasattr(value, "__len__") else 0
