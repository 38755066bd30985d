"""The thesis's comparison of methods (8.2, 8.3) and its ablation of DIBE (8.4), as studies."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from algolearn.reporting.table import Table
from algolearn.sweeps.candidates import Cell
from algolearn.sweeps.reports.document import (
    TEST_COLUMNS,
    Report,
    paired_entries,
    percent,
)
from algolearn.sweeps.reports.sweep_report import sweep_report
from algolearn.sweeps.results import Results
from algolearn.sweeps.statistics import paired_tests

SORTS = ("insertion_sort", "quick_sort", "heap_sort", "top_down_merge_sort")
SHIFTS = ("values", "lengths")
ENCODERS = ("raw", "comparison")
ABLATIONS: dict[str, dict[str, Any]] = {
    "no binary loss": {"binary": False},
    "no contrastive loss": {"contrastive": False},
    "erm pretraining": {"pretraining": "erm"},
}

# So small a budget would leave a search to luck. Instead all methods try the same three rates.
_TRAINING = {"lr": [0.001, 0.005, 0.025], "steps": 1000, "batch_size": 128, "record_every": 100}
# Each method makes about 1,000 updates on about 128,000 rows. A step of MLDG takes two batches,
# as do half of DIBE's, and a step of Fish makes an update on each of the six domains.
_EQUAL_WORK: dict[str, dict[str, Any]] = {
    "erm": {},
    "mldg": {"batch_size": 64},
    "fish": {"steps": 167, "record_every": 17},
    "dibe": {"batch_size": 85, "binary_weight": 0.001, "contrastive_weight": 0.03},
}


def source_name(sort: str, shift: str) -> str:
    return f"{sort}, {shift}"


def methods_study(full: bool = False) -> dict[str, Any]:
    """Four sorts, two kinds of shift, two encoders and four methods."""
    return _study("Methods on four sorts", SORTS, _methods(full), full)


def ablation_study(full: bool = False) -> dict[str, Any]:
    """DIBE on insertion sort, whole and with each of three parts taken out, beside ERM."""
    usual = _methods(full)
    methods = {"erm": usual["erm"], "dibe": usual["dibe"]}
    methods |= {name: {"method": "dibe", **usual["dibe"], **off} for name, off in ABLATIONS.items()}
    if not full:
        methods["erm pretraining"]["batch_size"] = _TRAINING["batch_size"]
    return _study("Ablation of DIBE", SORTS[:1], methods, full) | {"repeats": 5 if full else 10}


def methods_report(results: Results) -> Report:
    """The report of any sweep, and last the question that the thesis asks."""
    report = sweep_report(results)
    shifts = {shift: [source_name(sort, shift) for sort in SORTS] for shift in SHIFTS}
    return replace(report, tables=[*report.tables, over_all_sorts(results, shifts)])


def ablation_report(results: Results) -> Report:
    return sweep_report(results, against="dibe")


def over_all_sorts(results: Results, shifts: Mapping[str, Sequence[str]]) -> Table:
    """A repeat's score is its mean over the sorts, which gives fewer tests and less noise.

    `shifts` has the names of the four sorts' sources under each kind of shift.
    """
    scores = {}
    for key in product(shifts, *(results.study[axis] for axis in ("encoders", "rows", "methods"))):
        cells = [Cell(source, *key[1:]) for source in shifts[key[0]]]
        if all(cell in results.chosen for cell in cells):
            own = [results.scores(results.chosen[cell], "worst") for cell in cells]
            scores[key] = np.mean(own, axis=0)
    family = {
        key: (own - scores[*key[:3], "erm"]).tolist()
        for key, own in scores.items()
        if key[3] != "erm" and (*key[:3], "erm") in scores
    }
    tests = dict(zip(family, map(paired_entries, paired_tests([*family.values()])), strict=True))
    untested = [None] * len(TEST_COLUMNS)
    return Table(
        "Worst-domain accuracy averaged over the four sorts (%), and difference from erm",
        ["shift", *Cell._fields[1:], "worst domain", *TEST_COLUMNS],
        [[*key, percent(own.tolist()), *tests.get(key, untested)] for key, own in scores.items()],
        4,
        f"Paired t-tests, with Holm's correction for these {len(family)} comparisons.",
        grouped=True,
        name="sorts",
    )


def _methods(full: bool) -> dict[str, dict[str, Any]]:
    return {name: {"space": "thesis"} if full else own for name, own in _EQUAL_WORK.items()}


def _study(
    name: str, sorts: tuple[str, ...], methods: dict[str, Any], full: bool
) -> dict[str, Any]:
    sources = {
        source_name(sort, shift): {"source": sort, "domains": shift}
        for shift in SHIFTS
        for sort in sorts
    }
    # The thesis searches a fifth of each space, and less of DIBE's.
    budget = {"rows": [8192, 16384], "test_rows": 8192, "candidates": 40}
    study = {"name": name, "sources": sources, "methods": methods, "encoders": ENCODERS}
    return study | (budget if full else {"training": _TRAINING})
