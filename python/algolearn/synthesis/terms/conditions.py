"""Finds the cheapest condition that holds on just the wanted rows.

Atoms compare two of a bank's terms, or test one. `synthesis.search` joins them into formulas. All
this is done on a few rows; a formula that then fails on others adds them, and it starts again.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term, subterms
from algolearn.synthesis.comparisons import Bits, count, pack
from algolearn.synthesis.costs import LEAST_SUPPORT, Evidence
from algolearn.synthesis.evaluation import Mask, Values
from algolearn.synthesis.search import Joined, Shape, fitting_shapes, numbers_of
from algolearn.synthesis.terms.bank import Bank, Terms
from algolearn.synthesis.terms.building import (
    BITS_PER_COST,
    NONE,
    OPPOSITES,
    ZERO,
    cost,
    joined,
    natural,
    negated,
    op,
    operands_of,
    rewritten,
)
from algolearn.synthesis.terms.effort import QUICK, Budget, Effort, OutOfBudget
from algolearn.synthesis.terms.encoding import Floats
from algolearn.synthesis.terms.evidence import Finding, is_weak
from algolearn.synthesis.terms.examples import Examples, some
from algolearn.synthesis.terms.numbers import splits
from algolearn.traces.columns import Indices

_ROWS, _MORE_ROWS, _ROUNDS = 64, 32, 16
_CELLS_AT_ONCE = 1 << 18
# Of atoms that cost the same, an order is likelier than an equality, and `<` than `<=`.
_RELATION_DOUBTS = {"<": 0.0, ">": 0.0, "==": 0.1}
_THRESHOLD_COST = 4
# A formula that costs more than this may be beaten by a chain of many short atoms.
_LONG, _LONGEST_CHAIN = 11, 8
_LONGEST_COVER = 14


class Table:
    """The distinct atoms over a bank. Atom 2k + 1 is the opposite of atom 2k."""

    def __init__(self, bank: Bank, pairs: int, wanted: Mask) -> None:
        self._bank, self._every = bank, pack(np.ones(bank.rows, bool))
        self._parts: list[tuple[Bits, Bits, Values]] = []
        self._builders: list[Callable[[int], Term]] = []
        levels = list(bank.levels())
        numbers = Terms.joined([level.numbers for level in levels])
        objects = Terms.joined([level.objects for level in levels])
        numbers = numbers[np.argsort(_ranks(numbers), kind="stable")]
        truths = Terms.joined([level.truths for level in levels])[: pairs // 10]
        self._tests(
            Terms.joined([truths, numbers[: pairs // 4]]), objects[~objects.constant][: pairs // 50]
        )
        if len(truths):
            self._compare(truths[:40], truths[:40], ["=="])
        self._comparisons(numbers, pairs)
        self._on_objects(numbers[: pairs // 20], objects[: pairs // 50])
        self._thresholds(numbers[: pairs // 50], wanted)

        holds, defined, doubts = map(np.concatenate, zip(*self._parts, strict=True))
        self._starts = np.cumsum([0, *(len(part[2]) for part in self._parts)])
        holds &= defined
        fails = defined & ~holds
        bank.budget.spend(len(holds) * (200 + 20 * len(self._every)))
        weights = np.random.default_rng(0).integers(
            2**63, size=(2, len(self._every)), dtype=np.uint64
        )
        hashes = [
            _hashed(x, weights[0]) + _hashed(y, weights[1])
            for x, y in ((holds, fails), (fails, holds))
        ]
        order = np.argsort(doubts, kind="stable")
        order = order[holds[order].any(axis=1) & fails[order].any(axis=1)]
        self._kept = order[np.sort(np.unique(np.minimum(*hashes)[order], return_index=True)[1])]
        self.bits: Bits = np.stack([holds[self._kept], fails[self._kept]], 1).reshape(
            -1, len(self._every)
        )
        self.undefined: Bits | None = np.repeat(self._every & ~defined[self._kept], 2, axis=0)
        self.doubts: Values = np.repeat(doubts[self._kept], 2)
        self.costs: Values | None = self.doubts

    def complement(self, number: int) -> int:
        return number ^ 1

    def written(self, shape: Shape) -> Term:
        if isinstance(shape, Joined):
            parts = self.written(shape.first), self.written(shape.second)
            return joined("and" if shape.conjunction else "or", *parts)
        position = self._kept[shape // 2]
        part = int(np.searchsorted(self._starts, position, "right")) - 1
        atom = self._builders[part](position - self._starts[part])
        return negated(atom) if shape % 2 else atom

    def _add(
        self, holds: Bits, defined: Bits, doubts: Values, build: Callable[[int], Term]
    ) -> None:
        self._parts.append((holds, defined, doubts.astype(np.float64)))
        self._builders.append(build)

    def _tests(self, numbers: Terms, objects: Terms) -> None:
        """A truth value stands alone, and so does a container, for whether it has items."""
        term, values = self._bank.term, numbers.values
        flags = numbers[
            numbers.plain & ((values == 0) | (values == 1) | np.isnan(values)).all(axis=1)
        ]
        self._add(
            pack(flags.values == 1),
            _defined(flags.values),
            _prices(flags) + 0.5,
            lambda k: term(flags.ids[k]),
        )
        self._add(
            pack(values != 0),
            _defined(values),
            _prices(numbers) + 1.1,
            lambda k: op("!=", term(numbers.ids[k]), ZERO),
        )
        sizes = self._bank.encoding.measure(len, objects.values)
        self._add(
            pack(sizes > 0), _defined(sizes), _prices(objects) + 0.9, lambda k: term(objects.ids[k])
        )

    def _comparisons(self, numbers: Terms, pairs: int) -> None:
        ranks = _ranks(numbers)
        groups = [numbers[ranks == rank] for rank in np.unique(ranks)]
        blocks = [(x, y) for k, x in enumerate(groups) for y in groups[: k + 1]]
        for left, right in sorted(blocks, key=lambda x: _ranks(x[0])[0] + _ranks(x[1])[0]):
            left = left[: max(pairs // len(right), 0)]
            pairs -= len(left) * len(right)
            if len(left):
                self._compare(left, right, ("<", ">", "=="))

    def _compare(self, left: Terms, right: Terms, relations: Sequence[str]) -> None:
        self._bank.budget.spend(len(left) * len(right) * (self._bank.rows * 3 + 60) + 100_000)
        width, step = len(self._every), max(_CELLS_AT_ONCE // right.values.size, 1)
        defined = (_defined(left.values)[:, None] & _defined(right.values)).reshape(-1, width)
        # `i >= 0` reads better than `i > -1`.
        costs = np.add.outer(
            *(_prices(x) + 0.05 * x.constant * (x.values[:, 0] != 0) for x in (left, right))
        ).ravel()
        for relation in relations:
            test = {"<": np.less, ">": np.greater, "==": np.equal}[relation]
            chunks = (
                left.values[start : start + step, None] for start in range(0, len(left), step)
            )
            holds = np.concatenate([pack(test(x, right.values)) for x in chunks]).reshape(-1, width)

            def build(k: int, relation: str = relation) -> Term:
                x, y = (
                    self._bank.term(left.ids[k // len(right)]),
                    self._bank.term(right.ids[k % len(right)]),
                )
                if NONE in (x, y):
                    return op("identical", x if y == NONE else y, NONE)
                return op(relation, x, y)

            self._add(holds, defined, costs + _RELATION_DOUBTS[relation], build)

    def _on_objects(self, numbers: Terms, objects: Terms) -> None:
        if not len(objects):
            return
        encoding, term = self._bank.encoding, self._bank.term
        labels = objects[(encoding.measure(_is_label, objects.values) == 1).any(axis=1)]
        if len(labels):
            self._compare(labels, labels[:60], ["=="])
        items = Terms.joined([numbers, labels])
        cheap = objects[(objects.costs <= 2) & ~objects.constant][:12]
        for k, (number, price, codes) in enumerate(
            zip(cheap.ids, cheap.costs, cheap.values, strict=True)
        ):
            self._bank.budget.spend(30 * items.values.size + 15_000 * self._bank.rows)
            inside = encoding.look_up(codes, items.values, membership=True)

            def member(k: int, container: int = number) -> Term:
                return op("is_member", term(items.ids[k]), term(container))

            self._add(pack(inside == 1), _defined(inside), _prices(items) + price + 1, member)
            own, others = encoding.decode(codes), cheap[:k]
            equal = [
                [x == y for x, y in zip(own, encoding.decode(row), strict=True)]
                for row in others.values
            ]

            def alike(k: int, container: int = number, others: Terms = others) -> Term:
                return op("==", term(others.ids[k]), term(container))

            if equal:
                defined = _defined(others.values) & _defined(codes)
                self._add(pack(np.array(equal)), defined, others.costs + price + 0.1, alike)

    def _thresholds(self, numbers: Terms, wanted: Mask) -> None:
        """Comparisons with a constant beyond which, or at which, only one kind of row lies."""
        numbers = numbers[~numbers.constant]
        self._bank.budget.spend(60 * numbers.values.size)
        for side in filter(np.any, (wanted, ~wanted)):
            for sign, relation in ((1, ">"), (-1, "<")):
                values = sign * numbers.values
                limit = np.fmax.reduce(values[:, side], axis=1, initial=-math.inf)
                beyond = values > limit[:, None]
                nearest = np.where(beyond, values, math.inf).min(axis=1)

                def build(
                    k: int,
                    low: Floats = limit,
                    high: Floats = nearest,
                    sign: int = sign,
                    relation: str = relation,
                ) -> Term:
                    value = _roundest(low[k], high[k])
                    own = relation + "=" if value == high[k] else relation
                    return op(own, self._bank.term(numbers.ids[k]), Constant(sign * value))

                defined = _defined(values) * (np.isfinite(limit) & np.isfinite(nearest))[:, None]
                self._add(pack(beyond), defined, _prices(numbers) + _THRESHOLD_COST, build)
            middle = np.sort(numbers.values[:, side], axis=1)[:, side.sum() // 2]
            whole = np.isfinite(middle) & (middle == np.floor(middle))

            def equals(k: int, middle: Floats = middle) -> Term:
                return op("==", self._bank.term(numbers.ids[k]), Constant(int(middle[k])))

            defined = _defined(numbers.values) * whole[:, None]
            self._add(
                pack(numbers.values == middle[:, None]),
                defined,
                _prices(numbers) + _THRESHOLD_COST - 0.5,
                equals,
            )


def _is_label(value: object) -> bool:
    return value is None or isinstance(value, str | tuple)


def _prices(terms: Terms) -> Values:
    """A term that the program uses elsewhere is likelier, but not as likely as a short one."""
    return terms.costs + terms.surcharges / 2


def _ranks(terms: Terms) -> Indices:
    """Programs compare cells far more often than other terms of that cost."""
    return np.asarray(terms.costs - (terms.plain & (terms.costs > 2)))


def _defined(values: Floats) -> Bits:
    return pack(~np.isnan(values))


def _hashed(bits: Bits, weights: Bits) -> Bits:
    mixed = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray((mixed ^ (mixed >> np.uint64(29))) @ (weights | np.uint64(1)))


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`."""
    for digits in range(-18, 18):
        if low <= (value := round((low + high) / 2, digits)) <= high:
            return int(value) if digits <= 0 else float(value)
    return float(low)


