"""How many stripped C functions come back, and whether any comes back wrong.

    python benchmarks/recovered_binaries.py [--sample N] [--seed S] [--show] [WORD ...]

Each function of c/sorts.c and c/others.c is built by gcc and clang, at -O0, -O2 and -Os, for three
processors. `--files obfuscated.c` takes those of other files, and `--levels O3` other levels. A
WORD keeps only the builds whose function, compiler, level or processor it names.

A verified program is compared on fresh inputs that this file draws: small and far larger ones with
the C built for the host, and extreme ones with the emulated function, since C leaves an overflow
open. It is "right" if it gives every answer, but for refusing extreme inputs.
"""

import argparse
import ast
import copy
import ctypes
import itertools
import math
import random
import re
import signal
import statistics
import string
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

from pycparser import c_ast, c_parser

import algolearn as al
from algolearn.recovery.ask.outcomes import outcome_of
from algolearn.synthesis.terms.values import same

SOURCES = Path(__file__).parent / "c"
ZEROED = SOURCES / "zeroed.h"
TARGETS = {
    "x86-64": "x86_64-linux-gnu",
    "aarch64": "aarch64-linux-gnu",
    "arm": "arm-linux-gnueabihf",
}
# For each kind of input: how many, the longest array, and the bits in a number.
KINDS = {"small": (150, 10, 7), "large": (25, 300, 13), "extreme": (150, 6, 64)}
INSTRUCTIONS = 400_000
FOLDER = tempfile.TemporaryDirectory()


def functions_in(file):
    """Each one's signature, by its name."""
    found = re.findall(r"^// (.*\))\n[\w *]+?(\w+)\(", (SOURCES / file).read_text(), re.MULTILINE)
    return {name: signature for signature, name in found}


@cache
def built(file, compiler, level, processor, *options):
    target = TARGETS[processor]
    clang = ["clang", f"--target={target}", "-fuse-ld=lld"]
    command = clang if compiler == "clang" else [f"{target}-gcc"]
    out = Path(FOLDER.name) / f"{file}-{compiler}-{level}-{processor}{len(options)}.so"
    flags = [f"-{level}", "-shared", "-fPIC", "-s", *options]
    subprocess.run([*command, *flags, SOURCES / file, "-o", out, "-lm"], check=True)
    return out


def drawn(signature, rng, longest, bits):
    """Arguments as a user gives them."""
    bits, signs = rng.choice((bits, bits, rng.randint(1, bits))), rng.choice(((1,), (1, -1)))

    def number(kind):
        if kind.real:
            scale = 2.0 ** rng.randint(0, min(bits, 30))
            return kind.nearest(rng.choice(signs) * rng.random() * scale)
        low, high = kind.bounds
        value = rng.choice(signs if low else (1,)) * rng.getrandbits(min(bits, high.bit_length()))
        return rng.choice((low, high, high - 1)) if bits > 30 and rng.random() < 0.1 else value

    letters = rng.choice((string.printable, "ab ", string.digits + " -", string.ascii_letters))
    values = []
    for parameter in signature.parameters:
        if parameter.is_text:
            text = "".join(rng.choices(letters, k=rng.randint(0, longest)))
            values.append(list(text + text[::-1] * (rng.random() < 0.2)))
        elif parameter.name in signature.sizes:
            values.append(rng.randint(0, longest))
        else:
            values.append(None if parameter.is_pointer else number(parameter.type))
    # A text's length is one less than that of its codes.
    coded = [[*x, 0] if isinstance(x, list) else x for x in values]
    for k, parameter in enumerate(signature.parameters):
        if parameter.dimensions:
            values[k] = [number(parameter.type) for _ in range(signature.length(parameter, coded))]
    return values


def native_call(function, signature, arguments, expected):
    """The result and the arguments afterwards. `expected` gives the length of a returned block."""

    def of(kind):
        if kind.real:
            return ctypes.c_double if kind.size == 8 else ctypes.c_float
        if kind.is_bool:
            return ctypes.c_bool
        return getattr(ctypes, f"c_{'' if kind.signed else 'u'}int{8 * kind.size}")

    passed = []
    for parameter, value in zip(signature.parameters, arguments, strict=True):
        if parameter.is_text:
            passed.append(ctypes.create_string_buffer("".join(value).encode()))
        else:
            kind = of(parameter.type)
            passed.append((kind * len(value))(*value) if parameter.is_pointer else kind(value))
    result = signature.result
    function.restype = result and (
        ctypes.c_char_p
        if result.is_text
        else ctypes.POINTER(of(result.type))
        if result.is_pointer
        else of(result.type)
    )
    value = function(*passed)
    if result and result.is_pointer:
        value = value.decode() if result.is_text else value[: len(expected)]
    after = [
        list(x.value.decode())
        if parameter.is_text
        else list(x)
        if parameter.is_pointer
        else x.value
        for parameter, x in zip(signature.parameters, passed, strict=True)
    ]
    return value, after


def close(x, y):
    """A processor may round `a * b + c` once, where the host rounds twice."""
    if isinstance(x, list | tuple) and isinstance(y, list | tuple):
        return len(x) == len(y) and all(map(close, x, y))
    return same(x, y) or (type(x) is float is type(y) and math.isclose(x, y, rel_tol=1e-6))


