"""Matches a model's branches and features to those of another compilation of its program.

State numbers belong to one compilation: another release, or arguments of other types, may number
them otherwise. A branch is known instead by its place among the program's branches, which follows
the structure of the source, and a successor by its place among the branch's arms.
"""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from algolearn import format_1
from algolearn.errors import InputError
from algolearn.files.arrays import Features, Label
from algolearn.traces import ControlFlow


@dataclass(frozen=True)
class Alignment:
    """How a model reads a graph. "Its" are the graph's labels, and "own" are the model's."""

    own_states: Mapping[Label, Label]
    # For each of its branching states and each own successor of that state, its successor.
    successors: Mapping[tuple[Label, Label], Label]
    # For each own feature, its column, or else the constant that stands in for it.
    columns: Mapping[int, int]
    constants: Mapping[int, int]

    @classmethod
    def direct(cls, flow: ControlFlow, columns: Sequence[int]) -> "Alignment":
        """For a graph with the model's own labels."""
        branches = {(state, to): to for state in flow.branching for to in flow.successors[state]}
        return cls(
            {state: state for state in flow.branching}, branches, dict(enumerate(columns)), {}
        )

    def features(self, features: Features) -> Features:
        """Its rows, as the model takes them."""
        own = np.zeros((len(features), len(self.columns) + len(self.constants)), features.dtype)
        own[:, list(self.columns)] = features[:, list(self.columns.values())]
        own[:, list(self.constants)] = list(self.constants.values())
        return own


def is_other_compilation(own: ControlFlow, flow: ControlFlow) -> bool:
    """Whether both are of one program, but of different graphs. Another program is an error."""
    if not own.fingerprint or not flow.fingerprint or own.fingerprint == flow.fingerprint:
        return False
    # Where there is no digest of the source, the conditions must speak for it.
    same_source = own.source == flow.source or None in (own.source, flow.source)
    by_text = own.source != flow.source or own.source is None
    if (
        own.program == flow.program
        and same_source
        and _outline(own, by_text) == _outline(flow, by_text)
    ):
        return True
    other = "another version of it" if own.program == flow.program else flow.program
    raise InputError(f"the model was fitted on {own.program}, not on {other}")


def _outline(flow: ControlFlow, with_text: bool) -> list[tuple[int, str]]:
    return [
        (
            len(flow.successors[state]),
            format_1.bare_line(flow.descriptions.get(state, "")) if with_text else "",
        )
        for state in flow.branching
    ]


def align(
    own: ControlFlow,
    own_names: Sequence[str],
    flow: ControlFlow,
    names: Sequence[str],
    unread: Container[int],
) -> Alignment:
    """For two flows that pass `is_other_compilation`. Only `unread` features may be missing."""
    own_states = dict(zip(flow.branching, own.branching, strict=True))
    successors = {
        (state, chosen): to
        for state, own_state in own_states.items()
        for chosen, to in zip(own.successors[own_state], flow.successors[state], strict=True)
    }
    columns, constants = {}, {}
    places = {name: column for column, name in enumerate(names)}
    matches = _matches(own, own_names, flow, names)
    for position, name in enumerate(own_names):
        match matches[name]:
            case str(found) if found in places:
                columns[position] = places[found]
            case int(number):
                constants[position] = number
            case _ if position in unread:
                constants[position] = 0
            case _ if None in (own.source, flow.source):
                raise InputError(
                    f"the model needs the feature {name}, which 0.1.0 and this release do not "
                    f"compute alike for {flow.program}; sample and fit again"
                )
            case _:
                raise InputError(
                    f"the model needs the feature {name}, which {flow.program} does not have for "
                    "arguments of these types"
                )
    return Alignment(own_states, successors, columns, constants)


def _find(name: str, names: Sequence[str]) -> str | None:
    """A name gains its function, or a number, only while another feature has the same one."""
    plain = name.partition("#")[0]
    function, _, rest = plain.partition(".")
    qualified = [other for other in names if other.partition(".")[2] == plain]
    spellings = [name, plain, *([rest] if function.isidentifier() else []), *qualified]
    return next((spelling for spelling in spellings if spelling in names), None)


def _matches(
    own: ControlFlow, own_names: Sequence[str], flow: ControlFlow, names: Sequence[str]
) -> Mapping[str, str | int | None]:
    """For each own feature, the name of its feature, or a constant, or None if it has none."""
    if (own.source is None) != (flow.source is None):
        spellings = own.spellings or flow.spellings
        return format_1.matched_features(own_names, names, spellings, own.source is None)
    return {name: _find(name, names) for name in own_names}
