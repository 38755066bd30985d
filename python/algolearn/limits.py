"""What one request may use, and the checks of its options. `docs/limits.md` explains each limit."""

import gc
import math
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Integral, Real

from algolearn import _machine
from algolearn.errors import InputError, LimitError

MAX_STEPS = 200_000_000
MAX_CALL_DEPTH = _machine.MAX_CALL_DEPTH
MAX_ARRAY_LENGTH = _machine.MAX_ARRAY_LENGTH
MAX_CELLS = _machine.MAX_CELLS
MAX_NESTING = _machine.MAX_NESTING
MAX_ROWS = 100_000_000
MAX_COLUMNS = 2_000
MAX_BRANCHING_STATES = 4_096
MAX_CLASSES = 8_192
MAX_BATCH_ROWS = 1 << 20
MAX_THREADS = 1_024
MAX_RECOVERED_VARIABLES = 64
MAX_RECOVERED_STATES = 500
MAX_BYTES = 8 << 30
MAX_LOG_STEPS = 10_000_000
MAX_LOG_NESTING = 32
MAX_LOG_BYTES = 1 << 30
MAX_RECORDED_STEPS = 100_000
RECORDED_CELLS_A_STEP = 200
MAX_BINARY_BYTES = 256 << 20
MAX_EMULATED_INSTRUCTIONS = 100_000_000
MAX_EMULATED_ARRAY_BYTES = 4 << 20
MAX_EMULATED_HEAP_BYTES = 128 << 20
MAX_EMULATED_STACK_BYTES = 8 << 20
_NEW_CONTAINERS = 50_000


def check_memory(size: int, what: str) -> None:
    """Refuse a request for `size` bytes before anything is allocated."""
    if size > MAX_BYTES:
        raise LimitError(
            f"{what} would need {size / 2**30:,.1f} GiB of memory; "
            f"the limit is {MAX_BYTES >> 30} GiB"
        )


def check_table(rows: int, columns: int) -> None:
    """Refuse traces of this shape if they are too large to hold."""
    if rows > MAX_ROWS:
        raise LimitError(f"the traces would have {rows:,} rows; the limit is {MAX_ROWS:,}")
    if columns > MAX_COLUMNS:
        raise LimitError(f"the traces have {columns:,} features; the limit is {MAX_COLUMNS:,}")
    # Each row also has a state, a successor, a domain, a run and an order.
    check_memory(8 * rows * (columns + 5), f"{rows:,} rows of {columns:,} features")


def check_count(value: object, name: str, least: int = 1) -> int:
    """The value as an int, if it is a whole number from `least` up to the largest 64-bit one."""
    if not isinstance(value, Integral) or not least <= int(value) < 2**63:
        raise InputError(f"{name} must be a whole number from {least} to 2**63 - 1, not {value!r}")
    return int(value)


def check_positive(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a positive number, not {value!r}")


def check_range(name: str, value: object, most: float = math.inf) -> None:
    """Accept a finite number from 0 to `most`."""
    if not isinstance(value, Real) or not 0 <= float(value) <= most or math.isinf(value):
        wanted = "of at least 0" if math.isinf(most) else f"from 0 to {most:g}"
        raise InputError(f"{name} must be a number {wanted}, not {value!r}")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def thread_count(threads: int | None) -> int:
    """`threads`, or by default one for each core that this process may use."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    return cores if threads is None else min(check_count(threads, "threads"), MAX_THREADS)


@contextmanager
def rarer_collections() -> Iterator[None]:
    """For work that keeps many lists and makes few cycles, as all work on a log does.

    By default Python looks for cycles after 700 new containers, and so walks a log again and again.
    """
    thresholds = gc.get_threshold()
    if not 0 < thresholds[0] < _NEW_CONTAINERS:
        yield
        return
    gc.set_threshold(_NEW_CONTAINERS, *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
