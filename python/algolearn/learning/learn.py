"""`learn`: from a program or from traces to models, their scores and their closed-loop runs."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from algolearn.errors import InputError
from algolearn.learning.rejection import rejection_note
from algolearn.learning.result import (
    Learned,
    ModelFolder,
    file_names,
    write_findings,
    write_model,
)
from algolearn.learning.score_tables import score_blocks, summary_table
from algolearn.learning.solving import InputSet, solve_inputs, solved_counts, solving_blocks
from algolearn.learning.sources import AnySource, is_source, open_source, source_files
from algolearn.learning.splits import ProgramDomains, Split, split_program, split_traces
from algolearn.learning.workers import SharedTrainings, start_workers
from algolearn.limits import MAX_STEPS, check_count, rarer_collections
from algolearn.logs.reading import read_traces
from algolearn.machine.program import Program
from algolearn.models import refinement
from algolearn.models.api import check_method, fit
from algolearn.models.encoders import DEFAULT_ENCODER, encoder_type
from algolearn.models.model import Model
from algolearn.models.rules.model import RULES
from algolearn.models.schema import Schema
from algolearn.models.scores import Scores, evaluate
from algolearn.reporting.document import Block, Listing
from algolearn.reporting.progress import Progress, Stages, unwatched
from algolearn.reporting.text import printable
from algolearn.sampling.partition import HELD_OUT
from algolearn.storage import PathLike
from algolearn.traces import Traces
from algolearn.traces.balance import repeat_to_balance

if TYPE_CHECKING:
    from algolearn.methods import Method


# Loading PyTorch and scikit-learn makes a million objects that last.
@rarer_collections()
def learn(
    source: AnySource,
    methods: Any = None,
    *,
    test: Traces | PathLike | None = None,
    domains: Any = None,
    unseen: Any = None,
    columns: Mapping[str, Any] | None = None,
    rows: int = 8192,
    seed: int = 0,
    encoder: str = DEFAULT_ENCODER,
    steps: int | None = None,
    device: str = "cpu",
    workers: int | None = None,
    balanced: bool = False,
    refine: bool = False,
    long: bool = False,
    max_steps: int = MAX_STEPS,
    out: PathLike | None = None,
    full: bool = False,
    stages: Stages = unwatched,
    show: Callable[[Sequence[Block]], object] | None = None,
) -> Learned:
    """Fit each method to the branches of the source, and score it on runs that it has not seen.

    The source is a Program, a function, Traces, a built-in name, "file.py:function" or a path to
    traces. `methods` are names or `Method`s, by default all that apply. `test` gives the traces to
    score on, and `columns` the options of `read_traces`.

    A program is sampled for `rows` decisions in each of its `domains`, and the test also sees the
    `unseen` ones. Inputs on which it raises an exception are left out. The models then run it on
    fresh inputs, networks on long ones only with `long`. With `refine`, rules are mended on awkward
    inputs. For traces, `unseen` names the domains to keep out of training.

    `encoder`, `steps`, `device` and `balanced` are as for `fit`. With `out`, the folder is checked
    before any training, and the result is saved there. `stages` gets the progress of each stage,
    and `show` each part of the printed result as soon as it is known. That is a line for each
    method, with the rules if `methods` names them, or with `full` all the tables.

    On the CPU, up to `workers` networks train at once, by default one on each core. That does not
    change the result.
    """
    encoder_type(encoder)
    seed = check_count(seed, "seed", 0)
    workers = None if workers is None else check_count(workers, "workers")
    files = [file.resolve() for file in (*source_files(source), *source_files(test))]
    found = open_source(source, **(columns or {}))
    given = _test_traces(test, found, columns or {})
    if isinstance(found, Program):
        inputs = ProgramDomains.of(found, domains, unseen)
        with stages(f"sampling {found.name}") as progress:
            sampling = {"progress": progress, "balanced": balanced}
            split = split_program(found, inputs, rows, seed, given, max_steps=max_steps, **sampling)
        origin = _origin(split, test, "other runs")
    elif domains is not None or refine:
        raise InputError("--domain and --refine need a program as the source, not traces")
    elif test is source or (isinstance(test, str | Path) and is_source(Path(test), source)):
        split = Split(found, found)
        origin = "the training rows themselves, so the scores say nothing of new runs"
    else:
        split = split_traces(
            found, seed, given, [unseen] if isinstance(unseen, str) else unseen or ()
        )
        parts = "runs" if found.run_known.all() else "rows, in blocks of neighbours"
        origin = _origin(split, test, f"a held-out {HELD_OUT:.0%} of the {parts}")

    train, content, details = split.train, list[Block](), list[Block]()
    # What can be refused is refused before any training.
    schema, listed = Schema.of(train), _listed_methods(methods)
    folder = None if out is None else ModelFolder(out, files, split.test)

    def tell(blocks: Sequence[Block], briefly: Sequence[Block] | None = None) -> None:
        details.extend(blocks)
        shown = blocks if full or briefly is None else briefly
        content.extend(shown)
        if show:
            show(shown)

    def fitted(chosen: Mapping[str, Any]) -> Iterator[tuple[str, Model, Scores | None]]:
        # A program's rows were balanced as they were sampled.
        repeat = balanced and isinstance(found, Traces)
        networks = None
        if others := {name: method for name, method in chosen.items() if name != RULES}:
            from algolearn.learning.networks import Networks
            from algolearn.models.training import one_thread

            # Threads for scoring would only wait for the cores that the workers have.
            stack.enter_context(one_thread())
            given = repeat_to_balance(train, seed) if repeat else train
            options: Any = {"encoder": encoder, "seed": seed, "steps": steps, "device": device}
            networks = Networks(others, given, split.test, schema, queue, stages, **options)
        fit_rules = partial(fit, train, RULES, seed, balanced=repeat)

        def rules_here(_: str, progress: Progress | None) -> Model:
            if refine and isinstance(found, Program):
                return refinement.refine(found, train, inputs.train, seed=seed)
            return fit_rules(progress=progress)

        rules = SharedTrainings(queue, stages, rules_here)
        if RULES in chosen and not refine:
            rules.offer(RULES, fit_rules)
        if networks:
            yield from networks.models()
        if RULES in chosen:
            yield from ((name, model, None) for name, model in rules.results([RULES]))

    with ExitStack() as stack:
        queue = stack.enter_context(start_workers(workers, listed, train, device))
        chosen = _named_methods(listed, train)
        scratch = folder and stack.enter_context(folder.replacing(file_names(chosen, train)))
        tell(_opening(split, origin))
        finished, scored = {}, {}
        for name, model, known in fitted(chosen):
            finished[name] = model
            if scratch:
                write_model(model, scratch)
            scored[name] = known or evaluate(model, split.test)
        queue.stop()
        models = {name: finished[name] for name in chosen}
        scores = {name: scored[name] for name in chosen}
        # Whoever asks for rules by name wants to read them.
        listing = listed is not None
        if RULES in models:
            tell([Listing("Rules", str(models[RULES]))], None if listing else [])
        tell(score_blocks(scores, train.flow), [])

        input_sets, recovery = list[InputSet](), None
        if isinstance(found, Program):
            input_sets = solve_inputs(found, models, inputs, seed, long, max_steps, stages)
            tell(solving_blocks(input_sets, list(models), train.flow.choices), [])
        tell([summary_table(scores, solved_counts(input_sets))])
        if isinstance(found, Traces):
            from algolearn.learning.recovering import try_recovery

            recovery, blocks = try_recovery(split, models.get(RULES), stages)
            tell(blocks, None if listing else [x for x in blocks if not isinstance(x, Listing)])
        solved = {
            name: {
                input_set.label: input_set.shares[name]
                for input_set in input_sets
                if name in input_set.shares
            }
            for name in models
        }
        result = Learned(
            models, scores, solved, recovery, train, split.test, content, details, files
        )
        if scratch:
            write_findings(result, scratch)
    return result


def _test_traces(
    test: Traces | PathLike | None, source: Program | Traces, columns: Mapping[str, Any]
) -> Traces | None:
    if test is None or isinstance(test, Traces):
        return test
    if not isinstance(test, str | os.PathLike):
        raise InputError(f"test must be Traces or a path to them, not {type(test).__name__}")
    return read_traces(test, source if isinstance(source, Traces) else None, **columns)


def _origin(split: Split, test: Traces | PathLike | None, default: str) -> str:
    """Words for the traces that are scored."""
    if test is None:
        return default
    name = "the test traces" if isinstance(test, Traces) else str(test)
    if lost := ", ".join(map(printable, split.repeating)):
        return f"{name}, less the domains that repeat training runs: {lost}"
    return name


def _opening(split: Split, origin: str) -> list[Block]:
    train = split.train
    blocks: list[Block] = [
        f"Training on {len(train):,} rows of {len(train.feature_names)} features in "
        f"{len(train.domains)} domain(s). Scoring on {origin}."
    ]
    if split.rejected is not None:
        blocks.append(rejection_note(split.rejected))
    return blocks


def _listed_methods(asked: Any) -> list[Any] | None:
    """One method or several, as a list. Names may be joined by commas."""
    if asked is None:
        return None
    listed: list[Any] = []
    for entry in [asked] if isinstance(asked, str) or not isinstance(asked, Iterable) else asked:
        if isinstance(entry, str):
            listed += [name.strip().lower() for name in entry.split(",")]
        else:
            listed.append(entry)
    return listed


def _named_methods(asked: list[Any] | None, train: Traces) -> dict[str, "str | Method"]:
    """The listed methods by name, or by default all that apply."""
    if asked is None:
        from algolearn.models.fitting import applicable_methods

        asked = [*applicable_methods(train), RULES]
    methods: dict[str, str | Method] = {}
    for entry in asked:
        if isinstance(entry, str):
            methods[entry] = check_method(entry)
            continue
        from algolearn.methods import as_method

        method = as_method(entry)
        if method.name in methods:
            raise InputError(f"two methods have the name {method.name}")
        methods[method.name] = method
    if not methods:
        raise InputError("there is no method to fit")
    return methods
