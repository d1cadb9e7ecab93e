"""A coarse grid over an array, each of whose cells stands for a block of entries."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from trpca_cli.formats.regions import Region


@dataclass(frozen=True)
class Pooling:
    lengths: tuple[int, ...]
    #: The sides of a block.
    factors: tuple[int, ...]

    @classmethod
    def at_most(cls, cells: int, lengths: tuple[int, ...], sides: Sequence[int], factors: Sequence[int]) -> Self:
        """Widen the blocks in proportion to `sides`, from these `factors` on. An axis whose side is 0 keeps its own."""
        factors = list(factors)
        while math.prod((pooling := cls(lengths, tuple(factors))).shape) > cells:
            if not (axes := [axis for axis, side in enumerate(sides) if side and pooling.shape[axis] > 1]):
                break
            factors[min(axes, key=lambda axis: (factors[axis] + 1) / sides[axis])] += 1
        return pooling

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(-(-length // factor) for length, factor in zip(self.lengths, self.factors, strict=True))

    def cells(self, region: Region) -> Region:
        """Those that the region touches."""
        pairs = zip(region, self.factors, strict=True)
        return tuple(slice(part.start // factor, (part.stop - 1) // factor + 1, 1) for part, factor in pairs)

    def _cell_numbers(self, region: Region) -> list[np.ndarray]:
        return [np.arange(part.start, part.stop) // factor for part, factor in zip(region, self.factors, strict=True)]

    def add(self, grid: np.ndarray, values: np.ndarray, region: Region, how: np.ufunc = np.add) -> None:
        """Add the region's values to their cells. For booleans, that is to ask whether any is true."""
        for axis, numbers in enumerate(self._cell_numbers(region)):
            if self.factors[axis] > 1:
                values = how.reduceat(values, np.flatnonzero(np.diff(numbers, prepend=-1)), axis, grid.dtype)
        how(cells := grid[self.cells(region)], values, out=cells)

    def nearest(self, grid: np.ndarray, region: Region) -> np.ndarray:
        """For each entry of the region, its cell."""
        grid = grid[self.cells(region)]
        for axis, numbers in enumerate(self._cell_numbers(region)):
            grid = grid.take(numbers - numbers[0], axis)
        return grid

    def interpolated(self, grid: np.ndarray, region: Region) -> np.ndarray:
        """Linearly, between the middles of the cells."""
        for axis, (part, factor) in enumerate(zip(region, self.factors, strict=True)):
            at = ((np.arange(part.start, part.stop) + 0.5) / factor - 0.5).clip(0, grid.shape[axis] - 1)
            before, after = (grid.take(end(at).astype(int), axis) for end in (np.floor, np.ceil))
            share = (at % 1).astype(grid.dtype).reshape(-1, *[1] * (grid.ndim - axis - 1))
            grid = before + share * (after - before)
        return grid
