"""Runs each model in closed loop on fresh inputs, and prints the share that it solves."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from algolearn.cli.output import percent, print_table, progress_bar
from algolearn.errors import RunError
from algolearn.machine.program import Program
from algolearn.models.closed_loop import Outcome, solve
from algolearn.models.model import Model
from algolearn.models.rules.model import RULES
from algolearn.sampling import Domain
from algolearn.sampling.inputs import InputStream, named_domains, specialize_for

# Inputs at each length, and for each domain of a program that has its own.
_LENGTHS = {20: 200, 64: 100, 1000: 20}
_OWN_INPUTS = 100
# A network takes about 0.1 ms for a step of all runs, so longer runs than this wait for --long.
_NETWORK_STEPS = 10_000


def report_solved(
    program: Program,
    models: Mapping[str, Model],
    domains: tuple[Any, Any],
    seed: int,
    long: bool,
    max_steps: int,
) -> dict[str, dict[str, float]]:
    """Gives the shares too, by method and then by kind of input."""
    program = specialize_for(program, domains[0])
    shares: dict[str, dict[str, float]] = {name: {} for name in models}
    failures: dict[str, Outcome] = {}
    rows = []
    for label, (source, count) in _trials(program, *domains).items():
        stream = InputStream(program, f"solving {label}", source, seed, shuffle=True)
        inputs = stream.arguments(min(count, stream.listed or count))
        try:
            steps = max(program.start(*x, max_steps=max_steps).finish().steps for x in inputs)
        except RunError:
            rows.append([f"{label}: the program itself fails", len(inputs), *"-" * len(models)])
            continue
        for name, model in models.items():
            if name == RULES or long or steps <= _NETWORK_STEPS:
                with progress_bar(f"running {name}: {label}") as progress:
                    outcomes = solve(program, model, inputs, progress=progress)
                shares[name][label] = outcomes.solved
                if failed := next((run for run in outcomes.runs if not run.solved), None):
                    failures.setdefault(name, failed)
        cells = [percent(own[label]) if label in own else "-" for own in shares.values()]
        rows.append([label, len(inputs), *cells])
    title = "Inputs solved when the model takes every branch (%)"
    print_table(title, ["inputs", "count", *models], rows)
    if not long and len({len(own) for own in shares.values()} | {len(rows)}) > 1:
        print("\nNetworks run the long inputs only with --long.")
    for name, outcome in failures.items():
        print(f"\nA run of {name} that failed ({outcome.status}): {outcome.mistake}")
    return shares


def _trials(program: Program, train: Any, unseen: Any) -> dict[str, tuple[Any, int]]:
    sources = named_domains(program, train) | (named_domains(program, unseen) if unseen else {})
    first = next(iter(sources.values()))
    if isinstance(first, Domain):
        return {
            f"length {length:,}": (replace(first, length_mean=length, length_std=0), count)
            for length, count in _LENGTHS.items()
        }
    trained = named_domains(program, train)
    return {
        # A list has no fresh inputs, so the label says that these were seen.
        f"{name} (trained on)" if name in trained and not callable(source) else str(name): (
            source,
            _OWN_INPUTS,
        )
        for name, source in sources.items()
    }
