import asyncio
import functools
import inspect
import math
import runpy
import sys
import threading
from collections import Counter, defaultdict, deque, namedtuple
from contextlib import suppress

import numpy as np
import pytest
from recording_oracle import CASES, reported_steps

import algolearn as al
from algolearn.domains import Arguments, Integers

INPUTS = [([],), ([1],), ([3, 0, 2, 1, 4, 2],), ([4, 4, 1, 2, 9, 0, 3],)]


def memory(log, step):
    own = [name for name in log.order[log.function[step]] if not name.endswith(" as given")]
    return {name: x for name in own if (x := log.variables[name][step]) is not al.UNSET}


def assert_steps(log, expected, constants=()):
    """The same memory and depths, and labels that correspond one to one."""
    found = [(int(log.depth[i]), memory(log.without(*constants), i)) for i in range(len(log))]
    assert found == [(depth, own) for _, depth, own in expected]
    assert [repr(sorted(own.items())) for _, own in found if "seen" not in own] == [
        repr(sorted(own.items())) for _, _, own in expected if "seen" not in own
    ]
    pairs = set(zip(log.state.tolist(), (place for place, _, _ in expected), strict=True))
    assert len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs})


@pytest.mark.parametrize("case", CASES)
def test_there_is_a_step_for_each_statement(tmp_path, case):
    (path := tmp_path / "case.py").write_text(CASES[case])
    log = al.record(runpy.run_path(str(path))["f"], INPUTS)
    assert_steps(log, [x for given in INPUTS for x in reported_steps(CASES[case], "f", given)])


@pytest.mark.parametrize("name", al.programs.ALL)
def test_the_sorts_are_logged_as_their_source_reports(name):
    program = al.programs.ALL[name]
    source = inspect.getsource(inspect.getmodule(program.function))
    log = al.record(program, INPUTS)
    assert_steps(log, [x for given in INPUTS for x in reported_steps(source, name, given)])
    assert log.function_names[0] == name


def fill(n, value=1):
    table = [[0] * n for _ in range(n)]
    for i in range(n):
        table[i][i] = value
        table[i][i] = value + 0
    return table


def test_what_did_not_change_is_the_same_object():
    log = al.record(fill, [(3, 1000), (2, math.nan), (2, 0.0), (2, -0.0), (2, False)])
    table = log.variables["table"]
    for step in np.flatnonzero(log.previous >= 0):
        old, new = table[log.previous[step]], table[step]
        assert (old is new) == (repr(old) == repr(new))
        for before, after in zip(old, new, strict=True) if old is not al.UNSET else ():
            assert (before is after) == (repr(before) == repr(after))
    assert log.order == (("n", "value", "table", "i"),)


def test_inputs_stay_unchanged_and_labels_are_stable():
    given = [([3, 1, 2],)]
    first, second = (al.record(al.programs.quick_sort, x) for x in (given, [[5, 4]]))
    assert given == [([3, 1, 2],)]
    assert first.variables["a"][-1] == [1, 2, 3]
    assert first.state_names[first.state[0]] == second.state_names[second.state[0]]
    joined = al.Log.concatenate([first, second])
    assert (joined.run_names, joined.state[len(first)]) == (("0", "0#2"), joined.state[0])
    assert list(dict.fromkeys(first.state.tolist())) != sorted(set(first.state.tolist()))


def root(x):
    if x < 0:
        raise ValueError(x)
    return math.isqrt(x)


def roots(a):
    try:
        return root(a[0])
    except ValueError:
        return None


def test_frames_end_with_a_result_or_an_exception():
    log = al.record(roots, [[9], [-1], []])
    ends = [
        (log.function_names[log.function[i]], log.returned[i], log.raised[i])
        for i in range(len(log))
        if i not in log.previous
    ]
    assert ends == [
        ("root", 3, None),
        ("roots", 3, None),
        ("root", al.UNSET, "ValueError"),
        ("roots", None, None),
        ("roots", al.UNSET, "IndexError"),
    ]
    assert len({log.state[i] for i in range(len(log)) if i not in log.previous}) == 2
    assert not log.cut.any()


def endless(n):
    a = []
    while n:
        with suppress(Exception):
            a.append(n)


def stubborn(n):
    while True:
        try:
            n = root(n)
        except BaseException:
            continue


def bottomless(n):
    return bottomless(n + 1)


