"""What a model knows of the traces that it was fitted on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import InputError, LimitError, TrainingError
from algolearn.files.arrays import (
    END,
    END_NUMBER,
    Label,
    Labels,
    factorize,
    positions,
    respellings,
    shown,
)
from algolearn.limits import MAX_BRANCHING_STATES, MAX_CLASSES
from algolearn.models.alignment import Alignment, align, is_other_compilation
from algolearn.rows import Indices
from algolearn.tensor_files import Arrays
from algolearn.traces import ControlFlow, Traces
from algolearn.traces.traces import check_traces, default_names

Digests = NDArray[np.uint64]

_NAN = np.uint64(0x7FF8000000000000)


@dataclass(frozen=True)
class Schema:
    """Features, states and successors. Models work with positions in `states` and `classes`."""

    feature_names: tuple[str, ...]
    flow: ControlFlow
    domains: tuple[Label, ...]
    # For each branching state, how many rows took each of its successors.
    counts: tuple[tuple[int, ...], ...]
    # Of the distinct training rows. Files of format 1 have none.
    digests: Digests | None = field(default=None, compare=False, repr=False)
    # The positions of features on which no choice of the model can depend.
    unread: frozenset[int] = field(default=frozenset(), compare=False, repr=False)

    @classmethod
    def of(cls, traces: Traces) -> "Schema":
        flow = check_traces(traces).flow
        empty = cls(traces.feature_names, flow, tuple(traces.domains), ())
        for what, count, limit in (
            ("branching states", len(empty.states), MAX_BRANCHING_STATES),
            ("successors of branching states", len(empty.classes), MAX_CLASSES),
        ):
            if count > limit:
                raise LimitError(f"the traces have {count:,} {what}; the limit is {limit:,}")
        states, classes = empty.indices(traces)
        if not (states >= 0).any():
            raise TrainingError(
                "there is nothing to learn: no row is at a state with more than one successor"
            )
        table = np.zeros(empty.mask.shape, np.int64)
        np.add.at(table, (states[states >= 0], classes[states >= 0]), 1)
        counts = tuple(tuple(table[i, own].tolist()) for i, own in enumerate(empty.choices))
        digests = np.unique(row_digests(traces, flow))
        return cls(empty.feature_names, flow, empty.domains, counts, digests)

    @property
    def states(self) -> tuple[Label, ...]:
        return self.flow.branching

    @cached_property
    def classes(self) -> tuple[Label, ...]:
        """Every successor of a branching state."""
        return tuple(
            dict.fromkeys(to for state in self.states for to in self.flow.successors[state])
        )

    @cached_property
    def choices(self) -> list[list[int]]:
        """The classes that each state can choose, in the order of its successors."""
        numbers = {label: number for number, label in enumerate(self.classes)}
        return [[numbers[to] for to in self.flow.successors[state]] for state in self.states]

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        """Whether each state can choose each class."""
        mask = np.zeros((len(self.states), len(self.classes)), bool)
        for state, own in enumerate(self.choices):
            mask[state, own] = True
        return mask

    @cached_property
    def commonest(self) -> Indices:
        """The class that each state chose most often."""
        pairs = zip(self.choices, self.counts, strict=True)
        return np.array([own[np.argmax(counts)] for own, counts in pairs])

    def indices(self, traces: Traces) -> tuple[Indices, Indices]:
        """Each row's position in `states` and in `classes`, or -1."""
        return positions(traces.state, self.states), positions(traces.successor, self.classes)

    def alignment(self, flow: ControlFlow, names: Sequence[str]) -> Alignment:
        """How the model reads a graph with this flow and these features."""
        if is_other_compilation(self.flow, flow):
            return align(self.flow, self.feature_names, flow, names, self.unread)
        return Alignment.direct(self.flow, self.columns(names))

    def columns(self, names: Sequence[str]) -> list[int]:
        """Where each of the model's features stands among these."""
        width = len(self.feature_names)
        if len(names) != width:
            raise InputError(f"the model takes {width} features, but there are {len(names)}")
        spelling = respellings(names, self.feature_names)
        places = {spelling.get(name, name): j for j, name in enumerate(names)}
        if not (missing := [name for name in self.feature_names if name not in places]):
            return [places[name] for name in self.feature_names]
        if default_names(width) in (tuple(names), self.feature_names):
            return list(range(width))
        raise InputError(
            f"the model needs the features {', '.join(missing)}; there are {', '.join(names)}"
        )

    def adopt(self, traces: Traces) -> Traces:
        """Other traces, with their features in the model's order and its spelling of labels."""
        if is_other_compilation(self.flow, check_traces(traces).flow):
            return self._renumbered(traces[traces.branching])
        columns = self.columns(traces.feature_names)
        adopted = traces.replace(feature_names=self.feature_names)
        if columns != sorted(columns):
            real = tuple(traces.real[j] for j in columns)
            adopted = adopted.replace(features=traces.features[:, columns], real=real)
        known = self.flow.successors
        state = _respelled(traces.state, set(known), "states")
        successor = _respelled(traces.successor, set().union(*known.values()), "successors")
        if state is traces.state and successor is traces.successor:
            return adopted
        return adopted.replace(state=state, successor=successor, known_flow=None)

    def _renumbered(self, decisions: Traces) -> Traces:
        """The decisions of another compilation, under the model's numbers."""
        alignment = self.alignment(decisions.flow, decisions.feature_names)
        states, successors = decisions.state.copy(), decisions.successor.copy()
        for (state, own), to in alignment.successors.items():
            rows = (decisions.state == state) & (decisions.successor == to)
            states[rows], successors[rows] = alignment.own_states[state], own
        real = {own: decisions.real[column] for own, column in alignment.columns.items()}
        return decisions.replace(
            state=states,
            successor=successors,
            features=alignment.features(decisions.features),
            real=tuple(real.get(own, False) for own in range(len(self.feature_names))),
            feature_names=self.feature_names,
            known_flow=self.flow,
        )

    def unseen(self, domains: Sequence[Label]) -> tuple[Label, ...]:
        """Those of the domains that the model was not fitted on."""
        spelling = respellings(domains, self.domains)
        return tuple(name for name in domains if spelling.get(name, name) not in self.domains)

    def in_training(self, traces: Traces) -> NDArray[np.bool_] | None:
        """Which adopted rows have the state and features of a training row, if that is known."""
        if self.digests is None:
            return None
        return np.isin(row_digests(traces, self.flow), self.digests)

    def tensors(self) -> Arrays:
        return {} if self.digests is None else {"digests": self.digests}

    def to_dict(self) -> dict[str, Any]:
        return {
            "feature_names": self.feature_names,
            "flow": self.flow.to_dict(),
            "domains": self.domains,
            "counts": self.counts,
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any], tensors: Arrays) -> "Schema":
        return cls(
            tuple(data["feature_names"]),
            ControlFlow.from_dict(data["flow"]),
            tuple(data["domains"]),
            tuple(map(tuple, data["counts"])),
            tensors.get("digests"),
        )


