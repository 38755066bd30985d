"""The native search against plain Python, on random tables."""

import math
import operator
import random
from contextlib import suppress
from itertools import product

import numpy as np
import pytest
from random_tables import (
    ANY,
    EDGES,
    INTEGERS,
    PLAIN,
    TABLES,
    examples_of,
    for_each_seed,
    python_values,
    random_examples,
    random_mask,
)

from algolearn import _search
from algolearn.files.snapshots import UNSET
from algolearn.ir.expressions import Variable, subterms
from algolearn.synthesis.evaluation import feature, truth
from algolearn.synthesis.rules.comparisons import Comparisons, separating_atoms
from algolearn.synthesis.terms import bank as bank_module
from algolearn.synthesis.terms.atoms import AtomTable, written_atoms
from algolearn.synthesis.terms.bank import TermBank
from algolearn.synthesis.terms.effort import NORMAL, QUICK, OutOfBudget, Stop, WorkBudget
from algolearn.synthesis.terms.examples import Among, Between
from algolearn.synthesis.terms.leaves import leaves
from algolearn.synthesis.terms.numbers import proposals
from algolearn.synthesis.terms.refinement import Refinement
from algolearn.synthesis.terms.solver import Solver


def bank_of(examples, size, partial=False):
    return TermBank(leaves(examples, (), partial), size, WorkBudget(math.inf), partial).grown()


def is_exact(term, examples):
    """Whether the search promises Python's very values: past 64 bits it is only rough.

    It also takes a whole real for an integer, and a position may lie before a list's start.
    """
    columns = [python_values(part, examples) for part in subterms(term)]
    numbers = [x for column in columns for x in column if type(x) in (int, float)]
    wide = [x for x in numbers if abs(x) >= 2**53]
    if wide and any(type(x) is float for x in numbers):
        return False
    return UNSET not in columns[-1] and all(-(2**63) <= x < 2**63 for x in wide)


def check_terms(rng):
    examples = random_examples(rng, rng.choice([INTEGERS, PLAIN]))
    bank, checked = bank_of(examples, 3000), 0
    for level in bank.levels():
        numbers = bank.native.numbers(level)
        for number in rng.sample(numbers, min(len(numbers), 6)):
            (term,), (near,) = bank.terms([number]), bank.native.values([number])
            if not np.abs(near).max() < 2**64 or not is_small(term, examples):
                continue
            if is_exact(term, examples):
                values = python_values(term, examples)
                assert near.tolist() == pytest.approx(values, rel=1e-15, abs=1e-14), term
                if all(type(x) is int for x in values):
                    assert number in bank.native.matching(bank.target(values), level, 99), term
                    values[-1] += 1
                    assert number not in bank.native.matching(bank.target(values), level, 99), term
                checked += 1
    return checked


def is_small(term, examples):
    """Whether `eval` can be trusted to finish: the guarded evaluator has a value throughout."""
    return examples.truths(term)[1].all()


def check_atoms(rng):
    examples = random_examples(rng, rng.choice([INTEGERS, PLAIN]))
    table = AtomTable.of(bank_of(examples, 300, True), 1500, random_mask(rng, len(examples)))
    rows = np.array([table.native.counts(x) for x in np.eye(len(examples), dtype=bool)], bool)
    checked = 0
    for k in rng.sample(range(len(table.doubts)), min(len(table.doubts), 30)):
        defined = rows[:, k] | rows[:, k ^ 1]
        atom, own = table.atom(k), examples.take(defined)
        if is_small(atom, own) and is_exact(atom, own):
            assert list(map(bool, python_values(atom, own))) == rows[defined, k].tolist(), atom
            checked += 1
    return checked


def check_formulas(rng):
    """A formula of two comparisons is always found, and whatever is found fits."""
    values = [0, 1, 2, 3, math.nan, math.inf] if rng.random() < 0.5 else [*EDGES, 2**62 + 2]
    features = np.array([rng.choices(values, k=4) for _ in range(rng.choice([9, 64, 150]))])
    pairs = [(feature(i), feature(j)) for j in range(4) for i in range(j)]
    tests = [operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge]
    size, wanted = rng.randint(1, 5), None
    for _ in range(size):
        (i, j), test = rng.sample(range(4), 2), rng.choice(tests)
        holds = np.array([test(row[i], row[j]) for row in features.tolist()])
        wanted = (
            holds if wanted is None else rng.choice([operator.and_, operator.or_])(wanted, holds)
        )
    comparisons = Comparisons(pairs, features)
    found = [x for k in range(1, size + 1) for x in comparisons.formulas(wanted, ~wanted, k)]
    assert found or size > 2 or wanted.all() or not wanted.any()
    for formula in found[:20]:
        assert (truth(formula, features) == wanted).all(), formula
    return len(found[:20])


