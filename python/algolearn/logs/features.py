"""Features that are derived from memory alone: numbers, lengths, and the cells that indices reach.

A log does not say what a condition reads, so the features are what conditions usually read. An
integer counts as an index of a list if, at some state, it hardly ever leaves the list's bounds.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.files.object_columns import Objects, objects
from algolearn.files.snapshots import AS_GIVEN, UNSET
from algolearn.files.values import EncodedColumn
from algolearn.logs.steps import Steps
from algolearn.rows import Indices, Mask

Feature = tuple[str, NDArray[Any]]

_SEQUENCES, _LOOKUPS = (list, tuple, deque, str), (set, frozenset, dict)
# Besides the variables and their lengths.
_MOST_DERIVED = 96
_MOST_CATEGORIES = 16
# An index may stand just outside its list, as at the end of a loop. Further out, it is this rare.
_MOST_STRAYS = 0.02
_ABSENT = object()


class _Pool:
    """Values that many cells share, with what each is as a number or a sequence."""

    def __init__(self, values: Objects) -> None:
        # The position -1 stands for no value.
        self.values = objects(chain(values, [UNSET]))

    def of_kind(self, *kinds: type) -> Mask:
        return np.array([type(value) in kinds for value in self.values])

    @cached_property
    def is_number(self) -> Mask:
        return np.asarray(self.of_kind(int, float, bool) | self.of_kind(str) & (self.lengths == 1))

    @cached_property
    def is_none(self) -> Mask:
        return self.of_kind(type(None))

    @cached_property
    def is_index(self) -> Mask:
        return self.of_kind(int) & (self.numbers > -(2**31)) & (self.numbers < 2**31)

    @cached_property
    def numbers(self) -> NDArray[Any]:
        """A character counts as its code, and what is no number as 0."""
        own = [ord(x) if type(x) is str else x for x in self.values[self.is_number]]
        whole = all(type(x) is not float and -(2**63) <= x < 2**63 for x in own)
        numbers = np.zeros(len(self.values), np.int64 if whole else np.float64)
        numbers[self.is_number] = own if whole else [_as_real(x) for x in own]
        return numbers

    @cached_property
    def lengths(self) -> Indices:
        """-1 for what has none."""
        return np.array([len(x) if type(x) in _SEQUENCES + _LOOKUPS else -1 for x in self.values])

    @cached_property
    def sizes(self) -> Indices:
        """The lengths of sequences, and -1 for all else."""
        indexed = self.of_kind(*_SEQUENCES)
        return np.where(indexed, self.lengths, -1)

    @cached_property
    def items(self) -> tuple["_Pool", Indices, Indices]:
        """The pool of all items, their positions there end to end, and where each value's start."""
        encoded = EncodedColumn.by_identity(
            objects(chain.from_iterable(self.values[self.sizes > 0]))
        )
        sizes = np.maximum(self.sizes, 0)
        return _Pool(encoded.values), np.append(encoded.codes, -1), np.cumsum(sizes) - sizes


def _as_real(number: float) -> float:
    return number if type(number) is float else float(max(-(2**1023), min(number, 2**1023)))


@dataclass(frozen=True)
class _Expression:
    """An expression, and its value on each row as a position in a pool."""

    name: str
    pool: _Pool
    codes: Indices

    @classmethod
    def of(cls, name: str, cells: Objects) -> "_Expression":
        encoded = EncodedColumn.by_identity(cells)
        return cls(name, _Pool(encoded.values), encoded.codes)

    @property
    def cells(self) -> Objects:
        return self.pool.values[self.codes]

    @cached_property
    def sizes(self) -> Indices:
        return self.pool.sizes[self.codes]

    @cached_property
    def is_sequence(self) -> bool:
        return bool(((self.sizes >= 0) & ~self.pool.is_number[self.codes]).any())

    def at(self, text: str, index: Any, known: Any = True) -> "_Expression":
        pool, codes, starts = self.pool.items
        valid = known & (index >= 0) & (index < self.sizes)
        return _Expression(
            f"{self.name}[{text}]", pool, codes[np.where(valid, starts[self.codes] + index, -1)]
        )

    def value(self) -> Iterator[Feature]:
        if self.pool.is_number[self.codes].any():
            yield self.name, self.pool.numbers[self.codes]
        if (none := self.pool.is_none[self.codes]).any():
            yield f"({self.name} is None)", none.astype(np.int64)

    def length(self) -> Iterator[Feature]:
        lengths = self.pool.lengths[self.codes]
        if ((lengths >= 0) & ~self.pool.is_number[self.codes]).any():
            yield f"len({self.name})", np.maximum(lengths, 0)


@dataclass(frozen=True)
class _Index:
    name: str
    values: Indices
    known: Mask


