"""Explains how a container changed in place: by stores, or by a method such as `append`.

Writing an equal value shows nothing. So a position is fitted to the rows where a cell changed, and
the value to all rows.
"""

import heapq
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.recovery.statements import Assign, Effect, Statement
from algolearn.synthesis.terms.building import (
    MINUS_ONE,
    NONE,
    ZERO,
    cell,
    cost,
    literal,
    op,
    operands_of,
    plus,
    sliced,
)
from algolearn.synthesis.terms.evidence import Finding
from algolearn.synthesis.terms.examples import (
    Among,
    Between,
    Examples,
    among,
    between,
    picked,
    same,
)
from algolearn.synthesis.terms.sequences import sort_options
from algolearn.synthesis.terms.solver import Solver

MUTABLE = (list, deque, set, dict)
_MOST_STORES, _POSITIONS_TRIED, _ROWS_OF_A_STORE = 4, 3, 20
_ABSENT = object()
Edit = list[Statement]
Path = tuple[Any, ...]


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
        return next(editor.of_a_table(), None)
    return next(editor.of_a_list(kind), None)


def changed_keys(old: Any, new: Any) -> list[Any]:
    """Of two tables, or two sequences of one length."""
    if isinstance(old, dict):
        return [key for key, x in new.items() if not same(old.get(key, _ABSENT), x)]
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


def _changed_paths(old: Any, new: Any, depth: int) -> list[Path] | None:
    if not _alike(old, new):
        return None
    paths: list[Path] = []
    for key in changed_keys(old, new):
        inner = _changed_paths(_at(old, (key,)), new[key], depth - 1) if depth > 1 else [()]
        if inner is None:
            return None
        paths += [(key, *path) for path in inner]
    return paths


def _at(value: Any, path: Path) -> Any:
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        return _ABSENT
    return value


def _gaps(longer: Sequence[Any], shorter: Sequence[Any]) -> range:
    """The positions in `longer` without whose item it is `shorter`."""
    pairs = zip(longer, shorter, strict=False)
    last = next((k for k, (x, y) in enumerate(pairs) if x != y), len(shorter))
    if list(longer)[last + 1 :] != list(shorter)[last:]:
        return range(0)
    first = last
    while first and longer[first - 1] == longer[last]:
        first -= 1
    return range(first, last + 1)


