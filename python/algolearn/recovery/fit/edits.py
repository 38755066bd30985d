"""Explains how a container changed in place: by a method such as `append`, or by stores.

The change in its length says which methods may apply. For each of those, the arguments that it
would have needed are read off the rows, and the solver finds terms that give them.
"""

import heapq
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, Term
from algolearn.recovery.fit.stores import ABSENT, Edit, StoreSearch, changed_keys, is_store
from algolearn.recovery.statements import ExpressionStatement
from algolearn.synthesis.terms.building import ZERO, literal, op
from algolearn.synthesis.terms.examples import Among, Between, Examples, at_rows, between
from algolearn.synthesis.terms.sequences import sort_options
from algolearn.synthesis.terms.solver import Solver
from algolearn.synthesis.terms.values import MUTABLE

_ITEMS_TRIED = 3


def find_edit(
    solver: Solver, examples: Examples, place: Term, before: Sequence[Any], after: Sequence[Any]
) -> Edit | None:
    """Statements that turn `before` into `after`. Their terms read the variables as they were."""
    kinds = {*map(type, before), *map(type, after)}
    if len(kinds) != 1 or not issubclass(kind := kinds.pop(), MUTABLE):
        return None
    editor = _Editor(solver, examples, place, before, after)
    if kind is set:
        return next(editor.of_a_set(), None)
    if kind is dict:
        return next(editor.of_a_dict(), None)
    return next(editor.of_a_list(kind), None)


def _removal_positions(longer: Sequence[Any], shorter: Sequence[Any]) -> range:
    """The positions in `longer` without whose item it is `shorter`."""
    pairs = zip(longer, shorter, strict=False)
    last = next((k for k, (x, y) in enumerate(pairs) if x != y), len(shorter))
    if list(longer)[last + 1 :] != list(shorter)[last:]:
        return range(0)
    first = last
    while first and longer[first - 1] == longer[last]:
        first -= 1
    return range(first, last + 1)


def _extra_item(longer: Sequence[Any], shorter: Sequence[Any]) -> Any:
    return next((x for x in longer if longer.count(x) > shorter.count(x)), ABSENT)


