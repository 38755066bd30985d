"""The one policy: which findings are gaps, which are guards and which are notes, and in what words.

A gap is something that the program gets wrong, or that the log leaves widely open; a program with
one refuses to run. A guard makes the program refuse just the inputs that the log leaves open. A
note tells the reader something that bears on trust, and changes nothing.
"""

import reprlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import assert_never

from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.recovery.ask.fuzzing import Arguments
from algolearn.recovery.draft import Draft
from algolearn.recovery.fit.search_context import FittingSite
from algolearn.recovery.observe.cuts import Doubt
from algolearn.recovery.statements import UNEXPLAINED, IfStatement, Statement, refusal
from algolearn.recovery.verify import findings as found
from algolearn.recovery.verify.findings import Finding, Mismatch
from algolearn.recovery.verify.parts import Part, with_checks
from algolearn.recovery.write.printing import term_text
from algolearn.synthesis.costs import ENOUGH_RUNS
from algolearn.synthesis.terms.building import literal, op
from algolearn.synthesis.terms.guarded_execution import Failed
from algolearn.traces.runs import listed

# With no states the search has more freedom, so it needs more runs, and more of them unseen.
_RUNS_IF_INFERRED = 40
_UNSEEN, _UNSEEN_IF_INFERRED = 2, 4
# Two terms differ widely if they do on this share of the inputs. There are then likely to be more.
_WIDELY = 0.1


class Kind(Enum):
    GAP = "gap"
    GUARD = "guard"
    NOTE = "note"


@dataclass(frozen=True)
class Ruling:
    """In the verdict, the lines of the `sites` stand between `text` and `more`.

    `term` tells which statement of a site is meant. A guard refuses where it holds.
    """

    kind: Kind
    text: str
    more: str = ""
    sites: Sequence[FittingSite] = ()
    term: Term | None = None
    part: Part | None = None


def rulings(findings: Iterable[Finding]) -> list[Ruling]:
    return [ruling for finding in findings for ruling in _rule(finding)]


def has_gap(findings: Iterable[Finding]) -> bool:
    return any(x.kind is Kind.GAP for x in rulings(findings))


def with_guards(draft: Draft, findings: Iterable[Finding]) -> Draft:
    checks: dict[Part, list[Statement]] = defaultdict(list)
    for guard in (x for x in rulings(findings) if x.kind is Kind.GUARD and x.term):
        check = IfStatement(guard.term, [refusal(guard.text)])
        if guard.part:
            checks[guard.part].append(check)
        elif guard.sites:
            routine, point = draft.routines[guard.sites[0].function], guard.sites[0].point
            node = replace(routine.nodes[point], checks=[*routine.nodes[point].checks, check])
            draft = draft.with_routine(replace(routine, nodes={**routine.nodes, point: node}))
        else:
            draft = replace(draft, checks=[*draft.checks, check])
    return with_checks(draft, checks)


