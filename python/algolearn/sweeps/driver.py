"""`sweep`: plan a round, store the plan, run it, and again."""

import hashlib
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch

from algolearn.errors import BackendError, InputError
from algolearn.methods import as_device
from algolearn.models.encoders import DEFAULT_ENCODER, Comparison
from algolearn.models.rules.model import RULES
from algolearn.reporting.progress import Progress, watched
from algolearn.storage import PathLike
from algolearn.sweeps.candidates import SHIFT, TRIAL, group_trials
from algolearn.sweeps.context import Context
from algolearn.sweeps.data import open_data
from algolearn.sweeps.parsing import within
from algolearn.sweeps.pickling import pickled
from algolearn.sweeps.results import KIND, TASK, Results
from algolearn.sweeps.search import suggest
from algolearn.sweeps.statistics import ACCURACY, MEASURES, Measure
from algolearn.sweeps.store import Job, damage, reading, writing
from algolearn.sweeps.study import (
    Study,
    check_domains,
    folds_of,
    left_out_of,
    make_study,
    read_study,
)
from algolearn.sweeps.trial import measure_shift, run_trial
from algolearn.sweeps.user_tasks import trial as task_trial
from algolearn.sweeps.workers import Call, Workers, finish_planned, open_workers, outcomes_of

_WORK: dict[str, Any] = {TRIAL: run_trial, SHIFT: measure_shift}
# The share by which a loss may differ on another processor or device.
_ROUNDING = 1e-3


def sweep(
    study: PathLike | Mapping[str, Any],
    out: PathLike,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str | torch.device = "cpu",
    retry: bool = False,
    progress: Progress | bool | None = None,
) -> Results:
    """Run the trials of a study that the result file `out` lacks, and return all its results.

    `study` is a TOML file, or a dict with the same keys. The trials run in `workers` local
    processes, or on the Dask cluster at the address `scheduler`, and train on `device`. By default
    there is a process for each core, and at most four if they share a GPU.
    `retry` runs the trials that failed once more. `progress` is True for a bar, or a function
    `(done, total)`.

    Keys ignore letter case, and a file's paths start from its own folder. Every study has:
        methods: a list, or a table of each one's options. There `method` may name a built-in one,
            a subclass of `Method`, an instance or "file.py:name", and `space` a preset. Traces also
            take "rules".
        training: options that all methods share. They override a preset, and a method's own both.
        hold_out: "each", or the names of the domains to test on in turn.
        repeats (5), seed (0), name ("study").
        candidates (20), round_size (4): the configurations tried for a method, and at a time.
        selection: "validation", the default, or "leave-one-domain-out".
        rows, test_rows: the most from each domain; 8,192 and 2,048 for traces, and else all. A list
            of `rows` compares several sizes.

    Options are the fields of the method's class, the parameters of `network`, and of `train` these:
    steps, batch_size, lr, schedule, weight_decay, keep, patience, tolerance, record_every, and
    optimizer ("adam", "adamw", "sgd", "rmsprop", a class or a function of the weights). The network
    for traces has width, layers, activation ("relu", "sigmoid", or one a layer: "relu_sigmoid"),
    bottleneck, decoder_width, decoder_layers, balanced and validation. That for a table has layers
    (2), width (128) and bottleneck (16).

    A task of your own has:
        network: makes a new module. For a table it is given `inputs` and `outputs` if it has them.
        domains: as for `train`, or a table, or a function that returns either.
        loss: a function of the output and the target, by default cross-entropy.
        unseen: the domains that no trial trains on.
        validation (0.2), test (0.2, or 0 with `unseen` or `hold_out`): a share of each training
            domain, or a dict of your own sets. A test set with a new name counts as unseen.
        columns: of a table, its `domain`, its `label` or else a numeric `target`, its `features`,
            and a `group` whose rows are never split.

    A study of programs and traces has `encoders` ("auto"), and `sources`: a list, or for each:
        source: a built-in name, "file.py:function", a function, a path or Traces.
        domains: a preset's name, a list of `{mean, std, length_mean, length_std}`, or any domains.
        unseen: further domains of a program, or those of traces that training does not see.
        test: test traces. By default it is a fifth of each domain's runs.
        columns: the options of `read_traces`.
    """
    device = _device_name(device, local=scheduler is None)
    usual = _default_encoder(out)
    checked = (
        make_study(study, ".", usual) if isinstance(study, Mapping) else read_study(study, usual)
    )
    description = checked.description()
    if checked.task is not None:
        description[TASK] = checked.task.description()
    sources, contexts = _open_sources(checked, device)
    left_out = {name: left_out_of(checked, own["training"]) for name, own in sources.items()}
    trials = checked.repeats * sum(
        checked.candidates_of(cell.method) * len(left_out[cell.source])
        for cell in checked.cells(sources)
    )
    description |= {"sources": sources, "trials": trials}

    with open_workers(workers, scheduler, device) as run, ExitStack() as stack:
        work, measure, shifts = _WORK, ACCURACY, list(sources)
        if checked.task is not None:
            context = contexts[shifts[0]]
            description[TASK] |= _probe(checked, context, run, out)
            measure = MEASURES[description[TASK]["measure"]]
            work, shifts = {TRIAL: task_trial.run_trial}, []
            contexts = dict.fromkeys(contexts, replace(context, measure=measure.name))
        store = stack.enter_context(writing(out, KIND, description))
        tell = stack.enter_context(watched(progress, checked.name, "trial"))
        if retry:
            store.reopen_failed()
        first = {"rows": max(rows or 0 for rows in checked.rows), "seed": checked.seed_of(0)}
        store.plan(SHIFT, [{"source": name, **first} for name in shifts])

        def call_of(job: Job) -> Call:
            return Call(job, work[job.kind], contexts[job.plan["source"]])

        while True:
            jobs = store.jobs()
            if all(job.status != "planned" for job in jobs if job.kind == TRIAL):
                store.plan(TRIAL, _next_round(checked, jobs, left_out, measure))
                jobs = store.jobs()
            if all(job.status != "planned" for job in jobs):
                return Results(store.description, jobs)
            for done in finish_planned(store, run, call_of, device):
                if tell:
                    tell(done, trials + len(shifts))


