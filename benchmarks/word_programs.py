"""Checksums, hashes, generators and encoders, each of which logs one row for each turn of its loop.

`log()` notes the caller's variables, but for those whose names start with `_`. Each program is
listed with a function that draws its arguments for a given size.
"""

import copy
import random
import string
import sys

M16, M32, M64 = 2**16 - 1, 2**32 - 1, 2**64 - 1
PROGRAMS = {}


def rows_of(program, inputs):
    rows = []

    def log():
        shown = sys._getframe(1).f_locals.items()
        variables = {x: copy.copy(y) for x, y in shown if x != "log" and not x.startswith("_")}
        rows.append({"run": run, "state": "loop", **variables})

    for run, arguments in enumerate(inputs):
        names = program.__code__.co_varnames[1 : program.__code__.co_argcount]
        rows.append({"run": run, "state": "start", **dict(zip(names, arguments, strict=True))})
        result = program(log, *copy.deepcopy(arguments))
        rows.append({**rows[-1], "state": "end", "return": result})
    return rows


def on(draw):
    def listed(program):
        PROGRAMS[program.__name__] = program, draw
        return program

    return listed


def words(bits, signed=False):
    offset = signed << bits - 1
    return lambda rng, size: ([rng.getrandbits(bits) - offset for _ in range(size)],)


def text(letters, multiple=1):
    return lambda rng, size: ("".join(rng.choices(letters, k=size * multiple)),)


def seed(bits):
    return lambda rng, size: (rng.getrandbits(bits) | 1 << rng.randrange(bits), size)


def number(base):
    return lambda rng, size: (rng.randrange(1, base ** min(size, 10) + 1),)


BYTES, PROSE = words(8), text(string.ascii_letters + "    .,0123456789")
_PERMUTATION = random.Random(1).sample(range(256), 256)
_NIBBLES = [12, 5, 6, 11, 9, 0, 10, 13, 3, 14, 15, 8, 4, 7, 1, 2]


@on(BYTES)
def adler32(log, d):
    i, a, b = 0, 1, 0
    while log() or i < len(d):
        a = (a + d[i]) % 65521
        b = (b + a) % 65521
        i += 1
    return b << 16 | a


@on(BYTES)
def fletcher16(log, d):
    i, a, b = 0, 0, 0
    while log() or i < len(d):
        a = (a + d[i]) % 255
        b = (b + a) % 255
        i += 1
    return b << 8 | a


@on(words(16))
def internet_checksum(log, d):
    i, total = 0, 0
    while log() or i < len(d):
        total += d[i]
        total = (total & M16) + (total >> 16)
        i += 1
    return ~total & M16


@on(BYTES)
def bsd_sum(log, d):
    i, total = 0, 0
    while log() or i < len(d):
        total = (total >> 1) + ((total & 1) << 15) + d[i] & M16
        i += 1
    return total


@on(BYTES)
def longitudinal_check(log, d):
    i, total = 0, 0
    while log() or i < len(d):
        total = total + d[i] & 0xFF
        i += 1
    return (total ^ 0xFF) + 1 & 0xFF


@on(PROSE)
def djb2(log, s):
    i, h = 0, 5381
    while log() or i < len(s):
        h = (h << 5) + h + ord(s[i]) & M32
        i += 1
    return h


@on(PROSE)
def sdbm(log, s):
    i, h = 0, 0
    while log() or i < len(s):
        h = ord(s[i]) + (h << 6) + (h << 16) - h & M64
        i += 1
    return h


@on(PROSE)
def java_hash(log, s):
    i, h = 0, 0
    while log() or i < len(s):
        h = (31 * h + ord(s[i]) + 2**31) % 2**32 - 2**31
        i += 1
    return h


@on(BYTES)
def fnv1a_64(log, d):
    i, h = 0, 0xCBF29CE484222325
    while log() or i < len(d):
        h = (h ^ d[i]) * 0x100000001B3 & M64
        i += 1
    return h


@on(BYTES)
def one_at_a_time(log, d):
    i, h = 0, 0
    while log() or i < len(d):
        h = h + d[i] & M32
        h = h + (h << 10) & M32
        h ^= h >> 6
        i += 1
    h = h + (h << 3) & M32
    h ^= h >> 11
    return h + (h << 15) & M32


@on(PROSE)
def elf_hash(log, s):
    i, h = 0, 0
    while log() or i < len(s):
        h = (h << 4) + ord(s[i])
        _high = h & 0xF0000000
        h = (h ^ _high >> 24) & ~_high & M32
        i += 1
    return h


@on(words(32))
def hash_combine(log, d):
    i, h = 0, 0
    while log() or i < len(d):
        h ^= d[i] + 0x9E3779B9 + (h << 6) + (h >> 2) & M32
        i += 1
    return h


@on(words(32))
def murmur_finalizer(log, d):
    i, h = 0, 0
    while log() or i < len(d):
        h ^= d[i]
        h = (h ^ h >> 16) * 0x85EBCA6B & M32
        h = (h ^ h >> 13) * 0xC2B2AE35 & M32
        h ^= h >> 16
        i += 1
    return h