def judged(program, binary, native=None, seed=0):
    """ "right", "refuses" or "WRONG", and the input that shows it."""
    rng, refused = random.Random(seed), Counter()
    for kind, (count, longest, bits) in KINDS.items():
        for _ in range(count):
            arguments = drawn(binary.signature, rng, longest, bits)
            after = copy.deepcopy(arguments)
            try:
                result = binary(*after, instructions=INSTRUCTIONS // (1 if kind == "large" else 20))
            except al.RunError:
                continue
            if native and kind != "extreme":
                reference = native_call(native, binary.signature, arguments, result)
                assert close(reference, (result, after)), f"the emulator errs on {arguments}"
            outcome = outcome_of(program, arguments, 10 * INSTRUCTIONS)
            if outcome and outcome.exception == "NotImplementedError":
                refused[kind] += 1
            elif not outcome or not same([outcome.result, outcome.arguments], [result, after]):
                return "WRONG", arguments
    return "refuses" if refused["small"] + refused["large"] else "right", None


def python_statements(source):
    nodes = ast.walk(ast.parse(source))
    return sum(isinstance(x, ast.stmt) and not isinstance(x, ast.FunctionDef) for x in nodes)


@cache
def c_functions(file):
    types = "".join(
        f"typedef int {x};" for x in re.findall(r"\b(?:\w+_t|bool)\b", (SOURCES / file).read_text())
    )
    text = re.sub(r"^(//|#).*", "", (SOURCES / file).read_text(), flags=re.MULTILINE)
    definitions = c_parser.CParser().parse(types + text).ext
    return {x.decl.name: x.body for x in definitions if isinstance(x, c_ast.FuncDef)}


def c_statements(file, name):
    """Of a function and its helpers. Each declaration with a value counts, and a `for` as one."""
    functions, names, count = c_functions(file), [name], 0

    def visit(node, is_statement):
        nonlocal count
        is_block = isinstance(node, c_ast.Compound)
        count += is_statement and not is_block and getattr(node, "init", True) is not None
        if isinstance(node, c_ast.FuncCall) and node.name.name in functions.keys() - set(names):
            names.append(node.name.name)
        for label, child in node.children():
            is_arm = isinstance(node, c_ast.If) and label != "cond"
            visit(child, is_block or is_arm or label == "stmt")

    for own in names:
        visit(functions[own], False)
    return count


class Late(BaseException):
    pass


def stop(_, frame):
    if frame.f_code is not measured.__code__:
        raise Late


def measured(binary, native=None, show=False, limit=0):
    """The outcome, the seconds of CPU, and the recovery."""
    start = time.process_time()
    signal.signal(signal.SIGPROF, stop)
    try:
        # The emulator's hooks swallow an exception, so the timer repeats.
        signal.setitimer(signal.ITIMER_PROF, limit, 0.1)
        found = al.recover(binary)
    except Late:
        return "too slow", limit, None
    except al.AlgolearnError as error:
        print(f"    {error}")
        return "error", time.process_time() - start, None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    seconds = time.process_time() - start
    if show:
        print(found)
    if not found.verified:
        print(f"    {found.gaps[0][:300]}")
        return "gap", seconds, found
    outcome, witness = judged(found.function, binary, native)
    if witness:
        print(f"    differs on {str(witness)[:300]}")
    return outcome, seconds, found


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("words", nargs="*")
    parser.add_argument("--sample", type=int, help="Take so many builds of each, at random.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--levels", default="O0,O2,Os")
    parser.add_argument("--files", default="sorts.c,others.c")
    parser.add_argument("--show", action="store_true", help="Print each program.")
    parser.add_argument("--limit", type=float, default=0, help="The seconds of CPU for each.")
    options = parser.parse_args()
    homes = {name: file for file in options.files.split(",") for name in functions_in(file)}
    axes = [list(homes), ["gcc", "clang"], options.levels.split(","), list(TARGETS)]
    names, *axes = ([x for x in axis if x in options.words] or axis for axis in axes)
    grid = list(itertools.product(*axes))
    builds = [
        (name, *build)
        for name in names
        for build in random.Random(f"{options.seed} {name}").sample(
            grid, options.sample or len(grid)
        )
    ]
    outcomes, seconds, ratios = defaultdict(Counter), [], []
    for name, *build in builds:
        file = homes[name]
        binary = al.binary(built(file, *build), name, functions_in(file)[name])
        host = ctypes.CDLL(built(file, "gcc", "O0", "x86-64", "-fwrapv", f"-include{ZEROED}"))
        outcome, taken, found = measured(binary, getattr(host, name), options.show, options.limit)
        statements = python_statements(found.source) if outcome == "right" else 0
        if statements:
            plain = name.removeprefix("hidden_")
            home = next(x for x in (file, "sorts.c", "others.c") if plain in functions_in(x))
            ratios.append(statements / c_statements(home, plain))
        seconds.append(taken)
        for group in ("all", *build):
            outcomes[group][outcome] += 1
        print(
            f"{name} {' '.join(build)}: {outcome}, {taken:.1f} s, {statements} statements",
            flush=True,
        )
    for group, counts in sorted(outcomes.items()):
        print(f"{group}: {dict(counts)}, {counts['right'] / counts.total():.0%} right")
    print(f"Median: {statistics.median(seconds):.1f} s of CPU", end="")
    print(f", {statistics.median(ratios):.2f} times the source's statements" if ratios else "")


if __name__ == "__main__":
    main()
