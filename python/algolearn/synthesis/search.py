"""Finds a formula of few comparisons that is true on just the wanted rows.

A formula is built from the outside in: a part that holds on no unwanted row can stand before `or`,
and leaves only the wanted rows that it misses; a part that holds on every wanted row can stand
before `and`. A part is one comparison, or two joined.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from algolearn.ir.expressions import And, Or, Predicate
from algolearn.synthesis.comparisons import Bits, Comparisons, count, pack
from algolearn.synthesis.evaluation import Mask
from algolearn.synthesis.formulas import Connective, join, map_atoms
from algolearn.traces.columns import Indices

# How many parts are tried at each level, by the number of comparisons that remain.
_BEAM = {2: 64, 3: 24, 4: 8}
_NARROW_BEAM = 3
# Parts of two comparisons are made of at most this many.
_PAIRED = 256
# Bounds one search, in which a level with k comparisons to go costs k * k.
_BUDGET = 2000
# So many formulas that fit are weighed against each other.
_MOST_FORMULAS = 64


class _Found(NamedTuple):
    """A formula, and the numbers of its atoms."""

    formula: Predicate
    numbers: tuple[int, ...]


def fitting_formulas(
    comparisons: Comparisons, wanted: Mask, others: Mask, size: int
) -> Iterator[Predicate]:
    """Formulas of this many comparisons that hold on `wanted` and on none of `others`.

    The least doubtful comes first, then what twins of its atoms make of it, and then the rest.
    """
    search = _Search(comparisons).formulas(pack(wanted), pack(others), size, flipped=False)
    distinct: dict[frozenset[int], _Found] = {}
    for found in islice(search, _MOST_FORMULAS):
        distinct.setdefault(frozenset(found.numbers), found)
    if not distinct:
        return
    best, *rest = sorted(
        distinct.values(),
        key=lambda found: (comparisons.doubts[list(found.numbers)].sum(), sum(found.numbers)),
    )
    yield best.formula
    for number in best.numbers:
        own, *twins = comparisons.twins(number)
        yield from (map_atoms(best.formula, _replacing(own, twin)) for twin in twins)
    yield from (found.formula for found in rest)


def _replacing(old: Predicate, new: Predicate) -> Callable[[Predicate], Predicate]:
    return lambda atom: new if atom == old else atom


class _Search:
    def __init__(self, comparisons: Comparisons) -> None:
        self._comparisons, self._bits, self._budget = comparisons, comparisons.bits, _BUDGET
        self._pure: dict[bytes, Indices] = {}

    def formulas(self, wanted: Bits, others: Bits, size: int, flipped: bool) -> Iterator[_Found]:
        """If `flipped`, each formula is given as its negation."""
        self._budget -= size * size
        if self._budget < 0:
            return
        if size == 1:
            pure = self._avoiding(others)
            fitting = pure[~(wanted & ~self._bits[pure]).any(axis=1)]
            yield from (self._part((number,), flipped) for number in fitting.tolist())
            return
        # By De Morgan's law, `and` is `or` with the two sets exchanged.
        for cover, avoid, flip in ((wanted, others, flipped), (others, wanted, not flipped)):
            for numbers, bits in self._parts(cover, avoid, size):
                for rest in self.formulas(cover & ~bits, avoid, size - len(numbers), flip):
                    part = self._part(numbers, flip)
                    formula = join(And if flip else Or, part.formula, rest.formula)
                    yield _Found(formula, part.numbers + rest.numbers)

    def _part(self, numbers: tuple[int, ...], flipped: bool) -> _Found:
        """The conjunction of these atoms, or its negation."""
        connective: Connective = Or if flipped else And
        numbers = tuple(map(self._comparisons.complement, numbers)) if flipped else numbers
        return _Found(join(connective, *map(self._comparisons.atom, numbers)), numbers)

    def _avoiding(self, avoid: Bits) -> Indices:
        """The comparisons that hold on none of these rows."""
        if (key := avoid.tobytes()) not in self._pure:
            # The best-filled word rules out nearly all.
            word = np.bitwise_count(avoid).argmax()
            likely = np.flatnonzero((self._bits[:, word] & avoid[word]) == 0)
            self._pure[key] = likely[~(self._bits[likely] & avoid).any(axis=1)]
        return self._pure[key]

    def _parts(self, cover: Bits, avoid: Bits, size: int) -> Iterator[tuple[tuple[int, ...], Bits]]:
        """Conjunctions that hold on many rows of `cover` but not all, and on none of `avoid`."""
        bits, beam, total = self._bits, _BEAM.get(size, _NARROW_BEAM), count(cover)
        pure = self._avoiding(avoid)
        for number in pure[_widest(bits[pure] & cover, total, beam)].tolist():
            yield (number,), bits[number]
        if size < 4:
            return
        gains = count(bits & cover)
        usable = np.setdiff1d(np.flatnonzero(gains * (size // 2) >= total), pure)
        purity = gains[usable] / total - count(bits[usable] & avoid) / count(avoid)
        usable = np.sort(usable[np.argsort(-purity, kind="stable")[:_PAIRED]])
        first, second = (usable[i] for i in np.triu_indices(len(usable), 1))
        for word in np.flatnonzero(avoid):
            clear = (bits[first, word] & bits[second, word] & avoid[word]) == 0
            first, second = first[clear], second[clear]
        both = bits[first] & bits[second]
        for k in _widest(both & cover, total, beam):
            yield (int(first[k]), int(second[k])), both[k]


def _widest(covered: Bits, total: Indices, beam: int) -> list[int]:
    """The positions of the largest sets, leaving out one that lies within another."""
    sizes = count(covered)
    left = np.argsort(-sizes, kind="stable")
    left = left[(sizes[left] > 0) & (sizes[left] < total)]
    chosen: list[int] = []
    while len(left) and len(chosen) < beam:
        chosen.append(left[0])
        left = left[(covered[left] & ~covered[left[0]]).any(axis=1)]
    return chosen
