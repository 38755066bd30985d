"""Results that read alike in a terminal and in a notebook: paragraphs, listings and tables."""

import html
import io
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TextIO, TypeAlias

from algolearn.reporting.table import Table
from algolearn.reporting.text import notebook_html, printable


class Listing(NamedTuple):
    """Text whose layout matters, such as source code."""

    title: str
    text: str


# A string is a paragraph.
Block: TypeAlias = str | Listing | Table


class Document(ABC):
    """What `print` and a notebook show of a result."""

    @abstractmethod
    def blocks(self) -> Sequence[Block]:
        """The content, from top to bottom."""

    def __str__(self) -> str:
        text = io.StringIO()
        write_blocks(self.blocks(), text)
        return text.getvalue().strip("\n")

    def _repr_html_(self) -> str:
        return notebook_html("\n".join(map(block_html, self.blocks())))


class Summary(ABC):
    """A result that shows itself as one table: in print, at a prompt and in a notebook."""

    @abstractmethod
    def table(self) -> Table:
        """The table, which also has `markdown()`, `latex()` and `write_csv(path)`."""

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()


def write_blocks(blocks: Iterable[Block], file: TextIO, first: bool = True) -> None:
    """Print the blocks with an empty line above each, unless it is the `first` of all."""
    for block in blocks:
        if not first:
            print(file=file)
        first = False
        if isinstance(block, Table):
            block.write(file)
        else:
            print(_lines(block if isinstance(block, str) else "\n".join(block)), file=file)


def _lines(text: str) -> str:
    return "\n".join(map(printable, text.rstrip("\n").split("\n")))


def block_html(block: Block) -> str:
    if isinstance(block, Table):
        return block._repr_html_()
    if isinstance(block, Listing):
        title, text = (html.escape(_lines(part)) for part in block)
        return f'<h4>{title}</h4>\n<pre style="font-family: monospace">{text}</pre>'
    return f'<p style="white-space: pre-wrap">{html.escape(_lines(block))}</p>'
