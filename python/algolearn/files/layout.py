"""Finds which columns of a table have a role, such as the state, and which hold variables.

A column has a role if the user names it for that, or if it has the role's usual name. Letter case
and spacing do not count, since people edit headers in spreadsheets. A program may well have a
variable called `state` or `run_id`, so such a variable is written with `var:` before its name.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from algolearn.errors import InputError, unknown
from algolearn.files.arrays import normalized_name
from algolearn.files.cells import is_number
from algolearn.files.printed import is_container
from algolearn.files.table import Column, Table, groups_rows

# The name that each role's column has unless the user gives another.
ROLES = {role: role for role in ("state", "successor", "run", "domain")} | {"order": "order_in_run"}
ENDINGS = {"returned": "return", "raised": "raise", "cut": "cut_off"}
LOG_ROLES = ROLES | {"function": "function", "depth": "call_depth"} | ENDINGS
LOG_KEYS = (*LOG_ROLES, "features")
_VARIABLE = "var:"
# What pandas and R leave above their column of row numbers.
UNNAMED = re.compile(r"(unnamed: [\d.]+)?", re.IGNORECASE)
# Other names for a run's column, with only their letters. A bare word may also be a variable's.
_RUN_WORDS = "runs?|trace|episode|trajectory|rollout|execution|session"
_RUN_NUMBER = re.compile(
    rf"({_RUN_WORDS})(id|uuid|no|nr|num|number|idx|index|name)|id({_RUN_WORDS})"
    r"|(trial|exec|ep|traj|experiment)(id|uuid)"
)
_RUN_NAME = re.compile(f"{_RUN_WORDS}|{_RUN_NUMBER.pattern}")


class Positions(NamedTuple):
    """The column of each role, and of each variable or feature."""

    roles: dict[str, int]
    variables: dict[str, int]


@dataclass(frozen=True)
class Layout:
    """The columns that the user has named: for roles, as the only variables, or to leave out."""

    roles: Mapping[str, str]
    features: Sequence[str] | None
    ignore: Sequence[str]

    @classmethod
    def of(cls, columns: Mapping[str, Any], ignore: str | Sequence[str] = ()) -> "Layout":
        for key in columns:
            if key not in LOG_KEYS:
                raise unknown("role of a column", key, LOG_KEYS)
        features = columns.get("features")
        return cls(
            {role: name for role, name in columns.items() if name and role in LOG_ROLES},
            [features] if isinstance(features, str) else features,
            [ignore] if isinstance(ignore, str) else ignore,
        )

    def name(self, role: str) -> str:
        return self.roles.get(role, LOG_ROLES[role])

    def of_log(self, table: Table) -> Positions:
        return self._checked(table, self.locate(table.header, LOG_ROLES, table.keys is None))

    def of_traces(self, table: Table) -> Positions:
        found = self.locate(table.header, ROLES)
        if "state" not in found.roles or not {"successor", "run"} & set(found.roles):
            raise InputError(
                "traces need a state column, and either a successor column or a run column; "
                f"there are {', '.join(table.header)}"
            )
        return self._checked(table, found)

    def locate(
        self, header: Sequence[str], usual: Mapping[str, str], tabular: bool = True
    ) -> Positions:
        """`usual` has the roles to look for. `tabular` is false where rows name their own keys."""

        def find(name: str) -> int:
            escaped = name not in header and _VARIABLE + name in header
            return find_column(header, _VARIABLE + name if escaped else name, needed=True) or 0

        def find_all(names: Iterable[str]) -> Iterator[int]:
            """An object that was taken apart stands for its members."""
            for name in names:
                members = [j for j, x in enumerate(header) if x.startswith(f"{name}.")]
                yield from members if members and name not in header else [find(name)]

        roles = {role: find(name) for role, name in self.roles.items()}
        listed = list(find_all(self.features or ()))
        # A column that the user has put to another use does not get the role of its name.
        taken = {*roles.values(), *listed, *find_all(self.ignore)}
        for role, name in usual.items():
            j = None if role in roles else find_column(header, name, needed=False)
            if j is not None and j not in taken:
                roles[role] = j
        free = [j for j in range(len(header)) if j not in taken and j not in roles.values()]
        if "run" not in roles:
            roles |= _run_by_another_name(header, free, _RUN_NAME if tabular else _RUN_NUMBER)
        free = [j for j in free if not (tabular and UNNAMED.fullmatch(header[j]))]
        if usual is ROLES:
            # A model could learn a run's number by heart.
            free = [j for j in free if not _matches(_RUN_NUMBER, header[j])]
        kept = [j for j in free if j not in roles.values()] if self.features is None else listed
        names = [header[j].removeprefix(_VARIABLE) for j in kept]
        for name, count in Counter(names).most_common(1):
            if count > 1:
                kind = "features" if usual is ROLES else "columns"
                raise InputError(f"{count} {kind} have the name {name!r}")
        # A header whose "state" has changed case has had all its names changed.
        if "state" in roles and "state" not in self.roles and header[roles["state"]] != "state":
            lowered = [name.lower() for name in names]
            names = lowered if len(set(lowered)) == len(names) else names
        return Positions(roles, dict(zip(names, kept, strict=True)))

    def _checked(self, table: Table, found: Positions) -> Positions:
        if "run" not in found.roles and (table.grouped or _is_grouping_index(table.columns[0])):
            raise InputError(
                "the index groups the rows by a level that has no name, and no column gives the "
                "run; name that level 'run' with frame.rename_axis, or drop it"
            )
        if table.keys is None and self.features is None:
            # pandas writes the inner level of an index between the run and the other columns.
            index = table.columns[: found.roles.get("state", 0) if "run" in found.roles else 0]
            counts = [j for j, x in enumerate(index) if UNNAMED.fullmatch(x.name) and _counts(x)]
            check_unnamed(table, skipped=[*found.roles.values(), *counts], ignored=self.ignore)
        return found

    def shows_log(self, table: Table) -> bool:
        """Whether the table has what only a log can: frames, lists, words, or unset variables."""
        if table.keys is not None or self.roles.keys() - ROLES.keys():
            return True
        roles, variables = self.locate(table.header, ROLES)
        columns = (table.columns[j] for j in variables.values())
        others = [column for column in columns if not is_number(column.first())]
        endings = (*ENDINGS.values(), "function")
        if any(is_container(x.first()) or heading(x.name) in endings for x in others):
            return True
        if not others or "run" not in roles or "successor" in roles:
            return False
        starts = np.unique(table.columns[roles["run"]].spelled()[1], return_index=True)[1]
        for column in others:
            texts, codes = column.spelled()
            given = [text for text in texts if text]
            unset = given and not any(texts[code] for code in codes[starts])
            if unset and all(is_number(x) or is_container(x) for x in given):
                return True
            if len(texts) > 1 and all(x[:1].isalpha() and not is_number(x) for x in texts):
                return True
        return len(others) == len(variables) and not any(
            is_number(text) for column in others for text in column.spelled()[0]
        )


def heading(name: str) -> str:
    """A column's name in the form in which it is looked up."""
    return normalized_name(name.replace("-", " "))


