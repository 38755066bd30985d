"""Tables 1 to 4 and Figure 1 of the paper on GGD, with the controls and tests that it lacks."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from algolearn.reporting.table import Entry, Number, Table
from algolearn.sweeps.reports.document import (
    TEST_COLUMNS,
    Picture,
    Report,
    paired_entries,
    percent,
    provenance,
)
from algolearn.sweeps.statistics import mean_of, paired_tests
from algolearn.sweeps.store import Job

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KIND = "ggd"
BEST, FINAL, AVERAGE = "best (oracle)", "final", "average (oracle)"
_SHIFTED_TESTS = ("unseen colour", "reversed")
_PICTURED_TASK = "red 90%"
_ORACLE = "The best checkpoint is chosen on the test data, as in the paper."


def score(run: Job, test: str, checkpoint: str, part: str | None = None) -> float:
    """Accuracy on `part` (by default on `test`) at the end, or where that on `test` peaked."""
    accuracy = run.result["accuracy"]
    values = accuracy[part or test]
    best, final = values[np.argmax(accuracy[test])], values[-1]
    return float({BEST: best, FINAL: final, AVERAGE: (best + final) / 2}[checkpoint])


class _Runs:
    """The runs of every seed that all methods and networks have finished, so all have partners."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        lacking = {job.plan["seed"] for job in jobs if job.status != "done"}
        self.jobs = [job for job in jobs if job.plan["seed"] not in lacking]
        self.networks, self.methods, tasks = (
            list(dict.fromkeys(job.plan[key] for job in self.jobs))
            for key in ("network", "method", "task")
        )
        unshifted = {job.plan["task"] for job in self.jobs if "test" in job.result["accuracy"]}
        self.unshifted = [task for task in tasks if task in unshifted]
        self.shifted = [task for task in tasks if task not in unshifted]

    def of(self, tasks: Collection[str], network: str, method: str) -> list[Job]:
        return [
            job
            for job in self.jobs
            if job.plan["task"] in tasks
            if (job.plan["network"], job.plan["method"]) == (network, method)
        ]

    def scores(self, tasks: Collection[str], network: str, method: str, *how: str) -> list[float]:
        return [score(run, *how) for run in self.of(tasks, network, method)]

    def gains(
        self, tasks: Collection[str], network: str, pair: Sequence[str], *how: str
    ) -> list[float]:
        own, other = (self.scores(tasks, network, method, *how) for method in pair)
        return [a - b for a, b in zip(own, other, strict=True)]

    def gain(self, tasks: Collection[str], network: str, method: str, *how: str) -> Entry:
        gains = self.gains(tasks, network, (method, "plain"), *how)
        return None if method == "plain" else percent(gains, "+.2f")


def ggd_report(jobs: Sequence[Job]) -> Report:
    runs = _Runs(jobs)
    notes = provenance(jobs, len(jobs), "runs")
    notes += dict.fromkeys(f"A run failed: {job.error}" for job in jobs if job.error)
    notes.append(
        '"plain" is the paper\'s TGD. "random" picks among the same losses as GGD, but by chance. '
        "Figures are means over seeds, with 95% intervals."
    )
    makers: list[Callable[[_Runs], Table]] = [_table_1, _table_2, _table_3, _table_4]
    tables = [make(runs) for make in (*makers, _tests, _correlations)]
    pictures = [
        Picture(
            f"Figure 1: {network} on {_PICTURED_TASK}, first seed", partial(_draw, runs, network)
        )
        for network in runs.networks
        if _PICTURED_TASK in runs.shifted
    ]
    title = "Generalization gradient descent"
    return Report(title, notes, [table for table in tables if table.rows], pictures)


def _table_1(runs: _Runs) -> Table:
    columns = list(product((BEST, FINAL), ("training", "test")))
    rows = [
        [task, *who, *(percent(runs.scores([task], *who, "test", *how)) for how in columns)]
        for task in runs.unshifted
        for who in product(runs.networks, runs.methods)
    ]
    header = ["data", "network", "method", *(f"{part}, {when}" for when, part in columns)]
    return Table(
        "Table 1: accuracy in distribution (%)",
        header,
        rows,
        3,
        _ORACLE,
        grouped=True,
        name="table1",
    )


def _table_2(runs: _Runs) -> Table:
    rows = []
    for task, network, method in product(runs.unshifted, runs.networks, runs.methods):
        row: list[Entry] = [task, network, method]
        for part in ("training", "test"):
            which = [task], network, method, "test", AVERAGE, part
            row += [percent(runs.scores(*which)), runs.gain(*which)]
        rows.append(row)
    header = ["data", "network", "method", "training", "training gain", "test", "test gain"]
    title = "Table 2: average of best (oracle) and final accuracy, and gain over plain (%)"
    return Table(title, header, rows, 3, grouped=True, name="table2")


