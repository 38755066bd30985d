"""Where things lie in an emulated function's memory. All of it fits a 32-bit processor."""

from algolearn.limits import MAX_EMULATED_HEAP_BYTES, MAX_EMULATED_STACK_BYTES

PAGE = 0x1000
# A library is moved here. An executable lies where it says.
IMAGE = 0x1357_0000
# Each import is one instruction here, which returns. A run ends at the first.
STUBS = END = 0x5E00_0000
STUB_SIZE = 4
# What the C library would keep: the thread's own memory, and the tables of <ctype.h>.
LIBRARY, LIBRARY_SIZE = 0x5F00_0000, 0x10000
THREAD = LIBRARY + 0x8000
STACK_GUARD = LIBRARY
# Each array that is passed has its own stretch, so that an address tells whose it is.
ARGUMENTS, ARGUMENT_STRIDE = 0x6135_0000, 0x80_0000
HEAP = 0x7135_0000
HEAP_END = HEAP + MAX_EMULATED_HEAP_BYTES
STACK_END = 0x7E35_0000
STACK = STACK_END - MAX_EMULATED_STACK_BYTES


def holds_an_array(address: int) -> bool:
    """Whether it lies at or near an argument, on the heap or on the stack."""
    near_an_argument = (address - ARGUMENTS + PAGE) % ARGUMENT_STRIDE < 16 * PAGE
    return (
        (ARGUMENTS - PAGE <= address < ARGUMENTS + 16 * ARGUMENT_STRIDE and near_an_argument)
        or HEAP - PAGE <= address < HEAP + MAX_EMULATED_HEAP_BYTES // 16
        or STACK <= address < STACK_END
    )
