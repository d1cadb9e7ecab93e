"""Give the solver an empty slice for each time step that a file skips. The results have only the file's own."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Spacing:
    axis: int
    #: Where each of the file's indices lies among even steps, rising.
    steps: np.ndarray

    @property
    def skipped(self) -> int:
        return int(self.steps[-1] + 1 - len(self.steps))

    def within(self, region: tuple[slice, ...]) -> "Spacing | None":
        """For a tile, which at most doubles, as the whole does."""
        skipped = np.diff(self.steps[region[self.axis]]) - 1
        skipped = skipped * min(skipped.sum(), len(skipped) + 1) // max(1, skipped.sum())
        return Spacing(self.axis, np.r_[0, (skipped + 1).cumsum()]) if skipped.any() else None

    def apply(self, array: np.ndarray, fill: float | bool) -> np.ndarray:
        """With `fill` in each skipped step."""
        spaced = np.full(
            (*array.shape[: self.axis], self.steps[-1] + 1, *array.shape[self.axis + 1 :]), fill, array.dtype
        )
        np.moveaxis(spaced, self.axis, 0)[self.steps] = np.moveaxis(array, self.axis, 0)
        return spaced

    def undo(self, array: np.ndarray) -> np.ndarray:
        return array.take(self.steps, self.axis)
