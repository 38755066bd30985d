"""Leaves out the inputs that a program rejects with a `raise` statement.

Such a run has no output to learn toward. Any other fault, a failed `assert` included, is a mistake
in the program or in its domains, and stays an error.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from algolearn.errors import InputError, RunError
from algolearn.files.arrays import Label
from algolearn.machine.program import Program
from algolearn.reporting.text import printable
from algolearn.sampling.inputs import InputStream, Source, is_random
from algolearn.traces.runs import listed

RAISED = "raised"
# So many inputs of a domain are tried, and it must have this share that the program accepts.
_PROBES, _LEAST_ACCEPTED = 1000, 0.01

Arguments = tuple[Any, ...]


def steps_unless_rejected(program: Program, arguments: Arguments, max_steps: int) -> int | None:
    """How many steps the program's own run takes, or None if it rejects these arguments."""
    try:
        return program.start(*arguments, max_steps=max_steps).finish().steps
    except RunError as error:
        if error.cause != RAISED:
            raise
        return None


def rejection_note(shares: Mapping[Label, float] | None = None) -> str:
    """What stands beside the scores of a program that rejects these shares of its domains."""
    parts = [f"{share:.1%} of {printable(name)}" for name, share in (shares or {}).items()]
    which = f" ({listed(parts)})" if parts else ""
    return (
        f"The program raises an exception on some inputs{which}. They are left out, so no model "
        "learns when to raise it, and no score counts them."
    )


def accepted_domains(
    program: Program, domains: Mapping[Label, Source], max_steps: int
) -> tuple[dict[Label, Source], dict[Label, float]]:
    """The domains without rejected inputs, and the share of those in each domain that has any."""
    kept: dict[Label, Source] = {}
    rejected = {}
    for name, source in domains.items():
        stream = InputStream(program, name, source, seed=0, shuffle=False)
        tried = stream.arguments(stream.listed or _PROBES)
        accepted = [x for x in tried if steps_unless_rejected(program, x, max_steps) is not None]
        if len(accepted) < (_LEAST_ACCEPTED * len(tried) if is_random(source) else 1):
            raise InputError(
                f"{program.name} raises an exception on {len(tried) - len(accepted):,} of "
                f"{len(tried):,} inputs of domain {name!r}, so too few runs end to learn from; "
                "give it domains of inputs that it accepts"
            )
        kept[name] = _Accepted(program, name, source, max_steps) if is_random(source) else accepted
        if len(accepted) < len(tried):
            rejected[name] = 1 - len(accepted) / len(tried)
    return kept, rejected


class _Accepted:
    """A domain as a function of a generator, which draws again after each rejected input."""

    def __init__(self, program: Program, name: Label, source: Source, max_steps: int) -> None:
        self._program, self._name, self._source, self._max_steps = program, name, source, max_steps
        # Inputs are drawn in bulk, so each generator has a stream of its own.
        self._streams: dict[np.random.Generator, Iterator[Arguments]] = {}

    def __call__(self, rng: np.random.Generator) -> Arguments:
        if rng not in self._streams:
            self._streams[rng] = self._inputs(int(rng.integers(2**62)))
        return next(self._streams[rng])

    def _inputs(self, seed: int) -> Iterator[Arguments]:
        stream = InputStream(self._program, self._name, self._source, seed, shuffle=False)
        while True:
            for arguments in stream.arguments(64):
                if steps_unless_rejected(self._program, arguments, self._max_steps) is not None:
                    yield arguments
