"""The model made of rules."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from algolearn.models.model import Model
from algolearn.models.rules.formulas import Formula, Junction, text
from algolearn.models.rules.learner import learn_rule
from algolearn.models.rules.rule import Rule
from algolearn.models.schema import Schema
from algolearn.storage import Arrays
from algolearn.traces import Traces
from algolearn.traces.columns import Features, Indices, Label, positions, shown
from algolearn.traces.sampling import Progress

RULES = "rules"


@dataclass(eq=False, repr=False)
class RuleModel(Model):
    """A rule for each of `schema.states`. Printing it shows them."""

    schema: Schema
    rules: tuple[Rule, ...]
    method: str = RULES

    @classmethod
    def fit(cls, traces: Traces, seed: int, progress: Progress | None = None) -> "RuleModel":
        schema = Schema.of(traces)
        states, classes = schema.indices(traces)
        compiled = schema.flow.fingerprint is not None
        rules = []
        for state, choices in enumerate(schema.choices):
            rows, rule = np.flatnonzero(states == state), Rule((), len(choices) - 1)
            if len(rows):
                arms = positions(classes[rows], choices)
                rule = learn_rule(traces.features[rows], arms, traces.real, compiled, seed)
            cases = tuple((formula, choices[arm]) for formula, arm in rule.cases)
            rules.append(replace(rule, cases=cases, otherwise=choices[rule.otherwise]))
            if progress:
                progress(len(rules), len(schema.states))
        return cls(schema, tuple(rules))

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
        tests = {schema.classes[to]: text(test, schema.feature_names) for test, to in rule.cases}
        return tests | {schema.classes[rule.otherwise]: "else"}

    def contents(self) -> tuple[dict[str, Any], Arrays]:
        return {"type": RULES, "rules": [rule.to_dict() for rule in self.rules]}, {}

    @classmethod
    def restore(cls, schema: Schema, header: Mapping[str, Any]) -> "RuleModel":
        rules = tuple(map(Rule.from_dict, header["rules"]))
        for rule, choices in zip(rules, schema.choices, strict=True):
            rule.choose(np.zeros((1, len(schema.feature_names)), np.int64))
            if not {rule.otherwise, *(label for _, label in rule.cases)} <= set(choices):
                raise ValueError("a rule chooses a state that is no successor")
        return cls(schema, rules)

    def __repr__(self) -> str:
        return f"<Model: rules for {len(self.rules)} branching states, {len(self.inexact)} inexact>"

    def __str__(self) -> str:
        return "\n".join(line for state in range(len(self.rules)) for line in self._lines(state))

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
        if rule.conflicts:
            yield f"  conflicts: {rule.conflicts:,} rows go another way than others just like them"
        if unseen := [str(to) for at, to in self.unseen_branches if at == state]:
            yield f"  never seen: the branch to {', '.join(unseen)}"
        for case in dict.fromkeys(case for case, _ in rule.rivals):
            rivals = [text(f, schema.feature_names) for at, f in rule.rivals if at == case]
            target = f" for {schema.classes[rule.cases[case][1]]}" if len(rule.cases) > 1 else ""
            yield f"  fits as well{target}: {'; '.join(rivals)}"

    def _wrapped(self, formula: Formula) -> str:
        names = self.schema.feature_names
        if isinstance(formula, Junction) and len(text(formula, names)) > 80:
            return f"\n     {formula.word} ".join(text(part, names, True) for part in formula.parts)
        return text(formula, names)
