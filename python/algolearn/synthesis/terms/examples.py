"""The rows that a term is fitted to, and what it may give on each of them.

A log does not always pin a value down: an item that was put beside an equal one may have gone
before it or after it. `Between`, `Among` and `StartsWith` stand for such values. Each equals all
that it allows, so one comparison serves for exact and inexact rows alike.
"""

import math
import operator
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np

from algolearn.files.object_columns import Objects, objects
from algolearn.files.snapshots import UNSET
from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.rows import Indices, Mask
from algolearn.synthesis.terms.building import free_variables
from algolearn.synthesis.terms.guarded_execution import Failed, shared_function
from algolearn.synthesis.terms.values import same

# A wrong term is usually wrong on one of this many rows, spread over all.
_FIRST_LOOK = 64


@dataclass(frozen=True, eq=False)
class Between:
    """Equals any number from `low` to `high`."""

    low: float = -math.inf
    high: float = math.inf

    def __eq__(self, other: object) -> bool:
        return isinstance(other, int | float) and self.low <= other <= self.high

    __hash__ = object.__hash__


@dataclass(frozen=True, eq=False)
class Among:
    """Equals any of these values."""

    values: Sequence[Any]

    def __eq__(self, other: object) -> bool:
        return other in self.values

    __hash__ = object.__hash__


@dataclass(frozen=True, eq=False)
class StartsWith:
    """Equals any list that starts with these items, as when a loop was left early."""

    items: list[Any]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list) and other[: len(self.items)] == self.items

    __hash__ = object.__hash__


def between(low: float, high: float) -> Any:
    return low if low == high else Between(low, high)


def among(values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else Among(values)


class Examples:
    """Some rows of variables. `costs` has those that a term may read, and `runs` each row's run."""

    def __init__(
        self,
        costs: Mapping[str, int],
        runs: Indices,
        columns: Mapping[str, Objects],
        parent: "tuple[Examples, Indices] | None" = None,
        labels: Collection[str] = (),
    ) -> None:
        """The texts of the variables in `labels` are mere categories, with no letters or length."""
        self.costs = costs
        self.runs = runs
        self.labels = labels
        self._columns = dict(columns)
        self._parent = parent

    def __len__(self) -> int:
        return len(self.runs)

    def column(self, name: str) -> Objects:
        if name not in self._columns:
            if self._parent is None:
                return np.full(len(self), UNSET, object)
            self._columns[name] = self._parent[0].column(name)[self._parent[1]]
        return self._columns[name]

    def take(self, rows: Any, bound: Mapping[str, Sequence[Any]] | None = None) -> "Examples":
        """These rows, which may repeat, with further variables that have a value for each."""
        rows = _positions(rows)
        columns = {name: objects(values) for name, values in (bound or {}).items()}
        costs = {**dict.fromkeys(columns, 1), **self.costs}
        return Examples(costs, self.runs[rows], columns, (self, rows), self.labels)

    def offering(self, costs: Mapping[str, int]) -> "Examples":
        return Examples(costs, self.runs, self._columns, self._parent, self.labels)

    def offers(self, term: Term) -> bool:
        return all(name in self.costs for name in free_variables(term))

    def integers(self) -> list[tuple[Term, list[Any]]]:
        """The variables on offer that hold an integer on every row, with their values."""
        held = ((name, self.column(name).tolist()) for name in self.costs)
        return [(Variable(name), values) for name, values in held if {*map(type, values)} == {int}]

    def values(self, term: Term) -> list[Any]:
        if isinstance(term, Variable):
            values: list[Any] = self.column(term.name).tolist()
            return values
        if isinstance(term, Constant):
            return [term.value] * len(self)
        function, operands = shared_function(term)
        constants = [x.value for x in operands if isinstance(x, Constant)]
        if len(constants) == len(operands):
            return [function(*constants)] * len(self)
        columns = (repeat(x.value) if isinstance(x, Constant) else self.values(x) for x in operands)
        return list(map(function, *columns))

    def hits(self, term: Term, wanted: Sequence[Any]) -> Mask:
        """The rows on which the term gives what is wanted."""
        values = self.values(term)
        hits = np.fromiter(map(operator.eq, wanted, values), bool, len(self))
        doubtful = np.flatnonzero(~hits)
        if len(doubtful) and same(wanted[doubtful[0]], values[doubtful[0]]):
            hits[doubtful] = [same(wanted[row], values[row]) for row in doubtful.tolist()]
        return hits

    def misses(self, term: Term, wanted: Sequence[Any]) -> Indices:
        """Some of the rows on which the term fails, if there are any."""
        if len(self) > 4 * _FIRST_LOOK:
            rows = np.arange(0, len(self), len(self) // _FIRST_LOOK)
            if len(found := self.take(rows).misses(term, at_rows(wanted, rows))):
                return rows[found]
        return np.flatnonzero(~self.hits(term, wanted))

    def fits(self, term: Term, wanted: Sequence[Any]) -> bool:
        return not len(self.misses(term, wanted))

    def truths(self, test: Term) -> tuple[Mask, Mask]:
        """The rows where a condition holds, and those where it has a value."""
        values = self.values(test)
        truths, defined = np.frombuffer(bytes(map(bool, values)), bool), np.ones(len(self), bool)
        if Failed in map(type, values):
            defined = np.array([type(x) is not Failed for x in values])
        return truths & defined, defined

    def separates(self, test: Term, wanted: Mask) -> bool:
        """Whether a condition has a value on every row, and holds on just the wanted ones."""
        truths, defined = self.truths(test)
        return bool(defined.all() and (truths == wanted).all())

    def support(self, rows: Any) -> int:
        """How many runs these rows are from."""
        return len(np.unique(self.runs[rows]))


def at_rows(values: Sequence[Any], rows: Any) -> list[Any]:
    """The values at the rows that positions or a mask select."""
    return [values[row] for row in _positions(rows).tolist()]


def _positions(rows: Any) -> Indices:
    rows = np.asarray(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.int64)


def subsample(rows: Indices, number: int, seed: int = 0) -> Indices:
    """Up to this many of the rows, at random but always the same."""
    if len(rows) <= number:
        return rows
    return np.sort(rows[_drawn(len(rows), number, seed)])


@lru_cache(maxsize=256)
def _drawn(count: int, number: int, seed: int) -> Indices:
    return np.random.default_rng(seed).choice(count, number, replace=False)
