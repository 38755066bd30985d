"""A gdb script that logs the memory of a C function as JSON Lines, with a run for each call.

    gcc -g -O0 insertion_sort.c -o sort
    gdb -q -batch -x log_memory.py -ex "log-memory insertion_sort log.jsonl" --args ./sort 100

It knows numbers and arrays of them. A pointer is taken for an array whose length is the next
parameter. Calls are stepped over.
"""

import json

import gdb


def plain(value):
    kind = value.type.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_ARRAY:
        return [plain(value[i]) for i in range(kind.range()[1] + 1)]
    return float(value) if kind.code == gdb.TYPE_CODE_FLT else int(value)


def symbols(block):
    """The parameters and variables in scope, from the outside in."""
    outer = [] if block.function else symbols(block.superblock)
    return outer + [symbol for symbol in block if symbol.is_argument or symbol.is_variable]


def memory(frame, line, previous):
    """A variable holds garbage until its declaration has run, so it is left out until then."""
    found, own = {}, symbols(frame.block())
    for position, symbol in enumerate(own):
        if symbol.is_argument or symbol.line < line or symbol.name in previous:
            value = symbol.value(frame)
            if value.type.strip_typedefs().code == gdb.TYPE_CODE_PTR:
                length = int(own[position + 1].value(frame))
                found[symbol.name] = [plain(value[i]) for i in range(length)]
            else:
                found[symbol.name] = plain(value)
    return found


def steps_of_call(run):
    """A step for each line, until the selected frame returns."""
    frame, steps, variables = gdb.selected_frame(), [], {}
    result = gdb.FinishBreakpoint(frame, internal=True)
    while frame.is_valid():
        line = frame.find_sal().line
        variables = memory(frame, line, variables)
        steps.append({"run": run, "state": line, **variables})
        gdb.execute("next", to_string=True)
    steps[-1]["return"] = None if result.return_value is None else plain(result.return_value)
    return steps


class LogMemory(gdb.Command):
    """log-memory FUNCTION FILE: run the program, and log each call of the function."""

    def invoke(self, argument, from_tty):
        function, path = gdb.string_to_argv(argument)
        gdb.execute("set suppress-cli-notifications on")
        gdb.Breakpoint(function, internal=True)
        gdb.execute("run", to_string=True)
        with open(path, "w") as file:
            run = 0
            while gdb.selected_inferior().pid:
                for step in steps_of_call(run):
                    print(json.dumps(step), file=file)
                run += 1
                gdb.execute("continue", to_string=True)


LogMemory("log-memory", gdb.COMMAND_USER)
