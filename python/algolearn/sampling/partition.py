"""Training and test traces for a source, with no run on both sides."""

import json
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np

from algolearn.errors import InputError
from algolearn.files.arrays import Label, comparable, respellings
from algolearn.machine.program import Program
from algolearn.reporting.progress import Progress
from algolearn.rows import Indices, number_rows
from algolearn.sampling.inputs import Source, is_random, named_domains
from algolearn.sampling.sampler import sample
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
    """The test traces less each domain that repeats training runs, as one seed for both gives.

    The whole domain goes, because its other runs may be no fair sample: balancing takes the rare
    ones. The features of both must be in one order.
    """
    spelling, kept = respellings(test.domains, train.domains), np.ones(len(test), bool)
    for index, name in enumerate(test.domains):
        if (name := spelling.get(name, name)) in train.domains:
            rows = test.domain_index == index
            others = train.domain_index == train.domains.index(name)
            kept[rows] = not _repeats(test[rows], train[others])
    if len(test) and not kept.any():
        raise InputError(
            "every test domain repeats training runs; make the test traces from other inputs "
            "(sample them with another --seed), or give none"
        )
    return test[kept]


def _repeats(a: Traces, b: Traces) -> bool:
    """Run numbers alone tell nothing: the rows that both have under them must be equal too."""
    # In a program's whole runs the order counts states, and in its sampled rows decisions.
    sampled = a.flow.fingerprint and a.branching.all() != b.branching.all()
    fields = ("run",) if sampled else ("run", "order")

    def numbers(*names: str, features: bool = False) -> list[Indices]:
        columns = [np.concatenate([getattr(a, name), getattr(b, name)]) for name in names]
        if features:
            columns += list(comparable(np.concatenate([a.features, b.features])).T)
        return np.split(number_rows(columns)[0], [len(a)])

    places, contents = numbers(*fields), numbers(*fields, "state", "successor", features=True)
    for own, other in ((0, 1), (1, 0)):
        paired = np.isin(places[own], places[other])
        if paired.any() and np.isin(contents[own][paired], contents[other]).all():
            return True
    return False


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
    fresh = all(map(is_random, known.values()))
    tested = known | other if fresh else other
    total = rows * (len(known) + len(tested))

    def report(offset: int) -> Progress | None:
        if progress is None:
            return None
        return lambda done, _: progress(offset + done, total)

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
        source: Any = sources[traces.domains[domain]]
        return (traces.domains[domain], run) if is_random(source) else plain_text(source[run])

    return list(map(identity, traces.domain_index.tolist(), traces.run.tolist()))


def plain_text(inputs: object) -> str:
    """The same text for equal inputs in any process, be they held in lists, tuples or arrays."""
    return json.dumps(_plain(inputs))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {"dict": _plain(list(value.items()))}
    if isinstance(value, set | frozenset):
        return {"set": sorted(map(plain_text, value))}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return list(map(_plain, value))
    # A value outside the subset is refused when its turn comes to be run.
    return value if isinstance(value, int | float | str | None) else repr(type(value))