@dataclass
class _Editor:
    solver: Solver
    examples: Examples
    place: Term
    before: Sequence[Any]
    after: Sequence[Any]

    def __post_init__(self) -> None:
        self.pairs = list(zip(self.before, self.after, strict=True))
        self.growth = {len(new) - len(old) for old, new in self.pairs}
        self.stores = StoreSearch(
            self.solver, self.examples, self.place, self.before, self.after, find_edit
        )

    def _does(self, change: Callable[..., Any], *arguments: Sequence[Any]) -> bool:
        """Whether this changes a copy of each container into the next."""
        for (old, new), *given in zip(self.pairs, *arguments, strict=True):
            try:
                change(copy := old.copy(), *given)
            except (ValueError, TypeError, LookupError):
                return False
            if copy != new:
                return False
        return True

    def _method(self, name: str, *wanted: Sequence[Any]) -> Iterator[Edit]:
        arguments = []
        for values in wanted:
            if (argument := self.solver.term(self.examples, values)) is None:
                return
            arguments.append(argument)
        yield [ExpressionStatement(op(name, self.place, *arguments))]

    def of_a_list(self, kind: type) -> Iterator[Edit]:
        if self.growth == {1}:
            yield from self._one_more(kind)
        elif self.growth == {-1}:
            yield from self._one_fewer(kind)
        elif self.growth == {0}:
            yield from self.stores.cells()
            if is_store(self.before, self.after):
                return
            yield from self._rearranged(kind)
        if all(not new for new in self.after):
            return
        if min(self.growth) >= 0 and all(
            list(new)[: len(old)] == list(old) for old, new in self.pairs
        ):
            yield from self._method(".extend", [list(new)[len(old) :] for old, new in self.pairs])
        if kind is list and self.growth == {0}:
            yield from self.stores.slices()

    def _one_more(self, kind: type) -> Iterator[Edit]:
        spots = [_removal_positions(new, old) for old, new in self.pairs]
        if all(spots):
            items = [new[spot[0]] for new, spot in zip(self.after, spots, strict=True)]
            if all(len(old) in spot for old, spot in zip(self.before, spots, strict=True)):
                yield from self._method(".append", items)
            elif kind is deque and all(0 in spot for spot in spots):
                yield from self._method(".appendleft", items)
            else:
                # A position past the end means the end.
                positions = [
                    Between(spot[0]) if spot[-1] == len(old) else between(spot[0], spot[-1])
                    for old, spot in zip(self.before, spots, strict=True)
                ]
                yield from self._method(".insert", positions, items)
        if kind is list:
            items = [_extra_item(new, old) for old, new in self.pairs]
            if self._does(heapq.heappush, items):
                yield from self._method("heapq.heappush", items)

    def _one_fewer(self, kind: type) -> Iterator[Edit]:
        spots = [_removal_positions(old, new) for old, new in self.pairs]
        first = all(0 in spot for spot in spots)
        last = all(len(new) in spot for new, spot in zip(self.after, spots, strict=True))
        if first and kind is deque:
            yield [ExpressionStatement(op(".popleft", self.place))]
        elif last:
            yield [ExpressionStatement(op(".pop", self.place))]
        elif first:
            yield [ExpressionStatement(op(".pop", self.place, ZERO))]
        elif kind is list and self._does(heapq.heappop):
            yield [ExpressionStatement(op("heapq.heappop", self.place))]
        elif all(spots):
            items = [old[spot[0]] for old, spot in zip(self.before, spots, strict=True)]
            if self._does(lambda held, item: held.remove(item), items):
                yield from self._method(".remove", items)
            yield from self._method(".pop", [between(spot[0], spot[-1]) for spot in spots])

    def _rearranged(self, kind: type) -> Iterator[Edit]:
        if self._does(lambda held: held.reverse()):
            yield [ExpressionStatement(op(".reverse", self.place))]
        if kind is deque:
            for k in (1, -1):
                if self._does(deque.rotate, [k] * len(self.pairs)):
                    yield [ExpressionStatement(op(".rotate", self.place, Constant(k)))]
            return
        if all(all(map(new.__contains__, old)) for old, new in self.pairs):
            for options in sort_options(self.before):
                if self.examples.fits(op("sorted", self.place, *options), self.after):
                    yield [ExpressionStatement(op(".sort", self.place, *options))]
        if self._does(heapq.heapify):
            yield [ExpressionStatement(op("heapq.heapify", self.place))]
        items = [_extra_item(new, old[1:]) for old, new in self.pairs]
        if self._does(heapq.heapreplace, items):
            yield from self._method("heapq.heapreplace", items)

    def of_a_set(self) -> Iterator[Edit]:
        added = [new - old for old, new in self.pairs]
        removed = [old - new for old, new in self.pairs]
        if not any(removed) and max(map(len, added)) == 1:
            items = [
                next(iter(x)) if x else Among(old)
                for x, old in zip(added, self.before, strict=True)
            ]
            yield from self._member(set.add, items, added)
        elif not any(added) and max(map(len, removed)) == 1:
            yield from self._member(set.discard, [next(iter(x), None) for x in removed], removed)
        for term, values in self.solver.containers(self.examples):
            for method in (set.update, set.difference_update, set.intersection_update):
                if self._does(method, values):
                    yield [ExpressionStatement(op(f".{method.__name__}", self.place, term))]

    def _member(
        self, method: Callable[..., None], items: Sequence[Any], shown: Sequence[Any]
    ) -> Iterator[Edit]:
        rows = np.flatnonzero(list(map(bool, shown)))
        for item in islice(
            self.solver.terms(self.examples.take(rows), at_rows(items, rows)), _ITEMS_TRIED
        ):
            if self._does(method, self.examples.values(item)):
                yield [ExpressionStatement(op(f".{method.__name__}", self.place, item))]

    def of_a_dict(self) -> Iterator[Edit]:
        if self.growth == {-1}:
            keys = [next(iter(old.keys() - new.keys()), None) for old, new in self.pairs]
            if self._does(dict.pop, keys):
                yield from self._method(".pop", keys)
        elif min(self.growth) >= 0:
            yield from self._with_defaults()
            yield from self.stores.cells()

    def _with_defaults(self) -> Iterator[Edit]:
        """A `defaultdict` gets an empty list or a 0 under any key that is merely read."""
        added = [new[key] for old, new in self.pairs for key in new.keys() - old.keys()]
        if not added or self.growth != {0, 1} or not isinstance(added[0], (*MUTABLE, int)):
            return
        default = type(added[0])()
        changed = [changed_keys(old, new) for old, new in self.pairs]
        rows = np.flatnonzero(list(map(len, changed)))
        key = self.solver.term(self.examples.take(rows), [changed[row][0] for row in rows])
        if key is None:
            return
        place = op(".setdefault", self.place, key, literal(default))
        keys = self.examples.values(key)
        if self._does(dict.setdefault, keys, [default] * len(keys)):
            yield [ExpressionStatement(place)]
        elif isinstance(default, MUTABLE) and all(map(dict.__contains__, self.after, keys)):
            old, new = (
                [x.get(k, default) for x, k in zip(dicts, keys, strict=True)]
                for dicts in (self.before, self.after)
            )
            edit = find_edit(self.solver, self.examples, place, old, new)
            if edit and isinstance(edit[0], ExpressionStatement):
                yield edit
