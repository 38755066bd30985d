"""The functions of the C library that are served from Python, and the heap that they keep."""

import math
import re
import string
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from algolearn.binaries import addresses
from algolearn.binaries.addresses import HEAP, HEAP_END, PAGE
from algolearn.binaries.signature import NumberType
from algolearn.errors import RunError
from algolearn.limits import MAX_EMULATED_HEAP_BYTES

_CLASSES = {
    "upper": string.ascii_uppercase,
    "lower": string.ascii_lowercase,
    "alpha": string.ascii_letters,
    "digit": string.digits,
    "xdigit": string.hexdigits,
    "space": string.whitespace,
    "print": "".join(map(chr, range(32, 127))),
    "graph": "".join(map(chr, range(33, 127))),
    "blank": " \t",
    "cntrl": "".join(map(chr, [*range(32), 127])),
    "punct": string.punctuation,
    "alnum": string.ascii_letters + string.digits,
}
_CHARACTERS = range(-128, 256)
# glibc's macros read these tables through a pointer, whose address they get from a call.
_TABLES = {
    name: addresses.LIBRARY + 0x100 + 0x800 * k
    for k, name in enumerate(("__ctype_b_loc", "__ctype_toupper_loc", "__ctype_tolower_loc"))
}
# The table of classes has two bytes for each character, and for 128 negative ones before them.
CLASS_TABLE = range(_TABLES["__ctype_b_loc"] + 16 + 256, _TABLES["__ctype_b_loc"] + 16 + 768, 2)
_ERRNO = addresses.LIBRARY + 0x80


class Access(NamedTuple):
    """`value` is a number, or all the bytes that an import read or wrote."""

    address: int
    size: int
    value: Any
    is_write: bool


@dataclass
class Memory:
    """A run's memory as the imports use it. It notes their `accesses`, and the heap's `blocks`."""

    engine: Any
    accesses: list[Access] = field(default_factory=list)
    blocks: dict[int, int] = field(default_factory=dict)
    top: int = HEAP

    def read(self, address: int, size: int) -> bytes:
        self._check(size)
        data = bytes(self.engine.mem_read(address, size)) if size else b""
        if size:
            self.accesses.append(Access(address, size, data, False))
        return data

    def write(self, address: int, data: bytes) -> int:
        if data:
            self.engine.mem_write(address, data)
            self.accesses.append(Access(address, len(data), data, True))
        return address

    def fill(self, address: int, byte: int, size: int) -> int:
        self._check(size)
        return self.write(address, bytes([byte & 255]) * size)

    def text(self, address: int, most: float = math.inf) -> bytes:
        size = 0
        while size < most:
            chunk = self.engine.mem_read(address + size, 256 - (address + size) % 256)
            size += len(chunk.partition(b"\0")[0])
            if 0 in chunk:
                break
        return self.read(address, int(min(size + 1, most))).partition(b"\0")[0]

    def allocate(self, size: int) -> int:
        """A block is never used again, so an address tells whose it is. It starts as zeros."""
        # Blocks lie a page apart while there is room, so that their addresses seldom vary.
        unit = PAGE if self.top - HEAP < MAX_EMULATED_HEAP_BYTES // 16 else 256
        address, top = self.top, self.top + (size + 256 + unit) // unit * unit
        self._check(top - HEAP)
        self.blocks[address], self.top = size, top
        return address

    def reallocate(self, address: int, size: int) -> int:
        kept = self.read(address, min(self.blocks.get(address, 0), size))
        return self.write(self.allocate(size), kept)

    def _check(self, size: int) -> None:
        if size > HEAP_END - HEAP:
            raise RunError(
                f"it needs more memory than the limit of {MAX_EMULATED_HEAP_BYTES:,} bytes",
                "memory_limit",
            )


class Import(NamedTuple):
    """Types are letters: `i` int, `u` unsigned, `l` long, `p` a pointer or a size, `q` and `Q`
    64 bits with and without a sign, `d` double and `f` float. `serve` gets the memory first.
    """

    parameters: str
    results: str
    serve: Callable[..., Any]
    name: str = ""


def types_of(letters: str, word: int) -> list[NumberType]:
    sizes = {"i": 4, "u": 4, "l": word, "p": word, "q": 8, "Q": 8, "d": 8, "f": 4}
    return [NumberType(sizes[x], x not in "upQ", x in "df") for x in letters]


def library_memory(word: int) -> bytes:
    memory = bytearray(addresses.LIBRARY_SIZE)

    def put(address: int, kind: NumberType, values: list[int]) -> None:
        at = address - addresses.LIBRARY
        memory[at : at + kind.size * len(values)] = kind.packed(values)

    # glibc numbers the bits of its classes as if the bytes were swapped.
    bits = [1 << (k + 8) % 16 for k in range(len(_CLASSES))]
    classes = [
        sum(bit for bit, name in zip(bits, _CLASSES, strict=True) if _is(name, None, c))
        for c in _CHARACTERS
    ]
    cases = ([change(None, c) for c in _CHARACTERS] for change in (_upper, _lower))
    pointer = NumberType(word, signed=False)
    for at, table, size in zip(_TABLES.values(), (classes, *cases), (2, 4, 4), strict=True):
        put(at, pointer, [at + 16 - _CHARACTERS.start * size])
        put(at + 16, NumberType(size, signed=size == 4), table)
    put(addresses.THREAD, pointer, [addresses.THREAD])
    return bytes(memory)


