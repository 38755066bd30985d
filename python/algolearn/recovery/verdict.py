"""What a log shows of a recovered program, and what it leaves open.

The verdict is printed above the source, as comments, so that it stays with the program when that is
saved.
"""

import textwrap
from dataclasses import dataclass

from algolearn.traces.runs import RowName, listed

_WIDTH = 96


@dataclass(frozen=True)
class RecoveryVerdict:
    """A program is verified if it has no `gaps`."""

    runs: int
    # The runs that it replays step by step, and was not fitted to.
    held_out: int
    gaps: tuple[str, ...]
    # For each parameter, the sizes and values that the runs had.
    sizes: tuple[str, ...] = ()
    # The states that never did anything, as a branch that always went the same way does not.
    one_sided: tuple[str, ...] = ()
    # The columns that are no part of the program, such as a clock.
    ignored: tuple[str, ...] = ()
    cut_runs: tuple[str, ...] = ()
    wrong_rows: tuple[RowName, ...] = ()
    endless: bool = False
    # Of a machine, whose runs may be few and long: the logged steps.
    steps: int = 0
    # The variables that nothing explains, and that may be read from outside.
    outside: tuple[str, ...] = ()
    # Anything else that was found out, a sentence each.
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        """As comments in Python."""
        held_out = f"{self.held_out:,} {'stretches of them' if self.steps else 'of them'} held out"
        size = f"{self.runs:,} logged run(s){f' of {self.steps:,} steps' if self.steps else ''}"
        lines = [
            f"INCOMPLETE: {self.runs:,} logged run(s) leave this program with gaps."
            if self.gaps
            else f"Verified: this program replays {size} step by step, {held_out}.",
            *(f"Gap: {gap}." for gap in self.gaps),
            *(f"{note}." for note in self.notes),
        ]
        if self.sizes:
            lines.append(f"Sizes seen: {'; '.join(self.sizes)}.")
        if self.one_sided:
            lines.append(
                f"Seen one way only, and so may hide a branch: {', '.join(self.one_sided)}."
            )
        if self.ignored:
            lines.append(f"Left out as no part of the program: {', '.join(self.ignored)}.")
        if self.endless:
            lines.append("No run was seen to end, so the program never does.")
        if self.cut_runs:
            lines.append(f"Cut off: {listed(self.cut_runs)}.")
        if self.wrong_rows:
            lines.append(f"Taken for wrong, counting from 0: {listed(self.wrong_rows)}.")
        # Names come from the log, and must not break out of the comment.
        printable = ("".join(c if c.isprintable() else "?" for c in line) for line in lines)
        parts = (textwrap.wrap(line, _WIDTH, subsequent_indent="  ") for line in printable)
        return "".join(f"# {part}\n" for wrapped in parts for part in wrapped)
