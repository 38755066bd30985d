"""Finds the formula of least description length for a column, or says why there is none."""

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from algolearn.ir.expressions import Term, subterms, variables
from algolearn.rows import Indices, Mask, number_rows
from algolearn.synthesis.pieces.conditions import Tree, TreeSearch, is_a_patchwork
from algolearn.synthesis.pieces.cover import (
    Piece,
    PieceSearch,
    Scope,
    constant_pieces,
    covered,
    echoes,
)
from algolearn.synthesis.pieces.guards import Guards, thin_parts
from algolearn.synthesis.pieces.regression import Model
from algolearn.synthesis.pieces.sites import Guard
from algolearn.synthesis.pieces.table import Column, Table
from algolearn.synthesis.pieces.wording import reworded
from algolearn.synthesis.terms.building import operands_of

# From this much work on, the forms that take long to rule out are tried.
_THOROUGH = 3.0
# A formula of up to this many bits is not worth a search in other terms.
_SHORT = 70.0
# Choices within a sum are harder to read than a tree of them, so they must be clearly shorter.
_SUM_OF_PARTS = 1.3
# Rows are few if they are less than this share of all, and noise is small if it is so beside the
# target's spread.
_SMALL_SHARE = 0.02
_SMALL_NOISE = 1 / 3
# What a formula misses is noise if it correlates less than this between neighbouring rows.
_KINSHIP = 0.3


class Reason(enum.Enum):
    NOISE = enum.auto()
    MISSING_INPUT = enum.auto()
    FEW_ROWS = enum.auto()
    NO_PIECES = enum.auto()
    NO_CONDITION = enum.auto()
    BUDGET = enum.auto()


@dataclass(frozen=True, eq=False)
class Pieces:
    """`fits` has a row for each term, and a column for each row of the log."""

    terms: tuple[Term, ...]
    fits: Mask


@dataclass(frozen=True, eq=False)
class Formula:
    """`columns` are the positions of those that the term or a guard reads."""

    term: Term
    bits: float
    guards: tuple[Guard, ...]
    columns: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Failure:
    """`wrong` are the rows that `closest` fails on.

    `partial` are pieces that pay, but cover only some rows.
    """

    reason: Reason
    message: str
    closest: Term | None
    wrong: Mask
    partial: Pieces | None = None


@np.errstate(all="ignore")
def find_pieces(
    columns: Sequence[Column], target: Column, *, work: float = 1.0
) -> Pieces | Failure:
    """Terms of which one gives the target on each row, whatever decides between them."""
    table = Table(columns, target, None)
    search = PieceSearch(table, _scope(work))
    pieces = search.cover()
    if _covers(table, pieces, search.scope):
        return _pieces(table, pieces)
    return _without_pieces(table, pieces, search)


@np.errstate(all="ignore")
def find_formula(
    columns: Sequence[Column],
    target: Column,
    *,
    runs: Indices | None = None,
    work: float = 1.0,
) -> Formula | Failure:
    """The shortest formula over the columns that gives the target on every row.

    `runs` has each row's run, if rows of one run are no independent evidence. `work` scales the
    budget.
    """
    table, scope = Table(columns, target, runs), _scope(work)
    search = PieceSearch(table, scope)
    first = search.cover()
    levels = constant_pieces(table, np.ones(len(table), bool), scope.pieces)
    if _contradicts_itself(table):
        if cover := next((x for x in (first, levels) if _covers(table, x, scope)), None):
            message = "the same inputs give different values, so it depends on something else"
            return _failure(table, Reason.MISSING_INPUT, message, cover[0].term)
        return _without_pieces(table, first, search)
    trials = _Trials(table, scope, int(16 * work))
    trials.add(first)
    # A line may pass through a few levels by chance, where thresholds say it better.
    trials.add(levels)
    for echo in echoes(table)[:2] if _covers(table, levels, scope) else ():
        trials.add([echo, *levels])
    if search.has_curves and trials.least_bits > _SHORT:
        trials.add(PieceSearch(table, replace(scope, curves=False)).cover())
    if scope.thorough and trials.least_bits > _SHORT:
        trials.add(PieceSearch(table, _with_tests(scope)).cover())
    if not trials.found:
        return _without_pieces(table, first, search)
    tree, trees = min(trials.found.values(), key=lambda x: x[0].rank)
    if not tree.is_sound:
        return _without_conditions(table, tree, trees)
    guards = Guards(table, tree.term, trees.measures)
    open_cases = guards.settled()
    term = reworded(table, guards.term)
    read = variables(term, *(x.test for x in open_cases))
    return Formula(
        table.written(term),
        min(table.bits(term), table.bits(guards.term)),
        tuple(Guard(table.written(x.test), x.reason) for x in open_cases),
        tuple(k for k, name in enumerate(table.columns) if name in read),
    )


@dataclass
class _Trials:
    """The best tree for each of several sets of pieces."""

    table: Table
    scope: Scope
    nodes: int
    found: dict[frozenset[Term], tuple[Tree, TreeSearch]] = field(default_factory=dict)

    @property
    def least_bits(self) -> float:
        return min((x.bits for x, _ in self.found.values() if x.is_sound), default=math.inf)

    def add(self, pieces: Sequence[Piece]) -> None:
        table, key = self.table, frozenset(x.term for x in pieces)
        is_new = key not in self.found and _bits(pieces) < self.least_bits
        if not is_new or not _covers(table, pieces, self.scope):
            return
        search = TreeSearch(table, pieces, self.nodes + 3 * len(pieces), self.scope.thorough)
        tree = search.best()
        if any(operands_of(y, "choose") for x in pieces for y in subterms(x.term)):
            tree = replace(tree, bits=tree.bits * _SUM_OF_PARTS)
        if tree.is_sound:
            is_false = not table.fits(tree.term).all() or is_a_patchwork(table, tree, pieces)
            tree = replace(tree, weak=len(pieces) if is_false else thin_parts(table, tree.term))
        self.found[key] = tree, search
        # Now that each piece has its rows, none is pulled by those of another.
        if 0 < tree.wrong <= _SMALL_SHARE * len(table):
            wrong = ~table.fits(tree.term)
            self.add([x.refitted((tree.choice == k) & ~wrong, wrong) for k, x in enumerate(pieces)])


