"""Refinement: rules are tried on awkward inputs, and fitted again with the rows they get wrong."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from algolearn.errors import RunError
from algolearn.ir.types import Signature
from algolearn.limits import check_count
from algolearn.machine.program import Program
from algolearn.models.closed_loop import BY_DESIGN, Mistake, solve
from algolearn.models.rules.model import RuleModel
from algolearn.models.schema import Schema
from algolearn.models.variants import Arguments, long_variant, short_variants
from algolearn.reporting.progress import Progress
from algolearn.sampling.inputs import InputStream, named_domains, specialize_for
from algolearn.traces import ControlFlow, Traces

_INPUTS, _LONG_INPUTS = 100, 4
# The most steps that the program may take on a variant.
_SHORT_STEPS, _LONG_STEPS = 50_000, 2_000_000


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

    The inputs are those of `domains`, by default the program's, as they are and made small, full
    of ties, sorted, reversed, shifted or long. One on which the program itself faults or does not
    end is left out. One that it refuses with a `raise` or an `assert` counts.
    """
    program = specialize_for(program, domains)
    rounds, seed = check_count(rounds, "rounds"), check_count(seed, "seed", 0)
    rng = np.random.default_rng(seed)
    sources = named_domains(program, domains).items()
    streams = [InputStream(program, f"refining {name}", s, seed, True) for name, s in sources]
    model = RuleModel.fit(traces, seed, noise_free=True)
    for done in range(rounds):
        drawn = [x for stream in streams for x in stream.arguments(-(-_INPUTS // len(streams)))]
        # A later input may have a type that the first ones did not show.
        program = program.specialize(_widened(program, drawn))
        inputs = _awkward_inputs(program, drawn, rng)
        runs = solve(program, model, inputs).runs if inputs else []
        if progress:
            progress(done + 1, rounds)
        if not (mistakes := [run.mistake for run in runs if run.mistake]):
            break
        traces = Traces.concatenate([traces, _rows(mistakes, program, model.schema, traces)])
        model = RuleModel.fit(traces, seed, noise_free=True)
    return model


def _widened(program: Program, inputs: Sequence[Arguments]) -> Signature:
    pairs = zip(program.signature, program.inputs(inputs).signature, strict=True)
    return tuple(own | given for own, given in pairs)


def _awkward_inputs(
    program: Program, drawn: Sequence[Arguments], rng: np.random.Generator
) -> list[Arguments]:
    short = [variant for arguments in drawn for variant in short_variants(arguments, rng)]
    long = [long_variant(drawn[k], rng) for k in rng.integers(len(drawn), size=_LONG_INPUTS)]
    return [
        arguments
        for variants, limit in ((short, _SHORT_STEPS), (long, _LONG_STEPS))
        for arguments in variants
        if _answers(program, arguments, limit)
    ]


def _answers(program: Program, arguments: Arguments, limit: int) -> bool:
    """Whether this very graph takes the arguments, and ends on them as the source means it to."""
    if _widened(program, [arguments]) != program.signature:
        return False
    try:
        program.start(*arguments, max_steps=limit).finish()
    except RunError as error:
        return error.cause in BY_DESIGN
    return True


def _rows(mistakes: Sequence[Mistake], program: Program, schema: Schema, like: Traces) -> Traces:
    """The program's decisions, with the columns and the labels of the training traces."""
    alignment = schema.alignment(ControlFlow.of_program(program), program.graph.feature_names)
    own_successors = {(state, to): own for (state, own), to in alignment.successors.items()}
    features = np.array([list(mistake.features.values()) for mistake in mistakes], object)
    return Traces(
        alignment.features(features),
        [alignment.own_states[mistake.state] for mistake in mistakes],
        [own_successors.get((x.state, x.expected), x.expected) for x in mistakes],
        schema.domains[0],
        feature_names=like.feature_names,
        flow=like.known_flow,
    )
