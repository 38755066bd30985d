"""Whether "verified" means right, on random programs with thresholds and rare branches.

    python benchmarks/random_recoveries.py [--first SEED] [--count N] [--variants NAME ...] [--show]

Each seed gives a program of `threshold_programs.py`, which is logged on 200 inputs. A variant is
the `complete` log, or the log without its `states`, its `return` or one `variable`; `states+return`
lacks both. In the variant `function`, `recover` is given the function and those inputs.

A verified program is run on 10,000 fresh inputs like the logged ones. It must give what the plain
function returns or, of a log with no `return`, its final variables. The outcomes are:

    right          no other answer, and no refusal
    refuses few    no other answer, and NotImplementedError on under a tenth of the inputs
    refuses many   the same, on a tenth or more
    gap            not verified
    unseen branch  wrong, but only on inputs that take a branch that no logged run took
    WRONG          any other wrong answer, exception or hang
    FAILS          `recover` itself raised an unexpected exception, or took two minutes

A branch is one outcome of one comparison or `if` in the original, as it really ran.
"""

import argparse
import ast
import copy
import math
import random
import resource
import statistics
import time
import traceback
from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

import algolearn as al
from outside_functions import MEMORY_BYTES, OutOfTime, time_limit
from threshold_programs import defined, random_program

RUNS, FRESH = 200, 10_000
VARIANTS = ["complete", "states", "return", "variable"]
OUTCOMES = ["right", "refuses few", "refuses many", "gap", "unseen branch", "WRONG", "FAILS"]
SECONDS_TO_RECOVER, SECONDS_TO_HANG = 120, 0.05


class Instrumented(ast.NodeTransformer):
    """Passes each test through `took`, and returns the final variables beside the result."""

    def noted(self, test):
        place = ast.Constant((test.lineno, test.col_offset))
        return ast.Call(ast.Name("took", ast.Load()), [place, test], [])

    def visit_Compare(self, node):
        return self.noted(node)

    def visit_If(self, node):
        self.generic_visit(node)
        if isinstance(node.test, ast.Name):
            node.test = self.noted(node.test)
        return node

    def visit_Return(self, node):
        return ast.parse(f"return ({ast.unparse(node.value)}), locals()").body[0]


class Truth(NamedTuple):
    arguments: tuple
    result: object
    variables: dict
    branches: frozenset


class Case:
    """A program, its log, and what it really does on the logged inputs and on fresh ones."""

    def __init__(self, seed):
        self.seed, self.program = seed, random_program(seed)
        self.function = defined(self.program.source)
        self.logged = self._truths("logged", RUNS)
        self.inputs = [x.arguments for x in self.logged]
        self.log = al.record(self.function, self.inputs)
        self.taken = frozenset().union(*(x.branches for x in self.logged))

    def _truths(self, purpose, count):
        def took(place, outcome):
            branches.add((place, outcome))
            return outcome

        source = ast.unparse(Instrumented().visit(ast.parse(self.program.source)))
        function, rng = defined(source, took=took), random.Random(f"{purpose} {self.seed}")
        truths = []
        for _ in range(count):
            branches, arguments = set(), self.program.arguments(rng)
            truths.append(Truth(arguments, *function(*arguments), frozenset(branches)))
        return truths

    @cached_property
    def fresh(self):
        return self._truths("fresh", FRESH)

    @cached_property
    def missing(self):
        return random.Random(self.seed).choice(sorted(self.log.variables))

    def recovered(self, lacks):
        if "function" in lacks:
            return al.recover(self.function, self.inputs)
        log = self.log.without(self.missing) if "variable" in lacks else self.log
        if "states" in lacks:
            log = replace(log, state=None, state_names=())
        if "return" in lacks:
            log = replace(log, returned=np.full(len(log), al.UNSET, object))
        return al.recover(log)

    def final_variables(self, found, lacks):
        """Those that every run ends with. Only one that never varies may be left out."""
        return [
            name
            for name in self.log.order[0]
            if all(name in x.variables for x in self.logged)
            and not ("variable" in lacks and name == self.missing)
            and (name in found.variables or len({repr(x.variables[name]) for x in self.logged}) > 1)
        ]

    def judged(self, found, lacks):
        """The outcome of a verified program, the share of inputs that it refuses, and a remark."""
        names, final = list(self.program.draws), self.final_variables(found, lacks)
        places, function = [names.index(name) for name in found.parameters], found.function
        refused, unseen, remark = 0, 0, ""
        for truth in self.fresh:
            expected = truth.result
            if "return" in lacks:
                values = tuple(truth.variables.get(name) for name in final)
                expected = values[0] if len(values) == 1 else values
            answer = answer_of(function, [copy.copy(truth.arguments[k]) for k in places])
            if isinstance(answer, NotImplementedError):
                refused += 1
            elif not agree(answer, expected):
                remark = f"{truth.arguments} gives {answer!r}, not {expected!r}"
                # The function can be asked, so there no branch has an excuse.
                if truth.branches <= self.taken or "function" in lacks:
                    return "WRONG", 0.0, remark
                unseen += 1
        share = refused / FRESH
        if unseen:
            return "unseen branch", share, f"{unseen} inputs; {remark}"
        if not refused:
            return "right", share, ""
        return "refuses few" if share < 0.1 else "refuses many", share, f"{share:.2%}"


