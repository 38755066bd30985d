"""Training and test traces for a source, with no run on both sides."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from algolearn.errors import InputError
from algolearn.graph import Program
from algolearn.rows import number_rows
from algolearn.traces.columns import Label
from algolearn.traces.domains import Domain
from algolearn.traces.inputs import Source, named_domains
from algolearn.traces.sampling import Progress, sample
from algolearn.traces.traces import Traces

HELD_OUT = 0.2
# Far from any seed that a user would pick, so that its runs are no other seed's.
OTHER_SEED = 1 << 62


def hold_out(traces: Traces, seed: int) -> tuple[Traces, Traces]:
    train, test = traces.split(HELD_OUT, seed)
    if not len(test):
        raise InputError("no domain has two runs, so none can be held out; give test traces")
    return train, test


def without_training_runs(test: Traces, train: Traces) -> Traces:
    """The test traces less the runs that are copies from training, as one seed for both gives.

    Run numbers alone tell nothing, so a domain's runs count as copies if all rows that agree with
    a training row in run and order agree with it in everything. The features must be in one order.
    """
    kept = np.ones(len(test), bool)
    for name in set(test.domains) & set(train.domains):
        sides = [
            (t, np.flatnonzero(t.domain_index == t.domains.index(name))) for t in (test, train)
        ]
        run, order, state, successor = (
            np.concatenate([getattr(side, field)[rows] for side, rows in sides])
            for field in ("run", "order", "state", "successor")
        )
        own, others = (rows for _, rows in sides)
        places, last = number_rows([run, order])
        twins = last[places[: len(own)]]
        paired = np.flatnonzero(twins >= len(own))
        twins = twins[paired]
        features = test.features[own[paired]], train.features[others[twins - len(own)]]
        if np.array_equal(*features) and all(
            np.array_equal(labels[paired], labels[twins]) for labels in (state, successor)
        ):
            kept[own] = ~np.isin(test.run[own], test.run[own[paired]])
    if len(test) and not kept.any():
        raise InputError(
            "all test rows are training rows; sample them with another seed, or give no test traces"
        )
    return test[kept]


def sample_train_and_test(
    program: Program,
    domains: Any,
    unseen: Any,
    rows: int,
    seed: int,
    progress: Progress | None = None,
    balanced: bool = False,
    **options: Any,
) -> tuple[Traces, Traces]:
    """Traces of `domains` to train on, and traces of other runs of those and of `unseen`."""
    known = named_domains(program, domains)
    other = named_domains(program, unseen) if unseen else {}
    fresh = all(isinstance(source, Domain) or callable(source) for source in known.values())
    tested = known | other if fresh else other
    total = rows * (len(known) + len(tested))

    def report(offset: int) -> Progress | None:
        return progress and (lambda done, _: progress(offset + done, total))

    train = sample(program, known, rows, seed, progress=report(0), balanced=balanced, **options)
    parts = []
    if not fresh:
        # A list has no further inputs to give.
        natural = sample(program, known, rows, seed, **options) if balanced else train
        held = hold_out(natural, seed)[1]
        taken = set(_inputs(held, known))
        train = train[np.array([run not in taken for run in _inputs(train, known)])]
        parts.append(held)
    if tested:
        second = report(rows * len(known))
        parts.append(sample(program, tested, rows, seed ^ OTHER_SEED, progress=second, **options))
    return train, Traces.concatenate(parts)


def _inputs(traces: Traces, sources: Mapping[Label, Source]) -> list[object]:
    """What tells each row's input from the others. One input may stand in lists more than once."""

    @cache
    def identity(domain: int, run: int) -> object:
        source = sources[traces.domains[domain]]
        if isinstance(source, Domain) or callable(source):
            return traces.domains[domain], run
        return json.dumps(source[run], default=lambda value: np.asarray(value).tolist())

    return list(map(identity, traces.domain_index.tolist(), traces.run.tolist()))
