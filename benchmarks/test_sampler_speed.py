"""The sampler beside Numba, on two threads beside one, its choice of back end, and its memory."""

import functools
import hashlib
import os
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean
from unittest import mock

import numba
import numpy as np
import pytest

import algolearn as al
import numba_others
import numba_sampler
import other_programs
from algolearn.sampling.inputs import InputStream, specialize_for
from timing import best_times, cpu_times

SORTS = ["insertion_sort", "quick_sort", "heap_sort", "top_down_merge_sort"]
ROWS = 100_000


def keys_of(program, domain):
    stream = InputStream(program, domain.name, domain, seed=0, shuffle=False)
    return stream.input_key, stream.sampler_key


def sampling(program, domain, rows, back_end="", threads=1):
    """The job. It is made until native code has taken over, which is not timed here."""

    def job():
        with mock.patch.dict(os.environ, ALGOLEARN_BACK_END=back_end):
            return al.sample(program, [domain], rows, threads=threads, seed=0)

    while back_end != "interpreter" and not program.machine.executable.native_runs:
        job()
    return job


@functools.cache
def peers(name):
    """The sort's sampler in Numba, as it is written and with a check of every index."""
    program = al.programs.ALL[name]
    with mock.patch.object(numba.config, "BOUNDSCHECK", True):
        checked = runpy.run_path(numba_sampler.__file__)["sampler"](name)
        checked(program, al.Domain(0.0, 1.0, 5.0, 1.0), (0, 0), 1)
    return numba_sampler.sampler(name), checked


def assert_same_decisions(traces, program, rows):
    states = np.array(program.graph.branching_states)
    successors = np.array([program.graph.nodes[state].successors for state in states])
    assert np.array_equal(traces.state, states[rows[:, -5]])
    assert np.array_equal(traces.successor, successors[rows[:, -5], rows[:, -4]])
    assert np.array_equal(traces.order, rows[:, -3])


@pytest.mark.parametrize(
    ("length", "rows", "held", "goal"), [(20, ROWS, 1.1, 2), (200, 4_000, 1.4, 2.5)]
)
def test_sorts_beside_numba(report, length, rows, held, goal):
    domain, speed_ups = al.Domain(0, 100, length, length / 4), []
    for name in SORTS:
        program = al.algorithm(al.programs.ALL[name])
        arguments = program, domain, keys_of(program, domain), rows
        ours = sampling(program, domain, rows)
        peer, checked = (functools.partial(compiled, *arguments) for compiled in peers(name))
        assert np.array_equal(ours().features, peer()[:, :-5])
        assert_same_decisions(ours(), program, peer())
        times = cpu_times(ours, peer, checked, sampling(program, domain, rows, "interpreter"))
        speed_ups.append(times[1] / times[0])
        figures = zip(["numba", "checked_numba", "interpreter"], times[1:], strict=True)
        report(
            **{f"{name} runs_per_second": rows / times[0]},
            **{f"over_{other}": seconds / times[0] for other, seconds in figures},
        )
    report(geometric_mean=geometric_mean(speed_ups), goal=goal)
    assert min(speed_ups) >= 0.9
    assert geometric_mean(speed_ups) >= held


def test_other_programs_beside_numba(report):
    speed_ups = {}
    for name, written in other_programs.ALL.items():
        program = specialize_for(written, None)
        ours, keys = sampling(program, program.domains, 50_000), keys_of(program, program.domains)
        peer = functools.partial(numba_others.sampler(name), keys, 50_000)
        assert_same_decisions(ours(), program, peer())
        our_time, peer_time = cpu_times(ours, peer)
        speed_ups[name] = peer_time / our_time
    report(**speed_ups, goal=1)
    report(geometric_mean=geometric_mean(speed_ups.values()), goal=1.5)
    assert min(speed_ups.values()) >= 0.7
    assert geometric_mean(speed_ups.values()) >= 1


def hashing(threads):
    """Work that shares nothing, to show how independent the two cores are just now."""
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(hashlib.sha512, [bytes(2**24)] * 4))


@pytest.mark.skipif(os.cpu_count() < 2, reason="this machine has one core")
@pytest.mark.parametrize("name", SORTS)
def test_two_threads_beside_one(report, name):
    program, domain = al.programs.ALL[name], al.Domain(0, 100, 20, 5)
    jobs = [sampling(program, domain, 2 * ROWS, threads=n) for n in (1, 2)]
    one, two, *control = best_times(*jobs, lambda: hashing(1), lambda: hashing(2))
    report(speed_up=one / two, goal=1.8, of_hashing=control[0] / control[1])
    assert one / two >= 0.65 * control[0] / control[1]


@pytest.mark.skipif(sys.platform != "linux", reason="each job runs in a fork")
@pytest.mark.parametrize(
    ("name", "length", "sizes"),
    [
        ("insertion_sort", 20, [1, 10**4, 3 * 10**4, 10**5, 3 * 10**5, 10**6, 10**7]),
        ("heap_sort", 200, [1, 1_000, 2_000, 4_000, 8_000, 30_000]),
    ],
)
def test_the_choice_of_back_end(report, name, length, sizes):
    script = Path(__file__).with_name("back_end_jobs.py")
    printed = subprocess.check_output([sys.executable, script, name, *map(str, [length, *sizes])])
    chosen, best = np.array(printed.split(), float).reshape(-1, 2).T
    report(**{f"rows_{rows}": ratio for rows, ratio in zip(sizes, chosen / best, strict=True)})
    assert (chosen <= 1.3 * best + 0.03).all()


def peak_growth(name, rows, length):
    """How far sampling raises the peak memory of a new process, and the size of the rows."""
    script = f"""
import algolearn as al, os, pathlib, re
def peak():
    status = pathlib.Path("/proc/self/status").read_text()
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", status)[1])
os.environ["ALGOLEARN_BACK_END"] = "native"
al.sample(al.programs.{name}, [al.Domain()], 8)
before = peak()
traces = al.sample(al.programs.{name}, [al.Domain(length_mean={length})], {rows})
print(peak() - before, traces.features.nbytes + 5 * traces.state.nbytes)
"""
    return map(int, subprocess.check_output([sys.executable, "-c", script]).split())


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")
@pytest.mark.parametrize("name", SORTS)
def test_memory_follows_rows_not_steps(report, name):
    short, size = peak_growth(name, ROWS, 20)
    long, _ = peak_growth(name, ROWS, 200)
    many, _ = peak_growth(name, 10 * ROWS, 20)
    report(over_rows=short / size, at_10x_length=long / short, at_10x_rows=many / short)
    assert short < 1.5 * size
    assert long < 1.2 * short
    assert many < 12 * short
