"""One camera's still scene, and how each frame corrects it."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from scipy.ndimage import label

from trpca_cli.algebra.masks import grown, neighbours
from trpca_cli.solvers.online.light import Light
from trpca_cli.solvers.online.noise import PixelNoise, mean_square
from trpca_cli.solvers.online.start import first_scene

#: A pixel this many deviations from the background teaches it nothing.
_OUTLYING = 3.5
#: When this share of the pixels is outlying, the camera shows another scene.
_LOST = 0.7
#: Frames between searches for ghosts, for which a ghost must also have stood.
_GHOST_FRAMES = 20
#: The most entries that are read ahead, which is 86 frames of 1080p in colour.
_MOST_AHEAD = 1 << 29


def read_ahead(first: np.ndarray, frames: Iterator[np.ndarray], count: int) -> deque[np.ndarray]:
    """`count` frames from the first on, or fewer if they are large."""
    return deque([first, *islice(frames, min(count, max(3, _MOST_AHEAD // first.size)) - 1)])


class Scene:
    def __init__(self, window: Sequence[np.ndarray], dtype: np.dtype, rate: float, patience: int) -> None:
        self._rate, self._patience = rate, patience
        self._picture = first_scene(window, dtype)
        self._unseen = np.isnan(self._picture)
        self._picture[self._unseen] = 0 if self._unseen.all() else self._picture[~self._unseen].mean()
        self._light, self._noise = Light(self._picture.shape, dtype), PixelNoise(window, dtype)
        #: For how many frames on end each pixel has been covered.
        self._covered = np.zeros(self._picture.shape[1:], np.int32)
        self._brightest, self._count = self._picture.max(), 0
        self.is_lost = False

    def background(self, frame: np.ndarray) -> np.ndarray:
        """For each frame in turn."""
        lit = self._light.fit(self._picture, frame)
        self._brightest = np.fmax(self._brightest, np.fmax.reduce(frame, axis=None))
        if lit.max() > self._brightest:  # A sensor saturates.
            lit[lit > self._brightest] = self._brightest
        residual = frame - lit
        if has_gaps := frame.dtype.kind == "f" and np.isnan(residual.min()):
            residual[gaps := np.isnan(residual)] = 0
        if self._unseen.any():
            self._picture += residual * self._unseen
            self._unseen &= np.isnan(frame)
        squares = mean_square(residual)
        moves = squares > _OUTLYING**2 * self._noise.variance(frame)
        still = ~(moves | gaps.any(axis=0)) if has_gaps else ~moves
        if self._noise.is_due:  # Not from the faint edges of objects, which in traffic would raise it without end.
            self._noise.learn(squares, still & ~grown(neighbours(moves) > 3, 2))
        self._covered += moves
        self._covered *= ~still
        weights = still * residual.dtype.type(self._rate)
        self._count += 1
        if self._count % _GHOST_FRAMES == 0:
            self._covered[_ghosts(moves, self._covered >= _GHOST_FRAMES, lit + residual, lit)] = self._patience
        if self._covered.max() >= self._patience:
            adopted = self._covered >= self._patience
            weights[adopted], self._covered[adopted] = 1, 0
        residual *= weights
        self._picture += self._light.unlit(residual)
        self.is_lost = np.count_nonzero(moves) > _LOST * moves.size
        return lit


def _ghosts(moves: np.ndarray, has_stood: np.ndarray, frame: np.ndarray, background: np.ndarray) -> np.ndarray:
    """The regions that something has left: their outline is in the background, where an object's is in the frame."""
    if not has_stood.any():
        return has_stood
    regions, count = label(moves)
    outlines = np.zeros((2, count + 1))
    for turn in (np.asarray, np.matrix_transpose):
        own = turn(regions)
        # Two pixels apart, to span a blurred edge.
        rows, columns = np.nonzero(own[:-2] != own[2:])
        owners = np.maximum(own[rows, columns], own[rows + 2, columns])
        for outline, picture in zip(outlines, (turn(frame), turn(background)), strict=True):
            steps = np.abs(picture[:, rows, columns] - picture[:, rows + 2, columns]).sum(axis=0)
            outline += np.bincount(owners, steps, count + 1)
    stood, sizes = (np.bincount(regions[mask], minlength=count + 1) for mask in (has_stood & moves, moves))
    return np.asarray(((stood > sizes / 2) & (outlines[1] > 1.5 * outlines[0]))[regions] & has_stood)
