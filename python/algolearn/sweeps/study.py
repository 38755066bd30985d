"""A study: which methods to train on which data, and how to search. Read from TOML, and checked."""

import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from algolearn.errors import FileError, InputError, LimitError, unknown
from algolearn.limits import check_count
from algolearn.models.encoders import DEFAULT_ENCODER, ENCODERS
from algolearn.models.rules.model import RULES
from algolearn.storage import PathLike, file_errors
from algolearn.sweeps.arms import (
    Arm,
    NetworkOptions,
    make_arm,
    method_name,
    shared_options,
)
from algolearn.sweeps.candidates import Cell
from algolearn.sweeps.parsing import (
    as_list,
    choice,
    domain_names,
    table_of,
    value_of,
    values_of,
    within,
)
from algolearn.sweeps.references import References
from algolearn.sweeps.source import StudySource, make_source, source_name
from algolearn.sweeps.spaces import NETWORK_OPTIONS, grid, network_arguments
from algolearn.sweeps.user_tasks.task import TASK_KEYS, UserTask, make_task

LEAVE_ONE_OUT = "leave-one-domain-out"
SELECTIONS = ("validation", LEAVE_ONE_OUT)
# The value of `hold_out` that stands for all the training domains.
EACH = "each"
MAX_TRIALS = 1_000_000
_COUNTS = {"seed": 0, "repeats": 5, "candidates": 20, "round_size": 4}
_KEYS = ("name", "methods", "training", "rows", "test_rows", "selection", "hold_out", *_COUNTS)
# The keys that only a study of traces has.
_TRACE_KEYS = ("sources", "encoders")
_TRACE_ROWS = {"rows": 8192, "test_rows": 2048}


@dataclass(frozen=True)
class Study:
    """The docstring of `sweep` explains each field. Paths start from `folder`.

    It has either `sources` of traces or a `task`. A task has no encoder, and all its rows count
    unless the study limits them: None stands for both.
    """

    name: str
    folder: Path
    sources: dict[str, StudySource]
    task: UserTask | None
    methods: dict[str, Arm]
    rows: list[int | None]
    test_rows: int | None
    encoders: list[str | None]
    selection: str
    hold_out: tuple[str, ...] | str | None
    seed: int
    repeats: int
    candidates: int
    round_size: int

    def cells(self, sources: Iterable[str]) -> list[Cell]:
        return [Cell(*key) for key in product(sources, self.encoders, self.rows, self.methods)]

    def candidates_of(self, method: str) -> int:
        """How many configurations a search tries. A small space is simply gone through."""
        points = grid(self.methods[method].space, self.candidates)
        return self.candidates if points is None else len(points)

    def seed_of(self, repeat: int) -> int:
        """All methods share a repeat's seed, and so its data: their scores come in pairs."""
        return int(np.random.SeedSequence([self.seed, repeat]).generate_state(1)[0])

    def check_size(self, sources: int) -> None:
        searches = sources * len(self.encoders) * len(self.rows) * len(self.methods)
        if searches * self.candidates * self.repeats > MAX_TRIALS:
            raise LimitError(f"the study may need more trials than the limit of {MAX_TRIALS:,}")

    def description(self) -> dict[str, Any]:
        """The study as plain data, but for its sources or task, which their contents describe."""
        plain = {field.name: getattr(self, field.name) for field in fields(self)}
        plain["methods"] = {}
        for name, arm in self.methods.items():
            with within(f"methods.{name}"):
                plain["methods"][name] = arm.description()
            # Trials of 0.1.0 had no lasso, so its files must not pass for the same.
            if self.task is None and arm.method != RULES and "steps" not in arm.space:
                plain["methods"][name]["default training"] = "with a lasso"
        return {k: v for k, v in plain.items() if k not in ("folder", "sources", "task")}


def read_study(path: PathLike, encoder: str = DEFAULT_ENCODER) -> Study:
    with file_errors(path, "read"):
        content = Path(path).read_bytes()
    try:
        table = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise FileError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise FileError(f"{path} is not valid TOML: {error}") from None
    with within(str(path)):
        return make_study(table, Path(path).parent, encoder)


