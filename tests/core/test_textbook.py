"""Programs that were written with no thought of the subset compile, and agree with Python."""

import random

import pytest
import textbook
from oracles import check_agreement

import algolearn as al
from algolearn.parameters import signature_of

DRAW = {
    int: lambda rng, size: rng.randint(0, 12),
    float: lambda rng, size: rng.uniform(-2, 9),
    str: lambda rng, size: "".join(rng.choices("abB ()[]", k=2 * size)),
    list[int]: lambda rng, size: [rng.randint(0, 9) for _ in range(size)],
    list[float]: lambda rng, size: [rng.uniform(-9, 9) for _ in range(size)],
    list[list[int]]: lambda rng, size: [DRAW[list[int]](rng, size) for _ in range(size)],
}
NAMES = [
    name
    for name, value in vars(textbook).items()
    if getattr(value, "__module__", "") == "textbook" and not name.startswith("_")
]


@pytest.mark.parametrize("name", NAMES)
def test_agrees_with_python(name):
    function, rng = getattr(textbook, name), random.Random(0)
    kinds = [parameter.annotation for parameter in signature_of(function).parameters.values()]
    program = al.algorithm(function)
    inputs = [
        program.completed([DRAW[kind](rng, size) for kind in kinds if kind in DRAW])
        for size in [*range(6)] * 5
    ]
    assert check_agreement(program, inputs, definition=2) >= 20
    assert all(program.graph.feature_names)


def test_print_computes_its_arguments_and_prints_nothing(define, capsys):
    program = define("def f(a):\n    print(a.pop(), f'{a[0]:d}')")
    assert al.run(program, [1, 2]) == [1]
    assert capsys.readouterr().out == ""
    with pytest.raises(al.RunError, match="out of range"):
        al.run(program, [1])


def test_a_cache_outlasts_collections(define):
    program = define("""
        from functools import cache
        @cache
        def f(n):
            waste = [[n] for _ in range(3000)]
            return 1 if n < 2 else (f(n - 1) + f(n - 2)) % 1009
    """)
    assert al.run(program, 150) == program(150)


def test_a_cached_function_is_learned():
    program = al.algorithm(textbook.fibonacci)
    model = al.fit(al.sample(program, [2, 3, 5, 9], 600, seed=0), "rules")
    assert al.run(program, 90, model=model) == program(90)