def answer_of(function, arguments):
    try:
        with time_limit(SECONDS_TO_HANG):
            return function(*arguments)
    except (Exception, OutOfTime) as error:
        return error


def agree(answer, expected):
    if type(answer) is not type(expected):
        return {type(answer), type(expected)} == {int, float} and answer == expected
    if isinstance(expected, list | tuple):
        return len(answer) == len(expected) and all(map(agree, answer, expected))
    if isinstance(expected, float):
        return math.isclose(answer, expected, rel_tol=1e-9, abs_tol=1e-9)
    return answer == expected


def trial(case, variant):
    """The outcome, the share refused, a remark, and the recovery if there is one."""
    lacks = variant.split("+")
    try:
        with time_limit(SECONDS_TO_RECOVER):
            found = case.recovered(lacks)
    except al.AlgolearnError as error:
        return "gap", 0.0, str(error), None
    except (Exception, OutOfTime):
        return "FAILS", 0.0, traceback.format_exc(), None
    if not found.verified:
        return "gap", 0.0, found.gaps[0].partition("\n")[0][:150], found
    return *case.judged(found, lacks), found


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--variants", nargs="+", default=VARIANTS)
    parser.add_argument("--show", action="store_true", help="print the programs of gaps too")
    options = parser.parse_args()
    if unknown := set("+".join(options.variants).split("+")) - {*VARIANTS, "function"}:
        parser.error(f"unknown variants: {', '.join(sorted(unknown))}")
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    shares, seconds = defaultdict(list), defaultdict(float)
    for seed in range(options.first, options.first + options.count):
        case = Case(seed)
        for variant in options.variants:
            start = time.process_time()
            outcome, share, remark, found = trial(case, variant)
            seconds[variant] += (spent := time.process_time() - start)
            shares[variant, outcome].append(share)
            name = f"{variant} {case.missing}" if "variable" in variant else variant
            print(
                f"{outcome:>13} {spent:5.1f} s {seed:5} {case.program.shape:11} {name:13} {remark}"
            )
            if outcome in ("WRONG", "FAILS") or (
                options.show and (outcome not in OUTCOMES[:2] or options.count == 1)
            ):
                print(f"\n--first {seed} --count 1 --variants {variant}\n")
                print(case.program.source, found or "", sep="\n")
            print(end="", flush=True)
    print(f"\n{'':15}", *(f"{x:>13}" for x in OUTCOMES), " mean refused  CPU seconds")
    for variant in options.variants:
        counts = (len(shares[variant, outcome]) for outcome in OUTCOMES)
        refused = [x for outcome in OUTCOMES[:3] for x in shares[variant, outcome]] or [0]
        print(
            f"{variant:15}",
            *(f"{count:6} {count / options.count:6.1%}" for count in counts),
            f"{statistics.mean(refused):13.2%} {seconds[variant]:12.0f}",
        )
    return any(shares[variant, x] for variant in options.variants for x in ("WRONG", "FAILS"))


if __name__ == "__main__":
    raise SystemExit(main())
