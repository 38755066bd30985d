"""Searches for the assignments of a variable that a log lacks.

A guess gives the variable an assignment at some places: on edges, in the rounds of a `for` loop, or
as an argument. Run along the log, it gives a value at every row. A guess that is partly right
already explains some of a clue's rows: with `i = j - 1` and no `i -= 1`, those of each first round.
So guesses grow by one assignment at a time, and the best few are kept. All the guesses that differ
from one in a single assignment are run together, as an array.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from algolearn.files.object_columns import Objects, objects
from algolearn.ir.expressions import Term, Variable
from algolearn.logs.log import UNSET
from algolearn.recovery.fit.fitting import Fitting
from algolearn.recovery.fit.plain_terms import CONSTANTS, Floats, PlainTerms, as_floats
from algolearn.recovery.infer.clues import Clue, Use, uses_of
from algolearn.recovery.observe.frames import END, FunctionRows, ProgramPoint
from algolearn.recovery.observe.observed_graph import ObservedGraph
from algolearn.rows import Indices, Mask
from algolearn.synthesis.costs import LEAST_SUPPORT
from algolearn.synthesis.terms.building import MINUS_ONE, ONE, TWO, ZERO, cell, op
from algolearn.synthesis.terms.effort import WorkBudget
from algolearn.synthesis.terms.examples import Examples, at_rows, subsample
from algolearn.synthesis.terms.pricing import cost
from algolearn.synthesis.terms.solver import rough_solver
from algolearn.synthesis.terms.values import NUMBERS

# How many guesses are kept, and how many assignments are added to one for a clue.
_BEAM, _DEPTH = 3, 6
_MOST_SEEDS = 12
# Guesses are scored on runs with about so many rows in all, and on so many of a clue's.
_ROWS, _CLUE_ROWS = 2_500, 96
# A unit of cost must explain this many rows.
_ROWS_FOR_A_COST = 0.25
# Work: a unit for each cell of an array, and so many for each call. Reading a cell takes longer.
_CALL, _FORMS_FOR_A_READ = 8_000, 10
_WORK_FOR_A_ROW = 300
# The number of a loop's round, from 0.
ROUND = Variable("<round>")
# How an assignment combines the old value with its term: on numbers, and on arrays.
_COMBINING: dict[str, tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]] = {
    "=": (lambda _, x: x, lambda _, x: x),
    "+": (operator.add, np.add),
    "-": (operator.sub, np.subtract),
    "*": (operator.mul, np.multiply),
    "//": (operator.floordiv, lambda x, y: np.floor(x / y)),
    "min": (min, np.minimum),
    "max": (max, np.maximum),
}


class Kind(Enum):
    START = "before a run's first step"
    IDLE = "on a step that changes no logged variable, and does not branch"
    EDGE = "beside whatever else an edge does"
    LOOP = "in the header of a `for` loop, by a term over the variables on entering it"
    CALL = "as an argument; with no assignment, the caller's value is passed"


# An idle step is there for something. Elsewhere the log has no step to spare for an assignment.
_PLACE_COSTS = {Kind.IDLE: -1, Kind.EDGE: 4, Kind.START: 4}


@dataclass(frozen=True, eq=False)
class Place:
    """`rows` are all that come to it, of held-out runs too."""

    kind: Kind
    graph: ObservedGraph
    point: ProgramPoint
    rows: Indices
    # Of a loop, for each row: the one at which the loop was entered, and the round.
    entries: Indices | None = None
    rounds: Indices | None = None

    def examples(self, positions: Indices) -> Examples:
        if self.entries is None or self.rounds is None:
            return self.graph.examples(self.point, self.rows[positions])
        entered = self.graph.examples(self.point, self.entries[positions])
        return entered.take(
            np.arange(len(positions)), {ROUND.name: self.rounds[positions].tolist()}
        )


class Update(NamedTuple):
    place: Place
    how: str
    term: Term

    @property
    def cost(self) -> int:
        return cost(self.term) + (self.how != "=") + _PLACE_COSTS.get(self.place.kind, 0)


@dataclass(frozen=True)
class Guess:
    """It explains its `clues`. The variable is no parameter of the `local` functions."""

    updates: Mapping[Place, Update] = field(default_factory=dict)
    clues: Sequence[Clue] = ()
    local: frozenset[str] = frozenset()
    is_position: bool = False


def places_of(fitting: Fitting) -> Iterator[Place]:
    entry = fitting.graphs[fitting.frames.entry]
    outermost = entry.rows.first & (fitting.frames.log.depth[entry.rows.step] == 0)
    assert entry.start is not None
    yield Place(Kind.START, entry, entry.start, np.flatnonzero(outermost))
    for graph in fitting.graphs.values():
        rows, number = graph.rows, graph.rows.points.index
        following = np.where(rows.last, -1, np.roll(rows.point, -1))
        for (source, target), learned in graph.edges.items():
            at_source = rows.point == number(source)
            taking = np.flatnonzero(at_source & (following == number(target)))
            is_silent = not any(graph.changed(x)[learned].any() for x in rows.variables)
            if rows.callee[learned[0]] >= 0:
                yield Place(Kind.CALL, graph, source, taking)
                continue
            if target.exception or target.role == END:
                continue
            into_a_loop = (graph.loop_targets(source) or (None,))[0] == target
            # The header of a `for` loop assigns only the loop's own variables.
            if is_silent or source == target or not into_a_loop:
                yield Place(Kind.IDLE if source in graph.idle else Kind.EDGE, graph, source, taking)
            if is_silent and into_a_loop:
                visits = np.flatnonzero(at_source)
                again = np.isin(rows.point[visits - 1], list(map(number, graph.latches(source))))
                order = np.arange(len(visits))
                entering = np.maximum.accumulate(np.where(again & ~rows.first[visits], 0, order))
                own = np.isin(visits, taking)
                rounds = order - entering
                yield Place(Kind.LOOP, graph, source, taking, visits[entering][own], rounds[own])


class Course:
    """Some runs, as the events that bear on a variable: frames start, and places are come to."""

    def __init__(self, fitting: Fitting, places: Iterable[Place], runs: Mask) -> None:
        frames = fitting.frames
        self._width = 2 * max(len(x.step) for x in frames.functions.values()) + 2
        # Of each place, the positions of its rows that are in these runs.
        taken = {x: np.flatnonzero(runs[x.graph.rows.run[x.rows]]) for x in places}
        self.taken = {place: x for place, x in taken.items() if len(x)}
        started = np.flatnonzero(runs[frames.log.run[frames.first_step]])
        keys = [started * self._width]
        events: list[tuple[Any, int, int]] = [(frames.name_of(x), 0, x) for x in started.tolist()]
        for place, positions in self.taken.items():
            rows, own = place.graph.rows, place.rows[positions]
            if place.kind is Kind.START:
                keys.append(rows.frame[own] * self._width - 1)
            else:
                keys.append(self._keys(rows, own) + 1)
            callees = (rows.frame if place.kind is Kind.START else rows.callee)[own].tolist()
            events += ((place, k, x) for k, x in enumerate(callees))
        order = np.argsort(joined := np.concatenate(keys), kind="stable")
        self._sorted, self._events = joined[order], at_rows(events, order)

    def __len__(self) -> int:
        return len(self._events)

    def _keys(self, rows: FunctionRows, own: Indices) -> Indices:
        """Frames are gone through one by one, each after its caller."""
        return np.asarray(rows.frame[own] * self._width + 2 * own)

    def latest(self, rows: FunctionRows, own: Indices) -> Indices:
        """For each of these rows, the last event before it."""
        return np.searchsorted(self._sorted, self._keys(rows, own), "right") - 1

    def values(self, unset: Any, step: Callable[[Place, int, Any], Any], local: Any) -> list[Any]:
        """The variable after each event. `step` gives it after a place's k-th row."""
        given: dict[int, Any] = {}
        value, values = unset, []
        for place, k, frame in self._events:
            if type(place) is str:
                value = unset if place in local else given.get(frame, unset)
            elif frame >= 0:
                given[frame] = step(place, k, unset if place.kind is Kind.START else value)
            else:
                value = step(place, k, value)
            values.append(value)
        return values

    def operands(self, update: Update) -> list[Any]:
        positions = self.taken.get(update.place)
        return [] if positions is None else update.place.examples(positions).values(update.term)


