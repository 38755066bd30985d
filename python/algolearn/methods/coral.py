"""Deep correlation alignment (Sun and Saenko), among all pairs of training domains."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from algolearn.errors import InputError, unknown
from algolearn.limits import check_memory, check_range
from algolearn.methods.risks import DomainWise, domain_outputs, risks_of
from algolearn.methods.training.loop import Terms, Training
from algolearn.methods.training.modes import evaluating, hides_layers
from algolearn.methods.training.optimizers import widened

_HEADS = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)


@dataclass
class CORAL(DomainWise):
    """Penalize the differences between the domains' means and covariances of some features.

    The features are the output of the submodule whose name is `layer`. By default they are the
    input of the last linear or convolutional layer that the network calls.
    """

    penalty_weight: float = 1.0
    layer: str | None = None

    min_batch_size = 2

    def __post_init__(self) -> None:
        check_range("penalty_weight", self.penalty_weight)

    def run(self, training: Training) -> None:
        network = training.network
        if hides_layers(network):
            raise InputError("coral cannot read features inside a scripted or compiled network")
        layers = dict(network.named_modules())
        if self.layer is not None and self.layer not in layers:
            raise unknown("layer", self.layer, layers)
        heads = [name for name, layer in layers.items() if isinstance(layer, _HEADS)]
        names = heads if self.layer is None else [self.layer]
        batch = training.first_batch()
        with self._reading(network, names) as found, evaluating(network):
            network(*batch.inputs)
        self._name, features = found[-1] if found else ("", None)
        if not isinstance(features, Tensor) or features.shape[:1] != (len(batch.rows),):
            raise InputError(
                "coral finds no features, a tensor with the rows first: "
                "name a submodule that returns them, as in CORAL(layer='encoder')"
            )
        width = features[0].numel()
        check_memory(16 * len(training.domains) * width**2, f"covariances of {width:,} features")
        side = "input" if self.layer is None else "output"
        training.history.details["features"] = f"{side} of {self._name or 'the network'}"
        super().run(training)

    def step(self, training: Training) -> Terms:
        one_pass = training.is_by_row
        with self._reading(training.network, [self._name]) as found:
            outputs = domain_outputs(training)
        # A layer may be called several times in a pass, and its last call counts.
        if one_pass:
            features = found[-1][1].split([own.rows for own in outputs])
        else:
            calls = len(found) // len(outputs)
            features = [own for _, own in found[calls - 1 :: calls]]
        if not features[0].requires_grad:
            raise InputError(
                f"coral cannot move its features, the {training.history.details['features']}, "
                "since no gradient reaches a weight from there: name another `layer`"
            )
        penalty = misalignment([widened(own.reshape(len(own), -1)) for own in features])
        risk = risks_of(training, outputs).nanmean()
        loss = risk + self.penalty_weight * penalty
        training.descend(loss)
        return {"loss": loss, "task_loss": risk, "penalty": penalty}

    @contextmanager
    def _reading(self, network: nn.Module, names: list[str]) -> Iterator[list[tuple[str, Any]]]:
        """Collect a name and features from each call of these layers."""
        found: list[tuple[str, Any]] = []
        layers = {network.get_submodule(name): name for name in names}

        def read(layer: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
            features = inputs[0] if self.layer is None else output
            # The next layer may work in place.
            found.append((layers[layer], features.clone() if torch.is_tensor(features) else None))

        with ExitStack() as hooks:
            for layer in layers:
                hooks.enter_context(layer.register_forward_hook(read))
            yield found


def misalignment(features: list[Tensor]) -> Tensor:
    """The mean squared difference of two domains' means, plus that of their covariances."""
    means = [own.mean(0) for own in features]
    centred = [own - mean for own, mean in zip(features, means, strict=True)]
    # A single row has no covariance.
    covariances = [own.T @ own / (len(own) - 1) for own in centred if len(own) > 1]
    return _mean_over_pairs(means) + (_mean_over_pairs(covariances) if len(covariances) > 1 else 0)


def _mean_over_pairs(values: list[Tensor]) -> Tensor:
    """The mean of (a - b)² over all pairs is twice the sample variance."""
    stacked = torch.stack(values)
    return 2 * (stacked - stacked.mean(0)).square().mean() * len(values) / (len(values) - 1)
