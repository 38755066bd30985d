"""The passes that rewrite a recovered function, on statements that are given as Python."""

import ast
import random
import textwrap
from collections import deque

import pytest
from statement_programs import RandomProgram, rewritten, term, text_of, usage_of

import algolearn as al
from algolearn.ir.expressions import Constant, Variable
from algolearn.recovery.ask.outcomes import outcome_of
from algolearn.recovery.statements import Assignment, IfStatement, ReturnStatement
from algolearn.recovery.write import rewriting
from algolearn.recovery.write.flow_graph import FlowGraph, Node
from algolearn.recovery.write.inequalities import Refuter
from algolearn.recovery.write.source import loaded
from algolearn.recovery.write.wrapping import wrapped
from algolearn.synthesis.terms.building import op


def parsed(text):
    return term(ast.parse(text, mode="eval").body)


def function_of(source):
    function = loaded(source)
    function.__globals__["deque"] = deque
    return function


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("p + i - p", "i"),
        ("bool(done + 1)", "True"),
        ("bool(done - 1)", "not done"),
        ("x // 2 // 2 // 2", "x // 8"),
        ("x + y + 255 * y", "x + 256 * y"),
        ("a[2 * (i + 1) - 1]", "a[2 * i + 1]"),
        ("i + 1 <= n", "i < n"),
        ("x % 4294967296", "x & 0xFFFFFFFF"),
        ("x % 10 % 4", "x % 10 % 4"),
        ("real + 1 - real", "real + 1 - real"),
        ("out.pop() - out.pop()", "out.pop() - out.pop()"),
    ],
)
def test_a_term_is_written_as_a_person_would(given, written):
    source = rewritten(f"def f(a, out, done, real, p, i, n, x, y): return {given}")
    assert source.partition("return ")[2] == f"{written}\n"


def test_no_conditions_are_refuted_that_some_values_meet():
    rng, refuted = random.Random(0), 0
    atoms = ["x", "y", "x // 2", "y % 3", "min(x, y)", "abs(x)", "2 * y", "x - y", "1", "-2"]
    grid = [{"x": x, "y": y} for x in range(-7, 8) for y in range(-7, 8)]

    def comparison():
        relation = rng.choice(["<", "<=", "==", "!=", ">"])
        return f"{rng.choice(atoms)} + {rng.choice(atoms)} {relation} {rng.choice(atoms)}"

    for _ in range(400):
        texts = [comparison(), comparison(), f"not ({comparison()} and {comparison()})"]
        if Refuter(usage_of(["x", "y"])).refutes(map(parsed, texts)):
            refuted += 1
            code = compile(" and ".join(texts), "", "eval")
            assert not any(eval(code, dict(x)) for x in grid), texts
    assert refuted > 20


