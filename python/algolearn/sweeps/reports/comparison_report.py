"""The report of a sweep that holds out each domain in turn, or trains on a user's own task."""

from functools import partial

from algolearn.errors import InputError
from algolearn.reporting.table import Table
from algolearn.sweeps.candidates import Cell
from algolearn.sweeps.comparison import BASELINE, SUMMARIES, MethodComparison
from algolearn.sweeps.reports.document import Picture, Report
from algolearn.sweeps.reports.pictures import draw_comparison
from algolearn.sweeps.reports.tables import configurations, failures, new_rows, tests
from algolearn.sweeps.results import Results
from algolearn.sweeps.store import Job


def comparison_report(
    results: Results, notes: list[str], against: str | None, metric: str | None
) -> Report:
    metric = metric or SUMMARIES[0]
    if metric not in SUMMARIES:
        raise InputError(f"this study's metric is {' or '.join(SUMMARIES)}, not {metric!r}")
    tables = [*results.tables(), new_rows(results)]
    if against is not None:
        tables.append(_tests(results, against, metric))
    if any(len(candidates) > 1 for candidates in results.candidates.values()):
        tables.append(configurations(results))
    tables.append(failures(results))
    pictures = [picture for own in results.comparisons for picture in _pictures(results, own)]
    return Report(results.study["name"], notes, [table for table in tables if table.rows], pictures)


def _tests(results: Results, against: str, metric: str) -> Table:
    family = {}
    for comparison in results.comparisons:
        for cell in comparison.scores:
            rivals = cell, cell._replace(method=against)
            pairs = zip(*(comparison.summary(own, metric) for own in rivals), strict=False)
            if cell.method not in (against, BASELINE) and (found := [a - b for a, b in pairs]):
                family[cell] = found
    counted = {name for own in results.comparisons for name in own.unseen or own.domains}
    kind = "unseen " if any(own.unseen for own in results.comparisons) else ""
    on = f"the mean of the {kind}domains" if metric == "mean" else f"the worst {kind}domain"
    return tests(results, family, against, on if len(counted) != 1 else counted.pop())


def _pictures(results: Results, comparison: MethodComparison) -> list[Picture]:
    """One for each encoder and number of rows."""
    trials: dict[Cell, list[Job]] = {}
    for cell, chosen in results.chosen.items():
        own = cell._replace(source=results.origin(cell.source)[0])
        trials.setdefault(own, []).extend(chosen.tested)
    groups: dict[tuple[object, ...], dict[Cell, list[Job]]] = {}
    for cell in comparison.scores:
        if cell in trials:
            groups.setdefault(cell[1:3], {})[cell] = trials[cell]
    pictures = []
    for (encoder, rows), rivals in groups.items():
        parts = [comparison.source, encoder and f"{encoder} encoder", rows and f"{rows:,} rows"]
        title = ", ".join(map(str, filter(None, ["Scores and training curves", *parts])))
        draw = partial(draw_comparison, comparison, rivals, list(results.study["methods"]))
        pictures.append(Picture(title, draw))
    return pictures
