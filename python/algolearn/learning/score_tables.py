"""The scores of several methods side by side.

The models were fitted on the same traces, so the first one's counts and baseline stand for all.
"""

from collections.abc import Iterable, Mapping

from algolearn.models.scores import BASELINE_NOTE, Scores, choices_note
from algolearn.reporting.document import Block
from algolearn.reporting.table import Entry, Table, amount, floored_percent
from algolearn.traces import ControlFlow

_MOST_STATES = 20


def summary_table(scores: Mapping[str, Scores], solved: Mapping[str, str]) -> Table:
    """A line for each method. `solved` has words for its closed-loop runs, if there were any."""
    first = next(iter(scores.values()))
    repeats = any((first.repeated_by_domain or {}).values())
    columns: dict[str, list[Entry]] = {
        "method": list(scores),
        "all rows": [floored_percent(own.accuracy) for own in scores.values()],
        "new rows": [floored_percent(own.new_accuracy) for own in scores.values() if repeats],
        "worst domain": [floored_percent(own.worst_domain) for own in scores.values()],
        "baseline": [floored_percent(own.baseline_worst_domain) for own in scores.values()],
        "inputs solved": [solved.get(name, "-") for name in scores if solved],
    }
    columns = {title: cells for title, cells in columns.items() if cells}
    notes = [
        "The baseline is the worst domain's accuracy with each state's commonest successor.",
        "New rows are those that do not occur in training." * repeats,
        choices_note(first.choices),
    ]
    rows = list(zip(*columns.values(), strict=True))
    return Table("Accuracy (%)", list(columns), rows, note=" ".join(filter(None, notes)))


def score_blocks(scores: Mapping[str, Scores], flow: ControlFlow) -> list[Block]:
    return [_by_state(scores, flow), _by_domain(scores), BASELINE_NOTE, _new_rows(scores)]


def _figures(rows: int | None, baseline: float, shares: Iterable[float]) -> list[Entry]:
    return [amount(rows) if rows else None, *map(floored_percent, (baseline, *shares))]


def _by_state(scores: Mapping[str, Scores], flow: ControlFlow) -> Table:
    columns = list(scores.values())
    first = columns[0]
    weakest = sorted(first.by_state, key=lambda state: min(s.by_state[state] for s in columns))
    rows = [
        [
            flow.title(state),
            *_figures(count, first.baseline_by_state[state], (s.by_state[state] for s in columns)),
        ]
        for state, count in first.rows_by_state.items()
        if state in weakest[:_MOST_STATES]
    ]
    which = "" if len(rows) == len(weakest) else f", the weakest {len(rows)} of {len(weakest)}"
    return Table(f"Accuracy by state (%){which}", ["state", "rows", "baseline", *scores], rows)


def _by_domain(scores: Mapping[str, Scores]) -> Table:
    columns = list(scores.values())
    first = columns[0]
    rows = [
        [
            name,
            "unseen" if name in first.unseen else "",
            *_figures(count, first.baseline_by_domain[name], (s.by_domain[name] for s in columns)),
        ]
        for name, count in first.rows_by_domain.items()
    ]
    total = sum(first.rows_by_domain.values())
    overall = _figures(total, first.baseline, (s.accuracy for s in columns))
    worst = _figures(None, first.baseline_worst_domain, (s.worst_domain for s in columns))
    return Table(
        "Accuracy by domain (%)",
        ["domain", "", "rows", "baseline", *scores],
        rows,
        labels=2,
        note=choices_note(first.choices),
        summary=[["all domains", "", *overall], ["worst domain", "", *worst]],
    )


def _new_rows(scores: Mapping[str, Scores]) -> Block:
    first = next(iter(scores.values()))
    repeated = first.repeated_by_domain or {}
    if not any(repeated.values()):
        return "None of these rows also occurs in training."

    def figures(rows: int, in_training: int, shares: Iterable[float | None]) -> list[Entry]:
        return [amount(in_training), amount(rows - in_training), *map(floored_percent, shares)]

    by_domain = [own.new_by_domain or {} for own in scores.values()]
    rows = [
        [name, *figures(count, repeated[name], (shares.get(name) for shares in by_domain))]
        for name, count in first.rows_by_domain.items()
    ]
    totals = sum(first.rows_by_domain.values()), sum(repeated.values())
    return Table(
        "Accuracy on the rows that do not occur in training (%)",
        ["domain", "also in training", "new rows", *scores],
        rows,
        summary=[["all domains", *figures(*totals, (own.new_accuracy for own in scores.values()))]],
    )
