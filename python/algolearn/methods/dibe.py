"""Domain-invariant binary embeddings: pretrain, cluster the codes, fine-tune on the clusters."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from algolearn.errors import InputError
from algolearn.kernels import contrastive_loss
from algolearn.limits import check_choice, check_count, check_memory, check_positive, check_range
from algolearn.methods.clustering import CLUSTERERS
from algolearn.methods.erm import ERM
from algolearn.methods.method import Method
from algolearn.methods.mldg import MLDG
from algolearn.methods.training.data import Accompanied, Batch, send
from algolearn.methods.training.history import DetailWarning
from algolearn.methods.training.loop import Terms, Training
from algolearn.methods.training.modes import evaluating, hides_layers
from algolearn.methods.training.optimizers import Cycle, doubling_cycles, widened

# Codes that differ by less than this in every unit are one point.
COLLAPSED = 1e-3
# Where training may stop early, pretraining takes this share of its steps and leaves the rest.
_BRIEF_PRETRAINING = 0.2


class Clusterer(Protocol):
    """Any clustering of scikit-learn's kind. A negative label marks a row in no cluster."""

    def fit_predict(self, codes: NDArray[Any], /) -> ArrayLike: ...


class EncoderDecoder(nn.Module):
    """A network for DIBE: `decoder(sigmoid(encoder(x)), *context)`."""

    def __init__(self, encoder: nn.Module, decoder: nn.Module) -> None:
        super().__init__()
        self.encoder = nn.Sequential(encoder, nn.Sigmoid())
        self.decoder = decoder

    def forward(self, x: Tensor, *context: Tensor) -> Any:
        return self.decoder(self.encoder(x), *context)


