"""Fixed-width arithmetic may pass 64 bits on the machine, and is never rounded or wrapped there."""

import random

import pytest

import algolearn as al

WORDS = [0, 1, 5, -1, -7, 63, 2**32, 2**63 - 1, -(2**63), 2**63, 2**64 - 1, 2**64]
PROGRAMS = {
    "fnv": """
        def f(a):
            h = 0xCBF29CE484222325
            for x in a:
                h = ((h ^ x) * 0x100000001B3) & 0xFFFFFFFFFFFFFFFF
            return h, format(h, "016x"), str(h), h.bit_count(), isinstance(h, int)
        """,
    "crc": """
        def f(a):
            crc = 0
            for x in a:
                crc ^= x << 56
                for _ in range(8):
                    crc = (crc << 1 ^ 0x42F0E1EBA9EA3693) % 2**64 if crc & 1 << 63 else crc << 1
            return crc, ~crc, -crc
        """,
    "a product under a narrow mask": """
        def f(a):
            h, seen = 1, []
            for x in a:
                h = (h * 0xFFFFFFFB + x) & 0xFFFFFFFF
                seen.append(h * h % 1000036000099 + (h << x % 32 & 0xFFFFFFFF))
            return seen
        """,
    "order": """
        def f(a):
            words = [x * 0x9E3779B97F4A7C15 & 0xFFFFFFFFFFFFFFFF for x in a]
            return sorted(words), max(words), [x for x in words if x >= 2**63 or x == 0]
        """,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_hash_gives_what_python_gives(define, on_both, name):
    program, data = define(PROGRAMS[name]), list(random.Random(0).randbytes(300))
    assert on_both(lambda: al.run(program, data)) == [program(data)] * 2


@pytest.mark.parametrize(
    "operator", ["+", "-", "*", "//", "%", "&", "|", "^", "<<", ">>", "<", "=="]
)
def test_an_operator_on_wide_integers_is_exact_or_fails(define, operator):
    program = define(f"def f(a, x, y):\n    return (a[0] * x - a[1]) {operator} (a[2] - y)\n")
    rng, answered = random.Random(0), 0
    for _ in range(400):
        arguments = [*rng.choices(WORDS, k=3), 2**63], rng.choice(WORDS), rng.choice(WORDS)
        try:
            answer = al.run(program, *arguments)
        except al.RunError as error:
            assert error.cause in ("overflow", "zero_division", "value")
        else:
            assert answer == program(*arguments), arguments
            answered += 1
    assert answered > (40 if operator == "<<" else 150)


@pytest.mark.parametrize(
    "use", ["x / 2", "float(x)", "abs(x)", "{x}", "x == 2.0**63", "[0][x]", "len(x)", "sum([x])"]
)
def test_any_other_use_of_a_wide_integer_fails(define, use):
    with pytest.raises((al.RunError, al.InputError)):
        al.run(define(f"def f(x):\n    return {use}\n"), 2**63)


def test_traces_show_the_answer_of_a_comparison_and_never_a_rounded_word(define):
    program = define("def f(x, y):\n    if x < y:\n        return 1\n    return 0\n")
    traces = al.trace(program, 2**64 - 2, 2**64 - 1)
    assert traces.column(traces.feature_names.index("x<y"))[-1] == 1
    assert not {"x", "y"} & set(traces.feature_names)
