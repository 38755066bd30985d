"""Enumerates terms from the simplest up, to explain a column of values or a branch.

Terms are tried on a few rows, and only one of those that agree there is built upon. A term that
then fails on the whole table adds the rows where it does, and the search starts again.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from algolearn.ir.library import RELATIONS
from algolearn.models.rules.formulas import Atom, holds
from algolearn.models.rules.terms import (
    OPERATIONS,
    Constant,
    Feature,
    Mask,
    Operation,
    Term,
    Values,
    evaluate,
    operate,
)
from algolearn.traces.columns import Features, Indices

CONSTANTS = (1, 2, 3, 10)
# The most terms of one size that are worked out.
_MOST_TERMS = 6_000_000
_BLOCK = 20_000
_ROWS, _ROUNDS, _TRIES = 12, 24, 12
# A free constant can fit any one row, so it needs several.
_ROWS_FOR_A_CONSTANT = 3

Found = TypeVar("Found")


@dataclass(frozen=True)
class Block:
    """The values of some terms on the chosen rows, and a way to build each term."""

    values: Values
    term: Callable[[Any], Term]


class Bank:
    """Terms over some integer columns, by their number of operations."""

    def __init__(
        self, features: Features, columns: Sequence[int], constants: Sequence[int]
    ) -> None:
        leaves: list[Term] = [*map(Feature, columns), *map(Constant, dict.fromkeys(constants))]
        values = [evaluate(leaf, features)[0].astype(np.int64) for leaf in leaves]
        self._levels = [Block(np.array(values), leaves.__getitem__)]
        self._weights = np.random.default_rng(0).integers(0, 2**62, len(features)) * 2 + 1

    def level(self, size: int) -> Block:
        """One term for each row of values that no smaller term gives."""
        while len(self._levels) <= size:
            blocks = [*self._levels, *self.blocks(len(self._levels))]
            values = np.concatenate([block.values for block in blocks])
            starts = np.cumsum([0, *(len(block.values) for block in blocks)])
            kept = np.sort(np.unique(values @ self._weights, return_index=True)[1])
            kept = kept[kept >= starts[len(self._levels)]]
            self._levels.append(Block(values[kept], _picker(blocks, starts, kept)))
        return self._levels[size]

    def blocks(self, size: int) -> Iterator[Block]:
        """The terms of this size that have a value on every row, a bounded number at a time."""
        if size < len(self._levels):
            yield self._levels[size]
            return
        work = 0
        for left_size in reversed(range(size)):
            left, right = self.level(left_size), self.level(size - 1 - left_size)
            pairs = len(left.values) * len(right.values)
            for symbol in OPERATIONS:
                if symbol in "+*" and 2 * left_size < size - 1:
                    continue
                if (work := work + pairs) > (_MOST_TERMS if size > 2 else _MOST_TERMS // 10):
                    return
                for start in range(0, pairs, _BLOCK):
                    i, j = np.divmod(
                        np.arange(start, min(start + _BLOCK, pairs)), len(right.values)
                    )
                    values, valid = operate(symbol, left.values[i], right.values[j])
                    kept = valid.all(axis=1)
                    yield Block(values[kept], _builder(symbol, left, i[kept], right, j[kept]))


def _builder(
    symbol: str, left: Block, i: Indices, right: Block, j: Indices
) -> Callable[[int], Term]:
    def build(k: int) -> Term:
        x, y = left.term(i[k]), right.term(j[k])
        # As people write it: 3 * n.
        return Operation(symbol, *((y, x) if symbol == "*" and isinstance(y, Constant) else (x, y)))

    return build


def _picker(blocks: list[Block], starts: Indices, kept: Indices) -> Callable[[int], Term]:
    def pick(k: int) -> Term:
        block = int(np.searchsorted(starts, kept[k], side="right")) - 1
        return blocks[block].term(kept[k] - starts[block])

    return pick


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


def find_term(
    features: Features, columns: Sequence[int], target: Values, most: int = 3
) -> Term | None:
    """The simplest term of up to `most` operations that equals `target` on these distinct rows.

    Its last operation may take any constant, and so may both of a * x + b.
    """
    free = len(target) >= _ROWS_FOR_A_CONSTANT

    def propose(rows: Indices) -> Iterator[Term]:
        bank, wanted = Bank(features[rows], columns, CONSTANTS), target[rows]
        for size in range(most + 1):
            for block in bank.blocks(size):
                yield from map(block.term, np.flatnonzero((block.values == wanted).all(axis=1)))
            if size == 0 and (wanted == wanted[0]).all():
                yield Constant(int(wanted[0]))
            if size > 0 and free:
                yield from _with_free_constant(bank.level(size - 1), wanted)
            if size == 2 and len(target) > _ROWS_FOR_A_CONSTANT:
                yield from _affine(bank.level(0), wanted)

    def wrong(term: Term) -> Mask:
        values, valid = evaluate(term, features)
        return np.where(valid, values != target, True)

    return _refine(_some(np.arange(len(target)), _ROWS), propose, wrong)


def _with_free_constant(block: Block, wanted: Values) -> Iterator[Term]:
    """t + c, t * c, t // c, t % c and c - t, with c solved from the rows."""
    values, row = block.values, np.argmax(np.abs(wanted))
    with np.errstate(all="ignore"):
        solved = {
            "+": wanted[row] - values[:, row],
            "*": wanted[row] // values[:, row],
            "//": values[:, row] // wanted[row],
            "%": np.gcd.reduce(values - wanted, axis=1),
            "-": wanted[row] + values[:, row],
        }
    for symbol, constants in solved.items():
        sides = (values, constants[:, None])
        result, valid = operate(symbol, *(sides[::-1] if symbol == "-" else sides))
        for k in np.flatnonzero((valid & (result == wanted)).all(axis=1)):
            term, constant = block.term(k), int(constants[k])
            if symbol == "+":
                yield _plus(term, constant)
            elif symbol in "*-":
                yield Operation(symbol, Constant(constant), term)
            else:
                yield Operation(symbol, term, Constant(constant))


