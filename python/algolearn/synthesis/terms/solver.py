"""Finds the cheapest term that gives the wanted value on every row.

Terms are proposed from a few rows and checked, as Python, on all. One that fails adds the rows
where it does, and the proposals start again.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np

from algolearn.files.snapshots import NOT_PLAIN, UNSET
from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.rows import Indices, Mask
from algolearn.synthesis.costs import LEAST_SUPPORT, Evidence
from algolearn.synthesis.terms import solved
from algolearn.synthesis.terms.bank import TermBank
from algolearn.synthesis.terms.building import NONE, joined, literal, negated, op, operands_of
from algolearn.synthesis.terms.canonical import canonical, folded
from algolearn.synthesis.terms.coincidence import lossy_parts, may_be_chance
from algolearn.synthesis.terms.conditions import find_condition
from algolearn.synthesis.terms.effort import NORMAL, QUICK, ROUGH, Effort, OutOfBudget, WorkBudget
from algolearn.synthesis.terms.evidence import (
    FittedTerm,
    contradicts_itself,
    is_weak,
    lacks_support,
)
from algolearn.synthesis.terms.examples import Among, Between, Examples, at_rows, subsample
from algolearn.synthesis.terms.leaves import leaves
from algolearn.synthesis.terms.numbers import proposals
from algolearn.synthesis.terms.pricing import BITS_PER_COST, cost
from algolearn.synthesis.terms.reductions import reduction_proposals
from algolearn.synthesis.terms.refinement import Refinement
from algolearn.synthesis.terms.regrouping import regroupings
from algolearn.synthesis.terms.rounding import fits_within_rounding, logged_decimals, reach_of
from algolearn.synthesis.terms.sequences import sequence_proposals
from algolearn.synthesis.terms.term_search import TermSearch
from algolearn.synthesis.terms.texts import letter_test, on_letters, text_proposals
from algolearn.synthesis.terms.values import CONTAINERS, NUMBERS, same
from algolearn.synthesis.words import laws, tables

_ROWS = 32
_ROWS_FOR_TEMPLATES = 120
_MORE_ROWS = 4
_ROUNDS = 12
_DEEPEST = 5
_MOST_CONTAINERS = 30
_LONGEST_LITERAL = 12
_VALUES_OF_A_WORD = 16
# A term may be this many times further from a rounded real than rounding that one would put it.
_UNITS_OFF = 8
_LONGEST_PIECE = 6
_SHORT = 6
_LONG = 12
_WORK_FOR_A_CHECK = 250_000
_WORK_FOR_A_ROW = 300

# From some of the rows to batches of terms that fit those.
_Proposer = Callable[[Indices], Iterable[Iterable[Term]]]
_TemplateProposer = Callable[[TermSearch, Examples, Sequence[Any]], Iterator[Term]]


@dataclass(frozen=True)
class Solver:
    """`known` are terms that the program uses elsewhere, which cost little here.

    `earlier` are those that were found for this statement from fewer rows, and are tried first.
    What is found now is added to `found`.
    """

    effort: Effort
    budget: WorkBudget
    known: Sequence[Term] = ()
    earlier: Sequence[Term] = ()
    found: list[FittedTerm] = field(default_factory=list)
    depth: int = 0
    choices: int = 2
    # The decimals of the variables whose logged reals stand for all that round to them.
    rounded: Mapping[str, int] = field(default_factory=dict)

    def lighter(self) -> "Solver":
        return (
            replace(self, effort=QUICK) if self.effort.thorough or self.effort.tabulates else self
        )

    def term(self, examples: Examples, wanted: Sequence[Any]) -> Term | None:
        return next(self.terms(examples, wanted), None)

    def terms(self, examples: Examples, wanted: Sequence[Any]) -> Iterator[Term]:
        """A few that fit, the likeliest first."""
        if (
            not len(examples)
            or self.depth > _DEEPEST
            or any(x is UNSET or (type(x) is str and x == NOT_PLAIN) for x in wanted)
        ):
            return
        if self.effort.thorough and not self.rounded and contradicts_itself(examples, wanted):
            return
        inner = self._inner()
        earlier = (
            x for x in self.earlier if examples.offers(x) and self._fits(examples, x, wanted)
        )
        try:
            for term in chain(earlier, inner._terms(examples, wanted)):
                term = _retyped(term, examples, wanted)
                given = examples.values(term) if self.rounded else wanted
                self.found.append(FittedTerm(term, examples, given))
                yield term
        except OutOfBudget:
            # If only this one term's budget is used up, the caller may try another.
            if self.budget.is_spent:
                raise

    def condition(self, examples: Examples, wanted: Mask) -> Term | None:
        """None too if the rows are all of one kind, since they then show no condition."""
        if (
            wanted.all()
            or not wanted.any()
            or (self.effort.thorough and contradicts_itself(examples, wanted.tolist()))
        ):
            return None
        try:
            earlier = self._earlier_condition(examples, wanted)
            test = earlier or self._inner()._condition(examples, wanted)
        except OutOfBudget:
            if self.budget.is_spent:
                raise
            return None
        if test:
            self.found.append(FittedTerm(test, examples, wanted.tolist(), is_condition=True))
        return test

    def containers(self, examples: Examples) -> list[tuple[Term, list[Any]]]:
        """The variables and cells that hold a container or a text on every row, with those."""
        few = leaves(examples.take(subsample(np.arange(len(examples)), 12)), self.known)
        bank = TermBank(few, 600, self.budget, most_cost=4).grown()
        terms = bank.terms(bank.native.plain(True, 2 * _MOST_CONTAINERS))
        # Equal containers are one term to a bank, but only one of them may be the right one.
        variables = [
            Variable(name)
            for name in sorted(examples.costs, key=examples.costs.__getitem__)
            if name not in examples.labels
        ]
        first = {x: examples.column(x.name)[0] for x in variables}
        keys = [x for x in variables if type(first[x]) in (int, str)]
        terms += [
            op(".get", x, key, op("make_list"))
            for x in variables
            if type(first[x]) is dict
            for key in keys
        ]
        found = []
        for term in islice(dict.fromkeys([*variables, *terms]), len(variables) + _MOST_CONTAINERS):
            self.budget.spend(_WORK_FOR_A_CHECK // 4 + _WORK_FOR_A_ROW * len(examples))
            values = examples.values(term)
            if all(isinstance(x, (*CONTAINERS, str)) for x in values):
                found.append((term, values))
        return found

    def _inner(self) -> "Solver":
        budget = WorkBudget(self.effort.work, self.budget)
        return replace(self, budget=budget, earlier=(), found=[], depth=self.depth + 1)

    def _earlier_condition(self, examples: Examples, wanted: Mask) -> Term | None:
        offered = filter(examples.offers, self.earlier)
        return next((test for test in offered if examples.separates(test, wanted)), None)

    def _condition(self, examples: Examples, wanted: Mask) -> Term | None:
        # Where a program works on bits, a test of the top one is likelier than a threshold.
        on_bits = self.effort.thorough or any(map(laws.is_bitwise, self.known))
        if on_bits and (bit := laws.find_bit_test(examples, wanted, self.known)):
            return bit
        if self.rounded and (test := solved.solved_test(examples, wanted.tolist(), self.rounded)):
            return test
        if test := letter_test(examples, wanted):
            return test
        test = find_condition(examples, wanted, self.known, self.effort, self.budget)
        test = test and on_letters(test)
        fitted = test and FittedTerm(test, examples, wanted.tolist(), is_condition=True)
        # A quick search that patches a formula for one or two runs leaves it to a thorough one.
        if fitted and not self.effort.thorough and lacks_support(fitted):
            return None
        if fitted:
            may_be_a_reduction = cost(fitted.term) > _LONG and is_weak(fitted)
        else:
            may_be_a_reduction = self.effort.thorough
        if may_be_a_reduction:
            with suppress(OutOfBudget):
                reduced = next(
                    self._from_templates(reduction_proposals, examples, wanted.tolist()), None
                )
                return min(filter(None, (test, reduced)), key=cost, default=None)
        return test

    def _terms(self, examples: Examples, wanted: Sequence[Any]) -> Iterator[Term]:
        kinds = set(map(type, wanted))
        first = wanted[0]
        may_choose = self.choices and not kinds & {Among, Between}
        if not kinds & {Among, Between} and all(same(x, first) for x in wanted):
            yield from self._constants(examples, wanted)
        elif kinds == {bool}:
            if test := self._condition(examples, np.array(wanted, bool)):
                yield test if {*map(type, examples.values(test))} == {bool} else op("bool", test)
            elif may_choose:
                yield from self._toggled(examples, wanted)
        else:
            if not any(issubclass(kind, CONTAINERS) for kind in kinds):
                for term in self._likeliest(examples, wanted):
                    if may_choose and may_be_chance(term, examples):
                        choices = islice(self._choices(examples, wanted), 1)
                        plain = (x for x in choices if not any(lossy_parts(x)))
                        yield from (x for x in plain if cost(x) <= cost(term) + _SHORT)
                    if kinds == {int} and cost(term) > _SHORT and any(lossy_parts(term)):
                        found = self.lighter()._laws(examples, wanted)
                        yield from (x for x in found if cost(x) < cost(term))
                    yield laws.respelled(term, examples)
            if kinds == {int}:
                yield from self._laws(examples, wanted)
            if kinds == {str}:
                yield from self._from_all_rows(text_proposals, examples, wanted)
                yield from self._from_all_rows(tables.digit_proposals, examples, wanted)
            if self.effort.tabulates:
                yield from self._from_all_rows(tables.table_proposals, examples, wanted)
            if may_choose and self.effort.tabulates:
                # An arm may be a table, and the slow formulas would leave no budget for that.
                may_choose = False
                yield from self._choices(examples, wanted)
            if kinds <= {int, float}:
                yield from self._solved(examples, wanted)
            if may_choose and kinds == {str} and max(map(len, wanted)) <= _LONGEST_PIECE:
                # A short text is likelier one of a few pieces than a comprehension.
                may_choose = False
                yield from self._choices(examples, wanted)
            if len(kinds) == 1 and isinstance(first, (*CONTAINERS, str)):
                yield from self._from_templates(sequence_proposals, examples, wanted)
            elif any(issubclass(kind, CONTAINERS) for kind in kinds):
                variables = (Variable(name) for name in examples.costs)
                yield from (term for term in variables if examples.fits(term, wanted))
            if kinds <= NUMBERS and self.effort.thorough:
                yield from self._from_templates(reduction_proposals, examples, wanted)
            if may_choose:
                yield from self._choices(examples, wanted)

    def _solved(self, examples: Examples, wanted: Sequence[Any]) -> Iterator[Term]:
        """Among few values, a formula with constants of its own would fit by chance."""
        if self.rounded:
            yield from (
                x for x in self.known if examples.offers(x) and self._fits(examples, x, wanted)
            )
        if len(set(wanted)) < _VALUES_OF_A_WORD or (self.depth > 1 and not self.rounded):
            return
        # The slow forms wait for the pass that follows a thorough search.
        work = 5 if self.effort.tabulates else 1
        yield from solved.solved_terms(examples, wanted, self.known, work, self.rounded)
        self.budget.spend(work**2 * solved.WORK + 10 * _WORK_FOR_A_ROW * len(examples))
        if self.rounded and (reach := _UNITS_OFF * reach_of(logged_decimals(wanted))):
            near = self._from_a_bank(examples, [Between(x - reach, x + reach) for x in wanted])
            yield from (x for x in islice(near, 1) if self._fits(examples, x, wanted))

    def _fits(self, examples: Examples, term: Term, wanted: Sequence[Any]) -> bool:
        is_near = self.rounded and fits_within_rounding(examples, term, wanted, self.rounded)
        return bool(is_near) or examples.fits(term, wanted)

    def _laws(self, examples: Examples, wanted: Sequence[Any]) -> Iterator[Term]:
        """A quick search spends nothing on them where the values are few."""
        if self.effort.thorough or len(set(wanted)) >= _VALUES_OF_A_WORD:
            self.budget.spend(laws.WORK)
            budget = self.budget if self.effort.thorough else None
            if law := laws.find_law(examples, wanted, self.known, budget):
                yield law

    def _from_all_rows(
        self, templates: _TemplateProposer, examples: Examples, wanted: Sequence[Any]
    ) -> Iterator[Term]:
        """For what may hold a table, which has only the entries that its rows read."""
        self.budget.spend(_WORK_FOR_A_CHECK + 10 * _WORK_FOR_A_ROW * len(examples))
        return (x for x in templates(self, examples, wanted) if examples.fits(x, wanted))

    def _constants(self, examples: Examples, wanted: Sequence[Any]) -> Iterator[Term]:
        """A value that never varies may still be a size, if the log has inputs of just one size."""
        value = wanted[0]
        if type(value) is int and value > 2:
            yield from islice(self._from_a_bank(examples, wanted), 1)
        elif isinstance(value, CONTAINERS) and len(value) > 2:
            yield from (x for x, _ in self.containers(examples) if examples.fits(x, wanted))
            if (
                len(value) > _LONGEST_LITERAL
                or not isinstance(value, list)
                or value.count(value[0]) == len(value)
            ):
                yield from islice(
                    self.lighter()._from_templates(sequence_proposals, examples, wanted), 1
                )
        yield literal(value)

    def _likeliest(self, examples: Examples, wanted: Sequence[Any]) -> Iterator[Term]:
        """A long term that few rows bear out may only be what a small bank had to make do with."""
        for term in self._from_a_bank(examples, wanted):
            if (
                self.effort.terms == QUICK.terms
                and cost(term) > _SHORT
                and is_weak(FittedTerm(term, examples, wanted))
            ):
                wider = replace(self, effort=NORMAL, budget=WorkBudget(NORMAL.work / 3))
                with suppress(OutOfBudget):
                    term = min(term, next(wider._from_a_bank(examples, wanted), term), key=cost)
            yield term

    def _from_a_bank(self, examples: Examples, wanted: Sequence[Any]) -> Iterator[Term]:
        def propose(rows: Indices) -> Iterator[list[Term]]:
            bank = TermBank(leaves(examples.take(rows), self.known), self.effort.terms, self.budget)
            for batch in proposals(bank, at_rows(wanted, rows), self.effort):
                # Reals may round otherwise once the constants are folded.
                forms = dict.fromkeys(form for x in batch for form in (folded(x), x))
                yield [canonical(x, list(examples.costs)) for x in forms]

        rows = _varied(wanted, _ROWS if not self.effort.thorough else _ROWS + _ROWS // 2)
        return self._refined(examples, wanted, rows, propose)

    def _from_templates(
        self, templates: _TemplateProposer, examples: Examples, wanted: Sequence[Any]
    ) -> Iterator[Term]:
        def propose(rows: Indices) -> Iterator[list[Term]]:
            return ([x] for x in templates(self, examples.take(rows), at_rows(wanted, rows)))

        return self._refined(examples, wanted, _varied(wanted, _ROWS_FOR_TEMPLATES), propose)

    def _refined(
        self, examples: Examples, wanted: Sequence[Any], rows: Indices, propose: _Proposer
    ) -> Iterator[Term]:
        def batches(rows: Indices) -> Iterator[Iterator[Term]]:
            few, expected = examples.take(rows), at_rows(wanted, rows)
            for batch in propose(rows):
                yield filter(None, (self._exact(x, few, expected) for x in batch))

        def misses(term: Term) -> Indices:
            self.budget.spend(_WORK_FOR_A_ROW * len(examples))
            return examples.misses(term, wanted)

        refinement = Refinement(rows, _MORE_ROWS, _ROUNDS)
        yield from refinement.fitting(batches, misses)
        self.budget.note(refinement.stop)

    def _exact(self, term: Term, few: Examples, wanted: Sequence[Any]) -> Term | None:
        """The term if it fits these rows, or else a form of it that rounds as they do."""
        self.budget.spend(_WORK_FOR_A_CHECK + _WORK_FOR_A_ROW * len(few))
        if few.fits(term, wanted):
            return term
        values = few.values(term)
        if not {*map(type, values), *map(type, wanted)} <= NUMBERS:
            return None
        if float in map(type, values) and np.allclose(
            np.array(values, float), np.array(wanted, float), rtol=1e-9, atol=1e-11
        ):
            for other in regroupings(term):
                self.budget.spend(_WORK_FOR_A_CHECK)
                if few.fits(other, wanted):
                    return other
        return None

    def _choices(self, examples: Examples, wanted: Sequence[Any]) -> Iterator[Term]:
        """`x if c else y`."""
        yield from self._by_category(examples, wanted)
        yield from self._by_arm(examples, wanted)

    def _toggled(self, examples: Examples, wanted: Sequence[Any]) -> Iterator[Term]:
        """A flag that turns over, as one does at each quote."""
        for name in islice(examples.costs, 1):
            flag, before = Variable(name), examples.column(name)
            if {*map(type, before)} == {bool}:
                turns = before.astype(bool) != np.array(wanted)
                if test := self.condition(examples, turns):
                    yield op("choose", test, negated(flag), flag)

    def _by_category(self, examples: Examples, wanted: Sequence[Any]) -> Iterator[Term]:
        """A term for each value of an event or a flag. Values may share one."""
        for name in examples.costs:
            column = examples.column(name)
            if not set(map(type, column)) <= ({str} if name in examples.labels else {int, bool}):
                continue
            counts = Counter(column.tolist())
            is_flag = set(counts) == {0, 1} and all(
                examples.support(column == x) >= LEAST_SUPPORT for x in counts
            )
            if not is_flag and (name not in examples.labels or len(counts) < 2):
                continue
            inner = replace(self, choices=self.choices - is_flag)
            cases: dict[Term, list[Term]] = {}
            for label, _ in counts.most_common():
                own, values = examples.take(column == label), at_rows(wanted, column == label)
                shared = next((x for x in cases if own.fits(x, values)), None)
                if (term := shared or inner.term(own, values)) is None:
                    break
                test: Term = op("==", Variable(name), Constant(label))
                if type(label) is bool:
                    test = Variable(name) if label else negated(Variable(name))
                cases.setdefault(term, []).append(test)
            else:
                chosen, *others = sorted(cases, key=lambda x: -len(cases[x]))
                for term in others:
                    chosen = op("choose", joined("or", *cases[term]), term, chosen)
                yield chosen

    def _by_arm(self, examples: Examples, wanted: Sequence[Any]) -> Iterator[Term]:
        """A cheap term explains many rows, and another the rest."""
        inner = replace(self, choices=self.choices - 1)
        for first in self._arms(examples, wanted):
            common = examples.hits(first, wanted)
            if min(examples.support(common), examples.support(~common)) < LEAST_SUPPORT:
                continue
            if (other := inner.term(examples.take(~common), at_rows(wanted, ~common))) is None:
                continue
            # Only a row that just one of the two explains says something of the condition.
            telling = common != examples.hits(other, wanted)
            informed = replace(inner, known=[*tables.look_ups(other), *self.known])
            if (test := informed.condition(examples.take(telling), common[telling])) is None:
                continue
            holds = common[telling]
            rarer = holds if holds.mean() < 0.5 else ~holds
            none = np.zeros_like(holds)
            worth = Evidence(examples.runs[telling]).favours(
                none, rarer, BITS_PER_COST * cost(test)
            )
            if worth and examples.fits(term := _chosen(test, first, other), wanted):
                yield term

    def _arms(self, examples: Examples, wanted: Sequence[Any]) -> list[Term]:
        rows = subsample(np.arange(len(wanted)), 2 * _ROWS)
        few = examples.take(rows)
        expected = at_rows(wanted, rows)
        commonest = Counter(map(repr, expected)).most_common(1)[0][0]
        arms = [literal(next(x for x in expected if repr(x) == commonest))]
        if any(isinstance(x, CONTAINERS) for x in expected):
            arms += [NONE, *(term for term, _ in self.containers(few))]
        else:
            start = leaves(few, self.known, for_conditions=True)
            bank = TermBank(start, self.effort.terms // 10, self.budget, partial=True).grown()
            arms += bank.terms(bank.native.closest(bank.target(expected), 3))
        worth = {arm: few.hits(arm, expected).mean() / (cost(arm) + 1) for arm in arms}
        return sorted((arm for arm in worth if worth[arm] > 0.03), key=lambda arm: -worth[arm])[:2]


def rough_solver() -> Solver:
    """For a first look: it tries short terms only, and no `x if c else y`."""
    return Solver(ROUGH, WorkBudget(math.inf), choices=0)


def _chosen(test: Term, then: Term, otherwise: Term) -> Term:
    if operands_of(test, "not", "is_no_member", "!=") or (
        isinstance(then, Constant)
        and not isinstance(otherwise, Constant)
        and operands_of(test, "<=", ">=")
    ):
        test, then, otherwise = negated(test, total_order=True), otherwise, then
    return op("choose", test, then, otherwise)


def _varied(wanted: Sequence[Any], number: int) -> Indices:
    """Some rows, with as many different values among them as can be."""
    groups: dict[Any, list[int]] = {}
    drawn = subsample(np.arange(len(wanted)), 20 * number)
    for row in np.random.default_rng(0).permutation(drawn).tolist():
        groups.setdefault(_group_key(wanted[row]), []).append(row)
    rows = (row for layer in zip_longest(*groups.values()) for row in layer if row is not None)
    return np.fromiter(islice(rows, number), np.int64)


def _group_key(value: Any) -> Any:
    if isinstance(value, CONTAINERS):
        return len(value)
    return type(value) if isinstance(value, Among | Between) else value


def _retyped(term: Term, examples: Examples, wanted: Sequence[Any]) -> Term:
    """To `==`, 1, 1.0 and True are the same. The term gets the type that the log has."""
    rows = subsample(np.arange(len(wanted)), 200)
    kinds = set(map(type, at_rows(wanted, rows)))
    if len(kinds) > 1 or not kinds <= NUMBERS:
        return term
    (kind,) = kinds
    if isinstance(term, Constant):
        return Constant(kind(term.value))
    if kind in map(type, examples.take(rows).values(term)):
        return term
    if kind is float and (operands := operands_of(term, "divide")):
        exact = op("true_divide", *operands)
        if examples.fits(exact, wanted):
            return exact
    return op(kind.__name__, term)
