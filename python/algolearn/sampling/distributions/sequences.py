"""Lists, matrices, tuples and strings, and parts of them."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from algolearn.errors import InputError, LimitError
from algolearn.ir.types import NUMBERS, UNKNOWN, Type
from algolearn.limits import MAX_CELLS, check_count
from algolearn.sampling.distributions.base import (
    Distribution,
    Native,
    Size,
    Variadic,
    check_size,
    distribution,
    is_dependent,
    native,
)
from algolearn.sampling.distributions.numbers import Integers


def list_of(items: Type) -> Type:
    return Type.of("list", items=items)


def tuple_of(*fields: Type) -> Type:
    return Type(frozenset({"tuple"}), fields=fields)


@dataclass(frozen=True, repr=False)
class Lists(Distribution):
    """Lists of `length` items. Distinct integers that fill their range are a permutation."""

    items: Any
    length: Size
    _: KW_ONLY
    sorted: bool = False
    distinct: bool = False

    def check(self) -> None:
        check_size(self.length, "the length of Lists")
        items = distribution(self.items).type
        if self.sorted and not _has_order(items):
            raise InputError(f"items of type {items} cannot be sorted")
        if not self.distinct:
            return
        if not isinstance(self.items, Integers):
            raise InputError(f"distinct needs Integers as the items, not {self.items!r}")
        (low, high), (_, longest) = self.items.bounds, distribution(self.length).bounds
        if longest > high - low + 1 and not is_dependent(self):
            raise InputError(f"{self.items} has no {longest} distinct values")

    @property
    def type(self) -> Type:
        return list_of(distribution(self.items).type)

    def native(self) -> Native:
        length = native(self.length)
        if self.distinct:
            lists = Native.distinct_integers(
                native(self.items.low), native(self.items.high), length
            )
        else:
            lists = Native.lists(native(self.items), length)
        return Native.sorted(lists) if self.sorted else lists


def _has_order(values: Type) -> bool:
    if values.names in ({"list"}, {"tuple"}):
        return all(_has_order(part) for part in (values.items, *values.fields) if part)
    return values.names <= NUMBERS or values.names == {"str"}


@dataclass(frozen=True, repr=False)
class Matrices(Distribution):
    """Lists of `rows` rows, which all have the same number of `columns`."""

    cells: Any
    rows: Size
    columns: Size

    def check(self) -> None:
        distribution(self.cells)
        check_size(self.rows, "the number of rows")
        check_size(self.columns, "the number of columns")
        if distribution(self.rows).bounds[1] * distribution(self.columns).bounds[1] > MAX_CELLS:
            raise LimitError(f"{self} may go past the limit of {MAX_CELLS:,} cells")

    @property
    def type(self) -> Type:
        return list_of(list_of(distribution(self.cells).type))

    def native(self) -> Native:
        return Native.matrices(native(self.cells), native(self.rows), native(self.columns))


class Tuples(Variadic):
    """Tuples with one value from each of these."""

    @property
    def type(self) -> Type:
        return tuple_of(*(field.type for field in self.parts()))

    def native(self) -> Native:
        return Native.tuples([field.native() for field in self.parts()])


class Arguments(Tuples):
    """The arguments of a program, in order. Parameters that are left out take their defaults."""


@dataclass(frozen=True, repr=False)
class Strings(Distribution):
    """Strings of `length` characters from the alphabet."""

    length: Size
    alphabet: str = "abcdefghijklmnopqrstuvwxyz"

    def check(self) -> None:
        check_size(self.length, "the length of Strings")
        if not isinstance(self.alphabet, str) or not self.alphabet:
            raise InputError(f"an alphabet is a string that is not empty, not {self.alphabet!r}")

    @property
    def type(self) -> Type:
        return Type.of("str")

    def native(self) -> Native:
        return Native.strings(native(self.length), list(map(ord, self.alphabet)))


@dataclass(frozen=True, repr=False)
class Slices(Distribution):
    """`length` items in a row from anywhere in a list or a string, or all of a shorter one."""

    sequences: Any
    length: Size

    def check(self) -> None:
        check_size(self.length, "the length of Slices")
        if not self.type.names <= {"list", "str"}:
            raise InputError(f"Slices needs lists or strings, not {self.sequences!r}")

    @property
    def type(self) -> Type:
        return distribution(self.sequences).type

    def native(self) -> Native:
        return Native.slices(native(self.sequences), native(self.length))


@dataclass(frozen=True, repr=False)
class Column(Distribution):
    """The item at `index` of each row. The columns of shared rows are lists that go together."""

    rows: Any
    index: int

    def check(self) -> None:
        check_count(self.index, "the index of a column", 0)
        table = distribution(self.rows).type
        if table.names != {"list"} or not self._row.names <= {"list", "tuple"}:
            raise InputError(f"Column needs lists of lists or of tuples, not {self.rows!r}")
        if not self._cell.names:
            raise InputError(f"the rows of {self.rows!r} have no column {self.index}")

    @property
    def _row(self) -> Type:
        return distribution(self.rows).type.items or UNKNOWN

    @property
    def _cell(self) -> Type:
        row = self._row
        field = row.fields[self.index] if self.index < len(row.fields) else UNKNOWN
        return field | (row.items or UNKNOWN)

    @property
    def type(self) -> Type:
        return list_of(self._cell)

    def native(self) -> Native:
        return Native.column(native(self.rows), self.index)