def _respelled(labels: Labels, known: set[Label], role: str) -> Labels:
    """The labels as the model spells them. One name in a CSV file turns its integers into names."""
    distinct, rows = factorize(labels)
    if not (spelling := respellings(distinct, known)):
        return labels
    spelled = [spelling.get(label, label) for label in distinct]
    if any(isinstance(label, str) for label in known):
        return np.array(list(map(shown, spelled)))[rows]
    try:
        return np.array([END_NUMBER if label == END else int(label) for label in spelled])[rows]
    except ValueError:
        raise InputError(f"the model's {role} are integers, but these traces have names") from None


def row_digests(traces: Traces, flow: ControlFlow) -> Digests:
    """64 bits for each row's state and features, which are all that a model sees of it.

    By these a model knows its training rows without keeping them. Stored models hold them, so the
    way they are computed must never change.
    """
    digests = _mixed(positions(traces.state, list(flow.successors)).view(np.uint64))
    for position in range(len(traces.feature_names)):
        digests = _mixed(digests ^ _bits(traces.column(position)))
    return digests


def _bits(column: NDArray[Any]) -> Digests:
    """The bits of each value. 3.0 has those of 3, since a file may hold it as either."""
    if column.dtype.kind != "f":
        return column.view(np.uint64)
    whole = (np.floor(column) == column) & (column >= -(2.0**63)) & (column < 2.0**63)
    integers = np.where(whole, column, 0).astype(np.int64)
    # Processors differ in the bits of the NaN that they make.
    reals = np.where(np.isnan(column), _NAN, column.view(np.uint64))
    return np.where(whole, integers.view(np.uint64), reals)


def _mixed(bits: Digests) -> Digests:
    """One step of SplitMix64, in which every bit of the input moves every bit of the output."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
