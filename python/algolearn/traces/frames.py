"""Traces as named columns, which is how CSV files and DataFrames hold them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError, unknown
from algolearn.traces.appended import separate_runs
from algolearn.traces.columns import as_column, end_label, folded, join_columns
from algolearn.traces.cuts import without_cut_rows
from algolearn.traces.times import is_count, ranks_in_time
from algolearn.traces.visits import Visits, checked_visits

# The name that each role's column has unless the user gives another.
ROLES = {role: role for role in ("state", "successor", "run", "domain")} | {"order": "order_in_run"}
LAYOUT_KEYS = (*ROLES, "features")

# What pandas and R leave above their column of row numbers.
UNNAMED = re.compile(r"(unnamed: \d+)?", re.IGNORECASE)

# The entry of a DataFrame's `attrs` that lists the features in which NaN is no missing value.
_HOLDS_NAN = "nan_features"

# Other names for a run's column, with only their letters. A bare word may also be a variable's.
_RUN_WORDS = "runs?|trace|episode|trajectory|rollout|execution|session"
_RUN_NUMBER = re.compile(
    rf"({_RUN_WORDS})(id|uuid|no|nr|num|number|idx|index|name)|id({_RUN_WORDS})"
    r"|(trial|exec|ep|traj|experiment)(id|uuid)"
)
_RUN_NAME = re.compile(f"{_RUN_WORDS}|{_RUN_NUMBER.pattern}")


def heading(name: str) -> str:
    """A column's name in the form in which it is looked up."""
    return folded(name.replace("-", " "))


@dataclass(frozen=True)
class Layout:
    """Which columns of a table hold what. By default, every column with no role is a feature."""

    state: str | None = None
    successor: str | None = None
    run: str | None = None
    domain: str | None = None
    order: str | None = None
    features: Sequence[str] | None = None

    @classmethod
    def of(cls, columns: Mapping[str, Any]) -> "Layout":
        for role in columns.keys() - LAYOUT_KEYS:
            raise unknown("role of a column", role, LAYOUT_KEYS)
        one = isinstance(columns.get("features"), str)
        return cls(**{**columns, "features": [columns["features"]]} if one else columns)

    def name(self, role: str) -> str:
        return getattr(self, role) or ROLES[role]

    def locate(self, header: Sequence[str]) -> tuple[dict[str, int], list[int]]:
        """The position of each role that the header has, and of each feature."""

        find = partial(find_column, header)
        named = {role: find(name, True) for role in ROLES if (name := getattr(self, role))}
        listed = [find(name, True) for name in self.features or ()]
        usual = {role: find(ROLES[role], role == "state") for role in ROLES if role not in named}
        # A column that the user has put to another use does not get the role of its name.
        spare = {r: j for r, j in usual.items() if j not in (*named.values(), *listed)}
        roles = {role: j for role, j in (named | spare).items() if j is not None}
        free = [j for j in range(len(header)) if j not in (*roles.values(), *listed)]
        if "run" not in roles:
            roles |= run_by_another_name(header, free)
        if "state" not in roles or not {"successor", "run"} & set(roles):
            raise InputError(
                "traces need a state column, and either a successor column or a run column; "
                f"there are {', '.join(header)}"
            )
        rest = [j for j in free if j not in roles.values() and not _matches(_RUN_NUMBER, header[j])]
        return roles, rest if self.features is None else [j for j in listed if j is not None]


def find_column(header: Sequence[str], name: str, needed: bool) -> int | None:
    exact = [j for j, own in enumerate(header) if own == name]
    found = exact or [j for j, own in enumerate(header) if heading(own) == heading(name)]
    if len(found) > 1:
        raise InputError(f"{len(found)} columns have the name {name!r}")
    if needed and not found:
        raise InputError(f"there is no column {name!r}, only {', '.join(header)}")
    return found[0] if found else None


