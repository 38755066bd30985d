"""The state of PyTorch, and the modes of a network's layers, while it is trained or looked at."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from weakref import WeakSet

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from algolearn.limits import check_count

# All threads share torch's random state, so trainings take turns: else no seed would hold.
_RANDOM_STATE = threading.RLock()
# The layers that callers left in evaluation mode. Training ends with every layer in that mode, so
# without this a second training could not tell them from the rest.
_LEFT_IN_EVALUATION: WeakSet[nn.Module] = WeakSet()


@contextmanager
def seeded(seed: int, device: str | torch.device = "cpu") -> Iterator[None]:
    """Seed torch for a block, and hand the caller's random state back afterwards."""
    check_count(seed, "seed", least=0)
    kind = torch.device(device).type
    if kind == "cpu":
        with _RANDOM_STATE, torch.random.fork_rng(devices=[]):
            # torch.manual_seed would reach the GPUs too, whose state is not saved here.
            torch.default_generator.manual_seed(int(seed))
            yield
    else:
        with (
            _RANDOM_STATE,
            torch.random.fork_rng(range(getattr(torch, kind).device_count()), device_type=kind),
        ):
            torch.manual_seed(seed)
            yield


@contextmanager
def differentiating() -> Iterator[None]:
    """Let weights learn, whichever of no_grad, inference_mode and autocast the caller is in."""
    # Autocast keeps its copy of each weight until the caller's block ends, and would never see
    # an update.
    cached = torch.is_autocast_cache_enabled()
    torch.clear_autocast_cache()
    torch.set_autocast_cache_enabled(False)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_autocast_cache_enabled(cached)


@contextmanager
def twice_differentiable(network: nn.Module) -> Iterator[None]:
    """Avoid the fused kernels for attention and for recurrence, which have one derivative only."""
    recurrent = any(isinstance(layer, nn.RNNBase) for layer in network.modules())
    without_cudnn = torch.backends.cudnn.flags(enabled=False) if recurrent else nullcontext()
    with sdpa_kernel(SDPBackend.MATH), without_cudnn:
        yield


@contextmanager
def training_mode(network: nn.Module) -> Iterator[None]:
    """Train all layers but those that the caller set aside, and end in evaluation mode.

    Where the whole network comes in evaluation mode, the parts whose weights are all frozen count
    as set aside. After an error every layer has the mode in which it came.
    """
    modes = {layer: layer.training for layer in network.modules()}
    if network.training:
        resting = {layer for layer, active in modes.items() if not active}
        _LEFT_IN_EVALUATION.difference_update(modes)
        _LEFT_IN_EVALUATION.update(resting)
    else:
        frozen = {layer for part in modes if _is_frozen(part) for layer in part.modules()}
        resting = {layer for layer in modes if layer in frozen or layer in _LEFT_IN_EVALUATION}
        resting = {layer for layer in resting if not modes[layer] and layer is not network}
    network.train()
    for layer in resting:
        layer.training = False
    try:
        yield
    except BaseException:
        for layer, active in modes.items():
            layer.training = active
        raise
    network.eval()


def _is_frozen(part: nn.Module) -> bool:
    return {weight.requires_grad for weight in part.parameters()} == {False}


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    """Look at a network without a trace: no gradient, no dropout, no change to its buffers."""
    active = [module for module in network.modules() if module.training]
    for module in active:
        module.training = False
    try:
        with torch.no_grad():
            yield
    finally:
        for module in active:
            module.training = True


def hides_layers(network: nn.Module) -> bool:
    """Whether it is scripted, traced or compiled, and so does not call its layers' hooks."""
    # PyTorch has no public test for `torch.compile(network)` and `network.compile()`.
    compiled = hasattr(network, "_orig_mod") or getattr(network, "_compiled_call_impl", None)
    return bool(compiled) or isinstance(network, torch.jit.ScriptModule)
