"""The verdict: the policy's rulings as sentences, each with its line of the written program.

It is printed above the source, as comments, so that it stays with the program when that is saved.
Lines are numbered as in that file.
"""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from algolearn.ir.expressions import Term, subterms
from algolearn.recovery.draft import Draft
from algolearn.recovery.fit.search_context import FittingSite
from algolearn.recovery.flow_analysis import reachable
from algolearn.recovery.statements import (
    UNEXPLAINED,
    IfStatement,
    Statement,
    refusal,
    targets_of,
    term_of,
)
from algolearn.recovery.verify import findings as found
from algolearn.recovery.verify.policy import Kind, Ruling, rulings
from algolearn.recovery.write.source import Source
from algolearn.synthesis.terms.building import ZERO
from algolearn.traces.runs import RowName, listed

_WIDTH = 96
# The chance that the error rate is higher than the verdict says.
_RISK = 0.05


@dataclass(frozen=True)
class RecoveryVerdict:
    """A program is verified if it has no `gaps`. Those, `guards` and `notes` are sentences."""

    runs: int
    # Of a machine, whose runs may be few and long: the logged steps.
    steps: int
    # The different runs, or a machine's stretches, that no step of the search saw.
    held_out: int
    # At 95% confidence, it gives a wrong answer on a lower share of inputs like the logged ones.
    error_rate: float
    gaps: tuple[str, ...]
    guards: tuple[str, ...]
    notes: tuple[str, ...]
    # Whether the program was written without its guards.
    guessed: bool
    sizes: tuple[str, ...]
    # The log's states that never did anything.
    one_sided: tuple[str, ...]
    ignored: tuple[str, ...]
    cut_runs: tuple[str, ...]
    wrong_rows: tuple[RowName, ...]
    endless: bool
    # Whether `runs` and `held_out` count the rows of a table.
    is_table: bool = False

    def __str__(self) -> str:
        """As comments in Python."""
        lines = [
            self._headline(),
            *(f"Gap: {gap}." for gap in self.gaps),
            *(f"{'GUESS' if self.guessed else 'Guard'}: {guard}." for guard in self.guards),
            *(f"{note}." for note in self.notes),
        ]
        # Names come from the log, and must not break out of the comment.
        printable = ("".join(c if c.isprintable() else "?" for c in line) for line in lines)
        parts = (
            textwrap.wrap(line, _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
            for line in printable
        )
        return "".join(f"# {part}\n" for wrapped in parts for part in wrapped)

    def above(self, source: str) -> str:
        """The file that is printed and saved."""
        return f"{self}\n{'' if source.startswith(('import', 'from')) else chr(10)}{source}"

    def _headline(self) -> str:
        size = f"{self.runs:,} logged {'row' if self.is_table else 'run'}(s)"
        if self.gaps:
            return f"INCOMPLETE: {size} leave this program with gaps."
        word = "Verified but for its guesses" if self.guessed and self.guards else "Verified"
        size += f" of {self.steps:,} steps" if self.steps else ""
        size += "" if self.is_table else " step by step"
        unseen, cases = ("stretches", "stretches") if self.steps else ("of them", "inputs")
        if not self.held_out:
            return f"{word}: this program replays {size}, but the search saw them all."
        return (
            f"{word}: this program replays {size}. The search never saw "
            f"{self.held_out:,} {unseen}, which rules out errors on over {self.error_rate:.1%} "
            f"of such {cases}, at 95% confidence."
        )


def verdict_of(
    findings: Sequence[found.Finding], draft: Draft, source: Source, guessed: bool
) -> RecoveryVerdict:
    coverage = [x for x in findings if isinstance(x, found.Coverage)][-1]
    ruled = rulings(findings)
    lines = _Lines(draft, source)
    places = [lines.of(x, guessed) for x in ruled]
    cut = (x for x in findings if isinstance(x, found.MismatchedRuns) and x.how is x.how.CUT)
    cut_runs = tuple(run for x in cut for run in x.runs)

    def sentences(kind: Kind, offset: int) -> tuple[str, ...]:
        pairs = (x for x in zip(ruled, places, strict=True) if x[0].kind is kind)
        return tuple(dict.fromkeys(_sentence(x, [k + offset for k in at]) for x, at in pairs))

    # The verdict's own length moves the lines that it names, which may lengthen it in turn.
    offset = 0
    while True:
        verdict = RecoveryVerdict(
            coverage.runs,
            coverage.steps,
            coverage.unseen,
            1 - (_RISK / coverage.attempts) ** (1 / coverage.unseen) if coverage.unseen else 1.0,
            sentences(Kind.GAP, offset),
            sentences(Kind.GUARD, offset),
            sentences(Kind.NOTE, offset),
            guessed,
            tuple(y for x in findings if isinstance(x, found.Sizes) for y in x.parameters),
            tuple(str(y.point) for x in findings if isinstance(x, found.OneSided) for y in x.sites),
            tuple(y for x in findings if isinstance(x, found.ColumnsRead) for y in x.ignored),
            cut_runs,
            tuple(y for x in findings if isinstance(x, found.WrongRows) for y in x.rows),
            any(isinstance(x, found.Endless) for x in findings),
            coverage.is_table,
        )
        length = verdict.above(source.text).count("\n") - source.text.count("\n")
        if length <= offset:
            return verdict
        offset = length


def _sentence(ruling: Ruling, lines: Sequence[int]) -> str:
    place = f" at line{'s' * (len(lines) > 1)} {listed(lines)}" if lines else ""
    if lines and ruling.kind is Kind.GUARD:
        return f"{place.lstrip()}, {ruling.text}"
    return ruling.text + place + ruling.more


@dataclass(frozen=True)
class _Lines:
    draft: Draft
    source: Source

    def of(self, ruling: Ruling, guessed: bool) -> list[int]:
        if ruling.kind is Kind.GUARD and not guessed:
            guards = {
                line: x
                for line, x in self.source.statements.items()
                if isinstance(x, IfStatement) and x.body == [refusal(ruling.text)]
            }
            return [line for line, x in guards.items() if x.origin in ruling.sites] or [*guards]
        term = ruling.part.term if ruling.part else ruling.term
        return sorted({line for x in ruling.sites if (line := self._nearest(x, term))})

    def _nearest(self, site: FittingSite, term: Term | None) -> int | None:
        """A site that left no statement of its own is named by the next that did."""
        routine = self.draft.routines.get(site.function)
        ahead = reachable(routine.point_pairs, [site.point]) if routine else []
        ranks = {point: rank for rank, point in enumerate(ahead)}
        wanted = set(subterms(term)) if term else set()

        def distance(line: int) -> tuple[float, ...]:
            statement = self.source.statements[line]
            origin, shared = statement.origin, len(wanted & _parts(statement))
            shared += term in targets_of(statement)
            if not isinstance(origin, FittingSite) or origin.function != site.function:
                return (True, len(ranks) + 1, 0, 0)
            return not shared, ranks.get(origin.point, len(ranks)), origin != site, -shared

        return min(self.source.statements, key=distance, default=None)


def _parts(statement: Statement) -> set[Term]:
    """Of the statement's own line."""
    value = term_of(statement) if hasattr(statement, "value") else ZERO
    terms = [*targets_of(statement), value or UNEXPLAINED]
    return {x for term in terms for x in subterms(term)}
