"""Proposes terms for containers and texts, from the outside in.

Each template looks at the wanted values to see whether it can apply, works out what its parts would
have to be, and has those found.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial, reduce
from itertools import islice, permutations, product
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.synthesis.terms.building import (
    MINUS_ONE,
    cell,
    free_variables,
    fresh,
    op,
    operands_of,
    plus,
    sliced,
)
from algolearn.synthesis.terms.comprehensions import ItemRows
from algolearn.synthesis.terms.examples import Between, Examples, among, at_rows
from algolearn.synthesis.terms.ranges import evenly_spaced, find_range
from algolearn.synthesis.terms.term_search import TermSearch
from algolearn.synthesis.terms.values import CONTAINERS, MUTABLE

_LONGEST_DISPLAY = 8
_MOST_SOURCES = 3
_MOST_ITEMS = 4_000
_REVERSED = op("keyword", Constant("reverse"), Constant(True))
_Sequence = tuple[Term, list[list[Any]]]


def sequence_proposals(
    search: TermSearch, examples: Examples, wanted: Sequence[Any]
) -> Iterator[Term]:
    """The wanted values are all of one type."""
    kind = type(wanted[0])
    if kind is dict:
        yield from _dicts(search, examples, wanted)
        return
    for term in _Templates(search, examples, [_items(x) for x in wanted], kind).proposals():
        yield from _converted(term, kind)


def is_blank(containers: Sequence[Any]) -> bool:
    """Whether they hold one value throughout. Such a one is made anew, not taken from another."""
    items = list(containers)
    while items and all(isinstance(x, CONTAINERS) for x in items):
        items = [y for x in items[:_MOST_ITEMS] for y in x]
    return not items or items.count(items[0]) == len(items)


def _items(value: Any) -> list[Any]:
    if isinstance(value, set | frozenset):
        try:
            return sorted(value)
        except TypeError:
            return sorted(value, key=repr)
    return list(value)


def _converted(term: Term, kind: type) -> Iterator[Term]:
    if kind in (tuple, set) and (items := operands_of(term, "make_list")):
        yield op(f"make_{kind.__name__}", *items)
    yield term
    yield op(".join", Constant(""), term) if kind is str else op(kind.__name__, term)


def _dicts(search: TermSearch, examples: Examples, wanted: Sequence[Any]) -> Iterator[Term]:
    yield from (term for term, _ in search.containers(examples))
    if (keys := search.term(examples, [list(table) for table in wanted])) is None:
        return
    key = fresh("key", examples.costs)
    owners = np.repeat(np.arange(len(wanted)), list(map(len, wanted)))
    items = examples.take(owners, {key.name: [x for table in wanted for x in table]})
    if value := search.term(items, [x for table in wanted for x in table.values()]):
        if operands := operands_of(keys, "list"):
            keys = operands[0]
        yield op("dict_comprehension", key, value, op("for", key, keys))


def _begins(items: list[Any], part: list[Any]) -> bool:
    return items[: len(part)] == part


def _ends(items: list[Any], part: list[Any]) -> bool:
    return len(part) <= len(items) and items[len(items) - len(part) :] == part


def _is_permutation(items: list[Any]) -> bool:
    """Whether these are the integers from 0, in any order."""
    return set(map(repr, items)) == set(map(repr, range(len(items))))


def _kept(source: list[Any], items: list[Any]) -> list[bool] | None:
    """Which of the source's items make up these, if some do."""
    kept = []
    position = 0
    for item in source:
        kept.append(position < len(items) and items[position] == item)
        if kept[-1]:
            position += 1
    return kept if position == len(items) else None


