"""Shift in what the program does: the share of each branch, and successors that disagree."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from algolearn.files.arrays import Label
from algolearn.kernels.arrays import Doubles
from algolearn.rows import Indices, number_rows
from algolearn.shift.domains import check_comparable
from algolearn.traces import Traces


@dataclass(frozen=True)
class BranchShares:
    """`counts[i, k]` rows of domain i took branch k, a pair of a state and a successor."""

    domains: tuple[Label, ...]
    branches: tuple[tuple[Label, Label], ...]
    counts: Indices

    @property
    def shares(self) -> Doubles:
        """Each count over its state's rows in its domain. NaN where the domain lacks the state."""
        state = np.unique([state for state, _ in self.branches], return_inverse=True)[1]
        visits = np.array([np.bincount(state, own)[state] for own in self.counts])
        shares: Doubles = self.counts / np.where(visits > 0, visits, np.nan)
        return shares


@dataclass(frozen=True)
class Conflicts:
    """Rows are twins if they agree in state and features. Both matrices are symmetric.

    `twins[i, j]` rows of domains i and j have a twin in the other, and `conflicting[i, j]` have one
    with another successor. On the diagonal the twin is from the same domain, and a conflict there
    means that the features do not determine the successor.
    """

    domains: tuple[Label, ...]
    twins: Indices
    conflicting: Indices


def branch_shares(traces: Traces) -> BranchShares:
    """How often each domain takes each branch of the branching states (label shift)."""
    check_comparable(traces)
    rows = np.flatnonzero(traces.branching)
    state, successor = traces.state[rows], traces.successor[rows]
    branch, examples = number_rows([state, successor])
    shape = len(traces.domains), len(examples)
    counts = np.bincount(traces.domain_index[rows] * shape[1] + branch, minlength=np.prod(shape))
    branches = zip(state[examples].tolist(), successor[examples].tolist(), strict=True)
    return BranchShares(tuple(traces.domains), tuple(branches), counts.reshape(shape))


def conflicts(traces: Traces) -> Conflicts:
    """Where the successor differs though the state and the features agree (concept shift).

    Only branching states count: a return follows the call stack, which the features do not show.
    """
    check_comparable(traces)
    rows = np.flatnonzero(traces.branching)
    features = (traces.column(j)[rows] for j in range(len(traces.feature_names)))
    cell, cells = number_rows(chain([traces.state[rows]], features))
    outcome, outcomes = number_rows([cell, traces.successor[rows]])

    def tally(column: Indices, width: int) -> csr_array:
        entries = np.ones(len(rows), np.int64), (traces.domain_index[rows], column)
        return csr_array(entries, shape=(len(traces.domains), width))

    by_cell, by_outcome = tally(cell, len(cells)), tally(outcome, len(outcomes))
    # An outcome is unopposed in a domain if all of that domain's rows in its cell have it.
    opposed = by_cell[:, cell[outcomes]] != by_outcome
    unopposed = by_outcome.sign() - by_outcome.sign() * opposed
    matched = (by_cell @ by_cell.sign().T).toarray()
    conflicting = matched - (by_outcome @ unopposed.T).toarray()
    # A row is not its own twin.
    matched -= np.diag((by_cell == 1).sum(axis=1))
    twins, conflicting = (m + m.T - np.diag(np.diag(m)) for m in (matched, conflicting))
    return Conflicts(tuple(traces.domains), twins, conflicting)
