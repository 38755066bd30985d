"""Traces: a row for each visit to a state, with the memory there and the state that followed."""

import copy
from collections import Counter
from collections.abc import Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError
from algolearn.limits import check_table
from algolearn.rows import number_rows
from algolearn.storage import PathLike
from algolearn.tables import write_csv
from algolearn.traces.appended import separate_joined_runs
from algolearn.traces.blocks import stand_in_runs
from algolearn.traces.columns import (
    Indices,
    Label,
    Labels,
    as_features,
    as_labels,
    factorize,
    join_columns,
    join_labels,
    positions,
    stack_column,
)
from algolearn.traces.flow import ControlFlow
from algolearn.traces.seeds import seed_or_fresh

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
_ROW_FIELDS = ("features", "state", "successor", "domain_index", "run", "run_known", "order")


def default_names(width: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(width))


class Traces:
    """A table of visits. It keeps copies of the arrays that it is given.

    `features` is a matrix or a DataFrame of integers or reals. `state`, `successor`, `domain` and
    `run` hold integers or names. With no `domain` there is one. A run belongs to its domain, so two
    domains may both have a run 0. `order` is a row's position in its run, and `flow` is the
    successor table if the rows may not show all of it.

    With no `run`, the mask `run_known` is false and `run` holds the row's number in the table, so
    that its neighbours are still known after any selection. Either way, `group_index` says which
    rows must stay on one side of a split.
    """

    def __init__(
        self,
        features: Any,
        state: Any,
        successor: Any,
        domain: Any = None,
        run: Any = None,
        feature_names: Sequence[str] | None = None,
        *,
        order: Any = None,
        flow: ControlFlow | None = None,
    ) -> None:
        self.features, self.real = as_features(features)
        rows, width = self.features.shape
        self.state = as_labels(state, "state", rows)
        self.successor = as_labels(successor, "successor", rows)
        if domain is None or isinstance(domain, str | int):
            self.domains: list[Label] = ["all" if domain is None else domain]
            self.domain_index: Indices = np.zeros(rows, np.int64)
        else:
            self.domains, self.domain_index = factorize(as_labels(domain, "domain", rows))
        self.run: Labels = np.arange(rows) if run is None else as_labels(run, "run", rows)
        self.run_known = np.full(rows, run is not None)
        self.order = np.arange(rows) if order is None else as_labels(order, "order", rows)
        if order is None:
            self.order = self.ranks()
        if self.order.dtype != np.int64 and rows:
            raise InputError("order must hold integers")
        if feature_names is None:
            feature_names = getattr(features, "columns", default_names(width))
        self.feature_names = tuple(map(str, feature_names))
        if len(self.feature_names) != width:
            raise InputError(f"there are {len(self.feature_names)} names for {width} features")
        for name, count in Counter(self.feature_names).most_common(1):
            if count > 1:
                raise InputError(f"{count} features have the name {name!r}")
        self._flow = flow

    @classmethod
    def _of_arrays(cls, **fields: Any) -> "Traces":
        """Traces that take over arrays which are already in their final form."""
        traces = cls.__new__(cls)
        vars(traces).update(fields)
        return traces

    @classmethod
    def concatenate(cls, parts: Sequence["Traces"]) -> "Traces":
        """All rows of the parts. Rows that agree in domain and known run count as one run.

        Whole runs that start again in a later part are kept apart, and renamed as in appended logs.
        """
        if not parts:
            raise InputError("there are no traces to concatenate")
        first = parts[0]
        for part in parts:
            if (part.feature_names, part._flow) != (first.feature_names, first._flow):
                raise InputError("these traces differ in their features or in their program")
        width, rows = len(first.feature_names), sum(map(len, parts))
        check_table(rows, width)
        columns = [stack_column([part.column(j) for part in parts], j) for j in range(width)]
        features, real = join_columns(columns, rows)
        # Beside a name, a domain's number becomes a name too.
        named = any(isinstance(name, str) for part in parts for name in part.domains)
        own = [np.array(part.domains, str if named else np.int64) for part in parts]
        domains = list(dict.fromkeys(np.concatenate(own).tolist()))
        joined = cls._of_arrays(
            features=features,
            real=real,
            domains=domains,
            domain_index=np.concatenate(
                [positions(n, domains)[p.domain_index] for n, p in zip(own, parts, strict=True)]
            ),
            **{
                name: join_labels([getattr(part, name) for part in parts])
                for name in ("state", "successor", "run_known", "order")
            },
            run=_join_runs(parts),
            feature_names=first.feature_names,
            _flow=first._flow,
        )
        if joined.run_known.all():
            joined.run = separate_joined_runs(joined, [len(part) for part in parts])
        return joined

    def __len__(self) -> int:
        return len(self.state)

    def __repr__(self) -> str:
        return (
            f"<Traces: {len(self):,} rows of {len(self.feature_names)} features "
            f"in {len(self.domains)} domain(s)>"
        )

    def __getitem__(self, rows: Any) -> "Traces":
        """The rows that a slice, a mask or an array of positions selects."""
        part = copy.copy(self)
        rows = [rows] if isinstance(rows, int | np.integer) else rows
        for name in _ROW_FIELDS:
            setattr(part, name, getattr(self, name)[rows])
        kept, part.domain_index = np.unique(part.domain_index, return_inverse=True)
        part.domains = [self.domains[index] for index in kept]
        return part

    @property
    def domain(self) -> Labels:
        """The domain of each row. `domains` lists them, and `domain_index` points into that."""
        return np.array(self.domains)[self.domain_index]

    @property
    def flow(self) -> ControlFlow:
        """The program's successor table, or else the one that the rows show."""
        return self._flow or ControlFlow.observed(self.state, self.successor)

    @property
    def branching(self) -> NDArray[np.bool_]:
        """Which rows are at a branching state."""
        return positions(self.state, self.flow.branching) >= 0

    @property
    def run_index(self) -> Indices:
        """A number for each row's run, from 0, that no run of another domain shares."""
        runs = np.unique(self.run, return_inverse=True)[1]
        return number_rows([self.domain_index, ~self.run_known, runs])[0]

    @property
    def group_index(self) -> Indices:
        """A number from 0 for the rows that are held out together, all of one domain.

        A group is a run or, where runs are unknown, a block of neighbouring rows, or the rows
        that share a value of a feature that identifies them.
        """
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

    def split(self, share: float = 0.2, seed: int | None = None) -> tuple["Traces", "Traces"]:
        """The rest, and this share of each domain's groups. A domain's only group is not held.

        With no `seed`, each call splits anew.
        """
        if not isinstance(share, Real) or not 0 < float(share) < 1:
            raise InputError(f"the share of runs to hold out must lie between 0 and 1, not {share}")
        rng, groups = np.random.default_rng(seed_or_fresh(seed)), self.group_index
        owners = np.zeros(groups.max(initial=-1) + 1, np.int64)
        owners[groups] = self.domain_index
        held = np.zeros(len(owners), bool)
        for own in np.split(np.arange(len(owners)), np.flatnonzero(np.diff(owners)) + 1):
            count = min(max(round(share * len(own)), 1), max(len(own) - 1, 0))
            held[rng.choice(own, count, replace=False)] = True
        return self[~held[groups]], self[held[groups]]

    @classmethod
    def from_pandas(cls, frame: Any, **columns: Any) -> "Traces":
        """Read a DataFrame as `read_traces` reads a CSV file, with the same options."""
        from algolearn.traces.frames import Layout, from_pandas

        return from_pandas(frame, Layout.of(columns))

    def to_pandas(self) -> Any:
        """A DataFrame with a column for each role and each feature."""
        import pandas

        from algolearn.traces.frames import to_columns

        return pandas.DataFrame(to_columns(self))

    def save(self, path: PathLike) -> None:
        """Write one file, which `read_traces` reads. A .csv file keeps only the rows."""
        if Path(path).suffix.lower() in TEXT_SUFFIXES:
            from algolearn.traces.frames import to_columns

            columns = to_columns(self)
            rows = zip(*(column.tolist() for column in columns.values()), strict=True)
            return write_csv(path, list(columns), rows)
        from algolearn.traces.stored_files import write_stored

        write_stored(path, self)

    @classmethod
    def load(cls, path: PathLike) -> "Traces":
        from algolearn.traces.stored_files import read_stored

        return read_stored(path)

    def ranks(self) -> Indices:
        """Each row's position, from 0, among those rows of its run that are here."""
        runs = self.run_index
        by_run = np.lexsort((self.order, runs))
        ranks = np.empty(len(runs), np.int64)
        ranks[by_run] = np.arange(len(runs)) - np.searchsorted(runs[by_run], runs[by_run])
        return ranks


def _join_runs(parts: Sequence[Traces]) -> Labels:
    """The runs of all parts. Where they are unknown, a part's rows follow those before it."""
    runs, following = [], 0
    for part in parts:
        numbers = part.run[~part.run_known].astype(np.int64)
        numbers += max(following - numbers.min(initial=following), 0)
        following = numbers.max(initial=following - 1) + 1
        places = np.argsort(np.argsort(~part.run_known, kind="stable"))
        runs.append(np.concatenate([part.run[part.run_known], numbers])[places])
    return join_labels(runs)


def check_traces(traces: object) -> Traces:
    if not isinstance(traces, Traces):
        raise InputError(f"expected Traces, not {type(traces).__name__}")
    return traces
