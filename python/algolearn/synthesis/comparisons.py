"""The atoms that a search builds formulas from, each with the rows on which it holds.

Atoms that no row tells apart are twins. The one with the least doubt stands for them all.
"""

import numpy as np
from numpy.typing import NDArray

from algolearn.files.arrays import Features
from algolearn.ir.expressions import Compare, Not, Predicate, Term
from algolearn.rows import Indices
from algolearn.synthesis.evaluation import Mask, Values, comparable, compare, evaluate
from algolearn.synthesis.pairs import narrowed
from algolearn.synthesis.preferences import RELATION_DOUBTS, pair_doubts

# A set of rows, as a string of bits along the last axis.
Bits = NDArray[np.uint64]
Pairs = list[tuple[Term, Term]]

# The atoms of a pair: a relation, and whether it stands under a `not`, which only NaN calls for.
_FORMS = [
    *((relation, False) for relation in (">", "<", ">=", "<=", "!=", "==")),
    *((relation, True) for relation in (">", "<", ">=", "<=")),
]
_CELLS_AT_ONCE = 1 << 17


def pack(mask: Mask) -> Bits:
    rows = mask.shape[-1]
    padded = np.zeros((*mask.shape[:-1], -(-rows // 64) * 64), bool)
    padded[..., :rows] = mask
    return np.packbits(padded, axis=-1).view(np.uint64)


def count(bits: Bits) -> Indices:
    total: Indices = np.bitwise_count(bits).sum(axis=-1, dtype=np.int64)
    return total


class Comparisons:
    """The distinct sets of rows that comparisons of some pairs of terms pick out.

    The sets are numbered by their doubt, and then by the order of the pairs. `bits`, `doubts` and
    `pair_numbers` have an entry for each.
    """

    # A side that fails counts as 0, so each has a value on every row.
    undefined: Bits | None = None
    costs: Values | None = None

    def __init__(self, pairs: Pairs, features: Features) -> None:
        self.pairs, self._every = pairs, pack(np.ones(len(features), bool))
        terms = {term: k for k, term in enumerate(dict.fromkeys(t for p in pairs for t in p))}
        values = narrowed(np.array(comparable([evaluate(term, features)[0] for term in terms])))
        ends = np.array([[terms[term] for term in pair] for pair in pairs], np.int64)

        bits: Bits = np.zeros((len(pairs), len(_FORMS), len(self._every)), np.uint64)
        doubts = np.tile([RELATION_DOUBTS[relation] for relation, _ in _FORMS], (len(pairs), 1))
        step = max(_CELLS_AT_ONCE // len(features), 1)
        for start in range(0, len(pairs), step):
            part = slice(start, start + step)
            left, right = values[ends[part, 0]], values[ends[part, 1]]
            bits[part] = self._rows_of_forms(left, right)
            doubts[part] += pair_doubts(pairs[part], left, right)[:, None]
        bits, doubts = bits.reshape(-1, len(self._every)), doubts.ravel()

        # A candidate is a pair and a form, in one number.
        candidates = np.flatnonzero(bits.any(axis=1) & (bits != self._every).any(axis=1))
        twins: dict[bytes, list[int]] = {}
        for candidate in candidates[np.argsort(doubts[candidates], kind="stable")].tolist():
            twins.setdefault(bits[candidate].tobytes(), []).append(candidate)
        self._twins = list(twins.values())
        self._numbers = {rows: number for number, rows in enumerate(twins)}
        first = np.array([own[0] for own in self._twins], np.int64)
        self.bits: Bits = bits[first]
        self.doubts: Values = doubts[first]
        self.pair_numbers: Indices = first // len(_FORMS)

    def atom(self, number: int) -> Predicate:
        return self._atom(self._twins[number][0])

    def twins(self, number: int) -> list[Predicate]:
        return list(map(self._atom, self._twins[number]))

    def complement(self, number: int) -> int:
        return self._numbers[(self._every ^ self.bits[number]).tobytes()]

    def _atom(self, candidate: int) -> Predicate:
        pair, form = divmod(candidate, len(_FORMS))
        (left, right), (relation, negated) = self.pairs[pair], _FORMS[form]
        test = Compare(left, relation, right)
        return Not(test) if negated else test

    def _rows_of_forms(self, left: Values, right: Values) -> Bits:
        """For each pair and form, the rows where it holds, or none if it is needless."""
        more, less, equal = (pack(compare(left, relation, right)) for relation in (">", "<", "=="))
        orders = np.stack([more, less, more | equal, less | equal], axis=1)
        has_nan = ((more | less | equal) != self._every).any(axis=1)
        negated = (self._every ^ orders) * has_nan[:, None, None]
        equalities = np.stack([self._every ^ equal, equal], axis=1)
        return np.concatenate([orders, equalities, negated], axis=1)
