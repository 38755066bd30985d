"""Each function of the native library, against Python's own on awkward values."""

import copy
import math
import os
import random
import sys
from collections import deque

import pytest
from oracles import exactly, native

from algolearn.graph import Edge, Graph, Instruction, Machine, Node
from algolearn.ir.library import LIBRARY
from algolearn.ir.types import fits

CALLS = int(os.environ.get("ALGOLEARN_FUZZ_CALLS", 1200))
INTEGERS = [2**47 - 1, 2**47, -(2**47) - 1, 2**53 + 1, 2**62, 2**63 - 1, -(2**63), 63, 64, 10, 16]
FLOATS = [0.0, -0.0, 0.5, 1.5, 2.5, -2.5, 1.0, 2.0, 0.1, 2.675, 1e16, 1e-5, 1e22, 1e308, 5e-324]
FLOATS += [2.0**53, 2.0**63, -(2.0**63), math.inf, -math.inf]
STRINGS = ["", "a", "b", "ab", "aba", "B c", " a ", "12", "-3", "1.5", "10", "é", "a,b", "aaa"]
# A result of millions of cells takes long to compare, and shows no more than a short one.
COUNTS = dict.fromkeys(["multiply", "allocate", "list_range", ".ljust", ".rjust", ".zfill"], 999)
COUNTS |= dict.fromkeys(["product", "combinations_with_replacement"], 2)


def number(rng):
    return rng.choice(
        [
            *(rng.randint(-4, 6) for _ in range(6)),
            rng.choice(INTEGERS),
            rng.randint(-(2**63), 2**63 - 1) >> rng.randrange(64),
            rng.choice([*FLOATS, float("nan")]),
            rng.uniform(-1, 1) * 10 ** rng.randint(-3, 6),
            rng.random() < 0.5,
        ]
    )


def key(rng):
    return rng.choice(
        [*range(4), 1.0, True, 2**60, None, "a", (1, 2), (1.0, 2), rng.randint(-99, 99)]
    )


def container(rng, depth):
    item = rng.choice([number, number, key, lambda rng: rng.randint(0, 3), text] + [pair] * depth)
    items = [item(rng) for _ in range(rng.randint(0, 6))]
    keys = [key(rng) if rng.random() < 0.3 else rng.randint(0, 5) for _ in items]
    return rng.choice(
        [items, items, tuple(items), deque(items), set(keys), dict(zip(keys, items, strict=True))]
    )


def pair(rng):
    return rng.choice([(key(rng), number(rng)), [rng.randint(0, 2), key(rng)], container(rng, 0)])


def text(rng):
    return rng.choice(STRINGS)


def layout(rng):
    parts = [["<", ">", "^", "=", "*>", "0^"], "+- ", "0#", ["1", "7", "12"], ",", [".0", ".3"]]
    chosen = [rng.choice(part) for part in parts if rng.random() < 0.3]
    return "".join(chosen) + rng.choice(["", "", *"sdboxXefg%"])


def value(rng):
    return rng.choice([number, number, number, text, key, lambda rng: container(rng, 1)])(rng)


def operands(rng, function, count):
    first = rng.choice(
        [value, number, text, lambda rng: container(rng, 1), lambda rng: container(rng, 1)]
    )
    found = [first(rng) if not i or rng.random() < 0.3 else value(rng) for i in range(count)]
    if function.name in ("store_cell", "store_slice", "is_member"):
        found[:2] = found[1::-1]
    if function.name in ("store_slice", "delete_slice") and rng.random() < 0.5:
        found = [rng.choice([None, rng.randint(-4, 6)]) for _ in found]
        found[function.name == "store_slice"] = [number(rng) for _ in range(rng.randint(0, 6))]
        if function.name == "store_slice":
            found[0] = container(rng, 0)
    if function.name == ".is_integer" and rng.random() < 0.9:
        # Integers have it only since Python 3.12, so the machine declines them.
        found[0] = float(number(rng))
    if function.name == "sort":
        found[1] = rng.choice([False, True, 0, 2])
    if function.name == "unpack":
        found[1:] = rng.randint(0, 3), rng.randint(2, 6)
    if function.name == "total":
        found[2] = sys.version_info.minor
    if function.name == "format" and count == 2:
        found[:] = rng.choice([number, number, text, value])(rng), layout(rng)
    if most := COUNTS.get(function.name):
        found = [x % most if type(x) is int and most < abs(x) < 2**25 else x for x in found]
    if function.name == "default_dict":
        found[0] = rng.randint(2, 7)
    return found


def machine_for(function, count):
    code = (Instruction.call(function.name, count),)
    nodes = {0: Node(code, (Edge(1),)), 1: Node()}
    results = "" if function.result == "x" else "v"
    return Machine(Graph(nodes, 0, 1, parameters="v" * count, results=results))


def in_python(function, arguments):
    arguments = copy.deepcopy(arguments)
    try:
        result = function.definition(*arguments)
    except Exception:
        return None
    is_held = not isinstance(result, int) or fits(result) or function.name.startswith("wide_")
    return exactly((result, arguments)) if is_held else None


def has_large_integer(arguments):
    return any(type(x) is int and abs(x) > 999 for x in arguments)


# These only serve the compiler's loops, which the tests of programs cover.
HELPERS = {"version", "check_version", "shortest", "column", "has_type", "in_place", "counted"}
# Python would spend long on what these cannot compute, and on a list that is past a limit.
GROWING = {"pow", "power", "shift_left", "math.factorial", "math.comb", "math.perm", "round"}
GROWING |= {"combinations", "combinations_with_replacement", "permutations", "product"}
GROWING |= {"wide_shift_left"}
LIMITS = {"length_limit", "memory_limit"}
# These check each operand's type, where Python takes a few more, or never looks at one.
STRICTER = {".discard", ".remove", ".index", ".issuperset", ".pop", ".split", "int", "is_member"}
STRICTER |= {".lstrip", ".rstrip", ".strip", "bisect.bisect_left", "bisect.bisect_right"}
STRICTER |= {"math.perm", "product", "sort", "store_slice"}


@pytest.mark.parametrize("name", sorted(LIBRARY.keys() - HELPERS))
def test_a_function_gives_what_python_gives_or_a_fault(name):
    """Where Python answers, a fault needs its reason, and most calls must have none."""
    function, rng = LIBRARY[name], random.Random(name)
    counts = range(function.least, min(function.most, function.least + 2) + 1)
    machines = {count: machine_for(function, count) for count in counts}
    answered = declined = 0
    for _ in range(CALLS):
        arguments = operands(rng, function, count := rng.choice(counts))
        answer, cause = native(machines[count], arguments)
        if cause in LIMITS or (cause and name in GROWING and has_large_integer(arguments)):
            continue
        expected = in_python(function, arguments)
        if cause is None:
            assert answer == expected, arguments
            answered += 1
        elif expected is None:
            continue
        elif cause in ("set_order", "nan"):
            assert ("{" if cause == "set_order" else "nan") in repr(arguments)
        else:
            assert cause in ("unsupported", "overflow") or name in STRICTER, (cause, arguments)
            declined += 1
    assert answered >= max(3 * declined, CALLS / 200)
