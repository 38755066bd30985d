"""`record`: the log of any Python function, on listed or drawn inputs."""

import copy
import hashlib
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np

from algolearn.errors import InputError
from algolearn.files.object_columns import check_log
from algolearn.limits import MAX_RECORDED_STEPS, check_count
from algolearn.logs.log import Log
from algolearn.logs.recording.caches import caches_of
from algolearn.logs.recording.recorder import LogRecorder
from algolearn.logs.steps import distinct_names
from algolearn.machine.arguments import is_list
from algolearn.machine.program import Program
from algolearn.parameters import signature_of
from algolearn.sampling.distributions.base import Distribution
from algolearn.sampling.distributions.sequences import Arguments
from algolearn.sampling.domains import PRESETS, Domain
from algolearn.sampling.inputs import draw_input, is_random, named_domains
from algolearn.seeds import seed_or_fresh

_DEFAULT_RUNS = 100


class SelfRecording(ABC):
    """A function that is not written in Python, and that makes its own log."""

    @abstractmethod
    def __call__(self, *arguments: Any) -> Any: ...

    @abstractmethod
    def record(
        self, inputs: Sequence[Sequence[Any]] | None, runs: int | None, seed: int, max_steps: int
    ) -> Log:
        """With no `inputs`, it draws its own."""


def record(
    function: Callable[..., Any],
    inputs: Any = None,
    runs: int | None = None,
    seed: int | None = None,
    *,
    max_steps: int = MAX_RECORDED_STEPS,
) -> Log:
    """Run the function on copies of its inputs, and log its memory before each statement.

    `inputs` is a list of argument tuples, or domains in any form that `sample` takes. Each domain
    gives `runs` runs, by default 100, and a list gives at most that many, by default all. A run
    that raises an exception is logged up to there. One that passes `max_steps` is cut.
    """
    if not callable(function):
        raise InputError(f"expected a function to record, not {function!r}")
    runs, seed = None if runs is None else check_count(runs, "runs"), seed_or_fresh(seed)
    if isinstance(function, SelfRecording):
        given = None if inputs is None else listed_inputs(function, inputs, runs, seed)
        return function.record(given, runs, seed, check_count(max_steps, "max_steps"))
    plain = function.function if isinstance(function, Program) else function
    name = getattr(plain, "__name__", repr(plain))
    try:
        signature = signature_of(plain)
    except ValueError:
        raise InputError(f"{name} is not written in Python, so it cannot be recorded") from None
    sources = _sources(function, signature, inputs)
    if runs and any(map(is_random, sources.values())):
        check_log(runs, 0)
    package = str(getattr(getattr(plain, "func", plain), "__module__", "")).partition(".")[0]
    recorder = LogRecorder(package, caches_of(plain, package), check_count(max_steps, "max_steps"))
    accepts = cache(partial(_accepts, signature))
    domains: list[str] = []
    for domain, source in sources.items():
        for number, entry in enumerate(_entries(domain, source, runs, seed)):
            try:
                arguments = copy.deepcopy(_arguments(accepts, entry, source))
                if not accepts(len(arguments)):
                    signature.bind(*arguments)
            except (TypeError, RecursionError) as error:
                raise InputError(
                    f"input {number} of domain {domain!r} does not suit {name}{signature}: {error}"
                ) from None
            recorder.run(plain, arguments)
            if len(recorder) == len(domains):
                raise InputError(
                    f"{name} ran no statement of a Python function on input {number} of domain "
                    f"{domain!r}, so the log would lack that run. If a cache gave the answer, "
                    "record the function that it wraps"
                )
            domains.append(domain)
    if not domains:
        raise InputError("the domains have no inputs, so there is no log")
    return recorder.log(None if list(sources) == ["inputs"] else tuple(domains))


def listed_inputs(
    function: Callable[..., Any], inputs: Any, runs: int | None, seed: int
) -> list[tuple[Any, ...]]:
    """The arguments of each run that `record` would make."""
    signature = signature_of(function)
    listed = [
        _arguments(partial(_accepts, signature), entry, source)
        for domain, source in _sources(function, signature, inputs).items()
        for entry in _entries(domain, source, runs, seed)
    ]
    if not listed:
        raise InputError("the domains have no inputs, so there is no log")
    return listed


def _sources(
    function: Callable[..., Any], signature: inspect.Signature, inputs: Any
) -> dict[str, Any]:
    """The domains by name."""
    if inputs is None and isinstance(function, Program):
        inputs = named_domains(function)
    if inputs is None:
        if not _accepts(signature, 1):
            raise InputError(
                f"the function takes {signature}, so it needs inputs: a list of argument tuples, "
                "or domains (--inputs FILE.py:NAME)"
            )
        inputs = PRESETS["values"].train
    if is_random(inputs):
        inputs = [inputs]
    if isinstance(inputs, Iterator):
        inputs = list(inputs)
    if not (is_list(inputs) or isinstance(inputs, Mapping)) or not len(inputs):
        raise InputError(f"expected a list of inputs that is not empty, or domains, not {inputs!r}")
    if isinstance(inputs, Mapping):
        return {str(name): source for name, source in inputs.items()}
    if not any(map(is_random, inputs)):
        return {"inputs": inputs}
    if not all(map(is_random, inputs)):
        raise InputError("a list holds either domains or inputs; use a dict to mix them")
    names = (x.name if isinstance(x, Domain | Distribution) else "inputs" for x in inputs)
    return dict(zip(distinct_names(names), inputs, strict=True))


def _entries(name: str, source: Any, runs: int | None, seed: int) -> Iterator[Any]:
    """The inputs of one domain. They depend on the seed and the domain's name alone."""
    if is_list(source):
        yield from islice(source, runs)
        return
    if not is_random(source):
        raise InputError(f"domain {name!r} must be a domain or a list of inputs, not {source!r}")
    rng = np.random.default_rng([seed, int.from_bytes(hashlib.sha256(name.encode()).digest())])
    for _ in range(runs or _DEFAULT_RUNS):
        if isinstance(source, Domain):
            length = int(np.ceil(abs(rng.normal(source.length_mean, source.length_std))))
            yield np.ceil(rng.normal(source.mean, source.std, length)).astype(np.int64).tolist()
        else:
            yield source(rng) if isinstance(source, Distribution) else draw_input(name, source, rng)


def _arguments(accepts: Callable[[int], bool], entry: Any, source: Any) -> tuple[Any, ...]:
    """One input as a tuple of arguments. A function's only needed argument may stand alone."""
    alone = accepts(1)
    if isinstance(source, Domain | Distribution):
        spread = isinstance(source, Arguments) or (isinstance(entry, tuple) and not alone)
    elif isinstance(entry, tuple):
        spread = accepts(len(entry)) or not alone
    else:
        spread = is_list(entry) and not alone
    return tuple(entry) if spread else (entry,)


def _accepts(signature: inspect.Signature, count: int) -> bool:
    try:
        signature.bind(*range(count))
    except TypeError:
        return False
    return True
