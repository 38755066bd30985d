"""Runs a recovered program beyond its log, to see whether what the log leaves open matters."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from algolearn.models.recovery.draft import Draft
from algolearn.models.recovery.log import Log
from algolearn.models.recovery.source import compiled, results_of, source_of
from algolearn.models.rules.exact import distinct_rows
from algolearn.models.rules.formulas import text
from algolearn.models.rules.terms import Mask
from algolearn.traces.columns import Features
from algolearn.traces.cuts import relations

_INPUTS = 300
# So many runs go on for so many steps, and then the next few steps are looked at.
_RUNS, _STEPS, _LOOKED_AT = 64, 1000, 32
# More of those than this share are not put down to chance.
_MOST_UNSEEN = 0.1


def leaves_the_log(log: Log, draft: Draft, seen: Mask) -> bool:
    """Whether an endless program, run on, settles among relations that no `seen` row shows.

    A program that lacks its exit does: it runs past the point where the true one would stop.
    """
    rows = np.flatnonzero(log.last)[:_RUNS]
    states, features = log.state[rows], log.features[rows]
    unseen, shares = ~relations(log.features[seen]).any(axis=0), []
    for taken in range(_STEPS + _LOOKED_AT):
        step = draft.step(states, features)
        states = np.where(step.failed, states, step.state)
        features = np.where(step.failed[:, None], features, step.features)
        if taken >= _STEPS:
            shares.append(relations(features)[:, unseen].any(axis=1).mean())
    return bool(np.mean(shares) > _MOST_UNSEEN)


def telling_rivals(log: Log, draft: Draft, variables: Sequence[str]) -> Iterator[str]:
    """A sentence for each condition with a rival that fits the log, but gives other results."""
    rules = {s: draft.rules[s] for s in draft.states if s in draft.rules and draft.rules[s].rivals}
    if draft.endless or not rules:
        return
    parameters = [j for j in range(len(variables)) if j not in draft.starting]
    inputs = _similar(log.features[log.first][:, parameters]).tolist()
    rows, program = int(log.position.max()), compiled(source_of(draft, variables))
    expected = [results_of(program, arguments, rows) for arguments in inputs]
    decided = ~log.last | (draft.choose(log.state, log.features) == log.successor)
    for state, rule in rules.items():
        at = decided & (log.state == state)
        for case, rival in rule.rivals:
            own, label = rule.cases[case]
            changed = replace(
                rule, cases=(*rule.cases[:case], (rival, label), *rule.cases[case + 1 :])
            )
            # Held-out runs may have settled the matter.
            if (changed.choose(log.features[at]) != rule.choose(log.features[at])).any():
                continue
            other = compiled(
                source_of(replace(draft, rules={**draft.rules, state: changed}), variables)
            )
            for arguments, results in zip(inputs, expected, strict=True):
                if results and results_of(other, arguments, rows) not in (None, results):
                    yield (
                        f"no run tells {text(own, variables)} from {text(rival, variables)} at "
                        f"{log.label(state)}, as the input {', '.join(map(str, arguments))} would"
                    )
                    break


def _similar(starts: Features) -> Features:
    """Fresh inputs in the ranges of these, whose values stand in an order that one of these has."""
    if not starts.shape[1]:
        return starts[:0]
    rng, shape = np.random.default_rng(0), (_INPUTS, starts.shape[1])
    within = rng.integers(starts.min(axis=0), starts.max(axis=0), shape, endpoint=True)
    mixed = np.take_along_axis(starts, rng.integers(len(starts), size=shape), axis=0)
    fresh = np.where(rng.random(shape) < 0.5, within, mixed)
    orders = distinct_rows(relations(np.concatenate([starts, fresh])).astype(np.int64))[1]
    return fresh[np.isin(orders[len(starts) :], orders[: len(starts)])]
