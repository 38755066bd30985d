"""The base of all methods."""

from abc import ABC, abstractmethod
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, Self, get_args

from torch import Tensor
from torch.optim import Optimizer

from algolearn.errors import TrainingError
from algolearn.limits import check_count
from algolearn.methods.training.loop import Terms, Training
from algolearn.methods.training.optimizers import adam


class Method(ABC):
    """A way to train a network on several domains. A subclass needs only `step`."""

    # What `train` uses where the caller gives no value.
    default_steps: int = 3000
    default_batch_size: int = 256
    default_lr: float = 3e-3
    default_keep: str = "best"

    min_batch_size: int = 1
    # Whether the network must have an `encoder`, whose code has units from 0 to 1.
    needs_code: bool = False

    @classmethod
    def option_types(cls) -> dict[str, type]:
        """The fields that a study can set. An optional name, such as a layer's, is any object."""
        types: dict[str, type] = {}
        own: Any = cls
        for field in fields(own) if is_dataclass(own) else ():
            kinds = get_args(field.type) if isinstance(field.type, UnionType) else (field.type,)
            if kinds[0] in (bool, int, float, str):
                types[field.name] = object if kinds == (str, NoneType) else kinds[0]
        return types

    @classmethod
    def from_options(cls, options: dict[str, Any]) -> Self:
        return cls(**options)

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @property
    def min_domains(self) -> int:
        """The fewest training domains for which the method is defined."""
        return 1

    def steps_for(self, domains: int) -> int:
        """The default number of steps with this many training domains."""
        return self.default_steps

    def check_domains(self, names: list[str], has_validation: bool) -> None:
        if len(names) < self.min_domains:
            raise TrainingError(
                f"{self.name} needs at least {self.min_domains} training domains, but got "
                f"only {', '.join(map(repr, names))}; erm works with one"
            )

    def check_batch_size(self, size: int) -> None:
        check_count(size, f"{self.name}'s batch_size", self.min_batch_size)

    @abstractmethod
    def step(self, training: Training) -> Terms:
        """Update the network once, and return the scalars that the history should keep."""

    def run(self, training: Training) -> None:
        """Do the whole training. Override this to set up state, or to have several phases."""
        training.loop(self.step, training.settings.steps)

    def make_optimizer(self, parameters: list[Tensor], lr: float) -> Optimizer:
        return adam(parameters, lr)
