"""The interpolated start: fill the gaps inside the two strips of a cross by straight lines."""

import numpy as np

from trpca_cli.algebra.flanks import Flanks
from trpca_cli.algebra.parallel import blocks, parallel_map
from trpca_cli.solvers.cur.cross import Cross
from trpca_cli.solvers.cur.cross_fit import Start
from trpca_cli.solvers.problem import Problem

_LAGS = (1, 2, 4, 8, 16)


def interpolated_start(problem: Problem, cross: Cross) -> Start:
    """Each strip is interpolated along its tubes and along its length. U, which both hold, takes their mean."""
    n1, n2, n3 = problem.shape

    def strip(lines: np.ndarray, length: int, is_tall: bool) -> np.ndarray:
        filled = np.empty((len(lines), length, n3), problem.dtype)

        def fill(part: slice) -> None:
            piece = problem.part(slice(None), lines[part]) if is_tall else problem.part(lines[part], slice(None))
            assert piece.mask is not None
            observed = np.where(piece.mask, piece.tensor(), np.nan)
            filled[part] = _blend_of_lines(np.ascontiguousarray(observed.swapaxes(0, 1)) if is_tall else observed)

        parallel_map(fill, blocks(len(lines), length * n3))
        return filled

    tall, wide = strip(cross.columns, n1, is_tall=True).swapaxes(0, 1), strip(cross.rows, n2, is_tall=False)
    wide[:, cross.columns] = (wide[:, cross.columns] + tall[cross.rows]) / 2

    def read(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if rows[0] in cross.rows:
            block = wide[np.ix_(np.searchsorted(cross.rows, rows), columns)]
        else:
            block = tall[np.ix_(rows, np.searchsorted(cross.columns, columns))]
        return np.ascontiguousarray(block.transpose(2, 0, 1))

    return read


def _blend_of_lines(observed: np.ndarray) -> np.ndarray:
    """Fill the NaNs with a weighted mean of the lines along axes 1 and 2, and of the observations' mean.

    A line's weight is γ(d)⁻², where γ is that axis's variogram and d the distance to the line's nearest observation.
    So an axis without order, or one along which the data oscillate, counts for little.
    """
    missing = np.isnan(observed)
    seen = observed[~missing]
    mean, variance = (seen.mean(), seen.var()) if seen.size else (0, 0)
    if not variance > 0:
        return np.where(missing, mean, observed)
    gaps = np.flatnonzero(missing)
    total, weights = np.full(len(gaps), mean, observed.dtype), np.ones(len(gaps), observed.dtype)
    for axis in (1, 2):
        if (variogram := _variogram(observed, axis)) is None:
            continue
        by_distance = (variance / np.maximum(variogram, 1e-6 * variance)) ** 2
        by_distance[-1] = 0  # The distance on a line without observations.
        flanks = Flanks.of(~missing, gaps, axis)
        weight = by_distance.astype(observed.dtype).take(flanks.distance.astype(np.intp))
        total += weight * np.nan_to_num(flanks.line(observed), copy=False)
        weights += weight
    filled = observed.copy()
    filled.put(gaps, total / weights)
    return filled


def _variogram(observed: np.ndarray, axis: int) -> np.ndarray | None:
    """The mean squared difference at each lag from 0 to the axis's length; None if no pair of observations shows it."""
    lines, measured = np.moveaxis(observed, axis, 0), {}
    for lag in _LAGS:
        squares = (lines[lag:] - lines[:-lag]) ** 2
        if pairs := np.count_nonzero(squares == squares):
            measured[lag] = np.fmax(squares, 0).sum() / pairs
    if not measured:
        return None
    return np.interp(np.arange(len(lines) + 1), list(measured), np.maximum.accumulate(list(measured.values())))
