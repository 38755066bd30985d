"""The atoms of conditions: each compares two of a bank's terms, or tests one.

An atom is kept as bits, one for each row, and written as a term only when it is asked for. Its
doubt is its cost, with a little more or less for how likely a program is to have it.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from algolearn.ir.expressions import Constant, Term
from algolearn.rows import Indices
from algolearn.synthesis.comparisons import Bits, pack
from algolearn.synthesis.costs import LEAST_SUPPORT
from algolearn.synthesis.evaluation import Mask, Values
from algolearn.synthesis.search import Joined, Shape
from algolearn.synthesis.terms.bank import TermBank, TermBatch
from algolearn.synthesis.terms.building import NONE, ZERO, joined, negated, op
from algolearn.synthesis.terms.coincidence import threshold
from algolearn.synthesis.terms.encoding import FloatArray
from algolearn.synthesis.terms.pricing import cost

_COMPARISONS_AT_ONCE = 1 << 18
# Of atoms that cost the same, an order is likelier than an equality, and `<` than `<=`.
_RELATION_DOUBTS = {"<": 0.0, ">": 0.0, "==": 0.1}
_THRESHOLD_COST = 4
RELATION_TESTS = {"<": np.less, ">": np.greater, "==": np.equal}


class AtomTable:
    """The distinct atoms over a bank. Atom 2k + 1 is the opposite of atom 2k."""

    def __init__(self, bank: TermBank, pairs: int, wanted: Mask) -> None:
        self._bank = bank
        self._every = pack(np.ones(bank.rows, bool))
        self._parts: list[tuple[Bits, Bits, Values]] = []
        self._builders: list[Callable[[int], Term]] = []
        levels = list(bank.levels())
        numbers = TermBatch.joined([level.numbers for level in levels])
        objects = TermBatch.joined([level.objects for level in levels])
        numbers = numbers[np.argsort(_ranks(numbers), kind="stable")]
        truths = TermBatch.joined([level.truths for level in levels])[: pairs // 10]
        self._tests(
            TermBatch.joined([truths, numbers[: pairs // 4]]),
            objects[~objects.constant][: pairs // 50],
        )
        if len(truths):
            self._compare(truths[:40], truths[:40], ["=="])
        self._comparisons(numbers, pairs)
        self._on_objects(numbers[: pairs // 20], objects[: pairs // 50])
        self._thresholds(numbers[: pairs // 50], wanted)
        self._remainders(numbers[: pairs // 50], wanted)
        self._keep_distinct()

    def _keep_distinct(self) -> None:
        """Of the atoms that split the rows alike, the least doubtful stays."""
        holds, defined, doubts = map(np.concatenate, zip(*self._parts, strict=True))
        self._starts = np.cumsum([0, *(len(part[2]) for part in self._parts)])
        holds &= defined
        fails = defined & ~holds
        width = len(self._every)
        self._bank.budget.spend(len(holds) * (200 + 20 * width))
        weights = np.random.default_rng(0).integers(2**63, size=(2, width), dtype=np.uint64)
        # An atom and its opposite get the same key.
        keys = np.minimum(
            hashed(holds, weights[0]) + hashed(fails, weights[1]),
            hashed(fails, weights[0]) + hashed(holds, weights[1]),
        )
        order = np.argsort(doubts, kind="stable")
        order = order[holds[order].any(axis=1) & fails[order].any(axis=1)]
        _, firsts = np.unique(keys[order], return_index=True)
        self._kept = order[np.sort(firsts)]
        both = np.stack([holds[self._kept], fails[self._kept]], 1)
        self.bits: Bits = both.reshape(-1, width)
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
        return negated(atom, total_order=True) if shape % 2 else atom

    def _add(
        self, holds: Bits, defined: Bits, doubts: Values, build: Callable[[int], Term]
    ) -> None:
        self._parts.append((holds, defined, doubts.astype(np.float64)))
        self._builders.append(build)

    def _tests(self, numbers: TermBatch, objects: TermBatch) -> None:
        """A truth value stands alone, and so does a container, for whether it has items."""
        term = self._bank.term
        values = numbers.values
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

    def _comparisons(self, numbers: TermBatch, pairs: int) -> None:
        ranks = _ranks(numbers)
        groups = [numbers[ranks == rank] for rank in np.unique(ranks)]
        blocks = [(x, y) for k, x in enumerate(groups) for y in groups[: k + 1]]
        for left, right in sorted(blocks, key=lambda x: _ranks(x[0])[0] + _ranks(x[1])[0]):
            left = left[: max(pairs // len(right), 0)]
            pairs -= len(left) * len(right)
            if len(left):
                self._compare(left, right, ("<", ">", "=="))

    def _compare(self, left: TermBatch, right: TermBatch, relations: Sequence[str]) -> None:
        self._bank.budget.spend(len(left) * len(right) * (self._bank.rows * 3 + 60) + 100_000)
        width = len(self._every)
        step = max(_COMPARISONS_AT_ONCE // right.values.size, 1)
        defined = (_defined(left.values)[:, None] & _defined(right.values)).reshape(-1, width)
        costs = np.add.outer(_operand_prices(left), _operand_prices(right)).ravel()
        for relation in relations:
            test = RELATION_TESTS[relation]
            chunks = (
                left.values[start : start + step, None] for start in range(0, len(left), step)
            )
            holds = np.concatenate([pack(test(x, right.values)) for x in chunks]).reshape(-1, width)

            def build(k: int, relation: str = relation) -> Term:
                x = self._bank.term(left.ids[k // len(right)])
                y = self._bank.term(right.ids[k % len(right)])
                if NONE in (x, y):
                    return op("identical", x if y == NONE else y, NONE)
                return op(relation, x, y)

            self._add(holds, defined, costs + _RELATION_DOUBTS[relation], build)

    def _on_objects(self, numbers: TermBatch, objects: TermBatch) -> None:
        if not len(objects):
            return
        encoding, term = self._bank.encoding, self._bank.term
        labels = objects[(encoding.measure(_is_category, objects.values) == 1).any(axis=1)]
        if len(labels):
            self._compare(labels, labels[:60], ["=="])
        items = TermBatch.joined([numbers, labels])
        cheap = objects[(objects.costs <= 2) & ~objects.constant][:12]
        for k, (number, price, codes) in enumerate(
            zip(cheap.ids, cheap.costs, cheap.values, strict=True)
        ):
            self._bank.budget.spend(30 * items.values.size + 15_000 * self._bank.rows)
            inside = encoding.look_up(codes, items.values, membership=True)

            def member(k: int, container: int = number) -> Term:
                return op("is_member", term(items.ids[k]), term(container))

            self._add(pack(inside == 1), _defined(inside), _prices(items) + price + 1, member)
            containers = encoding.decode(codes)
            others = cheap[:k]
            equal = [
                [x == y for x, y in zip(containers, encoding.decode(row), strict=True)]
                for row in others.values
            ]

            def alike(k: int, container: int = number, others: TermBatch = others) -> Term:
                return op("==", term(others.ids[k]), term(container))

            if equal:
                defined = _defined(others.values) & _defined(codes)
                self._add(pack(np.array(equal)), defined, others.costs + price + 0.1, alike)

    def _thresholds(self, numbers: TermBatch, wanted: Mask) -> None:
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
                    low: FloatArray = limit,
                    high: FloatArray = nearest,
                    relation: str = relation,
                ) -> Term:
                    return threshold(self._bank.term(numbers.ids[k]), relation, low[k], high[k])

                defined = _defined(values)
                defined[~(np.isfinite(limit) & np.isfinite(nearest))] = 0
                self._add(pack(beyond), defined, _prices(numbers) + _THRESHOLD_COST, build)
            middle = np.sort(numbers.values[:, side], axis=1)[:, side.sum() // 2]
            whole = np.isfinite(middle) & (middle == np.floor(middle))

            def equals(k: int, middle: FloatArray = middle) -> Term:
                return op("==", self._bank.term(numbers.ids[k]), Constant(int(middle[k])))

            defined = _defined(numbers.values)
            defined[~whole] = 0
            self._add(
                pack(numbers.values == middle[:, None]),
                defined,
                _prices(numbers) + _THRESHOLD_COST - 0.5,
                equals,
            )

    def _remainders(self, numbers: TermBatch, wanted: Mask) -> None:
        """`x % m == r`, where `m` divides all the differences among one kind of row."""
        numbers = numbers[numbers.plain]
        whole = (numbers.values == np.floor(numbers.values)) & (np.abs(numbers.values) < 2**53)
        numbers = numbers[whole.all(axis=1)]
        values = numbers.values.astype(np.int64)
        for side in filter(np.any, (wanted, ~wanted)):
            own = np.sort(values[:, side], axis=1)
            moduli = np.gcd.reduce(np.diff(own), axis=1)
            rests = own[:, 0] % np.maximum(moduli, 1)
            # Any two numbers are congruent modulo their difference, but seldom both to 0.
            needed = np.where(rests == 0, 1, LEAST_SUPPORT)
            telling = (moduli > 2) & (np.count_nonzero(np.diff(own), axis=1) >= needed)
            terms, moduli, rests = numbers[telling], moduli[telling], rests[telling]
            atoms = [
                op("==", op("modulo", self._bank.term(x), Constant(m)), Constant(r))
                for x, m, r in zip(terms.ids, moduli.tolist(), rests.tolist(), strict=True)
            ]
            if atoms:
                holds = values[telling] % moduli[:, None] == rests[:, None]
                doubts = np.array(list(map(cost, atoms))) + _RELATION_DOUBTS["=="]
                self._add(pack(holds), _defined(terms.values), doubts, atoms.__getitem__)


def _is_category(value: object) -> bool:
    return value is None or isinstance(value, str | tuple)


def _prices(terms: TermBatch) -> Values:
    """A term that the program uses elsewhere is likelier, but not as likely as a short one."""
    return terms.costs + terms.surcharges / 2


def _operand_prices(terms: TermBatch) -> Values:
    """A constant other than 0 costs a little more: `i >= 0` reads better than `i > -1`."""
    return _prices(terms) + np.where(terms.constant & (terms.values[:, 0] != 0), 0.05, 0)


def _ranks(terms: TermBatch) -> Indices:
    """Programs compare cells far more often than other terms of that cost."""
    return np.asarray(np.where(terms.plain & (terms.costs > 2), terms.costs - 1, terms.costs))


def _defined(values: FloatArray) -> Bits:
    return pack(~np.isnan(values))


def hashed(bits: Bits, weights: Bits) -> Bits:
    mixed = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray((mixed ^ (mixed >> np.uint64(29))) @ (weights | np.uint64(1)))