def _odd_one(longer: Sequence[Any], shorter: Sequence[Any]) -> Any:
    return next((x for x in longer if longer.count(x) > shorter.count(x)), _ABSENT)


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

    def _does(self, change: Callable[..., Any], *arguments: Sequence[Any]) -> bool:
        """Whether this changes a copy of each container into the next."""
        for (old, new), *own in zip(self.pairs, *arguments, strict=True):
            try:
                change(copy := old.copy(), *own)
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
        yield [Effect(op(name, self.place, *arguments))]

    def of_a_list(self, kind: type) -> Iterator[Edit]:
        if self.growth == {1}:
            yield from self._one_more(kind)
        elif self.growth == {-1}:
            yield from self._one_fewer(kind)
        elif self.growth == {0}:
            yield from self._stores()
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
            yield from self._slice_store()

    def _one_more(self, kind: type) -> Iterator[Edit]:
        gaps = [_gaps(new, old) for old, new in self.pairs]
        if all(gaps):
            items = [new[own[0]] for new, own in zip(self.after, gaps, strict=True)]
            if all(len(old) in own for old, own in zip(self.before, gaps, strict=True)):
                yield from self._method(".append", items)
            elif kind is deque and all(0 in own for own in gaps):
                yield from self._method(".appendleft", items)
            else:
                # A position past the end means the end.
                positions = [
                    Between(own[0]) if own[-1] == len(old) else between(own[0], own[-1])
                    for old, own in zip(self.before, gaps, strict=True)
                ]
                yield from self._method(".insert", positions, items)
        if kind is list:
            items = [_odd_one(new, old) for old, new in self.pairs]
            if self._does(heapq.heappush, items):
                yield from self._method("heapq.heappush", items)

    def _one_fewer(self, kind: type) -> Iterator[Edit]:
        gaps = [_gaps(old, new) for old, new in self.pairs]
        first = all(0 in own for own in gaps)
        last = all(len(new) in own for new, own in zip(self.after, gaps, strict=True))
        if first and kind is deque:
            yield [Effect(op(".popleft", self.place))]
        elif last:
            yield [Effect(op(".pop", self.place))]
        elif first:
            yield [Effect(op(".pop", self.place, ZERO))]
        elif kind is list and self._does(heapq.heappop):
            yield [Effect(op("heapq.heappop", self.place))]
        elif all(gaps):
            items = [old[own[0]] for old, own in zip(self.before, gaps, strict=True)]
            if self._does(lambda held, item: held.remove(item), items):
                yield from self._method(".remove", items)
            yield from self._method(".pop", [between(own[0], own[-1]) for own in gaps])

    def _rearranged(self, kind: type) -> Iterator[Edit]:
        if self._does(lambda held: held.reverse()):
            yield [Effect(op(".reverse", self.place))]
        if kind is deque:
            for k in (1, -1):
                if self._does(deque.rotate, [k] * len(self.pairs)):
                    yield [Effect(op(".rotate", self.place, Constant(k)))]
            return
        if all(all(map(new.__contains__, old)) for old, new in self.pairs):
            for options in sort_options(self.before):
                if self.examples.fits(op("sorted", self.place, *options), self.after):
                    yield [Effect(op(".sort", self.place, *options))]
        if self._does(heapq.heapify):
            yield [Effect(op("heapq.heapify", self.place))]
        items = [_odd_one(new, old[1:]) for old, new in self.pairs]
        if self._does(heapq.heapreplace, items):
            yield from self._method("heapq.heapreplace", items)

    def _slice_store(self) -> Iterator[Edit]:
        """The bounds lie outside the changed cells, and right at them on most rows."""
        keys = [changed_keys(old, new) for old, new in self.pairs]
        rows = [row for row, own in enumerate(keys) if own]
        names = [
            name
            for name in self.examples.costs
            if set(map(type, self.examples.column(name))) == {int}
        ]
        bounds = [plus(Variable(x), k) for x in names for k in (0, 1)]

        def tight(ends: list[int], sign: int) -> list[Term]:
            values = {
                x: sign * (np.array(picked(self.examples.values(x), rows)) - ends) for x in bounds
            }
            outside = [
                x for x, own in values.items() if (own >= 0).all() and (own == 0).mean() > 0.3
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
                    yield [Assign(part, value)]

    def of_a_set(self) -> Iterator[Edit]:
        added = [new - old for old, new in self.pairs]
        removed = [old - new for old, new in self.pairs]
        if not any(removed) and max(map(len, added)) == 1:
            items = [
                next(iter(x)) if x else Among(old)
                for x, old in zip(added, self.before, strict=True)
            ]
            yield from self._member(".add", items, added)
        elif not any(added) and max(map(len, removed)) == 1:
            yield from self._member(".discard", [next(iter(x), None) for x in removed], removed)
        for term, values in self.solver.containers(self.examples):
            for name in ("update", "difference_update", "intersection_update"):
                if self._does(getattr(set, name), values):
                    yield [Effect(op(f".{name}", self.place, term))]

    def _member(self, method: str, items: Sequence[Any], shown: Sequence[Any]) -> Iterator[Edit]:
        rows = np.flatnonzero(list(map(bool, shown)))
        for item in islice(
            self.solver.terms(self.examples.take(rows), picked(items, rows)), _POSITIONS_TRIED
        ):
            if self._does(getattr(set, method[1:]), self.examples.values(item)):
                yield [Effect(op(method, self.place, item))]

    def of_a_table(self) -> Iterator[Edit]:
        if self.growth == {-1}:
            keys = [next(iter(old.keys() - new.keys()), None) for old, new in self.pairs]
            if self._does(dict.pop, keys):
                yield from self._method(".pop", keys)
        elif min(self.growth) >= 0:
            yield from self._with_defaults()
            yield from self._stores()

    def _with_defaults(self) -> Iterator[Edit]:
        """A `defaultdict` gets an empty list or a 0 under any key that is merely read."""
        added = [new[key] for old, new in self.pairs for key in new.keys() - old.keys()]
        if not added or self.growth != {0, 1} or not isinstance(added[0], (*MUTABLE, int)):
            return
        default, changed = type(added[0])(), [changed_keys(old, new) for old, new in self.pairs]
        rows = np.flatnonzero(list(map(len, changed)))
        key = self.solver.term(self.examples.take(rows), [changed[row][0] for row in rows])
        if key is None:
            return
        place = op(".setdefault", self.place, key, literal(default))
        keys = self.examples.values(key)
        if self._does(dict.setdefault, keys, [default] * len(keys)):
            yield [Effect(place)]
        elif isinstance(default, MUTABLE) and all(map(dict.__contains__, self.after, keys)):
            old, new = (
                [x.get(k, default) for x, k in zip(own, keys, strict=True)]
                for own in (self.before, self.after)
            )
            edit = find_edit(self.solver, self.examples, place, old, new)
            if edit and isinstance(edit[0], Effect):
                yield edit

    def _stores(self) -> Iterator[Edit]:
        """Cells as deep down as the change lies, or else an edit of the one cell that changed."""
        for depth in (3, 2, 1):
            paths = []
            for old, new in self.pairs:
                if (own := _changed_paths(old, new, depth)) is None or len(own) > _MOST_STORES:
                    break
                paths.append(own)
            else:
                for places in islice(self._places(paths, depth), _POSITIONS_TRIED):
                    yield from self._values(places)
                # A whole row that is replaced may differ in one cell only, but not every time.
                if len(self.pairs) > _ROWS_OF_A_STORE:
                    return

    def _places(self, paths: list[list[Path]], depth: int) -> Iterator[list[tuple[Term, ...]]]:
        """Indices for stores that cover all the changed cells."""
        most = max(map(len, paths))
        if not most:
            yield []
            return
        rows = [row for row, own in enumerate(paths) if len(own) == most]
        tried = []
        for indices in islice(
            self._indices(rows, picked(paths, rows), (), depth), _POSITIONS_TRIED
        ):
            if (covered := self._paths(indices)) is not None and covered not in tried:
                tried.append(covered)
                rest = [
                    [x for x in own if x != path] for own, path in zip(paths, covered, strict=True)
                ]
                yield from ([indices, *others] for others in islice(self._places(rest, depth), 2))

    def _indices(
        self, rows: list[int], paths: list[list[Path]], outer: tuple[Term, ...], depth: int
    ) -> Iterator[tuple[Term, ...]]:
        if (level := len(outer)) == depth:
            yield outer
            return
        examples = self.examples.take(rows)
        keys = [list(dict.fromkeys(path[level] for path in own)) for own in paths]
        for index in islice(self._keys(examples, rows, paths, keys, level), _POSITIONS_TRIED):
            values = examples.values(index)
            own = [
                [x for x in options if x[level] == _key(_at(self.after[row], x[:level]), value)]
                for row, options, value in zip(rows, paths, values, strict=True)
            ]
            yield from self._indices(rows, own, (*outer, index), depth)

    def _keys(
        self,
        examples: Examples,
        rows: list[int],
        paths: list[list[Path]],
        keys: list[list[Any]],
        level: int,
    ) -> Iterator[Term]:
        holders = [
            _at(self.after[row], own[0][:level]) for row, own in zip(rows, paths, strict=True)
        ]
        if max(map(len, keys)) > 1 and isinstance(holders[0], list):
            # Where one position is always the lower, each is pinned down.
            low = self.solver.lighter().term(examples, list(map(min, keys)))
            if low and cost(low) <= 2:
                yield low
        either_way = [
            among(own if isinstance(x, dict) else [*own, *(k - len(x) for k in own)])
            for x, own in zip(holders, keys, strict=True)
        ]
        # A position that the rows never show to move is still likelier a variable than a constant.
        for name in (x for x, price in examples.costs.items() if price == 1):
            if examples.fits(Variable(name), either_way):
                self.solver.found.append(Finding(Variable(name), examples, either_way))
                yield Variable(name)
        if not isinstance(holders[0], dict) and len(set(map(len, holders))) > 1:
            for back in (-1, -2):
                if all(len(x) + back in own for x, own in zip(holders, keys, strict=True)):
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

    def _paths(self, indices: tuple[Term, ...]) -> list[Path] | None:
        """On each row, the cell that these indices name, if there is one on all."""
        paths = []
        for new, *keys in zip(self.after, *map(self.examples.values, indices), strict=True):
            path: Path = ()
            for key in keys:
                path = (*path, _key(new, key))
                if (new := _at(new, path[-1:])) is _ABSENT:
                    return None
            paths.append(path)
        return paths

    def _values(self, places: list[tuple[Term, ...]]) -> Iterator[Edit]:
        targets = [_place(self.place, indices) for indices in places]
        paths = [self._paths(indices) or [] for indices in places]
        wanted = [list(map(_at, self.after, own)) for own in paths]
        if len(places) == 2 and all(map(self.examples.fits, targets, wanted[::-1])):
            yield [Assign(op("make_tuple", *targets), op("make_tuple", *targets[::-1]))]
        if len(places) == 1:
            old = list(map(_at, self.before, paths[0]))
            if edit := find_edit(self.solver, self.examples, targets[0], old, wanted[0]):
                yield edit
        stores: Edit = []
        for k, target in enumerate(targets):
            # Where two stores meet, the later one shows.
            rows = [
                row
                for row, path in enumerate(paths[k])
                if all(x[row] != path for x in paths[k + 1 :])
            ]
            value = self.solver.term(self.examples.take(rows), picked(wanted[k], rows))
            if value is None:
                return
            stores.append(Assign(target, value))
        yield stores


def _key(holder: Any, key: Any) -> Any:
    if type(key) is int and key < 0 and not isinstance(holder, dict):
        return key + len(holder)
    return key


def _place(container: Term, indices: Sequence[Term]) -> Term:
    for index in indices:
        container = cell(container, index)
    return container
