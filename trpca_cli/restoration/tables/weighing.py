"""Hide observations as the gaps do, and weigh the models for each variable and each kind of gap."""

import numpy as np
import scipy.optimize

from trpca_cli.restoration.interpolation import distances_to_observations
from trpca_cli.restoration.tables.table import Table

#: The share of the observations that one trial hides.
_SHARE = 0.12
#: Gaps are of one kind up to these distances from their series' nearest observation.
_REACHES = (1, 4)
#: The pull toward the weights of a wider group, in held-out gaps. With whole days missing, a hundred gaps are few:
#: without it the error on traffic counts rose by 2 to 3%.
_PRIOR_GAPS = 100
#: A cell that most models miss by this many times the usual counts less, so that no odd day decides the weights.
_ODD = 2
#: The share of the squared error that a blend must save, if so many cells tell.
_CLEAR_GAIN, _JUDGED = 0.08, 30
#: Series lose their values together if that makes the number missing from a row vary this many times more.
_TOGETHER = 2


def hidden_like_the_gaps(table: Table, gaps: np.ndarray) -> np.ndarray:
    """Some of the gaps, whole, moved along their own series by whole cycles. Masks are shaped like `table.rows`."""
    seen, rng, (cycles, period, _) = ~np.isnan(table.rows), table.rng.spawn(1)[0], table.cycles.shape
    wanted = _SHARE * np.count_nonzero(seen)
    together = gaps.sum(axis=1).var() > _TOGETHER * gaps.var(axis=0).sum()
    hidden = np.zeros_like(seen)
    # A few gaps are copied several times, or else they would be too few to judge by.
    for _ in range(8):
        moved = np.roll(gaps, period * rng.integers(1, max(cycles, 2)), axis=0)
        draws = np.broadcast_to(rng.random((len(gaps), 1 if together else gaps.shape[1])), gaps.shape)
        if table.ordered:
            starts = np.maximum.accumulate(np.where(moved, 0, np.arange(len(gaps))[:, None]), axis=0)
            draws = np.take_along_axis(draws, starts, axis=0)
        moved &= seen
        hidden |= moved & (draws * np.count_nonzero(moved) < wanted - np.count_nonzero(hidden))
        if np.count_nonzero(hidden) > wanted / 2:
            break
    if not hidden.any():
        hidden = seen & (rng.random(seen.shape) < _SHARE)
    return hidden & (seen & ~hidden).any(axis=0)


def kinds_of_gaps(table: Table) -> np.ndarray:
    """For each cell of `table.rows`: how deep in a gap it lies, and whether its whole row is missing."""
    missing = np.isnan(table.rows)
    depth = np.searchsorted(_REACHES, distances_to_observations(missing, 0)) if table.ordered else 0 * missing
    return (2 * depth + missing.all(axis=1, keepdims=True)).astype(np.int8)


def weigh(errors: np.ndarray, kinds: np.ndarray, variables: np.ndarray, count: int, run: float = 1) -> np.ndarray:
    """Convex weights, as kinds × variables × models, from a matrix of held-out cells × models.

    `run` is the mean number of cells in a held-out gap. They are missed alike, so they tell no more than one.
    """
    typical, group_of = (
        np.median(np.abs(errors), axis=1),
        np.unique(kinds * np.int64(count) + variables, return_inverse=True)[1],
    )
    usual = np.sqrt(np.bincount(group_of, typical**2) / np.bincount(group_of))[group_of]
    errors = errors / np.hypot(1, typical / (_ODD * usual + 1e-300))[:, None]
    order = np.lexsort((kinds, variables))
    labels, starts = np.unique(np.c_[variables, kinds][order], axis=0, return_index=True)
    groups = np.split(errors[order], starts[1:])
    # Each variable counts in proportion to its cells, however well it can be predicted.
    levels = np.array([np.bincount(variables, column**2, count) for column in errors.T])
    levels = np.median(levels, axis=0) / np.maximum(np.bincount(variables, minlength=count), 1)
    relative = errors / np.sqrt(levels + 1e-6 * levels.mean() + 1e-30)[variables, None]
    overall = _blend(relative, np.eye(errors.shape[1])[np.argmin(np.sum(relative**2, axis=0))], run)
    weights = np.empty((2 * len(_REACHES) + 2, count, errors.shape[1]))
    for kind in range(len(weights)):
        weights[kind] = _blend(relative[kinds == kind], overall, run)
    for (variable, kind), group in zip(labels, groups, strict=True) if count > 1 else ():
        weights[kind, variable] = _blend(group, weights[kind, variable], run)
    return weights


def keep_the_obvious(
    weights: np.ndarray, errors: np.ndarray, blended: np.ndarray, variables: np.ndarray, obvious: int
) -> None:
    """In place: a variable whose blend hardly beats the obvious model on the cells that chose it gets that model."""
    own, mixed = (np.bincount(variables, each**2, weights.shape[1]) for each in (errors[:, obvious], blended))
    judged = np.bincount(variables, minlength=weights.shape[1]) >= _JUDGED
    weights[:, judged & ((1 - _CLEAR_GAIN) * own <= mixed)] = np.eye(weights.shape[2])[obvious]


def _blend(errors: np.ndarray, prior: np.ndarray, run: float) -> np.ndarray:
    """Minimise ‖Ew‖² + λ‖w − prior‖² over the simplex, with E scaled so that the best model's mean square is 1."""
    cells, models = errors.shape
    if not cells:
        return prior
    squares = np.mean(errors**2, axis=0)
    rows = np.linalg.qr(errors, "r") / np.sqrt(squares.min() + 1e-12 * squares.max() + 1e-30)
    # On the simplex, w − prior is linear in w.
    rows = np.vstack([rows, np.sqrt(_PRIOR_GAPS * run) * (np.eye(models) - prior[:, None])])
    # Minimising ‖Rw‖² + (1 − Σw)² over w ≥ 0 gives a multiple of the best weights that sum to 1.
    rows = np.vstack([rows / np.sqrt(cells), np.ones(models)])
    weights = scipy.optimize.nnls(rows, np.eye(len(rows))[-1], maxiter=100 * models)[0]
    return weights / weights.sum()
