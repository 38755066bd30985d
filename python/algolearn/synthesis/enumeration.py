"""Enumerates terms from the simplest up, to explain a branch.

Terms are tried on a few rows. A term that then fails on the whole table adds the rows where it
does, and the search starts again.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

import numpy as np

from algolearn.files.arrays import Features
from algolearn.ir.expressions import Compare
from algolearn.ir.library import RELATIONS
from algolearn.rows import Indices
from algolearn.synthesis.evaluation import Mask, evaluate, truth
from algolearn.synthesis.grammar import CONSTANTS, MOST_TERMS, Bank, TermBatch

_ROWS, _ROUNDS, _TRIES = 12, 24, 12

Found = TypeVar("Found")


def _refine(
    rows: Indices, propose: Callable[[Indices], Iterator[Found]], wrong: Callable[[Found], Mask]
) -> Found | None:
    """The first proposal that is wrong on no row."""
    for _ in range(_ROUNDS):
        examples = []
        for candidate in islice(propose(rows), _TRIES):
            failures = np.flatnonzero(wrong(candidate))
            if not len(failures):
                return candidate
            examples.append(failures[len(failures) // 2])
        if not len(new := np.setdiff1d(examples, rows)):
            return None
        rows = np.concatenate([rows, new])
    return None


def _some(rows: Indices, number: int) -> Indices:
    return np.random.default_rng(0).permutation(rows)[:number]


def find_atom(
    features: Features, columns: Sequence[int], wanted: Mask, size: int
) -> Compare | None:
    """A comparison with this many operations in all that holds on just the wanted rows."""

    def propose(rows: Indices) -> Iterator[Compare]:
        return separating_atoms(features[rows], columns, wanted[rows], size)

    rows = [_some(np.flatnonzero(side), _ROWS) for side in (wanted, ~wanted)]
    return _refine(np.concatenate(rows), propose, lambda atom: misses(atom, features, wanted))


def misses(atom: Compare, features: Features, wanted: Mask) -> Mask:
    """The rows on which the comparison is not as wanted, or has no value."""
    valid = evaluate(atom.left, features)[1] & evaluate(atom.right, features)[1]
    return np.where(valid, truth(atom, features) != wanted, True)


def separating_atoms(
    features: Features, columns: Sequence[int], wanted: Mask, size: int
) -> Iterator[Compare]:
    """Comparisons with this many operations that hold on just the wanted of these few rows."""
    bank = Bank(features, columns, (0, *CONSTANTS))
    for right_size in range(size // 2 + 1):
        right = bank.level(right_size)
        for batch in bank.batches(size - right_size):
            if len(batch.values) * len(right.values) <= MOST_TERMS:
                yield from _separating(batch, right, wanted)


def _separating(left: TermBatch, right: TermBatch, wanted: Mask) -> Iterator[Compare]:
    found = []
    # An equality reads best where it fits: n % 2 == 0, not n % 2 < 1.
    for rank, relation in enumerate(("==", "!=", "<=", "<", ">=", ">")):
        test = RELATIONS[relation]
        i, j = np.nonzero(
            (test(left.values[:, :1], right.values[:, 0]) == wanted[0])
            & (test(left.values[:, -1:], right.values[:, -1]) == wanted[-1])
        )
        for row in reversed(range(len(wanted))):
            agree = test(left.values[i, row], right.values[j, row]) == wanted[row]
            i, j = i[agree], j[agree]
        found += [(a, b, rank, relation) for a, b in zip(i[:_TRIES], j[:_TRIES], strict=True)]
    for a, b, _, relation in sorted(found):
        yield Compare(left.term(a), relation, right.term(b))
