"""Fits a network to traces."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from algolearn.errors import InputError
from algolearn.limits import check_count, check_memory
from algolearn.methods import METHODS, Method, as_device, as_method, seeded, train
from algolearn.models.encoders import Encoder, encoder_type
from algolearn.models.network import NetworkModel, build_network
from algolearn.models.schema import Schema
from algolearn.traces import Traces


def applicable_methods(traces: Traces) -> list[str]:
    """The methods that can train a network on traces with this many domains."""
    domains = len(traces[traces.branching].domains)
    return [name for name in METHODS if as_method(name).min_domains <= domains]


def fit_network(
    traces: Traces,
    method: str | Method,
    seed: int,
    *,
    encoder: str = "comparison",
    hidden: Sequence[int] = (128, 128),
    validation: float = 0.1,
    device: str | torch.device = "cpu",
    **options: Any,
) -> NetworkModel:
    """Train on the branching rows, and stop early on a `validation` share of held-out runs.

    The other options are those of `methods.train`.
    """
    method, kind, device = as_method(method), encoder_type(encoder), as_device(device)
    hidden = [check_count(width, "the width of a hidden layer") for width in hidden]
    if not hidden:
        raise InputError("a network needs at least one hidden layer")
    schema = Schema.of(traces)
    rows = traces[traces.branching]
    kept, held = rows.split(validation, seed) if validation else (rows, rows[:0])
    fitted = kind.fit(kept.features, *schema.indices(kept))
    sample = fitted(kept.features[:1])
    check_memory(2 * len(rows) * sample.nbytes, f"{len(rows):,} encoded rows")
    with seeded(seed):
        network = build_network(fitted, sample.shape[1], hidden, schema)
    history = train(
        network,
        _tensors(kept, schema, fitted),
        method,
        validation=_tensors(held, schema, fitted),
        seed=seed,
        device=device,
        **options,
    )
    return NetworkModel(schema, method.name, fitted, network, history)


def _tensors(traces: Traces, schema: Schema, encoder: Encoder) -> dict[str, tuple[Tensor, ...]]:
    """Inputs, state and class for each domain."""
    states, classes = schema.indices(traces)
    tensors = {}
    for index, name in enumerate(traces.domains):
        rows = np.flatnonzero(traces.domain_index == index)
        parts = encoder(traces.features[rows]), states[rows], classes[rows]
        tensors[str(name)] = tuple(map(torch.from_numpy, parts))
    return tensors
