"""Branching rows as a network takes them. Once encoded, they serve any number of methods."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.limits import check_memory
from algolearn.models.encoders import Encoder
from algolearn.models.schema import Schema
from algolearn.rows import Indices
from algolearn.traces import Traces

# The share of runs that is held out by default, to tell when training is done.
VALIDATION = 0.1


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """Inputs, and each row's position in the schema's states, its classes and `domains`."""

    inputs: NDArray[Any]
    states: Indices
    classes: Indices
    domain_index: Indices
    domains: tuple[str, ...]

    @classmethod
    def of(cls, rows: Traces, schema: Schema, encoder: Encoder) -> "EncodedRows":
        domains = tuple(map(str, rows.domains))
        return cls(encoder(rows.features), *schema.indices(rows), rows.domain_index, domains)

    @cached_property
    def patterns(self) -> Indices:
        """A number for each row, which the rows with its inputs and its state share."""
        return number_patterns(self.inputs, self.states)[1]

    def by_domain(self) -> dict[str, tuple[NDArray[Any], ...]]:
        """Inputs, states and classes, as `train` takes them."""
        columns, parts = (self.inputs, self.states, self.classes), {}
        for index, name in enumerate(self.domains):
            rows = np.flatnonzero(self.domain_index == index)
            parts[name] = tuple(column[rows] for column in columns)
        return parts


@dataclass(frozen=True, eq=False)
class NetworkExamples:
    """The rows to train on, and those that are held out for validation."""

    schema: Schema
    encoder: Encoder
    kept: EncodedRows
    held: EncodedRows

    @classmethod
    def of(cls, kept: Traces, held: Traces, schema: Schema, encoder: Encoder) -> "NetworkExamples":
        count = len(kept) + len(held)
        check_memory(2 * count * encoder(kept.features[:1]).nbytes, f"{count:,} encoded rows")
        return cls(
            schema, encoder, *(EncodedRows.of(rows, schema, encoder) for rows in (kept, held))
        )


def branching_rows(traces: Traces) -> Traces:
    branching = traces.branching
    return traces if branching.all() else traces[branching]


def number_patterns(inputs: NDArray[Any], states: Indices) -> tuple[Indices, Indices]:
    """The first row with each pair of inputs and state, and each row's place among those."""
    parts = (np.ascontiguousarray(part).view(np.uint8) for part in (inputs, states[:, None]))
    table = np.concatenate(list(parts), axis=1)
    keys = table.view(f"V{table.shape[1]}").ravel()
    _, first, numbers = np.unique(keys, return_index=True, return_inverse=True)
    return first, numbers
