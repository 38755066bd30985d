"""The model made of rules."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from algolearn.files.arrays import Features, Label, end_label, positions, shown
from algolearn.ir.expressions import Or, Predicate, sides, variables
from algolearn.models.model import Model
from algolearn.models.rules.stored import rule_from_data, rule_to_data
from algolearn.models.schema import Schema
from algolearn.reporting.previews import listing_html
from algolearn.reporting.progress import Progress
from algolearn.rows import Indices
from algolearn.synthesis.evaluation import column_of, named
from algolearn.synthesis.rules.learner import counted, learn_noise_free_rule, learn_rule
from algolearn.synthesis.rules.rule import Rule
from algolearn.synthesis.rules.table import LabelledRows
from algolearn.tensor_files import Arrays
from algolearn.traces import Traces
from algolearn.traces.runs import RowName, listed, row_names

RULES = "rules"


@dataclass(eq=False, repr=False)
class RuleModel(Model):
    """A rule for each of `schema.states`. Printing it shows them."""

    schema: Schema
    rules: tuple[Rule, ...]
    method: str = RULES
    # For each state whose rule is no tree, the training rows that go against it.
    wrong_rows: dict[Label, list[RowName]] = field(default_factory=dict)
    # For each state, the last rows of runs that stop where its rule would go on.
    cut_rows: dict[Label, list[RowName]] = field(default_factory=dict)

    @classmethod
    def fit(
        cls,
        traces: Traces,
        seed: int,
        progress: Progress | None = None,
        *,
        noise_free: bool = False,
    ) -> "RuleModel":
        """Every row is believed if they are `noise_free`, as those of a compiled program are."""
        schema = Schema.of(traces)
        states, classes = schema.indices(traces)
        compiled = schema.flow.fingerprint is not None
        trusted, ending = compiled or noise_free, end_label(traces.successor)
        end = schema.classes.index(ending) if ending in schema.classes else None
        model = cls(schema, ())
        for position, (state, choices) in enumerate(
            zip(schema.states, schema.choices, strict=True)
        ):
            rows, rule = np.flatnonzero(states == position), Rule((), len(choices) - 1)
            features, arms = traces.features[rows], positions(classes[rows], choices)
            if len(rows) and trusted:
                rule = learn_noise_free_rule(
                    LabelledRows(features, arms, traces.real, compiled), seed
                )
            elif len(rows):
                part = traces[rows]
                rule = learn_rule(features, arms, traces.real, part.run_index, seed, part.order)
            cases = tuple((formula, choices[arm]) for formula, arm in rule.cases)
            rule = replace(rule, cases=cases, otherwise=choices[rule.otherwise], end=end)
            model.rules += (counted(rule, features, classes[rows]),)
            if not (trusted or rule.tree):
                faults = rule.faults(features, classes[rows])
                for names, mask in zip((model.wrong_rows, model.cut_rows), faults, strict=True):
                    if mask.any():
                        names[state] = row_names(traces, rows[mask])
            if progress:
                progress(position + 1, len(schema.states))
        model.schema = _with_unread(schema, model.rules)
        return model

    @property
    def inexact(self) -> list[Label]:
        """The states whose rule gets some training row wrong, or is a tree."""
        pairs = zip(self.schema.states, self.rules, strict=True)
        return [state for state, rule in pairs if rule.errors or rule.tree]

    @property
    def unseen_branches(self) -> list[tuple[Label, Label]]:
        """Each state and successor that the program has, but no training row took."""
        return [
            (state, successor)
            for state, counts in zip(self.schema.states, self.schema.counts, strict=True)
            for successor, count in zip(self.schema.flow.successors[state], counts, strict=True)
            if not count
        ]

    def choose(self, features: Features, states: Indices) -> Indices:
        chosen = np.empty(len(states), np.int64)
        for state in np.unique(states):
            rows = states == state
            chosen[rows] = self.rules[state].choose(features[rows])
        return chosen

    def conditions(self, state: Label) -> dict[Label, str]:
        """The test of each successor that the rule can choose, in order. The last is "else"."""
        rule, schema = self.rules[self.schema.states.index(state)], self.schema
        tests = {schema.classes[to]: self._text(test) for test, to in rule.cases}
        return tests | {schema.classes[rule.otherwise]: "else"}

    def contents(self) -> tuple[dict[str, Any], Arrays]:
        header = {"type": RULES, "rules": list(map(rule_to_data, self.rules))}
        rows = {"wrong_rows": self.wrong_rows, "cut_rows": self.cut_rows}
        # Pairs, since JSON would turn integer keys into names.
        return header | {key: list(own.items()) for key, own in rows.items() if own}, {}

    @classmethod
    def restore(cls, schema: Schema, header: Mapping[str, Any]) -> "RuleModel":
        rules = tuple(map(rule_from_data, header["rules"]))
        for rule, choices in zip(rules, schema.choices, strict=True):
            rule.choose(np.zeros((1, len(schema.feature_names)), np.int64))
            if not {rule.otherwise, *(label for _, label in rule.cases)} <= set(choices):
                raise ValueError("a rule chooses a state that is no successor")
        wrong, cut = (
            {state: [RowName(*row) for row in rows] for state, rows in header.get(key, ())}
            for key in ("wrong_rows", "cut_rows")
        )
        return cls(_with_unread(schema, rules), rules, RULES, wrong, cut)

    def __repr__(self) -> str:
        return f"<Model: rules for {len(self.rules)} branching states, {len(self.inexact)} inexact>"

    def __str__(self) -> str:
        return "\n".join(line for state in range(len(self.rules)) for line in self._lines(state))

    def _repr_html_(self) -> str:
        return listing_html(self)

    def _lines(self, position: int) -> Iterator[str]:
        schema, rule = self.schema, self.rules[position]
        state, rows = schema.states[position], sum(schema.counts[position])
        source = schema.flow.descriptions.get(state)
        yield f"state {state}, {rows:,} rows" + (f", from: {source}" if source else "")
        for number, (formula, label) in enumerate(rule.cases):
            test = self._wrapped(formula)
            yield f"  {'elif' if number else 'if'} {test}: go to {shown(schema.classes[label])}"
        last = shown(schema.classes[rule.otherwise])
        yield f"  {'else' if rule.cases else 'always'}: go to {last}"
        if rule.tree:
            yield f"  inexact: no short formula fits; this tree gets {rule.errors:,} rows wrong"
        if wrong := self.wrong_rows.get(state):
            yield f"  wrong: the rule goes against {len(wrong):,} row(s): {listed(wrong)}"
        if cut := self.cut_rows.get(state):
            runs = listed([row.run_name for row in cut])
            yield f"  cut off: {len(cut):,} run(s) stop where the rule goes on: {runs}"
        if rule.conflicts:
            yield f"  conflicts: {rule.conflicts:,} rows go another way than others just like them"
        if unseen := [str(to) for at, to in self.unseen_branches if at == state]:
            yield f"  never seen: the branch to {', '.join(unseen)}"
        for case in dict.fromkeys(case for case, _ in rule.rivals):
            rivals = [self._text(f) for at, f in rule.rivals if at == case]
            target = f" for {schema.classes[rule.cases[case][1]]}" if len(rule.cases) > 1 else ""
            yield f"  fits as well{target}: {'; '.join(rivals)}"

    def _text(self, formula: Predicate) -> str:
        return str(named(formula, self.schema.feature_names))

    def _wrapped(self, formula: Predicate) -> str:
        """A long `or`, as a tree gives, has a line for each part."""
        if isinstance(formula, Or) and len(self._text(formula)) > 80:
            return "\n     or ".join(map(self._text, formula.parts))
        return self._text(formula)


def _with_unread(schema: Schema, rules: tuple[Rule, ...]) -> Schema:
    terms = (side for rule in rules for test, _ in rule.cases for side in sides(test))
    read = set(map(column_of, variables(*terms)))
    return replace(schema, unread=frozenset(range(len(schema.feature_names))) - read)
