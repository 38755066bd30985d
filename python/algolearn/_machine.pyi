from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Integers: TypeAlias = NDArray[np.int64]
_Code: TypeAlias = Sequence[tuple[int, int, int, int]]
_Edges: TypeAlias = Sequence[tuple[int, tuple[Any, ...]]]

OPCODES: list[str]
FUNCTIONS: list[tuple[str, int, int, str, str]]
TYPES: list[str]
FACTORIES: list[str]
CAUSES: list[str]
MAX_CALL_DEPTH: int
MAX_ARRAY_LENGTH: int
MAX_CELLS: int
MAX_NESTING: int

class InvalidGraph(Exception): ...
class Fault(Exception): ...

class Executable:
    def __init__(
        self,
        nodes: Sequence[tuple[int, _Code, _Edges, bool, int]],
        start: int,
        terminal: int,
        properties: Sequence[tuple[_Code, bool, bool, bool]],
        files: Sequence[tuple[int, int]],
        registers: str,
        parameters: str,
        results: str,
        constants: Sequence[object],
    ) -> None: ...

class Inputs: ...

class NormalInputs(Inputs):
    def __init__(
        self, key: int, mean: float, std: float, length_mean: float, length_std: float, /
    ) -> None: ...

class ListedInputs(Inputs): ...

class InputList:
    def __init__(self, arity: int, /) -> None: ...
    def add(self, arguments: Sequence[object], /) -> None: ...
    def runs(self) -> int: ...
    def words(self) -> int: ...
    def inputs(self, first: int, /) -> ListedInputs: ...
    def types(self) -> list[Any]: ...

class Run:
    def __init__(
        self, executable: Executable, inputs: Inputs, run: int, max_steps: int, /
    ) -> None: ...
    def advance(self, count: int, /) -> bool: ...
    def take(self, edge: int, /) -> None: ...
    def state(self) -> int: ...
    def successor(self) -> int: ...
    def steps(self) -> int: ...
    def features(self) -> _Integers: ...
    def values(self, with_results: bool, /) -> list[Any]: ...

class Batch:
    def __init__(
        self,
        executable: Executable,
        inputs: Inputs,
        first: int,
        count: int,
        max_steps: int,
        threads: int,
        progress: Callable[[int], object],
        /,
    ) -> None: ...
    def sample_decisions(self, key: int, columns: Sequence[_Integers], /) -> None: ...
    def count_states(self) -> _Integers: ...
    def record_states(self, starts: Sequence[int], columns: Sequence[_Integers], /) -> None: ...