def _is(name: str, _: Any, c: int) -> int:
    return int(0 <= c < 128 and chr(c) in _CLASSES[name])


def _upper(_: Any, c: int) -> int:
    return c - 32 * _is("lower", None, c)


def _lower(_: Any, c: int) -> int:
    return c + 32 * _is("upper", None, c)


def _difference(x: bytes, y: bytes) -> int:
    return next((a - b for a, b in zip(x + b"\0", y + b"\0", strict=False) if a != b), 0)


def _at(address: int, position: int) -> int:
    return address + position if position >= 0 else 0


def _span(text: bytes, letters: bytes, inside: bool) -> int:
    return next((k for k, c in enumerate(text) if (c in letters) != inside), len(text))


def _copy(memory: Memory, to: int, source: int, size: int) -> int:
    return memory.write(to, memory.read(source, size))


def _append(memory: Memory, to: int, source: int, most: float = math.inf) -> int:
    memory.write(to + len(memory.text(to)), memory.text(source, most) + b"\0")
    return to


def _copy_padded(memory: Memory, to: int, source: int, size: int) -> int:
    text = memory.text(source, size)
    return memory.write(memory.fill(to, 0, size), text)


def _duplicate(memory: Memory, source: int, most: float = math.inf) -> int:
    text = memory.text(source, most) + b"\0"
    return memory.write(memory.allocate(len(text)), text)


def _number(memory: Memory, address: int) -> int:
    digits = re.match(rb"\s*([-+]?)0*(\d{1,30})", memory.text(address))
    return min(max(int(digits[1] + digits[2]), -(2**63)), 2**63 - 1) if digits else 0


def _divided(_: Any, x: int, y: int) -> tuple[int, int]:
    if not y:
        raise RunError("it divides by zero", "division_by_zero")
    quotient = abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)
    return quotient, x - quotient * y


def _abort(*_: Any) -> None:
    raise RunError("it aborts", "abort")


def _real(function: Callable[..., float], _: Any, *operands: float) -> float:
    try:
        return float(function(*operands))
    except (ValueError, OverflowError, ZeroDivisionError):
        raise RunError("a function of <math.h> has no finite result", "math") from None


def _rounded(x: float) -> float:
    return math.copysign(math.floor(abs(x)) + (abs(x) % 1 >= 0.5), x)


