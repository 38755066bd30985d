"""Systems whose logs show only inputs and outputs, through the command and the judge in ../shared.

    pytest benchmarks/test_systems.py -k "shared_systems"    # or further, machines, gaps, rows

The judge runs the saved file on 20,000 fresh rows. Seconds are the command's CPU time.
"""

import importlib
import json
import random
import resource
import statistics
import sys
import time
import tracemalloc
from collections import Counter
from dataclasses import asdict

import pytest

import algolearn as al

FIXED_WIDTH = ("sum8", "shift_filter", "c_division_filter", "crc16", "lcg", "xorshift")
# These come back wrong, in a branch that no row of the log takes: the February of a century, under
# 5 gigabytes, and an amount below 200 with a large count.
UNSEEN_BRANCH = ("calendar", "cloud_storage", "seed_5")


@pytest.fixture(scope="module")
def systems(shared):
    sys.path.insert(0, str(shared))
    return importlib.import_module("systems")


def judged(systems, system, seed):
    """The judge's word and the seconds, on the log that this seed gives."""

    class Seeded(systems.System):
        def log(self):
            rng = random.Random(seed)
            draw = self.draw
            return systems.System(**{**asdict(self), "draw": lambda _: draw(rng)}).log()

    def seconds():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = seconds()
    return Seeded(**asdict(system)).judge(), seconds() - start


def summary(results, report):
    words, seconds = Counter(x for x, _ in results.values()), [x for _, x in results.values()]
    report(**words, median=statistics.median(seconds), slowest=max(seconds))
    return {name: word for name, (word, _) in results.items() if word != "right"}


@pytest.mark.parametrize("seed", [7, 21, 22])
def test_shared_systems(systems, report, seed):
    own = {name: x for name, x in systems.SYSTEMS.items() if name not in FIXED_WIDTH}
    failed = summary({name: judged(systems, x, seed) for name, x in own.items()}, report)
    # The goal is none. On one seed the search misses the threshold that Reno remembers.
    assert [*failed.values()] in ([], ["gap"]), failed


def test_fixed_width_systems(systems, report):
    assert not summary({x: judged(systems, systems.SYSTEMS[x], 7) for x in FIXED_WIDTH}, report)


@pytest.mark.parametrize("batch", ["formulas", "drawn", "memories", "thirty"])
def test_further_systems(systems, report, batch):
    own = importlib.import_module("further_systems").batch(batch)
    failed = summary({name: judged(systems, x, 7) for name, x in own.items()}, report)
    print(failed)
    assert {name for name, word in failed.items() if word == "WRONG"} <= {*UNSEEN_BRANCH}


@pytest.mark.parametrize("name", ["drinks", "lift-doors"])
def test_machines_with_hidden_variables(shared, report, name):
    def log(part):
        traces = json.loads((shared / f"machines/efsm/{name}-{part}.json").read_text())
        return al.read_log([{"run": k, **x} for k, trace in enumerate(traces) for x in trace])

    start = time.process_time()
    found = al.recover(log("train"), ["label", "inputs"], outputs=["outputs"])
    report(seconds=time.process_time() - start)
    assert found.verified
    assert found.replay(log("test")) == (30, 30)


def rows_of(system, runs):
    rng = random.Random(7)
    samples = (zip(*system.sample(rng), strict=True) for _ in range(runs))
    return [
        {"run": run, **given, **{k: round(x, 2) if type(x) is float else x for k, x in got.items()}}
        for run, sample in enumerate(samples)
        for given, got in sample
    ]


def columns_of(system):
    return [list(x[0]) for x in system.sample(random.Random(0))]


def test_gaps(systems, report):
    """Ten logs lack an input, and in ten the outputs are shuffled among the rows."""
    lacking = dict.fromkeys(("thermostat", "token_bucket", "vending", "pi_controller"), 1)
    lacking |= {
        "shipping": 2,
        "phone_plan": 0,
        "p_controller": 0,
        "lockout": 0,
        "savings": 0,
        "reno": 0,
    }
    shuffled = ("vat", "income_tax", "fahrenheit", "pump", "backoff", "holt", "median_filter")
    seconds = []
    for name, dropped in [
        *lacking.items(),
        *((x, None) for x in (*shuffled, "lockout", "vending", "reno")),
    ]:
        system = systems.SYSTEMS[name]
        rows, (inputs, outputs) = rows_of(system, system.runs), columns_of(system)
        if dropped is None:
            others = random.Random(0).sample(rows, len(rows))
            rows = [x | {k: y[k] for k in outputs} for x, y in zip(rows, others, strict=True)]
        else:
            del inputs[dropped]
        start = time.process_time()
        found = al.recover(al.read_log(rows), inputs, outputs=outputs)
        seconds.append(time.process_time() - start)
        print(name, dropped, round(seconds[-1], 1), found.gaps[:1])
        assert not found.verified
    report(median=statistics.median(seconds), slowest=max(seconds))


@pytest.mark.parametrize("name", ["shipping", "thermostat", "holt", "token_bucket"])
def test_ten_times_the_rows(systems, report, name):
    system, figures = systems.SYSTEMS[name], []
    inputs, outputs = columns_of(system)
    for times in (1, 10):
        log = al.read_log(rows_of(system, times * system.runs))
        start = time.process_time()
        assert al.recover(log, inputs, outputs=outputs).verified
        seconds = time.process_time() - start
        tracemalloc.start()
        al.recover(log, inputs, outputs=outputs)
        figures.append((seconds, tracemalloc.get_traced_memory()[1]))
        tracemalloc.stop()
    (seconds, memory), (more_seconds, more_memory) = figures
    report(seconds=seconds, time=more_seconds / seconds, memory=more_memory / memory)
