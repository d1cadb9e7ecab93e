"""Give the solver an empty slice for each time step that a file skips. The results have only the file's own."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Spacing:
    axis: int
    #: Where each of the file's indices lies among even steps, rising.
    steps: np.ndarray

    @classmethod
    def of(cls, axis: int, times: np.ndarray) -> Self | None:
        """By the rule for tables. None unless these numbers or dates run one way, in even steps with some skipped."""
        from trpca_cli.formats.tables.timeline import skipped_steps  # Most restores need no pandas.

        if len(times) < 3 or times.dtype.kind not in "iufM":
            return None
        are_dates = times.dtype.kind == "M"
        numbers = (times - np.datetime64(0, "s")) / np.timedelta64(1, "s") if are_dates else times.astype(float)
        way = 1 if numbers[-1] > numbers[0] else -1
        if not (np.diff(numbers[::way]) > 0).all():
            return None
        skipped = skipped_steps(numbers[::way], are_dates)[0][::way]
        return cls(axis, np.r_[0, (skipped + 1).cumsum()]) if skipped.any() else None

    @property
    def skipped(self) -> int:
        return int(self.steps[-1] + 1 - len(self.steps))

    def within(self, region: tuple[slice, ...]) -> "Spacing | None":
        """For a tile, which at most doubles, as the whole does."""
        skipped = np.diff(self.steps[region[self.axis]]) - 1
        skipped = skipped * min(skipped.sum(), len(skipped) + 1) // max(1, skipped.sum())
        return Spacing(self.axis, np.r_[0, (skipped + 1).cumsum()]) if skipped.any() else None

    def apply(self, array: np.ndarray) -> np.ndarray:
        """With the slice before it in each skipped step."""
        return array.take(np.searchsorted(self.steps, np.arange(self.steps[-1] + 1), "right") - 1, self.axis)

    def with_gaps(self, values: np.ndarray) -> np.ndarray:
        """With NaN in each skipped step."""
        spaced = self.apply(values)
        np.moveaxis(spaced, self.axis, 0)[np.setdiff1d(np.arange(self.steps[-1]), self.steps)] = np.nan
        return spaced

    def undo(self, array: np.ndarray) -> np.ndarray:
        return array.take(self.steps, self.axis)