def _rule(finding: Finding) -> Iterator[Ruling]:
    match finding:
        case found.Coverage():
            yield from _on_coverage(finding)
        case found.Unexplained():
            yield _on_a_hole(finding)
        case found.Departure(site, rows, variables):
            where = f", in {listed(variables)}" if variables else ""
            more = (
                f", after {listed(rows)}{where}: a row there is wrong, or a rare branch is missing"
            )
            yield _gap("the log goes another way than the program", more, site)
        case found.MismatchedRuns(how, runs):
            kind, text = _MISMATCHES[how]
            if runs:
                yield Ruling(kind, text.format(listed(runs)))
        case found.DoubtfulEnd(doubt, runs, site, rows):
            text = _DOUBTS[doubt].format(runs=listed(runs), count=len(runs), rows=rows)
            yield _gap(text, ". Log `return`, or give the end a state of its own", site)
        case found.ThinlySupported(part, runs, needed):
            more = f": a case of it rests on {listed(runs)}, and needs {needed} different runs"
            yield _gap(f"too few runs bear out {_quoted(part.term)}", more, part.site, part.term)
        case found.Overfitted(part):
            more = ": it is so long that it may fit them by chance. Log more varied runs"
            yield _gap(f"too few runs bear out {_quoted(part.term)}", more, part.site, part.term)
        case found.OpenThreshold(part, margins, test, share):
            text = f"no run decides {' or '.join(dict.fromkeys(map(_span, margins)))}"
            if share < _WIDELY:
                yield Ruling(Kind.GUARD, text, "", [part.site], test, part)
            else:
                yield _gap(text, ", though many come to it", part.site, part.term)
        case found.Rival(part, term, test, share, witness):
            text = f"no run tells {_quoted(part.term)} from {_quoted(term)}"
            if share < _WIDELY:
                yield Ruling(Kind.GUARD, text, "", [part.site], test, part)
            else:
                more = f", as the input {_shown(witness)} would" if witness else ""
                yield _gap(text, more, part.site, part.term)
        case found.OpenConstant(part, test, reason):
            yield Ruling(Kind.GUARD, reason, "", [part.site], test, part)
        case found.OtherThresholds(part, quantities, test):
            others = " or ".join(map(_quoted, quantities))
            text = f"no run tells {_quoted(part.term)} from a threshold on {others}"
            yield Ruling(Kind.GUARD, text, "", [part.site], test, part)
        case found.UnseenCase(part, test):
            text = f"no run comes here with {_quoted(test)}"
            yield Ruling(Kind.GUARD, text, "", [part.site], test, part)
        case found.SingleRound(site):
            yield _gap("no run goes twice round the loop", ", so none shows when it goes on", site)
        case found.UnseenInput():
            yield _on_an_input(finding)
        case found.UnexplainedOutput(name, cause, signs, one_run):
            more = ". If the log has several runs, name their column (--column run=NAME)"
            text = f"nothing explains {name}. It looks like {cause.value}: {signs}"
            yield _gap(text, more if one_run else "")
        case found.ThinUpdate(statement, needed):
            yield _gap(f"too few runs bear out `{statement}`", f", which needs {needed}")
        case found.OpenCase(reason, share):
            if share < _WIDELY:
                yield Ruling(Kind.GUARD, reason)
            else:
                yield _gap(reason, f", and {share:.0%} of rows like the logged ones come to it")
        case found.UnsettledModes(share):
            # Such a log is also too thin to tell modes that differ only after several events.
            if share >= _WIDELY / 2:
                more = f": {share:.0%} of the runs take an edge whose next mode is in doubt"
                yield _gap("too few runs tell the modes apart", more)
        case found.OneResult(result):
            more = ", so the log does not show when it returns anything else"
            yield _gap(f"every run returns {reprlib.repr(result)}", more)
        case found.FailsOn(arguments):
            yield _gap(f"the program fails on {_shown(arguments)}, as no run did")
        case found.DiffersFromFunction(differing):
            if differing is None:
                yield _gap("new inputs kept showing it to differ from the function")
            else:
                yield _gap(f"it differs from the function on {_shown(differing)}")
        case found.UntakenBranch(address, site, test):
            text = f"no input took the branch at {address} the other way"
            if site and test:
                yield Ruling(Kind.GUARD, text, "", [site], test)
            else:
                yield _gap(text, ", and what it tests is not known")
        case found.RefusedOverflow(expressions):
            quoted = listed([f"`{x}`" for x in expressions])
            yield Ruling(Kind.GUARD, f"it refuses an overflow of {quoted}")
        case found.RefusedMagnitude(bound):
            yield Ruling(Kind.GUARD, f"it refuses numbers beyond {bound}, as it differs on some")
        case found.BeyondVariables(obstacle):
            yield _gap(_OBSTACLES[obstacle])
        case _:
            yield from _notes(finding)


_MISMATCHES = {
    Mismatch.START: (Kind.GAP, "the program does not start as {} did"),
    Mismatch.STUCK: (Kind.GAP, "the program cannot go on as {} did"),
    Mismatch.CHANGES: (Kind.GAP, "the program changes memory otherwise than {}"),
    Mismatch.SOURCE: (Kind.GAP, "the source as written fails on {}"),
    Mismatch.OUTPUTS: (Kind.GAP, "the program gives other outputs than {}"),
    Mismatch.EXCEPTION: (Kind.NOTE, "On invalid input it does not fail as {} did"),
    Mismatch.CUT: (Kind.NOTE, "Cut off: {}"),
}
_OBSTACLES = {
    found.Obstacle.LINKED: "it uses structures linked by pointers, which are not recovered",
    found.Obstacle.STATEFUL: "it keeps state from one call to the next, and the program has none",
    found.Obstacle.UNCONSTRUCTED: "it reads variables of a file whose constructors fail",
}
_DOUBTS = {
    Doubt.NO_END: "no run was seen to end, and the program goes on to values unlike any logged",
    Doubt.ROW_LIMIT: "{count:,} runs stop after {rows:,} rows, which may be the logger's limit",
    Doubt.CUT_AT_LIMIT: "{count:,} runs are cut off after {rows:,} rows, and none shows more",
    Doubt.MAY_BE_CUT: "many runs are cut off, and so may be the {count:,} that end",
    Doubt.MAY_END: "the log was cut off, or the program lacks a way to end as {runs} did",
}


def _gap(
    text: str, more: str = "", site: FittingSite | None = None, term: Term | None = None
) -> Ruling:
    return Ruling(Kind.GAP, text, more, [site] if site else (), term)


def _on_coverage(coverage: found.Coverage) -> Iterator[Ruling]:
    runs, unseen = ENOUGH_RUNS, _UNSEEN
    if coverage.states_inferred:
        runs, unseen = _RUNS_IF_INFERRED, _UNSEEN_IF_INFERRED
        yield Ruling(Kind.NOTE, "The log names no states, so they were inferred from its changes")
    if coverage.different < runs:
        unit = "stretch(es) of steps" if coverage.steps else "different whole run(s)"
        unit = "different row(s)" if coverage.is_table else unit
        yield _gap(f"it rests on {coverage.different} {unit}, and needs at least {runs}")
    elif coverage.unseen < unseen and coverage.attempts > 2 and not coverage.circling:
        yield _gap("it had to learn from nearly every run, so too few are left to check it")


