"""The processors: a table of registers and conventions for each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import capstone
import unicorn
from unicorn import arm64_const as a64
from unicorn import arm_const as a32
from unicorn import x86_const as x86

from algolearn.binaries.signature import NumberType

FLAGS = "flags"


class Register(NamedTuple):
    """A name for `size` bytes of a place. Unicorn has the whole place under `number`."""

    place: str
    size: int
    number: int
    is_vector: bool = False


@dataclass(frozen=True)
class Processor:
    name: str
    # The bytes in a pointer, and in a `long`.
    word: int
    signed_char: bool
    unicorn: tuple[int, int]
    capstone: tuple[int, int]
    registers: Mapping[str, Register]
    program_counter: int
    stack_pointer: str
    thread_pointer: int
    # Where a call leaves the address to return to, if not on the stack.
    link: str | None
    integer_arguments: Sequence[str]
    # By the bytes in the real. The first holds a result too.
    real_arguments: Mapping[int, Sequence[str]]
    integer_results: Sequence[str]
    return_instruction: bytes
    # The types of relocation, by what they store.
    relative: int
    absolute: int
    symbolic: Sequence[int]
    # The registers to set before anything runs.
    start: Mapping[int, int] = field(default_factory=dict)

    @property
    def first_stack_argument(self) -> int:
        """Its distance from the stack pointer, as a function starts."""
        return 0 if self.link else self.word

    def passing(self, types: Sequence[NumberType]) -> list[Sequence[str | int]]:
        """For each argument its registers, or its distance from the stack pointer."""
        places: list[Sequence[str | int]] = []
        integers, stack = 0, self.first_stack_argument
        # On 32-bit Arm a double takes the room of two floats.
        free = list(range(len(self.real_arguments[4])))
        for kind in types:
            words = -(-kind.size // self.word)
            names: Sequence[str] = []
            if kind.real:
                first = next((k for k in free if k % words == 0 and k + words - 1 in free), None)
                if first is not None:
                    names = [self.real_arguments[kind.size][first // words]]
                    free = [k for k in free if not first <= k < first + words]
            else:
                integers += -integers % words + words
                names = self.integer_arguments[integers - words : integers]
            if not names:
                stack += -stack % (words * self.word) + words * self.word
            places.append(names or [stack - words * self.word])
        return places

    def returning(self, kind: NumberType) -> Sequence[str]:
        if kind.real:
            return self.real_arguments[kind.size][:1]
        return self.integer_results[: -(-kind.size // self.word)]


def _x86_registers() -> dict[str, Register]:
    names = [(f"r{x}x", f"e{x}x", f"{x}x", f"{x}l") for x in "abcd"]
    names += [(f"r{x}", f"e{x}", x, f"{x}l") for x in ("si", "di", "bp", "sp")]
    names += [(f"r{k}", f"r{k}d", f"r{k}w", f"r{k}b") for k in range(8, 16)]
    table = {
        name: Register(row[0], size, getattr(x86, f"UC_X86_REG_{row[0].upper()}"))
        for row in names
        for name, size in zip(row, (8, 4, 2, 1), strict=True)
    }
    table |= {f"{x}h": table[f"{x}x"] for x in "abcd"}
    for k in range(16):
        table[f"xmm{k}"] = Register(f"xmm{k}", 16, getattr(x86, f"UC_X86_REG_XMM{k}"), True)
    return table | {"rflags": Register(FLAGS, 4, x86.UC_X86_REG_EFLAGS)}


def _aarch64_registers() -> dict[str, Register]:
    table = {"sp": Register("sp", 8, a64.UC_ARM64_REG_SP)}
    for k in range(31):
        number = getattr(a64, f"UC_ARM64_REG_X{k}")
        table |= {f"{x}{k}": Register(f"x{k}", size, number) for x, size in (("x", 8), ("w", 4))}
    for k in range(32):
        number = getattr(a64, f"UC_ARM64_REG_D{k}")
        for letter, size in zip("bhsdqv", (1, 2, 4, 8, 16, 16), strict=True):
            table[f"{letter}{k}"] = Register(f"v{k}", size, number, True)
    flags = Register(FLAGS, 4, a64.UC_ARM64_REG_NZCV)
    return table | {"fp": table["x29"], "lr": table["x30"], "nzcv": flags}


def _arm_registers() -> dict[str, Register]:
    names = [*(f"r{k}" for k in range(13)), "sp", "lr"]
    table = {x: Register(x, 4, getattr(a32, f"UC_ARM_REG_{x.upper()}")) for x in names}
    table |= {x: table[f"r{k}"] for k, x in enumerate(("sb", "sl", "fp", "ip"), 9)}
    for k in range(32):
        table[f"s{k}"] = Register(f"s{k}", 4, getattr(a32, f"UC_ARM_REG_S{k}"), True)
        table[f"d{k}"] = Register(f"d{k}", 8, getattr(a32, f"UC_ARM_REG_D{k}"), True)
    for k in range(16):
        table[f"q{k}"] = table[f"d{2 * k}"]._replace(size=16)
    return table | {"cpsr": Register(FLAGS, 4, a32.UC_ARM_REG_CPSR)}


X86_64 = Processor(
    "x86-64",
    word=8,
    signed_char=True,
    unicorn=(unicorn.UC_ARCH_X86, unicorn.UC_MODE_64),
    capstone=(capstone.CS_ARCH_X86, capstone.CS_MODE_64),
    registers=_x86_registers(),
    program_counter=x86.UC_X86_REG_RIP,
    stack_pointer="rsp",
    thread_pointer=x86.UC_X86_REG_FS_BASE,
    link=None,
    integer_arguments=("rdi", "rsi", "rdx", "rcx", "r8", "r9"),
    real_arguments={size: [f"xmm{k}" for k in range(8)] for size in (4, 8)},
    integer_results=("rax",),
    return_instruction=bytes.fromhex("c3cccccc"),
    relative=8,
    absolute=1,
    symbolic=(6, 7),
)
AARCH64 = Processor(
    "AArch64",
    word=8,
    signed_char=False,
    unicorn=(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM),
    capstone=(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM),
    registers=_aarch64_registers(),
    program_counter=a64.UC_ARM64_REG_PC,
    stack_pointer="sp",
    thread_pointer=a64.UC_ARM64_REG_TPIDR_EL0,
    link="lr",
    integer_arguments=[f"x{k}" for k in range(8)],
    real_arguments={4: [f"s{k}" for k in range(8)], 8: [f"d{k}" for k in range(8)]},
    integer_results=("x0",),
    return_instruction=bytes.fromhex("c0035fd6"),
    relative=1027,
    absolute=257,
    symbolic=(1025, 1026),
    # This turns on the unit for reals.
    start={a64.UC_ARM64_REG_CPACR_EL1: 3 << 20},
)
ARM = Processor(
    "32-bit Arm",
    word=4,
    signed_char=False,
    unicorn=(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_ARM),
    capstone=(capstone.CS_ARCH_ARM, capstone.CS_MODE_ARM),
    registers=_arm_registers(),
    program_counter=a32.UC_ARM_REG_PC,
    stack_pointer="sp",
    thread_pointer=a32.UC_ARM_REG_C13_C0_3,
    link="lr",
    integer_arguments=("r0", "r1", "r2", "r3"),
    real_arguments={4: [f"s{k}" for k in range(16)], 8: [f"d{k}" for k in range(8)]},
    integer_results=("r0", "r1"),
    return_instruction=bytes.fromhex("1eff2fe1"),
    relative=23,
    absolute=2,
    symbolic=(21, 22),
    start={a32.UC_ARM_REG_C1_C0_2: 15 << 20, a32.UC_ARM_REG_FPEXC: 1 << 30},
)
# By an ELF file's machine and class.
PROCESSORS = {("EM_X86_64", 64): X86_64, ("EM_AARCH64", 64): AARCH64, ("EM_ARM", 32): ARM}
