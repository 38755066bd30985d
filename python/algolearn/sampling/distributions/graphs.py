"""Random graphs."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

from algolearn.errors import InputError, unknown
from algolearn.ir.types import INT, NUMBERS, Type
from algolearn.limits import MAX_CELLS, check_count
from algolearn.sampling.distributions.base import (
    Distribution,
    Native,
    Size,
    check_size,
    distribution,
    native,
)
from algolearn.sampling.distributions.sequences import list_of, tuple_of

# In the order of the machine's GraphForm.
FORMS = ("matrix", "lists", "edges")
# Every pair of vertices is tried, whatever the form.
MAX_VERTICES = math.isqrt(MAX_CELLS)


@dataclass(frozen=True, repr=False)
class Graphs(Distribution):
    """Graphs on the vertices from 0, in which each possible edge has the chance `density`.

    The form "matrix" has each edge's weight or 1, and 0 for no edge. "lists" has, for each vertex,
    its neighbours v, or pairs (v, weight). "edges" has tuples (u, v) or (u, v, weight).

    A `connected` graph also gets a random tree, from whose root every vertex is reached. With
    `communities`, the vertices fall into so many groups. An edge between two has the chance
    `crossing`, and closes no directed cycle. The edges of an `acyclic` graph, which is `directed`,
    follow a hidden order of the vertices. With `loops`, a vertex may have an edge to itself.
    """

    vertices: Size
    density: float | Distribution = 0.5
    _: KW_ONLY
    weights: Any = None
    form: str = "matrix"
    directed: bool = False
    acyclic: bool = False
    connected: bool = False
    loops: bool = False
    communities: int = 1
    crossing: float = 0

    def check(self) -> None:
        check_size(self.vertices, "the number of vertices", MAX_VERTICES)
        check_count(self.communities, "communities")
        for name, chance in ("density", self.density), ("crossing", self.crossing):
            least, most = distribution(chance).bounds
            if not 0 <= least <= most <= 1:
                raise InputError(f"{name} is a chance from 0 to 1, not {chance!r}")
        if isinstance(self.crossing, Distribution):
            raise InputError(f"crossing must be a number, not {self.crossing!r}")
        if self.form not in FORMS:
            raise unknown("form", self.form, FORMS)
        if not self._weights.type.names <= NUMBERS:
            raise InputError(f"weights must be numbers, not {self.weights!r}")
        if self.acyclic and (self.loops or not self.directed):
            raise InputError(
                "acyclic needs directed=True and no loops; for a tree, give density=0 and "
                "connected=True"
            )

    @property
    def _weights(self) -> Distribution:
        return distribution(1 if self.weights is None else self.weights)

    @property
    def _no_edge(self) -> Distribution:
        return distribution(0.0 if "float" in self._weights.type.names else 0)

    @property
    def type(self) -> Type:
        if self.form == "matrix":
            return list_of(list_of(self._weights.type | self._no_edge.type))
        weight = [] if self.weights is None else [self._weights.type]
        if self.form == "edges":
            return list_of(tuple_of(INT, INT, *weight))
        return list_of(list_of(tuple_of(INT, *weight) if weight else INT))

    def native(self) -> Native:
        return Native.graphs(
            native(self.vertices),
            native(self.density),
            self._weights.native(),
            self._no_edge.native(),
            FORMS.index(self.form),
            bool(self.directed),
            bool(self.acyclic),
            bool(self.connected),
            bool(self.loops),
            self.weights is not None,
            self.communities,
            self.crossing,
        )
