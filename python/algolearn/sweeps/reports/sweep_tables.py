"""The tables that the report of every sweep has: tests, configurations and failures."""

import json
from collections import Counter
from collections.abc import Mapping

from algolearn.reporting.table import Entry, Table
from algolearn.sweeps.candidates import Cell
from algolearn.sweeps.reports.document import TEST_COLUMNS, paired_entries
from algolearn.sweeps.results import Results
from algolearn.sweeps.statistics import LEVEL, paired_tests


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
