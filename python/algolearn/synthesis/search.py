"""Finds a formula of few comparisons that is true on just the wanted rows.

A formula is built from the outside in: a part that holds on no unwanted row can stand before `or`,
and leaves only the wanted rows that it misses; a part that holds on every wanted row can stand
before `and`. A part is one comparison, or two joined.

A comparison may have no value on some rows, as `a[i] > 0` has none past the end of `a`. It is used
only where the parts before it have decided those rows, which is how guards come about.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np

from algolearn.ir.expressions import And, Or, Predicate
from algolearn.rows import Indices
from algolearn.synthesis.comparisons import Bits, Comparisons, count, pack
from algolearn.synthesis.evaluation import Mask, Values
from algolearn.synthesis.formulas import join, map_atoms

# How many parts are tried at each level, by the number of comparisons that remain.
_BEAM = {2: 64, 3: 24, 4: 8}
_NARROW_BEAM = 3
# Parts of two comparisons are made of at most this many.
_PAIRED = 256
# Bounds one search, in which a level with k comparisons to go costs k * k.
_BUDGET = 2000
# So many formulas that fit are weighed against each other.
_MOST_FORMULAS = 64


class Atoms(Protocol):
    """Numbered comparisons, with the rows where each holds and those where it has no value."""

    bits: Bits
    undefined: Bits | None
    doubts: Values
    # Where atoms differ in length, a short one is worth trying before a longer that covers more.
    costs: Values | None

    def complement(self, number: int) -> int: ...


class Joined(NamedTuple):
    """The `and` or the `or` of two shapes."""

    conjunction: bool
    first: "Shape"
    second: "Shape"


# A formula in which each atom is its number.
Shape = int | Joined


def numbers_of(shape: Shape) -> tuple[int, ...]:
    if isinstance(shape, Joined):
        return numbers_of(shape.first) + numbers_of(shape.second)
    return (shape,)


def fitting_shapes(atoms: Atoms, wanted: Mask, others: Mask, size: int) -> list[Shape]:
    """Formulas of this many atoms that hold on `wanted` and on none of `others`, by their doubt."""
    search = _Search(atoms).formulas(pack(wanted), pack(others), size, flipped=False)
    distinct: dict[frozenset[int], Shape] = {}
    for shape in islice(search, _MOST_FORMULAS):
        distinct.setdefault(frozenset(numbers_of(shape)), shape)

    def doubt(shape: Shape) -> tuple[float, int]:
        numbers = list(numbers_of(shape))
        return atoms.doubts[numbers].sum(), sum(numbers)

    return sorted(distinct.values(), key=doubt)


def fitting_formulas(
    comparisons: Comparisons, wanted: Mask, others: Mask, size: int
) -> Iterator[Predicate]:
    """The least doubtful formula, then what twins of its atoms make of it, and then the rest."""

    def written(shape: Shape) -> Predicate:
        if isinstance(shape, Joined):
            connective = And if shape.conjunction else Or
            return join(connective, written(shape.first), written(shape.second))
        return comparisons.atom(shape)

    if not (shapes := fitting_shapes(comparisons, wanted, others, size)):
        return
    yield (best := written(shapes[0]))
    for number in numbers_of(shapes[0]):
        own, *twins = comparisons.twins(number)
        yield from (map_atoms(best, _replacing(own, twin)) for twin in twins)
    yield from map(written, shapes[1:])


def _replacing(old: Predicate, new: Predicate) -> Callable[[Predicate], Predicate]:
    return lambda atom: new if atom == old else atom


class _Search:
    def __init__(self, atoms: Atoms) -> None:
        self._atoms, self._bits, self._budget = atoms, atoms.bits, _BUDGET
        self._pure: dict[bytes, Indices] = {}

    def formulas(self, wanted: Bits, others: Bits, size: int, flipped: bool) -> Iterator[Shape]:
        """If `flipped`, each formula is given as its negation."""
        self._budget -= size * size
        if self._budget < 0:
            return
        if size == 1:
            pure = self._avoiding(others)
            word = np.bitwise_count(wanted).argmax()
            pure = pure[(wanted[word] & ~self._bits[pure, word]) == 0]
            fitting = pure[~(wanted & ~self._bits[pure]).any(axis=1)]
            yield from (self._part((number,), flipped) for number in fitting.tolist())
            return
        # By De Morgan's law, `and` is `or` with the two sets exchanged.
        for cover, avoid, flip in ((wanted, others, flipped), (others, wanted, not flipped)):
            for numbers, bits in self._parts(cover, avoid, size):
                for rest in self.formulas(cover & ~bits, avoid, size - len(numbers), flip):
                    yield Joined(flip, self._part(numbers, flip), rest)

    def _part(self, numbers: tuple[int, ...], flipped: bool) -> Shape:
        """The conjunction of one or two atoms, or its negation."""
        numbers = tuple(map(self._atoms.complement, numbers)) if flipped else numbers
        return Joined(not flipped, *numbers) if len(numbers) > 1 else numbers[0]

    def _costs(self, numbers: Indices) -> Values:
        return np.ones(len(numbers)) if self._atoms.costs is None else self._atoms.costs[numbers]

    def _defined(self, numbers: Indices, rows: Bits) -> Mask:
        """Which of these atoms have a value on all those rows."""
        if self._atoms.undefined is None:
            return np.ones(len(numbers), bool)
        return np.asarray(~(self._atoms.undefined[numbers] & rows).any(axis=1))

    def _avoiding(self, avoid: Bits) -> Indices:
        """The comparisons that are false on all these rows."""
        if (key := avoid.tobytes()) not in self._pure:
            # The best-filled word rules out nearly all.
            word = np.bitwise_count(avoid).argmax()
            likely = np.flatnonzero((self._bits[:, word] & avoid[word]) == 0)
            pure = likely[~(self._bits[likely] & avoid).any(axis=1)]
            self._pure[key] = pure[self._defined(pure, avoid)]
        return self._pure[key]

    def _parts(self, cover: Bits, avoid: Bits, size: int) -> Iterator[tuple[tuple[int, ...], Bits]]:
        """Conjunctions that hold on many rows of `cover` but not all, and on none of `avoid`."""
        bits, beam, total = self._bits, _BEAM.get(size, _NARROW_BEAM), count(cover)
        pure = self._avoiding(avoid)
        pure = pure[self._defined(pure, cover)]
        for number in pure[_widest(bits[pure] & cover, total, beam, self._costs(pure))].tolist():
            yield (number,), bits[number]
        if size < 4:
            return
        gains = count(bits & cover)
        usable = np.setdiff1d(np.flatnonzero(gains * (size // 2) >= total), pure)
        usable = usable[self._defined(usable, cover | avoid)]
        purity = gains[usable] / total - count(bits[usable] & avoid) / count(avoid)
        purity -= self._costs(usable) / 10
        usable = np.sort(usable[np.argsort(-purity, kind="stable")[:_PAIRED]])
        first, second = (usable[i] for i in np.triu_indices(len(usable), 1))
        for word in np.flatnonzero(avoid):
            clear = (bits[first, word] & bits[second, word] & avoid[word]) == 0
            first, second = first[clear], second[clear]
        both = bits[first] & bits[second]
        for k in _widest(both & cover, total, beam, self._costs(first) + self._costs(second)):
            yield (int(first[k]), int(second[k])), both[k]


def _widest(covered: Bits, total: Indices, beam: int, costs: Values) -> list[int]:
    """The positions of the sets that are largest for their cost.

    One that lies within another is left out, unless it costs less.
    """
    sizes = count(covered)
    left = np.flatnonzero((sizes > 0) & (sizes < total))
    left = left[np.argsort(-sizes[left] / costs[left] ** 2, kind="stable")]
    chosen: list[int] = []
    while len(left) and len(chosen) < beam:
        chosen.append(best := left[0])
        left = left[(covered[left] & ~covered[best]).any(axis=1) | (costs[left] < costs[best])]
    return chosen
