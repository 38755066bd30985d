"""Log odds for each row, from kernel density estimates that never saw its run.

Any columns, bandwidth and calibration give a lower bound on a distance, so the search is free to
take the best. The runs of each sample are dealt into four quarters. Two of them make every choice,
one fitting and the other judging, and the result scores the other two. Then the halves swap.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from algolearn.kernels.arrays import Doubles
from algolearn.shift.calibration import Calibration, calibrate
from algolearn.shift.samples import Sample
from algolearn.shift.space import Execution, Part, Space, View

# The cost grows with the square of the distinct rows, so a sample with more is thinned.
MAX_DISTINCT_ROWS = 32_768
# Rows of a quarter that the search for columns uses, and that judge its finalists.
_SEARCH_ROWS, _JUDGING_ROWS = 1024, 4096
# A bandwidth is 2^level standard deviations. The least tells apart the values of discrete data.
_LEVELS = range(-9, 3)
_FIRST_LEVELS = (-9, -4, -1)
# A set grows from this many of the best single columns, for as long as it gains this many bits.
_CANDIDATES, _LEAST_GAIN = 8, 1e-3
# Gains that are closer than this are a tie, which rounding must not decide.
_TIE = 1e-5

Parts = tuple[Part, Part]  # Of the first sample and of the second.


@dataclass(frozen=True)
class _Choice:
    view: View
    level: int
    calibration: Calibration

    @property
    def gain(self) -> float:
        return self.calibration.gain


def held_out_log_odds(a: Sample, b: Sample, execution: Execution) -> tuple[Doubles, Doubles]:
    """For each row of each sample, the log odds that such a row is from `a`."""
    space = Space(a, b, execution)
    places = a.row, b.row + len(a.category)
    quarter = a.run % 4, b.run % 4
    runs = a.runs, b.runs

    def parts(*quarters: int, most: int | None = None) -> Parts:
        first, second = (
            Part.of(own[np.isin(dealt, quarters, kind="table")][:most])
            for own, dealt in zip(places, quarter, strict=True)
        )
        return first, second

    def independent(quarters: int, most: int) -> tuple[int, int]:
        first, second = (quarters * min(max(count // 4, 1), most) for count in runs)
        return first, second

    odds = np.zeros((2, len(a.category) + len(b.category)))
    for half in (0, 1):
        one, other = 2 - 2 * half, 3 - 2 * half
        quick = [(parts(one, most=_SEARCH_ROWS), parts(other, most=_SEARCH_ROWS))]
        careful = [
            (parts(i), parts(j, most=_JUDGING_ROWS)) for i, j in [(one, other), (other, one)]
        ]
        finalists = _finalists(_Judge(space, quick, independent(1, _SEARCH_ROWS)))
        judge = _Judge(space, careful, independent(2, _JUDGING_ROWS))
        choice = _best(judge.climb(found.view, found.level) for found in finalists)
        scored = parts(2 * half, 2 * half + 1)
        ratio = _Ratio(space, choice.view, [(parts(one, other), scored)]).at(choice.level)
        odds[half, np.concatenate([p.places for p in scored])] = choice.calibration.log_odds(ratio)
    return odds[quarter[0] // 2, places[0]], odds[quarter[1] // 2, places[1]]


class _Ratio:
    """log p_a - log p_b in one view. Each split has rows to fit on, and rows to evaluate at."""

    def __init__(self, space: Space, view: View, splits: Sequence[tuple[Parts, Parts]]) -> None:
        whitening = space.whitening(view)
        self._space = space
        self._splits = [
            (
                [(space.points(view, whitening, part.places), part.weights) for part in fitted],
                space.points(view, whitening, np.concatenate([part.places for part in asked])),
            )
            for fitted, asked in splits
        ]

    def at(self, level: int) -> Doubles:
        ratios = []
        for fitted, queries in self._splits:
            a, b = (self._space.log_density(*own, queries, 2.0**level) for own in fitted)
            ratios.append(a - b)
        return np.concatenate(ratios)


class _Judge:
    """Tells how well a view and a bandwidth separate rows that they were not fitted on."""

    def __init__(
        self, space: Space, splits: Sequence[tuple[Parts, Parts]], runs: tuple[int, int]
    ) -> None:
        self.space, self.splits, self._runs = space, splits, runs
        signed = [own for _, (a, b) in splits for own in (a.weights, -b.weights)]
        self._weights = np.concatenate(signed) / len(splits)
        self._known: dict[tuple[View, int], _Choice] = {}

    def best(self, view: View, levels: Iterable[int]) -> _Choice:
        ratio, choices = None, []
        for level in levels:
            if (view, level) not in self._known:
                ratio = ratio or _Ratio(self.space, view, self.splits)
                calibration = calibrate(ratio.at(level), self._weights, self._runs)
                self._known[view, level] = _Choice(view, level, calibration)
            choices.append(self._known[view, level])
        return _best(choices)

    def climb(self, view: View, level: int) -> _Choice:
        """Halve or double the bandwidth for as long as that helps."""
        while True:
            nearby = [near for near in (level, level + 1, level - 1) if near in _LEVELS]
            choice = self.best(view, nearby)
            if choice.level == level:
                return choice
            level = choice.level


def _best(choices: Iterable[_Choice]) -> _Choice:
    listed = list(choices)
    most = max(choice.gain for choice in listed)
    return next(choice for choice in listed if choice.gain >= most - _TIE)


def _finalists(judge: _Judge) -> list[_Choice]:
    """All columns, the best single one and a set grown greedily. One column drowns among many."""
    space = judge.space
    everything = tuple(range(space.width))
    found = [
        judge.best(View(everything, space.has_categories, ranked), (*_FIRST_LEVELS, 1))
        for ranked in ([True, False] if space.width > 1 else [True])
    ]
    category = [View((), category=True)] * space.has_categories
    radius = (space.width,) * (space.width > 1)
    singles = [judge.best(View((j,)), _FIRST_LEVELS) for j in everything + radius]
    singles.sort(key=lambda choice: -round(choice.gain / _TIE))
    seeds = singles[:1] + [judge.best(view, [0]) for view in category]
    if space.width > 2:
        seeds.append(judge.best(_most_changed_pair(judge), _FIRST_LEVELS))
    if seeds:
        first = _best(seeds)
        found += [first, _grow(judge, first, [c.view for c in singles[:_CANDIDATES]] + category)]
    return list({choice.view: choice for choice in found}.values())


def _most_changed_pair(judge: _Judge) -> View:
    """Two columns can shift in how they go together, while neither shifts by itself."""
    a, b = map(judge.space.correlation, judge.splits[0][0])
    rows, columns = np.triu_indices(len(a), 1)
    pair = np.argmax(abs(np.arctanh(a) - np.arctanh(b))[rows, columns].round(9))
    return View((int(rows[pair]), int(columns[pair])))


def _grow(judge: _Judge, choice: _Choice, additions: Sequence[View]) -> _Choice:
    choice = judge.climb(choice.view, choice.level)
    while views := [choice.view | more for more in additions if choice.view | more != choice.view]:
        # More columns want a wider kernel. The category alone says nothing about its width.
        level = min(choice.level + 1, 0) if choice.view.columns else -1
        larger = _best(judge.best(view, [level]) for view in views)
        larger = judge.climb(larger.view, level)
        if larger.gain < choice.gain + _LEAST_GAIN:
            break
        choice = larger
    return choice
