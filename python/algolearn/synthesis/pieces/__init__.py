"""Formulas whose constants are solved for: brackets, clamps, staircases and rates by category.

Pieces come first (`cover`, from `regression` and `snapping`), then the `conditions` that choose
among them, then the `guards` for what the rows leave open, and last the `wording`.
"""

from algolearn.synthesis.pieces.sites import Guard
from algolearn.synthesis.pieces.solver import (
    Failure,
    Formula,
    Pieces,
    Reason,
    find_formula,
    find_pieces,
)
from algolearn.synthesis.pieces.table import Column, column_of

__all__ = [
    "Column",
    "Failure",
    "Formula",
    "Guard",
    "Pieces",
    "Reason",
    "column_of",
    "find_formula",
    "find_pieces",
]
