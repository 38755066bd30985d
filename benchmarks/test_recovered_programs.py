"""Recovery of the built-in programs, with and without states, and of logs that nothing explains.

Each log has 200 runs of size 10 or less, under shuffled labels. Times are of one core. The
likeliest program must be right on every larger input, and its guards may refuse under a tenth.
"""

import copy
import hashlib
import inspect
import random
import runpy
import statistics
import time
import tracemalloc
import zlib
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

import algolearn as al
from algolearn.programs import clrs_inputs
from source_shape import shape

RUNS, SEED = 200, 7
SHAPES = []
WITHOUT_CALLS = [
    "comparison_counting_sort",
    "insertion_sort",
    "straight_selection_sort",
    "shell_sort",
    "bubble_sort",
    "binary_insertion_sort",
    "bottom_up_merge_sort",
    "natural_two_way_merge_sort",
]


def lists(runs=RUNS):
    rng = random.Random(SEED)
    ranges = rng.choices([(0, 3), (0, 9), (-20, 20), (0, 1000)], k=runs)
    return [([rng.randint(*own) for _ in range(rng.randint(0, 10))],) for own in ranges]


def small_inputs(name):
    """The program's own kind of input, half of it corner cases."""
    settings = {"plain": clrs_inputs.Setting(1, 10), "corners": clrs_inputs.Setting(1, 10, True)}
    with patch.object(clrs_inputs, "TRAINING", settings):
        return runpy.run_path(inspect.getfile(al.programs.CLRS[name].function))[name].domains


