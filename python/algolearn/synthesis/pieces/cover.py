"""Finds pieces that together give the target on every row, before any condition is known.

Each piece comes of a descent. A sum is fitted to the rows that no piece covers yet. If it misses,
the rows are narrowed to the side of some column on which a sum does best, until one fits. Where the
condition is in no column, a random sample consensus finds the piece among the others' rows.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from algolearn.ir.expressions import Constant, Term, Variable, variables
from algolearn.rows import Indices, Mask, number_rows
from algolearn.synthesis.costs import LEAST_SUPPORT
from algolearn.synthesis.pieces.regression import (
    LEAST_LEVELS,
    REACH,
    Factor,
    Feature,
    Model,
    category_factors,
    curved_factors,
    plain_factors,
    selected,
)
from algolearn.synthesis.pieces.scans import find_break, find_curves, find_staircase
from algolearn.synthesis.pieces.snapping import Line
from algolearn.synthesis.pieces.table import FEW_VALUES, Floats, Table

_LEAST_ROWS = 5
_DRAWS = 120
_LOOKS_FOR_A_LINE = 3
# A piece with less than this share of the rows may only hold what another narrowly missed.
_SLIGHT = 0.02
_SIDE_FEATURES = 6


@dataclass(frozen=True)
class Scope:
    """How much a search may try. A look is one fit to a sample of the rows."""

    looks: int
    # It gives up after this many looks in a row that find nothing.
    patience: int
    sample: int
    features: int
    scans: int
    pieces: int
    thorough: bool
    # Whether a sum may have curves, and whether it may have tests.
    curves: bool = True
    tests: bool = False


@dataclass(frozen=True, eq=False)
class Piece:
    term: Term
    values: Floats
    fits: Mask
    bits: float
    line: Line | None = None

    @staticmethod
    def of(table: Table, term: Term, line: Line | None = None) -> "Piece":
        values = table.values(term)
        return Piece(term, values, table.matches(term, values), table.bits(term), line)

    def refitted(self, own: Mask, wrong: Mask) -> "Piece":
        """Fitted anew to its own rows, if it then gives those and some that were `wrong`."""
        if self.line:
            line = replace(self.line, among=own | wrong)
            pieces = (Piece.of(line.table, x, line) for x in line.terms())
            return next(
                (x for x in pieces if x.fits[own].all() and x.fits[wrong & ~self.fits].any()), self
            )
        return self

    @property
    def is_constant(self) -> bool:
        return isinstance(self.term, Constant)


def constant_pieces(table: Table, rows: Mask, most: int) -> list[Piece]:
    """One for each of the commonest values on these rows, if several rows have it."""
    values, positions = np.unique(table.wanted[rows], return_inverse=True)
    counts = np.bincount(positions, table.counts[rows])
    order = np.argsort(-counts, kind="stable")[:most]
    common = values[order[counts[order] >= min(LEAST_SUPPORT, table.counts.sum())]]
    return [Piece.of(table, table.constant(x, table.target)) for x in common]


def echoes(table: Table) -> list[Piece]:
    """The categories that the target repeats on more rows than chance would, the oftenest first."""
    values, counts = np.unique(table.wanted, return_counts=True)
    found = []
    for name in table.categories:
        if table.is_flag(name) == (table.target.values.dtype.kind == "b"):
            piece = Piece.of(table, Variable(name))
            shared = np.isin(values, table.wanted[piece.fits])
            times = (np.count_nonzero(table.inputs[name] == x) for x in values[shared])
            chance = sum(x * y for x, y in zip(times, counts[shared], strict=True)) / len(table)
            if shared.sum() > 1 and piece.fits.sum() > chance + math.sqrt(chance):
                found.append(piece)
    return sorted(found, key=lambda x: -x.fits.sum())


def covered(pieces: Sequence[Piece], count: int) -> Mask:
    return np.asarray(np.any([np.zeros(count, bool), *(x.fits for x in pieces)], axis=0))


class PieceSearch:
    def __init__(self, table: Table, scope: Scope) -> None:
        self.table, self.scope = table, scope
        self.looks = scope.looks
        # The fit to all rows, which says what a failure looks like.
        self.first: Model | None = None
        self._rng = np.random.default_rng(0)
        self._columns = plain_factors(table)
        self._plain = [*self._columns, *(category_factors(table) if scope.tests else ())]
        self._curved = curved_factors(table, thorough=scope.thorough) if scope.curves else []
        self.has_curves = False
        self._known: list[Feature] = []
        numbers = table.wanted[table.is_number]
        # What a row tells, if a piece gives its value.
        levels = len(np.unique(numbers))
        if len(numbers) and table.target.unit:
            levels = max(levels, int(numbers.std() / table.target.unit))
        self._row_bits = math.log2(max(levels, 2)) if table.target.unit else 30.0

    def cover(self) -> list[Piece]:
        """Few pieces that fit many rows, and all of them if the search succeeds."""
        table = self.table
        pool = [x for x in echoes(table) if len(np.unique(table.wanted[x.fits])) > FEW_VALUES]
        if table.target.values.dtype.kind != "b":
            pool += self._sums(table.is_number & ~covered(pool, len(table)))
        left = ~covered(pool, len(table))
        pool += constant_pieces(table, left, self.scope.pieces)
        chosen = _fewest(pool, len(table))
        # A value that stands out may have a branch of its own, though other pieces give it too.
        common = (x for x in self._common(table.is_number) if len(chosen) > 1)
        return [*chosen, *(x for x in common if all(x.term != y.term for y in chosen))]

    def closest(self, model: Model) -> Term:
        """The model with the simplest constants that its errors allow."""
        table = self.table
        band = math.sqrt(12) * float(model.misses.std())
        return Line(table, model.features, table.wanted, model.rows, band, False).through_middle()

    def _common(self, rows: Mask) -> list[Piece]:
        """Values that far more rows have than is usual, as the ends of a clamp do."""
        values, counts = np.unique(self.table.wanted[rows], return_counts=True)
        if not len(values):
            return []
        least = max(3 * np.median(counts), counts.sum() / 50, _LEAST_ROWS)
        order = np.argsort(-counts, kind="stable")[: self.scope.pieces // 2]
        common = values[order[counts[order] > least]]
        return [Piece.of(self.table, self.table.constant(x, self.table.target)) for x in common]

    def _sums(self, numbers: Mask) -> list[Piece]:
        found: dict[Line, list[Piece]] = {}
        left, last_found, tries = numbers.copy(), self.looks, 0
        while self._plain and self.looks > max(0, last_found - self.scope.patience):
            if len(np.unique(self.table.wanted[left])) < 3 or left.sum() < _LEAST_ROWS:
                break
            rows = left.copy()
            # Most descents leave the common values aside. Some do not, since those may be steps.
            if tries % 3 != 2:
                rows &= ~covered(self._common(left), len(left))
            self.looks -= 1
            tries += 1
            for line in self._descent(np.flatnonzero(rows), tries):
                if pieces := self._paying(replace(line, among=rows), left):
                    found[line] = pieces
                    left &= ~covered(pieces, len(left))
                    self._known = list(dict.fromkeys([*self._known, *line.features]))
                    self.has_curves |= any(x.is_curved for x in line.features)
                    last_found, tries = self.looks, 0
                    break
        pool = [x for pieces in found.values() for x in pieces]
        pool += [*self._joined(found), *self._refitted(found, numbers)]
        copies = (Piece.of(self.table, x.term) for x in self._columns if found)
        large = (x for x in copies if x.fits.sum() > _SLIGHT * len(left))
        pool += (x for x in large if self._pays(x, numbers, 1))
        return list({x.term: x for x in pool}.values())

    def _joined(self, found: Mapping[Line, Sequence[Piece]]) -> Iterator[Piece]:
        """Lines of one shape may be one line with a further feature."""
        shapes: dict[frozenset[Term], list[Piece]] = {}
        for line, pieces in found.items():
            shapes.setdefault(frozenset(x.term for x in line.features), []).append(pieces[-1])
        for pieces in (x for x in shapes.values() if len(x) > 1):
            rows = np.sum([x.fits for x in pieces], axis=0) == 1
            if rows.sum() >= _LEAST_ROWS:
                joint = self._line(self._models(np.flatnonzero(rows))[1])
                yield from self._paying(joint, rows) if joint else ()

    def _refitted(self, found: Mapping[Line, Sequence[Piece]], numbers: Mask) -> Iterator[Piece]:
        """A piece that was found early may have been pulled by the rows of a later one."""
        left, large = numbers.copy(), []
        pool = [*self._common(numbers), *(x for pieces in found.values() for x in pieces)]
        for piece in sorted(pool, key=lambda x: -x.fits.sum()):
            if (piece.fits & left).sum() > piece.fits.sum() / 4 + _LEAST_ROWS:
                large.append(piece)
                left &= ~piece.fits
        if 0 < left.sum() < len(large) * _SLIGHT * len(left):
            for line, pieces in found.items():
                rows = numbers & ~covered([x for x in large if x not in pieces], len(left))
                yield from self._paying(replace(line, among=rows), rows)

    def _paying(self, line: Line, left: Mask) -> list[Piece]:
        self.looks -= _LOOKS_FOR_A_LINE
        pieces = (Piece.of(self.table, x, line) for x in line.terms())
        return [x for x in pieces if self._pays(x, left, len(line.features))]

    def _pays(self, piece: Piece, left: Mask, weights: int) -> bool:
        """Whether the different rows that only this piece gives tell more than it costs."""
        rows = piece.fits & left
        names = set(variables(piece.term))
        if not names or not rows.any():
            return False
        count = len(number_rows(self.table.inputs[x][rows] for x in names)[1])
        if count < weights + 2:
            return False
        # On a grid of few values, repeats show that no other value is left to go wrong on.
        is_dense = self.table.counts[rows].sum() >= LEAST_SUPPORT * count
        return bool(is_dense or (count - 1) * self._row_bits > piece.bits)

    def _descent(self, rows: Indices, tries: int) -> Iterator[Line]:
        """A small consensus may be chance, so it waits until narrowing has failed."""
        waiting: list[Indices] = []
        while len(rows) >= _LEAST_ROWS and self.looks > 0:
            plain, best = self._models(rows)
            self.first = self.first or best
            if line := self._line(best):
                yield line
                if len(rows) == len(best.rows) and best is plain:
                    break
                # The line was no good, and what it misses says nothing of where to go on.
                best = plain
            agreeing = max(map(self._consensus, dict.fromkeys((plain, best))), key=len)
            if len(agreeing) < len(best.rows) / 3:
                waiting.append(agreeing)
            elif line := self._line(self._models(agreeing)[1]):
                yield line
            rows = self._narrowed(rows, best if tries % 2 else plain, is_first=tries == 1)
        for agreeing in sorted(filter(len, waiting), key=len, reverse=True)[:2]:
            if line := self._line(self._models(agreeing)[1]):
                yield line

    def _models(self, rows: Indices) -> tuple[Model, Model]:
        """The best sum of columns on a sample of the rows, and the best of any features."""
        table, scope = self.table, self.scope
        if len(rows) > scope.sample:
            rows = self._rng.choice(rows, scope.sample, replace=False)
        empty = Model((), rows, table.wanted[rows], float(table.fuzz[rows].mean()) / 10 + 1e-150)
        plain = selected(empty, self._plain, scope.features)
        if plain.is_exact and len(plain.features) < 3:
            self.looks -= 1
            return plain, plain
        best = min(plain, self._richest(empty, [], self._known), key=lambda x: x.bits)
        if scope.thorough and scope.curves and not scope.tests and not best.is_exact:
            curves = find_curves(table, plain, self._columns)
            models = (selected(empty, [x, *self._plain], 5, products=True) for x in curves)
            best = min([best, *models], key=lambda x: x.bits)
        found: list[Factor] = []
        base = plain
        for _ in range(scope.scans):
            # What passes for a floor may be a few small surcharges that are yet to be found.
            is_done = (line := self._line(best)) and not (scope.tests and line.has_steps)
            if self.looks <= 0 or is_done or not (more := self._scanned(base, best)):
                break
            found += dict.fromkeys(y for x in more for y, _ in x.powers if y.source)
            # The next sawtooth may run along a column whose line a staircase has replaced.
            more += [x.source for x in found if x.source]
            base = selected(
                empty, [*self._plain, *found], scope.features, start=[*base.features, *more]
            )
            other = self._richest(empty, found, [*best.features, *more, *self._known])
            grown = best.extended(more).pruned()
            best = min(best, base, other, grown, key=lambda x: x.bits)
        return plain, best

    def _richest(self, empty: Model, found: Sequence[Factor], start: Sequence[Feature]) -> Model:
        self.looks -= 1
        factors, scope = [*self._plain, *self._curved, *found], self.scope
        return selected(
            empty, factors, scope.features, start=start, products=True, curves=scope.curves
        )

    def _scanned(self, *models: Model) -> list[Feature]:
        """The features of the staircase or the break that does most for one of the models."""
        ways: list[tuple[Model, list[Feature]]] = []
        for model in dict.fromkeys(models):
            stair = find_staircase(model, self._columns, thorough=self.scope.thorough)
            # Where there are tests, a few steps are told by those.
            if stair and not (
                self.scope.tests and np.ptp(stair.values[model.rows]) < 2 * LEAST_LEVELS
            ):
                ways.append((model, [Feature.of(stair), *filter(None, [stair.source])]))
            if self.scope.tests and (features := find_break(self.table, model, self._columns)):
                ways.append((model, features))
        return min(ways, key=lambda x: x[0].extended(x[1]).bits)[1] if ways else []

    def _line(self, model: Model) -> Line | None:
        """The model's line, if all of its rows are as near to it as rounding would leave them."""
        table, target = self.table, self.table.target
        if not model.features:
            return None
        if model.is_exact:
            return Line(table, model.features, table.wanted, model.rows, 0.0, has_steps=False)
        beyond = (np.abs(model.misses) - 2 * REACH * model.errors()).max()
        levels = np.unique(model.wanted)
        if not target.unit or len(levels) < LEAST_LEVELS:
            band = 0.0
        elif beyond <= REACH * target.unit and target.rounded:
            return Line(table, model.features, table.wanted, model.rows, target.unit, False)
        else:
            steps = np.rint(np.diff(levels) / target.unit).astype(np.int64)
            band = float(np.gcd.reduce(steps)) * target.unit
        # Within wide steps, a few curves or another staircase could imitate anything.
        has_stair = any(x.source and not x.is_test for y in model.features for x, _ in y.powers)
        has_curve = len(model.features) > 1 and any(x.is_curved for x in model.features)
        if beyond > REACH * band or (band > target.unit and (has_stair or has_curve)):
            return None
        return Line(table, model.features, table.wanted, model.rows, band, has_steps=band > 0)

    def _consensus(self, model: Model) -> Indices:
        """The rows on the best of many lines, each through a few rows, if that stands out."""
        count, wanted = len(model.rows), model.wanted
        if count < 4 * _LEAST_ROWS:
            return model.rows[:0]
        columns = np.array([x.values[model.rows] for x in self._plain])
        # Lines along one column, and planes over the model's first features.
        first, second = self._rng.integers(count, size=(2, _DRAWS))
        along = columns[np.arange(_DRAWS) % len(columns)]
        along = along - along[np.arange(_DRAWS), first][:, None]
        runs = along[np.arange(_DRAWS), second]
        slopes = (wanted[second] - wanted[first]) / np.where(runs, runs, np.inf)
        misses = [(wanted - wanted[first][:, None] - slopes[:, None] * along)[slopes != 0]]
        for size in range(2, min(len(model.features), 4) + 1):
            design = np.column_stack([model.basis[:, :size], np.full(count, count**-0.5)])
            drawn = self._rng.integers(count, size=(_DRAWS, size + 1))
            drawn = drawn[np.abs(np.linalg.det(design[drawn] * count**0.5)) > 1e-6]
            weights = np.linalg.solve(design[drawn], wanted[drawn][..., None])[..., 0]
            misses.append(wanted - weights @ design.T)
        distances = np.abs(np.vstack(misses))
        exact = distances <= 1e4 * model.floor
        near = distances <= self.table.target.unit + 1e4 * model.floor
        # A band counts only for what it holds beyond the bands beside it.
        beside = (distances <= 3 * self.table.target.unit).sum(axis=1) - near.sum(axis=1)
        scores = np.append(exact.sum(axis=1), near.sum(axis=1) - 2 * np.maximum(beside, 0) - 2)
        for best in np.argsort(-scores, kind="stable")[:5]:
            agree = (exact if best < len(exact) else near)[best % len(exact)]
            if scores[best] >= max(2 * _LEAST_ROWS, count / 10) and len(set(wanted[agree])) > 2:
                return np.asarray(model.rows[agree])
        return model.rows[:0]

    def _narrowed(self, rows: Indices, model: Model, *, is_first: bool) -> Indices:
        """Those of the rows on the side of a column, or of the target, where a sum does best."""
        table, count = self.table, len(model.rows)
        columns = [table.wanted, *(table.inputs[x] for x in table.numbers)]
        sample = np.array([x[model.rows] for x in columns])
        cuts = np.sort(sample, axis=1)[:, [count // 5, count // 2, count - 1 - count // 5]]
        below = (sample[:, None] < cuts[..., None]).reshape(-1, count)
        above = (sample[:, None] > cuts[..., None]).reshape(-1, count)
        tests: list[tuple[np.ufunc, Floats, float]] = [
            (relation, column, cut)
            for relation in (np.less, np.greater)
            for column, own in zip(columns, cuts.tolist(), strict=True)
            for cut in own
        ]
        for name in table.categories:
            seen = np.unique(table.inputs[name][model.rows])[: self.scope.pieces]
            tests += [(np.equal, table.inputs[name], x) for x in seen]
        equal = [x[model.rows] == value for _, x, value in tests[2 * len(below) :]]
        sides = np.vstack([below, above, *equal]).astype(np.float64)
        sizes = sides.sum(axis=1)
        # The last pivot of a side's Gram matrix is the square of what a fit there misses.
        scale = math.sqrt(model.square)
        # A column that says nothing of all the rows may say much of one side.
        features = dict.fromkeys([*model.features, *map(Feature.of, self._columns)])
        basis = model.with_features(list(features)[: min(_SIDE_FEATURES, count // 4)]).basis
        data = np.column_stack([np.full(count, count**-0.5), basis, model.misses / scale])
        width = data.shape[1]
        grams = (sides @ (data[:, :, None] * data[:, None]).reshape(count, -1)).reshape(
            -1, width, width
        )
        squares = np.linalg.cholesky(grams + 1e-9 * np.eye(width))[:, -1, -1] ** 2
        ratios = squares * count / np.maximum(sizes - width, 1)
        gains = (sizes - width) * (0.1 - np.log(ratios).clip(max=0))
        if not is_first:
            gains *= self._rng.exponential(size=len(gains))
        centred = model.wanted - model.wanted.mean()
        spreads = sides @ centred**2 - (sides @ centred) ** 2 / np.maximum(sizes, 1)
        gains[(sizes < _LEAST_ROWS) | (sizes == count) | (spreads < 1e-9 * centred @ centred)] = -1
        if gains[best := int(gains.argmax())] < 0:
            return rows[:0]
        relation, column, cut = tests[best]
        return np.asarray(rows[relation(column[rows], cut)])


def _fewest(pool: Sequence[Piece], count: int) -> list[Piece]:
    """The pieces that are left when the dearest for its rows is dropped while others cover it."""
    times = np.sum([x.fits for x in pool], axis=0) if pool else np.zeros(count)
    kept = []
    for piece in sorted(pool, key=lambda x: (x.is_constant, x.fits.sum() / x.bits**2)):
        if (times[piece.fits] > 1).all():
            times = times - piece.fits
        else:
            kept.append(piece)
    return sorted(kept, key=lambda x: -x.fits.sum())
