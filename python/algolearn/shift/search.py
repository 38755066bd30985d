"""Log odds for each row, from estimates that never saw its run.

Any columns, bandwidth and calibration give a lower bound on a distance, so the search is free to
take the best. The runs of each sample are dealt into four quarters. Two of them make every choice,
one fitting and the other validating, and the result scores the other two. Then the halves swap.

On many runs, boosted trees go first. Their cost grows only with the rows, and the kernel estimates
are then worked out in full only where a short trial shows that they do better.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from algolearn.kernels.arrays import Doubles
from algolearn.shift.calibration import Calibration, calibrate, gain_of
from algolearn.shift.coordinates import (
    Coordinates,
    KernelSettings,
    Part,
    PartPair,
    View,
    places_of,
    signed_weights,
)
from algolearn.shift.samples import Sample
from algolearn.shift.trees import boosted_log_odds

# The cost grows with the square of the distinct rows, so a sample with more is thinned.
MAX_DISTINCT_ROWS = 32_768
# Rows of a quarter that the search for columns uses, and that validate its finalists.
_SEARCH_ROWS, _VALIDATION_ROWS = 1024, 4096
# A bandwidth is 2^level standard deviations. The least tells apart the values of discrete data.
_LEVELS = range(-9, 3)
_FIRST_LEVELS = (-9, -4, -1)
# A set grows from this many of the best single columns, for as long as it gains this many bits.
_CANDIDATES, _LEAST_GAIN = 8, 1e-3
# Gains that are closer than this are a tie, which rounding must not decide.
_TIE = 1e-5
# Trees need this many runs of each sample, of which one in so many validates them.
_MANY_RUNS, _VALIDATING = 2000, 8
# Beside trees: the rows of a search and of a trial, and the lead in bits that is more than noise.
_TRIAL_ROWS, _LEAD = 512, 0.005


@dataclass(frozen=True)
class _Choice:
    view: View
    level: int
    calibration: Calibration

    @property
    def gain(self) -> float:
        return self.calibration.gain


def held_out_log_odds(a: Sample, b: Sample, settings: KernelSettings) -> tuple[Doubles, Doubles]:
    """For each row of each sample, the log odds that such a row is from `a`."""
    coordinates, deal = Coordinates(a, b, settings), _Deal(a, b)
    odds = np.zeros((2, len(a.category) + len(b.category)))
    for half in (0, 1):
        scored = deal.parts(2 * half, 2 * half + 1)
        odds[half, places_of(scored)] = _log_odds(coordinates, deal, 2 - 2 * half, scored)
    return odds[a.run % 4 // 2, deal.places[0]], odds[b.run % 4 // 2, deal.places[1]]


class _Deal:
    """The runs of two samples, in quarters."""

    def __init__(self, a: Sample, b: Sample) -> None:
        self.places, self.runs = (a.row, b.row + len(a.category)), (a.runs, b.runs)
        self._quarters = [sample.run % 4 for sample in (a, b)]
        self._validating = [sample.run // 4 % _VALIDATING == 0 for sample in (a, b)]

    def parts(
        self, *quarters: int, most: int | None = None, validating: bool | None = None
    ) -> PartPair:
        """The rows of these quarters. `validating` keeps those that validate trees, or the rest."""
        parts = []
        for places, dealt, marked in zip(
            self.places, self._quarters, self._validating, strict=True
        ):
            kept = np.isin(range(4), quarters)[dealt]
            if validating is not None:
                kept &= marked == validating
            parts.append(Part.of(places[kept][:most]))
        return parts[0], parts[1]

    def independent(self, quarters: int, most: int) -> tuple[int, int]:
        first, second = (quarters * min(max(count // 4, 1), most) for count in self.runs)
        return first, second


def _log_odds(coordinates: Coordinates, deal: _Deal, one: int, scored: PartPair) -> Doubles:
    """At the scored places, by what the quarter `one` and the next make of them."""
    other, with_trees = one + 1, min(deal.runs) >= _MANY_RUNS
    rows = _TRIAL_ROWS if with_trees else _SEARCH_ROWS
    quick = [(deal.parts(one, most=rows), deal.parts(other, most=rows))]
    search = _Validator(coordinates, quick, deal.independent(1, rows))
    finalists = _finalists(search, grow=not with_trees)
    if with_trees:
        parts = partial(deal.parts, one, other)
        folds = deal.parts(one, validating=False), deal.parts(other, validating=False)
        runs = deal.independent(2, MAX_DISTINCT_ROWS)
        odds = boosted_log_odds(coordinates, folds, parts(validating=True), runs)
        known = parts(most=_VALIDATION_ROWS, validating=False)
        asked = parts(most=rows, validating=True)
        trial = _Validator(coordinates, [(known, asked)], deal.independent(1, rows))
        needed = gain_of(odds[places_of(asked)], signed_weights(asked)) + _LEAD
        tuned = (search.climb(found.view, found.level) for found in finalists)
        leader = _best(trial.best(found.view, [found.level]) for found in tuned)
        finalists = [trial.climb(leader.view, leader.level)]
        if finalists[0].gain <= needed:
            return odds[places_of(scored)]
    careful = [
        (deal.parts(i), deal.parts(j, most=_VALIDATION_ROWS))
        for i, j in [(one, other), (other, one)]
    ]
    validator = _Validator(coordinates, careful, deal.independent(2, _VALIDATION_ROWS))
    choice = _best(validator.climb(found.view, found.level) for found in finalists)
    ratio = _Ratio(coordinates, choice.view, [(deal.parts(one, other), scored)]).at(choice.level)
    return choice.calibration.log_odds(ratio)


class _Ratio:
    """log p_a - log p_b in one view. Each split has rows to fit on, and rows to evaluate at."""

    def __init__(
        self, coordinates: Coordinates, view: View, splits: Sequence[tuple[PartPair, PartPair]]
    ) -> None:
        whitening = coordinates.whitening(view)
        self._coordinates = coordinates
        points = partial(coordinates.points, view, whitening)
        self._splits = [
            (
                [(points(part.places), part.weights) for part in fitted],
                points(places_of(asked)),
            )
            for fitted, asked in splits
        ]

    def at(self, level: int) -> Doubles:
        ratios = []
        for fitted, queries in self._splits:
            a, b = (self._coordinates.log_density(*own, queries, 2.0**level) for own in fitted)
            ratios.append(a - b)
        return np.concatenate(ratios)


class _Validator:
    """Tells how well a view and a bandwidth separate rows that they were not fitted on."""

    def __init__(
        self,
        coordinates: Coordinates,
        splits: Sequence[tuple[PartPair, PartPair]],
        runs: tuple[int, int],
    ) -> None:
        self.coordinates, self.splits, self._runs = coordinates, splits, runs
        self._weights = np.concatenate([signed_weights(asked) for _, asked in splits]) / len(splits)
        self._known: dict[tuple[View, int], _Choice] = {}

    def best(self, view: View, levels: Iterable[int]) -> _Choice:
        ratio, choices = None, []
        for level in levels:
            if (view, level) not in self._known:
                ratio = ratio or _Ratio(self.coordinates, view, self.splits)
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


def _finalists(validator: _Validator, grow: bool) -> list[_Choice]:
    """All columns, the best single one and a set grown greedily. One column drowns among many."""
    coordinates = validator.coordinates
    everything = tuple(range(coordinates.width))
    found = [
        validator.best(View(everything, coordinates.has_categories, ranked), (*_FIRST_LEVELS, 1))
        for ranked in ([True, False] if coordinates.width > 1 else [True])
    ]
    category = [View((), category=True)] if coordinates.has_categories else []
    radius = (coordinates.width,) if coordinates.width > 1 else ()
    singles = [validator.best(View((j,)), _FIRST_LEVELS) for j in everything + radius]
    singles.sort(key=lambda choice: -round(choice.gain / _TIE))
    seeds = singles[:1] + [validator.best(view, [0]) for view in category]
    if coordinates.width > 2:
        seeds.append(validator.best(_most_changed_pair(validator), _FIRST_LEVELS))
    if seeds:
        first = _best(seeds)
        additions = [choice.view for choice in singles[:_CANDIDATES]] + category
        found += [first, _grow(validator, first, additions) if grow else first]
    return list({choice.view: choice for choice in found}.values())


def _most_changed_pair(validator: _Validator) -> View:
    """Two columns can shift in how they go together, while neither shifts by itself."""
    a, b = map(validator.coordinates.correlation, validator.splits[0][0])
    rows, columns = np.triu_indices(len(a), 1)
    pair = np.argmax(abs(np.arctanh(a) - np.arctanh(b))[rows, columns].round(9))
    return View((int(rows[pair]), int(columns[pair])))


def _grow(validator: _Validator, choice: _Choice, additions: Sequence[View]) -> _Choice:
    choice = validator.climb(choice.view, choice.level)
    while views := [choice.view | more for more in additions if choice.view | more != choice.view]:
        # More columns want a wider kernel. The category alone says nothing about its width.
        level = min(choice.level + 1, 0) if choice.view.columns else -1
        larger = _best(validator.best(view, [level]) for view in views)
        larger = validator.climb(larger.view, level)
        if larger.gain < choice.gain + _LEAST_GAIN:
            break
        choice = larger
    return choice
