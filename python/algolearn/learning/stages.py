"""How a long piece of work tells of its progress, one stage after another."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TypeAlias

from algolearn.reporting.progress import Progress

# Takes a stage's label, and gives a context in which a function `(done, total)` gets its progress.
Stages: TypeAlias = Callable[[str], AbstractContextManager[Progress | None]]


def unwatched(label: str) -> AbstractContextManager[None]:
    return nullcontext()
