"""The Python samples of each page run and print what it shows, and the links between pages hold."""

import html
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import algolearn as al
from doc_samples import SAMPLE, printed_by

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_SAMPLES = [page for page in PAGES if SAMPLE.search(page.read_text())]
# A table's rules, and what a few repeats leave to chance: the outcome of a test.
NOISE = r"─+|\S+ ± .*(?:within noise|better|worse)"
FIGURE = re.compile(r"([+-]?\d+\.(\d+))(?: ± (\S+))?")


def assert_agree(shown, printed):
    """Words and whole numbers agree. A decimal may differ by its margin, or else by rounding."""
    shown, printed = (re.sub(NOISE, " ", text) for text in (shown, printed))
    assert FIGURE.sub("#", printed).split() == FIGURE.sub("#", shown).split()
    pairs = zip(FIGURE.findall(shown), FIGURE.findall(printed), strict=True)
    for (old, decimals, margin), (new, _, _) in pairs:
        allowed = float(margin or 0) + 1.5 * 10 ** -len(decimals)
        assert float(new) == pytest.approx(float(old), abs=allowed)


def test_a_figure_that_has_changed_is_noticed():
    assert_agree("0.99 and 53.7 ± 2.4", "0.98 and 55.9 ± 3.0")
    for printed in ("0.90 and 53.7 ± 2.4", "0.99 and 57.0 ± 9.9"):
        with pytest.raises(AssertionError):
            assert_agree("0.99 and 53.7 ± 2.4", printed)


@pytest.mark.parametrize("page", WITH_SAMPLES, ids=lambda page: page.name)
def test_the_samples_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples = SAMPLE.finditer(page.read_text())
    for sample, printed in zip(samples, printed_by(page), strict=True):
        if sample[2] is not None:
            assert_agree(sample[2], printed)


def shown_in_the_readme():
    return list(
        map(html.unescape, re.findall(r"<pre[^>]*>\n(.*?)</pre>", PAGES[0].read_text(), re.S))
    )


@pytest.mark.parametrize(
    ("place", "name", "columns"),
    [(0, "fares.csv", {"inputs": ["km"], "outputs": ["fare"]}), (1, "gcd_log.csv", {})],
)
def test_the_readme_shows_real_logs_and_the_programs_that_come_from_them(place, name, columns):
    log, program = shown_in_the_readme()[place::2][:2]
    file = ROOT / "examples" / name
    assert file.read_text().startswith(log.removesuffix("...\n"))
    assert al.recover(al.read_log(file), **columns).source.startswith(program)


@pytest.mark.skipif(platform.machine() != "x86_64" or not shutil.which("gcc"), reason="needs gcc")
def test_the_readme_shows_what_comes_from_a_stripped_library(tmp_path):
    pytest.importorskip("unicorn", reason="needs the extra `binary`")
    source, library = ROOT / "examples/c/insertion_sort.c", tmp_path / "libsort.so"
    subprocess.run(["gcc", "-O2", "-shared", "-fPIC", "-s", source, "-o", library], check=True)
    found = al.recover(al.binary(library, "insertion_sort", "void f(int a[n], int n)"))
    assert found.verified
    assert found.source == shown_in_the_readme()[-1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_hold(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
