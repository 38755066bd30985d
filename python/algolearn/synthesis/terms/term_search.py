"""What a template may ask of the solver.

A template knows the outer form of a term, such as a `range` or a slice, and has the solver find its
parts. The solver in turn tries the templates. This protocol keeps the two from importing each
other.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from algolearn.ir.expressions import Term
from algolearn.rows import Mask
from algolearn.synthesis.terms.effort import Effort, WorkBudget
from algolearn.synthesis.terms.examples import Examples


class TermSearch(Protocol):
    """What a template for a larger term needs, to have its parts found."""

    @property
    def effort(self) -> Effort: ...

    @property
    def budget(self) -> WorkBudget: ...

    @property
    def known(self) -> Sequence[Term]: ...

    def term(self, examples: Examples, wanted: Sequence[Any]) -> Term | None: ...

    def terms(self, examples: Examples, wanted: Sequence[Any]) -> Iterator[Term]: ...

    def condition(self, examples: Examples, wanted: Mask) -> Term | None: ...

    def containers(self, examples: Examples) -> list[tuple[Term, list[Any]]]: ...

    def lighter(self) -> "TermSearch": ...
