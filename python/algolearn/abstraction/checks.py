"""Tests, on inputs, that one graph is an abstraction of another (thesis 9.1.10 and 9.1.12).

Both relations are undecidable (Theorems 9.9 and 9.13), so runs can only ever refute them.
"""

import reprlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from algolearn.abstraction.decisions import Ending, Recorder
from algolearn.abstraction.matching import Matching, Mismatch, RunPair, search
from algolearn.errors import InputError, RunError
from algolearn.ir.graph import Graph

Arguments = Sequence[object]

_SHORT = reprlib.Repr()
_SHORT.maxlist = 40


@dataclass(frozen=True, repr=False)
class Verdict:
    """True if the relation held on every input that was compared. That is no proof.

    Otherwise `reason` says what broke it. `counterexample` has the arguments of that run, unless
    the graphs alone rule the relation out. If no single run breaks it, but two runs need different
    maps of states, `together_with` has the other inputs that it takes.
    """

    relation: str
    inputs: int = 0  # How many inputs it held on.
    skipped: int = 0  # How many showed nothing: both runs failed, or one reached a limit.
    reason: str = ""
    counterexample: Arguments | None = None
    together_with: tuple[Arguments, ...] = ()
    # For each branching state of the abstraction that the runs reached, the original's.
    states: Mapping[int, int] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return not self.reason

    def __repr__(self) -> str:
        if self:
            skipped = f" ({self.skipped:,} more failed or ran too long)" if self.skipped else ""
            inputs = "1 input" if self.inputs == 1 else f"{self.inputs:,} inputs"
            return f"{self.relation} abstraction held on {inputs}{skipped}"
        text = f"not a {self.relation} abstraction: {self.reason}"
        if self.counterexample is not None:
            text += f"\ncounterexample: {_call(self.counterexample)}"
        return text + "".join(f"\ntogether with: {_call(other)}" for other in self.together_with)


def check_abstraction(
    abstract: Graph,
    original: Graph,
    inputs: Iterable[Arguments],
    names: Sequence[str],
    modular: bool,
    max_steps: int,
) -> Verdict:
    """Run both graphs on each input in turn. `names` are those of the parameters, if known."""
    relation = "modular" if modular else "structural"
    if reason := _unfit(abstract, original, modular):
        return Verdict(relation, reason=reason)
    high, low = (Recorder(graph, names, max_steps) for graph in (abstract, original))
    matching, held, skipped = Matching(), 0, 0
    # The runs that taught the map something. Only they are kept, so that memory stays small.
    telling: list[RunPair] = []
    fitted: list[Arguments] = []

    def record(arguments: Arguments) -> RunPair:
        below = low.decisions_in_calls if modular else low.decisions
        return RunPair(arguments, list(high.decisions(arguments)), list(below(arguments)))

    pending: list[Arguments] = [tuple(arguments) for arguments in inputs]
    pending.reverse()
    while pending:
        arguments = pending.pop()
        endings = high.ending(arguments), low.ending(arguments)
        if reason := _compare_endings(high, low, arguments, endings, modular):
            return Verdict(relation, held, skipped, reason, arguments)
        if any(ending.error for ending in endings):
            skipped += 1
            continue
        pair = record(arguments)
        found = search([pair], matching, modular)
        if found != matching:
            telling.append(pair)
        if isinstance(found, Mismatch):
            # An earlier guess may have been wrong, so start afresh before blaming the graphs.
            for pairs in ([pair], telling):
                if isinstance(found := search(pairs, Matching(), modular), Mismatch):
                    reason = f"at decision {found.matched + 1:,}, {found.problem}"
                    others = tuple(other.arguments for other in pairs[:-1])
                    return Verdict(relation, held, skipped, reason, arguments, others)
            pending += reversed(fitted)
            held, fitted = held - len(fitted), []
        elif found == matching:
            fitted.append(arguments)
        assert isinstance(found, Matching)
        matching, held = found, held + 1
    if not held:
        raise InputError(
            f"nothing was compared: each of the {skipped:,} inputs failed or reached a limit"
        )
    states = {to: state for state, to in matching.states.items() if to is not None}
    return Verdict(relation, held, skipped, states=dict(sorted(states.items())))


def _unfit(abstract: Graph, original: Graph, modular: bool) -> str:
    if abstract.parameters != original.parameters:
        return "the graphs take different kinds of argument"
    sizes = len(abstract.visible), len(original.visible)
    if not modular and sizes[0] >= sizes[1]:
        return f"it has {sizes[0]} nodes, which is not fewer than the original's {sizes[1]}"
    return ""


def _compare_endings(
    high: Recorder,
    low: Recorder,
    arguments: Arguments,
    endings: tuple[Ending, Ending],
    modular: bool,
) -> str:
    above, below = endings
    if above.error and below.error:
        return ""
    if error := above.error or below.error:
        name, other = ("abstraction", "original") if above.error else ("original", "abstraction")
        if not error.cause.endswith("_limit"):
            return f"only the {name} fails: {error}"
        # A run that was cut short refutes nothing, unless it has already decided too often.
        recorder, most = (high, below.steps) if above.error else (low, above.steps)
        with suppress(RunError):
            if (above.error or not modular) and any(
                islice(recorder.decisions(arguments), most, most + 1)
            ):
                return f"the {name} goes on deciding after the {other} has ended"
        return ""
    for what, ours, theirs in (
        ("returns", above.results, below.results),
        ("leaves the arguments as", above.arguments, below.arguments),
    ):
        # As text, a NaN is equal to itself.
        if ours != theirs and repr(ours) != repr(theirs):
            return f"the abstraction {what} {_call(ours)}, but the original {_call(theirs)}"
    return ""


def _call(values: Arguments) -> str:
    return f"({', '.join(map(_SHORT.repr, values))})"
