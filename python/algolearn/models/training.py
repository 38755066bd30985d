"""Builds a network for encoded rows, and trains it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from algolearn.errors import InputError
from algolearn.limits import check_choice, check_count
from algolearn.methods import Method, encoder_widths, seeded, train
from algolearn.models.convergence import Convergence, can_tell
from algolearn.models.encoders import Raw
from algolearn.models.examples import NetworkExamples
from algolearn.models.network import ACTIVATIONS, DECODER, Architecture, BranchNetwork, NetworkModel
from algolearn.models.schema import Schema
from algolearn.models.shrinkage import InputShrinkage

_HIDDEN = (128, 128)
_FIRST_ENCODER_WIDTH = 256

# A dip in the validation loss this small is chance, and the last weights, which have settled at a
# low rate, are the better ones.
_TOLERANCE = 0.05

# A caller who gives any of these has said how training is to go, and gets no test of convergence.
_OWN_PLAN = ("steps", "lr", "optimizer", "schedule")

# With no wider layer and no larger batch, a step is too short to share among threads.
_SMALL_LAYER, _SMALL_BATCH = 256, 1024


def train_network(
    examples: NetworkExamples,
    method: Method,
    seed: int,
    *,
    hidden: Sequence[int] | None = None,
    bottleneck: int | None = None,
    decoder: Sequence[int] = DECODER,
    activation: str | Sequence[str] = "relu",
    **options: Any,
) -> NetworkModel:
    """Train until the network has converged, and end with weights that do well on held-out rows.

    A `bottleneck` of that many sigmoid units follows the `hidden` layers, and the layers of the
    `decoder` follow it. DIBE always has one. `activation` is "relu" or "sigmoid", or a list with
    one of them for each hidden layer, whose last serves the layers that remain.
    The other options are those of `methods.train`.
    """
    schema, encoder, kept, held = examples.schema, examples.encoder, examples.kept, examples.held
    layers = _layers(method, schema, hidden, bottleneck, decoder, activation)
    layers = replace(layers, inputs=kept.inputs.shape[1], raw=isinstance(encoder, Raw))
    planned = "patience" in options or any(options.get(name) is not None for name in _OWN_PLAN)
    planned |= (options.get("keep") or method.default_keep) == "last"
    may_converge = not planned and can_tell(examples)
    # Weights made in a caller's inference mode could not be trained.
    with seeded(seed), torch.inference_mode(False):
        network = BranchNetwork(layers, schema)
        if may_converge:
            network.amplify_code()
    options.setdefault("tolerance", _TOLERANCE)
    batch_size = check_count(options.get("batch_size") or method.default_batch_size, "batch_size")
    if may_converge:
        shrinkage = InputShrinkage(network, len(kept.states), batch_size)
        convergence = Convergence(examples)

        def converged(network: nn.Module) -> bool:
            shrinkage.relax()
            return convergence(network)

        options = {"proximal": shrinkage, "converged": converged} | options
    small = max(layers.hidden) <= _SMALL_LAYER and batch_size <= _SMALL_BATCH
    with one_thread() if small else nullcontext():
        history = train(
            network, kept.by_domain(), method, validation=held.by_domain(), seed=seed, **options
        )
    return NetworkModel(schema, method.name, encoder, network, history)


@contextmanager
def one_thread() -> Iterator[None]:
    """The weights then do not depend on the cores, and no step waits for a core that is busy."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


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
    elif method.needs_code:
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
