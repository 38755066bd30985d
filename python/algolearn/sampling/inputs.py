"""Where the arguments of runs come from: a declared domain, a function, or a list of inputs."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, cycle, islice, repeat
from numbers import Number
from typing import Any

import numpy as np

from algolearn import _machine
from algolearn.errors import InputError
from algolearn.files.arrays import Label
from algolearn.ir.types import INT, Signature, join
from algolearn.machine.arguments import is_list
from algolearn.machine.program import Program, as_program
from algolearn.rows import Indices
from algolearn.sampling.distributions.base import (
    Distribution,
    distribution,
    impossible_draws_as_errors,
)
from algolearn.sampling.distributions.sequences import Arguments, Tuples, list_of
from algolearn.sampling.domains import PRESETS, Domain

Source = Domain | Distribution | Callable[[np.random.Generator], Any] | Sequence[Any]

# Inputs made in Python go to the machine once there are this many runs or integers.
_CHUNK_RUNS, _CHUNK_VALUES = 1 << 14, 1 << 22
# How many inputs of a domain are looked at for their types. A later one may still widen those.
_EXAMPLES = 16
_HINT = "One domain of several arguments is written al.domains.Arguments(first, second)"


def named_domains(program: Program, domains: Any = None) -> dict[Label, Source]:
    """The domains by name, from any form that `sample` takes."""
    if domains is None:
        domains = program.domains
    if domains is None:
        if not _takes_one_list(program):
            raise InputError(
                f"{program.name} does not take a single list of numbers, so it needs input domains "
                "of its own, as in @al.algorithm(domains=al.domains.Arguments(...))"
            )
        domains = PRESETS["values"].train
    if is_random(domains):
        domains = {
            domains.name if isinstance(domains, Domain | Distribution) else "inputs": domains
        }
    if not isinstance(domains, Mapping):
        if not is_list(domains):
            raise InputError(
                f"domains must be a domain, a list or a dict of domains, or a list of inputs, "
                f"not {domains!r}"
            )
        if any(map(is_random, domains)):
            domains = _by_name(program, domains)
        else:
            domains = {"inputs": domains} if len(domains) else {}
    if not domains:
        raise InputError("there is no domain to sample")
    whole = all(type(name) is int for name in domains)
    return {name if whole else str(name): source for name, source in domains.items()}


def is_random(source: object) -> bool:
    """Whether it is a domain that draws fresh inputs, which a list of inputs does not."""
    return isinstance(source, Domain) or callable(source)


def _by_name(program: Program, sources: Sequence[Any]) -> dict[str, Source]:
    """A function goes by its own name, or by its position if that does not tell it apart."""
    if not all(map(is_random, sources)):
        raise InputError(f"a list holds either domains or inputs; use a dict to mix them. {_HINT}")
    named: dict[str, Source] = {}
    functions = [getattr(source, "__name__", "") for source in sources]
    for position, (source, name) in enumerate(zip(sources, functions, strict=True), 1):
        if isinstance(source, Distribution):
            _declared_arguments(program, source)
        if isinstance(source, Domain | Distribution):
            name = source.name
        elif not name.isidentifier() or functions.count(name) > 1:
            name = f"inputs {position}"
        if name in named:
            raise InputError("the list has the same domain twice")
        named[name] = source
    return named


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
    return program.completed(entry if _holds_arguments(program, entry) else (entry,))


def informed_by(program: Program, entries: Iterable[Any]) -> Program:
    """The program for the first of these inputs that is too long to be a sequence of arguments.

    The code may not show how deep its argument is. [(1, 2)] then counts as a list of one pair, and
    not as one argument (1, 2), because another input is a longer list of pairs.
    """
    for entry in entries:
        if program.required <= 1 and is_list(entry) and len(entry) > len(program.parameters):
            # Whoever runs a bad input says which one it is.
            with suppress(InputError):
                return program.specialize_to([(entry,)])
    return program


def _holds_arguments(program: Program, entry: Any) -> bool:
    """Whether an input is a sequence of arguments, and not itself the first."""
    if not is_list(entry):
        return False
    if program.required > 1 or not program.parameters:
        return True
    if not 1 <= len(entry) <= len(program.parameters):
        return False
    # In a tuple, what shows no depth is taken for an argument: ([],) holds an empty matrix.
    depth, certain = _depth(entry[0])
    return depth >= program.signature[0].depth or (isinstance(entry, tuple) and not certain)


def _depth(value: Any) -> tuple[int, bool]:
    """How many containers lie within one another by their first items, and if a number ends it."""
    if isinstance(value, dict | set | deque) or (is_list(value) and not len(value)):
        return 1, False
    if not is_list(value):
        return 0, isinstance(value, Number)
    depth, certain = _depth(value[0])
    return depth + 1, certain


def _declared_arguments(program: Program, source: Distribution) -> list[Distribution]:
    """A distribution for each parameter."""
    several = program.required > 1 and isinstance(source, Tuples)
    given = source.parts() if several or isinstance(source, Arguments) else [source]
    arguments = program.completed(given)
    if len(arguments) != len(program.parameters):
        raise InputError(
            f"{source} gives {len(given)} argument(s), but {program.name} takes "
            f"({', '.join(program.parameters)}). {_HINT}"
        )
    return list(map(distribution, arguments))


def specialize_for(program: Program, domains: Any) -> Program:
    """The program, compiled for the types that the first inputs of each domain have."""
    program = as_program(program)
    given = program.domains if domains is None else domains
    if given is None:
        return program.specialize_to([([0],)]) if _takes_one_list(program) else program
    signatures = [
        InputStream(program, name, source, seed=0, shuffle=False).examine()
        for name, source in named_domains(program, given).items()
    ]
    return program.specialize(tuple(map(join, zip(*signatures, strict=True))))


def _takes_one_list(program: Program) -> bool:
    """Whether it needs one argument, and nothing speaks against a list of numbers for it."""
    if not program.parameters or program.required > 1:
        return False
    own = program.signature[0]
    return ("list" in own.names and own.depth == 1) or program.takes_anything(0)


def _normal_inputs(program: Program, domain: Domain, key: int) -> tuple[_machine.Inputs, Signature]:
    arguments = program.completed([[]])
    if len(arguments) != len(program.parameters):
        raise InputError(
            f"a Domain gives one list, but {program.name} takes "
            f"({', '.join(program.parameters)}). {_HINT}"
        )
    defaults = list(map(distribution, arguments[1:]))
    inputs = _machine.NormalInputs(
        key,
        domain.mean,
        domain.std,
        domain.length_mean,
        domain.length_std,
        [x.native() for x in defaults],
    )
    return inputs, (list_of(INT), *(x.type for x in defaults))


def draw_input(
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
    """Consecutive runs. Traces show a run's own number, or else its entry in `positions`."""

    inputs: _machine.Inputs
    first: int
    count: int
    signature: Signature
    positions: Indices | None = None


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
        # What the machine draws by itself, and the types of that.
        self._declared: tuple[_machine.Inputs, Signature] | None = None
        if isinstance(source, Domain):
            self._declared = _normal_inputs(program, source, self.input_key)
        elif isinstance(source, Distribution):
            arguments = _declared_arguments(program, source)
            inputs = _machine.DeclaredInputs(self.input_key, [x.native() for x in arguments])
            self._declared = inputs, tuple(x.type for x in arguments)
        else:
            rng = np.random.default_rng(seeds.spawn(1)[0])
            self._entries = self._numbered_entries(source, rng, shuffle)

    def _numbered_entries(
        self, source: Any, rng: np.random.Generator, shuffle: bool
    ) -> Iterator[tuple[int, Any]]:
        if callable(source):
            return enumerate(draw_input(self.name, source, rng) for _ in repeat(None))
        if not is_list(source) or not len(source):
            raise InputError(
                f"domain {self.name!r} must be a Domain, a distribution, a function of a random "
                f"generator, or a list of inputs that is not empty, not {source!r}"
            )
        if any(map(is_random, source)):
            raise InputError(f"domain {self.name!r} is a list that holds domains. {_HINT}")
        self.listed = len(source)
        order = rng.permutation(len(source)).tolist() if shuffle else range(len(source))
        return ((i, source[i]) for i in cycle(order))

    def examine(self) -> Signature:
        """The types of the next few inputs."""
        if not self._declared:
            examples = list(islice(self._entries, _EXAMPLES))
            self.program = informed_by(self.program, (entry for _, entry in examples))
            self._entries = chain(examples, self._entries)
        return self.take(_EXAMPLES).signature

    def arguments(self, count: int) -> list[tuple[Any, ...]]:
        """The next inputs, as tuples of arguments."""
        found: list[tuple[Any, ...]] = []
        while len(found) < count:
            chunk = self.take(count - len(found))
            machine = self.program.specialize(chunk.signature).machine
            with impossible_draws_as_errors(self.name), machine.faults_as_errors():
                for number in range(chunk.first, self.drawn):
                    run = _machine.Run(machine.executable, chunk.inputs, number, 1)
                    found.append(tuple(run.values(False)))
        return found

    def take(self, most: int) -> Chunk:
        """At least one more run, and at most this many."""
        first = self.drawn
        if self._declared:
            self.drawn += most
            native, signature = self._declared
            return Chunk(native, first, most, signature)
        inputs, runs = self.program.inputs(), []
        while len(inputs) < min(most, _CHUNK_RUNS) and inputs.size < _CHUNK_VALUES:
            run, entry = next(self._entries)
            try:
                inputs.add(as_arguments(self.program, entry))
            except InputError as error:
                raise InputError(f"input {run} of domain {self.name!r}: {error}") from None
            runs.append(run)
        self.drawn += len(runs)
        return Chunk(inputs.native(first), first, len(runs), inputs.signature, np.array(runs))
