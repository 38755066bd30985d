"""A picture of one training."""

from typing import TYPE_CHECKING

from algolearn.errors import InputError
from algolearn.methods.training.history import Curve, History
from algolearn.storage import PathLike, save_png

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLUMNS = 3
# A legend of more lines than this would hide the curves.
_LEGEND_LINES = 10


def plot_history(history: History, path: PathLike | None = None) -> "Figure":
    """A figure with a panel for each group of curves. Given a path, it is also saved as PNG.

    Dotted lines mark the weights that each phase kept.
    """
    from algolearn.reporting.figures import NotebookFigure

    panels: dict[str, dict[str, Curve]] = {}
    for name, curve in history.curves.items():
        title, label = _place(name)
        panels.setdefault(title, {})[label] = curve
    if not panels:
        raise InputError("the history has no curves to draw")
    columns = 2 if len(panels) == 4 else min(len(panels), _COLUMNS)
    rows = -(-len(panels) // columns)
    figure = NotebookFigure(figsize=(4.8 * columns, 3.4 * rows + 0.3), layout="constrained")
    figure.suptitle(history.method, fontweight="bold", parse_math=False)
    for index, (title, curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, index)
        axes.set_title(title, parse_math=False)
        _draw_curves(axes, curves)
        for phase in history.phases:
            axes.axvline(phase.kept, color="grey", linestyle=":")
        for phase in history.phases[1::2]:
            axes.axvspan(phase.start, phase.stop, color="grey", alpha=0.12, linewidth=0)
        shaded = f" ({history.phases[1].name} shaded)" if len(history.phases) > 1 else ""
        axes.set_xlabel(f"step{shaded}", parse_math=False)
    if path is not None:
        save_png(figure, path)
    return figure


def _place(name: str) -> tuple[str, str]:
    """The panel of a curve, and its label there."""
    if name in ("loss", "validation/loss"):
        return "loss", "training" if name == "loss" else "validation"
    if name.startswith("validation/accuracy"):
        return "validation accuracy", name.removeprefix("validation/accuracy")[1:] or "all domains"
    if name.endswith("_loss"):
        return "loss by term", name.removesuffix("_loss")
    if name in ("variation", "informativeness", "ratio"):
        return "generalization", name
    title, _, label = name.partition("/")
    return title, label or title


def _draw_curves(axes: "Axes", curves: dict[str, Curve]) -> None:
    for label, curve in curves.items():
        marker = "o" if len(curve.steps) < 5 else ""
        (line,) = axes.plot(curve.steps, curve.values, marker=marker, label=label, linewidth=1.2)
        if label == "all domains":
            line.set(color="black", linewidth=2, zorder=3)
    values = [value for curve in curves.values() for value in curve.values]
    if min(values) >= 0 and axes.get_title().startswith(("loss", "generalization")) and any(values):
        axes.set_yscale("log", nonpositive="mask")
    legend = axes.legend(handles=axes.lines[:_LEGEND_LINES], fontsize="small")
    for text in legend.get_texts():
        text.set_parse_math(False)
    axes.grid(alpha=0.3)
