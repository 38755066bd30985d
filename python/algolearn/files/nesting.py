"""Dotted names, such as `ctx.session`, for the members of nested objects.

A column of dicts is one variable, since a program may hold a dict. It is taken apart only when the
user names one of its members.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

from algolearn.errors import InputError
from algolearn.files.object_columns import objects
from algolearn.files.snapshots import UNSET
from algolearn.files.table import Column, Table, ValueColumn
from algolearn.files.values import EncodedColumn


def is_reached_into(name: str, named: Iterable[str], known: Collection[str]) -> bool:
    """Whether the user has named a member of this column, and not another column."""
    return any(x.startswith(f"{name}.") and x not in known for x in named)


def members(name: str, column: EncodedColumn, known: Collection[str]) -> dict[str, EncodedColumn]:
    """A column for each member at any depth, or the column itself if it has no objects."""
    column = column.used()
    found = [dict(_leaves(name, value)) for value in column.values]
    names = dict.fromkeys(key for own in found for key in own)
    if twice := [key for key in names if key != name and key in known]:
        raise InputError(f"{twice[0]!r} names both a column and a member of an object")
    return {
        key: EncodedColumn(objects(own.get(key, UNSET) for own in found), column.codes)
        for key in names or [name]
    }


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if type(value) is dict and all(type(key) is str for key in value):
        for key, item in value.items():
            yield from _leaves(f"{name}.{key}", item)
    elif value is not UNSET:
        yield name, value


def unnested(table: Table, named: Collection[str]) -> Table:
    """The table with the members of each object that `named` reaches into, in its place."""
    parts: list[list[Column]] = [[column] for column in table.columns]
    for j, column in enumerate(table.columns):
        if is_reached_into(column.name, named, table.header):
            own = members(column.name, column.values, table.header)
            parts[j] = [ValueColumn(name, table.places, x) for name, x in own.items()]
    columns = [column for own in parts for column in own]
    if table.keys is None:
        return replace(table, columns=columns)
    position = {id(column): j for j, column in enumerate(columns)}
    shapes = ([position[id(x)] for j in shape for x in parts[j]] for shape in table.keys.values)
    return replace(table, columns=columns, keys=EncodedColumn(objects(shapes), table.keys.codes))
