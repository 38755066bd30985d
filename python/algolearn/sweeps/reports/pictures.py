"""The pictures of rival methods: scores by domain and by shift, and training curves."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any

from algolearn.reporting.text import printable
from algolearn.sweeps.candidates import Candidate, Cell
from algolearn.sweeps.comparison import MethodComparison
from algolearn.sweeps.results import by_domain
from algolearn.sweeps.statistics import mean_of
from algolearn.sweeps.store import Job

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MARKERS = "os^Dv<>P"
_BASELINE: dict[str, Any] = {"color": "grey", "marker": "x", "linestyle": "none", "markersize": 5}
_LONGEST_LABEL = 48


def draw_methods(
    chosen: Mapping[str, Candidate],
    methods: Sequence[str],
    shifts: Mapping[str, float],
    unseen: Sequence[str],
) -> "Figure":
    """A method keeps the colour of its place in `methods` from one picture to the next."""
    from matplotlib.figure import Figure

    baseline = by_domain(next(iter(chosen.values())), "baseline")
    height = min(max(6.0, 0.3 * len(baseline)), 40.0)
    figure = Figure(figsize=(12, height), layout="constrained")
    panels = figure.subplot_mosaic(
        [["domains", "shift", "shift"], ["domains", "loss", "validation/accuracy"]],
        width_ratios=[2, 1, 1],
    )
    usual = {domain: 100 * fmean(scores) for domain, scores in baseline.items()}
    measured = [domain for domain in usual if domain in shifts]
    distances = [shifts[domain] for domain in measured]
    handles = panels["domains"].plot(list(usual.values()), range(len(usual)), **_BASELINE)
    panels["shift"].plot(distances, [usual[domain] for domain in measured], **_BASELINE)
    for place, (name, candidate) in enumerate(chosen.items()):
        style, scores = _style(methods.index(name)), by_domain(candidate)
        own = [[100 * share for share in scores[domain]] for domain in usual]
        handles.append(_draw_scores(panels["domains"], own, (place + 0.5) / len(chosen), style))
        means = [100 * fmean(scores[domain]) for domain in measured]
        panels["shift"].plot(distances, means, **style)
        for curve, scale in (("loss", 1), ("validation/accuracy", 100)):
            _draw_curves(panels[curve], candidate.tested, curve, scale, style["color"])

    labels = [_label(domain) + (" (unseen)" if domain in unseen else "") for domain in usual]
    panels["domains"].set_yticks(range(len(labels)), labels)
    panels["domains"].set(title="Accuracy by domain", xlabel="test accuracy (%), 95% interval")
    panels["domains"].invert_yaxis()
    panels["shift"].set(
        title="Shift against accuracy" + ("" if measured else " (no distance was measured)"),
        xlabel="Jensen-Shannon distance from the training rows (at least)",
        ylabel="test accuracy (%)",
        xlim=(-0.03, 1.03),
    )
    panels["loss"].set(title="Training loss", xlabel="step")
    panels["validation/accuracy"].set(title="Validation accuracy (%)", xlabel="step")
    return _finished(figure, handles, ["baseline", *chosen])


def draw_comparison(
    comparison: MethodComparison, trials: Mapping[Cell, Sequence[Job]], methods: Sequence[str]
) -> "Figure":
    """Each method's score on each domain, and the curves of the trials that gave them."""
    from matplotlib.figure import Figure

    measure, domains = comparison.measure, comparison.domains
    validation = f"validation/{measure.name}"
    height = min(max(6.0, 0.12 * len(trials) * len(domains)), 40.0)
    figure = Figure(figsize=(12, height), layout="constrained")
    panels = figure.subplot_mosaic([["domains", "loss"], ["domains", validation]])
    handles = []
    for place, (cell, own) in enumerate(trials.items()):
        style, scores = _style(methods.index(cell.method)), comparison.scores[cell]
        scaled = [[measure.scale * score for score in scores.get(name, [])] for name in domains]
        handles.append(_draw_scores(panels["domains"], scaled, (place + 0.5) / len(trials), style))
        for curve, scale in (("loss", 1), (validation, measure.scale)):
            _draw_curves(panels[curve], own, curve, scale, style["color"])
    panels["domains"].set_yticks(range(len(domains)), list(map(_label, domains)))
    panels["domains"].set(
        title="Held-out domains" if comparison.in_turn else "Test domains",
        xlabel=f"test {measure.title}, 95% interval",
        ylim=(len(domains) - 0.5, -0.5),
    )
    panels["loss"].set(title="Training loss", xlabel="step")
    panels[validation].set(title=f"Validation {measure.title}", xlabel="step")
    return _finished(figure, handles, [cell.method for cell in trials])


def _style(index: int) -> dict[str, Any]:
    marker = _MARKERS[index % len(_MARKERS)]
    return {"color": f"C{index}", "marker": marker, "linestyle": "none", "markersize": 4}


def _draw_scores(
    axes: "Axes", scores: Sequence[Sequence[float]], place: float, style: Mapping[str, Any]
) -> Any:
    """A mean and its interval in each domain's row, at a `place` from 0 to 1 within the row."""
    means = {row: mean_of(own) for row, own in enumerate(scores) if own}
    bars = axes.errorbar(
        [mean.value for mean in means.values()],
        [row + 0.7 * (place - 0.5) for row in means],
        xerr=[mean.margin or 0 for mean in means.values()],
        elinewidth=1,
        **style,
    )
    return bars.lines[0]


def _finished(figure: "Figure", handles: list[Any], names: Sequence[str]) -> "Figure":
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    # Matplotlib would hide a label that starts with an underscore.
    labels = [f" {_label(name)}" for name in names]
    figure.legend(handles, labels, loc="outside upper center", ncols=min(len(labels), 6))
    return figure


def _draw_curves(axes: "Axes", trials: Sequence[Job], name: str, scale: int, colour: str) -> None:
    """A line for each trial. Those that stopped early are shorter, so a mean would mislead."""
    for trial in trials:
        if curve := trial.result.get("curves", {}).get(name):
            values = [scale * value for value in curve["values"]]
            marker = "." if len(values) < 3 else ""
            axes.plot(curve["steps"], values, color=colour, marker=marker, linewidth=0.8, alpha=0.6)


def _label(name: str) -> str:
    text = printable(name)
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"