def columns_of(fitting: Fitting, places: Sequence[Place], guess: Guess) -> dict[str, Objects]:
    """For each function, the variable's value on all its rows."""
    acting = (x for x in places if x in guess.updates or x.kind is Kind.CALL)
    course = Course(fitting, acting, np.ones(len(fitting.frames.log.run_names), bool))
    operands = {place: course.operands(x) for place, x in guess.updates.items()}

    def step(place: Place, k: int, value: Any) -> Any:
        if (update := guess.updates.get(place)) is None:
            return value
        if type(operand := operands[place][k]) not in NUMBERS:
            return UNSET
        return (
            UNSET
            if value is UNSET and update.how != "="
            else _COMBINING[update.how][0](value, operand)
        )

    values = objects(course.values(UNSET, step, guess.local))
    return {
        name: values[course.latest(rows, np.arange(len(rows.step)))]
        for name, rows in fitting.frames.functions.items()
    }


class Scored(NamedTuple):
    guess: Guess
    # The clue's rows that its best use misses, and that plus what it all costs.
    misses: int
    loss: float


def _rank(scored: Scored) -> tuple[bool, float]:
    return scored.misses > 0, scored.loss


class AssignmentSearch:
    """For one clue, on a sample of the runs. The `first` of its rows are in that."""

    def __init__(
        self,
        fitting: Fitting,
        places: Sequence[Place],
        clue: Clue,
        first: Sequence[int],
        budget: WorkBudget,
    ) -> None:
        self._whole, self._budget = clue, budget
        lengths = np.bincount(fitting.frames.log.run)
        # A run is the likelier to be drawn the more of its rows are on a branch's rarer side.
        wanted = np.array(clue.wanted)
        telling = clue.runs[wanted == (wanted.mean() < 0.5)] if clue.is_branch else clue.runs
        weights = np.bincount(telling, minlength=len(lengths)) + 0.1
        draws = np.random.default_rng(0).exponential(lengths / weights)
        drawn = sorted(np.unique(clue.runs).tolist(), key=draws.__getitem__)
        order = np.array(list(dict.fromkeys([*clue.graph.rows.run[list(first)].tolist(), *drawn])))
        within = np.cumsum(lengths[order]) <= _ROWS
        runs = np.isin(np.arange(len(lengths)), order[: max(within.sum(), 2 * LEAST_SUPPORT)])
        self._runs, self._first = runs, first
        near = (x for x in places if x.graph is clue.graph or x.kind is not Kind.EDGE)
        self._course = Course(fitting, near, runs)
        self.clue = self._sample(clue)
        self._uses = list(uses_of(self.clue))

    def _sample(self, clue: Clue) -> Clue:
        inside, wanted = self._runs[clue.runs], np.array(clue.wanted)
        sides = (wanted, ~wanted) if clue.is_branch else (inside,)
        drawn = [subsample(np.flatnonzero(x & inside), _CLUE_ROWS // len(sides)) for x in sides]
        first = np.flatnonzero(inside & np.isin(clue.rows, self._first))
        return clue.take(np.unique(np.concatenate([first, *drawn])))

    @cached_property
    def _menus(self) -> tuple[list[Update], dict[Place, list[tuple[str, slice, Floats]]]]:
        """All the updates. For each place, runs of them that combine alike, with their operands."""
        updates: list[Update] = []
        menus: dict[Place, list[tuple[str, slice, Floats]]] = {}
        for place, positions in self._course.taken.items():
            examples, menus[place] = place.examples(positions), []
            values: dict[Term, Floats] = {}
            for how, terms in self._options(place, examples):
                different: dict[bytes, Term] = {}
                for term in sorted(terms, key=cost):
                    if term not in values:
                        self._budget.spend(_CALL + _WORK_FOR_A_ROW * len(examples))
                        values[term] = as_floats(examples.values(term))
                    if not np.isnan(values[term]).any():
                        different.setdefault(values[term].tobytes(), term)
                if different:
                    span = slice(len(updates), len(updates) + len(different))
                    updates += (Update(place, how, x) for x in different.values())
                    menus[place].append(
                        (how, span, np.array([values[x] for x in different.values()]).T)
                    )
        return updates, menus

    def _options(self, place: Place, examples: Examples) -> Iterator[tuple[str, Iterable[Term]]]:
        plain = PlainTerms(examples.offering({x: 1 for x in examples.costs if x != ROUND.name}))
        numbers = list(plain.numbers())
        if place.kind is Kind.START:
            yield "=", CONSTANTS
        elif place.kind is Kind.LOOP:
            starts = [*CONSTANTS[:2], TWO, *plain.integers, *plain.lengths, *plain.neighbours()]
            counting = (op(x, y, ROUND) for x in ("add", "subtract") for y in starts)
            ends = (ROUND, op("subtract", MINUS_ONE, ROUND))
            yield "=", [*counting, *(cell(x, y) for x in plain.lists for y in ends)]
        else:
            yield "=", [*CONSTANTS, *numbers, *plain.neighbours(), *self._read_off(place)]
            yield from ((how, [ONE, *numbers]) for how in ("+", "-"))
            yield from ((how, [TWO]) for how in ("*", "//"))
            yield from ((how, numbers) for how in ("min", "max"))

    def _read_off(self, place: Place) -> Iterator[Term]:
        """What an idle step assigns, if the clue next shows that very value."""
        clue, rows = self._whole, place.graph.rows
        if place.kind is not Kind.IDLE or place.graph is not clue.graph or clue.is_branch:
            return
        idle = [x.rows for x in self._course.taken if x.kind is Kind.IDLE and x.graph is clue.graph]
        for among in (place.rows, np.sort(np.concatenate(idle))):
            before = among[np.searchsorted(among, clue.rows) - 1]
            usable = (before < clue.rows) & (rows.frame[before] == rows.frame[clue.rows])
            usable &= np.isin(before, place.rows) & (np.diff(before, prepend=-1) != 0)
            chosen = subsample(np.flatnonzero(usable), _CLUE_ROWS)
            examples = place.graph.examples(place.point, before[chosen])
            if term := rough_solver().term(examples, at_rows(clue.wanted, chosen)):
                yield term
                return

    def best(self, known: Sequence[Guess]) -> Scored | None:
        """A guess at a new variable, or one with more assignments to a `known` one.

        A step such as `+ 1` explains nothing before the variable has a first value, and that little
        before it has the step. So guesses also start from either one on each idle place.
        """
        found = self._climbed([*known, Guess()])
        if not found or found.misses or Kind.LOOP in (x.kind for x in found.guess.updates):
            taken = self._course.taken
            idle = [x for x in taken if x.kind is Kind.IDLE and x.graph is self.clue.graph]
            seeds = [Update(x, how, ONE) for x in idle for how in "+-"]
            seeds += (Update(x, "=", ZERO) for x in idle or taken if idle or x.kind is Kind.START)
            other = self._climbed([Guess({x.place: x}) for x in seeds[:_MOST_SEEDS]])
            found = min(filter(None, (found, other)), key=_rank, default=None)
        for place in found.guess.updates if found and not found.misses else ():
            # An assignment that came early may be needless by now, or belong elsewhere.
            if found and _PLACE_COSTS.get(place.kind, 0) > 0:
                rest = {x: update for x, update in found.guess.updates.items() if x is not place}
                found = min([found, *self._grown(replace(found.guess, updates=rest))], key=_rank)
        return found

    def _climbed(self, guesses: Sequence[Guess]) -> Scored | None:
        best = None
        for _ in range(_DEPTH):
            grown = chain.from_iterable(map(self._grown, guesses))
            ranked = sorted(grown, key=_rank)
            if ranked and not ranked[0].misses:
                return ranked[0]
            if not ranked or (best and ranked[0].loss > best.loss - 1):
                break
            best = ranked[0]
            guesses = [*{frozenset(x.guess.updates.values()): x.guess for x in ranked}.values()]
            guesses = guesses[:_BEAM]
        return best

    def _grown(self, guess: Guess) -> Iterator[Scored]:
        """The guess itself, and for each place the best one with another assignment there."""
        updates, menus = self._menus
        earlier = [x for x in map(self._sample, guess.clues) if len(x.rows)]
        values, *others = self._tried(guess, [self.clue, *earlier])
        allowed = np.ones(len(values), bool)
        for column in others:
            allowed &= ((column == column[-1]) | np.isnan(column[-1])).all(axis=1)
        spent = sum(x.cost for x in guess.updates.values())
        replaced = {place: x.cost for place, x in guess.updates.items()}
        costs = np.array([*(spent + x.cost - replaced.get(x.place, 0) for x in updates), spent])
        misses, loss, is_position = _scores(values, self._uses, self._budget)
        loss = np.where(allowed, loss + _ROWS_FOR_A_COST * costs, np.inf)
        if guess.updates and not misses[-1]:
            yield Scored(Guess(guess.updates, guess.clues, is_position=guess.is_position), 0, 0)
        for menu in filter(None, menus.values()):
            low, high = menu[0][1].start, menu[-1][1].stop
            k = low + int(np.argmin(loss[low:high] - (misses[low:high] == 0) * len(values[0])))
            if loss[k] < np.inf and misses[k] < misses[-1]:
                wider = {**guess.updates, updates[k].place: updates[k]}
                used = guess.is_position if guess.clues else bool(is_position[k])
                yield Scored(Guess(wider, guess.clues, is_position=used), int(misses[k]), loss[k])

    def _tried(self, guess: Guess, clues: Sequence[Clue]) -> list[Floats]:
        """At each clue's rows: the variable with each update in turn, and last with none."""
        course, (updates, menus) = self._course, self._menus
        operands = {place: as_floats(course.operands(x)) for place, x in guess.updates.items()}
        unset = np.full(len(updates) + 1, np.nan)
        self._budget.spend(len(course) * (2 * len(unset) + _CALL))

        def step(place: Place, k: int, old: Floats) -> Floats:
            new = old.copy()
            if own := guess.updates.get(place):
                new[:] = _COMBINING[own.how][1](old, operands[place][k])
            for how, span, table in menus[place]:
                new[span] = _COMBINING[how][1](old[span], table[k])
            return new

        with np.errstate(all="ignore"):
            values = course.values(unset, step, ())
        return [np.array(at_rows(values, course.latest(x.graph.rows, x.rows))).T for x in clues]


def missed_rows(clue: Clue, column: Objects) -> list[int]:
    """Some on which the best use of a variable with these values does not give the clue."""
    few = clue.take(subsample(np.arange(len(clue.rows)), _ROWS))
    values = as_floats(column[few.rows])[None]
    with np.errstate(all="ignore"):
        tries = (
            (hits(x.read(values)) & ~np.isnan(values))[0]
            for x in uses_of(few)
            for _, hits in x.forms
        )
        missed = few.rows[~max(tries, key=np.count_nonzero)]
    return list(subsample(missed, 2 * LEAST_SUPPORT).tolist())


def _scores(
    values: Floats, uses: Sequence[Use], budget: WorkBudget
) -> tuple[Indices, Floats, Mask]:
    """For each guess, of its best use: the misses, those plus its cost, and if it is an index."""
    first: dict[bytes, int] = {}
    alike = [first.setdefault(x.tobytes(), k) for k, x in enumerate(values)]
    different, inverse = np.unique(alike, return_inverse=True)
    guesses = np.ascontiguousarray(values[different])
    budget.spend(sum(len(x.forms) + _FORMS_FOR_A_READ for x in uses) * (guesses.size + _CALL))
    is_set = ~np.isnan(guesses)
    misses, prices, positions = [], [], []
    with np.errstate(all="ignore"):
        for use in uses:
            read = use.read(guesses)
            for price, hits in use.forms:
                misses.append(values.shape[1] - (hits(read) & is_set).sum(axis=1, dtype=np.int32))
                prices.append(price)
                positions.append(use.is_position)
    table = np.array(misses)
    loss = table + _ROWS_FOR_A_COST * np.array(prices)[:, None]
    best = np.argmin(loss - (table == 0) * values.shape[1], axis=0)
    each = np.arange(len(different))
    return table[best, each][inverse], loss[best, each][inverse], np.array(positions)[best][inverse]