class _FeatureSearch:
    """Enumerates features, the simplest first. With `wanted`, it heads for those names."""

    def __init__(
        self, terms: list[_Expression], state: Indices, goes_on: Mask, wanted: Sequence[str] | None
    ) -> None:
        self._terms, self._state, self._goes_on = terms, state, goes_on
        self._wanted = None if wanted is None else "\n".join(wanted)
        indices = [index for term in terms for index in _as_index(term)]
        self._indices = [x for x in indices if wanted is not None or np.ptp(x.values[x.known])]

    def derived(self) -> Iterator[Feature]:
        yield from self._categories()
        yield from self._lookups()
        lists = [term for term in self._terms if term.is_sequence]
        for index in self._indices:
            if self._wanted is not None or any(self._points_into(index, own) for own in lists):
                yield f"{index.name}+1", np.where(index.known, index.values + 1, 0)
        cells = list(self._cells(lists, self._indices, (0,)))
        rows = [term for term in cells if term.is_sequence]
        widths = [term.at("0", 0) for term in lists if term.pool.items[0].sizes.max() > 1]
        ragged = [term for term in rows if self._changes_length(term)]
        for term in chain(widths, ragged):
            yield from term.length()
        near = list(self._cells(lists, self._indices, (-1, 1)))
        pointers = [index for term in cells for index in _as_index(term)]
        queues = filter(self._changes_length, lists)
        for term in chain(
            cells,
            self._cells(rows, self._indices, (0,)),
            (end for own in queues for end in (own.at("0", 0), own.at("-1", own.sizes - 1))),
            near,
            self._cells(rows, self._indices, (-1,)),
            self._cells([term for term in near if term.is_sequence], self._indices, (0, -1)),
            self._cells(lists, pointers, (0,)),
            # The fields of a record, such as a point or an edge.
            (own.at(str(j), j) for own in lists + rows if own.sizes.max() <= 3 for j in range(3)),
        ):
            yield from term.value()

    def _changes_length(self, term: _Expression) -> bool:
        """Whether it does so within a run."""
        before, after = term.sizes[:-1], term.sizes[1:]
        changes = self._goes_on & (before != after) & (before >= 0) & (after >= 0)
        return self._wanted is not None or bool(changes.any())

    def _cells(
        self, lists: list[_Expression], indices: list[_Index], offsets: tuple[int, ...]
    ) -> Iterator[_Expression]:
        for term in lists:
            for index in indices:
                if self._points_into(index, term):
                    for offset in offsets:
                        text = f"{index.name}{offset:+}" if offset else index.name
                        yield term.at(text, index.values + offset, index.known)

    def _points_into(self, index: _Index, term: _Expression) -> bool:
        if self._wanted is not None:
            return f"{term.name}[{index.name}" in self._wanted
        both = index.known & (term.sizes >= 0)
        inside = both & (index.values >= 0) & (index.values < term.sizes)
        stray = both & ((index.values < -1) | (index.values > term.sizes))
        rows, hits, strays = (np.bincount(self._state, x) for x in (both, inside, stray))
        return bool(((2 * hits > rows) & (strays <= _MOST_STRAYS * rows)).any())

    def _categories(self) -> Iterator[Feature]:
        for term in self._terms:
            texts = term.pool.values
            distinct = sorted(set(texts[term.pool.of_kind(str)]))
            few = len(distinct) <= _MOST_CATEGORIES and any(len(text) > 1 for text in distinct)
            for text in distinct:
                name = f"({term.name}=={text!r})"
                if few if self._wanted is None else name in self._wanted:
                    yield name, np.array([own == text for own in texts], np.int64)[term.codes]

    def _lookups(self) -> Iterator[Feature]:
        """Whether a set or a dict holds a variable's value, and what a dict has for it."""
        keys = [term for term in self._terms if term.pool.of_kind(int, str, tuple).any()]
        for term in (term for term in self._terms if term.pool.of_kind(*_LOOKUPS).any()):
            for key in keys:
                found = objects(map(_look_up, term.cells, key.cells))
                if (held := np.array([value is not _ABSENT for value in found])).any():
                    yield f"({key.name} in {term.name})", held.astype(np.int64)
                    yield from _Expression.of(f"{term.name}[{key.name}]", found).value()


def _look_up(container: Any, key: Any) -> Any:
    # A list cannot be a key.
    with suppress(TypeError):
        if type(container) in _LOOKUPS and key in container:
            return container[key] if type(container) is dict else UNSET
    return _ABSENT


def _as_index(term: _Expression) -> Iterator[_Index]:
    known = term.pool.is_index[term.codes]
    if known.any():
        values = np.where(known, term.pool.numbers[term.codes], 0).astype(np.int64)
        yield _Index(term.name, values, known)


def memory_features(
    log: Steps, rows: Indices, state: Indices, wanted: Sequence[str] | None = None
) -> dict[str, NDArray[Any]]:
    """Columns of int64 or float64 by name. A feature is 0 on a row where it has no value."""
    terms = [
        _Expression.of(name, cells[rows])
        for name, cells in log.variables.items()
        if not name.endswith(AS_GIVEN)
    ]
    found = dict(feature for term in terms for feature in chain(term.value(), term.length()))
    derived = _FeatureSearch(terms, state[rows], np.diff(log.run[rows]) == 0, wanted).derived()
    if wanted is not None:
        found |= {name: column for name, column in derived if name in wanted}
        return {name: found.get(name, np.zeros(len(rows), np.int64)) for name in wanted}
    return found | dict(islice(_novel(derived), _MOST_DERIVED))


def _novel(features: Iterator[Feature]) -> Iterator[Feature]:
    """Those that are not constant, and that differ from all before them."""
    seen = set()
    for name, column in features:
        if (key := hash(column.tobytes())) not in seen and (column != column[0]).any():
            seen.add(key)
            yield name, column
