"""The choice among the CPU kernels."""

import os

from algolearn import _kernels
from algolearn.errors import BackendError

INSTRUCTION_SETS = tuple(_kernels.instruction_sets())


def instruction_set() -> str:
    """The fastest instruction set of this processor, or the one that ALGOLEARN_SIMD names."""
    name = os.environ.get("ALGOLEARN_SIMD") or INSTRUCTION_SETS[0]
    if name not in INSTRUCTION_SETS:
        raise BackendError(
            f"ALGOLEARN_SIMD is {name!r}, but this processor runs only "
            + ", ".join(INSTRUCTION_SETS)
        )
    return name


def describe() -> str:
    return f"{instruction_set()} (this processor runs {', '.join(INSTRUCTION_SETS)})"
