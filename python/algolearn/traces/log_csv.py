"""Logs as CSV. A cell holds a number, a word, or a container as JSON or as Python prints it."""

import ast
import json
import math
import re
from contextlib import suppress
from typing import Any
from warnings import catch_warnings

import numpy as np

from algolearn.errors import AlgolearnError, InputError
from algolearn.reporting.spreadsheets import as_written
from algolearn.rows import Indices
from algolearn.traces.cells import (
    PlainNumbers,
    as_fractions,
    as_integers,
    label_texts,
    parse_labels,
    parse_number,
    parse_order,
)
from algolearn.traces.log_layout import LogLayout
from algolearn.traces.log_rows import LogRows
from algolearn.traces.log_values import EncodedColumn, ValueDecoder, as_json, too_deep
from algolearn.traces.snapshots import UNSET
from algolearn.traces.steps import Objects, check_log, objects
from algolearn.traces.text_tables import (
    Header,
    TextColumn,
    check_unnamed,
    csv_text,
    possible_headers,
    read_table,
    without_cut_line,
)

_NONE = ("null", "None")
_WORDS = {"true": True, "false": False, "nan": math.nan, "-nan": math.nan, "math.nan": math.nan}
_WORDS |= {
    f"{sign}{word}": float(f"{sign}inf") for sign in ("", *"+-") for word in ("inf", "infinity")
}
_INTEGER = re.compile(r"[-+]?[0-9]+")
_NUMERAL = re.compile(r"[-+\N{MINUS SIGN}]?[.,]?\d[\d\s'.,]*(e[-+]?\d+)?", re.IGNORECASE)
_WORD = re.compile(r"[A-Za-z_]\w*( \w+)*")
_HEAD_ROWS = 4096
_CALLS = ("set", "frozenset", "deque")
_OPENINGS = ("[", "(", "{", '"', *(f"{name}(" for name in _CALLS))
# Stands for a cell that is just text.
_TEXT = object()


def csv_rows(data: bytes, layout: LogLayout) -> LogRows:
    whole = csv_text(data)
    header = find_header(whole, layout)
    positions = layout.locate(header.names, tabular=True)
    text = without_cut_line(whole, header)
    table = read_table(text, header, lambda rows: check_log(rows, len(positions.variables)))
    check_unnamed(table, positions.unnamed if layout.features is None else ())
    columns, decoder = {}, ValueDecoder()
    for j in positions.variables.values():
        numbers = _numbers(table.columns[j], header.separator)
        columns[j] = numbers or _values(table.columns[j], header.separator, decoder)
    for role, j in positions.roles.items():
        column = table.columns[j]
        if role == "order":
            columns[j] = EncodedColumn(
                parse_order(column, header.separator).astype(object), column.codes
            )
        elif role in ("run", "state", "domain", "function"):
            columns[j] = _labels(column, role)
        elif role == "successor" and _names_states(column, table.columns, positions.roles):
            columns[j] = EncodedColumn(
                objects(as_written(x) or UNSET for x in column.texts.to_pylist()), column.codes
            )
        else:
            columns[j] = _values(column, header.separator, decoder)
    cut = len(text) < len(whole)
    return LogRows(header.names, positions, columns, table.lines, "line", None, table.repeats, cut)


def find_header(text: bytes, layout: LogLayout) -> Header:
    """The first line that names a column with a role, or else the first line of the file."""
    first: list[Header] = []
    for header in possible_headers(text):
        if layout.is_header(header.names):
            return header
        if not first or header.line == first[0].line:
            first.append(header)
    found = max(first, key=lambda header: len(header.names), default=None)
    if found is None or any(map(_NUMERAL.fullmatch, found.names)):
        raise InputError("the first line must name the columns")
    return found


def _names_states(column: TextColumn, columns: list[TextColumn], roles: dict[str, int]) -> bool:
    """Whether it holds states as they are written, rather than the values of a variable."""
    states = set(columns[roles["state"]].texts.to_pylist()) if "state" in roles else set()
    texts = column.texts.to_pylist()
    return texts[0] in states


def _labels(column: TextColumn, role: str) -> EncodedColumn:
    texts = label_texts(column, role)
    if role == "function":
        return EncodedColumn(objects(map(as_written, texts)), column.codes)
    return EncodedColumn(objects(map(parse_labels(texts, role).__getitem__, texts)), column.codes)


def _numbers(column: TextColumn, separator: str) -> EncodedColumn | None:
    """The column, if it has only integers or only fractions, and its first rows seldom agree."""
    head = column.cells[:_HEAD_ROWS]
    if 4 * len(head.unique()) < len(head):
        return None
    numbers: Any = as_integers(column.cells)
    if numbers is None:
        numbers = as_fractions(column.cells, separator)
        if numbers is None:
            return None
        # A whole number among fractions may be an int, which only its text shows.
        whole = column.cells.filter(numbers == np.floor(numbers)).combine_chunks()
        if not PlainNumbers.of(whole, separator).is_real.all():
            return None
    return EncodedColumn(numbers, np.arange(len(numbers)))


