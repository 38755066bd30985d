"""Accuracy on branching rows: overall, by domain and by state, beside a baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError
from algolearn.files.arrays import Label, factorize, positions
from algolearn.models.model import Model
from algolearn.reporting.document import Summary
from algolearn.reporting.table import Row, Table, amount, floored_percent
from algolearn.rows import Indices
from algolearn.traces import Traces
from algolearn.traces.traces import check_traces

if TYPE_CHECKING:
    from torch import nn

    from algolearn.methods.training.items import DomainData
    from algolearn.methods.training.scores import NetworkScores

BASELINE_NOTE = "The baseline takes each state's commonest successor in training."


@dataclass(frozen=True, repr=False)
class Scores(Summary):
    """Shares of right decisions, as fractions of 1.

    The baseline always takes the successor that the state took most often in training.

    A row is repeated if a training row of any domain has its state and its features, and else it
    is new. Only new rows show whether a model has learned more than its rows by heart.
    """

    accuracy: float
    by_domain: dict[Label, float]
    by_state: dict[Label, float]
    # For each state, the share of right decisions among the rows that took each successor.
    by_branch: dict[Label, dict[Label, float]]
    baseline: float
    baseline_by_domain: dict[Label, float]
    baseline_by_state: dict[Label, float]
    rows_by_domain: dict[Label, int]
    rows_by_state: dict[Label, int]
    # The scored domains that the model was not fitted on.
    unseen: tuple[Label, ...]
    # These three are None, which means unknown, for a model whose file has no digests of its rows.
    repeated_by_domain: dict[Label, int] | None
    # An accuracy is also None where no row is new.
    new_accuracy: float | None
    new_by_domain: dict[Label, float | None] | None
    # The program's calls, such as `min(x, y)`, that choose among values at no branching state.
    # The model has no part in those choices, so no figure here says that it has learned them.
    choices: tuple[str, ...] = ()

    @property
    def worst_domain(self) -> float:
        return min(self.by_domain.values())

    @property
    def baseline_worst_domain(self) -> float:
        return min(self.baseline_by_domain.values())

    def table(self) -> Table:
        def row(name: str, rows: int | None, *shares: float | None) -> Row:
            return [name, None if rows is None else amount(rows), *map(floored_percent, shares)]

        new, total = self.new_by_domain or {}, sum(self.rows_by_domain.values())
        worst_new = min((share for share in new.values() if share is not None), default=None)
        return Table(
            "Accuracy by domain (%)",
            ["domain", "rows", "model", "on new rows", "baseline"],
            [
                row(
                    f"{name} (unseen)" if name in self.unseen else str(name),
                    rows,
                    self.by_domain[name],
                    new.get(name),
                    self.baseline_by_domain[name],
                )
                for name, rows in self.rows_by_domain.items()
            ],
            note=f"{BASELINE_NOTE} {choices_note(self.choices)}".strip(),
            summary=[
                row("all rows", total, self.accuracy, self.new_accuracy, self.baseline),
                row("worst domain", None, self.worst_domain, worst_new, self.baseline_worst_domain),
            ],
        )


@overload
def evaluate(model: Model, traces: Traces) -> Scores: ...
@overload
def evaluate(model: "nn.Module", traces: "DomainData", **options: Any) -> "NetworkScores": ...
def evaluate(model: Any, traces: Any, **options: Any) -> "Scores | NetworkScores":
    """Score a model on traces, or any PyTorch network on domains in a form that `train` takes.

    A model is scored on the rows at states that branch, in the training traces or once these are
    added. A decision at a state that it has never seen counts as wrong. A network takes the options
    `loss`, `batch_size` and `workers`.
    """
    if isinstance(model, Model):
        if options:
            raise InputError(f"only a PyTorch network is scored with {', '.join(options)}")
        return _score_model(model, traces)
    from algolearn.methods import score_network

    return score_network(model, traces, **options)


def _score_model(model: Model, traces: Traces) -> Scores:
    schema, own = model.schema, model.schema.flow
    choices = own.choices or check_traces(traces).flow.choices
    traces = schema.adopt(traces)
    other = traces.flow
    if len(traces) and not set(own.successors) & set(other.successors):
        raise InputError("these traces have no state in common with those that the model knows")
    scored = [
        state
        for state, successors in other.successors.items()
        if len({*successors, *own.successors.get(state, ())}) > 1
        and state not in own.forced | other.forced
    ]
    rows = np.flatnonzero(positions(traces.state, scored) >= 0)
    if not len(rows):
        raise InputError("there is nothing to score: no row is at a branching state")
    part = traces[rows]
    states, classes = schema.indices(part)
    known = states >= 0

    # Where training saw only one successor, the model and the baseline both take that one.
    sole = {state: to[0] for state, to in own.successors.items() if len(to) == 1}
    targets = list(dict.fromkeys(sole.values()))
    taken = np.append(positions(np.array(list(sole.values())), targets), -2)
    right = taken[positions(part.state, list(sole))] == positions(part.successor, targets)
    usual = right.copy()
    right[known] = model.choose(part.features[known], states[known]) == classes[known]
    usual[known] = schema.commonest[states[known]] == classes[known]

    by_domain, by_state = (part.domains, part.domain_index), (scored, positions(part.state, scored))
    repeated_by_domain = new_accuracy = new_by_domain = None
    if (repeated := schema.in_training(part)) is not None:
        sizes = _sizes(part.domains, part.domain_index[repeated])
        shares = _shares(right[~repeated], part.domains, part.domain_index[~repeated])
        repeated_by_domain = {name: sizes.get(name, 0) for name in part.domains}
        new_by_domain = {name: shares.get(name) for name in part.domains}
        new_accuracy = float(right[~repeated].mean()) if shares else None
    return Scores(
        accuracy=float(right.mean()),
        by_domain=_shares(right, *by_domain),
        by_state=_shares(right, *by_state),
        by_branch={
            state: _shares(right[at], *factorize(part.successor[at]))
            for position, state in enumerate(scored)
            if (at := by_state[1] == position).any()
        },
        baseline=float(usual.mean()),
        baseline_by_domain=_shares(usual, *by_domain),
        baseline_by_state=_shares(usual, *by_state),
        rows_by_domain=_sizes(*by_domain),
        rows_by_state=_sizes(*by_state),
        unseen=schema.unseen(part.domains),
        repeated_by_domain=repeated_by_domain,
        new_accuracy=new_accuracy,
        new_by_domain=new_by_domain,
        choices=choices,
    )


def choices_note(choices: Sequence[str]) -> str:
    """The sentence that stands beside any score of a program with such choices."""
    opening = "The program makes these choices without the model, so they are not learned"
    return f"{opening}: {'; '.join(choices)}." if choices else ""


def _sizes(names: Sequence[Label], index: Indices) -> dict[Label, int]:
    return {names[i]: size for i, size in enumerate(np.bincount(index).tolist()) if size}


def _shares(right: NDArray[np.bool_], names: Sequence[Label], index: Indices) -> dict[Label, float]:
    hits = _sizes(names, index[right])
    return {name: hits.get(name, 0) / size for name, size in _sizes(names, index).items()}
