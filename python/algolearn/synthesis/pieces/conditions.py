"""Finds the cheapest tree of conditions that sends each row to a piece that fits it.

A row may fit several pieces. At each node there are three kinds of move:

- A piece that the target never passes is a bound: `min` or `max` of it and the rest.
- A rule takes off rows that all fit one piece. Its tests are sides of the box around that piece's
  rows, or a side of the box around all other rows. Each is then pushed out as far as it can go, so
  its threshold is exact.
- The rows are split by a category.

The search first follows the likeliest move everywhere, and then allows one detour and two. A test
must save more bits than it costs, on rows from several runs, or the tree is not believed.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, starmap

import numpy as np

from algolearn.ir.expressions import Constant, Term, Variable, subterms, variables
from algolearn.rows import Indices, Mask, number_rows
from algolearn.synthesis.costs import LEAST_SUPPORT, label_bits, subset_bits, x_log_x
from algolearn.synthesis.pieces.constants import plain, roundest
from algolearn.synthesis.pieces.cover import Piece
from algolearn.synthesis.pieces.measures import Measure, Measures
from algolearn.synthesis.pieces.sums import combined, sum_of
from algolearn.synthesis.pieces.table import TIE, Floats, Table
from algolearn.synthesis.terms.building import ONE, ORDERS, joined, negated, op, operands_of, plus

_SAMPLE = 400
_MOST_TESTS = 5
_MOST_DETOURS = 2
# Rules are sought for this many of the commonest pieces, and this many are tried.
_COMMONEST, _TRIED = 4, 3
_CUTS = 10
# A piece grazes another if that fits this share of its rows. Two may do so by chance.
_GRAZING, _LEAST_PATCHES = 0.1, 3

# A measure, and 1 if it is to stay below a threshold, -1 if above, and 0 for a category.
_Side = tuple[Measure, int]


@dataclass(frozen=True, eq=False)
class Tree:
    """`choice` is the piece that it gives each row of the table.

    `wrong` counts the rows of its node that it fails on, and `weak` its ill-founded tests.
    """

    term: Term
    bits: float
    choice: Indices
    wrong: int = 0
    weak: int = 0

    @property
    def is_sound(self) -> bool:
        return not (self.wrong or self.weak)

    @property
    def rank(self) -> tuple[bool, float]:
        # A wrong row costs about what it takes to name it and give its value.
        return not self.is_sound, self.bits + 16 * self.wrong


@dataclass(frozen=True, eq=False)
class _Node:
    """Below a bound, a piece `fits` too where it passes the bound."""

    rows: Mask
    fits: Mask
    bounds: tuple["_Bound", ...] = ()


@dataclass(frozen=True, eq=False)
class _Rule:
    piece: int
    test: Term
    holds: Mask
    sides: tuple[_Side, ...]


@dataclass(frozen=True)
class _Bound:
    """A piece that keeps the `others` from passing it."""

    piece: int
    function: str
    others: tuple[int, ...]


_Move = _Rule | _Bound | Measure


def threshold_test(measure: Term, sign: int, last: float, beyond: float) -> Term:
    """The simplest test that holds where `sign * measure` is up to `last`, and not at `beyond`."""
    value = roundest(last, beyond)
    limit = plain(sign * value) if last <= float(value) <= beyond else sign * last
    # Where the rows leave the choice, the threshold itself belongs to what lies above it.
    if sign > 0:
        return op("<" if limit > last else "<=", measure, Constant(limit))
    return op(">=" if -limit < beyond else ">", measure, Constant(limit))


def _moved_over(measure: Term, sign: int, limit: float) -> Iterator[Term]:
    """`x - y < c` as `x < y + c` and the like, which break the ties of reals in other ways."""
    if operands := operands_of(measure, "subtract"):
        (x, y), gap = operands, plain(roundest(sign * limit - TIE, sign * limit + TIE))
        for relation in ("<", "<=") if sign > 0 else (">", ">="):
            yield op(relation, x, plus(y, gap))
            yield op(relation, plus(x, -gap), y)


def category_test(table: Table, term: Term, inside: Floats, outside: Floats) -> Term:
    """The shorter way to say that a category has one of the values `inside`."""
    if not isinstance(term, Variable) or table.is_flag(term.name):
        return term if inside[0] else negated(term)
    if len(outside) < len(inside):
        return negated(category_test(table, term, outside, inside))
    values = table.constants(term.name, inside)
    if len(values) == 1:
        return op("==", term, values[0])
    return op("is_member", term, op("make_tuple", *values))


class TreeSearch:
    """`nodes` is the budget: the number of nodes whose moves it may work out."""

    def __init__(self, table: Table, pieces: Sequence[Piece], nodes: int, thorough: bool) -> None:
        self.table, self.pieces, self.nodes, self.thorough = table, pieces, nodes, thorough
        self._values = np.array([x.values for x in pieces])
        self._all = np.arange(len(table))
        joining = [x.term for x in pieces if len(set(variables(x.term))) > 1][:_COMMONEST]
        self.measures = Measures(table, joining, thorough=thorough)
        self._moves: dict[tuple[bytes, object], list[_Move]] = {}
        self._trees: dict[tuple[bytes, object, int], Tree] = {}

    def best(self) -> Tree:
        root = _Node(np.ones(len(self.table), bool), np.array([x.fits for x in self.pieces]))
        best = self._median(root) or self._solved(root, 0)
        for detours in range(1, _MOST_DETOURS + 1):
            if self.nodes > 0 and not (best.is_sound and detours > 1):
                best = min(best, self._solved(root, detours), key=lambda x: x.rank)
        return best

    def _median(self, root: _Node) -> Tree | None:
        """The piece that always stands in the same place in their order, if that is no end."""
        for position, choice in enumerate(np.argsort(self._values, axis=0)[1:-1], 1):
            is_clamp = sum(x.is_constant for x in self.pieces) > 1
            if not is_clamp and root.fits[choice, self._all].all():
                ordered = op("sorted", op("make_list", *(x.term for x in self.pieces)))
                term = op("load_cell", ordered, Constant(position))
                return Tree(term, self.table.bits(term), choice)
        return None

    def _solved(self, node: _Node, detours: int) -> Tree:
        key = (node.rows.tobytes(), node.bounds)
        if (*key, detours) in self._trees:
            return self._trees[*key, detours]
        misses = (node.rows & ~node.fits).sum(axis=1)
        k = min(range(len(misses)), key=lambda k: (misses[k], self.pieces[k].bits))
        piece = self.pieces[k]
        best = Tree(piece.term, piece.bits, np.full(len(self.table), k), int(misses[k]))
        if best.wrong and key not in self._moves and self.nodes > 0:
            self.nodes -= 1
            self._moves[key] = _Choices(self, node).moves()
        for position, move in enumerate(self._moves.get(key, [])):
            if position and not detours:
                break
            tree = self._after(node, move, detours - bool(position))
            best = min(best, tree, key=lambda x: x.rank)
        self._trees[*key, detours] = best
        return best

    def _after(self, node: _Node, move: _Move, detours: int) -> Tree:
        if isinstance(move, Measure):
            return self._split(node, move, detours)
        piece = self.pieces[move.piece]
        if isinstance(move, _Rule):
            rest = self._solved(replace(node, rows=node.rows & ~move.holds), detours)
            if node.fits[rest.choice, self._all][node.rows & move.holds].all():
                return rest
            leaf = Tree(piece.term, piece.bits, np.full(len(self.table), move.piece))
            return self._branch(node, move.test, move.holds, leaf, rest)
        rest = self._solved(self.bounded(node, move), detours)
        sign = 1 if move.function == "minimum" else -1
        binds = sign * piece.values < sign * self._values[rest.choice, self._all]
        term = joined(move.function, rest.term, piece.term)
        choice = np.where(binds, move.piece, rest.choice)
        return replace(rest, term=term, bits=self.table.bits(term), choice=choice)

    def bounded(self, node: _Node, bound: _Bound) -> _Node:
        sign = 1 if bound.function == "minimum" else -1
        passes = sign * self._values >= sign * self._values[bound.piece]
        fits, others = node.fits.copy(), list(bound.others)
        fits[others] |= node.fits[bound.piece] & passes[others]
        fits[bound.piece] = False
        return _Node(node.rows, fits, (*node.bounds, bound))

    def _split(self, node: _Node, category: Measure, detours: int) -> Tree:
        """A tree for each value. Values share one where it fits them all."""
        cases: list[tuple[list[float], Tree]] = []
        values, counts = np.unique(category.values[node.rows], return_counts=True)
        for value in values[np.argsort(-counts, kind="stable")].tolist():
            rows = node.rows & (category.values == value)
            fitting = (x for x in cases if node.fits[x[1].choice, self._all][rows].all())
            if shared := next(fitting, None):
                shared[0].append(value)
            else:
                cases.append(([value], self._solved(replace(node, rows=rows), detours)))
        cases.sort(key=lambda x: (len(x[0]), min(x[0])))
        (later, tree), *others = reversed(cases)
        for own, then in others:
            test = category_test(self.table, category.term, np.sort(own), np.setdiff1d(values, own))
            later = [*own, *later]
            rows = node.rows & np.isin(category.values, later)
            tree = self._branch(replace(node, rows=rows), test, self.table.holds(test), then, tree)
        return tree

    def _branch(self, node: _Node, test: Term, holds: Mask, then: Tree, rest: Tree) -> Tree:
        table, otherwise = self.table, rest.term
        choice = np.where(holds, then.choice, rest.choice)
        needs_then = node.rows & ~node.fits[rest.choice, self._all]
        needs_rest = node.rows & ~node.fits[then.choice, self._all]
        is_borne_out = self._pays(test, needs_then & holds, needs_rest & ~holds)
        if (inner := operands_of(otherwise, "choose")) and inner[1] == then.term:
            test, otherwise = joined("or", test, inner[0]), inner[2]
            holds = table.holds(test)
            is_borne_out &= self._pays(test, node.rows & holds, needs_rest & ~holds)
        term = op("choose", test, then.term, otherwise)
        weak = then.weak + rest.weak + (not is_borne_out)
        return Tree(term, table.bits(term), choice, then.wrong + rest.wrong, weak)

    def _pays(self, test: Term, these: Mask, those: Mask) -> bool:
        table = self.table
        if min(table.support(these), table.support(those)) < LEAST_SUPPORT:
            return False
        saved = subset_bits(table.counts[these | those].sum(), table.counts[these].sum())
        return bool(saved > table.bits(test))


class _Choices:
    """Works out the moves at one node."""

    def __init__(self, search: TreeSearch, node: _Node) -> None:
        self.search, self.node, self.table = search, node, search.table
        self.rows = np.flatnonzero(node.rows)
        fits = node.fits[:, self.rows]
        sizes = fits @ self.table.counts[self.rows]
        # A row counts for the commonest piece that fits it.
        self.labels = (fits * sizes[:, None]).argmax(axis=0)
        self.shares = np.bincount(self.labels, self.table.counts[self.rows], len(fits))
        self.present = [int(k) for k in np.argsort(-self.shares, kind="stable") if self.shares[k]]
        self.worth = np.zeros(len(self.table))
        share = (self.shares @ fits).clip(min=1) / self.shares.sum()
        self.worth[self.rows] = -self.table.counts[self.rows] * np.log2(share)
        # The rows that no other piece that is needed here fits.
        self.needs = node.fits & node.rows & (node.fits[self.present].sum(axis=0) == 1)

    def moves(self) -> list[_Move]:
        bounds = list(self._bounds())
        rules = self._rules()
        firsts = [x for x in rules[:1] if self._is_plain(x)]
        if firsts:
            rules = []
        strong, weak = self._splits()
        # Among several lines, one may be a bound by chance.
        pieces = self.search.pieces
        sure = [x for x in bounds if len(self.present) == 2 or pieces[x.piece].is_constant]
        rest = [x for x in bounds if x not in sure]
        return [*sure, *firsts, *rest, *strong, *rules[:_TRIED], *weak]

    def _bounds(self) -> Iterator[_Bound]:
        pieces, wanted = self.search.pieces, self.table.wanted[self.rows]
        if not self.table.is_number[self.rows].all():
            return
        for k in sorted(self.present, key=lambda k: pieces[k].bits):
            gaps = pieces[k].values[self.rows] - wanted
            others = [j for j in self.present if j != k]
            others = [j for j in others if not (pieces[k].is_constant and pieces[j].is_constant)]
            for function, sign in (("minimum", 1), ("maximum", -1)):
                is_bound = (self.node.fits[k, self.rows] | (sign * gaps > 0)).all()
                if is_bound and not _are_brackets(pieces[k], [pieces[j] for j in others]):
                    bound = _Bound(k, function, tuple(others))
                    fits = self.search.bounded(self.node, bound).fits[self.present]
                    if fits[:, self.rows].any(axis=0).all():
                        yield bound

    def _splits(self) -> tuple[list[Measure], list[Measure]]:
        """The category that says most of the pieces: as strong if few of its values share one."""
        if len(self.present) < 3:
            return [], []
        best = 0.0
        found: tuple[list[Measure], list[Measure]] = [], []
        for category in self.search.measures.categories:
            codes = number_rows([category.values[self.rows]])[0]
            cells = np.bincount(
                codes * len(self.shares) + self.labels, self.table.counts[self.rows]
            )
            own = label_bits(np.bincount(codes, self.table.counts[self.rows]))
            gain = own - x_log_x(self.shares).sum() + x_log_x(cells).sum()
            if (worth := gain - np.count_nonzero(cells) * category.bits) > best:
                best, found = worth, (([category], []) if gain > own / 2 else ([], [category]))
        return found

    @cached_property
    def _sample(self) -> Indices:
        """As many rows of each piece, so that a rare one is among them."""
        rng = np.random.default_rng(0)
        groups = (self.rows[self.labels == k] for k in self.present)
        size = _SAMPLE // min(len(self.present), 2 * _COMMONEST)
        return np.concatenate([x if len(x) <= size else rng.choice(x, size, False) for x in groups])

    def _is_plain(self, rule: _Rule) -> bool:
        """Whether one test takes off all that needs the piece."""
        return len(rule.sides) == 1 and self._finishes(rule)

    def _finishes(self, rule: _Rule) -> bool:
        return not (self.needs[rule.piece] & ~rule.holds).any()

    def _rules(self) -> list[_Rule]:
        """The rules that pay, the likeliest first."""
        measures, rows = self.search.measures, self._sample
        rules = list(self._found(measures.numbers, rows, ()))
        numbers = measures.numbers
        if not any(map(self._is_plain, rules)) and (compounds := self._compounds(rows)):
            numbers = [*numbers, *compounds]
            rules += self._found(numbers, rows, ())
        if self.search.thorough and not any(map(self._is_plain, rules)):
            pairs = ((self.needs[k], self.node.rows & ~self.node.fits[k]) for k in self.present)
            if score := next(
                filter(None, starmap(measures.score, islice(pairs, _COMMONEST))), None
            ):
                rules += self._found([score], rows, ())
        if not any(map(self._finishes, rules)):
            rules += self._within_parts(numbers, rows, (), 1 + self.search.thorough)

        def order(rule: _Rule) -> tuple[float, ...]:
            bits = self.table.bits(rule.test)
            if self._is_plain(rule):
                # Brackets are written from the lowest up.
                return 0, rule.sides[0][0].bits, -abs(rule.sides[0][1]), -rule.sides[0][1], bits
            return (1, bits) if self._finishes(rule) else (2, -self.worth[rule.holds].sum() / bits)

        paying = (x for x in rules if self.worth[x.holds].sum() > self.table.bits(x.test) / 2)
        distinct: dict[bytes, _Rule] = {}
        for rule in sorted(paying, key=order):
            distinct.setdefault((rule.holds & self.node.rows).tobytes(), rule)
        return list(distinct.values())

    def _compounds(self, rows: Indices) -> list[Measure]:
        pairs = [(self.needs[k, rows], ~self.node.fits[k, rows]) for k in self.present[:_COMMONEST]]
        if len(self.present) > 2:
            pairs += [(y, x) for x, y in pairs]
        return self.search.measures.telling(rows, pairs)

    def _found(
        self, numbers: Sequence[Measure], rows: Indices, within: tuple[_Side, ...]
    ) -> Iterator[_Rule]:
        """Rules of one side of a box, and of a whole box, that these sample rows suggest."""
        categories = self.search.measures.categories
        sides = [*((x, s) for s in (1, -1) for x in numbers), *((x, 0) for x in categories)]
        if not sides or not len(rows):
            return
        signed = np.array([s * x.values[rows] for x, s in sides if s]).reshape(-1, len(rows))
        codes = [number_rows([x.values[rows]])[0] for x in categories]
        prices = np.array([x.bits for x, _ in sides])

        def beyond(inside: Mask) -> Mask:
            """For each side, the rows that lie beyond the box around these."""
            unseen = [np.bincount(x[inside], minlength=len(x))[x] == 0 for x in codes]
            return np.vstack([signed > signed[:, inside].max(axis=1, keepdims=True), *unseen])

        ends = self.node.fits[:, rows[signed.argmin(axis=1)]].sum(axis=1)
        at_ends = sorted((k for k in self.present[_COMMONEST:] if ends[k]), key=lambda k: -ends[k])
        for k in (*self.present[:_COMMONEST], *at_ends[:_COMMONEST]):
            needs, others = self.needs[k, rows], ~self.node.fits[k, rows]
            if not needs.any() or not others.any():
                continue
            pure = beyond(others) & needs
            best = int((pure.sum(axis=1) - prices / 1e3).argmax())
            measure, sign = sides[best]
            seed = rows[pure[best]]
            if len(seed) > 1 and (rule := self._rule(k, (*within, (measure, -sign)), seed)):
                yield rule
            if pure[best].sum() == needs.sum():
                continue
            excluded = beyond(needs)[:, others]
            box: list[int] = []
            if not excluded.any(axis=0).all():
                continue
            while excluded.size and len(box) < _MOST_TESTS:
                box.append(best := int((excluded.sum(axis=1) - prices / 1e3).argmax()))
                excluded = excluded[:, ~excluded[best]]
            chosen = (*within, *(sides[x] for x in box))
            seed = rows[needs] if within else np.flatnonzero(self.needs[k])
            if not excluded.size and (rule := self._rule(k, chosen, seed)):
                yield rule

    def _within_parts(
        self, numbers: Sequence[Measure], rows: Indices, within: tuple[_Side, ...], depth: int
    ) -> Iterator[_Rule]:
        """Where a piece has several regions, a part of the rows may hold just one of them."""
        count = len(rows)
        if count < 2 * _CUTS or not depth:
            return
        parts: list[tuple[_Side, Mask]] = []
        for measure in numbers:
            values = measure.values[rows]
            cuts = np.unique(np.sort(values)[count // _CUTS :: count // _CUTS])
            parts += [((measure, 1), values < x) for x in cuts]
            parts += [((measure, -1), values > x) for x in cuts]
        for measure in self.search.measures.categories:
            values = measure.values[rows]
            parts += [((measure, 0), values == x) for x in np.unique(values)]
        if not parts:
            return
        labels = self.needs[self.present][:, rows].T.astype(np.float64)
        inside = np.array([x for _, x in parts]) @ labels
        totals = labels.sum(axis=0)
        gains = label_bits(totals) - (label_bits(inside) + label_bits(totals - inside))
        tried: set[_Side] = set()
        for k in np.argsort(-gains, kind="stable"):
            (measure, sign), part = parts[k]
            if len(tried) == _COMMONEST or gains[k] < math.log2(len(parts)) + measure.bits:
                break
            if (measure, sign) in tried:
                continue
            tried.add((measure, sign))
            own = rows[part]
            # The cut is only near the threshold, so the rows next to it are left out.
            own = own[
                np.argsort(sign * measure.values[own])[: len(own) - abs(sign) * len(own) // 4]
            ]
            sides = (*within, (measure, sign))
            more = self._compounds(own) if self.search.thorough and not within else []
            found = list(self._found([*numbers, *more], own, sides))
            yield from found or self._within_parts(numbers, own, sides, depth - 1)

    def _rule(self, piece: int, sides: Sequence[_Side], seed: Indices) -> _Rule | None:
        """The widest rule on these sides, grown from the box around the rows of `seed`."""
        fits, needs = self.node.fits[piece], self.needs[piece]
        masks = {
            (x, s): s * x.values <= (s * x.values[seed]).max()
            if s
            else np.isin(x.values, x.values[seed])
            for x, s in sides
        }
        tests: dict[_Side, Term] = {}
        # The dearest side has the first chance to prove needless.
        for side in sorted(masks, key=lambda x: -x[0].bits):
            measure, sign = side
            del masks[side]
            others = np.logical_and.reduce([self.node.rows, *masks.values()])
            if not (barred := measure.values[others & ~fits]).size:
                continue
            if sign:
                values, limit = sign * measure.values, float((sign * barred).min())
                if not (taken := values[others & needs & (values < limit)]).size:
                    return None
                tests[side] = threshold_test(measure.term, sign, float(taken.max()), limit)
                is_tie = others & (np.abs(values - limit) < TIE)
                if any(self.table.columns[x].rounded for x in variables(measure.term)):
                    if (is_tie & needs).any():
                        # Rows that were rounded to the threshold go both ways, and decide nothing.
                        tests[side] = threshold_test(measure.term, sign, limit - TIE, limit + TIE)
                        masks[side] = values < limit + TIE
                        continue
                elif (is_tie & needs).any():
                    ways = (tests[side], *_moved_over(measure.term, sign, limit))
                    held = {x: others & self.table.holds(x) for x in ways}
                    tests[side] = max(ways, key=lambda x: held[x].sum() * fits[held[x]].all())
            else:
                if not (taken := np.setdiff1d(measure.values[others & needs], barred)).size:
                    return None
                rest = np.setdiff1d(measure.values[self.node.rows], taken)
                tests[side] = category_test(self.table, measure.term, taken, rest)
            masks[side] = self.table.holds(tests[side])
        if not tests:
            return None
        order = sorted(tests, key=lambda x: (x[1] != 0, str(x[0].term), x[1]))
        holds = np.logical_and.reduce(list(masks.values()))
        return _Rule(piece, joined("and", *(tests[x] for x in order)), holds, tuple(order))


def _are_brackets(piece: Piece, others: Sequence[Piece]) -> bool:
    """Lines along one column meet at a threshold. It may hide a small jump, and reads better."""
    lines = [x for x in others if not x.is_constant]
    names = set(variables(piece.term, *(x.term for x in lines)))
    is_mirror = len(lines) == 1 and set(
        combined((1, sum_of(piece.term)), (1, sum_of(lines[0].term)))
    ) <= {ONE}
    return not piece.is_constant and bool(lines) and len(names) == 1 and not is_mirror


def is_a_patchwork(table: Table, tree: Tree, pieces: Sequence[Piece]) -> bool:
    """Whether its pieces only trace a curve: each runs on, within rounding, into another's rows.

    Lines that truly meet at a threshold cross there, and soon part.
    """
    cuts = sum(len(operands_of(x, *ORDERS, "minimum", "maximum")[1:]) for x in subterms(tree.term))
    lines = [k for k in np.unique(tree.choice) if (line := pieces[k].line) and line.band]
    is_shared = sum((pieces[k].fits for k in lines), np.zeros(len(table))) > 1
    grazing = sum(is_shared[tree.choice == k].mean() > _GRAZING for k in lines)
    return bool(_LEAST_PATCHES <= grazing <= cuts + 1)
