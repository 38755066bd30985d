"""A gdb script that logs the memory of a C function as JSON Lines, with a run for each call.

    gcc -g -O0 insertion_sort.c -o sort
    gdb -q -batch -x log_memory.py -ex "log-memory insertion_sort log.jsonl a[n]" --args ./sort 100

It logs the parameters and locals, which must be numbers or arrays of them, before each line.
`a[n]` gives a pointer's length, as an expression at the start of the call. Calls of other functions
are stepped over. Where it cannot be sure of a value, it stops and writes nothing.

A local holds garbage until it is set, and no debug information says when that is. So as its block
begins it is filled with a marker, and it is left out while it still holds that. One or two bytes
may be set to the marker by chance, so a watchpoint looks for the first access to those.
"""

import json
import re

import gdb

# No byte of it is a truth value.
MARKER = bytes.fromhex("d39c5ab7e1864f92")
NUMBERS = gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_ENUM
LENGTHS = {"n", "len", "length", "size", "count"}
# A variable with the name of one of these keys of a log is written with a prefix.
ROLES = {"run", "state", "function", "call_depth", "raise", "cut_off", "domain", "order_in_run"}
ROLES |= {"successor"}
LEFT = "a call of the function was left without a return, as by longjmp"


def key_of(name):
    return f"var:{name}" if name in ROLES else name


def kind_of(value):
    return value.type.strip_typedefs()


def plain(value, name, is_set=lambda cell: True):
    """A number, or nested lists of them. A number that is not set is None."""
    kind = kind_of(value)
    if kind.code == gdb.TYPE_CODE_ARRAY:
        return [plain(value[i], name, is_set) for i in range(kind.range()[1] + 1)]
    if kind.code not in (*NUMBERS, gdb.TYPE_CODE_FLT) or kind.sizeof > 8:
        raise gdb.GdbError(f"{name} holds a {value.type}, which is no number that a log can hold")
    if not is_set(value):
        return None
    return float(value) if kind.code == gdb.TYPE_CODE_FLT else int(value)


def cells(value):
    return [cell for part in value for cell in cells(part)] if type(value) is list else [value]


def marker_for(value):
    start = int(value.address)
    return bytes(MARKER[at % len(MARKER)] for at in range(start, start + value.type.sizeof))


def is_unmarked(value):
    held = gdb.selected_inferior().read_memory(value.address, value.type.sizeof)
    return bytes(held) != marker_for(value)


def blocks_around(block):
    """The blocks of a function that hold this one, from the outside in."""
    return [block] if block.function else [*blocks_around(block.superblock), block]


def variables_of(block):
    own = [symbol for symbol in block if symbol.is_argument or symbol.is_variable]
    return sorted(own, key=lambda symbol: 0 if symbol.is_argument else symbol.line)


class Access(gdb.Breakpoint):
    """Notes that the program has touched a value."""

    def __init__(self, value):
        place = f"*(char *) {int(value.address)}"
        super().__init__(place, gdb.BP_WATCHPOINT, gdb.WP_ACCESS, internal=True)
        self.happened = False

    def stop(self):
        self.happened = True
        return False


class Return(gdb.FinishBreakpoint):
    happened = False

    def stop(self):
        self.happened = True
        return True


class Local:
    """A variable on the stack, from the start of its block."""

    def __init__(self, symbol, frame):
        if symbol.type.dynamic:
            raise gdb.GdbError(f"{symbol.name} is an array of variable length; give it a fixed one")
        self.symbol, self.is_set, self.access = symbol, False, None
        cell = value = symbol.value(frame)
        if value.address is None:
            raise gdb.GdbError(f"{symbol.name} is not in memory; compile with -O0, and no register")
        while kind_of(cell).code == gdb.TYPE_CODE_ARRAY:
            cell = cell[0]
        self.is_narrow = cell.type.sizeof < 4 and kind_of(cell).code != gdb.TYPE_CODE_BOOL
        gdb.selected_inferior().write_memory(value.address, marker_for(value))

    def read(self, frame):
        """Its value, or None if it has none yet."""
        name, value = self.symbol.name, self.symbol.value(frame)
        self.is_set |= bool(self.access and self.access.happened)
        found = plain(value, name, lambda cell: self.is_set or is_unmarked(cell))
        unset = [cell is None for cell in cells(found)]
        if not any(unset):
            self.is_set = True
            self.close()
        elif self.is_narrow and not all(unset):
            raise gdb.GdbError(f"cannot tell which cells of {name} are set; initialize it whole")
        elif self.is_narrow and found is None and frame.find_sal().line >= self.symbol.line:
            self.access = self.access or Access(value)
        return None if all(unset) else found

    def close(self):
        if self.access:
            self.access.delete()
            self.access = None


