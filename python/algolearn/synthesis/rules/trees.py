"""The fallback where no formula is exact: a small decision tree on the same comparisons."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from algolearn.files.arrays import Features
from algolearn.ir.expressions import And, Compare, Or, Predicate, Term
from algolearn.rows import Indices
from algolearn.synthesis.evaluation import compare, evaluate
from algolearn.synthesis.rules.formulas import join, opposite

_LEAVES = (2, 4, 8, 16, 32)
_MOST_ROWS = 50_000


def tree_formulas(
    pairs: Sequence[tuple[Term, Term]],
    features: Features,
    classes: Indices,
    weights: Indices,
    seed: int,
) -> dict[int, Predicate]:
    """For each class that the tree gives anywhere, the formula of its leaves."""
    from sklearn.tree import DecisionTreeClassifier

    rows = np.random.default_rng(seed).permutation(len(classes))[:_MOST_ROWS]
    features, classes, weights = np.asfortranarray(features[rows]), classes[rows], weights[rows]
    signs = np.empty((len(rows), len(pairs)), np.float32, order="F")
    for k, pair in enumerate(pairs):
        x, y = (evaluate(term, features)[0] for term in pair)
        # NaN counts as greater, since neither `<` nor `<=` holds for it.
        signs[:, k] = 1 - compare(x, "<=", y).astype(np.int8) - compare(x, "<", y)

    def grow(leaves: int, part: slice) -> Any:
        tree = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=seed % 2**32)
        return tree.fit(signs[part], classes[part], weights[part])

    leaves, cut = _LEAVES[0], len(rows) // 4
    if cut:
        # The smallest tree that does best on a quarter of the rows, which it was not grown on.
        # A tree grows best split first, so its first 2n - 1 nodes are the tree with n leaves.
        trial = grow(_LEAVES[-1], slice(cut, None))
        visits = trial.decision_path(signs[:cut]).toarray() * np.arange(trial.tree_.node_count)
        hits = trial.classes_[trial.tree_.value[:, 0].argmax(axis=1)] == classes[:cut, None]
        ends = {n: visits[:, : 2 * n - 1].max(axis=1) for n in _LEAVES}
        leaves = max(_LEAVES, key=lambda n: weights[:cut] @ hits[np.arange(cut), ends[n]])
    tree = grow(leaves, slice(None))
    nodes = tree.tree_

    def paths(node: int) -> list[tuple[list[Predicate], int]]:
        if nodes.children_left[node] < 0:
            return [([], int(tree.classes_[np.argmax(nodes.value[node])]))]
        left, right = pairs[nodes.feature[node]]
        atom = Compare(left, "<" if nodes.threshold[node] < 0 else "<=", right)
        found = [([atom, *rest], label) for rest, label in paths(nodes.children_left[node])]
        other = opposite(atom, features)
        found += [([other, *rest], c) for rest, c in paths(nodes.children_right[node])]
        return found if len({label for _, label in found}) > 1 else [([], found[0][1])]

    by_class: dict[int, list[Predicate]] = {}
    for tests, label in paths(0):
        by_class.setdefault(label, []).append(join(And, *tests))
    return {label: join(Or, *parts) for label, parts in by_class.items()}
