"""Runs a function of a loaded file on Unicorn. Nothing of it ever runs on the host.

A run can touch only the file's own memory, its arguments, its stack and its heap. It has no system
calls, and only the imports that are served from Python. Each run starts from the same memory.
"""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import unicorn
from unicorn import x86_const

from algolearn.binaries import addresses
from algolearn.binaries.addresses import ARGUMENT_STRIDE, ARGUMENTS, END, HEAP, PAGE, STACK_END
from algolearn.binaries.elf import EXECUTE, READ, WRITE, Image
from algolearn.binaries.imports import IMPORTS, Import, Memory, library_memory, types_of
from algolearn.binaries.processors import X86_64
from algolearn.binaries.signature import CHARACTER, Arguments, NumberType, Signature
from algolearn.errors import RunError

# The cause of a failure that is the signature's fault, and not the input's.
NO_LENGTH = "no_length"
# The stack pointer as a run starts leaves room for arguments, and has the usual alignment.
_STACK_TOP = STACK_END - 0x200
_CLEARED_STACK = bytes(0x4000)
_CONSTRUCTOR_INSTRUCTIONS = 10_000_000
# An import takes about as long as so many blocks.
_BLOCKS_FOR_AN_IMPORT = 20
# What imports read and write counts against the limit too, as with `strlen` in a loop's test.
_BYTES_FOR_AN_INSTRUCTION = 16
_PERMISSIONS = (
    (READ, unicorn.UC_PROT_READ),
    (WRITE, unicorn.UC_PROT_WRITE),
    (EXECUTE, unicorn.UC_PROT_EXEC),
)


@dataclass(frozen=True)
class Ending:
    """What a run returned, and its arguments afterwards.

    A returned text or block is a list. Any other pointer is a position in an argument, or None.
    """

    result: Any
    arguments: list[Any]


def argument_address(position: int) -> int:
    return ARGUMENTS + position * ARGUMENT_STRIDE


