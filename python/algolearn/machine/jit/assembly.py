"""Writes LLVM's assembly, as text."""

from collections.abc import Iterator

from algolearn import _machine

# The parts of memory, each with the one that it lies in. Two that are apart never alias. A store to
# a "scalar cell" neither overwrites nor writes a container, and so it changes no "container cell".
_AREAS = {
    "slot": "memory",
    "frame": "memory",
    "saved": "memory",
    "header": "memory",
    "start": "memory",
    "length": "memory",
    "version": "memory",
    "room": "memory",
    "cell": "memory",
    "plain cell": "cell",
    "value cell": "cell",
    "scalar cell": "value cell",
    "container cell": "value cell",
}
_NODES = {area: 2 * i for i, area in enumerate(["memory", *_AREAS])}
_ALIASING = {area: f"!tbaa !{_NODES[area] + 1}" for area in _AREAS}
_ALIGNED = 2 * len(_NODES)
METADATA = [
    '!0 = !{!"memory"}',
    *(f'!{_NODES[x]} = !{{!"{x}", !{_NODES[outer]}, i64 0}}' for x, outer in _AREAS.items()),
    *(f"!{_NODES[x] + 1} = !{{!{_NODES[x]}, !{_NODES[x]}, i64 0}}" for x in _AREAS),
    f'!{_ALIGNED} = distinct !{{!{_ALIGNED}, !{{!"llvm.loop.align", i32 64}}}}',
]

# Stands for a calling convention, which is chosen once all is written.
KEEPING_REGISTERS = "<convention>"

# The weights of a branch that is hardly ever taken.
RARELY = 1, 1 << 20
NEARLY_ALWAYS = 1 << 20, 1


def may_alias(first: str, second: str) -> bool:
    return _lies_in(first, second) or _lies_in(second, first)


def _lies_in(area: str, outer: str) -> bool:
    return area == outer or (area in _AREAS and _lies_in(_AREAS[area], outer))


class Assembly:
    """Some lines of a function. `numbers` gives the names, and all its lines must share it."""

    def __init__(self, numbers: Iterator[int]) -> None:
        self.lines: list[str] = []
        self._numbers = numbers
        self.current = ""  # The label that was placed last.

    def emit(self, instruction: str) -> None:
        self.lines.append(instruction)

    def compute(self, instruction: str) -> str:
        name = f"%v{next(self._numbers)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def label(self) -> str:
        return f"b{next(self._numbers)}"

    def place(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.current = label

    def jump(self, label: str) -> None:
        self.emit(f"br label %{label}")

    def repeat(self, label: str) -> None:
        """Jump back to a hot loop's start. A short one is slower if it spans two lines of cache."""
        self.emit(f"br label %{label}, !llvm.loop !{_ALIGNED}")

    def branch(self, condition: str, yes: str, no: str, weights: tuple[int, int]) -> None:
        profile = f'!prof !{{!"branch_weights", i32 {weights[0]}, i32 {weights[1]}}}'
        self.emit(f"br i1 {condition}, label %{yes}, label %{no}, {profile}")

    def require(self, condition: str, otherwise: str) -> None:
        onward, stub = self.label(), self.label()
        self.branch(condition, onward, stub, NEARLY_ALWAYS)
        # Else LLVM joins two checks with one target into one test, which takes more instructions.
        self.place(stub)
        self.emit("call void @llvm.sideeffect() nomerge")
        self.jump(otherwise)
        self.place(onward)

    def compare(self, relation: str, left: str, right: str | int, type: str = "i64") -> str:
        return self.compute(f"icmp {relation} {type} {left}, {right}")

    def select(self, condition: str, yes: str, no: str, type: str = "i64") -> str:
        choice = f"select i1 {condition}, {type} {yes}, {type} {no}"
        return self.compute(f"{choice}, !unpredictable !{{}}")

    def element(self, base: str, index: str | int) -> str:
        return self.compute(f"getelementptr i64, ptr {base}, i64 {index}")

    def field(self, base: str, offset: int) -> str:
        return self.compute(f"getelementptr inbounds i8, ptr {base}, i64 {offset}")

    def frame(self, name: str) -> str:
        return self.field("%frame", _machine.FRAME_FIELDS[name])

    def load(self, pointer: str, area: str, type: str = "i64", metadata: str = "") -> str:
        return self.compute(f"load {type}, ptr {pointer}, {_ALIASING[area]}{metadata}")

    def store(self, value: str | int, pointer: str, area: str, type: str = "i64") -> None:
        self.emit(f"store {type} {value}, ptr {pointer}, {_ALIASING[area]}")
