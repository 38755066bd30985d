"""Puts rules into a program's graph, so that they run on the C++ machine.

There a rule chooses as it does on a table, which `synthesis/evaluation.py` defines. Only where one
of its terms passes 64 bits does the machine stop instead, with an overflow.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from algolearn.ir.algebra import Instruction
from algolearn.ir.expressions import (
    ALWAYS,
    And,
    Compare,
    Constant,
    Not,
    Operation,
    Or,
    Predicate,
    Term,
    Variable,
    all_of,
    any_of,
    first_match,
    map_comparisons,
    map_variables,
    negation,
    sides,
    substitute,
    subterms,
    variables,
)
from algolearn.ir.graph import Edge, Graph, Node, Property
from algolearn.ir.types import INTEGER
from algolearn.machine.execution import Machine
from algolearn.models.alignment import Alignment
from algolearn.models.rules.model import RuleModel
from algolearn.synthesis.evaluation import DIVISIONS, column_of
from algolearn.synthesis.rules.formulas import join

ORDER = "@decisions"
_COUNT = (
    Instruction("load", ORDER),
    Instruction("push", 1),
    Instruction("add"),
    Instruction("store", ORDER),
)

# The terms that a side may stand for, each with the predicate under which it does.
GuardedTerms = list[tuple[Predicate, Term]]


class NativeRules:
    """The machines for one model and one program, whose states and features it must suit.

    On `driven`, the rules take every branch. `checked` follows the program's own predicates, and
    pauses only where the rules would differ, at the state -1 - s for the program's state s. Its
    last feature counts the decisions up to there. `computes` says whether any rule has arithmetic.
    """

    def __init__(self, model: RuleModel, machine: Machine, alignment: Alignment) -> None:
        graph, schema = machine.graph, model.schema
        terms = (side for rule in model.rules for test, _ in rule.cases for side in sides(test))
        self.computes = any(isinstance(term, Operation) for term in terms)
        driven, checked = dict(graph.nodes), dict(graph.nodes)
        for state in graph.branching_states:
            node = graph.nodes[state]
            rule = model.rules[schema.states.index(alignment.own_states[state])]
            targets = [
                int(alignment.successors[state, schema.classes[label]])
                for label in (*(label for _, label in rule.cases), rule.otherwise)
            ]
            tests = first_match([_predicate(test, graph, alignment) for test, _ in rule.cases])
            driven[state] = replace(node, edges=tuple(map(Edge, targets, tests)))
            _add_check(checked, state, dict(zip(targets, tests, strict=True)))
        # Rules read features as traces show them: 0 where they fail.
        properties = {
            name: replace(entry, total=entry.feature) for name, entry in graph.properties.items()
        }
        self.driven = Machine(replace(graph, nodes=driven, properties=properties), machine.names)
        counting = replace(
            graph,
            nodes=checked,
            properties=properties | {ORDER: Property((Instruction("load", ORDER),))},
            registers={**graph.registers, ORDER: INTEGER},
        )
        self.checked = Machine(counting, machine.names)


def _add_check(nodes: dict[int, Node], state: int, chosen: dict[int, Predicate]) -> None:
    """Make the state count its decision and go on, unless the rule would choose otherwise."""
    node = nodes[state]
    agree = [
        all_of([edge.predicate, chosen[edge.target]])
        for edge in node.edges
        if edge.target in chosen
    ]
    counting = [max(nodes) + 1 + i for i in range(len(node.edges))]
    for number, edge in zip(counting, node.edges, strict=True):
        nodes[number] = Node(_COUNT, (Edge(edge.target),))
    tests = first_match([Not(any_of(agree)), *node.conditions])
    nodes[state] = replace(
        node, edges=tuple(map(Edge, [-1 - state, *counting], tests)), forced=True
    )
    nodes[-1 - state] = node


def _predicate(formula: Predicate, graph: Graph, alignment: Alignment) -> Predicate:
    """The formula over the graph's features."""

    def operand(variable: Variable) -> Term:
        own = column_of(variable.name)
        if own in alignment.constants:
            return Constant(alignment.constants[own])
        return Variable(graph.feature_names[alignment.columns[own]])

    reals = [name for name, entry in graph.properties.items() if entry.real]

    def guarded(test: Compare) -> Predicate:
        pairs = product(_cases(test.left, reals), _cases(test.right, reals))
        options = (
            join(And, first, second, Compare(left, test.relation, right))
            for (first, left), (second, right) in pairs
        )
        return join(Or, *options)

    return map_comparisons(map_variables(formula, operand), guarded)


def _cases(side: Term, reals: Sequence[str]) -> GuardedTerms:
    """A whole real counts as an integer, and a side that divides by zero as 0."""
    cases: GuardedTerms = [(ALWAYS, side)]
    if not isinstance(side, Operation):
        return cases
    for name in dict.fromkeys(variables(side)):
        if name in reals:
            cases = [case for own in cases for case in _by_wholeness(*own, Variable(name))]
    return [case for own in cases for case in _by_divisors(*own)]


def _by_wholeness(guard: Predicate, term: Term, real: Variable) -> GuardedTerms:
    whole = Compare(Operation("modulo", (real, Constant(1))), "==", 0)
    converted = substitute(term, lambda x: Operation("int", (x,)) if x == real else x)
    return [(join(And, guard, whole), converted), (join(And, guard, negation(whole)), term)]


def _by_divisors(guard: Predicate, term: Term) -> GuardedTerms:
    divisions = (x for x in subterms(term) if isinstance(x, Operation) and x.function in DIVISIONS)
    # An inner divisor comes first, so none of these tests divides by zero itself.
    defined = join(And, *(Compare(division.operands[1], "!=", 0) for division in divisions))
    if defined == ALWAYS:
        return [(guard, term)]
    return [(join(And, guard, defined), term), (join(And, guard, negation(defined)), Constant(0))]
