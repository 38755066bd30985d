"""Which CPU kernels run, and how they share the cores with BLAS."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

from threadpoolctl import ThreadpoolController

from algolearn import _kernels
from algolearn.errors import BackendError

INSTRUCTION_SETS = tuple(_kernels.instruction_sets())

# BLAS has one thread count for the process, so overlapping limits could restore the wrong one.
_BLAS_LOCK = threading.RLock()
# BLAS takes no threads for fewer multiplications than this, and a limit takes longer than they do.
_SMALL_PRODUCT = 8192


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


def serial_blas(multiplications: int) -> AbstractContextManager[None]:
    """Keep NumPy's linear algebra on one thread, for work of about this size.

    Its threads gain nothing on tall, thin matrices, can change the last bits of a result, and
    afterwards spin on the cores that the kernels need.
    """
    return nullcontext() if multiplications < _SMALL_PRODUCT else _one_blas_thread()


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    with _BLAS_LOCK, _blas().limit(limits=1):
        yield


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
