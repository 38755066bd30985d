"""What a notebook shows of data and of source code."""

from collections.abc import Iterable, Sequence

from algolearn.reporting.document import Listing, block_html
from algolearn.reporting.table import Table
from algolearn.reporting.text import notebook_html

PREVIEW_ROWS = 10
_CELL_WIDTH = 60


def rows_html(owner: object, header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """The first rows of a table, under the `repr` of their owner."""
    cells = [[_shortened(str(value)) for value in row] for row in rows]
    note = f"The first {PREVIEW_ROWS} rows." if len(cells) == PREVIEW_ROWS else ""
    return Table(_title(owner), header, cells, 0, note)._repr_html_()


def listing_html(owner: object) -> str:
    """What `print` shows of an object, under its `repr`."""
    return notebook_html(block_html(Listing(_title(owner), str(owner))))


def _title(owner: object) -> str:
    return repr(owner).strip("<>")


def _shortened(text: str) -> str:
    return text if len(text) <= _CELL_WIDTH else f"{text[: _CELL_WIDTH - 3]}..."
