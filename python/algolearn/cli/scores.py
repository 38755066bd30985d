"""Prints the scores of several methods side by side."""

from collections.abc import Mapping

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
