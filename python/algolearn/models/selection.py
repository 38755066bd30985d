"""Chooses the encoder that a table needs, by cross-validation on the training rows."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from algolearn.files.arrays import factorize
from algolearn.models.encoders import Comparison, Encoder, Mixed, Raw, Standardized, Threshold
from algolearn.traces import Traces

Mistakes: TypeAlias = NDArray[np.bool_]
# Trains a network with an encoder on the first rows, and tells which of the second it gets wrong.
EncoderTrial: TypeAlias = Callable[[type[Encoder], Traces, Traces], Mistakes]

# First those that carry over best to values that training never saw.
CANDIDATES: tuple[type[Encoder], ...] = (Comparison, Threshold, Standardized, Mixed, Raw)

_FOLDS = 4
# No further fold is scored after so many rows, or for a candidate so many standard errors behind.
_ENOUGH_ROWS, _HOPELESS = 4000, 3
# The share of rows by which an earlier candidate may trail the best and still be chosen.
_TOLERANCE = 0.003


def choose_encoder(rows: Traces, trial: EncoderTrial, seed: int) -> type[Encoder]:
    """The first candidate that does about as well as the best."""
    # A small table that comparisons get all right needs no trial of the others.
    small = len(rows) * _TOLERANCE < _FOLDS
    if small and not any(trial(Comparison, *fold).any() for fold in _folds(rows, seed)):
        return Comparison
    mistakes = {kind: np.zeros(0, bool) for kind in CANDIDATES}
    for kept, held in _folds(rows, seed):
        scored = {}
        for kind, earlier in mistakes.items():
            scored[kind] = np.concatenate([earlier, trial(kind, kept, held)])
            # On a few rows, a perfect score may be luck.
            if not scored[kind].any() and len(scored[kind]) * _TOLERANCE >= 1:
                break
            if kind is Standardized and len(earlier) == 0 and _comparisons_suffice(scored, held):
                return Comparison
        best = min(scored.values(), key=np.count_nonzero)
        mistakes = {kind: own for kind, own in scored.items() if not _trails(own, best, _HOPELESS)}
        if len(mistakes) == 1 or len(best) >= _ENOUGH_ROWS:
            break
    # Only comparisons get the benefit of the doubt, since they alone hold no trace of the values.
    doubt = {kind: 1 if kind is Comparison else 0 for kind in mistakes}
    return next(kind for kind, own in mistakes.items() if not _trails(own, best, doubt[kind]))


def _comparisons_suffice(scored: Mapping[type[Encoder], Mistakes], held: Traces) -> bool:
    """Whether comparisons keep up, on many rows, even with the best encoder for each state.

    The later candidates see nothing that these do not, so they need no trial then.
    """
    if len(held) < _ENOUGH_ROWS:
        return False
    states, tried = factorize(held.state)[1], np.array(list(scored.values()))
    winners = np.argmin([np.bincount(states, own) for own in tried], axis=0)
    return not _trails(scored[Comparison], tried[winners[states], np.arange(len(held))], 1)


def _folds(rows: Traces, seed: int) -> Iterator[tuple[Traces, Traces]]:
    """Rows to train on and rows to score, so that each run is scored once."""
    groups = rows.group_index
    if not groups.any():
        yield rows, rows
        return
    folds = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % _FOLDS
    for fold in np.unique(folds):
        yield rows[folds != fold], rows[folds == fold]


def _trails(own: Mistakes, best: Mistakes, standard_errors: float) -> bool:
    """Whether the extra mistakes are more than chance gives, and many enough to matter."""
    extra = np.count_nonzero(own) - np.count_nonzero(best)
    chance = standard_errors * np.sqrt(np.count_nonzero(own != best))
    # Where the best is almost never wrong, a few extra mistakes are a rare branch that is missed.
    allowed = min(_TOLERANCE * len(own), float(np.count_nonzero(best)))
    return bool(extra > chance and extra > allowed)
