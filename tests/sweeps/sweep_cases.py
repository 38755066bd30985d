"""Small studies, and result files with scores of the test's choosing."""

import os
import sqlite3
import time
from contextlib import closing
from itertools import product
from pathlib import Path

import algolearn as al
from algolearn.sweeps.store import JobOutcome, writing

PROGRAM = """
import algolearn as al
from euclid_inputs import pairs_below

@al.algorithm(
    domains={"small": pairs_below(20), "medium": pairs_below(60)},
    test_domains={"large": pairs_below(500)},
)
def gcd(a, b):
    while a != b:
        if a > b:
            a -= b
        else:
            b -= a
    return a
"""
INPUTS = """
def pairs_below(limit):
    return lambda rng: rng.integers(1, limit, size=2)
"""
# A user's program with a neighbour, and stored traces: both must reach workers without a disk.
STUDY = """
rows = 96
test_rows = 64
repeats = 2
candidates = 4
round_size = 2
encoders = "standardized"

[sources.gcd]
source = "euclid.py:gcd"

[sources.stored]
source = "sorts.traces"
unseen = ["wide"]

[training]
steps = 12
record_every = 6
width = 16
lr = { min = 0.001, max = 0.1, log = true }

[methods.erm]

[methods.mldg]
meta_weight = [0.5, 1]
"""
TRIALS = 2 * 2 * 4 * 2
TINY = {
    "sources": ["insertion_sort"],
    "methods": ["erm"],
    "rows": 64,
    "test_rows": 16,
    "repeats": 2,
    "training": {"steps": 6, "width": 8},
}


def write_study(folder):
    domains = {"low": al.Domain(0, 10), "high": al.Domain(30, 10), "wide": al.Domain(0, 300)}
    al.sample(al.programs.insertion_sort, domains, 200, seed=0).save(folder / "sorts.traces")
    for name, text in {"euclid.py": PROGRAM, "euclid_inputs.py": INPUTS, "s.toml": STUDY}.items():
        (folder / name).write_text(text)
    return folder / "s.toml"


def rows_of(path, columns="id, kind, plan, status, result, error", where="1"):
    """The jobs, read without the package."""
    with closing(sqlite3.connect(path, timeout=60)) as database:
        return database.execute(f"SELECT {columns} FROM jobs WHERE {where} ORDER BY id").fetchall()


def write_results(path, methods, source="sort", domains=("near", "far"), name="made up"):
    """`methods` gives each candidate as (validation, a pair of accuracies for each repeat).

    The first domain is the training one and has 300 rows; the second has 100.
    """
    repeats = len(next(iter(methods.values()))[0][1])
    description = {
        "name": name,
        "sources": {source: {"training": domains[:1], "unseen": domains[1:]}},
        "methods": {key: {"method": "erm", "space": {"width": [1, 2, 3]}} for key in methods},
        "encoders": ["raw"],
        "rows": [10],
        "selection": "validation",
        "repeats": repeats,
        "trials": repeats * sum(map(len, methods.values())),
    }
    with writing(path, "sweep", description) as store:
        for method, candidates in methods.items():
            for (index, (validation, scores)), repeat in product(
                enumerate(candidates), range(repeats)
            ):
                plan = {"source": source, "encoder": "raw", "rows": 10, "method": method}
                plan |= {"round": 0, "candidate": index, "configuration": {"width": index + 1}}
                store.plan("trial", [plan | {"repeat": repeat, "seed": repeat, "left_out": None}])
                tested = {
                    domain: {"accuracy": accuracy, "baseline": 0.5, "rows": rows}
                    for domain, accuracy, rows in zip(
                        domains, scores[repeat], (300, 100), strict=True
                    )
                }
                curves = {"loss": {"steps": [1, 2], "values": [0.7, 0.2]}}
                result = {"validation": validation, "domains": tested, "curves": curves}
                store.finish(store.jobs()[-1], JobOutcome(result))
        store.plan("shift", [{"source": source}])
        store.finish(store.jobs()[-1], JobOutcome(dict(zip(domains, (0.1, 0.9), strict=True))))
    return path


def end_if_fatal(function, context, plan):
    """Stands in for `execute`. The fatal job lasts until the others wait behind it."""
    if plan["name"] == "fatal":
        time.sleep(0.3)
        os._exit(1)
    return JobOutcome({})


def work_or_die(folder, plan):
    """A job that takes its process down on its first `deaths` attempts."""
    import torch

    log = Path(folder, plan["name"])
    with log.open("a") as file:
        file.write("x")
    if len(log.read_text()) <= plan["deaths"]:
        os._exit(1)
    return {"threads": torch.get_num_threads(), "blas": os.environ["OPENBLAS_NUM_THREADS"]}