# Each has a function as a draft might, and after the blank line as it is to be written.
CASES = {
    "a rotated loop with a pointer and a count": """
        def recovered(a, n):
            if n <= 0:
                r0 = 0
                return r0
            r1 = n
            r2 = 0
            r0 = 0
            while True:
                r3 = a[r2]
                r2 += 1
                r0 += r3
                r1 -= 1
                if r1 == 0:
                    break
            return r0

        def recovered(a, n):
            total = 0
            for i in range(n):
                total += a[i]
            return total
    """,
    "a loop that may not be skipped": """
        def recovered(n):
            r0 = 0
            while True:
                n //= 10
                r0 += 1
                if n <= 0:
                    break
            return r0

        def recovered(n):
            count = 0
            while True:
                n //= 10
                count += 1
                if n <= 0:
                    break
            return count
    """,
    "a bisection with its test in both arms": """
        def recovered(a, x):
            r1 = len(a)
            r0 = 0
            if r1 <= 0:
                return 0
            while True:
                r2 = r0 + r1
                r2 = r2 // 2
                r3 = a[r2]
                if r3 < x:
                    r0 = r2 + 1
                    if r0 >= r1:
                        return r0
                else:
                    if r2 <= r0:
                        return r0
                    r1 = r2

        def recovered(a, x):
            high = len(a)
            low = 0
            while low < high:
                middle = (low + high) // 2
                if a[middle] < x:
                    low = middle + 1
                else:
                    high = middle
            return low
    """,
    "a dispatch loop": """
        def recovered(a):
            r9 = 17
            while True:
                r0 = r9
                if r0 == 4:
                    r9 = 30 if r2 < len(a) else 8
                elif r0 == 17:
                    r1 = a[0]
                    r2 = 1
                    r9 = 4
                elif r0 == 30:
                    r9 = 11 + 10 * (a[r2] > r1)
                elif r0 == 21:
                    r1 = a[r2]
                    r9 -= 10
                elif r0 == 11:
                    r2 += 1
                    r9 = 4
                else:
                    return r1

        def recovered(a):
            best = a[0]
            for x in a[1:]:
                if x > best:
                    best = x
            return best
    """,
    "a swap through registers": """
        def recovered(a):
            r0 = 0
            r1 = len(a) - 1
            while r0 < r1:
                r2 = a[r0]
                r3 = a[r1]
                a[r0] = r3
                a[r1] = r2
                r0 += 1
                r1 -= 1

        def recovered(a):
            i = 0
            j = len(a) - 1
            while i < j:
                a[i], a[j] = a[j], a[i]
                i += 1
                j -= 1
    """,
    "copies, constants, dead variables and twin counters": """
        def recovered(a, n):
            size = n
            step = 2
            unused = n * n
            total = 0
            i = 0
            k = 0
            while i < size:
                total += step * a[k]
                i += 1
                k += 1
            return total

        def recovered(a, n):
            total = 0
            for k in range(n):
                total += 2 * a[k]
            return total
    """,
    "a last round that stands apart": """
        def recovered(a):
            if len(a) == 0:
                return 0
            i = 0
            count = 0
            while i + 1 < len(a):
                if a[i] > 3:
                    count += 1
                i += 1
            if a[-1] > 3:
                count += 1
            return count

        def recovered(a):
            count = 0
            for i in range(len(a)):
                if a[i] > 3:
                    count += 1
            return count
    """,
    "a first round that stands apart": """
        def recovered(a):
            if len(a) == 0:
                return 1
            i = 0
            product = a[0]
            while i + 1 < len(a):
                i += 1
                product *= a[i]
            return product

        def recovered(a):
            product = 1
            for i in range(len(a)):
                product *= a[i]
            return product
    """,
    "a last round that differs": """
        def recovered(a):
            total = 0
            i = 0
            while i + 1 < len(a):
                total += a[i]
                i += 1
            total += a[0]
            return total

        def recovered(a):
            total = 0
            for i in range(len(a) - 1):
                total += a[i]
            total += a[0]
            return total
    """,
    "a conditional move": """
        def recovered(a):
            r0 = 0
            r1 = 1
            while r1 < len(a):
                r2 = r1
                if a[r1] >= a[r0]:
                    r2 = r0
                r1 += 1
                r0 = r2
            return r0

        def recovered(a):
            best = 0
            for i in range(1, len(a)):
                if a[i] < a[best]:
                    best = i
            return best
    """,
    "a function whose variables are all that it has to show": """
        def recovered(x, y):
            area = x * y

        def recovered(x, y):
            area = x * y
    """,
    "nested conditional expressions": """
        def recovered(x):
            return 0 if x < 10 else (x if x < 50 else 50)

        def recovered(x):
            if x < 10:
                return 0
            if x < 50:
                return x
            return 50
    """,
    "guards in a loop": """
        def recovered(x):
            count = 0
            while True:
                if x < 0:
                    raise NotImplementedError('open')
                if x <= 0:
                    break
                if x < -3:
                    raise NotImplementedError('again')
                x &= x - 1
                count += 1
            return count

        def recovered(x):
            count = 0
            while x > 0:
                x &= x - 1
                count += 1
            if x < 0:
                raise NotImplementedError('open')
            return count
    """,
}


@pytest.mark.parametrize("name", CASES)
def test_a_function_is_written_as_a_person_would(name):
    given, written = textwrap.dedent(CASES[name]).strip().split("\n\n")
    assert rewritten(given) == f"{written}\n"


def test_a_machine_reads_as_its_states_and_then_their_events():
    given = """
        def recovered(state, failures, event):
            if event not in ('failure', 'success', 'timer'):
                raise NotImplementedError('open')
            if state == 'closed':
                if (failures > 0 or event != 'failure') and event != 'timer':
                    failures = failures + 1 if event == 'failure' else 0
                elif event == 'failure':
                    failures = 1
            elif event == 'timer':
                state = 'closed'
            return state, failures
    """
    written = """\
        def recovered(state, failures, event):
            if event not in ('failure', 'success', 'timer'):
                raise NotImplementedError('open')
            if state == 'closed':
                if event == 'failure':
                    if failures > 0:
                        failures += 1
                    else:
                        failures = 1
                elif event == 'success':
                    failures = 0
            elif event == 'timer':
                state = 'closed'
            return state, failures
    """
    assert rewritten(given, ["state", "event"]) == textwrap.dedent(written)


def test_a_rewritten_program_does_what_the_given_one_did():
    compared = 0
    for seed in range(160):
        rng = random.Random(seed)
        if (source := RandomProgram(rng).source()).count("\n") > 40:
            continue
        given, written = loaded(source), function_of(wrapped(rewritten(source)))
        for _ in range(20):
            lists = [rng.choices(range(-1, 4), k=k) for k in (rng.choice([0, 1, 2, 6]), 6)]
            arguments = [*lists, rng.randint(-1, 4), rng.randint(-1, 4)]
            expected = outcome_of(given, arguments, 400)
            if expected and expected.exception in (None, "NotImplementedError"):
                compared += 1
                outcome = outcome_of(written, arguments, 4000)
                assert outcome and outcome.agrees(expected), (source, arguments)
    assert compared > 1000


