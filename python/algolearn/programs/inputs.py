"""The inputs of the CLRS programs, after the samplers of that benchmark."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from algolearn.domains import (
    Arguments,
    Column,
    Distribution,
    Floats,
    Graphs,
    Integers,
    Lists,
    Shared,
    Slices,
    Strings,
)
from algolearn.machine.program import Program, algorithm


@dataclass(frozen=True)
class Setting:
    """The sizes of one domain. With `corners`, values repeat and graphs have any density."""

    least: int
    most: int
    corners: bool = False

    def size(self, name: str = "n", share: float = 1) -> Distribution:
        """The size of an input, or of a part that takes this share of it."""
        least, most = (max(round(share * size), 1) for size in (self.least, self.most))
        return Shared(name, Integers(least, most))

    def numbers(self, low: float = 0, high: float = 1) -> Floats:
        return Floats(4 * low, 4 * high, decimals=0) if self.corners else Floats(low, high)

    def graphs(self, density: float, **options: Any) -> Graphs:
        return Graphs(self.size(), Floats() if self.corners else density, **options)

    @property
    def vertex(self) -> Integers:
        return Integers(0, self.size() - 1)

    @property
    def alphabet(self) -> str:
        return "AC" if self.corners else "ACGT"


TRAINING = {
    "size 16": Setting(16, 16),
    "sizes 1 to 16": Setting(1, 16),
    "corner cases": Setting(1, 16, corners=True),
}
UNSEEN = {"size 64": Setting(64, 64)}


def clrs(inputs: Callable[[Setting], Arguments]) -> Callable[[Callable[..., Any]], Program]:
    """`@algorithm`, with a domain of these inputs for each setting."""
    return algorithm(
        domains={name: inputs(setting) for name, setting in TRAINING.items()},
        test_domains={name: inputs(setting) for name, setting in UNSEEN.items()},
    )


def keys(setting: Setting) -> Arguments:
    return Arguments(Lists(setting.numbers(), setting.size()))


def signed_keys(setting: Setting) -> Arguments:
    return Arguments(Lists(setting.numbers(-1, 1), setting.size()))


def target_and_sorted_keys(setting: Setting) -> Arguments:
    return Arguments(setting.numbers(), Lists(setting.numbers(), setting.size(), sorted=True))


def starts_and_finishes(setting: Setting) -> Arguments:
    times = Shared("times", Lists(Lists(setting.numbers(), 2, sorted=True), setting.size()))
    return Arguments(Column(times, 0), Column(times, 1))


def deadlines_and_weights(setting: Setting) -> Arguments:
    n = setting.size()
    return Arguments(Lists(Integers(1, n), n), Lists(setting.numbers(), n))


def hits_and_misses(setting: Setting) -> Arguments:
    n = setting.size()
    return Arguments(Lists(setting.numbers(), n), Lists(setting.numbers(), n + 1))


def two_strings(setting: Setting) -> Arguments:
    return Arguments(*(Strings(setting.size(name, 1 / 2), setting.alphabet) for name in "mn"))


def text_and_pattern(setting: Setting) -> Arguments:
    """The pattern is cut from the text, but in corner cases it may be absent, empty or too long."""
    if setting.corners:
        lengths = setting.size("n", 10 / 16), setting.size("m", 6 / 16) - 1
        return Arguments(*(Strings(length, setting.alphabet) for length in lengths))
    text = Shared("text", Strings(setting.size("n", 13 / 16), setting.alphabet))
    return Arguments(text, Slices(text, setting.size("m", 3 / 16)))


def two_segments(setting: Setting) -> Arguments:
    """Four points, whatever the size."""
    return Arguments(Lists(setting.numbers(), 4), Lists(setting.numbers(), 4))


def points(setting: Setting) -> Arguments:
    coordinates = Lists(setting.numbers(-1, 1), setting.size())
    return Arguments(coordinates, coordinates)


def directed_graph(setting: Setting) -> Arguments:
    return Arguments(setting.graphs(0.5, directed=True, loops=True))


def acyclic_graph(setting: Setting) -> Arguments:
    return Arguments(setting.graphs(0.5, directed=True, acyclic=True))


def graph_of_communities(setting: Setting) -> Arguments:
    return Arguments(setting.graphs(0.5, directed=True, loops=True, communities=4, crossing=0.01))


def sparse_graph(setting: Setting) -> Arguments:
    return Arguments(setting.graphs(0.04, loops=True))


def sparse_weighted_graph(setting: Setting) -> Arguments:
    return Arguments(setting.graphs(0.04, loops=True, weights=setting.numbers()))


def weighted_graph(setting: Setting) -> Arguments:
    return Arguments(setting.graphs(0.25, loops=True, weights=setting.numbers()))


def graph_and_source(setting: Setting) -> Arguments:
    return Arguments(setting.graphs(0.25, loops=True), setting.vertex)


def weighted_graph_and_source(setting: Setting) -> Arguments:
    return Arguments(*weighted_graph(setting).values, setting.vertex)


def weighted_acyclic_graph_and_source(setting: Setting) -> Arguments:
    graphs = setting.graphs(0.5, directed=True, acyclic=True, weights=setting.numbers())
    return Arguments(graphs, setting.vertex)