def _device_name(device: str | torch.device, local: bool) -> str:
    """A cluster's workers may have a device that this machine lacks."""
    if local:
        as_device(device)
    try:
        return str(torch.device(device))
    except RuntimeError as error:
        raise BackendError(f"PyTorch knows no device {device!r}: {error}") from error


def _open_sources(study: Study, device: str) -> tuple[dict[str, Any], dict[str, Context[Any]]]:
    """The description and the context of each fold. Those of one source share their context."""
    with within("methods"):
        arms = pickled(study.methods)
    descriptions, contexts = {}, {}

    def add(name: str, data: Any, description: Mapping[str, Any]) -> None:
        folds = folds_of(study, name, description)
        held_out = {fold: own.get("held_out") for fold, own in folds.items()}
        descriptions.update(folds)
        context = Context(data, arms, held_out, study.test_rows, study.seed_of(0), device)
        contexts.update(dict.fromkeys(folds, context))
        training = next(iter(folds.values()))["training"]
        leaves_one_out = len(left_out_of(study, training)) > 1
        check_domains(study, len(training) - 1 if leaves_one_out else len(training))

    if study.task is not None:
        if any(arm.method == RULES for arm in study.methods.values()):
            raise InputError("rules are learned from traces, and train no network of yours")
        with within("the task"):
            data = pickled(study.task)
        add(TASK, data, study.task.domains_by_role())
    most_rows = max(rows or 0 for rows in [*study.rows, study.test_rows])
    for name, source in study.sources.items():
        with within(f"sources.{name}"):
            add(name, *open_data(source, study.folder, most_rows))
    study.check_size(len(descriptions))
    return descriptions, contexts


def _probe(study: Study, context: Context[Any], run: Workers, out: PathLike) -> dict[str, Any]:
    """What a worker finds when it tries the task, so that a mistake in it begins no file."""
    rows = min(study.rows, key=lambda count: count or 0)
    job = Job(0, "probe", {"rows": rows}, "planned", {}, None, {}, 0.0)
    ((_, outcome),) = outcomes_of(run, [Call(job, task_trial.probe, context)])
    if (found := outcome.result) is None:
        raise InputError(f"the task fails on its first rows: {outcome.error}")
    if Path(out).is_file():
        with reading(out) as store, damage(out):
            stored = store.description.get(TASK, {}).get("losses", [])
            old, new = np.array(stored, float), np.array(found["losses"], float)
        if old.shape == new.shape and np.allclose(old, new, _ROUNDING, 0, equal_nan=True):
            found["losses"] = stored
    return found


def _next_round(
    study: Study, jobs: list[Job], left_out: Mapping[str, list[str | None]], measure: Measure
) -> list[dict[str, Any]]:
    """The next trials of every search. They follow from whole rounds, never from timing."""
    past, plans = group_trials(jobs), []
    for cell in study.cells(left_out):
        tried = [(c.configuration, c.merit(measure)) for c in past.get(cell, [])]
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
    order = {name: index for index, name in enumerate(left_out)}
    return sorted(
        plans, key=lambda plan: (order[plan["source"]], plan["rows"] or 0, plan["repeat"])
    )


def _default_encoder(results: PathLike) -> str:
    """The default, unless the result file was begun when that was the comparison encoder."""
    if Path(results).is_file():
        with reading(results) as store:
            if store.description.get("encoders") == [Comparison.name]:
                return Comparison.name
    return DEFAULT_ENCODER
