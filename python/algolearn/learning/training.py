"""Which methods to fit."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from algolearn.errors import InputError
from algolearn.models.api import check_method
from algolearn.models.rules.model import RULES
from algolearn.traces import Traces

if TYPE_CHECKING:
    from algolearn.methods import Method


def listed_methods(asked: Any) -> list[Any] | None:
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


def named_methods(asked: list[Any] | None, train: Traces) -> dict[str, "str | Method"]:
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
