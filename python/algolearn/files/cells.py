"""The numbers and labels in a text table, as people and spreadsheets write them."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError
from algolearn.rows import Mask

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?", re.IGNORECASE)
_SPACED = re.compile(r"[-+]?\d{1,3}([\s']\d{3})+([.,]\d+)?")
# 1,234 and 1.234 are a fraction in some countries and a whole number in others.
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_PLAIN_REAL = r"-?[0-9]+(\.[0-9]+(e[-+]?[0-9]{1,3})?|e[-+]?[0-9]{1,3})"
_ZERO_LED = re.compile(r"[-+]?0[0-9]+")
HEXADECIMAL = re.compile(r"[-+]?0x[0-9a-f]{1,256}", re.IGNORECASE)
_TRIED = 16
_TRUTH = {"true": 1, "false": 0}
_INFINITE = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
# Tools write "nan" for a missing value, so a NaN that a program held has a spelling of its own.
_NAN = "math.nan"


class NotANumber(ValueError):
    """A text is no number at all, as against one that is ambiguous or too large."""


def number_cells(column: NDArray[Any]) -> list[object]:
    """The column's values, as they are to be written."""
    cells: list[object] = column.tolist()
    if column.dtype.kind == "f":
        for row in np.flatnonzero(np.isnan(column)):
            cells[row] = _NAN
    return cells


def parse_number(text: str, separator: str) -> int | float:
    """An int if the number is whole, however it is written. ValueError says what is wrong."""
    if not text:
        raise ValueError("the cell is empty")
    if text.casefold() in _TRUTH:
        return _TRUTH[text.casefold()]
    plain = text.replace("\N{MINUS SIGN}", "-")
    if plain == _NAN:
        return math.nan
    if plain.casefold() == "nan":
        raise ValueError(f"{text!r} is not a number; if it is no missing value, write {_NAN}")
    if _INFINITE.fullmatch(plain):
        return float(plain)
    if HEXADECIMAL.fullmatch(plain):
        plain = str(int(plain, 16))
    elif _SPACED.fullmatch(plain):
        plain = re.sub(r"[\s']", "", plain)
    elif (grouped := GROUPED.fullmatch(plain)) and (grouped[1] == "," or separator == ";"):
        whole = plain.replace(grouped[1], "")
        raise ValueError(
            f"{text} could be {whole} or a fraction; write {whole}, or {plain.replace(',', '.')}0"
        )
    plain = plain.replace(",", ".")
    if not _NUMBER.fullmatch(plain):
        raise NotANumber(f"{text!r} is not a number")
    number = Decimal(plain)
    # A large number with an exponent has lost its last digits, so it is no integer.
    if number != number.to_integral_value() or ("e" in plain.lower() and abs(number) > 2**53):
        if math.isinf(number):
            raise ValueError(f"{text} is too large for a 64-bit real")
        return float(number)
    if not -(2**63) <= number < 2**63:
        raise ValueError(f"{text} does not fit in a 64-bit integer")
    return int(number)


@dataclass(frozen=True)
class PlainNumbers:
    """Those texts of a column that are numbers as programs write them, parsed all at once."""

    # Where a text has digits only, and its value there.
    is_integer: Mask
    integers: NDArray[np.int64]
    # Where a text has a point or an exponent, and its value there.
    is_real: Mask
    reals: NDArray[np.float64]
    # Whether any text is an integer with a zero in front.
    zero_led: bool = False

    @property
    def others(self) -> NDArray[np.intp]:
        """The positions of the texts that are left for `parse_number`."""
        return np.flatnonzero(~self.is_integer & ~self.is_real)

    @classmethod
    def of(cls, texts: Any, separator: str) -> "PlainNumbers":
        import pyarrow
        import pyarrow.compute as compute

        def matching(pattern: str, among: Any) -> Mask:
            return np.array(compute.match_substring_regex(among, f"^(?:{pattern})$"), bool)

        integers, reals = np.zeros(len(texts), np.int64), np.zeros(len(texts))
        is_integer, is_real = np.zeros((2, len(texts)), bool)
        # Matching takes longer than parsing, so a column of one kind is first tried as it is.
        if (whole := as_integers(texts)) is not None:
            return cls(~is_integer, whole, is_real, reals)
        if (parsed := _cast(texts, "float64")) is not None:
            reals, is_real = parsed.copy(), np.isfinite(parsed) & (parsed != np.floor(parsed))
        rest = np.flatnonzero(~is_real)
        is_integer[rest] = matching(r"-?[0-9]{1,18}", texts.take(rest))
        zero_led = bool(matching(_ZERO_LED.pattern, texts.take(rest)).any())
        integers[is_integer] = texts.filter(is_integer).cast(pyarrow.int64())
        rest = np.flatnonzero(~is_real & ~is_integer)
        rest = rest[matching(_PLAIN_REAL, texts.take(rest))]
        reals[rest] = texts.take(rest).cast(pyarrow.float64())
        is_real[rest] = np.abs(reals[rest]) < 2**53
        if separator == ";":
            is_real &= ~matching(GROUPED.pattern, texts)
        return cls(is_integer, integers, is_real, reals, zero_led)


