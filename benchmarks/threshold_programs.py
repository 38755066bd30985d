"""Draws small programs that are rich in thresholds, rare branches and Boolean results.

A shape writes a function's body, in which `?` stands for a threshold. Each is then set, in order,
to a quantile of the values that are really compared with it. So a branch is as rare as it was meant
to be, whether it tests an argument or a running total.
"""

import linecache
import random
import textwrap
import zlib
from collections.abc import Callable
from dataclasses import dataclass

INTEGERS = [(0, 20), (0, 100), (0, 100), (-50, 50), (0, 1000), (0, 1000), (0, 100_000)]
REALS = [(0, 1), (0, 100), (-10, 40)]
REAL_SHARE = 0.15
# A third of the thresholds are rare: they cut off a share of the values in the first range.
RARE, COMMON = (0.003, 0.06), (0.1, 0.6)


@dataclass(frozen=True)
class RandomProgram:
    shape: str
    source: str
    draws: dict[str, Callable]

    def arguments(self, rng):
        return tuple(draw(rng) for draw in self.draws.values())


def defined(source, **names):
    """The function `original` of this source, which `inspect` can read as that of a file."""
    path = f"<original {zlib.crc32(source.encode())}>"
    linecache.cache[path] = len(source), None, source.splitlines(keepends=True), path
    names["__name__"] = "drawn"
    exec(compile(source, path, "exec"), names)
    return names["original"]


def block(header, *body):
    return header + ":\n" + textwrap.indent("\n".join(body), "    ")


class Writer:
    """The parts that shapes share. It notes how to draw each parameter that they ask for."""

    def __init__(self, rng):
        self.rng, self.draws = rng, {}
        self.real = rng.random() < REAL_SHARE
        self.zero = "0.0" if self.real else "0"

    def one(self, *options):
        return self.rng.choice(options)

    def maybe(self, *lines):
        return lines if self.rng.random() < 0.5 else ()

    def _number(self):
        low, high = self.rng.choice(REALS if self.real else INTEGERS)
        return lambda rng: rng.uniform(low, high) if self.real else rng.randint(low, high)

    def numbers(self, most):
        names = list("xyz"[: self.rng.randint(1, most)])
        self.draws |= {name: self._number() for name in names}
        return names

    def integer(self, name, low, high):
        self.draws[name] = lambda rng: rng.randint(low, high)

    def items(self, shortest=0):
        item, longest = self._number(), self.one(6, 8, 10)
        self.draws["a"] = lambda rng: [item(rng) for _ in range(rng.randint(shortest, longest))]

    def constant(self):
        value = self.one(self.rng.randint(1, 9), 5 * self.rng.randint(2, 20))
        return value / 2 if self.real else value

    def value(self, names):
        x, y, k = self.rng.choice(names), self.rng.choice(names), self.rng.randint(2, 9)
        scaled = f"{x} * {k / 4}" if self.real else self.one(f"{x} * {k}", f"{x} // {k}")
        pair = f"{x} {self.one('+', '-')} {y}" if x != y else x
        shifted = f"{x} {self.one('+', '-')} {self.constant()}"
        return self.one(self.constant(), self.constant(), self.zero, x, shifted, scaled, pair)

    def threshold(self, x):
        return f"{x} {self.one('>', '>', '>=', '<', '<=')} ?"

    def comparison(self, names):
        x, y, k = self.rng.choice(names), self.rng.choice(names), self.rng.randint(2, 12)
        options = [self.threshold(x)] * 7
        if x != y:
            options += [f"{x} > {y}", self.threshold(f"{x} {self.one('+', '-')} {y}")]
        if not self.real:
            options += [f"{x} % {k} == {self.one(0, 0, 1)}", f"{x} == ?"]
        return self.rng.choice(options)

    def condition(self, names):
        first = self.comparison(names)
        if self.rng.random() < 0.8:
            return first
        return f"{first} {self.one('and', 'or')} {self.comparison(names)}"

    def chain(self, cases, otherwise=None):
        lines = [block(f"{'elif' if k else 'if'} {x}", y) for k, (x, y) in enumerate(cases)]
        return "\n".join(lines + ([block("else", otherwise)] if otherwise else []))

    def ending(self, name):
        """Returns the variable as it is, or adjusted, or a test of it."""
        adjust = block(f"if {self.threshold(name)}", f"{name} = {self.value([name])}")
        test = f"ok = {self.threshold(name)}\nreturn ok"
        return self.one(f"return {name}", f"return {name}", f"{adjust}\nreturn {name}", test)


