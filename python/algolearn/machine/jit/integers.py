"""Python's arithmetic on plain integers, as `cpp/machine/integers.hpp` defines it."""

from collections.abc import Callable
from functools import partial

from algolearn.machine.jit.values import Emitter

RELATIONS = {"lt": "slt", "le": "sle", "eq": "eq", "ne": "ne", "gt": "sgt", "ge": "sge"}
_SMALLEST = -(2**63)


def overflowing(name: str, out: Emitter, a: str, b: str) -> tuple[str, str]:
    """The wrapped result, and whether that is not the true one."""
    pair = out.compute(f"call {{i64, i1}} @llvm.s{name}.with.overflow.i64(i64 {a}, i64 {b})")
    result, overflowed = (out.compute(f"extractvalue {{i64, i1}} {pair}, {i}") for i in (0, 1))
    return result, overflowed


def _exact(name: str, out: Emitter, a: str, b: str) -> str:
    result, overflowed = overflowing(name, out, a, b)
    out.check(out.compute(f"xor i1 {overflowed}, true"))
    return result


def add_offset(out: Emitter, a: str, offset: int) -> str:
    """LLVM can often prove this form of the check needless."""
    if offset > 0:
        out.check(out.compare("sle", a, -_SMALLEST - 1 - offset))
    elif offset < 0:
        out.check(out.compare("sge", a, _SMALLEST - offset))
    return out.compute(f"add nsw i64 {a}, {offset}") if offset else a


def _negate(out: Emitter, a: str) -> str:
    return _exact("sub", out, "0", a)


def _absolute(out: Emitter, a: str) -> str:
    out.check(out.compare("ne", a, _SMALLEST))
    return out.compute(f"call i64 @llvm.abs.i64(i64 {a}, i1 true)")


def _floor_division(out: Emitter, a: str, b: str) -> tuple[str, str]:
    out.check(out.compare("ne", b, 0))
    out.guard(out.compute(f"or i1 {out.compare('ne', b, -1)}, {out.compare('ne', a, _SMALLEST)}"))
    quotient, rest = out.compute(f"sdiv i64 {a}, {b}"), out.compute(f"srem i64 {a}, {b}")
    opposite = out.compare("slt", out.compute(f"xor i64 {rest}, {b}"), 0)
    rounded_up = out.compute(f"and i1 {opposite}, {out.compare('ne', rest, 0)}")
    return (
        out.compute(f"sub i64 {quotient}, {out.truth(rounded_up).whole}"),
        out.compute(f"add i64 {rest}, {out.select(rounded_up, b, '0')}"),
    )


def _shift_right(out: Emitter, a: str, bits: str) -> str:
    out.check(out.compare("sge", bits, 0))
    return out.compute(f"ashr i64 {a}, {_intrinsic('umin', out, bits, '63')}")


def _shift_left(out: Emitter, a: str, bits: str) -> str:
    out.check(out.compare("sge", bits, 0))
    bounded = _intrinsic("umin", out, bits, "63")
    result = out.select(
        out.compare("eq", bounded, bits), out.compute(f"shl i64 {a}, {bounded}"), "0"
    )
    out.check(out.compare("eq", out.compute(f"ashr i64 {result}, {bounded}"), a))
    return result


def _intrinsic(name: str, out: Emitter, a: str, b: str) -> str:
    return out.compute(f"call i64 @llvm.{name}.i64(i64 {a}, i64 {b})")


def _bitwise(name: str, out: Emitter, a: str, b: str = "-1") -> str:
    return out.compute(f"{name} i64 {a}, {b}")


UNARY: dict[str, Callable[[Emitter, str], str]] = {
    "negate": _negate,
    "absolute": _absolute,
    "invert": partial(_bitwise, "xor"),
}
BINARY: dict[str, Callable[[Emitter, str, str], str]] = {
    "add": partial(_exact, "add"),
    "subtract": partial(_exact, "sub"),
    "multiply": partial(_exact, "mul"),
    "divide": lambda out, a, b: _floor_division(out, a, b)[0],
    "modulo": lambda out, a, b: _floor_division(out, a, b)[1],
    "minimum": partial(_intrinsic, "smin"),
    "maximum": partial(_intrinsic, "smax"),
    "bit_and": partial(_bitwise, "and"),
    "bit_or": partial(_bitwise, "or"),
    "bit_xor": partial(_bitwise, "xor"),
    "shift_left": _shift_left,
    "shift_right": _shift_right,
}
