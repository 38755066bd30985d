"""What a network predicts, as its loss reads it.

An output alone does not say what it means: one column may be a logit, a probability or a count,
and a tuple may hold the logits anywhere. The loss knows. So we watch what it hands to PyTorch's
classification losses, and claim no prediction where that leaves a doubt.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from algolearn.methods.training.losses import Loss, are_probabilities
from algolearn.methods.training.structures import leaves

# The label of a row that the loss leaves out.
IGNORED = -1

_MULTI_CLASS = (functional.cross_entropy, functional.nll_loss, functional.multi_margin_loss)
_BINARY = (functional.binary_cross_entropy, functional.binary_cross_entropy_with_logits)


class Prediction(NamedTuple):
    """Logits of the shape (cases, classes), and labels. A case is a row, a token or a pixel."""

    logits: Tensor
    labels: Tensor

    @property
    def right(self) -> int:
        return int((self.logits.argmax(1) == self.labels).sum())

    @property
    def counted(self) -> int:
        return int((self.labels != IGNORED).sum())


class _Call(NamedTuple):
    """One call of a classification loss."""

    function: Callable[..., Any]
    scores: Tensor
    target: Tensor
    ignore_index: int | None


class _Watch(TorchFunctionMode):
    def __init__(self) -> None:
        self.calls: list[_Call] = []

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if func in _MULTI_CLASS or func in _BINARY:
            self.calls.append(_Call(func, args[0], args[1], kwargs.get("ignore_index")))
        return func(*args, **kwargs)


def read_output(loss: Loss, output: Any, target: Any, rows: int) -> tuple[Tensor, list[Prediction]]:
    """The loss of a batch, and each prediction of classes that it scores: none in a regression."""
    with _Watch() as watch:
        value = loss(output, target)
    found = [
        _binary(call, rows) if call.function in _BINARY else _multi_class(call, output)
        for call in watch.calls
    ]
    predictions = [prediction for prediction in found if prediction is not None]
    if found and len(predictions) == len(found):
        return value, predictions
    if _rewards_the_target(loss, output, target):
        return value, [Prediction(output, target)]
    return value, []


def _multi_class(call: _Call, output: Any) -> Prediction | None:
    scores, labels = call.scores, call.target
    if scores.ndim < 2 or scores.shape[1] < 2 or _reordered(scores, output):
        return None
    if not labels.is_floating_point():
        labels = labels.long()
        if call.ignore_index is not None:
            labels = labels.masked_fill(labels == call.ignore_index, IGNORED)
    elif are_probabilities(labels):
        labels = labels.argmax(1)
    else:
        return None
    return Prediction(scores.movedim(1, -1).flatten(0, -2), labels.flatten())


def _reordered(scores: Tensor, output: Any) -> bool:
    """Whether the loss changed which class leads, as a margin or a prior does."""
    best = scores.amax(1, keepdim=True)
    changed = [
        bool((scores.gather(1, own.argmax(1, keepdim=True)) < best).any())
        for own in leaves(getattr(output, "logits", output))
        if isinstance(own, Tensor) and own.is_floating_point() and own.shape == scores.shape
    ]
    return bool(changed) and all(changed)


def _binary(call: _Call, rows: int) -> Prediction | None:
    scores, labels = call.scores.flatten(), call.target.flatten()
    # With several labels a row, accuracy has more than one meaning.
    if len(labels) != rows or not ((labels == 0) | (labels == 1)).all():
        return None
    if call.function is functional.binary_cross_entropy:
        logits = [(1 - scores.double()).log(), scores.double().log()]
    else:
        logits = [torch.zeros_like(scores), scores]
    return Prediction(torch.stack(logits, dim=1), labels.long())


def _rewards_the_target(loss: Loss, output: Any, target: Any) -> bool:
    """Whether a hand-written loss takes the output for a score of each class.

    It does if, from equal scores, it falls fastest in every row as the target's score rises.
    """
    if not isinstance(output, Tensor) or not isinstance(target, Tensor):
        return False
    if output.ndim != 2 or output.shape[1] < 2 or target.shape != output.shape[:1]:
        return False
    if target.is_floating_point() or not ((target >= 0) & (target < output.shape[1])).all():
        return False
    with torch.enable_grad():
        equal = torch.full_like(output, 1 / output.shape[1], requires_grad=True)
        value = loss(equal.clone(), target)
        if not value.requires_grad:
            return False
        (slopes,) = torch.autograd.grad(value, equal, materialize_grads=True)
    own = slopes.gather(1, target.long()[:, None])
    return bool((own < 0).all() and ((slopes <= own).sum(1) == 1).all())
