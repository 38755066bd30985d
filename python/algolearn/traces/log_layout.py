"""Finds which columns of a log have a role, and which hold variables.

A log has the roles of a table of traces, and more for calls. A program may well have a variable
called `state` or `run`, so such a variable is written with `var:` before its name.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from algolearn.errors import InputError
from algolearn.traces.layout import (
    ROLES,
    UNNAMED,
    checked_options,
    find_column,
    heading,
    in_lower_case,
    run_by_another_name,
)

# The name that each role's column has unless the user gives another.
LOG_ROLES = ROLES | {
    "function": "function",
    "depth": "call_depth",
    "returned": "return",
    "raised": "raise",
    "cut": "cut_off",
}
LOG_KEYS = (*LOG_ROLES, "features")
# Put before a variable's name, it says that the column has no role.
_VARIABLE = "var:"


def column_name(variable: str) -> str:
    """The name under which a variable is written."""
    taken = heading(variable) in LOG_ROLES.values() or variable.startswith(_VARIABLE)
    return _VARIABLE + variable if taken or UNNAMED.fullmatch(variable) else variable


@dataclass(frozen=True)
class ColumnPositions:
    """The positions of a table's columns."""

    roles: dict[str, int]
    variables: dict[str, int]
    unnamed: list[int]


@dataclass(frozen=True)
class LogLayout:
    """The columns that the user has named: for roles, as the only variables, or to leave out."""

    roles: Mapping[str, str]
    features: Sequence[str] | None
    ignore: Sequence[str]

    @classmethod
    def of(cls, columns: Mapping[str, Any], ignore: str | Sequence[str] = ()) -> "LogLayout":
        options = checked_options(columns, LOG_KEYS)
        return cls(
            {role: name for role, name in options.items() if name and role in LOG_ROLES},
            options["features"],
            [ignore] if isinstance(ignore, str) else ignore,
        )

    def is_header(self, names: Sequence[str]) -> bool:
        """Whether these cells name a column with a role among others."""
        known = {*map(heading, (*LOG_ROLES.values(), *self.roles.values()))}
        return sum(map(bool, names)) > 1 and not known.isdisjoint(map(heading, names))

    def locate(self, header: Sequence[str], tabular: bool) -> ColumnPositions:
        """`tabular` says that people may have edited the names, as they do in a spreadsheet."""
        plain = [name.removeprefix(_VARIABLE) for name in header]

        def find(name: str) -> int:
            escaped = name not in header and _VARIABLE + name in header
            position = find_column(header, _VARIABLE + name if escaped else name, needed=True)
            assert position is not None
            return position

        roles = {role: find(name) for role, name in self.roles.items()}
        listed = [find(name) for name in self.features or ()]
        # A column that the user has put to another use does not get the role of its name.
        taken = {*roles.values(), *listed, *map(find, self.ignore)}
        for role, usual in LOG_ROLES.items():
            j = None if role in roles else find_column(header, usual, needed=False)
            if j is not None and j not in taken:
                roles[role] = j
        free = [j for j in range(len(header)) if j not in taken and j not in roles.values()]
        if "run" not in roles:
            roles |= run_by_another_name(header, free, bare_words=tabular)
        unnamed = [j for j in free if tabular and UNNAMED.fullmatch(header[j])]
        free = [j for j in free if j not in roles.values() and j not in unnamed]
        kept = free if self.features is None else listed
        names = [plain[j] for j in kept]
        if "state" in roles and "state" not in self.roles and header[roles["state"]] != "state":
            names = in_lower_case(names)
        for j, name in enumerate(names):
            if name in names[:j]:
                raise InputError(f"{names.count(name)} columns have the name {name!r}")
        return ColumnPositions(roles, dict(zip(names, kept, strict=True)), unnamed)
