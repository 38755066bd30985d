"""Writes out as statements the cases that a term or a condition holds.

A function of a few alternatives is the same as a list of what it is for each: put the alternative
in, and simplify. Done with a term's own test, that turns a deep conditional expression into `if`
and `elif`. Done with a machine's state and then its event, it gives the table that a person would
write, however the search happened to word the conditions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from algolearn.ir.expressions import BINARY_OPERATORS, Constant, Operation, Term, Variable, subterms
from algolearn.recovery.statements import (
    JUMPS,
    Assignment,
    ForStatement,
    IfStatement,
    ReturnStatement,
    Statement,
    is_guard,
    mapped,
    nested,
    term_of,
    terms_of,
    written_by,
)
from algolearn.recovery.write.algebra import simplified, size
from algolearn.recovery.write.flow_graph import (
    REPEATING,
    FlowGraph,
    Node,
    has_call_or_change,
    is_harmless,
)
from algolearn.recovery.write.proofs import holds
from algolearn.recovery.write.simplification import simplify
from algolearn.recovery.write.usage import BOOLEAN, TEXT, Usage
from algolearn.synthesis.terms.building import free_variables, op, operands_of, replaced, rewritten

# In nodes. `x if x > limit else limit - x` has 9.
_LONGEST_CHOICE = 12
# A table may be this many times as long as what it replaces.
_MOST_GROWTH = 1.5
# It stands for every value that no test names.
_OTHER = Constant("<other>")


def expand_choices(graph: FlowGraph) -> None:
    """Those that are nested or long, or of which one case leaves its variable as it is."""
    pending = [(x, False) for x in graph.nodes]
    for node, within in pending:
        statement, value = node.statement, node.value
        if not isinstance(statement, Assignment | ReturnStatement) or value is None:
            continue
        if (choice := _outer_choice(value)) is None:
            continue
        test, *arms = choice.operands
        values = [simplified(replaced(value, {choice: x}), graph.usage) for x in arms]
        nests = any(operands_of(x, "choose") for arm in arms for x in subterms(arm))
        is_whole = size(value) - size(choice) <= 2
        if node.target in values or (
            is_whole and (within or nests or size(choice) > _LONGEST_CHOICE)
        ):
            cases = [Node(replace(statement, value=x), *node.targets) for x in values]
            node.statement, node.targets = IfStatement(test, (), origin=statement.origin), cases
            pending += ((x, True) for x in cases)
    graph.tidy()


def _outer_choice(value: Term) -> Operation | None:
    """A conditional expression that is the value, or that arithmetic leads to it from."""
    if not isinstance(value, Operation) or value.function == "choose":
        return value if isinstance(value, Operation) else None
    if value.function not in BINARY_OPERATORS.values() or has_call_or_change(value):
        return None
    return next(filter(None, map(_outer_choice, value.operands)), None)


def drop_decided_parts(graph: FlowGraph) -> None:
    """Those of a condition that are proved to come out one way, as when a guard repeats another.

    A person's test is seldom idle, so in a function with loops only the guards are looked at.
    """
    for node in graph.nodes:
        can_go = node.is_guard or not (graph.loops or graph.usage.faults)
        if can_go and not node.calls and not node.changes:
            node.statement = node.changed(partial(_undecided, graph, node, ()))
    graph.tidy()


def _undecided(graph: FlowGraph, node: Node, given: Sequence[Term], term: Term) -> Term:
    """What remains of a term that the node works out only if the `given` conditions hold."""
    if not isinstance(term, Operation) or term.function in REPEATING:
        return term
    parts: list[Term] = []
    for k, part in enumerate(term.operands):
        before: dict[str, list[Term]] = {"and": parts, "or": [op("not", x) for x in parts]}
        passed = before.get(term.function, [])
        if term.function == "choose" and k:
            passed = [parts[0] if k == 1 else op("not", parts[0])]
        parts.append(_undecided(graph, node, [*given, *passed], part))
    rest: Term = op(term.function, *parts)
    if graph.usage.kind(rest) == BOOLEAN:
        for value, claim in ((False, op("not", rest)), (True, rest)):
            if holds(graph, node, claim, given):
                return Constant(value)
    return term if rest == term else simplified(rest, graph.usage)


def by_cases(body: Sequence[Statement], names: Sequence[str], usage: Usage) -> list[Statement]:
    """With a case for each value of the first variable, and within each for those of the next."""
    body = _checks_first(body, names)
    leading = next((k for k, x in enumerate(body) if not is_guard(x)), len(body))
    refused = list(filter(None, map(term_of, body[:leading])))
    domains = []
    for variable in map(Variable, names):
        named = dict.fromkeys(x for term in terms_of(body) for x in _compared(term, variable))
        # A guard says nothing of the values that the variable is given after it.
        own = () if any(_assigns(x, variable) for x in body) else refused
        outcomes = {x: {_decided(y, variable, x, usage) for y in own} for x in (*named, _OTHER)}
        domains.append((variable, [x for x, y in outcomes.items() if Constant(True) not in y]))
    return [*body[:leading], *_table(list(body[leading:]), domains, usage)]


def _checks_first(body: Sequence[Statement], names: Sequence[str]) -> list[Statement]:
    """With the guards at the top that only check the values that these variables come with."""
    checks: list[Statement] = []
    rest: list[Statement] = []
    for statement in body:
        test = term_of(statement) if is_guard(statement) else None
        read = free_variables(test) if test and is_harmless(test) else ()
        is_check = read and all(
            x in names and not any(_assigns(y, Variable(x)) for y in rest) for x in read
        )
        is_reached = not any(isinstance(x, ReturnStatement) for x in nested(rest))
        (checks if is_check and is_reached else rest).append(statement)
    return [*checks, *rest]


def _table(
    body: list[Statement], domains: Sequence[tuple[Variable, list[Term]]], usage: Usage
) -> list[Statement]:
    if not domains:
        return body
    (variable, values), *rest = domains
    testing = [
        k
        for k, x in enumerate(body)
        for y in terms_of([x])
        for z in subterms(y)
        if _is_test(z, variable)
    ]
    if len(testing) < 2:
        return _table(body, rest, usage)
    assigning = (k for k in range(testing[0], len(body)) if _assigns(body[k], variable))
    first, end = testing[0], min(testing[-1], next(assigning, len(body))) + 1
    cases: list[tuple[list[Term], list[Statement]]] = []
    for value in values:
        arm = _specialized(body[first:end], variable, value, usage)
        arm = simplify(arm, usage)
        if not (known := next((x for x in cases if x[1] == arm), None)):
            cases.append(known := ([], arm))
        known[0].append(value)
    if usage.kind(variable) == TEXT:
        cases = [(x, _put_in(arm, variable, x, usage)) for x, arm in cases]
    if sum(_length(arm) for _, arm in cases) > _MOST_GROWTH * _length(body[first:end]):
        return _table(body, rest, usage)
    # The `else` has the values that no test names, or those that do nothing, or the most.
    _, chain = max(
        reversed(cases), key=lambda x: (_OTHER in x[0], not x[1], len(x[0])), default=([], [])
    )
    default, chain = chain, _table(chain, rest, usage)
    for own, arm in reversed(cases):
        if arm != default:
            among = op("is_member", variable, op("make_tuple", *own))
            test = op("==", variable, own[0]) if len(own) == 1 else among
            chain = [IfStatement(test, _table(arm, rest, usage), chain, origin=body[first].origin)]
    before, after = (_table(x, rest, usage) for x in (body[:first], body[end:]))
    return [*before, *chain, *after]


def _put_in(
    arm: list[Statement], variable: Variable, values: Sequence[Term], usage: Usage
) -> list[Statement]:
    """The case of just one value may say that value, where it has the variable."""
    if len(values) > 1 or _OTHER in values or any(_assigns(x, variable) for x in arm):
        return arm
    return simplify(
        mapped(arm, lambda x: simplified(replaced(x, {variable: values[0]}), usage)), usage
    )


def _compared(term: Term, variable: Variable) -> Iterator[Term]:
    """The constants that the term tests the variable for."""
    for part in subterms(term):
        if _is_test(part, variable):
            yield from (x for x in subterms(part) if isinstance(x, Constant))


def _length(body: Sequence[Statement]) -> int:
    return len(list(nested(body))) + sum(map(size, terms_of(body)))


def _is_test(term: Term, variable: Variable) -> bool:
    match term:
        case Operation("==" | "!=", (left, Constant()) | (Constant(), left)):
            return left == variable
        case Operation("is_member" | "is_no_member", (left, Operation("make_tuple", items))):
            return left == variable and all(isinstance(x, Constant) for x in items)
    return False


def _assigns(statement: Statement, variable: Variable) -> bool:
    loops = (x.target for x in nested([statement]) if isinstance(x, ForStatement))
    return any(variable.name in written_by(x) for x in nested([statement])) or variable in loops


def _decided(term: Term, variable: Variable, value: Term, usage: Usage) -> Term:
    def decided(part: Term) -> Term:
        return replaced(part, {variable: value}) if _is_test(part, variable) else part

    return simplified(rewritten(term, decided), usage)


def _stepping_first(branch: IfStatement, usage: Usage) -> list[Statement]:
    """Where both arms begin by counting, a person counts and then tests."""
    match branch.body:
        case [
            Assignment(Variable() as count, Operation("add", (old, Constant() as step))) as first,
            *rest,
        ]:
            shared = old == count and list(branch.otherwise[:1]) == [first]
            if shared and branch.value and usage.is_integer(count, step):
                test = simplified(
                    replaced(branch.value, {count: op("subtract", count, step)}), usage
                )
                return [
                    first,
                    replace(branch, value=test, body=rest, otherwise=branch.otherwise[1:]),
                ]
    return [branch]


def _specialized(
    body: Sequence[Statement], variable: Variable, value: Term, usage: Usage
) -> list[Statement]:
    """What the statements do if they start with this value in the variable."""
    decided = partial(_decided, variable=variable, value=value, usage=usage)
    done: list[Statement] = []
    for k, statement in enumerate(body):
        own: list[Statement] = [statement]
        if isinstance(statement, IfStatement) and statement.value:
            test = decided(statement.value)
            arms = (statement.body, statement.otherwise)
            if isinstance(test, Constant):
                own = _specialized(arms[not test.value], variable, value, usage)
            else:
                then, otherwise = (_specialized(x, variable, value, usage) for x in arms)
                own = _stepping_first(
                    replace(statement, value=test, body=then, otherwise=otherwise), usage
                )
        elif statement == Assignment(variable, value):
            own = []
        elif isinstance(statement, Assignment) or not _assigns(statement, variable):
            own = mapped(own, decided)
        done += own
        if own and isinstance(own[-1], JUMPS):
            break
        if any(_assigns(x, variable) for x in own):
            return [*done, *body[k + 1 :]]
    return done