def recorded(name):
    """The benchmark's own patterns for KMP have at most three letters at this size.

    No run then falls back along two borders, which is a gap. So it gets up to seven.
    """
    if name != "kmp_matcher":
        return al.record(al.programs.CLRS[name], small_inputs(name), RUNS // 2, SEED)
    rng = random.Random(SEED)
    sizes = [(rng.randint(4, 10), rng.randint(0, 7)) for _ in range(RUNS)]
    texts = [tuple(rng.choices([0, 1], [2, 1], k=k) for k in own) for own in sizes]
    return al.record(al.programs.CLRS[name], texts)


def timed(log, **options):
    start = time.process_time()
    found = al.recover(log, **options)
    return found, time.process_time() - start


def outcome(function, arguments):
    own = copy.deepcopy(list(arguments))
    return function(*own), own


def refused(found, inputs):
    assert found.verified, found
    count = 0
    for arguments in inputs if found.guards else ():
        try:
            outcome(found.function, arguments)
        except NotImplementedError:
            count += 1
    assert count < len(inputs) / 10, found
    return count


def sorts(found):
    values = random.Random(SEED).choices(range(10**9), k=1000)
    return found.verified and al.run(found.program, values) == sorted(values)


def large_inputs(name, count=100):
    rng, (domain,) = np.random.default_rng(SEED), al.programs.CLRS[name].test_domains.values()
    return [domain(rng) for _ in range(count)]


def unlabelled(log):
    return replace(log, state=None, state_names=())


def nodes(found, function):
    """Its syntax nodes over the original's. The shape is kept for `test_shapes`."""
    SHAPES.append(shape(found.source, function))
    return SHAPES[-1][0]


@pytest.mark.parametrize("name", al.programs.ALL)
def test_sort(name, report):
    found, seconds = timed(al.record(al.programs.ALL[name], lists()))
    report(seconds=seconds, nodes=nodes(found, al.programs.ALL[name].function))
    assert sorts(found), found


@pytest.mark.parametrize("name", al.programs.CLRS)
def test_clrs(name, report):
    program = al.programs.CLRS[name]
    found, seconds = timed(recorded(name))
    large = large_inputs(name)
    report(seconds=seconds, refused=refused(found, large), nodes=nodes(found, program.function))
    likeliest = replace(found, guess=True).program
    # On the machine, which the programs' own tests hold to plain Python.
    for arguments in large:
        own, theirs = (x.start(*arguments).finish().outcome for x in (likeliest, program))
        assert own == theirs


@pytest.mark.parametrize("name", WITHOUT_CALLS)
def test_sort_without_states(name, report):
    found, seconds = timed(unlabelled(al.record(al.programs.ALL[name], lists())))
    report(seconds=seconds, nodes=nodes(found, al.programs.ALL[name].function))
    assert sorts(found), found


def gcd(a, b):
    while b:
        a, b = b, a % b
    return a


def others(name):
    """A function, its log, and larger inputs."""
    if name != "gcd":
        return al.programs.CLRS[name].function, recorded(name), large_inputs(name)
    rng = random.Random(SEED)
    pairs = [(rng.randint(1, top), rng.randint(1, top)) for top in [100] * RUNS + [10**9] * 100]
    return gcd, al.record(gcd, pairs[:RUNS]), pairs[RUNS:]


OTHERS = ["gcd", "binary_search", "find_maximum_subarray_kadane", "kmp_matcher"]


@pytest.mark.parametrize("name", OTHERS)
def test_other_without_states(name, report):
    function, log, large = others(name)
    found, seconds = timed(unlabelled(log))
    report(seconds=seconds, refused=refused(found, large), nodes=nodes(found, function))
    likeliest = replace(found, guess=True).function
    assert all(outcome(likeliest, x) == outcome(function, x) for x in large)


def test_shapes(report):
    """Of the programs that the tests above have recovered."""
    if not SHAPES:
        pytest.skip("no test above has run")
    ratios, states = zip(*SHAPES, strict=True)
    report(programs=len(ratios), nodes=statistics.median(ratios), with_a_state=sum(states))
    assert statistics.median(ratios) <= 1.1 and statistics.mean(states) < 0.02


@pytest.mark.parametrize("name", [*WITHOUT_CALLS, *OTHERS])
def test_state_as_a_column(name):
    log = al.record(al.programs.ALL[name], lists()) if name in WITHOUT_CALLS else others(name)[1]
    variables = {"k9": np.array((log.state + 20).tolist(), object), **log.variables}
    order = tuple(("k9", *own) for own in log.order)
    hidden, labelled = (
        al.recover(x) for x in (replace(unlabelled(log), variables=variables, order=order), log)
    )
    assert (hidden.source, hidden.verified) == (labelled.source, True)


def folding(step):
    """A loop over a list, whose update no log shows the inside of."""

    def function(a):
        total = 1
        for x in a:
            total = step(total, x)
        return total

    return function


def counting(test):
    def function(a):
        count = 0
        for x in a:
            if test(x):
                count += 1
        return count

    return function


def rearranging(change):
    def function(a):
        b = a[:]
        change(b)
        return b

    return function


def picking(a):
    return [a[random.randrange(len(a))] for _ in a]


# A lambda's frame is not logged. Where names are given, those variables are taken out of the log.
UNEXPLAINABLE = {
    "no list in insertion sort": (al.programs.insertion_sort, "a"),
    "no list in shell sort": (al.programs.shell_sort, "a"),
    "no list in selection sort": (al.programs.straight_selection_sort, "a"),
    "no list in quicksort": (al.programs.quick_sort, "a"),
    "no list in bubble sort": (al.programs.bubble_sort, "a"),
    "no place in counting sort": (al.programs.comparison_counting_sort, "place"),
    "no list in heap sort": (al.programs.heap_sort, "a"),
    "a coin": (counting(lambda x: random.random() < 0.5),),
    "a coin that seldom falls": (counting(lambda x: x > 2 or random.random() < 0.05),),
    "a random step": (folding(lambda total, x: total + random.randint(0, 9)),),
    "a random real": (folding(lambda total, x: total + random.gauss(x, 1)),),
    "the time": (folding(lambda total, x: time.perf_counter_ns() % 1000),),
    "a shuffle": (rearranging(lambda b: random.shuffle(b)),),
    "random picks": (picking,),
    "a tuple's hash": (folding(lambda total, x: hash((total, x)) % 1009),),
    "a checksum": (folding(lambda total, x: zlib.crc32(b"%d" % x, total)),),
    "a digest's byte": (folding(lambda total, x: total + hashlib.md5(b"%d" % x).digest()[0]),),
    "a branch on a digest": (counting(lambda x: hashlib.sha1(b"%d" % x).digest()[0] < 128),),
    "an order by hash": (rearranging(lambda b: b.sort(key=lambda x: zlib.crc32(b"%d" % x))),),
    "a seeded generator": (folding(lambda total, x: random.Random(total + x).randrange(999)),),
}


@pytest.mark.parametrize("name", UNEXPLAINABLE)
def test_unexplainable(name, report):
    random.seed(SEED)
    function, *missing = UNEXPLAINABLE[name]
    found, seconds = timed(al.record(function, lists()).without(*missing))
    report(seconds=seconds)
    assert not found.verified, found


@pytest.mark.parametrize("name", ["quick_sort", "bubble_sort"])
def test_ten_times_the_runs(name, report):
    logs = [al.record(al.programs.ALL[name], lists(runs)) for runs in (RUNS, 10 * RUNS)]
    seconds, peaks = [timed(log)[1] for log in logs], []
    for log in logs:
        tracemalloc.start()
        assert al.recover(log).verified
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    report(time_ratio=seconds[1] / seconds[0], memory_ratio=peaks[1] / peaks[0])
    assert seconds[1] <= 10 * seconds[0] and peaks[1] <= 10.5 * peaks[0]
