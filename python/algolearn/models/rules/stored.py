"""Rules as the JSON of a model's file."""

from collections.abc import Mapping
from typing import Any

from algolearn.ir.expressions import (
    And,
    Compare,
    Constant,
    Not,
    Operation,
    Or,
    Predicate,
    Term,
    Variable,
)
from algolearn.ir.library import RELATIONS
from algolearn.synthesis.evaluation import column_of, feature
from algolearn.synthesis.rules.formulas import join
from algolearn.synthesis.rules.rule import Rule

_FUNCTIONS = {"+": "add", "-": "subtract", "*": "multiply", "//": "divide", "%": "modulo"}
_SYMBOLS = {function: symbol for symbol, function in _FUNCTIONS.items()}


def rule_to_data(rule: Rule) -> dict[str, Any]:
    return {
        "cases": [(_formula_to_data(formula), label) for formula, label in rule.cases],
        "otherwise": rule.otherwise,
        "tree": rule.tree,
        "errors": rule.errors,
        "conflicts": rule.conflicts,
        "rivals": [(case, _formula_to_data(formula)) for case, formula in rule.rivals],
    }


def rule_from_data(data: Mapping[str, Any]) -> Rule:
    cases = tuple((_formula_from_data(formula), label) for formula, label in data["cases"])
    rivals = tuple((case, _formula_from_data(formula)) for case, formula in data["rivals"])
    return Rule(**{**data, "cases": cases, "rivals": rivals})


def _formula_to_data(formula: Predicate) -> list[Any]:
    match formula:
        case And(parts):
            return ["and", *map(_formula_to_data, parts)]
        case Or(parts):
            return ["or", *map(_formula_to_data, parts)]
        case Not(part):
            return ["not", _formula_to_data(part)]
    return [formula.relation, _term_to_data(formula.left), _term_to_data(formula.right)]


def _formula_from_data(data: Any) -> Predicate:
    match data:
        case ["and", *parts]:
            return join(And, *map(_formula_from_data, parts))
        case ["or", *parts]:
            return join(Or, *map(_formula_from_data, parts))
        case ["not", part]:
            return Not(_formula_from_data(part))
        case [str(relation), left, right] if relation in RELATIONS:
            return Compare(_term_from_data(left), relation, _term_from_data(right))
    raise ValueError(f"{data!r} is not a formula")


def _term_to_data(term: Term) -> list[Any]:
    match term:
        case Variable(name):
            return ["feature", column_of(name)]
        case Constant(value):
            return ["constant", value]
    return [_SYMBOLS[term.function], *map(_term_to_data, term.operands)]


def _term_from_data(data: Any) -> Term:
    match data:
        case ["feature", int(column)] if column >= 0:
            return feature(column)
        case ["constant", int() | float() as value]:
            return Constant(value)
        case [str(symbol), left, right] if symbol in _FUNCTIONS:
            return Operation(_FUNCTIONS[symbol], (_term_from_data(left), _term_from_data(right)))
    raise ValueError(f"{data!r} is not a term")
