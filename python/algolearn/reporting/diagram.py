"""Diagrams, and their text in DOT, Mermaid and SVG.

A diagram holds only what is drawn: nodes with lines of text, and labelled edges between them. Its
labels come from the user's source and files, so each format escapes them here, and nowhere else.
"""

import html
import re
import subprocess
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from algolearn.errors import BackendError, InputError, LimitError
from algolearn.ir.digraphs import back_edges
from algolearn.storage import PathLike, write_atomically

DIAGRAM_FORMATS = {"dot": (".dot", ".gv"), "mermaid": (".mmd", ".mermaid"), "svg": (".svg",)}
# Graphviz takes minutes to lay out more.
MAX_SVG_PARTS = 2_000

OPERATION, BRANCH, FORCED, BOX, END = "operation", "branch", "forced", "box", "end"

_WIDTH = 56
_DOT_STYLES = {
    OPERATION: 'shape=box, style=filled, fillcolor="#ffffff"',
    BRANCH: 'shape=box, style="filled,rounded", fillcolor="#fff1c2", color="#b8860b"',
    FORCED: 'shape=box, style="filled,rounded,dashed", fillcolor="#ffffff"',
    BOX: 'shape=box, style=filled, fillcolor="#2f3640", fontcolor="#ffffff"',
    END: 'shape=box, style="filled,rounded", fillcolor="#dfe6ee"',
}
_MERMAID_SHAPES = {
    OPERATION: '["{}"]',
    BRANCH: '{{{{"{}"}}}}',
    FORCED: '("{}")',
    BOX: '[["{}"]]',
    END: '(["{}"])',
}


def diagram_format(path: PathLike) -> str:
    suffixes = {suffix: name for name, own in DIAGRAM_FORMATS.items() for suffix in own}
    if not (format := suffixes.get(Path(path).suffix.lower())):
        raise InputError(f"the suffix of {path} names no format; use {', '.join(suffixes)}")
    return format


@dataclass(frozen=True)
class DiagramNode:
    """A state. Nodes with the same `cluster` are drawn together under that title."""

    caption: str
    lines: tuple[str, ...]
    kind: str
    cluster: str = ""


@dataclass(frozen=True)
class DiagramEdge:
    """An edge between two positions in `Diagram.nodes`. Calls and returns are dashed."""

    source: int
    target: int
    label: str = ""
    dashed: bool = False


