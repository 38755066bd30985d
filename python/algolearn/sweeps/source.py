"""A source of traces, as a study gives it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from algolearn.errors import InputError
from algolearn.files.layout import ROLES
from algolearn.sampling.domains import PRESETS, Domain
from algolearn.sweeps.parsing import as_list, choice, table_of, value_of, values_of, word
from algolearn.traces import Traces

_DOMAIN_KEYS = [field.name for field in fields(Domain)]
_LISTS = ("features", "ignore")


@dataclass(frozen=True)
class StudySource:
    """A program with its domains, or stored traces. `unseen` then names some of their domains."""

    source: str | Callable[..., Any] | Traces
    test: str | Traces | None = None
    # A dict holds domains by name, in any form that `sample` takes.
    domains: tuple[Domain, ...] | dict[Any, Any] = ()
    unseen: tuple[Domain | str, ...] | dict[Any, Any] = ()
    # The roles of a CSV file's columns, as `read_traces` takes them.
    columns: tuple[tuple[str, Any], ...] = ()


def source_name(given: Any) -> str:
    """The name of a source that is given alone."""
    if isinstance(given, Traces):
        return "traces"
    if callable(given):
        return str(getattr(given, "name", None) or getattr(given, "__name__", "program"))
    return str(value_of("sources", given, str))


def make_source(name: str, entry: Any) -> StudySource:
    entry = entry if isinstance(entry, Mapping) else {"source": entry}
    table = table_of(entry, [field.name for field in fields(StudySource)])
    source, test = table.get("source", name), table.get("test")
    if not callable(source) and not isinstance(source, Traces):
        source = value_of("source", source, str)
    if test is not None and not isinstance(test, Traces):
        test = value_of("test", test, str)
    named = {key: dict(table.pop(key)) for key in ("domains", "unseen") if _by_name(table.get(key))}
    if named and not callable(source):
        raise InputError("domains by name are for a program that is given as a Python object")
    domains: list[Domain] = []
    unseen: list[Domain | str] = []
    for item in as_list(table.get("domains", [])):
        if isinstance(item, str):
            preset = PRESETS[choice("preset of domains", item, PRESETS)]
            domains += preset.train
            unseen += preset.unseen if "unseen" not in table else ()
        else:
            domains.append(_domain(item))
    for item in as_list(table.get("unseen", [])):
        unseen.append(str(item) if isinstance(item, str | int) else _domain(item))
    unseen = [own for own in unseen if "unseen" in table or own not in domains]
    return StudySource(
        source,
        test,
        named.get("domains", tuple(dict.fromkeys(domains))),
        named.get("unseen", tuple(dict.fromkeys(unseen))),
        tuple(
            (role, (values_of if role in _LISTS else value_of)(role, given, str))
            for role, given in table_of(table.get("columns", {}), [*ROLES, *_LISTS]).items()
        ),
    )


def _by_name(entry: Any) -> bool:
    """Whether it holds domains by name, and is not the table of one domain's numbers."""
    if not isinstance(entry, Mapping) or not entry:
        return False
    numbers = any(isinstance(value, Real | str) for value in entry.values())
    return not numbers and not set(map(word, entry)) <= set(_DOMAIN_KEYS)


def _domain(entry: Any) -> Domain:
    if isinstance(entry, Domain):
        return entry
    if not isinstance(entry, Mapping):
        raise InputError(
            f"a domain is a table, as in {{ mean = 0, std = 100 }}, not {entry!r}. "
            "From Python, other domains go in a dict by name"
        )
    table = table_of(entry, _DOMAIN_KEYS)
    return Domain(**{key: value_of(key, value, float) for key, value in table.items()})
