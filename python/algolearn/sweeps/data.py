"""The data of a study's sources, in a form that travels to workers with no shared disk."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FunctionType
from typing import Any, TypeAlias

import numpy as np

from algolearn.errors import AlgolearnError, FileError, InputError, advice
from algolearn.learning.sources import names_program, open_program, split_reference
from algolearn.learning.splits import (
    ProgramDomains,
    Split,
    digest_of,
    split_program,
    split_traces,
)
from algolearn.limits import check_table
from algolearn.logs.reading import read_traces
from algolearn.machine.program import Program, as_program
from algolearn.models.schema import Schema
from algolearn.programs import BUILT_IN
from algolearn.sampling.domains import Domain
from algolearn.sampling.inputs import is_random
from algolearn.sampling.partition import plain_text
from algolearn.sweeps.digests import digest
from algolearn.sweeps.pickling import Pickled, is_library, pickled
from algolearn.sweeps.references import neighbours
from algolearn.sweeps.source import StudySource
from algolearn.traces import Traces

# Rows of each domain in the sample that shows whether a program's inputs have changed.
_PROBE_ROWS = 256
# In the description of a source whose test is a share of its runs.
_FIXED_SPLIT = {"test_split": "fixed"}


@dataclass(frozen=True)
class Sampled:
    """A program, with the text of its files if it is the user's. Workers sample it themselves."""

    # A program that was given as an object comes pickled.
    source: StudySource | Pickled[StudySource]
    files: tuple[tuple[str, bytes], ...] = ()

    def make(self, rows: int, test_rows: int, seed: int, test_seed: int) -> Split:
        with self.opened() as (program, domains):
            # Listed inputs are shared out between training and the test, as stored runs are.
            drawing = test_seed if _has_lists(domains) else seed
            split = split_program(program, domains, max(rows, test_rows), drawing, threads=1)
        return _thinned_split(split, rows, test_rows, seed)

    @contextmanager
    def opened(self) -> Iterator[tuple[Program, ProgramDomains]]:
        source = self.source.open() if isinstance(self.source, Pickled) else self.source
        with TemporaryDirectory() as folder:
            for name, content in self.files:
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(content)
            try:
                with neighbours(Path(folder)):
                    yield _opened(source, Path(folder))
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

    def make(self, rows: int, test_rows: int, seed: int, test_seed: int) -> Split:
        if self.test is None:
            split = split_traces(self.train, test_seed, unseen=self.unseen)
        else:
            split = Split(self.train, self.test)
        return _thinned_split(split, rows, test_rows, seed)


SourceData: TypeAlias = Sampled | Stored


@lru_cache(maxsize=1)
def train_and_test(data: SourceData, rows: int, test_rows: int, seed: int, test_seed: int) -> Split:
    """Trials come in an order in which neighbours share their data."""
    return data.make(rows, test_rows, seed, test_seed)


def open_data(
    source: StudySource, folder: Path, most_rows: int = 1
) -> tuple[SourceData, dict[str, Any]]:
    """The data, once it has proved usable, and a description that changes whenever it does."""
    given = source.source
    sampled = callable(given) or (isinstance(given, str) and names_program(given))
    # The rest is whatever could change without a sample showing it.
    data, rest, further = (_sampled if sampled else _stored)(source, folder)
    probe = data.make(_PROBE_ROWS, _PROBE_ROWS, 0, 0)
    train, test = probe.train, probe.test
    unseen = Schema.of(train).unseen(test.domains)
    if isinstance(data, Sampled):
        check_table(most_rows * len(test.domains), len(test.feature_names))
    description = {
        "digest": digest_of(train, test, extra=rest),
        "training": list(map(str, train.domains)),
        "unseen": list(map(str, unseen)),
        **further,
    }
    if callable(given):
        data = Sampled(pickled(source))
    return data, description


def _opened(source: StudySource, folder: Path) -> tuple[Program, ProgramDomains]:
    given = source.source
    if isinstance(given, str):
        program = open_program(given if given in BUILT_IN else str(folder / given))
    else:
        program = as_program(given)
    return program, ProgramDomains.of(program, source.domains or None, source.unseen or None)


def _has_lists(domains: ProgramDomains) -> bool:
    return not all(map(is_random, domains.train.values()))


def _sampled(source: StudySource, folder: Path) -> tuple[SourceData, str, dict[str, str]]:
    if source.test is not None or source.columns:
        raise InputError("test and columns are for stored traces; a program's rows are sampled")
    unseen = source.unseen if isinstance(source.unseen, tuple) else ()
    if not all(isinstance(domain, Domain) for domain in unseen):
        raise InputError("for a program, unseen lists tables, as in { mean = 0, std = 100 }")
    data = Sampled(source)
    if isinstance(source.source, str) and (parts := split_reference(source.source)):
        path = (folder / parts[0]).resolve()
        with neighbours(path.parent) as imported:
            open_program(str(folder / source.source))
        files = sorted(file for file in {path, *imported} if file.is_relative_to(path.parent))
        contents = tuple((f.relative_to(path.parent).as_posix(), f.read_bytes()) for f in files)
        data = Sampled(replace(source, source=f"{path.name}:{parts[1]}"), contents)
    with data.opened() as (_, domains):
        for domain in domains.train.values():
            if isinstance(domain, Domain) and domain in unseen:
                raise InputError(f"{domain.name} is both a training domain and an unseen one")
        # A sample would miss a change to one input of a long list, or to a function's rare case.
        lists = plain_text([own for own in domains.both.values() if not is_random(own)])
        further = dict(_FIXED_SPLIT) if _has_lists(domains) else {}
        if functions := [own for own in domains.both.values() if _is_users_function(own)]:
            further["inputs"] = digest(functions)
        return data, lists, further


def _is_users_function(domain: object) -> bool:
    return isinstance(domain, FunctionType) and not is_library(domain.__module__)


def _stored(source: StudySource, folder: Path) -> tuple[SourceData, str, dict[str, str]]:
    if source.domains or not all(isinstance(domain, str) for domain in source.unseen):
        raise InputError("traces have their own domains; only unseen may name some of them")
    train, test, columns = source.source, source.test, dict(source.columns)
    if not isinstance(train, Traces):
        if not (path := folder / str(train)).exists():
            raise FileError(f"{path} is no file and no built-in program; {advice(train, BUILT_IN)}")
        train = read_traces(path, **columns)
    unseen = tuple(map(str, source.unseen))
    if test is None:
        rows = digest_of(train)
        return Stored(rows, train, None, unseen), rows, _FIXED_SPLIT
    if not isinstance(test, Traces):
        test = read_traces(folder / test, train, **columns)
    split = split_traces(train, 0, test, unseen)
    rows = digest_of(train, split.test)
    return Stored(rows, split.train, split.test, unseen), rows, {}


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
