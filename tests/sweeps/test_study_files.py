"""Study files: read the same however they were saved, and refused before any work if wrong."""

import math

import pytest
from sweep_cases import STUDY, TINY, write_study

import algolearn as al
from algolearn.sweeps.spaces import PRESET_SPACES, grid
from algolearn.sweeps.study import make_study, read_study

SAVED = {
    "byte-order mark": f"\ufeff{STUDY}",
    "crlf": STUDY.replace("\n", "\r\n"),
    "title and blank lines": "# My study\n" + STUDY.replace("\n", " \n\n\t"),
    "letter case": STUDY.replace("repeats", "Repeats")
    .replace("[training]", "[TRAINING]")
    .replace("[methods.erm", "[Methods.erm")
    .replace("standardized", "Standardized"),
    "spaces and hyphens": STUDY.replace("round_size", '" round size"').replace("d_e", "d-e"),
    "integers as reals": STUDY.replace("96", "96.0").replace("= 12", "= 1.2e1"),
    "one value as a list": STUDY.replace("= 96", "= [96]").replace("= 16", "= [16, 16]"),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_study_is_the_same_however_it_was_saved(tmp_path, how):
    path = tmp_path / "s.toml"
    path.write_text(STUDY)
    clean = read_study(path)
    assert SAVED[how] != STUDY
    path.write_bytes(SAVED[how].encode())
    assert repr(read_study(path)) == repr(clean)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("repeats", "repeets", "unknown key 'repeets'; did you mean repeats"),
        ("repeats = 2", "repeats = 2.5", "repeats must be a whole number, not 2.5"),
        ("repeats = 2", "repeats = true", "repeats must be a whole number"),
        ("repeats = 2", "repeats = 0", "repeats must be a whole number from 1"),
        ("repeats = 2", "repeats = 2\nRepeats = 3", "repeats is given twice"),
        ("repeats = 2", "repeats =", r"not valid TOML.*line 4, column 10"),
        ("repeats = 2", "repeats = 10_000_000", "limit of 1,000,000"),
        ("rows = 96", "rows = []", "rows is an empty list"),
        ("rows = 96", "rows = 90_000_000", "limit"),
        ("rows = 96", 'selection = "test"', "unknown selection 'test'"),
        ("standardized", "standard", "did you mean standardized"),
        ("methods.erm", "methods.emr", "methods.emr: unknown method 'emr'; did you mean erm"),
        ("meta_weight", "meta_lr", "methods.mldg: unknown key 'meta_lr'"),
        ("[0.5, 1]", "[0.5, -1]", "methods.mldg: meta_weight must be a number of at least 0"),
        ("[0.5, 1]", '[0.5, "one"]', "meta_weight must be a number, not 'one'"),
        ("[0.5, 1]", "nan", "meta_weight must be a number"),
        ("width = 16", "width = 0", "training: width must be a whole number from 1"),
        ("width = 16", "layers = 1_000_000_000", "layers"),
        ("width = 16", 'schedule = "linear"', "schedule must be one of"),
        ("min = 0.001", "min = 1", "lr: a range needs 0 < min < max"),
        ("min = 0.001, ", "", "a range needs min"),
        ("[methods.erm]", '[methods.erm]\nspace = "theses"', "did you mean thesis"),
        ("[methods.erm]", "[methods.rules]\nlr = 1", "methods.rules: unknown key 'lr'"),
        ("euclid.py:gcd", "euclid.py:lcm", "sources.gcd: .* has no function lcm"),
        ("sorts.traces", "quik_sort", "did you mean quick_sort"),
        ('["wide"]', '["wider"]', "unknown domain 'wider'; did you mean wide"),
        ('["wide"]', '["wide", "low", "high"]', "no domain to train on"),
        ('unseen = ["wide"]', 'domains = "values"', "traces have their own domains"),
        ('py:gcd"', 'py:gcd"\ndomains = "values"', "a Domain gives one list"),
        ('py:gcd"', 'py:gcd"\ndomains = [[0, 1]]', "a domain is a table"),
        ('py:gcd"', 'py:gcd"\ntest = "sorts.traces"', "are for stored traces"),
    ],
)
def test_a_mistake_is_refused_before_any_work(tmp_path, old, new, message):
    study = write_study(tmp_path)
    assert old in STUDY
    study.write_text(STUDY.replace(old, new, 1))
    with pytest.raises(al.AlgolearnError, match=message):
        al.sweep(study, tmp_path / "out/results.sqlite")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "cannot read"), (b"", "has no sources"), (STUDY.encode("utf-16"), "not UTF-8")],
    ids=["missing", "empty", "utf-16"],
)
def test_a_file_that_is_no_study_gets_one_line(shell, tmp_path, content, message):
    if content is not None:
        (tmp_path / "s.toml").write_bytes(content)
    code, printed = shell("sweep", "s.toml")
    assert code and message in printed and "s.toml" in printed and printed.count("\n") == 1