def table(w):
    names = w.numbers(3)
    cases = [(w.condition(names), f"r = {w.value(names)}") for _ in range(w.one(1, 1, 2, 3))]
    return w.chain(cases, f"r = {w.value(names)}"), "return r"


def grades(w):
    (x,), sign = w.numbers(1), w.one(">", ">=", "<", "<=")
    cases = [(f"{x} {sign} ?", f"r = {w.constant()}") for _ in range(w.one(2, 3, 4))]
    return w.chain(cases, f"r = {w.zero}"), "return r"


def allowance(w):
    w.numbers(1)
    rate = f"* {w.one(0.2, 0.25, 1.5)}" if w.real else w.one("// 5", "// 10", "* 2", "* 3 // 10")
    due = block("if x > ?", f"r = (x - !) {rate}")
    return f"r = {w.zero}", due, *w.maybe(block("if r > ?", "r = !")), "return r"


def adjustments(w):
    names = w.numbers(3)
    lines = [f"r = {w.one(names[0], ' + '.join(names), f'{names[0]} * 2')}"]
    for _ in range(w.one(1, 2, 2)):
        change = w.one(f"r += {w.constant()}", f"r -= {w.constant()}", f"r = {w.value(names)}")
        lines.append(block(f"if {w.condition([*names, 'r'])}", change))
    return *lines, w.ending("r")


def nested(w):
    names = w.numbers(3)
    inner = w.chain([(w.comparison(names), f"r = {w.value(names)}")], f"r = {w.value(names)}")
    return w.chain([(w.comparison(names), inner)], f"r = {w.value(names)}"), "return r"


def predicate(w):
    names = w.numbers(3)
    test = w.condition(names)
    flag = f"ok = False\n{block(f'if {test}', 'ok = True')}"
    early = w.maybe(block(f"if {w.comparison(names)}", f"return {w.one(True, False)}"))
    return *early, w.one(f"ok = {test}", flag), "return ok"


def fold(w):
    w.items()
    step = w.one("s += x", "s += x", "s += 1", f"s += {w.constant()}", "s = x", "s -= x")
    other = w.one(None, None, "s -= 1", f"s = {w.zero}", "s += x")
    body = w.chain([(w.condition(["x"]), step)], other if other != step else None)
    return f"s = {w.zero}", block("for x in a", body), w.ending("s")


def accumulator(w):
    w.items()
    spill = w.one("s = !", f"s = {w.zero}\nc += 1", "s -= !\nc += 1", "c += 1", "break")
    loop = block("for x in a", "s += x", block(f"if s {w.one('>', '>=')} ?", spill))
    if "c" not in spill:
        return f"s = {w.zero}", loop, "return s"
    return f"s = {w.zero}", "c = 0", loop, w.one("return c", "return s, c")


def streak(w):
    w.items()
    count = w.chain([(w.comparison(["x"]), "n += 1")], "n = 0")
    loop = block("for x in a", count, block("if n > best", "best = n"))
    return "n = 0", "best = 0", loop, w.one("return best", "ok = best >= ?\nreturn ok")


def hysteresis(w):
    w.items()
    switch = w.chain([("x > ?", "on = True"), ("x < ?", "on = False")])
    loop = block("for x in a", switch, block("if on", "c += 1"))
    return "on = False", "c = 0", loop, "return c"


def find(w):
    w.items()
    if w.one(True, False):
        hit = block(f"if {w.condition(['a[i]'])}", w.one("r = i", "r = i\nbreak"))
        return "r = -1", block("for i in range(len(a))", hit), "return r"
    test, start = f"if {w.condition(['x'])}", w.one(True, False)
    if w.one(True, False):
        return block("for x in a", block(test, f"return {not start}")), f"return {start}"
    return f"ok = {start}", block("for x in a", block(test, f"ok = {not start}")), "return ok"