class Emulator:
    # An array then ends where its memory does, so that an access past it fails at once.
    ends_at_a_page = True

    def __init__(self, image: Image, signature: Signature, address: int) -> None:
        self.image, self.signature, self.address = image, signature, address
        processor = self.processor = image.processor
        self.engine: Any = unicorn.Uc(*processor.unicorn)
        self.memory = Memory(self.engine)
        self.stack_pointer = processor.registers[processor.stack_pointer].number
        # Where the current run made a wild access.
        self._wild: int | None = None
        self._instructions = self._served_bytes = 0
        self._mapped = [0] * len(signature.parameters)
        self._writable: list[tuple[int, bytes]] = []
        self._map()
        self._confine()
        self._registers_at_start = self.engine.context_save()
        # Why a constructor of the file could not be run, if one could not.
        self.unconstructed = self._construct()
        # A subclass adds hooks, and what the constructors ran was translated without them.
        self.engine.ctl_flush_tb()

    def _map(self) -> None:
        engine, image = self.engine, self.image
        for address, size, allowed in image.stretches():
            engine.mem_map(address, size, sum(y for x, y in _PERMISSIONS if allowed & x))
            engine.mem_write(address, image.read(address, size))
        stubs = self.processor.return_instruction * len(image.imports)
        engine.mem_map(addresses.STUBS, _in_pages(len(stubs)), unicorn.UC_PROT_EXEC)
        engine.mem_write(addresses.STUBS, stubs)
        for start, end in (
            (addresses.LIBRARY, addresses.LIBRARY + addresses.LIBRARY_SIZE),
            (HEAP, addresses.HEAP_END),
            (addresses.STACK, STACK_END),
        ):
            engine.mem_map(start, end - start, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        engine.mem_write(addresses.LIBRARY, library_memory(self.processor.word))
        for register, value in self.processor.start.items():
            engine.reg_write(register, value)
        engine.reg_write(self.processor.thread_pointer, addresses.THREAD)

    def _confine(self) -> None:
        def on_interrupt(_: Any, number: int, __: Any) -> None:
            if self.processor is X86_64 and number == 0:
                raise RunError("it divides by zero", "division_by_zero")
            if number == (0x80 if self.processor is X86_64 else 2):
                on_system_call()
            raise RunError("it traps, or has an instruction that is not emulated", "instruction")

        def on_system_call(*_: Any) -> None:
            raise RunError("it makes a system call, and an emulated function gets none", "syscall")

        def on_wild_access(_: Any, __: int, address: int, *___: Any) -> bool:
            self._wild = address
            return False

        engine = self.engine
        engine.hook_add(unicorn.UC_HOOK_INTR, on_interrupt)
        engine.hook_add(unicorn.UC_HOOK_MEM_INVALID, on_wild_access)
        last = addresses.STUBS + addresses.STUB_SIZE * len(self.image.imports)
        engine.hook_add(unicorn.UC_HOOK_CODE, self.on_import, None, END + 1, last)
        if self.processor is X86_64:
            for kind in (x86_const.UC_X86_INS_SYSCALL, x86_const.UC_X86_INS_SYSENTER):
                engine.hook_add(unicorn.UC_HOOK_INSN, on_system_call, None, 1, 0, kind)

    def wild_access(self, address: int) -> RunError:
        if (name := self.import_at(address)) is not None:
            return RunError(f"it reads {name}, which another library would hold", "import")
        if addresses.STACK - 16 * PAGE <= address < addresses.STACK:
            return RunError("its stack overflows", "memory_limit")
        for k, x in enumerate(self.signature.parameters):
            if x.is_single and 0 <= address - argument_address(k) < 2 * PAGE:
                return RunError(
                    f"it goes past the one number that `{x.name}` points to; if that is an array, "
                    f"give its length in the signature, as in `{x.name}[n]`",
                    NO_LENGTH,
                )
        return RunError(
            f"it makes a wild access, at {address:#x}; do the signature and the inputs suit it?",
            "wild_access",
        )

    def _construct(self) -> str:
        """Runs the file's constructors, and keeps the memory that they leave."""
        failure = ""
        for constructor in self.image.constructors:
            try:
                self.call(constructor, [], [], _CONSTRUCTOR_INSTRUCTIONS)
            except RunError as error:
                failure = str(error)
        self._heap_start = self.memory.top
        spans = [(x, size) for x, size, allowed in self.image.stretches() if allowed & WRITE]
        spans += [(addresses.THREAD - PAGE, 2 * PAGE), (HEAP, self._heap_start - HEAP)]
        self._writable = [(x, bytes(self.engine.mem_read(x, size))) for x, size in spans if size]
        for address, data in self._writable:
            if address in self.image:
                at = address - self.image.start
                self.image.memory[at : at + len(data)] = data
        return failure

    def import_at(self, address: int) -> str | None:
        number = (address - addresses.STUBS) // addresses.STUB_SIZE
        return self.image.imports[number] if 0 < number < len(self.image.imports) else None

    def on_import(self, _: Any, address: int, *__: Any) -> None:
        served = self.served(address)
        word = self.processor.word
        types = types_of(served.parameters, word)
        arguments = map(self.value_in, self.processor.passing(types), types)
        self.memory.accesses.clear()
        results = served.serve(self.memory, *arguments)
        self._served_bytes += sum(x.size for x in self.memory.accesses)
        if self._served_bytes > _BYTES_FOR_AN_INSTRUCTION * self._instructions:
            raise self._endless()
        kinds = types_of(served.results, word)
        results = results if len(kinds) > 1 else [results]
        for places, kind, value in zip(self.processor.passing(kinds), kinds, results, strict=False):
            self._put(self.processor.returning(kind) if len(kinds) == 1 else places, kind, value)

    def served(self, address: int) -> Import:
        if (name := self.import_at(address)) not in IMPORTS:
            raise RunError(f"it calls {name}, which is not among the served imports", "import")
        return IMPORTS[name]

    def value_in(self, registers: Sequence[Any], kind: NumberType) -> Any:
        """The lower half comes first."""
        numbers = (self.processor.registers[x].number for x in registers)
        return kind.from_bits(sum(self.engine.reg_read(x) << 32 * k for k, x in enumerate(numbers)))

    def _put(self, places: Sequence[str | int], kind: NumberType, value: Any) -> None:
        # Callers widen a small integer to 32 bits, and leave the rest of the register zero.
        size = max(kind.size, 4)
        bits = int.from_bytes(kind.packed([value]), "little") if kind.real else value % 256**size
        for k, place in enumerate(places):
            if isinstance(place, int):
                at = self.engine.reg_read(self.stack_pointer) + place
                self.engine.mem_write(at, bits.to_bytes(size, "little"))
            else:
                part = bits >> 32 * k & 0xFFFFFFFF if len(places) > 1 else bits
                self.engine.reg_write(self.processor.registers[place].number, part)

    def call(
        self, address: int, types: Sequence[NumberType], values: Sequence[Any], instructions: int
    ) -> None:
        engine, processor = self.engine, self.processor
        self._wild, self._instructions, self._served_bytes = None, instructions, 0
        engine.context_restore(self._registers_at_start)
        engine.reg_write(self.stack_pointer, _STACK_TOP - processor.first_stack_argument)
        if processor.link:
            engine.reg_write(processor.registers[processor.link].number, END)
        else:
            engine.mem_write(_STACK_TOP - processor.word, END.to_bytes(processor.word, "little"))
        for places, kind, value in zip(processor.passing(types), types, values, strict=True):
            self._put(places, kind, value)
        try:
            with _interruptible(engine):
                engine.emu_start(address, END, count=instructions)
        except unicorn.UcError as error:
            if self._wild is not None:
                raise self.wild_access(self._wild) from None
            if error.errno == unicorn.UC_ERR_INSN_INVALID:
                raise RunError(
                    "it has an instruction that is not emulated", "instruction"
                ) from None
            raise RunError(
                "it makes a wild access; do the signature and the inputs suit it?", "wild_access"
            ) from None
        if engine.reg_read(processor.program_counter) != END:
            raise self._endless()

    def _endless(self) -> RunError:
        return RunError(f"it does not end within {self._instructions:,} instructions", "step_limit")

    @cached_property
    def types(self) -> list[NumberType]:
        """Of the arguments as they are passed."""
        pointer = NumberType(self.processor.word, signed=False)
        return [pointer if x.is_pointer else x.type for x in self.signature.parameters]

    def run(self, arguments: Arguments, instructions: int, afresh: bool = True) -> Ending:
        """If not `afresh`, the file's variables are as the last run left them."""
        engine, parameters = self.engine, self.signature.parameters
        if afresh:
            engine.mem_write(HEAP, bytes(self.memory.top - HEAP))
            engine.mem_write(STACK_END - len(_CLEARED_STACK), _CLEARED_STACK)
            for address, data in self._writable:
                engine.mem_write(address, data)
            self.memory = Memory(engine, top=self._heap_start)
        values = [
            self._place(k, x.type.packed(value)) if x.is_pointer else value
            for k, (x, value) in enumerate(zip(parameters, arguments, strict=True))
        ]
        self.call(self.address, self.types, values, instructions)
        after = [
            self._items(x.type, at, len(value) * x.type.size) if x.is_pointer else value
            for x, at, value in zip(parameters, values, arguments, strict=True)
        ]
        return Ending(self._result(arguments, values), after)

    def _place(self, position: int, data: bytes) -> int:
        address, size = argument_address(position), _in_pages(len(data) or 1)
        if size != self._mapped[position]:
            if self._mapped[position]:
                self.engine.mem_unmap(address, self._mapped[position])
            self.engine.mem_map(address, size, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
            self._mapped[position] = size
        if self.ends_at_a_page:
            address += size - len(data)
        self.engine.mem_write(address, data if self.ends_at_a_page else data.ljust(size, b"\0"))
        return address

    def _items(self, kind: NumberType, address: int, size: int) -> list[Any]:
        items = kind.unpacked(self.engine.mem_read(address, size)) if size else []
        return list(map(bool, items)) if kind.is_bool else items

    def _result(self, arguments: Arguments, passed: Sequence[Any]) -> Any:
        if (result := self.signature.result) is None:
            return None
        kind = NumberType(self.processor.word, signed=False) if result.is_pointer else result.type
        value = self.value_in(self.processor.returning(kind), kind)
        if not result.is_pointer:
            return value
        if not value:
            return None
        if value in self.memory.blocks:
            return self._items(result.type, value, self.memory.blocks[value])
        position = (value - ARGUMENTS) // ARGUMENT_STRIDE
        if 0 <= position < len(arguments) and self.signature.parameters[position].is_pointer:
            own, offset = self.signature.parameters[position].type, value - passed[position]
            rest = len(arguments[position]) * own.size - offset
            return (
                self._items(CHARACTER, value, max(rest, 0))
                if result.is_text
                else offset // own.size
            )
        if result.is_text and (value in self.image or HEAP <= value < self.memory.top):
            return [*self.memory.text(value), 0]
        raise RunError(
            "it returns a pointer that is neither into an argument, nor to a block or a text",
            "wild_access",
        )


class JumpWatcher(Emulator):
    """`jumps` has the last run's: from the end of a block to the start of the next.

    `blocks` counts them all, and so tells the work that the run was.
    """

    # It must take the same jumps as a trace does.
    ends_at_a_page = False

    def __init__(self, image: Image, signature: Signature, address: int) -> None:
        super().__init__(image, signature, address)
        self.engine.hook_add(unicorn.UC_HOOK_BLOCK, self._on_block)

    def run(self, arguments: Arguments, instructions: int, afresh: bool = True) -> Ending:
        self.jumps: set[tuple[int, int]] = set()
        self.blocks = self._block_end = 0
        ending = super().run(arguments, instructions, afresh)
        self.jumps.add((self._block_end, END))
        return ending

    def on_import(self, engine: Any, address: int, *_: Any) -> None:
        super().on_import(engine, address)
        self.blocks += _BLOCKS_FOR_AN_IMPORT

    def _on_block(self, _: Any, address: int, size: int, __: Any) -> None:
        self.jumps.add((self._block_end, address))
        self._block_end = address + size
        self.blocks += 1


@contextmanager
def _interruptible(engine: Any) -> Iterator[None]:
    """Ctrl-C would be lost within a hook, so it stops the engine, and takes effect after that."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    pressed = []

    def stop(*_: Any) -> None:
        pressed.append(True)
        engine.emu_stop()

    handler = signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if pressed:
            signal.raise_signal(signal.SIGINT)


def _in_pages(size: int) -> int:
    return -(-size // PAGE) * PAGE