def check_hard_values(rng):
    """Every search ends on any values. Its formulas fit by the table's own rows."""
    examples = random_examples(rng, ANY)
    rows, wanted = len(examples), random_mask(rng, len(examples))
    draw = rng.choice([*ANY, lambda x: Between(high=x.random()), lambda x: Among([1, "a", 2**70])])
    target = rng.choice([[draw(rng) for _ in range(rows)], examples.values(Variable("a"))])
    bank = bank_of(examples, rng.choice([0, 40, 1500]), rng.random() < 0.3)
    for terms in proposals(bank, target, rng.choice([QUICK, NORMAL])):
        assert all(examples.offers(term) for term in terms)
    bank.terms(bank.native.closest(bank.target(target), 3))
    written_atoms(bank, _search.separating(bank.native, wanted, 5000, 5))
    starts = sorted([0, rows, *rng.choices(range(rows), k=2)])
    _search.reducing(bank.native, starts, [1, 0, 2], "add", "square", 3)
    table = AtomTable.of(bank, rng.choice([0, 30, 2000]), wanted, rng.choice([3, math.inf]))
    table.native.counting(starts, [1, 0, 1], True, 3)
    holds = np.array([table.native.counts(x) for x in np.eye(rows, dtype=bool)], bool)
    found = table.native.formulas(wanted, ~wanted, rng.randint(1, 6), rng.randint(0, 3))
    for formula in [*found[:3], *table.native.chains(wanted)]:
        assert [follows(formula, row) for row in holds] == wanted.tolist()
        table.written(formula)
    if pair := table.native.exclusive(wanted):
        assert ((holds[:, pair[0]] != holds[:, pair[1]]) == wanted).all()
    return 1


def follows(formula, holds):
    """The formula's value on a row, or None if it comes to an atom that has none."""
    for atoms, conjunction in formula:
        for k in atoms:
            if not (holds[k] or holds[k ^ 1]):
                return None
            if (value := bool(holds[k])) == conjunction:
                break
        if value != conjunction:
            break
    return value


def check_separating(rng):
    draw = rng.choice(INTEGERS[:4] + INTEGERS[6:7])
    features = np.array([[draw(rng) for _ in range(3)] for _ in range(rng.choice([12, 40, 70]))])
    wanted = np.array([a - b < c for a, b, c in features.tolist()])
    if rng.random() < 0.3:
        wanted = np.array([(a - b) % 3 == 0 for a, b, _ in features.tolist()])
    found = [x for size in (1, 2) for x in separating_atoms(features, range(3), wanted, size)]
    assert found
    exact = [x for x in found if "*" not in str(x) or features.max() < 2**20]
    assert all((truth(atom, features) == wanted).all() for atom in exact), found
    return len(exact)


CHECKS = [check_terms, check_atoms, check_formulas, check_hard_values, check_separating]


@pytest.mark.parametrize("check", CHECKS)
def test_against_python(check):
    assert sum(for_each_seed(check)) >= TABLES


@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "divide", "modulo"])
def test_integers_at_their_edges(name):
    function = getattr(operator, {"divide": "floordiv"}.get(name, name[:3]))
    pairs = list(product(EDGES, EDGES))
    results, valid = _search.on_integers(name, *np.array(pairs).T)
    for pair, result, has_value in zip(pairs, results.tolist(), valid, strict=True):
        expected = None
        with suppress(ZeroDivisionError):
            expected = function(*pair)
        fits = expected is not None and -(2**63) <= expected < 2**63
        assert (result if has_value else None) == (expected if fits else None)


def table(seed, rows, **draws):
    rng = random.Random(seed)
    return examples_of({name: [draw(rng) for _ in range(rows)] for name, draw in draws.items()})


def between(low, high):
    return lambda rng: rng.randint(low, high)