def test_any_graph_is_written_as_code_that_takes_the_same_path():
    rng, machines = random.Random(0), 0
    for _ in range(200):
        size = rng.randint(2, 7)
        # Each visit uses up a digit of x, and 0 leads to the end, so every run ends.
        nodes = [Node() for _ in range(size)] + [Node(ReturnStatement(parsed("x, path")))]
        choices = []
        for k in range(size):
            *others, last = rng.sample(range(size + 1), rng.choice([1, 2, 2, 3]))
            tests = [(f"x % 3 == {digit}", to) for digit, to in enumerate(others)]
            tests = [("x == 0", size)] * (min([*others, last]) <= k) + tests
            choices.append([*tests, ("True", last)])
            after = nodes[last]
            for test, to in reversed(tests):
                after = Node(IfStatement(parsed(test), ()), nodes[to], after)
            nodes[k].statement = Assignment(Variable("path"), parsed(f"8 * path + {k + 1}"))
            nodes[k].targets = [Node(Assignment(Variable("x"), parsed("x // 3")), after)]
        graph = FlowGraph(nodes[0], ["x", "path"], usage_of(["x", "path"]))
        source = text_of(*rewriting.rewritten_function(graph)[:2])
        machines += "state" in source
        for start in rng.sample(range(3**8), 10):
            k, x, path = 0, start, 0
            while k != size:
                path, x = 8 * path + k + 1, x // 3
                k = next(to for test, to in choices[k] if eval(test, {"x": x}))
            assert loaded(source)(start, 0) == (x, path), source
    # Both forms of output are well tried.
    assert 10 < machines < 100


@pytest.mark.parametrize(
    "line",
    [
        f"if (x, y) in ({', '.join(f'({k}, {str(k)!r})' for k in range(40))}):",
        f"while {' and '.join(f'(x > {k} or y < -{k})' for k in range(12))}:",
        f"total += {' - '.join(f'{k} * max(x, y)' for k in range(12))}",
        f"return {', '.join(f'variable_{k}' for k in range(20))}",
        f"b = [{' + '.join(['a[x]'] * 12)} for x, y in enumerate(a) if x > y or x != {10**20}]",
        f"for x in f({', '.join(['(y + 1)'] * 20)}):",
        f"raise NotImplementedError('{'if a, or (b' * 7}')",
    ],
)
def test_a_long_line_is_broken_and_says_the_same(line):
    source = f"def f():\n    {line}\n" + "        pass\n" * line.endswith(":")
    assert max(map(len, wrapped(source).splitlines())) <= 100 < len(line) + 4
    assert ast.dump(ast.parse(wrapped(source))) == ast.dump(ast.parse(source))


def test_optimized_insertion_sort_comes_back_as_its_source(shared):
    found = al.recover(al.read_log(shared / "logs" / "insertion_sort_O2.jsonl.gz"))
    assert found.verified
    assert found.source == textwrap.dedent("""\
        def recovered(a):
            for i in range(1, len(a)):
                key = a[i]
                j = i
                while j > 0 and a[j - 1] > key:
                    a[j] = a[j - 1]
                    j -= 1
                a[j] = key
    """)


def test_a_bisection_returns_its_own_bound():
    rng, rows = random.Random(1), []
    for run in range(120):
        a, x = sorted(rng.choices(range(30), k=rng.randint(0, 10))), rng.randint(0, 30)
        given = {"run": run, "a": a, "x": x}
        rows.append({**given, "state": "start"})
        lo, hi = 0, len(a)
        while lo < hi:
            mid = (lo + hi) // 2
            rows.append({**given, "state": "loop", "lo": lo, "hi": hi, "mid": mid})
            lo, hi = (mid + 1, hi) if a[mid] < x else (lo, mid)
        rows.append({**given, "state": "end", "return": lo})
    found = al.recover(al.read_log(rows))
    assert found.verified and found.source.endswith("return lo\n") and "sum" not in found.source
    assert found.function(list(range(0, 3000, 3)), 1000) == 334


def test_a_rewriting_that_fails_its_replay_gives_way_to_the_plain_source(monkeypatch):
    def doubled(x):
        factor = 2
        return factor * x + 7

    def miswrite(graph):
        graph.nodes[-1].statement = ReturnStatement(op("add", Variable("x"), Constant(7)))

    log = al.record(doubled, [(x,) for x in range(-20, 40)])
    assert "factor" not in al.recover(log).source
    monkeypatch.setattr(rewriting, "name_for_roles", miswrite)
    found = al.recover(log)
    assert found.verified and "factor" in found.source and found.function(100) == 207
