"""Reads and writes traces as CSV.

The table is first split into columns of text. A column that a program wrote is then converted in
one call. In any other, each distinct text is parsed by the rules of `cells`, which know how people
and spreadsheets write numbers.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError
from algolearn.limits import check_table
from algolearn.reporting.spreadsheets import write_csv
from algolearn.storage import PathLike
from algolearn.traces.cells import (
    PlainNumbers,
    as_fractions,
    as_integers,
    label_texts,
    number_cells,
    parse_labels,
    parse_number,
    parse_order,
)
from algolearn.traces.columns import stack_column
from algolearn.traces.layout import UNNAMED, Layout, heading, in_lower_case
from algolearn.traces.named_columns import from_columns, to_columns
from algolearn.traces.text_tables import (
    Header,
    TextColumn,
    check_unnamed,
    possible_headers,
    read_table,
)
from algolearn.traces.visits import Visits


def write_rows(path: PathLike, traces: Visits) -> None:
    columns = to_columns(traces)
    write_csv(path, list(columns), zip(*map(number_cells, columns.values()), strict=True))


def parse_traces(text: bytes, layout: Layout) -> Visits:
    header = _find_header(text, layout)
    roles, features = layout.locate(header.names)
    unnamed = [j for j in features if UNNAMED.fullmatch(header.names[j])]
    features = [j for j in features if j not in unnamed]
    table = read_table(text, header, lambda rows: check_table(rows, len(features)))
    check_unnamed(table, unnamed)
    labels: dict[str, Any] = {}
    for group in (("state", "successor"), ("domain",), ("run",)):
        columns = {role: table.columns[roles[role]] for role in group if role in roles}
        numbers: dict[str, Any] = {role: _plain_labels(column) for role, column in columns.items()}
        if all(own is not None for own in numbers.values()):
            labels |= numbers
            continue
        texts = {role: label_texts(column, role) for role, column in columns.items()}
        meaning = parse_labels([text for own in texts.values() for text in own], group[0])
        for role, column in columns.items():
            labels[role] = np.array([meaning[text] for text in texts[role]])[column.codes]
    if "order" in roles:
        column = table.columns[roles["order"]]
        if (order := as_integers(column.cells)) is None:
            order = parse_order(column, header.separator)[column.codes]
        labels["order"] = order
    names = [header.names[j] for j in features]
    if header.names[roles["state"]] != layout.name("state"):
        names = in_lower_case(names)
    values = [number_column(table.columns[j], header.separator) for j in features]
    return from_columns(labels, values, names, table.repeats)


def _find_header(text: bytes, layout: Layout) -> Header:
    """The first line that names the state column among others."""
    for header in possible_headers(text):
        names = header.names
        if sum(map(bool, names)) > 1 and heading(layout.name("state")) in map(heading, names):
            return header
    first = text.lstrip()[:200].splitlines()[0].decode(errors="replace").strip()
    raise InputError(
        f"no header names the column {layout.name('state')!r} among others; name the column that "
        f"holds the state with an option. The file starts with {first!r}"
    )


def _plain_labels(column: TextColumn) -> NDArray[np.int64] | None:
    """The labels, if all are integers with no zero in front, and so have one spelling each."""
    import pyarrow.compute as compute

    if (numbers := as_integers(column.cells)) is None:
        return None
    zeros = column.cells.filter(compute.starts_with(column.cells, "0"))
    return None if compute.any(compute.not_equal(zeros, "0")).as_py() else numbers


def number_column(column: TextColumn, separator: str) -> NDArray[Any]:
    """The column as int64 if all its numbers are whole, and else as float64."""
    if (integers := as_integers(column.cells)) is not None:
        return integers
    if (fractions := as_fractions(column.cells, separator)) is not None:
        return fractions
    plain = PlainNumbers.of(column.texts, separator)
    others = []
    for code, text in zip(plain.others, column.texts.take(plain.others).to_pylist(), strict=True):
        try:
            others.append(parse_number(text, separator))
        except ValueError as error:
            # A column that starts with no number may be one of remarks.
            hint = "; if this column is no feature, list those that are"
            raise column.fault(code, f"{error}{hint if code == column.codes[0] else ''}") from None
    reals = plain.reals[plain.is_real]
    if float not in map(type, others) and (reals == np.floor(reals)).all():
        values = plain.integers.copy()
        values[plain.is_real], values[plain.others] = reals, others
        return values[column.codes]
    large = np.abs(plain.integers).max() > 2**53 or any(
        type(number) is int and abs(number) > 2**53 for number in others
    )
    values = plain.integers.astype(object if large else np.float64)
    values[plain.is_real], values[plain.others] = reals, np.array(others, object)
    return stack_column([values[column.codes]], repr(column.name))
