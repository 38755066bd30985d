"""Four ways to run a program, which must agree."""

import copy
from collections import deque

import algolearn as al
from algolearn.graph import Configuration, Machine, computation

FAILED = "failed"
# Python has integers without end, and lets None pass where the machine wants a value.
EXCUSED = ("overflow", "no_value")


def plain(program, arguments):
    arguments = list(copy.deepcopy(arguments))
    try:
        return program(*arguments), arguments
    except (ArithmeticError, IndexError, TypeError, UnboundLocalError, ValueError):
        return FAILED


def native(program, machine, arguments):
    try:
        execution = machine.start(*arguments).finish()
    except al.RunError as error:
        return error.cause
    return program.returned(execution), execution.arguments


def by_definition(graph, arguments):
    """The stack and the arguments at the terminal, by the actuators written in Python."""
    arrays = [(), *(tuple(x) if isinstance(x, list) else () for x in arguments)]
    stack = tuple(i if isinstance(x, list) else x for i, x in enumerate(arguments, 1))
    steps = computation(graph, Configuration(stack, arrays=tuple(arrays)))
    memory = deque(steps, maxlen=1)[0][1]

    def values(entries, kinds):
        pairs = zip(entries, kinds, strict=True)
        return [list(memory.arrays[x]) if kind == "a" else x for x, kind in pairs]

    return values(memory.stack, graph.results), values(stack, graph.parameters)


def check_agreement(program, inputs, definition=1):
    """Compare all inputs on the machine, and the first few by definition. Gives how many ran."""
    machines = [program.machine, Machine(program.fine_graph)]
    ran = 0
    for arguments in inputs:
        coarse, fine = (native(program, machine, arguments) for machine in machines)
        assert isinstance(coarse, str) == isinstance(fine, str), arguments
        if coarse in EXCUSED or fine in EXCUSED:
            continue
        expected = plain(program, arguments)
        if isinstance(coarse, str):
            assert expected == FAILED, (arguments, coarse)
            continue
        assert coarse == fine == expected, arguments
        ran += 1
        if ran <= definition:
            execution = program.start(*arguments).finish()
            assert by_definition(program.fine_graph, arguments) == (
                execution.results,
                execution.arguments,
            )
    return ran