def _scope(work: float) -> Scope:
    if work < _THOROUGH:
        return Scope(int(80 * work), math.ceil(20 * work), 160, 6, 1, 16, thorough=False)
    return Scope(int(60 * work), int(8 * work), 400, 10, 3, 64, thorough=True)


def _with_tests(scope: Scope) -> Scope:
    """A sum of parts has many features, so each look is dear."""
    looks, patience = scope.looks // 6, scope.patience // 2
    return Scope(looks, patience, 600, 32, 32, scope.pieces, True, curves=False, tests=True)


def _bits(pieces: Sequence[Piece]) -> float:
    return sum(x.bits for x in pieces)


def _covers(table: Table, pieces: Sequence[Piece], scope: Scope) -> bool:
    return 0 < len(pieces) <= scope.pieces and bool(covered(pieces, len(table)).all())


def _contradicts_itself(table: Table) -> bool:
    """Whether two rows have the same inputs, and values that no rounding reconciles."""
    if any(x.error for x in table.columns.values()) or not table.inputs:
        return not table.inputs and len(table) > 1
    groups, examples = number_rows(table.inputs.values())
    gaps = np.abs(table.wanted - table.wanted[examples][groups])
    return bool((gaps > 2 * (table.target.error + table.fuzz)).any())


def _pieces(table: Table, pieces: Sequence[Piece]) -> Pieces:
    return Pieces(
        tuple(table.written(x.term) for x in pieces),
        np.array([x.fits[table.rows] for x in pieces]),
    )


def _failure(
    table: Table,
    reason: Reason,
    message: str,
    closest: Term | None,
    partial: Sequence[Piece] = (),
) -> Failure:
    wrong = np.ones(len(table), bool) if closest is None else ~table.fits(closest)
    return Failure(
        reason,
        message,
        closest and table.written(closest),
        wrong[table.rows],
        _pieces(table, partial) if partial else None,
    )


def _without_conditions(table: Table, tree: Tree, search: TreeSearch) -> Failure:
    if tree.wrong <= _SMALL_SHARE * len(table) and tree.weak <= 2:
        reason, message = Reason.FEW_ROWS, "too few rows bear out one of its cases"
    elif search.nodes <= 0 and tree.wrong < len(table) / 10:
        reason, message = Reason.BUDGET, "the search for its conditions ran out of budget"
    else:
        reason = Reason.NO_CONDITION
        message = (
            f"it is always one of {len(search.pieces)} terms, but no condition says which, as when"
            " an input is missing"
        )
    return _failure(table, reason, message, tree.term)


def _without_pieces(table: Table, pieces: Sequence[Piece], search: PieceSearch) -> Failure:
    # A value that is no commoner than the others is no piece.
    typical = np.median(np.bincount(number_rows([table.wanted])[0]))
    pieces = [x for x in pieces if not x.is_constant or x.fits.sum() > 3 * typical]
    pieces = pieces[: search.scope.pieces]
    left = ~covered(pieces, len(table))
    closest = pieces[0].term if pieces else None
    if pieces and 0 < left.sum() <= _SMALL_SHARE * len(table):
        reason = Reason.FEW_ROWS
        count = int(table.counts[left].sum())
        message = f"{count} row(s) fit none of its cases, and are too few to show another"
    elif (model := search.first) and model.features and _is_noisy(table, model):
        spread = model.misses.std()
        reason, closest = Reason.NOISE, search.closest(model)
        message = f"it scatters by about {spread:.2g} around a formula, as a sensor's noise does"
    elif _contradicts_itself(table) or (
        model and model.misses.std() > table.target.unit / 2 and _is_scattered(table, model)
    ):
        reason = Reason.MISSING_INPUT
        message = "like inputs give unlike values, as when an input is missing or it is random"
    else:
        reason = Reason.NO_PIECES
        message = "it follows the inputs, but by no formula that was tried"
    return _failure(table, reason, message, closest, partial=pieces)


def _is_noisy(table: Table, model: Model) -> bool:
    """Rounding alone leaves a spread of under a third of a unit."""
    is_small = table.target.unit / 2 < model.misses.std() < _SMALL_NOISE * model.wanted.std()
    return is_small and _is_scattered(table, model)


def _is_scattered(table: Table, model: Model) -> bool:
    """Whether what the model misses on a row says nothing of what it misses on the nearest.

    Rows are near in the columns that it reads, in those and any one more, or in all.
    """
    ranks = {x: np.unique(y[model.rows], return_inverse=True)[1] for x, y in table.inputs.items()}
    apart = {name: np.abs(x[:, None] - x) / max(x.max(), 1) for name, x in ranks.items()}
    own = {*variables(*(x.term for x in model.features))} or {*apart}
    itself = np.diag(np.full(len(model.rows), np.inf))
    views = ({*own, *more} for more in ((), apart, *([x] for x in apart)))
    nearest = (sum((apart[x] for x in sorted(view)), itself).argmin(axis=1) for view in views)
    return all(model.misses @ model.misses[x] < _KINSHIP * model.square for x in nearest)