@on(lambda rng, size: words(8)(rng, 3 * size))
def pearson(log, d):
    i, h = 0, 0
    while log() or i < len(d):
        h = _PERMUTATION[h ^ d[i]]
        i += 1
    return h


@on(BYTES)
def substitution(log, d):
    i, out = 0, []
    while log() or i < len(d):
        out.append(_NIBBLES[d[i] >> 4] << 4 | _NIBBLES[d[i] & 15])
        i += 1
    return out


@on(PROSE)
def rolling_hash(log, s):
    i, h = 0, 0
    while log() or i < len(s):
        h = (h * 257 + ord(s[i])) % 1000000007
        i += 1
    return h


@on(seed(31))
def c_rand(log, x, n):
    out = []
    while log() or len(out) < n:
        x = x * 1103515245 + 12345 & 0x7FFFFFFF
        out.append(x >> 16)
    return out


@on(seed(48))
def java_random(log, x, n):
    total = 0
    while log() or n > 0:
        x = x * 0x5DEECE66D + 11 & 2**48 - 1
        total ^= x >> 16
        n -= 1
    return total


@on(seed(64))
def xorshift64_star(log, x, n):
    while log() or n > 0:
        x ^= x >> 12
        x ^= x << 25 & M64
        x ^= x >> 27
        n -= 1
    return x * 0x2545F4914F6CDD1D & M64


@on(lambda rng, size: (rng.getrandbits(64), rng.getrandbits(64), size))
def xorshift128(log, a, b, n):
    while log() or n > 0:
        _t = a ^ a << 23 & M64
        a, b = b, _t ^ b ^ _t >> 17 ^ b >> 26
        n -= 1
    return a + b & M64


@on(seed(16))
def shift_register(log, x, n):
    while log() or n > 0:
        x = x >> 1 | ((x ^ x >> 2 ^ x >> 3 ^ x >> 5) & 1) << 15
        n -= 1
    return x


@on(seed(32))
def multiply_with_carry(log, x, n):
    while log() or n > 0:
        x = 36969 * (x & M16) + (x >> 16)
        n -= 1
    return x


@on(words(16, signed=True))
def c_average(log, d):
    i, y = 0, 0
    while log() or i < len(d):
        y = int((3 * y + d[i]) / 4)
        i += 1
    return y


@on(lambda rng, size: (rng.getrandbits(min(5 * size, 62)) + 128,))
def varint(log, n):
    out = []
    while log() or n >= 128:
        out.append(n & 0x7F | 0x80)
        n >>= 7
    return [*out, n]


@on(BYTES)
def to_hex(log, d):
    i, out = 0, ""
    while log() or i < len(d):
        out += f"{d[i]:02x}"
        i += 1
    return out


@on(text("0123456789abcdef"))
def from_hex(log, s):
    i, n = 0, 0
    while log() or i < len(s):
        n = n * 16 + int(s[i], 16) & M32
        i += 1
    return n


