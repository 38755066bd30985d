"""What the machine calls when native code would repay compiling it."""

import os
import threading
import weakref
from contextlib import ExitStack
from typing import Any

# LLVM is used under this lock alone. A fork waits for it, since the child would find LLVM's own
# lock taken for good.
_LOCK = threading.RLock()
os.register_at_fork(
    before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release
)


class Compiler:
    """Compiles the code of one executable, and keeps it alive."""

    def __init__(self) -> None:
        self.compilations = 0

    def __call__(self, tables: dict[str, Any], cautious: bool) -> tuple[int, int] | None:
        """The addresses of `run` and `aside`, or None where executable memory is denied."""
        with _LOCK:
            # Most processes never get here, and LLVM takes long to load.
            from algolearn.machine.jit import llvm as jit
            from algolearn.machine.jit import module, register_code

            if not jit.can_execute():
                return None
            resources = ExitStack()
            # A daemon thread may still be in the code when the process ends.
            weakref.finalize(self, _close, resources).atexit = False
            assembly = module.assembly_of(register_code.RegisterCode(tables), cautious)
            addresses = jit.load(assembly, resources)
        self.compilations += 1
        return addresses


def _close(resources: ExitStack) -> None:
    with _LOCK:
        resources.close()