class _Templates:
    def __init__(
        self, search: TermSearch, examples: Examples, wanted: list[list[Any]], kind: type
    ) -> None:
        self.search = search
        self.examples = examples
        self.wanted = wanted
        self.kind = kind
        self.lengths = list(map(len, wanted))
        self.integers = examples.integers()

    def proposals(self) -> Iterator[Term]:
        if is_blank(self.wanted):
            yield from self._mapped
        yield from self._rearranged()
        if self.kind is str:
            yield from (op("str", Variable(name)) for name in self.examples.costs)
        yield from self._ranges_and_displays()
        yield from (term for term, values in self._pieces() if values == self.wanted)
        yield from self._slices()
        yield from self._sorted_records()
        backwards = [(sliced(x, step=MINUS_ONE), [z[::-1] for z in y]) for x, y in self.sources]
        yield from self._joined([*self.sources, *backwards])
        yield from self._filtered(self.search.lighter())
        yield from self._mapped
        yield from self._joined(self._pieces())
        if self.search.effort.thorough:
            yield from self._filtered(self.search)
        yield from self._other_filters()
        yield from self._digits()

    @cached_property
    def sources(self) -> list[_Sequence]:
        sources = []
        for term, values in self.search.containers(self.examples):
            sources.append((term, [list(x) for x in values]))
            if all(isinstance(x, dict) for x in values):
                sources.append((op(".values", term), [list(x.values()) for x in values]))
                sources.append((op(".items", term), [list(x.items()) for x in values]))
            elif any(type(x[0]) is tuple and len(x[0]) == 2 for x in self.wanted if x):
                pairs = op("list", op("enumerate", term))
                sources.append((pairs, [list(enumerate(x)) for x in values]))
        return sources

    def _all(self, test: Callable[[list[Any], list[Any]], Any], values: list[list[Any]]) -> bool:
        return all(map(test, self.wanted, values))

    def _rearranged(self) -> Iterator[Term]:
        unordered = self.kind in (set, frozenset)
        for term, values in self.sources:
            if unordered or self.wanted == values:
                yield term
        for term, values in self.sources:
            if self._all(lambda x, y: len(x) == len(y) and all(map(y.__contains__, x)), values):
                yield sliced(term, step=MINUS_ONE)
                yield op("reversed", term)
                yield from (op("sorted", term, *options) for options in sort_options(values))
            elif self._all(
                lambda x, y: all(map(y.__contains__, x)) and all(map(x.__contains__, y)), values
            ):
                yield op("sorted", op("set", term))
                yield op("dict.fromkeys", term)
        if all(map(_is_permutation, self.wanted)):
            position = fresh("i", self.examples.costs)
            for term, values in self.sources:
                if list(map(len, values)) == self.lengths:
                    key = op(
                        "keyword", Constant("key"), op("lambda", position, cell(term, position))
                    )
                    positions = op("range", op("length", term))
                    yield from (op("sorted", positions, key, *x) for x in ((), (_REVERSED,)))
        if unordered:
            for (x, _), (y, _) in permutations(self.sources[:6], 2):
                for function in ("bit_and", "bit_or", "subtract"):
                    yield op(function, op("set", x), op("set", y))

    def _sorted_records(self) -> Iterator[Term]:
        """Tuples in order, whose first fields are a list's items: they are put back first."""
        if self.kind is not list or not all(type(x) is tuple and x for y in self.wanted for x in y):
            return
        firsts = [[x[0] for x in records] for records in self.wanted]
        for _, values in self.sources[:_MOST_SOURCES]:
            if not all(set(map(type, x)) <= {int, float} for x in values):
                continue
            if firsts == list(map(sorted, values)) != values:
                rows = [k for k, x in enumerate(values) if len(set(x)) == len(x)]
                unsorted = [[self.wanted[k][firsts[k].index(x)] for x in values[k]] for k in rows]
                if term := self.search.term(self.examples.take(rows), unsorted):
                    yield op("sorted", term)

    def _ranges_and_displays(self) -> Iterator[Term]:
        fixed = len(set(self.lengths)) == 1
        filled = all(x.count(x[0]) == len(x) for x in self.wanted if x)
        if max(self.lengths) > 2 and evenly_spaced(self.wanted):
            found = find_range(self.search, self.examples, self.wanted, [True] * len(self.wanted))
            if found:
                yield found
        if fixed and self.lengths[0] > 2 and (filled or self.lengths[0] > 4):
            yield from self._mapped
        if fixed and self.lengths[0] == 1 and self.kind is str:
            yield from self._letters()
        elif fixed and self.lengths[0] <= _LONGEST_DISPLAY:
            parts = []
            for column in zip(*self.wanted, strict=True):
                if (part := self.search.term(self.examples, column)) is None:
                    return
                parts.append(part)
            yield reduce(partial(op, "add"), parts) if self.kind is str else op("make_list", *parts)
        elif filled:
            yield from self._mapped

    def _letters(self) -> Iterator[Term]:
        """A cell of an alphabet. Each letter gives its index, counted from either end."""
        for term, values in self.sources[:_MOST_SOURCES]:
            if self._all(lambda x, y: y.count(x[0]) == 1, values):
                places = ((y.index(x[0]), len(y)) for x, y in zip(self.wanted, values, strict=True))
                indices = [among([k, k - length]) for k, length in places]
                if index := self.search.lighter().term(self.examples, indices):
                    yield cell(term, index)

    def _slices(self) -> Iterator[Term]:
        def places(items: list[Any], whole: list[Any]) -> list[int]:
            count = len(whole) - len(items) + 1
            return [k for k in range(count) if whole[k : k + len(items)] == items]

        rows = np.flatnonzero(self.lengths)
        for term, values in islice(
            (x for x in self.sources if self._all(places, x[1])), _MOST_SOURCES
        ):
            starts = [among(places(self.wanted[row], values[row])) for row in rows]
            for low in islice(self.search.lighter().terms(self.examples.take(rows), starts), 2):
                yield sliced(term, low)
                ends: list[Any] = []
                for start, count, whole in zip(
                    self.examples.values(low), self.lengths, values, strict=True
                ):
                    if type(start) is not int:
                        break
                    end = start + count
                    if end >= len(whole):
                        ends.append(Between(end) if count else Between())
                    else:
                        ends.append(end if count else Between(0, end))
                else:
                    yield from (sliced(term, low, Constant(k)) for k in (-1, -2))
                    if high := self.search.term(self.examples, ends):
                        yield sliced(term, low, high)
        for (term, values), start in product(self.sources, (0, 1)):
            if self.wanted == [x[start::2] for x in values]:
                yield sliced(term, Constant(start), step=Constant(2))

    def _pieces(self) -> Iterator[_Sequence]:
        """The slices of a container up to a variable, or from it."""
        bounds = [*self.integers, *((Constant(k), [k] * len(self.wanted)) for k in (1, -1, -2))]
        for (term, values), (bound, positions) in product(self.sources[:12], bounds):
            rows = list(zip(values, positions, strict=True))
            yield sliced(term, high=bound), [x[:k] for x, k in rows]
            yield sliced(term, bound), [x[k:] for x, k in rows]
            yield sliced(term, plus(bound, 1)), [x[k + 1 :] for x, k in rows]
            yield sliced(term, high=plus(bound, 1)), [x[: k + 1] for x, k in rows]

    def _joined(self, pieces: Iterable[_Sequence]) -> Iterator[Term]:
        found = []
        for term, values in pieces:
            if self.wanted != values:
                size = sum(map(len, values))
                found += [
                    (size, x, term, values)
                    for x in (_begins, _ends)
                    if size and self._all(x, values)
                ]
        for _, side, term, values in sorted(found, key=lambda x: -x[0])[:_MOST_SOURCES]:
            rows = zip(self.wanted, map(len, values), strict=True)
            rest = [x[k:] if side is _begins else x[: len(x) - k] for x, k in rows]
            shaped = "".join if self.kind is str else tuple if self.kind is tuple else list
            if other := self.search.term(self.examples, [shaped(x) for x in rest]):
                for piece in (term, op("list", term)):
                    yield op("add", *((piece, other) if side is _begins else (other, piece)))
        if self.kind is str and min(self.lengths) and max(self.lengths) > 1:
            for end, others in ((0, slice(1, None)), (-1, slice(-1))):
                edge = self.search.lighter().term(self.examples, [x[end] for x in self.wanted])
                texts = ["".join(x[others]) for x in self.wanted]
                if edge and (other := self.search.term(self.examples, texts)):
                    yield op("add", *((other, edge) if end else (edge, other)))

    def _item_rows(self, length: Term, lengths: Sequence[int]) -> tuple[ItemRows, int]:
        """As many rows as make a bounded number of items."""
        count = max(int(np.searchsorted(np.cumsum(lengths), _MOST_ITEMS)), min(len(lengths), 12))
        return ItemRows.of(self.examples.take(np.arange(count)), length, lengths[:count]), count

    @cached_property
    def _mapped(self) -> list[Term]:
        wanted_lengths = [count or Between(high=0) for count in self.lengths]
        if not any(self.lengths):
            return []
        if (length := self.search.lighter().term(self.examples, wanted_lengths)) is None:
            return []
        item_rows, count = self._item_rows(length, self.lengths)
        items = [x for row in self.wanted[:count] for x in row]
        if not (item := self.search.term(item_rows.items, items)):
            return []
        # Containers are made one by one, or they would all be the same one.
        if item_rows.position.name in free_variables(item) or isinstance(items[0], MUTABLE):
            return [item_rows.written("comprehension", item)]
        return [op("multiply", item if self.kind is str else op("make_list", item), length)]

    def _filtered(self, search: TermSearch) -> Iterator[Term]:
        fitting = (x for x in self.sources if self._all(lambda y, z: _kept(z, y) is not None, x[1]))
        for term, values in sorted(fitting, key=lambda x: sum(map(len, x[1])))[:_MOST_SOURCES]:
            item_rows, count = self._item_rows(op("length", term), list(map(len, values)))
            kept = [x for row in range(count) for x in _kept(values[row], self.wanted[row]) or ()]
            item = fresh("x", self.examples.costs)
            items = item_rows.items.take(
                np.arange(len(kept)),
                {item.name: [x for row_items in values[:count] for x in row_items]},
            )
            # Of equal items, a filter on positions may have kept either.
            latest = (_kept(values[row][::-1], self.wanted[row][::-1]) for row in range(count))
            alike = np.array([x for flags in latest for x in (flags or [])[::-1]], bool) == kept
            sure = ~np.isin(item_rows.owners, item_rows.owners[~alike])
            if test := search.condition(items.take(sure), np.array(kept, bool)[sure]):
                if item_rows.position.name in free_variables(test):
                    pair = op("make_tuple", item_rows.position, item)
                    yield op("comprehension", item, op("for", pair, op("enumerate", term), test))
                else:
                    yield op("comprehension", item, op("for", item, term, test))

    def _other_filters(self) -> Iterator[Term]:
        kinds = {
            tuple(map(type, x)) if type(x) is tuple else type(x) for row in self.wanted for x in row
        }
        if kinds == {int}:
            yield from self._positions([[(x,) for x in row] for row in self.wanted], 1)
        elif kinds == {(int, int)}:
            yield from self._positions(self.wanted, 2)
        yield from self._filtered_and_mapped()

    def _positions(self, wanted: list[list[tuple[int, ...]]], width: int) -> Iterator[Term]:
        """The integers below some bound, or the pairs of those, for which a condition holds."""
        if not all(x == sorted(set(x)) and min(map(min, x), default=0) >= 0 for x in wanted):
            return
        least = [max(map(max, x), default=-1) + 1 for x in wanted]
        sizes: list[tuple[Term, list[int]]] = [
            (op("length", term), list(map(len, values))) for term, values in self.sources
        ]
        sizes += [(plus(term, 1), [x + 1 for x in values]) for term, values in self.integers]
        fitting = [x for x in (*self.integers, *sizes) if all(map(int.__le__, least, x[1]))]
        names = [fresh(name, self.examples.costs) for name in "ij"[:width]]
        for bound, counts in sorted(fitting, key=lambda x: sum(x[1]))[:2]:
            rows = (
                (row, x)
                for row, count in enumerate(counts)
                for x in product(range(min(count, 999)), repeat=width)
            )
            if not (pairs := list(islice(rows, _MOST_ITEMS))):
                continue
            bound_names = {name.name: [x[k] for _, x in pairs] for k, name in enumerate(names)}
            items = self.examples.take([row for row, _ in pairs], bound_names)
            if test := self.search.condition(
                items, np.array([x in wanted[row] for row, x in pairs])
            ):
                *outer, last = (op("for", name, op("range", bound)) for name in names)
                item = op("make_tuple", *names) if outer else names[0]
                yield op("comprehension", item, *outer, op("for", *last.operands, test))

    def _filtered_and_mapped(self) -> Iterator[Term]:
        """The rows that kept every item show what is made of one."""
        for term, values in islice(
            (x for x in self.sources if self._all(lambda y, z: len(y) <= len(z), x[1])), 2
        ):
            sizes = list(map(len, values))
            whole = [row for row, size in enumerate(sizes) if 0 < size == self.lengths[row]]
            if not 3 <= len(whole) < sum(map(bool, sizes)):
                continue
            unfiltered = ItemRows.of(
                self.examples.take(whole), op("length", term), at_rows(sizes, whole)
            )
            if not (
                item := self.search.term(
                    unfiltered.items, [x for row in whole for x in self.wanted[row]]
                )
            ):
                continue
            item_rows, count = self._item_rows(unfiltered.length, sizes)
            made = iter(item_rows.items.values(item))
            kept = [_kept(list(islice(made, sizes[row])), self.wanted[row]) for row in range(count)]
            if None not in kept:
                flags = np.array([x for row_flags in kept for x in row_flags or ()], bool)
                if test := self.search.condition(item_rows.items, flags):
                    yield item_rows.written("comprehension", item, test)

    def _digits(self) -> Iterator[Term]:
        digit = fresh("digit", self.examples.costs)
        for term, _ in self.integers:
            yield op("comprehension", op("int", digit), op("for", digit, op("str", term)))
        for term, _ in self.sources[:6]:
            yield op("comprehension", op("int", digit), op("for", digit, term))


def sort_options(values: Sequence[Sequence[Any]]) -> Iterator[tuple[Term, ...]]:
    """The arguments that `sort` may have been given for these lists."""
    item = Variable("<item>")
    first = next((x[0] for x in values if x), None)
    keys: list[Term] = [op("absolute", item)]
    if isinstance(first, (*CONTAINERS, str)):
        fields = [cell(item, Constant(k)) for k in range(min(len(first), 3))]
        signed = [*fields, *(op("negate", field) for field in fields)]
        keys = [
            *fields,
            op("length", item),
            *(op("make_tuple", *x) for x in permutations(signed, 2)),
        ]
    yield from ((), (_REVERSED,))
    for key in keys:
        option = op("keyword", Constant("key"), op("lambda", item, key))
        yield from ((option,), (option, _REVERSED))
