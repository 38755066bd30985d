"""Weighs each part of a program against the runs that bear it out.

A long term fits a few rows by chance, and a special case fits one odd run. So several different
runs must need each clause and each outcome of a part, and the part must be shorter, in bits, than
what it explains. A condition that seldom holds explains little, however many rows say "false".
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from algolearn.files.object_columns import is_set
from algolearn.ir.digraphs import back_edges
from algolearn.ir.expressions import Constant, Operation, Term, subterms
from algolearn.ir.library import RELATIONS
from algolearn.recovery.fit.repair import closest_term
from algolearn.recovery.fit.search_context import FittingSite
from algolearn.recovery.flow_analysis import natural_loop
from algolearn.recovery.infer.clues import may_imitate_a_variable
from algolearn.recovery.verify.findings import (
    Finding,
    OneResult,
    Overfitted,
    SingleRound,
    ThinlySupported,
)
from algolearn.recovery.verify.interpreter import DraftInterpreter
from algolearn.recovery.verify.parts import Part, Role, with_term
from algolearn.recovery.verify.trial import Trial, differing
from algolearn.rows import Indices, Mask
from algolearn.synthesis.costs import ENOUGH_RUNS, LEAST_SUPPORT, subset_bits
from algolearn.synthesis.terms.building import NONE, free_variables, op, operands_of, variants
from algolearn.synthesis.terms.coincidence import ROUNDING, lossy_parts
from algolearn.synthesis.terms.evidence import (
    FittedTerm,
    fitting_rows,
    is_exhaustive,
    is_weak,
    says_too_much,
    without_a_part,
)
from algolearn.synthesis.terms.examples import at_rows
from algolearn.synthesis.terms.pricing import BITS_PER_COST, constant_cost, cost
from algolearn.synthesis.terms.values import CONTAINERS, MUTABLE, same
from algolearn.synthesis.words.tables import look_ups

# With no states the search also chooses where the branches are, so coincidence is likelier.
_SUPPORT_IF_INFERRED = 5
# The cost of a comparison of a variable with any constant, which its margin keeps in check.
_PLAIN_TEST = 4
# A run that needs a clause says about six bits, which pay for this much of its cost.
_COST_FOR_A_RUN = 6 // BITS_PER_COST


def weak_parts(trial: Trial) -> Iterator[Finding]:
    for part in trial.rows:
        if thin := next(_thin_support(trial, part), None):
            yield thin
        elif _is_overfitted(trial, part):
            yield Overfitted(part)
    yield from _one_result(trial)
    yield from _single_rounds(trial)


def _single_rounds(trial: Trial) -> Iterator[SingleRound]:
    """Of a `while` loop that few runs enter, and none twice, many tests fail the second time."""
    for name, routine in trial.draft.routines.items():
        back = back_edges(routine.point_pairs, routine.start)
        for header in dict.fromkeys(
            x for _, x in sorted(back, key=str) if not routine.nodes[x].loop
        ):
            body = natural_loop(routine.point_pairs, back, header)
            inside = {
                x: rows
                for x, rows in trial.rows.items()
                if x.site.function == name and x.site.point in body
            }
            rounds = {
                np.bincount(rows.examples.runs).max()
                for x, rows in inside.items()
                if x.site.target in body
            }
            if rounds == {1} and any(is_weak(rows) for x, rows in inside.items() if x.is_test):
                yield SingleRound(FittingSite(name, header))


def _one_result(trial: Trial) -> Iterator[OneResult]:
    log = trial.log
    lasts = np.flatnonzero(log.last & is_set(log.returned) & ~trial.split.tests)
    results = log.returned[lasts].tolist()
    if results and results[0] is not None and all(same(x, results[0]) for x in results):
        columns = (log.variables[name] for name in trial.draft.parameters)
        pairs = (
            pair
            for x in columns
            for pair in zip(x[trial.firsts[log.run[lasts]]], x[lasts], strict=True)
        )
        if all(same(given, left) for given, left in pairs if isinstance(given, MUTABLE)):
            yield OneResult(results[0])


def _decides(rows: FittedTerm) -> bool:
    is_truth = isinstance(rows.term, Operation) and set(map(type, rows.wanted)) == {bool}
    return rows.is_condition or is_truth


def _thin_support(trial: Trial, part: Part) -> Iterator[ThinlySupported]:
    outcomes: list[Term] = []
    if _decides(trial.rows[part]):
        outcomes = [Constant(True), Constant(False)]
    elif part.role is Role.ITEMS:
        # A loop that never starts, and one that does not stop at its bound.
        outcomes = [op("make_list"), op("add", part.term, op("make_list", NONE))]
    elif part.role is Role.UNLOGGED and part.assigned:
        outcomes = [part.assigned]
    elif cost(part.term) > _PLAIN_TEST and {*map(type, wanted := trial.rows[part].wanted)} == {int}:
        # A long term whose value hardly ever varies is a test in disguise.
        outcomes = [Constant(Counter(wanted).most_common(1)[0][0])]
    for simpler in (*outcomes, *variants(part.term, without_a_part), *_shorter(trial.rows[part])):
        is_branch = trial.inferred and part.is_test and simpler in outcomes
        needed = _SUPPORT_IF_INFERRED if is_branch else LEAST_SUPPORT
        if simpler not in outcomes:
            needed = max(needed, (cost(part.term) - cost(simpler)) // _COST_FOR_A_RUN)
        runs = trial.objectors(part, simpler, needed)
        if 0 < len(runs) < needed and not _is_base_case(trial, part, simpler, runs):
            yield ThinlySupported(part, trial.run_names(runs), needed)


def _shorter(rows: FittedTerm) -> Iterator[Term]:
    """A long condition may be a short one with a few exceptions, which no clause of it shows."""
    if _decides(rows) and cost(rows.term) > 3 * _PLAIN_TEST:
        term, _ = closest_term(rows.examples, rows.wanted)
        if term and cost(term) < cost(rows.term):
            yield term


def _is_base_case(trial: Trial, part: Part, simpler: Term, runs: Sequence[int]) -> bool:
    """Whether no other run could bear out the clause, as only the empty list does `if not a`.

    It must be short, and may single out no value that could as well be a threshold. That its runs
    come again says nothing for the term, but shows that they are no wrong rows.
    """
    if sum(trial.copies[run] for run in runs) < LEAST_SUPPORT:
        return False
    is_result = (
        isinstance(simpler, Constant) and part.role is Role.VALUE and _decides(trial.rows[part])
    )
    if is_result or cost(part.term) - cost(simpler) > _PLAIN_TEST:
        return False
    if part.role is Role.ITEMS:
        # Items show only as far as the loop gets, so it is the made-up runs' ends that tell.
        changed, made_up = DraftInterpreter(with_term(trial.draft, part, simpler)), trial.similar
        return all(same(made_up.outcome(changed, k), x) for k, x in enumerate(made_up.outcomes))
    rows = trial.rows[part]
    needing = differing(rows, simpler, np.arange(len(rows.wanted)))
    for clause in set(subterms(part.term)) - set(subterms(simpler)):
        for side, other in zip(sides := operands_of(clause, *RELATIONS), sides[::-1], strict=True):
            if _is_threshold(side) and not _has_neighbours(rows, other, needing):
                return False
    return not len(trial.similar.where(part, lambda rows: ~fitting_rows(rows, simpler)))


def _is_threshold(side: Term) -> bool:
    return isinstance(side, Constant) and constant_cost(side.value) > 1


def _has_neighbours(rows: FittedTerm, quantity: Term, among: Indices) -> bool:
    """Whether on these rows it is a label, or an integer with both of its neighbours logged."""
    seen = rows.examples.values(quantity)
    return all(
        type(x) is str or (type(x) is int and x - 1 in seen and x + 1 in seen)
        for x in at_rows(seen, among)
    )


def _hides_thresholds(rows: FittedTerm) -> bool:
    """Whether it rounds many numbers at too few steps to tell that from as many `if`s."""
    if rows.is_condition and any(lossy_parts(rows.term)) and len(free_variables(rows.term)) == 1:
        column = rows.examples.column(*free_variables(rows.term))
        if set(map(type, column)) == {int} and len(set(column)) > ENOUGH_RUNS:
            truths = [y for _, y in sorted(zip(column, map(bool, rows.wanted), strict=True))]
            return 0 < int(np.count_nonzero(np.diff(truths))) < LEAST_SUPPORT
    for rounding in subterms(rows.term):
        if operands := operands_of(rounding, *ROUNDING):
            reals = {x for x in rows.examples.values(operands[0]) if type(x) is float}
            steps = len(set(rows.examples.values(rounding))) - 1
            if len(reals) > ENOUGH_RUNS and steps < LEAST_SUPPORT:
                return True
    return False


def _only_lists_its_rows(rows: FittedTerm) -> bool:
    """Whether over a tenth of the runs read an entry of a table that no other run reads.

    As many new runs would then need an entry that it lacks.
    """
    runs = rows.examples.runs.tolist()
    for table, key in (x.operands for x in look_ups(rows.term)):
        if isinstance(table, Constant) and isinstance(table.value, dict):
            reads = set(zip(map(repr, rows.examples.values(key)), runs, strict=True))
            readers = Counter(x for x, _ in reads)
            if 10 * len({run for x, run in reads if readers[x] == 1}) > len(set(runs)):
                return True
    return False


def _may_stand_for_a_variable(trial: Trial, part: Part) -> bool:
    """Steps that do nothing may set one that the log lacks, and a long term can imitate that."""
    idle = sum(x.role is Role.IDLE and x.site.function == part.site.function for x in trial.rows)
    if trial.inferred or not (idle > 1 or trial.draft.hidden):
        return False
    rows = trial.rows[part]
    own = (x for x in subterms(part.term) if operands_of(x, "choose") and rows.examples.offers(x))
    choices = (FittedTerm(x, rows.examples, rows.examples.values(x)) for x in own)
    return any(map(may_imitate_a_variable, [rows] if part.is_test else choices))


def _is_one_case(rows: FittedTerm, among: Mask) -> bool:
    """Whether it reads the same containers on all these rows, whatever else their runs differ in.

    A result that is true only of the empty list may be any test of all its items.
    """
    columns = [rows.examples.column(x)[among] for x in free_variables(rows.term)]
    return bool(among.any()) and all(
        isinstance(x[0], CONTAINERS) and all(same(x[0], y) for y in x) for x in columns
    )


def _is_overfitted(trial: Trial, part: Part) -> bool:
    rows = trial.rows[part]
    if trial.circling and is_exhaustive(rows.examples):
        return False
    if (
        _hides_thresholds(rows)
        or _only_lists_its_rows(rows)
        or _may_stand_for_a_variable(trial, part)
    ):
        return True
    if not _decides(rows):
        return says_too_much(rows)
    holds = np.array(rows.wanted, bool)
    count = np.count_nonzero if trial.split.in_stretches else rows.examples.support
    usual = count(holds) > count(~holds)
    rarer = holds != usual
    if part.role is Role.VALUE and _is_one_case(rows, rarer):
        return True
    price = cost(rows.term)
    if price <= _PLAIN_TEST or subset_bits(len(holds), count(rarer)) >= BITS_PER_COST * price:
        return False
    runs = np.unique(rows.examples.runs[rarer]).tolist()
    return not _is_base_case(trial, part, Constant(bool(usual)), runs)
