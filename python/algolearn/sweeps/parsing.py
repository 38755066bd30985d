"""Reads the tables, names and values of a study, as people write them."""

import math
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from algolearn.errors import AlgolearnError, InputError, unknown

_KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text in quotes"}


@contextmanager
def within(place: str) -> Iterator[None]:
    """Say where in the study an error lies."""
    try:
        yield
    except AlgolearnError as error:
        raise type(error)(f"{place}: {error}") from None


@contextmanager
def users_code(problem: str) -> Iterator[None]:
    """Whatever the block raises is a fault of the study, told after the words `problem`."""
    try:
        yield
    except AlgolearnError:
        raise
    except Exception as error:
        raise InputError(f"{problem} {type(error).__name__}: {error}") from error


def table_of(entry: Any, keys: Collection[str] | None = None) -> dict[str, Any]:
    """The table with its keys in their usual spelling, all of them among `keys`."""
    if not isinstance(entry, Mapping):
        raise InputError(f"expected a table of keys and values, not {entry!r}")
    table: dict[str, Any] = {}
    for key, value in entry.items():
        name = word(key) if keys is None else choice("key", key, keys)
        if name in table:
            # To TOML, [Methods.erm] and [methods.fish] lie in two tables.
            both = isinstance(value, Mapping) and isinstance(table[name], Mapping)
            if not both or value.keys() & table[name].keys():
                raise InputError(f"the key {name} is given twice")
            value = {**table[name], **value}
        table[name] = value
    return table


def word(text: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(text).strip().lower())


def choice(what: str, given: object, known: Collection[str]) -> str:
    if isinstance(given, str) and given in known:
        return given
    for name in known:
        if word(name) == word(given):
            return name
    raise unknown(what, given, known)


def as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def values_of(name: str, given: Any, kind: type) -> list[Any]:
    if not (items := as_list(given)):
        raise InputError(f"{name} is an empty list")
    return list(dict.fromkeys(value_of(name, item, kind) for item in items))


def value_of(name: str, given: Any, kind: type) -> Any:
    given = given.item() if isinstance(given, np.generic) else given
    if kind is str and isinstance(given, str | Path):
        return str(given).strip()
    if kind is bool and isinstance(given, bool):
        return given
    number = type(given) in (int, float) and abs(given) < 2**63 and math.isfinite(given)
    if number and (kind is float or (kind is int and given == int(given))):
        return kind(given)
    raise InputError(f"{name} must be {_KINDS[kind]}, not {given!r}")


def domain_names(key: str, given: Any) -> tuple[str, ...]:
    """A domain may go by a number, as in a table's column."""
    names = as_list(given)
    if any(type(name) is bool or not isinstance(name, str | int | np.integer) for name in names):
        raise InputError(f"{key} must name domains, not be {given!r}")
    return tuple(dict.fromkeys(map(str, names)))
