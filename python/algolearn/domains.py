"""The public names for declaring the inputs of a program."""

from algolearn.sampling.distributions.base import Choices, Distribution, Shared
from algolearn.sampling.distributions.graphs import Graphs
from algolearn.sampling.distributions.numbers import Floats, Integers
from algolearn.sampling.distributions.sequences import (
    Arguments,
    Column,
    Lists,
    Matrices,
    Slices,
    Strings,
    Tuples,
)

__all__ = [
    "Arguments",
    "Choices",
    "Column",
    "Distribution",
    "Floats",
    "Graphs",
    "Integers",
    "Lists",
    "Matrices",
    "Shared",
    "Slices",
    "Strings",
    "Tuples",
]
