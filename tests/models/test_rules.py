"""The rule learner, on tables whose true rule is known."""

import numpy as np
import pandas
import pytest

import algolearn as al


def table(truth, rows=3000, low=-20, high=20, seed=0):
    values = np.random.default_rng(seed).integers(low, high, (rows, 5))
    names = list("abcde")
    successors = [
        str(eval(truth, {}, dict(zip(names, row, strict=True)))) for row in values.tolist()
    ]
    return al.Traces(values, ["test"] * rows, successors, feature_names=names)


def comparisons(text):
    return sum(text.count(f" {relation} ") for relation in ("<", "<=", "==", "!=", ">", ">="))


@pytest.mark.parametrize(
    "truth",
    [
        "a < b",
        "c == 1",
        "a >= 7",
        "a > 0 and b != c",
        "not (a == b or c <= d)",
        "a > 7 or b < -3",
        "a < b and (c == d or b <= e)",
        "(a < b and c < d) or (a > 0 and e < c)",
        "(a < b or c < d) and (a > 0 or e < c)",
        "a < b and b < c and c < d and e > 0 and e < d",
        "'less' if a < b else 'same' if a == b else 'more'",
        "'one' if a < b and c > 0 else 'two' if d < e else 'three'",
        "a % 2 == 0",
        "a * a <= b",
        "a + b < c - d",
        "(a + 1) * (a + 1) <= b",
        "a % 3 == 0 and b < c",
    ],
)
def test_the_true_rule_is_found_and_none_longer(truth):
    model = al.fit(table(truth, 8000), "rules")
    assert al.evaluate(model, table(truth, low=-90, high=90, seed=1)).accuracy == 1
    assert comparisons(" ".join(model.conditions("test").values())) <= comparisons(truth)
    assert model.inexact == []


def test_printed_rules_are_python_in_the_features_names():
    truth = "a < b and (c == d or b <= e)"
    (label, condition), (other, _) = al.fit(table(truth), "rules").conditions("test").items()
    printed = table(f"{label!r} if {condition} else {other!r}", seed=1)
    assert np.array_equal(printed.successor, table(truth, seed=1).successor)


def flipped(traces, rows):
    labels, classes = np.unique(traces.successor, return_inverse=True)
    classes[rows] = (classes[rows] + 1) % len(labels)
    return al.Traces(traces.features, traces.state, labels[classes], None, None, "abcde")


@pytest.mark.parametrize("wrong", [1, 30, 150])
@pytest.mark.parametrize(
    "truth",
    [
        "a < b",
        "a == 7",
        "a > 7 or b < -3",
        "a < b and (c == d or b <= e)",
        "a < b or c == d",
        "'one' if a < b and c > 0 else 'two' if d < e else 'three'",
        "a % 3 == 0 and b < c",
    ],
)
def test_wrong_rows_leave_the_rule_as_it_is_and_are_named(truth, wrong):
    rows = np.sort(np.random.default_rng(2).choice(3000, wrong, replace=False))
    model = al.fit(flipped(table(truth), rows), "rules")
    assert al.evaluate(model, table(truth, low=-90, high=90, seed=1)).accuracy == 1
    assert [name.row for name in model.wrong_rows["test"]] == rows.tolist()
    assert f"goes against {wrong} row(s): row {rows[0]}" in str(model)
    assert model.inexact == ["test"]


def test_a_comparison_of_sums_is_found_amid_noise():
    model = al.fit(flipped(table("a + b < c - d"), np.arange(30)), "rules")
    assert al.evaluate(model, table("a + b < c - d", low=-90, high=90, seed=1)).accuracy == 1


