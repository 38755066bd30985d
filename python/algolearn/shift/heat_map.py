"""A picture of a matrix of distances."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from algolearn.files.arrays import Label
from algolearn.reporting.text import printable
from algolearn.shift.estimates import shown_distance
from algolearn.shift.matrix import DistanceMatrix
from algolearn.storage import PathLike, save_png

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.image import AxesImage

_CELL_INCHES, _LETTER_INCHES = 0.46, 0.08
_LONGEST_LABEL = 36
# With more domains than this, the cells are too small to hold their figures.
_MOST_ANNOTATED = 24


def plot_matrix(matrix: DistanceMatrix, path: PathLike | None = None) -> "Figure":
    """A labelled heat map. Given a path, it is also saved as PNG."""
    from algolearn.reporting.figures import NotebookFigure

    side = max(_CELL_INCHES * min(len(matrix.domains), _MOST_ANNOTATED), 3.8)
    margin = _LETTER_INCHES * max(map(len, short_labels(matrix.domains)[0]))
    figure = NotebookFigure(
        figsize=(side + margin + 1.4, side + 0.7 * margin + 1.2), layout="compressed"
    )
    axes = figure.add_subplot()
    figure.colorbar(draw_matrix(axes, matrix), ax=axes, label="0: the same     1: no overlap")
    figure.supxlabel("The diagonal compares two halves of one domain.", fontsize="small")
    if path is not None:
        save_png(figure, path)
    return figure


def draw_matrix(axes: "Axes", matrix: DistanceMatrix) -> "AxesImage":
    """The colours always span 0 to 1, so that two pictures can be compared."""
    axes.set_facecolor("grey")  # It shows where a distance is unknown.
    image = axes.imshow(matrix.distance, cmap="Blues", vmin=0, vmax=1)
    labels, shared = short_labels(matrix.domains)
    annotated = len(labels) <= _MOST_ANNOTATED
    text: dict[str, Any] = {"parse_math": False, "fontsize": "medium" if annotated else "x-small"}
    places = range(len(labels))
    axes.set_xticks(places, labels, rotation=45, ha="right", rotation_mode="anchor", **text)
    axes.set_yticks(places, labels, **text)
    axes.tick_params(length=0)
    axes.set_title(matrix.title, parse_math=False)
    axes.set_xlabel(f"domain: {shared}" if shared else "domain", parse_math=False)
    if annotated:
        for (row, column), value in np.ndenumerate(matrix.distance):
            figure, colour = shown_distance(value), "white" if value > 0.6 else "black"
            axes.text(column, row, figure, ha="center", va="center", color=colour, size=9)
    return image


def short_labels(domains: Sequence[Label]) -> tuple[list[str], str]:
    """The names without the words that they all end in, and a pattern that shows those."""
    names = list(map(printable, domains))
    if len(names) == 1:
        return [_clipped(names[0])], ""
    endings = [names[0][gap.start() :] for gap in re.finditer(r"(?<=.)[ _]", names[0])]
    for ending in endings:
        if all(name[1:].endswith(ending) for name in names):
            return [_clipped(name.removesuffix(ending)) for name in names], _clipped(f"…{ending}")
    return [_clipped(name) for name in names], ""


def _clipped(label: str) -> str:
    half = _LONGEST_LABEL // 2
    return label if len(label) <= _LONGEST_LABEL else f"{label[: half - 1]}…{label[-half:]}"
