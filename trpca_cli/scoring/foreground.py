"""Find what moves in a video, given its background, and score that against true masks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trpca_cli.algebra.masks import grown, neighbours, regions_of
from trpca_cli.scoring.shadows import without_shadows
from trpca_cli.solvers.online.noise import PixelNoise, mean_square

#: An object departs from the background by the first many deviations of the noise, and by the second somewhere.
_THROUGHOUT, _SOMEWHERE = 3.5, 8
#: Half the width of the gaps that are closed, where a part of an object resembles the background.
_CLOSED = 2


class Detector:
    """Takes a video's frames in order, each as colours × height × width."""

    def __init__(self, first_frames: Sequence[np.ndarray], dtype: np.dtype) -> None:
        self._noise, self._dtype = PixelNoise(first_frames, dtype), dtype

    def moving(self, frame: np.ndarray, background: np.ndarray) -> np.ndarray:
        squares = mean_square(np.subtract(frame, background, dtype=self._dtype))
        if np.isnan(squares.min()):
            squares = np.nan_to_num(squares)
        noise = self._noise.variance(frame)
        changed = squares > _THROUGHOUT**2 * noise
        solid = changed & (neighbours(changed) > 2)
        objects = without_shadows(solid, frame, background, noise)
        closed = ~grown(~grown(objects, _CLOSED), _CLOSED)
        found = neighbours(closed) > 4
        places, (owners, count) = np.flatnonzero(found), regions_of(found)
        is_clear = squares.take(places) > _SOMEWHERE**2 * noise.take(places)
        found.put(places, np.bincount(owners, is_clear, count + 1)[owners] > 0)
        if self._noise.is_due:  # Specks teach too, so that leaves in the wind come to count as noise.
            is_shadow = solid & ~objects
            self._noise.learn(squares, ~grown(found, 1) & ~is_shadow & (squares < _SOMEWHERE**2 * noise))
        return found


class Agreement(NamedTuple):
    """Counts over all pixels whose label is 1 or 0."""

    hits: int = 0
    both_sides: int = 0

    def after(self, found: np.ndarray, labels: np.ndarray) -> "Agreement":
        moving = labels == 1
        both_sides = int(np.count_nonzero(moving) + np.count_nonzero(found & (labels >= 0)))
        return Agreement(self.hits + int(np.count_nonzero(found & moving)), self.both_sides + both_sides)

    @property
    def f1(self) -> float:
        """NaN if neither side has any foreground."""
        return 2 * self.hits / self.both_sides if self.both_sides else math.nan
