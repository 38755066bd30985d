"""Sets of shapes, as bits. A shape is a type together with the way that its values are held."""

from algolearn import _machine

Shapes = int


def _shape(name: str) -> Shapes:
    return 1 << _machine.TYPES.index(name)


NONE, BOOLEAN, REAL, STRING = map(_shape, ["none", "bool", "float", "str"])
TUPLE, DEQUE, DICT, SET = map(_shape, ["tuple", "deque", "dict", "set"])
# An integer of 48 bits, and one that is an object.
SMALL, LARGE = _shape("int"), _machine.RUNTIME["large_integer"]
# A list of values, and one of plain integers.
LIST, RAW_LIST = _shape("list"), _machine.RUNTIME["raw_list"]

NUMBERS = SMALL | REAL
INDEXED = LIST | RAW_LIST | TUPLE | DEQUE
SEQUENCES = INDEXED | STRING
GROWABLE = LIST | RAW_LIST | DEQUE
CONTAINERS = SEQUENCES | DICT | SET
OBJECTS = CONTAINERS | LARGE | _shape("wide int")
ANY = NONE | BOOLEAN | NUMBERS | OBJECTS


def within(shapes: Shapes, allowed: Shapes) -> bool:
    return shapes & ~allowed == 0


def members(bits: int) -> list[int]:
    """The positions of the bits that are set."""
    found = []
    while bits:
        found.append((bits & -bits).bit_length() - 1)
        bits &= bits - 1
    return found


def headers(shapes: Shapes) -> list[int]:
    """The fields `type` and `raw`, read as one number, of each of these shapes of container."""
    raw = {RAW_LIST: _machine.TYPES.index("list"), STRING: _machine.TYPES.index("str")}
    return [raw[1 << bit] | 256 if 1 << bit in raw else bit for bit in members(shapes)]