@on(lambda rng, size: words(8)(rng, 5 * (size // 3 + 1)))
def base32(log, d):
    i, out = 0, ""
    while log() or i < len(d):
        _word = int.from_bytes(bytes(d[i : i + 5]))
        out += "".join(
            "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"[_word >> k & 31] for k in range(35, -1, -5)
        )
        i += 5
    return out


@on(number(62))
def base62(log, n):
    out = ""
    while log() or n > 0:
        out = (string.digits + string.ascii_letters)[n % 62] + out
        n //= 62
    return out


@on(number(26))
def column_name(log, n):
    out = ""
    while log() or n > 0:
        out = chr(65 + (n - 1) % 26) + out
        n = (n - 1) // 26
    return out


@on(number(4))
def to_binary(log, n):
    out = ""
    while log() or n > 0:
        out = str(n % 2) + out
        n //= 2
    return out


@on(lambda rng, size: (*text(string.ascii_lowercase + "   ")(rng, size), rng.randrange(26)))
def caesar(log, s, k):
    i, out = 0, ""
    while log() or i < len(s):
        out += chr((ord(s[i]) - 97 + k) % 26 + 97) if s[i].isalpha() else s[i]
        i += 1
    return out


@on(text(string.ascii_letters + string.digits + " /?&=+#%" * 3))
def percent_encoding(log, s):
    i, out = 0, ""
    while log() or i < len(s):
        out += s[i] if s[i].isalnum() else f"%{ord(s[i]):02X}"
        i += 1
    return out


@on(text(string.ascii_lowercase * 3 + string.ascii_uppercase))
def snake_case(log, s):
    i, out = 0, ""
    while log() or i < len(s):
        out += "_" + s[i].lower() if s[i].isupper() else s[i]
        i += 1
    return out


@on(text("abcdefg <>&"))
def escape_html(log, s):
    i, out = 0, ""
    while log() or i < len(s):
        out += {"<": "&lt;", ">": "&gt;", "&": "&amp;"}.get(s[i], s[i])
        i += 1
    return out


@on(text("abcdefg    "))
def title_case(log, s):
    i, out, fresh = 0, "", True
    while log() or i < len(s):
        out += s[i].upper() if fresh else s[i]
        fresh = s[i] == " "
        i += 1
    return out


@on(text("ACGT"))
def reverse_complement(log, s):
    i, out = 0, ""
    while log() or i < len(s):
        out = {"A": "T", "T": "A", "C": "G", "G": "C"}[s[i]] + out
        i += 1
    return out


@on(lambda rng, size: ("".join(f"{rng.randint(1, 9)}{rng.choice('abcx')}" for _ in range(size)),))
def expand_runs(log, s):
    i, out = 0, ""
    while log() or i < len(s):
        out += s[i + 1] * int(s[i])
        i += 2
    return out


@on(text(string.digits))
def routing_number(log, s):
    i, total = 0, 0
    while log() or i < len(s):
        total += (3, 7, 1)[i % 3] * int(s[i])
        i += 1
    return total % 10


@on(text(string.digits))
def mod_97(log, s):
    i, rest = 0, 0
    while log() or i < len(s):
        rest = (rest * 10 + int(s[i])) % 97
        i += 1
    return 98 - rest


@on(words(10))
def comma_list(log, d):
    i, out = 0, ""
    while log() or i < len(d):
        out += (", " if i else "") + str(d[i])
        i += 1
    return out


@on(words(16))
def fletcher32(log, d):
    i, a, b = 0, 0xFFFF, 0xFFFF
    while log() or i < len(d):
        a = (a + d[i]) % 65535
        b = (b + a) % 65535
        i += 1
    return b << 16 | a


@on(PROSE)
def rotating_hash(log, s):
    i, h = 0, len(s)
    while log() or i < len(s):
        h = (h << 4 ^ h >> 28 ^ ord(s[i])) & M32
        i += 1
    return h % 1009


@on(words(64))
def fx_hash(log, d):
    i, h = 0, 0
    while log() or i < len(d):
        h = ((h << 5 & M64 | h >> 59) ^ d[i]) * 0x517CC1B727220A95 & M64
        i += 1
    return h


@on(seed(64))
def splitmix64(log, x, n):
    while log() or n > 0:
        x = x + 0x9E3779B97F4A7C15 & M64
        n -= 1
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 & M64
    x = (x ^ x >> 27) * 0x94D049BB133111EB & M64
    return x ^ x >> 31


@on(seed(32))
def bit_by_bit_reversal(log, x, n):
    r = 0
    while log() or n > 0:
        r, x, n = (r << 1 | x & 1) & M32, x >> 1, n - 1
    return r


@on(lambda rng, size: (*BYTES(rng, size), [rng.getrandbits(8) for _ in range(rng.randint(1, 5))]))
def repeating_key(log, d, key):
    i, out = 0, []
    while log() or i < len(d):
        out.append(d[i] ^ key[i % len(key)])
        i += 1
    return out


@on(words(16))
def twos_complement_deltas(log, d):
    i, last, out = 0, 0, []
    while log() or i < len(d):
        out.append((d[i] - last + 2**15) % 2**16 - 2**15)
        last = d[i]
        i += 1
    return out


@on(number(10))
def packed_decimal(log, n):
    packed, shift = 0, 0
    while log() or n > 0:
        packed, shift, n = packed | n % 10 << shift, shift + 4, n // 10
    return packed


@on(text(string.digits))
def ean_check_digit(log, s):
    i, total = 0, 0
    while log() or i < len(s):
        total += int(s[i]) * (3 if i % 2 else 1)
        i += 1
    return -total % 10


@on(text(string.ascii_letters + " "))
def rot13(log, s):
    i, out = 0, ""
    while log() or i < len(s):
        _first = 65 if s[i].isupper() else 97
        out += chr((ord(s[i]) - _first + 13) % 26 + _first) if s[i] != " " else " "
        i += 1
    return out


@on(text('abcxyz "\\'))
def backslashes(log, s):
    i, out = 0, '"'
    while log() or i < len(s):
        out += "\\" + s[i] if s[i] in '"\\' else s[i]
        i += 1
    return out + '"'


@on(text("abcde   "))
def split_words(log, s):
    i, word, found = 0, "", []
    while log() or i < len(s):
        if s[i] != " ":
            word += s[i]
        elif word:
            found.append(word)
            word = ""
        i += 1
    return [*found, word]


@on(text("abcdefgh"))
def morse(log, s):
    i, out = 0, ""
    while log() or i < len(s):
        out += [".-", "-...", "-.-.", "-..", ".", "..-.", "--.", "...."][ord(s[i]) - 97] + "/"
        i += 1
    return out


@on(BYTES)
def mac_address(log, d):
    i, out = 0, ""
    while log() or i < len(d):
        out += f"{d[i]:02X}:"
        i += 1
    return out[:-1]


@on(text(string.ascii_lowercase + "aeiou"))
def without_vowels(log, s):
    i, out, dropped = 0, "", 0
    while log() or i < len(s):
        if s[i] in "aeiou":
            dropped += 1
        else:
            out += s[i]
        i += 1
    return out + str(dropped)
