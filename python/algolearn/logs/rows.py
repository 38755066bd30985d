"""The rows of a table as a log takes them: its variables, and the columns that have a role.

Nothing is known yet of runs or frames: `assembly.py` works those out.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError
from algolearn.files.cells import parse_labels
from algolearn.files.layout import Layout
from algolearn.files.object_columns import check_log, numbered, objects
from algolearn.files.snapshots import UNSET
from algolearn.files.table import Column, Table
from algolearn.files.values import EncodedColumn, as_label, by_first_row
from algolearn.rows import Indices

# Positions of rows. A slice stands for all in the file's order, and selects them without a copy.
RowSelection = Indices | slice
ALL_ROWS = slice(None)
# A column "successor" holds states if this share of its rows name one. The rest may name the
# program's end, which has no row.
_NAMED_STATES = 0.4


@dataclass(frozen=True)
class LogRows:
    table: Table
    # The position of each role's column and of each variable's, and the cells of these.
    roles: Mapping[str, int]
    variables: Mapping[str, int]
    columns: Mapping[int, EncodedColumn]

    @classmethod
    def of(cls, table: Table, layout: Layout) -> "LogRows":
        roles, variables = layout.of_log(table)
        if "successor" in roles:
            own = table.columns[roles["successor"]]
            if "state" not in roles or not _names_states(own, table.columns[roles["state"]]):
                variables[own.name] = roles.pop("successor")
        check_log(len(table), len(variables))
        columns = {j: table.columns[j].values for j in variables.values()}
        columns |= {j: _cells_of(table.columns[j], role) for role, j in roles.items()}
        return cls(table, roles, variables, columns)

    def __len__(self) -> int:
        return len(self.table)

    def role(self, name: str) -> EncodedColumn | None:
        return self.columns[self.roles[name]] if name in self.roles else None

    def where(self, row: Any) -> str:
        return self.table.places[row]

    def mapped(
        self, role: str, function: Callable[[Any], Any], kind: type, rows: RowSelection = ALL_ROWS
    ) -> NDArray[Any]:
        """The function of a role's cell in these rows, or in all. A missing column is all UNSET."""
        if (column := self.role(role)) is None:
            return np.array([function(UNSET)], kind).repeat(len(self.table.places.number[rows]))
        results: NDArray[Any] = np.fromiter(map(function, column.values), kind, len(column.values))
        return results.take(column.codes[rows])

    def require(self, role: str, good: Callable[[Any], bool], wanted: str) -> None:
        column = self.role(role)
        if column is None or all(map(good, column.values)):
            return
        # Some values may be those of no row.
        if not (fine := self.mapped(role, good, bool)).all():
            row, name = fine.argmin(), self.table.header[self.roles[role]]
            if (value := column.values[column.codes[row]]) is UNSET:
                raise InputError(f"{self.where(row)} has no {name!r}, as others have")
            raise InputError(f"{self.where(row)} has {value!r} for {name!r}, not {wanted}")

    def labels(self, role: str, default: str) -> tuple[tuple[str, ...], Indices]:
        """The names in a role's column in order of first appearance, and each row's position."""
        if (column := self.role(role)) is None:
            return (default,), np.zeros(len(self), np.int64)
        self.require(role, lambda value: value not in (UNSET, None, ""), "a label")
        used = by_first_row(column.codes)
        names, positions = numbered([as_label(value) for value in column.values[used]])
        if np.array_equal(used, positions):
            return names, np.asarray(column.codes, np.int64)
        table = np.zeros(len(column.values), np.int64)
        table[used] = positions
        return names, table[column.codes]


def _cells_of(column: Column, role: str) -> EncodedColumn:
    if role == "order":
        return column.order()
    if role == "successor":
        return _successors(column)
    if role in ("run", "state", "domain", "function"):
        return column.labels(role)
    return EncodedColumn(column.values.values.astype(object), column.values.codes)


def _successors(column: Column) -> EncodedColumn:
    texts, codes = column.spelled()
    labels = {
        text: as_label(x) for text, x in parse_labels(list(filter(None, texts)), "run").items()
    }
    return EncodedColumn(objects(labels.get(text, UNSET) for text in texts), codes)


def _names_states(successor: Column, state: Column) -> bool:
    """Whether the column holds states, rather than a variable that has its name."""
    states = {as_label(x) for x in state.labels("state").values if x is not UNSET}
    cells = _successors(successor)
    named = np.array([x in states for x in cells.values])[cells.codes]
    # A variable is unset on the first step, unless it is a parameter.
    return bool(cells.is_set([0])[0] and named.mean() > _NAMED_STATES)
