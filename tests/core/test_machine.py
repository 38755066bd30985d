"""Faults, limits, pauses and arguments."""

from collections import Counter

import numpy as np
import pytest

import algolearn as al
from algolearn import limits


@pytest.mark.parametrize(
    ("statement", "cause", "words"),
    [
        ("while True: pass", "step_limit", "endless"),
        ("while x > 0: x = 1", "step_limit", "200,000,000 steps"),
        ("f(a, x)", "depth_limit", "100,000 deep"),
        ("while True: x *= 3", "overflow", "overflow"),
        ("x = 9223372036854775807; x += 1", "overflow", "overflow"),
        ("x = -9223372036854775808; x = x // -1", "overflow", "overflow"),
        ("x = a[x + 1]", "index", "index 2 is out of range for an array of length 2"),
        ("a[-3] = 0", "index", "index -3"),
        ("x = x % (x - 1)", "zero_division", "division by zero"),
        ("x = min([0] * 0)", "empty_array", "empty"),
        ("x = y; y = 1", "unbound", "before it has a value"),
        ("for i in range(1, 2, x - 1): pass", "zero_step", "step"),
        ("a = [0] * 100000000000", "length_limit", "100,000,000,000 cells"),
        ("b = [0] * 10000000; f(b, x)", "memory_limit", "cells at once"),
    ],
)
def test_faults_name_the_line(define, statement, cause, words):
    program = define(f"def f(a, x):\n    pass\n    {statement}")
    with pytest.raises(al.RunError, match=rf"\.py, line 3: .*{words}") as caught:
        al.run(program, [1, 2], 1)
    assert caught.value.cause == cause
    assert statement in str(caught.value)


def test_the_limits_themselves_are_allowed(define):
    program = define("def f(n):\n    if n == 0:\n        return 0\n    return 1 + f(n - 1)")
    assert al.run(program, limits.MAX_CALL_DEPTH) == limits.MAX_CALL_DEPTH
    assert al.run(program, 9, max_steps=100) == 9
    with pytest.raises(al.RunError, match="more than 8 steps"):
        al.run(program, 9, max_steps=8)


def test_arrays_that_nothing_holds_are_freed(define):
    program = define("""
        def f(n):
            kept = [7] * 3
            for i in range(n):
                b = [i] * 1000
                kept[0] += b[-1]
            return kept
    """)
    assert al.run(program, 100_000) == [7 + sum(range(100_000)), 7, 7]


def test_a_run_goes_where_it_is_told():
    execution = al.programs.insertion_sort.start([1, 2])
    outer, inner = al.programs.insertion_sort.graph.branching_states
    assert execution.state == outer
    execution.resume()
    shift, stay = execution.successors
    assert (execution.state, execution.successor) == (inner, stay)
    with pytest.raises(al.InputError, match="not a successor"):
        execution.resume(outer)
    with pytest.raises(al.InputError, match="not finished"):
        execution.results  # noqa: B018
    execution.resume(shift)
    assert execution.finish().arguments == [[2, 1]]
    with pytest.raises(al.InputError, match="has finished"):
        execution.resume()


def test_a_failed_run_keeps_its_error(define):
    execution = define("def f(x):\n    if x == 0:\n        x = 1 // x").start(0)
    for use in (execution.resume, execution.finish, lambda: execution.features):
        with pytest.raises(al.RunError, match="division by zero"):
            use()


@pytest.mark.parametrize(
    "a", [[3, 1, 2], (3, 1, 2), np.array([3, 1, 2], np.uint8), range(3, 0, -1)]
)
def test_any_sequence_of_integers_is_an_array(a):
    before = list(a)
    assert al.run(al.programs.heap_sort, a) == [1, 2, 3]
    assert list(a) == before


@pytest.mark.parametrize(
    ("a", "cause"),
    [
        ([2**64 + 1], "not a 64-bit integer"),
        (np.array([-(2**63) - 1], object), "not a 64-bit integer"),
        (3, r"must be a list\[int\], not int"),
        ([1j], "is a complex"),
        (Counter("ab"), "is a Counter"),
    ],
)
def test_other_arguments_are_refused(a, cause):
    with pytest.raises(al.InputError, match=f"argument a.*{cause}"):
        al.run(al.programs.heap_sort, a)


def test_a_list_that_holds_itself_is_refused():
    a = []
    a.append(a)
    with pytest.raises(al.InputError, match="hold themselves"):
        al.run(al.programs.heap_sort, a)


@pytest.mark.parametrize("a", [[2.5, -1, 0.5], ["b", "ab", "a"], [(1, 2), (0, 9.5)], [[2], []]])
def test_a_program_is_compiled_for_the_types_of_its_arguments(a):
    assert repr(al.run(al.programs.heap_sort, a)) == repr(sorted(a))


def test_too_many_or_too_long_arguments_are_refused():
    with pytest.raises(al.InputError, match=r"takes 1 argument\(s\) \(a\), but 3"):
        al.run(al.programs.heap_sort, 3, 1, 2)
    with pytest.raises(al.LimitError, match="cells"):
        al.run(al.programs.heap_sort, range(10**12))