def _outcome(table: Table, shape: Shape, position: int, others: Indices) -> tuple[Bits, Bits]:
    """Where a formula is true and where false, with each of `others` at this atom's position."""
    if not isinstance(shape, Joined):
        numbers = others if position == 0 else np.array([shape])
        return table.bits[numbers], table.bits[numbers ^ 1]
    true, false = _outcome(table, shape.first, position, others)
    then = _outcome(table, shape.second, position - len(numbers_of(shape.first)), others)
    if shape.conjunction:
        return true & then[0], false | (true & then[1])
    return true | (false & then[0]), false & then[1]


def _with_atom(shape: Shape, position: int, number: int) -> Shape:
    if not isinstance(shape, Joined):
        return number if position == 0 else shape
    second = _with_atom(shape.second, position - len(numbers_of(shape.first)), number)
    return Joined(shape.conjunction, _with_atom(shape.first, position, number), second)


def _cheapened(table: Table, shape: Shape, wanted: Mask) -> Shape:
    """The search takes atoms that decide many rows. Each may give way to a cheaper one."""
    yes, no = pack(wanted), pack(~wanted)
    for position in reversed(
        range(len(numbers := numbers_of(shape))) if isinstance(shape, Joined) else []
    ):
        others = np.arange(numbers[position] + 1)
        true, false = _outcome(table, shape, position, others)
        shape = _with_atom(
            shape, position, int(((true == yes) & (false == no)).all(axis=1).argmax())
        )
    return shape


