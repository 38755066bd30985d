"""`draw`: a program, a graph or the flow of traces, with a model's rules if one is given."""

from collections.abc import Mapping
from typing import Any

from algolearn.abstraction.fusion import fuse
from algolearn.abstraction.programs import at_level, levels
from algolearn.errors import InputError
from algolearn.files.arrays import shown
from algolearn.ir.graph import Graph
from algolearn.machine.program import Program, as_program
from algolearn.models.model import Model, check_model
from algolearn.models.rules.model import RuleModel
from algolearn.reporting.diagram import Diagram
from algolearn.reporting.graph_diagrams import diagram_of, diagram_of_table
from algolearn.traces import ControlFlow, Traces


def draw(
    source: Program | Graph | Traces, level: str | None = None, model: Model | None = None
) -> Diagram:
    """A drawing, which a notebook shows and which has `dot()`, `mermaid()`, `svg()` and `save()`.

    `level` is "instructions", "statements" or "chains", and by default the source's own. With a
    model of rules, each branching state shows its learned rule in place of its predicate.
    """
    if isinstance(source, Traces):
        if level is not None:
            raise InputError("traces hold no operations, so they have no level to choose")
        flow = source.flow
        if model is not None:
            flow = check_model(model).schema.adopt(source).flow
            if not set(model.schema.states) & set(flow.successors):
                raise InputError("the model has a rule for no state of these traces")
            flow = _with_edges_of(flow, model.schema.flow)
        title = f"traces of {flow.program}" if flow.program else "traces"
        return diagram_of_table(
            flow.successors, flow.forced, flow.descriptions, title, _rules(model), shown
        )
    if isinstance(source, Graph):
        graph, title = source if level is None else fuse(source, level), "graph"
    else:
        source = as_program(source)
        program = source if level is None else at_level(source, level)
        graph, title = program.graph, program.name
    rules = None if model is None else _rules_for(check_model(model), source, graph, title)
    return diagram_of(graph, title, rules)


def _rules(model: Model | None) -> Mapping[Any, Mapping[Any, str]]:
    if model is None:
        return {}
    if not isinstance(model, RuleModel):
        raise InputError(
            f"this model is a network ({model.method}), which has no rules to draw; "
            'fit one with the method "rules"'
        )
    return {state: model.conditions(state) for state in model.schema.states}


def _with_edges_of(flow: ControlFlow, learned: ControlFlow) -> ControlFlow:
    """A rule may choose a successor that these traces never took."""
    successors = {
        state: tuple(dict.fromkeys([*targets, *learned.successors.get(state, ())]))
        for state, targets in flow.successors.items()
    }
    return ControlFlow(successors, flow.forced, flow.descriptions, flow.program)


def _rules_for(
    model: Model, source: Program | Graph, graph: Graph, title: str
) -> Mapping[Any, Mapping[Any, str]]:
    """Branching states are the same at every level, so a model of any level will do."""
    flow, rules = model.schema.flow, _rules(model)
    others = [source] if isinstance(source, Graph) else [p.graph for p in levels(source).values()]
    if flow.fingerprint and flow.fingerprint not in [g.fingerprint for g in (graph, *others)]:
        if isinstance(source, Graph):
            raise InputError(f"the model was fitted on {flow.program}, not on this graph")
        aligned = model.schema.alignment(ControlFlow.of_program(source), graph.feature_names)
        return {
            state: {aligned.successors[state, to]: test for to, test in rules[own].items()}
            for state, own in aligned.own_states.items()
        }
    known: Mapping[Any, Any] = {state: node.successors for state, node in graph.visible.items()}
    for state in flow.branching:
        if not set(flow.successors[state]) <= set(known.get(state, ())):
            raise InputError(f"the model's state {state!r} is not one of {title}'s")
    return rules
