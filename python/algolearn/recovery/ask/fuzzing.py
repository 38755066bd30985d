"""Makes up inputs from those that a log has: like them, with more ties, or larger.

What all the logged inputs have in common is kept, since the program may rely on it: a list that is
sorted, a matrix that is symmetric, a number that is a position in a list.
"""

import math
import random
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import permutations
from typing import Any

from algolearn.synthesis.costs import ENOUGH_RUNS
from algolearn.synthesis.terms.values import CONTAINERS

Arguments = tuple[Any, ...]
# Where a value stands: the argument, then for each level the position, or None for any.
Slot = tuple[int | None, ...]
_SIZED = (*CONTAINERS, str)
_ATTEMPTS = 12
_LONGEST_RECORD = 4
# About as often as one of a hundred equally likely numbers comes.
_SHARE_BEYOND = 0.01


def _is_matrix(x: Any) -> bool:
    return type(x) is list and all(type(row) is list and len(row) == len(x) for row in x)


def _is_flat(x: Any) -> bool:
    return type(x) is list and all(type(item) in (int, float) for item in x)


def _symmetric(x: Any) -> Any:
    return [[x[min(i, j)][max(i, j)] for j in range(len(x))] for i in range(len(x))]


def _with_zero_diagonal(x: Any) -> Any:
    return [
        [type(item)() if i == j else item for j, item in enumerate(row)] for i, row in enumerate(x)
    ]


def _numbers(x: Any) -> list[Any]:
    if isinstance(x, CONTAINERS):
        return [number for item in items_of(x) for number in _numbers(item)]
    return [x] if type(x) in (int, float) else []


# Each makes a value so, and leaves one that is so already as it is.
_FORMS: tuple[tuple[Callable[[Any], bool], Callable[[Any], Any]], ...] = (
    (_is_flat, sorted),
    (_is_flat, lambda x: sorted(x, reverse=True)),
    (lambda x: _is_matrix(x) and all(map(_is_flat, x)), _symmetric),
    (lambda x: _is_matrix(x) and all(map(_is_flat, x)), _with_zero_diagonal),
)


def _just_beyond(values: Sequence[Any]) -> list[int]:
    """The integers that a sample may have missed at either end, where few runs came to that end.

    They reach as far as its outermost few values spread, but stop short of 0.
    """
    if len(values) <= 2 * ENOUGH_RUNS or set(map(type, values)) != {int}:
        return []
    found = []
    for sign in (1, -1):
        ordered = sorted(sign * x for x in values)
        end, reach = ordered[-1], ordered[-1] - ordered[-ENOUGH_RUNS]
        furthest = end + reach if end > 0 else min(end + reach, -1)
        found += [sign * x for x in (end + 1, furthest) if furthest > end]
    return found


def has_ties(value: Any) -> bool:
    numbers = [x for x in _numbers(value) if x]
    return len(set(numbers)) < len(numbers)


