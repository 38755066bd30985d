"""Which CPU kernels run, and how they share the cores with BLAS."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

from algolearn import _kernels
from algolearn.errors import BackendError

INSTRUCTION_SETS = tuple(_kernels.instruction_sets())

# BLAS has one thread count for the process, so overlapping limits could restore the wrong one.
_BLAS_LOCK = threading.RLock()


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


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep NumPy's linear algebra on one thread.

    Its threads gain nothing on tall, thin matrices, can change the last bits of a result, and
    afterwards spin on the cores that the kernels need.
    """
    with _BLAS_LOCK, _blas().limit(limits=1):
        yield


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
