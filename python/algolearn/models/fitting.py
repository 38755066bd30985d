"""Fits a network to traces."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from algolearn.errors import InputError, TrainingError, unknown
from algolearn.limits import check_count, check_memory
from algolearn.methods import (
    DEFAULT_METHODS,
    DIBE,
    ERM,
    Method,
    as_device,
    as_method,
    encoder_widths,
    seeded,
    train,
)
from algolearn.methods.options import check_choice
from algolearn.models.encoders import DEFAULT_ENCODER, Comparison, Encoder, Raw, encoder_type
from algolearn.models.network import ACTIVATIONS, DECODER, Architecture, BranchNetwork, NetworkModel
from algolearn.models.schema import Schema
from algolearn.models.selection import Mistakes, choose_encoder
from algolearn.traces import Traces

_HIDDEN = (128, 128)
_FIRST_ENCODER_WIDTH = 256

# A dip in the validation loss this small is chance, and the last weights, which have settled at a
# low rate, are the better ones.
_TOLERANCE = 0.05

# The short training by which encoders are compared.
_TRIAL = {"steps": 400, "lr": 0.01, "record_every": 50}
_TRIAL_LAYERS = Architecture(0, _HIDDEN, False)


def applicable_methods(traces: Traces) -> list[str]:
    """Those of the default methods that can train a network on these traces."""
    schema, rows = Schema.of(traces), traces[traces.branching]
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
    hidden: Sequence[int] | None = None,
    bottleneck: int | None = None,
    decoder: Sequence[int] = DECODER,
    activation: str | Sequence[str] = "relu",
    validation: float = 0.1,
    device: str | torch.device = "cpu",
    **options: Any,
) -> NetworkModel:
    """Train on the branching rows, and stop early on a `validation` share of held-out runs.

    A `bottleneck` of that many sigmoid units follows the `hidden` layers, and the layers of the
    `decoder` follow it. DIBE always has one. `activation` is "relu" or "sigmoid", or a list with
    one of them for each hidden layer, whose last serves the layers that remain.
    The other options are those of `methods.train`.
    """
    known = [*(fit_network.__kwdefaults__ or ()), *(train.__kwdefaults__ or ())]
    for name in options.keys() - known:
        hint = ". A method's own go to its class, as in MLDG(second_order=True)"
        raise InputError(f"{unknown('option', name, dict.fromkeys(known))}{hint}")
    method, kind, device = as_method(method), encoder_type(encoder), as_device(device)
    schema = Schema.of(traces)
    layers = _layers(method, schema, hidden, bottleneck, decoder, activation)
    rows = traces[traces.branching]
    kept, held = rows.split(validation, seed) if validation else (rows, rows[:0])
    options.setdefault("tolerance", _TOLERANCE)
    # A compiled program's features are the operands of its conditions, constants included.
    if kind is None and schema.flow.fingerprint is not None:
        kind = Comparison
    if kind is None:
        # The search takes seconds, so what can be refused is refused first, by one step on one row.
        method.check_domains(list(map(str, kept.domains)), len(held) > 0)
        if options.get("steps") is not None:
            check_count(options["steps"], "steps")
        one_step = options | {"steps": 1, "progress": None, "callback": None, "device": device}
        _fit(kept[:1], held[:0], schema, Comparison, layers, ERM(), seed, **one_step)
        kind = _best_encoder(rows, schema, seed, device)
    return _fit(kept, held, schema, kind, layers, method, seed, device=device, **options)


def _best_encoder(rows: Traces, schema: Schema, seed: int, device: torch.device) -> type[Encoder]:
    def trial(kind: type[Encoder], kept: Traces, held: Traces) -> Mistakes:
        states, classes = schema.indices(held)
        # Values beyond the range of a float only rule out the encoders that pass them on.
        with np.errstate(over="ignore", invalid="ignore"):
            try:
                model = _fit(
                    kept, held, schema, kind, _TRIAL_LAYERS, ERM(), seed, device=device, **_TRIAL
                )
            except TrainingError:
                return np.ones(len(held), bool)
            return np.not_equal(model.choose(held.features, states), classes)

    return choose_encoder(rows, trial, seed)


def _fit(
    kept: Traces,
    held: Traces,
    schema: Schema,
    kind: type[Encoder],
    layers: Architecture,
    method: Method,
    seed: int,
    **options: Any,
) -> NetworkModel:
    """Train on the rows `kept`, and end with the weights that do best on those `held`."""
    fitted = kind.fit(kept.features, *schema.indices(kept))
    sample = fitted(kept.features[:1])
    count = len(kept) + len(held)
    check_memory(2 * count * sample.nbytes, f"{count:,} encoded rows")
    architecture = replace(layers, inputs=sample.shape[1], raw=kind is Raw)
    # Weights made in a caller's inference mode could not be trained.
    with seeded(seed), torch.inference_mode(False):
        network = BranchNetwork(architecture, schema)
    history = train(
        network,
        _tensors(kept, schema, fitted),
        method,
        validation=_tensors(held, schema, fitted),
        seed=seed,
        **options,
    )
    return NetworkModel(schema, method.name, fitted, network, history)


def _layers(
    method: Method,
    schema: Schema,
    hidden: Sequence[int] | None,
    bottleneck: int | None,
    decoder: Sequence[int],
    activation: str | Sequence[str],
) -> Architecture:
    """The architecture, but for its inputs, which depend on the encoder."""
    if bottleneck is not None:
        bottleneck = check_count(bottleneck, "the width of the bottleneck")
    elif isinstance(method, DIBE):
        # Equation 7.6 of the thesis: room for a predicate on every edge that leaves a branch.
        predicates = len(schema.states) * max(map(len, schema.choices))
        bottleneck = min(predicates, _FIRST_ENCODER_WIDTH)
    if hidden is None:
        hidden = encoder_widths(_FIRST_ENCODER_WIDTH, bottleneck)[:-1] if bottleneck else _HIDDEN
    activations = list(activation) if np.ndim(activation) and len(activation) else [activation]
    for name in activations:
        check_choice("activation", name, ACTIVATIONS)
    return Architecture(
        inputs=0,
        hidden=_widths("hidden", hidden),
        raw=False,
        bottleneck=bottleneck,
        decoder=_widths("decoder", decoder),
        activations=list(map(str, activations)),
    )


def _widths(name: str, widths: Sequence[int]) -> list[int]:
    if np.ndim(widths) != 1 or not len(widths):
        raise InputError(f"{name} must list at least one hidden layer's width, not {widths!r}")
    return [check_count(width, "the width of a hidden layer") for width in widths]


def _tensors(traces: Traces, schema: Schema, encoder: Encoder) -> dict[str, tuple[Tensor, ...]]:
    """Inputs, state and class for each domain."""
    states, classes = schema.indices(traces)
    tensors = {}
    for index, name in enumerate(traces.domains):
        rows = np.flatnonzero(traces.domain_index == index)
        parts = encoder(traces.features[rows]), states[rows], classes[rows]
        tensors[str(name)] = tuple(map(torch.from_numpy, parts))
    return tensors
