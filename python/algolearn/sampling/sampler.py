"""Monte-Carlo and sequential sampling (thesis 5.2.1) on the C++ machine."""

import reprlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from algolearn import _machine
from algolearn.errors import InputError, RunError
from algolearn.ir.graph import Graph
from algolearn.ir.types import Signature
from algolearn.limits import MAX_STEPS, check_count, check_table, thread_count
from algolearn.machine.program import Program, as_program
from algolearn.reporting.progress import Progress
from algolearn.rows import Indices
from algolearn.sampling.distributions.base import impossible_draws_as_errors
from algolearn.sampling.inputs import Chunk, InputStream, named_domains, specialize_for
from algolearn.seeds import seed_or_fresh
from algolearn.traces.balance import even_rows
from algolearn.traces.control_flow import ControlFlow
from algolearn.traces.traces import Traces
from algolearn.traces.visits import Visits

# A domain is given up if this many runs in a row make no decision.
_MAX_IDLE_RUNS = 100_000
_BALANCING_ROUNDS = 32

_SHORT = reprlib.Repr()
_SHORT.maxlist = 40


class _Buffers(NamedTuple):
    """The columns that the machine fills, as `Rows` in `cpp/sampling/sampler.hpp`."""

    features: Indices
    state: Indices
    successor: Indices
    order: Indices
    run: Indices

    def part(self, first: int, count: int) -> "_Buffers":
        return _Buffers(*(column[first : first + count] for column in self))


def sample(
    program: Program,
    domains: Any = None,
    rows: int = 8192,
    seed: int | None = None,
    threads: int | None = None,
    *,
    balanced: bool = False,
    max_steps: int = MAX_STEPS,
    progress: Progress | None = None,
) -> Traces:
    """Monte-Carlo traces: `rows` for each domain, each one uniform over the decisions of one run.

    `domains` is one domain, a list of them, or a dict of them by name. A domain is a Domain, a
    distribution from `al.domains`, a function that makes an input from a NumPy generator, or a list
    of inputs. A run that makes no decision is replaced. With no `seed`, each call draws fresh rows.
    With one, the rows do not depend on `threads`, nor on which other domains are sampled.

    With `balanced`, up to 32 times as many runs are made, and their rows are thinned until the
    branches are as even as they can be.
    """
    sampler = Sampler.of(specialize_for(program, domains), threads, max_steps, progress)
    settings = domains, check_count(rows, "rows"), seed_or_fresh(seed), balanced
    return _widening(sampler, lambda sampler: _sample(sampler, *settings))


class _OtherTypes(Exception):
    """An input has a type that those before it did not show."""

    def __init__(self, signature: Signature) -> None:
        self.signature = signature


def _widening(sampler: "Sampler", attempt: Callable[["Sampler"], Traces]) -> Traces:
    """Start again with a program for wider types, as often as an input needs one."""
    while True:
        try:
            return attempt(sampler)
        except _OtherTypes as other:
            pairs = zip(sampler.program.signature, other.signature, strict=True)
            wider = sampler.program.specialize(tuple(own | given for own, given in pairs))
            sampler = replace(sampler, program=wider)


def _sample(sampler: "Sampler", domains: Any, rows: int, seed: int, balanced: bool) -> Traces:
    streams = sampler.streams(domains, seed, shuffle=True)
    if not sampler.program.graph.branching_states:
        raise InputError(f"{sampler.program.name} has no branch, so there is no decision to sample")
    total = rows * len(streams)
    columns = sampler.allocate(total)
    for index, stream in enumerate(streams):
        part = columns.part(index * rows, rows)
        sampler.fill(stream, part, index * rows, total)
        if balanced:
            _balance(sampler, stream, part)
    return sampler.traces(columns, streams, [rows] * len(streams))


def _balance(sampler: "Sampler", stream: InputStream, part: _Buffers) -> None:
    """Swap rows of common branches for those of rare ones, from further runs."""
    graph, rows = sampler.program.graph, len(part.state)
    branches = sum(len(graph.nodes[state].edges) for state in graph.branching_states)
    seen = Counter(zip(part.state.tolist(), part.successor.tolist(), strict=True))
    quiet, more = replace(sampler, progress=None), sampler.allocate(rows)
    for _ in range(_BALANCING_ROUNDS - 1):
        if len(seen) == branches and min(seen.values()) > rows // branches:
            return
        quiet.fill(stream, more, 0, rows)
        seen.update(zip(more.state.tolist(), more.successor.tolist(), strict=True))
        pooled = _Buffers(*map(np.concatenate, zip(part, more, strict=True)))
        kept = even_rows(pooled.state, pooled.successor, rows, seen)
        for column, source in zip(part, pooled, strict=True):
            column[:] = source[kept]


def sample_runs(
    program: Program,
    domains: Any = None,
    runs: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    *,
    max_steps: int = MAX_STEPS,
    progress: Progress | None = None,
) -> Traces:
    """Sequential traces: every state of `runs` whole runs for each domain, in order.

    By default that is 100 runs. A list gives each of its inputs at most once, and by default all.
    With no `seed`, each call draws fresh inputs.
    """
    sampler = Sampler.of(specialize_for(program, domains), threads, max_steps, progress)
    settings = domains, None if runs is None else check_count(runs, "runs"), seed_or_fresh(seed)
    return _widening(sampler, lambda sampler: _sample_runs(sampler, *settings))


