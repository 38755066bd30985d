"""Formulas: comparisons of terms, joined by and and or. A negation turns the comparisons round."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from algolearn.ir.library import RELATIONS
from algolearn.models.rules.terms import (
    Feature,
    Mask,
    Term,
    Values,
    exactly,
    syntax,
    term_from_data,
    term_to_data,
)
from algolearn.traces.columns import Features

_OPPOSITE = {"<": ">=", "<=": ">", "==": "!=", "!=": "==", ">": "<=", ">=": "<"}


@dataclass(frozen=True)
class Atom:
    left: Term
    relation: str
    right: Term


@dataclass(frozen=True)
class Junction:
    """With no parts, "and" is true and "or" is false."""

    word: str
    parts: tuple["Formula", ...]


Formula = Atom | Junction


def join(word: str, *formulas: Formula) -> Formula:
    parts: list[Formula] = []
    for formula in formulas:
        same = isinstance(formula, Junction) and formula.word == word
        parts += formula.parts if isinstance(formula, Junction) and same else [formula]
    return parts[0] if len(parts) == 1 else Junction(word, tuple(parts))


def negation(formula: Formula) -> Formula:
    if isinstance(formula, Atom):
        return Atom(formula.left, _OPPOSITE[formula.relation], formula.right)
    return Junction("or" if formula.word == "and" else "and", tuple(map(negation, formula.parts)))


def atoms(formula: Formula) -> Iterator[Atom]:
    if isinstance(formula, Atom):
        yield formula
    else:
        for part in formula.parts:
            yield from atoms(part)


def tidy(formula: Formula) -> Formula:
    """The same formula with the smaller of two features on the left, and early columns first."""
    match formula:
        case Atom(Feature() as left, ">" | ">=" as relation, Feature() as right):
            return Atom(right, relation.replace(">", "<"), left)
        case Junction(word, parts):
            return Junction(word, tuple(sorted(map(tidy, parts), key=_place)))
    return formula


def _place(formula: Formula) -> list[int]:
    terms = [term for atom in atoms(formula) for term in (atom.left, atom.right)]
    return sorted((term.column for term in terms if isinstance(term, Feature)), reverse=True)


def comparable(left: Values, right: Values) -> tuple[Values, Values]:
    """The same values, in a form in which NumPy compares an integer with a real exactly."""
    if {left.dtype.kind, right.dtype.kind} == {"i", "f"}:
        whole = left if left.dtype.kind == "i" else right
        if whole.min(initial=0) < -(2**53) or whole.max(initial=0) > 2**53:
            return left.astype(object), right.astype(object)
    return left, right


def holds(formula: Formula, features: Features) -> Mask:
    if isinstance(formula, Atom):
        sides = comparable(*(exactly(t, features) for t in (formula.left, formula.right)))
        return np.asarray(RELATIONS[formula.relation](*sides), bool)
    result = np.full(len(features), formula.word == "and")
    for part in formula.parts:
        result = (
            result & holds(part, features)
            if formula.word == "and"
            else result | holds(part, features)
        )
    return result


def text(formula: Formula, names: Sequence[str], inner: bool = False) -> str:
    """The formula as Python."""
    if isinstance(formula, Atom):
        left, right = (ast.unparse(syntax(t, names)) for t in (formula.left, formula.right))
        return f"{left} {formula.relation} {right}"
    if not formula.parts:
        return str(formula.word == "and")
    joined = f" {formula.word} ".join(text(part, names, inner=True) for part in formula.parts)
    return f"({joined})" if inner else joined


def to_data(formula: Formula) -> list[Any]:
    if isinstance(formula, Atom):
        return [formula.relation, term_to_data(formula.left), term_to_data(formula.right)]
    return [formula.word, *map(to_data, formula.parts)]


def from_data(data: Any) -> Formula:
    match data:
        case ["and" | "or" as word, *parts]:
            return Junction(word, tuple(map(from_data, parts)))
        case [str(relation), left, right] if relation in RELATIONS:
            return Atom(term_from_data(left), relation, term_from_data(right))
    raise ValueError(f"{data!r} is not a formula")
