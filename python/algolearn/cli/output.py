"""Results on standard output, and progress bars on standard error. Text is never read as markup."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from algolearn.reporting.document import Block, write_blocks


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


def print_blocks(*blocks: Block) -> None:
    """Print each below an empty line."""
    write_blocks(blocks, sys.stdout, first=False)
