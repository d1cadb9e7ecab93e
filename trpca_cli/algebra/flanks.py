"""The nearest observations on each side of a gap along an axis, and straight lines between them."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Flanks:
    """For some entries, the steps along one axis to the nearest observation on each side; 0 if there is none."""

    shape: tuple[int, ...]
    axis: int
    #: Flat indices, of gaps.
    entries: np.ndarray
    back: np.ndarray
    ahead: np.ndarray

    @classmethod
    def of(cls, seen: np.ndarray, entries: np.ndarray, axis: int, wraps: bool = False) -> Self:
        length = seen.shape[axis]
        kind = np.min_scalar_type(-3 * length - 2)
        steps = np.arange(length, dtype=kind).reshape(-1, *[1] * (seen.ndim - axis - 1))

        def since_the_last(flags: np.ndarray) -> np.ndarray:
            last = (steps + kind.type(length)) * flags
            since = np.subtract(steps + kind.type(length), np.maximum.accumulate(last, axis, out=last), out=last)
            return np.minimum(since, steps + 1 + since.take([-1], axis)) if wraps else since

        sides = since_the_last(seen), np.flip(since_the_last(np.flip(seen, axis)), axis)
        back, ahead = (side.ravel()[entries] for side in sides)
        return cls(seen.shape, axis, entries, back * (back < length), ahead * (ahead < length))

    @property
    def precision(self) -> np.ndarray:
        """Of the entry's value, given its flanks, if the line is a random walk with steps of variance 1."""
        return np.add(*((side > 0) / np.maximum(side, 1, dtype=np.float32) for side in (self.back, self.ahead)))

    @property
    def distance(self) -> np.ndarray:
        """To the nearer flank, or the axis's length if there is none."""
        length = self.shape[self.axis]
        return np.minimum(*(np.where(side > 0, side, length) for side in (self.back, self.ahead))).astype(np.float32)

    def in_usual_steps(self, positions: np.ndarray) -> Self:
        """With distances as far as the indices' `positions` lie apart, up to the axis's length. They index nothing."""
        steps, length = np.abs(np.diff(positions)), len(positions)
        if not steps.any() or steps.max() < 1.5 * steps.min():
            return self
        places = positions / np.median(steps[steps > 0])
        at = self.entries // math.prod(self.shape[self.axis + 1 :]) % length
        back, ahead = (
            np.rint(np.abs(places[at + sign * side] - places[at])).clip(1, length - 1).astype(side.dtype) * (side > 0)
            for sign, side in ((-1, self.back), (1, self.ahead))
        )
        return replace(self, back=back, ahead=ahead)

    def contrast(self, values: np.ndarray) -> np.ndarray:
        """How much the two flanks differ. A lone flank is compared with the value as far beyond it."""
        length, stride = self.shape[self.axis], math.prod(self.shape[self.axis + 1 :])
        at = self.entries // stride % length
        before = np.where(self.back > 0, at - self.back, np.minimum(at + self.ahead + self.ahead, length - 1))
        after = np.where(self.ahead > 0, at + self.ahead, np.maximum(at - self.back - self.back, 0))
        first, last = (values.ravel()[self.entries + (side % length - at) * stride] for side in (before, after))
        return np.nan_to_num(np.abs(last - first)) * (self.back + self.ahead > 0)

    def line(
        self, values: np.ndarray, coordinates: np.ndarray | None = None, turn: np.ndarray | None = None
    ) -> np.ndarray:
        """Straight lines between the flanks, level beyond the last; NaN on a line without observations.

        Where an entry's `turn` is not 0, its line takes the short way round a circle of that length.
        """
        length, stride = self.shape[self.axis], math.prod(self.shape[self.axis + 1 :])
        at = self.entries // stride % length
        before = at - np.where(self.back > 0, self.back, -self.ahead)
        after = at + np.where(self.ahead > 0, self.ahead, -self.back)
        first, last = (values.ravel()[self.entries + (side % length - at) * stride] for side in (before, after))
        if coordinates is not None:
            at, before, after = (coordinates[index % length] for index in (at, before, after))
        share = ((at - before) / np.where(after == before, np.inf, after - before)).astype(values.dtype)
        return first + share * (last - first if turn is None else shortest(last - first, turn))


def shortest(differences: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """The differences, within half a turn wherever `turn` is not 0."""
    return differences - turn * np.rint(differences / np.where(turn > 0, turn, np.inf))


def interpolated(observed: np.ndarray, axis: int) -> np.ndarray:
    """Straight lines across the gaps, level beyond a line's ends; NaN on a line without observations."""
    filled = np.array(observed, order="C")
    missing = np.isnan(filled)
    gaps = np.flatnonzero(missing)
    filled.ravel()[gaps] = Flanks.of(~missing, gaps, axis).line(filled)
    return filled


def distances_to_observations(missing: np.ndarray, axis: int) -> np.ndarray:
    """Along an axis; its length on a line without observations."""
    distances, gaps = np.zeros(missing.shape, int), np.flatnonzero(missing)
    distances.ravel()[gaps] = Flanks.of(~missing, gaps, axis).distance
    return distances