def test_endless_runs_are_cut():
    log = al.record(endless, [1, 0], max_steps=50)
    assert (log.cut.tolist(), np.bincount(log.run).tolist()) == ([True, False], [50, 3])
    assert all(al.record(stubborn, [1, 1], max_steps=n).cut.all() for n in range(1, 12))
    assert al.record(bottomless, [0]).cut.all()
    # A list that grows without end fills the room for values first.
    log = al.record(endless, [1])
    assert log.cut.all() and len(log) < 100_000


def test_another_hook_stays_in_place():
    def hook(frame, event, argument):
        return None

    before = sys.gettrace()
    sys.settrace(hook)
    try:
        al.record(endless, [1, 0], max_steps=10)
        after = sys.gettrace()
    finally:
        sys.settrace(before)
    assert after is hook


LIMIT, UNUSED = 5, 6
Pair = namedtuple("Pair", "x y")


class Stack:
    def __init__(self):
        self.items = []

    def push(self, x):
        self.items.append(x)


def mixed(a):
    stack, counts, groups = Stack(), Counter(a), defaultdict(deque)
    stack.push(Pair(LIMIT, np.int64(2)))
    groups[np.float32(0.5)].append(np.arange(2))
    loop = [stack.items]
    loop += [loop, loop]
    kind, module, handle = int, math, object()
    return counts, kind, module, handle


def test_only_plain_data_is_logged():
    log = al.record(mixed, [["x", "x"]])
    assert repr(memory(log, -1)) == repr(
        {
            "a": ["x", "x"],
            "LIMIT": 5,
            "stack.items": [(5, 2)],
            "counts": {"x": 2},
            "groups": {0.5: deque([[0, 1]])},
        }
    )
    assert log.function_names == ("mixed", "__init__", "push")
    assert log.returned[-1] == "<an object that no log holds>"


@functools.cache
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def evens(a):
    for x in a:
        if x % 2 == 0:
            yield x


def test_functions_of_every_kind():
    assert al.record(fibonacci, [6]).returned[-1] == 8
    assert al.record(lambda x: root(x + 1), [8]).function_names == ("root",)
    assert al.record(functools.partial(fill, value=7), [1]).returned[-1] == [[7]]
    yielded = al.record(evens, [[2, 3, 4]]).returned
    assert [x for x in yielded if x is not al.UNSET] == [2, 4, None]
    scope = {}
    exec("def f(n):\n  while n:\n    n -= 1\n  return n", scope)
    assert al.record(scope["f"], [2]).variables["n"].tolist() == [2, 2, 1, 1, 0, 0, 0]


class Counts:
    @staticmethod
    @functools.cache
    def doubled(n):
        return 2 * n

    def __call__(self, n):
        return self.doubled(fibonacci(n))


def results(log):
    return [log.select([run]).returned[-1] for run in range(len(log.run_names))]


@pytest.mark.parametrize(
    "function", [fibonacci, lambda n: fibonacci(n), functools.partial(fibonacci), Counts()]
)
def test_each_run_starts_with_empty_caches(function):
    expected = [function(n) for n in (5, 3, 4, 5)]
    log = al.record(function, [5, 3, 4, 5])
    assert results(log) == expected
    assert log.state[log.run == 0].tolist() == log.state[log.run == 3].tolist()
    assert log.depth[log.run == 0].max() >= 4


def paths(n):
    @functools.lru_cache(maxsize=50)
    def go(i):
        return 1 if i < 2 else go(i - 1) + sum(go(j) for j in (i - 2, i - 2))

    return go(n), go(n), go.cache_info()


class Walker:
    def start(self):
        self.go = functools.cache(self.count)

    def count(self, i):
        return 1 if i < 2 else self.go(i - 1) + self.go(i - 2)


def walk(n):
    walker = Walker()
    walker.start()
    return walker.go(n), walker.go.cache_info()


@pytest.mark.parametrize(("function", "others"), [(paths, 1), (walk, 2)])
def test_each_call_that_a_cache_answers_is_a_frame(function, others, tmp_path):
    al.record(function, [9]).save(tmp_path / "log.csv")
    log, expected = al.read_log(tmp_path / "log.csv"), function(9)
    assert results(log) == [expected]
    assert log.returned.tolist().count("<an answer from a cache>") == expected[-1].hits
    assert (log.previous < 0).sum() == expected[-1].hits + expected[-1].misses + others


def test_caches_that_objects_and_dicts_hold_are_emptied_too():
    walker = Walker()
    walker.start()
    ways = {"fast": walker.go}
    for function in (lambda n: walker.go(n), lambda n: ways["fast"](n)):
        assert results(al.record(function, [5, 3, 5])) == [8, 3, 8]


