"""Native code gives the interpreter's rows, results and faults."""

import os
import random
from itertools import count, islice

import numpy as np
import pytest
from oracles import exactly

import algolearn as al
from algolearn.sampling.inputs import InputStream, named_domains, specialize_for
from random_programs import random_arguments, random_program

PROGRAMS = int(os.environ.get("ALGOLEARN_FUZZ_NATIVE", 12))
# The longest programs take seconds to compile.
SEEDS = list(islice((x for x in count() if len(random_program(x)) < 4000), PROGRAMS))
BUILT_IN = {**al.programs.ALL, **{f"CLRS {name}": x for name, x in al.programs.CLRS.items()}}


def rows_of(sample, *arguments, **options):
    """The columns as text, or the fault."""
    try:
        traces = sample(*arguments, **{"seed": 0, "threads": 1} | options)
    except al.AlgolearnError as error:
        return str(error)
    columns = traces.features, traces.state, traces.successor, traces.order, traces.run
    return repr([column.tolist() for column in columns])


def outcome_of(program, arguments, **options):
    """The result, the arguments and the steps, or the fault."""
    try:
        execution = program.start(*arguments, **options).finish()
        return exactly(execution.outcome), execution.steps
    except al.RunError as error:
        return str(error), error.cause


def compilations(program):
    return program.machine.compiler.compilations


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_programs(on_both, name):
    built_in = BUILT_IN[name]
    program = specialize_for(al.algorithm(built_in, domains=built_in.domains), None)
    domain, source = next(iter(named_domains(program).items()))
    inputs = InputStream(program, domain, source, 0, shuffle=False).arguments(10)

    def everything():
        return (
            rows_of(al.sample, program, rows=200),
            rows_of(al.sample_runs, program, runs=1),
            [outcome_of(program, arguments) for arguments in inputs],
        )

    interpreted, native = on_both(everything)
    assert interpreted == native
    assert program.machine.executable.native_runs >= 200


@pytest.mark.parametrize("seed", SEEDS)
def test_random_programs(define, on_both, seed):
    rng = random.Random(seed)
    inputs = [random_arguments(rng) for _ in range(40)]
    program = define(random_program(seed)).specialize_to(inputs)
    ending = [x for x in inputs if isinstance(outcome_of(program, x)[1], int)]

    def everything():
        # The first compilation sees many runs, and the one for whole runs sees a single one.
        return (
            rows_of(al.sample, program, {"all": ending}, rows=100),
            [outcome_of(program, arguments) for arguments in inputs],
            rows_of(al.sample_runs, program, {"first": ending[:1], "all": ending}),
        )

    interpreted, native = on_both(everything)
    assert interpreted == native, random_program(seed)
    assert program.machine.executable.native_runs >= len(ending)


NUMBERS = [0, 1, -1, 7, -7, 63, 64, 2**47 - 1, -(2**47), 2**47, 2**53 + 1, 2**63 - 1, -(2**63)]
REALS = [0.0, -0.0, 0.5, -2.5, 7.0, 2.0**53, 1e300, float("inf"), float("nan")]
OPERATORS = ["+", "-", "*", "/", "//", "%", "<<", ">>", "&", "|", "^", "<", "<=", "==", "!="]
OPERATIONS = [
    *(f"x {operator} y" for operator in OPERATORS),
    *("min(x, y)", "max(x, y)", "-x", "abs(x)", "int(x)", "float(x)", "not x"),
    *("math.floor(x)", "math.ceil(x)", "math.sqrt(x)", "math.fabs(x)"),
]


@pytest.mark.parametrize(
    "values", [NUMBERS, REALS, [0, -3, 2**47 - 1, -(2**47), *REALS]], ids=["int", "float", "mixed"]
)
def test_each_operation_on_awkward_numbers(define, on_both, values):
    arms = "".join(f"    if k == {k}: return {text}\n" for k, text in enumerate(OPERATIONS))
    inputs = [(k, x, y) for k in range(len(OPERATIONS)) for x in values for y in values]
    program = define(f"import math\ndef f(k, x, y):\n{arms}").specialize_to(inputs)
    # Sampling comes first, so that the code is compiled for these cases.
    ending = [x for x in inputs if isinstance(outcome_of(program, x)[1], int)]
    interpreted, native = on_both(
        lambda: (
            rows_of(al.sample, program, {"all": ending}, rows=len(ending)),
            [outcome_of(program, arguments) for arguments in inputs],
        )
    )
    assert interpreted == native
    assert program.machine.executable.native_runs > len(ending)


