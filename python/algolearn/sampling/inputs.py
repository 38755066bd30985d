"""Where the arguments of runs come from: a Domain, a function of a generator, or a list."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from numbers import Number
from typing import Any

import numpy as np

from algolearn import _machine
from algolearn.errors import InputError
from algolearn.ir.types import INT, Signature, Type, join
from algolearn.machine.arguments import is_list
from algolearn.machine.program import Program, as_program
from algolearn.sampling.domains import PRESETS, Domain
from algolearn.traces.columns import Indices, Label

Source = Domain | Callable[[np.random.Generator], Any] | Sequence[Any]

# Inputs made in Python go to the machine once there are this many runs or integers.
_CHUNK_RUNS, _CHUNK_VALUES = 1 << 14, 1 << 22
# How many inputs of a domain are looked at for their types. A later one may still widen those.
_EXAMPLES = 16


def named_domains(program: Program, domains: Any = None) -> dict[Label, Source]:
    """The domains by name, from any form that `sample` takes."""
    if domains is None:
        domains = program.domains
    if domains is None:
        if not _takes_one_list(program):
            raise InputError(
                f"{program.name} does not take a single list of numbers, so it needs input domains "
                'of its own, as in @al.algorithm(domains={"small": lambda rng: (...)})'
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


def as_arguments(program: Program, entry: Any) -> Sequence[Any]:
    """One input as a sequence of arguments. A program's only needed argument may stand alone."""
    if not is_list(entry):
        return (entry,)
    if program.required > 1 or not program.parameters:
        return program.completed(entry)
    wrapped = 1 <= len(entry) <= len(program.parameters)
    if wrapped and isinstance(entry, tuple):
        wrapped = not (program.signature[0].depth and isinstance(entry[0], Number))
    elif wrapped:
        wrapped = _depth(entry[0]) >= program.signature[0].depth
    return program.completed(entry if wrapped else (entry,))


def _depth(value: Any) -> int:
    """How many containers lie within one another, along their first items."""
    if isinstance(value, dict | set):
        return 1
    return 1 + (_depth(value[0]) if len(value) else 0) if is_list(value) else 0


def specialize_for(program: Program, domains: Any) -> Program:
    """The program, compiled for the types that the first inputs of each domain have."""
    program = as_program(program)
    given = program.domains if domains is None else domains
    if given is None:
        return program.specialize_to([([0],)]) if _takes_one_list(program) else program
    signatures = [
        InputStream(program, name, source, seed=0, shuffle=False).take(_EXAMPLES).signature
        for name, source in named_domains(program, given).items()
    ]
    return program.specialize(tuple(map(join, zip(*signatures, strict=True))))


def _takes_one_list(program: Program) -> bool:
    """Whether it has one parameter, and nothing speaks against a list of numbers for it."""
    if len(program.parameters) != 1:
        return False
    own = program.signature[0]
    return ("list" in own.names and own.depth == 1) or program.takes_anything(0)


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
    signature: Signature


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
            if len(program.parameters) != 1:
                raise InputError(
                    f"a Domain gives one list, but {program.name} takes "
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

    def arguments(self, count: int) -> list[tuple[Any, ...]]:
        """The next inputs, as tuples of arguments."""
        found: list[tuple[Any, ...]] = []
        while len(found) < count:
            chunk = self.take(count - len(found))
            machine = self.program.specialize(chunk.signature).machine
            with machine.faults_as_errors():
                for number in range(chunk.first, self.drawn):
                    run = _machine.Run(machine.executable, chunk.inputs, number, 1)
                    found.append(tuple(run.values(False)))
        return found

    def take(self, most: int) -> Chunk:
        """At least one more run, and at most this many."""
        first = self.drawn
        if isinstance(self.source, Domain):
            self.drawn += most
            return Chunk(
                self._normal, first, np.arange(first, self.drawn), (Type.of("list", items=INT),)
            )
        inputs, runs = self.program.inputs(), []
        while len(inputs) < min(most, _CHUNK_RUNS) and inputs.size < _CHUNK_VALUES:
            run, entry = next(self._entries)
            try:
                inputs.add(as_arguments(self.program, entry))
            except InputError as error:
                raise InputError(f"input {run} of domain {self.name!r}: {error}") from None
            runs.append(run)
        self.drawn += len(runs)
        return Chunk(inputs.native(first), first, np.array(runs), inputs.signature)
