"""Systems of the kinds that businesses, devices and services have, for the judge in ../shared.

Each module is a batch. A function gives a dict of outputs, or the value of its only output.
"""

import math
from importlib import import_module

from systems import System, rows, together


def batch(name):
    module = import_module(f"{__name__}.{name}")
    return {x: y for x, y in vars(module).items() if isinstance(y, System)}


def table(digits=2, **columns):
    """A function of independent rows. The columns are those of `rows`."""

    def system(function):
        def respond(given):
            return (_outputs(function(**row)) for row in given)

        return System(respond, rows(**columns), runs=1, steps=1500, digits=digits)

    return system


def remembers(start, *draws, **columns):
    """A step takes the memory and the inputs, and gives the outputs and the next memory."""

    def system(step):
        def respond(given):
            memory = start
            for row in given:
                result, *memory = step(*memory, **row)
                yield _outputs(result)

        return System(respond, together(*draws, rows(**columns)))

    return system


def _outputs(result):
    return result if type(result) is dict else {"result": result}


def real(low, high, decimals):
    return lambda rng: round(rng.uniform(low, high), decimals)


def skewed(median, spread=1.0):
    return lambda rng: int(rng.lognormvariate(math.log(median), spread)) + 1


def sticky(name, values, change):
    """A label that keeps its value, but for a chance of a new one on each row."""

    def draw(rng):
        value = values[0]
        while True:
            value = rng.choice(values) if rng.random() < change else value
            yield {name: value}

    return draw