SELECTED = """
from collections import deque

def f(a, reals):
    b, queue, best, count = a, deque([0]), 0, 0
    table = [[0.5] * 4 for _ in range(4)]
    table[1] = table[0]
    for i in range(len(a)):
        x, j = a[i], a[i] % 4
        if {test}:
            {first}
        else:
            {second}
    return a, queue, best, count, table
"""


@pytest.mark.parametrize(
    ("test", "first", "second"),
    [
        ("x < 0", "a[j] += 1; count += b[i % 4]", "a[i], a[j] = a[j], a[i]"),
        ("x < 0 and i + 1 < len(a) and a[i + 1] < 0", "count += a[i + 1]", "best = x"),
        ("j != 0 and x // j % 2 == 0", "count += 7 % j", "count -= 1"),
        ("x < 0", "queue.append(x); queue.append(len(queue))", "count += queue[-1]"),
        ("x < 0 and len(queue) > 0", "count += queue.popleft()", "queue.append(i)"),
        ("x < 0 and len(queue) > 0", "count += queue.pop() + len(queue)", "queue.append(x)"),
        ("reals[j] < 0.5", "best += reals[j]", "best = max(best, j)"),
        ("x < 0", "table[0][j] += x; best = table[1][j]", "table[j] = table[i % 4]"),
        ("x < 0", "b = a", "count += b[j]"),
        ("x < 0", "a[j] = x; a[i % 4] = i; a[j] = x", "a[j] = i; a[i % 4] = x; a[j] = i"),
        ("x < 0 or x > 30", "a[j] = i; b[i % 4] += 1", "a[j] = -i; b[i % 4] = x"),
    ],
)
def test_branches_that_become_selects(define, on_both, test, first, second):
    program = define(SELECTED.format(test=test, first=first, second=second))
    rng = np.random.default_rng(0)
    inputs = [(rng.integers(-50, 50, 200).tolist(), rng.random(4).tolist()) for _ in range(30)]
    program = program.specialize_to(inputs)
    interpreted, native = on_both(
        lambda: (
            rows_of(al.sample, program, {"all": inputs}, rows=300),
            [outcome_of(program, arguments) for arguments in inputs],
        )
    )
    assert interpreted == native
    assert program.machine.executable.native_runs > 300


COUNTED = """
def f(a: list[int], i: int, n: int):
    total, b = 0, a + [0]
    while {test}:
        {body}
    return total, i, a, b
"""


@pytest.mark.parametrize(
    ("test", "body"),
    [
        ("i < n", "total += a[i]; i += 1"),
        ("i <= n", "a[i] = a[i - 1] + b[i + 1]; i += 2"),
        ("n >= i", "total += 1; i += 1"),
        ("not i > n", "i += 1; total += a[i]"),
        ("n > i and a[n - 1] < 50", "a[n] = a[n - 1]; n -= 1"),
        ("n >= i", "total += 1; n -= 1"),
        ("i < len(a)", "if a[i] < 0: total += b[i]\n        i += 1"),
        ("i < len(a)", "total += a[i] + (a.pop() if i % 9 == 0 else 0); i += 1"),
        ("i < n", "total += a[i]; a, b = b, a; i += 1"),
        ("i < n", "total += 1\n        if total % 8: i += 1"),
        ("i < n", "if a[i] < 0: i += 1\n        else: total += b[i]; i += 2"),
        ("i < n", "total += [a, b][i % 2][i]; i += 1"),
    ],
)
def test_loops_that_count(define, on_both, test, body):
    rng, top = np.random.default_rng(0), 2**63 - 1
    usual = [(rng.integers(-50, 50, 60).tolist(), 1, 55) for _ in range(30)]
    ends = [(0, 59), (0, 60), (0, 70), (-5, 20), (-70, 20), (30, 30), (65, 70), (9, 3)]
    ends += [(top - 20, top), (top - 20, top - 1), (-top - 1, 20 - top)]
    inputs = [(a, i, n) for i, n in ends for a in (usual[0][0], [])]
    program = define(COUNTED.format(test=test, body=body))
    interpreted, native = on_both(
        lambda: (
            rows_of(al.sample, program, {"all": usual}, rows=600),
            [outcome_of(program, arguments, max_steps=9999) for arguments in inputs],
        )
    )
    assert interpreted == native
    assert program.machine.executable.native_runs >= 600


