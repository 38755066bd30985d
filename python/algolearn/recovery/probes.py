"""Runs a recovered program beyond its log, to see whether what the log leaves open matters."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from algolearn.ir.expressions import sides
from algolearn.recovery.draft import Draft
from algolearn.recovery.log import Log
from algolearn.recovery.source import compiled, results_of, source_of
from algolearn.synthesis.evaluation import Mask, columns_of, named
from algolearn.synthesis.table import distinct_rows
from algolearn.traces.columns import Features, Indices
from algolearn.traces.cuts import relations

_INPUTS = 300
# So many runs go on for so many steps, of which the last few are looked at.
_RUNS, _STEPS, _LOOKED_AT = 64, 1000, 32
# More of those than this share are not put down to chance.
_MOST_UNSEEN = 0.1


def leaves_the_log(log: Log, draft: Draft, seen: Mask) -> bool:
    """Whether an endless program, run on, comes to behave as the `seen` rows never do.

    A program that lacks its exit runs past the point where the true one would stop. There its
    variables stand in new relations, or go round in a circle as they never did before.
    """
    rows = np.flatnonzero(log.last)[:_RUNS]
    visits = [(log.state[rows], log.features[rows])]
    for _ in range(_STEPS):
        states, features = visits[-1]
        step = draft.step(states, features)
        visits.append(
            (
                np.where(step.failed, states, step.state),
                np.where(step.failed[:, None], features, step.features),
            )
        )
    states, features = map(np.array, zip(*visits[-_LOOKED_AT:], strict=True))
    changes = np.diff(features, axis=0)
    counters = ((changes > 0).any(axis=0) != (changes < 0).any(axis=0)).any(axis=0)
    runs, features = np.tile(np.arange(len(rows)), _LOOKED_AT), np.concatenate(features)

    unseen = ~relations(log.features[seen]).any(axis=0)
    if relations(features)[:, unseen].any(axis=1).mean() > _MOST_UNSEEN:
        return True
    later = _circling(runs, states.ravel(), features[:, ~counters])
    logged = _circling(log.run[seen], log.state[seen], log.features[seen][:, ~counters])
    return later > _MOST_UNSEEN and not logged


def _circling(runs: Indices, states: Indices, features: Features) -> float:
    """The share of the rows that repeat an earlier one of their run."""
    return 1 - len(distinct_rows(np.column_stack([runs, states, features]))[0]) / len(runs)


def telling_rivals(log: Log, draft: Draft, variables: Sequence[str]) -> Iterator[str]:
    """A sentence for each condition with a rival that fits the log, but gives other results.

    A rival that needs further variables is the less likely one, and does not count.
    """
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
            if columns_of(*sides(rival)) > columns_of(*sides(own)):
                continue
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
                        f"no run tells {named(own, variables)} from {named(rival, variables)} at "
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
