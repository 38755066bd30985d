"""Reports: the figures, the formats, and result files that cannot be read."""

import base64
import csv
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats
from sweep_cases import TINY, TRIALS, write_results

import algolearn as al
from algolearn.reporting.table import Number

FIXTURE = Path(__file__).parents[1] / "fixtures/results_v1.sqlite"
ERM = [(0.9, 0.60), (0.9, 0.62), (0.9, 0.67)]
RIVAL = [(0.9, 0.70), (0.9, 0.73), (0.9, 0.76)]
# ERM's second candidate is the best on the test data, but validation does not choose it.
METHODS = {"erm": [(0.9, ERM), (0.8, [(1, 0.8), (0.7, 1), (1, 0.9)])], "rival": [(0.9, RIVAL)]}
SCRIPT, FORMULA, SIGNS = "<script>alert(1)</script>", "=1+1", "_&%"
MACROS = r"[$x^2$] \input{a} #~|-- ``q'' 中"


def read_csv(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    al.report(write_results(folder / "r.sqlite", METHODS), folder)
    return folder


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    methods = {name: [(0.9, ERM)] for name in (SIGNS, FORMULA, SCRIPT)}
    write_results(folder / "r.sqlite", methods, MACROS, (f"${SIGNS}$", SCRIPT), SCRIPT)
    al.report(folder / "r.sqlite", folder)
    return folder


def test_accuracy_is_that_of_the_configuration_that_validation_chose(written):
    baseline, erm, _ = read_csv(written / "accuracy.csv")
    worst = 100 * np.array(ERM)[:, 1]
    interval = stats.ttest_1samp(worst, 0).confidence_interval()
    found = [float(erm[f"worst domain{end}"]) for end in ("", " low", " high")]
    assert found == pytest.approx([63, *interval])
    assert float(erm["all domains"]) == pytest.approx((3 * 90 + 63) / 4)
    assert float(erm["unseen domains"]) == pytest.approx(63)
    assert (baseline["method"], float(baseline["worst domain"])) == ("(baseline)", 50)
    assert read_csv(written / "configurations.csv")[0]["configuration"] == "width 1"


def test_methods_are_tested_in_pairs_against_erm(written):
    (row,) = read_csv(written / "tests.csv")
    expected = stats.ttest_rel(np.array(RIVAL)[:, 1], np.array(ERM)[:, 1])
    assert (row["method"], row["verdict"]) == ("rival", "better")
    assert [float(row["difference"]), float(row["p"])] == pytest.approx([10, expected.pvalue])


def test_figures_chosen_on_test_data_are_labelled_as_oracles(written):
    erm, rival = read_csv(written / "oracle.csv")
    assert all(name.startswith("oracle") for name in list(erm)[4:])
    # A_min is the least of the domains' means, not the mean of each repeat's least.
    assert [float(value) for value in list(erm.values())[4:]] == pytest.approx([90, 90, 1])
    assert [float(value) for value in list(rival.values())[4:]] == pytest.approx([85.75, 73, 2])


def test_the_command_takes_another_reference_and_metric(shell, written):
    code, printed = shell("report", written / "r.sqlite", "--against", "rival", "--metric", "all")
    assert not code and "Difference from rival on all domains" in printed and "-2.50 ±" in printed
    assert "no method 'x'" in shell("report", written / "r.sqlite", "--against", "x")[1]
    assert "metric must be" in shell("report", written / "r.sqlite", "--metric", "x")[1]


def test_only_every_decision_right_reads_as_100():
    assert [str(Number(value)) for value in (100, 99.999)] == ["100.00", "99.99"]


def test_the_frame_has_a_row_for_each_trial_and_domain(left_alone):
    frame = al.load_results(left_alone).to_frame()
    assert len(frame) == TRIALS * 3
    assert set(frame[frame.unseen].domain) == {"large", "wide"}
    means = frame.groupby(["source", "method", "candidate"]).validation.mean()
    chosen = frame[frame.chosen].groupby(["source", "method"]).validation.mean()
    assert chosen.tolist() == pytest.approx(means.groupby(["source", "method"]).max().tolist())


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.links = set(), set(), []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.text.add(data)

    def picture_text(self):
        (picture,) = (link for link in self.links if link.startswith("data:image/svg+xml"))
        tree = ElementTree.fromstring(base64.b64decode(picture.partition(",")[2]))
        assert not [node for node in tree.iter() if node.tag.endswith("script")]
        return {text.strip() for text in tree.itertext()}


def test_the_page_stands_alone_and_has_its_pictures(written):
    page = Page(written / "report.html")
    assert all(link.startswith(("#", "data:")) for link in page.links)
    panels = {"Accuracy by domain", "Shift against accuracy", "Training loss", "baseline"}
    assert panels <= page.picture_text()


def test_names_stay_text_in_html(hostile):
    page = Page(hostile / "report.html")
    assert "script" not in page.tags
    assert {SCRIPT, FORMULA, SIGNS, MACROS} <= page.text
    assert {SCRIPT, FORMULA, SIGNS, f"${SIGNS}$"} <= page.picture_text()


def test_names_stay_text_in_csv(hostile):
    names = [row["method"] for row in read_csv(hostile / "accuracy.csv")]
    assert names == ["(baseline)", SIGNS, f"'{FORMULA}", SCRIPT]
    assert f"'{FORMULA}" in read_csv(hostile / "domains.csv")[0]


def test_names_stay_text_in_latex(hostile):
    text = (hostile / "tables.tex").read_text("utf-8")
    assert r"& \_\&\% &" in text and r"\textless{}script\textgreater{}" in text
    assert r"\input" not in text and not re.search(r"^\[|(?<!\\)#", text, re.MULTILINE)


@pytest.mark.skipif(
    not shutil.which("pdflatex") or not shutil.which("pdftotext"), reason="no LaTeX"
)
def test_latex_sets_the_names_as_they_were_given(hostile, tmp_path):
    # pdflatex has no Chinese.
    tables = (hostile / "tables.tex").read_text("utf-8").replace("中", "")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{booktabs,longtable}"
        rf"\pdfpagewidth=50cm \begin{{document}}{tables}\end{{document}}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, input=b"", check=True)
    subprocess.run(["pdftotext", "-layout", "paper.pdf"], cwd=tmp_path, check=True)
    text = (tmp_path / "paper.txt").read_text("utf-8")
    assert all(name in text for name in (SCRIPT, FORMULA, SIGNS, r"[$x^2$] \input{a} #~|--"))


def test_control_characters_do_not_reach_the_terminal(shell, tmp_path):
    write_results(tmp_path / "r.sqlite", {"[red]\x1b[2J": [(1, ERM)]}, name="\x1b]0;x")
    code, printed = shell("report", "r.sqlite")
    assert not code and "\x1b" not in printed and "[red]" in printed


def test_a_file_of_format_1_still_reads(tmp_path):
    results = al.load_results(FIXTURE)
    assert repr(results) == "<Results of 'format 1': 10 of 12 trials done>"
    frame = results.to_frame()
    assert set(frame[frame.method == "rules"].accuracy) == {1.0}
    assert set(frame[frame.status == "failed"].lr) == {1e18}
    al.report(FIXTURE, tmp_path)
    assert len(read_csv(tmp_path / "domains.csv")) == 3


def altered(statement):
    def alter(path):
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(statement)

    return alter


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(b""), "not an algolearn result file"),
        (lambda path: path.write_text("rows = 5\n" * 99), "not an algolearn result file"),
        (lambda path: path.write_bytes(path.read_bytes()[:8192]), "cut short"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "cut short"),
        (altered("PRAGMA application_id = 0"), "not an algolearn result file"),
        (altered("PRAGMA user_version = 2"), "format version 2.*upgrade algolearn"),
        (altered("DROP TABLE study"), "no such table"),
        (altered("UPDATE study SET description = '[1'"), "damaged"),
    ],
    ids=["empty", "text", "half", "one byte", "foreign", "newer", "no table", "no JSON"],
)
def test_a_spoilt_file_is_named_and_left_as_it_is(tmp_path, spoil, message):
    path = Path(shutil.copy(FIXTURE, tmp_path))
    spoil(path)
    before = path.read_bytes()
    for use in (al.load_results, al.report, lambda path: al.sweep(TINY, path)):
        with pytest.raises(al.FileError, match=f"{path.name}.*{message}"):
            use(path)
    assert path.read_bytes() == before