class InputFuzzer:
    """`hints` are numbers worth trying, such as the constants of a program."""

    def __init__(
        self, logged: Sequence[Arguments], seed: int = 0, hints: Sequence[Any] = ()
    ) -> None:
        self._logged = logged
        self._rng = random.Random(seed)
        self._hints = hints
        self._lengths: dict[Slot, set[int]] = defaultdict(set)
        self._values: dict[Slot, list[Any]] = defaultdict(list)
        self._count = min(map(len, logged))
        for k in range(self._count):
            self._survey([arguments[k] for arguments in logged], (k,))
        self._beyond = {slot: _just_beyond(x) for slot, x in self._values.items()}
        self._forms = [
            (k, make)
            for k in range(self._count)
            for applies, make in _FORMS
            if all(applies(x[k]) and make(x[k]) == x[k] for x in logged)
        ]
        self._invariants = set.intersection(*map(self._invariants_of, logged))

    def _survey(self, values: list[Any], slot: Slot) -> None:
        """Notes the plain values and the lengths that are seen in this slot, and within it."""
        sequences = []
        for value in values:
            is_character = len(slot) > 1 and type(value) is str and len(value) == 1
            if isinstance(value, _SIZED) and not is_character:
                sequences.append(items_of(value))
            else:
                self._values[slot].append(value)
        self._lengths[slot] |= set(map(len, sequences))
        longest = max(map(len, sequences), default=0)
        for inner in dict.fromkeys(self._inner(slot, k) for k in range(longest)):
            if (position := inner[-1]) is None:
                self._survey([item for x in sequences for item in x], inner)
            else:
                self._survey([x[position] for x in sequences], inner)

    def _inner(self, slot: Slot, position: int) -> Slot:
        """The items of a short sequence of fixed length are fields, each of its own kind."""
        lengths = self._lengths[slot]
        return (*slot, position if len(lengths) == 1 and max(lengths) <= _LONGEST_RECORD else None)

    def _invariants_of(self, arguments: Arguments) -> set[tuple[Any, ...]]:
        """How its numbers, lengths and extremes compare, and which lists lack ties."""
        sizes: dict[Any, tuple[Any, Any]] = {}
        invariants: set[tuple[Any, ...]] = set()
        for k, value in enumerate(arguments[: self._count]):
            numbers = _numbers(value)
            sizes[k, "value"] = (
                min(numbers, default=float("inf")),
                max(numbers, default=-float("inf")),
            )
            if isinstance(value, _SIZED):
                sizes[k, "length"] = len(value), len(value)
                if not has_ties(value):
                    invariants.add((k, "distinct"))
            if type(value) is list:
                invariants |= {(k, "holds", j) for j, x in enumerate(arguments) if x in value}
        for x, y in permutations(sizes, 2):
            gap = sizes[y][0] - sizes[x][1]
            invariants |= {(x, y, least) for least in (-1, 0, 1) if gap >= least}
        return invariants

    def similar(self, start: Arguments | None = None) -> Arguments:
        """An input that might have been logged, near `start` or near any."""
        for _ in range(_ATTEMPTS):
            base = start or self._rng.choice(self._logged)
            share = self._rng.choice((0.15, 0.3, 0.6, 1))
            made = self._formed([self._redrawn(x, (k,), share) for k, x in enumerate(base)])
            if self._invariants <= self._invariants_of(made):
                return made
        return base

    def edge_case(self, start: Arguments | None = None) -> Arguments:
        """An input with ties, few items or none, or numbers at the edges. It may be invalid."""
        rng = self._rng
        base = self.similar(start)
        if rng.random() < 0.4:
            size = rng.choice((0, 1, 1, 2, 2, 3, 4))
            base = self._resized(base, lambda length: size if rng.random() < 0.9 else length)
        elif rng.random() < 0.3:
            base = self._resized(
                base, lambda length: max(length + rng.randint(-2, 2), 1), together=False
            )
        few = [
            rng.choice([-1, 0, 0, 1, 1, 2, *self._hints]) + rng.choice((0, 0, 1, -1))
            for _ in range(3)
        ]
        share = rng.choice((0.1, 0.5, 1))
        # The one argument to change. One past the last means all, and any later means none.
        only = rng.randrange(2 * len(base) or 1)

        def to_an_edge(number: float) -> float:
            return type(number)(rng.choice(few)) if rng.random() < share else number

        if rng.random() >= 0.8:
            return base
        return self._formed(
            [_mapped(x, to_an_edge) if only in (k, len(base)) else x for k, x in enumerate(base)]
        )

    def larger(self, factor: float) -> Arguments:
        """An input whose lists are that many times as long, and whose numbers may be as large."""
        rng = self._rng
        base = max((self.similar() for _ in range(3)), key=lambda x: len(repr(x)))
        grown = self._resized(base, lambda length: round(length * factor))
        made = []
        for k, value in enumerate(grown):
            lengths = [
                len(x)
                for j, x in enumerate(grown)
                if ((k, "value"), (j, "length"), 1) in self._invariants
            ]
            if isinstance(value, _SIZED):
                value = self._redrawn(value, (k,), 0.7)
            shortest = min(lengths, default=0)
            if shortest:
                value = _mapped(value, partial(self._position, shortest))
            elif value == base[k] or rng.random() < 0.5:
                value = _mapped(value, partial(self._scaled, factor))
            made.append(value)
        return self._formed(made)

    def _position(self, length: int, number: float) -> float:
        return self._rng.randrange(length) if type(number) is int and number > 1 else number

    def _scaled(self, factor: float, number: float) -> float:
        if abs(number) <= 1:
            return number
        return type(number)(number * self._rng.uniform(1, factor) + self._rng.random())

    def _formed(self, values: list[Any]) -> Arguments:
        for k, make in self._forms:
            if any(applies(values[k]) for applies, maker in _FORMS if maker is make):
                values[k] = make(values[k])
        return tuple(values)

    def _redrawn(self, value: Any, slot: Slot, share: float) -> Any:
        """The value with about this share of its plain parts drawn anew."""
        rng = self._rng
        pool = self._values.get(slot)
        is_character = pool and type(value) is str and len(value) == 1
        if isinstance(value, _SIZED) and not is_character:
            items = [
                self._redrawn(x, self._inner(slot, k), share) for k, x in enumerate(items_of(value))
            ]
            if type(value) is dict and not _has_arbitrary_keys(value):
                return dict(zip(value, (x for _, x in items), strict=True))
            if len(items) > 1 and self._inner(slot, 0)[-1] is None and rng.random() < 0.3:
                i, j = rng.sample(range(len(items)), 2)
                if not isinstance(items[i], list):
                    items[i], items[j] = items[j], items[i]
            return rebuilt(value, items)
        if not pool or rng.random() > share:
            return value
        if (beyond := self._beyond[slot]) and rng.random() < _SHARE_BEYOND:
            return rng.choice(beyond)
        return self._drawn(pool)

    def _drawn(self, pool: Sequence[Any]) -> Any:
        """A logged value, or one between two logged numbers that are too far apart for labels."""
        rng = self._rng
        x, y = rng.choice(pool), rng.choice(pool)
        if type(x) is not type(y) or type(x) not in (int, float):
            return x
        if abs(x - y) > 3 and rng.random() < 0.5:
            between = rng.uniform(x, y)
            if x % 1 or not math.isfinite(between):
                return between
            return type(x)(round(between))
        if x % 1 and y % 1 and abs(x - y) < 9:
            return rng.uniform(x, y)
        return x

    def _resized(
        self, arguments: Arguments, size: Callable[[int], int], together: bool = True
    ) -> Arguments:
        """If `together`, equal lengths stay equal. A number that always was a length follows it."""
        picks: dict[Any, list[int]] = {}

        def resize(value: Any, slot: Slot) -> Any:
            if not isinstance(value, _SIZED) or not self._lengths[slot] or not value:
                return value
            items = items_of(value)
            if self._inner(slot, 0)[-1] is not None:
                return rebuilt(value, [resize(x, (*slot, k)) for k, x in enumerate(items)])
            key = len(value) if together else (len(value), slot)
            if key not in picks:
                picks[key] = self._rng.choices(range(len(value)), k=size(len(value)))
            return rebuilt(value, [resize(items[k], (*slot, None)) for k in picks[key]])

        made = [resize(x, (k,)) for k, x in enumerate(arguments)]
        for k, j in permutations(range(self._count), 2):
            number, length = (k, "value"), (j, "length")
            if (
                type(made[k]) is int
                and {(number, length, -1), (length, number, -1)} <= self._invariants
            ):
                made[k] += len(made[j]) - len(arguments[j])
        return tuple(made)


