"""The tables of a sweep that set apart the test rows which also occur in training."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from algolearn.reporting.table import Entry, Table
from algolearn.sweeps.candidates import Candidate, Cell
from algolearn.sweeps.reports.document import percent
from algolearn.sweeps.results import Results

# What a trial stores of one test domain.
Record = dict[str, Any]

_TITLE = "Test accuracy on the rows that do not occur in training"
_FIGURES = ("also in training", "new rows")
_NOTE = (
    "The share of test rows with the state and the features of a training row, and the accuracy on "
    "the others. Only those show whether a model has learned more than its rows by heart."
)


def new_rows(results: Results) -> Table:
    rows = [
        [*cell, *_figures([list(trial.result["domains"].values()) for trial in chosen.tested])]
        for cell, chosen in _with_repeated_rows(results).items()
    ]
    header = [*Cell._fields, *_FIGURES]
    return Table(f"{_TITLE} (%)", header, rows, 4, _NOTE, grouped=True, name="new_rows")


def new_rows_by_domain(results: Results) -> Table:
    rows = []
    for cell, chosen in _with_repeated_rows(results).items():
        repeats: dict[str, list[list[Record]]] = {}
        for trial in chosen.tested:
            for domain, record in trial.result["domains"].items():
                repeats.setdefault(domain, []).append([record])
        rows += [[*cell, domain, *_figures(own)] for domain, own in repeats.items()]
    header = [*Cell._fields, "domain", *_FIGURES]
    return Table(f"{_TITLE}, by domain (%)", header, rows, 5, _NOTE, name="new_rows_by_domain")


def _with_repeated_rows(results: Results) -> dict[Cell, Candidate]:
    """The chosen candidates that were scored on such rows. Trials of 0.1.0 did not count them."""
    found = {}
    for cell, chosen in results.chosen.items():
        domains = (own for trial in chosen.tested for own in trial.result["domains"].values())
        counts = [own.get("repeated") for own in domains]
        if any(counts) and None not in counts:
            found[cell] = chosen
    return found


def _figures(repeats: Sequence[Sequence[Record]]) -> list[Entry]:
    """Each repeat's domains are pooled. One with no new row has no accuracy."""
    shares, accuracies = [], []
    for records in repeats:
        shares.append(sum(own["repeated"] for own in records) / sum(own["rows"] for own in records))
        if new := [own for own in records if own["rows"] > own["repeated"]]:
            sizes = [own["rows"] - own["repeated"] for own in new]
            accuracies.append(fmean([own["new_accuracy"] for own in new], sizes))
    return [percent(shares), percent(accuracies)]