def length_of(pointer, frame):
    """With no word from the user: the parameter named like a length, if an array bears that out."""
    parameters = [symbol for symbol in blocks_around(frame.block())[0] if symbol.is_argument]
    named = [symbol for symbol in parameters if symbol.name in LENGTHS]
    pointers = [symbol for symbol in parameters if kind_of(symbol).code == gdb.TYPE_CODE_PTR]
    if len(named) == len(pointers) == 1:
        start, length = pointer.value(frame), int(named[0].value(frame))
        if length == 0 or is_within_array(int(start), int(start + length), frame.older()):
            return length
    raise gdb.GdbError(
        f"cannot tell how long {pointer.name} is; say so after the file's name, "
        f"as in {pointer.name}[n] or {pointer.name}[1]"
    )


def is_within_array(start, end, frame):
    """Whether these addresses lie in an array that this frame, or one of its callers, can name."""
    while frame:
        block = frame.function() and frame.block()
        while block:
            for symbol in variables_of(block):
                if kind_of(symbol).code == gdb.TYPE_CODE_ARRAY:
                    array = symbol.value(frame)
                    first = int(array.address or 0)
                    if first <= start <= end <= first + array.type.sizeof:
                        return True
            block = block.superblock
        frame = frame.older()
    return False


class Call:
    """One frame of the function, from its first line on."""

    def __init__(self, frame, lengths):
        self.frame, self.thread = frame, gdb.selected_thread().num
        self.end = Return(frame, internal=True)
        self.step, self.scopes, self.arrays = None, [], {}
        for symbol in blocks_around(frame.block())[0]:
            if symbol.is_argument and kind_of(symbol).code == gdb.TYPE_CODE_PTR:
                given = lengths.get(symbol.name)
                length = int(gdb.parse_and_eval(given)) if given else length_of(symbol, frame)
                start = symbol.value(frame)
                start.fetch_lazy()
                self.arrays[symbol.name] = start, length

    def follow_scopes(self, blocks):
        """Forgets the locals of blocks that have ended, and marks those of blocks that begin."""
        spans = [(block.start, block.end) for block in blocks]
        while [span for span, _ in self.scopes] != spans[: len(self.scopes)]:
            for local in self.scopes.pop()[1].values():
                local.close()
        for block in blocks[len(self.scopes) :]:
            own = [x for x in variables_of(block) if x.needs_frame and not x.is_argument]
            if own and not block.function and self.frame.pc() != block.start:
                raise gdb.GdbError(f"cannot tell if {own[0].name} is set: a jump enters its block")
            marked = {symbol.name: Local(symbol, self.frame) for symbol in own}
            self.scopes.append(((block.start, block.end), marked))

    def array(self, name):
        start, length = self.arrays[name]
        return [plain(start[i], name) for i in range(length)]

    def memory(self, blocks):
        found = {}
        for block, (_, marked) in zip(blocks, self.scopes, strict=True):
            # Names such as __func__ are the compiler's.
            for symbol in (x for x in variables_of(block) if not x.name.startswith("__")):
                name, value = symbol.name, symbol.value(self.frame)
                if name in found:
                    raise gdb.GdbError(f"one variable {name} hides another; rename it")
                if name in marked:
                    found[name] = marked[name].read(self.frame)
                elif name in self.arrays:
                    found[name] = self.array(name)
                    found[f"{name}.at"] = int(value - self.arrays[name][0])
                else:
                    found[name] = plain(value, name)
        return {key_of(name): value for name, value in found.items() if value is not None}

    def finish(self, last_line):
        """Notes the result on the last step."""
        self.follow_scopes([])
        if self.step["state"] != last_line:
            raise gdb.GdbError(LEFT)
        if any(self.array(name) != self.step[key_of(name)] for name in self.arrays):
            raise gdb.GdbError("the function's last line changes an array; give its } a line")
        result = self.end.return_value
        self.step["return"] = None if result is None else plain(result, "the result")


