"""The traces to train on and those to score on, from a program or from traces."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError, RunError, unknown
from algolearn.files.arrays import Label
from algolearn.learning.rejection import RAISED, accepted_domains
from algolearn.limits import MAX_STEPS
from algolearn.machine.program import Program
from algolearn.models.schema import Schema
from algolearn.sampling.domains import PRESETS, Preset
from algolearn.sampling.inputs import Source, named_domains, specialize_for, unseen_domains
from algolearn.sampling.partition import (
    OTHER_SEED,
    hold_out,
    sample_train_and_test,
    without_training_runs,
)
from algolearn.sampling.sampler import sample
from algolearn.traces import Traces


class ProgramDomains(NamedTuple):
    """A program's domains by name: those to train on, and those that only the test sees."""

    train: dict[Label, Source]
    unseen: dict[Label, Source]

    @classmethod
    def of(cls, program: Program, train: Any = None, unseen: Any = None) -> "ProgramDomains":
        """Each is in a form that `sample` takes. `train` may also be a preset or its name.

        By default, the unseen domains are those of the preset, or else of the program if it is
        trained on its own domains.
        """
        if isinstance(train, str):
            if train not in PRESETS:
                raise unknown("preset", train, PRESETS)
            train = PRESETS[train]
        if isinstance(train, Preset):
            train, unseen = train.train, train.unseen if unseen is None else unseen
        known = named_domains(program, train)
        if unseen is None:
            return cls(known, unseen_domains(program) if train is None else {})
        empty = isinstance(unseen, Collection) and not len(unseen)
        other = {} if empty else named_domains(program, unseen)
        return cls(
            known, {f"{name} (test)" if name in known else name: other[name] for name in other}
        )

    @property
    def both(self) -> dict[Label, Source]:
        return self.train | self.unseen


@dataclass(frozen=True)
class Split:
    """No run is on both sides, unless the test traces are the training traces themselves."""

    train: Traces
    test: Traces
    # The domains of given test traces that were left out, because they repeat training runs.
    repeating: tuple[Label, ...] = ()
    # The share of each domain's inputs that the program rejects. It is None if none was met.
    rejected: Mapping[Label, float] | None = None


def split_program(
    program: Program,
    domains: ProgramDomains,
    rows: int,
    seed: int,
    test: Traces | None = None,
    *,
    max_steps: int = MAX_STEPS,
    **options: Any,
) -> Split:
    """Sample both sides, or only the training side. The `options` are those of `sample`."""

    def attempt(own: ProgramDomains) -> Split:
        if test is None:
            return Split(
                *sample_train_and_test(program, *own, rows, seed, max_steps=max_steps, **options)
            )
        # Test traces may well have been sampled with this very seed.
        train = sample(program, own.train, rows, seed ^ OTHER_SEED, max_steps=max_steps, **options)
        return split_traces(train, seed, test)

    try:
        return attempt(domains)
    except RunError as error:
        if error.cause != RAISED:
            raise
    needed = domains.both if test is None else domains.train
    kept, rejected = accepted_domains(specialize_for(program, needed), needed, max_steps)
    accepted = ProgramDomains(
        *({name: kept[name] for name in side if name in kept} for side in domains)
    )
    return replace(attempt(accepted), rejected=rejected)


def split_traces(
    traces: Traces, seed: int, test: Traces | None = None, unseen: Collection[Label] = ()
) -> Split:
    """With no `test`, some runs of each domain are held out, and all of the `unseen` domains."""
    hidden = _unseen_rows(traces, test, unseen)
    seen = traces[~hidden] if hidden.any() else traces
    if test is None:
        train, held = hold_out(seen, seed)
        return Split(train, Traces.concatenate([held, traces[hidden]]) if hidden.any() else held)
    given = Schema.of(traces).adopt(test)
    kept = without_training_runs(given, seen)
    return Split(seen, kept, tuple(name for name in given.domains if name not in kept.domains))


def _unseen_rows(
    traces: Traces, test: Traces | None, unseen: Collection[Label]
) -> NDArray[np.bool_]:
    names, own = list(map(str, unseen)), list(map(str, traces.domains))
    known = own if test is None else [*own, *map(str, test.domains)]
    for name in names:
        if name not in known:
            raise unknown("domain", name, known)
    if names and set(own) <= set(names):
        raise InputError("unseen leaves no domain to train on")
    return np.array([name in names for name in own], bool)[traces.domain_index]


def digest_of(*parts: Traces, extra: str = "") -> str:
    digest = hashlib.sha256(extra.encode())
    for part in parts:
        digest.update(
            json.dumps([part.flow.fingerprint, part.feature_names, part.domains]).encode()
        )
        columns = [part.column(index) for index in range(len(part.feature_names))]
        for column in (*columns, part.state, part.successor, part.domain_index, part.run):
            digest.update(column.tobytes())
    return digest.hexdigest()[:16]
