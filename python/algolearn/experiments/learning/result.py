"""What `learn` gives, and the files that hold it."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from algolearn.folders import OutputFolder
from algolearn.models.model import Model
from algolearn.models.rules.model import RULES
from algolearn.models.scores import Scores
from algolearn.recovery.recovery import Recovery
from algolearn.reporting.document import Block, Document
from algolearn.reporting.table import Table
from algolearn.storage import PathLike, write_atomically
from algolearn.traces import Traces

KIND = "learn"
_SCORES, _RECOVERED = "scores.json", "recovered.py"


@dataclass(frozen=True, eq=False, repr=False)
class Learned(Document):
    """A model, its scores and its solved shares for each method, by the method's name.

    It prints as `algolearn learn` does, and a notebook shows its tables.
    """

    models: dict[str, Model]
    scores: dict[str, Scores]
    # For each method and kind of input, the share solved in closed loop. Traces give none.
    solved: dict[str, dict[str, float]]
    # The program behind whole runs, if the source was those and rules were fitted.
    recovery: Recovery | None
    train: Traces
    test: Traces
    content: Sequence[Block]
    # The files that were read, which saving must spare.
    files_read: Sequence[Path]

    def __repr__(self) -> str:
        return str(self)

    def blocks(self) -> Sequence[Block]:
        return self.content

    @property
    def tables(self) -> list[Table]:
        return [block for block in self.content if isinstance(block, Table)]

    def save(self, folder: PathLike) -> None:
        """Write what `algolearn learn --out` writes, in place of earlier results."""
        names = file_names(self.models, self.train)
        with OutputFolder(folder, KIND, self.files_read).replacing(names) as scratch:
            for model in self.models.values():
                write_model(model, scratch)
            write_findings(self, scratch)


def file_names(methods: Iterable[str], train: Traces) -> list[str]:
    """All that the folder may get."""
    names = [_SCORES]
    for method in methods:
        names += [f"{method}.model", f"{method}.txt" if method == RULES else f"{method}.png"]
        if method == RULES and not train.flow.fingerprint:
            names.append(_RECOVERED)
    return names


def write_model(model: Model, folder: Path) -> None:
    model.save(folder / f"{model.method}.model")
    if history := getattr(model, "history", None):
        from algolearn.experiments.curves import plot_history

        plot_history(history, folder / f"{model.method}.png")
    else:
        write_atomically(folder / f"{model.method}.txt", f"{model}\n")


def write_findings(result: Learned, folder: Path) -> None:
    """All but the models."""
    if result.recovery:
        result.recovery.save(folder / _RECOVERED)
    scores = {
        name: {"worst_domain": own.worst_domain, **asdict(own), "solved": result.solved[name]}
        for name, own in result.scores.items()
    }
    write_atomically(folder / _SCORES, json.dumps(scores, indent=2) + "\n")
