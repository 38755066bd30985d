"""Proposes terms for a text that is built a piece at a time: of letters, numerals and fields.

Pieces that every row shows are taken off both ends of the wanted texts. What is then left may be a
numeral or a letter, whose number the solver finds, or the digits of a word in some alphabet.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial, reduce
from itertools import groupby, islice
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term
from algolearn.rows import Mask
from algolearn.synthesis.costs import LEAST_SUPPORT
from algolearn.synthesis.terms.building import (
    in_each_arm,
    negated,
    op,
    operands_of,
    plus,
    rewritten,
)
from algolearn.synthesis.terms.examples import Examples, at_rows, subsample
from algolearn.synthesis.terms.term_search import TermSearch
from algolearn.synthesis.words.columns import integer_columns, places
from algolearn.synthesis.words.open_cases import LETTER_CLASSES

_MOST_PLACES = 40
_MOST_NUMBERS = 12
_MOST_PIECES = 40
_FIRST_LOOK = 24
_WORK_FOR_A_PIECE = 60_000
_BASES = {"d": 10, "x": 16, "X": 16, "b": 2}
_FORMATS = ("d", "02d", "02x", "02X", "08b", "x", "X", "b")


def text_proposals(search: TermSearch, examples: Examples, wanted: Sequence[str]) -> Iterator[Term]:
    pieces = _Pieces(search, examples)
    before, rest = pieces.taken_off(list(wanted), at_the_end=False)
    after, rest = pieces.taken_off(rest, at_the_end=True)
    if not any(rest):
        yield _concatenated([*before, *after])
    elif not before and not after:
        yield from _numerals(search.lighter(), examples, rest)
        # A table of letters reads better than one of their codes.
        yield from _letters(search.lighter() if search.effort.tabulates else search, examples, rest)
    elif middle := search.term(examples, rest):
        yield _concatenated([*before, middle, *after])


class _Pieces:
    """Each is tried on a few rows, and worked out on all only if it fits those."""

    def __init__(self, search: TermSearch, examples: Examples) -> None:
        self._rows = subsample(np.arange(len(examples)), _FIRST_LOOK)
        few = examples.take(self._rows)
        self._on_few = {x: few.values(x) for x in _pieces(few, search.known)}
        search.budget.spend(_WORK_FOR_A_PIECE * len(self._on_few))
        self._on_all = cache(examples.values)

    def taken_off(self, texts: list[str], at_the_end: bool) -> tuple[list[Term], list[str]]:
        """The pieces at one end of all the texts, each time the longest, and what is left."""
        has = str.endswith if at_the_end else str.startswith
        without = str.removesuffix if at_the_end else str.removeprefix

        def fit(texts: Sequence[str], values: Sequence[Any]) -> bool:
            return {*map(type, values)} == {str} and all(map(has, texts, values))

        taken: list[Term] = []
        while any(texts) and len(taken) < _MOST_PIECES:
            few = at_rows(texts, self._rows)
            likely = [x for x, values in self._on_few.items() if fit(few, values)]
            letter = Constant(texts[0][-1:] if at_the_end else texts[0][:1])
            fitting = [x for x in (*likely, letter) if fit(texts, self._on_all(x))]
            lengths = {x: sum(map(len, self._on_all(x))) for x in fitting}
            if not any(lengths.values()):
                break
            taken.append(max(lengths, key=lengths.__getitem__))
            texts = list(map(without, texts, self._on_all(taken[-1])))
        return taken[::-1] if at_the_end else taken, texts


def _pieces(examples: Examples, known: Sequence[Term]) -> Iterator[Term]:
    """The likeliest first."""
    texts = [x for x, first in islice(places(examples), _MOST_PLACES) if type(first) is str]
    yield from texts
    yield from filter(examples.offers, known)
    yield from (op(method, x) for x in texts for method in (".upper", ".lower"))
    numbers = integer_columns(examples, known)[:_MOST_NUMBERS]
    yield from (_formatted(x.term, spec) for spec in _FORMATS for x in numbers)
    yield from (op("str", plus(x.term, 1)) for x in numbers)
    yield from (op("chr", x.term) for x in numbers)


def _formatted(number: Term, spec: str) -> Term:
    return op("str", number) if spec == "d" else op("format", number, Constant(spec))


def _concatenated(parts: Sequence[Term]) -> Term:
    """As `out + (x + y)`, which is written `out += x + y`. A choice of pieces is one of texts."""
    for k, part in enumerate(parts):
        if choice := operands_of(part, "choose"):
            arms = (_concatenated([*parts[:k], x, *parts[k + 1 :]]) for x in choice[1:])
            return op("choose", choice[0], *arms)
    merged: list[Term] = []
    for are_constant, alike in groupby(parts, lambda x: isinstance(x, Constant)):
        letters = list(alike)
        text = "".join(x.value for x in letters if isinstance(x, Constant))
        merged += [Constant(text)] if are_constant else letters
    first, *others = [x for x in merged if x != Constant("")] or merged
    return op("add", first, reduce(partial(op, "add"), others)) if others else first


def _numerals(search: TermSearch, examples: Examples, wanted: Sequence[str]) -> Iterator[Term]:
    lengths = set(map(len, wanted))
    padding = f"0{min(lengths)}" if min(lengths) > 1 else ""
    for letter, base in _BASES.items():
        with suppress(ValueError):
            numbers = [int(x, base) for x in wanted]
            is_padded = any(format(x, letter) != y for x, y in zip(numbers, wanted, strict=True))
            spec = (padding if is_padded or (base != 10 and len(lengths) == 1) else "") + letter
            if [format(x, spec) for x in numbers] != list(wanted):
                continue
            if number := search.term(examples, numbers):
                yield in_each_arm(number, partial(_formatted, spec=spec))
            if base == 10 and set("".join(wanted)) - {"0", "1"}:
                return


def _letters(search: TermSearch, examples: Examples, wanted: Sequence[str]) -> Iterator[Term]:
    if set(map(len, wanted)) == {1} and (code := search.term(examples, list(map(ord, wanted)))):
        yield in_each_arm(code, _letter)


def letter_test(examples: Examples, wanted: Mask) -> Term | None:
    """A condition on one letter alone: that it is this one, is of a class, or is among a few."""
    for letter in letter_places(examples):
        values = examples.values(letter)
        holding, failing = (Counter(at_rows(values, side)) for side in (wanted, ~wanted))
        if holding.keys() & failing.keys():
            continue
        few = min(holding, failing, key=len)
        listed = op("==" if len(few) == 1 else "is_member", letter, Constant("".join(sorted(few))))
        tests = [op(x, letter) for x in LETTER_CLASSES]
        # A list of letters is a table, so each must come again, and it must leave out far more.
        if min(few.values()) >= LEAST_SUPPORT and 2 * len(few) < len(holding) + len(failing):
            tests.insert(0 if len(few) == 1 else len(tests), listed)
        for test in (y for x in tests for y in (x, negated(x))):
            if examples.separates(test, wanted):
                return test
    return None


def letter_places(examples: Examples) -> Iterator[Term]:
    """The variables and cells that hold one letter on every row, and many letters in all."""
    if not any(type(examples.column(name)[0]) is str for name in examples.costs):
        return
    for place, first in islice(places(examples), _MOST_PLACES):
        values = examples.values(place) if type(first) is str and len(first) == 1 else ()
        if all(type(x) is str and len(x) == 1 for x in values) and len(set(values)) > 2:
            yield place


def on_letters(test: Term) -> Term:
    """With `c == ','` for `ord(c) == 44`, and `not c.isdigit()` for `c.isdigit() == 0`."""

    def change(part: Term) -> Term:
        match part:
            case Operation("==" | "!=", (Operation("ord", (letter,)), Constant(int(code)))):
                return op(part.function, letter, Constant(chr(code))) if code >= 0 else part
            case Operation("==" | "!=", (Operation(name) as test, Constant(0))) if (
                name in LETTER_CLASSES
            ):
                return negated(test) if part.function == "==" else test
        return part

    return rewritten(test, change)


def _letter(code: Term) -> Term:
    match code:
        case Constant(int(number)):
            return Constant(chr(number))
        case Operation("ord", (letter,)):
            return letter
    return op("chr", code)