def find_column(header: Sequence[str], name: str, needed: bool) -> int | None:
    exact = [j for j, own in enumerate(header) if own == name]
    found = exact or [j for j, own in enumerate(header) if heading(own) == heading(name)]
    if len(found) > 1:
        raise InputError(f"{len(found)} columns have the name {name!r}")
    if needed and not found:
        raise InputError(f"there is no column {name!r}, only {', '.join(header)}")
    return found[0] if found else None


def column_name(variable: str) -> str:
    """The name under which a log's variable is written."""
    return _escaped(variable, heading(variable) in LOG_ROLES.values())


def feature_name(feature: str, has_run: bool) -> str:
    """The name under which a feature is written, in a table with a run column or with none."""
    like_run = _matches(_RUN_NUMBER if has_run else _RUN_NAME, feature)
    return _escaped(feature, like_run or heading(feature) in ROLES.values())


def _escaped(name: str, taken: bool) -> str:
    taken = taken or name.startswith((_VARIABLE, "'")) or bool(UNNAMED.fullmatch(name))
    return _VARIABLE + name if taken else name


def check_names(header: Iterable[str]) -> None:
    """Refuse to write a table whose names would not read back."""
    for name in header:
        if name != name.strip():
            raise InputError(f"a table cannot keep the spaces around the name {name!r}; rename it")


def check_unnamed(table: Table, skipped: Sequence[int] = (), ignored: Sequence[str] = ()) -> None:
    """A column with no name is empty, or else stands in front and numbers the rows."""
    for j, column in enumerate(table.columns):
        if not UNNAMED.fullmatch(column.name) or j in skipped or column.name in ignored:
            continue
        in_front = all(map(UNNAMED.fullmatch, table.header[:j])) and (j == 0 or column.name)
        if in_front and column.integers() is not None:
            continue
        texts, codes = column.spelled()
        if any(texts) and not (in_front and "".join(texts).isdigit()):
            place = table.places[np.array(list(map(bool, texts)))[codes].argmax()]
            raise InputError(f"{place} has a value in column {j + 1}, which has no name")


def _is_grouping_index(column: Column) -> bool:
    if not UNNAMED.fullmatch(column.name):
        return False
    numbers = column.integers()
    return groups_rows(column.spelled()[1] if numbers is None else numbers)


def _counts(column: Column) -> bool:
    """Whether it numbers the rows, starting again from 0 here and there."""
    numbers = column.integers()
    return numbers is not None and not numbers[np.diff(numbers, prepend=-1) != 1].any()


def _matches(pattern: re.Pattern[str], name: str) -> bool:
    return bool(pattern.fullmatch(re.sub(r"[\W_]", "", name.casefold())))


def _run_by_another_name(
    header: Sequence[str], free: Sequence[int], pattern: re.Pattern[str]
) -> dict[str, int]:
    found = [j for j in free if _matches(pattern, header[j])]
    found = [j for j in found if "run" in header[j].casefold()] or found
    if len(found) > 1:
        names = " and ".join(repr(header[j]) for j in found)
        raise InputError(f"the columns {names} could each hold the run; name one with an option")
    return {"run": found[0]} if found else {}