def test_results_that_lack_their_scores_are_called_damaged(tmp_path):
    path = shutil.copy(FIXTURE, tmp_path)
    altered("UPDATE jobs SET result = '{}' WHERE kind = 'trial'")(path)
    with pytest.raises(al.FileError, match="is damaged"):
        al.load_results(path)


def test_a_missing_file_is_not_made(shell, tmp_path):
    code, printed = shell("report", "none.sqlite")
    assert code and "cannot read none.sqlite" in printed and not list(tmp_path.iterdir())


def test_repeated_rows_and_choices_are_shown_where_there_are_any(written, tmp_path):
    assert not list(written.glob("new_rows*"))
    path = shutil.copy(written / "r.sqlite", tmp_path)
    altered(
        """UPDATE jobs SET result = json_set(
            result, '$.domains.near.repeated', 240, '$.domains.near.new_accuracy', 0.5,
            '$.domains.far.repeated', 0, '$.domains.far.new_accuracy', 0.75,
            '$.choices', json('["min(a, b)"]')) WHERE kind = 'trial'"""
    )(path)
    assert "not learned: min(a, b)" in str(al.report(path, tmp_path / "out"))
    erm, _ = read_csv(tmp_path / "out/new_rows.csv")
    assert float(erm["also in training"]) == pytest.approx(100 * 240 / 400)
    assert float(erm["new rows"]) == pytest.approx((60 * 50 + 100 * 75) / 160)
    near = read_csv(tmp_path / "out/new_rows_by_domain.csv")[0]
    assert (float(near["also in training"]), float(near["new rows"])) == (80, 50)
    assert set(al.load_results(path).to_frame().repeated) == {0, 240}
