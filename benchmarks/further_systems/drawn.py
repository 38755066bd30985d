"""Piecewise formulas that are drawn at random. Each reads a few of the seven columns."""

import math
import random

from further_systems import table

COLUMNS = {
    "amount": range(100, 90_000),
    "weight": range(1, 8_000),
    "hours": range(400),
    "count": range(1, 40),
    "zone": (1, 2, 3, 4),
    "plan": ("basic", "plus", "pro"),
    "member": (False, True),
}
NUMBERS = ("amount", "weight", "hours", "count")


class Drawing:
    """The source of one formula, whose value is a whole number or else a real."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.is_real = self.rng.random() < 0.3
        self.source = self.formula(self.rng.choice((1, 1, 2, 2, 3)))

    def constant(self, low, high):
        """Most constants are round, and some are not."""
        value = self.rng.randint(int(low), int(high))
        return round(value, self.rng.choice((2, 2, 3, 9)) - len(str(value)))

    def threshold(self, name):
        values = COLUMNS[name]
        return self.constant(values[len(values) // 10], values[-len(values) // 10])

    def piece(self):
        rng = self.rng
        x, y = rng.sample(NUMBERS, 2)
        rate, base = rng.randint(2, 60), self.constant(0, 3000)
        step = max(2, self.constant(len(COLUMNS[x]) // 60, len(COLUMNS[x]) // 8))
        over = "/" if self.is_real else "//"
        rates = {plan: rng.randint(2, 40) for plan in COLUMNS["plan"]}
        return rng.choice(
            (
                f"{base}",
                f"{base} + {rate} * {x}",
                f"{rate} * {x} + {rng.randint(-9, 9)} * {y}",
                f"{x} * {rate} {over} 100 + {base}",
                f"({x} * {rng.randint(101, 999)} + 500) {over} 1000",
                f"{base} + {5 * rate} * math.ceil({x} / {step})",
                f"{x} * {y} {over} {rng.choice((1, 10, 60, 100))}",
                f"{x} * {rates}[plan] {over} {rng.choice((1, 100))}",
                f"{rate} * {x} + {base} * zone",
            )
        )

    def test(self):
        rng = self.rng
        x = rng.choice(NUMBERS)
        simple = (
            *[f"{x} {rng.choice(('<', '<=', '>', '>='))} {self.threshold(x)}"] * 4,
            f"plan == {rng.choice(COLUMNS['plan'])!r}",
            f"zone == {rng.choice(COLUMNS['zone'])}",
            "member",
            f"amount - weight > {self.threshold('amount')}",
        )
        test = rng.choice(simple)
        return (
            f"({test} {rng.choice(('and', 'or'))} {self.test()})" if rng.random() < 0.25 else test
        )

    def typical(self, source):
        """A constant among the values of a formula."""
        function = function_of(source)
        values = sorted(function(**row) for row in draw_rows(self.rng, 21))
        return self.constant(*[max(1, values[self.rng.randint(3, 17)])] * 2)

    def formula(self, depth):
        if not depth:
            return self.piece()
        rng, inner = self.rng, self.formula(depth - 1)
        x = rng.choice(NUMBERS)
        hinge = f"{rng.randint(2, 30)} * max(0, {x} - {self.threshold(x)})"
        return rng.choice(
            (
                *[f"({self.piece()} if {self.test()} else {inner})"] * 3,
                f"{rng.choice(('min', 'max'))}({inner}, {self.typical(inner)})",
                f"({inner} + ({self.constant(50, 900)} if {self.test()} else 0))",
                f"({inner} + {hinge})",
            )
        )


def function_of(source):
    return eval(f"lambda {', '.join(COLUMNS)}: {source}", {"math": math})


def draw_rows(rng, count):
    columns = [rng.choices(values, k=count) for values in COLUMNS.values()]
    return [dict(zip(COLUMNS, row, strict=True)) for row in zip(*columns, strict=True)]


def system(seed):
    drawing = Drawing(seed)
    source = f"float({drawing.source})" if drawing.is_real else drawing.source
    return table(**COLUMNS)(function_of(source))


globals().update({f"seed_{k}": system(k) for k in range(40)})
