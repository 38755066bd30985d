"""The rows of a task that one trial trains on, is validated on and is tested on."""

from typing import Any, NamedTuple

import numpy as np

from algolearn.errors import InputError
from algolearn.sweeps.user_tasks.datasets import Datasets, size_of, subset
from algolearn.sweeps.user_tasks.tables import standardized
from algolearn.sweeps.user_tasks.task import UserTask


class TrialRows(NamedTuple):
    training: Datasets
    validation: Datasets
    test: Datasets
    # What configurations are compared on: the validation rows, or the domain that was left out.
    selection: Datasets


def parts_of(
    task: UserTask,
    seed: int,
    test_seed: int,
    rows: int | None = None,
    test_rows: int | None = None,
    held_out: str | None = None,
    left_out: str | None = None,
) -> TrialRows:
    """No row of an unseen or `held_out` domain is anywhere but in the test, nor is a row that
    `test_seed` sets apart, whatever the `seed`.
    """
    hidden = {*task.unseen, held_out}
    training, validation, test, selection = parts = TrialRows({}, {}, {}, {})
    for index, (name, dataset) in enumerate(task.domains.items()):
        # A domain's parts are the same whichever other domain is held out.
        order = np.random.default_rng([seed, index]).permutation(size_of(dataset))
        if name in hidden:
            test[name] = _rows(dataset, order[:test_rows])
            continue
        groups = (task.table.groups if task.table else {}).get(name, np.arange(len(order)))
        fixed = np.random.default_rng([test_seed, index]).permutation(len(order))
        tested = _cut(fixed, groups, task.test, name)[0]
        rest = order[~np.isin(order, tested)]
        if len(tested):
            test[name] = _rows(dataset, tested[:test_rows])
        if name == left_out:
            selection[name] = _rows(dataset, rest[:rows])
            continue
        validated, kept = _cut(rest[:rows], groups, task.validation, name)
        training[name] = _rows(dataset, kept)
        if len(validated):
            validation[name] = _rows(dataset, validated)
    if not isinstance(task.validation, float):
        validation |= {k: v for k, v in task.validation.items() if k not in {*hidden, left_out}}
    if not isinstance(task.test, float):
        for name, dataset in task.test.items():
            order = np.random.default_rng(seed).permutation(size_of(dataset))
            test[name] = _rows(dataset, order[:test_rows])
    if not validation:
        raise InputError(f"validation has none of the training domains {', '.join(training)}")
    if left_out is None:
        selection |= validation
    return parts if task.table is None else TrialRows(*standardized(task.table, training, parts))


def _cut(order: Any, groups: Any, share: Datasets | float, name: str) -> tuple[Any, Any]:
    """The rows of that share of the groups, and the rest. The user's datasets replace a share."""
    # Each group takes the place of its first row, so that a large one is no likelier to be cut.
    ascending = np.sort(order)
    firsts = ascending[np.unique(groups[ascending], return_index=True)[1]]
    shuffled = groups[order[np.isin(order, firsts)]]
    count = max(round(share * len(shuffled)), 1) if isinstance(share, float) and share else 0
    if count >= len(shuffled):
        raise InputError(
            f"domain {name!r} has too few rows or groups to set some aside and train on the rest"
        )
    cut = np.isin(groups[order], shuffled[:count])
    return order[cut], order[~cut]


def _rows(dataset: Any, rows: Any) -> Any:
    return subset(dataset, np.sort(rows))
