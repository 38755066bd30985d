"""What `learn` gives, and the files that hold it."""

import io
import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from algolearn.errors import FileError
from algolearn.folders import MODEL, OutputFolder
from algolearn.learning.splits import digest_of
from algolearn.models.model import Model
from algolearn.models.rules.model import RULES
from algolearn.models.scores import Scores
from algolearn.reporting.document import Block, Document, write_blocks
from algolearn.reporting.table import Table
from algolearn.storage import PathLike, write_atomically
from algolearn.traces import Traces

if TYPE_CHECKING:
    from algolearn.recovery.result import Recovery

_SCORES, _TABLES, _RECOVERED = "scores.json", "tables.txt", "recovered.py"


@dataclass(frozen=True, eq=False, repr=False)
class Learned(Document):
    """A model, its scores and its solved shares for each method, by the method's name.

    It prints as `algolearn learn` does, in a notebook too. `tables` has all the tables.
    """

    models: dict[str, Model]
    scores: dict[str, Scores]
    # For each method and kind of input, the share solved in closed loop. Traces give none.
    solved: dict[str, dict[str, float]]
    # The program behind whole runs, if the source was those and rules were fitted.
    recovery: "Recovery | None"
    train: Traces
    test: Traces
    # What is printed, and what `full=True` would print.
    content: Sequence[Block]
    details: Sequence[Block]
    # The files that were read, which saving must spare.
    files_read: Sequence[Path]

    def __repr__(self) -> str:
        return str(self)

    def blocks(self) -> Sequence[Block]:
        return self.content

    @property
    def tables(self) -> list[Table]:
        return [block for block in self.details if isinstance(block, Table)]

    def save(self, folder: PathLike) -> None:
        """Write what `algolearn learn --out` writes, beside the models of other methods."""
        names = file_names(self.models, self.train)
        with ModelFolder(folder, self.files_read, self.test).replacing(names) as scratch:
            for model in self.models.values():
                write_model(model, scratch)
            write_findings(self, scratch)


class ModelFolder(OutputFolder):
    """The models of methods that a run does not train stay, with their files and their scores."""

    def __init__(self, path: PathLike, inputs: Collection[Path], test: Traces) -> None:
        super().__init__(path, "learn", inputs)
        self._test = digest_of(test)

    def staying(self, names: Collection[str], earlier: Collection[str]) -> Collection[str]:
        methods = {
            Path(name).stem for name in earlier if name.endswith(MODEL) and name not in names
        }
        scores = self._scores(methods) if _SCORES in earlier else {}
        if others := [name for name, own in scores.items() if own.get("test_digest") != self._test]:
            raise FileError(
                f"{self.path} has models that were scored on other rows: {', '.join(others)}. "
                "Train those methods too, delete their models, or use another folder"
            )
        return [x for x in earlier if (RULES if x == _RECOVERED else Path(x).stem) in methods]

    def merge(self, scratch: Path, staying: Collection[str]) -> None:
        if earlier := self._scores({Path(name).stem for name in staying}):
            _write_scores(earlier | json.loads((scratch / _SCORES).read_bytes()), scratch)

    def _scores(self, methods: Collection[str]) -> dict[str, Any]:
        if not methods or not (self.path / _SCORES).is_file():
            return {}
        scores = json.loads((self.path / _SCORES).read_bytes())
        return {name: own for name, own in scores.items() if name in methods}


def file_names(methods: Iterable[str], train: Traces) -> list[str]:
    """All that the folder may get."""
    names = [_SCORES, _TABLES]
    for method in methods:
        names += [f"{method}.model", f"{method}.txt" if method == RULES else f"{method}.png"]
        if method == RULES and not train.flow.fingerprint:
            names.append(_RECOVERED)
    return names


def write_model(model: Model, folder: Path) -> None:
    model.save(folder / f"{model.method}.model")
    if history := getattr(model, "history", None):
        from algolearn.learning.curves import plot_history

        plot_history(history, folder / f"{model.method}.png")
    else:
        write_atomically(folder / f"{model.method}.txt", f"{model}\n")


def write_findings(result: Learned, folder: Path) -> None:
    """All but the models."""
    if result.recovery:
        result.recovery.save(folder / _RECOVERED)
    text = io.StringIO()
    write_blocks(result.details, text)
    write_atomically(folder / _TABLES, text.getvalue())
    test = {"test_digest": digest_of(result.test)}
    scores = {
        name: {"worst_domain": own.worst_domain, **asdict(own), "solved": result.solved[name]}
        | test
        for name, own in result.scores.items()
    }
    _write_scores(scores, folder)


def _write_scores(scores: dict[str, Any], folder: Path) -> None:
    write_atomically(folder / _SCORES, json.dumps(scores, indent=2) + "\n")
