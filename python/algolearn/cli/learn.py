"""`algolearn learn`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from algolearn.cli import options
from algolearn.cli.output import progress_bar
from algolearn.cli.scores import print_scores
from algolearn.errors import InputError
from algolearn.graph import Program
from algolearn.limits import MAX_STEPS
from algolearn.models.api import fit
from algolearn.models.model import Model
from algolearn.models.schema import Schema
from algolearn.models.scores import Scores, evaluate
from algolearn.storage import file_errors, write_atomically
from algolearn.traces import Traces, read_traces
from algolearn.traces.partition import HELD_OUT, hold_out, sample_train_and_test
from algolearn.traces.sources import open_source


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
            help="erm, mldg, fish, dibe or ggd. Can be repeated. Default: all that apply.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="A folder for models, scores and curves.")
    ] = None,
    encoder: Annotated[str, typer.Option(help="comparison, standardized or raw.")] = "comparison",
    steps: Annotated[int | None, typer.Option(help="Training steps for each network.")] = None,
    device: Annotated[str, typer.Option(help="The PyTorch device to train on.")] = "cpu",
    domain: options.Domains = None,
    rows: options.Rows = 8192,
    seed: options.Seed = 0,
    max_steps: options.MaxSteps = MAX_STEPS,
) -> None:
    """Learn the branches of a program or of traces, and score the result on each domain."""
    found = open_source(source)
    given = read_traces(test) if test else None
    if isinstance(found, Program):
        with progress_bar(f"sampling {found.name}") as progress:
            domains = options.parse_domains(found, domain)
            train, held = sample_train_and_test(
                found, *domains, rows, seed, progress, max_steps=max_steps
            )
        origin = "other runs"
    elif domain:
        raise InputError("--domain needs a program as the source; traces have their own domains")
    else:
        train, held = hold_out(found, seed) if given is None else (found, given)
        origin = f"a held-out {HELD_OUT:.0%} of the runs"
    if given is not None:
        held, origin = given, str(test)

    # What can be refused is refused before any training.
    Schema.of(train).features(held)
    names = _method_names(method, train)
    if out:
        with file_errors(out, "make the folder"):
            out.mkdir(parents=True, exist_ok=True)
    print(
        f"Training on {len(train):,} rows of {len(train.feature_names)} features in "
        f"{len(train.domains)} domain(s). Scoring on {origin}."
    )
    scores: dict[str, Scores] = {}
    for name in names:
        with progress_bar(f"training {name}") as progress:
            settings: dict[str, Any] = {"encoder": encoder, "steps": steps, "device": device}
            model = fit(train, name, seed, progress=progress, **settings)
        if out:
            _save(model, out)
        scores[name] = evaluate(model, held)
    print_scores(scores, train.flow)
    if out:
        table = {name: {"worst_domain": s.worst_domain, **asdict(s)} for name, s in scores.items()}
        write_atomically(out / "scores.json", json.dumps(table, indent=2) + "\n")
        print(f"\nWrote the models, their curves and scores.json to {out}")


def _method_names(asked: list[str] | None, train: Traces) -> list[str]:
    from algolearn.methods import as_method
    from algolearn.models.fitting import applicable_methods

    names = [name.strip().lower() for entry in asked or [] for name in entry.split(",")]
    for name in names:
        as_method(name)
    return list(dict.fromkeys(names)) or applicable_methods(train)


def _save(model: Model, folder: Path) -> None:
    from algolearn.experiments.curves import plot_history
    from algolearn.models.network import NetworkModel

    model.save(folder / f"{model.method}.model")
    if isinstance(model, NetworkModel):
        plot_history(model.history, folder / f"{model.method}.png")
