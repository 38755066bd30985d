"""Loads an ELF library or executable: its memory, its functions' names, and what it imports."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

from algolearn.binaries import addresses
from algolearn.binaries.addresses import PAGE
from algolearn.binaries.processors import ARM, PROCESSORS, Processor
from algolearn.errors import AlgolearnError, FileError, InputError, LimitError, advice
from algolearn.limits import MAX_BINARY_BYTES

READ, WRITE, EXECUTE = 4, 2, 1
_SOFT_FLOAT = 0x200
_MOST_IMPORTS = 1 << 16
_MOST_NAMED = 12
# What stands for a function that the dynamic linker would choose by running code.
CHOSEN_AT_LOAD = "a function that is chosen as the program loads"


@dataclass
class Image:
    """`memory` starts at the address `start`. An address in the file is `shift` less."""

    name: str
    processor: Processor
    start: int
    shift: int
    memory: bytearray
    # What each page allows.
    pages: bytearray
    # Whether reals are passed in the registers for integers.
    soft_float: bool
    functions: dict[str, int] = field(default_factory=dict)
    # The name at each stub. The first ends a run.
    imports: list[str] = field(default_factory=lambda: [""])
    # The code that only passes a call on, and the cells that hold addresses.
    linkage: list[range] = field(default_factory=list)
    relocated: set[int] = field(default_factory=set)
    constructors: list[int] = field(default_factory=list)

    def __contains__(self, address: int) -> bool:
        return 0 <= address - self.start < len(self.memory)

    def allows(self, address: int, use: int) -> bool:
        return address in self and bool(self.pages[(address - self.start) // PAGE] & use)

    def read(self, address: int, size: int) -> bytes:
        return bytes(self.memory[address - self.start : address - self.start + size])

    def stretches(self) -> Iterator[tuple[int, int, int]]:
        """The address, size and permissions of each run of like pages."""
        first = 0
        for page, allowed in enumerate([*self.pages[1:], None], 1):
            if allowed != self.pages[first]:
                if self.pages[first]:
                    yield self.start + first * PAGE, (page - first) * PAGE, self.pages[first]
                first = page

    def shown(self, address: int) -> str:
        """As a disassembler shows it."""
        return hex(address - self.shift if address in self else address)

    def address_of(self, function: str | int) -> int:
        """Of a name, or of an address in the file. One of Thumb code is odd."""
        if function in self.functions:
            address = self.functions[str(function)]
        else:
            try:
                address = self.shift + (function if type(function) is int else int(function, 0))  # type: ignore[arg-type]
            except (TypeError, ValueError):
                known = list(self.functions)
                hint = advice(function, known) if known else "it names none, so give an address"
                if len(known) > _MOST_NAMED and hint.startswith("choose"):
                    hint = (
                        f"it names {len(known):,} others, and an address such as 0x1139 serves too"
                    )
                raise InputError(f"{self.name} has no function {function!r}; {hint}") from None
        if not self.allows(address, EXECUTE):
            raise InputError(f"{self.name} has no code at {function!r}")
        return address


def load(path: Path) -> Image:
    try:
        if not path.is_file():
            raise FileError(f"there is no file {path}")
        if path.stat().st_size > MAX_BINARY_BYTES:
            raise LimitError(f"{path} is larger than the limit of {MAX_BINARY_BYTES:,} bytes")
        content = path.read_bytes()
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None
    if not content.startswith(b"\x7fELF"):
        raise FileError(f"{path} is not an ELF library or executable")
    try:
        return _loaded(str(path), ELFFile(io.BytesIO(content)), content)
    except AlgolearnError:
        raise
    except Exception as error:
        # pyelftools meets a damaged file with whatever exception its parsing runs into.
        raise FileError(f"{path} is damaged: {str(error) or type(error).__name__}") from error


def _loaded(name: str, elf: Any, content: bytes) -> Image:
    processor = PROCESSORS.get((elf["e_machine"], elf.elfclass))
    if processor is None or not elf.little_endian:
        order = "little" if elf.little_endian else "big"
        raise FileError(
            f"{name} is for {elf.get_machine_arch()} ({elf.elfclass}-bit, {order}-endian); "
            f"supported are little-endian {', '.join(x.name for x in PROCESSORS.values())}"
        )
    if elf["e_type"] not in ("ET_DYN", "ET_EXEC"):
        raise FileError(f"{name} is not a library or an executable; link it first")
    image = _mapped(name, processor, elf, content)
    for section in elf.iter_sections():
        if section.name in (".plt", ".plt.sec", ".plt.got", ".iplt"):
            first = image.shift + section["sh_addr"]
            image.linkage.append(range(first, first + section["sh_size"]))
        elif section["sh_type"] in ("SHT_SYMTAB", "SHT_DYNSYM"):
            _name_functions(image, section)
    for dynamic in elf.iter_segments("PT_DYNAMIC"):
        if not elf.num_sections():
            _name_functions(image, dynamic)
        _link(image, dynamic)
    return image


def _mapped(name: str, processor: Processor, elf: Any, content: bytes) -> Image:
    segments = [x for x in elf.iter_segments("PT_LOAD") if x["p_memsz"]]
    if not segments:
        raise ValueError("it has nothing to load")
    low = min(x["p_vaddr"] for x in segments) // PAGE * PAGE
    size = -(-max(x["p_vaddr"] + x["p_memsz"] - low for x in segments) // PAGE) * PAGE
    shift = addresses.IMAGE - low if elf["e_type"] == "ET_DYN" else 0
    if size > MAX_BINARY_BYTES:
        raise LimitError(f"{name} needs more memory than the limit of {MAX_BINARY_BYTES:,} bytes")
    if low + shift + size > addresses.STUBS:
        raise LimitError(f"{name} must lie at addresses below {addresses.STUBS:#x}")
    memory, pages = bytearray(size), bytearray(size // PAGE)
    for segment in segments:
        at, count = segment["p_vaddr"] - low, segment["p_filesz"]
        data = content[segment["p_offset"] : segment["p_offset"] + count]
        if len(data) < count or count > segment["p_memsz"]:
            raise ValueError("a segment is cut off")
        memory[at : at + count] = data
        for page in range(at // PAGE, -(-(at + segment["p_memsz"]) // PAGE)):
            pages[page] |= segment["p_flags"] & (READ | WRITE | EXECUTE)
    soft_float = processor is ARM and bool(elf["e_flags"] & _SOFT_FLOAT)
    return Image(name, processor, low + shift, shift, memory, pages, soft_float)


def _name_functions(image: Image, table: Any) -> None:
    for symbol in table.iter_symbols():
        if symbol["st_info"]["type"] == "STT_FUNC" and symbol["st_shndx"] != "SHN_UNDEF":
            image.functions[symbol.name] = image.shift + symbol["st_value"]


def _link(image: Image, dynamic: Any) -> None:
    """Does the dynamic linker's work. Each import gets a stub."""
    processor, word = image.processor, image.processor.word
    stubs: dict[str, int] = {}

    def stub(name: str) -> int:
        if name not in stubs:
            stubs[name] = addresses.STUBS + addresses.STUB_SIZE * len(image.imports)
            image.imports.append(name)
            if len(stubs) > _MOST_IMPORTS:
                raise ValueError("it has too many imports")
        return stubs[name]

    def address_of(symbol: Any) -> int:
        # pyelftools calls an indirect function by the number that it shares.
        if symbol["st_info"]["type"] == "STT_LOOS" or symbol["st_shndx"] == "SHN_UNDEF":
            if symbol.name == "__stack_chk_guard":
                return addresses.STACK_GUARD
            return 0 if symbol["st_info"]["bind"] == "STB_WEAK" else stub(symbol.name)
        return int(image.shift + symbol["st_value"])

    def word_at(address: int) -> int:
        if address not in image or address + word - 1 not in image:
            raise ValueError("a relocation or a constructor lies outside it")
        return int.from_bytes(image.read(address, word), "little")

    for kind, table in dynamic.get_relocation_tables().items():
        for relocation in table.iter_relocations():
            at = image.shift + relocation["r_offset"]
            stored = word_at(at)
            explicit = kind != "RELR" and relocation.is_RELA()
            addend = relocation["r_addend"] if explicit else stored
            how = processor.relative if kind == "RELR" else relocation["r_info_type"]
            if how == processor.relative:
                value = image.shift + addend
            elif how == processor.absolute or how in processor.symbolic:
                value = address_of(dynamic.get_symbol(relocation["r_info_sym"]))
                value += addend if explicit or how == processor.absolute else 0
            elif kind == "JMPREL":
                value = stub(CHOSEN_AT_LOAD)
            else:
                continue
            offset = at - image.start
            image.memory[offset : offset + word] = (value % 256**word).to_bytes(word, "little")
            image.relocated.add(at)
    tags = {x["d_tag"]: x["d_val"] for x in dynamic.iter_tags()}
    first = image.shift + tags.get("DT_INIT_ARRAY", 0)
    cells = range(first, first + tags.get("DT_INIT_ARRAYSZ", 0), word)
    image.constructors += map(word_at, cells)
