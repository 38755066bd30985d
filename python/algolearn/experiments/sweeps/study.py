"""A study: which methods to train on which data, and how to search. Read from TOML, and checked."""

import math
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from algolearn.errors import AlgolearnError, FileError, InputError, LimitError, unknown
from algolearn.experiments.sweeps.candidates import Cell
from algolearn.experiments.sweeps.spaces import (
    OPTIONS,
    PRESET_SPACES,
    SHARED_OPTIONS,
    Space,
    fit_arguments,
    grid,
)
from algolearn.limits import check_count
from algolearn.models.encoders import DEFAULT_ENCODER, ENCODERS
from algolearn.models.rules.model import RULES
from algolearn.sampling import PRESETS, Domain
from algolearn.storage import PathLike, file_errors
from algolearn.traces.layout import LAYOUT_KEYS

LEAVE_ONE_OUT = "leave-one-domain-out"
SELECTIONS = ("validation", LEAVE_ONE_OUT)
MAX_TRIALS = 1_000_000
_COUNTS = {"seed": 0, "repeats": 5, "candidates": 20, "round_size": 4, "test_rows": 2048}
_KEYS = ("name", "sources", "methods", "training", "rows", "encoders", "selection", *_COUNTS)
_KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text in quotes"}


@dataclass(frozen=True)
class Source:
    """A program with its domains, or stored traces. `unseen` then names some of their domains."""

    source: str
    test: str | None = None
    domains: tuple[Domain, ...] = ()
    unseen: tuple[Domain | str, ...] = ()
    # The roles of a CSV file's columns, as `read_traces` takes them.
    columns: tuple[tuple[str, Any], ...] = ()


@dataclass(frozen=True)
class Arm:
    """A method and its search space. A study may hold one method under several names."""

    method: str
    space: Space


@dataclass(frozen=True)
class Study:
    """`docs/sweeps.md` explains each field. Paths start from `folder`."""

    name: str
    folder: Path
    sources: dict[str, Source]
    methods: dict[str, Arm]
    rows: list[int]
    encoders: list[str]
    selection: str
    seed: int
    repeats: int
    candidates: int
    round_size: int
    test_rows: int

    @property
    def cells(self) -> list[Cell]:
        return [Cell(*key) for key in product(self.sources, self.encoders, self.rows, self.methods)]

    def candidates_of(self, method: str) -> int:
        """How many configurations a search tries. A small space is simply gone through."""
        points = grid(self.methods[method].space, self.candidates)
        return self.candidates if points is None else len(points)

    def seed_of(self, repeat: int) -> int:
        """All methods share a repeat's seed, and so its data: their scores come in pairs."""
        return int(np.random.SeedSequence([self.seed, repeat]).generate_state(1)[0])

    def description(self) -> dict[str, Any]:
        """The study as plain data, but for its sources, which their contents describe."""
        return {k: v for k, v in asdict(self).items() if k not in ("folder", "sources")}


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
    table = _table(given, _KEYS)
    with within("training"):
        training = _table(table.get("training", {}), SHARED_OPTIONS)
        _space("erm", training)
    sources, methods = {}, {}
    for name, entry in _named(table, "sources").items():
        with within(f"sources.{name}"):
            sources[name] = _source(name, entry)
    for name, entry in _named(table, "methods").items():
        with within(f"methods.{name}"):
            methods[name] = _arm(name, entry, training)
    encoders = _values("encoders", table.get("encoders", encoder), str)
    study = Study(
        name=_value("name", table.get("name", "study"), str),
        folder=Path(folder),
        sources=sources,
        methods=methods,
        rows=[check_count(n, "rows") for n in _values("rows", table.get("rows", 8192), int)],
        encoders=list(dict.fromkeys(_choice("encoder", name, ENCODERS) for name in encoders)),
        selection=_choice("selection", table.get("selection", "validation"), SELECTIONS),
        **{
            key: check_count(_value(key, table.get(key, usual), int), key, least=int(key != "seed"))
            for key, usual in _COUNTS.items()
        },
    )
    if len(study.cells) * study.candidates * study.repeats > MAX_TRIALS:
        raise LimitError(f"the study may need more trials than the limit of {MAX_TRIALS:,}")
    return study


@contextmanager
def within(place: str) -> Iterator[None]:
    """Say where in the study an error lies."""
    try:
        yield
    except AlgolearnError as error:
        raise type(error)(f"{place}: {error}") from None


