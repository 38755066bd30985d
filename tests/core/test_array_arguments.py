"""A NumPy array runs as a list, unless the program computes with it as a whole."""

import numpy as np
import pytest

import algolearn as al


def doubled(a):
    a = a * 2
    return a[0]


def added(n, a):
    a += a
    return a[n]


def through_a_helper(values):
    return doubled(values)


def as_a_list(a):
    first = [0] * len(a) + a[:1] + (a + [1])
    a = list(a)
    return first + a * 2


@pytest.mark.parametrize(
    ("function", "given"), [(doubled, ()), (added, (0,)), (through_a_helper, ())]
)
def test_arithmetic_on_a_whole_array_is_refused(function, given):
    program = al.algorithm(function)
    assert al.run(program, *given, [3, 4]) == function(*given, [3, 4])
    with pytest.raises(al.InputError, match="is a NumPy array"):
        al.run(program, *given, np.array([3, 4]))
    with pytest.raises(al.InputError, match="is a NumPy array"):
        al.sample(program, lambda rng: (*given, rng.integers(0, 9, 3)), 10)


def test_an_array_serves_where_a_list_is_plainly_meant():
    assert al.run(al.algorithm(as_a_list), np.array([3, 4])) == as_a_list([3, 4])
