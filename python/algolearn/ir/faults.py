"""The message of each fault, by its name in `_machine.CAUSES`.

A fault ends a run where Python would raise an exception, and also where the machine cannot be sure
to give Python's answer.
"""

from algolearn.errors import RunError
from algolearn.ir.origins import Line
from algolearn.limits import MAX_ARRAY_LENGTH, MAX_CALL_DEPTH, MAX_CELLS, MAX_NESTING

MESSAGES = {
    "overflow": "overflow: the result does not fit in 64 bits",
    "zero_division": "division by zero",
    "index": "index {value} is out of range for an array of length {length}",
    "key": "the key is not there",
    "type": "an operand has a type that the operation does not take",
    "value": "an operand has a value that the operation does not take",
    "empty_array": "an item is taken from an empty container",
    "unbound": "a variable is read before it has a value",
    "zero_step": "the step of a range or a slice is zero",
    "raised": "the program raised an exception",
    "assertion": "the assertion fails",
    "changed": "a dict, a set or a deque changed during a loop over it",
    "constant": "a module's constant or a default value is changed, which Python would remember "
    "in the next call; pass it as an argument, or copy it",
    "nan": "Python's answer would depend on which NaN this is, or on where it stands",
    "set_order": "Python's answer would depend on the order of a set; loop over sorted(...)",
    "unsupported": "the machine does not do this operation on these values",
    "cache_full": "an lru_cache is full, and the machine drops no entry; use maxsize=None",
    "unsaved_file": "the register file to restore is not the one saved last",
    "step_limit": "the run took more than {value:,} steps, so the loop is endless or max_steps "
    "is too low",
    "depth_limit": f"calls are nested more than {MAX_CALL_DEPTH:,} deep, so the recursion is "
    "endless or too deep",
    "length_limit": f"an array of {{value:,}} cells is past the limit of {MAX_ARRAY_LENGTH:,}",
    "memory_limit": f"the run holds more than {MAX_CELLS:,} cells at once",
    "nesting_limit": f"containers are nested more than {MAX_NESTING} deep",
}


def fault(cause: str, line: Line | None, value: int = 0, length: int = 0) -> RunError:
    """The error for a run that stopped at this line."""
    problem = MESSAGES[cause].format(value=value, length=length)
    return RunError(line.explain(problem) if line else problem, cause)