def _source(name: str, entry: Any) -> Source:
    table = _table(entry, [field.name for field in fields(Source)])
    domains: list[Domain] = []
    unseen: list[Domain | str] = []
    for item in _listed(table.get("domains", [])):
        if isinstance(item, str):
            preset = PRESETS[_choice("preset of domains", item, PRESETS)]
            domains += preset.train
            unseen += preset.unseen if "unseen" not in table else ()
        else:
            domains.append(_domain(item))
    for item in _listed(table.get("unseen", [])):
        unseen.append(str(item) if isinstance(item, str | int) else _domain(item))
    return Source(
        _value("source", table.get("source", name), str),
        _value("test", table["test"], str) if "test" in table else None,
        tuple(dict.fromkeys(domains)),
        tuple(dict.fromkeys(d for d in unseen if "unseen" in table or d not in domains)),
        tuple(
            (role, _values(role, given, str) if role == "features" else _value(role, given, str))
            for role, given in _table(table.get("columns", {}), LAYOUT_KEYS).items()
        ),
    )


def _domain(entry: Any) -> Domain:
    if not isinstance(entry, Mapping):
        raise InputError(f"a domain is a table, as in {{ mean = 0, std = 100 }}, not {entry!r}")
    table = _table(entry, [field.name for field in fields(Domain)])
    return Domain(**{key: _value(key, value, float) for key, value in table.items()})


def _arm(name: str, entry: Any, training: dict[str, Any]) -> Arm:
    method = _choice("method", _table(entry).get("method", name), OPTIONS)
    table = _table(entry, ["method", *(["space"] if method != RULES else []), *OPTIONS[method]])
    table.pop("method", None)
    if method == RULES:
        return Arm(method, {})
    preset: dict[str, Any] = {}
    if "space" in table:
        having = {
            name: spaces[method] for name, spaces in PRESET_SPACES.items() if method in spaces
        }
        preset = having[_choice(f"space for {method}", table.pop("space"), having)]
    return Arm(method, _space(method, preset | training | table))


def _space(method: str, table: dict[str, Any]) -> Space:
    space: Space = {}
    for option, given in sorted(table.items()):
        kind = OPTIONS[method][option]
        if isinstance(given, Mapping) and kind in (int, float):
            with within(option):
                space[option] = bounds = _range(given, kind)
            values = [bounds["min"], bounds["max"]]
        else:
            values = _values(option, given, kind)
            space[option] = values = list(map(_word, values)) if kind is str else values
        for value in values:
            fit_arguments(method, {option: value})
    return space


def _range(entry: Any, kind: type) -> dict[str, Any]:
    table = _table(entry, ("min", "max", "log"))
    if missing := [key for key in ("min", "max") if key not in table]:
        raise InputError(f"a range needs {' and '.join(missing)}")
    low, high = (_value(key, table[key], kind) for key in ("min", "max"))
    log = _value("log", table.get("log", False), bool)
    if low >= high or (log and low <= 0):
        raise InputError(f"a range needs {'0 < ' * log}min < max, but it is {low} to {high}")
    return {"min": low, "max": high, "log": log}


def _named(table: dict[str, Any], key: str) -> Mapping[str, Any]:
    """Tables by name. A bare name stands for a table with nothing in it."""
    if not table.get(key):
        raise InputError(f"the study has no {key}")
    if isinstance(table[key], Mapping):
        return {str(name): entry for name, entry in table[key].items()}
    names = _values(key, table[key], str)
    return {_word(name) if key == "methods" else name: {} for name in names}


def _table(entry: Any, keys: Collection[str] | None = None) -> dict[str, Any]:
    """The table with its keys in their usual spelling, all of them among `keys`."""
    if not isinstance(entry, Mapping):
        raise InputError(f"expected a table of keys and values, not {entry!r}")
    table: dict[str, Any] = {}
    for key, value in entry.items():
        name = _word(key) if keys is None else _choice("key", key, keys)
        if name in table:
            # To TOML, [Methods.erm] and [methods.fish] lie in two tables.
            both = isinstance(value, Mapping) and isinstance(table[name], Mapping)
            if not both or value.keys() & table[name].keys():
                raise InputError(f"the key {name} is given twice")
            value = {**table[name], **value}
        table[name] = value
    return table


def _word(text: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(text).strip().lower())


def _choice(what: str, given: object, known: Collection[str]) -> str:
    for name in known:
        if _word(name) == _word(given):
            return name
    raise unknown(what, given, known)


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _values(name: str, given: Any, kind: type) -> list[Any]:
    if not (items := _listed(given)):
        raise InputError(f"{name} is an empty list")
    return list(dict.fromkeys(_value(name, item, kind) for item in items))


def _value(name: str, given: Any, kind: type) -> Any:
    given = given.item() if isinstance(given, np.generic) else given
    if kind is str and isinstance(given, str | Path):
        return str(given).strip()
    if kind is bool and isinstance(given, bool):
        return given
    number = type(given) in (int, float) and abs(given) < 2**63 and math.isfinite(given)
    if number and (kind is float or (kind is int and given == int(given))):
        return kind(given)
    raise InputError(f"{name} must be {_KINDS[kind]}, not {given!r}")
