"""Tables as lines of `key=value` pairs, as applications log them (logfmt).

    2024-03-01 10:00:02 INFO session=s4 event=ack cwnd=2 msg="window grew"

Each line with a pair is a row, and each key a column, whose cells are read as a CSV file's are. A
time at the start of the line goes into the column `time`, and all other words into `text`.
"""

import re
from collections import defaultdict

import numpy as np

from algolearn.errors import InputError
from algolearn.files.content import utf8
from algolearn.files.object_columns import check_log
from algolearn.files.table import Check, Places, Table
from algolearn.files.text_columns import text_column

_KEY = r"[^\W\d][\w.-]*"
_PAIR = re.compile(
    rf"""(?<![^\s,;|])({_KEY})=(
        "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*'
        | [\[({{][^=]*[\])}}]  # A container may have spaces.
        | \S*?
    )[,;]?(?=\s|$)""",
    re.VERBOSE,
)
_TIME = re.compile(r"\[?(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[-+]\d\d:?\d\d)?)\]?")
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
    lines = re.split(r"\r\n?|\n", utf8(data, "save it as UTF-8").decode())
    check_log(len(lines), 0)
    cells: dict[str, dict[int, str]] = defaultdict(dict)
    numbers: list[int] = []
    cut = None
    for number, line in enumerate(lines, 1):
        try:
            row = _row(line)
            if row and number == len(lines):
                _check_whole(row, cells, len(numbers))
        except InputError as error:
            # Only the last line has no line break.
            if number < len(lines) or not numbers:
                raise InputError(f"line {number}: {error}") from None
            cut = f"line {number}: {error}"
            break
        for key, text in row.items():
            cells[key][len(numbers)] = text
        if row:
            numbers.append(number)
    if not numbers:
        raise InputError("no line has a pair such as event=ack")
    names = [_free_name(key[1:], cells) if key.startswith("=") else key for key in cells]
    check(names, len(numbers))
    places, columns = Places("line", np.array(numbers)), []
    for name, own in zip(names, cells.values(), strict=True):
        codes = np.zeros(len(numbers), np.int64)
        codes[list(own)] = np.arange(1, len(own) + 1)
        columns.append(text_column(name, places, ["", *own.values()], codes))
    return Table(columns, places, cut=cut)


def _row(line: str) -> dict[str, str]:
    """The cells of a line. Those that have no key of their own get one that starts with "="."""
    time = _TIME.match(line)
    parts = _PAIR.split(line[time.end() :] if time else line)
    words, keys, values = " ".join(parts[::3]).split(), parts[1::3], parts[2::3]
    if not keys:
        return {}
    if len(set(keys)) < len(keys):
        raise InputError(f"the key {max(keys, key=keys.count)!r} stands twice")
    row = {"=time": time[1]} if time else {}
    if words:
        row["=text"] = " ".join(words)
    return row | dict(zip(keys, map(_unquoted, values), strict=True))


def _unquoted(value: str) -> str:
    if not value.startswith(("'", '"')):
        return value
    if len(value) < 2 or value[-1] != value[0]:
        raise InputError(f"the quotation mark of {value[:40]} is not closed")
    return re.sub(r"""\\([ntr"'\\])""", lambda x: _ESCAPES.get(x[1], x[1]), value[1:-1])


def _check_whole(row: dict[str, str], cells: dict[str, dict[int, str]], rows: int) -> None:
    for key, own in cells.items():
        if len(own) == rows and not row.get(key) and all(own.values()):
            raise InputError(f"the line ends before {key.lstrip('=')!r}, which all others have")


def _free_name(name: str, taken: dict[str, dict[int, str]]) -> str:
    return _free_name(name + "_", taken) if name in taken else name
