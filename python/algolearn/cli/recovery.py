"""Prints the program that whole runs give away."""

from pathlib import Path

from algolearn.cli.output import progress_bar
from algolearn.errors import AlgolearnError
from algolearn.models.model import Model
from algolearn.models.rules.model import RuleModel
from algolearn.recovery.recover import check_recoverable, recover
from algolearn.traces import Traces
from algolearn.traces.runs import are_whole_runs, listed, reconstruct


def report_recovery(train: Traces, test: Traces, rules: Model | None, out: Path | None) -> None:
    """Does nothing unless the traces are whole runs of an unknown program."""
    if train.flow.fingerprint or not are_whole_runs(train):
        return
    checked = test if are_whole_runs(test) and test.real == train.real else None
    if not isinstance(rules, RuleModel):
        return _report_cut_runs(train, checked)
    try:
        check_recoverable(train)
    except AlgolearnError as error:
        _report_cut_runs(train, checked)
        print(f"\nNo program is recovered: {error}.")
        return
    with progress_bar("recovering the program") as progress:
        recovery = recover(train, rules, test=checked, progress=progress)
    if out:
        recovery.save(out / "recovered.py")
    print(f"\nRecovered program\n\n{recovery}")
    if checked is not None and not recovery.gaps and not recovery.verdict.endless:
        right, runs = recovery.replay(checked)
        print(f"It ends with the right values on {right:,} of {runs:,} test runs.")


def _report_cut_runs(train: Traces, test: Traces | None) -> None:
    parts = [train] if test is None else [train, test]
    if cut := list(dict.fromkeys(run for part in parts for run in reconstruct(part).cut)):
        print(f"\nCut off, so that the last row is no decision: {listed(cut)}.")