def ten(rng):
    return rng.choices(range(100), k=10)


SMALL = {"x": between(1, 99), "y": between(1, 99), "i": between(1, 8), "a": ten, "b": ten}
WIDE = {"x": between(2**61, 2**61 + 99), "y": between(2**61, 2**61 + 99), "i": between(1, 9)}
UNSIGNED = {"x": between(2**64 - 99, 2**64 - 1), "y": between(2**64 - 99, 2**64 - 1)}
DIGITS = {"x": lambda rng: rng.randrange(10 ** rng.randint(1, 9))}
PLANTED = [
    (SMALL, "a[i - 1] + b[i + 1] * x"),
    (SMALL, "max(a[i - 1], b[i] + x, y)"),
    (SMALL, "min(7 * x + 13, 400)"),
    (SMALL, "(x * y + a[0]) % i"),
    (SMALL, "x * a[i] - y * b[i]"),
    ({"a": ten, "b": ten}, "sum(p * q for p, q in zip(a, b))"),
    (SMALL, "x < y and a[i] >= b[i - 1] or i == 3"),
    (WIDE, "x + y - i"),
    (WIDE, "x % i"),
    (WIDE, "x ^ y"),
    (WIDE, "x > 2**61 + 40"),
    (UNSIGNED, "x - y"),
    (UNSIGNED, "max(x, y) - 1"),
    (UNSIGNED, "x <= y"),
    (DIGITS, "len(str(x))"),
    (DIGITS, "int(str(x)[0])"),
]


def solved(examples, text):
    wanted = [eval(text, {x: examples.column(x)[k] for x in examples.costs}) for k in range(600)]
    return Solver(NORMAL, WorkBudget(math.inf)).term(examples, wanted)


@pytest.mark.parametrize(("draws", "text"), PLANTED, ids=[text for _, text in PLANTED])
def test_a_planted_term_comes_back(draws, text):
    found, fresh = solved(table(0, 600, **draws), text), table(1, 200, **draws)
    assert found is not None
    rows = [{x: fresh.column(x)[k] for x in draws} for k in range(200)]
    assert fresh.values(found) == [eval(text, row) for row in rows], found


def test_threads_change_nothing(monkeypatch):
    examples = table(0, 40, **SMALL)
    wanted = [x % (y + i) for x, y, i in zip(*map(examples.column, "xyi"), strict=True)]
    found = []
    for threads in (1, 4):
        monkeypatch.setattr(bank_module, "thread_count", lambda _, threads=threads: threads)
        bank = bank_of(examples, 50_000)
        terms = bank.terms(bank.native.with_one_more_operation(bank.target(wanted), 5_000_000))
        atoms = _search.separating(bank.native, np.array(wanted) < 20, 20_000_000, 50)
        found.append((terms, written_atoms(bank, atoms)))
    assert found[0] == found[1] and found[0][0]


def test_a_search_says_why_it_stopped():
    values = np.arange(1000)

    def stop(rounds, propose):
        refinement = Refinement(np.array([0]), 1, rounds)
        refinement.first(propose, lambda bound: np.flatnonzero(values > bound)[:1])
        return refinement.stop

    assert stop(2000, lambda rows: values[rows].max()) is Stop.FOUND
    assert stop(5, lambda rows: values[rows].max()) is Stop.OUT_OF_BUDGET
    assert stop(5, lambda rows: None) is Stop.NONE_EXISTS


def test_the_budget_stops_the_native_search():
    whole = WorkBudget(math.inf)
    with pytest.raises(OutOfBudget):
        TermBank(leaves(table(0, 40, **SMALL), ()), 10**6, WorkBudget(3e6, whole)).grown()
    assert whole.cut_short and not whole.is_spent


def test_arguments_that_do_not_fit_are_refused():
    bank = bank_of(table(0, 5, **SMALL), 100)
    for call in (
        lambda: bank.native.tree(10**6),
        lambda: bank.native.numbers(0),
        lambda: bank.native.values([-1]),
        lambda: bank.native.sums(bank.target([1, 2])),
        lambda: bank.target([Among([])]),
        lambda: AtomTable.of(bank, 100, np.ones(6, bool)),
        lambda: _search.reducing(bank.native, [0, 9], [1], "add", "leaf", 1),
    ):
        with pytest.raises(ValueError, match="do not fit"):
            call()
