"""The inputs of the CLRS programs, after the samplers of that benchmark."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from algolearn.domains import (
    Arguments,
    Choices,
    Column,
    Distribution,
    Floats,
    Graphs,
    Integers,
    Lists,
    Shared,
    Slices,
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

    def texts(self, length: Distribution) -> Lists:
        """The benchmark numbers its four letters."""
        return Lists(Integers(0, 1 if self.corners else 3), length)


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
    whole_spans = Choices(*combinations([0.0, 1.0, 2.0, 3.0, 4.0], 2))
    spans = whole_spans if setting.corners else Lists(Floats(), 2, sorted=True)
    times = Shared("times", Lists(spans, setting.size()))
    return Arguments(Column(times, 0), Column(times, 1))


def deadlines_and_weights(setting: Setting) -> Arguments:
    n = setting.size()
    return Arguments(Lists(Integers(1, n), n), Lists(setting.numbers(), n))


def hits_and_misses(setting: Setting) -> Arguments:
    n = setting.size()
    return Arguments(Lists(setting.numbers(), n), Lists(setting.numbers(), n + 1))


def two_texts(setting: Setting) -> Arguments:
    return Arguments(*(setting.texts(setting.size(name, 1 / 2)) for name in "mn"))


def text_and_pattern(setting: Setting) -> Arguments:
    """The pattern is cut from the text, but in corner cases it may be absent, empty or too long."""
    if setting.corners:
        lengths = setting.size("n", 10 / 16), setting.size("m", 6 / 16) - 1
        return Arguments(*map(setting.texts, lengths))
    text = Shared("text", setting.texts(setting.size("n", 13 / 16)))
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


def graph_and_source(setting: Setting) -> Arguments:
    return Arguments(setting.graphs(0.25, loops=True), setting.vertex)


def weighted_graph_and_source(setting: Setting) -> Arguments:
    return Arguments(_weighted_graphs(setting), setting.vertex)


def signed_graph(setting: Setting) -> Arguments:
    """In corner cases, half the graphs may have negative weights, and have no cycle."""
    if setting.corners:
        return Arguments(Choices(_weighted_graphs(setting), _signed_acyclic_graphs(setting)))
    return Arguments(_weighted_graphs(setting))


def signed_graph_and_source(setting: Setting) -> Arguments:
    return Arguments(*signed_graph(setting).values, setting.vertex)


def acyclic_graph_and_source(setting: Setting) -> Arguments:
    return Arguments(_signed_acyclic_graphs(setting), setting.vertex)


def _weighted_graphs(setting: Setting) -> Graphs:
    return setting.graphs(0.25, loops=True, weights=setting.numbers())


def _signed_acyclic_graphs(setting: Setting) -> Graphs:
    weights = setting.numbers(-1 if setting.corners else 0, 1)
    return setting.graphs(0.5, directed=True, acyclic=True, weights=weights)
