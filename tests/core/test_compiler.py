"""Small programs: what they compile to, and why some are refused."""

import re

import numpy as np
import pytest
from oracles import check_agreement

import algolearn as al

NUMBERS = [(x, y) for x in range(-3, 5) for y in range(-3, 5)]


@pytest.mark.parametrize(
    "body",
    [
        "return x // y, x % y",
        "return x or y, x and y, not x, x < 1 and y or 7",
        "return 0 <= x < y <= 3",
        "x, y = y, x + y\nreturn +x, -y",
        "t: int = 0\nfor i in range(x, -2, y):\n    t = 10 * t + i\nreturn t",
        "for i in range(x):\n    pass\nreturn i",
        "i = 9\nfor i in range(x):\n    i += 5\n    x = 100\nreturn i",
        "for i in range(x):\n    for i in range(i, y):\n        x += i\n    x *= i\nreturn x",
        "a = [0] * 3\nx, a[x] = y, 8\nreturn a",
        "a = 2 * [y]\nb = a\nb[x] += 1\nreturn a, len([0] * x)",
        "if x > y:\n    return x",
        "while True:\n    x += 1\n    if x < 2:\n        continue\n    break\nreturn x",
        "if x:\n    pass\nelse:\n    pass\nreturn min(x, y, 2) * abs(y)",
        "return -9223372036854775808",
    ],
)
def test_agrees_with_python(define, body):
    program = define("def f(x, y):\n    'A docstring.'\n    " + body.replace("\n", "\n    "))
    assert check_agreement(program, NUMBERS, definition=10) >= 20


def test_truth_values_come_back_as_bools(define):
    program = define("""
        def even(n):
            return n == 0 or not even(n - 1)
        def f(n):
            done = False
            return even(n), done, n + True
    """)
    assert repr(al.run(program, 4)) == "(True, False, 5)"


def test_a_parameter_whose_kind_the_code_does_not_show_follows_the_input(define):
    program = define("def f(a):\n    if a:\n        return a\n    return a")
    assert (al.run(program, 4), al.run(program, [4])) == (4, [4])
    assert al.sample(program, [3, 0], 2, seed=0).feature_names[0] == "a"
    assert al.sample(program, rows=2, seed=0).feature_names[0] == "len(a)"


def test_one_list_passed_twice_is_one_array(define):
    program = define("def f(a, b):\n    a[0] = 5\n    return b[0]")
    a = [1]
    assert (al.run(program, a, a), al.run(program, a, [1]), a) == (5, 1, [1])


def test_a_skipped_call_never_runs_and_its_operand_is_zero(define):
    program = define("""
        def bump(a):
            a[0] += 1
            return a[0]
        def f(a):
            for i in range(3):
                if i == 1 and bump(a) > 0:
                    a[1] += 1
    """)
    assert al.run(program, [4, 0]) == [5, 1]
    assert len(program.graph.branching_states) == 2
    traces = al.trace(program, [4, 0])
    rows = traces[traces.state == program.graph.branching_states[1]]
    assert rows.column(traces.feature_names.index("bump(a)")).tolist() == [0, 5, 0]


@pytest.mark.parametrize(
    ("body", "states"),
    [
        ("if x > 0 and (y > 0 or not x < y < 5):\n        x = 1", 1),
        ("x = x < y", 1),
        ("x = x and y > 0 or y", 1),
        ("while True:\n        return f(x, y) + f(y, x)", 0),
    ],
)
def test_one_condition_is_one_branching_state(define, body, states):
    assert len(define(f"def f(x, y):\n    {body}").graph.branching_states) == states


def test_features_are_memory_named_after_the_source():
    program = al.programs.insertion_sort
    execution = program.start([30, 10, 20])
    execution.resume()
    values = dict(zip(program.graph.feature_names, execution.features.tolist(), strict=True))
    assert values == {
        **{"i": 1, "key": 10, "j": 1, "i.stop": 3, "len(a)": 3, "call_depth": 0},
        **{"a[i]": 10, "a[j-1]": 30, "a[j]": 10},
    }


