"""Follows a run instruction by instruction, and keeps the values that each one wrote and loaded.

A call starts a frame. The stubs that pass a call on are left out, and a function that is served
from Python, or that only stands for a division, is one instruction of its caller.
"""

from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple

import unicorn

from algolearn.binaries import addresses
from algolearn.binaries.elf import Image
from algolearn.binaries.emulator import Emulator, Ending, argument_address
from algolearn.binaries.imports import CLASS_TABLE, Access, Import, types_of
from algolearn.binaries.instructions import Decoder, Instruction, Role
from algolearn.binaries.processors import ARM, FLAGS, Register
from algolearn.binaries.signature import Arguments, NumberType, Signature
from algolearn.errors import RunError

_BITS = 2**64 - 1
_THUMB, _IT_STATE = 5, 0x0600FC00
_DOUBLE = NumberType(8, real=True)
# The reals among a helper's arguments, and the bytes of them on the stack, that are looked at.
_REAL_ARGUMENTS = 4
STACK_ARGUMENTS = 128
_DIVISIONS = ((1_000_003, 97), (77, 5), (5, 9), (4096, 16))


class Frame(NamedTuple):
    function: int
    # A position among the run's frames, or -1.
    caller: int
    stack_pointer: int
    stack_arguments: bytes
    returns_to: int


class Event(NamedTuple):
    """`values` has one for each register that is written, and then the two that are compared."""

    instruction: Instruction
    frame: int
    values: list[int]
    accesses: list[Access]


class Test(NamedTuple):
    """An instruction depends on how two numbers compared, which `comparing` did."""

    instruction: Instruction
    comparing: Instruction
    left: Any
    right: Any


class StackBlock(NamedTuple):
    """What an event took from the stack."""

    start: int
    size: int
    moment: int


@dataclass(eq=False)
class Trace:
    arguments: Arguments
    ending: Ending = field(init=False)
    events: list[Event] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)
    tests: list[Test] = field(default_factory=list)
    # For each block on the heap: its size, and the event that made it.
    blocks: dict[int, tuple[int, int]] = field(default_factory=dict)
    stack_blocks: list[StackBlock] = field(default_factory=list)
    # The addresses of a text of the file's own that it returned.
    returned_text: range = range(0)

    @cached_property
    def code(self) -> set[Instruction]:
        return {x.instruction for x in self.events}


