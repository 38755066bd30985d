"""`algolearn learn`"""

import json
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from algolearn.cli import options
from algolearn.cli.output import progress_bar
from algolearn.cli.recovery import report_recovery
from algolearn.cli.scores import print_scores
from algolearn.cli.solved import report_solved
from algolearn.errors import InputError
from algolearn.experiments.sources import open_source
from algolearn.folders import OutputFolder
from algolearn.limits import MAX_STEPS
from algolearn.machine.program import Program
from algolearn.models import refinement
from algolearn.models.api import check_method, fit
from algolearn.models.encoders import DEFAULT_ENCODER, encoder_type
from algolearn.models.model import Model
from algolearn.models.rules.model import RULES
from algolearn.models.schema import Schema
from algolearn.models.scores import Scores, evaluate
from algolearn.sampling import sample
from algolearn.sampling.inputs import named_domains
from algolearn.sampling.partition import (
    HELD_OUT,
    OTHER_SEED,
    hold_out,
    sample_train_and_test,
    without_training_runs,
)
from algolearn.storage import write_atomically
from algolearn.traces import Traces, read_traces

_SCORES = "scores.json"


def learn(
    source: options.Source,
    test: Annotated[
        Path | None, typer.Option(help="Traces to score on. Default: runs not trained on.")
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            "-m",
            help="erm, mldg, fish, dibe, ggd or rules. Can be repeated. Default: all that apply.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="A folder for models, scores and curves.")
    ] = None,
    encoder: Annotated[
        str, typer.Option(help="auto, comparison, threshold, standardized, mixed or raw.")
    ] = DEFAULT_ENCODER,
    steps: Annotated[int | None, typer.Option(help="Training steps for each network.")] = None,
    device: Annotated[str, typer.Option(help="The PyTorch device to train on.")] = "cpu",
    balanced: options.Balanced = False,
    refine: Annotated[
        bool, typer.Option("--refine", help="Mend a program's rules on awkward inputs.")
    ] = False,
    long: Annotated[bool, typer.Option("--long", help="Let networks run long inputs too.")] = False,
    column: options.Columns = None,
    domain: options.Domains = None,
    rows: options.Rows = 8192,
    seed: options.Seed = 0,
    max_steps: options.MaxSteps = MAX_STEPS,
) -> None:
    """Learn the branches of a program or of traces, and score the result on each domain."""
    encoder_type(encoder)
    inputs = options.source_files(source) + ([test] if test else [])
    folder = OutputFolder(out, "learn", inputs) if out else None
    columns = options.parse_columns(column)
    found = open_source(source, **columns)
    given = read_traces(test, **columns) if test else None
    if isinstance(found, Program):
        domains = options.parse_domains(found, domain)
        with progress_bar(f"sampling {found.name}") as progress:
            if given is None:
                train, held = sample_train_and_test(
                    found, *domains, rows, seed, progress, balanced, max_steps=max_steps
                )
            else:
                train = sample(
                    found,
                    named_domains(found, domains[0]),
                    rows,
                    # Test traces may well have been sampled with this very seed.
                    seed ^ OTHER_SEED,
                    progress=progress,
                    balanced=balanced,
                    max_steps=max_steps,
                )
        origin = "other runs"
    elif domain or refine:
        raise InputError("--domain and --refine need a program as the source, not traces")
    else:
        train, held = hold_out(found, seed) if given is None else (found, given)
        parts = "runs" if found.run_known.all() else "rows, in blocks of neighbours"
        origin = f"a held-out {HELD_OUT:.0%} of the {parts}"

    # What can be refused is refused before any training.
    schema = Schema.of(train)
    if test and given is not None:
        held, origin = _test_traces(schema.adopt(given), train, test, source)
    names = _method_names(method, train)
    with folder.replacing(_file_names(names, train)) if folder else nullcontext() as scratch:
        print(
            f"Training on {len(train):,} rows of {len(train.feature_names)} features in "
            f"{len(train.domains)} domain(s). Scoring on {origin}."
        )
        models: dict[str, Model] = {}
        for name in names:
            with progress_bar(f"training {name}") as progress:
                if name == RULES and refine and isinstance(found, Program):
                    models[name] = refinement.refine(found, train, domains[0], seed=seed)
                else:
                    network = {"encoder": encoder, "steps": steps, "device": device}
                    settings: dict[str, Any] = {} if name == RULES else network
                    repeat = balanced and isinstance(found, Traces)
                    models[name] = fit(
                        train, name, seed, balanced=repeat, progress=progress, **settings
                    )
            if scratch:
                _save(models[name], scratch)

        if RULES in models:
            print(f"\nRules\n{models[RULES]}")
        scores = {name: evaluate(model, held) for name, model in models.items()}
        print_scores(scores, train.flow)
        solved = {}
        if isinstance(found, Program):
            solved = report_solved(found, models, domains, seed, long, max_steps)
        else:
            report_recovery(train, held, models.get(RULES), scratch)
        if scratch:
            _save_scores(scores, solved, scratch / _SCORES)
    if out:
        print(f"\nWrote the results to {out}")


def _test_traces(given: Traces, train: Traces, path: Path, source: str) -> tuple[Traces, str]:
    """The traces to score on, and words for them."""
    if options.is_source(path, source):
        return given, "the training rows themselves, so the scores say nothing of new runs"
    kept = without_training_runs(given, train)
    if lost := ", ".join(str(name) for name in given.domains if name not in kept.domains):
        return kept, f"{path}, less the domains that repeat training runs: {lost}"
    return kept, str(path)


def _method_names(asked: list[str] | None, train: Traces) -> list[str]:
    if not asked:
        from algolearn.models.fitting import applicable_methods

        return [*applicable_methods(train), RULES]
    names = [name.strip().lower() for entry in asked for name in entry.split(",")]
    return [name for name in dict.fromkeys(names) if check_method(name)]


def _file_names(methods: list[str], train: Traces) -> list[str]:
    """All that `--out` may get."""
    names = [_SCORES]
    for method in methods:
        names += [f"{method}.model", f"{method}.txt" if method == RULES else f"{method}.png"]
    if RULES in methods and not train.flow.fingerprint:
        names.append("recovered.py")
    return names


def _save(model: Model, folder: Path) -> None:
    model.save(folder / f"{model.method}.model")
    if history := getattr(model, "history", None):
        from algolearn.experiments.curves import plot_history

        plot_history(history, folder / f"{model.method}.png")
    else:
        write_atomically(folder / f"{model.method}.txt", f"{model}\n")


def _save_scores(scores: Mapping[str, Scores], solved: Mapping[str, Any], path: Path) -> None:
    table = {
        name: {"worst_domain": own.worst_domain, **asdict(own), "solved": solved.get(name, {})}
        for name, own in scores.items()
    }
    write_atomically(path, json.dumps(table, indent=2) + "\n")