def _sample_runs(sampler: "Sampler", domains: Any, asked: int | None, seed: int) -> Traces:
    streams = sampler.streams(domains, seed, shuffle=False)
    wanted = [min(asked or s.listed, s.listed) if s.listed else asked or 100 for s in streams]
    total, done, rows, sizes = sum(wanted), 0, 0, []
    check_table(total, sampler.width)
    # The runs are counted first, so that too large a request is refused before it fills memory.
    plans = []
    for stream, count in zip(streams, wanted, strict=True):
        before = rows
        while stream.drawn < count:
            chunk = stream.take(min(count - stream.drawn, max(stream.drawn, 8)))
            with sampler.batch(stream, chunk, done, 2 * total) as batch:
                counts = batch.count_states()
            plans.append((stream, chunk, rows, counts))
            done, rows = done + len(counts), rows + int(counts.sum())
            check_table(rows, sampler.width)
        sizes.append(rows - before)
    columns = sampler.allocate(rows)
    for stream, chunk, first, counts in plans:
        starts = [0, *np.cumsum(counts).tolist()]
        part = columns.part(first, starts[-1])
        with sampler.batch(stream, chunk, done, 2 * total) as batch:
            batch.record_states(starts, part)
        if chunk.positions is not None:
            part.run[:] = np.repeat(chunk.positions, counts)
        done += len(counts)
    return _close_boxes(sampler.traces(columns, streams, sizes), sampler.program.graph)


def _close_boxes(traces: Traces, graph: Graph) -> Traces:
    """Whole runs without their rows inside black boxes, so that each box takes one step."""
    if len(graph.visible) == len(graph.nodes):
        return traces
    traces = traces[np.isin(traces.state, list(graph.visible))]
    successor = traces.successor.copy()
    for state, node in graph.nodes.items():
        if node.box:
            successor[traces.state == state] = node.box.exit
    rows = np.arange(len(traces))
    order = rows - np.maximum.accumulate(np.where(traces.order == 0, rows, 0))
    return traces.replace(successor=successor, order=order)


def trace(program: Program, *arguments: object, max_steps: int = MAX_STEPS) -> Traces:
    """Every state of one run, in order."""
    program = as_program(program).specialize_to([arguments])
    return sample_runs(program, {"all": [arguments]}, threads=1, max_steps=max_steps)


@dataclass(frozen=True)
class Sampler:
    """What the kinds of sampling share."""

    program: Program
    threads: int
    max_steps: int
    progress: Progress | None

    @classmethod
    def of(
        cls, program: Program, threads: int | None, max_steps: int, progress: Progress | None
    ) -> "Sampler":
        return cls(program, thread_count(threads), check_count(max_steps, "max_steps"), progress)

    @property
    def width(self) -> int:
        return len(self.program.graph.feature_names)

    def streams(self, domains: Any, seed: int, shuffle: bool) -> list[InputStream]:
        named = named_domains(self.program, domains).items()
        return [InputStream(self.program, name, source, seed, shuffle) for name, source in named]

    def allocate(self, rows: int) -> _Buffers:
        check_table(rows, self.width)
        features = np.empty((rows, self.width), np.int64)
        return _Buffers(features, *(np.empty(rows, np.int64) for _ in _Buffers._fields[1:]))

    def fill(self, stream: InputStream, columns: _Buffers, before: int, total: int) -> None:
        """Fill the columns with one decision from each of the stream's next runs that has any."""
        done = idle = 0
        while done < len(columns.state):
            chunk = stream.take(len(columns.state) - done)
            part = columns.part(done, chunk.count)
            with self.batch(stream, chunk, before + done, total) as batch:
                batch.sample_decisions(stream.sampler_key, part)
            if chunk.positions is not None:
                part.run[:] = chunk.positions
            found = chunk.count
            if part.order.min() < 0:
                decided = part.order >= 0
                found = int(decided.sum())
                for column in part:
                    column[:found] = column[decided]
            done, idle = done + found, 0 if found else idle + chunk.count
            if idle >= (stream.listed or _MAX_IDLE_RUNS):
                raise InputError(f"no run on domain {stream.name!r} reaches a branching state")

    @contextmanager
    def batch(
        self, stream: InputStream, chunk: Chunk, done: int, total: int
    ) -> Iterator[_machine.Batch]:
        def report(count: int) -> None:
            if self.progress:
                self.progress(done + count, total)

        if self.program.specialize(chunk.signature) is not self.program:
            raise _OtherTypes(chunk.signature)
        machine, count = self.program.machine, chunk.count
        try:
            with impossible_draws_as_errors(stream.name):
                yield _machine.Batch(
                    machine.executable,
                    chunk.inputs,
                    chunk.first,
                    count,
                    self.max_steps,
                    self.threads,
                    report,
                    later=total - done - count,
                )
        except _machine.Fault as stopped:
            error, shown = machine.error(stopped), "..."
            # Making the input may be the very thing that failed.
            with suppress(_machine.Fault):
                run = _machine.Run(machine.executable, chunk.inputs, stopped.args[4], 1)
                shown = ", ".join(map(_SHORT.repr, run.values(False)))
            place = f"in {self.program.name}({shown}), from domain {stream.name!r}"
            raise RunError(f"{error}\n{place}", error.cause) from None
        report(count)

    def traces(self, columns: _Buffers, streams: list[InputStream], sizes: list[int]) -> Traces:
        # Zeros cost nothing until they are read, and most samples have one domain.
        domain_index = np.zeros(sum(sizes), np.int64)
        domain_index[sizes[0] :] = np.repeat(np.arange(1, len(streams)), sizes[1:])
        visits = Visits(
            features=self.program.machine.feature_values(columns.features),
            state=columns.state,
            successor=columns.successor,
            order=columns.order,
            run=columns.run,
            run_known=np.ones(sum(sizes), bool),
            real=self.program.graph.real,
            domain_names=tuple(stream.name for stream in streams),
            domain_index=domain_index,
            feature_names=self.program.graph.feature_names,
            known_flow=ControlFlow.of_program(self.program),
        )
        return Traces.of(visits)