def test_a_clause_needs_several_runs_and_not_just_many_rows():
    values = np.random.default_rng(0).integers(1, 99, (2000, 3))
    values[:20, 2] = 0
    successors = (values[:, 0] < values[:, 1]) | (values[:, 2] == 0)
    one, several = (
        al.fit(al.Traces(values, [0] * 2000, successors, run=runs), "rules").conditions(0)[0]
        for runs in (np.arange(2000) // 20, np.arange(2000) % 100)
    )
    assert (comparisons(one), comparisons(several)) == (1, 2)


def test_every_row_of_a_compiled_program_is_believed(define):
    program = define("def f(a, b):\n    if a < b or a == 0:\n        return 1\n    return 2")
    inputs = [(0, -1), *np.random.default_rng(0).integers(1, 99, (500, 2)).tolist()]
    traces = al.sample_runs(program, {"all": inputs}, len(inputs), seed=0)
    assert al.evaluate(al.fit(traces, "rules"), traces).accuracy == 1


def test_a_boundary_that_no_formula_gives_is_a_tree_and_blames_no_row():
    values = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    model = al.fit(al.Traces(values, [0] * 2000, np.hypot(*values.T) < 0.8), "rules")
    assert "no short formula fits" in str(model)
    assert (model.inexact, model.wrong_rows) == ([0], {})


def test_runs_that_stop_where_the_rule_goes_on_are_named_and_no_errors():
    rows = [(run, 2 * n) for run in range(40) for n in range(run + 9, 3 * (run % 8 == 0) - 1, -1)]
    frame = pandas.DataFrame(rows, columns=["run", "n"]).assign(state="loop")
    frame["successor"] = np.where(frame["run"] == frame["run"].shift(-1), "loop", "(end)")
    model = al.fit(al.Traces.from_pandas(frame), "rules")
    assert [row.run for row in model.cut_rows["loop"]] == [0, 8, 16, 24, 32]
    assert (model.inexact, model.rules[0].conflicts) == ([], 0)


def test_conflicts_and_rivals_are_reported():
    rows = [[1, 2, 2], [1, 2, 2], [1, 2, 2], [5, 3, 3], [4, 6, 6], [2, 2, 2]]
    model = al.fit(al.Traces(rows, [7] * 6, [8, 8, 9, 9, 8, 9], None, None, "xyz"), "rules")
    assert "if x < y: go to 8" in str(model)
    assert "conflicts: 1 rows" in str(model)
    assert "fits as well: x < z" in str(model)
    assert model.inexact == [7]


def test_branches_never_seen_are_reported():
    program = al.programs.insertion_sort
    model = al.fit(al.trace(program, [1, 2, 3]), "rules")
    inner = program.graph.branching_states[1]
    shift = program.graph.nodes[inner].successors[0]
    assert model.unseen_branches == [(inner, shift)]
    assert f"never seen: the branch to {shift}" in str(model)


@pytest.mark.parametrize("extra", [[], [0.25]])
def test_large_integers_and_reals_compare_exactly(extra):
    steps = np.random.default_rng(0).integers(0, 4, (200, 2)).tolist()
    rows = [[2**62 + x, 2**62 + y, *extra] for x, y in steps]
    traces = al.Traces(rows, [0] * 200, [int(x <= y) for x, y in steps])
    assert np.array_equal(al.fit(traces, "rules").predict(traces), traces.successor)


def test_a_threshold_on_a_real_feature():
    values = np.random.default_rng(0).uniform(0, 9, (4000, 2))
    traces = al.Traces(values, [0] * 4000, (values[:, 1] > 2.5).astype(int))
    model = al.fit(traces[:3000], "rules")
    assert model.inexact == []
    assert al.evaluate(model, traces[3000:]).accuracy > 0.995


def test_a_wide_table():
    values = np.random.default_rng(0).integers(-99, 99, (1500, 500))
    model = al.fit(al.Traces(values, [0] * 1500, values[:, 123] >= values[:, 456]), "rules")
    assert model.conditions(0) == {0: "x123 < x456", 1: "else"}


def test_saved_rules_come_back_whole(tmp_path):
    model = al.fit(flipped(table("a % 3 == 0 and b < c", 500), [7]), "rules")
    model.save(tmp_path / "m")
    assert al.load_model(tmp_path / "m").rules == model.rules
    assert al.load_model(tmp_path / "m").wrong_rows == {"test": [(None, None, 7)]}


@pytest.mark.parametrize(
    ("name", "least", "inexact"),
    [
        ("insertion_sort", 1, []),
        ("quick_sort", 1, []),
        ("heap_sort", 0.97, [153]),
        ("top_down_merge_sort", 0.97, [267, 294]),
    ],
)
def test_rules_on_the_reference_traces(shared, name, least, inexact):
    folder = shared / "reference-traces" / name
    model = al.fit(al.read_traces(folder / "train"), "rules")
    assert al.evaluate(model, al.read_traces(folder / "test")).worst_domain >= least
    assert model.inexact == inexact


def test_a_derived_term_means_what_python_makes_of_it():
    rows = np.random.default_rng(0).integers([0, 0], [30, 900], (2000, 2))
    labels = np.where(rows[:, 0] ** 2 > rows[:, 1], "above", "not")
    model = al.fit(al.Traces(rows, ["s"] * 2000, labels, feature_names="rn"), "rules")
    assert "r * r" in str(model)
    for r, expected in ((20.5, "above"), (2.1, "not"), (2**32, "above")):
        assert model.predict(al.Traces([[r, 5]], ["s"], ["?"], feature_names="rn")) == [expected]


def test_balanced_rules_count_the_rows_as_given():
    traces = al.Traces([[0]] * 10 + [[1]] * 10, ["s"] * 20, [0] * 9 + [1] + [0] * 8 + [1] * 2)
    model = al.fit(traces, "rules", balanced=True)
    assert model.rules[0].conflicts == 3
    assert model.rules[0].errors == (model.predict(traces) != traces.successor).sum()
