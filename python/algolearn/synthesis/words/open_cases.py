"""Says on which inputs the rows leave a law or a constant table open.

A mask is solved for bit by bit, and a table entry by entry. So a bit that no row set, and an entry
that no row read, could be anything. The program must refuse the inputs that need one.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import permutations
from operator import or_
from typing import NamedTuple

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms
from algolearn.synthesis.terms.building import (
    BITWISE,
    SHIFTS,
    ZERO,
    joined,
    negated,
    op,
    operands_of,
)
from algolearn.synthesis.terms.examples import Examples
from algolearn.synthesis.words.columns import WIDTHS
from algolearn.synthesis.words.spelling import Helper, masked, ones

_ON_BITS = (*BITWISE, ".bit_count")
_KINDS_OF_LETTER = (".isdigit", ".isupper", ".islower")
LETTER_CLASSES = (*_KINDS_OF_LETTER, ".isalpha", ".isalnum", ".isspace")


class OpenCase(NamedTuple):
    """The term's value is not known where `test` holds."""

    test: Term
    reason: str


def open_cases(term: Term, examples: Examples) -> list[OpenCase]:
    """Each test must be made in its turn, and before the term is worked out."""
    tests: dict[str, dict[Term, None]] = defaultdict(dict)
    for test, reason in _cases(term, examples, outermost=True):
        tests[reason][test] = None
    return [OpenCase(joined("or", *own), reason) for reason, own in tests.items()]


def _cases(term: Term, examples: Examples, outermost: bool) -> Iterator[OpenCase]:
    if not isinstance(term, Operation) or not len(examples):
        return
    for operand, conditions in _operands(term):
        if isinstance(operand, Operation):
            reached = joined("and", *conditions) if conditions else None
            rows = examples.take(examples.truths(reached)[0]) if reached else examples
            for test, reason in _cases(operand, rows, not _is_on_bits(term)):
                yield OpenCase(joined("and", *conditions, test), reason)
    match term:
        case Operation("load_cell", (Constant(tuple() | dict() | str()) as table, key)):
            yield from _unread_entries(table, key)
        case Operation("bit_and", (value, Constant(int(mask)))):
            yield from _mask_edges(value, mask, _integers(value, examples))
        case Operation("bit_or" | "add", fields):
            yield from _unfilled_fields(fields, examples)
        case Operation("apply", (_, word, *_)) if _shifts_a_word(term):
            seen, every = _integers(word, examples), ones(_width(term, examples))
            if _varied(seen) & every != every:
                yield from _other_bits(word, seen)
        case Operation("subtract", (Constant(int(whole)), value)) if whole - 1 in map(ones, WIDTHS):
            if 0 < min(seen := _integers(value, examples), default=0) <= max(seen) < whole:
                yield OpenCase(op("==", value, ZERO), f"no run tells {whole} from 0 here")
        case Operation(function, (letter,)) if function in LETTER_CLASSES:
            kinds = [*(op(x, letter) for x in _KINDS_OF_LETTER), negated(op(".isalnum", letter))]
            for kind in (x for x in kinds if not examples.truths(x)[0].any()):
                yield OpenCase(kind, "no run has a letter of this kind")
        case Operation("format", (number, Constant(str(spec)))) if spec.startswith("0"):
            full = 2 ** ((int(spec[:-1]) - 1) * (1 if spec[-1] == "b" else 4))
            if spec[-1] != "d" and min(_integers(number, examples), default=0) >= full:
                test = op("<", number, Constant(full))
                yield OpenCase(test, "no run shows whether a short numeral is padded")
        case Operation("modulo", (_, Constant(int(modulus)))):
            is_ones_complement = modulus in map(ones, WIDTHS)
            if is_ones_complement and 0 not in _integers(term, examples):
                yield OpenCase(op("==", term, ZERO), f"no run tells 0 from {modulus:#x} here")
    if outermost and _is_on_bits(term):
        yield from _unvaried_bits(term, examples)
    adds_a_word = outermost and any(map(_shifts_a_word, operands_of(term, "add")))
    if adds_a_word and (width := _width(term, examples)) in WIDTHS:
        reason = f"no run shows whether this sum wraps at {width} bits"
        yield OpenCase(op(">", term, Constant(ones(width))), reason)


def _shifts_a_word(term: Term) -> bool:
    """Whether it applies a helper that was made for words of one width."""
    match term:
        case Operation("apply", (Constant(Helper(steps=steps)), *_)):
            return any(operands_of(x, *SHIFTS) for step, _ in steps for x in subterms(step))
    return False


