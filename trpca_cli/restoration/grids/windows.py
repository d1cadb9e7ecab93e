"""The parts of a problem that are worth a fit: one that stands for the whole, or the surroundings of a few gaps."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trpca_cli.algebra.transforms import DFT
from trpca_cli.solvers.problem import Problem

#: A part has at least this many observations, and rows and columns, and is cut to this depth before it is narrowed.
_OBSERVATIONS, _SIDE, _DEPTH = 10_000, 40, 96
#: With four or five axes: the least length of the last, and of the first two when the later axes exceed `_DEPTH`.
_RUN, _NARROW_SIDE = 16, 24
#: The side of the cells that the slices are cut into, and the margin that a cell's fit sees around it.
_CELL, _MARGIN = 96, 16
#: The largest share of the slices that the windows may add up to, and of a window that may be missing.
_COVERED, _MISSING = 1 / 3, 0.05

Window = tuple[slice, slice]


def part_of(problem: Problem, index: Sequence[slice | np.ndarray]) -> Problem:
    """`index` has a slice or an open mesh for each of the tensor's own axes."""
    lengths = problem.values.reshape(problem.lengths)[*index].shape

    def cut(tensor: np.ndarray) -> np.ndarray:
        return tensor.reshape(problem.lengths)[*index].reshape(*lengths[:2], -1)

    return replace(
        problem,
        values=cut(problem.values),
        mask=None if problem.mask is None else cut(problem.mask),
        domain=None if problem.domain is None else cut(problem.domain),
        tube_axes=lengths[2:] if problem.tube_axes else (),
        transform=DFT(math.prod(lengths[2:])),
    )


def representative_part(problem: Problem, size: int) -> Problem:
    """A window with much to learn from: varied values, and both gaps and observations. Small problems stay whole.

    Of the later axes only the last is cut, since the others are few channels or have a basis to learn.
    """
    n1, n2, *channels, last = problem.lengths
    n3, entries = problem.shape[2], max(size, _OBSERVATIONS / problem.observed_share)
    run = min(last, max(max(_DEPTH, int(entries / (n1 * n2))) // math.prod(channels), _RUN))
    depth = run * math.prod(channels)
    side = _SIDE if depth <= _DEPTH or not channels else _NARROW_SIDE
    height = min(n1, max(side, int(max(math.sqrt(entries / depth), entries / depth / n2))))
    sides = (height, min(n2, max(side, int(entries / depth / height))), *channels, run)
    if 2 * math.prod(sides) > n1 * n2 * n3:
        return problem
    starts = (
        np.linspace(0, n - side, min(-(-n // side), 6)).astype(int)
        for n, side in zip(problem.lengths, sides, strict=True)
    )
    windows = [tuple(map(slice, corner, np.add(corner, sides))) for corner in itertools.product(*starts)]

    def promise(part: Problem) -> float:
        values = part.values if part.mask is None else part.values[part.mask]
        share, possible = part.observed_share, 1.0 if part.domain is None else float(part.domain.mean())
        gaps = max(possible - share, 0) + 1e-4
        return float(np.std(values / part.scale)) * share * math.sqrt(gaps) if values.size else 0.0

    part = max((part_of(problem, window) for window in windows), key=promise)
    return part if promise(part) else problem


def around_gaps(problem: Problem) -> list[tuple[Window, Window]]:
    """Each cell that has a gap, and the window around it. Empty if the gaps are too many or too large."""
    if problem.mask is None or problem.observed_share < 1 - _COVERED * _MISSING:
        return []
    n1, n2, _ = problem.shape
    gaps = problem.gaps.any(axis=2)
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
