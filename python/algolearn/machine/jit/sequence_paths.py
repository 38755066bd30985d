"""Fast paths for the library's functions of sequences. Each does as its namesake in C++ does.

A path changes nothing before its last guard, since the library may take over from there.
"""

from collections.abc import Callable

from algolearn import _machine
from algolearn.machine.jit.call_sites import CallSite, NoFastPath
from algolearn.machine.jit.shapes import (
    ANY,
    CONTAINERS,
    DEQUE,
    DICT,
    GROWABLE,
    INDEXED,
    LIST,
    NONE,
    OBJECTS,
    RAW_LIST,
    SEQUENCES,
    SET,
    SMALL,
    STRING,
    TUPLE,
    within,
)
from algolearn.machine.jit.values import Emitter, Value, integer

_NOTHING = Value(NONE, "0")
_VERSIONED = DEQUE | DICT | SET


def position_of(out: Emitter, sequence: Value, index: str, wraps: bool) -> tuple[str, str]:
    """The position that Python means by the index, and whether it is in range."""
    length = out.length(sequence)
    if wraps:
        from_the_end = out.compute(f"add i64 {index}, {length}")
        index = out.select(out.compare("slt", index, 0), from_the_end, index)
    return index, out.compare("ult", index, length)


def find_cell(out: Emitter, sequence: Value, index: str, wraps: bool) -> str:
    position, in_range = position_of(out, sequence, index, wraps)
    out.require(in_range, out.failure if wraps else out.escape)
    return out.element(out.cells(sequence), position)


def _area(sequence: Value) -> str:
    if within(sequence.shapes, RAW_LIST | STRING):
        return "plain cell"
    return "cell" if sequence.shapes & RAW_LIST else "value cell"


def _value_at(site: CallSite, sequence: Value, cell: str) -> Value:
    out, seen = site.out, site.op.seen.result
    if seen and within(seen, CONTAINERS) and not sequence.shapes & (RAW_LIST | STRING):
        return out.narrowed(Value(ANY, out.read(cell, "container cell")), seen)
    word = out.read(cell, _area(sequence))
    if sequence.shapes == STRING:
        site.may_escape = True
        out.guard(out.compare("ult", word, _machine.RUNTIME["characters"]))
        offset = out.compute(f"mul i64 {word}, {_machine.RUNTIME['object_size']}")
        return Value(
            STRING, out.compute(f"add i64 {offset}, {_machine.RUNTIME['first_character']}")
        )
    if sequence.shapes == RAW_LIST:
        return integer(word)
    if not sequence.shapes & RAW_LIST:
        return Value(ANY, word)
    raw = out.is_raw(sequence)
    return Value(ANY, out.select(raw, out.bits(integer(out.select(raw, word, "0"))), word))


def _cell_for(site: CallSite, sequence: Value, position: int) -> str:
    """What a cell must hold to have this operand."""
    out = site.out
    if not sequence.shapes & RAW_LIST:
        return out.bits(site.value(position))
    value = site.take(position, SMALL)
    if sequence.shapes == RAW_LIST:
        return out.whole(value)
    return out.select(out.is_raw(sequence), out.whole(value), out.bits(value))


def _load(site: CallSite) -> Value:
    out = site.out
    allowed = STRING if site.expected(0) & OBJECTS == STRING else INDEXED
    sequence = site.take_container(0, allowed, LIST | RAW_LIST | TUPLE)
    if site.op.kind == "item":
        index = site.slots.word(site.op.right.slot)
    else:
        index = out.whole(site.take(1, SMALL))
    return _value_at(site, sequence, find_cell(out, sequence, index, site.wraps))


def _require_writable(out: Emitter, sequence: Value) -> None:
    # The one constant list of plain integers is empty.
    if sequence.shapes != RAW_LIST:
        out.guard(out.compute(f"xor i1 {out.flag(sequence, 'constant')}, true"))


def _store(site: CallSite) -> Value:
    out, sequence = site.out, site.take(1, GROWABLE, LIST)
    _require_writable(out, sequence)
    cell = find_cell(out, sequence, out.whole(site.take(2, SMALL)), site.wraps)
    word, area = _cell_for(site, sequence, 0), _area(sequence)
    if area == "value cell" and not site.value(0).shapes & CONTAINERS:
        # Then the rows of a table stay put while its numbers change.
        area = "scalar cell"
        old = out.read(cell, "value cell")
        out.guard(out.compute(f"call i1 @is_scalar(i64 {old})"))
    out.write(word, cell, area)
    return _NOTHING


