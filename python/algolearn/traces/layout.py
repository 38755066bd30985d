"""Finds which columns of a table of traces have a role, such as the state, and which are features.

A column has a role if the user names it for that, or if it has the role's usual name. Letter case
and spacing do not count, since people edit headers in spreadsheets.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from algolearn.errors import InputError, unknown
from algolearn.traces.columns import normalized_name

# The name that each role's column has unless the user gives another.
ROLES = {role: role for role in ("state", "successor", "run", "domain")} | {"order": "order_in_run"}
LAYOUT_KEYS = (*ROLES, "features")
# What pandas and R leave above their column of row numbers.
UNNAMED = re.compile(r"(unnamed: \d+)?", re.IGNORECASE)
# Other names for a run's column, with only their letters. A bare word may also be a variable's.
_RUN_WORDS = "runs?|trace|episode|trajectory|rollout|execution|session"
_RUN_NUMBER = re.compile(
    rf"({_RUN_WORDS})(id|uuid|no|nr|num|number|idx|index|name)|id({_RUN_WORDS})"
    r"|(trial|exec|ep|traj|experiment)(id|uuid)"
)
_RUN_NAME = re.compile(f"{_RUN_WORDS}|{_RUN_NUMBER.pattern}")


def heading(name: str) -> str:
    """A column's name in the form in which it is looked up."""
    return normalized_name(name.replace("-", " "))


def checked_options(columns: Mapping[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    """The user's names for columns, with a list for a single feature."""
    for key in columns:
        if key not in keys:
            raise unknown("role of a column", key, keys)
    features = columns.get("features")
    return {**columns, "features": [features] if isinstance(features, str) else features}


def in_lower_case(names: list[str]) -> list[str]:
    """For a header whose "state" has changed case, and which so has had all its names changed."""
    lowered = [name.lower() for name in names]
    return lowered if len(set(lowered)) == len(names) else names


@dataclass(frozen=True)
class Layout:
    """Which columns of a table hold what. By default, every column with no role is a feature."""

    state: str | None = None
    successor: str | None = None
    run: str | None = None
    domain: str | None = None
    order: str | None = None
    features: Sequence[str] | None = None
    ignore: Sequence[str] = ()

    @classmethod
    def of(cls, columns: Mapping[str, Any], ignore: str | Sequence[str] = ()) -> "Layout":
        ignored = [ignore] if isinstance(ignore, str) else ignore
        return cls(**checked_options(columns, LAYOUT_KEYS), ignore=ignored)

    def name(self, role: str) -> str:
        return getattr(self, role) or ROLES[role]

    def locate(self, header: Sequence[str]) -> tuple[dict[str, int], list[int]]:
        """The position of each role that the header has, and of each feature."""
        find = partial(find_column, header)
        named = {role: find(name, True) for role in ROLES if (name := getattr(self, role))}
        listed = [find(name, True) for name in self.features or ()]
        usual = {role: find(ROLES[role], role == "state") for role in ROLES if role not in named}
        # A column that the user has put to another use does not get the role of its name.
        taken = [*listed, *(find(name, True) for name in self.ignore)]
        spare = {r: j for r, j in usual.items() if j not in (*named.values(), *taken)}
        roles = {role: j for role, j in (named | spare).items() if j is not None}
        free = [j for j in range(len(header)) if j not in (*roles.values(), *taken)]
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
