"""What happened during training, as plain data."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from algolearn.errors import InputError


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


@dataclass
class History:
    """The record of one training.

    `curves` has each quantity that the method's steps return, as its mean since the point before,
    and the scores `validation/loss`, `validation/accuracy` and `validation/accuracy/<domain>`.
    `details` has what a method finds once, such as DIBE's number of clusters.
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
