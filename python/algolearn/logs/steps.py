"""The immutable columns of a log, and what follows from them.

`Log` is this table with files and traces added. Readers and writers work on the plain table, so
they need not know the class that calls them.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import chain
from types import MappingProxyType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError, unknown
from algolearn.files.nesting import is_reached_into, members
from algolearn.files.object_columns import Objects, check_log, is_set, objects
from algolearn.files.snapshots import AS_GIVEN, UNSET
from algolearn.files.values import EncodedColumn
from algolearn.rows import Indices, Mask

# The name of the only function of a log that names none.
MAIN = "main"
_PLAIN_COLUMNS = ("depth", "returned", "raised", "source_row")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Steps:
    """A row for each step, run after run. It takes over its arrays, and makes them read-only."""

    # `run`, `state`, `successor` and `function` hold positions in the tuples of names.
    run: Indices
    run_names: tuple[str, ...]
    # A name for each run.
    domains: tuple[str, ...] | None
    state: Indices | None
    state_names: tuple[str, ...]
    # The state that a table of traces names as the next, or -1.
    successor: Indices | None = None
    function: Indices
    function_names: tuple[str, ...]
    # 0 in a run's outermost frame.
    depth: Indices
    # Snapshots from before the step, or UNSET. A value that the frame's previous step also had is
    # the same object.
    variables: Mapping[str, Objects]
    # Each function's variables in order of first appearance.
    order: tuple[tuple[str, ...], ...]
    # On a frame's last step, what it returned, and otherwise UNSET.
    returned: Objects
    # On a frame's last step, the name of the exception that ended it, and otherwise None.
    raised: Objects
    # For each run, whether it was stopped before its end.
    cut: Mask
    # Each step's row, from 0, in the file or table that it came from.
    source_row: Indices

    def __post_init__(self) -> None:
        object.__setattr__(self, "variables", MappingProxyType(dict(self.variables)))
        for array in chain(vars(self).values(), self.variables.values()):
            if isinstance(array, np.ndarray):
                array.flags.writeable = False

    @classmethod
    def of(cls, steps: "Steps") -> Self:
        """The same table as an instance of this class. Nothing is copied."""
        return cls(**steps.__getstate__())

    def __getstate__(self) -> dict[str, Any]:
        own = {field.name: getattr(self, field.name) for field in fields(self)}
        return own | {"variables": dict(self.variables)}

    def __setstate__(self, values: dict[str, Any]) -> None:
        Steps.__init__(self, **values)

    def __len__(self) -> int:
        return len(self.run)

    @cached_property
    def previous(self) -> Indices:
        """For each step, the one before it in its frame, or -1."""
        ends = is_set(self.returned) | self.raised.astype(bool)
        previous = previous_steps(self.run, self.function, self.depth, ends)
        previous.flags.writeable = False
        return previous

    @property
    def last(self) -> Mask:
        """Which steps are the last of their run."""
        return np.asarray(np.diff(self.run, append=-1) != 0)

    def variables_of(self, function: int) -> tuple[str, ...]:
        """In their order, and without the entries that say what became of the arguments."""
        return tuple(name for name in self.order[function] if not name.endswith(AS_GIVEN))

    def select(self, runs: Any) -> Self:
        """The runs that positions, a slice or a mask select. Labels keep their positions."""
        try:
            chosen = np.atleast_1d(np.arange(len(self.run_names))[runs])
        except IndexError as error:
            raise InputError(
                f"cannot select these of {len(self.run_names)} runs: {error}"
            ) from None
        starts = np.searchsorted(self.run, chosen)
        sizes = np.searchsorted(self.run, chosen, "right") - starts
        run = np.repeat(np.arange(len(chosen)), sizes)
        rows = np.arange(len(run)) + (starts - (np.cumsum(sizes) - sizes))[run]
        names = ("state", "successor", "function", *_PLAIN_COLUMNS)
        columns = {name: x[rows] for name in names if (x := getattr(self, name)) is not None}
        return replace(
            self,
            **columns,
            run=run,
            run_names=distinct_names(self.run_names[index] for index in chosen),
            domains=self.domains and tuple(self.domains[index] for index in chosen),
            variables={name: column[rows] for name, column in self.variables.items()},
            cut=self.cut[chosen],
        )

    def without(self, *names: str) -> Self:
        """The log less these variables."""
        for name in names:
            if name not in self.variables:
                raise unknown("variable", name, self.variables)
        return replace(
            self,
            variables={name: x for name, x in self.variables.items() if name not in names},
            order=tuple(tuple(name for name in own if name not in names) for own in self.order),
        )

    def unnested(self, *named: str) -> Self:
        """With the members of each dict that a dotted name reaches into, in the dict's place."""
        parts = {name: {name: column} for name, column in self.variables.items()}
        for name, column in self.variables.items():
            if is_reached_into(name, named, self.variables):
                own = members(name, EncodedColumn.by_identity(column), self.variables)
                parts[name] = {key: x.cells() for key, x in own.items()}
        return replace(
            self,
            variables={key: x for own in parts.values() for key, x in own.items()},
            order=tuple(tuple(key for name in own for key in parts[name]) for own in self.order),
        )

    @classmethod
    def concatenate(cls, logs: Sequence["Steps"]) -> Self:
        """The runs of all these logs, each kept apart. Labels are matched by name."""
        logs = list(logs)
        if not logs or not all(isinstance(log, Steps) for log in logs):
            raise InputError("expected a list of at least one Log")
        if len({log.state is None for log in logs}) > 1:
            raise InputError("some of these logs have states and some have none")
        states = tuple(dict.fromkeys(chain(*(log.state_names for log in logs))))
        order: dict[str, tuple[str, ...]] = {}
        for log in logs:
            for function, own in zip(log.function_names, log.order, strict=True):
                order[function] = tuple(dict.fromkeys(order.get(function, ()) + own))
        names = dict.fromkeys(chain(*(log.variables for log in logs)))
        check_log(sum(map(len, logs)), len(names))
        firsts = np.cumsum([0, *(len(log.run_names) for log in logs)])
        domains = (log.domains or ["all"] * len(log.run_names) for log in logs)
        return cls(
            **{name: np.concatenate([getattr(x, name) for x in logs]) for name in _PLAIN_COLUMNS},
            run=np.concatenate([log.run + first for log, first in zip(logs, firsts, strict=False)]),
            run_names=distinct_names(chain(*(log.run_names for log in logs))),
            domains=tuple(chain(*domains)) if any(log.domains for log in logs) else None,
            state=_joined_labels(logs, "state", "state_names", states),
            state_names=states,
            successor=_joined_labels(logs, "successor", "state_names", states),
            function=_joined_labels(logs, "function", "function_names", tuple(order)),
            function_names=tuple(order),
            variables={name: np.concatenate([x._column(name) for x in logs]) for name in names},
            order=tuple(order.values()),
            cut=np.concatenate([log.cut for log in logs]),
        )

    def _column(self, name: str) -> Objects:
        return self.variables[name] if name in self.variables else filled(len(self), UNSET)


