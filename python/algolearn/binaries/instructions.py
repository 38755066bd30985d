"""What is read of an instruction: the places that it uses, what it compares, and where it may jump.

What it computes is never read, so arithmetic costs the same however it is disguised. Capstone gives
the registers, and its known slips are mended here.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from itertools import product
from typing import Any

import capstone
from capstone import arm_const

from algolearn.binaries.elf import Image
from algolearn.binaries.processors import AARCH64, ARM, FLAGS, X86_64, Register
from algolearn.errors import RunError

_LONGEST = 16
_REGISTER, _IMMEDIATE, _MEMORY = 1, 2, 3
_ONLY_COMPARES = re.compile(r"(f?c?cm[pn]e?|vcmpe?|tst|teq|test|u?comis[sd]|bt)$")
_READS_ITS_TARGET = re.compile(r"cmov|[su]mlal|umaal")
# Capstone says that these read their target, as an insertion of bits does.
_FILLS_ITS_TARGET = re.compile(r"([su]bf(iz|x)|ls[lr]|asr|[su]xt[bhw])$")
_ON_EQUALITY = re.compile(r"(j|set|cmov)n?e$|[ct]bn?z$|clz$")
# The instructions that compute with one real. A move may as well hold an integer.
_ON_REALS = re.compile(
    r"(?!mov|v?cvtt?s[sd]2si|p)\w+s[sd]$|f(?!mov|cvt[a-z])|[su]cvtf|v(?!mov|cvt)\w+\.f|vcvt\w*\.f"
)
_FUSED = {"fmadd": (1, 1), "fmsub": (-1, 1), "fnmadd": (-1, -1), "fnmsub": (1, -1)}
_ON_VECTORS = re.compile(r"p(add|sub|mul|cmp|m[ai][xn]|xor)|v\w+\.[isu](8|16|32)$")
_ARRANGEMENT = re.compile(r"\.(16b|8h|4s|2d), v")
# Arm's conditions come in pairs, of which the second holds where the first does not.
_CONDITIONS: dict[str, Callable[[int, int, int, int], Any]] = {
    "EQ NE": lambda n, z, c, v: z,
    "HS LO": lambda n, z, c, v: c,
    "MI PL": lambda n, z, c, v: n,
    "VS VC": lambda n, z, c, v: v,
    "HI LS": lambda n, z, c, v: c and not z,
    "GE LT": lambda n, z, c, v: n == v,
    "GT LE": lambda n, z, c, v: n == v and not z,
}
# For each, whether it holds under each value of the flags N, Z, C and V.
_HOLDS = {
    getattr(arm_const, f"ARM_CC_{name}"): [
        bool(test(*flags)) == wanted for flags in product((0, 1), repeat=4)
    ]
    for names, test in _CONDITIONS.items()
    for name, wanted in zip(names.split(), (True, False), strict=True)
}


class Role(Enum):
    PLAIN = "plain"
    JUMP = "jump"
    CALL = "call"
    # The tracer makes these up: a function gets its arguments, a caller gets a result, and a
    # function that is not followed does its work.
    ENTRY = "entry"
    RESULT = "result"
    IMPORT = "import"


@dataclass(frozen=True)
class Comparison:
    """An operand is a register, a constant, or None for what the instruction loads."""

    left: Register | int | None
    right: Register | int | None
    size: int
    is_real: bool = False
    # Whether it compares the bits that the two share with 0.
    is_masked: bool = False


@dataclass(frozen=True, eq=False)
class Instruction:
    address: int
    size: int = 0
    role: Role = Role.PLAIN
    reads: tuple[Register, ...] = ()
    writes: tuple[Register, ...] = ()
    # The places that it reads for an address, the base first.
    addressing: tuple[str, ...] = ()
    reads_flags: bool = False
    # One that sets the flags and has no `comparison` compares its result with 0.
    sets_flags: bool = False
    comparison: Comparison | None = None
    # Whether it acts on its own comparison, with no flags between.
    tests_itself: bool = False
    # Whether it has two ways, and whether that depends only on two things being equal.
    is_branch: bool = False
    on_equality: bool = False
    # On 32-bit Arm, for each value of the flags, whether it acts at all.
    acts: list[bool] | None = None
    # The bytes in the real that it makes, and in those that it reads.
    makes_real: int = 0
    takes_reals: int = 0
    # Whether it works on several items at once.
    is_vector: bool = False
    repeats: bool = False
    divisor: Register | None = None
    # Whether it sets the stack pointer from a register, as for an array of variable length.
    moves_stack: bool = False
    # If it adds to a product of doubles and rounds only once: the two signs, and the three places.
    fused: tuple[tuple[int, int], list[str]] | None = None
    # The name of the import that it stands for.
    served: str = ""


class Decoder(dict[int, Instruction]):
    """Gives the instruction at an address, which is odd for Thumb code."""

    def __init__(self, image: Image) -> None:
        self._image, self._processor = image, image.processor
        self._engines = [capstone.Cs(*image.processor.capstone)]
        if image.processor is ARM:
            self._engines.append(capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB))
        for engine in self._engines:
            engine.detail = True

    def __missing__(self, key: int) -> Instruction:
        thumb = key & 1 if self._processor is ARM else 0
        address, engine = key - thumb, self._engines[thumb]
        code = self._image.read(address, 2 * _LONGEST)
        decoded = list(engine.disasm(code, address, 1))
        if not decoded:
            raise RunError(
                f"the instruction at {self._image.shown(address)} is unknown", "instruction"
            )
        # Thumb's `it` gives the next few instructions their conditions.
        if thumb and re.fullmatch("it[te]*", decoded[0].mnemonic):
            decoded = list(engine.disasm(code, address, len(decoded[0].mnemonic)))[1:]
            self[key] = Instruction(address, 2)
        self.update({x.address + thumb: self._read(x) for x in decoded})
        return self[key]

    def _named(self, raw: Any, numbers: Any) -> list[Register]:
        registers = self._processor.registers
        return [registers[name] for x in numbers if x and (name := raw.reg_name(x)) in registers]

    def _registers(
        self, raw: Any, operands: list[Register]
    ) -> tuple[list[Register], list[Register], list[Register]]:
        """Those that it reads, those that it writes, and those that it reads for an address."""
        name = raw.insn_name()
        reads, writes = (self._named(raw, x) for x in raw.regs_access())
        cells = [x.mem for x in raw.operands if x.type == _MEMORY]
        addressing = self._named(raw, (y for x in cells for y in (x.base, x.index)))
        if self._processor is ARM:
            if not cells and re.match("v?(ldm|stm)", name):
                addressing = operands[:1]
            if name.startswith("vldm"):
                writes += operands[1:]
            if raw.writeback or "], " in raw.op_str:
                writes += addressing[:1]
            shifts = (x.shift for x in raw.operands if x.shift.type >= arm_const.ARM_SFT_ASR_REG)
            reads += self._named(raw, (x.value for x in shifts))
        if _ONLY_COMPARES.match(name) or name == "vpush":
            writes = []
        reads += [x for x in operands if x not in writes or _READS_ITS_TARGET.match(name)]
        if self._processor is AARCH64 and _FILLS_ITS_TARGET.match(name):
            reads = operands[1:]
        if name in ("cdq", "cqo"):
            writes = writes[1:]
        return [*reads, *addressing], writes, addressing

    def _read(self, raw: Any) -> Instruction:
        processor, name = self._processor, raw.insn_name()
        if name in ("nop", "vmrs"):
            return Instruction(raw.address, raw.size)
        operands = self._named(raw, (x.reg for x in raw.operands if x.type == _REGISTER))
        reads, writes, addressing = self._registers(raw, operands)
        only_compares = bool(_ONLY_COMPARES.match(name))
        sets_flags, acts = any(x.place == FLAGS for x in writes), None
        if processor is ARM:
            sets_flags = raw.update_flags and raw.mnemonic.startswith(name + "s")
            acts = _HOLDS.get(raw.cc)
        role, comparison = _role(raw), self._comparison(raw, name, only_compares)
        tests_itself = (role is Role.JUMP or name == "clz") and comparison is not None
        repeats = raw.mnemonic.startswith("rep")
        reads_flags = any(x.place == FLAGS for x in reads) and not tests_itself and not repeats
        is_branch = role is Role.JUMP and (tests_itself or reads_flags or acts is not None)
        makes_real, takes_reals = self._reals(raw, operands)
        equalities = () if processor is X86_64 else (arm_const.ARM_CC_EQ, arm_const.ARM_CC_NE)
        on_vectors = _ON_VECTORS.match(raw.mnemonic) and len(set(operands)) > 1
        places = [x.place for x in operands]
        return Instruction(
            raw.address,
            raw.size,
            role,
            reads=tuple(dict.fromkeys(x for x in reads if x.place != FLAGS)),
            writes=tuple({x.place: x for x in writes if x.place != FLAGS}.values()),
            addressing=tuple(x.place for x in addressing),
            reads_flags=reads_flags or (is_branch and not tests_itself),
            sets_flags=only_compares or sets_flags,
            comparison=comparison,
            tests_itself=tests_itself,
            is_branch=is_branch,
            on_equality=bool(_ON_EQUALITY.match(name)) or getattr(raw, "cc", None) in equalities,
            acts=None if name == "b" else acts,
            makes_real=makes_real,
            takes_reals=takes_reals,
            is_vector=bool(on_vectors or (_ARRANGEMENT.search(raw.op_str) and name != "mov")),
            repeats=repeats,
            divisor=operands[-1] if name in ("sdiv", "udiv") else None,
            moves_stack=name in ("sub", "mov")
            and places[:1] == [processor.stack_pointer]
            and len(set(places)) > 1,
            fused=(_FUSED[name], places[1:]) if name in _FUSED and makes_real == 8 else None,
        )

    def _reals(self, raw: Any, operands: list[Register]) -> tuple[int, int]:
        if not _ON_REALS.match(raw.mnemonic) or not any(x.is_vector for x in operands):
            return 0, 0
        converts = "cvt" in raw.mnemonic
        size = operands[0].size
        if self._processor is X86_64:
            size = 8 if raw.mnemonic.endswith("d") else 4
        return (size, 0 if converts else size) if size in (4, 8) else (0, 0)

    def _comparison(self, raw: Any, name: str, only_compares: bool) -> Comparison | None:
        operands = [self._operand(raw, x) for x in raw.operands]
        size = getattr(raw.operands[0], "size", 0) if operands else 0
        if operands and isinstance(operands[0], Register):
            size = operands[0].size
        # Code for 32-bit Arm may test for equality by counting the leading zeros of a difference.
        if name == "clz":
            return Comparison(operands[1], 0, size)
        if name in ("cbz", "cbnz"):
            return Comparison(operands[0], 0, size)
        if name in ("tbz", "tbnz"):
            return Comparison(operands[0], 1 << raw.operands[1].imm, size, is_masked=True)
        if name in ("sub", "subs") and len(operands) > 1:
            return Comparison(operands[-2], operands[-1], size)
        if not only_compares:
            return None
        left, right, *_ = *operands, 0
        if name.endswith("cmn") and isinstance(right, int) and not isinstance(right, Register):
            right = -right
        registers = [x for x in operands if isinstance(x, Register)]
        if real := self._reals(raw, registers)[1]:
            return Comparison(left, right, real, is_real=True)
        return Comparison(left, right, size, is_masked=name in ("test", "tst"))

    def _operand(self, raw: Any, operand: Any) -> Register | int | None:
        if operand.type == _REGISTER:
            return next(iter(self._named(raw, [operand.reg])), 0)
        if operand.type == _IMMEDIATE:
            return int(operand.imm << (operand.shift.value if hasattr(operand, "shift") else 0))
        return None if operand.type == _MEMORY else 0


def _role(raw: Any) -> Role:
    if capstone.CS_GRP_CALL in raw.groups:
        return Role.CALL
    jumps = {capstone.CS_GRP_JUMP, capstone.CS_GRP_RET} & set(raw.groups)
    return Role.JUMP if jumps or "pc" in map(raw.reg_name, raw.regs_access()[1]) else Role.PLAIN
