"""Trains the networks of several methods on the same rows, in this process and in workers."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import torch

from algolearn.errors import AlgolearnError
from algolearn.learning.processes import JobQueue
from algolearn.learning.workers import SharedTrainings
from algolearn.methods import Method, as_device, as_method
from algolearn.models.encoders import Comparison, Encoder
from algolearn.models.examples import VALIDATION, NetworkExamples, branching_rows
from algolearn.models.fitting import check_request, encode, known_encoder, search_encoder
from algolearn.models.model import Model
from algolearn.models.schema import Schema
from algolearn.models.scores import Scores, evaluate
from algolearn.models.training import train_network
from algolearn.reporting.progress import Progress, Stages
from algolearn.traces import Traces


class Trained(NamedTuple):
    """A worker also scores the model on the test traces, and hands its warnings back."""

    model: Model
    scores: Scores | None = None
    issued: Sequence[Warning] = ()


class Networks:
    """The trainings, which workers begin at once. Each gives what `fit` does, wherever it runs."""

    def __init__(
        self,
        methods: Mapping[str, str | Method],
        traces: Traces,
        test: Traces,
        schema: Schema,
        queue: JobQueue,
        stages: Stages,
        *,
        encoder: str,
        seed: int,
        steps: int | None,
        device: str,
    ) -> None:
        self._methods, self._test = methods, test
        self._shared = SharedTrainings(queue, stages, self._train_here)
        self._options = {"seed": seed, "steps": steps, "device": as_device(device)}
        rows = branching_rows(traces)
        kept, held = rows.split(VALIDATION, seed)
        for method in methods.values():
            check_request(as_method(method), kept, held, steps)
        self._encode = partial(encode, kept, held, schema)
        kind = known_encoder(encoder, schema)
        # During a search, the workers go ahead with the encoder that it is likeliest to choose.
        self._submit(kind or Comparison)
        if kind is None:
            with stages("choosing an encoder"):
                kind = search_encoder(rows, schema, seed, device)
            if kind is not Comparison:
                queue.stop()
                queue.start()
                self._submit(kind)

    def _submit(self, kind: type[Encoder]) -> None:
        self._examples = self._encode(kind)
        real = torch.get_default_dtype()
        job = partial(_train_in_worker, self._examples, self._test, real, self._options)
        # A caller may read its own instance afterwards, so that trains here. So does a network
        # with a code, which takes longest.
        names = [
            x for x in self._methods.values() if isinstance(x, str) and not as_method(x).needs_code
        ]
        self._order = [*(name for name in self._methods if name not in names), *names]
        # Workers begin with the dearer methods, and this process with the cheaper ones.
        for name in reversed(names):
            self._shared.offer(name, partial(job, name))

    def models(self) -> Iterator[tuple[str, Model, Scores | None]]:
        """Each model soon after it is done, with its scores if a worker has taken them."""
        for name, (model, scores, issued) in self._shared.results(self._order):
            for warning in issued:
                warnings.warn(warning, stacklevel=2)
            yield name, model, scores

    def _train_here(self, name: str, progress: Progress | None) -> Trained:
        options: dict[str, Any] = self._options
        method = as_method(self._methods[name])
        return Trained(train_network(self._examples, method, progress=progress, **options))


def _train_in_worker(
    examples: NetworkExamples,
    test: Traces,
    real: torch.dtype,
    options: Mapping[str, Any],
    name: str,
) -> Trained:
    torch.set_default_dtype(real)
    with warnings.catch_warnings(record=True) as caught:
        model = train_network(examples, as_method(name), **options)
    scores = None
    # Traces that cannot be scored must not cost the model. The caller saves it, and tries again.
    with suppress(AlgolearnError):
        scores = evaluate(model, test)
    issued = [entry.message for entry in caught if isinstance(entry.message, Warning)]
    return Trained(model, scores, issued)
