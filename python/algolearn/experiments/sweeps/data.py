"""The data of a study's sources, in a form that travels to workers with no shared disk."""

import hashlib
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from algolearn.errors import AlgolearnError, FileError, InputError, advice, unknown
from algolearn.experiments.sources import names_program, open_program
from algolearn.experiments.sweeps.study import Source
from algolearn.limits import check_table
from algolearn.machine.program import Program
from algolearn.models.schema import Schema
from algolearn.programs import ALL
from algolearn.sampling import Domain
from algolearn.sampling.inputs import named_domains, unseen_domains
from algolearn.sampling.partition import hold_out, sample_train_and_test, without_training_runs
from algolearn.traces import Traces, read_traces

# Rows of each domain in the sample that shows whether a program's inputs have changed.
_PROBE_ROWS = 256


@dataclass(frozen=True)
class Sampled:
    """A program, with the text of its files if it is the user's. Workers sample it themselves."""

    source: Source
    files: tuple[tuple[str, bytes], ...] = ()

    def make(self, rows: int, test_rows: int, seed: int) -> tuple[Traces, Traces]:
        with self.opened() as (program, domains, unseen):
            most = max(rows, test_rows)
            train, test = sample_train_and_test(program, domains, unseen, most, seed, threads=1)
        return _thinned(train, rows, seed), _thinned(test, test_rows, seed)

    @contextmanager
    def opened(self) -> Iterator[tuple[Program, Any, Any]]:
        """The program, the domains to train on, and those that only the test sees."""
        with TemporaryDirectory() as folder:
            for name, content in self.files:
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(content)
            name = str(Path(folder, self.source.source)) if self.files else self.source.source
            domains, unseen = self.source.domains, self.source.unseen
            try:
                with _neighbours(Path(folder)):
                    program = open_program(name)
                    if domains:
                        yield program, domains, unseen
                    else:
                        yield program, named_domains(program), unseen or unseen_domains(program)
            except AlgolearnError as error:
                raise type(error)(str(error).replace(folder + os.sep, "")) from None


@dataclass(frozen=True)
class Stored:
    """Traces that were read once. They are known by their digest."""

    digest: str
    train: Traces = field(compare=False)
    test: Traces | None = field(compare=False)
    unseen: tuple[str, ...]

    def make(self, rows: int, test_rows: int, seed: int) -> tuple[Traces, Traces]:
        train, test = self.train, self.test
        hidden = np.isin(train.domain.astype(str), self.unseen)
        if test is None:
            train, held = hold_out(train[~hidden], seed)
            test = Traces.concatenate([held, self.train[hidden]]) if hidden.any() else held
        else:
            train = train[~hidden]
        return _thinned(train, rows, seed), _thinned(test, test_rows, seed)


Data: TypeAlias = Sampled | Stored


@lru_cache(maxsize=1)
def train_and_test(data: Data, rows: int, test_rows: int, seed: int) -> tuple[Traces, Traces]:
    """Trials come in an order in which neighbours share their data."""
    return data.make(rows, test_rows, seed)


def open_data(source: Source, folder: Path, most_rows: int = 1) -> tuple[Data, dict[str, Any]]:
    """The data, once it has proved usable, and a description that changes whenever it does."""
    name = source.source if source.source in ALL else str(folder / source.source)
    # The rest is whatever could change without a sample showing it.
    data, rest = (_sampled if names_program(name) else _stored)(source, name, folder)
    train, test = data.make(_PROBE_ROWS, _PROBE_ROWS, 0)
    unseen = Schema.of(train).unseen(test.domains)
    if isinstance(data, Sampled):
        check_table(most_rows * len(test.domains), len(test.feature_names))
    return data, {
        "digest": _digest(train, test, extra=rest),
        "training": list(map(str, train.domains)),
        "unseen": list(map(str, unseen)),
    }


