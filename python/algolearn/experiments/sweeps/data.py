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

from algolearn.errors import AlgolearnError, FileError, InputError, advice
from algolearn.experiments.learning.splits import Domains, Split, split_program, split_traces
from algolearn.experiments.sources import names_program, open_program
from algolearn.experiments.sweeps.study import Source
from algolearn.limits import check_table
from algolearn.machine.program import Program
from algolearn.models.schema import Schema
from algolearn.programs import BUILT_IN
from algolearn.sampling import Domain
from algolearn.sampling.inputs import is_random
from algolearn.sampling.partition import plain_text
from algolearn.traces import Traces, read_traces

# Rows of each domain in the sample that shows whether a program's inputs have changed.
_PROBE_ROWS = 256


@dataclass(frozen=True)
class Sampled:
    """A program, with the text of its files if it is the user's. Workers sample it themselves."""

    source: Source
    files: tuple[tuple[str, bytes], ...] = ()

    def make(self, rows: int, test_rows: int, seed: int) -> Split:
        with self.opened() as (program, domains):
            split = split_program(program, domains, max(rows, test_rows), seed, threads=1)
        return _thinned_split(split, rows, test_rows, seed)

    @contextmanager
    def opened(self) -> Iterator[tuple[Program, Domains]]:
        with TemporaryDirectory() as folder:
            for name, content in self.files:
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(content)
            name = str(Path(folder, self.source.source)) if self.files else self.source.source
            domains, unseen = self.source.domains or None, self.source.unseen or None
            try:
                with _neighbours(Path(folder)):
                    program = open_program(name)
                    yield program, Domains.of(program, domains, unseen)
            except AlgolearnError as error:
                raise type(error)(str(error).replace(folder + os.sep, "")) from None


@dataclass(frozen=True)
class Stored:
    """Traces that were read once. They are known by their digest.

    With test traces, `train` already lacks the `unseen` domains.
    """

    digest: str
    train: Traces = field(compare=False)
    test: Traces | None = field(compare=False)
    unseen: tuple[str, ...]

    def make(self, rows: int, test_rows: int, seed: int) -> Split:
        if self.test is None:
            split = split_traces(self.train, seed, unseen=self.unseen)
        else:
            split = Split(self.train, self.test)
        return _thinned_split(split, rows, test_rows, seed)


Data: TypeAlias = Sampled | Stored


@lru_cache(maxsize=1)
def train_and_test(data: Data, rows: int, test_rows: int, seed: int) -> Split:
    """Trials come in an order in which neighbours share their data."""
    return data.make(rows, test_rows, seed)


def open_data(source: Source, folder: Path, most_rows: int = 1) -> tuple[Data, dict[str, Any]]:
    """The data, once it has proved usable, and a description that changes whenever it does."""
    name = source.source if source.source in BUILT_IN else str(folder / source.source)
    # The rest is whatever could change without a sample showing it.
    data, rest = (_sampled if names_program(name) else _stored)(source, name, folder)
    probe = data.make(_PROBE_ROWS, _PROBE_ROWS, 0)
    train, test = probe.train, probe.test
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
    if name not in BUILT_IN:
        file, _, function = (name, "", "") if name.endswith(".py") else name.rpartition(":")
        path = Path(file).resolve()
        with _neighbours(path.parent) as imported:
            open_program(name)
        files = sorted(file for file in {path, *imported} if file.is_relative_to(path.parent))
        contents = tuple((f.relative_to(path.parent).as_posix(), f.read_bytes()) for f in files)
        data = Sampled(replace(source, source=f"{path.name}:{function}"), contents)
    with data.opened() as (_, domains):
        for domain in domains.train.values():
            if isinstance(domain, Domain) and domain in source.unseen:
                raise InputError(f"{domain.name} is both a training domain and an unseen one")
        # A sample would miss a change to one input of a long list.
        return data, plain_text([own for own in domains.both.values() if not is_random(own)])


def _stored(source: Source, name: str, folder: Path) -> tuple[Data, str]:
    if source.domains or not all(isinstance(domain, str) for domain in source.unseen):
        raise InputError("traces have their own domains; only unseen may name some of them")
    if not Path(name).exists():
        hint = advice(source.source, BUILT_IN)
        raise FileError(f"{name} is no file and no built-in program; {hint}")
    train = read_traces(name, **dict(source.columns))
    unseen = tuple(map(str, source.unseen))
    if not source.test:
        digest = _digest(train)
        return Stored(digest, train, None, unseen), digest
    split = split_traces(
        train, 0, read_traces(folder / source.test, train, **dict(source.columns)), unseen
    )
    digest = _digest(train, split.test)
    return Stored(digest, split.train, split.test, unseen), digest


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


def _thinned_split(split: Split, rows: int, test_rows: int, seed: int) -> Split:
    train, test = _thinned(split.train, rows, seed), _thinned(split.test, test_rows, seed)
    return replace(split, train=train, test=test)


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