def encoder_widths(first: int, bottleneck: int, layers: int = 2) -> list[int]:
    """Widths that fall evenly over `layers` hidden layers to the bottleneck (equation 8.1)."""
    for name, value in (("first", first), ("bottleneck", bottleneck), ("layers", layers)):
        check_count(value, name)
    fall = -((bottleneck - first) // layers)
    return [max(first - i * fall, min(first, bottleneck)) for i in range(layers)] + [bottleneck]


def binary_loss(codes: Tensor, form: str = "log") -> Tensor:
    """0 exactly when every unit is 0 or 1.

    The "plain" form is a row's sum of z²(z - 1)² (equation 7.17), averaged over the rows as the
    task's loss is. The "log" form is log(1 + the sum over all rows), as in Listing 8.5.
    """
    total = (codes * (codes - 1)).square().sum()
    return total.log1p() if form == "log" else total / len(codes)


@dataclass
class DIBE(Method):
    """Train a network whose submodule `encoder` gives codes between 0 and 1.

    `binary_weight`, `task_weight` and `contrastive_weight` are the thesis's lambda 1, 2 and 3.
    Its three ablations are `binary=False`, `contrastive=False` and `pretraining="erm"`; a loss
    that is switched off is still recorded. `pretraining` may also be an `MLDG` with options.
    `clusterer` is "kmeans", "dbscan" or an object with `fit_predict`. The thesis's experiments
    have `binary_in_fine_tuning=False` and `fine_tune_at_inner_lr=True`.

    `margin` and `eps` are those of the contrastive loss, and `pretraining_share` is the first
    phase's share of the steps. A larger `binary_weight` can saturate the codes too early.

    The binary loss is log(1 + Σ z²(z - 1)²), as in the thesis's Listing 8.5; `binary_form="plain"`
    is its 7.17. The contrastive loss has no factor ½, as in Listing 8.6 and unlike 7.22. At most
    8,192 codes are clustered, with k from 2 to 9 at the elbow, or else by silhouette. The elbow's
    curve starts at k = 1, since 2 could otherwise never be chosen, and the labels are those of the
    chosen k, where Listing 8.7 takes k + 1.

    After training, `codes` and `clusters` have a row for each training row, domain after domain.
    """

    binary: bool = True
    contrastive: bool = True
    pretraining: str | MLDG | ERM = "mldg"
    # At 0.01 the sigmoids can saturate before the task is learned, and nothing moves them after.
    binary_weight: float = 0.001
    task_weight: float = 1.0
    contrastive_weight: float = 0.03
    margin: float = 1.5
    eps: float = 0.01
    pretraining_share: float = 0.5
    clusterer: str | Clusterer | None = None
    binary_form: str = "log"
    binary_in_fine_tuning: bool = True
    fine_tune_at_inner_lr: bool = False

    default_steps = 2000
    needs_code = True

    @classmethod
    def option_types(cls) -> dict[str, type]:
        return super().option_types() | MLDG.option_types()

    @classmethod
    def from_options(cls, options: dict[str, Any]) -> Self:
        """Those of MLDG are for the pretraining."""
        own = {name: value for name, value in options.items() if name not in MLDG.option_types()}
        pretrainer = MLDG(**{name: options[name] for name in options.keys() - own})
        if own.get("pretraining", "mldg") == "mldg":
            own["pretraining"] = pretrainer
        return cls(**own)

    def __post_init__(self) -> None:
        for name in ("binary_weight", "task_weight", "contrastive_weight", "eps"):
            check_range(name, getattr(self, name))
        check_positive("margin", self.margin)
        check_range("pretraining_share", self.pretraining_share, most=1)
        check_choice("binary_form", self.binary_form, ("log", "plain"))
        if self.clusterer is not None and not hasattr(self.clusterer, "fit_predict"):
            check_choice("clusterer", self.clusterer, CLUSTERERS)
        if isinstance(self.pretraining, MLDG | ERM):
            self._pretrainer = self.pretraining
        else:
            check_choice("pretraining", self.pretraining, ("mldg", "erm"))
            self._pretrainer = MLDG() if self.pretraining == "mldg" else ERM()
        self.codes = torch.empty(0, 0)
        self.clusters = torch.empty(0, dtype=torch.int64)

    @property
    def min_domains(self) -> int:
        return self._pretrainer.min_domains

    def run(self, training: Training) -> None:
        steps = training.settings.steps
        check_count(steps, "dibe's steps", least=2)
        share = self.pretraining_share * (1 if training.converged is None else _BRIEF_PRETRAINING)
        first = min(max(round(steps * share), 1), steps - 1)
        _check_not_compiled(training.network)
        training.domains.check_order(self.name)
        # One batch shows a network that is unfit for the method before any time is spent on it.
        code = self._encode(training, rows=training.settings.batch_size)[0]
        # The codes are held twice while they are joined, and once more in float64 for k-means.
        check_memory(16 * code.numel() * len(training.domains.rows()), "dibe's codes")

        pretrain = partial(self._pretrainer.step, objective=partial(self._losses, training))
        training.loop(pretrain, first, "pretraining", cycles=[Cycle(first)])
        self._cluster(training)
        if self.fine_tune_at_inner_lr and isinstance(self._pretrainer, MLDG):
            training.settings = replace(training.settings, lr=self._pretrainer.inner_lr)
        # A high rate would saturate the sigmoids, and undo what pretraining has learned.
        cycles = [
            Cycle(cycle.steps, 1 / cycle.boost) for cycle in doubling_cycles(steps - first, 3)
        ]
        training.loop(self.step, steps - first, "fine-tuning", cycles=cycles)

        self.codes = self._encode(training)
        gap = torch.minimum(self.codes, 1 - self.codes).mean()
        training.history.details["distance_from_binary"] = float(gap)

    def step(self, training: Training) -> Terms:
        return ERM().step(training, partial(self._losses, training, fine_tuning=True))

    def _losses(
        self, training: Training, batch: Batch, fine_tuning: bool = False
    ) -> dict[str, Tensor]:
        output, codes = _forward(training, batch)
        terms = {"task_loss": training.loss(output, batch.target)}
        loss = self.task_weight * terms["task_loss"]
        terms["binary_loss"] = binary_loss(codes, self.binary_form)
        if self.binary and (self.binary_in_fine_tuning or not fine_tuning):
            loss = loss.add(terms["binary_loss"], alpha=self.binary_weight)
        if fine_tuning and self._cluster_count > 1:
            labels = send(self.clusters[torch.from_numpy(batch.rows)], codes.device)
            if self._has_outliers:
                codes, labels = codes[labels >= 0], labels[labels >= 0]
            terms["contrastive_loss"] = contrastive_loss(codes, labels, self.margin, self.eps)
            if self.contrastive:
                loss = loss.add(terms["contrastive_loss"], alpha=self.contrastive_weight)
        return {"loss": loss, **terms}

    def _encode(self, training: Training, rows: int | None = None) -> Tensor:
        chunks = training.domains.chunks(training.domains.rows()[:rows])
        with evaluating(training.network):
            codes = torch.cat([_forward(training, batch)[1].cpu() for batch in chunks])
        if codes.min() < 0 or codes.max() > 1:
            raise InputError(
                "dibe needs codes between 0 and 1: end the encoder with a sigmoid, "
                "as EncoderDecoder(encoder, decoder) does"
            )
        return codes

    def _cluster(self, training: Training) -> None:
        codes = self._encode(training).numpy()
        collapsed = bool(np.ptp(codes, axis=0).max() < COLLAPSED)
        if collapsed:
            labels = np.zeros(len(codes), np.int64)
        elif self.clusterer is None or isinstance(self.clusterer, str):
            cluster = CLUSTERERS[self.clusterer or "kmeans"]
            labels = cluster(codes, seed=int(training.rng.integers(2**32)))
        else:
            labels = np.array(self.clusterer.fit_predict(codes), np.int64)
            if labels.shape != (len(codes),):
                raise InputError(
                    f"the clusterer gave labels of shape {labels.shape} for {len(codes)} codes"
                )
        sizes = np.unique(labels[labels >= 0], return_counts=True)[1].tolist()
        self.clusters = torch.from_numpy(labels)
        self._cluster_count = len(sizes)
        self._has_outliers = bool((labels < 0).any())
        training.history.details |= {"cluster_sizes": sizes, "collapsed": collapsed}
        if len(sizes) < 2:
            # With a single cluster that loss would only pull all the codes together.
            found = "collapsed to one point" if collapsed else "form fewer than two clusters"
            warnings.warn(
                f"dibe's codes {found} after pretraining, so fine-tuning has no contrastive loss",
                DetailWarning,
                stacklevel=4,
            )


def _check_not_compiled(network: nn.Module) -> None:
    scripted = isinstance(getattr(network, "encoder", None), torch.jit.ScriptModule)
    if scripted or hides_layers(network):
        raise InputError(
            "dibe cannot read the codes inside a scripted, traced or compiled network: "
            "pass the plain module, and compile it after training"
        )


def _forward(training: Training, batch: Batch) -> tuple[Any, Tensor]:
    """The output and the codes. A hook leaves it to the network how it calls its parts."""
    encoder = getattr(training.network, "encoder", None)
    found: list[Any] = []
    if isinstance(encoder, nn.Module):
        with encoder.register_forward_hook(lambda _module, _inputs, output: found.append(output)):
            output = training.output(batch)
    if encoder is None or len(found) != 1:
        raise InputError(
            "dibe needs a network that calls its submodule `encoder` once in a forward pass, "
            "such as EncoderDecoder(encoder, decoder)"
        )
    (codes,) = found
    rows = len(batch.rows)
    company = len(batch.company.rows) if isinstance(batch, Accompanied) else 0
    if not isinstance(codes, Tensor) or codes.shape[:1] != (rows + company,):
        raise InputError("dibe needs an `encoder` that returns one tensor, with a code a row")
    detached = torch.is_grad_enabled() and not codes.requires_grad
    if detached and any(weight.requires_grad for weight in encoder.parameters()):
        raise InputError(
            "dibe's losses cannot reach the `encoder`, which runs without gradients: under "
            "no_grad, or inside a checkpoint that lacks use_reentrant=False"
        )
    return output, widened(codes[:rows].reshape(rows, -1))
