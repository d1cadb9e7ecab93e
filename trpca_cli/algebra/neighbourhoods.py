"""Local averages over a stack. Up to four frontal slices are taken for colours, which are not neighbours."""

import math
from collections.abc import Callable

import numpy as np

from trpca_cli.algebra.parallel import blocks, spread

COLOURS = 4


def row_blocks(stack: np.ndarray) -> list[slice]:
    """Runs of rows, for `stack[:, rows]`, that fit the cache."""
    return blocks(stack.shape[1], len(stack) * stack.shape[2], 1 << 16)


def by_rows(function: Callable[[tuple[slice, slice]], object], stack: np.ndarray) -> list:
    """Call `function` with the index of each run of rows."""
    return spread(lambda rows: function((slice(None), rows)), row_blocks(stack))


def window_sums(values: np.ndarray, widths: tuple[int, ...]) -> np.ndarray:
    """The sum over every window of these widths that lies inside the array."""
    for axis, width in enumerate(widths):
        if width > 1:
            lines = values.swapaxes(0, axis)
            count = len(lines) - width + 1
            total = lines[:count] + lines[1 : count + 1]
            for start in range(2, width):
                total += lines[start : start + count]
            values = total.swapaxes(0, axis)
    return values


def neighbour_mean(stack: np.ndarray, across_colours: bool = False) -> np.ndarray:
    """The mean around each entry under a tent, without the entry itself, and with zeros outside the stack."""
    deep = len(stack) > COLOURS or (across_colours and len(stack) > 1)
    side = 3 if deep else 4
    depth, reach = int(deep), side - 1
    height = stack.shape[1]
    total = (2 * depth + 1) * side**4 - side**2
    result = np.empty_like(stack)

    def average(rows: slice) -> None:
        first, last = max(rows.start - reach, 0), min(rows.stop + reach, height)
        padded = np.zeros(
            (len(stack) + 2 * depth, rows.stop - rows.start + 2 * reach, stack.shape[2] + 2 * reach), stack.dtype
        )
        top = first - rows.start + reach
        padded[depth : depth + len(stack), top : top + last - first, reach:-reach] = stack[:, first:last]
        sums = window_sums(window_sums(padded, (1, side, 1)), (2 * depth + 1, side, 1))
        sums = window_sums(window_sums(sums, (1, 1, side)), (1, 1, side))
        sums -= side**2 * stack[:, rows]
        np.multiply(sums, 1 / total, out=result[:, rows])

    spread(average, blocks(height, min(len(stack) * stack.shape[2], 1 << 13), 1 << 17))
    return result


def line_mean(stack: np.ndarray) -> np.ndarray:
    """The larger of the means over each entry's row and column: its neighbours where their order means nothing."""
    return np.maximum(*((stack.sum(axis, keepdims=True) - stack) / max(stack.shape[axis] - 1, 1) for axis in (1, 2)))


def pyramid_fill(weighted: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A smooth stack near `weighted / weights`, taken from ever coarser grids where the weights vanish."""
    factors = [2 if length > (COLOURS if axis == 0 else 1) else 1 for axis, length in enumerate(weights.shape)]
    if math.prod(factors) == 1:
        return (weighted + 1e-9 * weighted.sum() / weights.sum()) / (weights + 1e-9)
    coarse = pyramid_fill(_coarsened(weighted, factors), _coarsened(weights, factors))
    for axis in (2, 1, 0):
        coarse = coarse.repeat(factors[axis], axis)[(slice(None),) * axis + (slice(weights.shape[axis]),)]
    sums, totals = neighbour_mean(weighted), neighbour_mean(weights)

    def blend(part: tuple[slice, slice]) -> None:
        sums[part] += 0.1 * weighted[part] + 0.02 * coarse[part]
        sums[part] /= totals[part] + 0.1 * weights[part] + 0.02

    by_rows(blend, sums)
    return sums


def _coarsened(stack: np.ndarray, factors: list[int]) -> np.ndarray:
    for axis, factor in enumerate(factors):
        if factor == 2:
            lines = stack.swapaxes(0, axis)
            sums = lines[::2].copy(order="K")
            sums[: len(lines) // 2] += lines[1::2]
            stack = sums.swapaxes(0, axis)
    return stack


def gap_depth(mask: np.ndarray) -> int:
    """The side, a power of two, of the cubes of a grid so coarse that each cube holds an observation."""
    side = 1
    while not mask.all() and mask.size > 1:
        mask, side = _coarsened(mask, [2, 2, 2]), 2 * side
    return side
