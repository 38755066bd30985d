"""The thesis's comparison of methods (8.2, 8.3) on its author's traces, in its own set-up."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from algolearn.errors import FileError
from algolearn.experiments.thesis import SORTS, over_all_sorts
from algolearn.reporting.table import Entry, Number, Table
from algolearn.storage import PathLike
from algolearn.sweeps.reports.document import Report, percent
from algolearn.sweeps.reports.sweep_report import sweep_report
from algolearn.sweeps.results import Results

METHODS = ("erm", "mldg", "fish", "dibe")
# The widths of DIBE's code in the author's scripts.
BOTTLENECKS = dict(zip(SORTS, (3, 5, 15, 11), strict=True))
# The widest layers and a validation after every step would take most of the time.
_CUTS = {"width": [128, 256, 512], "record_every": 10, "validation": 0.03}

# Appendix B at 8,192 rows: the best A_opt and A_min of any method, and the rank of each method.
_PUBLISHED = {
    "insertion_sort": (95.57, 92.24, (3, 1, 33, 13)),
    "quick_sort": (52.47, 47.83, (4, 1, 2, 5)),
    "heap_sort": (38.13, 34.33, (4, 1, 2, 5)),
    "top_down_merge_sort": (25.13, 21.2, (9, 1, 17, 35)),
}


def reference_study(traces: PathLike, sort: str, full: bool = False) -> dict[str, Any]:
    """The study of one sort, whose traces are in the folders `train` and `test` under its name."""
    train, test = (Path(traces, sort, part) for part in ("train", "test"))
    for folder in (train, test):
        if not folder.is_dir():
            raise FileError(f"there is no folder {folder}; name the traces' folder with --traces")
    methods: dict[str, dict[str, Any]] = {name: {"space": "thesis"} for name in METHODS}
    methods["dibe"]["bottleneck"] = BOTTLENECKS[sort]
    return {
        "name": "The thesis's comparison on its author's traces",
        "sources": {sort: {"source": str(train), "test": str(test)}},
        "methods": methods,
        "encoders": "raw",
        "test_rows": 4096,
        "candidates": 128 if full else 8,
        "training": {} if full else _CUTS,
    }


def reference_report(parts: Sequence[Results]) -> Report:
    """One report of the sorts' studies, which ends with the thesis's own figures."""
    study = parts[0].study | {
        "sources": {name: own for part in parts for name, own in part.study["sources"].items()},
        "trials": sum(part.study["trials"] for part in parts),
    }
    results = Results(study, [job for part in parts for job in part.jobs])
    report = sweep_report(results)
    tables = [over_all_sorts(results, {"lengths": SORTS}), _beside_the_thesis(results)]
    return replace(report, tables=[*report.tables, *tables])


def _beside_the_thesis(results: Results) -> Table:
    rows: list[list[Entry]] = []
    by_cell = results.oracles()
    for sort, (a_opt, a_min, ranks) in _PUBLISHED.items():
        rows.append(
            [sort, "thesis", Number(a_opt, None, ".2f"), Number(a_min, None, ".2f"), *ranks]
        )
        oracles = {c.method: own for c, own in by_cell.items() if c.source == sort}
        if oracles:
            best = [
                max(own.a_opt for own in oracles.values()),
                max(own.a_min for own in oracles.values()),
            ]
            own_ranks = (oracles[name].rank if name in oracles else None for name in METHODS)
            rows.append([sort, "here", *(percent([share]) for share in best), *own_ranks])
    return Table(
        "Beside the thesis: oracle figures of the best method (%), and each method's rank",
        ["source", "run", "A_opt", "A_min", *METHODS],
        rows,
        2,
        "A rank counts configurations, so a larger search gives larger ranks.",
        grouped=True,
        name="thesis",
    )
