"""Traces: a row for each visit to a state, with the memory there and the state that followed."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from algolearn.errors import InputError
from algolearn.files.arrays import as_features
from algolearn.files.layout import Layout
from algolearn.files.sources import FORMATS
from algolearn.reporting.previews import PREVIEW_ROWS, rows_html
from algolearn.seeds import seed_or_fresh
from algolearn.storage import PathLike
from algolearn.traces.control_flow import ControlFlow
from algolearn.traces.joining import join_visits
from algolearn.traces.named_columns import from_table, to_pandas, traces_table, write_rows
from algolearn.traces.stored_files import read_stored, write_stored
from algolearn.traces.visits import Visits, checked_visits


def default_names(width: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(width))


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Traces(Visits):
    """An immutable table of visits. It keeps read-only copies of the arrays that it is given.

    `features` is a matrix or a DataFrame of integers or reals. `state`, `successor`, `domain` and
    `run` hold integers or names. With no `domain` there is one. A run belongs to its domain, so two
    domains may both have a run 0. `order` is a row's position in its run, and `flow` is the
    successor table if the rows may not show all of it. A NaN is refused as a missing value, unless
    `flow` is that of a program.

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
        matrix, real = as_features(features, allow_nan=bool(flow and flow.program))
        if feature_names is None:
            feature_names = getattr(features, "columns", default_names(len(real)))
        labels = {"state": state, "successor": successor, "domain": domain, "run": run}
        visits = checked_visits(matrix, real, feature_names, **labels, order=order, flow=flow)
        self.__setstate__(visits.__getstate__())

    @classmethod
    def concatenate(cls, parts: Sequence["Traces"]) -> "Traces":
        """All rows of the parts. Rows that agree in domain and known run count as one run.

        Whole runs that start again in a later part are kept apart, and renamed as in appended logs.
        """
        return cls.of(join_visits(parts))

    def __repr__(self) -> str:
        return (
            f"<Traces: {len(self):,} rows of {len(self.feature_names)} features "
            f"in {len(self.domains)} domain(s)>"
        )

    def _repr_html_(self) -> str:
        frame = self[:PREVIEW_ROWS].to_pandas()
        return rows_html(self, list(frame.columns), frame.itertuples(index=False))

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
    def from_pandas(
        cls, frame: Any, *, ignore: str | Sequence[str] = (), **columns: Any
    ) -> "Traces":
        """Read a DataFrame as `read_traces` reads a CSV file, with the same options."""
        layout = Layout.of(columns, ignore)
        return cls.of(from_table(traces_table(frame, layout), layout))

    def to_pandas(self) -> Any:
        """A DataFrame with a column for each role and each feature."""
        return to_pandas(self)

    def save(self, path: PathLike) -> None:
        """Write one file, which `read_traces` reads. A .csv file keeps only the rows."""
        write = write_rows if Path(path).suffix.lower() in FORMATS["csv"] else write_stored
        write(path, self)

    @classmethod
    def load(cls, path: PathLike) -> "Traces":
        return cls.of(read_stored(path))


def check_traces(traces: object) -> Traces:
    if not isinstance(traces, Traces):
        raise InputError(f"expected Traces, not {type(traces).__name__}")
    return traces
