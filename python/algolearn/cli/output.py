"""Tables on standard output, and progress bars on standard error. Text is never read as markup."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from algolearn.tables import printable


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function `(done, total)`. The bar shows only on a terminal, and vanishes after."""
    label_column = TextColumn("{task.description}", markup=False)
    hidden = not sys.stderr.isatty()
    with Progress(
        *(label_column, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()),
        # In some versions of Rich, even a disabled bar ends with a new line.
        console=Console(stderr=True, quiet=hidden),
        transient=True,
        disable=hidden,
    ) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def percent(share: float) -> str:
    """Rounded down, so that 100.00 means every one."""
    return f"{math.floor(round(share * 10_000, 6)) / 100:.2f}"


def print_table(
    title: str, header: Sequence[str], *sections: Sequence[Sequence[object]], labels: int = 1
) -> None:
    """The first `labels` columns hold text, and the others figures."""
    table = Table(box=box.HORIZONTALS, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, name in enumerate(header):
        figure = position >= labels
        table.add_column(
            Text(name), justify="right" if figure else "left", no_wrap=figure, overflow="fold"
        )
    for section in sections:
        for row in section:
            table.add_row(*(Text(printable(cell)) for cell in row))
        table.add_section()
    print(f"\n{title}")
    # A file or a pipe has no edge to wrap at.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)