def test_registers_that_come_back_from_calls(define, on_both):
    program = define(
        """
        def f(a: list[int]):
            return even(a, 0) + [larger(a[0], 0)]

        def even(a, i):
            dead, rest = a[i] * 0.5, []
            if i + 2 < len(a):
                rest = odd(a[:], i + 1)
            late = larger(a[i], i)
            return rest + [late] if late > 3 else rest

        def odd(a, i):
            before = larger(a[i], 0)
            return even(a, i + 1) + ([before] if a[i] < 0 else [])

        def larger(x, y):
            return x if x > y else y
        """
    )
    inputs = np.random.default_rng(0).integers(-9, 9, (20, 9)).tolist()
    interpreted, native = on_both(
        lambda: (
            rows_of(al.sample, program, {"all": inputs}, rows=600),
            rows_of(al.sample_runs, program, {"all": inputs[:2]}),
            [al.run(program, a) for a in inputs],
        )
    )
    assert interpreted == native
    assert native[2] == [program(a) for a in inputs]
    assert program.machine.executable.native_runs >= 600


def test_cases_that_the_profile_lacks(define, on_both):
    program = define(
        """
        def f(values, i):
            total = values[i]
            for x in values:
                if x > total:
                    total = total + x
            return total
        """
    )
    inputs = [([1, 2], 0), ([1.5, 2], -1), (["a", "b"], 0), ([2**60, 2**61], -2), ([[1], [2]], 0)]
    program = program.specialize_to(inputs)
    _, native = on_both(lambda: [al.run(program, *arguments) for arguments in inputs])
    assert native == [program(*arguments) for arguments in inputs]
    # The first miss leads to cautious code, which has none.
    assert compilations(program) == 2
    assert program.machine.executable.native_runs >= len(inputs) - 1


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("while n > 0:\n        n += n", "overflow"),
        ("while True:\n        n += 1\n        a[n] = n", "index"),
        ("while n > -9:\n        n -= 1\n        a[0] = 9 // n", "zero_division"),
        ("while n > 0:\n        n += 1\n        if n % 3: a[0] = 1", "step_limit"),
        ("while True:\n        a[0] = n", "step_limit"),
        ("while n > 0:\n        n += 1\n        if n in [0] * 999: break", "step_limit"),
        ("return n > 0 and f(a, n + 1)", "depth_limit"),
        ("while True:\n        a += a", "length_limit"),
        ("while n > 0:\n        a.pop()", "empty_array"),
        ("for i in range(n):\n        TABLE.append(i)", "constant"),
    ],
)
def test_faults_name_the_same_line(define, on_both, body, cause):
    source = f"ROWS = [[1.5]]\ndef f(a: list[int], n: int):\n    TABLE = ROWS[0]\n    {body}\n"
    program, arguments = define(source), ([1] * 9, 3)
    limit = 300_000 if cause == "step_limit" else 10**8
    interpreted, native = on_both(
        lambda: (
            outcome_of(program, arguments, max_steps=limit),
            rows_of(al.sample, program, [arguments], rows=2, max_steps=limit),
        )
    )
    assert interpreted == native
    assert native[0][1] == cause
    assert compilations(program) > 0


def test_garbage_is_collected_under_native_code(define, on_both):
    program = define(
        """
        def f(n):
            kept, total = [[0.5]], 0
            for i in range(n):
                row = [i * 0.5] * 300
                total += len(deep(row, 3)) + kept[-1][0]
                if i % 100 == 0:
                    kept.append(row)
            return total, [row[-1] for row in kept]

        def deep(row, depth):
            own = row + [depth]
            return own if depth == 0 else deep(own, depth - 1) + own[-1:]
        """
    )
    assert on_both(lambda: al.run(program, 2000)) == [program(2000)] * 2
    assert program.machine.executable.native_runs > 0


def test_a_run_can_be_stepped_after_native_code_has_paused_it(on_both):
    def stepping():
        execution, states = al.programs.quick_sort.start([3, 1, 2, 0]), []
        execution.resume(execution.successor)
        while not execution.finished:
            states.append((execution.state, execution.features.tolist(), execution.steps))
            execution.resume()
        return states, execution.arguments

    interpreted, native = on_both(stepping)
    assert interpreted == native
    assert native[1] == [[0, 1, 2, 3]]


def test_runs_driven_by_rules(on_both):
    program = al.algorithm(al.programs.insertion_sort)
    rng = np.random.default_rng(0)
    inputs = [(rng.integers(-99, 99, 30).tolist(),) for _ in range(20)]
    # Six rows are too few, so those rules go wrong.
    for rows, solves in (2000, True), (6, False):
        model = al.fit(al.sample(program, al.Domain(), rows, seed=0), "rules", seed=0)
        interpreted, native = on_both(lambda model=model: al.solve(program, model, inputs).runs)
        assert repr(interpreted) == repr(native)
        assert all(run.solved for run in native) == solves
