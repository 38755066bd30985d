"""`train`: from a user's network and data to a finished training."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing

import torch
from torch import nn
from torch.optim import Optimizer

from algolearn.errors import InputError, TrainingError
from algolearn.kernels.devices import as_device
from algolearn.limits import check_choice, check_count
from algolearn.methods.coral import CORAL
from algolearn.methods.dibe import DIBE
from algolearn.methods.erm import ERM
from algolearn.methods.fish import Fish
from algolearn.methods.ggd import GGD
from algolearn.methods.groupdro import GroupDRO
from algolearn.methods.idgm import IDGM
from algolearn.methods.irm import IRM
from algolearn.methods.method import Method
from algolearn.methods.mldg import MLDG
from algolearn.methods.training.data import CHUNK, Domains
from algolearn.methods.training.failures import blaming
from algolearn.methods.training.history import History
from algolearn.methods.training.items import DomainData, OneDomain, named_domains
from algolearn.methods.training.loaders import loader_batch_sizes
from algolearn.methods.training.loop import Settings, Training
from algolearn.methods.training.losses import Loss, default_loss, reduced
from algolearn.methods.training.modes import differentiating, seeded, training_mode
from algolearn.methods.training.optimizers import OwnOptimizer, optimizer_maker
from algolearn.methods.training.watching import Callback, Watcher
from algolearn.methods.vrex import VREx
from algolearn.reporting.progress import Progress, watched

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
    "idgm": IDGM,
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
    domains: DomainData,
    method: str | Method = "erm",
    *,
    validation: DomainData | None = None,
    steps: int | None = None,
    batch_size: int | None = None,
    lr: float | None = None,
    schedule: str = "one_cycle",
    weight_decay: float | None = None,
    optimizer: OwnOptimizer | None = None,
    keep: str | None = None,
    patience: int | None = 1500,
    tolerance: float = 0.0,
    converged: Callable[[nn.Module], bool] | None = None,
    proximal: Callable[[Optimizer], None] | None = None,
    record_every: int | None = None,
    loss: Loss | None = None,
    seed: int = 0,
    device: str | torch.device = "cpu",
    workers: int | None = None,
    progress: Progress | bool | None = None,
    callback: Callback | None = None,
) -> History:
    """Train `network` in place, and leave it on `device` in evaluation mode.

    `domains` and `validation` are each a dict of domains, a list of them, or a single one. A
    domain is a tuple of tensors or NumPy arrays `(*inputs, target)`, a dataset of such items, or a
    DataLoader, whose rows, batch size, `collate_fn` and workers are used. `workers` is the number
    of processes that read the items of datasets.

    `steps`, `batch_size` and `lr` default to the method's own values; `lr` is the peak of
    the "one_cycle" schedule, or the "constant" rate. `loss(output, target)` is cross-entropy by
    default; if it gives several numbers, their mean is taken. Layers that the caller put in
    evaluation mode stay in it.

    `progress` is True for a bar, or a function `(done, total)`. `callback(step, metrics)` gets
    each new point of the history as a dict, and ends the training by returning True.

    `weight_decay` adds half that times the squared norm of the weights to the method's objective,
    as in `torch.optim.Adam`. `optimizer` takes Adam's place: a torch optimizer, its class, or a
    function of the list of weights. It keeps its own rates unless `lr` is given, and its own
    decay unless `weight_decay` is. That then means what it does to the optimizer, as to AdamW.
    `proximal(optimizer)` is called after each of its steps, and may shrink or constrain weights.

    Every `record_every` steps (by default a thirtieth of them, at most 100) the history gains a
    point, the validation rows are scored and those two are called. With `keep="best"`, training
    stops once their loss has not fallen for `patience` steps (never, if that is None), and ends
    with the weights at which it was lowest, or with the last if their loss exceeds that by no more
    than the share `tolerance`. With "last", the default of IRM and V-REx, they decide nothing.

    With the same starting weights and number of CPU threads, `seed` fixes the result.

    With `converged`, the steps are taken in four cycles of the schedule, each twice as long as the
    one before. Training stops after the first at whose end `converged(network)` holds, and keeps
    those weights unless the ones with the lowest loss are more accurate.
    """
    method = as_method(method)
    device = as_device(device)
    if not isinstance(network, nn.Module):
        raise InputError(f"the network must be a torch.nn.Module, not a {type(network).__name__}")
    named = named_domains(domains)
    if batch_size is None:
        batch_size = _default_batch_size(named, method)
    method.check_batch_size(batch_size)
    # Without gradients, a few batches need no more memory than one does in training.
    chunk = min(4 * batch_size, CHUNK)
    with seeded(seed, device), differentiating(), ExitStack() as stack:
        data = stack.enter_context(closing(Domains(named, network, device, chunk, workers)))
        held = None
        if validation is not None and not _is_empty(validation):
            held = stack.enter_context(
                closing(Domains(validation, network, device, chunk, workers))
            )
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
            weight_decay=0.0 if weight_decay is None else weight_decay,
            keep=method.default_keep if keep is None else keep,
        )
        progress = stack.enter_context(watched(progress, method.name, "step", steps))
        watcher = Watcher(network, steps, progress, callback)
        unset_lr = method.default_lr if lr is None else None
        with blaming(TrainingError, f"{method.name} cannot train this network on this data"):
            training = Training(
                network.to(device),
                data,
                held,
                settings,
                default_loss if loss is None else reduced(loss),
                stack.enter_context(
                    optimizer_maker(optimizer, method.make_optimizer, unset_lr, weight_decay)
                ),
                History(method.name),
                watcher,
                converged,
                proximal,
            )
            with training_mode(network):
                method.run(training)
    watcher.finish(training.history.steps)
    return training.history


def _default_batch_size(domains: Mapping[str, OneDomain], method: Method) -> int:
    sizes = loader_batch_sizes(domains) or [method.default_batch_size]
    if len(sizes) > 1:
        raise InputError(f"the DataLoaders have the batch sizes {sizes}: choose with batch_size=")
    return sizes[0]


def _is_empty(domains: DomainData) -> bool:
    return isinstance(domains, Mapping | tuple | list) and not domains
