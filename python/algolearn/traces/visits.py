"""The immutable columns of traces, and what follows from them.

`Traces` is this table with a constructor, files and pandas added. Readers and writers work on the
plain table, so they need not know the class that calls them.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError
from algolearn.files.arrays import Features, Label, Labels, as_labels, factorize, positions
from algolearn.rows import Indices, Mask, number_rows
from algolearn.traces.control_flow import ControlFlow
from algolearn.traces.run_groups import stand_in_runs


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Visits:
    """A row for each visit to a state. It takes over its arrays, and makes them read-only."""

    features: Features
    # Which columns of `features` hold reals.
    real: tuple[bool, ...]
    feature_names: tuple[str, ...]
    state: Labels
    successor: Labels
    domain_names: tuple[Label, ...]
    domain_index: Indices
    run: Labels
    run_known: Mask
    order: Indices
    # The successor table, if it is known from more than the rows.
    known_flow: ControlFlow | None = None
    # The last rows of runs that were cut off. They decide nothing, so they are set aside.
    cut_rows: "Visits | None" = None

    def __post_init__(self) -> None:
        for array in self._arrays().values():
            array.flags.writeable = False

    @classmethod
    def of(cls, visits: "Visits") -> Self:
        """The same table as an instance of this class. Nothing is copied."""
        return cls._of_fields(visits.__getstate__())

    @classmethod
    def _of_fields(cls, values: dict[str, Any]) -> Self:
        table = cls.__new__(cls)
        table.__setstate__(values)
        return table

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, values: dict[str, Any]) -> None:
        # Arrays come out of a pickle or a deep copy writable.
        Visits.__init__(self, **values)

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return {name: x for name, x in self.__getstate__().items() if isinstance(x, np.ndarray)}

    def replace(self, **changes: Any) -> Self:
        """A table with copies of these fields in place of its own. Their values are not checked."""
        own = {name: x.copy() if isinstance(x, np.ndarray) else x for name, x in changes.items()}
        return self._of_fields(self.__getstate__() | own)

    def __len__(self) -> int:
        return len(self.state)

    def __getitem__(self, rows: Any) -> Self:
        """The rows that a slice, a mask or an array of positions selects."""
        rows = [rows] if isinstance(rows, int | np.integer) else rows
        part: dict[str, Any] = {name: _rows_of(x, rows) for name, x in self._arrays().items()}
        numbers, examples = number_rows([part["domain_index"]])
        kept, part["domain_index"] = part["domain_index"][examples], numbers
        part["domain_names"] = tuple(self.domain_names[index] for index in kept)
        return self._of_fields(self.__getstate__() | part)

    @property
    def domains(self) -> list[Label]:
        """The domains that have rows. `domain_index` points into this list."""
        return list(self.domain_names)

    @property
    def domain(self) -> Labels:
        """The domain of each row."""
        return _read_only(np.array(self.domain_names)[self.domain_index])

    @cached_property
    def flow(self) -> ControlFlow:
        """The program's successor table, or else the one that the rows show."""
        return self.known_flow or ControlFlow.observed(self.state, self.successor)

    @property
    def branching(self) -> Mask:
        """Which rows are at a branching state."""
        return positions(self.state, self.flow.branching) >= 0

    @property
    def run_index(self) -> Indices:
        """A number for each row's run, from 0, that no run of another domain shares."""
        if len(self.domain_names) == 1 and self.run_known.all():
            return number_rows([self.run])[0]
        return number_rows([self.domain_index, 1 - self.run_known.astype(np.int64), self.run])[0]

    @property
    def group_index(self) -> Indices:
        """A number from 0 for the rows that are held out together, all of one domain.

        A group is a run or, where runs are unknown, a block of neighbouring rows, or the rows
        that share a value of a feature that identifies them.
        """
        return self._group_index.copy()

    @cached_property
    def _group_index(self) -> Indices:
        groups = self.run_index
        for index in np.unique(self.domain_index[~self.run_known]):
            rows = np.flatnonzero(~self.run_known & (self.domain_index == index))
            # A row that was selected twice has one number, and so one group.
            places, examples = number_rows([self.run[rows].astype(np.int64)])
            once = rows[examples]
            found = stand_in_runs(
                self.features[once], self.feature_names, self.state[once], self.successor[once]
            )
            groups[rows] = groups[rows].min() + number_rows([found])[0][places]
        return number_rows([groups])[0]

    def column(self, position: int) -> NDArray[Any]:
        """One feature, as int64 or float64."""
        return self.features[:, position].astype(np.float64 if self.real[position] else np.int64)

    def ranks(self) -> Indices:
        """Each row's position, from 0, among those rows of its run that are here."""
        runs = self.run_index
        by_run = _by_run(runs, self.order)
        sizes = np.bincount(runs)
        ranks = np.empty(len(runs), np.int64)
        ranks[by_run] = np.arange(len(runs)) - (np.cumsum(sizes) - sizes).repeat(sizes)
        return ranks

    def next_rows(self) -> Indices:
        """For each row, the one that comes next in its run, or -1."""
        runs = self.run_index
        order = _by_run(runs, self.order)
        following = np.full(len(self), -1)
        within = runs[order[1:]] == runs[order[:-1]]
        following[order[:-1][within]] = order[1:][within]
        return following


def checked_visits(
    features: Features,
    real: tuple[bool, ...],
    names: Sequence[object],
    *,
    state: Any,
    successor: Any,
    domain: Any = None,
    run: Any = None,
    order: Any = None,
    flow: ControlFlow | None = None,
) -> Visits:
    """Visits that take over a finished matrix, with checked copies of the other columns."""
    rows, width = features.shape
    state, successor = as_labels(state, "state", rows), as_labels(successor, "successor", rows)
    if domain is None or isinstance(domain, str | int):
        domains, domain_index = ["all" if domain is None else domain], np.zeros(rows, np.int64)
    else:
        domains, domain_index = factorize(as_labels(domain, "domain", rows))
    visits = Visits(
        features=features,
        real=real,
        feature_names=tuple(map(str, names)),
        state=state,
        successor=successor,
        domain_names=tuple(domains),
        domain_index=domain_index,
        run=np.arange(rows) if run is None else as_labels(run, "run", rows),
        run_known=np.full(rows, run is not None),
        order=np.arange(rows) if order is None else as_labels(order, "order", rows),
        known_flow=flow,
    )
    if visits.order.dtype != np.int64 and rows:
        raise InputError("order must hold integers")
    if len(visits.feature_names) != width:
        raise InputError(f"there are {len(visits.feature_names)} names for {width} features")
    if len(set(visits.feature_names)) < width:
        name, count = Counter(visits.feature_names).most_common(1)[0]
        raise InputError(f"{count} features have the name {name!r}")
    return visits.replace(order=visits.ranks()) if order is None else visits


def _rows_of(array: NDArray[Any], rows: Any) -> Any:
    # On a matrix, `take` is several times as fast as indexing.
    is_positions = isinstance(rows, np.ndarray) and rows.dtype == np.int64
    return array.take(rows, axis=0) if is_positions and array.flags.c_contiguous else array[rows]


def _by_run(runs: Indices, order: Indices) -> Indices:
    """The rows run after run, each run in its order. Most tables are so already."""
    same = runs[1:] == runs[:-1]
    if np.where(same, order[1:] >= order[:-1], runs[1:] > runs[:-1]).all():
        return np.arange(len(runs))
    return np.lexsort((order, runs))


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array