def _shifted_rows(runs: _Runs, columns: Sequence[Collection[str]], gain: bool) -> list[list[Entry]]:
    measures = [(_SHIFTED_TESTS[0], BEST, "training")]
    measures += [(test, when, test) for test, when in product(_SHIFTED_TESTS, (BEST, FINAL))]
    return [
        [
            *(network, f"{how[2]}, {how[1]}", method),
            *(percent(runs.scores(tasks, network, method, *how)) for tasks in columns),
            *([runs.gain(runs.shifted, network, method, *how)] if gain else []),
        ]
        for network, how, method in product(runs.networks, measures, runs.methods)
        if runs.shifted
    ]


def _table_3(runs: _Runs) -> Table:
    return Table(
        "Table 3: accuracy out of distribution (%)",
        ["network", "accuracy", "method", *runs.shifted],
        _shifted_rows(runs, [[task] for task in runs.shifted], gain=False),
        3,
        "A column gives the colour that training never saw, and how often colour and label agreed "
        f"in training. Chance is 50%. {_ORACLE}",
        grouped=True,
        name="table3",
    )


def _table_4(runs: _Runs) -> Table:
    colours: dict[str, list[str]] = {}
    for task in runs.shifted:
        colours.setdefault(task.split()[0], []).append(task)
    return Table(
        "Table 4: averages out of distribution, and gain over plain (%)",
        ["network", "accuracy", "method", *colours, "all", "gain"],
        _shifted_rows(runs, [*colours.values(), runs.shifted], gain=True),
        3,
        grouped=True,
        name="table4",
    )


def _tests(runs: _Runs) -> Table:
    tests = [(task, [task], "test") for task in runs.unshifted]
    tests += [(test, runs.shifted, test) for test in _SHIFTED_TESTS if runs.shifted]
    family = {
        (name, network, when, control): runs.gains(tasks, network, ("GGD", control), test, when)
        for (name, tasks, test), network in product(tests, runs.networks)
        for when, control in product((FINAL, BEST), ("random", "plain"))
    }
    outcomes = zip(family.items(), paired_tests(list(family.values())), strict=True)
    return Table(
        "GGD less its controls (points of test accuracy)",
        ["test", "network", "checkpoint", "control", "pairs", *TEST_COLUMNS],
        [[*key, len(gains), *paired_entries(test)] for (key, gains), test in outcomes],
        4,
        f"Paired t-tests, with Holm's correction for these {len(family)} comparisons.",
        grouped=True,
        name="tests",
    )


def _correlations(runs: _Runs) -> Table:
    from scipy.stats import spearmanr

    def correlation(own: list[Job], name: str) -> Entry:
        curves = [run.result | run.result["accuracy"] for run in own]
        pairs = [(curve["ratio"], curve[name]) for curve in curves if name in curve]
        found = [spearmanr(*pair).statistic for pair in pairs if np.ptp(pair, axis=1).all()]
        return Number(*mean_of(found), "+.2f") if found else None

    names = (*_SHIFTED_TESTS, "error")
    rows = [
        [*who, *(correlation(runs.of(runs.shifted, *who), name) for name in names)]
        for who in product(runs.networks, runs.methods)
        if runs.shifted
    ]
    return Table(
        "Rank correlation of the generalization ratio with test accuracy and generalization error",
        ["network", "method", *names],
        rows,
        2,
        "Over the checkpoints of each run. If the paper is right, it is negative for the two "
        "accuracies and positive for the error (its equation 7).",
        grouped=True,
        name="correlations",
    )


def _draw(runs: _Runs, network: str) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 5), layout="constrained")
    panels: Any = figure.subplots(2, len(runs.methods), sharex=True, sharey="row", squeeze=False)
    for method, above, below in zip(runs.methods, *panels, strict=True):
        result = runs.of([_PICTURED_TASK], network, method)[0].result
        for part in ("training", *_SHIFTED_TESTS):
            above.plot(result["steps"], 100 * np.array(result["accuracy"][part]), ".-", label=part)
        below.plot(result["steps"], result["ratio"], ".-", color="C3")
        above.set_title(method)
        below.set_xlabel("step")
        above.grid(alpha=0.3)
        below.grid(alpha=0.3)
    panels[0, 0].set_ylabel("accuracy (%)")
    panels[1, 0].set_ylabel("generalization ratio")
    figure.legend(handles=panels[0, 0].lines, loc="outside upper center", ncols=3)
    return figure