class Tracer(Emulator):
    # Code that tests an address for its alignment then only tests a position.
    ends_at_a_page = False

    def __init__(self, image: Image, signature: Signature, address: int, plain: Emulator) -> None:
        """`plain` runs the same file, and tries what its helpers do."""
        self._trace: Trace | None = None
        super().__init__(image, signature, address)
        processor = self.processor
        self._plain, self._decoder = plain, Decoder(image)
        self._flags = next(x for x in processor.registers.values() if x.place == FLAGS).number
        self._made_up = cache(self._make_up)
        self._divides = cache(self._stands_for_a_division)
        reals = [x for names in processor.real_arguments.values() for x in names[:_REAL_ARGUMENTS]]
        own = [x for places in processor.passing(self.types) for x in places if isinstance(x, str)]
        self._arguments = self._registers([*processor.integer_arguments, *reals, *own])
        reals = [names[0] for names in processor.real_arguments.values()]
        self._results = self._registers([*processor.integer_results, *reals])
        self.engine.hook_add(unicorn.UC_HOOK_CODE, self._on_instruction, None, 0, addresses.STUBS)
        self.engine.hook_add(unicorn.UC_HOOK_MEM_READ, self._on_access, False)
        self.engine.hook_add(unicorn.UC_HOOK_MEM_WRITE, self._on_access, True)

    def trace(self, arguments: Arguments, instructions: int) -> Trace:
        trace = self._trace = Trace(arguments)
        # The instruction that is under way, and its accesses.
        self._acting: Instruction | None = None
        self._accesses: list[Access] = []
        self._call: Instruction | None = Instruction(addresses.END)
        self._frame, self._resumes_at, self._stack_top, self._unplaced = -1, 0, 0, False
        self._known: dict[str, int] = {}
        self._compared: tuple[Instruction, Any, Any] = self._call, 0, 0
        self._last = self._call
        try:
            trace.ending = self.run(arguments, instructions)
            self._finish()
        finally:
            self._trace = None
        self._check_bounds(trace)
        if (result := self.signature.result) and result.is_text and trace.ending.result:
            pointer = NumberType(self.processor.word, signed=False)
            if (start := self.value_in(self.processor.returning(pointer), pointer)) in self.image:
                trace.returned_text = range(start, start + len(trace.ending.result))
        return trace

    def _registers(self, names: Any) -> tuple[Register, ...]:
        registers = (self.processor.registers[x] for x in names)
        return tuple({x.place: x for x in registers}.values())

    def _make_up(self, role: Role, address: int, served: Import | None = None) -> Instruction:
        if served is None:
            written = self._arguments if role is Role.ENTRY else self._results
            return Instruction(address, role=role, writes=written)
        processor = self.processor
        taken, given = (types_of(x, processor.word) for x in (served.parameters, served.results))
        results = [processor.returning(given[0])] if len(given) == 1 else processor.passing(given)

        def sized(places: Any, kinds: list[NumberType]) -> tuple[Register, ...]:
            pairs = zip(map(self._registers, places), kinds, strict=True)
            return tuple(
                x._replace(size=min(x.size, kind.size)) for own, kind in pairs for x in own
            )

        real = given[0].size if given and given[0].real else 0
        reads, writes = sized(processor.passing(taken), taken), sized(results, given)
        return Instruction(
            address, 0, role, reads, writes, makes_real=real, takes_reals=real, served=served.name
        )

    def _stands_for_a_division(self, address: int) -> Import | None:
        """32-bit Arm may lack the instruction, so its compilers link in a function with no name."""
        if self.processor is not ARM or address == self.address:
            return None
        for letters in ("uu", "QQ"):
            types = types_of(letters, 4)
            try:
                for x, y in _DIVISIONS:
                    self._plain.call(address, types, (x, y), 2_000)
                    if self._plain.value_in(self.processor.returning(types[0]), types[0]) != x // y:
                        break
                else:
                    return Import(letters, letters, divmod)
            except RunError:
                break
        return None

    def _on_access(
        self, _: Any, __: int, address: int, size: int, value: int, writes: bool
    ) -> None:
        if self.processor is ARM and (flags := self.engine.reg_read(self._flags)) & _IT_STATE:
            # Unicorn sets these for this hook, and would leave a later instruction conditional.
            self.engine.reg_write(self._flags, flags & ~_IT_STATE)
        if self._acting and self._acting.role is not Role.IMPORT:
            if not writes:
                value = int.from_bytes(self.engine.mem_read(address, size), "little")
            self._accesses.append(Access(address, size, value & (1 << 8 * size) - 1, writes))

    def on_import(self, engine: Any, address: int, *_: Any) -> None:
        if (trace := self._trace) is None or self._resumes_at:
            return super().on_import(engine, address)
        self._finish()
        self._stand_in(self.served(address))
        super().on_import(engine, address)
        self._accesses = list(self.memory.accesses)
        if len(self.memory.blocks) > len(trace.blocks):
            block, size = next(reversed(self.memory.blocks.items()))
            trace.blocks[block] = size, len(trace.events)

    def _stand_in(self, served: Import) -> None:
        """One instruction takes the place of the call, or follows the jump that stands for one."""
        assert self._trace
        if self._call and self._trace.events:
            self._trace.events.pop()
        if self._frame < 0:
            raise RunError("it only passes the call on to another library", "import")
        self._call, self._acting = None, self._made_up(Role.IMPORT, self._last.address, served)

    def _on_instruction(self, engine: Any, address: int, *_: Any) -> None:
        if self._resumes_at:
            if address != self._resumes_at:
                return
            self._resumes_at = 0
        acting = self._acting
        if acting and acting.repeats and acting.address == address:
            return
        self._finish()
        key, flags = address, 0
        if self.processor is ARM:
            flags = engine.reg_read(self._flags)
            key |= flags >> _THUMB & 1
        if not acting or acting.role is not Role.PLAIN:
            if any(address in x for x in self.image.linkage):
                return
            self._change_frames(key)
            if self._resumes_at:
                return
        instruction = self._decoder[key]
        if instruction.acts:
            self._note_test(instruction)
            if not instruction.acts[flags >> 28]:
                return
        if instruction.divisor and not engine.reg_read(instruction.divisor.number):
            raise RunError("it divides by zero", "division_by_zero")
        if instruction.moves_stack:
            self._stack_top = engine.reg_read(self.stack_pointer)
        self._acting = self._last = instruction

    def _change_frames(self, key: int) -> None:
        trace, engine = self._trace, self.engine
        assert trace
        if self._call:
            returns_to = self._call.address + self._call.size
            if self._frame >= 0 and (served := self._divides(key)):
                types = types_of(served.parameters, self.processor.word)
                if not self.value_in(self.processor.passing(types)[1], types[1]):
                    raise RunError("it divides by zero", "division_by_zero")
                self._stand_in(served)
                self._resumes_at = returns_to
                return
            top = engine.reg_read(self.stack_pointer)
            passed = bytes(engine.mem_read(top, STACK_ARGUMENTS))
            trace.frames.append(Frame(key, self._frame, top, passed, returns_to))
            self._frame, self._call = len(trace.frames) - 1, None
            self._acting = self._made_up(Role.ENTRY, key)
            self._finish()
            return
        frame = trace.frames[self._frame]
        top = frame.stack_pointer + self.processor.first_stack_argument
        address = key & ~1 if self.processor is ARM else key
        if address == frame.returns_to and engine.reg_read(self.stack_pointer) == top:
            self._frame, self._acting = frame.caller, self._made_up(Role.RESULT, address)
            self._finish()

    def _finish(self) -> None:
        """Notes what the instruction under way has done."""
        if (instruction := self._acting) is None:
            return
        assert self._trace
        read, known, accesses = self.engine.reg_read, self._known, self._accesses
        if instruction.fused:
            self._round_twice(instruction.writes[0], *instruction.fused)
        values = [read(x.number) & _BITS for x in instruction.writes]
        if instruction.reads_flags and not instruction.acts:
            self._note_test(instruction)
        if instruction.sets_flags or instruction.tests_itself:
            bits, (left, right) = self._operands(instruction, values)
            values += bits
            if instruction.sets_flags:
                self._compared = instruction, left, right
            else:
                self._trace.tests.append(Test(instruction, instruction, left, right))
        if instruction.moves_stack or self._unplaced:
            self._note_stack_block(instruction, values)
        for register, value in zip(instruction.writes, values, strict=False):
            known[register.place] = value
        # What is tested of a character's classes is a test of the character, which reads better.
        if instruction.writes and accesses and accesses[0].address in CLASS_TABLE:
            values[0] = CLASS_TABLE.index(accesses[0].address)
        self._trace.events.append(Event(instruction, self._frame, values, accesses))
        self._acting, self._accesses = None, []
        if instruction.role is Role.CALL:
            self._call = instruction

    def _round_twice(self, target: Register, signs: tuple[int, int], places: list[str]) -> None:
        """A fused `a * b + c` gives what Python's does, so that a term can fit it exactly."""
        a, b, c = (_DOUBLE.from_bits(self._known.get(x, 0)) for x in places)
        bits = _DOUBLE.packed([signs[0] * a * b + signs[1] * c])
        self.engine.reg_write(target.number, int.from_bytes(bits, "little"))

    def _note_stack_block(self, instruction: Instruction, values: list[int]) -> None:
        """It starts at the next address that is made from the stack pointer."""
        assert self._trace
        blocks = self._trace.stack_blocks
        if instruction.moves_stack:
            self._unplaced = values[0] < self._stack_top
            if self._unplaced:
                size = self._stack_top - values[0]
                blocks.append(StackBlock(values[0], size, len(self._trace.events)))
        elif any(x.number == self.stack_pointer for x in instruction.reads):
            self._unplaced = False
            if (
                values
                and not self._accesses
                and 0 < values[0] - blocks[-1].start <= STACK_ARGUMENTS
            ):
                blocks[-1] = blocks[-1]._replace(start=values[0])

    def _note_test(self, instruction: Instruction) -> None:
        assert self._trace
        self._trace.tests.append(Test(instruction, *self._compared))

    def _operands(self, instruction: Instruction, values: list[int]) -> tuple[list[int], Any]:
        """The two things that it compares: as bits, and as numbers."""
        comparison, accesses = instruction.comparison, self._accesses
        if comparison is None:
            size = instruction.writes[0].size if values else accesses[-1].size if accesses else 4
            bits = [values[0] if values else accesses[-1].value if accesses else 0, 0]
        else:
            size = comparison.size
            bits = [
                self._known.get(x.place, 0)
                if isinstance(x, Register)
                else (accesses[0].value if accesses else 0)
                if x is None
                else x & _BITS
                for x in (comparison.left, comparison.right)
            ]
            if comparison.is_real:
                return bits, tuple(map(NumberType(size, real=True).from_bits, bits))
            if comparison.is_masked:
                bits = [bits[0] & bits[1], 0]
        half = 1 << 8 * min(size, 8) - 1
        return bits, ((bits[0] + half) % (2 * half) - half, (bits[1] + half) % (2 * half) - half)

    def _check_bounds(self, trace: Trace) -> None:
        """A read that starts within an array may go past its end, as one of a whole word does."""
        pairs = enumerate(zip(self.signature.parameters, trace.arguments, strict=True))
        sizes = {argument_address(k): len(y) * x.type.size for k, (x, y) in pairs if x.is_pointer}
        sizes |= {address: size for address, (size, _) in trace.blocks.items()}
        starts = sorted(sizes)
        for event in trace.events:
            for address, size, _, is_write in event.accesses:
                in_use = addresses.ARGUMENTS <= address < addresses.HEAP_END
                if in_use and not addresses.HEAP <= address < self._heap_start:
                    start = starts[bisect_right(starts, address) - 1] if starts else 0
                    if not 0 <= address - start <= sizes.get(start, 0) - (size if is_write else 1):
                        raise self.wild_access(address)