def neighbours(w):
    w.items(shortest=w.one(0, 3))
    test = w.one("a[i] < a[i - 1]", "a[i] == a[i - 1]", w.threshold("a[i] - a[i - 1]"))
    start, step = w.one(("r = True", "r = False"), ("r = 0", "r += 1"))
    return start, block("for i in range(1, len(a))", block(f"if {test}", step)), "return r"


def select(w):
    w.items()
    other = w.one(None, "b.append(x)", f"b.append({w.zero})")
    body = w.chain([(w.condition(["x"]), f"b.append({w.value(['x'])})")], other)
    return "b = []", block("for x in a", body), "return b"


def scan(w):
    w.items()
    test = w.one("i < len(a)", f"i < len(a) and {w.threshold('a[i]')}")
    body = w.one("s += a[i]", block(f"if {w.comparison(['a[i]'])}", "s += a[i]"))
    return "i = 0", f"s = {w.zero}", block(f"while {test}", body, "i += 1"), w.ending("s")


def shrink(w):
    w.real = False
    w.integer("n", 0, w.one(100, 1000, 100_000))
    base = w.one(2, 3, 10)
    test = w.one(w.comparison(["n"]), w.threshold(f"n % {base}"))
    body = block(f"if {test}", w.one("c += 1", f"c += n % {base}"))
    loop = block(f"while n > {w.one(0, 0, w.rng.randint(1, 20))}", body, f"n //= {base}")
    return "c = 0", loop, w.ending("c")


def grow(w):
    limit = w.one(100, 250, 1000, w.rng.randint(100, 2000))
    if w.real:
        w.draws["x"] = lambda rng: rng.uniform(limit / 20, limit)
    else:
        w.integer("x", 1, limit)
    fast = f"x *= {w.one(1.5, 2.0)}" if w.real else w.one("x *= 2", "x += x // 2 + 1")
    slow = f"x += {w.rng.randint(limit // 12, limit // 4)}"
    body = w.one(fast, slow, w.chain([(w.threshold("x"), slow)], fast))
    loop = block(f"while x {w.one('<', '<=')} {limit}", body, "c += 1")
    return "c = 0", loop, w.one("return x", "return c", "ok = c > ?\nreturn ok")


SHAPES = [table, grades, allowance, adjustments, nested, predicate, predicate, table]
SHAPES += [fold, accumulator, streak, hysteresis, find, neighbours, select, scan, shrink, grow]


class Probe:
    """Stands for a threshold that is not yet set, and notes the values that it is compared with."""

    def __init__(self):
        self.seen = []

    def __eq__(self, value):
        self.seen.append(value)
        return False

    __lt__ = __le__ = __gt__ = __ge__ = __eq__


def with_thresholds(program, rng):
    """The source with a number for each `?`, which a later `!` repeats. None if one is idle."""
    source = program.source
    while "?" in source:
        before, _, after = source.partition("?")
        probe = Probe()
        rest = after.replace("?", "later").replace("!", "0")
        function = defined(f"{before}probe{rest}", probe=probe, later=Probe())
        for _ in range(500):
            function(*program.arguments(rng))
        if len(set(probe.seen)) < 2:
            return None
        share = rng.uniform(*rng.choice([RARE, COMMON, COMMON]))
        values = sorted(probe.seen, reverse=">" in before[-3:])
        value = values[int(share * len(values))]
        # People choose round thresholds about as often as others.
        rounded = type(value)(float(f"{value:.2g}"))
        value = str(rng.choice([rounded, round(value, 3)]))
        scope, mark, after = after.partition("?")
        source = before + value + scope.replace("!", value) + mark + after
    return source


def random_program(seed):
    rng, shape = random.Random(seed), SHAPES[seed % len(SHAPES)]
    while True:
        writer = Writer(rng)
        body = shape(writer)
        source = block(f"def original({', '.join(writer.draws)})", *body) + "\n"
        if source := with_thresholds(RandomProgram(shape.__name__, source, writer.draws), rng):
            return RandomProgram(shape.__name__, source, writer.draws)
