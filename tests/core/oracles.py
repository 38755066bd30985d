"""Four ways to run a program, which must agree."""

import copy
from collections import deque

import algolearn as al
from algolearn.graph import Configuration, Machine, computation

FAILED = "failed"
# The faults with which the machine declines a run that Python can finish.
DECLINED = ("overflow", "nan", "set_order", "unsupported", "constant", "changed", "cache_full")


def exactly(value, seen=None):
    """Text that tells 1 from 1.0 and True, -0.0 from 0.0, and an alias from a copy."""
    seen = {} if seen is None else seen
    if not isinstance(value, list | tuple | deque | dict | set):
        return repr(value)
    if id(value) in seen:
        return f"<container {seen[id(value)]}>"
    if not isinstance(value, tuple):
        seen[id(value)] = len(seen)
    if isinstance(value, dict):
        parts = [f"{exactly(key, seen)}: {exactly(item, seen)}" for key, item in value.items()]
    else:
        parts = [exactly(item, seen) for item in value]
    return (
        f"{type(value).__name__}({', '.join(sorted(parts) if isinstance(value, set) else parts)})"
    )


def plain(program, arguments):
    arguments = list(copy.deepcopy(arguments))
    try:
        return exactly((program(*arguments), arguments))
    except Exception:
        return FAILED


def native(machine, arguments):
    """The result and the arguments, or the cause of the fault."""
    try:
        execution = machine.start(*arguments).finish()
        values = execution._run.values(True)
    except al.RunError as error:
        return None, error.cause
    count = len(arguments)
    return exactly((next(iter(values[count:]), None), values[:count])), None


def by_definition(graph, arguments):
    """The same by the actuators written in Python."""
    arguments = list(copy.deepcopy(arguments))
    memory = deque(computation(graph, Configuration(tuple(arguments))), maxlen=1)[0][1]
    return exactly((next(iter(memory.stack), None), arguments))


def check_agreement(program, inputs, definition=1):
    """Compare all inputs on the machine, and the first few by definition. Gives how many ran."""
    machines, ran = {}, 0
    for arguments in inputs:
        variant = program.specialize_to([arguments])
        if variant not in machines:
            machines[variant] = variant.machine, Machine(variant.fine_graph)
        (coarse, cause), (fine, other) = (native(x, arguments) for x in machines[variant])
        assert coarse == fine, (arguments, cause, other)
        if cause in DECLINED or other in DECLINED:
            continue
        assert (coarse or FAILED) == plain(program, arguments), (arguments, cause)
        ran += cause is None
        if cause is None and ran <= definition:
            assert by_definition(variant.fine_graph, arguments) == coarse, arguments
    return ran
