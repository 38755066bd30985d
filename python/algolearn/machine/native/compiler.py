"""What the machine calls when native code would repay compiling it."""

from typing import Any


class Compiler:
    """Compiles the code of one executable, and keeps it alive."""

    def __init__(self) -> None:
        self.libraries: list[object] = []

    def __call__(self, tables: dict[str, Any], cautious: bool) -> tuple[int, int] | None:
        """The addresses of `run` and `aside`, or None where executable memory is denied."""
        # Most processes never get here, and LLVM takes long to load.
        from algolearn.machine.native import jit, listing, module

        if not jit.can_execute():
            return None
        library = jit.Library(module.assembly_of(listing.Listing(tables), cautious))
        self.libraries.append(library)
        return library.addresses["run"], library.addresses["aside"]
