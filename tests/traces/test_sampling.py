import signal
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import algolearn as al

FIELDS = ("features", "state", "successor", "domain", "run", "order")
QUICK = al.programs.quick_sort


def same(first, second):
    return all(np.array_equal(getattr(first, name), getattr(second, name)) for name in FIELDS)


@pytest.mark.parametrize("name", al.programs.ALL)
def test_rows_are_uniform_over_the_decisions_of_a_run(name):
    program, a = al.programs.ALL[name], [5, 2, 8, 1, 9, 3, 3, 7]
    whole = al.trace(program, a)
    decisions, drawn = whole[whole.branching], al.sample(program, [a], 30_000, seed=0)
    for field in ("features", "state", "successor"):
        assert np.array_equal(getattr(drawn, field), getattr(decisions, field)[drawn.order])
    assert stats.chisquare(np.bincount(drawn.order, minlength=len(decisions))).pvalue > 1e-3


def test_each_run_gives_one_row_however_long_it_is():
    domain = [al.Domain(length_mean=6, length_std=3)]
    drawn = al.sample(QUICK, domain, 4000, seed=0)
    whole = al.sample_runs(QUICK, domain, 4000, seed=0)
    decisions = whole[whole.branching]
    lengths = np.bincount(decisions.run)
    assert drawn.run.tolist() == list(range(4000))
    rows = np.cumsum(lengths) - lengths + drawn.order
    assert np.array_equal(drawn.features, decisions.features[rows])
    jitter = np.random.default_rng(0).random(4000)
    assert stats.kstest((drawn.order + jitter) / lengths, "uniform").pvalue > 1e-3


@pytest.mark.parametrize("take", [al.sample, al.sample_runs])
def test_a_seed_fixes_the_rows_on_any_number_of_threads(take):
    domains = {"normal": al.Domain(), "drawn": lambda rng: rng.integers(0, 9, 6)}
    first = take(QUICK, domains, 700, seed=3, threads=1)
    assert all(same(first, take(QUICK, domains, 700, seed=3, threads=n)) for n in (2, 5))
    assert not same(first, take(QUICK, domains, 700, seed=4))
    alone = take(QUICK, {"drawn": domains["drawn"]}, 700, seed=3)
    assert same(alone, first[first.domain == "drawn"])


def test_a_domain_is_a_rounded_up_normal(define):
    program = define("def f(a):\n    if a[0] > a[-1]:\n        pass")
    traces = al.sample(program, [al.Domain(1.5, 3, 4, 5)], 100_000, seed=0)

    def fits(name, edges, cdf):
        values = traces.column(traces.feature_names.index(name))
        counts = np.bincount(np.searchsorted(edges, values))
        return stats.chisquare(counts, np.diff([0, *cdf(edges), 1]) * len(values)).pvalue > 1e-3

    assert fits("a[0]", np.arange(-9, 13), stats.norm(1.5, 3).cdf)
    assert fits("len(a)", np.arange(1, 20), stats.foldnorm(4 / 5, scale=5).cdf)


def test_sequential_traces_follow_the_graph():
    traces = al.sample_runs(QUICK, [[3, 1, 2], [], [2, 1]], seed=0)
    assert sorted(set(traces.run)) == [0, 1, 2]
    for run in range(3):
        rows = traces[traces.run == run]
        assert rows.order.tolist() == list(range(len(rows)))
        assert rows.state.tolist() == [QUICK.graph.start, *rows.successor[:-1]]
        assert rows.successor[-1] == QUICK.graph.terminal


def test_inputs_come_from_functions_and_lists(define):
    program = define("def f(x, y):\n    return x < y")
    domains = {"made": lambda rng: (rng.integers(5), 9), "given": [(1, 2), [4, 3]]}
    traces = al.sample(program, domains, 50, seed=0)
    made, given = (traces[traces.domain == name] for name in domains)
    assert set(made.column(0)) == set(range(5))
    assert sorted(zip(given.run, given.column(0), strict=True)) == [(0, 1)] * 25 + [(1, 4)] * 25


def test_a_run_with_no_decision_is_replaced(define):
    program = define("def f(a):\n    return a[0] > 0")
    assert len(al.sample(program, [[1], [-1]], 9, seed=0)) == 9
    silent = define("def f(x):\n    if False:\n        pass")
    with pytest.raises(al.InputError, match="no branch"):
        al.sample(silent, [1], 5, seed=0)


@pytest.mark.parametrize("threads", [1, 5])
def test_a_fault_shows_the_first_input_that_causes_it(define, threads):
    program = define("def f(a):\n    return a[2] > 0")
    inputs = [[1, 2, 3]] * 500 + [[8, 9]] + [[7]] * 500
    with pytest.raises(al.RunError, match=r"(?s)line 2: index 2.*in f\(\[8, 9\]\)"):
        al.sample_runs(program, inputs, threads=threads, seed=0)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: al.Domain(std=-1), "std must not be negative"),
        (lambda: al.Domain(length_std=-1), "length_std must not be negative"),
        (lambda: al.Domain(mean=float("nan")), "finite"),
        (lambda: al.Domain(std=1e18), "64 bits"),
        (lambda: al.Domain(length_mean=1e9), "longer than the limit"),
        (lambda: al.sample(QUICK, [], 5), "no domain"),
        (lambda: al.sample(QUICK, [al.Domain()] * 2, 5), "twice"),
        (lambda: al.sample(QUICK, {"odd": 3}, 5), "'odd' must be a Domain"),
        (lambda: al.sample(QUICK, {"odd": lambda rng: [0.5j]}, 5), "input 0 of domain 'odd'"),
        (lambda: al.sample(QUICK, rows=0), "rows must be"),
        (lambda: al.sample(QUICK, rows=10**12), "limit"),
        (lambda: al.sample(QUICK, rows=15_000_000), "GiB"),
        (lambda: al.sample(QUICK, seed=-1), "seed must be"),
        (lambda: al.sample(QUICK, threads=0), "threads must be"),
        (lambda: al.sample("quick_sort"), "expected a program"),
        (lambda: al.sample_runs(QUICK, [al.Domain(length_mean=1e5)], 10**6), "limit"),
    ],
)
def test_bad_requests_are_refused(call, cause):
    with pytest.raises(al.AlgolearnError, match=cause):
        call()


def test_a_program_of_other_arguments_needs_its_own_domains(define):
    program = define("def f(x, y):\n    return x < y")
    with pytest.raises(al.InputError, match="domains of its own"):
        al.sample(program, seed=0)
    with pytest.raises(al.InputError, match=r"f takes \(x, y\)"):
        al.sample(program, [al.Domain()], seed=0)


@pytest.mark.parametrize(
    "call",
    [
        "al.sample(program, [al.Domain(length_mean=1e7)], 9, threads=1, max_steps=2**62)",
        "al.sample(program, [al.Domain(length_mean=3000)], 10**6, threads=3)",
        "al.run(program, range(10**7, 0, -1), max_steps=2**62)",
    ],
)
def test_ctrl_c_stops_work_that_would_take_hours(call):
    script = (
        "import algolearn as al, os, signal, threading\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "program = al.programs.insertion_sort\n"
        f"threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()\n{call}"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert result.returncode == -signal.SIGINT
    assert b"KeyboardInterrupt" in result.stderr


@pytest.mark.parametrize("domain", [lambda rng: rng.randint(1, 9), lambda: [1]])
def test_a_domain_function_that_fails_is_named(domain):
    with pytest.raises(al.InputError, match="function of domain 'mine'"):
        al.sample(al.programs.quick_sort, {"mine": domain}, seed=0)
