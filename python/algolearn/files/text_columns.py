"""A column of text, as a CSV file has them.

One that a program wrote is converted in one call. In any other, each distinct text is parsed once,
by the rules of `cells` and `printed`, which know how people, spreadsheets and libraries write.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import AlgolearnError
from algolearn.files.arrays import stack_column
from algolearn.files.cells import (
    GROUPED,
    HEXADECIMAL,
    PlainNumbers,
    as_fractions,
    as_integers,
    leading_zeros,
    parse_number,
)
from algolearn.files.object_columns import Objects, objects
from algolearn.files.printed import INTEGER, NUMPY_TYPE, TEXT, WORDS, cell_value
from algolearn.files.snapshots import UNSET
from algolearn.files.table import Column, Places, label_columns
from algolearn.files.values import EncodedColumn, ValueDecoder
from algolearn.reporting.spreadsheets import as_written
from algolearn.rows import Indices

_HEAD_ROWS = 4096
# What pandas prints for a missing value, and NumPy around a number, a text or a truth value.
_WRAPPED = (
    rf"^(?:<NA>|np\.str_\(['\"](.*)['\"]\)|np\.(?:{NUMPY_TYPE})\('?(.*?)'?\)|np\.(True|False)_)$"
)
_WHOLE_WITH_COMMA = re.compile(r"-?[0-9]+,0+")
# `numpy.savetxt` writes every number with 18 decimals and an exponent.
_OWN_EXPONENT = r"^-?[0-9]+(\.[0-9]{0,17})?e"


@dataclass(frozen=True)
class TextColumn(Column):
    # A chunked Arrow array of strings, without nulls.
    cells: Any
    separator: str = ","

    @cached_property
    def _encoded(self) -> Any:
        return self.cells.dictionary_encode().combine_chunks()

    @cached_property
    def _texts(self) -> Any:
        """The distinct cells in order of first appearance, without what was printed around them."""
        import pyarrow.compute as compute

        texts = compute.utf8_trim_whitespace(self._encoded.dictionary)
        if any(compute.any(compute.starts_with(texts, x)).as_py() for x in ("np.", "<NA>")):
            texts = compute.replace_substring_regex(texts, _WRAPPED, r"\1\2\3")
        # Among times, which start with a digit, this word is pandas's missing one.
        if texts.index("NaT").as_py() >= 0 and any(x[:1].isdigit() for x in texts.to_pylist()):
            texts = compute.if_else(compute.equal(texts, "NaT"), "", texts)
        return texts

    @cached_property
    def _codes(self) -> Indices:
        return np.asarray(self._encoded.indices, np.int64)

    def _row(self, code: Any) -> Any:
        return (self._codes == code).argmax()

    def spelled(self) -> tuple[list[str], Indices]:
        return list(map(as_written, self._texts.to_pylist())), self._codes

    def first(self) -> str:
        return str(replace(self, cells=self.cells[:1])._texts[0].as_py())

    def integers(self) -> NDArray[np.int64] | None:
        return as_integers(self.cells)

    def labels(self, role: str) -> EncodedColumn:
        if role == "function":
            texts, codes = self.filled()
            return EncodedColumn(objects(texts), codes)
        return label_columns([self], role)[0]

    def order(self) -> EncodedColumn:
        """Numbers if all cells are, and else the texts, which may be times."""
        plain = PlainNumbers.of(self._texts, self.separator)
        if plain.is_integer.all() or plain.is_real.all():
            return EncodedColumn(plain.reals if plain.is_real[0] else plain.integers, self._codes)
        texts, codes = self.filled()
        numbers = []
        for code, text in enumerate(texts):
            try:
                numbers.append(parse_number(text, self.separator))
            except ValueError as error:
                if numbers or GROUPED.fullmatch(text):
                    raise self.fault(self._row(code), error) from None
                return EncodedColumn(objects(texts), codes)
        return EncodedColumn(objects(numbers), codes)

    def numbers(self) -> NDArray[Any]:
        """As int64 if all its numbers are whole, and else as float64."""
        if (integers := self.integers()) is not None:
            return integers
        if (fractions := as_fractions(self.cells, self.separator)) is not None:
            return fractions[0]
        plain = PlainNumbers.of(self._texts, self.separator)
        others, texts = [], self._other_texts(plain.others)
        for code, text in texts.items():
            try:
                others.append(parse_number(text, self.separator))
            except ValueError as error:
                # A column that starts with no number may be one of remarks.
                hint = "; if this column is no feature, list those that are" if code == 0 else ""
                raise self.fault(self._row(code), f"{error}{hint}") from None
        if plain.zero_led and (pair := leading_zeros(self._numerals())):
            raise self.fault(
                self._row(self._texts.index(pair[0]).as_py()),
                f"{pair[0]} has zeros in front, and {pair[1]} is not padded alike, so they may be "
                "codes; if they are numbers, write them without the zeros",
            )
        reals = plain.reals[plain.is_real]
        if float not in map(type, others) and (reals == np.floor(reals)).all():
            values = plain.integers.copy()
            values[plain.is_real], values[plain.others] = reals, others
            return values[self._codes]
        large = np.abs(plain.integers).max() > 2**53 or any(
            type(number) is int and abs(number) > 2**53 for number in others
        )
        values = plain.integers.astype(object if large else np.float64)
        values[plain.is_real], values[plain.others] = reals, np.array(others, object)
        return stack_column([values[self._codes]], repr(self.name))

    @cached_property
    def values(self) -> EncodedColumn:
        if (numbers := self._distinct_numbers()) is not None:
            return EncodedColumn(numbers, np.arange(len(numbers)))
        plain, decoder = PlainNumbers.of(self._texts, self.separator), ValueDecoder()
        values = plain.integers.astype(object)
        values[plain.is_real] = plain.reals[plain.is_real]
        lists = self._read_flat_lists(plain.others, values)
        texts = self._other_texts(np.setdiff1d(plain.others, lists, assume_unique=True))
        if plain.zero_led and _are_codes(self._numerals()):
            return EncodedColumn(objects(x or UNSET for x in self.spelled()[0]), self._codes)
        for code, text in texts.items():
            try:
                values[code] = cell_value(text, self.separator, decoder)
            except AlgolearnError as error:
                raise type(error)(str(self.fault(self._row(code), error))) from None
        if words := [code for code in texts if values[code] is TEXT]:
            self._read_as_text(values, texts, words[0])
        if plain.is_real.any() and float not in map(type, values[plain.others]):
            self._read_as_whole(values, plain)
        commas = [code for code, text in texts.items() if _WHOLE_WITH_COMMA.fullmatch(text)]
        if commas and float in map(type, values):
            values[commas] = values[commas].astype(float)
        return EncodedColumn(values, self._codes)

    def _other_texts(self, codes: Indices) -> dict[int, str]:
        return dict(zip(codes.tolist(), self._texts.take(codes).to_pylist(), strict=True))

    def _numerals(self) -> list[str]:
        return list(filter(INTEGER.fullmatch, self._texts.to_pylist()))

    def _distinct_numbers(self) -> NDArray[Any] | None:
        """The cells, if all are integers or all fractions, and the first ones seldom agree."""
        head = self.cells[:_HEAD_ROWS]
        if 4 * len(head.unique()) < len(head):
            return None
        if (integers := self.integers()) is not None:
            return integers
        if (fractions := as_fractions(self.cells, self.separator)) is None:
            return None
        # A whole number among fractions may be an int, which only its text shows.
        whole = self.cells.filter(fractions[1]).combine_chunks()
        return fractions[0] if PlainNumbers.of(whole, self.separator).is_real.all() else None

    def _read_flat_lists(self, codes: Indices, values: Objects) -> Indices:
        """Parse those of these texts that are lists of numbers in one call, and say which."""
        import pyarrow.compute as compute

        flat = compute.match_substring_regex(self._texts.take(codes), r"^\[[-+0-9.e, ]*\]$")
        found: Indices = codes[np.array(flat, bool)]
        with suppress(ValueError):
            texts = self._texts.take(found).to_pylist()
            values[found] = objects(json.loads(f"[{','.join(texts)}]"))
            return found
        return np.zeros(0, np.int64)

    def _read_as_text(self, values: Objects, texts: dict[int, str], word: int) -> None:
        """In a column with text, a word such as "inf" is text too. A number there is ambiguous."""
        for code, value in enumerate(values):
            text = texts.get(code, "0")
            if value is TEXT or text.casefold() in WORDS or HEXADECIMAL.fullmatch(text):
                values[code] = as_written(text)
            elif value is not UNSET and value is not None and type(value) is not str:
                raise self.fault(
                    self._row(word),
                    f"{texts[word]!r} is text, but {self.places[self._row(code)]} has "
                    f"{self._texts[code]}. Leave a missing value empty; if the column has both, "
                    "write each text as JSON, in quotation marks; or ignore the column",
                )

    def _read_as_whole(self, values: Objects, plain: PlainNumbers) -> None:
        """Spreadsheets and pandas write integers with a point, so only an exponent makes a real."""
        import pyarrow.compute as compute

        reals = plain.reals[plain.is_real]
        if (reals == np.floor(reals)).all():
            marked = compute.match_substring_regex(self._texts.filter(plain.is_real), _OWN_EXPONENT)
            if not compute.any(marked).as_py():
                values[plain.is_real] = reals.astype(np.int64)


def _are_codes(numerals: list[str]) -> bool:
    """Whether zeros in front mean something: they are no padding, or stand in strings of bits."""
    return set("".join(numerals)) <= set("01") or leading_zeros(numerals) is not None


def text_column(name: str, places: Places, texts: list[str], codes: Indices) -> TextColumn:
    """The column whose cells are these texts, to be read as a CSV file's would be."""
    import pyarrow

    cells = pyarrow.array(texts, pyarrow.string()).take(codes)
    return TextColumn(name, places, pyarrow.chunked_array([cells]))
