"""Whether a program comes back from a log that lacks one of its variables.

    python benchmarks/missing_variables.py [--every N [--first K]] [--show] [PROGRAM[:VARIABLE] ...]

Each variable of the sorts and the CLRS programs that holds only numbers is left out in turn, from
every function that has it. The logs are those of `test_recovered_programs.py`. A verified program
is compared with the original on fresh inputs like the logged ones, and on larger ones.

    right          no other answer, and no refusal
    refuses few    no other answer, and NotImplementedError on under a tenth of either kind of input
    refuses many   the same, on a tenth or more
    gap            not verified
    WRONG          any other answer, exception or hang
    FAILS          `recover` itself raised an unexpected exception, or took two minutes

The first two count as coming back. An argument of the program is left out like any other variable,
though nothing can make up for it.
"""

import argparse
import random
import time
import traceback
from collections import Counter

import numpy as np

import algolearn as al
from outside_functions import OutOfTime, time_limit
from test_recovered_programs import SEED, lists, outcome, recorded, small_inputs

PROGRAMS = {**al.programs.CLRS, **al.programs.ALL}
OUTCOMES = ["right", "refuses few", "refuses many", "gap", "WRONG", "FAILS"]
LIKE, LARGER = 300, 20
SECONDS_TO_RECOVER, SECONDS_TO_HANG = 120, 5


def scalars(log):
    kinds = {name: set(map(type, x)) - {type(al.UNSET)} for name, x in log.variables.items()}
    return [name for name, own in kinds.items() if own and own <= {int, float, bool}]


def fresh_inputs(name):
    """Some like the logged ones, and some larger."""
    if name in al.programs.ALL:
        rng = random.Random(SEED + 1)
        larger = [(rng.choices(range(-500, 500), k=rng.randint(11, 100)),) for _ in range(LARGER)]
        return lists(200 + LIKE)[200:], larger
    rng, like = np.random.default_rng(SEED + 1), list(small_inputs(name).values())
    (large,) = al.programs.CLRS[name].test_domains.values()
    return [like[k % len(like)](rng) for k in range(LIKE)], [large(rng) for _ in range(LARGER)]


def judged(found, names, truths):
    places, shares = [names.index(x) for x in found.parameters], []
    for kind in truths:
        refused = 0
        for arguments, (result, after) in kind:
            try:
                with time_limit(SECONDS_TO_HANG):
                    answer = outcome(found.function, [arguments[k] for k in places])
            except NotImplementedError:
                refused += 1
                continue
            except (Exception, OutOfTime) as error:
                answer = error
            if answer != (result, [after[k] for k in places]):
                return "WRONG", f"{arguments} gives {answer!r}, not {result!r}"[:300]
        shares.append(refused / len(kind))
    verdict = "refuses many" if max(shares) >= 0.1 else "refuses few" if any(shares) else "right"
    return verdict, " and ".join(f"{x:.1%}" for x in shares) if any(shares) else ""


def trials(name, log, variables):
    function = PROGRAMS[name].function
    code, truths = function.__code__, None
    for variable in variables:
        start = time.process_time()
        try:
            with time_limit(SECONDS_TO_RECOVER):
                found = al.recover(log.without(variable))
        except (Exception, OutOfTime):
            yield variable, "FAILS", traceback.format_exc(), None, time.process_time() - start
            continue
        seconds = time.process_time() - start
        if not found.verified:
            yield variable, "gap", found.gaps[0][:100], found, seconds
            continue
        truths = truths or [[(x, outcome(function, x)) for x in own] for own in fresh_inputs(name)]
        yield variable, *judged(found, code.co_varnames, truths), found, seconds


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--every", type=int, default=1, help="take only every so manyth case")
    parser.add_argument("--first", type=int, default=0, help="the first case, from 0")
    parser.add_argument("--show", action="store_true", help="print each program")
    options = parser.parse_args()
    names = [x.partition(":")[0] for x in options.cases] or PROGRAMS
    counts, spent, number = Counter(), [], -1
    for name in dict.fromkeys(names):
        log = (
            al.record(al.programs.ALL[name], lists()) if name in al.programs.ALL else recorded(name)
        )
        variables = [
            x
            for x in scalars(log)
            if not options.cases or {name, f"{name}:{x}"} & {*options.cases}
            if (number := number + 1) >= options.first
            and (number - options.first) % options.every == 0
        ]
        for variable, verdict, remark, found, seconds in trials(name, log, variables):
            counts[verdict] += 1
            spent.append(seconds)
            print(f"{verdict:>12} {seconds:5.1f} s  {name}:{variable}  {remark}", flush=True)
            if options.show or verdict == "WRONG":
                print(found, flush=True)
    print(*(f"{x}: {counts[x]} ({counts[x] / len(spent):.0%})" for x in OUTCOMES), sep=", ")
    print(f"{len(spent)} cases, median {np.median(spent):.1f} s, most {max(spent):.1f} s")
    return bool(counts["WRONG"] or counts["FAILS"])


if __name__ == "__main__":
    raise SystemExit(main())
