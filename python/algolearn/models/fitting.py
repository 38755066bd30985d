"""Fits a network to traces: holds out some runs, settles the encoder, and trains."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch

from algolearn.errors import InputError, TrainingError, unknown
from algolearn.limits import check_count
from algolearn.methods import DEFAULT_METHODS, ERM, Method, as_device, as_method, train
from algolearn.models.convergence import can_tell
from algolearn.models.encoders import (
    DEFAULT_ENCODER,
    ENCODER_TYPES,
    Comparison,
    Encoder,
    Mixed,
    Standardized,
    Threshold,
    encoder_type,
)
from algolearn.models.examples import VALIDATION, NetworkExamples, branching_rows
from algolearn.models.network import NetworkModel
from algolearn.models.schema import Schema
from algolearn.models.selection import Mistakes, choose_encoder
from algolearn.models.training import train_network
from algolearn.traces import Traces

# The short trainings by which encoders are compared, of signs and of real numbers, and the most
# rows that pick their best weights.
_FIRST_CYCLE: dict[str, Any] = {"converged": lambda _: True, "record_every": 50}
_TRIAL: dict[str, Any] = {"steps": 400, "lr": 0.01, "record_every": 50}
_TRIAL_VALIDATION = 2048


def applicable_methods(traces: Traces) -> list[str]:
    """Those of the default methods that can train a network on these traces."""
    schema, rows = Schema.of(traces), branching_rows(traces)
    names = [name for name in DEFAULT_METHODS if as_method(name).min_domains <= len(rows.domains)]
    states, classes = schema.indices(rows)
    decisions = np.unique(states * len(schema.classes) + classes, return_inverse=True)[1]
    # If no run can be held out, GGD compares rows of two domains that made the same decision.
    shared = len(np.unique(decisions * len(rows.domains) + rows.domain_index)) > decisions.max() + 1
    return [name for name in names if shared or name != "ggd"]


def fit_network(
    traces: Traces,
    method: str | Method,
    seed: int,
    *,
    encoder: str = DEFAULT_ENCODER,
    validation: float = VALIDATION,
    device: str | torch.device = "cpu",
    **options: Any,
) -> NetworkModel:
    """Train on the branching rows, less a `validation` share of held-out runs.

    The other options are those of `train_network`.
    """
    known = [
        name for own in (fit_network, train_network, train) for name in own.__kwdefaults__ or ()
    ]
    if others := [name for name in options if name not in known]:
        hint = ". A method's own go to its class, as in MLDG(second_order=True)"
        raise InputError(f"{unknown('option', others[0], dict.fromkeys(known))}{hint}")
    method, device = as_method(method), as_device(device)
    schema, rows = Schema.of(traces), branching_rows(traces)
    kind = known_encoder(encoder, schema)
    kept, held = rows.split(validation, seed) if validation else (rows, rows[:0])
    if kind is None:
        # The search takes seconds, so what can be refused is refused first, by one step on one row.
        check_request(method, kept, held, options.get("steps"))
        one_step: dict[str, Any] = options | {"steps": 1, "progress": None, "callback": None}
        one_row = encode(kept[:1], held[:0], schema, Comparison)
        train_network(one_row, ERM(), seed, device=device, **one_step)
        kind = search_encoder(rows, schema, seed, device)
    return train_network(encode(kept, held, schema, kind), method, seed, device=device, **options)


def check_request(method: Method, kept: Traces, held: Traces, steps: int | None) -> None:
    method.check_domains(list(map(str, kept.domains)), len(held) > 0)
    if steps is not None:
        check_count(steps, "steps")


def known_encoder(name: str, schema: Schema) -> type[Encoder] | None:
    """The encoder that the name calls for, or None if that takes a search."""
    # A compiled program's features are the operands of its conditions, constants included.
    return encoder_type(name) or (None if schema.flow.fingerprint is None else Comparison)


def encode(kept: Traces, held: Traces, schema: Schema, kind: type[Encoder]) -> NetworkExamples:
    return NetworkExamples.of(kept, held, schema, kind.fit(kept.features, *schema.indices(kept)))


def search_encoder(
    rows: Traces, schema: Schema, seed: int, device: str | torch.device
) -> type[Encoder]:
    """The encoder that the rows need, by short trainings with each."""

    @lru_cache(maxsize=4)
    def fitted(name: str, kept: Traces) -> Encoder:
        if name == Mixed.name:
            return Mixed.of(fitted(Threshold.name, kept), fitted(Standardized.name, kept))
        return ENCODER_TYPES[name].fit(kept.features, *schema.indices(kept))

    def trial(kind: type[Encoder], kept: Traces, held: Traces) -> Mistakes:
        states, classes = schema.indices(held)
        some = held[:: -(-len(held) // _TRIAL_VALIDATION)]
        # Values beyond the range of a float only rule out the encoders that pass them on.
        with np.errstate(over="ignore", invalid="ignore"):
            try:
                examples = NetworkExamples.of(kept, some, schema, fitted(kind.name, kept))
                plan = _FIRST_CYCLE if can_tell(examples) else _TRIAL
                model = train_network(examples, ERM(), seed, device=device, **plan)
            except TrainingError:
                return np.ones(len(held), bool)
            return np.not_equal(model.choose(held.features, states), classes)

    return choose_encoder(rows, trial, seed)
