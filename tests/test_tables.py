"""One table in each of its formats. A user's text stays text in all of them."""

import csv
import io
from xml.etree import ElementTree

from markdown_it import MarkdownIt

from algolearn.reporting.table import Number, Table, amount, floored_percent

NAMES = ["<script>x</script>", "a|b *c* _d_ `e`", "[f](g) &amp; $h$ \\", "=1+1", "# i ~~j~~"]
TABLE = Table(
    NAMES[0],
    [NAMES[1], "rows", "share"],
    [[name, amount(1234), Number(50, 2)] for name in NAMES],
    note=NAMES[4],
    summary=[["all", None, floored_percent(0.99999)]],
)
CELLS = [
    [NAMES[1], "rows", "share"],
    *([name, "1,234", "50.00 ± 2.00"] for name in NAMES),
    ["all", "", "99.99"],
]


def cells_and_text(html):
    tree = ElementTree.fromstring(f"<div>{html}</div>")
    assert not [cell for row in tree.iter("tr") for cell in row if len(cell)]
    return [[cell.text or "" for cell in row] for row in tree.iter("tr")], set(tree.itertext())


def test_a_notebook_gets_the_cells_as_text():
    cells, text = cells_and_text(TABLE._repr_html_())
    assert cells == CELLS and {TABLE.title, TABLE.note} <= text


def test_markdown_gives_the_cells_back():
    cells, text = cells_and_text(MarkdownIt("js-default").render(TABLE.markdown()))
    assert cells == CELLS and {TABLE.title, TABLE.note} <= text


def test_plain_text_has_a_line_for_each_row():
    lines = [" ".join(line.split()) for line in str(TABLE).splitlines() if "──" not in line]
    assert lines == [TABLE.title, *(" ".join(filter(None, row)) for row in CELLS), TABLE.note]


def test_csv_has_whole_numbers_intervals_and_no_formula(tmp_path):
    TABLE.write_csv(tmp_path / "t.csv")
    rows = list(csv.reader((tmp_path / "t.csv").read_text("utf-8").splitlines()))
    assert rows[0][1:] == ["rows", "share", "share low", "share high"]
    assert rows[4] == ["'=1+1", "1234", "50", "48", "52"]
    assert rows[-1] == ["all", "", "99.99", "", ""]


def test_latex_sets_only_figures_as_mathematics():
    assert r"\&amp; \$h\$ \textbackslash{} & $1{,}234$ & $50.00 \pm 2.00$ \\" in TABLE.latex()


def test_on_a_narrow_terminal_every_figure_is_printed_whole(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setenv("TERM", "xterm")
    figures = [Number(10.25 * count, 1.5) for count in range(1, 9)]
    Table("Wide", ["method", *"abcdefgh"], [["erm", *figures]]).write(terminal := Terminal())
    lines = [line for line in terminal.getvalue().splitlines() if "±" in line]
    assert all(line.startswith("erm") and len(line) <= 40 for line in lines)
    assert "".join(line[3:] for line in lines).split() == " ".join(map(str, figures)).split()
