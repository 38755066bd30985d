"""Results on standard output, and progress bars on standard error. Text is never read as markup."""

import sys
from contextlib import AbstractContextManager

from algolearn.reporting.document import Block, write_blocks
from algolearn.reporting.progress import Bar, open_bar


def progress_bar(label: str) -> AbstractContextManager[Bar]:
    """Gives a function `(done, total)`. The bar shows only on a terminal, and vanishes after."""
    layout = "{l_bar}{bar}| {elapsed}"
    return open_bar(label, total=1, leave=False, disable=not sys.stderr.isatty(), bar_format=layout)


def print_blocks(*blocks: Block) -> None:
    """Print each below an empty line."""
    write_blocks(blocks, sys.stdout, first=False)
