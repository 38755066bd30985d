"""`train`: from a user's network and data to a finished training."""

from collections.abc import Mapping

import torch
from torch import nn

from algolearn.errors import AlgolearnError, InputError, TrainingError
from algolearn.kernels.devices import as_device
from algolearn.limits import check_count
from algolearn.methods.coral import CORAL
from algolearn.methods.data import CHUNK, Domains
from algolearn.methods.dibe import DIBE
from algolearn.methods.erm import ERM
from algolearn.methods.fish import Fish
from algolearn.methods.ggd import GGD
from algolearn.methods.groupdro import GroupDRO
from algolearn.methods.history import History
from algolearn.methods.irm import IRM
from algolearn.methods.items import Data
from algolearn.methods.loop import Progress, Settings, Training, seeded
from algolearn.methods.losses import Loss, default_loss, reduced
from algolearn.methods.method import Method
from algolearn.methods.mldg import MLDG
from algolearn.methods.modes import differentiating, training_mode
from algolearn.methods.optimizers import OwnOptimizer, optimizer_maker
from algolearn.methods.options import check_choice
from algolearn.methods.vrex import VREx

METHODS: dict[str, type[Method]] = {
    "erm": ERM,
    "mldg": MLDG,
    "fish": Fish,
    "dibe": DIBE,
    "ggd": GGD,
    "irm": IRM,
    "vrex": VREx,
    "groupdro": GroupDRO,
    "coral": CORAL,
}

# The methods that are compared where none is named.
DEFAULT_METHODS = ("erm", "mldg", "fish", "dibe", "ggd")


def as_method(method: str | Method) -> Method:
    """The method of this name with its default options, or the given instance."""
    if isinstance(method, Method):
        return method
    check_choice("method", method, METHODS)
    return METHODS[method]()


def train(
    network: nn.Module,
    domains: Mapping[str, Data],
    method: str | Method = "erm",
    *,
    validation: Mapping[str, Data] | None = None,
    steps: int | None = None,
    batch_size: int | None = None,
    lr: float | None = None,
    schedule: str = "one_cycle",
    weight_decay: float = 0.0,
    optimizer: OwnOptimizer | None = None,
    patience: int | None = 1500,
    tolerance: float = 0.0,
    record_every: int | None = None,
    loss: Loss | None = None,
    seed: int = 0,
    device: str | torch.device = "cpu",
    progress: Progress | None = None,
) -> History:
    """Train `network` in place, and leave it on `device` in evaluation mode.

    `domains` and `validation` map names to tensors `(*inputs, target)`, or to datasets of such
    items. `steps`, `batch_size` and `lr` default to the method's own values; `lr` is the peak of
    the "one_cycle" schedule, or the "constant" rate. `loss(output, target)` is cross-entropy by
    default; if it gives several numbers, their mean is taken. Layers that the caller put in
    evaluation mode stay in it.

    `weight_decay` adds half that times the squared norm of the weights to the method's objective,
    as in `torch.optim.Adam`. `optimizer` takes Adam's place: a torch optimizer, its class, or a
    function of the list of weights. It keeps its own rates unless `lr` is given.

    Every `record_every` steps (by default a thirtieth of them, at most 100) the history gains a
    point, the validation rows are scored and `progress(done, total)` is called. Training stops
    once their loss has not fallen for `patience` steps (never, if that is None), and ends with
    the weights at which it was lowest, or with the last if their loss exceeds that by no more than
    the share `tolerance`.
    """
    method = as_method(method)
    device = as_device(device)
    if not isinstance(network, nn.Module):
        raise InputError(f"the network must be a torch.nn.Module, not a {type(network).__name__}")
    batch_size = method.default_batch_size if batch_size is None else batch_size
    method.check_batch_size(batch_size)
    # Without gradients, a few batches need no more memory than one does in training.
    chunk = min(4 * batch_size, CHUNK)
    with (
        seeded(seed, device),
        differentiating(),
        optimizer_maker(optimizer, method, lr is not None) as make_optimizer,
    ):
        data = Domains(domains, network, device, chunk)
        held = Domains(validation, network, device, chunk) if validation else None
        method.check_domains(data.names, held is not None)
        steps = check_count(method.steps_for(len(data)) if steps is None else steps, "steps")
        settings = Settings(
            steps=steps,
            batch_size=batch_size,
            lr=method.default_lr if lr is None else lr,
            schedule=schedule,
            patience=patience,
            tolerance=tolerance,
            record_every=min(-(-steps // 30), 100) if record_every is None else record_every,
            seed=seed,
            weight_decay=weight_decay,
        )
        try:
            training = Training(
                network.to(device),
                data,
                held,
                settings,
                default_loss if loss is None else reduced(loss),
                make_optimizer,
                History(method.name),
                progress,
            )
            with training_mode(network):
                method.run(training)
        except (AlgolearnError, torch.cuda.OutOfMemoryError):
            raise
        except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise TrainingError(
                f"{method.name} cannot train this network on this data: "
                f"{type(error).__name__}: {error}"
            ) from error
    if progress is not None and training.history.steps < settings.steps:
        progress(settings.steps, settings.steps)
    return training.history
