"""The program that whole runs give away, and what is to be said of it."""

from algolearn.errors import AlgolearnError
from algolearn.learning.splits import Split
from algolearn.models.model import Model
from algolearn.models.rules.model import RuleModel
from algolearn.recovery.recover import recover
from algolearn.recovery.result import Recovery
from algolearn.reporting.document import Block, Listing
from algolearn.reporting.progress import Stages
from algolearn.traces import Traces
from algolearn.traces.runs import are_whole_runs, listed, reconstruct


def try_recovery(
    split: Split, rules: Model | None, stages: Stages
) -> tuple[Recovery | None, list[Block]]:
    """Gives nothing unless the traces are whole runs of an unknown program."""
    train, test = split.train, split.test
    if train.flow.fingerprint or not are_whole_runs(train):
        return None, []
    # Such as (turns) or (event=='timer'), which are derived from a log and are no variables.
    if any(name.startswith("(") for name in train.feature_names):
        return None, ["For the program behind this log, use `algolearn recover`."]
    checked = test if are_whole_runs(test) and test.real == train.real else None
    if not isinstance(rules, RuleModel):
        return None, _cut_runs(train, checked)
    try:
        with stages("recovering the program"):
            recovery = recover(train, test=checked)
    except AlgolearnError as error:
        return None, [*_cut_runs(train, checked), f"No program is recovered: {error}."]
    verdict = "verified" if recovery.verified else "not verified"
    words = f"The program behind these runs is recovered, and {verdict}."
    if checked is not None and not recovery.gaps and not recovery.verdict.endless:
        right, runs = recovery.replay(checked)
        words += f" It replays {right:,} of {runs:,} test runs."
    return recovery, [Listing("Recovered program", f"\n{recovery}"), words]


def _cut_runs(train: Traces, test: Traces | None) -> list[Block]:
    parts = [train] if test is None else [train, test]
    cut = list(dict.fromkeys(run for part in parts for run in reconstruct(part).cut))
    return [f"Cut off, so that the last row is no decision: {listed(cut)}."] if cut else []
