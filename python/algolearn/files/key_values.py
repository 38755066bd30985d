"""Tables as lines of `key=value` pairs, as applications log them (logfmt).

    2024-03-01 10:00:02 INFO session=s4 event=ack cwnd=2 msg="window grew"

Each line with a pair is a row, and each key a column, whose cells are read as a CSV file's are. A
time at the start of the line goes into the column `time`, and all other words into `text`.
"""

import re
from collections.abc import Container
from dataclasses import replace
from typing import Any

import numpy as np

from algolearn.errors import InputError
from algolearn.files.content import utf8
from algolearn.files.object_columns import check_log
from algolearn.files.table import Check, Places, Table
from algolearn.files.text_columns import TextColumn

_KEY = r"[^\W\d][\w.-]*"
_PAIR = re.compile(
    rf"""(?<![^\s,;|])({_KEY})=(
        "(?:[^"\\\n]|\\.)*" | '(?:[^'\\\n]|\\.)*'
        | [\[({{][^=\n]*[\])}}]  # A container may have spaces.
        | \S*?
    )[,;]?(?=\s|$)""",
    re.VERBOSE,
)
_TIME = (
    r"^(?:\[?(?P<time>\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[-+]\d\d:?\d\d)?)\]?)?"
    r"(?P<text>.*)"
)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
# A banner may stand above the first row.
_HEAD_LINES, _HEAD_BYTES = 100, 1 << 14


def has_pairs(data: bytes) -> bool:
    """Whether the first lines have pairs, and are no table with pairs in its cells."""
    head = data[:_HEAD_BYTES].decode(errors="replace").splitlines()[:_HEAD_LINES]
    first = next((k for k, line in enumerate(head) if len(_PAIR.findall(line)) > 1), None)
    return first is not None and not any(
        0 < line.count(mark) <= head[first].count(mark) for line in head[:first] for mark in ",;\t|"
    )


def key_value_table(data: bytes, check: Check) -> Table:
    text = utf8(data, "save it as UTF-8").decode().replace("\r\n", "\n").replace("\r", "\n")
    check_log(text.count("\n") + 1, 0)
    try:
        return _table(text, check)
    except _CutLine as error:
        if not _PAIR.search(whole := text[: text.rfind("\n") + 1]):
            raise InputError(str(error)) from None
        return replace(_table(whole, check), cut=str(error))


class _CutLine(Exception):
    """A fault in a last line that has no line break, and so may have been cut off."""


def _table(text: str, check: Check) -> Table:
    """The pairs of all lines are split off in one call, and then sorted into columns."""
    import pyarrow
    import pyarrow.compute as compute

    parts = _PAIR.split(text)
    between, keys, values = (pyarrow.array(parts[k::3], pyarrow.string()) for k in range(3))
    if not len(keys):
        raise InputError("no line has a pair such as event=ack")
    lines = 1 + np.cumsum(compute.count_substring(between, "\n").to_numpy())
    last = lines[-1]
    numbers, row = np.unique(lines[:-1], return_inverse=True)

    def fault(line: int, problem: str) -> Exception:
        return (_CutLine if line == last else InputError)(f"line {line}: {problem}")

    quoted = compute.match_substring_regex(values, "^['\"]")
    distinct = values.filter(quoted).dictionary_encode()
    for value in (texts := distinct.dictionary.to_pylist()):
        if len(value) < 2 or value[-1] != value[0]:
            line = lines[values.index(value).as_py()]
            raise fault(line, f"the quotation mark of {value[:40]} is not closed")
    plain = pyarrow.array(map(_unquoted, texts), pyarrow.string()).take(distinct.indices)
    values = compute.replace_with_mask(values, quoted, plain)
    others = _other_words(pyarrow.array(" ".join(parts[::3]).split("\n")).take(numbers - 1))
    keys = keys.dictionary_encode()
    names = keys.dictionary.to_pylist()
    cells = {_free_name(name, names): own for name, own in others.items()}
    check([*cells, *names], len(numbers))
    for code, key in enumerate(names):
        pairs = np.flatnonzero(keys.indices.to_numpy() == code)
        if len(twice := pairs[1:][np.diff(row[pairs]) == 0]):
            raise fault(lines[twice[0]], f"the key {key!r} stands twice")
        own = np.full(len(numbers), -1)
        own[row[pairs]] = pairs
        cells[key] = values.take(pyarrow.array(own, mask=own < 0)).fill_null("")
    places, columns = Places("line", numbers), []
    for name, own in cells.items():
        if numbers[-1] == last > numbers[0] and own.index("").as_py() == len(numbers) - 1:
            raise fault(last, f"the line ends before {name!r}, which all others have")
        columns.append(TextColumn(name, places, pyarrow.chunked_array([own])))
    return Table(columns, places)


def _other_words(lines: Any) -> dict[str, Any]:
    """The time and the text of lines whose pairs are gone, if any has them."""
    import pyarrow.compute as compute

    if compute.all(compute.utf8_is_space(lines)).as_py():
        return {}
    time, text = compute.extract_regex(lines, _TIME).flatten()
    words = compute.utf8_split_whitespace(compute.utf8_trim_whitespace(text))
    cells = {"time": time, "text": compute.binary_join(words, " ")}
    return {key: own for key, own in cells.items() if compute.max(own).as_py()}


def _unquoted(value: str) -> str:
    return re.sub(r"""\\([ntr"'\\])""", lambda x: _ESCAPES.get(x[1], x[1]), value[1:-1])


def _free_name(name: str, taken: Container[str]) -> str:
    return _free_name(name + "_", taken) if name in taken else name
