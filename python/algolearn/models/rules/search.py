"""Finds a formula of few comparisons that is true on just the wanted rows.

Sets of rows are bit strings. A formula is built from the outside in: a part that holds on no
unwanted row can stand before `or`, and leaves only the wanted rows that it misses; a part that
holds on every wanted row can stand before `and`. A part is one comparison, or two joined.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from algolearn.models.rules.formulas import Atom, Formula, comparable, join, negation
from algolearn.models.rules.terms import Constant, Mask, Term, evaluate
from algolearn.traces.columns import Features

Bits = NDArray[np.uint64]

# How many parts are tried at each level, by the number of comparisons that remain.
_BEAM = {2: 64, 3: 24, 4: 8}
_NARROW_BEAM = 3
# Parts of two comparisons are made of at most this many.
_PAIRED = 256
# Bounds one search, in which a level with k comparisons to go costs k * k.
_BUDGET = 2000


def pack(mask: Mask) -> Bits:
    padded = np.zeros(-(-len(mask) // 64) * 64, bool)
    padded[: len(mask)] = mask
    return np.packbits(padded).view(np.uint64)


def count(bits: Bits) -> NDArray[np.int64]:
    total: NDArray[np.int64] = np.bitwise_count(bits).sum(axis=-1, dtype=np.int64)
    return total


class Comparisons:
    """The comparisons of some pairs of terms, with the rows on which each holds.

    Those that no row tells apart are twins. The first stands for them all, so the order of the
    pairs is the order of preference.
    """

    def __init__(self, pairs: Sequence[tuple[Term, Term]], features: Features) -> None:
        values = {
            term: np.ascontiguousarray(evaluate(term, features)[0])
            for term in dict.fromkeys(term for pair in pairs for term in pair)
        }
        self._budget = 0
        every = pack(np.ones(len(features), bool))
        orders, equalities = [], []
        for left, right in pairs:
            x, y = comparable(values[left], values[right])
            less, more = pack(x < y), pack(x > y)
            orders.append((Atom(left, ">", right), more))
            # Of integers, x < 1 says nothing that x > 0 does not.
            if right != Constant(1) or x.dtype.kind == "f":
                orders.append((Atom(left, "<", right), less))
            equalities.append((Atom(left, "!=", right), less | more))
        self.twins: dict[bytes, list[Atom]] = {}
        # An order is the safer guess where an equality fits too: a loop that it ends does end.
        for atom, bits in orders + equalities:
            if bits.any() and (bits != every).any():
                self.twins.setdefault(bits.tobytes(), []).append(atom)
                self.twins.setdefault((every ^ bits).tobytes(), []).append(negation(atom))  # type: ignore[arg-type]
        self.atoms = [twins[0] for twins in self.twins.values()]
        self.bits = np.frombuffer(b"".join(self.twins), np.uint64).reshape(-1, len(every))

    def formulas(self, wanted: Mask, others: Mask, size: int) -> Iterator[Formula]:
        """Formulas of this many comparisons that hold on `wanted` and on none of `others`."""
        self._budget = _BUDGET
        return self._search(pack(wanted), pack(others), size)

    def twins_of(self, atom: Atom) -> list[Atom]:
        return next(twins for twins in self.twins.values() if atom in twins)

    def _search(self, wanted: Bits, others: Bits, size: int) -> Iterator[Formula]:
        self._budget -= size * size
        if self._budget < 0:
            return
        if size == 1:
            pure = self._avoiding(others)
            fitting = pure[~(wanted & ~self.bits[pure]).any(axis=1)]
            yield from (self.atoms[i] for i in fitting)
            return
        # By De Morgan's law, `and` is `or` with the two sets exchanged.
        for flipped, (cover, avoid) in enumerate([(wanted, others), (others, wanted)]):
            for part, bits, used in self._parts(cover, avoid, size):
                for rest in self._search(cover & ~bits, avoid, size - used):
                    formula = join("or", part, rest)
                    yield negation(formula) if flipped else formula

    def _avoiding(self, avoid: Bits) -> NDArray[np.int64]:
        """The comparisons that hold on none of these rows."""
        # A few well-filled words rule out nearly all.
        words = np.argsort(np.bitwise_count(avoid))[-4:]
        likely = np.flatnonzero(~(self.bits[:, words] & avoid[words]).any(axis=1))
        return likely[~(self.bits[likely] & avoid).any(axis=1)]

    def _parts(self, cover: Bits, avoid: Bits, size: int) -> Iterator[tuple[Formula, Bits, int]]:
        """Parts that hold on many rows of `cover` but not all, and on none of `avoid`."""
        beam, total = _BEAM.get(size, _NARROW_BEAM), count(cover)
        pure = self._avoiding(avoid)
        for i in pure[_widest(self.bits[pure] & cover, total, beam)]:
            yield self.atoms[i], self.bits[i], 1
        if size < 4:
            return
        gains = count(self.bits & cover)
        usable = np.setdiff1d(np.flatnonzero(gains * (size // 2) >= total), pure)
        purity = gains[usable] / total - count(self.bits[usable] & avoid) / count(avoid)
        usable = np.sort(usable[np.argsort(-purity, kind="stable")[:_PAIRED]])
        first, second = (usable[i] for i in np.triu_indices(len(usable), 1))
        for word in np.flatnonzero(avoid):
            clear = (self.bits[first, word] & self.bits[second, word] & avoid[word]) == 0
            first, second = first[clear], second[clear]
        both = self.bits[first] & self.bits[second]
        for k in _widest(both & cover, total, beam):
            yield join("and", self.atoms[first[k]], self.atoms[second[k]]), both[k], 2


def _widest(covered: Bits, total: NDArray[np.int64], beam: int) -> list[int]:
    """The positions of the largest sets, leaving out one that lies within another."""
    sizes = count(covered)
    left = np.argsort(-sizes, kind="stable")
    left = left[(sizes[left] > 0) & (sizes[left] < total)]
    chosen: list[int] = []
    while len(left) and len(chosen) < beam:
        chosen.append(left[0])
        left = left[(covered[left] & ~covered[left[0]]).any(axis=1)]
    return chosen
