"""How many of other people's functions come back from their logs, and whether any comes back wrong.

    pip install algorithms==1.0.1
    python benchmarks/recovered_functions.py [--function] [--show] [--save FOLDER] [NAME ...]

The functions are those that `outside_functions.py` selects. Each is logged on 200 inputs of size 10
or less, of which half vary its doctests' arguments. With `--function`, `recover` is given the
function and those inputs, and may record more.

A verified program is then compared with the function on fresh inputs like the logged ones, and on
larger ones, wherever the function itself returns. It is "right" if it gives every answer, and
"refuses few" if it gives no other answer, and its guards refuse under a tenth of the like inputs.
The last line has the `source_shape.py` of the verified ones. `--save` writes each program to a
file, and their outcomes, CPU seconds and shapes to `results.csv`.
"""

import argparse
import csv
import io
import random
import resource
import statistics
import time
from collections import defaultdict
from contextlib import redirect_stdout
from pathlib import Path

import algolearn as al
from algolearn.recovery.ask.outcomes import outcome_of
from outside_functions import MEMORY_BYTES, select, varied
from source_shape import shape

RUNS, FRESH, LARGER = 200, 400, 100
LOGGED_LINES, LINES, LINES_OF_ALL = 3_000, 100_000, 1_500_000
# At most this share of the logged runs end in an exception.
RAISING = 0.15


def drawn(case, rng, sizes):
    if case.examples and rng.random() < 0.5:
        return varied(rng, rng.choice(case.examples))
    size = rng.randint(*sizes)
    return tuple(
        draw(rng, size if rng.random() < 0.7 else rng.randint(*sizes)) for draw in case.drawers
    )


def larger(case, rng):
    """Longer lists, and integers outside lists up to three times as large."""
    size = rng.randint(11, 30)
    drawn = (draw(rng, size) for draw in case.drawers)
    return tuple(x * rng.randint(1, 3) + rng.randint(0, 2) if type(x) is int else x for x in drawn)


def with_outcomes(case, draw, count, lines, raising=0.0):
    kept, raised, spent = [], 0, 0
    for _ in range(8 * count):
        outcome = outcome_of(case.function, arguments := draw(), lines)
        spent += outcome.lines if outcome else lines
        if outcome and (not outcome.exception or (raised := raised + 1) <= raising * count):
            kept.append((arguments, outcome))
        if len(kept) == count or spent > LINES_OF_ALL:
            break
    return kept


def compared(case, found, inputs):
    """The first other answer in words, or None, and the share of the inputs that it refuses."""
    refused = 0
    code = case.function.__code__
    kept = [
        k
        for k, name in enumerate(code.co_varnames[: len(case.drawers)])
        if name in found.parameters
    ]
    for arguments, expected in inputs:
        outcome = outcome_of(found.function, [arguments[k] for k in kept], 20 * LINES)
        if outcome and outcome.exception == "NotImplementedError" != expected.exception:
            refused += 1
        elif not outcome or not outcome.agrees(
            expected._replace(arguments=[expected.arguments[k] for k in kept])
        ):
            return f"{arguments} gives {outcome}, not {expected}"[:300], 0
    return None, refused / max(len(inputs), 1)


def trial(case, with_function):
    """A word for the outcome, the seconds that recovery took, the recovery, and a remark."""
    rng = random.Random(case.name)
    logged = with_outcomes(case, lambda: drawn(case, rng, (0, 10)), RUNS, LOGGED_LINES, RAISING)
    inputs = [arguments for arguments, _ in logged]
    try:
        log = None if with_function else al.record(case.function, inputs)
        start = time.process_time()
        found = al.recover(case.function, inputs) if with_function else al.recover(log)
    except al.AlgolearnError as error:
        return "refused", 0.0, None, str(error)
    seconds = time.process_time() - start
    if not found.verified:
        return "gap", seconds, found, found.gaps[0]
    fresh = with_outcomes(case, lambda: drawn(case, rng, (0, 10)), FRESH, LOGGED_LINES)
    difference, refused = compared(case, found, fresh)
    if difference:
        return "WRONG", seconds, found, difference
    beyond = with_outcomes(case, lambda: larger(case, rng), LARGER, LINES)
    difference, refused_beyond = compared(case, found, beyond)
    if difference:
        return "wrong beyond", seconds, found, difference
    if refused or refused_beyond:
        remark = f"{refused:.1%} of like inputs, {refused_beyond:.1%} of larger ones"
        return "refuses few" if refused < 0.1 else "refuses many", seconds, found, remark
    try:
        found.program.graph  # noqa: B018
    except al.CompileError as error:
        return "right", seconds, found, f"outside the subset: {error}"
    return "right", seconds, found, ""


def save(folder, name, found, rows):
    folder.mkdir(parents=True, exist_ok=True)
    if found:
        found.save(folder / f"{name}.py")
    with open(folder / "results.csv", "w", newline="") as file:
        csv.writer(file).writerows([["name", "outcome", "seconds", "nodes", "state"], *rows])


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*")
    for flag in ("--function", "--show"):
        parser.add_argument(flag, action="store_true")
    parser.add_argument("--save", type=Path)
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    cases = [x for x in select() if not options.names or any(map(x.name.endswith, options.names))]
    times, shapes, rows = defaultdict(list), [], []
    for case in cases:
        with redirect_stdout(io.StringIO()):
            outcome, seconds, found, remark = trial(case, options.function)
        times[outcome].append(seconds)
        own = shape(found.source, case.function) if found and found.verified else ()
        shapes += [own] if own else []
        rows.append([case.name, outcome, round(seconds, 3), *(own or ("", ""))])
        if options.save:
            save(options.save, case.name, found, rows)
        print(
            f"{outcome:>12} {seconds:5.1f} s  {case.name.removeprefix('algorithms.')}  {remark}",
            flush=True,
        )
        if options.show and found and (outcome != "right" or options.names):
            print(found, flush=True)
    for outcome, own in sorted(times.items(), key=lambda x: -len(x[1])):
        share, median = len(own) / len(cases), statistics.median(own)
        print(
            f"{outcome:>12} {len(own):4} {share:6.1%}  median {median:.1f} s, most {max(own):.1f} s"
        )
    if shapes:
        ratios, states = zip(*shapes, strict=True)
        print(
            f"{statistics.median(ratios):.2f} times the original's syntax nodes in the median; "
            f"{sum(states)} of {len(states)} need a state variable"
        )


if __name__ == "__main__":
    main()
