"""Puts rules into a program's graph, so that they run on the C++ machine."""

from dataclasses import replace

from algolearn.ir.algebra import Instruction
from algolearn.ir.expressions import ALWAYS, Compare, Not, Predicate, all_of, any_of, first_match
from algolearn.ir.graph import Edge, Graph, Node, Property
from algolearn.ir.types import INTEGER, fits
from algolearn.machine.execution import Machine
from algolearn.models.alignment import Alignment
from algolearn.models.rules.formulas import Atom, Formula
from algolearn.models.rules.model import RuleModel
from algolearn.models.rules.terms import Constant, Feature, Term

ORDER = "@decisions"


class NotNative(Exception):
    """A rule has a real constant, or a term that could overflow on the machine."""


class NativeRules:
    """The machines for one model and one program, whose states and features it must suit.

    On `driven`, the rules take every branch. `checked` follows the program's own predicates, and
    pauses only where the rules would differ, at the state -1 - s for the program's state s. Its
    last feature counts the decisions up to there.
    """

    def __init__(self, model: RuleModel, machine: Machine, alignment: Alignment) -> None:
        graph, schema = machine.graph, model.schema
        names = {own: graph.feature_names[column] for own, column in alignment.columns.items()}
        self._features: dict[int, str | int] = {**names, **alignment.constants}
        # Rules read features as traces show them: 0 where they fail.
        self._properties = {
            name: replace(entry, total=entry.feature) for name, entry in graph.properties.items()
        }
        driven, checked = dict(graph.nodes), dict(graph.nodes)
        for state in graph.branching_states:
            rule, node = (
                model.rules[schema.states.index(alignment.own_states[state])],
                graph.nodes[state],
            )
            targets = [
                int(alignment.successors[state, schema.classes[c]])
                for c in (*(c for _, c in rule.cases), rule.otherwise)
            ]
            tests = first_match([self._predicate(formula) for formula, _ in rule.cases])
            driven[state] = replace(node, edges=tuple(map(Edge, targets, tests)))
            chosen = dict(zip(targets, tests, strict=True))
            agree = [
                all_of([edge.predicate, chosen[edge.target]])
                for edge in node.edges
                if edge.target in chosen
            ]
            counting = [max(checked) + 1 + i for i in range(len(node.edges))]
            for number, edge in zip(counting, node.edges, strict=True):
                checked[number] = Node(_COUNT, (Edge(edge.target),))
            tests = first_match([Not(any_of(agree)), *node.conditions])
            edges = tuple(map(Edge, [-1 - state, *counting], tests))
            checked[state] = replace(node, edges=edges, forced=True)
            checked[-1 - state] = node
        self.driven = Machine(
            replace(graph, nodes=driven, properties=self._properties), machine.names
        )
        self.checked = Machine(self._with_counter(graph, checked), machine.names)

    def _with_counter(self, graph: Graph, nodes: dict[int, Node]) -> Graph:
        properties = self._properties | {ORDER: Property((Instruction("load", ORDER),))}
        registers = {**graph.registers, ORDER: INTEGER}
        return replace(graph, nodes=nodes, properties=properties, registers=registers)

    def _predicate(self, formula: Formula) -> Predicate:
        if isinstance(formula, Atom):
            return Compare(
                self._operand(formula.left), formula.relation, self._operand(formula.right)
            )
        if not formula.parts:
            return ALWAYS if formula.word == "and" else Not(ALWAYS)
        return (all_of if formula.word == "and" else any_of)([*map(self._predicate, formula.parts)])

    def _operand(self, term: Term) -> str | int:
        match term:
            case Feature(column):
                return self._features[column]
            case Constant(value) if not value % 1 and fits(int(value)):
                return int(value)
        raise NotNative


_COUNT = (
    Instruction("load", ORDER),
    Instruction("push", 1),
    Instruction("add"),
    Instruction("store", ORDER),
)
