"""Each domain held out in turn. To the search and the store, each turn is a source of its own."""

from collections.abc import Mapping
from typing import Any

from algolearn.errors import InputError, unknown
from algolearn.sweeps.study import EACH, LEAVE_ONE_OUT, Study


def folds_of(study: Study, name: str, source: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The description of each fold of a source, by name. It may be the source itself."""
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
