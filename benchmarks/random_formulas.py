"""Draws piecewise formulas at random, and judges what `find_formula` makes of 1,500 rows of each.

    python benchmarks/random_formulas.py FIRST LAST    the seeds from FIRST to LAST

A result is compared with the formula on 20,000 fresh rows. It is right if it gives no wrong answer
and its guards refuse under a tenth of them.
"""

import math
import random
import sys
import time
from collections import Counter
from dataclasses import replace

from algolearn.ir.expressions import Variable
from algolearn.synthesis.pieces import Failure, column_of, find_formula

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


def judge(seed, fresh=20_000):
    """right, timid, gap or WRONG, and what was found."""
    drawing = Drawing(seed)
    function, rng = function_of(drawing.source), random.Random(seed)
    rows = draw_rows(rng, 1500)
    columns = [column_of(Variable(name), [row[name] for row in rows]) for name in COLUMNS]
    wanted = [function(**row) for row in rows]
    target = column_of(Variable("y"), wanted)
    if drawing.is_real:
        logged = [round(float(x), 2) for x in wanted]
        target = replace(column_of(Variable("y"), logged, rounded=True), decimals=2)
    found = find_formula(columns, target, work=10)
    if isinstance(found, Failure):
        return "gap", f"{found.message}: {found.closest}"
    refuses = " or ".join(f"({guard.test})" for guard in found.guards) or "False"
    answer, refused = function_of(f"None if {refuses} else ({found.term})"), 0
    for row in draw_rows(rng, fresh):
        if (value := answer(**row)) is None:
            refused += 1
        elif abs(value - function(**row)) > 0.0101 * drawing.is_real:
            return "WRONG", f"{found.term} at {row}"
    return "right" if refused < fresh / 10 else "timid", str(found.term)


if __name__ == "__main__":
    outcomes = Counter()
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        started = time.process_time()
        outcome, found = judge(seed)
        outcomes[outcome] += 1
        if outcome != "right":
            seconds = time.process_time() - started
            print(f"{seed}: {outcome}, {seconds:.1f} s\n  {Drawing(seed).source}\n  {found}")
    print(dict(outcomes))
