"""Solves for mixers of several steps, in which sums or products alternate with xors.

A finalizer such as MurmurHash's multiplies, xorshifts and multiplies again. The lowest bit of its
second product is the xor of two bits of its first. As a function of the operand, the higher of
those is a square wave whose frequency is the first multiplier, and a Fourier transform finds that.
The other bits of both multipliers then follow one by one, from the lowest up.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations, product

import numpy as np

from algolearn.ir.expressions import Constant, Term, subterms
from algolearn.synthesis.terms.building import op, operands_of
from algolearn.synthesis.words.bitwise import bitwise_laws, unmixed
from algolearn.synthesis.words.columns import Column, Columns, xor_column
from algolearn.synthesis.words.spelling import WORD, in_steps, masked, ones, shifted, xorshift

_MOST_OPERANDS = 4
_LONGEST_SHIFT_OF_A_SUM = 8
# The transform has 2 ** this many points, so the middle shift is less than this.
_WAVE_BITS = 18
# The wave's peak is 2 / pi of the rows, and that of noise 3.5 times their square root.
_LEAST_ROWS = 64
_ROWS_TO_LIFT = 32


def folded_sums(columns: Columns) -> Iterator[Term]:
    """`(h << k) + c`, whose bits are then xored with each other, as the ELF hash does."""
    operands = [x for x in columns.operands if x.low >= 0][:_MOST_OPERANDS]
    for (x, y), places in product(permutations(operands, 2), range(_LONGEST_SHIFT_OF_A_SUM + 1)):
        sums = [(a << places) + b for a, b in zip(x.values, y.values, strict=True)]
        bound = columns.examples.take(np.arange(len(columns)), {WORD.name: sums})
        for law in bitwise_laws(Columns(bound, [Column(WORD, sums)], columns.target.values)):
            if not any(operands_of(part, "apply") for part in subterms(law)):
                yield in_steps("fold", op("add", shifted(x.term, places), y.term), [law])


def finalizers(columns: Columns) -> Iterator[Term]:
    """On words of up to 32 bits. Either end may have an xorshift by about half the width."""
    width = columns.width
    if width not in (16, 32) or len(set(columns.target.values)) < _LEAST_ROWS:
        return
    operands = [x.unsigned for x in columns.operands if x.width == width][:2]
    starts = [*operands, *(xor_column(x, y) for x, y in combinations(operands, 2))]
    shifts = [0, *range(width // 2 - 4, width // 2 + 3)]
    products = {
        last: [unmixed(x, -last, width) if last else x for x in columns.target.unsigned.values]
        for last in shifts
    }
    for start, first in product(starts, shifts):
        factors = [x ^ x >> first if first else x for x in start.values]
        for last in shifts:
            for before, middle, after in _multipliers(factors, products[last], width):
                steps = [
                    *([xorshift(-first, width)] if first else []),
                    masked(op("multiply", WORD, Constant(before)), ones(width)),
                    xorshift(-middle, width),
                    masked(op("multiply", WORD, Constant(after)), ones(width)),
                    *([xorshift(-last, width)] if last else []),
                ]
                yield columns.wrapped(in_steps("mix", start.term, steps))


def _multipliers(
    factors: Sequence[int], products: Sequence[int], width: int
) -> Iterator[tuple[int, int, int]]:
    """The first multiplier, the shift and the second multiplier that lead to the products."""
    bits = min(_WAVE_BITS, width)
    rows = np.array(list(dict(zip(factors, products, strict=True)).items()))
    wave = np.bincount(rows[:, 0] & ones(bits), 1 - 2 * ((rows[:, 0] ^ rows[:, 1]) & 1), 1 << bits)
    strengths = np.abs(np.fft.rfft(wave.astype(np.float32)))
    frequency = int(strengths.argmax())
    if not frequency or strengths[frequency] < len(rows) / 2:
        return
    unused = (frequency & -frequency).bit_length() - 1
    if not (shift := bits - 1 - unused):
        return
    few = rows[:_ROWS_TO_LIFT].tolist()

    def fit(before: int, after: int, count: int) -> bool:
        firsts = ((x * before & ones(width), y) for x, y in few)
        return not any(((x ^ x >> shift) * after ^ y) & ones(count) for x, y in firsts)

    pairs = {((sign * frequency >> unused) & ones(shift + 1), 1) for sign in (1, -1)}
    for bit in range(1, width):
        flips = list(product({0, 1 << shift + bit & ones(width)}, (0, 1 << bit)))
        longer = {(x | a, y | b) for x, y in pairs for a, b in flips}
        pairs = {x for x in sorted(longer)[: len(few)] if fit(*x, bit + 1)}
    # Two pairs that fit would leave the law open.
    if len(pairs) == 1:
        yield from ((before, shift, after) for before, after in pairs)
