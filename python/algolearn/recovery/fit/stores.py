"""Explains how a container changed by stores into its cells or slices.

Writing an equal value shows nothing. So a position is fitted to the rows where a cell changed, and
the value to all rows. Where several cells change, positions are chosen one after another until all
are covered.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.recovery.statements import Assignment, Statement
from algolearn.synthesis.terms.building import MINUS_ONE, NONE, cell, op, operands_of, plus, sliced
from algolearn.synthesis.terms.evidence import FittedTerm
from algolearn.synthesis.terms.examples import Examples, among, at_rows
from algolearn.synthesis.terms.pricing import cost
from algolearn.synthesis.terms.solver import Solver
from algolearn.synthesis.terms.values import same

_MOST_STORES = 4
_POSITIONS_TRIED = 3
# So many rows that change a single cell show a store, and not a new list that is much like the old.
_ROWS_OF_A_STORE = 20
ABSENT = object()
Edit = list[Statement]
# The keys that lead from a container to a cell, from the outside in.
_KeyPath = tuple[Any, ...]


def changed_keys(old: Any, new: Any) -> list[Any]:
    """Of two dicts, or two sequences of one length."""
    if isinstance(old, dict):
        return [key for key, x in new.items() if not same(old.get(key, ABSENT), x)]
    return [
        k for k, (x, y) in enumerate(zip(old, new, strict=True)) if x is not y and not same(x, y)
    ]


def is_store(before: Sequence[Any], after: Sequence[Any]) -> bool:
    """Whether so many rows change just one of several cells that it must be a store."""
    pairs = list(zip(before, after, strict=True))
    if not all(
        type(old) is list and _alike(old, new) and len(changed_keys(old, new)) <= 1
        for old, new in pairs
    ):
        return False
    return sum(len(old) > 2 and old != new for old, new in pairs) >= _ROWS_OF_A_STORE


def _alike(old: Any, new: Any) -> bool:
    """Whether stores alone can lead from one to the other."""
    if type(old) is not type(new) or not isinstance(old, list | deque | dict):
        return False
    return old.keys() <= new.keys() if isinstance(old, dict) else len(old) == len(new)


def _changed_paths(old: Any, new: Any, depth: int) -> list[_KeyPath] | None:
    if not _alike(old, new):
        return None
    paths: list[_KeyPath] = []
    for key in changed_keys(old, new):
        inner = _changed_paths(_at(old, (key,)), new[key], depth - 1) if depth > 1 else [()]
        if inner is None:
            return None
        paths += [(key, *path) for path in inner]
    return paths


def _at(value: Any, path: _KeyPath) -> Any:
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        return ABSENT
    return value


@dataclass
class StoreSearch:
    """For the container at `place`. `edit_cell` explains the change of a container within it."""

    solver: Solver
    examples: Examples
    place: Term
    before: Sequence[Any]
    after: Sequence[Any]
    edit_cell: Callable[[Solver, Examples, Term, Sequence[Any], Sequence[Any]], Edit | None]

    def __post_init__(self) -> None:
        self.pairs = list(zip(self.before, self.after, strict=True))

    def cells(self) -> Iterator[Edit]:
        """Cells as deep down as the change lies, or else an edit of the one cell that changed."""
        for depth in (3, 2, 1):
            paths = []
            for old, new in self.pairs:
                if (changed := _changed_paths(old, new, depth)) is None or len(
                    changed
                ) > _MOST_STORES:
                    break
                paths.append(changed)
            else:
                for places in islice(self._places(paths, depth), _POSITIONS_TRIED):
                    yield from self._values(places)
                # A whole row that is replaced may differ in one cell only, but not every time.
                if len(self.pairs) > _ROWS_OF_A_STORE:
                    return

    def slices(self) -> Iterator[Edit]:
        """The bounds lie outside the changed cells, and right at them on most rows."""
        keys = [changed_keys(old, new) for old, new in self.pairs]
        rows = [row for row, per_row in enumerate(keys) if per_row]
        bounds = [plus(x, k) for x, _ in self.examples.integers() for k in (0, 1)]

        def tight(ends: list[int], sign: int) -> list[Term]:
            values = {
                x: sign * (np.array(at_rows(self.examples.values(x), rows)) - ends) for x in bounds
            }
            outside = [
                x
                for x, per_row in values.items()
                if (per_row >= 0).all() and (per_row == 0).mean() > 0.3
            ]
            return [*sorted(outside, key=lambda x: values[x].sum())[:2], NONE]

        lows = tight([keys[row][0] for row in rows], -1)
        highs = tight([keys[row][-1] + 1 for row in rows], 1)
        for low, high in islice(product(lows, highs), 4):
            if low == high == NONE:
                continue
            part = sliced(self.place, low, high)
            ends = zip(
                self.after, self.examples.values(low), self.examples.values(high), strict=True
            )
            wanted = [new[x:y] for new, x, y in ends]
            for guess in (sliced(part, step=MINUS_ONE), op("sorted", part), None):
                value = guess or self.solver.lighter().term(self.examples, wanted)
                if value and self.examples.fits(value, wanted):
                    yield [Assignment(part, value)]

    def _places(self, paths: list[list[_KeyPath]], depth: int) -> Iterator[list[tuple[Term, ...]]]:
        """Indices for stores that cover all the changed cells."""
        most = max(map(len, paths))
        if not most:
            yield []
            return
        rows = [row for row, row_paths in enumerate(paths) if len(row_paths) == most]
        tried = []
        for indices in islice(
            self._indices(rows, at_rows(paths, rows), (), depth), _POSITIONS_TRIED
        ):
            if (covered := self._paths(indices)) is not None and covered not in tried:
                tried.append(covered)
                rest = [
                    [x for x in row_paths if x != path]
                    for row_paths, path in zip(paths, covered, strict=True)
                ]
                yield from ([indices, *others] for others in islice(self._places(rest, depth), 2))

    def _indices(
        self, rows: list[int], paths: list[list[_KeyPath]], outer: tuple[Term, ...], depth: int
    ) -> Iterator[tuple[Term, ...]]:
        if (level := len(outer)) == depth:
            yield outer
            return
        examples = self.examples.take(rows)
        keys = [list(dict.fromkeys(path[level] for path in row_paths)) for row_paths in paths]
        for index in islice(self._keys(examples, rows, paths, keys, level), _POSITIONS_TRIED):
            values = examples.values(index)
            row_paths = [
                [x for x in options if x[level] == _key(_at(self.after[row], x[:level]), value)]
                for row, options, value in zip(rows, paths, values, strict=True)
            ]
            yield from self._indices(rows, row_paths, (*outer, index), depth)

    def _keys(
        self,
        examples: Examples,
        rows: list[int],
        paths: list[list[_KeyPath]],
        keys: list[list[Any]],
        level: int,
    ) -> Iterator[Term]:
        holders = [
            _at(self.after[row], options[0][:level])
            for row, options in zip(rows, paths, strict=True)
        ]
        if max(map(len, keys)) > 1 and isinstance(holders[0], list):
            # Where one position is always the lower, each is pinned down.
            low = self.solver.lighter().term(examples, list(map(min, keys)))
            if low and cost(low) <= 2:
                yield low
        either_way = [
            among(options if isinstance(x, dict) else [*options, *(k - len(x) for k in options)])
            for x, options in zip(holders, keys, strict=True)
        ]
        # A position that the rows never show to move is still likelier a variable than a constant.
        for name in (x for x, price in examples.costs.items() if price == 1):
            if examples.fits(Variable(name), either_way):
                self.solver.found.append(FittedTerm(Variable(name), examples, either_way))
                yield Variable(name)
        if not isinstance(holders[0], dict) and len(set(map(len, holders))) > 1:
            for back in (-1, -2):
                if all(len(x) + back in options for x, options in zip(holders, keys, strict=True)):
                    yield Constant(back)
        wanted = list(map(among, keys))
        if first := self.solver.term(examples, wanted):
            if operands_of(first, "modulo", "choose", "absolute", "maximum"):
                first = min(
                    first, self.solver.lighter().term(examples, either_way) or first, key=cost
                )
            yield first
            # Another index matters only if it differs where nothing changed.
            if len(rows) < len(self.pairs):
                yield from islice(self.solver.lighter().terms(examples, wanted), 1, None)

    def _paths(self, indices: tuple[Term, ...]) -> list[_KeyPath] | None:
        """On each row, the cell that these indices name, if there is one on all."""
        paths = []
        for new, *keys in zip(self.after, *map(self.examples.values, indices), strict=True):
            path: _KeyPath = ()
            for key in keys:
                path = (*path, _key(new, key))
                if (new := _at(new, path[-1:])) is ABSENT:
                    return None
            paths.append(path)
        return paths

    def _values(self, places: list[tuple[Term, ...]]) -> Iterator[Edit]:
        targets = [_place(self.place, indices) for indices in places]
        paths = [self._paths(indices) or [] for indices in places]
        wanted = [list(map(_at, self.after, row_paths)) for row_paths in paths]
        if len(places) == 2 and all(map(self.examples.fits, targets, wanted[::-1])):
            yield [Assignment(op("make_tuple", *targets), op("make_tuple", *targets[::-1]))]
        if len(places) == 1:
            old = list(map(_at, self.before, paths[0]))
            if edit := self.edit_cell(self.solver, self.examples, targets[0], old, wanted[0]):
                yield edit
        stores: Edit = []
        for k, target in enumerate(targets):
            # Where two stores meet, the later one shows.
            rows = [
                row
                for row, path in enumerate(paths[k])
                if all(x[row] != path for x in paths[k + 1 :])
            ]
            # A cell that counts may well keep in step with a variable that was read from it.
            counts = set(map(type, wanted[k])) == {int} and len(set(wanted[k])) > 1
            counting = [plus(target, step) for step in (1, -1) if counts]
            solver = replace(self.solver, earlier=[*counting, *self.solver.earlier])
            value = solver.term(self.examples.take(rows), at_rows(wanted[k], rows))
            if value is None:
                return
            stores.append(Assignment(target, value))
        yield stores


def _key(holder: Any, key: Any) -> Any:
    if type(key) is int and key < 0 and not isinstance(holder, dict):
        return key + len(holder)
    return key


def _place(container: Term, indices: Sequence[Term]) -> Term:
    for index in indices:
        container = cell(container, index)
    return container
