"""The successor table that traces and models share.

A model chooses only among the successors of a state, so it needs the graph's edges, but not its
code. The table comes from the program where there is one, and else from the edges that rows show.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from algolearn.files.arrays import Label, Labels
from algolearn.ir.origins import Spelling
from algolearn.machine.program import Program


@dataclass(frozen=True)
class ControlFlow:
    """Which states can follow which, and the program that this was taken from, if any."""

    successors: Mapping[Label, tuple[Label, ...]]
    # States with several successors but nothing to decide, such as returns.
    forced: frozenset[Label] = frozenset()
    descriptions: Mapping[Label, str] = field(default_factory=dict)
    program: str | None = None
    # Digests of the program's graph and of its source. A stored file may lack the second.
    fingerprint: str | None = None
    source: str | None = field(default=None, compare=False)
    # The calls, such as `min(x, y)`, that choose among values at no branching state.
    choices: tuple[str, ...] = field(default=(), compare=False)
    # The expressions of the source that each feature shows.
    spellings: tuple[Spelling, ...] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        for name in ("successors", "descriptions"):
            object.__setattr__(self, name, MappingProxyType(dict(getattr(self, name))))

    def __reduce__(self) -> Any:
        return self.from_dict, (self.to_dict(),)

    @cached_property
    def branching(self) -> tuple[Label, ...]:
        """The states whose successor a model chooses."""
        return tuple(
            state
            for state, successors in self.successors.items()
            if len(successors) > 1 and state not in self.forced
        )

    def title(self, state: Label) -> str:
        """The state, and its line of source if that is known."""
        return f"{state} {self.descriptions.get(state, '')}".strip()

    @classmethod
    def of_program(cls, program: Program) -> "ControlFlow":
        graph = program.graph
        nodes = graph.visible.items()
        return cls(
            {state: node.successors for state, node in nodes},
            frozenset(state for state, node in nodes if node.forced),
            {state: node.line.text for state, node in nodes if node.branching and node.line},
            program.name,
            graph.fingerprint,
            program.digest,
            program.choices,
            program.spellings,
        )

    @classmethod
    def observed(cls, state: Labels, successor: Labels) -> "ControlFlow":
        states, rows = np.unique(state, return_inverse=True)
        targets, columns = np.unique(successor, return_inverse=True)
        sources, ends = np.divmod(np.unique(rows * len(targets) + columns), max(len(targets), 1))
        table: dict[Label, list[Label]] = {}
        for source, end in zip(states[sources].tolist(), targets[ends].tolist(), strict=True):
            table.setdefault(source, []).append(end)
        return cls({source: tuple(found) for source, found in table.items()})

    def to_dict(self) -> dict[str, Any]:
        # Pairs, since JSON would turn integer keys into names.
        return {
            "successors": list(self.successors.items()),
            "forced": sorted(self.forced),
            "descriptions": list(self.descriptions.items()),
            "program": self.program,
            "fingerprint": self.fingerprint,
            "source": self.source,
            "choices": self.choices,
            "spellings": self.spellings,
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "ControlFlow":
        return cls(
            {state: tuple(successors) for state, successors in data["successors"]},
            frozenset(data["forced"]),
            dict(data["descriptions"]),
            data["program"],
            data["fingerprint"],
            data.get("source"),
            tuple(data.get("choices", ())),
            tuple(Spelling(*spelling) for spelling in data.get("spellings", ())),
        )