def _joined_labels(logs: Sequence[Steps], column: str, own: str, names: Sequence[str]) -> Any:
    """One column of positions in `names`, or None if no log has the column."""
    if all(getattr(log, column) is None for log in logs):
        return None
    position = {name: index for index, name in enumerate(names)}
    parts = []
    for log in logs:
        table = np.array([*(position[name] for name in getattr(log, own)), -1])
        labels = getattr(log, column)
        parts.append(np.full(len(log), -1) if labels is None else table[labels])
    return np.concatenate(parts)


def filled(count: int, value: object) -> Objects:
    return objects([value]).repeat(count)


def shared_numbers(numbers: NDArray[Any], previous: Indices) -> Objects:
    """Python's numbers for int64 or float64. One that the previous step had is the same object."""
    bits = numbers.view(np.int64)
    kept = np.flatnonzero((previous >= 0) & (bits == bits[previous]))
    cells, origin = numbers.astype(object), np.arange(len(numbers))
    origin[kept] = previous[kept]
    # Each round doubles the distance that a step looks back.
    while not np.array_equal(earlier := origin[origin[kept]], origin[kept]):
        origin[kept] = earlier
    cells[kept] = cells[earlier]
    return cells


def distinct_names(names: Iterable[str]) -> tuple[str, ...]:
    """The names, with "#2", "#3" and so on after those that came before."""
    found: dict[str, int] = {}
    for name in names:
        candidate = name
        while candidate in found:
            found[name] += 1
            candidate = f"{name}#{found[name]}"
        found[candidate] = 1
    return tuple(found)


def previous_steps(run: Indices, function: Indices, depth: Indices, ends: Mask) -> Indices:
    """For each step, the one before it in its frame, or -1. `ends` marks known last steps."""
    by_depth = np.argsort(depth, kind="stable")
    before, after = by_depth[:-1], by_depth[1:]
    # A step that comes from a shallower one starts a frame.
    entered = np.diff(depth, prepend=-1) > 0
    linked = (depth[before] == depth[after]) & (run[before] == run[after])
    linked &= (function[before] == function[after]) & ~ends[before] & ~entered[after]
    previous = np.full(len(run), -1)
    previous[after[linked]] = before[linked]
    return previous
