"""What the trials of traces and of a user's own task have in common."""

import json
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from algolearn.methods import History
from algolearn.sweeps.arms import Arm, TrialArguments
from algolearn.sweeps.pickling import Pickled
from algolearn.sweeps.statistics import ACCURACY

DataT = TypeVar("DataT")

_CURVES = ("loss", "validation/loss", "validation/accuracy")


@dataclass(frozen=True)
class Context(Generic[DataT]):
    """What the jobs of one source need besides their plans."""

    data: DataT
    arms: Pickled[dict[str, Arm]]
    # For each fold of the source, the domain that only its test sees.
    held_out: dict[str, str | None]
    test_rows: int | None
    # It sets test rows apart, the same in all repeats: one repeat's validation has a say in which
    # configuration every repeat is tested with.
    test_seed: int
    device: str
    measure: str = ACCURACY.name

    def arguments(self, plan: dict[str, Any]) -> TrialArguments:
        return self.arms.open()[plan["method"]].arguments(plan["configuration"])


def curves_and_details(history: History) -> dict[str, Any]:
    """What a trial keeps of its history. A user's method may have left any object in it."""
    curves = {name: vars(history.curves[name]) for name in _CURVES if name in history.curves}
    details = json.loads(json.dumps(history.details, default=_plain, skipkeys=True))
    return {"curves": curves, "details": details}


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else repr(value)
