"""The tables of a sweep."""

import json
from collections import Counter
from functools import partial
from statistics import fmean

from algolearn.errors import InputError
from algolearn.experiments.learning.rejection import rejection_note
from algolearn.experiments.reports.document import (
    TEST_COLUMNS,
    Picture,
    Report,
    paired_entries,
    percent,
    provenance,
)
from algolearn.experiments.reports.new_rows import new_rows, new_rows_by_domain
from algolearn.experiments.reports.pictures import draw_methods
from algolearn.experiments.sweeps.candidates import TRIAL, Candidate, Cell
from algolearn.experiments.sweeps.results import METRICS, Results, by_domain
from algolearn.experiments.sweeps.statistics import LEVEL, paired_tests
from algolearn.models.scores import BASELINE_NOTE, choices_note
from algolearn.reporting.table import Entry, Number, Table

# A source, an encoder and a number of rows: the methods in one group are rivals.
Group = tuple[str, str, int]

_SELECTIONS = {
    "validation": "held-out runs of the training domains",
    "leave-one-domain-out": "each training domain in turn, left out of training",
}


def sweep_report(results: Results, against: str | None = None, metric: str = "worst") -> Report:
    """Methods are tested on `metric` against the one named `against`, by default the first ERM."""
    study, groups = results.study, _groups(results)
    if metric not in METRICS:
        raise InputError(f"the metric must be one of {', '.join(METRICS)}, not {metric!r}")
    if against is None:
        plain = [name for name, arm in study["methods"].items() if arm["method"] == "erm"]
        against = "erm" if "erm" in plain else next(iter(plain), None)
    elif against not in study["methods"]:
        raise InputError(f"the study has no method {against!r}, only {', '.join(study['methods'])}")
    trials = [job for job in results.jobs if job.kind == TRIAL]
    notes = provenance(trials, study["trials"], "trials")
    notes.append(
        f"Configurations were chosen by accuracy on {_SELECTIONS[study['selection']]}. "
        f"Figures are means over {study['repeats']} repeat(s), with 95% intervals."
    )
    notes += [f"{source}: {choices_note(own)}" for source, own in results.choices.items()]
    rejecting = dict.fromkeys(job.plan["source"] for job in trials if job.result.get("rejects"))
    notes += [f"{source}: {rejection_note()}" for source in rejecting]
    tables = [
        _accuracy(results, groups),
        new_rows(results),
        *([_tests(results, against, metric)] if against is not None else []),
        _configurations(results),
        _oracles(results),
        _failures(results),
    ]
    pictures = []
    for group, chosen in groups.items():
        source, encoder, rows = group
        shifts, unseen = results.shifts.get(source, {}), study["sources"][source]["unseen"]
        draw = partial(draw_methods, chosen, list(study["methods"]), shifts, unseen)
        title = f"{source}: {encoder} encoder, {rows:,} rows"
        pictures.append(Picture(title, draw, _domains(results, {group: chosen})))
    details = [_domains(results, groups)]
    if (by_domains := new_rows_by_domain(results)).rows:
        details.append(by_domains)
    return Report(study["name"], notes, [t for t in tables if t.rows], pictures, details)


def _groups(results: Results) -> dict[Group, dict[str, Candidate]]:
    groups: dict[Group, dict[str, Candidate]] = {}
    for cell, candidate in results.chosen.items():
        groups.setdefault(cell[:3], {})[cell.method] = candidate
    return groups


def _accuracy(results: Results, groups: dict[Group, dict[str, Candidate]]) -> Table:
    metrics = ("all", "unseen", "worst")
    rows: list[list[Entry]] = []
    for group, chosen in groups.items():
        lines = [("(baseline)", next(iter(chosen.values())), "baseline")]
        lines += [(name, candidate, "accuracy") for name, candidate in chosen.items()]
        for name, candidate, of in lines:
            rows.append(
                [*group, name, *(percent(results.scores(candidate, m, of)) for m in metrics)]
            )
    header = [*Cell._fields, *(METRICS[metric] for metric in metrics)]
    return Table("Test accuracy (%)", header, rows, 4, BASELINE_NOTE, grouped=True, name="accuracy")


def _tests(results: Results, against: str, metric: str) -> Table:
    family = {
        cell: differences
        for cell in results.chosen
        if cell.method != against and (differences := results.differences(cell, against, metric))
    }
    tests = zip(family, paired_tests(list(family.values())), strict=True)
    return Table(
        f"Difference from {against} on {METRICS[metric]} (points)",
        [*Cell._fields, *TEST_COLUMNS],
        [[*cell, *paired_entries(test)] for cell, test in tests],
        4,
        f"Paired t-tests over the repeats. The verdict is at {LEVEL:.0%} after Holm's correction "
        f"for these {len(family)} comparison(s); the intervals are not corrected.",
        grouped=True,
        name="tests",
    )


def _configurations(results: Results) -> Table:
    rows: list[list[Entry]] = []
    for cell, chosen in results.chosen.items():
        space = results.study["methods"][cell.method]["space"]
        searched = ", ".join(
            f"{name} {value:.3g}" if isinstance(value, float) else f"{name} {json.dumps(value)}"
            for name, value in chosen.configuration.items()
            if len(space[name]) > 1
        )
        tried = sum(candidate.complete for candidate in results.candidates[cell])
        rows.append([*cell, searched, tried, percent([chosen.validation])])
    header = [*Cell._fields, "configuration", "candidates", "validation"]
    return Table("Chosen configurations", header, rows, 5, grouped=True, name="configurations")


def _oracles(results: Results) -> Table:
    return Table(
        "Oracle figures, chosen on the test data (%)",
        [*Cell._fields, "oracle A_opt", "oracle A_min", "oracle rank"],
        [
            [*cell, percent([oracle.a_opt]), percent([oracle.a_min]), oracle.rank]
            for cell, oracle in results.oracles().items()
        ],
        4,
        "The best accuracy on all domains and on the worst one that any configuration reached, and "
        "the place of that A_min among the configurations of all methods. These overstate what a "
        "user would get.",
        grouped=True,
        name="oracle",
    )


def _failures(results: Results) -> Table:
    counts = Counter(
        (job.plan["source"], job.plan.get("method", f"({job.kind})"), job.error)
        for job in results.jobs
        if job.status == "failed"
    )
    rows = [[*key, count] for key, count in counts.items()]
    note = "A configuration with a failed trial is never chosen."
    return Table(
        "Failures",
        ["source", "method", "error", "trials"],
        rows,
        3,
        note,
        grouped=True,
        name="failures",
    )


def _domains(results: Results, groups: dict[Group, dict[str, Candidate]]) -> Table:
    methods = list(results.study["methods"])
    rows: list[list[Entry]] = []
    for group, chosen in groups.items():
        scores = {name: by_domain(candidate) for name, candidate in chosen.items()}
        shifts = results.shifts.get(group[0], {})
        for domain, baseline in by_domain(next(iter(chosen.values())), "baseline").items():
            seen = domain not in results.study["sources"][group[0]]["unseen"]
            rows.append(
                [
                    *(*group, domain, "training" if seen else "unseen"),
                    Number(shifts[domain]) if domain in shifts else None,
                    percent([fmean(baseline)]),
                    *(percent(scores.get(name, {}).get(domain, [])) for name in methods),
                ]
            )
    header = [*Cell._fields[:3], "domain", "kind", "shift", "(baseline)", *methods]
    return Table(
        "Test accuracy by domain (%)", header, rows, 5, BASELINE_NOTE, grouped=True, name="domains"
    )
