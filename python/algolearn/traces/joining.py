"""Joins tables of visits, one below the other."""

from collections.abc import Sequence

import numpy as np

from algolearn.errors import InputError
from algolearn.files.arrays import Labels, join_columns, join_labels, positions, stack_column
from algolearn.limits import check_table
from algolearn.traces.appended import separate_joined_runs
from algolearn.traces.visits import Visits


def join_visits(parts: Sequence[Visits]) -> Visits:
    if not parts:
        raise InputError("there are no traces to concatenate")
    first = parts[0]
    for part in parts:
        if (part.feature_names, part.known_flow) != (first.feature_names, first.known_flow):
            raise InputError("these traces differ in their features or in their program")
    width, rows = len(first.feature_names), sum(map(len, parts))
    check_table(rows, width)
    columns = [stack_column([part.column(j) for part in parts], j) for j in range(width)]
    features, real = join_columns(columns, rows)
    # Beside a name, a domain's number becomes a name too.
    named = any(isinstance(name, str) for part in parts for name in part.domains)
    own = [np.array(part.domains, str if named else np.int64) for part in parts]
    domains = tuple(dict.fromkeys(np.concatenate(own).tolist()))
    joined = Visits(
        features=features,
        real=real,
        feature_names=first.feature_names,
        state=join_labels([part.state for part in parts]),
        successor=join_labels([part.successor for part in parts]),
        domain_names=domains,
        domain_index=np.concatenate(
            [positions(n, domains)[p.domain_index] for n, p in zip(own, parts, strict=True)]
        ),
        run=_join_runs(parts),
        run_known=np.concatenate([part.run_known for part in parts]),
        order=join_labels([part.order for part in parts]),
        known_flow=first.known_flow,
    )
    if not joined.run_known.all():
        return joined
    return joined.replace(run=separate_joined_runs(joined, [len(part) for part in parts]))


def _join_runs(parts: Sequence[Visits]) -> Labels:
    """The runs of all parts. Where they are unknown, a part's rows follow those before it."""
    runs, following = [], 0
    for part in parts:
        numbers = part.run[~part.run_known].astype(np.int64)
        numbers += max(following - numbers.min(initial=following), 0)
        following = numbers.max(initial=following - 1) + 1
        places = np.argsort(np.argsort(~part.run_known, kind="stable"))
        runs.append(np.concatenate([part.run[part.run_known], numbers])[places])
    return join_labels(runs)
