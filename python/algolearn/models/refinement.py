"""Refinement: rules are tried on awkward inputs, and fitted again with the rows they get wrong."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from algolearn.errors import RunError
from algolearn.limits import check_count
from algolearn.machine.program import Program
from algolearn.models.closed_loop import solve
from algolearn.models.rules.model import RuleModel
from algolearn.sampling.inputs import InputStream, named_domains, specialize_for
from algolearn.sampling.sampler import Progress
from algolearn.traces import Traces

Value = Any

_LONG, _SHORT_STEPS, _LONG_STEPS = 300, 50_000, 2_000_000
_INPUTS, _LONG_INPUTS = 100, 4


def refine(
    program: Program,
    traces: Traces,
    domains: Any = None,
    *,
    rounds: int = 20,
    seed: int = 0,
    progress: Progress | None = None,
) -> RuleModel:
    """Fit rules to the traces, and mend them until a round of fresh inputs shows no mistake.

    The inputs are those of `domains`, by default the program's, made small, full of ties, sorted,
    reversed, shifted or long. One on which the program itself fails or does not end is left out.
    """
    program = specialize_for(program, domains)
    rounds, seed = check_count(rounds, "rounds"), check_count(seed, "seed", 0)
    rng = np.random.default_rng(seed)
    sources = named_domains(program, domains).items()
    streams = [InputStream(program, f"refining {name}", s, seed, True) for name, s in sources]
    model = RuleModel.fit(traces, seed, noise_free=True)
    trained, columns = model.schema.domains, model.schema.columns(program.graph.feature_names)
    for done in range(rounds):
        drawn = [x for stream in streams for x in stream.arguments(-(-_INPUTS // len(streams)))]
        inputs = [tuple(x) for x, limit in _variants(drawn, rng) if _ends(program, x, limit)]
        runs = solve(program, model, inputs).runs if inputs else []
        if progress:
            progress(done + 1, rounds)
        if not (mistakes := [run.mistake for run in runs if run.mistake]):
            break
        found = Traces(
            np.array([list(mistake.features.values()) for mistake in mistakes])[:, columns],
            [mistake.state for mistake in mistakes],
            [mistake.expected for mistake in mistakes],
            trained[0],
            feature_names=traces.feature_names,
            flow=traces.known_flow,
        )
        traces = Traces.concatenate([traces, found])
        model = RuleModel.fit(traces, seed, noise_free=True)
    return model


def _ends(program: Program, arguments: list[Value], limit: int) -> bool:
    with suppress(RunError):
        return program.start(*arguments, max_steps=limit).finish().finished
    return False


def _variants(
    inputs: list[tuple[Value, ...]], rng: np.random.Generator
) -> Iterator[tuple[list[Value], int]]:
    """Awkward relatives of the inputs, each with the most steps that it may take."""
    for number, arguments in enumerate(inputs):
        length, levels = int(rng.integers(0, 7)), int(rng.integers(1, 5))
        shift = int(rng.integers(-(10**9), 10**9))
        small = [x[:length] if isinstance(x, list) else int(rng.integers(-1, 6)) for x in arguments]
        # Ranks cut into a few levels make ties and keep any order that the program relies on.
        values = sorted({v for x in arguments for v in (x if isinstance(x, list) else [x])})
        low = int(rng.integers(-2, 2))
        level = {value: low + rank * levels // len(values) for rank, value in enumerate(values)}
        tied = [[level[v] for v in x] if isinstance(x, list) else level[x] for x in arguments]
        for base in (small, tied):
            yield base, _SHORT_STEPS
        yield [x[:length] if isinstance(x, list) else x for x in tied], _SHORT_STEPS
        for reverse in (False, True):
            base = (list(arguments), small, tied)[number % 3]
            yield (
                [sorted(x, reverse=reverse) if isinstance(x, list) else x for x in base],
                _SHORT_STEPS,
            )
        if all(abs(value) < 2**62 for value in values):
            shifted = [
                [v + shift for v in x] if isinstance(x, list) else x + shift for x in arguments
            ]
            yield shifted, _SHORT_STEPS
        if number < _LONG_INPUTS:
            yield [_lengthened(x, rng) for x in inputs[rng.integers(len(inputs))]], _LONG_STEPS


def _lengthened(value: Value, rng: np.random.Generator) -> Value:
    if not isinstance(value, list):
        return value * int(rng.integers(2, 100)) + 1 if abs(value) < 2**50 else value
    cells: list[int] = rng.choice(value or [0], int(rng.integers(_LONG // 2, _LONG))).tolist()
    return sorted(cells) if len(value) > 2 and value == sorted(value) else cells