def _values(column: TextColumn, separator: str, decoder: ValueDecoder) -> EncodedColumn:
    plain = PlainNumbers.of(column.texts, separator)
    values = plain.integers.astype(object)
    values[plain.is_real] = plain.reals[plain.is_real]
    others = plain.others
    others = np.setdiff1d(others, _read_flat_lists(column, others, values), assume_unique=True)
    texts = dict(zip(others.tolist(), column.texts.take(others).to_pylist(), strict=True))
    for code, text in texts.items():
        try:
            values[code] = _cell(text, separator, decoder)
        except AlgolearnError as error:
            raise type(error)(str(column.fault(code, error))) from None
    if words := [code for code in texts if values[code] is _TEXT]:
        _read_as_text(column, values, texts, words)
    # Spreadsheets and pandas write whole numbers with a point, so only an exponent makes one real.
    reals = plain.reals[plain.is_real]
    if len(reals) and (reals == np.floor(reals)).all() and float not in map(type, values[others]):
        written = "".join(column.texts.filter(plain.is_real).to_pylist())
        if "e" not in written:
            values[plain.is_real] = reals.astype(np.int64)
    return EncodedColumn(values, column.codes)


def _read_flat_lists(column: TextColumn, codes: Indices, values: Objects) -> Indices:
    """Parse those of these texts that are lists of numbers in one call, and say which they were."""
    import pyarrow.compute as compute

    flat = compute.match_substring_regex(column.texts.take(codes), r"^\[[-+0-9.e, ]*\]$")
    found: Indices = codes[np.array(flat, bool)]
    with suppress(ValueError):
        values[found] = objects(json.loads(f"[{','.join(column.texts.take(found).to_pylist())}]"))
        return found
    return np.zeros(0, np.int64)


def _read_as_text(
    column: TextColumn, values: Objects, texts: dict[int, str], words: list[int]
) -> None:
    """In a column with text, a word such as "inf" is text too. A number there is ambiguous."""
    for code, value in enumerate(values):
        text = texts.get(code, "0")
        if value is _TEXT or text.casefold() in _WORDS:
            values[code] = as_written(text)
        elif value is not UNSET and value is not None and type(value) is not str:
            raise column.fault(
                words[0],
                f"{texts[words[0]]!r} is text, but line {column.line(code)} has "
                f"{column.texts[code]}. Leave a missing value empty; if the column has both, "
                "write each text as JSON, in quotation marks; or ignore the column",
            )


def _cell(text: str, separator: str, decoder: ValueDecoder) -> Any:
    if text.startswith(_OPENINGS):
        value = _literal(text)
        return value if value is _TEXT else decoder(value)
    if not text:
        return UNSET
    if text in _NONE:
        return None
    if text.casefold() in _WORDS:
        return _WORDS[text.casefold()]
    if not _NUMERAL.fullmatch(text):
        return _TEXT
    try:
        if _INTEGER.fullmatch(text):
            return int(text)
        number = parse_number(text, separator)
    except ValueError as error:
        if str(error).endswith("is not a number"):
            return _TEXT
        raise InputError(str(error)) from None
    return float(number) if "e" in text.lower() else number


def _literal(text: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise too_deep() from None
    except ValueError:
        with suppress(SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
            with catch_warnings(action="ignore"):
                tree = ast.parse(text, mode="eval")
            # To Python, (5) is 5. To a spreadsheet it is -5.
            if isinstance(tree.body, ast.List | ast.Tuple | ast.Set | ast.Dict | ast.Call):
                return _printed(tree.body)
    return _TEXT


def _printed(node: Any) -> Any:
    """The tagged value of what Python's `repr` wrote. Nothing is run."""
    match node:
        case ast.List(items):
            return list(map(_printed, items))
        case ast.Tuple(items) | ast.Set(items):
            return {f"${type(node).__name__.lower()}": list(map(_printed, items))}
        case ast.Dict(keys, items):
            return {"$dict": [list(map(_printed, pair)) for pair in zip(keys, items, strict=True)]}
        case ast.Call(ast.Name(name), [], []) if name in _CALLS:
            return {f"${name}": []}
        case ast.Call(ast.Name(name), [ast.List(items) | ast.Set(items)]) if name in _CALLS:
            return {f"${name}": list(map(_printed, items))}
        case ast.Name() | ast.UnaryOp(ast.USub(), ast.Name()) if ast.unparse(node) in _WORDS:
            return _WORDS[ast.unparse(node)]
    return ast.literal_eval(node)


def csv_cells(values: Objects) -> list[object]:
    """The distinct values of a column as cells that read back the same."""
    own = [value for value in values if value is not UNSET]
    words = all(type(x) is str and _WORD.fullmatch(x) and _is_text(x) for x in own)
    return [None if x is UNSET else x if words else _written(x) for x in values]


def _is_text(word: str) -> bool:
    return word not in _NONE and word.casefold() not in _WORDS


def _written(value: Any) -> object:
    if type(value) is float and math.isfinite(value):
        return _Real(value) if value.is_integer() else value
    # This refuses an integer that is too long, also where the number itself is written.
    text = as_json(value)
    return value if type(value) in (int, float) and value == value else text


class _Real(float):
    """A whole number that is written with an exponent, so that it stays a real."""

    def __repr__(self) -> str:
        text = super().__repr__()
        return text if "e" in text else f"{text}e0"
