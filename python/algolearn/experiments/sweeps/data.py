"""The data of a study's sources, in a form that travels to workers with no shared disk."""

import hashlib
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import numpy as np

from algolearn.errors import InputError
from algolearn.experiments.sweeps.spaces import unknown
from algolearn.experiments.sweeps.study import Source
from algolearn.graph import Program
from algolearn.models.schema import Schema
from algolearn.programs import ALL
from algolearn.traces import Domain, Traces, read_traces, sample
from algolearn.traces.inputs import named_domains, unseen_domains
from algolearn.traces.partition import hold_out, sample_train_and_test
from algolearn.traces.sources import names_program, open_program, open_source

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
            try:
                program = open_program(name)
                domains, unseen = self.source.domains, self.source.unseen
                if domains:
                    yield program, domains, unseen
                else:
                    yield program, named_domains(program), unseen or unseen_domains(program)
            finally:
                _take_modules(Path(folder))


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


def open_data(source: Source, folder: Path) -> tuple[Data, dict[str, Any]]:
    """The data, once it has proved usable, and a description that changes whenever it does."""
    name = source.source if source.source in ALL else str(folder / source.source)
    data, digest = (_sampled if names_program(name) else _stored)(source, name, folder)
    train, test = data.make(_PROBE_ROWS, _PROBE_ROWS, 0)
    Schema.of(train).features(test)
    return data, {
        "digest": _digest(train, test, extra=digest),
        "training": list(map(str, train.domains)),
        "unseen": [str(domain) for domain in test.domains if domain not in train.domains],
    }


def _sampled(source: Source, name: str, folder: Path) -> tuple[Data, str]:
    if source.test is not None:
        raise InputError("test is for stored traces; a program's test rows are sampled")
    if not all(isinstance(domain, Domain) for domain in source.unseen):
        raise InputError("for a program, unseen lists tables, as in { mean = 0, std = 100 }")
    data = Sampled(source)
    if name not in ALL:
        file, _, function = (name, "", "") if name.endswith(".py") else name.rpartition(":")
        path = Path(file).resolve()
        open_program(name)
        files = {path.name: path} | _take_modules(path.parent)
        contents = tuple((key, file.read_bytes()) for key, file in sorted(files.items()))
        data = Sampled(replace(source, source=f"{path.name}:{function}"), contents)
    with data.opened() as (program, domains, unseen):
        # A sample would miss a change to one input of a long list.
        lists = [
            sample(program, {key: inputs}, len(inputs), threads=1)
            for group in (domains, unseen)
            for key, inputs in (named_domains(program, group) if group else {}).items()
            if not isinstance(inputs, Domain) and not callable(inputs)
        ]
    return data, _digest(*lists)


def _stored(source: Source, name: str, folder: Path) -> tuple[Data, str]:
    if source.domains or not all(isinstance(domain, str) for domain in source.unseen):
        raise InputError("traces have their own domains; only unseen may name some of them")
    # A mistyped name of a built-in program should get advice, which its folder would hide.
    train = open_source(
        name if Path(name).exists() or Path(source.source).exists() else source.source
    )
    assert isinstance(train, Traces)
    test = read_traces(folder / source.test) if source.test else None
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


def _take_modules(folder: Path) -> dict[str, Path]:
    """The files of the modules imported from `folder`, which Python is made to forget.

    Otherwise a long-lived process would keep the first version that it saw of a program's helper.
    """
    folder, files = folder.resolve(), {}
    for name, module in list(sys.modules.items()):
        file = Path(vars(module).get("__file__") or "") if hasattr(module, "__dict__") else Path()
        stem = folder.joinpath(*name.split("."))
        own = file in (stem.with_suffix(".py"), stem / "__init__.py")
        if own and name.partition(".")[0] not in ("algolearn", "__main__"):
            files[file.relative_to(folder).as_posix()] = file
            del sys.modules[name]
    return files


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
