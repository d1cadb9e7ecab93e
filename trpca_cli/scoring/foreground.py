"""Find what moves in a video, given its background, and score that against true masks."""

import math

import numpy as np
from scipy.ndimage import uniform_filter
from skimage.filters import apply_hysteresis_threshold, threshold_otsu

from trpca_cli.algebra.parallel import blocks, spread

_THRESHOLD_SAMPLE = 1 << 22


def _departure(video: np.ndarray, background: np.ndarray) -> np.ndarray:
    # Clipped, so that a few wild pixels of a background do not set the threshold.
    lowest, highest = (float(extreme.reduce(video, axis=None)) for extreme in (np.fmin, np.fmax))
    difference = np.nan_to_num(np.abs(video - np.clip(background, lowest, highest)))
    return difference.max(axis=3) if difference.ndim == 4 else difference


def find_foreground(video: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Regions that depart from the background by Otsu's threshold somewhere, and by a third of it throughout.

    One threshold misses the parts of an object that resemble the background. A 3 × 3 vote then removes specks.
    """
    step = 1 + video.size // _THRESHOLD_SAMPLE
    threshold = threshold_otsu(_departure(video[::step], background[::step]).astype(np.float64).ravel())
    # In a video where nothing moves, Otsu's method would still split the solver's rounding errors in two.
    threshold = max(threshold, 0.01 * float(np.nanmax(video[::step]) - float(np.nanmin(video[::step]))))
    found = np.empty(video.shape[:3], bool)

    def detect(frames: slice) -> None:
        departures = np.ascontiguousarray(np.moveaxis(_departure(video[:, :, frames], background[:, :, frames]), 2, 0))
        grown = np.array([apply_hysteresis_threshold(frame, threshold / 3, threshold) for frame in departures])
        found[:, :, frames] = np.moveaxis(uniform_filter(grown.astype(np.float32), (1, 3, 3)) > 0.5, 0, 2)

    spread(detect, blocks(video.shape[2], 1, 16))
    return found


def foreground_f1(found: np.ndarray, labels: np.ndarray) -> float:
    """F1 over all pixels whose label is 1 or 0; NaN if neither side has any foreground."""
    moving = labels == 1
    both_sides = np.count_nonzero(moving) + np.count_nonzero(found & (labels >= 0))
    return 2 * np.count_nonzero(found & moving) / both_sides if both_sides else math.nan