def test_a_name_in_two_functions_says_which(define):
    program = define("def g(n):\n    return n\ndef f(n):\n    return g(n) < 10")
    assert set(program.graph.feature_names) == {"f.n", "g.n", "g(n)", "10", "call_depth"}


def test_a_changed_constant_or_closure_takes_effect():
    limit = np.int64(3)

    @al.algorithm
    def capped(x):
        return min(x, limit)

    assert al.run(capped, 9) == 3
    limit = 5
    assert al.run(capped, 9) == capped(9) == 5


def test_the_fingerprint_follows_behaviour_not_layout(define):
    plain, spaced, other = (
        define(source).graph.fingerprint
        for source in (
            "def f(x):\n    return x < 3",
            "# A comment.\n\ndef f(x: int):\n    'Text.'\n\n    return (x < 3)",
            "def f(x):\n    return x <= 3",
        )
    )
    assert plain == spaced != other


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("with a: pass", "with is not supported"),
        ("yield x", "yield"),
        ("x = a @ a", "operator @"),
        ("x = 1j", "1j is not supported"),
        ("a.frobnicate()", "method .frobnicate"),
        ("x = a.shape", "attribute a.shape"),
        ("x = range(3); x += [1]", "wrap it in list"),
        ("x = range(3); return x", "wrap it in list"),
        ("a[len(a) - 1 :] = (a.pop() for _ in [1])", "slice cannot take a generator"),
        ("x = '%c' % x", "use an f-string"),
        ("x = g", "can only be called"),
        ("import os", "import"),
        ("input(x)", r"input\(\) is not supported"),
        ("print(x, file=a)", "keyword file"),
        ("x = type(x)", r"type\(\) is not supported"),
        ("try: x = a[x]\n    except IndexError: pass", "each except ends in raise"),
        ("x = missing", "missing is not defined"),
        ("x = missing(x)", "missing is not defined"),
        ("x = TABLE[0]", "TABLE cannot be a constant"),
        ("x = 2**64 + 1", "overflow"),
        ("g(x, x)", "takes 1 argument"),
        ("x = min()", "0 arguments"),
        ("x = " + " + ".join(["x"] * 900), "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_refusals_name_file_line_and_cause(define, statement, cause):
    source = f"def f(a, x):\n    {statement}\ndef g(x):\n    pass\nTABLE = [object()]"
    with pytest.raises(al.CompileError, match=rf"program_\d+\.py, line [12]: .*{cause}"):
        al.run(define(source), [1], 1)


def test_a_refusal_lists_every_unsupported_line(define):
    source = """
        def g(x):
            return open(x)
        def f(a):
            help(a)
            try:
                a.shape[0] += g(a)
            except ValueError:
                return input()
            return len(a)
    """
    with pytest.raises(al.CompileError) as caught:
        define(source)
    assert re.findall(r"line (\d+):", str(caught.value)) == ["2", "4", "5", "6", "8"]


def test_a_constant_that_changes_in_place_takes_effect():
    table = [1, 2]
    program = al.algorithm(_lookup(table))
    assert al.run(program, 1) == 2
    table[1] = 0.5
    assert al.run(program, 1) == 0.5


def _lookup(table):
    def f(i):
        return table[i]

    return f


def test_what_has_no_readable_source_is_refused(define):
    scope = {}
    exec("def f(x):\n    return x", scope)
    for function, cause in [(scope["f"], "not available"), (lambda x: x, "lambda"), (len, "plain")]:
        with pytest.raises(al.CompileError, match=cause):
            al.algorithm(function)


def test_a_helper_edited_after_loading_is_refused(define):
    program = define("def g(x):\n    return x + 1\ndef f(x):\n    return g(x)")
    with open(program.function.__code__.co_filename, "w") as file:
        file.write("def g(x):\n    return x + 200\n")
    with pytest.raises(al.CompileError, match="has changed"):
        al.run(program, 1)
