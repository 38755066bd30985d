"""Prints the scores of several methods side by side."""

from collections.abc import Iterable, Mapping

from algolearn.cli.output import percent, print_table
from algolearn.models.scores import Scores
from algolearn.traces import ControlFlow

_MOST_STATES = 20


def print_scores(scores: Mapping[str, Scores], flow: ControlFlow) -> None:
    columns = list(scores.values())
    first = columns[0]
    header = ["rows", "baseline", *scores]

    def figures(rows: int | None, *shares: float) -> list[str]:
        return [f"{rows:,}" if rows else "", *map(percent, shares)]

    weakest = sorted(first.by_state, key=lambda state: min(s.by_state[state] for s in columns))
    shown = [state for state in first.by_state if state in weakest[:_MOST_STATES]]
    states = [
        [
            flow.title(state),
            *figures(
                first.rows_by_state[state],
                first.baseline_by_state[state],
                *(s.by_state[state] for s in columns),
            ),
        ]
        for state in shown
    ]
    which = "" if len(shown) == len(weakest) else f", the weakest {len(shown)} of {len(weakest)}"
    print_table(f"Accuracy by state (%){which}", ["state", *header], states)

    domains = [
        [
            name,
            "unseen" if name in first.unseen else "",
            *figures(rows, first.baseline_by_domain[name], *(s.by_domain[name] for s in columns)),
        ]
        for name, rows in first.rows_by_domain.items()
    ]
    total = sum(first.rows_by_domain.values())
    overall = figures(total, first.baseline, *(s.accuracy for s in columns))
    worst = figures(None, first.baseline_worst_domain, *(s.worst_domain for s in columns))
    summary = [["all domains", "", *overall], ["worst domain", "", *worst]]
    print_table("Accuracy by domain (%)", ["domain", "", *header], domains, summary, labels=2)
    print("\nThe baseline takes each state's commonest successor in training.")
    _print_new_rows(scores)


def _print_new_rows(scores: Mapping[str, Scores]) -> None:
    """The models were fitted on the same traces, so the first one's counts stand for all."""
    first = next(iter(scores.values()))
    repeated = first.repeated_by_domain
    if repeated is None:
        print("How many of these rows also occur in training is unknown.")
        return
    if not any(repeated.values()):
        print("None of these rows also occurs in training.")
        return

    def figures(rows: int, in_training: int, shares: Iterable[float | None]) -> list[str]:
        cells = ["-" if share is None else percent(share) for share in shares]
        return [f"{in_training:,}", f"{rows - in_training:,}", *cells]

    by_domain = [own.new_by_domain or {} for own in scores.values()]
    domains = [
        [name, *figures(rows, repeated[name], (shares.get(name) for shares in by_domain))]
        for name, rows in first.rows_by_domain.items()
    ]
    totals = sum(first.rows_by_domain.values()), sum(repeated.values())
    overall = ["all domains", *figures(*totals, (own.new_accuracy for own in scores.values()))]
    header = ["domain", "also in training", "new rows", *scores]
    print_table(
        "Accuracy on the rows that do not occur in training (%)", header, domains, [overall]
    )
