"""Find the order of an undeclared axis under noise, which hides it from a comparison of single entries."""

import math
from dataclasses import replace

import numpy as np

from trpca_cli.roles import Role
from trpca_cli.solvers.problem import Problem

#: The most slices that are compared, and entries of each.
_SLICES, _ENTRIES = 64, 1500
#: Standard errors by which neighbouring slices must be more alike than others. Chance does so once in 700 times.
_SURE = 3


def with_faint_order(problem: Problem) -> Problem:
    """The problem with `space` for each undeclared axis along which whole slices resemble their neighbours."""
    roles = (
        role or (Role.SPACE if _order_score(problem, axis) > _SURE else None) for axis, role in enumerate(problem.roles)
    )
    return replace(problem, roles=tuple(roles))


def _order_score(problem: Problem, axis: int) -> float:
    """The rank test of Mann and Whitney on the distances between slices."""
    length = problem.lengths[axis]
    window = slice(max(length - _SLICES, 0) // 2, (length + _SLICES) // 2)
    lines = np.moveaxis(problem.values.reshape(problem.lengths), axis, -1)[..., window]
    count = math.prod(lines.shape[:-1])
    index = np.unravel_index(problem.rng.choice(count, min(count, _ENTRIES), replace=False), lines.shape[:-1])
    sample = lines[index].astype(np.float64)
    if problem.mask is not None:
        sample[~np.moveaxis(problem.mask.reshape(problem.lengths), axis, -1)[..., window][index]] = np.nan
    seen = ~np.isnan(sample)
    if not seen.any():
        return 0.0
    # Ranks, so that outliers have little say.
    ranks = np.searchsorted(np.sort(sample[seen]), sample) / seen.sum() * seen
    weights = seen.astype(np.float64)
    squares, pairs = np.square(ranks).T @ weights, weights.T @ weights
    distances = (squares + squares.T - 2 * ranks.T @ ranks) / np.maximum(pairs, 1)
    lags = np.subtract.outer(*[np.arange(len(pairs))] * 2)
    near, far = distances[(lags == 1) & (pairs > 0)], distances[(lags > 1) & (pairs > 0)]
    if not (len(near) and len(far)):
        return 0.0
    lead = np.sign(np.subtract.outer(far, near)).mean() / 2
    return float(lead * math.sqrt(12 * len(near) * len(far) / (len(near) + len(far) + 1)))
