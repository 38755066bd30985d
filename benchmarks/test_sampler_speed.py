"""The sampler beside Numba, on two threads beside one, and its memory."""

import os
import subprocess
import sys

import numpy as np
import pytest

import algolearn as al
import numba_sampler
from algolearn.sampling.inputs import InputStream
from timing import best_times

SORTS = ["insertion_sort", "quick_sort", "heap_sort", "top_down_merge_sort"]
DOMAIN = al.Domain(mean=0, std=100, length_mean=20, length_std=5)
ROWS = 100_000


@pytest.mark.benchmark(group="sampling 100,000 rows on one thread")
@pytest.mark.parametrize("name", SORTS)
def test_one_thread_beside_numba(benchmark, report, name):
    program, compiled = al.programs.ALL[name], numba_sampler.sampler(name)
    stream = InputStream(program, DOMAIN.name, DOMAIN, seed=0, shuffle=False)

    def ours():
        return al.sample(program, [DOMAIN], ROWS, threads=1, seed=0)

    def peer():
        return compiled(program, DOMAIN, (stream.input_key, stream.sampler_key), ROWS)

    traces, rows = benchmark.pedantic(ours, rounds=3), peer()
    states = np.array(program.graph.branching_states)
    successors = np.array([program.graph.nodes[state].successors for state in states])
    assert np.array_equal(traces.features, rows[:, :-5])
    assert np.array_equal(traces.state, states[rows[:, -5]])
    assert np.array_equal(traces.successor, successors[rows[:, -5], rows[:, -4]])
    assert np.array_equal(traces.order, rows[:, -3])

    our_time, peer_time = best_times(ours, peer)
    report(runs_per_second=ROWS / our_time, numba=ROWS / peer_time, time_ratio=our_time / peer_time)
    assert our_time <= 4 * peer_time


@pytest.mark.skipif(os.cpu_count() < 2, reason="this machine has one core")
@pytest.mark.parametrize("name", SORTS)
def test_two_threads_beside_one(report, name):
    def sampling(threads):
        return lambda: al.sample(al.programs.ALL[name], [DOMAIN], 2 * ROWS, threads=threads, seed=0)

    one, two = best_times(sampling(1), sampling(2))
    report(speed_up=one / two)
    assert one >= 1.7 * two


def peak_growth(name, rows, length):
    """How far sampling raises the peak memory of a new process, and the size of the rows."""
    script = f"""
import algolearn as al, pathlib, re
def peak():
    status = pathlib.Path("/proc/self/status").read_text()
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", status)[1])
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
