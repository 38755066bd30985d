"""Runs each model in closed loop on fresh inputs, and counts those that it solves."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from algolearn.errors import RunError
from algolearn.learning.rejection import steps_unless_rejected
from algolearn.learning.splits import ProgramDomains
from algolearn.machine.program import Program
from algolearn.models.closed_loop import Outcome, solve
from algolearn.models.model import Model
from algolearn.models.rules.model import RULES
from algolearn.models.scores import choices_note
from algolearn.reporting.document import Block
from algolearn.reporting.progress import Stages
from algolearn.reporting.table import Table, floored_percent
from algolearn.sampling.domains import Domain
from algolearn.sampling.inputs import InputStream, Source, is_random, specialize_for

# Inputs at each length, and for each domain of a program that has its own.
_LENGTHS = {20: 200, 64: 100, 1000: 20}
_OWN_INPUTS = 100
# A network takes about 0.1 ms for a step of all runs, so it runs longer ones only on request.
_NETWORK_STEPS = 10_000


@dataclass(frozen=True)
class InputSet:
    """One kind of input, and the share of it that each model solved. Not every model need run."""

    label: str
    count: int
    shares: dict[str, float] = field(default_factory=dict)
    # For each model, its first run that is not solved.
    failures: dict[str, Outcome] = field(default_factory=dict)
    # Says so if the program itself has no output for some of the inputs, which then do not count.
    remark: str | None = None
    # Whether a network was spared these inputs.
    too_long: bool = False


def solve_inputs(
    program: Program,
    models: Mapping[str, Model],
    domains: ProgramDomains,
    seed: int,
    long: bool,
    max_steps: int,
    stages: Stages,
) -> list[InputSet]:
    """Inputs that the program rejects are left out."""
    program, input_sets = specialize_for(program, domains.train), []
    for label, (source, count) in _kinds_of_input(domains).items():
        stream = InputStream(program, f"solving {label}", source, seed, shuffle=True)
        drawn = stream.arguments(min(count, stream.listed or count))
        try:
            steps = [steps_unless_rejected(program, x, max_steps) for x in drawn]
        except RunError:
            input_sets.append(InputSet(label, len(drawn), remark="the program itself fails"))
            continue
        inputs = [x for x, taken in zip(drawn, steps, strict=True) if taken is not None]
        if not inputs:
            input_sets.append(InputSet(label, len(drawn), remark="the program rejects them"))
            continue
        short = max(taken or 0 for taken in steps) <= _NETWORK_STEPS
        shares, failures = {}, {}
        for name, model in models.items():
            if name == RULES or long or short:
                with stages(f"running {name}: {label}") as progress:
                    outcomes = solve(program, model, inputs, progress=progress)
                shares[name] = outcomes.solved
                if failed := next((run for run in outcomes.runs if not run.solved), None):
                    failures[name] = failed
        rejected = len(drawn) - len(inputs)
        remark = f"the program rejects {rejected} more" if rejected else None
        input_sets.append(
            InputSet(
                label, len(inputs), shares, failures, remark, too_long=len(shares) < len(models)
            )
        )
    return input_sets


def _kinds_of_input(domains: ProgramDomains) -> dict[str, tuple[Source, int]]:
    first = next(iter(domains.train.values()))
    if isinstance(first, Domain):
        return {
            f"length {length:,}": (replace(first, length_mean=length, length_std=0), count)
            for length, count in _LENGTHS.items()
        }
    kinds = {}
    for name, source in domains.both.items():
        # A list has no fresh inputs, so the label says that these were seen.
        seen = name in domains.train and not is_random(source)
        kinds[f"{name} (trained on)" if seen else str(name)] = source, _OWN_INPUTS
    return kinds


def solved_counts(input_sets: list[InputSet]) -> dict[str, str]:
    """For each model that ran, how many of all its inputs it solved, as in "98 of 100"."""
    solved, tried = Counter[str](), Counter[str]()
    for input_set in input_sets:
        for name, share in input_set.shares.items():
            solved[name] += round(share * input_set.count)
            tried[name] += input_set.count
    return {name: f"{solved[name]:,} of {tried[name]:,}" for name in tried}


def solving_blocks(
    input_sets: list[InputSet], methods: list[str], choices: tuple[str, ...]
) -> list[Block]:
    rows = [
        [
            f"{input_set.label}: {input_set.remark}" if input_set.remark else input_set.label,
            input_set.count,
            *(floored_percent(input_set.shares.get(name)) for name in methods),
        ]
        for input_set in input_sets
    ]
    title = "Inputs solved when the model takes every branch (%)"
    header = ["inputs", "count", *methods]
    blocks: list[Block] = [Table(title, header, rows, note=choices_note(choices))]
    if any(input_set.too_long for input_set in input_sets):
        blocks.append("Networks run the long inputs only with --long.")
    for name in methods:
        if failed := next((x.failures[name] for x in input_sets if name in x.failures), None):
            blocks.append(f"A run of {name} that failed ({failed.status}): {failed.mistake}")
    return blocks
