"""A table as a reader found it, and the ways in which its columns can be read."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError
from algolearn.files.arrays import as_column
from algolearn.files.cells import parse_labels, stray_run
from algolearn.files.object_columns import objects
from algolearn.files.snapshots import UNSET
from algolearn.files.values import EncodedColumn, as_label
from algolearn.limits import thread_count
from algolearn.rows import Indices

# Given the header and about the number of rows, it refuses a table before the cells are read.
Check = Callable[[Sequence[str], int], object]
_Part = TypeVar("_Part")
_Read = TypeVar("_Read")
# A column of fewer takes less time to convert than a thread to start.
_ROWS_FOR_THREADS = 20_000


@dataclass(frozen=True)
class Places:
    """Where each row is, for messages: its line in a text file, or else its row, from 0."""

    unit: str
    number: Indices

    @classmethod
    def rows(cls, count: int) -> "Places":
        return cls("row", np.arange(count))

    def __len__(self) -> int:
        return len(self.number)

    def __getitem__(self, row: Any) -> str:
        return f"{self.unit} {self.number[row]}"


@dataclass(frozen=True)
class Column(ABC):
    """A column is read only when it is asked for, so one that is left out may hold anything."""

    name: str
    places: Places

    @property
    @abstractmethod
    def values(self) -> EncodedColumn:
        """As a log's variable: any plain data, and UNSET in an empty cell."""

    @property
    def is_own(self) -> bool:
        """Whether we wrote it, and marked its cells as being exactly what they stand for."""
        return False

    def first(self) -> str:
        """The first cell as text."""
        texts, codes = self.spelled()
        return texts[int(codes[0])]

    def integers(self) -> NDArray[np.int64] | None:
        """The cells, if it is quick to see that each is an integer with one spelling."""
        return None

    def numbers(self) -> NDArray[Any]:
        """As a feature: int64 or float64, with no cell empty."""
        return as_column(self.values.cells(), repr(self.name))

    def spelled(self) -> tuple[list[str], Indices]:
        """The distinct cells as text, "" if empty, and each row's position among them."""
        column = self.values.used()
        return ["" if x is UNSET or x is None else as_label(x) for x in column.values], column.codes

    def labels(self, role: str) -> EncodedColumn:
        """As the names or numbers of states, runs and the like."""
        return self.values

    def order(self) -> EncodedColumn:
        """As counts, seconds or times."""
        return self.values

    def fault(self, row: Any, problem: object) -> InputError:
        return InputError(f"{self.places[row]}, column {self.name!r}: {problem}")

    def filled(self) -> tuple[list[str], Indices]:
        """`spelled`, for a column in which no cell may be empty."""
        texts, codes = self.spelled()
        if "" in texts:
            row = (objects(texts) == "")[codes].argmax()
            raise self.fault(row, "the cell is empty; fill it in, or drop the row")
        return texts, codes


@dataclass(frozen=True)
class ValueColumn(Column):
    """A column whose values were read with its rows."""

    encoded: EncodedColumn

    @property
    def values(self) -> EncodedColumn:
        return self.encoded


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    places: Places
    # Where rows name their own keys, the positions of each row's columns, in its order.
    keys: EncodedColumn | None = None
    # The rows that stand below a repeated header.
    repeats: Sequence[int] = ()
    # If a last line was cut off and has been left out, what is wrong with it.
    cut: str | None = None
    # Where the rows come from files that have no order among them, a number for each row's file.
    part: Indices | None = None
    # Whether a DataFrame's index groups the rows by a level that has no name.
    grouped: bool = False

    @property
    def header(self) -> list[str]:
        return [column.name for column in self.columns]

    def __len__(self) -> int:
        return len(self.places)

    def check_order(self, run: Indices) -> None:
        """Refuse runs, numbered from 0, whose rows the table has in no known order."""
        if self.part is not None:
            last = np.empty(run.max() + 1, np.int64)
            last[run] = self.part
            if (last[run] != self.part).any():
                raise InputError(
                    "the rows of one run lie in several files, which do not show in what order "
                    "they come; name a column that gives the order, or partition by run or domain"
                )


def on_all_cores(read: Callable[[_Part], _Read], parts: Iterable[_Part], rows: int) -> list[_Read]:
    """Reads the parts of a table of so many rows, in order. Arrow lets other threads run."""
    if rows < _ROWS_FOR_THREADS:
        return list(map(read, parts))
    with ThreadPoolExecutor(thread_count(None)) as pool:
        return list(pool.map(read, parts))


def groups_rows(labels: Any) -> bool:
    """Whether these labels of rows come in stretches, one for each, as the numbers of runs do."""
    labels = np.asarray(labels)
    starts = labels[np.append(True, labels[1:] != labels[:-1])]
    return 1 < len(starts) < len(labels) and len(set(starts.tolist())) == len(starts)


def label_columns(columns: Sequence[Column], role: str) -> list[EncodedColumn]:
    """Columns of one kind of label, by their text: integers if all are, and else names."""
    spelled = [column.filled() for column in columns]
    if all(column.is_own for column in columns):
        return [column.values.used() for column in columns]
    meaning = parse_labels([text for texts, _ in spelled for text in texts], role)
    if role == "run" and str in map(type, meaning.values()):
        (texts, codes), column = spelled[0], columns[0]
        if (stray := stray_run(texts, np.bincount(codes))) is not None:
            problem = f"{texts[stray]!r} is not a whole number, as the others are"
            raise column.fault((codes == stray).argmax(), problem)
    return [EncodedColumn(objects(map(meaning.get, texts)), codes) for texts, codes in spelled]
