"""Finds a fixed-width law that gives the wanted integer on every row.

Each family of laws solves for its constants on a few hundred rows. A law is then checked as Python
on all rows, and is believed only if it takes far fewer bits to write than the values it explains.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms
from algolearn.rows import Indices, Mask
from algolearn.synthesis.terms.building import (
    BITWISE,
    SHIFTS,
    ZERO,
    free_variables,
    op,
    operands_of,
    rewritten,
)
from algolearn.synthesis.terms.effort import SECOND, WorkBudget
from algolearn.synthesis.terms.examples import Examples, at_rows, subsample
from algolearn.synthesis.terms.refinement import Refinement
from algolearn.synthesis.words.bitwise import Span, bit_test, bitwise_laws
from algolearn.synthesis.words.columns import WIDTHS, Column, Columns, integer_columns
from algolearn.synthesis.words.mixers import finalizers, folded_sums
from algolearn.synthesis.words.modular import congruence, mixed_laws, modular_laws
from algolearn.synthesis.words.operators import operator_laws, quotient_laws
from algolearn.synthesis.words.spelling import law_bits, masked, ones, shifted

# About what a search that finds nothing takes.
WORK, _SLOW_WORK = 0.01 * SECOND, 0.4 * SECOND
# Enough for the bits of four operands of 64 bits, with room to spare.
_ROWS = 400
_ROUNDS = 4
_MORE_ROWS = 8
# No law is wider, and much wider values would take long.
_WIDEST = 256
# A rotation passes for a product modulo 2**k - 1 until its sum overflows, so views go first.
_FAMILIES = (bitwise_laws, mixed_laws, modular_laws, quotient_laws, operator_laws)
_SLOW_FAMILIES = (folded_sums, finalizers)


def find_law(
    examples: Examples,
    wanted: Sequence[Any],
    known: Sequence[Term] = (),
    budget: WorkBudget | None = None,
) -> Term | None:
    """`known` are terms that the program uses elsewhere, and that may be operands here.

    With a `budget` to charge, it goes on to the slow families where the values look like hashes.
    """
    if {*map(type, wanted)} != {int} or max(map(abs, wanted)) >> _WIDEST:
        return None

    def laws(columns: Columns) -> Iterator[Term]:
        yield from chain.from_iterable(family(columns) for family in _FAMILIES)
        if budget and _looks_mixed(columns.target):
            budget.spend(_SLOW_WORK)
            yield from chain.from_iterable(family(columns) for family in _SLOW_FAMILIES)

    return _refined(examples, wanted, known, laws)


def find_bit_test(examples: Examples, wanted: Mask, known: Sequence[Term] = ()) -> Term | None:
    """A condition on one bit of an operand, or on the parity of several."""

    def tests(columns: Columns) -> Iterator[Term]:
        if bit := bit_test(columns):
            yield from (op(relation, bit, ZERO) for relation in ("!=", "=="))

    return _refined(examples, wanted.astype(int).tolist(), known, tests)


def _refined(
    examples: Examples,
    wanted: Sequence[int],
    known: Sequence[Term],
    propose: Callable[[Columns], Iterable[Term]],
) -> Term | None:
    def first(rows: Indices) -> Term | None:
        few, expected = examples.take(rows), at_rows(wanted, rows)
        operands = [x for x in integer_columns(few, known) if x.width <= _WIDEST]
        if not operands or min(expected) == max(expected):
            return None
        laws = propose(Columns(few, operands, expected))
        fitting = (x for x in laws if few.fits(x, expected))
        return next((x for x in fitting if _pays(x, expected, operands)), None)

    rows = np.random.default_rng(0).permutation(subsample(np.arange(len(wanted)), _ROWS))
    return Refinement(rows, _MORE_ROWS, _ROUNDS).first(first, lambda x: examples.misses(x, wanted))


def _looks_mixed(target: Column) -> bool:
    """Whether it is wide, and even its top bit is set on many rows."""
    return target.width >= WIDTHS[1] and 8 * target.planes[-1].bit_count() > len(target.values)


def _pays(law: Term, wanted: Sequence[int], operands: Sequence[Column]) -> bool:
    """Whether the values, on the rows where the operands differ, take twice the law's bits."""
    parts = set(subterms(law))
    read = [x.values for x in operands if x.term in parts]
    different = dict(zip(zip(*read, strict=True), wanted, strict=False))
    counts = Counter(different.values())
    choosing = sum(count * math.log2(len(different) / count) for count in counts.values())
    return choosing + sum(x.bit_length() for x in counts) >= 2 * law_bits(law)