def _affine(block: Block, wanted: Values) -> Iterator[Term]:
    """a * t + b, with both solved from the rows."""
    for k, values in enumerate(block.values):
        low, high = np.argmin(values), np.argmax(values)
        if values[low] < values[high]:
            slope = (int(wanted[high]) - int(wanted[low])) // (int(values[high]) - int(values[low]))
            offset = int(wanted[low]) - slope * int(values[low])
            fits = np.array_equal(slope * values.astype(object) + offset, wanted)
            if fits and max(abs(slope), abs(offset)) < 2**63:
                yield _plus(Operation("*", Constant(slope), block.term(k)), offset)


def _plus(term: Term, constant: int) -> Term:
    return Operation("-" if constant < 0 else "+", term, Constant(abs(constant)))


def find_atom(features: Features, columns: Sequence[int], wanted: Mask, size: int) -> Atom | None:
    """A comparison with this many operations in all that holds on just the wanted rows."""

    def propose(rows: Indices) -> Iterator[Atom]:
        return separating_atoms(features[rows], columns, wanted[rows], size)

    rows = [_some(np.flatnonzero(side), _ROWS) for side in (wanted, ~wanted)]
    return _refine(np.concatenate(rows), propose, lambda atom: misses(atom, features, wanted))


def misses(atom: Atom, features: Features, wanted: Mask) -> Mask:
    """The rows on which the comparison is not as wanted, or has no value."""
    valid = evaluate(atom.left, features)[1] & evaluate(atom.right, features)[1]
    return np.where(valid, holds(atom, features) != wanted, True)


def separating_atoms(
    features: Features, columns: Sequence[int], wanted: Mask, size: int
) -> Iterator[Atom]:
    """Comparisons with this many operations that hold on just the wanted of these few rows."""
    bank = Bank(features, columns, (0, *CONSTANTS))
    for right_size in range(size // 2 + 1):
        right = bank.level(right_size)
        for block in bank.blocks(size - right_size):
            if len(block.values) * len(right.values) <= _MOST_TERMS:
                yield from _separating(block, right, wanted)


def _separating(left: Block, right: Block, truth: Mask) -> Iterator[Atom]:
    found = []
    # An equality reads best where it fits: n % 2 == 0, not n % 2 < 1.
    for rank, relation in enumerate(("==", "!=", "<=", "<", ">=", ">")):
        test = RELATIONS[relation]
        i, j = np.nonzero(
            (test(left.values[:, :1], right.values[:, 0]) == truth[0])
            & (test(left.values[:, -1:], right.values[:, -1]) == truth[-1])
        )
        for row in reversed(range(len(truth))):
            agree = test(left.values[i, row], right.values[j, row]) == truth[row]
            i, j = i[agree], j[agree]
        found += [(a, b, rank, relation) for a, b in zip(i[:_TRIES], j[:_TRIES], strict=True)]
    for a, b, _, relation in sorted(found):
        yield Atom(left.term(a), relation, right.term(b))
