"""A network as the paper on GGD parts it: a base model, and a linear classifier on top."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import Tensor, nn

from algolearn.errors import InputError
from algolearn.methods.data import Batch
from algolearn.methods.loop import Training
from algolearn.methods.modes import evaluating


def classifier_layers(network: nn.Module, batch: Batch) -> list[nn.Module]:
    """The last linear layer that runs, and those before it with nothing in between."""
    chain: list[nn.Module] = []
    last: list[Tensor] = []

    def extend(layer: nn.Module, inputs: tuple[Any, ...], output: Tensor) -> None:
        # The copy shows an activation that worked in place.
        if not (last and inputs and inputs[0] is last[0] and last[0].equal(last[1])):
            chain.clear()
        chain.append(layer)
        last[:] = output, output.clone()

    with ExitStack() as hooks, evaluating(network):
        for layer in network.modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_hook(extend))
        network(*batch.inputs)
    return chain


@contextmanager
def base_model_fixed(training: Training) -> Iterator[None]:
    """Train the classifier alone. All else stays as it is, BatchNorm's statistics too."""
    network, everything = training.network, training.parameters
    layers = classifier_layers(network, training.first_batch())
    own = {id(weight) for layer in layers for weight in layer.parameters()}
    fixed = [weight for weight in everything if id(weight) not in own]
    if len(fixed) == len(everything):
        raise InputError("classifier_only needs a network whose last nn.Linear layer can learn")
    resting = [layer for layer in network.modules() if layer.training and layer not in layers]
    training.parameters = [weight for weight in everything if id(weight) in own]
    for weight in fixed:
        weight.requires_grad_(False)
    for layer in resting:
        layer.training = False
    try:
        yield
    finally:
        training.parameters = everything
        for weight in fixed:
            weight.requires_grad_(True)
        for layer in resting:
            layer.training = True
