"""Files of every released format open whole. Never regenerate a fixture: add one."""

from pathlib import Path

import pytest

import algolearn as al
from algolearn.learning.sources import open_program

FIXTURES = Path(__file__).with_name("fixtures")
insertion_sort = al.programs.insertion_sort
# A stored model runs only on a graph with its fingerprint, so a change to the compiler or to a
# sort that moves one of these needs a migration.
FINGERPRINTS = {
    "comparison_counting_sort": "70e1778fa2bec082",
    "insertion_sort": "b38a51a992b7e6d8",
    "straight_selection_sort": "ebb0afbe534ca5dd",
    "shell_sort": "2bdcf0151c399810",
    "bubble_sort": "adfdb1ca83345e4b",
    "binary_insertion_sort": "1d7e709937966f99",
    "quick_sort": "983e119f7693e3d9",
    "tree_selection_sort": "c3da1587a4e76f60",
    "iverson_tree_selection_sort": "1b2e7e7728467436",
    "top_down_merge_sort": "306b88b06722fb44",
    "bottom_up_merge_sort": "a748b537f4723dc9",
    "heap_sort": "a7415caeb543c58b",
    "natural_two_way_merge_sort": "e7babbe5025816cd",
}


def test_programs_compile_to_the_graphs_that_stored_models_expect(root):
    assert {name: al.programs.ALL[name].graph.fingerprint for name in FINGERPRINTS} == FINGERPRINTS
    assert open_program(f"{root}/examples/longest_rise.py").graph.fingerprint == "5db07b3cb0b43b85"


def test_traces_of_a_program():
    traces = al.read_traces(FIXTURES / "program_v1.traces")
    first = dict(zip(traces.feature_names, traces.features[0].tolist(), strict=True))
    assert (first["i"], first["key"], first["a[i]"], first["len(a)"]) == (6, -1, 10, 7)
    assert (len(traces), traces.features.sum()) == (30, 3464)
    assert traces.state[:3].tolist() == [7, 7, 14]
    assert traces.successor[:3].tolist() == [8, 8, 27]
    assert (traces.run[:3].tolist(), traces.order[:3].tolist()) == ([0, 20, 40], [21, 18, 4])
    assert traces.domains == ["N(0,5) length N(6,2)", "N(50,5) length N(6,2)"]
    assert traces.flow == al.trace(insertion_sort, []).flow


def test_traces_with_names_reals_and_large_integers():
    assert al.read_traces(FIXTURES / "named_v1.traces").to_pandas().to_dict("list") == {
        "domain": ["a", "b", "a"],
        "run": ["r1", "r2", "r1"],
        "order_in_run": [0, 0, 1],
        "state": ["test", "test", "body"],
        "n": [2**60 + 1, -3, 7],
        "größe": [0.5, 1.25, -2.0],
        "successor": ["body", "done", "test"],
    }


def test_traces_with_names_in_tensors_and_unknown_runs():
    traces = al.read_traces(FIXTURES / "named_v2.traces")
    assert traces.features.tolist() == [[2**60 + 1, 0.5], [-3, 1.25], [7, -2.0], [8, 3.5]]
    assert traces.state.tolist() == ["test", "größe", "test", "test"]
    assert traces.successor.tolist() == ["größe", "done", "done", "größe"]
    assert (traces.domain.tolist(), traces.run.tolist()) == ([*"abaa"], ["r1", "r2", "0", "1"])
    assert traces.run_known.tolist() == [True, True, False, False]


def test_a_model_knows_its_training_rows_by_their_digests():
    model = al.load_model(FIXTURES / "erm_v2.model")
    traces = al.read_traces(FIXTURES / "program_v1.traces")
    # It was fitted on the first 20 rows.
    assert sum(al.evaluate(model, traces[:20]).repeated_by_domain.values()) == 20
    assert sum(al.evaluate(model, traces[20:]).repeated_by_domain.values()) == 0
    assert model.predict(traces[:20]).tolist() == traces.successor[:20].tolist()


@pytest.mark.parametrize("method", ["rules", "erm", "dibe"])
def test_models(method):
    path = FIXTURES / f"{method}_v1.model"
    model = al.load_model(path)
    assert model.method == method
    scores = al.evaluate(model, al.read_traces(FIXTURES / "program_v1.traces"))
    assert (scores.accuracy, scores.repeated_by_domain, scores.new_accuracy) == (1, None, None)
    assert al.run(insertion_sort, [3, 1, 2], model=model) == [1, 2, 3]
    if method == "rules":
        assert "if j > 0 and key < a[j-1]: go to 15" in str(model)
    else:
        assert model.history.curves["validation/accuracy"].steps[-1] == model.history.steps > 0


