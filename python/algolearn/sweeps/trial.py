"""The work of a sweep: one trial, and the shift of one source's domains."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from algolearn.errors import InputError
from algolearn.learning.splits import Split
from algolearn.models.api import fit
from algolearn.models.network import NetworkModel
from algolearn.models.rules.model import RULES
from algolearn.models.scores import evaluate
from algolearn.shift.estimates import DistanceEstimator
from algolearn.shift.matrix import domain_samples
from algolearn.sweeps.context import Context, curves_and_details
from algolearn.sweeps.data import SourceData, train_and_test
from algolearn.traces import Traces

# The share of each training domain's runs on which configurations are compared.
VALIDATION = 0.2
# The most rows on each side of a distance, whose cost grows with their square.
_SHIFT_ROWS = 4096


def run_trial(context: Context[SourceData], plan: dict[str, Any]) -> dict[str, Any]:
    """Fit one configuration with one seed. A trial that leaves a domain out never sees the test."""
    seed, left_out = plan["seed"], plan["left_out"]
    split = _split(context, plan)
    train, test = split.train, split.test
    kept, held = train.split(VALIDATION, seed)
    if left_out is not None:
        kept = kept[kept.domain.astype(str) != left_out]
        held = train[train.domain.astype(str) == left_out]
    if not len(held):
        raise InputError("too few runs: none can be held out for validation")
    method, network, training = context.arguments(plan)
    options = {"encoder": plan["encoder"], "device": context.device, **network, **training}
    model = fit(kept, RULES, seed) if method == RULES else fit(kept, method, seed, **options)
    result: dict[str, Any] = {"validation": evaluate(model, held).accuracy}
    if left_out is not None:
        return result
    scores = evaluate(model, test)
    result["domains"] = {
        str(name): {
            "accuracy": accuracy,
            "baseline": scores.baseline_by_domain[name],
            "rows": scores.rows_by_domain[name],
            "repeated": scores.repeated_by_domain and scores.repeated_by_domain[name],
            "new_accuracy": scores.new_by_domain and scores.new_by_domain[name],
        }
        for name, accuracy in scores.by_domain.items()
    }
    if scores.choices:
        result["choices"] = scores.choices
    if split.rejected is not None:
        result["rejects"] = True
    if isinstance(model, NetworkModel):
        result |= curves_and_details(model.history)
    return result


def measure_shift(context: Context[SourceData], plan: dict[str, Any]) -> dict[str, Any]:
    """The Jensen-Shannon distance of each test domain's decisions from all those of training."""
    seed = plan["seed"]
    split = _split(context, plan)
    train, test = split.train, split.test
    rng, distances = np.random.default_rng(seed), {}
    pooled = train[rng.permutation(np.flatnonzero(train.branching))[:_SHIFT_ROWS]]
    decisions = np.isin(test.state, train.flow.branching)
    for index, name in enumerate(test.domains):
        own = test[np.flatnonzero(decisions & (test.domain_index == index))[:_SHIFT_ROWS]]
        sides = [
            _as_domain(part, side)
            for side, part in (("the training rows", pooled), (f"test {name}", own))
        ]
        # A domain with too few runs has no distance, and should not cost the others theirs.
        with suppress(InputError):
            samples = domain_samples(Traces.concatenate(sides), "features", seed)
            if len(samples) == 2:
                distance_estimator = DistanceEstimator(threads=1, device=context.device)
                distance = distance_estimator.between(*samples.values()).distance
                if not np.isnan(distance):
                    distances[str(name)] = distance
    return distances


def _split(context: Context[SourceData], plan: dict[str, Any]) -> Split:
    """The rows of a repeat, with the held-out domain in the test alone."""
    split = train_and_test(
        context.data, plan["rows"], context.test_rows, plan["seed"], context.test_seed
    )
    if (held_out := context.held_out[plan["source"]]) is None:
        return split
    if held_out not in map(str, split.test.domains):
        raise InputError(f"the test traces have no rows of the domain {held_out}")
    return replace(split, train=split.train[split.train.domain.astype(str) != held_out])


def _as_domain(traces: Traces, name: str) -> Traces:
    """The rows as one domain, in which each group of them is a run."""
    return traces.replace(
        domain_names=(name,),
        domain_index=np.zeros(len(traces), np.int64),
        run=traces.group_index,
        run_known=np.ones(len(traces), bool),
        known_flow=None,
    )