@dataclass(frozen=True, repr=False)
class Diagram:
    """A drawing of a graph. A notebook shows it as a picture."""

    title: str
    nodes: tuple[DiagramNode, ...]
    edges: tuple[DiagramEdge, ...]
    # Pairs of a call and the node that it comes back to, which belongs right below it.
    calls: tuple[tuple[int, int], ...] = ()

    def dot(self) -> str:
        def declaration(position: int, node: DiagramNode) -> str:
            caption = _dot_text(node.caption)
            rows = "".join(f'{_dot_text(row)}<br align="left"/>' for row in _rows(*node.lines))
            if rows and caption:
                grey = "#c8ced6" if node.kind == BOX else "#6b7280"
                caption = f'<font point-size="9" color="{grey}">{caption}</font><br align="left"/>'
            return f"n{position} [label=<{caption + rows or ' '}>, {_DOT_STYLES[node.kind]}];"

        def heading(number: int, title: str) -> str:
            style = 'labeljust=r; fontsize=11; style="rounded"; color="#aab2bd";'
            return f"subgraph cluster_{number} {{ label=<{_dot_text(title)}>; {style}"

        lines = [
            f'graph [label=<{_dot_text(self.title)} >, labelloc=t, fontname="Helvetica", '
            "nodesep=0.35, ranksep=0.3, newrank=true];",
            'node [fontname="Courier", fontsize=11, margin="0.12,0.05", height=0.3, width=0.4];',
            'edge [fontname="Helvetica", fontsize=10, color="#4b5563", arrowsize=0.7];',
            *self._clustered(declaration, heading, "}"),
        ]
        upward = self._upward()
        for edge in self.edges:
            label = "<br/>".join(f" {_dot_text(row)} " for row in _rows(edge.label))
            style = [f"label=<{label}>"] if label else []
            if edge.dashed:
                style.append('style=dashed, color="#3b82c4", weight=0')
            ends = edge.source, edge.target
            # Graphviz puts each edge's head below its tail, so one that leads up is turned round.
            if edge in upward:
                ends, style = ends[::-1], [*style, "dir=back"]
            options = f" [{', '.join(style)}]" if style else ""
            lines.append(f"n{ends[0]} -> n{ends[1]}{options};")
        lines += [
            f"n{call} -> n{back} [style=dotted, arrowhead=none, weight=4];"
            for call, back in self.calls
        ]
        return "\n  ".join(["digraph algolearn {", *lines]) + "\n}\n"

    def mermaid(self) -> str:
        def declaration(position: int, node: DiagramNode) -> str:
            text = "<br/>".join(map(_mermaid_text, _rows(node.caption, *node.lines)))
            return f"n{position}{_MERMAID_SHAPES[node.kind].format(text or ' ')}"

        def heading(number: int, title: str) -> str:
            return f'subgraph g{number} ["{_mermaid_text(title)}"]'

        lines = list(self._clustered(declaration, heading, "end"))
        for edge in self.edges:
            text = "<br/>".join(map(_mermaid_text, _rows(edge.label)))
            link = ("-.->" if edge.dashed else "-->") + (f'|"{text}"|' if text else "")
            lines.append(f"n{edge.source} {link} n{edge.target}")
        return "\n  ".join(["flowchart TD", *lines]) + "\n"

    def svg(self) -> str:
        """The picture, laid out by Graphviz."""
        if (parts := len(self.nodes) + len(self.edges)) > MAX_SVG_PARTS:
            raise LimitError(
                f"the drawing has {parts:,} states and edges; the limit for SVG is "
                f"{MAX_SVG_PARTS:,}, while DOT and Mermaid have none"
            )
        try:
            done = subprocess.run(["dot", "-Tsvg"], input=self.dot().encode(), capture_output=True)
        except OSError as error:
            raise BackendError(
                f"SVG needs the program dot from Graphviz ({error.strerror}); "
                "install it, or use DOT or Mermaid"
            ) from error
        if done.returncode:
            raise BackendError(f"Graphviz failed: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout.decode()

    def text(self, format: str) -> str:
        if format not in DIAGRAM_FORMATS:
            raise InputError(f"unknown format {format!r}; choose from {', '.join(DIAGRAM_FORMATS)}")
        return {"dot": self.dot, "mermaid": self.mermaid, "svg": self.svg}[format]()

    def save(self, path: PathLike, format: str | None = None) -> None:
        """Write a file, by default in the format that its suffix names."""
        write_atomically(path, self.text(format or diagram_format(path)))

    def __repr__(self) -> str:
        return f"<Diagram of {self.title}: {len(self.nodes)} nodes, {len(self.edges)} edges>"

    def _repr_html_(self) -> str:
        try:
            picture = self.svg()
        except (BackendError, LimitError) as error:
            # An error here would bury the cell's value under a traceback.
            return f"<pre>{html.escape(f'{self!r}: {error}')}</pre>"
        return picture[picture.index("<svg") :]

    def _clustered(
        self,
        declaration: Callable[[int, DiagramNode], str],
        heading: Callable[[int, str], str],
        close: str,
    ) -> Iterator[str]:
        """The lines of all nodes, with each cluster's gathered inside it."""
        clusters: dict[str, list[str]] = {}
        for position, node in enumerate(self.nodes):
            clusters.setdefault(node.cluster, []).append(declaration(position, node))
        yield from clusters.pop("", [])
        for number, (title, lines) in enumerate(clusters.items()):
            yield from (heading(number, title), *(f"  {line}" for line in lines), close)

    def _upward(self) -> set[DiagramEdge]:
        """The edges that close a loop or lead to an earlier call. Graphviz's own choice is poor."""
        jumps = {edge for edge in self.edges if edge.dashed and self.calls}
        others = [edge for edge in self.edges if edge not in jumps]
        ends = [(edge.source, edge.target) for edge in others]
        loops = back_edges([*ends, *self.calls], *range(len(self.nodes)))
        closing = {edge for edge in others if (edge.source, edge.target) in loops}
        return closing | {edge for edge in jumps if edge.source > edge.target}


def _escaped(text: str) -> str:
    """The text with each control character spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _rows(*lines: str) -> list[str]:
    return [
        row
        for line in lines
        for row in textwrap.wrap(
            _escaped(line), _WIDTH, subsequent_indent="    ", break_on_hyphens=False
        )
    ]


def _dot_text(text: str) -> str:
    # Graphviz expands \N and \G even in HTML labels, and rejects an empty one.
    short = _escaped(text)[: 4 * _WIDTH]
    return html.escape(short).replace("\\", "\\\\").replace("]", "&#93;")


def _mermaid_text(text: str) -> str:
    """Mermaid reads HTML, Markdown, mathematics and directives in labels, so little is left raw."""
    unsafe = (
        r"[^\w ,.=+\-/()\[\]]|(?<![^\W_])_|_(?![^\W_])|(?<=\])\(|^[-+]|(?<=\d)[.)](?= )|(?<=www)\."
    )
    return re.sub(unsafe, lambda found: f"#{ord(found[0])};", _escaped(text))