@pytest.fixture(scope="module")
def spread():
    return open_program(f"{FIXTURES}/programs_v1.py:spread")


@pytest.mark.parametrize("method", ["rules", "erm"])
def test_a_model_of_format_1_runs_its_program_under_other_state_numbers(spread, method):
    model = al.load_model(FIXTURES / f"spread_{method}_v1.model")
    assert model.schema.states != spread.graph.branching_states
    fresh = al.sample_runs(spread, [al.Domain(0, 3, 4, 2)], 50, seed=2)
    # The release that stored the network has it get 13 of these 4,180 decisions wrong too.
    wrong = 13 if method == "erm" else 0
    assert al.evaluate(model, fresh).accuracy == (4180 - wrong) / 4180
    assert (model.predict(fresh) != fresh.successor).sum() == wrong
    inputs = [[3, -2, 1], [0], [1, 1], [-4, 0, 2, 2]]
    assert al.solve(spread, model, inputs).solved == 1
    assert al.run(spread, [3, -2, 1], model=model) == spread([3, -2, 1])


def test_traces_of_format_1_score_a_model_of_today(spread):
    model = al.fit(al.sample(spread, [al.Domain(0, 3, 4, 2)], 3000, 0, balanced=True), "rules")
    assert al.evaluate(model, al.read_traces(FIXTURES / "spread_v1.traces")).accuracy == 1


def test_rules_of_format_1_are_drawn_at_their_branches(spread):
    drawing = al.draw(spread, model=al.load_model(FIXTURES / "spread_rules_v1.model")).dot()
    assert drawing.count("learned") == len(spread.graph.branching_states)


def test_a_model_of_format_1_refuses_a_program_with_another_condition(tmp_path):
    source = (FIXTURES / "programs_v1.py").read_text().replace("a[i] < low", "a[i] <= low")
    (tmp_path / "edited.py").write_text(source)
    model = al.load_model(FIXTURES / "spread_rules_v1.model")
    with pytest.raises(al.InputError, match="another version"):
        al.run(open_program(f"{tmp_path}/edited.py:spread"), [1, 2], model=model)


def test_a_program_shows_stored_models_the_features_that_format_1_did():
    program = open_program(f"{FIXTURES}/bounds_v1.py:bounds")
    model = al.load_model(FIXTURES / "bounds_rules_v1.model")
    stored = al.read_traces(FIXTURES / "bounds_v1.traces")
    stored, fresh = stored[stored.branching], al.trace(program, [3, -4, 9, 0, -7, 15])
    adopted = model.schema.adopt(fresh)
    assert adopted.features.tolist() == stored.features.tolist()
    assert adopted.successor.tolist() == stored.successor.tolist()
    for a in ([], [5], [-2, -9, 4, 30], [1, 1, -1, 7, -8]):
        assert al.run(program, a, model=model) == program(a)


def test_features_of_format_1_keep_their_values_under_other_names():
    program = open_program(f"{FIXTURES}/spellings_v1.py:spelled")
    model = al.load_model(FIXTURES / "spelled_rules_v1.model")
    stored = al.read_traces(FIXTURES / "spelled_v1.traces")
    adopted = model.schema.adopt(al.trace(program, [9, -4, 3, 0, -7, 15]))
    assert adopted.features.tolist() == stored[stored.branching].features.tolist()
    for a in ([7], [6, 1], [-2, -9, 4, 30], [1, 1, -1, 7, -8]):
        assert al.run(program, a, model=model) == program(list(a))


def test_a_missing_feature_is_refused_unless_no_rule_reads_it():
    program = open_program(f"{FIXTURES}/spellings_v1.py:kept")
    with pytest.raises(al.InputError, match=r"needs the feature LIMIT\+0,"):
        al.run(program, 20, model=al.load_model(FIXTURES / "kept_rules_v1.model"))
    # These rules saw only negative numbers, and test nothing.
    assert al.run(program, -5, model=al.load_model(FIXTURES / "kept_small_rules_v1.model")) == 0


def test_traces_of_format_1_that_lack_a_feature_score_no_network_of_today(tmp_path):
    program = open_program(f"{FIXTURES}/spellings_v1.py:spelled")
    al.fit(al.trace(program, [9, -4, 3, 0, -7, 15]), "erm", steps=1).save(tmp_path / "model")
    stored = al.read_traces(FIXTURES / "spelled_v1.traces")
    with pytest.raises(al.InputError, match=r"needs the feature a\[half\(i\)\],"):
        al.evaluate(al.load_model(tmp_path / "model"), stored)


def test_a_model_of_integers_runs_its_program_on_floats():
    model = al.load_model(FIXTURES / "rules_v1.model")
    assert al.run(insertion_sort, [0.5, -1, 0.25], model=model) == [-1, 0.25, 0.5]
