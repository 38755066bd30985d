"""Rounds of suggestions from hyperopt's tree of Parzen estimators (TPE)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from hyperopt import STATUS_OK, Domain, hp, rand, tpe
from hyperopt.base import JOB_STATE_DONE
from hyperopt.fmin import generate_trials_to_calculate

from algolearn.sweeps.spaces import Configuration, Space, grid

# In a space of choices TPE soon repeats itself. After this many repeats, chance picks.
_TPE_ATTEMPTS = 8


def suggest(
    space: Space,
    tried: Sequence[tuple[Configuration, float]],
    count: int,
    budget: int,
    seed: Sequence[int],
) -> list[Configuration]:
    """`count` new configurations, given the merit of those tried. The arguments fix them.

    A space with at most `budget` configurations is gone through in order. Otherwise the first
    quarter of the budget, in whole rounds, is drawn at random.
    """
    if (points := grid(space, budget)) is not None:
        return points[len(tried) : len(tried) + count]
    domain = Domain(None, {name: _distribution(name, values) for name, values in space.items()})
    trials = generate_trials_to_calculate(
        [{name: _encoded(space[name], value) for name, value in past.items()} for past, _ in tried]
    )
    trials.refresh()
    for trial, (_, merit) in zip(trials.trials, tried, strict=True):
        trial.update(state=JOB_STATE_DONE, result={"status": STATUS_OK, "loss": -merit})

    rng = np.random.default_rng([*seed, len(tried)])
    known, repeats = [past for past, _ in tried], 0
    while len(known) < len(tried) + count:
        arguments = [len(tried)], domain, trials, int(rng.integers(2**31))
        if len(tried) >= budget / 4 and repeats < _TPE_ATTEMPTS:
            (trial,) = tpe.suggest(*arguments, n_startup_jobs=1, verbose=False)
        else:
            (trial,) = rand.suggest(*arguments)
        drawn = trial["misc"]["vals"]
        new = {name: _decoded(values, drawn[name][0]) for name, values in space.items()}
        repeats = repeats + 1 if new in known else 0
        if not repeats:
            known.append(new)
    return known[len(tried) :]


def _distribution(name: str, values: list[Any] | dict[str, Any]) -> Any:
    if isinstance(values, list):
        return hp.choice(name, range(len(values)))
    # Whole numbers are rounded, and those at the ends should be as likely as the others.
    margin = 0.5 if isinstance(values["min"], int) else 0.0
    low, high = values["min"] - margin, values["max"] + margin
    if values["log"]:
        return hp.loguniform(name, math.log(low), math.log(high))
    return hp.uniform(name, low, high)


def _encoded(values: list[Any] | dict[str, Any], value: Any) -> Any:
    return values.index(value) if isinstance(values, list) else float(value)


def _decoded(values: list[Any] | dict[str, Any], drawn: Any) -> Any:
    if isinstance(values, list):
        return values[drawn]
    value = round(drawn) if isinstance(values["min"], int) else float(drawn)
    return min(max(value, values["min"]), values["max"])
