"""Finds a target as a sum of variables and cells, each with any coefficient.

Columns are chosen greedily: each time the one that removes most of what those before it left
unexplained. Least squares then gives the coefficients.
"""

import numpy as np

from algolearn.ir.expressions import Constant, Term
from algolearn.synthesis.evaluation import Values
from algolearn.synthesis.terms.bank import TermBank
from algolearn.synthesis.terms.building import op, plus


def linear_combination(bank: TermBank, wanted: Values) -> list[Term]:
    """By orthogonal matching pursuit, on the rows where a number is wanted."""
    rows = np.isfinite(wanted)
    plain = np.array(bank.native.plain(False, 2000), np.int64)
    values = bank.native.values(plain.tolist())[:, rows]
    usable = (np.abs(values) < 1e100).all(axis=1)
    plain, values = plain[usable], values[usable]
    scale = 1 + np.abs(wanted[rows])
    columns = np.vstack([np.ones(rows.sum()), values]) / scale
    rest = wanted[rows] / scale
    others = columns.copy()
    chosen: list[int] = []
    bank.budget.spend(100 * columns.size)
    while np.abs(rest).max(initial=0) > 1e-10:
        if 2 * len(chosen) >= rows.sum():
            return []
        norms = np.linalg.norm(others, axis=1)
        gains = np.abs(others @ rest) / np.where(norms > 1e-9, norms, np.inf)
        k = int(np.argmax(gains >= gains.max() * (1 - 1e-9)))
        chosen.append(k)
        if not gains[k]:
            return []
        unit = others[k] / norms[k]
        rest = rest - unit * (unit @ rest)
        others = others - np.outer(others @ unit, unit)
    solution = np.linalg.lstsq(columns[chosen].T, wanted[rows] / scale)[0]
    weights: list[float] = np.round(solution, 6).ravel().tolist()
    total: Term | None = None
    offset = 0.0
    for k, weight in sorted(zip(chosen, weights, strict=True), key=lambda x: x[1] < 0):
        weight = int(weight) if weight.is_integer() else weight
        if k == 0:
            offset = weight
        elif weight:
            factor = weight if total is None else abs(weight)
            (term,) = bank.terms([int(plain[k - 1])])
            if factor != 1:
                term = op("multiply", Constant(factor), term)
            total = term if total is None else op("add" if weight > 0 else "subtract", total, term)
    return [plus(total, offset)] if total else []
