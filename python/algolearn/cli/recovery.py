"""Prints the program that whole runs give away."""

from pathlib import Path

from algolearn.cli.output import progress_bar
from algolearn.errors import AlgolearnError
from algolearn.models.model import Model
from algolearn.models.recovery.recover import check_recoverable, recover
from algolearn.models.rules.model import RuleModel
from algolearn.traces import Traces
from algolearn.traces.runs import are_whole_runs


def report_recovery(train: Traces, test: Traces, rules: Model | None, out: Path | None) -> None:
    """Does nothing unless the traces are whole runs of an unknown program, and there are rules."""
    if not isinstance(rules, RuleModel) or train.flow.fingerprint or not are_whole_runs(train):
        return
    try:
        check_recoverable(train)
    except AlgolearnError as error:
        print(f"\nNo program is recovered: {error}.")
        return
    with progress_bar("recovering the program") as progress:
        recovery = recover(train, rules, progress=progress)
    print(f"\nRecovered program\n\n{recovery}")
    for gap in recovery.gaps:
        print(f"Incomplete: {gap}.")
    if not recovery.unexplained and are_whole_runs(test):
        right, runs = recovery.replay(test)
        print(f"It ends with the right values on {right:,} of {runs:,} test runs.")
    if out:
        recovery.save(out / "recovered.py")
