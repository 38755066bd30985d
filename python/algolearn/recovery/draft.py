"""A program as a state machine over a log's states: how it is fitted, and how it takes a step."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from algolearn.ir.expressions import Term
from algolearn.recovery.log import Log
from algolearn.recovery.updates import Action, ActionFinder, arms_of
from algolearn.synthesis.evaluation import Mask, evaluate
from algolearn.synthesis.learner import counted, learn_rule
from algolearn.synthesis.rule import Rule
from algolearn.traces.columns import Features, Indices

Edge = tuple[int, int]


class Step(NamedTuple):
    """Where each row leads. `known` is false for a variable whose update is unexplained."""

    state: Indices
    features: Features
    known: Mask
    # Whether an update divides by zero or overflows.
    failed: Mask

    def reaches(self, state: Indices, features: Features) -> Mask:
        alike = ((self.features == features) | ~self.known).all(axis=1)
        return np.asarray((self.state == state) & alike & ~self.failed)


@dataclass(frozen=True)
class Draft:
    """A state with no rule ends the program. `starting` has the variables that are no parameter."""

    start: int
    end: int
    rules: Mapping[int, Rule]
    actions: Mapping[Edge, Action] = field(default_factory=dict)
    starting: Mapping[int, Term] = field(default_factory=dict)

    def targets(self, state: int) -> list[int]:
        rule = self.rules.get(state)
        return [*(to for _, to in rule.cases), rule.otherwise] if rule else []

    @property
    def states(self) -> list[int]:
        """Those that the rules can reach from the start."""
        found = [self.start]
        for state in found:
            found += [to for to in self.targets(state) if to not in found]
        return sorted(found)

    @property
    def edges(self) -> list[Edge]:
        return [(state, to) for state in self.states for to in self.targets(state)]

    @property
    def endless(self) -> bool:
        return all(state in self.rules for state in self.states)

    def choose(self, states: Indices, features: Features) -> Indices:
        chosen = np.full(len(states), self.end)
        for state in self.rules.keys() & set(np.unique(states).tolist()):
            chosen[states == state] = self.rules[state].choose(features[states == state])
        return chosen

    def step(self, states: Indices, features: Features) -> Step:
        chosen, after = self.choose(states, features), features.copy()
        known, failed = np.ones(features.shape, bool), np.zeros(len(states), bool)
        for edge, rows in by_edge(states, chosen, np.arange(len(states))):
            for updates, arm in arms_of(self.actions.get(edge, {}), features[rows]):
                for column, term in updates.items():
                    if term is None:
                        known[rows[arm], column] = False
                    else:
                        after[rows[arm], column], valid = evaluate(term, features[rows[arm]])
                        failed[rows[arm]] |= ~valid
        return Step(chosen, after, known, failed)

    def started(self, features: Features) -> Features:
        """These rows, with the variables that are no parameter as a run starts them."""
        started = features.copy()
        for column, term in self.starting.items():
            started[:, column] = evaluate(term, features)[0]
        return started


def by_edge(states: Indices, successors: Indices, rows: Indices) -> Iterator[tuple[Edge, Indices]]:
    """Each edge that some of the rows take, with those rows."""
    span = int(successors.max(initial=0)) + 1
    codes = states[rows] * span + successors[rows]
    for code in np.unique(codes).tolist():
        yield divmod(code, span), rows[codes == code]


def fit_rule(log: Log, rows: Mask) -> Rule:
    """The rule of these rows, which are all at one state."""
    features, successors = log.features[rows], log.successor[rows]
    if (successors == successors[0]).all():
        return Rule((), int(successors[0]))
    rule = learn_rule(features, successors, [False] * features.shape[1], log.run[rows])
    return counted(replace(rule, end=log.end), features, successors)


def fit_draft(
    log: Log,
    decisions: Mask,
    rough: bool,
    given: Mapping[int, Rule],
    report: Callable[[int, int], object],
) -> Draft:
    """Fit rules, unless `given`, and updates to these rows and to the steps that follow them."""
    rules = {
        state: given.get(state) or fit_rule(log, decisions & (log.state == state))
        for state in np.unique(log.state[decisions]).tolist()
    }
    draft = Draft(int(np.bincount(log.state[log.first]).argmax()), log.end, rules)
    steps = decisions & ~log.last & (draft.choose(log.state, log.features) == log.successor)
    taken = dict(by_edge(log.state, log.successor, np.flatnonzero(steps)))
    # The busiest edges go first: their terms are the surest, and a rare edge may share them.
    edges = sorted(filter(taken.__contains__, draft.edges), key=lambda edge: -len(taken[edge]))
    finder, actions = ActionFinder(rough, {}), {}
    for edge in edges:
        actions[edge] = finder.action(log.features[taken[edge]], log.features[taken[edge] + 1])
        report(len(actions), len(edges))
    return replace(draft, actions=dict(sorted(actions.items())))