def test_leaving_one_out_needs_two_domains(tmp_path):
    study = TINY | {"sources": {"quick_sort": {"domains": {"mean": 1}}}}
    with pytest.raises(al.InputError, match="needs two training domains"):
        al.sweep(study | {"selection": "leave-one-domain-out"}, tmp_path / "r.sqlite")


def test_a_method_overrides_training_which_overrides_the_preset():
    methods = {"wide": {"method": "ERM", "space": "thesis", "width": 2048}}
    arm = make_study(TINY | {"methods": methods}).methods["wide"]
    assert arm.method == "erm"
    assert (arm.space["width"], arm.space["steps"], arm.space["patience"]) == ([2048], [6], [50])


def test_every_preset_is_a_valid_space():
    for preset, spaces in PRESET_SPACES.items():
        study = make_study(TINY | {"methods": {name: {"space": preset} for name in spaces}})
        assert all(study.candidates_of(name) == 20 or preset == "thesis" for name in spaces)
    sizes = {
        name: math.prod(len(v) for v in space.values() if isinstance(v, list))
        for name, space in PRESET_SPACES["thesis"].items()
    }
    # Widths, depths, an activation for each layer, and the rates that section 8.2.2 lists.
    networks = 4 * 3 * 2**3
    assert [sizes[name] / networks for name in ("erm", "mldg", "fish")] == [3, 12, 16]


def dibe_with(configuration):
    arm = make_study(TINY | {"methods": ["dibe"]}).methods["dibe"]
    return arm.arguments(configuration)[:2]


def test_activations_and_the_decoder_reach_the_network():
    configuration = {"activation": "relu_sigmoid", "decoder_width": 32, "decoder_layers": 2}
    method, options = dibe_with(configuration | {"clusterer": "dbscan"})
    assert options == {"activation": ["relu", "sigmoid"], "decoder": [32, 32]}
    assert method.clusterer == "dbscan"


def test_options_reach_the_method_and_the_network():
    configuration = {"width": 256, "layers": 2, "bottleneck": 3, "inner_lr": 0.2, "binary": False}
    method, options = dibe_with(configuration)
    assert (method.binary, method.pretraining.inner_lr) == (False, 0.2)
    assert options == {"hidden": [256, 129], "bottleneck": 3}  # Table 8.3.
    assert al.methods.CORAL.option_types() == {"penalty_weight": float, "layer": object}
    assert grid({}, 1) == [{}]


@pytest.mark.parametrize(
    ("source", "methods", "message"),
    [
        ({"unseen": [{"mean": 0, "std": 100}]}, ["erm"], "both a training domain and an unseen"),
        ({"domains": [{"mean": 0}]}, ["fish"], "fish needs at least 2 training domains"),
        ({}, {"ggd": {"batch_size": 1}}, "ggd's batch_size"),
    ],
)
def test_a_study_that_cannot_do_what_it_says_is_refused(tmp_path, source, methods, message):
    with pytest.raises(al.InputError, match=message):
        al.sweep({"sources": {"insertion_sort": source}, "methods": methods}, tmp_path / "r")
    assert not (tmp_path / "r").exists()
