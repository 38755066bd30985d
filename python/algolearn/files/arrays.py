"""Turns what users pass as features and labels into arrays, without changing any value.

A feature is a number, and a label names a state, a run or a domain. NumPy would silently round a
large integer that stands beside a real, so each column is checked and converted on its own.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError
from algolearn.limits import check_table
from algolearn.rows import Indices

Label = int | str
Labels = NDArray[Any]  # Of int64, or of str.
# int64 if every column is, else float64 if that holds every value exactly, else Python numbers.
Features = NDArray[Any]


# The successor of a run's last row where a table gives none, among names and among integers.
END, END_NUMBER = "(end)", -(2**31)


def end_label(states: Labels) -> Label:
    return END if states.dtype.kind == "U" else END_NUMBER


def reserved_state(end: Label) -> InputError:
    return InputError(f"a state may not be called {end}, which marks the end of a run")


def shown(label: object) -> str:
    return END if label == END_NUMBER else str(label)


def normalized_name(name: object) -> str:
    """A name without what letter case and spacing do to it."""
    return "_".join(shown(name).casefold().split())


def respellings(labels: Iterable[Label], known: Iterable[Label]) -> dict[Label, Label]:
    """Labels that are not known, each with the one absent known label that it is a spelling of."""
    own, others = set(labels), set(known)
    absent: dict[str, list[Label]] = {}
    for label in others - own:
        absent.setdefault(normalized_name(label), []).append(label)
    new = Counter(map(normalized_name, own - others))
    return {
        label: absent[key][0]
        for label in own - others
        if new[key := normalized_name(label)] == len(absent.get(key, ())) == 1
    }


def is_dataframe(value: object) -> bool:
    """Told by its attributes, since pandas is slow to import."""
    return hasattr(value, "columns") and hasattr(value, "iloc")


def as_features(values: Any, allow_nan: bool = False) -> tuple[Features, tuple[bool, ...]]:
    """The matrix, and which of its columns are real."""
    if is_dataframe(values):
        check_table(*values.shape)
        columns = [values.iloc[:, j].to_numpy() for j in range(values.shape[1])]
        checked = [as_column(column, j, allow_nan) for j, column in enumerate(columns)]
        return join_columns(checked, len(values))
    try:
        matrix = np.asarray(values)
        if matrix.dtype.kind == "f" and isinstance(values, list | tuple):
            # NumPy has rounded any large integers that stood beside a float.
            matrix = np.asarray(values, dtype=object)
    except ValueError:
        raise InputError("the rows of features differ in length") from None
    if matrix.ndim != 2:
        raise InputError(f"features must have the shape (rows, columns), not {matrix.shape}")
    check_table(*matrix.shape)
    if matrix.dtype.kind in "bi":
        return matrix.astype(np.int64), (False,) * matrix.shape[1]
    checked = [as_column(column, j, allow_nan) for j, column in enumerate(matrix.T)]
    return join_columns(checked, len(matrix))


def as_column(column: NDArray[Any], name: object, allow_nan: bool = False) -> NDArray[Any]:
    """The column as int64 or float64. `name` is for messages.

    In a user's table a NaN marks a missing value, so by default it is refused.
    """

    def refuse(bad: Any, wanted: str) -> None:
        if np.any(bad):
            row = np.argmax(bad)
            raise InputError(f"feature {name} of row {row} is {column.item(row)!r}, not {wanted}")

    kind = column.dtype.kind
    if kind not in "biuf":
        refuse([not isinstance(value, Real | np.bool_) for value in column], "a number")
        kind = "i" if all(isinstance(value, Integral | np.bool_) for value in column) else "f"
    if kind == "f":
        reals = column.astype(np.float64)
        missing = np.isnan(reals)
        if not allow_nan:
            refuse(missing, "a number")
        if column.dtype == object:
            rounded = (reals.astype(object) != column) & ~missing
            refuse(rounded, "exact in a column of 64-bit reals")
        return reals
    if column.dtype.kind in "uO":
        refuse((column >= 2**63) | (column < -(2**63)), "a 64-bit integer")
    return column.astype(np.int64)


def stack_column(parts: Sequence[NDArray[Any]], name: object) -> NDArray[Any]:
    """The parts as one column. An integer that it would round is refused."""
    alike = len({part.dtype for part in parts}) == 1
    return as_column(np.concatenate(parts, dtype=None if alike else object), name, True)


def join_columns(columns: Sequence[NDArray[Any]], rows: int) -> tuple[Features, tuple[bool, ...]]:
    real = tuple(column.dtype.kind == "f" for column in columns)
    dtype: type = np.int64
    if any(real):
        whole = (column for column in columns if column.dtype.kind != "f")
        exact = all(c.min(initial=0) >= -(2**53) and c.max(initial=0) <= 2**53 for c in whole)
        dtype = np.float64 if exact else object
    matrix: Features = np.empty((rows, len(columns)), dtype)
    for j, column in enumerate(columns):
        matrix[:, j] = column
    return matrix, real


def comparable(features: Features) -> Features:
    """The features with infinity for each NaN, for a search that sorts them or tests equality."""
    if features.dtype == np.int64 or not (missing := features != features).any():
        return features
    return np.where(missing, np.inf, features)


def as_labels(values: Any, name: str, rows: int) -> Labels:
    """One integer or one name for each row."""
    labels = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if labels.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"{name} must have one entry for each of the {rows:,} rows, "
            f"but its shape is {labels.shape}"
        )
    labels = labels.ravel()
    if labels.dtype.kind in "bi":
        return labels.astype(np.int64)
    if labels.dtype.kind == "U":
        return labels.copy()
    entries = labels.tolist()
    if all(isinstance(entry, str) for entry in entries):
        return np.array(entries, dtype=str)
    for row, entry in enumerate(entries):
        if not (isinstance(entry, Real) and abs(float(entry)) < 2**63 and entry % 1 == 0):
            raise InputError(
                f"{name} must hold only integers or only names, but row {row} has {entry!r}"
            )
    return np.array([int(entry) for entry in entries], dtype=np.int64)


def join_labels(parts: Sequence[Labels]) -> Labels:
    """The parts as one column, in which integers become names if any part has names."""
    joined = np.concatenate(parts)
    if len({part.dtype.kind for part in parts}) > 1:
        joined[joined == str(END_NUMBER)] = END
    return joined


def factorize(labels: Labels) -> tuple[list[Any], Indices]:
    """The distinct labels in order of first appearance, and each row's position among them."""
    # Domains and runs come in long stretches, which are quicker to find than to sort.
    starts = np.flatnonzero(np.append(True, labels[1:] != labels[:-1]))[: len(labels)]
    distinct, first, inverse = np.unique(labels[starts], return_index=True, return_inverse=True)
    order = np.argsort(first)
    lengths = np.diff(starts, append=len(labels))
    return distinct[order].tolist(), np.argsort(order)[inverse].repeat(lengths)


def positions(labels: Labels, known: Sequence[Label]) -> Indices:
    """Each label's position in `known`, or -1."""
    distinct, inverse = np.unique(labels, return_inverse=True)
    table = {label: position for position, label in enumerate(known)}
    return np.array([table.get(label, -1) for label in distinct.tolist()], np.int64)[inverse]