def is_bitwise(term: Term) -> bool:
    """Whether it treats some integer as bits."""
    return any(operands_of(part, "apply", *BITWISE, *SHIFTS) for part in subterms(term))


def respelled(term: Term, examples: Examples) -> Term:
    """With `x >> 1` for `x // 2` and the like, if it reads a variable that fills a word."""

    def on_bits(part: Term) -> Term:
        match part:
            case Operation("multiply", (Constant(int(k)), x)) | Operation(
                "divide" | "modulo", (x, Constant(int(k)))
            ) if k > 1 and k.bit_count() == 1:
                places = k.bit_length() - 1
                if part.function == "modulo":
                    return masked(x, k - 1)
                return shifted(x, places if part.function == "multiply" else -places)
        return part

    match term:
        case Operation("subtract", (Constant(whole) as every, x)) if whole in map(ones, WIDTHS[1:]):
            inverted = op("bit_xor", x, every)
            return inverted if examples.fits(inverted, examples.values(term)) else term
    if (other := rewritten(term, on_bits)) == term:
        return term
    read = [x for name, x in examples.integers() if str(name) in free_variables(term)]
    if any(map(fills_a_word, read)) and examples.fits(other, examples.values(term)):
        return other
    return term


def fills_a_word(values: Sequence[Any]) -> bool:
    """Whether they are spread up to the very top of a word, as few counts or amounts are."""
    top, width = max(values), max(values).bit_length()
    is_spread = len(set(values)) >= 100 and min(values) >= 0
    return width in WIDTHS and top >> width - 5 == ones(5) and is_spread


def find_start(law: Term, name: str, firsts: Examples, wanted: Sequence[int]) -> int | None:
    """The value that a variable must have had for the law to give what is wanted on these rows.

    They are the first rows of the runs, before which no row shows the register of a checksum.
    """
    if name not in free_variables(law):
        return None
    width = Column(Variable(name), list(wanted)).width

    def given(start: int) -> list[Any]:
        rows = np.arange(len(firsts))
        return firsts.take(rows, {name: [start] * len(rows)}).values(law)

    starts = chain([0, 1, ones(width), -1], _solved_starts(given, wanted, width))
    return next((x for x in starts if given(x) == list(wanted)), None)


def _solved_starts(
    given: Callable[[int], list[Any]], wanted: Sequence[int], width: int
) -> Iterator[int]:
    """For a law that is affine in the start, or whose low bits depend on its low bits alone."""
    probes = [0, *(1 << k for k in range(max(width, 64))), 3, 5, 7]
    results = [given(x)[0] for x in probes]
    if {*map(type, results)} != {int}:
        return
    flips = (x ^ results[0] for x in results[1:-3])
    if (labels := Span(x & ones(64) for x in flips).solve(wanted[0] ^ results[0])) is not None:
        yield labels
    start = 0
    for bit in range(64):
        if any((x ^ y) & ones(bit + 1) for x, y in zip(given(start), wanted, strict=True)):
            start |= 1 << bit
        yield start
    line = congruence([Column(Variable("start"), probes)], results, 2)
    if line and line.modulus and math.gcd(line.weights[0], line.modulus) == 1:
        yield (wanted[0] - line.offset) * pow(line.weights[0], -1, line.modulus) % line.modulus