def items_of(container: Any) -> list[Any]:
    """A dict's are its pairs. A set's have the same order in every process."""
    if isinstance(container, set | frozenset):
        return sorted(container, key=lambda x: (len(repr(x)), repr(x)))
    return list(container.items() if isinstance(container, dict) else container)


def rebuilt(like: Any, items: list[Any]) -> Any:
    """A container of the same kind. Where a key comes again, another takes its place."""
    if type(like) is str:
        return "".join(map(str, items))
    if isinstance(like, set | frozenset):
        return type(like)(_told_apart(items))
    if isinstance(like, dict):
        is_numbered = len(like) > 1 and not _has_arbitrary_keys(like) and 0 in like
        keys = range(len(items)) if is_numbered else _told_apart([key for key, _ in items])
        return dict(zip(keys, (value for _, value in items), strict=True))
    return type(like)(items)


def _has_arbitrary_keys(table: dict[Any, Any]) -> bool:
    """Whether they are numbers, and not positions. Positions and names are kept as they are."""
    return all(type(x) is int for x in table) and list(table) != list(range(len(table)))


def _told_apart(keys: list[Any]) -> list[Any]:
    """A key that comes again is counted up until it is new, if it is of a kind that can be."""

    def following(key: Any) -> Any:
        if type(key) is tuple and key:
            return *key[:-1], following(key[-1])
        if type(key) is str and key:
            return key[:-1] + chr(ord(key[-1]) % sys.maxunicode + 1)
        return key + 1 if type(key) in (int, float) else key

    taken, apart = set(), []
    for key in keys:
        while key in taken and following(key) != key:
            key = following(key)
        taken.add(key)
        apart.append(key)
    return apart


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """The value with each finite number in it changed."""
    if isinstance(value, dict):
        return {key: _mapped(item, change) for key, item in value.items()}
    if isinstance(value, CONTAINERS):
        return rebuilt(value, [_mapped(item, change) for item in items_of(value)])
    return change(value) if type(value) in (int, float) and abs(value) < 1e18 else value


def distinct(inputs: Iterable[Arguments]) -> list[Arguments]:
    return list({repr(x): x for x in inputs}.values())
