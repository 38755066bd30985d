"""The tables that the report of every sweep has: tests, configurations, failures and new rows."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from algolearn.reporting.table import Entry, Table
from algolearn.sweeps.candidates import Candidate, Cell
from algolearn.sweeps.reports.document import TEST_COLUMNS, paired_entries, percent
from algolearn.sweeps.results import Results
from algolearn.sweeps.statistics import LEVEL, paired_tests

# What a trial stores of one test domain.
Record = dict[str, Any]

_NEW_TITLE = "Test accuracy on the rows that do not occur in training"
_NEW_FIGURES = ("also in training", "new rows")
_NEW_NOTE = (
    "The share of test rows with the state and the features of a training row, and the accuracy on "
    "the others. Only those show whether a model has learned more than its rows by heart."
)


def tests(results: Results, family: Mapping[Cell, list[float]], against: str, on: str) -> Table:
    """`family` has each method's differences from the one named `against`."""
    measure, fields = results.measure, _fields(results)
    found = zip(family, paired_tests(list(family.values())), strict=True)
    return Table(
        f"Difference from {against} on {on} ({'points' if measure.sign > 0 else measure.name})",
        [*fields, *TEST_COLUMNS],
        [[*_labels(cell, fields), *paired_entries(test, measure)] for cell, test in found],
        len(fields),
        f"Paired t-tests over the repeats. The verdict is at {LEVEL:.0%} after Holm's correction "
        f"for these {len(family)} comparison(s); the intervals are not corrected.",
        grouped=True,
        name="tests",
    )


def configurations(results: Results) -> Table:
    fields, rows = _fields(results), list[list[Entry]]()
    for cell, chosen in results.chosen.items():
        space = results.study["methods"][cell.method]["space"]
        searched = ", ".join(
            f"{name} {value:.3g}"
            if isinstance(value, float)
            else f"{name} {json.dumps(value, ensure_ascii=False)}"
            for name, value in chosen.configuration.items()
            if len(space[name]) > 1
        )
        tried = sum(candidate.complete for candidate in results.candidates[cell])
        name, held_out = results.origin(cell.source)
        labels = _labels(cell._replace(source=name), fields)
        if held_out is not None:
            labels.insert(-1, held_out)
        rows.append([*labels, searched, tried, results.measure.entry([chosen.validation])])
    if results.study.get("hold_out"):
        fields.insert(-1, "held out")
    header = [*fields, "configuration", "candidates", "validation"]
    labelled, grouped = len(fields) + 1, not results.of_own_task
    return Table(
        "Chosen configurations", header, rows, labelled, grouped=grouped, name="configurations"
    )


def failures(results: Results) -> Table:
    counts = Counter(
        (job.plan["source"], job.plan.get("method", f"({job.kind})"), job.error)
        for job in results.jobs
        if job.status == "failed"
    )
    return Table(
        "Failures",
        ["source", "method", "error", "trials"],
        [[*key, count] for key, count in counts.items()],
        3,
        "A configuration with a failed trial is never chosen.",
        grouped=True,
        name="failures",
    )


def _fields(results: Results) -> list[str]:
    """The fields of a cell that say something in this study."""
    if not results.of_own_task:
        return list(Cell._fields)
    return ["rows", "method"] if len(results.study["rows"]) > 1 else ["method"]


def _labels(cell: Cell, fields: list[str]) -> list[Entry]:
    return [getattr(cell, field) for field in fields]


def new_rows(results: Results) -> Table:
    rows = [
        [*cell, *_new_figures([list(trial.result["domains"].values()) for trial in chosen.tested])]
        for cell, chosen in _with_repeated_rows(results).items()
    ]
    header = [*Cell._fields, *_NEW_FIGURES]
    return Table(f"{_NEW_TITLE} (%)", header, rows, 4, _NEW_NOTE, grouped=True, name="new_rows")


def new_rows_by_domain(results: Results) -> Table:
    rows = []
    for cell, chosen in _with_repeated_rows(results).items():
        repeats: dict[str, list[list[Record]]] = {}
        for trial in chosen.tested:
            for domain, record in trial.result["domains"].items():
                repeats.setdefault(domain, []).append([record])
        rows += [[*cell, domain, *_new_figures(own)] for domain, own in repeats.items()]
    header = [*Cell._fields, "domain", *_NEW_FIGURES]
    return Table(
        f"{_NEW_TITLE}, by domain (%)", header, rows, 5, _NEW_NOTE, name="new_rows_by_domain"
    )


def _with_repeated_rows(results: Results) -> dict[Cell, Candidate]:
    """The chosen candidates that were scored on such rows. Trials of 0.1.0 did not count them."""
    found = {}
    for cell, chosen in results.chosen.items():
        domains = (own for trial in chosen.tested for own in trial.result["domains"].values())
        counts = [own.get("repeated") for own in domains]
        if any(counts) and None not in counts:
            found[cell] = chosen
    return found


def _new_figures(repeats: Sequence[Sequence[Record]]) -> list[Entry]:
    """Each repeat's domains are pooled. One with no new row has no accuracy."""
    shares, accuracies = [], []
    for records in repeats:
        shares.append(sum(own["repeated"] for own in records) / sum(own["rows"] for own in records))
        if new := [own for own in records if own["rows"] > own["repeated"]]:
            sizes = [own["rows"] - own["repeated"] for own in new]
            accuracies.append(fmean([own["new_accuracy"] for own in new], sizes))
    return [percent(shares), percent(accuracies)]
