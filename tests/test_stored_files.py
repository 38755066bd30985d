"""Files of every released format open whole. Never regenerate a fixture: add one."""

from pathlib import Path

import pytest

import algolearn as al
from algolearn.traces.sources import open_program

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