def break_at_statements(name):
    """Stops the program at the function's start, and wherever a statement or a block of it begins.

    It gives the address of the start, and all those addresses.
    """
    found = filter(None, [gdb.lookup_global_symbol(name), *gdb.lookup_static_symbols(name)])
    # The C library has functions of its own under many common names.
    found = [x for x in found if x.is_function]
    found = [x for x in found if not gdb.solib_name(int(x.value().address))] or found
    if len(found) != 1:
        raise gdb.GdbError(f"{len(found)} functions that were compiled with -g are called {name}")
    (symbol,) = found
    if re.findall(r" -O(\S*)", symbol.symtab.producer or "")[-1:] not in ([], ["0"]):
        raise gdb.GdbError(f"{name} is optimized; compile it with -O0")
    body = blocks_around(gdb.block_for_pc(int(symbol.value().address)))[0]
    lines = {entry.pc for entry in symbol.symtab.linetable() if body.start <= entry.pc < body.end}
    blocks = {block.start for pc in lines for block in blocks_around(gdb.block_for_pc(pc))}
    for pc in lines | blocks:
        gdb.Breakpoint(f"*{pc}", internal=True)
    return body.start, lines | blocks


def resume():
    """False if the program has ended."""
    stops = []
    gdb.events.stop.connect(stops.append)
    try:
        gdb.execute("continue", to_string=True)
    except gdb.error as error:
        advice = "Each char or short that has no value yet takes a watchpoint; initialize some."
        raise gdb.GdbError(f"{error}\n{advice}") from None
    finally:
        gdb.events.stop.disconnect(stops.append)
    if stops and isinstance(stops[-1], gdb.SignalEvent):
        raise gdb.GdbError(f"the program was stopped by {stops[-1].stop_signal}")
    return bool(gdb.selected_inferior().pid)


def steps_of(function, lengths):
    # Only now are the program's libraries loaded, and its addresses fixed.
    gdb.execute("start", to_string=True)
    start, places = break_at_statements(function)
    steps, calls, run, starting = [], [], -1, False
    while resume():
        frame = gdb.newest_frame()
        if calls and calls[-1].end.happened:
            calls.pop().finish(gdb.find_pc_line(max(places)).line)
        if calls and calls[-1].thread != gdb.selected_thread().num:
            raise gdb.GdbError(f"two threads are in {function} at once")
        if frame.pc() == start:
            # The parameters are not yet in their places.
            starting = True
        elif frame.pc() in places:
            if starting:
                run, starting = run + (not calls), False
                calls.append(Call(frame, lengths))
            if not all(call.end.is_valid() for call in calls) or calls[-1].frame != frame:
                raise gdb.GdbError(LEFT)
            call, blocks, line = calls[-1], blocks_around(frame.block()), frame.find_sal().line
            call.follow_scopes(blocks)
            memory = call.memory(blocks)
            if not call.step or line != call.step["state"]:
                call.step = {"run": run, "state": line, "call_depth": len(calls) - 1, **memory}
                steps.append(call.step)
    if not steps:
        raise gdb.GdbError(f"the program never called {function}")
    if calls:
        steps[-1]["cut_off"] = True
    return steps


class LogMemory(gdb.Command):
    """log-memory FUNCTION FILE [POINTER[LENGTH]]...: run the program, and log each call."""

    def invoke(self, argument, from_tty):
        words = gdb.string_to_argv(argument)
        lengths = [re.fullmatch(r"(\w+)\[(.+)\]", word) for word in words[2:]]
        if len(words) < 2 or not all(lengths):
            raise gdb.GdbError(self.__doc__)
        gdb.execute("set suppress-cli-notifications on")
        gdb.execute("set breakpoint always-inserted on")
        steps = steps_of(words[0], dict(length.groups() for length in lengths))
        # The depth, and a pointer's place in its array, are logged only if they ever leave 0.
        optional = {key for step in steps for key in step if key == "call_depth" or "." in key}
        idle = {key for key in optional if not any(step.get(key) for step in steps)}
        with open(words[1], "w") as file:
            for step in steps:
                print(json.dumps({x: y for x, y in step.items() if x not in idle}), file=file)


LogMemory("log-memory", gdb.COMMAND_USER)
