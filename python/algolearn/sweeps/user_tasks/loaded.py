"""A digest of what a user's networks and methods load as they are made, such as trained weights.

Each is made with two seeds, and what it holds with both is what it has loaded or been set to.
Random weights stay out of the digest, because another processor may round them otherwise.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from torch import Tensor, nn

from algolearn.sweeps.arms import Arm, TrialArguments
from algolearn.sweeps.digests import digest
from algolearn.sweeps.spaces import TRAINING_OPTIONS, Configuration, grid
from algolearn.sweeps.user_tasks.datasets import all_seeded

# Past so many combinations of choices, each choice is tried by itself.
_MOST_COMBINATIONS = 32

Maker = Callable[[TrialArguments], object]


def loaded_digest(arms: Iterable[Arm], make_network: Maker) -> str:
    networks, methods = {}, []
    for arm in arms:
        for choices in _choices(arm, arm.network.options):
            if (key := repr(choices)) not in networks:
                networks[key] = _fixed(arm, choices, make_network)
        if arm.maker is not None:
            options = arm.space.keys() - {*arm.network.options, *TRAINING_OPTIONS}
            methods += [
                _fixed(arm, own, lambda x: vars(x.method)) for own in _choices(arm, options)
            ]
    return digest([networks, methods])


def _choices(arm: Arm, options: Collection[str]) -> list[Configuration]:
    """Any value in a list may name a file."""
    lists = {k: v for k, v in arm.space.items() if k in options and isinstance(v, list)}
    alone = [{option: value} for option, values in lists.items() for value in values]
    return grid(dict(lists), _MOST_COMBINATIONS) or alone


def _fixed(arm: Arm, choices: Configuration, make: Maker) -> set[tuple[str, str]]:
    def held(seed: int) -> set[tuple[str, str]]:
        with all_seeded(seed):
            return set(_holdings("", make(arm.arguments(arm.first | choices))))

    # What cannot be made is left to fail in its own trials.
    with suppress(Exception):
        return held(0) & held(1)
    return set()


def _holdings(place: str, value: Any) -> Iterator[tuple[str, str]]:
    """The place and the digest of each weight, buffer and plain setting."""
    if isinstance(value, nn.Module):
        members = dict([*value.named_parameters(), *value.named_buffers()])
        for name, layer in value.named_modules():
            own = {k: v for k, v in vars(layer).items() if k[0] != "_" and not callable(v)}
            members |= {f"{name}.{key}": setting for key, setting in own.items()}
        value = members
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _holdings(f"{place}.{key}", member)
    elif isinstance(value, Tensor | np.ndarray | int | float | str):
        yield place, digest(value)
