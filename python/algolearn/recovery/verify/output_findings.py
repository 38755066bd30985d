"""What a log of inputs and outputs says of the program that was found for it.

The source is run as it will be saved, on every logged run and on the runs of `test`.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant
from algolearn.recovery.fit.outputs import OutputSearch
from algolearn.recovery.infer.memory.registers import Progress
from algolearn.recovery.observe.responses import Responses, shown_decimals
from algolearn.recovery.statements import Assignment, nested
from algolearn.recovery.transducer import Definition, Transducer
from algolearn.recovery.verify import findings as found
from algolearn.recovery.verify.findings import Cause, Finding, Mismatch
from algolearn.recovery.verify.output_replay import FAULTS, OutputReplay, is_close
from algolearn.recovery.write.printing import identifiers, term_text
from algolearn.recovery.write.source import Source, loaded
from algolearn.recovery.write.transducer_source import Interface, transducer_source
from algolearn.synthesis.costs import ENOUGH_RUNS, LEAST_SUPPORT
from algolearn.synthesis.pieces import Reason
from algolearn.synthesis.terms.rounding import ALLOWANCE

_LABELS_LISTED, _LONGEST_QUOTE = 8, 100
# Memory is the likely cause if some register leaves at most this share of an output's bits.
_EXPLAINED = 0.75
_CAUSES = {
    Reason.NOISE: Cause.NOISE,
    Reason.FEW_ROWS: Cause.FEW_ROWS,
    Reason.NO_PIECES: Cause.FORMULA,
    Reason.BUDGET: Cause.FORMULA,
}


@dataclass(frozen=True)
class SourceReplay:
    """The first `wrong` row of each run that has one, and the rows at which runs `stopped`.

    Each of those has the reason for its refusal, and how many rows of its run went unanswered.
    """

    runs: int
    wrong: list[int]
    stopped: list[tuple[int, str, int]]

    @classmethod
    def of(
        cls, source: Source, program: Transducer, face: Interface, responses: Responses
    ) -> "SourceReplay":
        run, columns = loaded(source.text, "run"), responses.columns
        given = {x: columns[x] for x in (*face.inputs, *face.firsts.values())}
        for name in responses.dates:
            given[name] = [datetime.fromtimestamp(x, UTC) for x in given[name]]
        rows = [dict(zip(given, x, strict=True)) for x in zip(*given.values(), strict=True)]
        # What `run` rounds may be off by the allowance and by its own rounding.
        tolerances = {
            x: (ALLOWANCE + 0.5) / 10**k + face.slack.get(x, 0) for x, k in face.rounded.items()
        }
        for name in (x for x in face.outputs if x not in face.rounded):
            items = [y for x in columns[name] for y in (x if type(x) is list else [x])]
            decimals = shown_decimals(items) if name in face.containers else None
            tolerances[name] = 0 if decimals is None else ALLOWANCE / 10**decimals
        bounds = responses.bounds if program.memory else [(k, k + 1) for k in range(len(responses))]
        wrong, stopped = [], []
        for row, stop in bounds:
            try:
                for answer in run(rows[row:stop] or [{}] * (stop - row)):
                    if not all(
                        is_close(answer[x], columns[x][row], y) for x, y in tolerances.items()
                    ):
                        wrong.append(row)
                        break
                    row += 1
            except NotImplementedError as error:
                stopped.append((row, str(error), stop - row))
            except FAULTS:
                wrong.append(row)
        return cls(len(bounds), wrong, stopped)


def interface_of(search: OutputSearch) -> Interface:
    table, responses, program = search.table, search.table.responses, search.program
    reals = [x for x in responses.outputs if x in search.laws and table[x].rounded]
    rounded, slack = {}, {}
    for name in reals:
        runs = OutputReplay(table, program.given, [name]).runs(program.unguarded())
        pairs = [y for _, *x in runs for y in zip(*x, strict=False)]
        if table[name].is_real and not all(is_close(x, y, 0) for (x,), (y,) in pairs):
            rounded[name] = table[name].decimals or 0
            if any(table[x].rounded for x in table.inputs):
                slack[name] = 2 * max(abs(x - y) for (x,), (y,) in pairs)
    whole = (x for x in responses.outputs if x not in table.series)
    return Interface(
        responses.inputs,
        responses.outputs,
        responses.dates,
        tuple(x for x in responses.inputs if None in responses.columns[x]),
        {x: output for x, output in search.firsts.items() if x in program.given},
        rounded,
        slack,
        frozenset(
            [*whole, *(x for x, own in table.series.items() if not own.kinds <= {int, float})]
        ),
    )


def findings_of(
    search: OutputSearch,
    program: Transducer,
    face: Interface,
    rivals: Sequence[tuple[Transducer, str]],
    tests: Responses | None,
) -> Iterator[Finding]:
    responses = search.table.responses
    yield _coverage(search, program)
    yield from search.findings
    yield from (_unexplained(search, x) for x in search.unexplained)
    if not search.unexplained:
        source = transducer_source(program, face, rivals)
        replay = SourceReplay.of(source, program, face, responses)
        yield found.MismatchedRuns(Mismatch.SOURCE, [*map(responses.row_name, replay.wrong)])
        # One long run is not refused more for the sake of its length.
        refused: Counter[str] = Counter()
        for _, reason, rows in replay.stopped:
            refused[reason] += 1 if responses.has_few_runs else rows
        for reason in dict.fromkeys([*program.guards, *(x for _, x in rivals)]):
            yield found.OpenCase(reason, refused[reason] / len(responses))
        if tests:
            wrong = SourceReplay.of(source, program, face, tests).wrong
            yield found.MismatchedRuns(
                Mismatch.OUTPUTS, [f"{tests.row_name(x)} of `test`" for x in wrong]
            )
    names = identifiers([*face.inputs, *face.outputs, *program.names])
    for hidden in program.memory:
        yield found.HiddenVariable(names[hidden.name], hidden.meaning, _start(hidden))
    yield found.Sizes([x for name in face.inputs if (x := _values_seen(responses, name))])


def _coverage(search: OutputSearch, program: Transducer) -> found.Coverage:
    split, responses = search.split, search.table.responses
    # Each program that was checked on held-out rows weakens their word, while any are left.
    attempts = search.rejected + 1 if len(split.groups(split.held_out)) > 1 else split.attempts
    if program.memory or (search.unexplained and len(responses.bounds) > 1):
        steps = len(responses) if responses.has_few_runs else 0
        different, unseen = int(split.group.max()) + 1, len(split.groups(split.held_out))
        return found.Coverage(
            len(responses.bounds), steps, different, unseen, attempts, False, False
        )
    rows = list(map(repr, zip(*responses.columns.values(), strict=True)))
    counts = Counter(rows)
    learned = {rows[x] for x in np.flatnonzero(~split.held_out).tolist()}
    # A table that has each of its rows several times has all that there are.
    is_exhaustive = min(counts.values()) >= LEAST_SUPPORT
    different = max(len(counts), ENOUGH_RUNS * is_exhaustive)
    unseen = len(counts) - len(learned)
    return found.Coverage(len(rows), 0, different, unseen, attempts, False, is_exhaustive, True)


def _unexplained(search: OutputSearch, name: str) -> found.UnexplainedOutput:
    table = search.table
    cause, signs = _cause(search, name)
    one_run = len(table.responses.bounds) == 1 and cause in (Cause.MEMORY, Cause.MISSING_INPUT)
    return found.UnexplainedOutput(name, cause, signs, one_run)


def _cause(search: OutputSearch, name: str) -> tuple[Cause, str]:
    table, progress = search.table, Progress.of(search.notes.get(name, {}))
    failures = search.failures(name)
    for reason, cause in _CAUSES.items():
        for failure in (x for x in failures if x.reason is reason):
            closest = f". The closest is `{term_text(failure.closest)}`" if failure.closest else ""
            is_plain = reason is Reason.NOISE and len(closest) < _LONGEST_QUOTE
            if is_plain or progress.share > _EXPLAINED:
                return cause, failure.message + (closest if len(closest) < _LONGEST_QUOTE else "")
    if progress.best and progress.share <= _EXPLAINED:
        meaning = table.definitions[progress.best].meaning
        return (
            Cause.MEMORY,
            f"{meaning} explains {1 - progress.share:.0%} of it, but no variable explains all",
        )
    if not failures:
        return Cause.FORMULA, "none that was tried gives it on every row"
    return (
        Cause.MISSING_INPUT,
        "like inputs give unlike values, and the earlier rows do not say why. It may be random too",
    )


def _start(hidden: Definition) -> str:
    if hidden.initial == Constant(None) and hidden.before:
        first = next(x for x in nested(hidden.before) if isinstance(x, Assignment))
        return f"as the first row's `{term_text(first.value)}`"
    return f"as {term_text(hidden.initial)}"


def _values_seen(responses: Responses, name: str) -> str | None:
    values: list[Any] = [x for x in responses.columns[name] if x is not None]
    kinds = set(map(type, values))
    if name in responses.dates or not values:
        return None
    if kinds <= {int, float}:
        return f"{name} from {min(values)} to {max(values)}"
    if kinds == {list}:
        return f"{name} of {min(map(len, values))} to {max(map(len, values))} items"
    if kinds == {str} and len(labels := sorted(set(values))) <= _LABELS_LISTED:
        return f"{name} of {', '.join(map(repr, labels))}"
    return None