_NAMED = (
    "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh fabs "
    "floor ceil trunc"
)
_OF_ONE = {name: getattr(math, name) for name in _NAMED.split()} | {"round": _rounded}
_OF_TWO: dict[str, Callable[..., float]] = {
    **{name: getattr(math, name) for name in ("pow", "fmod", "atan2", "hypot", "copysign")},
    "fmin": min,
    "fmax": max,
}
IMPORTS = {
    "malloc": Import("p", "p", Memory.allocate),
    "calloc": Import("pp", "p", lambda m, count, size: m.allocate(count * size)),
    "realloc": Import("pp", "p", Memory.reallocate),
    "free": Import("", "", lambda m: None),
    "memset": Import("pip", "p", Memory.fill),
    **dict.fromkeys(("memcpy", "memmove"), Import("ppp", "p", _copy)),
    **dict.fromkeys(
        ("memcmp", "bcmp"),
        Import("ppp", "i", lambda m, x, y, n: _difference(m.read(x, n), m.read(y, n))),
    ),
    "memchr": Import("pip", "p", lambda m, x, c, n: _at(x, m.read(x, n).find(c & 255))),
    "strlen": Import("p", "p", lambda m, x: len(m.text(x))),
    "strnlen": Import("pp", "p", lambda m, x, n: len(m.text(x, n))),
    "strcmp": Import("pp", "i", lambda m, x, y: _difference(m.text(x), m.text(y))),
    "strncmp": Import("ppp", "i", lambda m, x, y, n: _difference(m.text(x, n), m.text(y, n))),
    "strcasecmp": Import(
        "pp", "i", lambda m, x, y: _difference(m.text(x).lower(), m.text(y).lower())
    ),
    "strchr": Import("pi", "p", lambda m, x, c: _at(x, (m.text(x) + b"\0").find(c & 255))),
    "strrchr": Import("pi", "p", lambda m, x, c: _at(x, (m.text(x) + b"\0").rfind(c & 255))),
    "strstr": Import("pp", "p", lambda m, x, y: _at(x, m.text(x).find(m.text(y)))),
    "strspn": Import("pp", "p", lambda m, x, y: _span(m.text(x), m.text(y), True)),
    "strcspn": Import("pp", "p", lambda m, x, y: _span(m.text(x), m.text(y), False)),
    "strcpy": Import("pp", "p", lambda m, to, x: m.write(to, m.text(x) + b"\0")),
    "stpcpy": Import("pp", "p", lambda m, to, x: m.write(to, m.text(x) + b"\0") + len(m.text(to))),
    "strncpy": Import("ppp", "p", _copy_padded),
    "strcat": Import("pp", "p", _append),
    "strncat": Import("ppp", "p", _append),
    "strdup": Import("p", "p", _duplicate),
    "strndup": Import("pp", "p", _duplicate),
    "atoi": Import("p", "i", _number),
    "atol": Import("p", "l", _number),
    "abs": Import("i", "i", lambda m, x: abs(x)),
    "labs": Import("l", "l", lambda m, x: abs(x)),
    "llabs": Import("q", "q", lambda m, x: abs(x)),
    "toupper": Import("i", "i", _upper),
    "tolower": Import("i", "i", _lower),
    **{f"is{name}": Import("i", "i", partial(_is, name)) for name in _CLASSES},
    **{
        name: Import("", "p", partial(lambda at, m: at, at))
        for name, at in (_TABLES | {"__errno_location": _ERRNO}).items()
    },
    **dict.fromkeys(
        ("abort", "raise", "__assert_fail", "__stack_chk_fail"), Import("", "", _abort)
    ),
    **{
        name + suffix: Import(letter * count, letter, partial(_real, function))
        for count, functions in ((1, _OF_ONE), (2, _OF_TWO))
        for name, function in functions.items()
        for suffix, letter in (("", "d"), ("f", "f"))
    },
    # The compilers for 32-bit Arm call these in place of instructions that it may lack.
    **{
        f"__aeabi_{name}": Import(2 * letter, 2 * letter, _divided)
        for letter, names in (("i", "idiv idivmod"), ("u", "uidiv uidivmod"))
        for name in names.split()
    },
    "__aeabi_ldivmod": Import("qq", "qq", _divided),
    "__aeabi_uldivmod": Import("QQ", "QQ", _divided),
    **{
        f"__aeabi_{name}{alignment}": served
        for name, served in (
            ("memcpy", Import("ppp", "p", _copy)),
            ("memmove", Import("ppp", "p", _copy)),
            ("memset", Import("ppi", "p", lambda m, to, n, c: m.fill(to, c, n))),
            ("memclr", Import("pp", "p", lambda m, to, n: m.fill(to, 0, n))),
        )
        for alignment in ("", "4", "8")
    },
}
# Hardened builds call these with one more argument, which only bounds the array.
IMPORTS |= {
    f"__{name}_chk": IMPORTS[name]
    for name in ("memcpy", "memmove", "memset", "strcpy", "stpcpy", "strncpy", "strcat", "strncat")
}
IMPORTS = {name: x._replace(name=name) for name, x in IMPORTS.items()}

_A, _B = "a[i : a.index(0, i)]", "b[j : b.index(0, j)]"
_DIFFERENCE = "next((a[i + k] - b[j + k] for k in range({}) if a[i + k] != b[j + k]{}), 0)"
_SPAN = f"next(k for k in range(i, len(a)) if not a[k] or a[k] {{}} {_B}) - i"
_FINDING = "next((k for k in range({}) if a[k] == c % 256), None)"
_CHARACTER_TESTS = ("alnum", "alpha", "digit", "lower", "upper")
# The parameters and the expression with which a program may stand in for an import that writes
# nothing. A pointer is an array and a position in it, and a returned one is a position or None.
IN_PYTHON = {
    "strlen": ("a, i", "a.index(0, i) - i"),
    "strcmp": ("a, i, b, j", _DIFFERENCE.format("len(a)", " or not a[i + k]")),
    "strncmp": ("a, i, b, j, n", _DIFFERENCE.format("n", " or not a[i + k]")),
    **dict.fromkeys(("memcmp", "bcmp"), ("a, i, b, j, n", _DIFFERENCE.format("n", ""))),
    "strchr": ("a, i, c", _FINDING.format("i, a.index(0, i) + 1")),
    "strrchr": ("a, i, c", _FINDING.format("a.index(0, i), i - 1, -1")),
    "memchr": ("a, i, c, n", _FINDING.format("i, i + n")),
    "strstr": ("a, i, b, j", f"i + k if (k := bytes({_A}).find(bytes({_B}))) >= 0 else None"),
    "strspn": ("a, i, b, j", _SPAN.format("not in")),
    "strcspn": ("a, i, b, j", _SPAN.format("in")),
    "toupper": ("c", "c - 32 if 97 <= c <= 122 else c"),
    "tolower": ("c", "c + 32 if 65 <= c <= 90 else c"),
    **{f"is{x}": ("c", f"int(0 <= c < 128 and chr(c).is{x}())") for x in _CHARACTER_TESTS},
    **{
        name + suffix: (parameters, text)
        for parameters, texts in (
            ("x", {x: f"float(math.{x}(x))" for x in _NAMED.split()}),
            ("x", {"round": "math.copysign(math.floor(abs(x)) + (abs(x) % 1 >= 0.5), x)"}),
            ("x, y", {x: f"math.{x}(x, y)" for x in _OF_TWO if hasattr(math, x)}),
        )
        for name, text in texts.items()
        for suffix in ("", "f")
    },
}
