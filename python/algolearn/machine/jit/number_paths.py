"""Fast paths for the library's functions of numbers. Each does as its namesake in C++ does."""

from collections.abc import Callable
from functools import partial

from algolearn.machine.jit.call_sites import CallSite, NoFastPath
from algolearn.machine.jit.integers import BINARY, RELATIONS, UNARY, overflowing
from algolearn.machine.jit.shapes import (
    BOOLEAN,
    CONTAINERS,
    NONE,
    NUMBERS,
    REAL,
    SMALL,
    STRING,
    within,
)
from algolearn.machine.jit.values import Emitter, Value, integer, real

_SYMBOLS = {"<": "lt", "<=": "le", "==": "eq", "!=": "ne", ">": "gt", ">=": "ge"}


def _numbers(site: CallSite) -> tuple[Value, Value]:
    return site.take(0, NUMBERS), site.take(1, NUMBERS)


def _arithmetic(name: str, site: CallSite) -> Value:
    out, (a, b) = site.out, _numbers(site)
    if a.shapes == b.shapes == SMALL:
        return integer(BINARY[name](out, out.whole(a), out.whole(b)))
    number = out.compute(f"f{name[:3]} double {out.real(a)}, {out.real(b)}")
    if REAL in (a.shapes, b.shapes):
        return real(number)
    both = out.compute(f"and i1 {out.is_small(a)}, {out.is_small(b)}")
    whole, overflowed = overflowing(name[:3], out, out.whole(a), out.whole(b))
    is_small = out.select(overflowed, "false", out.fits(whole), "i1")
    out.guard(out.select(both, is_small, "true", "i1"))
    return _either(out, both, Value(SMALL, whole=whole), real(number))


def _either(out: Emitter, condition: str, yes: Value, no: Value) -> Value:
    number = out.select(condition, out.real(yes), out.real(no), "double")
    if yes.shapes == no.shapes == REAL:
        return real(number)
    return Value(NUMBERS, out.select(condition, out.bits(yes), out.bits(no)), real=number)


def _true_divide(site: CallSite) -> Value:
    out = site.out
    a, b = (out.real(out.checked(x)) for x in _numbers(site))
    out.check(out.compute(f"fcmp une double {b}, 0.0"))
    return real(out.compute(f"fdiv double {a}, {b}"))


def _on_integers(name: str, site: CallSite) -> Value:
    a, b = (site.out.whole(site.take(position, SMALL)) for position in (0, 1))
    return integer(BINARY[name](site.out, a, b))


def _holds(out: Emitter, relation: str, a: Value, b: Value) -> str:
    if a.shapes == b.shapes != REAL and a.shapes != NUMBERS:
        return out.compare(RELATIONS[relation], out.whole(a), out.whole(b))
    # A float holds a small integer exactly.
    left, right = out.real(out.checked(a)), out.real(out.checked(b))
    return out.compute(f"fcmp {'u' if relation == 'ne' else 'o'}{relation} double {left}, {right}")


def _compare(relation: str, site: CallSite) -> Value:
    out, expected = site.out, site.expected(0) | site.expected(1)
    if relation in ("eq", "ne") and NONE in (site.value(0).shapes, site.value(1).shapes):
        return _same_bits(relation, site)
    if expected == BOOLEAN:
        return out.truth(_holds(out, relation, site.take(0, BOOLEAN), site.take(1, BOOLEAN)))
    if expected == STRING:
        return out.truth(out.compare(RELATIONS[relation], _character(site, 0), _character(site, 1)))
    return out.truth(_holds(out, relation, *_numbers(site)))


def _character(site: CallSite, position: int) -> str:
    out, string = site.out, site.take(position, STRING)
    site.may_escape = True
    out.guard(out.compare("eq", out.length(string), 1))
    return out.read(out.cells(string), "plain cell")


def _same_bits(relation: str, site: CallSite) -> Value:
    out, a, b = site.out, site.value(0), site.value(1)
    if not within(a.shapes, NONE | BOOLEAN) and not within(b.shapes, NONE | BOOLEAN):
        raise NoFastPath
    return out.truth(out.compare(relation, out.bits(a), out.bits(b)))


