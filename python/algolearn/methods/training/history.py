"""What happened during training, as plain data."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from algolearn.errors import InputError
from algolearn.reporting.document import Summary
from algolearn.reporting.table import Number, Row, Table

if TYPE_CHECKING:
    from pandas import DataFrame


class DetailWarning(RuntimeWarning):
    """It says what the history's `details` say too, so whoever stores those need not show it."""


@dataclass
class Curve:
    """The values of one quantity, and the number of steps done when each was taken."""

    steps: list[int] = field(default_factory=list)
    values: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Phase:
    """The steps after `start`, up to `stop`. The weights after step `kept` went on from there."""

    name: str
    start: int
    stop: int
    kept: int


@dataclass(repr=False)
class History(Summary):
    """The record of one training.

    `curves` has each quantity that the method's steps return, as its mean since the point before,
    and the scores `validation/loss`, `validation/accuracy` and `validation/accuracy/<domain>`.
    `details` has what a method finds once, such as DIBE's number of clusters, and `phases` the
    steps of each phase. A curve has `steps` and `values`. See also `table`, `to_pandas`, `to_dict`.
    """

    method: str
    curves: dict[str, Curve] = field(default_factory=dict)
    phases: list[Phase] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def steps(self) -> int:
        """How many steps were taken."""
        return self.phases[-1].stop if self.phases else 0

    def record(self, step: int, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            curve = self.curves.setdefault(name, Curve())
            curve.steps.append(step)
            curve.values.append(value)

    def table(self) -> Table:
        """Each curve's first and last value, and its value when the kept weights were reached."""
        kept = self.phases[-1].kept if self.phases else 0
        rows: list[Row] = []
        for name, curve in self.curves.items():
            at_kept = dict(zip(curve.steps, curve.values, strict=True)).get(kept)
            values = curve.values[0], at_kept, curve.values[-1]
            rows.append([name, *(x if x is None else Number(x, style=".4g") for x in values)])
        title = f"Training by {self.method}: {self.steps:,} steps"
        notes = [
            f"{phase.name}: steps {phase.start + 1:,} to {phase.stop:,}" for phase in self.phases
        ]
        details = [f"{name}: {_brief(value)}" for name, value in self.details.items()]
        note = "; ".join([*notes, *details] if len(notes) > 1 else details)
        return Table(title, ["curve", "first", f"kept (step {kept:,})", "last"], rows, note=note)

    def to_pandas(self) -> "DataFrame":
        """A row for each recorded step, and a column for each curve."""
        import pandas as pd

        columns = {name: pd.Series(own.values, own.steps) for name, own in self.curves.items()}
        return pd.DataFrame(columns).rename_axis("step")

    def to_dict(self) -> dict[str, Any]:
        """A form that `json.dumps` takes."""
        return asdict(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "History":
        try:
            return cls(
                data["method"],
                {name: Curve(**curve) for name, curve in data["curves"].items()},
                [Phase(**phase) for phase in data["phases"]],
                dict(data["details"]),
            )
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"this is not a training history: {error!r}") from error


def _brief(value: object) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name} {_brief(part)}" for name, part in value.items())
    return f"{value:.3g}" if isinstance(value, float) else str(value)
