"""The work of a sweep on a user's own task: a first look at it, and one trial."""

import math
from functools import partial
from statistics import fmean
from typing import Any

from torch import nn

from algolearn.errors import InputError, TrainingError
from algolearn.methods import score_network, train
from algolearn.methods.training.data import CHUNK
from algolearn.sweeps.arms import TrialArguments
from algolearn.sweeps.context import Context, curves_and_details
from algolearn.sweeps.parsing import within
from algolearn.sweeps.pickling import Pickled
from algolearn.sweeps.statistics import ACCURACY, LOSS
from algolearn.sweeps.user_tasks.datasets import Datasets, all_seeded
from algolearn.sweeps.user_tasks.loaded import loaded_digest
from algolearn.sweeps.user_tasks.parts import parts_of
from algolearn.sweeps.user_tasks.task import UserTask, perceptron

# The rows of each domain on which the networks are tried before a study starts.
_PROBE_ROWS = 32
_CODE_UNITS = 16


def probe(context: Context[Pickled[UserTask]], plan: dict[str, Any]) -> dict[str, Any]:
    """Score each method's first network untrained, which shows whether the task has classes.

    The user's code may read files, such as pretrained weights, of which its own digest knows
    nothing. What it has read shows in what it builds, or else in these losses.
    """
    task, scores = context.data.open(), list[dict[str, Any]]()
    # Each fold shows whether its domains have enough rows.
    for held_out in context.held_out.values():
        parts = parts_of(task, 0, context.test_seed, plan["rows"], _PROBE_ROWS, held_out)
    arms = context.arms.open()
    for name, arm in arms.items():
        with within(f"methods.{name}"), all_seeded(0):
            arguments = arm.arguments(arm.first)
            network = _network(task, arguments).to(context.device)
            scores += _scores(task, network, parts.test, arguments).values()
    classifies = all(own[ACCURACY.name] is not None for own in scores)
    return {
        "measure": (ACCURACY if classifies else LOSS).name,
        "weights": loaded_digest(arms.values(), partial(_network, task)),
        # As text, since NaN would differ from itself.
        "losses": [repr(own["loss"]) for own in scores],
    }


def run_trial(context: Context[Pickled[UserTask]], plan: dict[str, Any]) -> dict[str, Any]:
    """Train one configuration with one seed. A trial that leaves a domain out has no test."""
    task, seed, left_out = context.data.open(), plan["seed"], plan["left_out"]
    held_out, device = context.held_out[plan["source"]], context.device
    parts = parts_of(
        task, seed, context.test_seed, plan["rows"], context.test_rows, held_out, left_out
    )
    with all_seeded(seed):
        arguments = context.arguments(plan)
        network = _network(task, arguments)
        history = train(
            network,
            parts.training,
            arguments.method,
            validation=parts.validation,
            loss=task.loss,
            seed=seed,
            device=device,
            **arguments.training,
        )
        selection = _scores(task, network, parts.selection, arguments)
        tests = _scores(task, network, parts.test, arguments) if left_out is None else {}
    for name, own in (*selection.items(), *tests.items()):
        if own[context.measure] is None:
            raise TrainingError(f"the loss shows no prediction of classes on {name!r}")
    scores, rows = ([own[key] for own in selection.values()] for key in (context.measure, "rows"))
    if not all(map(math.isfinite, scores)):
        raise TrainingError("the loss is not finite on the rows by which configurations are chosen")
    result: dict[str, Any] = {"validation": fmean(scores, rows)}
    if tests:
        result |= {"domains": tests, **curves_and_details(history)}
    return result


def _network(task: UserTask, arguments: TrialArguments) -> nn.Module:
    options = task.from_table | arguments.network
    if task.network is perceptron and getattr(arguments.method, "needs_code", False):
        options.setdefault("bottleneck", _CODE_UNITS)
    network = task.network(**options)
    if not isinstance(network, nn.Module):
        raise InputError(f"network must return a torch.nn.Module, not a {type(network).__name__}")
    return network


def _scores(
    task: UserTask, network: nn.Module, part: Datasets, arguments: TrialArguments
) -> dict[str, dict[str, Any]]:
    """For each domain its rows, its loss, and its accuracy if the loss shows classes."""
    found = score_network(network, part, loss=task.loss, batch_size=_batch_size(arguments))
    return {
        name: {"rows": rows, "loss": found.loss_by_domain[name], "accuracy": found.by_domain[name]}
        for name, rows in found.rows_by_domain.items()
    }


def _batch_size(arguments: TrialArguments) -> int | None:
    """Scoring should need no more memory than training did."""
    size = arguments.training.get("batch_size")
    return None if size is None else min(size, CHUNK)
