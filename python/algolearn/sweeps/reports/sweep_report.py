"""The tables of a sweep."""

from functools import partial
from statistics import fmean

from algolearn.errors import InputError
from algolearn.learning.rejection import rejection_note
from algolearn.limits import check_choice
from algolearn.models.scores import BASELINE_NOTE, choices_note
from algolearn.reporting.table import Entry, Number, Table
from algolearn.sweeps.candidates import TRIAL, Candidate, Cell
from algolearn.sweeps.comparison import BASELINE
from algolearn.sweeps.reports.comparison_report import comparison_report
from algolearn.sweeps.reports.document import (
    Picture,
    Report,
    percent,
    provenance,
)
from algolearn.sweeps.reports.pictures import draw_methods
from algolearn.sweeps.reports.tables import (
    configurations,
    failures,
    new_rows,
    new_rows_by_domain,
    tests,
)
from algolearn.sweeps.results import METRICS, Results, by_domain

# A source, an encoder and a number of rows: the methods in one group are rivals.
Group = tuple[str, str | None, int | None]

_SELECTIONS = {
    "validation": "held-out {} of the training domains",
    "leave-one-domain-out": "each training domain in turn, left out of training",
}


def sweep_report(results: Results, against: str | None = None, metric: str | None = None) -> Report:
    """Methods are tested on `metric` against the one named `against`, by default the first ERM."""
    study = results.study
    if against is None:
        plain = [name for name, arm in study["methods"].items() if arm["method"] == "erm"]
        against = "erm" if "erm" in plain else next(iter(plain), None)
    elif against not in study["methods"]:
        raise InputError(f"the study has no method {against!r}, only {', '.join(study['methods'])}")
    if results.of_own_task or study.get("hold_out"):
        return comparison_report(results, _notes(results), against, metric)
    metric, groups = metric or "worst", _groups(results)
    check_choice("the metric", metric, METRICS)
    tables = [
        _accuracy(results, groups),
        new_rows(results),
        *([_tests(results, against, metric)] if against is not None else []),
        configurations(results),
        _oracles(results),
        failures(results),
    ]
    pictures = []
    for group, chosen in groups.items():
        source, encoder, rows = group
        shifts, unseen = results.shifts.get(source, {}), study["sources"][source]["unseen"]
        draw = partial(draw_methods, chosen, list(study["methods"]), shifts, unseen)
        title = f"{source}: {encoder} encoder, {rows:,} rows"
        # The title already gives the source, the encoder and the rows.
        table = _domains(results, {group: chosen}).without_labels(len(group))
        pictures.append(Picture(title, draw, table))
    details = [_domains(results, groups)]
    if (by_domains := new_rows_by_domain(results)).rows:
        details.append(by_domains)
    return Report(study["name"], _notes(results), [t for t in tables if t.rows], pictures, details)


def _notes(results: Results) -> list[str]:
    study, trials = results.study, [job for job in results.jobs if job.kind == TRIAL]
    notes = provenance(trials, study["trials"], "trials")
    selection = _SELECTIONS[study["selection"]].format("rows" if results.of_own_task else "runs")
    notes.append(
        f"Configurations were chosen by {results.measure.name} on {selection}. "
        f"Figures are means over {study['repeats']} repeat(s), with 95% intervals."
    )
    choices = {results.origin(fold)[0]: own for fold, own in results.choices.items()}
    notes += [f"{source}: {choices_note(own)}" for source, own in choices.items()]
    rejecting = (job.plan["source"] for job in trials if job.result.get("rejects"))
    sources = dict.fromkeys(results.origin(fold)[0] for fold in rejecting)
    return notes + [f"{source}: {rejection_note()}" for source in sources]


def _groups(results: Results) -> dict[Group, dict[str, Candidate]]:
    groups: dict[Group, dict[str, Candidate]] = {}
    for cell, candidate in results.chosen.items():
        groups.setdefault(cell[:3], {})[cell.method] = candidate
    return groups


def _accuracy(results: Results, groups: dict[Group, dict[str, Candidate]]) -> Table:
    metrics = ("all", "unseen", "worst")
    rows: list[list[Entry]] = []
    for group, chosen in groups.items():
        lines = [(BASELINE, next(iter(chosen.values())), "baseline")]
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
    return tests(results, family, against, METRICS[metric])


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
    header = [*Cell._fields[:3], "domain", "kind", "shift", BASELINE, *methods]
    return Table(
        "Test accuracy by domain (%)", header, rows, 5, BASELINE_NOTE, grouped=True, name="domains"
    )
