"""Where the arguments of runs come from: a Domain, a function of a generator, or a list."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np

from algolearn import _machine
from algolearn.errors import InputError
from algolearn.graph import Program
from algolearn.graph.algebra import ARRAY
from algolearn.graph.encoding import is_list
from algolearn.graph.machine import Value
from algolearn.graph.program import as_program
from algolearn.traces.columns import Indices, Label
from algolearn.traces.domains import PRESETS, Domain

Source = Domain | Callable[[np.random.Generator], Any] | Sequence[Any]

# Inputs made in Python go to the machine once there are this many runs or integers.
_CHUNK_RUNS, _CHUNK_VALUES = 1 << 14, 1 << 22


def named_domains(program: Program, domains: Any = None) -> dict[Label, Source]:
    """The domains by name, from any form that `sample` takes."""
    if domains is None:
        domains = program.domains
    if domains is None:
        if suited_program(program, None).graph.parameters != ARRAY:
            raise InputError(
                f"{program.name} does not take a single array, so it needs input domains of its "
                'own, as in @al.algorithm(domains={"small": lambda rng: (...)})'
            )
        domains = PRESETS["values"].train
    if isinstance(domains, Domain) or callable(domains):
        domains = {getattr(domains, "name", "inputs"): domains}
    if not isinstance(domains, Mapping):
        if not is_list(domains):
            raise InputError(
                f"domains must be a list of Domains, a dict of names or a list of inputs, "
                f"not {domains!r}"
            )
        if any(isinstance(entry, Domain) for entry in domains):
            if not all(isinstance(entry, Domain) for entry in domains):
                raise InputError("a list holds either Domains or inputs; use a dict to mix them")
            if len(set(domains)) < len(domains):
                raise InputError("the list has the same domain twice")
            domains = {entry.name: entry for entry in domains}
        else:
            domains = {"inputs": domains} if len(domains) else {}
    if not domains:
        raise InputError("there is no domain to sample")
    whole = all(type(name) is int for name in domains)
    return {name if whole else str(name): source for name, source in domains.items()}


def unseen_domains(program: Program) -> dict[Label, Source]:
    """The domains that, by default, only the test sees."""
    if program.test_domains is None and program.domains is not None:
        return {}
    given = PRESETS["values"].unseen if program.test_domains is None else program.test_domains
    taken = named_domains(program)
    found = named_domains(program, given).items()
    return {f"{name} (test)" if name in taken else name: source for name, source in found}


def as_arguments(kinds: str, entry: Any) -> Sequence[Any]:
    """One input as a sequence of arguments. A program's only argument may stand alone."""
    if len(kinds) != 1:
        return entry if is_list(entry) else (entry,)
    wrapped = is_list(entry) and (kinds != ARRAY or any(map(is_list, entry[:1])))
    return entry if wrapped else (entry,)


def suited_program(program: Program, domains: Any) -> Program:
    """The program, compiled for the kinds of argument that the first domain gives."""

    program = as_program(program)

    def example() -> Sequence[Any]:
        given = program.domains if domains is None else domains
        name, source = next(
            iter(named_domains(program, Domain() if given is None else given).items())
        )
        if isinstance(source, Domain):
            return [[]] * (len(program.parameters) == 1)
        entries = [_draw(name, source, np.random.default_rng(0))] if callable(source) else source
        usable = is_list(entries) and len(entries)
        return as_arguments(ARRAY * len(program.parameters), entries[0]) if usable else ()

    return program.suited_to(example)


def _draw(
    name: Label, source: Callable[[np.random.Generator], Any], rng: np.random.Generator
) -> Any:
    try:
        return source(rng)
    except Exception as error:
        raise InputError(
            f"the function of domain {name!r}, given a NumPy Generator, raised "
            f"{type(error).__name__}: {error}"
        ) from error


@dataclass(frozen=True)
class Chunk:
    """Consecutive runs. `runs` has the number that each gets in traces."""

    inputs: _machine.Inputs
    first: int
    runs: Indices


class InputStream:
    """The inputs of one domain, without end. They depend on the seed and the domain's name alone.

    A list is gone through again and again, and each of its inputs keeps its position as its run.
    """

    def __init__(
        self, program: Program, name: Label, source: Source, seed: int, shuffle: bool
    ) -> None:
        self.program, self.name, self.source = program, name, source
        self.drawn = 0
        digest = int.from_bytes(hashlib.sha256(str(name).encode()).digest()[:16])
        seeds = np.random.SeedSequence(seed, spawn_key=(digest,))
        self.input_key, self.sampler_key = map(int, seeds.generate_state(2, np.uint64))
        self.listed = 0  # The length of the list, if the source is one.
        rng = np.random.default_rng(seeds.spawn(1)[0])
        if isinstance(source, Domain):
            if program.graph.parameters != ARRAY:
                raise InputError(
                    f"a Domain gives one array, but {program.name} takes "
                    f"({', '.join(program.parameters)}); give a function that returns its arguments"
                )
            self._normal = _machine.NormalInputs(
                self.input_key, source.mean, source.std, source.length_mean, source.length_std
            )
        elif callable(source):
            self._entries: Iterator[tuple[int, Any]] = enumerate(
                _draw(name, source, rng) for _ in cycle([0])
            )
        elif is_list(source) and len(source):
            self.listed = len(source)
            order = rng.permutation(len(source)).tolist() if shuffle else range(len(source))
            self._entries = ((i, source[i]) for i in cycle(order))
        else:
            raise InputError(
                f"domain {name!r} must be a Domain, a function of a random generator, "
                f"or a list of inputs that is not empty, not {source!r}"
            )

    def arguments(self, count: int) -> list[list[Value]]:
        """The next inputs, as lists of arguments."""
        found: list[list[Value]] = []
        while len(found) < count:
            chunk, machine = self.take(count - len(found)), self.program.machine
            try:
                found += [
                    _machine.Run(machine.executable, chunk.inputs, run, 1).arguments()
                    for run in range(chunk.first, self.drawn)
                ]
            except _machine.Fault as stopped:
                raise machine.error(stopped) from None
        return found

    def take(self, most: int) -> Chunk:
        """At least one more run, and at most this many."""
        first = self.drawn
        if isinstance(self.source, Domain):
            self.drawn += most
            return Chunk(self._normal, first, np.arange(first, self.drawn))
        kinds, inputs, runs = self.program.graph.parameters, self.program.machine.inputs(), []
        while len(inputs) < min(most, _CHUNK_RUNS) and inputs.size < _CHUNK_VALUES:
            run, entry = next(self._entries)
            try:
                inputs.add(as_arguments(kinds, entry))
            except InputError as error:
                raise InputError(f"input {run} of domain {self.name!r}: {error}") from None
            runs.append(run)
        self.drawn += len(runs)
        return Chunk(inputs.native(first), first, np.array(runs))
