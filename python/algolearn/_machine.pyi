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
FRAME_FIELDS: dict[str, int]
OBJECT_FIELDS: dict[str, int]
RUNTIME: dict[str, int]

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
        compiler: Callable[[dict[str, Any], bool], tuple[int, int] | None] | None = None,
    ) -> None: ...
    @property
    def native_runs(self) -> int: ...

class Inputs: ...

class NormalInputs(Inputs):
    def __init__(
        self,
        key: int,
        mean: float,
        std: float,
        length_mean: float,
        length_std: float,
        others: Sequence[Distribution],
        /,
    ) -> None: ...

class ImpossibleDraw(Exception): ...

class Distribution:
    def draw(self, key: int, count: int, /) -> list[Any]: ...
    @staticmethod
    def constant(value: object, /) -> Distribution: ...
    @staticmethod
    def shared(stream: int, values: Distribution, /) -> Distribution: ...
    @staticmethod
    def choices(options: Sequence[Distribution], /) -> Distribution: ...
    @staticmethod
    def integers(low: Distribution, high: Distribution, /) -> Distribution: ...
    @staticmethod
    def arithmetic(symbol: str, left: Distribution, right: Distribution, /) -> Distribution: ...
    @staticmethod
    def floats(low: float, high: float, /) -> Distribution: ...
    @staticmethod
    def quotients(numerators: Distribution, denominator: float, /) -> Distribution: ...
    @staticmethod
    def lists(items: Distribution, length: Distribution, /) -> Distribution: ...
    @staticmethod
    def distinct_integers(
        low: Distribution, high: Distribution, length: Distribution, /
    ) -> Distribution: ...
    @staticmethod
    def sorted(lists: Distribution, /) -> Distribution: ...
    @staticmethod
    def matrices(
        cells: Distribution, rows: Distribution, columns: Distribution, /
    ) -> Distribution: ...
    @staticmethod
    def tuples(fields: Sequence[Distribution], /) -> Distribution: ...
    @staticmethod
    def strings(length: Distribution, alphabet: Sequence[int], /) -> Distribution: ...
    @staticmethod
    def slices(sequences: Distribution, length: Distribution, /) -> Distribution: ...
    @staticmethod
    def column(rows: Distribution, index: int, /) -> Distribution: ...
    @staticmethod
    def graphs(
        vertices: Distribution,
        density: Distribution,
        weights: Distribution,
        no_edge: Distribution,
        form: int,
        directed: bool,
        acyclic: bool,
        connected: bool,
        loops: bool,
        weighted: bool,
        communities: int,
        crossing: float,
        /,
    ) -> Distribution: ...

class DeclaredInputs(Inputs):
    def __init__(self, key: int, arguments: Sequence[Distribution], /) -> None: ...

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
        later: int = 0,
    ) -> None: ...
    def sample_decisions(self, key: int, columns: Sequence[_Integers], /) -> None: ...
    def count_states(self) -> _Integers: ...
    def record_states(self, starts: Sequence[int], columns: Sequence[_Integers], /) -> None: ...

def make_real(rows: _Integers, real: Sequence[bool]) -> bool: ...
