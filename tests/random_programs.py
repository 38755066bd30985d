"""Random programs of the subset. Every loop and every recursion in them ends."""

import random

NAMES = ["x", "y", "z", "w"]
RELATIONS = ["<", "<=", "==", "!=", ">", ">="]


class Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.shapes = {name: self.rng.choice(["value", "value", "pair", "none"]) for name in "fgh"}
        self.loops = 0

    def pick(self, *choices):
        return self.rng.choice(choices)

    def array(self):
        return self.pick("a", "a", "b")

    def index(self, array, depth):
        wild = self.rng.random() < 0.04
        near = self.pick("0", "-1", "1", "n - 1", "n", "n + 1")
        safe = f"({self.value(depth)}) % len({array})"
        return self.value(depth) if wild else self.pick(near, safe)

    def cell(self, depth):
        array = self.array()
        return f"{array}[{self.index(array, depth)}]"

    def call(self, shape, depth):
        names = [name for name, own in self.shapes.items() if own == shape]
        if names:
            return f"{self.pick(*names)}({self.array()}, {self.value(depth)}, n - 1)"

    def value(self, depth):
        if depth <= 0 or self.rng.random() < 0.25:
            return self.pick(*NAMES, *NAMES, "K", "0", "1", "2", "-3", "True", "False")
        v = lambda: self.value(depth - 1)  # noqa: E731
        return self.pick(
            lambda: f"({v()} {self.pick('+', '-', '+', '-', '*')} {v()})",
            lambda: f"({v()} {self.pick('+', '-')} {self.pick(1, 2, 2**31)})",
            lambda: f"({v()} {self.pick('//', '%')} {self.pick(2, 3, 4, -2, -1, 8, 5, v())})",
            lambda: f"(-{v()})",
            lambda: self.cell(depth - 1),
            lambda: self.cell(depth - 1),
            lambda: f"{self.pick('len', 'min', 'max')}({self.array()})",
            lambda: self.pick(f"abs({v()})", f"min({v()}, {v()})", f"max({v()}, {v()}, {v()})"),
            lambda: f"({self.condition(depth - 1)})",
            lambda: self.call("value", depth - 1) or v(),
            lambda: f"len([{v()}] * ({v()} % 4))",
        )()

    def condition(self, depth):
        v = lambda: self.value(depth)  # noqa: E731
        r = lambda: self.pick(*RELATIONS)  # noqa: E731
        if depth <= 0 or self.rng.random() < 0.4:
            return self.pick(f"{v()} {r()} {v()}", f"{v()} {r()} {v()} {r()} {v()}", v())
        parts = [f"({self.condition(depth - 1)})" for _ in range(self.pick(2, 2, 3))]
        return self.pick(" and ".join(parts), " or ".join(parts), f"not {parts[0]}", "not b")

    def target(self):
        return self.pick(*NAMES, self.cell(self.pick(0, 0, 1)), self.cell(0))

    def result(self):
        if self.shape == "none" or self.rng.random() < 0.03:
            return "return"
        direct = self.value(2) if self.shape == "value" else f"{self.value(1)}, {self.value(1)}"
        return f"return {self.pick(direct, direct, self.call(self.shape, 1))}"

    def simple(self):
        p, q = self.cell(0), self.cell(0)
        return self.pick(
            lambda: f"{self.target()} = {self.value(3)}",
            lambda: f"{self.target()} = {self.value(1)}",
            lambda: f"{self.target()} = {self.target()} = {self.value(1)}",
            lambda: f"{self.target()} {self.pick('+=', '-=', '*=')} {self.value(2)}",
            lambda: f"{self.target()}, {self.target()} = {self.value(2)}, {self.value(1)}",
            lambda: f"{p}, {q} = {q}, {p}",
            lambda: self.pick("x, y = y, x", "x, y, z = y + 1, z - 1, x", "a, b = b, a", "b = a"),
            lambda: f"b = [{self.value(1)}] * {self.pick(4, 5, 'len(a)')}",
            lambda: f"{self.target()}, {self.target()} = {self.call('pair', 1) or '1, 2'}",
            lambda: self.call(self.pick("none", "value", "pair"), 1) or "pass",
            lambda: self.pick("late = x", "late = y", "pass", "x = late"),
        )()

    def block(self, depth, in_loop=False):
        lines = []
        for _ in range(self.rng.randint(1, 3)):
            kind = self.pick("simple", "simple", "if", "if", "for", "while") if depth else "simple"
            if kind == "simple":
                lines.append(self.simple())
            elif kind == "if":
                for head in ["if", "elif", "else"][: self.rng.randint(1, 3)]:
                    lines.append("else:" if head == "else" else f"{head} {self.condition(2)}:")
                    lines += self.block(depth - 1, in_loop)
            elif kind == "for":
                lines += self.for_loop(depth)
            else:
                self.loops += 1
                fuel = f"fuel{self.loops}"
                test = self.pick("True", self.condition(1), self.condition(1))
                lines += [f"{fuel} = 3", f"while {test}:", f"    {fuel} -= 1"]
                lines += [f"    if {fuel} < 0:", "        break", *self.block(depth - 1, True)]
        if depth < 2 and self.rng.random() < 0.2:
            lines.append(self.pick("break", "continue") if in_loop else self.result())
        return ["    " + line for line in lines]

    def for_loop(self, depth):
        name = self.pick("i", "j", "x")
        start, stop = (f"{self.value(1)} % 4" for _ in range(2))
        step = self.pick(1, 2, -1, -2, f"({self.value(1)} % 2 * 3 - 1)")
        bounds = self.pick(stop, "n", "len(b)", f"{start}, {stop}", f"{start}, {stop}, {step}")
        return [f"for {name} in range({bounds}):", f"    y += {name}", *self.block(depth - 1, True)]

    def function(self, name):
        self.shape = self.shapes[name]
        base = {"value": "return x", "pair": "return x, 1", "none": "return"}[self.shape]
        return [
            f"def {name}(a, x, n):",
            "    a[0] += 1",
            "    if n <= 0:",
            f"        {base}",
            "    y, z, w = x + 1, 2, a[-1]",
            "    b = [1] * 4",
            "    if x > 0:",
            "        late = 5",
            *self.block(2),
            f"    {self.result()}",
        ]


def random_program(seed):
    """The source of f(a, x, n) and its helpers, where n bounds the depth of calls."""
    writer = Writer(seed)
    return "\n".join(["K = 7", *(line for name in "fgh" for line in writer.function(name)), ""])


def random_arguments(rng):
    extreme = rng.choice([2**63 - 1, -(2**63), 2**62]) if rng.random() < 0.05 else 3
    cells = [rng.choice([extreme, *range(-5, 6)]) for _ in range(rng.randint(4, 6))]
    return cells, rng.randint(-3, 9), rng.choice([1, 1, 2])
