"""Compares a program with a compiled function, on all the inputs that it has been asked about."""

from collections.abc import Sequence
from contextlib import suppress

from algolearn.binaries.exploration import LOGGED, SMALL, Case, Explorer
from algolearn.binaries.inputs import magnitude_of, size_of
from algolearn.errors import InputError
from algolearn.recovery.ask.overflow import (
    OverflowTrial,
    Width,
    Widths,
    agrees,
    fusings,
    outcome_on,
    with_widths,
)
from algolearn.recovery.write.source import loaded

# So many differing cases are traced, which shows whether they are valid.
_CHECKED = 16
_FRESH = 300
_SHORT = 400
_WRAPPINGS = 3
# A program that is right only for smaller numbers than this is of no use.
_LEAST_BOUND = 1 << 12


class Comparison:
    """The program is taken with its `widths`, and only on numbers up to the `bound`."""

    def __init__(self, explorer: Explorer, source: str, bound: int | None = None) -> None:
        self._explorer, self._source, self._bound = explorer, source, bound
        self.widths: Widths = {}

    def failing(self, cases: Sequence[Case]) -> list[Case]:
        """The simplest first."""
        program = loaded(with_widths(self._source, self.widths))
        cases = [x for x in cases if not self._bound or magnitude_of(x.arguments) <= self._bound]
        failing: list[Case] = []
        invalid = endless = 0
        for case in sorted(cases, key=lambda x: x.bulk):
            # A wrong program may be far slower than the function, and short cases teach more.
            if failing and size_of(case.arguments) > _SHORT:
                continue
            if agrees(outcome := outcome_on(program, case), case):
                continue
            # Only a trace shows a read past an array's end, or a division by zero on Arm. Where the
            # program keeps raising as on those, it gives no wrong answer if one is valid after all.
            raises = outcome and outcome.exception in ("IndexError", "ZeroDivisionError")
            if raises and invalid >= _CHECKED and not failing:
                continue
            if len(failing) < _CHECKED:
                self._explorer.traced(case)
            invalid += not case.is_valid
            failing += [case] * case.is_valid
            endless += not outcome
            if len(failing) == _FRESH or (failing and endless > _CHECKED):
                break
        return failing

    def settle(self, refusing: bool = True) -> list[Case]:
        """Finds the widths, and gives the cases that still differ."""
        explorer = self._explorer
        if not (failing := self.failing(explorer.cases)):
            return []
        for fused in fusings(self._source) if explorer.has_fused else ():
            self.widths = fused
            if not self.failing(failing[:_CHECKED]) and not self.failing(explorer.cases):
                return []
        signature, self.widths = explorer.signature, {}
        kinds = (x.type for x in signature.declared)
        types = [Width(8 * x.size, x.signed) for x in kinds if not x.real and not x.is_bool]
        trial = OverflowTrial(self._source, types)
        widths: dict[str, Width] = {}
        for _ in range(_WRAPPINGS):
            if not failing or (wider := trial.wrapping(_short(failing), widths)) == widths:
                break
            failing = self._failing_with(widths := wider)
        ordinary = [x for x in explorer.cases[:_FRESH] if magnitude_of(x.arguments) < _LEAST_BOUND]
        for _ in range(_WRAPPINGS * refusing):
            # A refusal is for what overflows. On moderate numbers, the program itself is at fault.
            if not failing or failing[0].is_moderate:
                break
            if not (refused := trial.refusing(widths, _short(failing), _short(ordinary))):
                break
            failing = self._failing_with(widths := refused)
        return failing

    def _failing_with(self, widths: Widths) -> list[Case]:
        """A wrong width may show only on fresh inputs, which overflow in other ways."""
        explorer, self.widths = self._explorer, widths
        explorer.ask_all((explorer.drawer.extreme(SMALL) for _ in range(_FRESH)), LOGGED)
        return self.failing(explorer.cases)

    def bound(self, failing: Sequence[Case]) -> int | None:
        """On its numbers, well within which the program agrees on fresh inputs too."""
        explorer, before = self._explorer, self._bound
        sizes = (*[SMALL] * _FRESH, *[10 * SMALL] * 20, *[100 * SMALL] * 4)
        with suppress(InputError, OverflowError):
            while failing:
                bits = int(min(magnitude_of(x.arguments) for x in failing)).bit_length() - 3
                if 1 << max(bits, 0) < _LEAST_BOUND:
                    break
                self._bound = 1 << bits
                explorer.ask_all(explorer.drawer.extreme(x, bits) for x in sizes)
                failing = self.failing(explorer.cases)
        bound, self._bound = self._bound, before
        return None if failing else bound


def _short(cases: Sequence[Case]) -> Sequence[Case]:
    """Those that are quick to run again and again, or else the first."""
    return [x for x in cases if x.blocks + size_of(x.arguments) < _SHORT] or cases[:2]