def as_integers(texts: Any) -> NDArray[np.int64] | None:
    """The numbers, if all these texts are integers as Python prints them."""
    if (integers := _cast(texts, "int64")) is None:
        return None
    # Arrow also takes zeros in front, and hexadecimal, which starts with one.
    for chunk in getattr(texts, "chunks", [texts]):
        if len(chunk):
            _, offsets, letters = chunk.buffers()
            bounds = np.frombuffer(offsets, np.int32, len(chunk) + 1, 4 * chunk.offset)
            if _has_leading_zero(np.frombuffer(letters, np.uint8), bounds):
                return None
    return integers


def _has_leading_zero(letters: NDArray[np.uint8], bounds: NDArray[np.int32]) -> bool:
    zero = letters == ord("0")
    if (zero[1:] & (letters[:-1] == ord("-"))).any():
        return True
    return bool((zero.take(bounds[:-1]) & (np.diff(bounds) > 1)).any())


def leading_zeros(numerals: Sequence[str]) -> tuple[str, str] | None:
    """Two of these integers that show zeros in front to be no padding to one width, if any do."""
    led = [x for x in numerals if _ZERO_LED.fullmatch(x)]
    if not led:
        return None
    # printf counts the sign in the width of %03d, and not in that of %.3d.
    for width in (lambda x: len(x.lstrip("+-")), len):
        longest, shortest = max(led, key=width), min(numerals, key=width)
        if width(longest) == width(shortest):
            return None
    return longest, shortest


def as_fractions(texts: Any, separator: str) -> tuple[NDArray[np.float64], Mask] | None:
    """The numbers and which are whole, if all these texts are plain ones, and some not whole."""
    reals = None if separator == ";" else _cast(texts, "float64")
    if reals is None or not -(2**53) < reals.min() <= reals.max() < 2**53:
        return None
    whole = reals == np.floor(reals)
    return None if whole.all() else (reals, whole)


def _cast(texts: Any, kind: str) -> NDArray[Any] | None:
    import pyarrow

    with suppress(pyarrow.ArrowInvalid):
        # Arrow is slow to fail on many cells.
        texts[:_TRIED].cast(kind)
        return np.asarray(texts.cast(kind))
    return None


def is_number(text: str) -> bool:
    with suppress(ValueError):
        parse_number(text, ",")
        return True
    return False


def whole_number(text: str) -> int | None:
    """The number that a label is. An address such as 0x40 stays a name."""
    with suppress(ValueError):
        is_decimal = text[-1].isdigit() and not HEXADECIMAL.fullmatch(text)
        number = parse_number(text, ",") if is_decimal else None
        return number if isinstance(number, int) else None
    return None


def stray_run(names: Sequence[str], sizes: NDArray[Any]) -> int | None:
    """The position of a word among run numbers, which would silently cut its run in two.

    A word is stray if words are rare, or if it has one row while the longest run has a number.
    """
    # Appended logs use a number again, as in 7#2.
    words = [j for j, x in enumerate(names) if whole_number(x.partition("#")[0] or x) is None]
    if len(names) < 5 * len(words):
        numbered = sizes.max() > 1 and sizes.argmax() not in words
        words = [j for j in words if numbered and sizes[j] == 1]
    return words[0] if words else None


def parse_labels(texts: list[str], role: str) -> Mapping[str, int | str | None]:
    """Integers if all the texts are, and else names."""
    with suppress(ValueError):
        # Plain integers have one spelling each.
        plain = list(map(int, texts))
        if list(map(str, plain)) == texts and max(map(abs, plain), default=0) < 2**63:
            return dict(zip(texts, plain, strict=True))
    numbers = {text: whole_number(text) for text in texts}
    spellings: dict[object, str] = {}
    if None not in numbers.values():
        for text in filter(str.isdigit, texts):
            if (other := spellings.setdefault(numbers[text], text)) != text:
                raise InputError(
                    f"the {role}s {other} and {text} are the same number; write them alike if "
                    "they are one, or else put a letter before each"
                )
        return numbers
    names = {text: normalize("NFC", text) for text in texts}
    if role != "run":
        check_spellings(names.values(), role)
    return names


def _spelling_key(name: str) -> str:
    """What is left of a name without letter case, a full stop and the like."""
    return normalize("NFKC", name).casefold().strip().removesuffix(".")


def check_spellings(names: Iterable[str], role: str) -> None:
    spellings: dict[str, str] = {}
    for name in names:
        if (other := spellings.setdefault(_spelling_key(name), name)) != name:
            raise InputError(
                f"the {role}s {other!r} and {name!r} differ only in letter case or the like; "
                "write them alike if they are one, or else rename one"
            )
