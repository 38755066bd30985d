"""`draw`: a program, a graph or the flow of traces, with a model's rules if one is given."""

from collections.abc import Mapping
from typing import Any

from algolearn.errors import InputError
from algolearn.graph import Diagram, Graph, Program, at_level, fuse, levels
from algolearn.graph.drawing import diagram_of, diagram_of_table
from algolearn.graph.program import as_program
from algolearn.models.model import Model, check_model
from algolearn.models.rules.model import RuleModel
from algolearn.traces import ControlFlow, Traces
from algolearn.traces.columns import shown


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
    if model is not None:
        _check_fit(check_model(model).schema.flow, source, graph, title)
    return diagram_of(graph, title, _rules(model))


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


def _check_fit(flow: ControlFlow, source: Program | Graph, graph: Graph, title: str) -> None:
    """Branching states are the same at every level, so a model of any level will do."""
    others = [source] if isinstance(source, Graph) else [p.graph for p in levels(source).values()]
    if flow.fingerprint and flow.fingerprint not in [g.fingerprint for g in (graph, *others)]:
        other = "another version of it" if flow.program == title.partition(" [")[0] else title
        raise InputError(f"the model was fitted on {flow.program}, not on {other}")
    known: Mapping[Any, Any] = {state: node.successors for state, node in graph.visible.items()}
    for state in flow.branching:
        if not set(flow.successors[state]) <= set(known.get(state, ())):
            raise InputError(f"the model's state {state!r} is not one of {title}'s")