def _chain(table: Table, wanted: Mask, conjunction: bool, thrift: int) -> Shape | None:
    """Any number of atoms, all joined one way, as for a place within a grid: by greedy cover."""
    assert table.undefined is not None
    left, others = (pack(x) for x in ((~wanted, wanted) if conjunction else (wanted, ~wanted)))
    pure = np.flatnonzero(~((table.bits | table.undefined) & others).any(axis=1))
    chosen: list[int] = []
    while left.any():
        usable = pure[~(table.undefined[pure] & left).any(axis=1)]
        gains = count(table.bits[usable] & left)
        if len(chosen) == _LONGEST_COVER or not gains.any():
            return None
        chosen.append(int(usable[np.argmax(gains / (table.doubts[usable] + 1) ** thrift)]))
        left = left & ~table.bits[chosen[-1]]

    def shape_of(numbers: list[int]) -> Shape:
        first = numbers[0] ^ conjunction
        return Joined(conjunction, first, shape_of(numbers[1:])) if numbers[1:] else first

    for number in sorted(chosen, key=lambda x: -table.doubts[x]):
        if rest := [x for x in chosen if x != number]:
            true, false = _outcome(table, shape_of(rest), -1, np.zeros(0, np.int64))
            chosen = (
                rest if (true == pack(wanted)).all() and (false == pack(~wanted)).all() else chosen
            )
    return (
        _cheapened(table, shape_of(chosen), wanted) if 2 < len(chosen) <= _LONGEST_CHAIN else None
    )


