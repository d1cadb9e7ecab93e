"""Where a few small gaps lie in wide slices, only their surroundings need a fit."""

import numpy as np

from trpca_cli.solvers.problem import Problem

#: The side of the cells that the slices are cut into, and the margin that a cell's fit sees around it.
_CELL, _MARGIN = 96, 16
#: The largest share of the slices that the windows may add up to, and of a window that may be missing.
_COVERED, _MISSING = 1 / 3, 0.05

Window = tuple[slice, slice]


def spots(problem: Problem) -> list[tuple[Window, Window]]:
    """Each cell that has a gap, and the window around it. Empty if the gaps are too many or too large."""
    if problem.mask is None or problem.observed_share < 1 - _COVERED * _MISSING:
        return []
    n1, n2, _ = problem.shape
    gaps = (~problem.mask if problem.domain is None else problem.domain & ~problem.mask).any(axis=2)
    for axis, length in enumerate((n1, n2)):
        gaps = np.logical_or.reduceat(gaps, np.arange(0, length, _CELL), axis)
    side = _CELL + 2 * _MARGIN
    if np.count_nonzero(gaps) * min(side, n1) * min(side, n2) > _COVERED * n1 * n2:
        return []
    found = []
    for top, left in (np.argwhere(gaps) * _CELL).tolist():
        first_row, first_column = max(min(top - _MARGIN, n1 - side), 0), max(min(left - _MARGIN, n2 - side), 0)
        window = slice(first_row, first_row + side), slice(first_column, first_column + side)
        if problem.mask[window].mean() < 1 - _MISSING:
            return []
        found.append(((slice(top, top + _CELL), slice(left, left + _CELL)), window))
    return found
