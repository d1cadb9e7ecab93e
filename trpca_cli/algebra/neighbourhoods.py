"""Local averages over a stack. Its slices come in runs of `run` neighbours, such as the frames of one colour."""

import math
from collections.abc import Callable

import numpy as np

from trpca_cli.algebra.parallel import blocks, parallel_map

#: Entries of a piece of elementwise work, such that several arrays of them fit the second-level cache.
_PIECE = 1 << 15

Part = tuple[slice, slice]


def pieces(shape: tuple[int, ...], entries: int = _PIECE) -> list[Part]:
    """Contiguous parts of a stack: a few whole slices, or some rows of one."""
    depth, height, width = shape
    if height * width <= entries:
        return [(slices, slice(0, height)) for slices in blocks(depth, height * width, entries)]
    return [(slice(at, at + 1), rows) for at in range(depth) for rows in blocks(height, width, entries)]


def by_pieces(function: Callable[[Part], object], stack: np.ndarray) -> list:
    return parallel_map(function, pieces(stack.shape))


def row_blocks(stack: np.ndarray) -> list[slice]:
    """Runs of rows, for `stack[:, rows]`, that fit the cache."""
    return blocks(stack.shape[1], len(stack) * stack.shape[2], 1 << 16)


def by_rows(function: Callable[[Part], object], stack: np.ndarray) -> list:
    """Call `function` with the index of each run of rows."""
    return parallel_map(lambda rows: function((slice(None), rows)), row_blocks(stack))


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


def neighbour_mean(stack: np.ndarray, run: int) -> np.ndarray:
    """The mean around each entry under a tent, without the entry itself, and with zeros outside its run of slices."""
    depth, side = (1, 3) if run > 1 else (0, 4)
    reach, (_, height, width) = side - 1, stack.shape
    total = (2 * depth + 1) * side**4 - side**2
    result = np.empty(stack.shape, stack.dtype)

    def average(part: Part) -> None:
        slices, rows = part
        first, last = max(rows.start - reach, 0), min(rows.stop + reach, height)
        sums = own = stack[slices, first:last]
        if depth:
            sums = own.copy()
            places = np.arange(slices.start, slices.stop)
            for others in (places - 1, places + 1):
                beside = stack[others % len(stack), first:last]
                beside[others // run != places // run] = 0
                sums += beside
        # On the flat array, each sum is one long loop. The zeros keep a line from reaching into the next.
        shape = (len(own), rows.stop - rows.start + 2 * reach, width + reach)
        flat, top = np.zeros(math.prod(shape) + 2 * reach * (shape[2] + 1), stack.dtype), first - rows.start + reach
        flat[reach:][: math.prod(shape)].reshape(shape)[:, top : top + last - first, :width] = sums
        for step in (shape[2], shape[2], 1, 1):
            flat = _strided_sums(flat, side, step)
        mean = np.multiply(stack[part], -(side**2), out=result[part])
        mean += flat.reshape(shape)[:, : -2 * reach, :width]
        mean *= 1 / total

    parallel_map(average, pieces(stack.shape, max(_PIECE, 16 * width)))
    return result


def _strided_sums(flat: np.ndarray, count: int, step: int) -> np.ndarray:
    length = len(flat) - (count - 1) * step
    total = flat[:length] + flat[step : step + length]
    for start in range(2 * step, count * step, step):
        total += flat[start : start + length]
    return total


def line_mean(stack: np.ndarray) -> np.ndarray:
    """The larger of the means over each entry's row and column: its neighbours where their order means nothing."""
    return np.maximum(*((stack.sum(axis, keepdims=True) - stack) / max(stack.shape[axis] - 1, 1) for axis in (1, 2)))


def line_median(sizes: np.ndarray, mask: np.ndarray, fewest: int = 12) -> np.ndarray:
    """The larger of the medians over each entry's row and column. A line with too few observations counts as 0."""
    medians = []
    for axis in (1, 2):
        counts = np.count_nonzero(mask, axis=axis, keepdims=True)
        middle = np.take_along_axis(np.sort(np.where(mask, sizes, np.inf), axis), counts // 2, axis)
        medians.append(np.where(counts >= fewest, middle, 0))
    return np.maximum(*medians)


def pyramid_fill(weighted: np.ndarray, weights: np.ndarray, run: int) -> np.ndarray:
    """A smooth stack near `weighted / weights`, taken from ever coarser grids where the weights vanish."""
    shape = (len(weights) // run, run, *weights.shape[1:])
    factors = [1, *(min(length, 2) for length in shape[1:])]
    if math.prod(factors) == 1:
        return (weighted + 1e-9 * weighted.sum() / weights.sum()) / (weights + 1e-9)
    halves = [_coarsened(stack.reshape(shape), factors) for stack in (weighted, weights)]
    coarse_shape = halves[0].shape
    first, second = (half.reshape(-1, *coarse_shape[2:]) for half in halves)
    coarse = pyramid_fill(first, second, coarse_shape[1]).reshape(coarse_shape)
    for axis in (3, 2, 1):
        if factors[axis] == 2:
            coarse = coarse.repeat(2, axis)[(slice(None),) * axis + (slice(shape[axis]),)]
    coarse = coarse.reshape(weights.shape)
    sums, totals = neighbour_mean(weighted, run), neighbour_mean(weights, run)

    def blend(part: Part) -> None:
        sums[part] += 0.1 * weighted[part] + 0.02 * coarse[part]
        sums[part] /= totals[part] + 0.1 * weights[part] + 0.02

    by_pieces(blend, sums)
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
