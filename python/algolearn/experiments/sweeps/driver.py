"""`sweep`: plan a round, store the plan, run it, and again."""

import hashlib
from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

from algolearn.errors import InputError
from algolearn.experiments.study_encoder import default_encoder
from algolearn.experiments.sweeps.candidates import SHIFT, TRIAL, group_trials
from algolearn.experiments.sweeps.data import open_data
from algolearn.experiments.sweeps.results import KIND, Results
from algolearn.experiments.sweeps.search import suggest
from algolearn.experiments.sweeps.spaces import fit_arguments
from algolearn.experiments.sweeps.store import Job, writing
from algolearn.experiments.sweeps.study import LEAVE_ONE_OUT, Study, make_study, read_study, within
from algolearn.experiments.sweeps.tasks import Task
from algolearn.experiments.sweeps.trial import Context, measure_shift, run_trial
from algolearn.experiments.sweeps.workers import open_workers
from algolearn.storage import PathLike

_WORK = {TRIAL: run_trial, SHIFT: measure_shift}


def sweep(
    study: PathLike | Mapping[str, Any],
    out: PathLike,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    retry: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Results:
    """Run the trials of a study that the result file `out` lacks, and return all its results.

    `study` is a TOML file, or a dict with the same keys. The trials run in `workers` local
    processes (by default one for each core), or on the Dask cluster at the address `scheduler`.
    `retry` runs the trials that failed once more.
    """
    usual = default_encoder(out)
    checked = (
        make_study(study, ".", usual) if isinstance(study, Mapping) else read_study(study, usual)
    )
    methods = {name: arm.method for name, arm in checked.methods.items()}
    most_rows = max(*checked.rows, checked.test_rows)
    contexts, sources, left_out = {}, {}, {}
    for name, source in checked.sources.items():
        with within(f"sources.{name}"):
            data, sources[name] = open_data(source, checked.folder, most_rows)
            contexts[name] = Context(data, methods, checked.test_rows)
            left_out[name] = _left_out(checked, sources[name]["training"])
            _check_domains(checked, len(sources[name]["training"]) - (len(left_out[name]) > 1))
    total = checked.repeats * sum(
        checked.candidates_of(cell.method) * len(left_out[cell.source]) for cell in checked.cells
    )
    description = {**checked.description(), "sources": sources, "trials": total}

    with open_workers(workers, scheduler) as run, writing(out, KIND, description) as store:
        if retry:
            store.reopen_failed()
        first = {"rows": max(checked.rows), "seed": checked.seed_of(0)}
        store.plan(SHIFT, [{"source": name, **first} for name in sources])
        while True:
            jobs = store.jobs()
            if all(job.status != "planned" for job in jobs if job.kind == TRIAL):
                store.plan(TRIAL, _next_round(checked, jobs, left_out))
                jobs = store.jobs()
            planned = [job for job in jobs if job.status == "planned"]
            if not planned:
                return Results(store.description, jobs)
            tasks = [Task(job, _WORK[job.kind], contexts[job.plan["source"]]) for job in planned]
            for done, (job, outcome) in enumerate(run(tasks), len(jobs) - len(planned) + 1):
                store.finish(job, outcome)
                if progress:
                    progress(done, total + len(sources))


def _left_out(study: Study, training: list[str]) -> list[str | None]:
    """A candidate has a trial on all domains, and with leave-one-domain-out one without each."""
    if study.selection != LEAVE_ONE_OUT:
        return [None]
    if len(training) < 2:
        raise InputError(f"{LEAVE_ONE_OUT} needs two training domains, but there is only one")
    return [None, *training]


def _check_domains(study: Study, count: int) -> None:
    """Refuse a method whose first configuration needs more training domains than a trial has."""
    for name, arm in study.methods.items():
        first = {k: v[0] if isinstance(v, list) else v["min"] for k, v in arm.space.items()}
        method = fit_arguments(arm.method, first)[0]
        if not isinstance(method, str) and count < method.min_domains:
            raise InputError(
                f"{name} needs at least {method.min_domains} training domains, "
                f"but a trial would have {count}"
            )


def _next_round(
    study: Study, jobs: list[Job], left_out: Mapping[str, list[str | None]]
) -> list[dict[str, Any]]:
    """The next trials of every search. They follow from whole rounds, never from timing."""
    past, plans = group_trials(jobs), []
    for cell in study.cells:
        tried = [(c.configuration, c.validation) for c in past.get(cell, [])]
        budget = study.candidates_of(cell.method)
        if len(tried) >= budget:
            continue
        # By name, so that a search stays the same in a study with further sources or methods.
        key = int.from_bytes(hashlib.sha256(repr(tuple(cell)).encode()).digest()[:8])
        count = min(study.round_size, budget - len(tried))
        found = suggest(study.methods[cell.method].space, tried, count, budget, [study.seed, key])
        plans += [
            {
                **cell._asdict(),
                "round": len(tried) // study.round_size,
                "candidate": candidate,
                "configuration": configuration,
                "repeat": repeat,
                "seed": study.seed_of(repeat),
                "left_out": domain,
            }
            for (candidate, configuration), repeat, domain in product(
                enumerate(found, len(tried)), range(study.repeats), left_out[cell.source]
            )
        ]
    # Trials on the same data come together, so that a worker samples it once for all of them.
    order = {name: index for index, name in enumerate(study.sources)}
    return sorted(plans, key=lambda plan: (order[plan["source"]], plan["rows"], plan["repeat"]))
