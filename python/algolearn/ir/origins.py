"""Where in the source a piece of a graph comes from."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Line:
    """A line of source."""

    file: str
    number: int
    text: str

    def explain(self, problem: str) -> str:
        return f"{self.file}, line {self.number}: {problem}\n    {self.text}"


@dataclass(frozen=True, eq=False)
class CallOrigin:
    """A call site: one place in the source where a function is called."""

    function: str
    text: str


@dataclass(frozen=True, eq=False)
class Origin:
    """The step of a source statement that an instruction belongs to.

    Most statements are one step. A call is two, the way in and the way back, which share `call`.
    """

    statement: tuple[str, int, int]  # The function, the line and the column.
    text: str
    call: CallOrigin | None = None


class Spelling(NamedTuple):
    """An expression of the source that a feature shows. Several may show as one feature."""

    function: str
    text: str
    # The feature's name, or the number if the expression is a constant.
    value: str | int
    # Whether the source has no earlier spelling of the same computation.
    first: bool
