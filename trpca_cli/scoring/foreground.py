"""Find what moves in a video, given its background, and score that against true masks."""

import math

import numpy as np
from skimage.filters import threshold_otsu

from trpca_cli.algebra.parallel import blocks

_THRESHOLD_SAMPLE = 1 << 22


def _departure(video: np.ndarray, background: np.ndarray) -> np.ndarray:
    difference = np.nan_to_num(np.abs(video - background))
    return difference.max(axis=3) if difference.ndim == 4 else difference


def find_foreground(video: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Where a frame departs from its background by more than Otsu's threshold for the whole video."""
    step = 1 + video.size // _THRESHOLD_SAMPLE
    threshold = threshold_otsu(_departure(video[::step], background[::step]).astype(np.float64).ravel())
    # In a video where nothing moves, Otsu's method would still split the solver's rounding errors in two.
    threshold = max(threshold, 0.01 * float(np.nanmax(video[::step]) - float(np.nanmin(video[::step]))))
    found = np.empty(video.shape[:3], bool)
    for rows in blocks(len(video), video[0].size):
        found[rows] = _departure(video[rows], background[rows]) > threshold
    return found


def foreground_f1(found: np.ndarray, labels: np.ndarray) -> float:
    """F1 over all pixels whose label is 1 or 0; NaN if neither side has any foreground."""
    moving = labels == 1
    both_sides = np.count_nonzero(moving) + np.count_nonzero(found & (labels >= 0))
    return 2 * np.count_nonzero(found & moving) / both_sides if both_sides else math.nan