def _extreme(name: str, site: CallSite) -> Value:
    out, (a, b) = site.out, _numbers(site)
    if a.shapes == b.shapes == SMALL:
        whole = BINARY[name](out, out.whole(a), out.whole(b))
        return Value(SMALL, whole=whole, unchecked=a.unchecked or b.unchecked)
    return _either(out, _holds(out, "lt" if name == "minimum" else "gt", b, a), b, a)


def _intrinsic(out: Emitter, name: str, number: str) -> str:
    return out.compute(f"call double @llvm.{name}.f64(double {number})")


def _with_sign(name: str, site: CallSite) -> Value:
    out, value = site.out, site.take(0, NUMBERS, REAL)
    if value.shapes == SMALL:
        return integer(UNARY[name](out, out.whole(value)))
    number = out.real(value)
    negated = name == "negate"
    changed = real(
        out.compute(f"fneg double {number}") if negated else _intrinsic(out, "fabs", number)
    )
    if value.shapes == REAL:
        return changed
    small = out.is_small(value)
    whole = UNARY[name](out, out.select(small, out.whole(value), "0"))
    return _either(out, small, integer(whole), changed)


def _as_real(site: CallSite) -> Value:
    allowed = BOOLEAN if site.expected(0) == BOOLEAN else NUMBERS
    return real(site.out.real(site.take(0, allowed)))


def _as_integer(site: CallSite) -> Value:
    allowed = BOOLEAN if site.expected(0) == BOOLEAN else SMALL
    if site.expected(0) == SMALL | BOOLEAN:
        out, value = site.out, site.value(0)
        small = out.is_small(value)
        truth = out.narrowed(value._replace(bits=out.select(small, "2", value.bits)), BOOLEAN)
        return Value(SMALL, whole=out.select(small, out.whole(value), out.whole(truth)))
    value = site.take(0, allowed)
    return Value(SMALL, whole=site.out.whole(value), unchecked=value.unchecked)


def _square_root(site: CallSite) -> Value:
    out, number = site.out, _as_real(site).real
    out.check(out.compute(f"fcmp uge double {number}, 0.0"))
    return real(_intrinsic(out, "sqrt", number))


def _rounded(name: str, site: CallSite) -> Value:
    if len(site.operands) > 1:
        raise NoFastPath
    out = site.out
    number = out.real(out.checked(site.take(0, NUMBERS)))
    out.guard(out.compute(f"fcmp olt double {_intrinsic(out, 'fabs', number)}, {2.0**63:f}"))
    return integer(out.compute(f"fptosi double {_intrinsic(out, name, number)} to i64"))


def _truth(site: CallSite) -> Value:
    out, expected = site.out, site.expected(0)
    if expected == BOOLEAN:
        return site.take(0, BOOLEAN)
    if within(expected, CONTAINERS):
        return out.truth(out.compare("ne", out.length(site.take(0, CONTAINERS)), 0))
    return out.truth(_holds(out, "ne", site.take(0, NUMBERS), Value(SMALL, whole="0")))


NUMBER_PATHS: dict[str, Callable[[CallSite], Value]] = {
    **{name: partial(_on_integers, name) for name in BINARY},
    **{name: partial(_arithmetic, name) for name in ("add", "subtract", "multiply")},
    **{name: partial(_extreme, name) for name in ("minimum", "maximum")},
    **{name: partial(_with_sign, name) for name in ("negate", "absolute")},
    **{symbol: partial(_compare, relation) for symbol, relation in _SYMBOLS.items()},
    **{f"math.{name}": partial(_rounded, name) for name in ("floor", "ceil", "trunc")},
    "add_in_place": partial(_arithmetic, "add"),
    "true_divide": _true_divide,
    "identical": partial(_same_bits, "eq"),
    "bool": _truth,
    "int": partial(_rounded, "trunc"),
    "float": _as_real,
    "as_real": _as_real,
    "as_integer": _as_integer,
    "operator.index": _as_integer,
    "math.fabs": lambda site: real(_intrinsic(site.out, "fabs", _as_real(site).real)),
    "math.sqrt": _square_root,
}