def _matches(pattern: re.Pattern[str], name: str) -> bool:
    return bool(pattern.fullmatch(re.sub(r"[\W_]", "", name.casefold())))


def run_by_another_name(
    header: Sequence[str], free: Sequence[int], bare_words: bool = True
) -> dict[str, int]:
    found = [j for j in free if _matches(_RUN_NAME if bare_words else _RUN_NUMBER, header[j])]
    found = [j for j in found if "run" in header[j].casefold()] or found
    if len(found) > 1:
        names = " and ".join(repr(header[j]) for j in found)
        raise InputError(f"the columns {names} could each hold the run; name one with an option")
    return {"run": found[0]} if found else {}


def from_columns(
    roles: Mapping[str, Any],
    features: Sequence[NDArray[Any]],
    names: Sequence[str],
    headers: Sequence[int] = (),
) -> Visits:
    """With no successors, the rows are whole runs in order, and each ends in a made-up state.

    `features` are int64 or float64. `headers` lists the rows that stand below a repeated header.
    """
    matrix, real = join_columns(features, len(roles["state"]))
    timed = "order" in roles and not is_count(roles["order"])
    if timed:
        # Doubled, so that they pass for a clock and not for a count of each run's steps.
        roles = {**roles, "order": 2 * ranks_in_time(roles["order"])}
    traces = checked_visits(matrix, real, names, **{"successor": roles["state"], **roles})
    if "run" in roles:
        ordered, has_successor = "order" in roles, "successor" in roles
        runs = separate_runs(traces, ordered=ordered, has_successor=has_successor, headers=headers)
        if runs is not traces.run:
            traces = traces.replace(run=runs)
            traces = traces if ordered else traces.replace(order=traces.ranks())
    if "successor" not in roles:
        following = traces.next_rows()
        inner = following >= 0
        if (traces.order[following[inner]] == traces.order[inner]).any():
            raise InputError(
                "two rows of one run have the same order; if logs were appended, give each log's "
                "runs their own numbers"
            )
        if (end := end_label(traces.state)) in traces.state:
            raise InputError(f"a state may not be called {end}, which marks the end of a run")
        successor = np.where(inner, traces.state[following], end)
        return without_cut_rows(traces.replace(successor=successor, order=traces.ranks()))
    return traces.replace(order=traces.ranks()) if timed else traces


def to_columns(traces: Visits) -> dict[str, Any]:
    columns = {ROLES[role]: getattr(traces, role) for role in ("domain", "run", "order", "state")}
    if not traces.run_known.any():
        del columns[ROLES["run"]]
    elif not traces.run_known.all():
        blocks = np.char.add("block ", traces.group_index.astype(str))
        runs = np.char.add("run ", traces.run.astype(str))
        columns[ROLES["run"]] = np.where(traces.run_known, runs, blocks)
    for position, name in enumerate(traces.feature_names):
        if name in ROLES.values():
            raise InputError(f"a feature is called {name!r}, as another column must be; rename it")
        columns[name] = traces.column(position)
    return columns | {"successor": traces.successor}


def to_pandas(traces: Visits) -> Any:
    import pandas

    columns = to_columns(traces)
    frame = pandas.DataFrame(columns)
    if names := [name for name in traces.feature_names if np.isnan(columns[name]).any()]:
        frame.attrs[_HOLDS_NAN] = names
    return frame


def from_pandas(frame: Any, layout: Layout) -> Visits:
    header = [str(name).strip() for name in frame.columns]
    roles, features = layout.locate(header)
    if layout.features is None and features[:1] == [0] and UNNAMED.fullmatch(header[0]):
        del features[0]
    holds_nan = frame.attrs.get(_HOLDS_NAN, ())
    return from_columns(
        {role: frame.iloc[:, j].to_numpy() for role, j in roles.items()},
        [
            as_column(frame.iloc[:, j].to_numpy(), repr(header[j]), header[j] in holds_nan)
            for j in features
        ],
        [header[j] for j in features],
    )
