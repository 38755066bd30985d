"""Training and test traces for a source, with no run on both sides."""

from typing import Any

import numpy as np

from algolearn.errors import InputError
from algolearn.graph import Program
from algolearn.traces.domains import Domain
from algolearn.traces.inputs import named_domains
from algolearn.traces.sampling import Progress, sample
from algolearn.traces.traces import Traces

HELD_OUT = 0.2


def hold_out(traces: Traces, seed: int) -> tuple[Traces, Traces]:
    train, test = traces.split(HELD_OUT, seed)
    if not len(test):
        raise InputError("no domain has two runs, so none can be held out; give test traces")
    return train, test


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
        taken = set(zip(held.domain.tolist(), held.run.tolist(), strict=True))
        runs = zip(train.domain.tolist(), train.run.tolist(), strict=True)
        train = train[np.array([run not in taken for run in runs])]
        parts.append(held)
    if tested:
        second = report(rows * len(known))
        parts.append(sample(program, tested, rows, seed ^ _TEST_SEED, progress=second, **options))
    return train, Traces.concatenate(parts)


# Far from any seed that a user would pick, so that no training seed gives another's test rows.
_TEST_SEED = 1 << 62