def test_no_formula_is_verified_in_place_of_a_cached_call():
    with pytest.raises(al.InputError, match="without its cache"):
        al.recover(al.record(fibonacci, list(range(10))))


@pytest.mark.parametrize("kind", [list, np.array, lambda a: Counter(dict(enumerate(a)))])
def test_a_change_to_a_copy_is_not_taken_for_one_to_the_argument(kind):
    def zero(a):
        a = a.copy()
        a[1500] = 0

    log = al.record(zero, [(kind([1] * 3000),)])
    assert log.variables["a"][-1][1500] == 0 and log.variables["a as given"][-1][1500] == 1


def test_a_run_that_another_cache_answers_is_not_left_out():
    known = {4: 2}
    with pytest.raises(al.InputError, match="no statement of a Python function on input 1"):
        al.record(lambda n: known.get(n) or root(n), [9, 4])


def wait_for_worker(jobs):
    done, queue, seen, table = 0, deque(), set(), {}

    def work():
        nonlocal done
        for job in range(jobs):
            done += 1
            queue.append((job,))
            seen.add((job,))
            table[job,] = [job]
            if len(queue) > 20 + job % 7:
                seen.remove(queue[0])
                del table[queue.popleft()]

    worker = threading.Thread(target=work)
    worker.start()
    for _ in range(1000):
        if not worker.is_alive():
            break
    worker.join()
    return done


def test_recording_leaves_alone_what_another_thread_changes():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        assert results(al.record(wait_for_worker, [20_000] * 8)) == [20_000] * 8
    finally:
        sys.setswitchinterval(interval)


async def squares(a):
    for x in a:
        await asyncio.sleep(0)
        yield x * x


async def add_up(a):
    total = 0
    async for x in squares(a):
        total += 36 // x
    return total


async def spin(n):
    while n:
        await asyncio.gather(asyncio.sleep(0), add_up([1]))


def test_async_functions_are_run_also_beside_a_notebooks_loop():
    async def in_a_loop():
        return al.record(add_up, [[1, 2, 3], [0]])

    for log in al.record(add_up, [[1, 2, 3], [0]]), asyncio.run(in_a_loop()):
        assert results(log) == [49, al.UNSET] and log.raised[-1] == "ZeroDivisionError"
    assert [x for x in al.record(squares, [[2, 3]]).returned if type(x) is int] == [4, 9]
    for steps in range(20, 30):
        assert al.record(spin, [1, 0], max_steps=steps).cut.tolist() == [True, False]
    with pytest.raises(al.InputError, match="recover its log"):
        al.recover(add_up)


def test_labels_are_the_same_on_any_python(tmp_path):
    (path := tmp_path / "case.py").write_text(CASES["comprehensions"])
    log = al.record(runpy.run_path(str(path))["f"], [[1]])
    assert log.state_names[log.state[0]] == "sd9ffa6f8d7"


def test_domains_draw_the_inputs():
    domains = {"small": Arguments(Integers(1, 3), 7), "listed": [(1, 2)], "made": lambda rng: 2}
    log = al.record(fill, domains, runs=4, seed=0)
    assert Counter(log.domains) == {"small": 4, "listed": 1, "made": 4}
    assert log.variables["value"][0] == 7
    again = al.record(fill, {"small": domains["small"]}, runs=4, seed=0)
    assert again.variables["n"].tolist() == log.select(slice(4)).variables["n"].tolist()
    sort = al.record(al.programs.insertion_sort, al.Domain(100, 1, 6, 0), runs=2, seed=0)
    assert len(sort.variables["a"][0]) == 6 and min(sort.variables["a"][0]) > 90
    assert len(al.record(al.programs.dijkstra, runs=1, seed=0).run_names) == 3


@pytest.mark.parametrize(
    ("function", "inputs", "cause"),
    [
        (3, [1], "expected a function"),
        (root, [], "not empty"),
        (fill, [(1, 2), object], "either"),
        (lambda a, b: root(a), [(1, 2), (1,)], "input 1 .*missing a required argument: 'b'"),
        (lambda a, b: root(a), None, "needs inputs"),
        (sorted, [[2, 1]], "no statement"),
    ],
)
def test_bad_requests_are_named(function, inputs, cause):
    with pytest.raises(al.InputError, match=cause):
        al.record(function, inputs)