def _operands(term: Operation) -> Iterator[tuple[Term, Sequence[Term]]]:
    """Each with the conditions under which it is worked out."""
    match term:
        case Operation("choose", (test, then, otherwise)):
            yield from ((test, ()), (then, [test]), (otherwise, [negated(test)]))
        case Operation("and" | "or" as function, parts):
            passed = parts if function == "and" else list(map(negated, parts))
            yield from ((part, passed[:k]) for k, part in enumerate(parts))
        case _:
            yield from ((operand, ()) for operand in term.operands)


def _integers(term: Term, examples: Examples) -> list[int]:
    return [x for x in examples.values(term) if type(x) is int]


def _unread_entries(table: Constant, key: Term) -> Iterator[OpenCase]:
    size = len(table.value)
    match key:
        case _ if isinstance(table.value, dict):
            test: Term | None = op("is_no_member", key, table)
        case Operation("bit_and", (_, Constant(mask))) if 0 <= mask < size:
            test = None
        case Operation("modulo", (_, Constant(modulus))) if 0 < modulus <= size:
            test = None
        case _:
            test = _outside(key, 0, size - 1)
    if test:
        yield OpenCase(test, "no run reads this entry of the table")


def _outside(term: Term, low: int, high: int) -> Term:
    return op("or", op("<", term, Constant(low)), op(">", term, Constant(high)))


def _is_in_one_piece(mask: int) -> bool:
    return not mask + (mask & -mask) & mask


def _mask_edges(value: Term, mask: int, seen: Sequence[int]) -> Iterator[OpenCase]:
    """A mask that cut bits off may be a bit wider or narrower, if no row set that bit."""
    ever = reduce(or_, seen, 0)
    unset = 3 << mask.bit_length() >> 1 & ~ever
    if unset and mask > 1 and _is_in_one_piece(mask) and ever >> mask.bit_length():
        yield OpenCase(masked(value, unset), f"no run shows where the mask {mask:#x} ends")


def _unfilled_fields(fields: Sequence[Term], examples: Examples) -> Iterator[OpenCase]:
    """`b << 16 | a` expects both to stay within 16 bits, but only a full one shows how they do."""
    for shifted, low in permutations(fields, 2):
        match shifted, low:
            case Operation("shift_left", (high, Constant(width))), Variable() if width in WIDTHS:
                half = 1 << width - 1
                for field in (high, low):
                    if max(_integers(field, examples), default=half) < half:
                        test = op(">=", field, Constant(half))
                        yield OpenCase(test, f"no run fills these {width} bits")


def _is_on_bits(term: Term) -> bool:
    shift = operands_of(term, *SHIFTS)
    return bool(operands_of(term, *_ON_BITS) or (shift and isinstance(shift[1], Constant)))


def _leaves(term: Term) -> Iterator[Term]:
    if operands_of(term, *SHIFTS) and _is_on_bits(term):
        yield from _leaves(operands_of(term, *SHIFTS)[0])
    elif operands := operands_of(term, *_ON_BITS):
        yield from (leaf for operand in operands for leaf in _leaves(operand))
    else:
        yield term


def _unvaried_bits(term: Term, examples: Examples) -> Iterator[OpenCase]:
    """Of a law that takes its operands apart: what it does with their other bits is unknown."""
    uses = Counter(x for x in _leaves(term) if not isinstance(x, Constant))
    masks = [
        mask.value
        for part in subterms(term)
        for mask in operands_of(part, "bit_and")
        if isinstance(mask, Constant) and type(mask.value) is int
    ]
    for operand, count in uses.items():
        if count + bool(masks) > 2 or not all(map(_is_in_one_piece, masks)):
            seen = _integers(operand, examples)
            if _varied(seen) != ones(_width(term, examples)):
                yield from _other_bits(operand, seen)


def _width(term: Term, examples: Examples) -> int:
    return reduce(or_, _integers(term, examples), 0).bit_length()


def _varied(seen: Sequence[int]) -> int:
    return reduce(or_, (x ^ seen[0] for x in seen), 0)


def _other_bits(operand: Term, seen: Sequence[int]) -> Iterator[OpenCase]:
    varied, reason = _varied(seen), "no run varies these bits"
    if varied < 0:
        size = max(max(seen), ~min(seen)).bit_length()
        if size + 1 not in WIDTHS:
            yield OpenCase(_outside(operand, -1 << size, ones(size)), reason)
    elif varied and (varied & varied + 1 or seen[0] & ~varied):
        fixed = op("bit_or", operand, Constant(varied))
        yield OpenCase(op("!=", fixed, Constant(seen[0] | varied)), reason)
    elif varied:
        yield OpenCase(_outside(operand, 0, varied), reason)
