"""Fixed-width laws are solved for from rows, and must agree with plain Python on fresh ones."""

import binascii
import math
import random
import zlib

import numpy as np
import pytest

from algolearn.files.object_columns import objects
from algolearn.recovery.write.printing import term_text
from algolearn.synthesis.terms.effort import WorkBudget
from algolearn.synthesis.terms.examples import Examples
from algolearn.synthesis.words.laws import find_bit_test, find_law, find_start
from algolearn.synthesis.words.open_cases import open_cases

M16, M32, M64 = 2**16 - 1, 2**32 - 1, 2**64 - 1
U8, U16, U32, U64 = (range(2**k) for k in (8, 16, 32, 64))
I16, I32, I64 = (range(-(2**k), 2**k) for k in (15, 31, 63))


def table(seed, count, **ranges):
    rng = random.Random(seed)
    columns = {
        name: objects([rng.randrange(x.start, x.stop, x.step) for _ in range(count)])
        for name, x in ranges.items()
    }
    return Examples(dict.fromkeys(columns, 1), np.arange(count), columns)


def results(function, examples):
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    return list(map(function, *(examples.column(x).tolist() for x in names)))


def signed(x, bits):
    return int.from_bytes((x % 2**bits).to_bytes(bits // 8), signed=True)


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def xorshift(x, mask, *shifts):
    for k in shifts:
        x ^= (x << k if k > 0 else x >> -k) & mask
    return x


def tempered(x):
    x ^= x >> 11
    x ^= x << 7 & 0x9D2C5680
    x ^= x << 15 & 0xEFC60000
    return x ^ x >> 18


def murmur(x):
    x = (x ^ x >> 16) * 0x85EBCA6B & M32
    x = (x ^ x >> 13) * 0xC2B2AE35 & M32
    return x ^ x >> 16


def crc64(x, c):
    x ^= c
    for _ in range(8):
        x = x >> 1 ^ 0xC96C5795D7870F42 * (x & 1)
    return x


LAWS = {
    "crc32": (lambda x, c: zlib.crc32(bytes([c]), x), {"x": U32, "c": U8}),
    "xmodem": (lambda x, c: binascii.crc_hqx(bytes([c]), x), {"x": U16, "c": U8}),
    "crc64": (crc64, {"x": U64, "c": U8}),
    "galois": (lambda x: x >> 1 ^ -(x & 1) & 0xB400, {"x": U16}),
    "fibonacci": (lambda x: x >> 1 | ((x ^ x >> 2 ^ x >> 3 ^ x >> 5) & 1) << 15, {"x": U16}),
    "xorshift32": (lambda x: xorshift(x, M32, 13, -17, 5), {"x": U32}),
    "xorshift64": (lambda x: xorshift(x, M64, -12, 25, -27), {"x": U64}),
    "tempering": (tempered, {"x": U32}),
    "gray": (lambda x: x ^ x >> 1, {"x": U64}),
    "from gray": (lambda x: xorshift(x, M16, -1, -2, -4, -8), {"x": U16}),
    "parity": (lambda x: bin(x).count("1") % 2, {"x": U32}),
    "byte swap": (lambda x: int.from_bytes(x.to_bytes(4, "little")), {"x": U32}),
    "reversal": (lambda x: sum((x >> k & 1) << 15 - k for k in range(16)), {"x": U16}),
    "rotation": (lambda x, c: (x << 5 | x >> 27) & M32 ^ c, {"x": U32, "c": U8}),
    "zigzag": (lambda x: (x << 1 ^ x >> 31) & M32, {"x": I32}),
    "logical shift": (lambda x: (x & M32) >> 3, {"x": I32}),
    "lcg": (lambda x: (x * 6364136223846793005 + 1442695040888963407) & M64, {"x": U64}),
    "minstd": (lambda x: x * 48271 % (2**31 - 1), {"x": range(1, 2**31 - 1)}),
    "randu": (lambda x: x * 65539 % 2**31, {"x": range(1, 2**31, 2)}),
    "square": (lambda x: x * x % 1000036000099, {"x": range(1000036000099)}),
    "java": (lambda x, c: signed(31 * x + c, 32), {"x": I32, "c": U8}),
    "fnv1": (lambda x, c: x * 16777619 & M32 ^ c, {"x": U32, "c": U8}),
    "fnv1a": (lambda x, c: (x ^ c) * 1099511628211 & M64, {"x": U64, "c": U8}),
    "adler": (lambda x, c: zlib.adler32(bytes([c]), x), {"x": range(65521 << 16), "c": U8}),
    "bsd": (lambda x, c: (x >> 1) + ((x & 1) << 15) + c & M16, {"x": U16, "c": U8}),
    "jenkins": (lambda x, c: xorshift((x + c) * 1025 & M32, M32, -6), {"x": U32, "c": U8}),
    "shift add xor": (lambda x, c: x ^ (x << 5) + (x >> 2) + c & M32, {"x": U32, "c": U8}),
    "mixer": (lambda x: xorshift((x ^ x >> 16) * 0x45D9F3B & M32, M32, -16), {"x": U32}),
    "murmur": (murmur, {"x": U32}),
    "elf": (
        lambda x, c: (x * 16 + c ^ (x * 16 + c) >> 24 & 0xF0) % 2**28,
        {"x": range(2**28), "c": U8},
    ),
    "carry": (lambda x, c: (x + c - 1) % 255 + 1, {"x": range(1, 256), "c": U8}),
    "filter": (lambda x, y: x + truncated(y - x, 8), {"x": I16, "y": I16}),
    "tenth": (lambda x: truncated(x, 10), {"x": I64}),
    "remainder": (lambda x: x - 7 * truncated(x, 7), {"x": I32}),
    "quotient": (lambda x, y: truncated(x, y), {"x": I64, "y": range(-99, 100, 2)}),
    "product": (lambda x, y, z: signed(z + x * y, 64), {"x": I64, "y": I64, "z": I64}),
    "rotation by": (lambda x, n: (x << n | x >> 32 - n) & M32, {"x": U32, "n": range(32)}),
}


@pytest.mark.parametrize("name", LAWS)
def test_a_law_is_found_among_other_variables_and_holds_on_fresh_rows(name):
    function, ranges = LAWS[name]
    logged, fresh = (table(seed, 1500, i=range(40), **ranges, other=U32) for seed in (0, 1))
    law = find_law(logged, results(function, logged), (), WorkBudget(math.inf))
    assert law is not None
    assert fresh.values(law) == results(function, fresh)
    assert not any(fresh.truths(test)[0].any() for test, _ in open_cases(law, logged))


@pytest.mark.parametrize("name", ["crc32", "xorshift32", "lcg", "fnv1a", "tempering", "minstd"])
@pytest.mark.parametrize("count", [3, 6, 12, 30, 60])
def test_few_rows_give_the_right_law_or_none(name, count):
    function, ranges = LAWS[name]
    logged, fresh = table(count, count, **ranges), table(1, 200, **ranges)
    law = find_law(logged, results(function, logged))
    assert law is None or fresh.values(law) == results(function, fresh)


@pytest.mark.parametrize("name", ["xorshift32", "tempering", "byte swap"])
@pytest.mark.parametrize("seen", [range(2**12), range(2**16), range(0, 2**32, 16)])
def test_bits_that_no_row_varies_are_refused(name, seen):
    function, _ = LAWS[name]
    logged, fresh = table(0, 500, x=seen), table(1, 200, x=U32)
    if law := find_law(logged, results(function, logged)):
        refused = np.any([fresh.truths(x.test)[0] for x in open_cases(law, logged)], axis=0)
        assert (refused | fresh.hits(law, results(function, fresh))).all()


def test_a_multiplier_that_the_rows_leave_open_is_not_guessed():
    logged = table(0, 500, x=range(0, 2**32, 256))
    assert find_law(logged, results(lambda x: (x * 0x9E3779B1 + 7) & M32, logged)) is None


def test_noise_and_a_law_with_one_wrong_row_have_no_law():
    logged = table(0, 300, x=U16, c=U8)
    assert find_law(logged, table(1, 300, y=U16).column("y").tolist()) is None
    wanted = results(lambda x, c: 3 * x + c, logged)
    wanted[7] -= 2**20
    assert find_law(logged, wanted) is None
    # Nor does an operand that stands out on just that row explain it.
    odd = logged.take(np.arange(300), {"flag": [int(row == 7) for row in range(300)]})
    assert find_law(odd, wanted) is None


def test_a_sum_that_never_hits_its_modulus_does_not_say_which_zero_it_has():
    logged = table(0, 300, x=U16, y=U16)
    law = find_law(logged, results(lambda x, y: (x + y & M16) + (x + y >> 16), logged))
    edge = logged.take([0], {"x": [65000], "y": [535]})
    assert [edge.truths(x.test)[0][0] for x in open_cases(law, logged)] == [True]


def test_a_test_of_one_bit_is_found():
    logged = table(0, 300, x=U16, c=U8)
    wanted = np.array(results(lambda x: x >= 2**15, logged))
    assert term_text(find_bit_test(logged, wanted)) == "(x & 0x8000) != 0"
    assert find_bit_test(logged, np.array(results(lambda x: x >= 30000, logged))) is None


@pytest.mark.parametrize(
    ("name", "start"), [("crc32", 0xB704CE), ("fnv1a", 14695981039346656037), ("java", 17)]
)
def test_the_start_of_a_register_is_solved_for(name, start):
    function, ranges = LAWS[name]
    logged, firsts = table(0, 300, **ranges), table(1, 20, c=U8)
    law = find_law(logged, results(function, logged))
    wanted = [function(start, c) for c in firsts.column("c").tolist()]
    assert find_start(law, "x", firsts, wanted) == start
