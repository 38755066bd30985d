"""Tells the caller how a training goes: by a progress bar, a function, or a callback."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from torch import nn

from algolearn.errors import InputError, TrainingError
from algolearn.methods.training.failures import blaming
from algolearn.methods.training.modes import evaluating
from algolearn.reporting.progress import Bar, Progress

# Takes the number of steps done and the newest point of each curve. True ends the training.
Callback: TypeAlias = Callable[[int, dict[str, float]], object]

_ON_THE_BAR = ("loss", "validation/loss", "validation/accuracy")


@dataclass
class Watcher:
    network: nn.Module
    steps: int
    progress: Progress | None = None
    callback: Callback | None = None
    # Whether the callback has asked for the end.
    stopped: bool = False

    def __post_init__(self) -> None:
        if self.callback is not None and not callable(self.callback):
            raise InputError(f"callback must be a function (step, metrics), not {self.callback!r}")

    def report(self, done: int, metrics: Mapping[str, float]) -> None:
        if isinstance(self.progress, Bar):
            self.progress.note({name: metrics[name] for name in _ON_THE_BAR if name in metrics})
        if self.progress is not None:
            self.progress(done, self.steps)
        if self.callback is not None:
            problem = f"the callback failed at step {done}, on the metrics {', '.join(metrics)}"
            with blaming(TrainingError, problem), evaluating(self.network):
                answer = self.callback(done, dict(metrics))
            # What a logger happens to return, such as a count of bytes, is no answer.
            self.stopped = isinstance(answer, bool | np.bool_) and bool(answer)

    def finish(self, done: int) -> None:
        """A caller's function learns of an early end. A bar goes on showing the steps taken."""
        if self.progress is not None and not isinstance(self.progress, Bar) and done < self.steps:
            self.progress(self.steps, self.steps)
