"""Domains of random arrays (thesis 4.2), and the sets of them that the thesis uses."""

import math
from dataclasses import dataclass, fields
from numbers import Real

from algolearn.errors import InputError, LimitError
from algolearn.limits import MAX_ARRAY_LENGTH


@dataclass(frozen=True)
class Domain:
    """Arrays of length ceil(|N(length_mean, length_std)|) with cells ceil(N(mean, std))."""

    mean: float = 0
    std: float = 100
    length_mean: float = 20
    length_std: float = 5

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            value = getattr(self, name)
            if not isinstance(value, Real) or not -math.inf < float(value) < math.inf:
                raise InputError(f"a domain's {name} must be a finite number, not {value!r}")
            if name != "mean" and value < 0:
                raise InputError(f"a domain's {name} must not be negative, but it is {value}")
        # No draw lies as far as 16 standard deviations out.
        if abs(float(self.mean)) + 16 * float(self.std) >= 2**63:
            raise LimitError(f"the values of {self.name} may not fit in 64 bits")
        if max(self.length_mean, self.length_std) > MAX_ARRAY_LENGTH:
            raise LimitError(
                f"the arrays of {self.name} are longer than the limit of {MAX_ARRAY_LENGTH:,}"
            )

    @property
    def name(self) -> str:
        mean, std, length_mean, length_std = (
            repr(float(getattr(self, field.name))).removesuffix(".0") for field in fields(self)
        )
        return f"N({mean},{std}) length N({length_mean},{length_std})"


@dataclass(frozen=True)
class Preset:
    """Domains to train on, and further ones that only the test sees."""

    train: tuple[Domain, ...]
    unseen: tuple[Domain, ...] = ()

    @property
    def test(self) -> tuple[Domain, ...]:
        return self.train + self.unseen


_TRAIN = ((0, 100), (50, 100), (100, 100), (150, 100), (0, 50), (0, 150))
_UNSEEN = ((50, 50), (50, 150), (100, 50), (100, 150), (150, 50), (150, 150), (200, 200))

PRESETS = {
    # Table 8.1.
    "values": Preset(*(tuple(Domain(*pair) for pair in pairs) for pairs in (_TRAIN, _UNSEEN))),
    # The traces that the thesis's author published.
    "lengths": Preset(
        *(tuple(Domain(20, 5, *pair) for pair in pairs) for pairs in (_TRAIN, _UNSEEN))
    ),
    # Table 5.1.
    "small": Preset(tuple(Domain(mean, std, 5, 0) for mean in (0, 2, 4) for std in (1, 2))),
}