def _on_an_input(unseen: found.UnseenInput) -> Ruling:
    name, missing, site = unseen.name, unseen.missing, unseen.site
    if site is None:
        test = op("is_no_member", Variable(name), literal(tuple(unseen.seen)))
        return Ruling(Kind.GUARD, f"no run shows any other {name}", term=test)
    test = op("is_member", Variable(name), literal(tuple(missing)))
    if len(missing) == 1:
        test = op("==", Variable(name), Constant(missing[0]))
    text = f"no run shows {name} = {listed(list(map(repr, missing)))} in {site.point}"
    return Ruling(Kind.GUARD, text, "", [site], test)


def _on_a_hole(hole: found.Unexplained) -> Ruling:
    more = ", and the search ran out of budget" if hole.out_of_budget else ""
    if isinstance(closest := hole.closest, found.Noise):
        more += (
            f". No exact program gives it: {closest.signs}. The closest is {_quoted(closest.term)}"
        )
    elif closest:
        misses = (
            f"after {row} it {'fails' if type(given) is Failed else f'gives {reprlib.repr(given)}'}"
            f", not {reprlib.repr(logged)}"
            for row, given, logged in closest.misses
        )
        more += (
            f". The closest is {_quoted(closest.term)}, which fits {closest.fitting:,} of "
            f"{closest.rows:,} rows; {'; '.join(misses)}"
        )
    if hole.is_variable and hole.is_read and hole.may_be_input:
        more += f". If it is read from outside, declare it an input (--input {hole.what})"
    elif hole.is_variable:
        more += ". Log what it depends on"
    if hole.is_variable:
        more += f"; if it is no part of the program, leave it out (--ignore {hole.what})"
    term = Variable(hole.what) if hole.is_variable else UNEXPLAINED
    return Ruling(Kind.GAP, f"nothing explains {hole.what}", more, hole.sites, term)


def _notes(finding: found.Observation) -> Iterator[Ruling]:
    texts = []
    match finding:
        case found.AgreesWithFunction(inputs, largest):
            sizes = f", up to {largest} times as large as the given ones" if largest else ""
            texts = [f"It also agrees with the function on {inputs:,} made-up inputs{sizes}"]
        case found.BranchesTaken(both_ways, reached, fixed, skipped):
            texts = [
                f"{both_ways} of its {reached} branch(es) were taken both ways"
                + f"; {fixed} test(s) what no input was seen to move" * bool(fixed)
                + f"; {skipped} lie(s) in code that the program does without" * bool(skipped)
            ]
        case found.Sizes(parameters):
            texts = [f"Sizes seen: {'; '.join(parameters)}"] if parameters else []
        case found.OneSided(sites):
            if sites:
                text = "A step that never did anything may hide a branch"
                yield Ruling(Kind.NOTE, text, "", sites)
        case found.InferredVariable(name, sites):
            text = f"Hidden: `{name}` is not in the log, and was inferred. It is set"
            yield Ruling(Kind.NOTE, text, "", sites, Variable(name))
        case found.WrongRows(rows):
            if rows:
                texts = [f"Contradicted by the rows around, counting from 0: {listed(rows)}"]
        case found.RoundedInputs(names):
            texts = [
                f"The log has rounded {listed(names)}, so outputs fit only as well as that allows"
            ]
        case found.HiddenVariable(name, meaning, start):
            texts = [f"Hidden: `{name}` is {meaning}. It starts {start}"]
        case found.Endless():
            texts = ["No run was seen to end, so the program never does"]
        case found.RoundedReals(decimals):
            shown = listed([f"{name} ({count})" for name, count in decimals.items()])
            texts += [f"Replayed within their rounding, to so many decimals: {shown}"]
        case found.ColumnsRead(state, ignored, late_inputs):
            if state:
                texts += [
                    f"The column {state} acts as the program counter, and was taken for the state"
                    f"; if it is a mere variable, say so (--variable {state})"
                ]
            if late_inputs:
                texts += ["Each row was taken to hold the input that led to it"]
            if ignored:
                texts += [f"Left out as no part of the program: {', '.join(ignored)}"]
        case _:
            assert_never(finding)
    yield from (Ruling(Kind.NOTE, text) for text in texts)


def _span(margin: found.Margin) -> str:
    ends = (("above", margin.low), ("below", margin.high))
    words = (f"{word} {end:.10g}" for word, end in ends if abs(end) != float("inf"))
    return f"the case of {_quoted(margin.quantity)} {' and '.join(words)}".rstrip()


def _quoted(term: Term) -> str:
    return f"`{term_text(term)}`"


def _shown(arguments: Arguments) -> str:
    text = ", ".join(map(repr, arguments))
    return text if len(text) < 200 else f"{text[:200]} ..."