def _exclusive(table: Table, wanted: Mask) -> tuple[int, int] | None:
    """Two atoms of which just one holds on the wanted rows, and both or neither on the others."""
    assert table.undefined is not None
    whole = np.flatnonzero(~table.undefined.any(axis=1))
    weights = np.arange(1, 2 * table.bits.shape[1], 2, dtype=np.uint64) * np.uint64(
        0xD1342543DE82EF95
    )
    own, needed = (
        _hashed(x, weights) for x in (table.bits[whole], table.bits[whole] ^ pack(wanted))
    )
    _, i, j = np.intersect1d(own, needed, return_indices=True)
    best = np.argsort(table.doubts[whole[i]] + table.doubts[whole[j]], kind="stable")[:1]
    return next(zip(whole[i[best]].tolist(), whole[j[best]].tolist(), strict=True), None)


def _as_truth(test: Term) -> Term:
    return test if operands_of(test, "not", *OPPOSITES) else op("bool", test)


def _cheapest(
    examples: Examples, wanted: Mask, known: Sequence[Term], effort: Effort, budget: Budget
) -> Term | None:
    """On these few rows. A larger table, or a longer formula, is tried while it may be cheaper."""
    best, least, chained = None, math.inf, False
    tables: dict[int, Table] = {}
    floor = {effort.tables[0][0]: 1.5}
    attempts = [(size, pairs) for pairs, most in effort.tables for size in range(1, most + 1)]
    for size, pairs in sorted(attempts, key=lambda x: x[0] + 0.7 * math.log(x[1])):
        if floor.get(pairs, 4) + 2.5 * (size - 1) >= least:
            continue
        if pairs not in tables:
            bank = Bank(examples, known, max(pairs // 8, 300), budget, partial=True)
            tables[pairs] = Table(bank, pairs, wanted)
        table = tables[pairs]
        if size == 3 and least > _LONG:
            budget.spend(600 * len(table.bits))
            for shape in filter(
                None, (_chain(table, wanted, x, y) for x in (True, False) for y in (2, 4))
            ):
                if (
                    price := table.doubts[list(own := numbers_of(shape))].sum() + len(own) - 1
                ) < least:
                    best, least, chained = table.written(shape), price, True
        if chained and size > 3:
            continue
        budget.spend((len(table.bits) * 15 + 20_000) * min(size**3, 120) // 2)
        for shape in fitting_shapes(table, wanted, ~wanted, size)[: 3 if size > 1 else 1]:
            shape = _cheapened(table, shape, wanted)
            if (price := table.doubts[list(numbers_of(shape))].sum() + size - 1) < least:
                best, least = table.written(shape), price
    for table in tables.values() if least > _LONG else ():
        if (
            effort.thorough
            and (pair := _exclusive(table, wanted))
            and (price := table.doubts[list(pair)].sum() + 3) < least
        ):
            best, least = op("!=", *(_as_truth(table.written(x)) for x in pair)), price
    if effort.thorough and least > 8:
        bank = Bank(examples, known, effort.terms // 2, budget)
        for atom in _single_atoms(bank, wanted, effort.pairs):
            if cost(atom) < least:
                best, least = atom, cost(atom)
    return best


def _single_atoms(bank: Bank, wanted: Mask, pairs: int) -> Iterator[Term]:
    """Far more pairs than a table holds are tried on two rows, and those that fit on the next."""
    numbers = bank.numbers()
    sides = np.flatnonzero(wanted), np.flatnonzero(~wanted)
    rows = sorted(range(len(wanted)), key=lambda row: np.searchsorted(sides[1 - wanted[row]], row))
    for cheap, dear in splits(numbers, pairs):
        left, right = dear.values.T.copy(), cheap.values.T.copy()
        for relation, test in (("<", np.less), (">", np.greater), ("==", np.equal)):
            bank.budget.spend(12 * len(cheap) * len(dear))
            first = test(left[rows[0], :, None], right[rows[0]]) ^ wanted[rows[0]]
            alike = np.ones(first.shape, bool)
            for row in rows[1:8]:
                alike &= (test(left[row, :, None], right[row]) ^ wanted[row]) == first
            i, j = np.nonzero(alike)
            for row in rows[8:]:
                kept = (test(left[row, i], right[row, j]) ^ wanted[row]) == first[i, j]
                i, j = i[kept], j[kept]
            for k in np.argsort(dear.costs[i] + cheap.costs[j], kind="stable")[:1]:
                atom = op(relation, bank.term(dear.ids[i[k]]), bank.term(cheap.ids[j[k]]))
                yield negated(atom) if first[i[k], j[k]] else atom


def _first_rows(wanted: Mask) -> Indices:
    return np.concatenate([some(np.flatnonzero(side), _ROWS) for side in (wanted, ~wanted)])


def find_condition(
    examples: Examples, wanted: Mask, known: Sequence[Term], effort: Effort, budget: Budget
) -> Term | None:
    rows = _first_rows(wanted)

    def refined(own: Effort) -> Term | None:
        nonlocal rows
        for _ in range(_ROUNDS):
            if (test := _cheapest(examples.take(rows), wanted[rows], known, own, budget)) is None:
                return None
            test = natural(test, list(examples.costs))
            budget.spend(500 * len(examples))
            truths, defined = examples.truths(test)
            if not len(wrong := np.flatnonzero(~defined | (truths != wanted))):
                return _idiomatic(test, examples, wanted)
            if not len(wrong := np.setdiff1d(wrong, rows)):
                return None
            rows = np.concatenate([rows, some(wrong, _MORE_ROWS)])
        return None

    # The smaller tables find the telling rows at less cost, and often the formula.
    first = refined(replace(effort, tables=effort.tables[:2], thorough=False))
    if effort.thorough and (
        first is None or is_weak(Finding(first, examples, wanted.tolist(), True))
    ):
        with suppress(OutOfBudget):
            return min(filter(None, (first, refined(effort))), key=cost, default=None)
    return first


def _idiomatic(test: Term, examples: Examples, wanted: Mask) -> Term:
    """`j > 0 and a[j - 1] > x` fits the other way round too, since `a[-1]` is a cell.

    And a remainder is tested for being 0, not for being no more than that.
    """

    def ordered(part: Term) -> Term:
        if parts := operands_of(part, "and", "or"):
            assert isinstance(part, Operation)
            return op(part.function, *sorted(parts, key=_cells_read))
        match part:
            case Operation(">" | "<=" as relation, (Operation("modulo") as rest, Constant(0))):
                return op("!=" if relation == ">" else "==", rest, ZERO)
        return part

    truths, defined = examples.truths(other := rewritten(test, ordered))
    return other if defined.all() and (truths == wanted).all() else test


def _cells_read(term: Term) -> int:
    return sum(bool(operands_of(part, "load_cell")) for part in subterms(term))


def widest_condition(
    examples: Examples, wanted: Mask, known: Sequence[Term], budget: Budget
) -> Term | None:
    """An atom that holds on no other row, and on more wanted rows than chance explains."""
    rows, evidence = _first_rows(wanted), Evidence(examples.runs)
    for _ in range(_ROUNDS):
        pairs = QUICK.tables[-1][0]
        table = Table(Bank(examples.take(rows), known, pairs // 8, budget), pairs, wanted[rows])
        pure = np.flatnonzero(~(table.bits & pack(~wanted[rows])).any(axis=1))
        if not len(pure):
            return None
        test = table.written(
            int(pure[np.argmax(count(table.bits[pure]) - 1.5 * table.doubts[pure])])
        )
        truths, defined = examples.truths(test)
        if not len(wrong := np.flatnonzero(~defined | (truths & ~wanted))):
            worth = evidence.favours(wanted & ~truths, wanted, BITS_PER_COST * (cost(test) + 2))
            return test if worth and examples.support(truths) >= LEAST_SUPPORT else None
        rows = np.concatenate([rows, some(wrong, _MORE_ROWS)])
    return None
