"""Where in the source a piece of a graph comes from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Line:
    """A line of source."""

    file: str
    number: int
    text: str

    def explain(self, problem: str) -> str:
        return f"{self.file}, line {self.number}: {problem}\n    {self.text}"


@dataclass(frozen=True, eq=False)
class Call:
    """One place where a function is called."""

    function: str
    text: str


@dataclass(frozen=True, eq=False)
class Origin:
    """The step of a source statement that an instruction belongs to.

    Most statements are one step. A call is two, the way in and the way back, which share `call`.
    """

    statement: tuple[str, int, int]  # The function, the line and the column.
    text: str
    call: Call | None = None