def make_study(
    given: Mapping[str, Any], folder: PathLike = ".", encoder: str = DEFAULT_ENCODER
) -> Study:
    """The study that a table like that of a study file describes."""
    table = table_of(given, (*_KEYS, *_TRACE_KEYS, *TASK_KEYS))
    references = References(Path(folder))
    sources, task = {}, None
    encoders: list[str | None] = [None]
    if own := [key for key in TASK_KEYS if key in table]:
        if other := [key for key in _TRACE_KEYS if key in table]:
            raise InputError(
                f"a study is either of traces or of your own task, but it has both {other[0]} and "
                f"{own[0]}. The keys of a source go in its own table"
            )
        task = make_task(table, references)
        network = task.options
    else:
        for name, entry in _named(table, "sources", source_name).items():
            with within(f"sources.{name}"):
                sources[name] = make_source(name, entry)
        names = values_of("encoders", table.get("encoders", encoder), str)
        encoders = list(dict.fromkeys(choice("encoder", name, ENCODERS) for name in names))
        table, network = _TRACE_ROWS | table, NetworkOptions(NETWORK_OPTIONS, network_arguments)
    with within("training"):
        training = shared_options(table.get("training", {}), network, references)
    methods = {}
    for name, entry in _named(table, "methods", method_name).items():
        with within(f"methods.{name}"):
            methods[name] = make_arm(name, entry, training, network, references)
    rows = values_of("rows", table["rows"], int) if "rows" in table else []
    study = Study(
        name=value_of("name", table.get("name", "study"), str),
        folder=Path(folder),
        sources=sources,
        task=task,
        methods=methods,
        rows=[check_count(count, "rows") for count in rows] or [None],
        test_rows=_count(table, "test_rows") if "test_rows" in table else None,
        encoders=encoders,
        selection=choice("selection", table.get("selection", "validation"), SELECTIONS),
        hold_out=_hold_out(table.get("hold_out")),
        **{key: _count(_COUNTS | table, key) for key in _COUNTS},
    )
    study.check_size(len(sources) or 1)
    return study


def _count(table: Mapping[str, Any], key: str) -> int:
    return check_count(value_of(key, table[key], int), key, least=0 if key == "seed" else 1)


def _hold_out(given: Any) -> tuple[str, ...] | str | None:
    if given is True or (isinstance(given, str) and given.strip().lower() == EACH):
        return EACH
    if given is None or given is False:
        return None
    return domain_names("hold_out", given) or None


def _named(table: dict[str, Any], key: str, name_of: Callable[[Any], str]) -> dict[str, Any]:
    """Entries by name. In a list, each goes by a name of its own."""
    given = table.get(key, [])
    named: dict[str, Any] = {}
    if isinstance(given, Mapping):
        named = {str(name): entry for name, entry in given.items()}
    else:
        for entry in as_list(given):
            if isinstance(entry, Mapping):
                raise InputError(f"{key} with options go in a table by name, not in a list")
            name = name_of(entry)
            if named.setdefault(name, entry) is not entry and not isinstance(entry, str | Path):
                raise InputError(f"two {key} have the name {name}; give them in a table by name")
    if not named:
        raise InputError(f"the study has no {key}")
    return named


def folds_of(study: Study, name: str, source: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The description of each fold of a source, by name. It may be the source itself.

    A fold holds one domain out. To the search and the store, it is a source of its own.
    """
    if study.hold_out is None:
        return {name: dict(source)}
    training = source["training"]
    if len(training) < 2:
        raise InputError("hold_out needs two training domains, but there is only one")
    folds = {}
    for domain in training if study.hold_out == EACH else study.hold_out:
        if domain not in training:
            raise InputError(f"hold_out: {unknown('training domain', domain, training)}")
        folds[f"{name} without {domain}"] = {
            **source,
            "training": [other for other in training if other != domain],
            "unseen": [*source["unseen"], domain],
            "of": name,
            "held_out": domain,
        }
    return folds


def left_out_of(study: Study, training: list[str]) -> list[str | None]:
    """A candidate has a trial on all domains, and with leave-one-domain-out one without each."""
    if study.selection != LEAVE_ONE_OUT:
        return [None]
    if len(training) < 2:
        raise InputError(f"{LEAVE_ONE_OUT} needs two training domains, but there is only one")
    return [None, *training]


def check_domains(study: Study, count: int) -> None:
    """Refuse a method whose first configuration needs more training domains than a trial has."""
    for name, arm in study.methods.items():
        method = arm.arguments(arm.first).method
        if not isinstance(method, str) and count < method.min_domains:
            raise InputError(
                f"{name} needs at least {method.min_domains} training domains, "
                f"but a trial would have {count}"
            )