def _sampled(source: Source, name: str, folder: Path) -> tuple[Data, str]:
    if source.test is not None or source.columns:
        raise InputError("test and columns are for stored traces; a program's rows are sampled")
    if not all(isinstance(domain, Domain) for domain in source.unseen):
        raise InputError("for a program, unseen lists tables, as in { mean = 0, std = 100 }")
    data = Sampled(source)
    if name not in ALL:
        file, _, function = (name, "", "") if name.endswith(".py") else name.rpartition(":")
        path = Path(file).resolve()
        with _neighbours(path.parent) as imported:
            open_program(name)
        files = sorted(file for file in {path, *imported} if file.is_relative_to(path.parent))
        contents = tuple((f.relative_to(path.parent).as_posix(), f.read_bytes()) for f in files)
        data = Sampled(replace(source, source=f"{path.name}:{function}"), contents)
    with data.opened() as (program, domains, unseen):
        for domain in named_domains(program, domains).values():
            if isinstance(domain, Domain) and domain in source.unseen:
                raise InputError(f"{domain.name} is both a training domain and an unseen one")
        # A sample would miss a change to one input of a long list.
        lists = [
            inputs
            for group in (domains, unseen)
            for inputs in (named_domains(program, group) if group else {}).values()
            if not isinstance(inputs, Domain) and not callable(inputs)
        ]
    return data, json.dumps(lists, default=lambda value: np.asarray(value).tolist())


def _stored(source: Source, name: str, folder: Path) -> tuple[Data, str]:
    if source.domains or not all(isinstance(domain, str) for domain in source.unseen):
        raise InputError("traces have their own domains; only unseen may name some of them")
    if not Path(name).exists():
        raise FileError(f"{name} is no file and no built-in program; {advice(source.source, ALL)}")
    train = read_traces(name, **dict(source.columns))
    test = None
    if source.test:
        given = read_traces(folder / source.test, **dict(source.columns))
        seen = train[~np.isin(train.domain.astype(str), list(map(str, source.unseen)))]
        test = without_training_runs(Schema.of(train).adopt(given), seen)
    parts = [train] if test is None else [train, test]
    known = tuple(str(domain) for part in parts for domain in part.domains)
    for domain in source.unseen:
        if domain not in known:
            raise unknown("domain", domain, known)
    unseen = tuple(map(str, source.unseen))
    if set(map(str, train.domains)) <= set(unseen):
        raise InputError("unseen leaves no domain to train on")
    digest = _digest(*parts)
    return Stored(digest, train, test, unseen), digest


@contextmanager
def _neighbours(folder: Path) -> Iterator[list[Path]]:
    """Import the modules of `folder` afresh in the block. The list then gets their files.

    Otherwise a long-lived process would keep the first helper of that name that it ever saw.
    """
    own = {file.stem for file in folder.glob("*.py")}
    own |= {file.parent.name for file in folder.glob("*/__init__.py")}
    own -= {"algolearn", "__main__", *sys.stdlib_module_names}

    def take() -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in [*sys.modules] if name.split(".")[0] in own}

    hidden, files = take(), list[Path]()
    try:
        yield files
    finally:
        files += [Path(module.__file__) for module in take().values() if module.__file__]
        sys.modules.update(hidden)


def _thinned(traces: Traces, most: int, seed: int) -> Traces:
    """Random rows of each domain, until `most` of them are at branching states."""
    rng, kept = np.random.default_rng(seed), np.zeros(len(traces), bool)
    branching = traces.branching
    for index in range(len(traces.domains)):
        rows = rng.permutation(np.flatnonzero(traces.domain_index == index))
        kept[rows[branching[rows].cumsum() <= most]] = True
    return traces[kept]


def _digest(*parts: Traces, extra: str = "") -> str:
    digest = hashlib.sha256(extra.encode())
    for part in parts:
        digest.update(
            json.dumps([part.flow.fingerprint, part.feature_names, part.domains]).encode()
        )
        columns = [part.column(index) for index in range(len(part.feature_names))]
        for column in (*columns, part.state, part.successor, part.domain_index, part.run):
            digest.update(column.tobytes())
    return digest.hexdigest()[:16]
