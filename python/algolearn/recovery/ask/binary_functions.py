"""Asks a compiled function, which is far cheaper to run than to trace.

So a few small inputs are logged, and the program is compared by its results on all others. The log
is made anew from its traces in each round: a counterexample may show a variable that the others did
not, and a step that nothing explains is divided into shorter ones.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from algolearn.binaries.elf import WRITE
from algolearn.binaries.exploration import ASKED, LOGGED, SMALL, TRACED, Case, shortcuts
from algolearn.binaries.function import Binary
from algolearn.binaries.inputs import magnitude_of, size_of
from algolearn.binaries.instructions import Instruction
from algolearn.binaries.steps import BinaryLog, WatchedTest
from algolearn.errors import InputError, LimitError
from algolearn.ir.expressions import Constant, Term
from algolearn.limits import check_count
from algolearn.logs.recording.record import listed_inputs
from algolearn.recovery.ask.adapter import Adapter
from algolearn.recovery.ask.comparison import Comparison
from algolearn.recovery.ask.compiled_terms import CompiledContext, called_imports
from algolearn.recovery.ask.fuzzing import Arguments
from algolearn.recovery.ask.overflow import outcome_on
from algolearn.recovery.ask.rounds import ActiveRecovery, with_lessons
from algolearn.recovery.draft import Draft
from algolearn.recovery.fit.explanation import Explainer, LogExplanation
from algolearn.recovery.fit.search_context import FittingSite
from algolearn.recovery.observe.frames import ProgramPoint
from algolearn.recovery.observe.log_split import LogSplit
from algolearn.recovery.observe.recoverable import check_recoverable
from algolearn.recovery.result import Recovery, recovery_of
from algolearn.recovery.verify import findings as found
from algolearn.recovery.verify.findings import Finding, Obstacle
from algolearn.recovery.verify.policy import has_gap
from algolearn.recovery.verify.trial import Trial
from algolearn.recovery.verify.verification import findings_of
from algolearn.recovery.write.source import loaded
from algolearn.synthesis.costs import ENOUGH_RUNS
from algolearn.synthesis.terms.building import op
from algolearn.synthesis.terms.effort import EFFORTS, QUICK, SECOND, Effort, WorkBudget

_RUNS = 120
# A jump is worth more runs in the log until it has this many.
_WELL_SEEN = 10
_COUNTEREXAMPLES = 16
# So many rounds may try to learn what a program could as well refuse.
_TRIES_AT_EXTREMES = 2
# For the quick searches of all rounds, many of which fail and only lead to shorter steps.
_QUICK_WORK = 14 * SECOND
# The most operations in a step, once a longer one has failed, and then once that has.
_GRAINS = (3, 1)


class BinaryRecovery(ActiveRecovery):
    def __init__(self, binary: Binary, inputs: Any, runs: int | None, seed: int) -> None:
        self._binary, self._signature = binary, binary.signature
        self._explorer = explorer = binary.explorer(seed)
        self._runs = check_count(runs or _RUNS, "runs")
        listed = [] if inputs is None else listed_inputs(binary, inputs, runs, seed)
        self._given = list(map(self._signature.encoded, listed))
        self._ordinary = explorer.ordinary(self._runs, self._given)
        if self._given and not self._ordinary:
            explorer.check_any_ended()
        explorer.explore()
        explorer.check_any_ended()
        self._lessons: list[Case] = []
        rare = explorer.rare(self._ordinary, _WELL_SEEN)
        self._ordinary += [x for x in rare if explorer.traced(x, 2 * LOGGED)]
        if not self._ordinary:
            raise LimitError(f"no run ends within the {TRACED:,} instructions that are traced")
        # A number in two registers shows as one while it needs only the lower.
        narrow = [x for x in self._ordinary if not self._needs_two_words(x)]
        if len(narrow) >= 2 * ENOUGH_RUNS:
            self._ordinary = narrow
        self._skipped = shortcuts(explorer.cases)
        if len(self._logged()) < self._runs // 2 and self._skipped:
            self._gather()
        self._grain: dict[int, int] = {}
        self._context = CompiledContext(quick=WorkBudget(_QUICK_WORK))
        # A program that differs only on very large numbers, with any bound that refuses them.
        self._fallback: tuple[LogExplanation, BinaryLog, int | None] | None = None
        self._tries = _TRIES_AT_EXTREMES

    def _needs_two_words(self, case: Case) -> bool:
        word, signature = self._binary.image.processor.word, self._signature
        values = case.ending.result, *case.arguments
        return any(
            magnitude_of((value,)) >> 8 * word - 1
            for x, value in zip((signature.result, *signature.parameters), values, strict=True)
            if x and x.type.size > word and not x.type.real and value is not None
        )

    def _logged(self) -> list[Case]:
        plain = (x for x in self._ordinary if self._skipped.isdisjoint(_code(x)))
        return list(dict.fromkeys([*self._lessons, *plain]))

    def _explained(self) -> LogExplanation:
        explanation = self._fitted([QUICK])
        while explanation.fitting.pending and not self._log.is_linked:
            if not self._refine(explanation):
                return explanation if self._fallback else self._fitted(EFFORTS)
            explanation = self._fitted([QUICK])
        return explanation

    def _fitted(self, efforts: Sequence[Effort]) -> LogExplanation:
        traces = [x.trace for x in self._logged() if x.trace]
        watched = {self._explorer.tests[x].comparing.address for x in self._untaken()}
        image, reach = self._binary.image, self._explorer.reach
        self._log = BinaryLog(image, self._signature, traces, self._grain, watched, reach)
        check_recoverable(self._log.log)
        # The variables may be other ones now, so what failed before may not.
        known = called_imports(self._log)
        reals: dict[Term, None] = dict.fromkeys(map(Constant, self._log.reals))
        self._context = replace(self._context, failures=set(), known=known, constants=reals)
        if self._log.is_linked:
            self._context.quick = self._context.tabulating = WorkBudget(0)
        explainer = Explainer(self._context, True, self._signature.names, efforts)
        split = with_lessons(LogSplit.of(self._log.log), range(len(self._lessons)))
        return explainer.explain(replace(split, is_compiled=True))

    def _refine(self, explanation: LogExplanation) -> bool:
        """Divides the steps that nothing explains, and says whether any could be."""
        calls = explanation.fitting.builder.calls
        sites = (x.site for x in explanation.fitting.pending)
        addresses = {
            address
            for site in sites
            for address in self._log.addresses(
                site.function, site.point.state, site.target is not None and site not in calls
            )
        }
        finer = {
            x: _GRAINS[x in self._grain] for x in addresses if self._grain.get(x) != _GRAINS[-1]
        }
        self._grain |= finer
        return bool(finer)

    def _probe(self, explanation: LogExplanation, source: str, is_last: bool) -> tuple[bool, bool]:
        """The function's own comparisons have been steered to, so `_open` has the cases."""
        return False, False

    def _differences(self, explanation: LogExplanation, source: str) -> list[Arguments]:
        explorer = self._explorer
        latest = self._lessons[-_COUNTEREXAMPLES:]
        explorer.ask_all(explorer.drawer.near(x.arguments) for x in 6 * latest)
        explorer.grow([x for x in latest if size_of(x.arguments) > SMALL])
        self._comparison = Comparison(explorer, source)
        failing = self._comparison.settle(refusing=False)
        if failing and not failing[0].is_moderate and not self._fallback:
            refusing = Comparison(explorer, source)
            if not (left := refusing.settle()) or (bound := refusing.bound(left)):
                self._fallback = explanation, self._log, bound if left else None
        return [x.arguments for x in failing]

    def _learn(self, arguments: Sequence[Arguments]) -> bool:
        self._tries -= bool(self._fallback)
        if self._tries < 0:
            return False
        explorer, known = self._explorer, set(self._logged())
        cases = [x for x in map(explorer.ask, arguments) if x and x not in known]
        traced = [x for x in cases[: 3 * _COUNTEREXAMPLES] if explorer.traced(x)]
        traced = traced or [x for x in cases[:3] if explorer.traced(x, ASKED)]
        # Those that need no more code, and no wider numbers than must be, teach the most.
        new = [x for x in traced if self._skipped.isdisjoint(_code(x))] or traced
        new = [x for x in new if x.is_moderate] or new
        self._lessons += new[:_COUNTEREXAMPLES]
        self._skipped -= {x for case in new[:_COUNTEREXAMPLES] for x in _code(case)}
        explorer.steer()
        return bool(new)

    def _judged(self, explanation: LogExplanation) -> Recovery:
        """A doubt that the log leaves is put to the function, and so is not in the verdict."""
        trial = Trial.of(explanation)
        findings = findings_of(trial, _is_settled_by_asking)
        self._witnesses = [x.witness for x in findings if isinstance(x, found.Rival) and x.witness]
        # A result may be the same on both sides of a threshold, so runs in its margin are logged.
        self._margins = [replace(x, share=0) for x in findings if type(x) is found.OpenThreshold]
        findings = [
            replace(x, is_variable=False) if isinstance(x, found.Unexplained) else x
            for x in findings
            if not _is_settled_by_asking(x)
        ]
        branches = self._branches(explanation.draft) if not has_gap(findings) else ()
        return recovery_of(trial, [*self._obstacles(), *findings, *branches])

    def _open(self, recovery: Recovery) -> list[Arguments]:
        explorer, drawer = self._explorer, self._explorer.drawer
        inputs = []
        for witness in self._witnesses:
            with suppress(InputError):
                inputs.append(self._signature.conformed(witness))
        cases = explorer.ask_all([*inputs, *map(drawer.near, 8 * inputs)])
        asked = self._comparison.failing(cases)
        is_open = self._margins or any(isinstance(x, found.OpenConstant) for x in recovery.findings)
        if recovery.verified and is_open:
            program = loaded(recovery.with_findings(*self._margins).source)
            ends = ((x, outcome_on(program, x)) for x in explorer.cases if x.is_moderate)
            asked += (x for x, end in ends if end and end.exception == "NotImplementedError")
        return [x.arguments for x in asked]

    def _gather(self) -> bool:
        explorer, known = self._explorer, set(self._ordinary)
        bases = [x.arguments for x in self._logged()]
        new = [x for x in explorer.ordinary(self._runs + len(bases), bases) if x not in known]
        self._ordinary += new
        return bool(new)

    def _untaken(self) -> list[Instruction]:
        tests = self._explorer.tests
        return [x for x in self._explorer.one_way() if not tests[x].cannot_turn]

    def _branches(self, draft: Draft) -> Iterator[Finding]:
        explorer, image = self._explorer, self._binary.image
        watched = list(self._log.tests)
        logged = {x for trace in self._log.traces for x in trace.code}
        untaken, skipped = self._untaken(), 0
        for instruction in untaken:
            comparing = explorer.tests[instruction].comparing
            address = image.shown(instruction.address)
            if comparing not in logged:
                skipped += instruction.is_branch
                continue
            if not (own := [x for x in watched if x.address == comparing.address]):
                yield found.UntakenBranch(address)
            for test in own:
                if test.is_dispatched and all(isinstance(x, Constant) for x in test.terms):
                    continue
                site = FittingSite(test.function, ProgramPoint(test.state))
                routine = draft.routines.get(test.function)
                term = _unseen(test, instruction.on_equality)
                yield found.UntakenBranch(
                    address, site if routine and site.point in routine.nodes else None, term
                )
        one_way = [x for x in explorer.one_way() if x.is_branch]
        reached = sum(x.is_branch for x in explorer.tests)
        fixed = sum(x not in untaken for x in one_way)
        yield found.BranchesTaken(reached - len(one_way), reached, fixed, skipped)

    def _obstacles(self) -> Iterator[Finding]:
        image = self._binary.image
        if self._log.is_linked:
            yield found.BeyondVariables(Obstacle.LINKED)
        if self._explorer.keeps_state():
            yield found.BeyondVariables(Obstacle.STATEFUL)
        read = (x.start for x in self._explorer.reach.values() if x.start not in image.relocated)
        if self._binary.unconstructed and any(image.allows(x, WRITE) for x in read):
            yield found.BeyondVariables(Obstacle.UNCONSTRUCTED)

    def _adapter(self) -> Adapter:
        names = self._signature.names
        pairs = (
            zip(names, x.arguments, x.ending.arguments, strict=True) for x in self._explorer.cases
        )
        changed = frozenset(name for own in pairs for name, old, new in own if old != new)
        return Adapter(self._signature, changed)

    def _with_agreement(self, recovery: Recovery, bound: int | None = None) -> Recovery:
        """The source is compared once more as it is written, with its guards and without."""
        findings: list[Finding] = [found.RefusedMagnitude(bound)] if bound else []
        widths = {}
        for source in {replace(recovery, guess=x).unadapted.text: x for x in (True, False)}:
            comparison = Comparison(self._explorer, source, bound)
            if failing := comparison.settle():
                differs = found.DiffersFromFunction(failing[0].arguments)
                return replace(recovery.with_findings(differs), adapter=self._adapter())
            widths[source] = comparison.widths
        if refused := [x for x, width in comparison.widths.items() if width.refuses]:
            findings.append(found.RefusedOverflow(refused))
        cases = self._explorer.cases
        longest = max(size_of(x.arguments) for x in cases)
        findings.append(found.AgreesWithFunction(len(cases), longest // SMALL))
        adapter = replace(self._adapter(), widths=widths, bound=bound)
        return replace(recovery.with_findings(*findings), adapter=adapter)

    def _without_agreement(self, recovery: Recovery) -> Recovery:
        if self._fallback:
            explanation, self._log, bound = self._fallback
            if (bounded := self._judged(explanation)).verified:
                return self._with_agreement(bounded, bound)
        return replace(recovery, adapter=self._adapter())


def _is_settled_by_asking(finding: Finding) -> bool:
    """So is any doubt about a part, but for the entries of a table that no run has read."""
    if isinstance(finding, found.SingleRound | found.OneSided):
        return True
    return hasattr(finding, "part") and not isinstance(finding, found.OpenConstant)


def _code(case: Case) -> set[Instruction]:
    return case.trace.code if case.trace else set()


def _unseen(test: WatchedTest, on_equality: bool) -> Term | None:
    """What no logged run had the two sides of the test do, among which is what would turn it."""
    pairs = set(zip(*test.values, strict=True))
    if any(None in x for x in pairs) or all(isinstance(x, Constant) for x in test.terms):
        return None
    signs = {(x > y) - (x < y) for x, y in pairs}
    if on_equality:
        relation = "!=" if signs == {0} else None if 0 in signs else "=="
    else:
        relations = {"<=": {1}, "<": {0, 1}, ">=": {-1}, ">": {-1, 0}, "!=": {0}}
        relation = next((x for x, seen in relations.items() if seen == signs), None)
        # A test without a sign takes a negative number for a large one.
        if not relation and all(x < 0 <= y or x > y for x, y in pairs):
            return op("and", op(">=", test.terms[0], Constant(0)), op("<=", *test.terms))
    return op(relation, *test.terms) if relation else None