def _resize(site: CallSite, sequence: Value, growth: int) -> None:
    out = site.out
    length = out.compute(f"add i64 {out.length(sequence)}, {growth}")
    out.write(length, out.member(sequence, "length"), "length")
    if sequence.shapes & DEQUE:
        version = out.member(sequence, "version")
        out.write(out.compute(f"add i64 {out.read(version, 'version')}, 1"), version, "version")
    site.slots.forget_extents(site.live, sequence.shapes)


def _append(site: CallSite) -> Value:
    out, sequence = site.out, site.take(0, GROWABLE)
    word, length = _cell_for(site, sequence, 1), out.length(sequence)
    end = out.element(out.cells(sequence), length)
    # A constant has no room.
    site.may_escape = True
    room = out.read(out.member(sequence, "end_of_room"), "room", "ptr")
    out.guard(out.compare("ult", end, room, "ptr"))
    out.write(word, end, _area(sequence))
    _resize(site, sequence, 1)
    return _NOTHING


def _take_end(site: CallSite, sequence: Value, index: str) -> Value:
    out = site.out
    _require_writable(out, sequence)
    return out.checked(_value_at(site, sequence, find_cell(out, sequence, index, wraps=True)))


def _pop(site: CallSite) -> Value:
    if len(site.operands) > 1:
        raise NoFastPath
    sequence = site.take(0, GROWABLE)
    value = _take_end(site, sequence, "-1")
    _resize(site, sequence, -1)
    return value


def _pop_left(site: CallSite) -> Value:
    out, sequence = site.out, site.take(0, DEQUE)
    value = _take_end(site, sequence, "0")
    step = out.truth(out.compare("ugt", out.length(sequence), 1)).whole
    out.write(out.element(out.cells(sequence), step), out.member(sequence, "cells"), "start", "ptr")
    _resize(site, sequence, -1)
    return value


def _length(site: CallSite) -> Value:
    return Value(SMALL, whole=site.out.length(site.take_container(0, CONTAINERS)))


def _version(site: CallSite) -> Value:
    out = site.out
    if not site.expected(0) & _VERSIONED:
        site.take(0, CONTAINERS)
        return Value(SMALL, whole="0")
    return integer(out.read(out.member(site.take(0, _VERSIONED), "version"), "version"))


def _check_version(site: CallSite) -> Value:
    out = site.out
    out.check(out.compare("eq", _version(site).whole, out.whole(site.take(1, SMALL))))
    return _NOTHING


def _unpack(site: CallSite) -> Value:
    out, sequence = site.out, site.take(0, SEQUENCES)
    for position, relation in (1, "sge"), (2, "sle"):
        if site.expected(position) != SMALL:
            raise NoFastPath
        bound = out.whole(site.take(position, SMALL))
        out.check(out.compare(relation, out.length(sequence), bound))
    return sequence


def _code(site: CallSite) -> Value:
    out, string = site.out, site.take_container(0, STRING)
    out.check(out.compare("eq", out.length(string), 1))
    return Value(SMALL, whole=out.read(out.cells(string), "plain cell"))


def _to_list(site: CallSite) -> Value:
    site.may_escape = site.expected(0) != RAW_LIST
    return site.out.narrowed(site.value(0), RAW_LIST)


def _box(site: CallSite) -> Value:
    site.may_escape = bool(site.op.seen.result & OBJECTS)
    return integer(site.slots.word(site.op.left.slot))


SEQUENCE_PATHS: dict[str, Callable[[CallSite], Value]] = {
    "box": _box,
    "to_list": _to_list,
    "item": _load,
    "load_cell": _load,
    "load_or_add": _load,
    "store_cell": _store,
    "length": _length,
    ".append": _append,
    ".pop": _pop,
    ".popleft": _pop_left,
    "iterable": lambda site: site.take(0, SEQUENCES),
    "reversible": lambda site: site.take(0, SEQUENCES),
    "version": _version,
    "check_version": _check_version,
    "unpack": _unpack,
    "ord": _code,
}
