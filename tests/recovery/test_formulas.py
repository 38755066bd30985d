"""The solver for formulas in pieces, against the plain functions that made its rows."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog

from algolearn.ir.expressions import Constant, Variable
from algolearn.synthesis.pieces import (
    Failure,
    Formula,
    Reason,
    column_of,
    find_formula,
    find_pieces,
)
from algolearn.synthesis.pieces.bands import Conflict, Polytope
from algolearn.synthesis.pieces.constants import roundest, simplest
from algolearn.synthesis.pieces.guards import thin_parts
from algolearn.synthesis.pieces.table import Table
from algolearn.synthesis.terms.building import op


def draw(domain, count, seed):
    rng = random.Random(seed)
    return [{name: rng.choice(values) for name, values in domain.items()} for _ in range(count)]


def table(function, rows):
    columns = [column_of(Variable(name), [row[name] for row in rows]) for name in rows[0]]
    wanted = [function(**row) for row in rows]
    logged = [round(x, 2) if isinstance(x, float) else x for x in wanted]
    return columns, column_of(Variable("y"), logged, rounded=True)


def solved(function, domain, count=1000, work=1, seed=0):
    return find_formula(*table(function, draw(domain, count, seed)), work=work)


def as_function(found, domain):
    """None stands for a refusal."""
    refuses = " or ".join(f"({guard.test})" for guard in found.guards) or "False"
    return eval(
        f"lambda {', '.join(domain)}: None if {refuses} else ({found.term})",
        vars(math) | {"math": math},
    )


def test_no_mix_of_weights_is_spent_on_one_stray_row():
    def pay(hours, rate):
        return hours * rate + max(hours - 40, 0) * rate / 2 + 25 if rate else 218172.6

    domain = {"hours": [x / 2 for x in range(16, 111)], "rate": range(15, 31)}
    rows = [*draw(domain, 150, 0), {"hours": 0, "rate": 0}]
    stair = op("math.floor", op("multiply", Constant(2.05), Variable("#0")))
    line = op("add", op("add", Variable("#0"), stair), Constant(1))
    for stray, thin in ((rows[-1:], 1), ([], 0)):
        overtime = [x for x in rows if x["hours"] > 40]
        assert thin_parts(Table(*table(pay, overtime + stray), None), line) == thin


def check(found, function, domain):
    assert isinstance(found, Formula), found.message
    answer, rows = as_function(found, domain), draw(domain, 4000, seed=99)
    answered = [(got, function(**row)) for row in rows if (got := answer(**row)) is not None]
    assert len(answered) > 0.95 * len(rows)
    for got, wanted in answered:
        assert got == (pytest.approx(wanted, abs=0.0051) if isinstance(wanted, float) else wanted)


def hundredths(low, high):
    return [x / 100 for x in range(100 * low, 100 * high)]


WRITTEN = {
    "max(0, (x - 12570) // 5)": {"x": range(50_000)},
    "(119 * x + 50) // 100": {"x": range(90_000)},
    "min(x // 50 + 30, 900)": {"x": range(60_000)},
    "1.8 * x + 32": {"x": hundredths(-30, 120)},
    "max(0.0, min(2.5 * (x - y) + 40, 100.0))": dict.fromkeys("xy", hundredths(20, 80)),
    "x * y + max(0, (x - 437) * y // 2)": {"x": range(800), "y": range(900, 4000)},
    "3 * abs(x - y) + 7": dict.fromkeys("xy", range(500)),
    "min(100 * 2 ** x, 5000)": {"x": range(9)},
    "int((y - x) / 8) + x": dict.fromkeys("xy", range(-2048, 2048)),
    "round(0.15 * x)": {"x": range(10_000)},
    "math.floor(1.15 * x)": {"x": range(10_000)},
    "5000 * x // 1023": {"x": range(1024)},
    "x / y ** 2": {"x": hundredths(40, 120), "y": hundredths(1, 3)},
    "(x * {'a': 7, 'b': 19, 'c': 25}[y] + 50) // 100": {"x": range(90_000), "y": "abc"},
    "1 if x < y - 0.5 else z if x <= y + 0.5 else 0": {
        "x": [x / 10 for x in range(180, 220)],
        "y": (19.5, 20.0, 21.0),
        "z": (0, 1),
    },
}


@pytest.mark.parametrize("source", WRITTEN)
def test_a_formula_comes_back_as_a_person_writes_it(source):
    domain = WRITTEN[source]
    function = eval(f"lambda {', '.join(domain)}: {source}")
    found = solved(function, domain)
    check(found, function, domain)
    assert str(found.term) == source


SYSTEMS = {
    "a staircase, a rate and a waiver": (
        lambda g, zone, cart: (
            0
            if zone == 1 and cart >= 7500
            else 495 + 120 * max(0, math.ceil((g - 1000) / 500)) + 300 * (zone - 1)
        ),
        {"g": range(50, 8000), "zone": (1, 2, 3), "cart": range(15_000)},
    ),
    "a median": (lambda a, b, c: sorted([a, b, c])[1], dict.fromkeys("abc", range(500))),
    "two regions": (
        lambda a, b, c, d: (a > 50 and b > 30) or (c > 70 and d < 20),
        dict.fromkeys("abcd", range(100)),
    ),
    "labels among numbers": (lambda x: "n/a" if x < 40 else 3 * x + 1, {"x": range(300)}),
    "two staircases": (
        lambda a, b: 300 + 20 * math.ceil(a / 200) + 30 * (b // 60),
        {"a": range(9000), "b": range(900)},
    ),
    "a sum of parts": (
        lambda age, region, claims: (
            (920 if age < 25 else 540 if age < 40 else 470)
            + {"n": 0, "s": 35, "c": 180}[region]
            + 125 * claims
        ),
        {"age": range(18, 85), "region": "nsc", "claims": range(5)},
    ),
    "a score": (
        lambda x, y, z: "yes" if 13 * x + 7 * y - 11 * z > 900 else "no",
        dict.fromkeys("xyz", range(200)),
    ),
    "a decay": (lambda t: 20 + 75 * math.exp(-t / 120), {"t": range(600)}),
    "steps of an odd width": (lambda g: 200 + 75 * math.ceil(g / 454), {"g": range(1, 10_000)}),
}


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_formula_is_right_on_fresh_rows(name):
    function, domain = SYSTEMS[name]
    check(solved(function, domain, work=5), function, domain)


@pytest.mark.parametrize("seed", range(4))
def test_guards_cover_every_threshold_and_phase_that_the_rows_allow(seed):
    rng = random.Random(seed)
    limit, phase = rng.randrange(2000, 4000), rng.randrange(700)

    def fee(x):
        return 50 if x < limit else 90 * ((x + phase) // 700)

    answer = as_function(solved(fee, {"x": range(20_000)}, count=400, seed=seed), "x")
    answers = [answer(x) for x in range(20_000)]
    assert all(got in (None, fee(x)) for x, got in enumerate(answers))
    assert 0 < answers.count(None) < 1000


def test_no_guard_where_pieces_meet_or_the_grid_leaves_no_value():
    assert not solved(lambda x: 10 * min(x, 437) + 15 * max(0, x - 437), {"x": range(9000)}).guards
    assert not solved(lambda x: 5 if x < 12 else 9, {"x": range(30)}).guards


def test_an_input_within_two_margins_is_refused():
    values = [x for x in range(1000) if not 718 < x < 750]
    found = solved(lambda a, b: a >= 750 and b >= 750, dict.fromkeys("ab", values))
    assert as_function(found, "ab")(735, 735) is None
    assert as_function(found, "ab")(735, 100) is False


def test_a_tie_that_no_row_shows_going_down_is_refused():
    values = [x for x in range(20_000) if x % 800 != 600]
    values += [200] * 40
    found = solved(lambda x: round(x * 175 / 10_000), {"x": values}, count=3000)
    answer = as_function(found, "x")
    assert all(answer(x) in (None, round(x * 175 / 10_000)) for x in range(20_000))


def test_an_unseen_category_is_refused():
    domain = {"plan": ("basic", "plus"), "x": range(400)}
    found = solved(lambda plan, x: 2500 if plan == "plus" else 1000 + 9 * x, domain)
    assert as_function(found, domain)("gold", 10) is None


def test_two_cases_that_never_met_are_refused_together():
    domain = dict.fromkeys("xy", range(100))
    rows = [row for row in draw(domain, 1000, 0) if row["x"] < 90 or row["y"] < 90]
    found = find_formula(*table(lambda x, y: 7 if x >= 90 else 3 if y >= 90 else 0, rows))
    assert [as_function(found, domain)(*x) for x in ((95, 5), (5, 95), (95, 95))] == [7, 3, None]


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x, y, rng: 2 * x + rng.gauss(0, 1), Reason.NOISE),
        (lambda x, y, rng: rng.randrange(1000), Reason.MISSING_INPUT),
        (lambda x, y, rng: rng.choice((x + 1, 0, y - x)), Reason.NO_CONDITION),
        (lambda x, y, rng: 7 if x == 250 else x + y, Reason.FEW_ROWS),
    ],
)
def test_a_failure_says_what_it_looks_like(function, reason):
    rng = random.Random(0)
    rows = [{"x": x, "y": rng.randrange(5000)} for x in range(500)]
    found = find_formula(*table(lambda x, y: function(x, y, rng), rows))
    assert found.reason is reason
    assert reason is not Reason.NOISE or str(found.closest) == "2 * x"


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: int(100 * math.atan(x / 30)),
        lambda x, y: 3 * math.tanh((x - 90) / 40),
        lambda x, y: (x - 40) ** 2 + (y - 30) ** 2 < 900,
    ],
)
def test_lines_that_only_trace_a_curve_are_no_formula(function):
    assert isinstance(solved(function, dict.fromkeys("xy", hundredths(0, 200))), Failure)


def test_pieces_are_found_without_their_condition():
    rows = draw({"x": range(900), "y": range(99), "mode": (0, 1)}, 600, 0)
    columns, target = table(lambda x, y, mode: x + 1 if mode else y - x, rows)
    pieces = find_pieces(columns[:2], target)
    assert sorted(map(str, pieces.terms)) == ["x + 1", "y - x"]
    assert pieces.fits.any(axis=0).all()


def test_odd_columns_end_in_a_formula_or_a_failure():
    rng = random.Random(0)
    odd = [math.inf, math.nan, None, 2**70, 0, 1.5, "a"]
    for count in (1, 3, 40):
        values = [
            [rng.choice(odd) for _ in range(count)],
            [rng.getrandbits(45) for _ in range(count)],
        ]
        columns = [column_of(Variable(f"v{k}"), x) for k, x in enumerate(values)]
        assert isinstance(find_formula(columns, columns[0]), Formula | Failure)
    assert str(find_formula(columns, columns[1]).term) == "v1"


def test_the_simplest_number_in_an_interval():
    assert roundest(398.2, 403) == 400
    assert roundest(-0.0727, -0.0723) == Fraction(-725, 10_000)
    assert simplest(0.55554, 0.55557) == Fraction(5, 9)
    assert simplest(4.887585, 4.887586) == Fraction(5000, 1023)


def test_the_corners_of_a_band_are_those_of_a_linear_program():
    rng = np.random.default_rng(0)
    features = np.column_stack([rng.uniform(0, 900, (200, 2)), np.ones(200)])
    wanted = np.rint(features @ [0.37, -1.2, 5])
    polytope = Polytope(features, wanted, np.full(200, 0.5))
    limits = np.concatenate([wanted + 0.5, 0.5 - wanted])
    for aim in rng.normal(size=(5, 3)):
        best = linprog(-aim, np.vstack([features, -features]), limits, bounds=(None, None))
        assert aim @ polytope.corner(aim) == pytest.approx(-best.fun, abs=1e-6)
    wanted[7] += 3
    with pytest.raises(Conflict) as conflict:
        Polytope(features, wanted, np.full(200, 0.5)).interval(0)
    assert 7 in conflict.value.rows


def test_a_slope_does_not_stand_for_a_jump_of_one():
    def fee(kind, w):
        return {"a": 3, "b": 7, "c": 12}[kind] + (17 * w + 50) // 100 + (5 if w > 600 else 0)

    rng = random.Random(1)
    rows = [{"kind": rng.choice("abc"), "w": rng.randrange(1000)} for _ in range(600)]
    answer = as_function(find_formula(*table(fee, rows)), rows[0])
    assert all(answer(x, 2000) == fee(x, 2000) for x in "abc")
