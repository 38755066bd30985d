"""Samples from the domains of traces."""

from dataclasses import dataclass

import numpy as np

from algolearn.errors import InputError, LimitError
from algolearn.files.arrays import Label
from algolearn.rows import Indices, number_rows
from algolearn.shift.samples import NO_DOUBTS, Doubts, Rows, Sample
from algolearn.shift.unknown_runs import infer_runs
from algolearn.traces import Traces
from algolearn.traces.traces import check_traces

# The time grows with the square of this.
MAX_DOMAINS = 64


@dataclass(frozen=True)
class GroupedTraces:
    """Traces, with the rows that are held out together."""

    traces: Traces
    run: Indices  # For each row, a number that it shares with those of its domain and run.
    doubts: list[Doubts]  # For each domain.

    @classmethod
    def of(cls, traces: Traces) -> "GroupedTraces":
        """A domain with no known run is grouped by its rows, so that sorted ones stay apart."""
        run, doubts = traces.group_index, [NO_DOUBTS] * len(traces.domains)
        members = [rows_of(traces, name) for name in traces.domains]
        unknown = [i for i, rows in enumerate(members) if not traces.run_known[rows].any()]
        for i in unknown:
            logged = np.argsort(traces.run[members[i]].astype(np.int64), kind="stable")
            members[i] = members[i][logged]
        if unknown:
            state, features = number_rows([traces.state])[0], range(len(traces.feature_names))
            inferred = infer_runs([_fold(traces, rows, features, state) for rows in members])
            for i in unknown:
                found, doubts[i] = inferred[i]
                run[members[i]] = np.arange(len(members[i])) if found is None else found
        return cls(traces, run, doubts)

    def sample(
        self, rows: Indices, features: range, seed: int, category: Indices | None = None
    ) -> Sample:
        """Some features of some rows of one domain. `category` has an entry for each row of all."""
        doubts = self.doubts[self.traces.domain_index[rows[0]]] if len(rows) else NO_DOUBTS
        folded = _fold(self.traces, rows, features, category)
        return Sample.shuffled(folded, seed, self.run[rows], doubts.of_columns(features))


def rows_of(traces: Traces, domain: Label) -> Indices:
    if domain not in traces.domains:
        raise InputError(
            f"there is no domain {domain!r}; the traces have {', '.join(map(repr, traces.domains))}"
        )
    return np.flatnonzero(traces.domain_index == traces.domains.index(domain))


def _fold(traces: Traces, rows: Indices, features: range, category: Indices | None) -> Rows:
    table = traces.features[rows, features.start : features.stop].T
    columns = [
        column.astype(np.float64 if traces.real[j] else np.int64)
        for j, column in zip(features, table, strict=True)
    ]
    return Rows.of(columns, np.zeros(len(rows), np.int64) if category is None else category[rows])


def check_comparable(traces: Traces) -> None:
    if not len(check_traces(traces)):
        raise InputError("the traces have no rows")
    check_domain_count(len(traces.domains))


def check_domain_count(count: int) -> None:
    if count > MAX_DOMAINS:
        raise LimitError(f"there are {count:,} domains to compare; the limit is {MAX_DOMAINS}")
