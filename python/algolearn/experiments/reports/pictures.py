"""The picture of rival methods: accuracy by domain and by shift, and training curves."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any

from algolearn.experiments.sweeps.candidates import Candidate
from algolearn.experiments.sweeps.results import by_domain
from algolearn.experiments.sweeps.statistics import mean_of
from algolearn.reporting.text import printable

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
        index = methods.index(name)
        style: dict[str, Any] = {"color": f"C{index}", "marker": _MARKERS[index % len(_MARKERS)]}
        style |= {"linestyle": "none", "markersize": 4}
        scores = by_domain(candidate)
        means = {domain: mean_of([100 * share for share in scores[domain]]) for domain in usual}
        offset = 0.7 * ((place + 0.5) / len(chosen) - 0.5)
        bars = panels["domains"].errorbar(
            [mean.value for mean in means.values()],
            [row + offset for row in range(len(means))],
            xerr=[mean.margin or 0 for mean in means.values()],
            elinewidth=1,
            **style,
        )
        handles.append(bars.lines[0])
        panels["shift"].plot(distances, [means[domain].value for domain in measured], **style)
        for curve, scale in (("loss", 1), ("validation/accuracy", 100)):
            _draw_curves(panels[curve], candidate, curve, scale, style["color"])

    labels = [_label(domain) + " (unseen)" * (domain in unseen) for domain in usual]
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
    for axes in panels.values():
        axes.grid(alpha=0.3)
    # Matplotlib would hide a label that starts with an underscore.
    names = [f" {_label(name)}" for name in ("baseline", *chosen)]
    figure.legend(handles, names, loc="outside upper center", ncols=min(len(names), 6))
    return figure


def _draw_curves(axes: "Axes", candidate: Candidate, name: str, scale: int, colour: str) -> None:
    """A line for each repeat. Those that stopped early are shorter, so a mean would mislead."""
    for trial in candidate.tested:
        if curve := trial.result.get("curves", {}).get(name):
            values = [scale * value for value in curve["values"]]
            marker = "." if len(values) < 3 else ""
            axes.plot(curve["steps"], values, color=colour, marker=marker, linewidth=0.8, alpha=0.6)


def _label(name: str) -> str:
    text = printable(name)
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"
