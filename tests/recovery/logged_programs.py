"""Programs that log their own variables, as a user who has no algolearn would write them."""

import csv
import random


def collatz(log, n):
    steps = 0
    while log("loop", n=n, steps=steps) or n != 1:
        if log("parity", n=n, steps=steps) or n % 2 == 0:
            log("halve", n=n, steps=steps)
            n //= 2
        else:
            log("triple", n=n, steps=steps)
            n = 3 * n + 1
        log("count", n=n, steps=steps)
        steps += 1
    log("done", n=n, steps=steps)
    return n, steps


def collatz_at_the_loop_only(log, n):
    steps = 0
    while log("loop", n=n, steps=steps) or n != 1:
        n, steps = (3 * n + 1 if n % 2 else n // 2), steps + 1
    return n, steps


def square_root(log, n):
    r = 0
    while log("loop", n=n, r=r) or (r + 1) * (r + 1) <= n:
        r += 1
    return n, r


def square_root_by_bisection(log, n):
    low, high, middle = 0, n + 1, 0
    while log("loop", n=n, low=low, high=high, middle=middle) or high - low > 1:
        middle = (low + high) // 2
        if log("test", n=n, low=low, high=high, middle=middle) or middle * middle <= n:
            low = middle
        else:
            high = middle
    return n, low, high, middle


def square_root_by_newton(log, n):
    x, y = n, (n + 1) // 2
    while log(1, n=n, x=x, y=y) or y < x:
        x = y
        y = (x + n // x) // 2
    log(2, n=n, x=x, y=y)
    return n, x, y


def power(log, base, e):
    result = 1
    while log("loop", base=base, e=e, result=result) or e > 0:
        if log("bit", base=base, e=e, result=result) or e % 2 == 1:
            result = result * base % 1000003
        log("square", base=base, e=e, result=result)
        base = base * base % 1000003
        e //= 2
    log("done", base=base, e=e, result=result)
    return base, e, result


def euclid(log, a, b):
    while log("loop", a=a, b=b) or b != 0:
        a, b = b, a % b
    return a, b


def reverse_digits(log, n):
    r = 0
    while log("loop", n=n, r=r) or n > 0:
        n, r = n // 10, 10 * r + n % 10
    return n, r


def count_factors(log, n):
    d, count = 2, 0
    while log("outer", n=n, d=d, count=count) or d * d <= n:
        while log("inner", n=n, d=d, count=count) or n % d == 0:
            n //= d
            count += 1
        d += 1
    return n, d, count


def gcd(log, a, b):
    while log("loop", a=a, b=b) or a != b:
        if log("compare", a=a, b=b) or a > b:
            log("shrink_a", a=a, b=b)
            a -= b
        else:
            log("shrink_b", a=a, b=b)
            b -= a
    log("done", a=a, b=b)
    return a, b


def is_prime(log, n):
    """It has two true ends, and one of them is also a state of its loop."""
    d = 2
    while log("loop", n=n, d=d) or d * d <= n:
        if log("divides", n=n, d=d) or n % d == 0:
            return n, d
        d += 1
    log("prime", n=n, d=d)
    return n, d


def rows_of(function, inputs):
    rows = []
    for run, arguments in enumerate(inputs):
        function(
            lambda state, run=run, **v: rows.append({"run": run, "state": state, **v}), *arguments
        )
    return rows


def write_log(path, function, inputs):
    rows = rows_of(function, inputs)
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def silent(state, **variables):
    return None


def random_inputs(function, count, low, high, seed=0):
    rng, arity = random.Random(seed), function.__code__.co_argcount - 1
    return [[rng.randint(low, high) for _ in range(arity)] for _ in range(count)]
